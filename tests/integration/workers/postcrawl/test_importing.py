"""Importing into a fleet's archive in S3, and replaying that with the real pywb."""

import json
import shutil

import pytest
import requests

from harvester.archive.s3 import S3Storage
from tests.support import readers
from tests.support.crawling import command, wait_until
from tests.support.samples.foreign import (
    arc,
    new_id,
    not_modified,
    record,
    request,
    response,
    revisit,
    sha256,
    wacz,
    warc,
)
from tests.support.servers.ports import free_port

A, API = "http://a.test/", "http://a.test/api"


@pytest.mark.tools
def test_imports_replay_from_s3_and_from_where_they_were_left(fleet, bucket, serve, tmp_path):
    fleet.env |= bucket.env | {"HARVESTER_ARCHIVE": "s3://archive/warcs", "HARVESTER_PYWB": str(readers.PYWB)}

    def run(*arguments, status=0):
        done = command(*arguments, env=fleet.env, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    post = new_id()
    browser = warc(
        request(API, "POST", b'{"n": 1}', Concurrent_To=post),
        response(API, b"answer", Record_ID=post, digest=sha256),
        response(A, b"front", digest=sha256),
        record("resource", f"{A}note", b"no head", content_type="text/plain"),
    )
    later = warc(
        not_modified(A, "2016-01-01T00:00:00Z"),
        revisit(f"{A}copy", b"front", "2016-01-01T00:00:00Z", sha256, Refers_To_Target_URI=f"<{A}>"),
        response(f"<{A}wget>", b"in brackets"),
    )
    (tmp_path / "copied").mkdir()
    (tmp_path / "copied/later.warc.gz").write_bytes(later)
    (tmp_path / "copied/old.arc").write_bytes(arc((A, b"oldest")))
    (tmp_path / "left.wacz").write_bytes(wacz({"archive/data.warc.gz": browser}))
    fleet.start("scheduler")
    run("import", "copied")
    run("import", "left.wacz", "--in-place")
    shutil.rmtree(tmp_path / "copied")
    stored = sorted(name.partition("-")[2] for name in S3Storage("s3://archive/warcs").listing())
    assert stored == ["data.cdxj", "data.warc.gz.link", "later.cdxj", "later.warc.gz", "old.arc"]

    (tmp_path / "left.wacz").rename(tmp_path / "moved.wacz")
    assert "harvester locate" in run("verify", status=1)
    run("locate", "moved.wacz")
    fleet.worker()
    fleet.submit(serve({"/": "front"}), A)
    assert fleet.finished(3).revisits == 1
    fleet.wait_until_stored()
    run("verify")
    assert len(json.loads(run("captures", A, "--json"))) == 4

    replay = fleet.start("replay", "--port", port := free_port())
    wait_until(lambda: "Ctrl-C stops" in replay.output)

    def played(year, url, method="GET", **options):
        return requests.request(method, f"http://127.0.0.1:{port}/archive/{year}id_/{url}", timeout=60, **options).text

    assert [played(year, A) for year in (2005, 2015, 2016, 2999)] == ["oldest", "front", "front", "front"]
    assert [played(2016, A + path) for path in ("copy", "wget", "note")] == ["front", "in brackets", "no head"]
    assert played(2015, API, "POST", json={"n": 1}) == "answer"

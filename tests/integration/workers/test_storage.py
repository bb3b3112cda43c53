import hashlib
import os
import signal

import pytest

from harvester.archive.s3 import S3Storage
from harvester.errors import StorageError
from harvester_db.crawl import files
from harvester_db.postcrawl import closing
from tests.support.crawling import wait_until
from tests.support.fleet import get
from tests.support.servers.ports import free_port
from tests.support.web import links, tree, tree_urls


def test_a_file_stays_on_its_disk_until_the_archive_takes_it(fleet, serve):
    fleet.start("scheduler")
    worker = fleet.worker(HARVESTER_GRACE_SECONDS="1")
    wait_until(fleet.archive.exists)
    fleet.archive.rmdir()
    job = fleet.submit(serve(tree(5)), "http://a.test/0")
    wait_until(lambda: "storing files must wait" in worker.output)
    wait_until(lambda: "cannot be stored" in (fleet.json("job", "show", job)["waiting_for"] or ""))
    assert len(list(fleet.folder.rglob("*.open"))) == 1
    fleet.archive.mkdir()
    fleet.finished(job)
    fleet.audit(tree_urls(["a.test"], 5))


def test_a_worker_pauses_while_its_disk_is_nearly_full(fleet, serve):
    port = free_port()
    fleet.start("scheduler")
    full = fleet.worker("--metrics", port, HARVESTER_MIN_FREE_DISK="1000TB")
    web = serve(tree(5))
    job = fleet.submit(web, "http://a.test/0")
    wait_until(lambda: "nearly full" in (fleet.json("job", "show", job)["waiting_for"] or ""))
    assert get(f"http://127.0.0.1:{port}/health")[0] == 503
    assert full.poll() is None
    assert web.hits == []
    fleet.worker(disk="roomy")
    assert fleet.finished(job).objects == 5


@pytest.mark.tools
@pytest.mark.parametrize("in_parts", [False, True])
def test_s3_keeps_only_what_matches_its_checksum(bucket, tmp_path, monkeypatch, in_parts):
    if in_parts:
        monkeypatch.setattr("harvester.archive.s3._IN_ONE_PIECE", 0)
    (path := tmp_path / "file").write_bytes(data := os.urandom(12_000_000))
    storage, right = S3Storage("s3://archive/a/b/"), hashlib.sha256(data).hexdigest()
    with pytest.raises(StorageError):
        storage.store(path, "name", "0" * 64)
    assert not storage.holds("name", right)
    storage.store(path, "name", right)
    assert storage.holds("name", right) is True
    assert storage.holds("name", "0" * 64) is False
    assert [*storage.listing()] == ["name"]
    assert S3Storage("s3://archive/a").listing() == {}
    assert storage.open("name", 11_000_000).read() == data[11_000_000:]
    assert storage.open("name", len(data)).read() == b""
    storage.rename("name", "other")
    assert storage.size("name") is None
    assert storage.size("other") == len(data)
    with pytest.raises(StorageError, match="a/b/name: there is no such file"):
        storage.open("name", 0)


@pytest.mark.tools
def test_a_fleet_stores_in_s3_through_an_outage_and_reads_back_from_it(fleet, bucket, serve):
    def site(hit):
        if "if-none-match" in hit.headers:
            return b"HTTP/1.1 304 Not Modified\r\n\r\n"
        return links("/a", headers={"ETag": "1"}) if hit.path != "/robots.txt" else None

    fleet.env |= bucket.env | {"HARVESTER_ARCHIVE": "s3://archive/warcs"}
    fleet.start("scheduler")
    worker, web = fleet.worker(), serve(site)
    bucket.process.signal_all(signal.SIGTERM)
    bucket.process.wait()
    first = fleet.submit(web, "http://a.test/")
    wait_until(lambda: "storing files must wait" in worker.output)
    assert fleet.job(first).state == "running"
    assert len(list(fleet.folder.rglob("*.open"))) == 1
    bucket.start()
    fleet.finished(first)
    wait_until(lambda: not list(fleet.folder.rglob("*.open")))

    second = fleet.submit(web, "http://a.test/", "--set", "dedup.conditional=true")
    fleet.finished(second)
    shown = fleet.json("job", "show", second)
    assert shown["revisits"] == 2
    assert shown["files"][0].startswith("s3://archive/warcs/harvest-")
    wait_until(lambda: all(closing.is_done(fleet.database, job) for job in (first, second)))
    assert fleet.json("export", "dataset", second)["rows"]["links"] == 1
    assert fleet.json("export", "wacz", second, "--url", "a.test/a")["without_original"] == 0
    fleet.archive.mkdir()
    for entry in bucket.client.list_objects_v2(Bucket="archive")["Contents"]:
        bucket.client.download_file("archive", entry["Key"], fleet.archive / entry["Key"].removeprefix("warcs/"))
    fleet.audit(["http://a.test/", "http://a.test/a"] * 2)
    log = fleet.run("job", "log", second).stdout
    fleet.json("db", "prune", "--older-than", 0)
    assert fleet.run("job", "log", second).stdout == log

    [original] = files.stored(fleet.database, first)
    bucket.client.delete_object(Bucket="archive", Key=f"warcs/{original.name}")
    third = fleet.submit(web, "http://a.test/", "--set", "dedup.conditional=true")
    fleet.finished(third)
    assert fleet.json("job", "show", third)["revisits"] == 0
    assert fleet.json("verify", "--repair-from", fleet.archive)["repaired"] == [original.name]

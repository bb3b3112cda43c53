"""Reads from an S3 server whose connections end too soon."""

import contextlib
import gzip
import hashlib
import random
import zipfile

import pytest

from harvester.archive.s3 import S3Storage
from harvester.errors import StorageError
from harvester.postcrawl.export import packages
from harvester.postcrawl.verify.verification import Verifier
from harvester_db.core.database import Database
from tests.support.web import tree

DATA = random.Random(1).randbytes(300_000)


class Cutting:
    """Serves one object or a folder, and hangs up after as many bytes as `cuts` gives for each request."""

    def __init__(self, *cuts, versions=(), folder=None):
        self.cuts, self.versions, self.folder = iter(cuts), iter(versions), folder

    def __call__(self, hit):
        whole = (self.folder / hit.path.rpartition("/")[2]).read_bytes() if self.folder else DATA
        rest = whole[int(hit.headers.get("range", "bytes=0-").removeprefix("bytes=").rstrip("-")) :]
        head = f'HTTP/1.1 200 OK\r\nConnection: close\r\nETag: "{next(self.versions, 1)}"\r\n'
        head += f"Content-Length: {len(rest)}\r\n\r\n"
        return head.encode() + rest[: next(self.cuts, None)]


@pytest.fixture
def storage_of(serve, monkeypatch):
    def make(site):
        monkeypatch.setenv("AWS_ENDPOINT_URL", serve(site).url)
        return S3Storage("s3://archive")

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("harvester.archive.s3._WAITS", (0, 0))
    return make


@pytest.mark.parametrize("offset", [0, 1234])
def test_a_read_that_is_cut_goes_on_where_it_stopped(storage_of, offset):
    with storage_of(Cutting(70_000, 0, 1, 100_000, 5)).open("name", offset) as stream:
        assert b"".join(iter(lambda: stream.read(16_384), b"")) == DATA[offset:]


def test_a_sound_file_matches_its_checksum_despite_a_cut(storage_of):
    assert storage_of(Cutting(0, 1000)).holds("name", hashlib.sha256(DATA).hexdigest())


def test_a_read_that_gets_no_further_fails_and_says_where(storage_of):
    stream = storage_of(Cutting(1000, 0, 0, 0)).open("name", 0)
    with stream, pytest.raises(StorageError, match="cannot read s3://archive/name past byte 1,000 of 300,000"):
        stream.read()


def test_two_versions_of_a_file_are_never_joined(storage_of):
    stream = storage_of(Cutting(1000, versions=[1, 2, 2, 2])).open("name", 0)
    with stream, pytest.raises(StorageError, match="has changed"):
        stream.read()


def test_verify_and_export_see_whole_files_though_every_read_is_cut(storage_of, crawl, serve, tmp_path):
    crawl("http://a.test/0", via=serve(tree(10)))
    storage = storage_of(Cutting(*[5000] * 1000, folder=crawl.folder / "warcs"))
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        assert Verifier(database, storage).of_jobs([1]).faults == []
        packages.wacz(database, storage, 1, tmp_path / "1.wacz", True)
    with zipfile.ZipFile(tmp_path / "1.wacz") as package:
        index = gzip.decompress(package.read("indexes/index.cdx.gz"))
    assert len(index.splitlines()) == 11  # robots.txt too

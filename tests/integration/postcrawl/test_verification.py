import contextlib
import gzip
import hashlib
import json
import os
import random
import zlib

import pytest
import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.postcrawl.verify.verification import Verifier
from harvester.reports.job.pruning import prune
from harvester_db.core.database import Database
from tests.support.crawling import Crawler, command
from tests.support.web import Reply, links, prose

SEED = "http://a.test/"
SITE = {
    "/": links("/chunked", "/packed", "/cut", "/bare", "/missing"),
    "/chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
    "/packed": Reply(gzip.compress(prose(1).encode()), headers={"Content-Encoding": "gzip"}),
    "/cut": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nshort",
    "/bare": b"no head at all",
}


@pytest.fixture
def twice(crawl, serve):
    """Two runs, of which the second has revisits. Gives the first one's file, and a function that lists the faults."""
    web = serve(SITE)
    [first] = crawl(SEED, via=web).files
    assert crawl(SEED, via=web).revisits == 3
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:

        def faults(*job_ids):
            return [
                fault.text
                for fault in Verifier(database, FolderStorage(first.parent)).of_jobs(job_ids or (1, 2)).faults
            ]

        def change(statement):
            with database.write() as connection:
                connection.execute(sa.text(statement))

        faults.database, faults.change = database, change
        yield first, faults


def test_the_command_passes_a_sound_archive_and_names_a_missing_file(crawl, twice):
    def verify(*arguments):
        done = command("verify", "--workspace", crawl.folder, "--json", *arguments)
        return done.returncode, json.loads(done.stdout)

    status, found = verify()
    assert status == 0
    assert found["files"] == 4
    assert found["revisits"] == 3
    assert found["faults"] == []
    twice[0].unlink()
    status, found = verify("--job", 2)
    assert status == 1
    assert found["files"] == 2
    assert len(found["faults"]) == 3
    for fault in found["faults"]:
        assert twice[0].name in fault["text"]
    assert verify("--since", "2999-01-01")[0] == 0


def test_a_file_that_the_database_does_not_know_is_a_fault_unless_it_was_there_first(crawl, twice):
    (stray := twice[0].with_name("stray.warc.gz")).write_bytes(twice[0].read_bytes())
    done = command("verify", "--workspace", crawl.folder)
    assert done.returncode == 1
    assert "stray.warc.gz: the database does not know" in done.stdout
    assert command("verify", "--workspace", crawl.folder, "--job", 1).returncode == 0
    os.utime(stray, (10**9, 10**9))
    assert command("verify", "--workspace", crawl.folder).returncode == 0


def test_any_changed_or_lost_byte_is_a_fault(twice):
    (path, faults), chance = twice, random.Random(1)
    data = path.read_bytes()
    for place in chance.sample(range(len(data)), 40):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            path.write_bytes(damaged)
            assert faults(1)


def test_a_record_that_was_wrong_when_it_was_sealed_is_found(twice):
    path, faults = twice
    members, rest = [], path.read_bytes()
    while rest:
        members.append((unpacker := zlib.decompressobj(31)).decompress(rest))
        rest = unpacker.unused_data
    for old, new, words in (
        (b"2\r\nab", b"2\r\nax", "block digest"),
        (b"short\r\n\r\n", b"shortx\r\n\r\n", "blank lines"),
    ):
        path.write_bytes(data := b"".join(gzip.compress(member.replace(old, new)) for member in members))
        faults.change(
            f"UPDATE files SET length = {len(data)}, sha256 = '{hashlib.sha256(data).hexdigest()}' WHERE id = 1"
        )
        assert words in faults(1)[0]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("DELETE FROM captures WHERE job_id = 1 AND url LIKE '%missing'", "has no capture"),
        ("UPDATE captures SET digest = 'x' WHERE job_id = 1 AND url LIKE '%packed'", "original is not known"),
        ("UPDATE captures SET record_offset = 5 WHERE job_id = 1 AND url LIKE '%cut'", "is not at 5"),
        ("UPDATE jobs SET objects = 99 WHERE id = 2", "it counts 99"),
    ],
)
def test_a_database_that_disagrees_is_found(twice, statement, words):
    twice[1].change(statement)
    assert words in " ".join(twice[1]())


def test_pruned_jobs_and_arc_files_verify(crawl, serve, twice, tmp_path):
    path, faults = twice
    web = serve(SITE | {"/missing": "here now"})
    for settings in ({"arc.enabled": True, "warc.enabled": False}, {"arc.enabled": True, "warc.compress": False}):
        crawl(SEED, via=web, settings=settings)
    assert faults(4) == faults(1, 2, 3, 4) == []
    for job in (1, 2, 3, 4):
        prune(faults.database, FolderStorage(path.parent), tmp_path, job, True)
    assert faults(1, 2, 3, 4) == []


def test_the_dedup_index_is_rebuilt_from_the_warcs_alone(crawl, serve, twice, tmp_path):
    web = serve(SITE | {"/missing": "seen only by a test run"})
    crawl(SEED, via=web, settings={"dedup.originals": False})
    new = Crawler(tmp_path / "new")
    assert command("dedup", "import", twice[0].parent, "--workspace", new.folder).returncode == 0
    assert new(SEED, via=web).revisits == 3
    assert command("verify", "--workspace", new.folder).returncode == 0
    twice[0].unlink()
    assert command("verify", "--workspace", new.folder).returncode == 1

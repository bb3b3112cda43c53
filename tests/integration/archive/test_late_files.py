"""A worker is away for longer than the grace period, and comes back with its file."""

import contextlib
import os

import pytest
import sqlalchemy as sa

from harvester.archive import recovery
from harvester.archive.storage import FolderStorage
from harvester.engine.output.output_file import OutputFile
from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import StorageError
from harvester.planning.jobs import lifecycle
from harvester.postcrawl.closing.closer import Closer
from harvester.postcrawl.verify import verification
from harvester.reports.job.pruning import prune
from harvester_db.archive import lost_files
from harvester_db.crawl import files, superseded
from harvester_db.planning import jobs
from tests.support.shifts import new_job, scalars
from tests.support.web import Reply, tree

PAGES = 6
on_sqlite = pytest.mark.parametrize("empty_database", ["sqlite"], indirect=True)


class Yard:
    """One job, an archive, and the disks of two workers."""

    def __init__(self, database, folder, serve):
        self.database, self.folder, self.site = database, folder, tree(PAGES)
        self.web = serve(lambda hit: self.site(hit))
        self.storage = FolderStorage(folder / "archive")
        for name in ("archive", "away", "other"):
            (folder / name).mkdir()
        LocalLocks.create(folder / "locks")

    def begin(self, is_sealed=True, **settings):
        """Crawl on the disk that then goes away. Returns the bytes of the job's first file."""
        self.job_id = new_job(self.database, ["http://a.test/0"], **{"http.proxy": self.web.url}, **settings)
        with pytest.MonkeyPatch.context() as patch:
            if not is_sealed:
                patch.setattr(OutputFile, "seal", OutputFile.close)
            self.crawl("away")
        self.file = files.orphans(self.database, "away")[0]
        self.path = self.folder / "away" / f"{self.file.name}.open"
        self.before = self.captures()
        recovery.write_off(self.database, self.storage, grace=0)
        assert self.job.objects == 0
        return self.path.read_bytes()

    def crawl(self, disk):
        with contextlib.closing(LocalLocks(self.folder / "locks")) as locks:
            folder = self.folder / disk
            env = WorkerEnv(self.database, locks, self.storage, folder, disk, trusts_jobs=True, stores_files=False)
            Shift(env, disk).run(lambda: [self.job_id], lambda: None)

    def fetch_again(self):
        self.crawl("other")
        self.recover("other")

    def recover(self, disk="away"):
        recovery.recover(self.database, self.storage, self.folder / disk, disk)

    def close(self):
        jobs.finish(self.database, self.job_id, lambda job: job.reason or "completed")
        Closer(self.database, self.storage, self.folder / "other", "other").close_all()
        self.recover("other")

    def captures(self):
        with self.database.read() as connection:
            rows = connection.execute(sa.text("SELECT * FROM captures ORDER BY record_id"))
            return [row._asdict() | {"id": None} for row in rows]

    def verdict(self):
        return verification.verify(self.database, self.storage, None, None)

    @property
    def job(self):
        return jobs.get(self.database, self.job_id)

    @property
    def stored(self):
        return self.storage.folder / self.file.name

    @property
    def aside(self):
        return self.storage.folder / f"{self.file.name}.aside"


@pytest.fixture
def yard(database, tmp_path, serve):
    return Yard(database, tmp_path, serve)


@pytest.mark.parametrize(
    ("empty_database", "is_sealed"), [("sqlite", True), ("postgres", False)], indirect=["empty_database"]
)
def test_a_cancelled_job_gets_all_its_captures_back_and_is_closed_again(yard, is_sealed):
    data = yard.begin(is_sealed)
    lifecycle.cancel(yard.database, yard.job_id)
    yard.close()
    yard.recover()
    assert yard.captures() == yard.before
    assert yard.job.objects == PAGES
    assert yard.job.pending == 0
    assert yard.job.state == "finished"
    assert yard.stored.read_bytes() == data
    assert not yard.path.exists()
    yard.close()
    assert len(list(yard.storage.folder.glob("*.cdxj"))) == 1
    assert yard.verdict().faults == []


@on_sqlite
def test_a_file_whose_urls_were_all_fetched_again_is_kept_aside_and_named(yard, caplog):
    data = yard.begin()
    yard.fetch_again()
    yard.recover()
    assert yard.aside.read_bytes() == data
    assert not yard.stored.exists()
    assert f"is kept aside as {yard.aside}: all its URLs were fetched again" in caplog.text
    assert "is kept aside" in jobs.edits(yard.database, yard.job_id)[-1][1]
    verdict = yard.verdict()
    assert verdict.faults == []
    assert list(verdict.kept_aside) == [yard.aside.name]


def test_where_only_some_were_fetched_again_the_others_come_back(yard):
    yard.begin(**{"http.patience": 0, "http.retry_waits": []})
    whole = yard.site
    yard.site = lambda hit: whole(hit) if hit.path in ("/robots.txt", "/0", "/1") else b""
    yard.fetch_again()
    assert yard.job.objects == 2
    assert yard.job.failed == PAGES - 2
    yard.recover()
    assert yard.job.objects == PAGES
    assert yard.job.failed == 0
    assert yard.job.pending == 0
    replaced = superseded.of_job(yard.database, yard.job_id)
    assert sorted(answer.url for answer in replaced) == ["http://a.test/0", "http://a.test/1"]
    assert yard.verdict().faults == []


@on_sqlite
def test_an_error_answer_does_not_come_back_while_its_url_can_still_be_fetched(yard):
    whole = yard.site
    yard.site = lambda hit: Reply(status=403) if hit.path == "/5" else whole(hit)
    yard.begin()
    yard.site = whole
    yard.recover()
    assert yard.job.objects == PAGES - 1
    assert yard.job.pending == 1
    yard.fetch_again()
    assert scalars(yard.database, "SELECT status FROM captures WHERE url LIKE '%/5'") == [200]
    assert yard.verdict().faults == []


@on_sqlite
def test_an_answer_that_was_superseded_before_the_loss_stays_so(yard, monkeypatch):
    def supersede_one_and_write_off(database, storage, grace, write_off=recovery.write_off):
        columns = "job_id, file_id, url, status, fetched_at, record_id, record_offset"
        robots = "FROM captures WHERE url LIKE '%robots.txt'"
        database.write_one(sa.text(f"INSERT INTO superseded ({columns}, cause) SELECT {columns}, 'outage' {robots}"))
        database.write_one(sa.text(f"DELETE {robots}"))
        write_off(database, storage, grace)

    monkeypatch.setattr(recovery, "write_off", supersede_one_and_write_off)
    yard.begin()
    yard.recover()
    assert len(yard.captures()) == PAGES
    assert yard.verdict().faults == []


@on_sqlite
def test_a_shift_that_is_fetching_the_urls_again_loses_its_lease(yard):
    yard.begin()
    whole = yard.site

    def come_back(hit):
        yard.recover()
        return whole(hit)

    yard.site = come_back
    yard.fetch_again()
    assert yard.captures() == yard.before
    assert yard.verdict().faults == []


@on_sqlite
@pytest.mark.parametrize("is_fetched_again", [False, True])
def test_a_file_that_its_worker_stored_too_late_is_settled_in_the_archive(yard, is_fetched_again):
    data = yard.begin()
    if is_fetched_again:
        yard.fetch_again()
    recovery.store(yard.database, yard.storage, yard.folder / "away", yard.file)
    yard.recover()
    assert (yard.aside if is_fetched_again else yard.stored).read_bytes() == data
    assert yard.job.objects == PAGES
    assert yard.verdict().faults == []


def flip_a_bit(yard):
    data = bytearray(yard.path.read_bytes())
    data[-100] ^= 1
    yard.path.write_bytes(data)


def cut_short(yard):
    os.truncate(yard.path, yard.file.length - 1)


def prune_its_job(yard):
    lifecycle.cancel(yard.database, yard.job_id)
    yard.close()
    prune(yard.database, yard.storage, yard.folder, yard.job_id, True)


def write_off_as_the_first_release_did(yard):
    yard.database.write_one(sa.text("DELETE FROM lost_captures"))


@on_sqlite
@pytest.mark.parametrize("mishap", [flip_a_bit, cut_short, prune_its_job, write_off_as_the_first_release_did])
def test_a_file_that_cannot_be_taken_back_is_never_deleted(yard, mishap):
    yard.begin()
    mishap(yard)
    data = yard.path.read_bytes()
    yard.recover()
    assert yard.aside.read_bytes() == data
    assert yard.job.objects == 0
    assert scalars(yard.database, "SELECT count(*) FROM lost_captures") == [0]


@on_sqlite
@pytest.mark.parametrize(("is_fetched_again", "kept_aside"), [(False, 0), (True, 2)])
def test_an_arc_copy_goes_where_its_warc_goes(yard, is_fetched_again, kept_aside):
    yard.begin(**{"arc.enabled": True})
    if is_fetched_again:
        yard.fetch_again()
    yard.recover()
    verdict = yard.verdict()
    assert verdict.files == 2
    assert len(verdict.kept_aside) == kept_aside
    assert verdict.faults == []


@on_sqlite
@pytest.mark.parametrize(
    ("step", "is_fetched_again"),
    [("note_checksum", False), ("take_back", False), ("set_aside", True), ("forget_checksum", True)],
)
def test_recovery_can_die_at_any_step(yard, monkeypatch, step, is_fetched_again):
    data = yard.begin(is_sealed=False)
    if is_fetched_again:
        yard.fetch_again()
    real = getattr(lost_files, step)

    def die(*_):
        raise StorageError("it died")

    def die_afterwards(*arguments):
        real(*arguments)
        die()

    for attempt in (die, die_afterwards, real):
        monkeypatch.setattr(lost_files, step, attempt)
        with contextlib.suppress(StorageError):
            yard.recover()
    assert (yard.aside if is_fetched_again else yard.stored).read_bytes() == data
    assert not yard.path.exists()
    assert yard.job.objects == PAGES
    assert yard.verdict().faults == []

"""One job's failure, in a shift that works on several."""

import contextlib

import pytest
import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.crawl import shift as shifts
from harvester.crawl.locks import LocalLocks
from harvester.crawl.station import Station
from harvester.errors import StorageError
from harvester_db import jobs, leases, schema
from harvester_db.database import Database
from tests.support.shifts import new_job
from tests.support.web import links, prose

PAGES = 20


def chain(hit):
    """Each page links only to the next, so a job needs a commit for each of them."""
    number = hit.path[1:]
    if not number.isdigit():
        return None
    return links(f"/{min(int(number) + 1, PAGES - 1)}", text=prose(hit.url), wait=0.03)


@pytest.fixture
def web(serve):
    return serve(chain)


def work_one_shift(database, folder, job_ids):
    LocalLocks.create(folder / "locks")
    (warcs := folder / "warcs").mkdir()
    with contextlib.closing(LocalLocks(folder / "locks")) as locks:
        station = Station(database, locks, FolderStorage(warcs), warcs, "disk", trusts_jobs=True, linger=5)
        shifts.Shift(station, "only").run(lambda: job_ids, lambda: None)


def two_jobs(database, web, **of_first):
    first = new_job(database, ["http://failing.test/0"], **{"http.proxy": web.url, **of_first})
    return first, new_job(database, ["http://sound.test/0"], **{"http.proxy": web.url})


def refuse_captures_of(database, job_id):
    if database.is_remote:
        statement = f"ALTER TABLE captures ADD CONSTRAINT not_this CHECK (job_id <> {job_id} OR url_id IS NULL)"
    else:
        statement = f"""CREATE TRIGGER refusal BEFORE INSERT ON captures
            WHEN NEW.job_id = {job_id} AND NEW.url_id IS NOT NULL BEGIN SELECT RAISE(ABORT, 'not_this'); END"""
    database.write_one(sa.text(statement))


def test_a_job_whose_rows_are_refused_is_paused_with_the_cause_and_not_fetched_again(database, tmp_path, web):
    failing, sound = two_jobs(database, web)
    refuse_captures_of(database, failing)
    work_one_shift(database, tmp_path, [failing, sound])
    assert jobs.get(database, sound).objects == PAGES
    assert jobs.get(database, failing).state == "paused"
    assert "not_this" in jobs.get(database, failing).reason
    assert web.pages.count("http://failing.test/0") == 1


def test_a_job_that_cannot_be_written_is_handed_back_while_the_others_go_on(database, tmp_path, web):
    failing, sound = two_jobs(database, web, **{"limits.min_free_disk": "900000GB"})
    with pytest.raises(StorageError, match="nearly full"):
        work_one_shift(database, tmp_path, [failing, 404, sound])
    assert jobs.get(database, sound).objects == PAGES
    assert jobs.get(database, failing).state == "running"
    assert leases.held(database) == []


def test_a_job_whose_connection_was_cut_is_taken_up_again_by_the_same_shift(postgres_url, tmp_path, web, monkeypatch):
    monkeypatch.setattr(shifts, "_AFTER_FAILURE", 0)
    monkeypatch.setattr(shifts, "_LOOK_FOR_JOBS", 0)
    with contextlib.closing(Database(postgres_url)) as database:
        schema.upgrade(database)
        failing, sound = two_jobs(database, web)
        cut_the_first_commit_of(database, failing)
        work_one_shift(database, tmp_path, [failing, sound])
        assert [jobs.get(database, job_id).objects for job_id in (failing, sound)] == [PAGES, PAGES]
    assert web.pages.count("http://failing.test/0") == 2
    assert web.pages.count("http://sound.test/0") == 1


def cut_the_first_commit_of(database, job_id):
    """A sequence counts the attempts, since it is not rolled back."""
    for statement in (
        "CREATE SEQUENCE attempt",
        """CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           IF nextval('attempt') = 1 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF; RETURN NEW; END $$""",
        f"""CREATE TRIGGER cut BEFORE INSERT ON captures FOR EACH ROW
            WHEN (NEW.job_id = {job_id} AND NEW.url_id IS NOT NULL) EXECUTE FUNCTION cut()""",
    ):
        database.write_one(sa.text(statement))

"""One job's failure, among others that are planned, crawled or closed with it."""

import contextlib

import pytest
import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.engine import shift as shifts
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import StorageError
from harvester.planning.harvests import firing, harvest_file, store
from harvester.planning.jobs import lifecycle
from harvester.postcrawl.closing.closer import Closer
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import leases
from harvester_db.planning import jobs
from tests.support.shifts import new_job, scalars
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
        env = WorkerEnv(database, locks, FolderStorage(warcs), warcs, "disk", trusts_jobs=True, linger=5)
        shifts.Shift(env, "only").run(lambda: job_ids, lambda: None)


def two_jobs(database, web, **of_first):
    first = new_job(database, ["http://failing.test/0"], **{"http.proxy": web.url, **of_first})
    return first, new_job(database, ["http://sound.test/0"], **{"http.proxy": web.url})


def refuse_rows(database, table, condition):
    """`condition` calls the row NEW."""
    if database.is_remote:
        statement = f"ALTER TABLE {table} ADD CONSTRAINT not_this CHECK (NOT ({condition.replace('NEW.', '')}))"
    else:
        refusal = "SELECT RAISE(ABORT, 'not_this')"
        statement = f"CREATE TRIGGER refusal BEFORE INSERT ON {table} WHEN {condition} BEGIN {refusal}; END"
    database.write_one(sa.text(statement))


def test_a_harvest_whose_rows_are_refused_is_flagged_and_holds_up_no_other(database):
    refuse_rows(database, "queues", "NEW.name = 'failing.test'")
    failing, _ = (
        store.apply(database, harvest_file.read(database, f"name = '{name}'\nseeds = ['{name}.test']", "", None))[0]
        for name in ("failing", "sound")
    )
    firing.fire_due(database)
    assert "not_this" in store.named(database, failing.name).problem
    assert scalars(database, "SELECT name FROM queues") == ["sound.test"]


def test_a_job_whose_statistics_are_refused_holds_up_the_closing_of_no_other(database, tmp_path, web):
    failing, sound = two_jobs(database, web)
    refuse_rows(database, "outcomes", f"NEW.job_id = {failing}")
    for job_id in (failing, sound):
        lifecycle.cancel(database, job_id)
    Closer(database, FolderStorage(tmp_path), tmp_path, "disk").close_all()
    assert [jobs.get(database, job_id).closed for job_id in (failing, sound)] == [False, True]


def test_a_job_whose_rows_are_refused_is_paused_with_the_cause_and_not_fetched_again(database, tmp_path, web):
    failing, sound = two_jobs(database, web)
    refuse_rows(database, "captures", f"NEW.job_id = {failing} AND NEW.url_id IS NOT NULL")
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

"""The work behind the tick and the reports, counted in blocks or steps, as a job and its database grow."""

import contextlib

import pytest

from benchmarks import filling, plans, queries, snapshot_rows
from benchmarks.snapshot_rows import FILE_SIZE, FINISHED, RUNNING
from harvester import services
from harvester.reports import live
from harvester.services.caller import Caller
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.crawl import contacts
from harvester_db.model import Batch
from tests.support.crawling import typed
from tests.support.shifts import new_job

FLAT = ("tick", "job show, running", "job show, finished", "complaints", "explain", "giving up a file")


def work_at(place, domains):
    with contextlib.closing(Database(place)) as database:
        schema.upgrade(database)
        snapshot_rows.fill(database, domains)
        if database.is_remote:
            filling.settle(place)
        asked, amounts, answers = queries.questions(database), {}, {}
        for name in FLAT:
            with plans.work_counted(database) as work:
                answers[name] = asked[name]()
            amounts[name] = work.amount
        assert (answers["complaints"]["requests"], answers["complaints"]["unanswered"]) == (40, 1)
        assert answers["giving up a file"] == FILE_SIZE
        assert answers["job show, running"]["domain_count"] == domains // 50
        return amounts


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_six_times_the_rows_take_little_more_work(engine, tmp_path, request, monkeypatch):
    monkeypatch.setattr(services.jobs, "_COUNTED_AT_ONCE", 500)
    monkeypatch.setattr(services.jobs, "_LISTED_AT_ONCE", 10)
    monkeypatch.setattr(live, "RECENT_ANSWERS", 200)
    places = [tmp_path / "small.db", tmp_path / "large.db"]
    if engine == "postgres":
        places = [request.getfixturevalue("new_postgres_url")() for _ in places]
    small, large = work_at(places[0], 1000), work_at(places[1], 6000)
    assert all(small.values())
    assert {name: (small[name], large[name]) for name in FLAT if large[name] > 1.6 * small[name]} == {}


def test_jobs_that_only_wait_cost_a_tick_under_a_block_each(new_postgres_url, monkeypatch):
    monkeypatch.setattr(snapshot_rows, "MAX_DOMAINS", 10)
    with contextlib.closing(Database(url := new_postgres_url())) as database:
        schema.upgrade(database)
        snapshot_rows.fill(database, 3000)
        filling.settle(url)
        tick = queries.questions(database)["tick"]
        with plans.work_counted(database) as work:
            survey, _ = tick()
    assert len(survey.work) == 289
    assert work.amount < len(survey.work) / 2


def test_a_site_is_its_name_and_the_hosts_below_it(database):
    own = {"a.test", "a.test.", "www.a.test", "x.y.a.test."}
    hosts = own | {"ba.test", "b-a.test", "a.test.org", "test", "a.tes"}
    with job_transaction(database, new_job(database, ["http://a.test/"])) as transaction:
        contacts.record(transaction, Batch(probes=[(host, 0.0) for host in hosts]))
    assert {contact.host for contact in contacts.with_site(database, "a.test")} == own


def test_a_large_job_says_what_it_leaves_out(place, monkeypatch):
    snapshot_rows.fill(place.database, 1000)
    caller = Caller(place.database)
    whole = services.jobs.get_job_in_brief(caller, RUNNING)
    assert (whole["missing"]["failed"], whole["left_out"]) == (20, [])
    monkeypatch.setattr(services.jobs, "_COUNTED_AT_ONCE", 500)
    monkeypatch.setattr(services.jobs, "_LISTED_AT_ONCE", 10)
    text = typed("job", "show", str(RUNNING), "--workspace", str(place.workspace.folder))
    assert "on 20 domains" in text
    assert "see the reports: seeds, domains, traps" in text
    assert "job show 2 --report crawl" in text
    assert len(services.jobs.get_job(caller, RUNNING)["domains"]) == 20
    assert services.jobs.get_summary(caller, RUNNING)["missing"] == whole["missing"]
    assert services.jobs.get_job_in_brief(caller, FINISHED)["missing"]

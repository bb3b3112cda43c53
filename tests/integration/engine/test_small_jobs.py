"""A shift whose jobs gather results for as good as ever, so that only a reason to wake can make one commit."""

import collections
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.engine.shift import Shift
from harvester.planning.jobs import steering
from harvester.policy.scheduling import lease_policy
from harvester.seeds import Seed
from harvester_db.crawl import commit, leases
from harvester_db.planning import jobs
from tests.support.crawling import wait_until
from tests.support.shifts import new_job, scalars, shift_env
from tests.support.web import Reply, links

PAGES = [f"/{number}" for number in range(200)]


@pytest.fixture
def start(database, serve, tmp_path, monkeypatch):
    """Starts a job for each of the settings given, on the sites 0.test and so on."""
    monkeypatch.setattr(lease_policy, "batch_time", lambda jobs: 1000.0)
    stop = threading.Event()

    def work(job_ids):
        with shift_env(database, tmp_path) as env:
            Shift(env, "shift").run(lambda: [job_ids.pop() for _ in [*job_ids]], lambda: 0.1 if stop.is_set() else None)

    def begin(site, *settings):
        web = serve(site)
        usual = {"http.proxy": web.url, "limits.stall": "unlimited", "frontier.learn_traps": False, "http.patience": 0}
        job_ids = [new_job(database, [f"http://{n}.test/"], **usual | own) for n, own in enumerate(settings)]
        return web, job_ids, thread.submit(work, [*job_ids])

    with ThreadPoolExecutor(1) as thread:
        yield begin
        stop.set()


def test_small_jobs_commit_many_results_at_a_time_and_capture_them_all(database, start, monkeypatch):
    commits, record = collections.Counter(), commit.commit
    monkeypatch.setattr(commit, "commit", lambda *given: commits.update([given[1].job_id]) or record(*given))
    _, job_ids, working = start(lambda hit: links(*PAGES[:40]), *[{"politeness.delay": 0.1}] * 2)
    working.result(90)
    assert [jobs.get(database, job_id).objects for job_id in job_ids] == [41, 41]
    assert max(commits.values()) <= 10


def test_a_job_that_is_gathering_heeds_a_pause_a_change_a_lost_lease_and_its_time_limit(database, start):
    hang = threading.Event()

    def site(hit):
        if hit.path in PAGES[1:]:
            hang.wait(100)
        return links(*PAGES)

    patient = {"http.timeout": 100}
    web, (paused, changed, revoked, timed), _ = start(site, patient, patient, patient, patient | {"limits.time": 4})
    try:
        wait_until(lambda: {f"http://{n}.test/1" for n in range(3)} <= set(web.pages))
        jobs.pause(database, paused, "paused")
        leases.revoke(database, revoked)
        steering.add_seeds(database, changed, [Seed("http://new.test/", False)])
        wait_until(lambda: leases.held(database) == [changed] and "http://new.test/" in web.pages)
    finally:
        hang.set()
    assert jobs.get(database, timed).elapsed >= 4


def test_a_retry_after_is_stored_without_waiting_for_more_results(database, start):
    busy = Reply(status=429, headers={"Retry-After": 50})
    start(lambda hit: busy if hit.path == "/3" else links(*PAGES), {"politeness.delay": 0.2})
    wait_until(lambda: scalars(database, "SELECT strikes FROM domains") == [1], limit=40)
    assert len(scalars(database, "SELECT id FROM captures")) == 5

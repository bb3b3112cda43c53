"""What the scheduler reads of the unfinished jobs, afresh and with counts that it has kept."""

import random
import time

import pytest

from harvester_db.core.job_transaction import job_transaction
from harvester_db.crawl import commit, handovers, leases
from harvester_db.model import Batch
from harvester_db.planning import jobs, workload
from tests.support.shifts import new_job

NAMES = [f"d{number}.test" for number in range(5)]


@pytest.fixture
def counting_to_three(monkeypatch):
    monkeypatch.setattr(workload, "_COUNTED", 3)
    workload._jobs_with_counts.cache_clear()
    yield
    workload._jobs_with_counts.cache_clear()


@pytest.mark.parametrize(("resting", "ready"), [(0, 9), (2, 7), (7, 2), (4, 6)])
def test_the_tick_knows_how_many_queues_are_ready_or_errs_upwards(database, counting_to_three, resting, ready):
    job = new_job(database, [f"http://d{number}.test/" for number in range(9)])
    with job_transaction(database, job) as transaction:
        for queue in transaction.queues_named(f"d{number}.test" for number in range(resting)).values():
            queue.ready_at += 3600
    assert [work.ready_queues for work in workload.read(database)] == [ready]


def counts(found):
    return [
        (work.poll.job._replace(now=0), work.poll.guests, work.ready_queues, work.handed, *since(work))
        for work in found
    ]


def since(work):
    waits = (work.poll.waiting_for, work.handed_for)
    return [None if wait is None else pytest.approx(work.poll.job.now - wait, abs=0.001, rel=0) for wait in waits]


def set_queue(database, job, name, rest, is_handed):
    with job_transaction(database, job) as transaction:
        queue = transaction.queues_named([name])[name]
        queue.ready_at, queue.lease_id = transaction.now + rest, -job if is_handed else None


def lease_a_queue(database, job, shift):
    if joined := leases.join(database, job, shift, 3600, even_idle=True):
        commit.commit(database, joined[0], Batch(take=1))


def test_kept_counts_are_those_of_a_fresh_reading(database):
    chance, kept = random.Random(1), []
    job_ids = [new_job(database, [f"http://{name}/" for name in NAMES]) for _ in range(3)]
    for step in range(80):
        job = chance.choice(job_ids)
        match chance.choice(["rest", "rest", "lease", "revoke", "take back", "pause", "nothing"]):
            case "rest":
                set_queue(database, job, chance.choice(NAMES), chance.choice([-5, 3600]), chance.random() < 0.4)
            case "lease":
                lease_a_queue(database, job, f"shift {step}")
            case "revoke":
                leases.revoke(database, job)
            case "take back":
                handovers.take_back(database, job, 1)
            case "pause" if step > 60:
                jobs.pause(database, job, "by a test")
        kept = workload.read(database, kept)
        assert counts(kept) == counts(workload.read(database))


@pytest.mark.parametrize(("is_handed", "ready", "handed"), [(False, 1, 0), (True, 0, 1)])
def test_a_queue_that_has_rested_is_counted_though_its_job_is_unchanged(database, is_handed, ready, handed):
    job = new_job(database, ["http://a.test/"])
    set_queue(database, job, "a.test", 0.3, is_handed)
    kept = workload.read(database)
    time.sleep(0.31)
    [work] = workload.read(database, kept)
    assert (work.ready_queues, work.handed) == (ready, handed)
    assert (work.handed_for if is_handed else work.poll.waiting_for) > 0

"""Several shifts on one job, on each database."""

import contextlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harvester.archive import records, recovery
from harvester.archive.storage import FolderStorage
from harvester.archive.writer import Writer
from harvester_db.crawl import files, frontier, leases
from harvester_db.crawl.commit import commit
from harvester_db.errors import LeaseLost
from harvester_db.model import Batch, Candidate, UrlOutcome, UrlState
from harvester_db.planning import jobs
from tests.support import archive
from tests.support.crawling import wait_for_more, wait_until
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import links, prose, tree, tree_urls

HOSTS = [f"site{number}.test" for number in range(8)]


def test_two_shifts_whose_pages_link_to_each_other_archive_each_url_once(database, tmp_path, serve):
    web = serve(tree(100, wait=0.005, across=HOSTS))
    seeds = [f"http://{host}/{number}" for host in HOSTS for number in range(10)]
    for run in (1, 2):
        job_id = new_job(database, seeds, **{"http.proxy": web.url})
        shares = run_shifts(database, tmp_path, job_id, 2)
        assert sum(shares) == 800
        assert min(shares) > 0
        assert jobs.finish(database, job_id, lambda job: "completed").state == "finished"
        assert len(web.pages) == 800 * run
    found = archive.read(tmp_path)
    for kind in ("response", "revisit"):
        archive.assert_each_once([record for record in found if record.type == kind], tree_urls(HOSTS, 100))
    archive.assert_agrees(database, tmp_path / "warcs")


def found(url, hops="L", refusal=None):
    return Candidate(url.encode(), url, url.split("/")[2], None, 1, hops, len(hops), 4, refusal)


def joined(database, job_id, name, take=1):
    lease, _ = leases.join(database, job_id, name, 60)
    return lease, commit(database, lease, Batch(take=take)).queues


def test_queues_are_handed_over_to_a_shift_that_joined_while_the_job_was_small(database, tmp_path, serve, monkeypatch):
    def site(hit):
        return links(*(f"{hit.path}{more}" for more in onward), text=prose(hit.url), wait=0.05)

    onward, web = "a", serve(site)
    job_id = new_job(
        database, [f"http://{host}/{number}" for host in HOSTS for number in range(6)], **{"http.proxy": web.url}
    )
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(run_shifts, database, tmp_path, job_id, 1)
        try:
            wait_for_more(web, 40)
            with monkeypatch.context() as patch:
                patch.setattr(leases.JobPoll, "has_room", True)
                second, _ = leases.join(database, job_id, "second", 600)
            heard = jobs.get(database, job_id).objects + 40
            wait_until(lambda: jobs.get(database, job_id).objects > heard)
            onward = "abc"
            wait_until(lambda: jobs.get(database, job_id).pending >= leases.SMALL_JOB)
            wait_until(lambda: commit(database, second, Batch(take=1)).queues, 30)
        finally:
            jobs.pause(database, job_id, "enough")
        assert first.result()[0] > heard


def test_commits_that_add_the_same_urls_in_opposite_orders_never_deadlock(database):
    job_id = new_job(database, [f"http://{host}/{number}" for host in HOSTS for number in range(10)])
    both = threading.Barrier(2)

    def work(step):
        lease, _ = joined(database, job_id, str(step))
        for round_ in range(10):
            batch = Batch(
                candidates=[found(f"http://{host}/{round_}/{n}") for host in HOSTS for n in range(50)][::step]
            )
            both.wait(60)
            commit(database, lease, batch)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, (1, -1)))
    assert jobs.get(database, job_id).pending == 80 + 4000 == scalars(database, "SELECT count(*) FROM urls")[0]


def test_a_queue_has_one_holder_and_a_shift_without_its_lease_writes_nothing(database):
    job_id = new_job(database, [f"http://{host}/{number}" for host in HOSTS for number in range(10)])
    lease, first = joined(database, job_id, "first", 5)
    other, second = joined(database, job_id, "second", 5)
    assert sorted(queue.name for queue in first + second) == HOSTS
    file = files.begin(database, lease, "disk", str)
    leases.revoke(database, job_id, "first")
    for write in (
        lambda: commit(database, lease, Batch(candidates=[found("http://late.test/")], take=9)),
        lambda: files.begin(database, lease, "disk", str),
        lambda: files.seal(database, lease, file, "sum"),
    ):
        with pytest.raises(LeaseLost):
            write()
    assert jobs.get(database, job_id).pending == 80
    assert commit(database, other, Batch(take=9)).queues == first


def test_a_job_cannot_end_while_it_is_leased_or_has_an_unstored_file(database):
    job_id = new_job(database, ["http://a.test/"])
    lease, _ = joined(database, job_id, "only")
    file = files.begin(database, lease, "disk", str)
    states = []
    for step in (lambda: None, lambda: leases.leave(database, lease), lambda: files.give_up(database, file)):
        step()
        states.append(jobs.finish(database, job_id, lambda job: "completed").state)
    assert states == ["running", "running", "finished"]


def test_refused_urls_are_listed_up_to_a_limit_and_then_counted(database):
    lease, _ = joined(database, new_job(database, ["http://a.test/"]), "only")
    refused = [found(f"http://a.test/{number}", refusal="trap: x") for number in range(10)]
    commit(database, lease, Batch(candidates=refused, max_refused=3))
    assert scalars(database, "SELECT count(*) FROM urls WHERE state = 'refused'") == [3]
    assert scalars(database, "SELECT sightings FROM refusals WHERE reason = 'trap'") == [7]
    assert (
        commit(
            database, lease, Batch(candidates=[candidate._replace(refusal=None) for candidate in refused])
        ).job.pending
        == 11
    )


def test_the_shorter_route_is_kept_and_a_retry_waits_for_its_time(database):
    lease, [queue] = joined(database, new_job(database, ["http://a.test/"]), "only")
    for hops in ("LLL", "L", "LL"):
        commit(database, lease, Batch(candidates=[found("http://a.test/x", hops)]))
    seed, other = frontier.next_urls(database, {queue.id: 8}, 100)
    assert other.hops == "L"
    commit(database, lease, Batch(outcomes=[UrlOutcome(seed, UrlState.PENDING, tries=1, not_before=200)]))
    assert [len(frontier.next_urls(database, {queue.id: 8}, now)) for now in (199, 200)] == [1, 2]


def test_a_frozen_writer_that_wakes_cannot_change_its_recovered_file(database, tmp_path):
    job_id = new_job(database, ["http://a.test/"])
    lease, _ = joined(database, job_id, "frozen")
    file = files.begin(database, lease, "disk", lambda serial: "a.warc.gz")
    with contextlib.closing(Writer(tmp_path, file.name)) as writer:
        writer.append(records.warcinfo(file.name, {}))
        writer.sync()
        committed = writer.path.read_bytes()
        commit(database, lease, Batch(file=(file.id, writer.length)))
        writer.append(records.dns("", b"never committed"))
        writer.sync()
        leases.revoke(database, job_id)
        recovery.recover(database, FolderStorage(tmp_path), tmp_path, "disk")
        writer.append(records.dns("", os.urandom(100)))
        writer.sync()
    assert [path.read_bytes() for path in tmp_path.glob("*.warc*")] == [committed]


@pytest.mark.parametrize("count", [3, 600])  # Postgres gets the larger batch by COPY.
def test_a_state_is_stored_as_its_value(database, count):
    lease, _ = joined(database, new_job(database, ["http://a.test/"]), "only")
    refused = [found(f"http://a.test/{number}", refusal="out-of-scope") for number in range(count)]
    commit(database, lease, Batch(candidates=refused, max_refused=count))
    assert scalars(database, "SELECT state FROM urls ORDER BY id") == ["pending"] + ["refused"] * count

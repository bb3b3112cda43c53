"""The steps that write a batch of results to the WARC file, and then commit it."""

from __future__ import annotations

import logging

import gevent

from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.turns import give_way
from harvester.engine.state.work_queues import WorkQueue
from harvester.formatting import counted, iso_time, readable_size
from harvester.policy.limits import quotas
from harvester.urls import hops
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.crawl import commit as stored
from harvester_db.model import CHALLENGED, Batch, Committed

log = logging.getLogger(__name__)

_COMMIT_AT_LEAST_EVERY = 5.0  # A job's clock and its signs of life move only with commits.
_LOOKS_AT_LOCK = 30
_RECORDS_PER_YIELD = 16
_LINKS_PER_COMMIT = 10_000
_ROWS_OF_RESULTS = (
    "outcomes",
    "captures",
    "robots",
    "candidates",
    "surplus",
    "surplus_taken",
    "seeds",
    "recalls",
    "let_in",
    "domains",
)


def collect_results(batch: OpenBatch) -> None:
    """Take the results together with the queues that are done, which can add nothing more to them."""
    crawler = batch.crawler
    batch.released = [queue for queue in crawler.leased.by_name.values() if queue.is_done]
    crawler.buffer.servers.update(server for queue in batch.released for server in queue.visited)
    batch.results, batch.rows = crawler.buffer.take(crawler.context.revision)


def poll_job(batch: OpenBatch) -> None:
    """Look for news of the job, and decide whether there is reason to commit."""
    crawler, leased, rows = batch.crawler, batch.crawler.leased, batch.rows
    batch.has_polled = leased.poll()
    is_overdue = crawler.env.clock.monotonic() - leased.committed_at > _COMMIT_AT_LEAST_EVERY
    has_news = batch.results or batch.released or rows.domains or rows.health or rows.outages or rows.trap_states
    needs_answer = leased.wants_more or (leased.by_name and (is_overdue or crawler.quota_tracker.needs_allowance))
    batch.is_due = bool(has_news or rows.probes or needs_answer)


def write_records(batch: OpenBatch) -> None:
    """Append each result's records to the open file. A file that fills up is committed and sealed at once."""
    capture_writer, rows = batch.crawler.capture_writer, batch.rows
    for number, result in enumerate(batch.results, start=1):
        if capture := capture_writer.write(result):
            rows.captures.append(capture)
        result.add_to(rows)
        if capture_writer.is_full:
            so_far = OpenBatch(batch.crawler, rows=_take_rows_of_results(rows))
            sync_files(so_far)
            commit_flood_of_links(so_far)
            commit(so_far)
            capture_writer.seal()
        if number % _RECORDS_PER_YIELD == 0:
            gevent.sleep(0)


def exchange_queues(batch: OpenBatch) -> None:
    """Have the commit give back the queues that are done, and lease as many new ones as there is room for."""
    leased = batch.crawler.leased
    for queue in batch.released:
        batch.rows.releases.append(queue.release)
        del leased.by_name[queue.name]
        _say_why_it_stopped(queue)
    batch.rows.take, batch.rows.take_order = leased.room, batch.crawler.context.take_order


def sync_files(batch: OpenBatch) -> None:
    """Put the records on the disk before the database speaks of them."""
    if batch.rows.captures:
        batch.crawler.capture_writer.sync(batch.rows)


def commit_flood_of_links(batch: OpenBatch) -> None:
    """Commit a great many links in parts, between which other jobs run and other shifts get the job's lock.

    Their pages stay pending until the batch's last commit, so a crash loses no link. Redirects wait for that commit,
    since one may need the seed that comes with it.
    """
    rows = batch.rows
    if len(rows.candidates) <= 2 * _LINKS_PER_COMMIT:
        return
    links = [found for found in rows.candidates if not found.hops.endswith(hops.REDIRECT)]
    rows.candidates = [found for found in rows.candidates if found.hops.endswith(hops.REDIRECT)]
    for some in bulk.chunks(links, _LINKS_PER_COMMIT):
        commit(OpenBatch(batch.crawler, rows=Batch(candidates=list(some), revision=rows.revision)))
        give_way()


def commit(batch: OpenBatch) -> None:
    """Record the batch in one transaction, which checks the lease."""
    if not batch.is_due:
        return
    crawler, context, rows = batch.crawler, batch.crawler.context, batch.rows
    if crawler.leased.job.leases > 1:
        _fetch_while_another_commits(crawler.env.database)
    rows.max_refused, rows.max_objects = context.template.frontier.max_refused, context.template.limits.objects
    rows.judge_again = context.link_judge.judge_again
    rows.removal_of = context.removals.of if context.removals else None
    sizes = [capture.size for capture in rows.captures if capture.url_id is not None]
    rows.objects_held_over = crawler.quota_tracker.uncommitted_after(len(sizes))
    done = crawler.env.run_query(stored.commit, crawler.lease, rows)
    crawler.captured += len(sizes)
    crawler.quota_tracker.committed(len(sizes), sum(sizes), rows.objects_held_over, done.allowance, done.job.bytes)
    _update_queues(crawler.leased.by_name, rows, done)
    crawler.leased.committed(done.job, done.queues, rows.take)


def _fetch_while_another_commits(database: Database) -> None:
    """Waiting for SQLite's lock stops every fetch of this process, so it is done only as a last resort."""
    for _ in range(_LOOKS_AT_LOCK):
        if not database.is_being_written():
            return
        gevent.sleep(0.003)


def _take_rows_of_results(rows: Batch) -> Batch:
    """Leave behind what speaks of all the batch's results, such as the servers' health, for the last commit."""
    taken = Batch(revision=rows.revision, received=rows.received)
    for name in _ROWS_OF_RESULTS:
        setattr(taken, name, getattr(rows, name))
        setattr(rows, name, [])
    return taken


def _update_queues(queues: dict[str, WorkQueue], rows: Batch, done: Committed) -> None:
    by_id = {queue.id: queue for queue in queues.values()}
    for outcome in rows.outcomes:
        if queue := by_id.get(outcome.url.queue_id):
            queue.begun.discard(outcome.url.id)
            queue.awaited.discard(outcome.url.id)
            queue.surplus_on_its_way.pop(outcome.url.id, None)
    for queue_id in done.lengths.keys() & by_id.keys():
        queue = by_id[queue_id]
        queue.length, queue.uncommitted_links = done.lengths[queue_id], 0
        queue.set_surplus_priority(done.surplus_priorities[queue_id])
    for part in rows.surplus_taken:
        if queue := queues.get(part.queue):
            queue.on_refilled()
    for candidate in rows.candidates:
        if not candidate.refusal and (queue := queues.get(candidate.queue)):
            queue.on_url_added(candidate.priority)


def _say_why_it_stopped(queue: WorkQueue) -> None:
    if (until := queue.release.ready_at) and not queue.put_off:
        log.warning("%s has asked to be left alone until %sZ", queue.name, iso_time(until)[:19])
    if queue.release.stop_reason == CHALLENGED:
        log.warning("%s is paused: it answers with challenge or block pages", queue.name)
    elif reason := queue.release.stop_reason:
        used = f"{counted(queue.usage.objects, 'URL')} and {readable_size(queue.usage.bytes)}"
        key = "bytes" if reason == quotas.BYTE_LIMIT else "objects"
        log.warning("%s has reached its quota, at %s (quota.domain.%s)", queue.name, used, key)

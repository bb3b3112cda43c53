"""The steps that write a batch of results to the WARC file, and then commit it."""

from __future__ import annotations

import logging

import gevent

from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.work_queues import Lane
from harvester.formatting import counted, iso_time, readable_size
from harvester.policy.limits import quotas
from harvester_db.crawl import commit as stored
from harvester_db.model import CHALLENGED, Batch

log = logging.getLogger(__name__)

_COMMIT_AT_LEAST_EVERY = 5.0  # A job's clock and its signs of life move only with commits.
_YIELD_EVERY = 16  # records
_ROWS_OF_RESULTS = ("outcomes", "captures", "robots", "candidates", "seeds", "recalls", "let_in", "domains")


def collect_results(batch: OpenBatch) -> None:
    """Take the results together with the queues that are done, which can add nothing more to them."""
    crawler = batch.crawler
    batch.released = [lane for lane in crawler.leased.by_name.values() if lane.is_done]
    crawler.ledger.servers.update(server for lane in batch.released for server in lane.visited)
    batch.results, batch.rows = crawler.ledger.take(crawler.brief.revision)


def poll_job(batch: OpenBatch) -> None:
    """Look for news of the job, and decide whether there is reason to commit."""
    crawler, leased, rows = batch.crawler, batch.crawler.leased, batch.rows
    leased.poll()
    is_overdue = crawler.station.clock.monotonic() - leased.committed_at > _COMMIT_AT_LEAST_EVERY
    has_news = batch.results or batch.released or rows.domains or rows.health or rows.outages or rows.lessons
    needs_answer = leased.wants_more or (leased.by_name and (is_overdue or crawler.budget.needs_allowance))
    batch.is_due = bool(has_news or rows.probes or needs_answer)


def write_records(batch: OpenBatch) -> None:
    """Append each result's records to the open file. A file that fills up is committed and sealed at once."""
    recorder, rows = batch.crawler.recorder, batch.rows
    for number, result in enumerate(batch.results, start=1):
        if capture := recorder.write(result):
            rows.captures.append(capture)
        result.add_to(rows)
        if recorder.is_full:
            so_far = OpenBatch(batch.crawler, rows=_take_rows_of_results(rows))
            sync_files(so_far)
            commit(so_far)
            recorder.seal()
        if number % _YIELD_EVERY == 0:
            gevent.sleep(0)


def exchange_queues(batch: OpenBatch) -> None:
    """Have the commit give back the queues that are done, and lease as many new ones as there is room for."""
    leased = batch.crawler.leased
    for lane in batch.released:
        batch.rows.releases.append(lane.release)
        del leased.by_name[lane.name]
        _say_why_it_stopped(lane)
    batch.rows.take, batch.rows.take_order = leased.room, batch.crawler.brief.take_order


def sync_files(batch: OpenBatch) -> None:
    """Put the records on the disk before the database speaks of them."""
    if batch.rows.captures:
        batch.crawler.recorder.sync(batch.rows)


def commit(batch: OpenBatch) -> None:
    """Record the batch in one transaction, which checks the lease."""
    if not batch.is_due:
        return
    crawler, brief, rows = batch.crawler, batch.crawler.brief, batch.rows
    rows.max_refused, rows.max_objects = brief.template.frontier.max_refused, brief.template.limits.objects
    rows.judge_again = brief.discovery.judge_again
    rows.removal_of = brief.removals.of if brief.removals else None
    done = crawler.station.ask(stored.commit, crawler.lease, rows)
    sizes = [capture.size for capture in rows.captures if capture.url_id is not None]
    crawler.captured += len(sizes)
    crawler.budget.committed(len(sizes), sum(sizes), done.allowance, done.job.bytes)
    _update_queues(crawler.leased.by_name, rows, done.lengths)
    crawler.leased.committed(done.job, done.queues, rows.take)


def _take_rows_of_results(rows: Batch) -> Batch:
    """Leave behind what speaks of all the batch's results, such as the servers' health, for the last commit."""
    taken = Batch(revision=rows.revision, received=rows.received)
    for name in _ROWS_OF_RESULTS:
        setattr(taken, name, getattr(rows, name))
        setattr(rows, name, [])
    return taken


def _update_queues(lanes: dict[str, Lane], rows: Batch, lengths: dict[int, int]) -> None:
    by_id = {lane.id: lane for lane in lanes.values()}
    for outcome in rows.outcomes:
        if lane := by_id.get(outcome.url.queue_id):
            lane.begun.discard(outcome.url.id)
            lane.awaited.discard(outcome.url.id)
    for queue_id in lengths.keys() & by_id.keys():
        by_id[queue_id].length = lengths[queue_id]
    for candidate in rows.candidates:
        if not candidate.refusal and (lane := lanes.get(candidate.queue)):
            lane.hear_of(candidate.priority)


def _say_why_it_stopped(lane: Lane) -> None:
    if (until := lane.release.ready_at) and not lane.put_off:
        log.warning("%s has asked to be left alone until %sZ", lane.name, iso_time(until)[:19])
    if lane.release.stop_reason == CHALLENGED:
        log.warning("%s is paused: it answers with challenge or block pages", lane.name)
    elif reason := lane.release.stop_reason:
        used = f"{counted(lane.usage.objects, 'URL')} and {readable_size(lane.usage.bytes)}"
        key = "bytes" if reason == quotas.BYTE_LIMIT else "objects"
        log.warning("%s has reached its quota, at %s (quota.domain.%s)", lane.name, used, key)

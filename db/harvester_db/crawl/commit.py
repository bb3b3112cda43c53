"""The one transaction in which a shift records a batch."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import captures, domains, files, leases, probes, queues, seeds, servers
from harvester_db.crawl import contacts, frontier, handovers, outages, recalls, scores, surplus, trap_states
from harvester_db.crawl.counters import count_captures
from harvester_db.crawl.leases import READY_QUEUES
from harvester_db.model import Batch, Capture, Committed, Lease, Queue, QueueRelease, Usage

# An order other than by turns ranks only the two ends of a very long line. A queue that has just had its turn, and
# so has been begun or has grown, is at the back.
_RANKED = 5000
_LINE = READY_QUEUES.add_columns(queues.c.ready_at, queues.c.pending, queues.c.objects).limit(_RANKED)
_ENDS = sa.union(
    _LINE.subquery().select(), _LINE.order_by(None).order_by(queues.c.ready_at.desc()).subquery().select()
).subquery()
_TAKE = {
    name: query.limit(sa.bindparam("most"))
    for name, query in (
        ("turns", READY_QUEUES),
        ("longest", sa.select(_ENDS.c.id).order_by(_ENDS.c.pending.desc(), _ENDS.c.ready_at, _ENDS.c.id)),
        ("begun", sa.select(_ENDS.c.id).order_by(_ENDS.c.objects == 0, _ENDS.c.ready_at, _ENDS.c.id)),
    )
}
_TAKE_HANDED = (
    handovers.handed(sa.bindparam("job", type_=sa.BigInteger), sa.bindparam("now"))
    .with_only_columns(queues.c.id)
    .limit(sa.bindparam("most"))
)
_GROWN = (
    files.update()
    .where(files.c.id == sa.bindparam("file"))
    .values(first_at=sa.func.coalesce(files.c.first_at, sa.bindparam("at")), last_at=sa.bindparam("at"))
)


def commit(database: Database, lease: Lease, batch: Batch) -> Committed:
    """Record all of the batch or none of it. Raises LeaseLost, having written nothing, if the lease is gone."""
    removals = {}
    if batch.removal_of:
        removals = {found.url: batch.removal_of(found.url) for found in batch.candidates if not found.refusal}
    return frontier.with_verdicts(
        database, lease, batch.judge_again, functools.partial(_record, lease, batch, removals)
    )


def _record(
    lease: Lease,
    batch: Batch,
    removals: Mapping[str, int | None],
    transaction: JobTransaction,
    verdicts: frontier.Verdicts | None,
) -> Committed:
    objects_before = transaction.job.objects
    _record_captures(transaction, batch)
    is_current = batch.revision in (None, transaction.job.revision)
    frontier.settle(transaction, batch.outcomes, is_current)
    frontier.admit(transaction, batch.candidates, batch.max_refused, verdicts, removals if is_current else {})
    surplus.record(transaction, batch.surplus, batch.surplus_taken)
    if batch.scoring:
        scores.record(transaction, batch.scoring)
    trap_states.record(transaction, batch.trap_states)
    _record_sites(transaction, batch)
    contacts.record(transaction, batch)
    _release(transaction, batch.releases)
    recalls.recall(transaction, [*batch.recalls, *recalls.behind_gates(transaction, batch.let_in)])
    lengths = {queue.id: queue.pending for queue in transaction.queues(()).values()}
    surplus_priorities = {queue.id: queue.surplus_priority for queue in transaction.queues(()).values()}
    transaction.save_queues()
    taken = _take(transaction, lease, batch.take, batch.take_order) if transaction.job.wants_shifts else []
    allowance = _renew_allowance(transaction, lease, batch, transaction.job.objects - objects_before)
    if batch.received:
        transaction.set(received_at=transaction.now)
    # Leasing a queue changes none of the job's counters, so they are final before the transaction is saved.
    return Committed(transaction.job, taken, allowance, lengths, surplus_priorities)


def _record_captures(transaction: JobTransaction, batch: Batch) -> None:
    if not batch.file:
        return
    file_id, length = batch.file
    transaction.connection.execute(_GROWN, {"file": file_id, "length": length, "at": transaction.logged_at})
    bulk.update(transaction.connection, files, ("length",), [(size, copy_id) for copy_id, size in batch.copies])
    shared = (transaction.job_id, transaction.logged_at, file_id)
    rows = [shared + capture for capture in batch.captures]
    bulk.insert(transaction.connection, captures, ("job_id", "logged_at", "file_id", *Capture._fields), rows)
    count_captures(transaction, (capture for capture in batch.captures if capture.url_id is not None), 1)


def _record_sites(transaction: JobTransaction, batch: Batch) -> None:
    connection, job_id = transaction.connection, transaction.job_id
    latest = {server.origin: server for server in batch.robots}.values()
    robots = [(job_id, server.host, server.origin, server.robots, server.robots_at) for server in latest]
    bulk.upsert(connection, servers, ("job_id", "host", "origin"), robots, replace=("robots", "robots_at"))
    health = [(job_id, *server) for server in batch.health]
    bulk.upsert(connection, servers, ("job_id", "host", "origin"), health, replace=("health",))
    outages.record(transaction, batch.outages)
    bulk.insert(connection, probes, ("job_id", "host", "sent_at"), [(job_id, host, at) for host, at in batch.probes])
    changed = [(job_id, *domain) for domain in batch.domains]
    bulk.upsert(connection, domains, ("job_id", "name"), changed, replace=("cookies", "quiet_until", "strikes"))
    if batch.seeds:
        promoted = [(job_id, url, False, parent_id) for url, parent_id in batch.seeds]
        bulk.insert(connection, seeds, ("job_id", "url", "scheme_guessed", "parent_id"), promoted)
        transaction.count(revision=1)


def _release(transaction: JobTransaction, releases: Sequence[QueueRelease]) -> None:
    rows = transaction.queues(release.queue_id for release in releases)
    ran_dry = [given.queue_id for given in releases if given.ready_at is None and rows[given.queue_id].pending]
    due = frontier.first_due(transaction, [queue_id for queue_id in ran_dry if not rows[queue_id].surplus])
    for release in releases:
        queue = rows[release.queue_id]
        queue.lease_id, queue.stop_reason = None, release.stop_reason
        # A queue is never ready earlier than now, so that one which has had its turn goes to the back.
        queue.ready_at = max(release.ready_at or due.get(queue.id) or 0.0, transaction.now)
        if release.is_for_browser and not release.stop_reason:
            queue.lease_id = -transaction.job_id
        if queue.wanted_by:
            queue.ready_at = max(queue.ready_at, transaction.now + handovers.KEPT_FOR_ASKER)


def _take(transaction: JobTransaction, lease: Lease, most: int, order: str) -> list[Queue]:
    if most <= 0:
        return []
    connection, given = transaction.connection, {"job": transaction.job_id, "now": transaction.now}
    ids = list(connection.scalars(_TAKE_HANDED, {**given, "most": most})) if lease.takes_handed else []
    if not lease.is_guest:
        ids += connection.scalars(_TAKE[order], {**given, "most": most - len(ids)})
    return lease_queues(transaction, lease, ids)


def lease_queues(transaction: JobTransaction, lease: Lease, ids: Sequence[int]) -> list[Queue]:
    rows = transaction.queues(ids)
    taken = [rows[queue_id] for queue_id in ids]
    for queue in taken:
        queue.lease_id, queue.wanted_by = lease.id, None
    used = (Usage(q.objects + q.carried_objects, q.bytes + q.carried_bytes, q.ok_objects, q.ok_bytes) for q in taken)
    learned = trap_states.load(transaction, [queue.id for queue in taken if queue.objects])
    return [
        Queue(q.id, q.name, usage, q.pending, learned.get(q.id), q.surplus_priority)
        for q, usage in zip(taken, used, strict=True)
    ]


def _renew_allowance(transaction: JobTransaction, lease: Lease, batch: Batch, spent: int) -> int:
    """Set aside a share of the objects that the job has left, so that its shifts together meet the limit exactly."""
    if batch.max_objects is None:
        return 0
    transaction.save_queues()
    connection, allowance = transaction.connection, 0
    if connection.scalar(sa.select(queues.c.id).where(queues.c.lease_id == lease.id).limit(1)):
        others = sa.select(sa.func.sum(leases.c.allowance)).where(
            leases.c.job_id == transaction.job_id, leases.c.id != lease.id
        )
        left, held_over = batch.max_objects - transaction.job.objects, batch.objects_held_over
        # A shift takes only a part of what is left, so that there is some for shifts that begin later.
        parts = 1 if transaction.job.max_shifts == 1 else 2 * transaction.job.leases
        share = min(held_over + math.ceil((left - held_over) / parts), left - int(connection.scalar(others) or 0))
        allowance = max(transaction.allowance - spent, share, 0)  # The earlier allowance may be in flight.
    bulk.update(connection, leases, ("allowance",), [(allowance, lease.id)])
    return allowance

"""A job's queues: how long each is, what it holds, and what it is waiting for."""

from __future__ import annotations

from collections import Counter

from typing_extensions import TypedDict

from harvester.formatting import iso_time
from harvester.planning.jobs import status
from harvester.policy.ordering import selection
from harvester.policy.traps import shapes
from harvester.reports import live
from harvester_db.core.database import Database
from harvester_db.crawl import trap_states
from harvester_db.model import CHALLENGED, FindingState, Job, JobState, Outage
from harvester_db.planning import jobs, steering
from harvester_db.planning.steering import QueueState


class Queue(TypedDict):
    domain: str
    queued: int
    captured: int
    bytes: int
    over_quota: int
    trapped: int
    removed: int
    waiting_for: str | None
    next: str | None
    delay: str


class QueuedShape(TypedDict):
    shape: str
    queued: int
    suspected: int
    example: str
    pattern: str | None


class Queues(TypedDict):
    job: int
    queued: int
    domains: list[Queue]
    shapes_counted: int
    shapes: list[QueuedShape]


class TrapFinding(TypedDict):
    finding: int
    job: int
    domain: str
    shape: str
    kind: str
    state: str
    parked: int
    fetched: int
    new: int
    barren: int
    samples: list[str]
    rule: str | None
    changed: str


def overview(database: Database, job_id: int, domain: str | None, most: int, counted: int) -> Queues:
    """List the `most` longest queues, and count the shapes among `counted` URLs from their heads."""
    job, queues = jobs.get(database, job_id), steering.queue_states(database, job_id, domain, most)
    counts, at_back, examples, listed = Counter[str](), Counter[str](), dict[str, str](), list[Queue]()
    waits = status.awaited(database, [job]).get(job.id, [])
    delays = live.delays(database, job_id, [queue.name for queue in queues])
    per_queue = max(counted // max(sum(1 for queue in queues if queue.pending), 1), 10)
    for queue in queues:
        head = list(next(steering.queued(database, queue.id, per_queue), [])) if queue.pending else []
        for row in head:
            shape = shapes.usual(row.url)
            counts[shape] += 1
            if selection.is_at_back(row.priority):
                at_back[shape] += 1
            examples.setdefault(shape, row.url)
        listed.append(
            {
                "domain": queue.name,
                "queued": queue.pending,
                "captured": queue.objects,
                "bytes": queue.bytes,
                "over_quota": queue.parked,
                "trapped": queue.trapped,
                "removed": queue.removed,
                "waiting_for": _waiting_for(job, queue, head, waits),
                "next": head[0].url if head else None,
                "delay": delays[queue.name],
            }
        )
    return {
        "job": job.id,
        "queued": job.pending,
        "domains": listed,
        "shapes_counted": counts.total(),
        "shapes": [
            {
                "shape": shape,
                "queued": count,
                "suspected": at_back[shape],
                "example": examples[shape],
                "pattern": shapes.pattern(shape, [examples[shape]]),
            }
            for shape, count in counts.most_common(most)
        ],
    }


def findings(database: Database, job_id: int, with_cleared: bool = False) -> list[TrapFinding]:
    every = trap_states.of_job(database, jobs.get(database, job_id).id)
    return [finding(row) for row in every if with_cleared or row.finding.state != FindingState.CLEARED]


def finding(row: trap_states.Listed) -> TrapFinding:
    found = row.finding
    return {
        "finding": row.id,
        "job": row.job_id,
        "domain": row.domain,
        "shape": found.shape,
        "kind": found.kind,
        "state": found.state,
        "parked": row.parked,
        "fetched": found.fetched,
        "new": found.new,
        "barren": found.barren,
        "samples": found.samples,
        "rule": found.rule,
        "changed": iso_time(row.changed_at),
    }


def _waiting_for(job: Job, queue: QueueState, head: list[steering.Queued], waits: list[Outage]) -> str | None:
    if queue.stop_reason == CHALLENGED:
        return "a release; it is paused after too many challenge or block pages"
    if queue.stop_reason or (queue.parked and not queue.pending):
        return f"a higher quota ({queue.stop_reason or 'of a host'})"
    if not queue.pending:
        return None
    if job.state != JobState.RUNNING or job.reason:
        return f"the job, which is {'stopping' if job.is_stopping else job.state}"
    for wait in waits:
        if not wait.origin or (head and head[0].url.startswith(f"{wait.origin}/")):
            what = wait.origin or "our own proxy or network"
            return f"{what} to come back, until {iso_time(wait.until)[:19]}Z, after: {wait.cause}"
    if (until := queue.quiet_until or 0) > job.now:
        return f"{'the rest that it asked for' if queue.strikes else 'its delay'}, until {iso_time(until)[:19]}Z"
    if head and (first := min(head, key=lambda row: row.not_before)).not_before > job.now:
        return f"a retry at {iso_time(first.not_before)[:19]}Z, after: {first.reason}"
    if queue.lease_id and queue.lease_id < 0:
        return "a worker of the channel browser"
    return "its delay, or an answer" if queue.lease_id else "a worker"

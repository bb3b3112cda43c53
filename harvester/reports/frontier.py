"""A job's queues: how long each is, what it holds, and what it is waiting for."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from harvester.planning import status
from harvester.rules import selection, shapes
from harvester.wording import iso_time
from harvester_db import jobs, lessons, steering
from harvester_db.database import Database
from harvester_db.rows import CHALLENGED, FindingState, Job, JobState, Outage
from harvester_db.steering import QueueState

MAX_COUNTED = 100_000  # URLs whose shapes are counted, from the heads of the queues shown


def overview(
    database: Database, job_id: int, domain: str | None, most: int, counted: int = MAX_COUNTED
) -> dict[str, Any]:
    job, queues = jobs.get(database, job_id), steering.queue_states(database, job_id, domain, most)
    counts, at_back, examples, listed = Counter[str](), Counter[str](), dict[str, str](), []
    waits = status.awaited(database, [job]).get(job.id, [])
    each = max(counted // max(sum(bool(queue.pending) for queue in queues), 1), 10)
    for queue in queues:
        found = itertools.islice(steering.queued(database, queue.id, each), bool(queue.pending))
        head = [one for page in found for one in page]
        for one in head:
            shape = shapes.usual(one.url)
            counts[shape] += 1
            at_back[shape] += selection.is_at_back(one.priority)
            examples.setdefault(shape, one.url)
        listed.append(
            {"domain": queue.name, "queued": queue.pending, "captured": queue.objects, "bytes": queue.bytes}
            | {"over_quota": queue.parked, "trapped": queue.trapped, "removed": queue.removed}
            | {"waiting_for": _waiting_for(job, queue, head, waits), "next": head[0].url if head else None}
        )
    return {
        "job": job.id,
        "queued": job.pending,
        "domains": listed,
        "shapes_counted": counts.total(),
        "shapes": [
            {"shape": shape, "queued": count, "suspected": at_back[shape], "example": examples[shape]}
            | {"pattern": shapes.pattern(shape, [examples[shape]])}
            for shape, count in counts.most_common(most)
        ],
    }


def findings(database: Database, job_id: int, with_cleared: bool = False) -> list[dict[str, Any]]:
    every = lessons.of_job(database, jobs.get(database, job_id).id)
    return [finding(one) for one in every if with_cleared or one.finding.state != FindingState.CLEARED]


def finding(one: lessons.Listed) -> dict[str, Any]:
    found = one.finding
    return {
        **{"finding": one.id, "job": one.job_id, "domain": one.domain, "shape": found.shape, "kind": found.kind},
        **{"state": found.state, "parked": one.parked, "fetched": found.fetched, "new": found.new},
        **{"barren": found.barren, "samples": found.samples, "rule": found.rule, "changed": iso_time(one.changed_at)},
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
    if head and (first := min(head, key=lambda one: one.not_before)).not_before > job.now:
        return f"a retry at {iso_time(first.not_before)[:19]}Z, after: {first.reason}"
    return "its delay, or an answer" if queue.lease_id else "a worker"

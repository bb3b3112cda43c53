"""Every request that a site has had from us in a period, in whichever job."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS
from harvester_db.core.tables import captures, jobs, probes, seeds, superseded, urls
from harvester_db.model import Job


def at_work(database: Database, job_ids: Sequence[int], since: float, until: float) -> list[Job]:
    """Return those of these jobs that were at work in the period."""
    c = jobs.c
    query = JOBS.add_columns(database.now).where(c.started_at < until)
    query = query.where(sa.func.coalesce(c.ended_at, c.touched_at) >= since).order_by(c.id)
    return [Job._make(row) for row in database.rows_among(query, c.id, sorted(job_ids))]


def answered(database: Database, job_id: int, hosts: Collection[str]) -> Iterator[Mapping[str, Any]]:
    """Yield the rows of the job's captures from these hosts, in the order of their commits."""
    with database.read() as connection:
        found = bulk.select_among(connection, captures, ("logged_at", "id"), job_id, "host", [*hosts])
        ids = [capture_id for _, capture_id in sorted(map(tuple, found))]
    query = sa.select(captures).order_by(captures.c.logged_at, captures.c.id)
    return (row._asdict() for some in bulk.chunks(ids) for row in database.rows(query.where(captures.c.id.in_(some))))


def unanswered(database: Database, queue_ids: Collection[int], since: float, until: float) -> list[str]:
    """Return the URLs of these queues that failed in the period."""
    query = sa.select(urls.c.url).where(sa.text("state = 'failed'"), urls.c.logged_at.between(since, until))
    return [row.url for row in database.rows_among(query, urls.c.queue_id, [*queue_ids])]


def count_probes(database: Database, job_id: int, hosts: Collection[str], since: float, until: float) -> int:
    query = sa.select(probes.c.host).where(probes.c.job_id == job_id, probes.c.sent_at.between(since, until))
    return len(database.rows_among(query, probes.c.host, [*hosts]))


def fetched_in_vain(
    database: Database, job_id: int, queue_ids: Collection[int], since: float, until: float
) -> list[str]:
    """Return the URL of each superseded answer of these queues, or of no known queue."""
    with database.read() as connection:
        rows = bulk.select_among(connection, superseded, ("url", "fetched_at"), job_id, "queue_id", [*{0, *queue_ids}])
        return [row.url for row in rows if since <= row.fetched_at <= until]


def seed_url(database: Database, seed_id: int) -> str:
    return str(database.scalar(sa.select(seeds.c.url).where(seeds.c.id == seed_id)))

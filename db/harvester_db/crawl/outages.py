"""The servers that jobs are waiting for, and what earlier jobs say of whether a wait is worth while."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import IS_CRAWL, harvests, jobs, outages, outcomes, runs, servers
from harvester_db.model import Outage

_RECENT_JOBS, _PER_JOB = 10, 20
_OUTAGES = sa.select(outages.c.job_id, *(outages.c[name] for name in Outage._fields))


class Circumstances(NamedTuple):
    """What a job's patience depends on."""

    is_harvest: bool = False
    is_snapshot: bool = False
    earlier_runs: tuple[int, ...] = ()  # These are the harvest's last run and the step that it continues.
    deadline: float | None = None  # The run's time limit ends then.
    network_outage: Outage | None = None


class Past(NamedTuple):
    has_answered: bool
    health: str | None


def awaited(database: Database, job_ids: Sequence[int]) -> dict[int, list[Outage]]:
    """Return by job the waits whose patience has not run out: for our own network first, then the longest."""
    query = _OUTAGES.where(outages.c.until > database.now).order_by(outages.c.origin != "", outages.c.since)
    found = defaultdict[int, list[Outage]](list)
    for job_id, *columns in database.rows_among(query, outages.c.job_id, job_ids):
        found[job_id].append(Outage._make(columns))
    return dict(found)


def record(transaction: JobTransaction, changed: Mapping[str, Outage | None]) -> None:
    """Store outages by origin. None means that the outage has ended."""
    for some in bulk.chunks([origin for origin, outage in changed.items() if outage is None]):
        statement = outages.delete().where(outages.c.job_id == transaction.job_id, outages.c.origin.in_(some))
        transaction.connection.execute(statement)
    rows = [(transaction.job_id, *outage) for outage in changed.values() if outage]
    bulk.upsert(
        transaction.connection, outages, ("job_id", "origin"), rows, replace=("cause", "since", "until", "probe_at")
    )


def forget(transaction: JobTransaction) -> bool:
    """End all of a job's waits, so that a job which runs again is patient anew. Returns whether it had any."""
    return bool(transaction.connection.execute(outages.delete().where(outages.c.job_id == transaction.job_id)).rowcount)


def of_origins(connection: sa.Connection, job_id: int, origins: Sequence[str]) -> dict[str, Outage]:
    rows = bulk.select_among(connection, outages, Outage._fields, job_id, "origin", origins)
    return {row.origin: Outage._make(row) for row in rows}


def circumstances(database: Database, job_id: int) -> Circumstances:
    r = runs.c
    query = sa.select(r.id, r.harvest_id, r.continues_id, r.time_limit, harvests.c.kind, jobs.c.is_overtime)
    with database.read() as connection:
        ours = of_origins(connection, job_id, [""]).get("")
        run = connection.execute(query.select_from(jobs.join(runs).join(harvests)).where(jobs.c.id == job_id)).first()
        if run is None:
            return Circumstances(network_outage=ours)
        before = sa.select(sa.func.max(r.id)).where(r.harvest_id == run.harvest_id, r.id < run.id, IS_CRAWL)
        earlier = tuple(run_id for run_id in (run.continues_id, connection.scalar(before)) if run_id)
        deadline = None
        if run.time_limit and not run.is_overtime:
            began = connection.scalar(sa.select(sa.func.min(jobs.c.started_at)).where(jobs.c.run_id == run.id))
            deadline = began and began + run.time_limit
    return Circumstances(True, run.kind == "snapshot", earlier, deadline, ours)


def past_of(database: Database, run_ids: Sequence[int], domain: str, host: str, origin: str) -> Past:
    """Return how a server answered in the latest of these runs that had its domain."""
    query = sa.select(jobs.c.id, jobs.c.pruning, outcomes.c.statuses).join_from(outcomes, jobs)
    query = query.where(outcomes.c.domain == domain, jobs.c.run_id.in_(run_ids), jobs.c.patch_of.is_(None))
    c = servers.c
    # A run can begin before the jobs of the last one are closed, and those have no outcomes yet.
    unclosed = sa.select(c.health).join_from(servers, jobs).where(c.host == host, c.origin == origin, c.ok_objects > 0)
    unclosed = unclosed.where(jobs.c.run_id.in_(run_ids), jobs.c.patch_of.is_(None), ~jobs.c.closed)
    with database.read() as connection:
        if answered := connection.execute(unclosed).first():
            return Past(True, answered.health)
        if not (job := connection.execute(query.order_by(jobs.c.id.desc()).limit(1)).first()):
            return Past(False, None)
        statement = sa.select(c.ok_objects, c.health).where(c.job_id == job.id, c.host == host, c.origin == origin)
        if server := connection.execute(statement).first():
            return Past(server.ok_objects > 0, server.health)
    # Pruning deletes the rows of servers, and leaves only the statuses of the whole domain.
    has_answered = any(status.startswith("2") for status in json.loads(job.statuses))
    return Past(has_answered and job.pruning is not None and host.endswith(domain), None)


def good_origins(database: Database, job_id: int) -> list[str]:
    """Return some servers that have answered well: in this job, or else in one of the latest."""
    c, found = servers.c, list[str]()
    with database.read() as connection:
        begun = sa.select(jobs.c.id).where(jobs.c.objects > jobs.c.errors, jobs.c.id != job_id)
        latest = connection.scalars(begun.order_by(jobs.c.id.desc()).limit(_RECENT_JOBS)).all()
        for recent in (job_id, *latest):
            found += connection.scalars(sa.select(c.origin).where(c.job_id == recent, c.ok_objects > 0).limit(_PER_JOB))
    return found

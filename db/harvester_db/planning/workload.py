"""The unfinished jobs and how many of their queues are ready, which the scheduler reads at every tick."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import POSTGRES_NOW, Database
from harvester_db.core.job_transaction import JOBS, UNFINISHED
from harvester_db.core.tables import jobs, leases, queues
from harvester_db.crawl import handovers
from harvester_db.crawl.leases import JobPoll
from harvester_db.model import Job

_COUNTED = 2000  # A tick counts at most this many of a job's resting queues, and of its ready ones.

_q = queues.c
_FREE = sa.select(_q.ready_at).where(_q.job_id == jobs.c.id, _q.lease_id.is_(None))
_FREE = _FREE.order_by(_q.ready_at).correlate(jobs)


class Work(NamedTuple):
    """A job, as the scheduler weighs its need for shifts."""

    poll: JobPoll
    ready_queues: int  # These are leased, or waiting to be. If thousands also rest, this is an upper bound.
    handed: int  # These queues wait for a browser's worker.
    handed_for: float | None  # The first of them has waited for this many seconds.
    holds_until: float  # The next queue becomes ready then, which changes these counts with no change to the job.


def read(database: Database, earlier: Sequence[Work] = ()) -> list[Work]:
    """Return every unfinished job, with the counts of its queues.

    A snapshot has hundreds of jobs that only wait. So the counts in an `earlier` answer are used again, until the job
    is changed or another of its queues becomes ready.
    """
    known, found, changed = {old.poll.job.id: old for old in earlier}, [], []
    with database.read() as connection:
        for *columns, guests in connection.execute(_jobs_alone(database.is_remote), {"now": time.time()}).all():
            job = Job._make(columns)
            old = known.get(job.id)
            if old and old.poll.job.touched_at == job.touched_at and job.now < old.holds_until:
                found.append(_brought_forward(old, job, guests))
            else:
                changed.append(job.id)
        for job_ids in bulk.chunks(changed):
            found += _count_queues(connection, job_ids)
    return sorted(found, key=lambda work: work.poll.job.id)


def _brought_forward(old: Work, job: Job, guests: int) -> Work:
    passed = job.now - old.poll.job.now
    waiting_for = None if old.poll.waiting_for is None else old.poll.waiting_for + passed
    handed_for = None if old.handed_for is None else old.handed_for + passed
    return Work(JobPoll(job, waiting_for, guests), old.ready_queues, old.handed, handed_for, old.holds_until)


def _count_queues(connection: sa.Connection, job_ids: Sequence[int]) -> Iterator[Work]:
    query = _jobs_with_counts(bulk.is_postgres(connection))
    for row in connection.execute(query, {"jobs": job_ids, "now": time.time()}).all():
        # The domains that have never been leased can be millions, so they are counted only if many others rest.
        ready = row.active_queues - row.resting - row.handed
        if row.resting == _COUNTED:
            held = sa.select(sa.func.count()).join_from(leases, queues, _q.lease_id == leases.c.id)
            held = held.where(leases.c.job_id == row.id)
            counts = sa.select(_counted(_FREE.where(_q.ready_at <= row.now)), held.scalar_subquery())
            waiting, leased = connection.execute(counts.where(jobs.c.id == row.id)).one()
            ready = ready if waiting == _COUNTED else waiting + leased
        poll = JobPoll(bulk.by_name(Job, row), row.waiting_for, row.guests)
        holds_until = min(row.next_free or math.inf, row.next_handed or math.inf)
        yield Work(poll, ready, row.handed, row.handed_for, holds_until)


@functools.cache
def _jobs_alone(postgres: bool) -> sa.Executable:
    """The leases are counted in one pass, so that a job costs nothing but its own row."""
    count = sa.func.count()
    held = sa.select(leases.c.job_id, count.label("leases"), count.filter(leases.c.is_guest).label("guests"))
    by_job = held.group_by(leases.c.job_id).subquery()
    query = bulk.select(jobs, Job._fields, leases=sa.func.coalesce(by_job.c.leases, 0), now=_now(postgres))
    query = query.add_columns(sa.func.coalesce(by_job.c.guests, 0))
    return query.outerjoin_from(jobs, by_job, by_job.c.job_id == jobs.c.id).where(UNFINISHED)


@functools.cache
def _jobs_with_counts(postgres: bool) -> sa.Executable:
    now = _now(postgres)
    ready, resting = _FREE.where(_q.ready_at <= now), _FREE.where(_q.ready_at > now)
    handed = handovers.handed(jobs.c.id, now)
    handed_but_resting = handovers.handed(jobs.c.id, math.inf).where(_q.ready_at > now)
    query = JOBS.add_columns(
        now.label("now"),
        (now - _first(ready)).label("waiting_for"),
        _counted(resting).label("resting"),
        _first(resting).label("next_free"),
        _counted(handed).label("handed"),
        (now - _first(handed)).label("handed_for"),
        _first(handed_but_resting).label("next_handed"),
        handovers.GUESTS.label("guests"),
    )
    return query.where(UNFINISHED, jobs.c.id.in_(sa.bindparam("jobs", expanding=True)))


def _now(postgres: bool) -> sa.ColumnElement[float]:
    return POSTGRES_NOW if postgres else sa.bindparam("now", type_=sa.Double)


def _first(query: sa.Select[Any]) -> sa.ScalarSelect[Any]:
    return query.limit(1).scalar_subquery()


def _counted(query: sa.Select[Any]) -> sa.ScalarSelect[int]:
    return sa.select(sa.func.count()).select_from(query.limit(_COUNTED).subquery()).scalar_subquery()

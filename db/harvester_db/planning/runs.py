"""Runs: the firings of harvests, each with its jobs."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS, UNFINISHED
from harvester_db.core.tables import (
    IS_CRAWL,
    entries,
    files,
    harvests,
    jobs,
    key_prefix,
    leases,
    queues,
    registry,
    runs,
    texts,
)
from harvester_db.crawl.files import UNSETTLED
from harvester_db.errors import NoSuchJob
from harvester_db.model import FileState, Job, JobState
from harvester_db.planning import harvests as definitions
from harvester_db.planning import jobs as job_queries
from harvester_db.planning.harvests import Advance, Harvest
from harvester_db.planning.jobs import NewJob


class RunState(StrEnum):
    """A run's state is not stored, but follows from its row and its jobs."""

    RUNNING = "running"
    PAUSED = "paused"
    STOPPING = "stopping"
    CANCELLED = "cancelled"
    FINISHED = "finished"


class RunRequest(NamedTuple):
    """A run that is yet to be made."""

    number: int
    created_at: float
    time_limit: float | None = None
    is_test: bool = False
    continues_id: int | None = None
    cursor: int | None = None


class Run(NamedTuple):
    """One firing of a harvest, with the sums over its jobs."""

    id: int
    harvest_id: int
    number: int
    created_at: float
    time_limit: float | None
    is_test: bool
    continues_id: int | None
    cursor: int | None
    last_domain: int
    paused_at: float | None
    is_cancelled: bool
    harvest: str | None
    kind: str
    jobs: int
    unfinished: int
    paused: int
    unclosed: int
    objects: int
    bytes: int
    errors: int
    failed: int
    pending: int
    started_at: float | None  # This is the time of its first fetch.
    ended_at: float | None

    @property
    def is_import(self) -> bool:
        return not self.number

    @property
    def is_closed(self) -> bool:
        return self.cursor is None and not self.unclosed

    @property
    def state(self) -> RunState:
        if self.cursor is None and not self.unfinished:
            return RunState.CANCELLED if self.is_cancelled else RunState.FINISHED
        if self.is_cancelled:
            return RunState.STOPPING
        return RunState.PAUSED if self.paused_at or self.paused == self.unfinished > 0 else RunState.RUNNING

    def is_over_by(self, moment: float) -> bool:
        return bool(
            self.time_limit and self.started_at and not self.paused and self.started_at + self.time_limit <= moment
        )


def _sum(value: Any) -> Any:
    return sa.cast(sa.func.coalesce(sa.func.sum(value), 0), sa.BigInteger)


def _count(which: Any) -> Any:
    return _sum(sa.case((which, 1), else_=0))


_RUNS = (
    bulk.select(
        runs,
        Run._fields,
        harvest=harvests.c.name,
        kind=harvests.c.kind,
        jobs=sa.func.count(jobs.c.id),
        unfinished=_count(jobs.c.state != JobState.FINISHED),
        paused=_count(jobs.c.state == JobState.PAUSED),
        unclosed=_count(~jobs.c.closed),
        objects=_sum(jobs.c.objects),
        bytes=_sum(jobs.c.bytes),
        errors=_sum(jobs.c.errors),
        failed=_sum(jobs.c.failed),
        pending=_sum(jobs.c.pending),
        started_at=sa.func.min(jobs.c.started_at),
        ended_at=sa.func.max(jobs.c.ended_at),
    )
    .select_from(runs.join(harvests).outerjoin(jobs))
    .group_by(runs.c.id, harvests.c.id)
    .order_by(runs.c.id)
)
_BEING_PLANNED = sa.text("runs.cursor IS NOT NULL")


def begin(
    database: Database, harvest: Harvest, advance: Advance, order: RunRequest, new_jobs: Sequence[NewJob]
) -> int | None:
    """Move the schedule on, and make the run and its first jobs, at once. Return None if somebody else has."""
    last_domain = sa.select(sa.func.coalesce(sa.func.max(registry.c.id), 0)).scalar_subquery()
    with database.write() as connection:
        if not definitions.advance(connection, harvest, advance, None):
            return None
        row = runs.insert().values(harvest_id=harvest.id, last_domain=last_domain, is_cancelled=False)
        row = row.values(order._asdict())
        run_id: int = connection.execute(row.returning(runs.c.id)).scalar_one()
        for new_job in new_jobs:
            job_queries.add(connection, new_job, run_id)
    return run_id


def extend(database: Database, run: Run, new_jobs: Sequence[NewJob], cursor: int | None) -> bool:
    """Add the jobs of one more page. Return False if somebody else has, or the run is paused or cancelled."""
    unchanged = sa.select(runs.c.id).where(runs.c.id == run.id, runs.c.cursor == run.cursor, runs.c.paused_at.is_(None))
    with database.write() as connection:
        if connection.scalar(unchanged.with_for_update(skip_locked=True, key_share=True)) is None:
            return False
        connection.execute(runs.update().where(runs.c.id == run.id).values(cursor=cursor))
        for new_job in new_jobs:
            job_queries.add(connection, new_job, run.id)
    return True


def get(database: Database, run_id: int) -> Run:
    if not (found := _read(database, runs.c.id == run_id)):
        raise NoSuchJob(f"there is no run {run_id}")
    return found[0]


def latest(database: Database, harvest_id: int) -> Run | None:
    """Return a harvest's latest run that is neither a test nor an import."""
    newest = sa.select(sa.func.max(runs.c.id)).where(runs.c.harvest_id == harvest_id, IS_CRAWL).correlate(None)
    return next(iter(_read(database, runs.c.id == newest.scalar_subquery())), None)


def newest(database: Database, most: int, harvest_id: int | None = None, before: int | None = None) -> list[Run]:
    which = sa.true() if harvest_id is None else runs.c.harvest_id == harvest_id
    which = which & (runs.c.id < before) if before else which
    return _read(
        database,
        runs.c.id.in_(sa.select(runs.c.id).where(which).order_by(runs.c.id.desc()).limit(most).correlate(None)),
    )


def unfinished(database: Database, harvest_id: int) -> list[Run]:
    """Return unfinished runs, tests and patches aside. A continuous harvest's cycle counts until it is closed."""
    c = runs.c
    is_open = sa.or_(UNFINISHED, sa.and_(harvests.c.kind == "continuous", ~jobs.c.closed))
    with_jobs = sa.select(c.id).select_from(jobs.join(runs).join(harvests)).where(job_queries.UNCLOSED, is_open)
    ids = with_jobs.where(c.harvest_id == harvest_id, jobs.c.patch_of.is_(None)).union(
        sa.select(c.id).where(_BEING_PLANNED, c.harvest_id == harvest_id)
    )
    found = database.scalars(ids)
    return _read(database, sa.and_(c.id.in_(found), ~c.is_test)) if found else []


def chain(database: Database, run_id: int | None) -> list[Run]:
    """Return a step of a snapshot, and those before it."""
    steps = []
    while run_id is not None:
        steps.append(get(database, run_id))
        run_id = steps[-1].continues_id
    return steps


def count(database: Database, harvest_id: int) -> int:
    query = sa.select(sa.func.max(runs.c.number)).where(runs.c.harvest_id == harvest_id, ~runs.c.is_test)
    return database.scalar(query) or 0


def being_planned(database: Database) -> list[int]:
    return database.scalars(sa.select(runs.c.id).where(_BEING_PLANNED, runs.c.paused_at.is_(None)))


def jobs_of(database: Database, run_id: int) -> list[Job]:
    query = JOBS.add_columns(database.now).where(jobs.c.run_id == run_id).order_by(jobs.c.id)
    return database.all(Job, query)


def unfinished_jobs(database: Database, harvest_id: int) -> list[Job]:
    """Return the jobs that keep a harvest from firing, which those of test runs and patches do not."""
    its_runs = sa.select(runs.c.id).where(runs.c.harvest_id == harvest_id, ~runs.c.is_test)
    query = JOBS.add_columns(database.now).where(UNFINISHED, jobs.c.run_id.in_(its_runs), jobs.c.patch_of.is_(None))
    return database.all(Job, query.order_by(jobs.c.id))


def overdue_jobs(database: Database) -> list[int]:
    """Return the jobs that are running although their run's time is up."""
    is_running = sa.and_(UNFINISHED, jobs.c.state == JobState.RUNNING, jobs.c.reason.is_(None), jobs.c.pending > 0)
    limited = (
        sa.select(jobs.c.run_id)
        .join(runs)
        .where(is_running, runs.c.time_limit.is_not(None), runs.c.paused_at.is_(None))
    )
    late = sa.select(runs.c.id).join(jobs).where(runs.c.id.in_(limited.correlate(None))).group_by(runs.c.id)
    late = late.having(sa.func.min(jobs.c.started_at) + runs.c.time_limit < database.now).correlate(None)
    return database.scalars(sa.select(jobs.c.id).where(is_running, jobs.c.run_id.in_(late), ~jobs.c.is_overtime))


def hold(database: Database, run_id: int, is_paused: bool) -> None:
    c, this = runs.c, runs.update().where(runs.c.id == run_id)
    if is_paused:
        database.write_one(this.where(c.paused_at.is_(None)).values(paused_at=database.now))
    else:
        # Before its first fetch there is no clock to stop.
        has_started = sa.exists().where(jobs.c.run_id == run_id, jobs.c.started_at.is_not(None))
        longer = c.time_limit + sa.case((has_started, database.now - c.paused_at), else_=0)
        database.write_one(this.where(c.paused_at.is_not(None)).values(paused_at=None, time_limit=longer))


def cancel(database: Database, run_id: int) -> None:
    database.write_one(runs.update().where(runs.c.id == run_id).values(is_cancelled=True, cursor=None, paused_at=None))


def condemn(database: Database, run_id: int) -> list[str] | None:
    """Give up a run's files, and return their names; or None while one is being written."""
    job_ids = sa.select(jobs.c.id).where(jobs.c.run_id == run_id)
    with database.write() as connection:
        connection.execute(job_ids.with_for_update(key_share=True))
        busy = (
            sa.select(leases.c.id)
            .where(leases.c.job_id.in_(job_ids))
            .union(sa.select(files.c.id).where(files.c.job_id.in_(job_ids), UNSETTLED))
        )
        if connection.execute(busy).first():
            return None
        connection.execute(jobs.update().where(jobs.c.run_id == run_id).values(closed=True, pruning="done"))
        lost = files.update().where(files.c.job_id.in_(job_ids)).values(state=FileState.LOST, sha256=None)
        return list(connection.scalars(lost.returning(files.c.name)))


def delete(database: Database, run_id: int) -> None:
    job_ids = sa.select(jobs.c.id).where(jobs.c.run_id == run_id)
    its_queues = sa.select(queues.c.id).where(queues.c.job_id.in_(job_ids))
    with database.write() as connection:
        connection.execute(tables.refusals.delete().where(tables.refusals.c.queue_id.in_(its_queues)))
        its_files = sa.select(files.c.id).where(files.c.job_id.in_(job_ids))
        connection.execute(entries.delete().where(entries.c.file_id.in_(its_files)))
        its_texts = (texts.c.key >= key_prefix(run_id), texts.c.key < key_prefix(run_id + 1))
        connection.execute(texts.delete().where(*its_texts))
        for table in tables.metadata.sorted_tables:
            if "job_id" in table.c:
                connection.execute(table.delete().where(table.c.job_id.in_(job_ids)))
        connection.execute(jobs.delete().where(jobs.c.run_id == run_id))
        connection.execute(runs.delete().where(runs.c.id == run_id))


def _read(database: Database, which: sa.ColumnElement[bool]) -> list[Run]:
    return database.all(Run, _RUNS.where(which))

"""What the console asks again and again. No query here takes longer as the captures grow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS, UNFINISHED
from harvester_db.core.tables import captures, findings, harvest_seeds, harvests, jobs, runs, samples, urls
from harvester_db.model import FindingState, Job
from harvester_db.planning.harvests import LISTED
from harvester_db.reporting.reports import LogEntry, log_queries

_WINDOW = 40_000  # One search looks at this many rows of each table.

Cursor = tuple[float, int, int]  # A place in the crawl log is a time, a table and an id.


class Sample(NamedTuple):
    second: int  # This is by the job's clock.
    at: float
    objects: int
    bytes: int
    pending: int


def take_samples(database: Database, of_jobs: Sequence[Job]) -> None:
    """Sample the jobs' counters for charts. The older a job is, the fewer samples it gets."""
    rows = []
    for job in of_jobs:
        step = 2 if job.elapsed < 600 else 30 if job.elapsed < 6 * 3600 else 600
        rows.append((job.id, int(job.elapsed // step * step), job.now, job.objects, job.bytes, job.pending))
    if rows:
        with database.write() as connection:
            bulk.insert(connection, samples, ("job_id", *Sample._fields), rows, "ON CONFLICT DO NOTHING")


def samples_of(database: Database, job_id: int, latest: int | None = None) -> list[Sample]:
    query = bulk.select(samples, Sample._fields).where(samples.c.job_id == job_id)
    rows = database.rows(query.order_by(samples.c.second.desc()).limit(latest))
    return [Sample._make(row) for row in reversed(rows)]


def page_of_jobs(database: Database, before: int | None, most: int, only_unfinished: bool = False) -> list[Job]:
    query = JOBS.add_columns(database.now).where(jobs.c.id < (before or 2**62)).order_by(jobs.c.id.desc()).limit(most)
    return database.all(Job, query.where(UNFINISHED) if only_unfinished else query)


def origins(database: Database, job_ids: Sequence[int]) -> dict[int, Any]:
    """Return rows of name, kind, deleted_at and is_test, for the jobs that have a run."""
    query = sa.select(jobs.c.id, harvests.c.name, harvests.c.kind, harvests.c.deleted_at, runs.c.is_test)
    rows = database.rows(query.select_from(jobs.join(runs).join(harvests)).where(jobs.c.id.in_(job_ids)))
    return {row.id: row for row in rows}


def latest_answers(database: Database, job_id: int, most: int) -> list[tuple[str, int, int]]:
    """Count the job's latest captures by host and status."""
    c = captures.c
    latest = sa.select(c.host, c.status, c.url_id).where(c.job_id == job_id)
    some = latest.order_by(c.logged_at.desc(), c.id.desc()).limit(most).subquery()
    query = sa.select(some.c.host, some.c.status, sa.func.count()).where(some.c.url_id.is_not(None))
    return [tuple(row) for row in database.rows(query.group_by(some.c.host, some.c.status))]


def open_findings(database: Database, job_ids: Sequence[int]) -> dict[int, int]:
    c = findings.c
    query = sa.select(c.job_id, sa.func.count()).where(
        c.job_id.in_(job_ids), c.state.in_((FindingState.SUSPECTED, FindingState.PARKED))
    )
    return dict(database.rows(query.group_by(c.job_id)))


def harvests_with(database: Database, hrefs: Sequence[str], preferred: str = "") -> dict[str, str]:
    """Return, for each of these seeds that some harvest has, the name of one: the `preferred`, if it has it."""
    query = sa.select(harvest_seeds.c.url, harvests.c.name).join(harvests).where(LISTED)
    query = query.order_by(harvests.c.name == preferred)
    with database.read() as connection:
        found = (connection.execute(query.where(harvest_seeds.c.url.in_(some))) for some in bulk.chunks(hrefs, 10_000))
        return {url: name for rows in found for url, name in rows}


def search_log(
    database: Database, job_id: int, text: str, status: int | None, before: Cursor | None, most: int
) -> tuple[list[LogEntry], Cursor | None]:
    """Return matching entries, the latest first, and a cursor. There may be more even if `most` is not reached."""
    found: list[tuple[Cursor, LogEntry]] = []
    reached: list[Cursor] = []
    with database.read() as connection:
        for number, (table, query) in enumerate(zip((captures, urls), log_queries(), strict=True)):
            c, order = table.c, (table.c.logged_at.desc(), table.c.id.desc())
            within = [c.job_id == job_id, c.logged_at.is_not(None)]
            if before:
                moment, its_table, its_id = before
                last_id = its_id if number == its_table else 2**62 if number < its_table else 0
                within.append(sa.tuple_(c.logged_at, c.id) < sa.tuple_(moment, last_id))
            if text or status is not None:
                edge = sa.select(c.logged_at, c.id).where(*within).order_by(*order).offset(_WINDOW).limit(1)
                if end := connection.execute(edge).first():
                    within.append(sa.tuple_(c.logged_at, c.id) >= sa.tuple_(end.logged_at, end.id))
                    reached.append((end.logged_at, number, end.id))
                notes = c.notes if table is captures else c.reason
                if text:
                    within.append(c.url.icontains(text, autoescape=True) | notes.icontains(text, autoescape=True))
                if status is not None:
                    within.append(c.status == status)
            rows: Sequence[Any] = connection.execute(query.where(*within).order_by(*order).limit(most + 1)).all()
            found += (((row.logged_at, number, row.id), LogEntry(*row)) for row in rows)
    limit = max(reached, default=None)
    page = sorted((pair for pair in found if not limit or pair[0] >= limit), key=lambda pair: pair[0], reverse=True)
    return [entry for _, entry in page[:most]], page[most - 1][0] if len(page) > most else limit

"""The queries behind logs and reports. Long ones read in pages, so memory does not grow with the job."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import QUEUED, captures, queues, seeds, statistics, urls
from harvester_db.model import CHALLENGE_NOTE, Job, Trail, UrlState

TallyKind = Literal["host", "media_type", "status"]

RECEIVED_NOTE = ",receivedFromAMQP"  # This follows the reason if only a browser found the URL.

_PAGE = 1000


class LogEntry(NamedTuple):
    """One line of the crawl log."""

    logged_at: float
    id: int
    status: int
    url: str
    hops: str
    via: str | None
    seed: str
    notes: str  # A URL with no capture has its reason here.
    tries: int = 0
    media_type: str | None = None
    payload_size: int | None = None
    size: int | None = None
    digest: str | None = None
    fetched_at: float | None = None
    milliseconds: int | None = None
    file_id: int | None = None


class Tally(NamedTuple):
    name: str
    urls: int
    bytes: int
    revisits: int
    revisit_bytes: int


class QueueReport(NamedTuple):
    name: str
    objects: int
    bytes: int
    pending: int
    parked: int
    stop_reason: str | None
    removed: int = 0  # An operator's pattern or block removed these.


class Fate(NamedTuple):
    url: str
    state: str
    reason: str | None
    status: int | None
    redirect: str | None
    is_challenge: bool = False


def log(database: Database, job_id: int, after: float = 0.0, until: float | None = None) -> Iterator[LogEntry]:
    """Yield captures, and URLs that ended without one, in the order of their commits."""
    (captured, missed), c, u = log_queries(), captures.c, urls.c
    if until is not None:
        captured, missed = captured.where(c.logged_at <= until), missed.where(u.logged_at <= until)
    return heapq.merge(
        _pages(database, captured, captures, job_id, after),
        _pages(database, missed, urls, job_id, after),
        key=lambda entry: entry.logged_at,
    )


def log_queries() -> tuple[sa.Select[Any], sa.Select[Any]]:
    """Return the crawl log's queries: one for captures, and one for URLs that ended without a capture."""

    def seed_of(table: sa.Table) -> sa.ScalarSelect[Any]:
        return sa.select(seeds.c.url).where(seeds.c.id == table.c.seed_id).scalar_subquery()

    u, parent = urls.c, urls.alias("parent")
    captured = bulk.select(captures, LogEntry._fields, seed=seed_of(captures), tries=sa.literal(0))
    via = sa.select(parent.c.url).where(parent.c.id == u.parent_id).scalar_subquery()
    notes = sa.case((u.trail.startswith(Trail.FOUND_BY_BROWSER), u.reason + RECEIVED_NOTE), else_=u.reason)
    missed = sa.select(u.logged_at, u.id, u.status, u.url, u.hops, via, seed_of(urls), notes, u.tries)
    return captured, missed


def tallies(database: Database, job_id: int, by: TallyKind) -> list[Tally]:
    """Tally all captures, robots.txt and DNS too, the most frequent first."""
    if kept := _kept(database, job_id, by):
        return kept
    c = captures.c
    revisit_bytes = sa.func.sum(sa.case((c.original_id.is_(None), 0), else_=c.size))
    query = sa.select(c[by], sa.func.count(), sa.func.sum(c.size), sa.func.count(c.original_id), revisit_bytes)
    rows = database.rows(query.where(c.job_id == job_id).group_by(c[by]))
    found = [Tally(str(name), count, int(size), revisits, int(saved)) for name, count, size, revisits, saved in rows]
    return _most_first(found)


def has_more_urls(database: Database, job: Job, count: int) -> bool:
    """Tell whether a job has more URLs than this, in any state, without counting them all."""
    if job.objects + job.failed + job.pending > count:
        return True
    query = sa.select(urls.c.key).where(urls.c.job_id == job.id).order_by(urls.c.key)
    return database.scalar(query.offset(count).limit(1)) is not None


def accepted_queues(database: Database, job_id: int) -> list[QueueReport]:
    query = bulk.select(queues, QueueReport._fields, pending=QUEUED)
    query = query.where(queues.c.job_id == job_id, queues.c.accepted > 0)
    return database.all(QueueReport, query.order_by(queues.c.name))


def fates(database: Database, job_id: int, keys: Sequence[bytes]) -> dict[bytes, Fate]:
    """Return what became of the URLs with these already-seen keys."""
    columns = ("key", "id", "url", "state", "reason", "status")
    with database.read() as connection:
        rows = list(bulk.select_among(connection, urls, columns, job_id, "key", keys))
        done = [row.id for row in rows if row.state == UrlState.DONE]
        found = bulk.select_among(
            connection, captures, ("url_id", "status", "redirect", "notes"), job_id, "url_id", done
        )
        captured = {capture.url_id: capture for capture in found}
    return {row.key: _fate(row, captured.get(row.id)) for row in rows}


def _fate(row: Any, capture: Any) -> Fate:
    if capture is None:
        return Fate(row.url, row.state, row.reason, row.status, redirect=None)
    return Fate(row.url, row.state, row.reason, capture.status, capture.redirect, CHALLENGE_NOTE in capture.notes)


def kept_seed_results(database: Database, job_id: int) -> list[Any]:
    """Return the seed results that were kept when the job was pruned."""
    query = sa.select(seeds.c.result).where(seeds.c.job_id == job_id, seeds.c.result.is_not(None)).order_by(seeds.c.id)
    return database.scalars(query)


def _kept(database: Database, job_id: int, kind: str) -> list[Tally]:
    c = statistics.c
    rows = database.rows(bulk.select(statistics, Tally._fields).where(c.job_id == job_id, c.kind == kind))
    return _most_first([Tally._make(row) for row in rows])


def _most_first(found: list[Tally]) -> list[Tally]:
    return sorted(found, key=lambda tally: (-tally.urls, tally.name))


def _pages(database: Database, query: sa.Select[Any], table: sa.Table, job_id: int, after: float) -> Iterator[LogEntry]:
    c = table.c
    query = query.where(c.job_id == job_id, c.logged_at.is_not(None))
    for page in database.pages(query, (c.logged_at, c.id), _PAGE, start=c.logged_at > after):
        yield from (LogEntry(*row) for row in page)

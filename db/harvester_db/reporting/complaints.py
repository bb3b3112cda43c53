"""Every request that a site has had from us in a period, in whichever job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS
from harvester_db.core.tables import captures, jobs, probes, queues, seeds, servers, statistics, superseded, urls
from harvester_db.model import Job, UrlState

_PAGE = 5000
_COMMITTED_WITHIN = 2 * 3600.0  # A capture is committed within this time of its request.


def jobs_at(database: Database, name: str, since: float, until: float) -> list[Job]:
    """Return the jobs that were at work in the period, and have had to do with the site."""
    c = jobs.c
    has_met = sa.or_(
        sa.exists().where(servers.c.job_id == c.id, _is_of(servers.c.host, name)),
        sa.exists().where(statistics.c.job_id == c.id, statistics.c.kind == "host", _is_of(statistics.c.name, name)),
        sa.exists().where(queues.c.job_id == c.id, _is_of(queues.c.name, name)),
    )
    query = JOBS.add_columns(database.now).where(c.started_at < until, c.touched_at >= since, has_met)
    return [Job._make(row) for row in database.rows(query.order_by(c.id))]


def answered(database: Database, job_id: int, name: str, until: float) -> Iterator[Mapping[str, Any]]:
    """Yield the rows of the job's captures from the site."""
    c = captures.c
    query = sa.select(captures).where(c.job_id == job_id, _is_of(c.host, name), c.logged_at < until + _COMMITTED_WITHIN)
    return (row._asdict() for page in database.pages(query, (c.logged_at, c.id), _PAGE) for row in page)


def unanswered(database: Database, job_id: int, name: str, since: float, until: float) -> list[str]:
    """Return the URLs that failed, and that hold the name somewhere."""
    u = urls.c
    query = sa.select(u.url).where(u.job_id == job_id, u.logged_at.is_not(None), u.logged_at.between(since, until))
    return database.scalars(query.where(u.state == UrlState.FAILED, u.url.contains(name, autoescape=True)))


def count_probes(database: Database, job_id: int, name: str, since: float, until: float) -> int:
    p = probes.c
    query = sa.select(sa.func.count()).where(p.job_id == job_id, p.sent_at.between(since, until), _is_of(p.host, name))
    return database.scalar(query) or 0


def fetched_in_vain(database: Database, job_id: int, name: str, since: float, until: float) -> list[str]:
    """Return the URL of each answer that was superseded, and that holds the name somewhere."""
    s = superseded.c
    query = sa.select(s.url).where(s.job_id == job_id, s.fetched_at.between(since, until))
    return database.scalars(query.where(s.url.contains(name, autoescape=True)))


def seed_url(database: Database, seed_id: int) -> str:
    return str(database.scalar(sa.select(seeds.c.url).where(seeds.c.id == seed_id)))


def _is_of(column: sa.Column[str], name: str) -> sa.ColumnElement[bool]:
    host = sa.func.rtrim(column, ".", type_=sa.Text)
    return (host == name) | host.endswith(f".{name}", autoescape=True)

"""The URLs that a continuous harvest knows, and what it has seen of each."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import IS_CRAWL, jobs, runs, urls, watched
from harvester_db.model import Trail, UrlState


class Watched(NamedTuple):
    url: str
    hops: str
    visited_at: float | None
    rate: float  # The page changes this many times a day.
    observations: int  # The rate rests on this many visits.


class Missed(NamedTuple):
    url: str
    hops: str
    state: str
    status: int | None


class WatchedPage(NamedTuple):
    url: str
    hops: str
    visited_at: float | None = None
    rate: float = 1.0
    misses: int = 0
    digest: str = ""
    memory: bytes = b""
    seen: Sequence[tuple[float, bool]] = ()


def every(database: Database, harvest_id: int) -> list[Watched]:
    # Each pair in the JSON list closes a bracket, and counting those spares reading every page's history.
    seen = watched.c.seen
    observations = sa.func.length(seen) - sa.func.length(sa.func.replace(seen, "]", "")) - 1
    query = bulk.select(watched, Watched._fields, observations=observations)
    query = query.where(watched.c.harvest_id == harvest_id)
    return database.all(Watched, query.order_by(watched.c.key))


def pages(database: Database, harvest_id: int, hrefs: Sequence[str]) -> dict[str, WatchedPage]:
    c = watched.c
    query = bulk.select(watched, WatchedPage._fields).where(
        c.harvest_id == harvest_id, c.key.in_(list(map(_key, hrefs)))
    )
    return {row.url: bulk.by_name(WatchedPage, row, seen=json.loads(row.seen)) for row in database.rows(query)}


def save(database: Database, harvest_id: int, found: Sequence[WatchedPage]) -> None:
    rows = [
        (
            harvest_id,
            _key(url),
            *(json.dumps(page.seen) if name == "seen" else getattr(page, name) for name in WatchedPage._fields),
        )
        for url, page in {page.url: page for page in found}.items()
    ]
    with database.write() as connection:
        bulk.upsert(connection, watched, ("harvest_id", "key"), rows, replace=WatchedPage._fields)


def forget(database: Database, harvest_id: int, misses: int) -> None:
    """Forget the pages that were missed so many times in a row. A new link brings such a page back."""
    database.write_one(watched.delete().where(watched.c.harvest_id == harvest_id, watched.c.misses >= misses))


def missed(database: Database, job_id: int) -> list[Missed]:
    """Return the URLs that a job accepted and did not capture."""
    is_missed = (urls.c.state == UrlState.PENDING) | urls.c.status.is_not(None)
    pages = database.of_job(bulk.select(urls, (*Missed._fields, "trail")), urls, job_id, is_missed)
    return [bulk.by_name(Missed, row) for page in pages for row in page if not Trail(row.trail).is_not_get]


def spent(database: Database, harvest_id: int, since: float) -> int:
    query = sa.select(sa.func.sum(jobs.c.objects)).join(runs).where(runs.c.harvest_id == harvest_id, IS_CRAWL)
    return int(database.scalar(query.where(runs.c.created_at > since)) or 0)


def _key(url: str) -> bytes:
    return hashlib.blake2b(url.encode(), digest_size=16).digest()

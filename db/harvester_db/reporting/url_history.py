"""All that the database knows of one URL."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import captures, files, jobs, outcomes, queues, servers, superseded, urls
from harvester_db.model import Superseded

_MAX_CHAIN = 200


class UrlRow(NamedTuple):
    id: int
    job_id: int
    url: str
    state: str
    reason: str | None
    status: int | None
    tries: int
    not_before: float
    hops: str
    parent_id: int | None
    priority: int
    queue: str
    stop_reason: str | None


class CaptureRow(NamedTuple):
    job_id: int
    status: int
    media_type: str
    fetched_at: float
    notes: str
    redirect: str | None
    original_id: int | None
    record_offset: int
    file: str
    file_state: str


_ROWS = bulk.select(urls, UrlRow._fields, queue=queues.c.name, stop_reason=queues.c.stop_reason)
_ROWS = _ROWS.join_from(urls, queues, queues.c.id == urls.c.queue_id)
_PLACES = bulk.select(captures, CaptureRow._fields, file=files.c.name, file_state=files.c.state)
_PLACES = _PLACES.join_from(captures, files, files.c.id == captures.c.file_id)


def trail(database: Database, row: UrlRow) -> str | None:
    """Return a URL's trail, which the export of a pruned job does not have."""
    found: str | None = database.scalar(sa.select(urls.c.trail).where(urls.c.id == row.id, urls.c.job_id == row.job_id))
    return found


def likely_jobs(database: Database, domain: str, newest: int, most: int) -> list[int]:
    """Return the newest jobs, and earlier ones that have harvested the domain. The latest comes first."""
    recent = sa.select(jobs.c.id).order_by(jobs.c.id.desc()).limit(newest)
    running = sa.select(jobs.c.id).where(sa.text("NOT jobs.closed"))
    earlier = sa.select(outcomes.c.job_id).where(outcomes.c.domain == domain).order_by(outcomes.c.job_id.desc())
    with database.read() as connection:
        found = {job_id for query in (recent, running, earlier.limit(most)) for job_id in connection.scalars(query)}
    return sorted(found, reverse=True)


def with_queue(database: Database, job_ids: Sequence[int], names: Sequence[str]) -> set[int]:
    """Return those of these jobs that have a queue with one of these names."""
    query = sa.select(queues.c.job_id).where(queues.c.name.in_(names))
    return {row.job_id for row in database.rows_among(query, queues.c.job_id, job_ids)}


def rows(database: Database, keys: Mapping[int, bytes]) -> list[UrlRow]:
    """Return a URL's rows. `keys` has its already-seen key in each job."""
    found = list[UrlRow]()
    for key in set(keys.values()):
        job_ids = [job_id for job_id, its_key in keys.items() if its_key == key]
        found += map(UrlRow._make, database.rows_among(_ROWS.where(urls.c.key == key), urls.c.job_id, job_ids))
    return sorted(found, key=lambda row: -row.job_id)


def from_export(database: Database, exported: Mapping[str, Any]) -> UrlRow:
    """Join a pruned row to its queue. It gets no parent, whose id may be another URL's by now."""
    query = sa.select(queues.c.name, queues.c.stop_reason).where(queues.c.id == exported["queue_id"])
    [(queue, stop_reason)] = database.rows(query)
    fields = {**exported, "queue": queue, "stop_reason": stop_reason, "parent_id": None}
    return UrlRow._make(fields[name] for name in UrlRow._fields)


def queue_with_surplus(database: Database, job_id: int, names: Sequence[str]) -> tuple[str, str | None] | None:
    """Return the name and stop reason of such a queue that had no room to list all its links."""
    query = sa.select(queues.c.name, queues.c.stop_reason).where(queues.c.job_id == job_id, queues.c.name.in_(names))
    return next(((row.name, row.stop_reason) for row in database.rows(query.where(queues.c.surplus > 0))), None)


def chain(database: Database, row: UrlRow) -> list[str]:
    """Return the pages that led to a URL, from the seed on."""
    found, parent_id, seen = list[str](), row.parent_id, {row.id}
    with database.read() as connection:
        while parent_id is not None and parent_id not in seen and len(found) < _MAX_CHAIN:
            seen.add(parent_id)
            parent = connection.execute(sa.select(urls.c.url, urls.c.parent_id).where(urls.c.id == parent_id)).first()
            if parent is None:
                break
            found.append(parent.url)
            parent_id = parent.parent_id
    return found[::-1]


def capture_of(database: Database, row: UrlRow) -> CaptureRow | None:
    return database.first(
        CaptureRow, _PLACES.where(captures.c.url_id == row.id, captures.c.job_id == row.job_id).limit(1)
    )


def capture(database: Database, capture_id: int) -> CaptureRow | None:
    return database.first(CaptureRow, _PLACES.where(captures.c.id == capture_id))


def originals(database: Database, href: str, url_hash: int, most: int) -> list[CaptureRow]:
    """Return a URL's original captures, the latest first. They outlive pruning."""
    query = _PLACES.where(captures.c.url_hash == url_hash, captures.c.url == href).order_by(captures.c.id.desc())
    return database.all(CaptureRow, query.limit(most))


def superseded_answers(database: Database, job_id: int, hrefs: Collection[str]) -> list[tuple[Superseded, str]]:
    """Return a job's superseded answers for any of these spellings of a URL, each with its file's name."""
    s = superseded.c
    query = bulk.select(superseded, Superseded._fields).add_columns(files.c.name)
    query = query.join_from(superseded, files, files.c.id == s.file_id).where(s.job_id == job_id, s.url.in_(hrefs))
    return [(bulk.by_name(Superseded, row), row.name) for row in database.rows(query.order_by(s.id))]


def robots(database: Database, job_id: int, host: str, origin: str) -> str | None:
    c = servers.c
    return database.scalar(sa.select(c.robots).where(c.job_id == job_id, c.host == host, c.origin == origin))

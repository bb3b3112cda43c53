"""Every version of each description. Versions are only added, so a seed's description outlasts the seed."""

from __future__ import annotations

import json
import zlib
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import descriptions, harvests, jobs, runs, seeds

WHOLE = ""  # This stands in the place of a seed's URL, for the description of the harvest or the job itself.

_COLUMNS = ("harvest_id", "job_id", "url", "url_hash", "columns", "event", "author", "at")


class Event(StrEnum):
    EDITED = "edited"
    LOADED = "loaded"  # It came from a sheet or a harvest's file.
    REMOVED = "removed"  # The seed has left its harvest, and the version has its last columns.


class Owner(NamedTuple):
    """A harvest or a job. A job has descriptions of its own if it has no harvest, or if they were given to it alone."""

    harvest_id: int | None = None
    job_id: int | None = None


class Version(NamedTuple):
    id: int
    url: str
    columns: dict[str, str]
    event: str
    author: str
    at: float


class Lineage(NamedTuple):
    """Where a job's descriptions come from. A patch has those of the job that it patches."""

    job_id: int
    created_at: float
    harvest_id: int | None
    harvest: str | None


def add(database: Database, owner: Owner, by_url: Mapping[str, tuple[Mapping[str, str], Event]], author: str) -> None:
    with database.write() as connection:
        now = connection.scalar(sa.select(database.now))
        for some in bulk.chunks(list(by_url.items())):
            rows = [
                (*owner, url, _hash(url), json.dumps(columns), str(event), author, now)
                for url, (columns, event) in some
            ]
            bulk.insert(connection, descriptions, _COLUMNS, rows)


def of(database: Database, owner: Owner, urls: Collection[str] | None = None) -> dict[str, list[Version]]:
    """Return the versions of these URLs, or of all, the oldest first."""
    query = _VERSIONS.where(_owned_by(owner)).order_by(descriptions.c.id)
    if urls is None:
        rows = database.rows(query)
    else:
        urls = set(urls)
        rows = database.rows_among(query, descriptions.c.url_hash, list({*map(_hash, urls)}))
    found: dict[str, list[Version]] = {}
    for row in rows:
        if urls is None or row.url in urls:
            found.setdefault(row.url, []).append(_version(row))
    return found


def latest(database: Database, owner: Owner, most: int, before: int | None = None) -> list[Version]:
    """Return the newest versions of all the owner's descriptions, or those before an id."""
    query = _VERSIONS.where(_owned_by(owner), descriptions.c.id < before if before else sa.true())
    return [*map(_version, database.rows(query.order_by(descriptions.c.id.desc()).limit(most)))]


def lineage(database: Database, job_id: int) -> Lineage:
    original = sa.select(sa.func.coalesce(jobs.c.patch_of, jobs.c.id)).where(jobs.c.id == job_id).correlate(None)
    query = sa.select(jobs.c.id, jobs.c.created_at, harvests.c.id, harvests.c.name)
    query = query.select_from(jobs.outerjoin(runs).outerjoin(harvests))
    query = query.where(jobs.c.id == original.scalar_subquery())
    original_id, created_at, harvest_id, harvest = database.rows(query)[0]
    return Lineage(original_id, created_at, harvest_id, harvest)


def has_any(database: Database, job_id: int) -> bool:
    """Tell whether anything of the job may have a description."""
    found = lineage(database, job_id)
    owners = [Owner(job_id=found.job_id), *([Owner(found.harvest_id)] if found.harvest_id else [])]
    return any(database.scalar(sa.select(descriptions.c.id).where(_owned_by(owner)).limit(1)) for owner in owners)


def seeds_of_job(database: Database, job_id: int) -> list[str]:
    query = sa.select(seeds.c.url).where(seeds.c.job_id == job_id, seeds.c.parent_id.is_(None))
    return database.scalars(query.order_by(seeds.c.id))


_VERSIONS = bulk.select(descriptions, Version._fields)


def _version(row: sa.Row[Any]) -> Version:
    return Version._make(row)._replace(columns=json.loads(row.columns))


def _owned_by(owner: Owner) -> sa.ColumnElement[bool]:
    return descriptions.c.job_id == owner.job_id if owner.job_id else descriptions.c.harvest_id == owner.harvest_id


def _hash(url: str) -> int:
    return zlib.crc32(url.encode())

"""Stored templates. A version never changes; an update adds the next."""

from __future__ import annotations

from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import templates

_LOCK = 0x54454D50


class Upload(NamedTuple):
    format: str
    source: bytes  # This is the file as uploaded, encrypted if it has secrets.
    template: dict[str, Any]  # This is what the source meant at the time, with the files that it named.
    secrets: dict[str, str]
    is_from_web: bool  # It came through the console or the API, and not from an operator's command line.


class Version(NamedTuple):
    name: str
    version: int
    format: str
    created_at: float
    description: str


def add(database: Database, name: str, upload: Upload, exists: bool | None) -> int | None:
    """Store a template and return its version, or None if `exists` is wrong about the name."""
    with database.write_in_turn(_LOCK) as connection:
        last = connection.scalar(sa.select(sa.func.max(templates.c.version)).where(templates.c.name == name)) or 0
        if exists is not None and exists != bool(last):
            return None
        values = {"name": name, "version": last + 1, "created_at": database.now, **upload._asdict()}
        connection.execute(templates.insert().values(values))
    return last + 1


def get(database: Database, name: str, version: int | None) -> tuple[int, Upload] | None:
    """Return a version of a template, by default the latest."""
    c = templates.c
    query = bulk.select(templates, ["version", *Upload._fields]).where(c.name == name)
    with database.read() as connection:
        wanted = query.order_by(c.version.desc()) if version is None else query.where(c.version == version)
        row = connection.execute(wanted.limit(1)).first()
    return row and (row.version, bulk.by_name(Upload, row))


def versions(database: Database) -> list[Version]:
    c = templates.c
    query = sa.select(c.name, c.version, c.format, c.created_at, c.template["description"].as_string())
    return sorted(Version._make(row) for row in database.rows(query))

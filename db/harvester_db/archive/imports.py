"""Adding the captures of other archives to the dedup index."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import imported, imports

_LOCK = 0x494D5054


class ImportedCapture(NamedTuple):
    file: str
    url: str
    digest: str
    stated_digest: str | None
    media_type: str
    fetched_at: float
    record_id: str
    record_offset: int
    url_hash: int
    loose_hash: int
    chunked: bool


def add(database: Database, entries: Sequence[ImportedCapture], path: str | None) -> int:
    """Import entries, and return how many were new. `path` is the file that holds them all, if it was read itself."""
    names = sorted({entry.file for entry in entries})
    last = sa.select(sa.func.coalesce(sa.func.max(imported.c.id), 0))
    with database.write() as connection:
        bulk.take_turns(connection, _LOCK)
        # A file that `verify` found damaged is trusted again once it has been read again.
        fault = "NULL" if path else "imports.fault"
        keep_path = f"ON CONFLICT (name) DO UPDATE SET path = coalesce(excluded.path, imports.path), fault = {fault}"
        bulk.insert(connection, imports, ("name", "path"), [(name, path) for name in names], keep_path)
        ids = dict(connection.execute(sa.select(imports.c.name, imports.c.id).where(imports.c.name.in_(names))).all())
        before = connection.scalar(last)
        columns = [name for name in ImportedCapture._fields if name != "file"]
        values_of = operator.attrgetter(*columns)
        rows = [(ids[entry.file], *values_of(entry)) for entry in entries]
        bulk.insert(connection, imported, ("import_id", *columns), rows, "ON CONFLICT DO NOTHING")
        return connection.scalar(sa.select(sa.func.count()).where(imported.c.id > before)) or 0

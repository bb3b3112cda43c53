"""Adding the captures of other archives to the dedup index."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import imported, imports

LOCK = 0x494D5054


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


class KnownFile(NamedTuple):
    path: str | None

    @property
    def is_in_archive(self) -> bool:
        return bool(self.path) and "/" not in (self.path or "")


def add(database: Database, entries: Sequence[ImportedCapture], path: str | None) -> int:
    """Import entries, and return how many were new. `path` is the file that holds them all, if it was read itself."""
    with database.write_in_turn(LOCK) as connection:
        before = connection.scalar(sa.select(sa.func.coalesce(sa.func.max(imported.c.id), 0)))
        insert(connection, entries, path)
        return connection.scalar(sa.select(sa.func.count()).where(imported.c.id > before)) or 0


def insert(connection: sa.Connection, entries: Sequence[ImportedCapture], path: str | None) -> None:
    """The caller holds `LOCK`."""
    names = sorted({entry.file for entry in entries})
    # A file that `verify` found damaged is trusted again once it has been read again.
    fault = "NULL" if path else "imports.fault"
    # A file that the archive has stays there, wherever else it is read.
    place = (
        "CASE WHEN substr(imports.path, 1, 1) <> '/' THEN imports.path ELSE coalesce(excluded.path, imports.path) END"
    )
    on_conflict = f"ON CONFLICT (name) DO UPDATE SET path = {place}, fault = {fault}"
    bulk.insert(connection, imports, ("name", "path"), [(name, path) for name in names], on_conflict)
    ids = dict(connection.execute(sa.select(imports.c.name, imports.c.id).where(imports.c.name.in_(names))).all())
    columns = [name for name in ImportedCapture._fields if name != "file"]
    values_of = operator.attrgetter(*columns)
    rows = [(ids[entry.file], *values_of(entry)) for entry in entries]
    bulk.insert(connection, imported, ("import_id", *columns), rows, "ON CONFLICT DO NOTHING")


def named(database: Database, name: str) -> KnownFile | None:
    return database.first(KnownFile, sa.select(imports.c.path).where(imports.c.name == name))


def offsets_of(database: Database, name: str, url_hashes: Sequence[int]) -> set[tuple[int, int]]:
    """Return the hash of the URL and the offset of each entry that this file has for one of these URLs."""
    its_id = sa.select(imports.c.id).where(imports.c.name == name).scalar_subquery()
    query = sa.select(imported.c.url_hash, imported.c.record_offset).where(imported.c.import_id == its_id)
    return {(row.url_hash, row.record_offset) for row in database.rows_among(query, imported.c.url_hash, url_hashes)}


def set_path(database: Database, name: str, path: str) -> None:
    database.write_one(imports.update().where(imports.c.name == name).values(path=path, fault=None))

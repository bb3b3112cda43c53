"""Where each imported file came from, and where it is if it was left outside the archive."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import files, harvests, jobs, origins, runs
from harvester_db.crawl.files import FILES
from harvester_db.model import File, FileState

_PAGE = 1000
_IMPORTED = FILES.join(origins, origins.c.file_id == files.c.id)


class Origin(NamedTuple):
    path: str
    member: str
    stamp: int
    left_at: str | None


class ImportedFile(NamedTuple):
    id: int
    name: str
    length: int
    sha256: str
    harvest: str
    job_id: int
    path: str
    member: str
    left_at: str | None
    imported_at: float


def with_stamp(database: Database, stamp: int) -> File | None:
    return database.first(File, _IMPORTED.where(origins.c.stamp == stamp))


def with_checksum(database: Database, sha256: str) -> File | None:
    """Find a file with these bytes, whether it was imported or is a crawl's."""
    return database.first(File, FILES.where(files.c.sha256 == sha256, files.c.state != FileState.LOST))


def of_file(database: Database, file_id: int) -> Origin | None:
    """Return None for a file that a crawl wrote."""
    return database.first(Origin, bulk.select(origins, Origin._fields).where(origins.c.file_id == file_id))


def left_outside(database: Database) -> dict[int, list[File]]:
    """Return by their lengths the files that were not copied into the archive."""
    found: dict[int, list[File]] = {}
    for row in database.rows(_IMPORTED.where(origins.c.left_at.is_not(None))):
        found.setdefault(row.length, []).append(File._make(row))
    return found


def note_place(database: Database, file_id: int, left_at: str | None) -> None:
    database.write_one(origins.update().where(origins.c.file_id == file_id).values(left_at=left_at))


def listed(database: Database, harvest_id: int | None) -> Iterator[ImportedFile]:
    computed = {name: origins.c[name] for name in ("path", "member", "left_at", "imported_at")}
    query = bulk.select(files, ImportedFile._fields, harvest=harvests.c.name, **computed)
    query = query.select_from(files.join(origins, origins.c.file_id == files.c.id).join(jobs).join(runs).join(harvests))
    query = query.where(sa.true() if harvest_id is None else harvests.c.id == harvest_id)
    for page in database.pages(query, (files.c.id,), _PAGE):
        yield from map(ImportedFile._make, page)

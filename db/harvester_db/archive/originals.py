"""The dedup index: whole captures in stored files, and imported ones. Nothing else may be the target of a revisit."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import files, imports
from harvester_db.model import Original

Match = Literal["url", "equivalent", "digest", "latest"]

_CONDITIONS: dict[Match, str] = {
    "url": "url_hash = wanted.c1 AND digest = wanted.c2",
    "equivalent": "loose_hash = wanted.c1 AND digest = wanted.c2",
    "digest": "loose_hash IS NOT NULL AND digest = wanted.c2",
    "latest": "url_hash = wanted.c1",
}
_ANY_IMPORTED = sa.select(imports.c.id).limit(1)


class Holder(NamedTuple):
    """A file that holds originals. One of ours that was moved and then imported is two holders of the same name."""

    name: str
    is_imported: bool

    @classmethod
    def of(cls, original: Original) -> Holder:
        return cls(original.file, original.id < 0)


def find(
    database: Database, match: Match, wanted: Sequence[tuple[int, str, bool]], absent: Sequence[Holder] = ()
) -> dict[int, Original]:
    """Find originals, by their place in `wanted`. Each of its rows is a hash, a digest and whether it was chunked.

    A chunked original serves only a chunked response: replay would put its framing under the other's headers.
    None is taken from a file that is `absent`, or that `verify` has found damaged.
    """
    if not wanted:
        return {}
    rows = [(place, url_hash, digest, int(chunked)) for place, (url_hash, digest, chunked) in enumerate(wanted)]
    with database.read() as connection:
        source, parameters = bulk.as_table(connection, rows, "int", "bigint", "text", "int")
        parameters["absent"] = json.dumps([holder.name for holder in absent if not holder.is_imported])
        found = connection.execute(_query(source, match, database.is_remote), parameters).all()
        # A conditional request needs the payload at hand, to read its links.
        if match != "latest" and len(found) < len(wanted) and connection.scalar(_ANY_IMPORTED):
            parameters["absent"] = json.dumps([holder.name for holder in absent if holder.is_imported])
            found = [*connection.execute(_imported_query(source, match, database.is_remote), parameters), *found]
        return {place: Original._make(original) for place, *original in found}


def length_of(database: Database, name: str) -> int:
    """Return the length that one of our files was sealed with."""
    return database.scalar(sa.select(files.c.length).where(files.c.name == name)) or 0


def path_of_import(database: Database, name: str) -> str | None:
    return database.scalar(sa.select(imports.c.path).where(imports.c.name == name))


def _is_usable(postgres: bool) -> str:
    """Return a condition on a row of `files` or of `imports`."""
    absent = "jsonb_array_elements_text(CAST(:absent AS jsonb))" if postgres else "json_each(:absent)"
    return f"fault IS NULL AND name NOT IN (SELECT value FROM {absent})"


@functools.cache
def _query(source: str, match: Match, postgres: bool) -> sa.TextClause:
    stored = f"(SELECT state = 'stored' AND {_is_usable(postgres)} FROM files WHERE files.id = file_id)"
    newest_first = "ORDER BY fetched_at DESC" if match == "latest" else ""
    fits = f"{_CONDITIONS[match]} AND (wanted.c3 = 1 OR NOT chunked)"
    first = f"FROM captures WHERE {fits} AND {stored} {newest_first} LIMIT 1"
    join = f"LATERAL (SELECT * {first}) c" if postgres else f"captures c ON c.id = (SELECT id {first})"
    file = "(SELECT name FROM files WHERE files.id = c.file_id)"
    columns = ", ".join(file if name == "file" else f"c.{name}" for name in Original._fields)
    return sa.text(f"SELECT wanted.c0, {columns} FROM {source} CROSS JOIN {join}")


@functools.cache
def _imported_query(source: str, match: Match, postgres: bool) -> sa.TextClause:
    usable = f"(SELECT {_is_usable(postgres)} FROM imports WHERE imports.id = import_id)"
    first = f"FROM imported WHERE {_CONDITIONS[match]} AND (wanted.c3 = 1 OR NOT chunked) AND {usable} LIMIT 1"
    join = f"LATERAL (SELECT * {first}) c" if postgres else f"imported c ON c.id = (SELECT id {first})"
    return sa.text(f"""
        SELECT wanted.c0, -c.id, c.url, coalesce(c.stated_digest, c.digest), c.media_type, c.fetched_at, c.record_id,
            (SELECT name FROM imports WHERE imports.id = c.import_id), c.record_offset, c.chunked, NULL, NULL
        FROM {source} CROSS JOIN {join}""")

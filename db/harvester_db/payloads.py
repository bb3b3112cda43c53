"""Where the payload of each of a job's captures is: in its own record, or in the original that it repeats."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db import pruning, superseded
from harvester_db.database import Database
from harvester_db.rows import METHOD_NOTE, FileState
from harvester_db.tables import captures, files, imported, imports

_PAGE = 500


class Payload(NamedTuple):
    url: str
    status: int
    media_type: str
    redirect: str | None
    notes: str
    hops: str
    fetched_at: float
    is_revisit: bool
    is_imported: bool
    digest: str
    file: str
    offset: int
    path: str | None  # of an imported file


def of_job(database: Database, job_id: int, rows: Iterable[Mapping[str, Any]] | None = None) -> Iterator[Payload]:
    """Those in stored files, less robots.txt, DNS and POSTs. `rows` are the job's captures, if they are pruned."""
    stored = sa.select(files.c.id, files.c.name).where(files.c.job_id == job_id, files.c.state == FileState.STORED)
    with database.read() as connection:
        names = dict(connection.execute(stored).all())
    everything = pruning.rows(database, job_id, "captures") if rows is None else rows
    wanted = (row for row in everything if row["url_id"] is not None and row["file_id"] in names)
    wanted = (row for row in wanted if not row["notes"].startswith(METHOD_NOTE))
    while page := list(itertools.islice(wanted, _PAGE)):
        originals = _originals(database, [row["original_id"] for row in page if row["original_id"]])
        for row in page:
            original = row["original_id"] or 0
            own = (row["digest"], names[row["file_id"]], row["record_offset"], None)
            capture = (row[name] for name in Payload._fields[:7])
            yield Payload._make((*capture, bool(original), original < 0, *(originals[original] if original else own)))


def _originals(database: Database, ids: list[int]) -> dict[int, tuple[Any, ...]]:
    c, i = captures.c, imported.c
    own = sa.select(c.id, c.digest, files.c.name, c.record_offset, sa.null())
    own = own.join_from(captures, files, c.file_id == files.c.id)
    others = sa.select(-i.id, i.digest, imports.c.name, i.record_offset, imports.c.path)
    others = others.join_from(imported, imports, i.import_id == imports.c.id)
    with database.read() as connection:
        found: list[Any] = [
            *connection.execute(own.where(c.id.in_([one for one in ids if one > 0]))),
            *connection.execute(others.where(i.id.in_([-one for one in ids if one < 0]))),
        ]
        located = {row[0]: tuple(row[1:]) for row in found}
        for capture_id, original in superseded.originals(connection, set(ids) - located.keys()).items():
            located[capture_id] = (original.digest, original.file, original.offset, None)
    return located

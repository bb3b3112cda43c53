"""Where the payload of each of a job's captures is: in its own record, or in the original that it repeats."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.archive import entries, foreign_revisits
from harvester_db.archive.entries import Entry
from harvester_db.archive.foreign_revisits import ASK_THE_INDEX
from harvester_db.core.database import Database
from harvester_db.core.tables import captures, files, imported, imports
from harvester_db.crawl import superseded
from harvester_db.model import METHOD_NOTE, FileState
from harvester_db.reporting import pruning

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
    path: str | None  # Only an imported file has a path.


def of_job(database: Database, job_id: int, rows: Iterable[Mapping[str, Any]] | None = None) -> Iterator[Payload]:
    """Yield a job's stored payloads, less robots.txt, DNS and POSTs. `rows` are its captures, if those are pruned."""
    stored = sa.select(files.c.id, files.c.name).where(files.c.job_id == job_id, files.c.state == FileState.STORED)
    names = dict(database.rows(stored))
    everything = pruning.capture_rows(database, job_id) if rows is None else rows
    wanted = (row for row in everything if row["url_id"] is not None and row["file_id"] in names)
    wanted = (row for row in wanted if not row["notes"].startswith(METHOD_NOTE))

    @functools.lru_cache(1)  # The rows come file by file.
    def revisits_in(file_id: int) -> dict[int, Entry]:
        return {entry.offset: entry for entry in entries.streamed(database, file_id) if entry.is_revisit}

    while page := list(itertools.islice(wanted, _PAGE)):
        originals = _originals(database, [row["original_id"] for row in page if row["original_id"]])
        for row in page:
            original = row["original_id"] or 0
            own = (row["digest"], names[row["file_id"]], row["record_offset"], None)
            if original == ASK_THE_INDEX:
                originals[original] = _from_index(database, revisits_in(row["file_id"]).get(row["record_offset"]))
            digest, file, offset, path = originals[original] if original else own
            fields = {**row, "is_revisit": bool(original), "is_imported": original < 0 or original == ASK_THE_INDEX}
            fields |= {"digest": digest, "file": file, "offset": offset, "path": path}
            yield Payload._make(fields[name] for name in Payload._fields)


def _from_index(database: Database, revisit: Entry | None) -> tuple[Any, ...]:
    if held := revisit and foreign_revisits.original_of(database, revisit):
        return held.entry.digest, held.file, held.entry.offset, held.file
    return revisit.digest if revisit else "", foreign_revisits.NOWHERE, 0, None


def _originals(database: Database, ids: list[int]) -> dict[int, tuple[Any, ...]]:
    c, i = captures.c, imported.c
    own = sa.select(c.id, c.digest, files.c.name, c.record_offset, sa.null())
    own = own.join_from(captures, files, c.file_id == files.c.id)
    others = sa.select(-i.id, i.digest, imports.c.name, i.record_offset, imports.c.path)
    others = others.join_from(imported, imports, i.import_id == imports.c.id)
    found = database.rows_among(own, c.id, [original for original in ids if original > 0])
    found += database.rows_among(others, i.id, [-original for original in ids if original < 0])
    located = {original: (digest, file, offset, path) for original, digest, file, offset, path in found}
    with database.read() as connection:
        for capture_id, former in superseded.originals(connection, set(ids) - located.keys()).items():
            located[capture_id] = (former.digest, former.file, former.offset, None)
    return located

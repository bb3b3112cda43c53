"""The documents that have been extracted from payloads, and how far extraction has come in each stored file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.tables import jobs, runs, tallies, texts
from harvester_db.model import FileState

_file = tables.files.c
_UNFINISHED = sa.text("files.text_due_at IS NOT NULL")  # This lets the partial index be used.
_PAUSE = 5.0  # Jobs often end close together, and one spell of work can then do them all.
_main_job = jobs.alias("main_job")


class TextFile(NamedTuple):
    id: int
    name: str
    length: int
    test_run_id: int | None
    is_indexed: bool
    text_offset: int  # The records before this offset have been dealt with.
    is_done: bool


_FILES = (
    bulk.select(
        tables.files,
        TextFile._fields,
        test_run_id=sa.case((runs.c.is_test, runs.c.id)),
        is_indexed=_file.index_due < 0,
        is_done=_file.text_due_at.is_(None),
    )
    .select_from(tables.files.join(jobs, jobs.c.id == _file.job_id))
    .join(_main_job, _main_job.c.id == sa.func.coalesce(jobs.c.patch_of, jobs.c.id))
    .outerjoin(runs, runs.c.id == _main_job.c.run_id)
    .where(_file.state == FileState.STORED)
)


def get(database: Database, keys: Sequence[bytes]) -> dict[bytes, bytes]:
    return dict(database.rows_among(sa.select(texts.c.key, texts.c.document), texts.c.key, keys))


def present(database: Database, keys: Sequence[bytes]) -> set[bytes]:
    return {key for (key,) in database.rows_among(sa.select(texts.c.key), texts.c.key, keys)}


def add(database: Database, documents: Mapping[bytes, bytes]) -> None:
    if documents:
        with database.write() as connection:
            # They go in order, so that two processes with the same payloads cannot deadlock.
            bulk.insert(connection, texts, ("key", "document"), sorted(documents.items()), "ON CONFLICT DO NOTHING")


def files(database: Database, file_ids: Sequence[int]) -> dict[int, TextFile]:
    """Return by their ids those of the files that are stored."""
    return {row.id: TextFile._make(row) for row in database.rows_among(_FILES, _file.id, file_ids)}


def advance(database: Database, file_id: int, offset: int) -> None:
    database.write_one(
        tables.files.update().where(_file.id == file_id, _file.text_offset < offset).values(text_offset=offset)
    )


def finish(database: Database, file: TextFile) -> bool:
    """Note that all of a file's entries have been dealt with, unless it had yet to be indexed when they were read."""
    done = tables.files.update().where(_file.id == file.id).values(text_offset=file.length, text_due_at=None)
    return file.is_indexed and bool(database.write_one(done))


def count_due(database: Database, most: int) -> int:
    """Count, up to `most`, the files that wait for extraction in the background."""
    return len(database.scalars(_due(database).limit(most)))


def claim(database: Database, seconds: float) -> int | None:
    """Take a file that is due, and keep others off it for so long."""
    while file_id := database.scalar(_due(database).order_by(_file.text_due_at, _file.id).limit(1)):
        unclaimed = tables.files.update().where(_file.id == file_id, _file.text_due_at <= database.now)
        if database.write_one(unclaimed.values(text_due_at=database.now + seconds)):
            return file_id
    return None


def put_off(database: Database, file_id: int, seconds: float) -> None:
    unfinished = tables.files.update().where(_file.id == file_id, _UNFINISHED)
    database.write_one(unfinished.values(text_due_at=database.now + seconds))


def forget_all(database: Database) -> None:
    """Delete every document, and make every file due again."""
    with database.write() as connection:
        connection.execute(tables.files.update().values(text_offset=0, text_due_at=0))
        # The files keep their entries, but a new count makes every search index look whether their text has changed.
        connection.execute(tables.files.update().where(_file.index_due < 0).values(index_due=_file.index_due - 1))
        connection.execute(texts.delete())
        connection.execute(tallies.update().values(text_offset=-1))  # Their languages must be counted again.


def _due(database: Database) -> sa.Select[int]:
    return _FILES.with_only_columns(_file.id).where(
        _UNFINISHED,
        _file.text_due_at <= database.now,
        _file.index_due < 0,
        jobs.c.closed,
        jobs.c.ended_at <= database.now - _PAUSE,
        runs.c.is_test.is_not(True),
    )

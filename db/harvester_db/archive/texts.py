"""The documents that have been extracted from payloads, and how far extraction has come in each stored file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.tables import jobs, runs
from harvester_db.core.text_tables import texts
from harvester_db.model import FileState

_file = tables.files.c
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

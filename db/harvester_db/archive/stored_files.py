"""The stored files of all jobs, with the harvests that they belong to, and which of them are due for indexing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import with_patches
from harvester_db.core.tables import NEXT_INDEX_DUE, captures, files, harvests, imported, jobs, runs, superseded
from harvester_db.model import FileState

_PAGE = 1000
_DUE = sa.text("files.index_due > 0 AND files.state = 'stored'")  # Only a literal lets the partial index be used.


class StoredFile(NamedTuple):
    id: int
    name: str
    length: int
    sha256: str
    is_metadata: bool
    job_id: int
    main_job_id: int  # This is the job that a patch mends, and otherwise the job itself.
    harvest_id: int | None  # A job of `harvester crawl` has no harvest, and a submitted one's has no name.
    harvest: str | None
    is_test: bool


class DueFile(NamedTuple):
    id: int
    main_job_id: int
    due: int  # `entries.replace` needs this.


MAIN_JOB = jobs.alias("main_job")
_MAIN_JOB_ID = sa.func.coalesce(jobs.c.patch_of, jobs.c.id)
STORED = (
    bulk.select(
        files,
        StoredFile._fields,
        main_job_id=_MAIN_JOB_ID,
        harvest_id=harvests.c.id,
        harvest=harvests.c.name,
        is_test=sa.func.coalesce(runs.c.is_test, False),
    )
    .select_from(files.join(jobs, jobs.c.id == files.c.job_id).join(MAIN_JOB, MAIN_JOB.c.id == _MAIN_JOB_ID))
    .outerjoin(runs, runs.c.id == MAIN_JOB.c.run_id)
    .outerjoin(harvests, harvests.c.id == runs.c.harvest_id)
    .where(files.c.state == FileState.STORED)
)


def get(database: Database, file_id: int) -> StoredFile | None:
    return database.first(StoredFile, STORED.where(files.c.id == file_id))


def named(database: Database, name: str) -> StoredFile | None:
    return database.first(StoredFile, STORED.where(files.c.name == name))


def listed(
    database: Database, harvest_id: int | None = None, job_id: int | None = None, after: int = 0
) -> Iterator[StoredFile]:
    """Yield in the order of their ids all stored files, or those of a harvest, or of a job and its patches."""
    query = STORED.where(files.c.id > after)
    query = query if harvest_id is None else query.where(runs.c.harvest_id == harvest_id)
    query = query if job_id is None else query.where(files.c.job_id.in_(with_patches(job_id)))
    for page in database.pages(query, (files.c.id,), _PAGE):
        yield from map(StoredFile._make, page)


def with_index_due(database: Database) -> list[tuple[StoredFile, int]]:
    """Return every stored file that may have captures, with a count that changes whenever its entries may."""
    query = STORED.add_columns(files.c.index_due).where(~files.c.is_metadata).order_by(files.c.id)
    return [(StoredFile._make(columns), index_due) for *columns, index_due in database.rows(query)]


def due(database: Database, job_id: int | None = None) -> list[DueFile]:
    """Return the files whose entries are missing or out of date: all, or those of a job and its patches."""
    query = sa.select(files.c.id, _MAIN_JOB_ID, files.c.index_due).join_from(files, jobs, jobs.c.id == files.c.job_id)
    query = query.where(_DUE) if job_id is None else query.where(_DUE, files.c.job_id.in_(with_patches(job_id)))
    return database.all(DueFile, query.order_by(files.c.id))


def make_due(connection: sa.Connection, job_id: int | None) -> None:
    """Have the files of a job and its patches indexed again, or with None those of all jobs."""
    which = sa.true() if job_id is None else files.c.job_id.in_(with_patches(job_id))
    connection.execute(files.update().where(which).values(index_due=NEXT_INDEX_DUE))


def has_captures(database: Database, file_id: int) -> bool:
    """Tell whether any capture was logged for the file, even if its rows have been pruned."""
    return database.scalar(sa.select(files.c.first_at).where(files.c.id == file_id)) is not None


def referred_to(database: Database, original_ids: Sequence[int]) -> dict[int, tuple[str, str]]:
    """Return by its id the URL of each original, and the digest that its revisits state."""
    c, s, i = captures.c, superseded.c, imported.c
    own, others = [n for n in original_ids if n > 0], [-n for n in original_ids if n < 0]
    rows = database.rows_among(sa.select(s.capture_id, s.url, s.digest).order_by(s.id), s.capture_id, own)
    rows += database.rows_among(sa.select(c.id, c.url, c.digest), c.id, own)
    rows += database.rows_among(sa.select(-i.id, i.url, sa.func.coalesce(i.stated_digest, i.digest)), i.id, others)
    return {original_id: (url, digest) for original_id, url, digest in rows}

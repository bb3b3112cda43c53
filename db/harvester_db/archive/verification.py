"""What the database says that the files hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import adopted, captures, files, imported, imports, jobs, superseded, urls
from harvester_db.crawl.files import FILES
from harvester_db.model import File, FileState, UrlState


class Source(NamedTuple):
    """Where a payload is."""

    url: str
    digest: str
    record_id: str
    file: str
    offset: int
    is_imported: bool
    path: str | None = None  # Only an imported file that was read itself has this. `reader.holder` takes it.


def job_ids(database: Database, since: float | None) -> list[int]:
    """Return the jobs that were changed at that time or later."""
    return database.scalars(sa.select(jobs.c.id).where(jobs.c.touched_at >= (since or 0)).order_by(jobs.c.id))


def files_of(database: Database, job_id: int) -> list[File]:
    query = FILES.where(files.c.job_id == job_id).order_by(files.c.id)
    return database.all(File, query.where(files.c.state != FileState.LOST))


def recorded_length(database: Database, file: File) -> int | None:
    """Return how much of the file the database has captures for, if it was restored from an older backup."""
    return database.scalar(sa.select(files.c.recorded_length).where(files.c.id == file.id))


def is_damaged(database: Database, file_id: int) -> bool:
    return database.scalar(sa.select(files.c.fault).where(files.c.id == file_id)) is not None


def note_damage(database: Database, name: str, fault: str | None) -> None:
    """Take a stored file out of the dedup index; or, with None, put it back. Nothing is written unless that is news."""
    is_news = (files.c.name == name) & (files.c.state == FileState.STORED) & files.c.fault.is_distinct_from(fault)
    file_id = database.scalar(sa.select(files.c.id).where(is_news))
    if file_id is not None:
        with database.write() as connection:
            connection.execute(files.update().where(is_news).values(fault=fault))
            connection.execute(imports.update().where(imports.c.path == name).values(fault=fault))


def note_damaged_original(database: Database, source: Source) -> None:
    """Take the file that holds this payload out of the dedup index."""
    fault = f"the record at offset {source.offset} is damaged"
    if source.path == source.file:  # The archive has it. It is thus trusted again once it is found to be sound.
        note_damage(database, source.file, fault)
        return
    table = imports if source.is_imported else files
    database.write_one(table.update().where(table.c.name == source.file, table.c.fault.is_(None)).values(fault=fault))


def counts(database: Database, job_id: int) -> tuple[int, int, int]:
    """Return, as of one moment, the job's own count, its URLs that are done, and their captures."""
    done = sa.select(sa.func.count()).where(urls.c.job_id == job_id, urls.c.state == UrlState.DONE)
    captured = sa.select(sa.func.count(captures.c.url_id)).where(captures.c.job_id == job_id)
    query = sa.select(jobs.c.objects, done.scalar_subquery(), captured.scalar_subquery()).where(jobs.c.id == job_id)
    [(stated, urls_done, its_captures)] = database.rows(query)
    return stated, urls_done, its_captures


def first_job_at(database: Database) -> float | None:
    return database.scalar(sa.select(jobs.c.created_at).order_by(jobs.c.id).limit(1))


def known_names(database: Database) -> set[str]:
    """Return the names of the files that are ours, or were imported or adopted."""
    own = sa.select(files.c.name).where(files.c.state != FileState.LOST)
    return set(database.scalars(own.union_all(sa.select(imports.c.name), sa.select(adopted.c.name))))


def sources(database: Database, url_hashes: Sequence[int]) -> list[Source]:
    """Return the originals of these URLs that are in stored files or were imported, even if superseded since."""
    c, s, i, found = captures.c, superseded.c, imported.c, list[Source]()
    own = sa.select(c.url, c.digest, c.record_id, files.c.name, c.record_offset, sa.false())
    own = own.join_from(captures, files, files.c.id == c.file_id).where(files.c.state == FileState.STORED)
    former = sa.select(s.url, s.digest, s.record_id, files.c.name, s.record_offset, sa.false())
    former = former.join_from(superseded, files, files.c.id == s.file_id).where(files.c.state == FileState.STORED)
    digest = sa.func.coalesce(i.stated_digest, i.digest)
    name = sa.case((~imports.c.path.startswith("/"), imports.c.path), else_=imports.c.name)
    others = sa.select(i.url, digest, i.record_id, name, i.record_offset, sa.true(), imports.c.path)
    others = others.join_from(imported, imports, imports.c.id == i.import_id)
    with database.read() as connection:
        for some in bulk.chunks(url_hashes, 500):
            # Captures are read first, since a running job may supersede one at any moment.
            for query, url_hash in ((own, c.url_hash), (former, s.url_hash), (others, i.url_hash)):
                found += (Source(*row) for row in connection.execute(query.where(url_hash.in_(some))))
    return found

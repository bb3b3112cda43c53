"""The tallies of the stored files, and which of them are out of date. Test runs have none."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import files, jobs, origins, runs, seeds, tallies
from harvester_db.model import FileState

_PAGE = 200


class HeldFile(NamedTuple):
    id: int
    name: str
    length: int
    job_id: int
    main_job_id: int  # This is the job that a patch mends, and otherwise the job itself.
    run_id: int | None
    job_time: float  # Its job ended then, or else was created then.
    is_imported: bool
    index_due: int
    text_offset: int
    is_counted: bool  # It has a tally that is up to date.
    is_measured: bool


_main_job = jobs.alias("main_job")
_imported = files.alias("imported_file")
# This rises with each file that is imported, and again when that file's text has been extracted.
_IMPORTS_SEEN = sa.select(2 * sa.func.count() - sa.func.count(_imported.c.text_due_at)).select_from(
    origins.join(_imported, _imported.c.id == origins.c.file_id)
)
_IS_CURRENT = sa.and_(
    tallies.c.index_due == files.c.index_due,
    tallies.c.text_offset == files.c.text_offset,
    tallies.c.imports_seen.is_(None) | (tallies.c.imports_seen == _IMPORTS_SEEN.correlate(None).scalar_subquery()),
)
_HELD = (
    bulk.select(
        files,
        HeldFile._fields,
        main_job_id=_main_job.c.id,
        run_id=runs.c.id,
        job_time=sa.func.coalesce(jobs.c.ended_at, jobs.c.created_at),
        is_imported=origins.c.file_id.is_not(None),
        is_counted=sa.func.coalesce(_IS_CURRENT, False),
        is_measured=sa.func.coalesce(tallies.c.is_measured, False),
    )
    .select_from(files.join(jobs, jobs.c.id == files.c.job_id))
    .join(_main_job, _main_job.c.id == sa.func.coalesce(jobs.c.patch_of, jobs.c.id))
    .outerjoin(runs, runs.c.id == _main_job.c.run_id)
    .outerjoin(origins, origins.c.file_id == files.c.id)
    .outerjoin(tallies, tallies.c.file_id == files.c.id)
    .where(files.c.state == FileState.STORED, runs.c.is_test.is_not(True))
    .order_by(files.c.id)
)


def held(database: Database, harvest_id: int | None) -> list[HeldFile]:
    """Return the stored files of a harvest, or of the whole archive."""
    return [HeldFile._make(row) for row in database.rows(_of(harvest_id))]


def due(database: Database, harvest_id: int | None) -> list[HeldFile]:
    """Return the files that are yet to be counted or measured. Those that wait for the index are left out."""
    is_done = sa.func.coalesce(_IS_CURRENT & tallies.c.is_measured, False)
    return [HeldFile._make(row) for row in database.rows(_of(harvest_id).where(files.c.index_due < 0, ~is_done))]


def imports_seen(database: Database) -> int:
    return database.scalar(_IMPORTS_SEEN) or 0


def of_files(database: Database, wanted: Sequence[HeldFile]) -> Iterator[tuple[HeldFile, bytes]]:
    """Yield in the same order those of the files that have a tally, each with it."""
    for some in bulk.chunks(wanted, _PAGE):
        query = sa.select(tallies.c.file_id, tallies.c.tally).where(tallies.c.file_id.in_([file.id for file in some]))
        found = dict(database.rows(query))
        yield from ((file, found[file.id]) for file in some if file.id in found)


def save(database: Database, file: HeldFile, tally: bytes, is_measured: bool, imports: int | None) -> None:
    """`file` must have been read before its entries were. A slow writer then leaves a tally that is seen to be old."""
    row = (file.id, file.index_due, file.text_offset, imports, is_measured, tally)
    with database.write() as connection:
        bulk.upsert(connection, tallies, ("file_id",), [row], replace=tallies.c.keys()[1:])


def note_measured(database: Database, file_id: int, before: bytes, tally: bytes) -> None:
    """Add the uncompressed size to a tally, unless that has been replaced meanwhile."""
    same = tallies.update().where(tallies.c.file_id == file_id, tallies.c.tally == before)
    database.write_one(same.values(tally=tally, is_measured=True))


def given_seeds(database: Database, seed_ids: Sequence[int]) -> dict[int, str]:
    """Return by each id the seed that the operator gave, which for one that came from a redirect is its parent."""
    parent = seeds.alias("parent")
    query = sa.select(seeds.c.id, sa.func.coalesce(parent.c.url, seeds.c.url))
    query = query.outerjoin_from(seeds, parent, parent.c.id == seeds.c.parent_id)
    return dict(database.rows_among(query, seeds.c.id, seed_ids))


def seeds_of_job(database: Database, job_id: int) -> dict[str, int]:
    return dict(database.rows(sa.select(seeds.c.url, seeds.c.id).where(seeds.c.job_id == job_id)))


def first_steps(database: Database) -> dict[int, int]:
    """Return for each run that continues a snapshot the run of that snapshot's first step."""
    query = sa.select(runs.c.id, runs.c.continues_id).where(runs.c.continues_id.is_not(None)).order_by(runs.c.id)
    first: dict[int, int] = {}
    for run_id, before in database.rows(query):
        first[run_id] = first.get(before, before)
    return first


def _of(harvest_id: int | None) -> sa.Select[Any]:
    return _HELD if harvest_id is None else _HELD.where(runs.c.harvest_id == harvest_id)

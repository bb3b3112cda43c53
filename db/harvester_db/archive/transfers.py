"""The stored files that a transfer tool asks for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.archive import stored_files
from harvester_db.archive.stored_files import MAIN_JOB, StoredFile
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import files, jobs, runs

Period = tuple[float | None, float | None]  # A period includes its start, but not its end.

_JOB_STARTED = sa.func.coalesce(MAIN_JOB.c.started_at, MAIN_JOB.c.created_at)
# A metadata file has no captures, and is written as its job ends.
_BEGUN = sa.func.coalesce(files.c.first_at, jobs.c.ended_at, jobs.c.created_at)
_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": "/%", "_": "/_", "/": "//"})


@dataclass(frozen=True)
class Wanted:
    """A file must meet every condition, and any one choice of each. Test runs are left out unless they are named."""

    names: Sequence[Sequence[str]] = ()  # Each is a condition: patterns with * and ?, in which case does not count.
    harvest_ids: Sequence[int] = ()
    job_ids: Sequence[int] = ()
    begun: Period = (None, None)
    job_started: Period = (None, None)


class DatedFile(NamedTuple):
    file: StoredFile
    begun_at: float
    job_started_at: float


def count(database: Database, wanted: Wanted) -> int:
    return database.scalar(sa.select(sa.func.count()).select_from(_matching(wanted).subquery())) or 0


def listed(database: Database, wanted: Wanted, skipped: int, most: int) -> list[DatedFile]:
    query = _matching(wanted).add_columns(_BEGUN.label("begun_at"), _JOB_STARTED.label("job_started_at"))
    query = query.order_by(files.c.id).offset(skipped).limit(most)
    return [bulk.by_name(DatedFile, row, file=bulk.by_name(StoredFile, row)) for row in database.rows(query)]


def _matching(wanted: Wanted) -> sa.Select[tuple[object, ...]]:
    is_no_test = ~sa.func.coalesce(runs.c.is_test, False)
    of_jobs = files.c.job_id.in_(wanted.job_ids) | MAIN_JOB.c.id.in_(wanted.job_ids)
    query = stored_files.STORED.where(of_jobs if wanted.job_ids else is_no_test)
    if wanted.harvest_ids:
        query = query.where(runs.c.harvest_id.in_(wanted.harvest_ids))
    for patterns in filter(None, wanted.names):
        query = query.where(
            sa.or_(*(files.c.name.ilike(pattern.translate(_AS_LIKE), escape="/") for pattern in patterns))
        )
    for moment, (since, until) in ((_BEGUN, wanted.begun), (_JOB_STARTED, wanted.job_started)):
        query = query if since is None else query.where(moment >= since)
        query = query if until is None else query.where(moment < until)
    return query

"""Answers that proved to be an outage's or a gate's. Their records stay in the WARC, but are no captures."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import files, superseded
from harvester_db.model import Superseded


class Original(NamedTuple):
    digest: str
    file: str
    offset: int


def of_job(database: Database, job_id: int) -> list[Superseded]:
    """These rows are never pruned, since any index that is made from the files must leave their records out."""
    query = bulk.select(superseded, Superseded._fields).where(superseded.c.job_id == job_id)
    return [Superseded._make(row) for row in database.rows(query.order_by(superseded.c.id))]


def originals(connection: sa.Connection, capture_ids: Collection[int]) -> dict[int, Original]:
    """Find, by their former ids, captures that were superseded after a revisit had referred to them."""
    if not capture_ids:
        return {}
    s = superseded.c
    query = sa.select(s.capture_id, s.digest, files.c.name, s.record_offset)
    query = query.join_from(superseded, files, files.c.id == s.file_id).where(s.capture_id.in_(capture_ids))
    rows = connection.execute(query.order_by(s.id))
    # SQLite gives the highest id out again if its row is deleted, so the last to have had an id is the one meant.
    return {row.capture_id: Original(row.digest, row.name, row.record_offset) for row in rows}

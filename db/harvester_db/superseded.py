"""Answers that proved to be an outage's or a gate's. Their records stay in the WARC, but nothing may use them."""

from __future__ import annotations

import sqlalchemy as sa

from harvester_db.database import Database
from harvester_db.rows import Superseded
from harvester_db.tables import superseded


def of_job(database: Database, job_id: int) -> list[Superseded]:
    """These rows are never pruned, since any index that is made from the files must leave their records out."""
    query = sa.select(*(superseded.c[name] for name in Superseded._fields)).where(superseded.c.job_id == job_id)
    with database.read() as connection:
        return [Superseded._make(row) for row in connection.execute(query.order_by(superseded.c.id))]

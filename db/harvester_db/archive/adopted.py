"""Files in the archive that are newer than the backup from which the database was restored."""

from __future__ import annotations

from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import adopted


class Adopted(NamedTuple):
    name: str
    length: int
    sha256: str


def add(database: Database, file: Adopted) -> None:
    with database.write() as connection:
        row = (*file, connection.scalar(sa.select(database.now)))
        bulk.insert(connection, adopted, (*Adopted._fields, "adopted_at"), [row], "ON CONFLICT DO NOTHING")


def all_files(database: Database) -> list[Adopted]:
    query = sa.select(adopted.c.name, adopted.c.length, adopted.c.sha256).order_by(adopted.c.name)
    return database.all(Adopted, query)


def skip_job_numbers(database: Database, last: int) -> None:
    """Give no new job a number up to `last`. The jobs that the restore has forgotten left files under those."""
    with database.write() as connection:
        if database.is_remote:
            raised = "SELECT setval('jobs_id_seq', :last) FROM jobs_id_seq WHERE last_value <= :last"
        else:
            # SQLite adds the row with the first job.
            has_row = connection.scalar(sa.text("SELECT 1 FROM sqlite_sequence WHERE name = 'jobs'"))
            if not has_row:
                connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('jobs', 0)"))
            raised = "UPDATE sqlite_sequence SET seq = :last WHERE name = 'jobs' AND seq < :last"
        connection.execute(sa.text(raised), {"last": last})

"""The alerts that curators have dismissed."""

from __future__ import annotations

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.tables import dismissals


def standing(database: Database) -> set[str]:
    return set(database.scalars(sa.select(dismissals.c.alert).where(dismissals.c.until > database.now)))


def add(database: Database, alert: str, seconds: float) -> None:
    with database.write() as connection:
        connection.execute(dismissals.delete().where(dismissals.c.until <= database.now))
        connection.execute(dismissals.insert().values(alert=alert, until=database.now + seconds))


def clear(database: Database) -> None:
    database.write_one(dismissals.delete())

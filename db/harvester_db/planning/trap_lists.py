"""The named lists of traps."""

from __future__ import annotations

from typing import NamedTuple

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import trap_lists


class TrapList(NamedTuple):
    name: str
    active: bool
    patterns: list[str]
    changed_at: float


def put(database: Database, name: str, patterns: list[str], active: bool | None) -> bool:
    """Store a list, and return whether it is on. If `active` is None, an existing list stays on or off."""
    with database.write() as connection:
        was = connection.scalar(trap_lists.delete().where(trap_lists.c.name == name).returning(trap_lists.c.active))
        active = was is not False if active is None else active
        connection.execute(
            trap_lists.insert().values(name=name, active=active, patterns=patterns, changed_at=database.now)
        )
    return active


def switch(database: Database, name: str, active: bool) -> bool:
    """Return false if there is no such list."""
    return bool(database.write_one(trap_lists.update().where(trap_lists.c.name == name).values(active=active)))


def remove(database: Database, name: str) -> None:
    database.write_one(trap_lists.delete().where(trap_lists.c.name == name))


def every(database: Database) -> list[TrapList]:
    query = bulk.select(trap_lists, TrapList._fields).order_by(trap_lists.c.name)
    return database.all(TrapList, query)

"""The harvests that are open to visitors, and to which networks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import harvests, openings


class Opening(NamedTuple):
    harvest_id: int
    harvest: str
    network: str
    reason: str
    made_by: str
    made_at: float


def every(database: Database) -> list[Opening]:
    query = bulk.select(openings, Opening._fields, harvest=harvests.c.name)
    query = query.join_from(openings, harvests, harvests.c.id == openings.c.harvest_id)
    return database.all(Opening, query.order_by(harvests.c.name, openings.c.network))


def add(database: Database, harvest_id: int, networks: Sequence[str], reason: str, made_by: str) -> None:
    """Open a harvest to more networks. One that it is open to already gets the new reason."""
    values = {"harvest_id": harvest_id, "reason": reason, "made_by": made_by, "made_at": database.now}
    with database.write() as connection:
        for network in networks:
            connection.execute(openings.delete().filter_by(harvest_id=harvest_id, network=network))
            connection.execute(openings.insert().values(network=network, **values))


def remove(database: Database, harvest_id: int, networks: Sequence[str]) -> None:
    c = openings.c
    database.write_one(openings.delete().where(c.harvest_id == harvest_id, c.network.in_(networks)))

"""The proxies and Umbra brokers that operators have named on the command line."""

from __future__ import annotations

from collections.abc import Collection

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.tables import trusted_routes


def every(database: Database) -> set[str]:
    return set(database.scalars(sa.select(trusted_routes.c.address)))


def add(database: Database, addresses: Collection[str]) -> None:
    for address in set(addresses) - every(database):
        database.write_one(trusted_routes.insert().values(address=address))

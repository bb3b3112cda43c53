"""The schedulers and workers of a fleet, which show that they are alive by signing in again and again."""

from __future__ import annotations

from typing import Final, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import nodes

SCHEDULER: Final = "scheduler"
WORKER: Final = "worker"

_REMEMBERED = 86400


class Node(NamedTuple):
    name: str
    role: str
    channels: list[str]
    disk: str | None = None
    problem: str | None = None
    fewest: int = 0
    most: int = 0
    target: int = 0
    storing_problem: str | None = None

    def serves(self, channel: str) -> bool:
        return self.role == WORKER and channel in self.channels and not self.problem


def sign_in(database: Database, node: Node, seconds: float) -> int:
    """Record a node's heartbeat, and return the number of processes that the scheduler wants of it."""
    values = {**node._asdict(), "expires_at": database.now + seconds}
    del values["target"]
    if not database.write_one(nodes.update().where(nodes.c.name == node.name).values(values)):
        database.write_one(nodes.delete().where(nodes.c.expires_at < database.now - _REMEMBERED))
        database.write_one(nodes.insert().values({**values, "target": node.fewest}))
    return database.scalar(sa.select(nodes.c.target).where(nodes.c.name == node.name)) or 0


def sign_out(database: Database, name: str) -> None:
    """The row stays for a while, to say when its disk was last in anybody's hands."""
    database.write_one(nodes.update().where(nodes.c.name == name).values(expires_at=database.now))


def alive(database: Database) -> list[Node]:
    query = bulk.select(nodes, Node._fields).where(nodes.c.expires_at > database.now)
    return database.all(Node, query.order_by(nodes.c.name))


def set_target(database: Database, name: str, processes: int) -> None:
    database.write_one(nodes.update().where(nodes.c.name == name).values(target=processes))

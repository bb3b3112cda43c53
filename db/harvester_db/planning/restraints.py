"""Sites that are slowed or blocked. The rows stay, as the record of what was decided."""

from __future__ import annotations

import math

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import UNFINISHED, job_transaction
from harvester_db.core.tables import jobs, queues, restraints
from harvester_db.model import CHALLENGED, Restraint

_ALL = bulk.select(restraints, Restraint._fields).order_by(restraints.c.id)
_UNLIFTED = sa.text("NOT restraints.is_lifted")
_STANDING = _ALL.where(_UNLIFTED, restraints.c.ended_at.is_(None))
_CHALLENGED = sa.text("queues.stop_reason = 'challenged'")  # Only a literal lets the partial index be used.
_LOCK = 0x52535452


class BlockStands(Exception):
    """The new restraint would cut a block short."""

    def __init__(self, block: Restraint) -> None:
        self.block = block


def add(database: Database, name: str, delay: float | None, reason: str, by: str, until: float | None) -> Restraint:
    """Add a restraint, which replaces any on the same name. A block gives way only to one that lasts as long."""
    values = {"name": name, "delay": delay, "reason": reason, "made_by": by, "expires_at": until, "is_lifted": False}
    with database.write_in_turn(_LOCK) as connection:
        replacing = _ending(database, name, f"replaced by {by}").returning(*_ALL.selected_columns)
        for old in map(Restraint._make, connection.execute(replacing).all()):
            ends_sooner = (until or math.inf) < (old.expires_at or math.inf)
            if old.delay is None and (delay is not None or ends_sooner):
                raise BlockStands(old)
        row = restraints.insert().values(values).values(made_at=database.now)
        return Restraint._make(connection.execute(row.returning(*_ALL.selected_columns)).one())


def end(database: Database, name: str, note: str) -> bool:
    return bool(database.write_one(_ending(database, name, note)))


def standing(database: Database) -> list[Restraint]:
    """Return the restraints that have not been ended. Some may have just expired."""
    return database.all(Restraint, _STANDING)


def every(database: Database) -> list[Restraint]:
    return database.all(Restraint, _ALL)


def to_lift(database: Database) -> list[Restraint]:
    c = restraints.c
    return database.all(Restraint, _ALL.where(_UNLIFTED, c.ended_at.is_not(None) | (c.expires_at <= database.now)))


def mark_lifted(database: Database, restraint_id: int) -> None:
    c = restraints.c
    ended_at, note = sa.func.coalesce(c.ended_at, c.expires_at), sa.func.coalesce(c.end_note, "expired")
    row = restraints.update().where(c.id == restraint_id)
    database.write_one(row.values(is_lifted=True, ended_at=ended_at, end_note=note))


def tell(database: Database, job_id: int, lock_timeout: float | None) -> None:
    """Make the job's shifts read the restraints again."""
    with job_transaction(database, job_id, lock_timeout) as transaction:
        transaction.count(revision=1)


def challenged(database: Database, job_ids: list[int] | None = None) -> list[tuple[int, int, str]]:
    """Return the job, id and name of each queue that challenge pages paused, in these or all unfinished jobs."""
    among = sa.select(jobs.c.id).where(UNFINISHED) if job_ids is None else job_ids
    query = sa.select(queues.c.job_id, queues.c.id, queues.c.name).where(queues.c.job_id.in_(among))
    return [(row.job_id, row.id, row.name) for row in database.rows(query.where(_CHALLENGED))]


def unpause(database: Database, job_id: int, queue_id: int) -> None:
    with job_transaction(database, job_id) as transaction:
        queue = transaction.queues([queue_id])[queue_id]
        if queue.stop_reason == CHALLENGED:
            queue.stop_reason, queue.ready_at = None, transaction.now
            transaction.note(f"released {queue.name}, which challenge pages had paused")


def _ending(database: Database, name: str, note: str) -> sa.Update:
    c = restraints.c
    stands = sa.and_(_UNLIFTED, c.ended_at.is_(None), c.expires_at.is_(None) | (c.expires_at > database.now))
    return restraints.update().where(c.name == name, stands).values(ended_at=database.now, end_note=note)

"""Queues that pass from one shift to another for the browser's sake.

A shift that cannot render hands a queue to the browser's workers by giving it the job's id, negated, as its lease. So
every query for free queues passes it by. A shift whose page needs another shift's queue asks for it in `wanted_by`.
"""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.core.tables import jobs, leases, queues
from harvester_db.model import Lease

# The shift that asked has this many seconds to take a queue, before the one that gave it up may take it again.
KEPT_FOR_ASKER = 2.0

GUESTS = sa.select(sa.func.count()).where(leases.c.job_id == jobs.c.id, leases.c.is_guest).scalar_subquery()


def handed(job_id: sa.ColumnElement[Any], now: sa.ColumnElement[Any] | float) -> sa.Select[Any]:
    """Select since when each of a job's queues has been ready for a browser's worker, the earliest first."""
    q = queues.c
    return sa.select(q.ready_at).where(q.lease_id == -job_id, q.ready_at <= now).order_by(q.ready_at).correlate(jobs)


def wanted(database: Database, lease: Lease) -> dict[int, int]:
    """Return, by queue, the oldest lease that is waiting for one of this lease's queues."""
    q = queues.c
    query = sa.select(q.id, q.wanted_by).where(q.lease_id == lease.id, q.wanted_by.is_not(None))
    return {row.id: row.wanted_by for row in database.rows(query)}


def take_back(database: Database, job_id: int, lock_timeout: float) -> int:
    """Give the queues that wait for a browser's worker back to the job's own workers, and return how many."""
    with job_transaction(database, job_id, lock_timeout) as transaction:
        freed = queues.update().where(queues.c.lease_id == -job_id).values(lease_id=None)
        return transaction.connection.execute(freed).rowcount

"""The right to write to a search index that the machines of a fleet share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import sqlalchemy as sa

from harvester_db.core.database import Database

_LOCK = 0x48415253


@contextlib.contextmanager
def try_lock(database: Database) -> Iterator[bool]:
    """Tell whether the lock was free. It belongs to a connection with no transaction open, and ends with it."""
    with database.read() as connection:
        try:
            yield bool(connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_LOCK))))
        finally:
            connection.invalidate()  # This closes the connection, which the pool would otherwise keep with its lock.

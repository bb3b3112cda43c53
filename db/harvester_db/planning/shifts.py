"""The shifts that are alive or on their way, and the jobs and channels that need one.

Each write here is a single statement, so a scheduler that freezes holds nothing that another would wait for.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.job_transaction import UNFINISHED
from harvester_db.core.tables import files, jobs, leases, queues, shifts
from harvester_db.crawl import handovers
from harvester_db.crawl.files import UNSETTLED
from harvester_db.model import BROWSER_CHANNEL, JobState
from harvester_db.planning.jobs import UNCLOSED

_END_FROZEN = sa.text("""
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name LIKE 'harvester%'
      AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
      AND state_change < statement_timestamp() - make_interval(secs => :seconds)""")


class ShiftRow(NamedTuple):
    name: str
    job_id: int
    node: str | None
    age: float
    must_yield: bool
    jobs: tuple[int, ...] = ()  # The shift holds a lease on each of these.


def channels_with_chores(database: Database) -> set[str]:
    """Return the channels that need a worker with nothing to fetch, to store a job's files or to close it."""
    c = jobs.c
    is_ending = (c.state == JobState.RUNNING) & (c.reason.is_not(None) | (c.pending == 0))
    is_leased = sa.exists().where(leases.c.job_id == c.id)
    to_close = sa.select(c.channel).where(UNCLOSED, (c.state == JobState.FINISHED) | is_ending | is_leased)
    to_store = sa.select(c.channel).join_from(files, jobs).where(UNSETTLED)
    return set(database.scalars(sa.union(to_close, to_store)))


def unserved_jobs(database: Database, channels: Collection[str] | None, seconds: float, most: int) -> list[int]:
    """Return jobs with a queue that has been ready for `seconds`, most urgent first. None means any channel."""
    q, c = queues.c, jobs.c
    waits: sa.ColumnElement[bool]
    waits = sa.exists().where(q.job_id == c.id, q.lease_id.is_(None), q.ready_at <= database.now - seconds)
    holders = sa.select(sa.func.count()).where(leases.c.job_id == c.id).scalar_subquery()
    query = sa.select(c.id).where(UNFINISHED, c.state == JobState.RUNNING, c.reason.is_(None))
    waits &= c.run_id.is_not(None) | c.patch_of.is_not(None) if channels is None else c.channel.in_(channels)
    if channels and BROWSER_CHANNEL in channels:
        waits |= handovers.handed(c.id, database.now - seconds).order_by(None).exists()
    return database.scalars(query.where(waits).order_by(c.priority.desc(), holders, c.id).limit(most))


def current(database: Database) -> list[ShiftRow]:
    c = shifts.c
    database.write_one(shifts.delete().where(c.expires_at < database.now))
    with database.read() as connection:
        rows = connection.execute(sa.select(c.name, c.job_id, c.node, database.now - c.since, c.must_yield)).all()
        held: dict[str, list[int]] = {}
        for name, job_id in connection.execute(sa.select(leases.c.shift, leases.c.job_id)):
            held.setdefault(name, []).append(job_id)
    return [ShiftRow._make((*row, tuple(held.get(row.name, ())))) for row in rows]


def call_up(database: Database, name: str, job_id: int, seconds: float) -> None:
    """Note a shift whose message is about to be sent, and which is forgotten if it has not begun in `seconds`."""
    row = shifts.insert().values(name=name, job_id=job_id, must_yield=False)
    database.write_one(row.values(since=database.now, expires_at=database.now + seconds))


def begin(database: Database, name: str, node: str, seconds: float) -> bool:
    """Claim a shift's row. Return False for a Celery message that came twice or too late."""
    unclaimed = shifts.update().where(shifts.c.name == name, shifts.c.node.is_(None))
    return bool(database.write_one(unclaimed.values(node=node, since=database.now, expires_at=database.now + seconds)))


def renew(database: Database, name: str, seconds: float) -> bool:
    """Renew a shift's row. Return False once it is asked to yield, or has been taken for dead."""
    this = shifts.update().where(shifts.c.name == name).values(expires_at=database.now + seconds)
    if database.write_one(this.where(~shifts.c.must_yield)):
        return True
    database.write_one(this)
    return False


def begin_again(database: Database, name: str) -> bool:
    """Answer a request to yield by counting as a new shift. Return False if the shift has been taken for dead."""
    return bool(
        database.write_one(shifts.update().where(shifts.c.name == name).values(must_yield=False, since=database.now))
    )


def ask_to_yield(database: Database, names: Sequence[str]) -> None:
    database.write_one(shifts.update().where(shifts.c.name.in_(names)).values(must_yield=True))


def end(database: Database, name: str) -> None:
    database.write_one(shifts.delete().where(shifts.c.name == name))


def end_frozen_clients(database: Database, seconds: float) -> int:
    """Cut off any of our processes that has kept a transaction waiting for `seconds`, and so may hold a job's lock.

    Postgres's own idle timeout misses a client that froze half-way through sending a statement.
    """
    if not database.is_remote:
        return 0
    with database.read() as connection:
        return connection.scalar(_END_FROZEN, {"seconds": seconds}) or 0

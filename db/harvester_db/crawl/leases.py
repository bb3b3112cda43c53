"""A lease is a shift's right to change a job. The queues it takes and the file it writes hang on it."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import POSTGRES_NOW, Database
from harvester_db.core.job_transaction import JOBS, JobTransaction, job_transaction, leased_transaction, read_job
from harvester_db.core.tables import files, jobs, leases, queues
from harvester_db.crawl import handovers
from harvester_db.errors import DatabaseError
from harvester_db.model import BROWSER_CHANNEL, Job, Lease

# Below this many pending URLs a job is not worth sharing out, and stays in one file.
SMALL_JOB = 64
_OVERDUE = 2.0

READY_QUEUES = (
    sa.select(queues.c.id)
    .where(queues.c.job_id == sa.bindparam("job"), queues.c.lease_id.is_(None))
    .where(queues.c.ready_at <= sa.bindparam("now"))
    .order_by(queues.c.ready_at)
)
_FIRST_READY = READY_QUEUES.with_only_columns(queues.c.ready_at).limit(1)
_FIRST_HANDED = handovers.handed(sa.bindparam("job", type_=sa.BigInteger), sa.bindparam("now")).limit(1)
_GUESTS = sa.select(handovers.GUESTS).select_from(jobs).where(jobs.c.id == sa.bindparam("job"))


class JobPoll(NamedTuple):
    job: Job
    waiting_for: float | None  # A queue has been ready and unleased for this many seconds.
    guests: int = 0  # So many of the job's leases take only the queues that are handed to the browser's workers.

    @property
    def has_room(self) -> bool:
        """Whether one more shift would help."""
        job = self.job
        if not job.wants_shifts or job.leases >= job.max_shifts:
            return False
        if job.leases == self.guests:
            return self.waiting_for is not None
        return job.pending >= SMALL_JOB and (job.active_queues > job.leases or (self.waiting_for or 0) > _OVERDUE)


def next_ready(database: Database, job_id: int) -> float | None:
    """Return when the first of the queues that nobody holds may be taken."""
    with database.read() as connection:
        ready_at: float | None = connection.scalar(_FIRST_READY, {"job": job_id, "now": math.inf})
    return ready_at


def poll(database: Database, held: Sequence[Lease]) -> dict[int, JobPoll]:
    """Read the jobs of these leases in one statement, by the lease's id. A lease that has ended is left out."""
    with database.read() as connection:
        ids = [lease.id for lease in held]
        given = {"leases": ids if database.is_remote else json.dumps(ids), "now": time.time()}
        rows = connection.execute(_of_leases(database.is_remote), given).all()
    by_id, polls = {lease.id: lease for lease in held}, {}
    for *job, free_for, handed_for, lease_id in rows:
        lease = by_id[lease_id]
        waits = (None if lease.is_guest else free_for, handed_for if lease.takes_handed else None)
        polls[lease_id] = JobPoll(Job._make(job), max((wait for wait in waits if wait is not None), default=None))
    return polls


@functools.cache
def _of_leases(postgres: bool) -> sa.Executable:
    now, held, q = POSTGRES_NOW if postgres else sa.bindparam("now", type_=sa.Double), leases.alias("held"), queues.c
    ready = sa.select(q.ready_at).where(q.job_id == jobs.c.id, q.lease_id.is_(None), q.ready_at <= now)
    waiting_for = now - ready.order_by(q.ready_at).limit(1).scalar_subquery()
    handed_for = now - handovers.handed(jobs.c.id, now).limit(1).scalar_subquery()
    query = JOBS.add_columns(now, waiting_for, handed_for, held.c.id).join_from(held, jobs, jobs.c.id == held.c.job_id)
    # An array makes one prepared statement serve for any number of leases.
    if postgres:
        return query.where(held.c.id == sa.any_(sa.bindparam("leases", type_=sa.ARRAY(sa.BigInteger))))
    return query.where(held.c.id.in_(sa.text("SELECT value FROM json_each(:leases)").columns(value=sa.Integer)))


def join(
    database: Database, job_id: int, shift: str, seconds: float, even_idle: bool = False, channels: Collection[str] = ()
) -> tuple[Lease, Job] | None:
    """Lease the job if it has room for another shift; or, with `even_idle`, if it has no shift at all.

    A shift whose worker has the browser's among its `channels` also joins for the queues that were handed over.
    """
    takes_handed = BROWSER_CHANNEL in channels

    def is_guest(job: Job) -> bool:
        return takes_handed and job.channel not in channels

    def may_join(connection: sa.Connection, job: Job) -> bool:
        if not job.wants_shifts or job.leases >= job.max_shifts:
            return False
        if takes_handed and connection.scalar(_FIRST_HANDED, {"job": job.id, "now": job.now}) is not None:
            return True
        return not is_guest(job) and (_poll(connection, job).has_room or (even_idle and not job.leases))

    with database.read() as connection:
        if not may_join(connection, read_job(connection, job_id)):
            return None
    with job_transaction(database, job_id) as transaction:
        if not may_join(transaction.connection, transaction.job):
            return None
        row = leases.insert().values(job_id=job_id, shift=shift, expires_at=transaction.now + seconds)
        row = row.values(is_guest=is_guest(transaction.job))
        lease_id = transaction.connection.execute(row.returning(leases.c.id)).scalar_one()
        transaction.set(seconds=transaction.elapsed, started_at=transaction.job.started_at or transaction.now)
        transaction.count(leases=1)
    return Lease(lease_id, job_id, takes_handed, is_guest(transaction.job)), transaction.job


def renew(database: Database, shift: str, seconds: float) -> int:
    """Extend all of a shift's leases. It takes no job's lock, so a slow commit cannot cost a shift its lease."""
    return database.write_one(leases.update().where(leases.c.shift == shift).values(expires_at=database.now + seconds))


@contextlib.contextmanager
def renewed(database: Database, shift: str, seconds: float) -> Iterator[None]:
    """Keep renewing the shift's leases from a thread, while the block runs."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(seconds / 4):
            with contextlib.suppress(DatabaseError):
                renew(database, shift, seconds)

    if math.isfinite(seconds):
        threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def held(database: Database) -> list[int]:
    """Return the jobs that have a lease."""
    return database.scalars(sa.select(leases.c.job_id).distinct())


def leave(database: Database, lease: Lease) -> None:
    with leased_transaction(database, lease) as transaction:
        end(transaction, leases.c.id == lease.id)


def expired(database: Database) -> list[int]:
    """Return the jobs that have a lease which was not renewed in time."""
    return database.scalars(sa.select(leases.c.job_id).where(leases.c.expires_at < database.now).distinct())


def expire(database: Database, job_id: int, lock_timeout: float) -> int:
    with job_transaction(database, job_id, lock_timeout) as transaction:
        return end(transaction, leases.c.expires_at < transaction.now)


def held_by(database: Database, shift: str) -> list[int]:
    return database.scalars(sa.select(leases.c.job_id).where(leases.c.shift == shift))


def revoke(database: Database, job_id: int, shift: str | None = None) -> None:
    """End the lease of a shift that is known to be dead; with none named, every lease on the job."""
    with job_transaction(database, job_id) as transaction:
        end(transaction, sa.true() if shift is None else leases.c.shift == shift)


def end(transaction: JobTransaction, which: sa.ColumnElement[bool]) -> int:
    """Free the queues of these leases, and leave their unstored files to recovery."""
    connection = transaction.connection
    ended = connection.scalars(
        leases.delete().where(leases.c.job_id == transaction.job_id, which).returning(leases.c.id)
    ).all()
    if ended:
        transaction.save_queues()
        connection.execute(queues.update().where(queues.c.lease_id.in_(ended)).values(lease_id=None))
        theirs = files.update().where(files.c.job_id == transaction.job_id, files.c.lease_id.in_(ended))
        connection.execute(theirs.values(lease_id=None, orphaned_at=transaction.now))
        transaction.count(leases=-len(ended))
    return len(ended)


def _poll(connection: sa.Connection, job: Job) -> JobPoll:
    ready_at = connection.scalar(_FIRST_READY, {"job": job.id, "now": job.now})
    guests = connection.execute(_GUESTS, {"job": job.id}).scalar_one() if job.leases else 0
    return JobPoll(job, None if ready_at is None else job.now - ready_at, guests)

"""A lease is a shift's right to change a job. The queues it takes and the file it writes hang on it."""

from __future__ import annotations

import contextlib
import math
import threading
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.job_transaction import Change, changing, changing_under, read_job
from harvester_db.core.tables import files, leases, queues
from harvester_db.errors import DatabaseError
from harvester_db.model import Job, Lease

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
_HELD = sa.select(leases.c.id).where(leases.c.id == sa.bindparam("lease"))


class Prospect(NamedTuple):
    job: Job
    waiting_for: float | None  # A queue has been ready and unleased for this many seconds.

    @property
    def has_room(self) -> bool:
        """Whether one more shift would help."""
        job = self.job
        if not job.wants_shifts or job.leases >= job.max_shifts:
            return False
        if not job.leases:
            return self.waiting_for is not None
        return job.pending >= SMALL_JOB and (job.active_queues > job.leases or (self.waiting_for or 0) > _OVERDUE)


def prospect(database: Database, job_id: int) -> Prospect:
    with database.read() as connection:
        return _prospect(connection, read_job(connection, job_id))


def next_ready(database: Database, job_id: int) -> float | None:
    """Return when the first of the queues that nobody holds may be taken."""
    with database.read() as connection:
        ready_at: float | None = connection.scalar(_FIRST_READY, {"job": job_id, "now": math.inf})
    return ready_at


def is_held(database: Database, lease: Lease) -> bool:
    with database.read() as connection:
        return connection.scalar(_HELD, {"lease": lease.id}) is not None


def join(
    database: Database, job_id: int, shift: str, seconds: float, even_idle: bool = False
) -> tuple[Lease, Job] | None:
    """Lease the job if it has room for another shift; or, with `even_idle`, if it has no shift at all."""

    def may_join(found: Prospect) -> bool:
        return found.has_room or (even_idle and found.job.wants_shifts and not found.job.leases)

    if not may_join(prospect(database, job_id)):
        return None
    with changing(database, job_id) as change:
        if not may_join(_prospect(change.connection, change.job)):
            return None
        row = leases.insert().values(job_id=job_id, shift=shift, expires_at=change.now + seconds)
        lease_id = change.connection.execute(row.returning(leases.c.id)).scalar_one()
        change.set(seconds=change.elapsed, started_at=change.job.started_at or change.now)
        change.count(leases=1)
    return Lease(lease_id, job_id), change.job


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
    with changing_under(database, lease) as change:
        end(change, leases.c.id == lease.id)


def expired(database: Database) -> list[int]:
    """Return the jobs that have a lease which was not renewed in time."""
    return database.scalars(sa.select(leases.c.job_id).where(leases.c.expires_at < database.now).distinct())


def expire(database: Database, job_id: int, patience: float) -> int:
    with changing(database, job_id, patience) as change:
        return end(change, leases.c.expires_at < change.now)


def held_by(database: Database, shift: str) -> list[int]:
    return database.scalars(sa.select(leases.c.job_id).where(leases.c.shift == shift))


def revoke(database: Database, job_id: int, shift: str | None = None) -> None:
    """End the lease of a shift that is known to be dead; with none named, every lease on the job."""
    with changing(database, job_id) as change:
        end(change, sa.true() if shift is None else leases.c.shift == shift)


def end(change: Change, which: sa.ColumnElement[bool]) -> int:
    """Free the queues of these leases, and leave their unstored files to recovery."""
    connection = change.connection
    ended = connection.scalars(
        leases.delete().where(leases.c.job_id == change.job_id, which).returning(leases.c.id)
    ).all()
    if ended:
        change.save_queues()
        connection.execute(queues.update().where(queues.c.lease_id.in_(ended)).values(lease_id=None))
        theirs = files.update().where(files.c.job_id == change.job_id, files.c.lease_id.in_(ended))
        connection.execute(theirs.values(lease_id=None, orphaned_at=change.now))
        change.count(leases=-len(ended))
    return len(ended)


def _prospect(connection: sa.Connection, job: Job) -> Prospect:
    ready_at = connection.scalar(_FIRST_READY, {"job": job.id, "now": job.now})
    return Prospect(job, None if ready_at is None else job.now - ready_at)

"""A transaction that changes one job. It holds the job's lock, and keeps the job's counters true to its queues."""

from __future__ import annotations

import contextlib
import operator
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import POSTGRES_NOW, Database
from harvester_db.core.tables import edits, jobs, leases, queues
from harvester_db.errors import LeaseLost, NoSuchJob
from harvester_db.model import Job, Lease, UrlEvent, Usage
from harvester_db.model.url_states import FAILED, PARKED, PENDING, REMOVED, TRAPPED, UrlState, state_after

_TICK = 0.00001  # This is large enough to survive in a double, so that each change is logged after the last.

_LEASES = sa.select(sa.func.count()).where(leases.c.job_id == jobs.c.id).scalar_subquery()
# A caller adds the last column of a Job, which is the time.
JOBS = bulk.select(jobs, [name for name in Job._fields if name != "now"], leases=_LEASES)
UNFINISHED = sa.text("jobs.state <> 'finished'")  # Only a literal lets the partial index be used.
_JOB = JOBS.where(jobs.c.id == sa.bindparam("job"))
_LOCK = sa.select(jobs.c.id).where(jobs.c.id == sa.bindparam("job")).with_for_update(key_share=True)
_ALLOWANCE = sa.select(leases.c.allowance).where(leases.c.id == sa.bindparam("lease"))
_SAVE_JOB = jobs.update().where(jobs.c.id == sa.bindparam("job"))
_JOB_AND_NOW = _JOB.add_columns(POSTGRES_NOW)


@dataclass(slots=True)
class QueueRow:
    """A queue's row, which a JobTransaction saves if it has been altered."""

    lease_id: int | None
    wanted_by: int | None
    ready_at: float | None
    stop_reason: str | None
    accepted: int
    pending: int
    parked: int
    trapped: int
    removed: int
    refused: int
    surplus: int
    surplus_priority: int | None
    objects: int
    bytes: int
    ok_objects: int
    ok_bytes: int
    id: int
    name: str
    carried_objects: int
    carried_bytes: int

    @property
    def fetchable(self) -> int:
        return 0 if self.stop_reason else self.pending + self.surplus

    def add(self, usage: Usage) -> None:
        self.objects += usage.objects
        self.bytes += usage.bytes
        self.ok_objects += usage.ok_objects
        self.ok_bytes += usage.ok_bytes


_QUEUE_COLUMNS = [column.name for column in fields(QueueRow)]
_ALTERABLE = [name for name in _QUEUE_COLUMNS if name not in ("id", "name", "carried_objects", "carried_bytes")]
_queue_values = operator.attrgetter(*_ALTERABLE, "id")


def read_job(connection: sa.Connection, job_id: int) -> Job:
    remote = bulk.is_postgres(connection)
    row = connection.execute(_JOB_AND_NOW if remote else _JOB, {"job": job_id}).first()
    if row is None:
        raise NoSuchJob(f"there is no job {job_id}")
    return Job._make(row if remote else (*row, time.time()))


class JobTransaction:
    """Takes a job's lock, and gathers the changes to the rows of the job and its queues until `save`."""

    def __init__(self, connection: sa.Connection, job_id: int) -> None:
        self.connection, self.job_id = connection, job_id
        if bulk.is_postgres(connection):
            # Locked first and read afterwards: a statement that waits for a lock sees other tables as they were.
            connection.execute(_LOCK, {"job": job_id})
        self.job = read_job(connection, job_id)
        self.now = self.job.now
        self.logged_at = max(self.now, self.job.touched_at + _TICK)
        self.elapsed = self.job.elapsed
        self.allowance = 0
        self._changed: set[str] = set()
        self.set(touched_at=self.logged_at)
        self._queues: dict[int, QueueRow] = {}
        self._saved: dict[int, QueueRow] = {}

    def set(self, **values: Any) -> None:
        self.job = self.job._replace(**values)
        self._changed.update(values)

    def count(self, **amounts: int) -> None:
        self.set(**{name: getattr(self.job, name) + amount for name, amount in amounts.items()})

    def note(self, text: str) -> None:
        """Add a line to the log of what operators did to the job."""
        self.connection.execute(edits.insert().values(job_id=self.job_id, at=self.now, text=text))

    def queues(self, ids: Iterable[int]) -> dict[int, QueueRow]:
        """Return rows to change in place. The result holds these, and any that were asked for earlier."""
        self._load("id", [queue_id for queue_id in set(ids) if queue_id not in self._queues])
        return self._queues

    def queues_named(self, names: Iterable[str]) -> dict[str, QueueRow]:
        """Return rows by name as `queues` does by id, and create those that are missing."""
        wanted = dict.fromkeys(names)
        found = {queue.name: queue for queue in self._queues.values()}
        found |= {queue.name: queue for queue in self._load("name", [name for name in wanted if name not in found])}
        missing = [name for name in wanted if name not in found]
        bulk.insert(self.connection, queues, ("job_id", "name"), [(self.job_id, name) for name in missing])
        return found | {queue.name: queue for queue in self._load("name", missing)}

    def move_url(
        self, queue: QueueRow, state: str | None, event: UrlEvent, amount: int = 1, into: QueueRow | None = None
    ) -> UrlState:
        """Return the state that `event` leads to, for the caller to store, and count `amount` URLs as moved to it.

        `into` is their new queue, if they change queues too.
        """
        after = state_after(state, event)
        if after != state:
            if state:
                self._count_urls(queue, state, -amount)
            self._count_urls(into or queue, after, amount)
        return after

    def _count_urls(self, queue: QueueRow, state: str, amount: int) -> None:
        if state == PENDING:
            queue.pending += amount
            if amount > 0:
                self.make_ready(queue)
        elif state == PARKED:
            queue.parked += amount
        elif state == TRAPPED:
            queue.trapped += amount
        elif state == REMOVED:
            queue.removed += amount
        elif state == FAILED:
            self.count(failed=amount)

    def make_ready(self, queue: QueueRow) -> None:
        if queue.ready_at is None or queue.ready_at > self.now:
            queue.ready_at = self.now

    def save_queues(self) -> None:
        changed, pending, active, begun = [], 0, 0, 0
        for queue in self._queues.values():
            if not queue.fetchable:
                queue.ready_at = None
            if queue != (saved := self._saved[queue.id]):
                changed.append(_queue_values(queue))
                pending += queue.fetchable - saved.fetchable
                active += _change_in_nonzero(saved.fetchable, queue.fetchable)
                begun += _change_in_nonzero(saved.accepted, queue.accepted)
        bulk.update(self.connection, queues, _ALTERABLE, changed)
        self.count(pending=pending, active_queues=active, domains=begun)
        self._queues, self._saved = {}, {}

    def save(self) -> None:
        self.save_queues()
        values = {name: getattr(self.job, name) for name in self._changed if name in jobs.c}
        self.connection.execute(_SAVE_JOB, {"job": self.job_id, **values})

    def _load(self, by: str, values: list[Any]) -> list[QueueRow]:
        loaded = []
        for row in bulk.select_among(self.connection, queues, _QUEUE_COLUMNS, self.job_id, by, values):
            loaded.append(queue := QueueRow(*row))  # The columns are the fields of QueueRow.
            self._queues[queue.id], self._saved[queue.id] = queue, QueueRow(*row)
        return loaded


def _change_in_nonzero(before: int, after: int) -> int:
    """Return how one queue's counter changes the number of queues in which that counter is not zero."""
    if after and not before:
        return 1
    return -1 if before and not after else 0


@contextlib.contextmanager
def job_transaction(database: Database, job_id: int, lock_timeout: float | None = None) -> Iterator[JobTransaction]:
    """Lock a job. `lock_timeout` is how many seconds to wait, since a frozen shift may hold the lock."""
    with database.write() as connection:
        if lock_timeout is not None and database.is_remote:
            connection.execute(sa.select(sa.func.set_config("lock_timeout", f"{lock_timeout * 1000:.0f}", True)))
        transaction = JobTransaction(connection, job_id)
        yield transaction
        transaction.save()


@contextlib.contextmanager
def leased_transaction(database: Database, lease: Lease) -> Iterator[JobTransaction]:
    """Open a shift's transaction. Leases end under the job's lock, so one that is there now lasts to the commit."""
    with job_transaction(database, lease.job_id) as transaction:
        allowance = transaction.connection.scalar(_ALLOWANCE, {"lease": lease.id})
        if allowance is None:
            raise LeaseLost(f"the lease on job {lease.job_id} was taken back")
        transaction.allowance = allowance
        # Only a living shift moves the job's clock, so the time after a crash is not counted.
        transaction.set(seconds=transaction.elapsed)
        yield transaction


def with_patches(job_id: int) -> sa.Select[int]:
    """Select the ids of a job and its patches."""
    member = jobs.alias("member").c
    return sa.select(member.id).where((member.id == job_id) | (member.patch_of == job_id))

"""A shift on a fleet: the engine on Postgres and Redis, with a heartbeat."""

from __future__ import annotations

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harvester import environment
from harvester.engine.shift import Shift
from harvester.engine.state.connections import Sockets
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import StorageError
from harvester.policy.scheduling.lease_policy import MAX_JOBS
from harvester.system.memory import garbage_collected
from harvester_db.core.database import Database
from harvester_db.crawl import leases
from harvester_db.errors import DatabaseError
from harvester_db.planning import shifts
from harvester_workers.locks import RedisLocks
from harvester_workers.service import disk_name

log = logging.getLogger(__name__)

_SHIFT_SECONDS = 2 * 3600.0
_GRACE = 2.0
_LINGER = 15.0  # This outlasts the default wait for a retry, which then goes into the same file.
_UNSERVED_FOR = 1.5  # A job must wait this long, so that a free process gets the first chance at it.
_HUNG_AFTER = 600.0
_MAKE_WAY_EVERY = 30.0  # The scheduler may ask again at once, if it wants the process itself to go.


@garbage_collected()
def work_shift(
    name: str, job_id: int, node: str, channels: Sequence[str], is_ending: Callable[[], bool]
) -> dict[str, Any]:
    """Claim a shift and crawl until it ends. Return the outcome, which Flower shows."""
    with contextlib.closing(environment.database("shift")) as database:
        try:
            if is_ending() or not shifts.begin(database, name, node, environment.lease_seconds()):
                return {"job": job_id, "outcome": "ignored"}
        except DatabaseError as error:
            return {"job": job_id, "outcome": "failed", "error": str(error)}
        task = _ShiftTask(database, name, job_id, channels, is_ending)
        log.info("a shift begins", extra={"shift": name, "job": job_id})
        try:
            outcome = {"job": job_id, "outcome": task.run()}
        except (DatabaseError, StorageError) as error:
            log.warning("a shift failed: %s", error, extra={"shift": name, "job": job_id})
            outcome = {"job": job_id, "outcome": "failed", "error": str(error)}
        finally:
            # If the database is down, the leases and the shift's row expire by themselves.
            with contextlib.suppress(DatabaseError):
                for held in leases.held_by(database, name):
                    leases.revoke(database, held, name)
                shifts.end(database, name)
    outcome["captured"] = {f"job {job}": count for job, count in task.captured.items()}
    log.info("a shift has ended", extra={"shift": name, **outcome})
    return outcome


class _ShiftTask:
    """Runs the engine for one Celery task, renews its leases and locks, and decides when it must end."""

    def __init__(
        self, database: Database, name: str, job_id: int, channels: Sequence[str], is_ending: Callable[[], bool]
    ) -> None:
        self.captured: dict[int, int] = {}
        self._database, self._name, self._channels, self._is_ending = database, name, channels, is_ending
        self._first_job: int | None = job_id
        self._seconds = environment.lease_seconds()
        self._seen_at = time.monotonic()
        self._ends_at = self._seen_at + _SHIFT_SECONDS
        self._sockets = Sockets()
        self._must_make_way, self._made_way_at = False, -math.inf
        self._why_ending: str | None = None

    def run(self) -> str:
        folder = environment.work_folder()
        with contextlib.closing(RedisLocks(environment.redis_url(), self._seconds)) as locks, self._heartbeat(locks):
            self._env = WorkerEnv(
                database=self._database,
                locks=locks,
                storage=environment.storage(),
                folder=folder,
                disk=disk_name(folder),
                networks=environment.networks(),
                stores_files=False,
                min_free_disk=environment.min_free_disk(),
                lease_seconds=self._seconds,
                linger=_LINGER,
                channels=self._channels,
                sockets=self._sockets,
            )
            self._shift = Shift(self._env, self._name)
            self.captured = self._shift.captured
            self._shift.run(self._find_jobs, self._grace)
        return self._why_ending or "done"

    def _find_jobs(self) -> list[int]:
        first, self._first_job = self._first_job, None
        return (
            [first] if first else self._env.run_query(shifts.unserved_jobs, self._channels, _UNSERVED_FOR, 2 * MAX_JOBS)
        )

    def _grace(self) -> float | None:
        self._seen_at = time.monotonic()
        if self._is_ending():
            self._why_ending = "stopped"
        elif self._seen_at > self._ends_at and (self._sockets.long_since or math.inf) > self._ends_at:
            # The long transfers that were under way when the time ran out have been waited for.
            self._why_ending = self._why_ending or "time is up"
        elif self._must_make_way:
            self._must_make_way = False
            self._shift.make_way()
        return None if self._why_ending is None else _GRACE

    @contextlib.contextmanager
    def _heartbeat(self, locks: RedisLocks) -> Iterator[None]:
        """Renew the locks and the leases, each on a thread, so that no large page or hung server costs a lease."""
        stopping = threading.Event()

        def beat(renew: Callable[[], None]) -> None:
            while not stopping.wait(min(self._seconds / 4, 2.0)):
                # A shift that has hung must lose its queues like one that has died.
                if time.monotonic() - self._seen_at < _HUNG_AFTER:
                    renew()

        with contextlib.closing(environment.database("heartbeat")) as database:
            renewers = (locks.renew, lambda: self._renew(database))
            threads = [threading.Thread(target=beat, args=(renew,), daemon=True) for renew in renewers]
            for thread in threads:
                thread.start()
            try:
                yield
            finally:
                stopping.set()
                for thread in threads:
                    thread.join()

    def _renew(self, database: Database) -> None:
        try:
            leases.renew(database, self._name, self._seconds)
            if not shifts.renew(database, self._name, self._seconds):
                self._yield(database)
        except DatabaseError as error:
            log.debug("the leases were not renewed: %s", error)

    def _yield(self, database: Database) -> None:
        """A shift with long transfers makes way for other jobs without ending, or a large file might never arrive."""
        has_long_transfers = bool(self._sockets.long)
        if has_long_transfers and time.monotonic() - self._made_way_at < _MAKE_WAY_EVERY:
            return
        if has_long_transfers and shifts.begin_again(database, self._name):
            self._must_make_way, self._made_way_at = True, time.monotonic()
        else:
            self._why_ending = self._why_ending or "yielded"

"""Runs a local job to its end."""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import wait

from harvester.engine.state.locks import LocalLocks
from harvester.errors import HarvesterError
from harvester.local.worker import BUSY, LocalWorker, WorkerConfig
from harvester.local.workspace import Workspace
from harvester.planning.jobs.lifecycle import limits_of, reason_to_end
from harvester.planning.jobs.restraints import lift_ended
from harvester.policy.scheduling import local_workers
from harvester.system import interrupts
from harvester_db.crawl import leases
from harvester_db.errors import DatabaseError
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs

log = logging.getLogger(__name__)

_TICK = 0.5
_TO_SETTLE = 3.0  # A new worker needs this long to start and take its share.
_MAX_DEATHS = 5  # Only deaths within _DEATH_WINDOW seconds count.
_DEATH_WINDOW = 600.0


class Supervisor:
    """Starts a job's workers, relays their logs, replaces those that die, and recovers their files."""

    def __init__(self, workspace: Workspace, config: WorkerConfig, watch: Callable[[Job], None]) -> None:
        self.interrupted = False
        self.error: BaseException | None = None
        self._workspace, self._config, self._watch = workspace, config, watch
        self._workers: list[LocalWorker] = []
        self._names = (f"worker-{number}" for number in itertools.count(1))
        self._deaths: list[float] = []
        self._added_at = -math.inf

    def run(self) -> None:
        """Return when the job is finished or paused, or `interrupted` or `error` is set. A second Ctrl-C raises."""
        database, job_id = self._workspace.database, self._config.job_id
        try:
            LocalLocks.create(self._workspace.locks)
            while not (self.interrupted or self.error):
                self._work()
                leases.revoke(database, job_id)
                self._workspace.recover()
                lift_ended(database)
                limits = limits_of(database, job_id)
                # The job still runs only if URLs were queued again: those of a missing file, or of an ended block.
                if jobs.finish(database, job_id, partial(reason_to_end, limits=limits)).state != JobState.RUNNING:
                    break
        except (HarvesterError, DatabaseError) as error:
            self.error = self.error or error
        finally:
            self._stop_all()
            self._workspace.locks.unlink(missing_ok=True)

    def _work(self) -> None:
        wanted = self._config.workers
        while self._workers or wanted:
            try:
                while wanted:
                    wanted -= 1
                    with interrupts.deferred():
                        self._start()
                self._listen()
            except KeyboardInterrupt:
                if self.interrupted:
                    raise
                log.warning("stopping; press Ctrl-C again to stop at once")
                self.interrupted, wanted = True, 0
                self._stop_all()
            except BaseException as error:  # The progress callback or the database has failed.
                self.error, wanted = self.error or error, 0
                self._stop_all()

    def _start(self) -> None:
        as_thread = self._config.workers == 1 and not self._workers  # A thread costs least, while there is only one.
        if not as_thread:
            self._workspace.database.close()  # No connection may cross a fork.
        self._workers.append(LocalWorker(self._config, next(self._names), self._workspace if as_thread else None))

    def _add_worker_if_of_use(self) -> None:
        running, now = len(self._workers), time.monotonic()
        if self.interrupted or self.error or running >= self._config.most_workers or now - self._added_at < _TO_SETTLE:
            return
        if local_workers.has_work_for_another(jobs.get(self._workspace.database, self._config.job_id), running):
            self._added_at = now
            self._start()

    def _stop_all(self) -> None:
        for worker in self._workers:
            worker.stop()

    def _listen(self) -> None:
        until = time.monotonic() + _TICK
        while self._workers and (left := until - time.monotonic()) > 0:
            ready = wait([worker.messages for worker in self._workers], left)
            with interrupts.deferred():
                for worker in [worker for worker in self._workers if worker.messages in ready]:
                    self._read_messages(worker)
        if self.interrupted or self.error:
            self._stop_all()  # A worker that had only just been forked may have missed the first signal.
        if not self.error:
            with interrupts.deferred():
                self._watch(jobs.get(self._workspace.database, self._config.job_id))

    def _read_messages(self, worker: LocalWorker) -> None:
        try:
            message = worker.messages.recv()
        except (EOFError, OSError):
            self._remove(worker)
            self._replace(worker)
            return
        if isinstance(message, logging.LogRecord):
            logging.getLogger(message.name).handle(message)
        elif message == BUSY:
            self._add_worker_if_of_use()
        elif message is None:
            self._remove(worker)
        else:
            self.error = self.error or message
            self._stop_all()

    def _remove(self, worker: LocalWorker) -> None:
        self._workers.remove(worker)
        worker.join()

    def _replace(self, worker: LocalWorker) -> None:
        if self.interrupted or self.error:
            return
        now, politeness = time.monotonic(), self._config.template.politeness
        self._deaths = [*(moment for moment in self._deaths if now - moment < _DEATH_WINDOW), now]
        if len(self._deaths) > _MAX_DEATHS:
            raise HarvesterError("the workers keep dying; the system's log may say why, such as too little memory")
        log.warning("a worker died, and another takes its place")
        with contextlib.closing(LocalLocks(self._workspace.locks)) as locks:
            locks.free_slots_of(worker.process_id, max(politeness.min_delay, politeness.delay or 0))
        leases.revoke(self._workspace.database, self._config.job_id, worker.name)
        self._workspace.recover()
        self._start()

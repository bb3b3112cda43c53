"""`harvester worker`: keeps a Celery pool at the size that the scheduler asks for, and stores its files."""

from __future__ import annotations

import contextlib
import gc
import logging
import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from harvester import environment
from harvester.archive import mounts, recovery
from harvester.archive.writer import OPEN_SUFFIX
from harvester.errors import HarvesterError, InputError
from harvester.postcrawl.closing.closer import Closer
from harvester.postcrawl.qa.checker import Checker
from harvester.system.disk import check_free_space, storage_errors, try_lock
from harvester.system.memory import untune_gc
from harvester_db.model import BROWSER_CHANNEL
from harvester_db.planning import nodes, shifts
from harvester_workers import monitoring, text_task
from harvester_workers.service import RetriedActivity, Stop, disk_name, heartbeat_timeout, node_name, wait_for_database

log = logging.getLogger(__name__)

_TICK = 0.5
_SHRINK_AFTER = 5.0
_SEARCH_FOLDER_EVERY = 2.0
_LONGEST_RETRY = 30.0
_STOP_TIMEOUT = 30.0
_IDLE_STOP_TIMEOUT = 4.0


def _servable(channels: Sequence[str]) -> list[str]:
    """Return the channels that this worker can serve. Without Chromium, it leaves the browser's jobs to others."""
    if BROWSER_CHANNEL in channels:
        from harvester.browser import setup

        try:
            setup.ensure()
        except InputError as error:
            cause = f"this worker cannot serve the channel {BROWSER_CHANNEL}: {error}"
            if not (channels := [name for name in channels if name != BROWSER_CHANNEL]):
                raise InputError(cause) from None
            log.warning("%s", cause)
    return list(channels)


class WorkerSupervisor:
    """The parent process of a worker. It signs in, sizes the Celery pool, closes jobs and stores sealed files."""

    def __init__(self, channels: Sequence[str], fewest: int, most: int, log_format: str) -> None:
        self.name = node_name(nodes.WORKER)
        self._node = nodes.Node(self.name, nodes.WORKER, _servable(channels), fewest=fewest, most=most)
        self._log_format = log_format
        # These are read now, so that a bad setting stops the command and not each shift.
        environment.redis_url()
        environment.networks()
        environment.checks_replay()
        self._database, self._storage = environment.database("worker"), environment.storage()
        self._folder, self._min_free = environment.work_folder(), environment.min_free_disk()
        self._grace, self._heartbeat_timeout = environment.grace_seconds(), heartbeat_timeout()
        self._signing_in = RetriedActivity("signing in")
        self._disk = RetriedActivity("fetching")
        self._storing = RetriedActivity("storing files")
        self._processes, self._needed_at = fewest, 0.0
        self._folder_searched_at = -math.inf
        self._pool: subprocess.Popen[bytes] | None = None
        self._redis = monitoring.RedisWatch()

    def run(self, metrics: tuple[str, int] | None) -> None:
        untune_gc()
        stop, stopping, pool_stopped = Stop(), threading.Event(), threading.Event()
        disk_name(self._folder)
        if metrics:
            monitoring.serve(metrics, self._problems, self._gauges)
        wait_for_database(self._database, stop)
        if not stop.is_set:
            mounts.prepare(self._database, self._storage)
        log.info("the worker serves %s", ", ".join(self._node.channels), extra={"folder": str(self._folder)})
        storer = threading.Thread(target=self._store_until, args=(pool_stopped,), daemon=True)
        storer.start()
        threading.Thread(target=self._close_jobs, args=(stop,), daemon=True).start()
        checker = threading.Thread(target=Checker(self._database, self._storage).run, args=(stopping,), daemon=True)
        checker.start()
        extracting = (self._database, self.name, self._log_format, stopping)
        threading.Thread(target=text_task.serve_when_due, args=extracting, daemon=True).start()
        try:
            while not stop.is_set:
                self._tick()
                stop.wait(_TICK)
            log.info("the worker is stopping")
        finally:
            self._node = self._node._replace(problem="it is stopping")
            stopping.set()
            self._stop_pool()
        checker.join(_IDLE_STOP_TIMEOUT)
        pool_stopped.set()
        while storer.is_alive():
            self._sign_in()
            storer.join(_TICK)
        with self._signing_in.attempt():
            nodes.sign_out(self._database, self.name)
        if self._storing.cause and self._unstored():
            raise HarvesterError(f"files remain in {self._folder} for the next worker there: {self._storing.cause}")

    def _tick(self) -> None:
        with self._disk.attempt():
            self._node = self._node._replace(disk=disk_name(self._folder))
            check_free_space(self._folder, self._min_free)
        problem = self._disk.cause or self._redis.problem
        self._node = self._node._replace(problem=problem, storing_problem=self._storing.cause)
        target = self._sign_in()
        wanted = 0 if self._disk.cause else self._processes if target is None else max(target, self._node.fewest)
        now = time.monotonic()
        if wanted >= self._processes:
            self._needed_at = now
        if wanted != self._processes and (
            wanted > self._processes or self._disk.cause or now - self._needed_at > _SHRINK_AFTER
        ):
            log.info("the pool goes from %d to %d processes", self._processes, wanted, extra={"processes": wanted})
            self._processes = wanted
        if self._pool is None or self._pool.poll() is not None:
            self._start_pool()
        assert self._pool
        assert self._pool.stdin
        with contextlib.suppress(OSError):
            os.write(self._pool.stdin.fileno(), b"%d\n" % self._processes)

    def _sign_in(self) -> int | None:
        with self._signing_in.attempt():
            return nodes.sign_in(self._database, self._node, self._heartbeat_timeout)
        return None

    def _start_pool(self) -> None:
        if self._pool:
            log.warning("the Celery process ended with status %s, and is started again", self._pool.returncode)
            time.sleep(1)
        arguments = [self.name, self._log_format, str(max(self._processes, 1)), *self._node.channels]
        command = [sys.executable, "-P", "-m", "harvester_workers.pool"]  # -P keeps the current folder off the path.
        self._pool = subprocess.Popen([*command, *arguments], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
        assert self._pool.stdin
        os.set_blocking(self._pool.stdin.fileno(), False)

    def _stop_pool(self) -> None:
        if not self._pool:
            return
        self._pool.terminate()
        deadline = time.monotonic() + _STOP_TIMEOUT
        while self._pool.poll() is None:
            self._sign_in()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._pool.wait(_TICK)
            # With no shift left the pool holds nothing, and Celery would wait for a Redis that hangs.
            with self._signing_in.attempt():
                if all(shift.node != self.name for shift in shifts.current(self._database)):
                    deadline = min(deadline, time.monotonic() + _IDLE_STOP_TIMEOUT)
            if time.monotonic() > deadline:
                self._pool.kill()

    def _store_until(self, pool_stopped: threading.Event) -> None:
        wait, is_last = 0.0, False
        while not is_last:
            is_last = pool_stopped.wait(wait)
            with self._storing.attempt():
                self._store_files(wait_for_others=is_last)
            wait = min(2 * max(wait, _TICK), _LONGEST_RETRY) if self._storing.cause else _TICK / 2

    def _close_jobs(self, stop: Stop) -> None:
        """Close finished jobs. This has its own thread, since a large job's log takes minutes."""
        closing = RetriedActivity("closing jobs")
        while not stop.wait(_LONGEST_RETRY / 10 if closing.cause else _TICK / 4):
            with closing.attempt():
                if not self._disk.cause:
                    mounts.check(self._database, self._storage)
                    disk, lease_seconds = disk_name(self._folder), environment.lease_seconds()
                    if Closer(self._database, self._storage, self._folder, disk, lease_seconds).close_all():
                        gc.collect()  # A large job leaves old objects, which the collector seldom visits.

    def _store_files(self, wait_for_others: bool) -> None:
        disk = disk_name(self._folder)
        mounts.check(self._database, self._storage)
        with storage_errors(self._folder), (self._folder / recovery.LOCK).open("ab") as lock:
            for tries_left in reversed(range(50 if wait_for_others else 1)):
                if try_lock(lock):
                    self._recover(disk, is_last=wait_for_others)
                    break
                time.sleep(0.1 if tries_left else 0)
        recovery.write_off(self._database, self._storage, self._grace)

    def _recover(self, disk: str, is_last: bool) -> None:
        only_orphans = not is_last and time.monotonic() - self._folder_searched_at < _SEARCH_FOLDER_EVERY
        recovery.recover(self._database, self._storage, self._folder, disk, only_orphans)
        if not only_orphans:
            self._folder_searched_at = time.monotonic()

    def _unstored(self) -> int:
        return sum(1 for _ in self._folder.glob(f"*{OPEN_SUFFIX}"))

    def _problems(self) -> list[str]:
        causes = [activity.cause for activity in (self._signing_in, self._disk, self._storing)]
        causes.append(monitoring.redis_problem())
        if self._pool is None or self._pool.returncode is not None:
            causes.append("the Celery process is not running")
        return [cause for cause in causes if cause]

    def _gauges(self) -> list[monitoring.Gauge]:
        return [
            monitoring.Gauge("worker_processes", "The size of the pool.", self._processes),
            monitoring.Gauge("worker_paused", "1 while its disk is too full.", bool(self._disk.cause)),
            monitoring.Gauge("worker_unstored_files", "Open or waiting to be stored.", self._unstored()),
            monitoring.Gauge("worker_storing_fails", "1 while files cannot be stored.", bool(self._storing.cause)),
        ]

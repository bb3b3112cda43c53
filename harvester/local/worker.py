"""Runs a worker of a local crawl, as a thread or as a process of its own."""

from __future__ import annotations

import contextlib
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path

import gevent

from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import HarvesterError, Notice
from harvester.fetch.resolver import Lookup, system_lookup
from harvester.local.workspace import DISK, Workspace
from harvester.planning.jobs.lifecycle import limits_of, reason_to_end
from harvester.policy.scheduling import local_workers
from harvester.system.memory import tune_gc
from harvester.template.model import Template
from harvester.urls.address_guard import Network
from harvester_db.errors import DatabaseError
from harvester_db.planning import jobs

log = logging.getLogger(__name__)

STOP_GRACE = 2.0  # Fetches in flight get this many seconds to finish when a worker is stopped.
BUSY = "busy"  # A worker says this when it has been short of processor time.
_IDLE_SLEEP = 0.05
_LOAD_WINDOW = 1.5


@dataclass(frozen=True)
class WorkerConfig:
    """Holds all that a local worker needs to crawl one job. It is pickled for a spawned process."""

    folder: Path
    job_id: int
    template: Template
    workers: int = 1  # This many are started at once.
    most_workers: int = 1
    networks: Sequence[Network] = ()
    lookup: Lookup = system_lookup
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


class LocalWorker:
    """Starts a worker. The pipe `messages` gives its log records, BUSY, any error that ended it, and lastly None."""

    def __init__(self, config: WorkerConfig, name: str, workspace: Workspace | None) -> None:
        """Given the open workspace, run as a thread, which shares its connections and compiled statements."""
        self.name = name
        self.messages, sending_end = multiprocessing.Pipe(duplex=False)
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        self._process: multiprocessing.process.BaseProcess | None = None
        if workspace:
            self._thread = threading.Thread(
                target=_run, args=(config, workspace, name, self._stop.is_set, sending_end), daemon=True
            )
            self._thread.start()
            return
        # Forking saves each worker the imports, but is safe only while no other thread runs.
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        context = multiprocessing.get_context("fork") if can_fork else multiprocessing.get_context("spawn")
        arguments = (config, name, sending_end, os.getpid(), log.getEffectiveLevel())
        self._process = context.Process(target=_run_as_process, args=arguments, daemon=True)
        if not can_fork:
            resource_tracker.ensure_running()  # Otherwise `start` does this, which unblocks the signal.
        # The process inherits the mask, so Ctrl-C cannot break into its imports with a traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        sending_end.close()

    @property
    def process_id(self) -> int:
        return (self._process and self._process.pid) or os.getpid()

    def stop(self) -> None:
        self._stop.set()
        if self._process:
            self._process.terminate()

    def join(self) -> None:
        self.messages.close()
        if running := self._thread or self._process:
            running.join()


def _run_as_process(config: WorkerConfig, name: str, messages: Connection, parent: int, level: int) -> None:
    tune_gc()
    asked: list[int] = []
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the supervisor handles it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: asked.append(number))
    logger = logging.getLogger("harvester")
    logger.handlers, logger.propagate = [_Forwarder(messages)], False
    logger.setLevel(level)
    _run(config, None, name, lambda: bool(asked) or os.getppid() != parent, messages)


def _run(
    config: WorkerConfig, shared: Workspace | None, name: str, must_stop: Callable[[], bool], messages: Connection
) -> None:
    with messages, contextlib.suppress(BrokenPipeError):
        try:
            with opened_env(config.folder, config.networks, config.lookup, shared) as env:
                _work(config, env, name, must_stop, lambda: messages.send(BUSY))
        except (HarvesterError, DatabaseError) as error:
            messages.send(error)
        except Exception as error:
            log.exception("a worker met an internal error")
            messages.send(HarvesterError(f"an internal error: {error!r}"))
        finally:
            gevent.get_hub().destroy(destroy_loop=True)
        messages.send(None)


@contextlib.contextmanager
def opened_env(
    folder: Path, networks: Sequence[Network], lookup: Lookup, shared: Workspace | None = None
) -> Iterator[WorkerEnv]:
    """Open a workspace's politeness locks, and its database unless that is `shared` with another thread."""
    workspace = shared or Workspace(folder)
    try:
        with contextlib.closing(LocalLocks(workspace.locks)) as locks:
            storage, warcs = workspace.storage, workspace.warcs
            yield WorkerEnv(workspace.database, locks, storage, warcs, DISK, networks, lookup=lookup)
    finally:
        if not shared:
            workspace.database.close()


def _work(
    config: WorkerConfig, env: WorkerEnv, name: str, must_stop: Callable[[], bool], say_busy: Callable[[], None]
) -> None:
    since, used = time.monotonic(), time.thread_time()

    def grace() -> float | None:
        nonlocal since, used
        if (seconds := time.monotonic() - since) >= _LOAD_WINDOW:
            if time.thread_time() - used >= local_workers.BUSY * seconds:
                with contextlib.suppress(BrokenPipeError):  # If the supervisor is gone, `must_stop` says so.
                    say_busy()
            since, used = time.monotonic(), time.thread_time()
        return STOP_GRACE if must_stop() else None

    env = replace(env, trusts_jobs=True, secrets=config.secrets, shifts=config.workers)
    while not must_stop():
        job = jobs.get(env.database, config.job_id)
        if not job.wants_shifts or reason_to_end(job, limits_of(env.database, job.id)):
            return
        shift = Shift(env, name)
        shift.run(lambda: [config.job_id], grace)
        if not shift.captured:
            time.sleep(_IDLE_SLEEP)


class _Forwarder(logging.Handler):
    """Sends a worker process's log records to the supervisor."""

    def __init__(self, messages: Connection) -> None:
        super().__init__()
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        text = record.msg if isinstance(record.msg, Notice) else self.format(record)
        with contextlib.suppress(OSError):
            self._messages.send(logging.LogRecord(record.name, record.levelno, "", 0, text, None, None))

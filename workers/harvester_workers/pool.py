"""The Celery process of a worker, which the supervisor starts.

The supervisor writes to its stdin, line by line, how many processes it should have. When that ends it shuts down.
Celery's own autoscaler is of no use here: it counts messages, and one message can be hours of work or none.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import warnings
from typing import Any

import psycopg  # noqa: F401 - once, rather than in each process as its first shift begins
from celery import bootsteps, signals
from celery.worker import state

from harvester.system.memory import tune_gc
from harvester_workers import logs
from harvester_workers.app import SHIFT_TASK, make_app
from harvester_workers.shift_task import work_shift

_LOOK_EVERY = 0.25

_ending = multiprocessing.RawValue("b", 0)  # shared with the processes of the pool


class _Sizer(bootsteps.StartStopStep):  # type: ignore[misc]
    requires = ("celery.worker.components:Pool",)

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        os.set_blocking(0, False)
        self._wanted = getattr(self, "_wanted", worker.concurrency)
        hub.call_repeatedly(_LOOK_EVERY, self._resize, worker.pool)

    def _resize(self, pool: Any) -> None:
        with contextlib.suppress(BlockingIOError):
            if lines := os.read(0, 1 << 16).split():
                self._wanted = int(lines[-1])
            elif not _ending.value:
                os.kill(os.getpid(), signal.SIGTERM)
        more = max(self._wanted, len(state.reserved_requests)) - pool.num_processes
        # A process that is on its way out still looks idle. Picked again, it would be counted twice and spare another.
        is_settled = len(pool.info["processes"]) <= pool.num_processes
        if more > 0:
            pool.grow(more)
        elif more < 0 and is_settled:
            with contextlib.suppress(ValueError):  # all are busy
                pool.shrink(-more)
        if more or not is_settled:
            pool.maintain_pool()


def main(node: str, log_format: str, processes: str, *channels: str) -> None:
    logs.configure(log_format, node)
    tune_gc()
    # A closed terminal is the supervisor's to handle. Blocked, because Celery resets the handler in its children.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    # Neither applies: pickles are refused, and messages are acknowledged on arrival.
    warnings.filterwarnings("ignore", "You're running the worker with superuser")
    warnings.filterwarnings("ignore", r"\s*In Celery 5\.1 we introduced an optional breaking change")
    app, parent = make_app(), os.getpid()

    @app.task(name=SHIFT_TASK, bind=True)  # type: ignore[untyped-decorator]
    def shift(task: Any, job: int) -> dict[str, Any]:
        # A signal to the whole group must end the shift in good order, not kill it.
        asked: list[int] = []
        before = signal.signal(signal.SIGTERM, lambda number, _: asked.append(number))
        try:
            return work_shift(
                task.request.id, job, node, channels, lambda: bool(asked or _ending.value) or os.getppid() != parent
            )
        finally:
            signal.signal(signal.SIGTERM, before)

    signals.setup_logging.connect(_leave_logging_alone)
    signals.worker_shutting_down.connect(_end_shifts)
    app.steps["worker"].add(_Sizer)
    worker = app.Worker(
        hostname=node,
        queues=list(channels),
        concurrency=int(processes),
        pool="prefork",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


def _leave_logging_alone(**_: object) -> None:
    """That this signal has a listener is what keeps Celery from replacing our handler."""


def _end_shifts(**_: object) -> None:
    _ending.value = 1


if __name__ == "__main__":
    main(*sys.argv[1:])

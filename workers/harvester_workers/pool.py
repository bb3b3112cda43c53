"""The Celery process of a worker, which the supervisor starts.

The supervisor writes the wanted number of processes to stdin, line by line. The pool shuts down when stdin is closed.
Celery's own autoscaler is of no use here: it counts messages, and one message can be hours of work or none.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
from typing import Any

import psycopg  # noqa: F401 - It is imported once here, and not in each process as its first shift begins.
from celery import bootsteps, signals
from celery.worker import state

from harvester.system.memory import tune_gc
from harvester_workers import logs
from harvester_workers.app import SHIFT_TASK, make_app, work
from harvester_workers.shift_task import work_shift

_RESIZE_EVERY = 0.25

_ending = multiprocessing.RawValue("b", 0)  # The processes of the pool share this flag.


class _Sizer(bootsteps.StartStopStep):  # type: ignore[misc]
    """A Celery bootstep that keeps the pool at the size which the supervisor asks for."""

    requires = ("celery.worker.components:Pool",)

    def register_with_event_loop(self, worker: Any, hub: Any) -> None:
        os.set_blocking(0, False)
        self._wanted = getattr(self, "_wanted", worker.concurrency)
        hub.call_repeatedly(_RESIZE_EVERY, self._resize, worker.pool)

    def _resize(self, pool: Any) -> None:
        with contextlib.suppress(BlockingIOError):
            if lines := os.read(0, 1 << 16).split():
                self._wanted = int(lines[-1])
            elif not _ending.value:
                os.kill(os.getpid(), signal.SIGTERM)
        more = max(self._wanted, len(state.reserved_requests)) - pool.num_processes
        # An exiting process still looks idle. If it were picked again, the pool would shrink by too little.
        is_settled = len(pool.info["processes"]) <= pool.num_processes
        if more > 0:
            pool.grow(more)
        elif more < 0 and is_settled:
            with contextlib.suppress(ValueError):  # Celery raises this when every process is busy.
                pool.shrink(-more)
        if more or not is_settled:
            pool.maintain_pool()


def main(node: str, log_format: str, processes: str, *channels: str) -> None:
    logs.configure(log_format, node)
    tune_gc()
    # The supervisor handles SIGHUP. It is blocked and not ignored, because Celery resets the handler in its children.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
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

    signals.worker_shutting_down.connect(_end_shifts)
    app.steps["worker"].add(_Sizer)
    work(app, node, channels, "prefork", int(processes))


def _end_shifts(**_: object) -> None:
    _ending.value = 1


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Extracting text on a fleet: a Celery task with a queue of its own.

The scheduler sends it while files are due. A worker serves that queue with one more process, which it runs only while
there is such work. So the task never holds a process that a shift could have had. A message
names no file, and the task claims files in the database, so one that is lost or doubled does no harm.
"""

from __future__ import annotations

import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from celery import Celery
from kombu.exceptions import OperationalError
from redis import RedisError

from harvester import environment
from harvester.errors import HarvesterError
from harvester.postcrawl.search import indexing
from harvester.postcrawl.text import upkeep
from harvester_db.archive import texts
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.planning import nodes
from harvester_workers import logs
from harvester_workers.app import make_app, work
from harvester_workers.service import RetriedActivity

_MODULE = "harvester_workers.text_task"  # `__name__` is another when this is the program.

log = logging.getLogger(_MODULE)

TEXT_TASK = "harvester.text"
_QUEUE = "harvester.text"  # No channel can have this name.
_LOOK_EVERY = 1.0
_TASK_SECONDS = 60.0
_IDLE_SECONDS = 30.0
_RESTART_WAIT = 10.0


def send_when_due(database: Database, app: Celery, leads: Callable[[], bool]) -> None:
    """Run in the scheduler for good. A message for each worker is sent whenever the last ones have been taken."""
    sending = RetriedActivity("sending text tasks", DatabaseError, OperationalError, RedisError, OSError)
    while True:
        with sending.attempt():
            if leads() and texts.count_due(database, 1):
                workers = sum(node.role == nodes.WORKER and not node.problem for node in nodes.alive(database))
                _send(app, texts.count_due(database, workers))
        time.sleep(_LOOK_EVERY)


def _send(app: Celery, count: int) -> None:
    with app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        waiting = connection.default_channel.queue_declare(_QUEUE).message_count
        for _ in range(count - waiting):
            app.send_task(TEXT_TASK, queue=_QUEUE, connection=connection)


def serve_when_due(database: Database, node: str, log_format: str, stopping: threading.Event) -> None:
    """Run in a worker's supervisor. Start the process whenever files are due, and close its input to end it."""
    starting = RetriedActivity("extracting text")
    command = [sys.executable, "-P", "-m", _MODULE, f"text-{node}", log_format]
    while not stopping.wait(_LOOK_EVERY):
        with starting.attempt():
            if texts.count_due(database, 1):
                with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
                    while process.poll() is None and not stopping.wait(_LOOK_EVERY):
                        pass
                stopping.wait(_RESTART_WAIT if process.returncode else 0)


def extract_text() -> dict[str, Any]:
    """Extract for about a minute, and index for search once no file is due. Return the outcome, which Flower shows."""
    deadline = time.monotonic() + _TASK_SECONDS
    with contextlib.closing(environment.database("text")) as database:
        try:
            storage, lease = environment.storage(), environment.lease_seconds()
            read = upkeep.extract_due(database, storage, lambda: time.monotonic() < deadline, lease)
            # An embedded index is on the machine that searches, so only a shared one can be filled from here.
            if environment.opensearch_url() and not texts.count_due(database, 1):
                indexing.Indexer(database, storage, indexing.engine_of(database)).try_to_catch_up()
        except (HarvesterError, DatabaseError) as error:
            log.warning("extracting text must wait: %s", error)
            time.sleep(_RESTART_WAIT)
            return {"outcome": "failed", "error": str(error)}
    log.info("text was extracted", extra={"payloads": read})
    return {"outcome": "done", "payloads": read}


def main(node: str, log_format: str) -> None:
    logs.configure(log_format, node)
    app, busy = make_app(), threading.Lock()
    app.conf.worker_prefetch_multiplier = 1
    ended_at = time.monotonic()

    @app.task(name=TEXT_TASK)  # type: ignore[untyped-decorator]
    def text() -> dict[str, Any]:
        nonlocal ended_at
        with busy:
            outcome, ended_at = extract_text(), time.monotonic()
        return outcome

    # Nothing needs tidying before an exit, and Celery's own shutdown would wait for the task, or for Redis.
    def end_when_idle() -> None:
        while busy.locked() or time.monotonic() - ended_at < _IDLE_SECONDS:
            time.sleep(_LOOK_EVERY)
        os._exit(0)

    def end_with_supervisor() -> None:
        os.read(0, 1)
        os._exit(0)

    for watch in (end_when_idle, end_with_supervisor):
        threading.Thread(target=watch, daemon=True).start()
    work(app, node, [_QUEUE], "threads", 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

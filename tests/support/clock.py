"""A clock that skips the waits of a workspace's job, so that an hour of patience takes no time."""

import contextlib
import sqlite3
import threading
import time

_IDLE_UNTIL = """
    SELECT min(ready_at) FROM queues
    WHERE job_id IN (SELECT id FROM jobs WHERE state = 'running')
      AND NOT EXISTS (SELECT 1 FROM queues WHERE lease_id IS NOT NULL)"""


class Clock:
    """Runs like the real one, but jumps to the next queue's time whenever no queue is being crawled."""

    def __init__(self):
        self._real = time.time
        self._skipped = 0.0

    def __call__(self):
        return self._real() + self._skipped

    def skip_to(self, moment):
        self._skipped = moment - self._real()

    @contextlib.contextmanager
    def skipping_waits_in(self, database_path):
        is_over = threading.Event()

        def skip():
            while not is_over.wait(0.01):
                with contextlib.suppress(sqlite3.Error):
                    with contextlib.closing(sqlite3.connect(f"file:{database_path}?mode=ro", uri=True)) as connection:
                        [ready_at] = connection.execute(_IDLE_UNTIL).fetchone()
                    self._skipped += max((ready_at or 0) - self(), 0)

        thread = threading.Thread(target=skip)
        thread.start()
        try:
            yield self
        finally:
            is_over.set()
            thread.join()

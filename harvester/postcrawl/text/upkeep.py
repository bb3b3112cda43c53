"""Extraction in the background, which follows each job's close: in a workspace's scheduler, or on a fleet's workers.

A process claims one file at a time, and keeps renewing its claim. When it dies, the claim runs out, and another goes
on from where it was. A claim only saves work, so one who needs a document now extracts it regardless.
"""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

from harvester.archive.storage import Storage
from harvester.postcrawl import background
from harvester.postcrawl.text.extraction import Extraction
from harvester_db.archive import texts
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError

log = logging.getLogger(__name__)

_LOOK_EVERY = 2.0
_CLAIM_SECONDS = 30.0
_UNREACHABLE_WAIT = 600.0


def keep_up(database: Database, storage: Storage, stopping: threading.Event) -> None:
    """Extract the files that become due, until stopped."""

    def look() -> None:
        if texts.count_due(database, 1):
            extract_due(database, storage, lambda: not stopping.is_set(), _CLAIM_SECONDS)

    background.repeat("extracting text", look, stopping, _LOOK_EVERY)


def extract_due(database: Database, storage: Storage, goes_on: Callable[[], bool], claim_seconds: float) -> int:
    """Extract until no file is due, or `goes_on` says no. Return how many payloads were read."""
    with Extraction(database, storage, is_background=True) as extraction:
        while goes_on() and (file_id := texts.claim(database, claim_seconds)):
            with _renewing(database, file_id, claim_seconds):
                is_done = extraction.of_file(file_id, goes_on)
            if not is_done:
                texts.put_off(database, file_id, _UNREACHABLE_WAIT if extraction.failures and goes_on() else 0)
                for name, cause in extraction.failures.items():
                    log.warning("some text of %s cannot be extracted yet: %s", name, cause)
            extraction.failures.clear()
    return extraction.read


@contextlib.contextmanager
def _renewing(database: Database, file_id: int, seconds: float) -> Iterator[None]:
    """A thread renews the claim, since one payload may take longer than a claim lasts."""
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(seconds / 3):
            with contextlib.suppress(DatabaseError):
                texts.put_off(database, file_id, seconds)

    thread = threading.Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()

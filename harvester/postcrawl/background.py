"""Work that a long-lived process repeats in a thread, such as indexing the files that arrive."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

from harvester.errors import HarvesterError
from harvester_db.errors import DatabaseError

log = logging.getLogger(__name__)

_RETRY_WAIT = 60.0


def attempt(activity: str, work: Callable[[], object]) -> bool:
    """Do the work, and return whether it succeeded. An error is only logged, since the next attempt may succeed."""
    try:
        work()
    except Exception as error:
        is_bug = not isinstance(error, HarvesterError | DatabaseError)
        log.warning("%s must wait: %s", activity, error, exc_info=is_bug)
        return False
    return True


def repeat(activity: str, work: Callable[[], object], stopping: threading.Event, every: float) -> None:
    """Do the work every so many seconds, until stopped. After an error the wait is longer."""
    wait = every
    while not stopping.wait(wait):
        wait = every if attempt(activity, work) else max(every, _RETRY_WAIT)

"""How a job's queues are shared out among its shifts."""

from __future__ import annotations

import math

MAX_QUEUES = 1000  # A shift holds at most this many queues of one job, and then takes up no further job.
MAX_JOBS = 100
MAX_BROWSER_JOBS = 2  # Few of a shift's jobs may render pages, since each has Chromiums of its own.
QUEUES_PER_PAGE = 8  # Each of a rendering shift's queues may have a fetched page waiting for a browser.
GUEST_QUEUES_PER_PAGE = 2
PLAIN_PAGES = 20  # A guest gives a queue back after so many pages in a row that needed no browser.
LONGEST_BATCH = 20.0
_COMMITS_A_SECOND = 5  # A shift's small jobs share these.
_MAX_WAIT = 2.0


def batch_time(jobs: int) -> float:
    """Return for how many seconds each of a shift's jobs may gather a few results, since every commit has a cost."""
    return min(jobs / _COMMITS_A_SECOND, LONGEST_BATCH)


def share(active_queues: int, shifts: int, waited: float) -> int:
    """Return how many queues one shift should hold. `waited` is how long some queue has been ready and untaken."""
    if shifts == 1 or waited > _MAX_WAIT:
        return MAX_QUEUES
    return min(math.ceil(active_queues / shifts), MAX_QUEUES)

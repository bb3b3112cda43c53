"""How many processes a crawl on one machine uses when the operator has not said."""

from harvester_db.model import Job

MOST = 8  # They take turns to write to SQLite, which more of them would only wait for.
BUSY = 0.7  # A worker that uses this share of a core is short of time.

_DOMAINS_EACH = 32
_URLS_EACH = 500  # Fewer would be done before another process had started.


def at_start(job: Job, most: int) -> int:
    return max(min(job.active_queues // _DOMAINS_EACH, most), 1)


def has_work_for_another(job: Job, running: int) -> bool:
    """A domain is crawled by one process at a time, so another needs a domain of its own."""
    return job.active_queues > running and job.pending >= _URLS_EACH * running

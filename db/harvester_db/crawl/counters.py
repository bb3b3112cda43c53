"""The counters that captures are added to: of their job, queue and server, and of a template's sites."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from harvester_db.core import bulk
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import servers, site_usage
from harvester_db.model import CHALLENGE_NOTE, Usage, counted_status

USAGE_COLUMNS = Usage.__slots__
SITE_USAGE_COLUMNS = ("objects", "bytes", "ok_objects", "ok_bytes")
COUNTED_COLUMNS = ("queue_id", "host", "origin", "hops", "status", "size", "notes", "sites", "original_id")


def count_captures(transaction: JobTransaction, counted: Iterable[Any], times: int) -> None:
    """Add captures, or rows with COUNTED_COLUMNS, to the counters. If `times` is -1, take them off again."""
    by_queue, by_server = defaultdict[int, Usage](Usage), defaultdict[tuple[str, str], Usage](Usage)
    by_site = defaultdict[tuple[int, str, str, str], Usage](Usage)
    errors = revisits = challenges = 0
    for capture in counted:
        status = counted_status(capture.status, capture.notes)
        if status >= 400:
            errors += times
            if CHALLENGE_NOTE in capture.notes:
                challenges += times
        if capture.original_id is not None:
            revisits += times
        by_queue[capture.queue_id].count(status, capture.size, times=times)
        by_server[capture.host, capture.origin].count(status, capture.size, capture.hops.endswith("X"), times)
        if capture.sites:
            by_site[capture.queue_id, capture.sites, capture.host, capture.origin].count(
                status, capture.size, times=times
            )
    transaction.count(errors=errors, revisits=revisits, challenges=challenges)
    rows = transaction.queues(by_queue)
    for queue_id, usage in by_queue.items():
        rows[queue_id].add(usage)
    transaction.count(objects=sum(u.objects for u in by_queue.values()), bytes=sum(u.bytes for u in by_queue.values()))
    usages = [
        (transaction.job_id, *key, *(getattr(usage, name) for name in USAGE_COLUMNS))
        for key, usage in by_server.items()
    ]
    bulk.upsert(transaction.connection, servers, ("job_id", "host", "origin"), usages, add=USAGE_COLUMNS)
    of_sites = [
        (transaction.job_id, *key, *(getattr(usage, name) for name in SITE_USAGE_COLUMNS))
        for key, usage in by_site.items()
    ]
    keys = ("job_id", "queue_id", "sites", "host", "origin")
    bulk.upsert(transaction.connection, site_usage, keys, of_sites, add=SITE_USAGE_COLUMNS)

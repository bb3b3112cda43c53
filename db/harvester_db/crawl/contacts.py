"""Which jobs have tried to reach which hosts, so that a complaint is answered without reading every job."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import contacts
from harvester_db.model import Batch, UrlState

_HOST = re.compile(r"(?:https?|ftp)://(?:[^/]*@)?(.*?)(?::\d+)?/")
_LONGEST = 255  # No longer name resolves, and an index entry has a limit.


class Contact(NamedTuple):
    host: str
    job_id: int
    queue_id: int


def record(transaction: JobTransaction, batch: Batch) -> None:
    tried = {(capture.host, capture.queue_id) for capture in batch.captures}
    tried.update((host, 0) for host, _ in batch.probes)
    for outcome in batch.outcomes:
        is_unanswered = outcome.state == UrlState.FAILED or (outcome.state == UrlState.PENDING and outcome.tries)
        if is_unanswered and (found := _HOST.match(outcome.url.url)):
            tried.add((found[1], outcome.url.queue_id))
    rows = [(_backwards(host), transaction.job_id, queue_id) for host, queue_id in tried]
    bulk.insert(transaction.connection, contacts, ("backwards", "job_id", "queue_id"), rows, "ON CONFLICT DO NOTHING")


def with_site(database: Database, name: str) -> list[Contact]:
    """Return the contacts with this host and all below it, whether or not their names end with a dot."""
    key, found = contacts.c.backwards, list[Any]()
    for own in (_backwards(name), _backwards(f"{name}.")):
        for which in (key == own, (key > own + b".") & (key < own + b"/")):  # The slash comes next after the dot.
            found += database.rows(sa.select(contacts).where(which))
    return [Contact(row.backwards[::-1].decode(), row.job_id, row.queue_id) for row in found]


def _backwards(host: str) -> bytes:
    return host[-_LONGEST:].encode()[::-1]

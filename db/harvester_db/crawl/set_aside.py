"""URLs that are out of their queue until further notice: as a learned trap, or by a removal or a block."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, Final

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import queues, urls
from harvester_db.model import UrlEvent, UrlState, url_states

IS_ASIDE = sa.text("urls.state IN ('trapped', 'removed')")  # Only a literal lets the partial index be used.
REMOVED_STATUS: Final = -6000  # This is Heritrix's code for a URL that the operator deleted.

_LONGEST_SHAPE = 500


def trapped_as(shape: str) -> str:
    """Return the reason for parking a URL of this shape. Reasons are indexed, so a long shape ends in a digest."""
    if len(shape) > _LONGEST_SHAPE:
        shape = f"{shape[:_LONGEST_SHAPE]}...{hashlib.sha256(shape.encode()).hexdigest()}"
    return f"learned-trap: {shape}"


def removed_by(removal_id: int) -> str:
    return f"removal: {removal_id}"


def blocked_by(restraint_id: int) -> str:
    return f"blocked: {restraint_id}"


def remove(transaction: JobTransaction, url_ids: Sequence[int], removal_id: int) -> int:
    """Remove those that are still queued. A shift that is fetching one will put it right when it commits."""
    found = bulk.select_among(
        transaction.connection, urls, ("id", "queue_id", "state"), transaction.job_id, "id", url_ids
    )
    queued = [row for row in found if url_states.can_happen(row.state, UrlEvent.REMOVE)]
    return _move(transaction, queued, UrlEvent.REMOVE, removed_by(removal_id), REMOVED_STATUS)


def bring_back(
    transaction: JobTransaction, state: UrlState, reason: str, queue_id: int | None = None, most: int | None = None
) -> int:
    """Queue again what was set aside for this reason, in one queue or in any of the job's."""
    holders = sa.select(queues.c.id).where(queues.c.job_id == transaction.job_id, queues.c[state] > 0)
    place = urls.c.queue_id.in_(holders) if queue_id is None else urls.c.queue_id == queue_id
    query = sa.select(urls.c.id, urls.c.queue_id, urls.c.state).where(place, IS_ASIDE, urls.c.reason == reason)
    return _move(transaction, transaction.connection.execute(query.limit(most)).all(), UrlEvent.BRING_BACK, None, None)


def _move(
    transaction: JobTransaction, rows: Sequence[Any], event: UrlEvent, reason: str | None, status: int | None
) -> int:
    by_id, logged_at = transaction.queues(row.queue_id for row in rows), transaction.logged_at if status else None
    moved = [
        (transaction.move_url(by_id[queue_id], state, event), reason, status, logged_at, url_id)
        for url_id, queue_id, state in rows
    ]
    bulk.update(transaction.connection, urls, ("state", "reason", "status", "logged_at"), moved)
    return len(moved)

"""URLs that are out of their queue until further notice: as a learned trap, or by a removal or a block."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Final

import sqlalchemy as sa

from harvester_db import bulk
from harvester_db.change import Change
from harvester_db.rows import UrlState
from harvester_db.tables import queues, urls

IS_ASIDE = sa.text("urls.state IN ('trapped', 'removed')")  # as a literal, so that the partial index is used
REMOVED_STATUS: Final = -6000  # Heritrix's code for it

_LONGEST_SHAPE = 500


def trapped_as(shape: str) -> str:
    """The reason for parking a URL of this shape. Reasons are indexed, so a digest replaces the end of a long shape."""
    if len(shape) > _LONGEST_SHAPE:
        shape = f"{shape[:_LONGEST_SHAPE]}...{hashlib.sha256(shape.encode()).hexdigest()}"
    return f"learned-trap: {shape}"


def removed_by(removal_id: int) -> str:
    return f"removal: {removal_id}"


def blocked_by(restraint_id: int) -> str:
    return f"blocked: {restraint_id}"


def remove(change: Change, url_ids: Sequence[int], removal_id: int) -> int:
    """Those of them that are still queued. A shift that is fetching one will put it right when it commits."""
    found = bulk.select_among(change.connection, urls, ("id", "queue_id", "state"), change.job_id, "id", url_ids)
    queued = [row for row in found if row.state == UrlState.PENDING]
    verdict = (UrlState.REMOVED, removed_by(removal_id), REMOVED_STATUS, change.logged_at)
    bulk.update(change.connection, urls, ("state", "reason", "status", "logged_at"), [(*verdict, r.id) for r in queued])
    per_queue = Counter(row.queue_id for row in queued)
    rows = change.queues(per_queue)
    for queue_id, amount in per_queue.items():
        rows[queue_id].pending -= amount
        rows[queue_id].removed += amount
    return len(queued)


def bring_back(change: Change, state: str, reason: str, queue_id: int | None = None, most: int | None = None) -> int:
    """Queue again what was set aside for this reason, in one queue or in any of the job's."""
    holders = sa.select(queues.c.id).where(queues.c.job_id == change.job_id, queues.c[state] > 0)
    place = urls.c.queue_id.in_(holders) if queue_id is None else urls.c.queue_id == queue_id
    query = sa.select(urls.c.id, urls.c.queue_id).where(place, IS_ASIDE, urls.c.reason == reason).limit(most)
    found = change.connection.execute(query).all()
    back = [(UrlState.PENDING, None, None, None, row.id) for row in found]
    bulk.update(change.connection, urls, ("state", "reason", "status", "logged_at"), back)
    per_queue = Counter(row.queue_id for row in found)
    rows = change.queues(per_queue)
    for one, amount in per_queue.items():
        change.add_pending(rows[one], amount)
        rows[one].count_aside(state, -amount)
    return len(found)

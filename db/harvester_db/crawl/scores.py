"""The scores that some selection policies give to queued URLs, and the links from which they are worked out."""

from __future__ import annotations

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import outlinks, urls
from harvester_db.model import Scoring, UrlState, rescored

_KEY_BYTES = 16


def record(transaction: JobTransaction, scoring: Scoring) -> None:
    connection, job_id, rows = transaction.connection, transaction.job_id, []
    links = [(job_id, queue_id, key, b"".join(targets)) for queue_id, key, targets in scoring.outlinks]
    bulk.insert(connection, outlinks, ("job_id", "queue_id", "key", "targets"), links)
    keys = [*{*scoring.shares, *scoring.ranks}]
    for row in bulk.select_among(connection, urls, ("key", "id", "state", "priority", "score"), job_id, "key", keys):
        if row.state == UrlState.PENDING:
            old, share = scoring.ranks.get(row.key, row.score), scoring.shares.get(row.key)
            score = old if share is None else share if old is None else scoring.combine(old, share)
            rows.append((score, rescored(row.priority, score), row.id))
    bulk.update(connection, urls, ("score", "priority"), rows)


def graph(database: Database, queue_id: int, most_links: int) -> dict[bytes, list[bytes]] | None:
    """Return each fetched page's key with those of its links, or None if there are too many."""
    c = outlinks.c
    with database.read() as connection:
        size = connection.scalar(sa.select(sa.func.sum(sa.func.length(c.targets))).where(c.queue_id == queue_id))
        if (size or 0) > most_links * _KEY_BYTES:
            return None
        rows = connection.execute(sa.select(c.key, c.targets).where(c.queue_id == queue_id)).all()
    return {key: [targets[at : at + _KEY_BYTES] for at in range(0, len(targets), _KEY_BYTES)] for key, targets in rows}

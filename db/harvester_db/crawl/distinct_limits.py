"""Limits on how many distinct things a job may take up, such as external servers. They are counted under its lock."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import rations
from harvester_db.model import Candidate


def apply_limits(transaction: JobTransaction, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the same candidates, with those refused that would need one thing too many."""
    connection, c = transaction.connection, rations.c
    names = list({limit.name for found in candidates for limit in found.distinct_limits})
    held = {
        (row.kind, row.name)
        for row in bulk.select_among(connection, rations, ("kind", "name"), transaction.job_id, "name", names)
    }
    counts = sa.select(c.kind, sa.func.count()).where(c.job_id == transaction.job_id).group_by(c.kind)
    used = dict(connection.execute(counts).all())
    judged, taken = [], []
    for found in candidates:
        new = [limit for limit in found.distinct_limits if (limit.kind, limit.name) not in held]
        if spent := next((limit for limit in new if used.get(limit.kind, 0) >= limit.most), None):
            judged.append(found._replace(refusal=f"too-many-{spent.kind}", queue=spent.home))
            continue
        for limit in new:
            held.add((limit.kind, limit.name))
            used[limit.kind] = used.get(limit.kind, 0) + 1
            taken.append((transaction.job_id, limit.kind, limit.name))
        judged.append(found)
    bulk.insert(connection, rations, ("job_id", "kind", "name"), taken)
    return judged

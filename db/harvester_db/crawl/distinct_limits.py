"""Limits on how many distinct things a job may take up, such as external servers. They are counted under its lock."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.job_transaction import Change
from harvester_db.core.tables import rations
from harvester_db.model import Candidate


def share_out(change: Change, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the same candidates, with those refused that would need one thing too many."""
    connection, c = change.connection, rations.c
    names = list({ration.name for found in candidates for ration in found.rations})
    held = {
        (row.kind, row.name)
        for row in bulk.select_among(connection, rations, ("kind", "name"), change.job_id, "name", names)
    }
    counts = sa.select(c.kind, sa.func.count()).where(c.job_id == change.job_id).group_by(c.kind)
    used = dict(connection.execute(counts).all())
    judged, taken = [], []
    for found in candidates:
        new = [ration for ration in found.rations if (ration.kind, ration.name) not in held]
        if spent := next((ration for ration in new if used.get(ration.kind, 0) >= ration.most), None):
            judged.append(found._replace(refusal=f"too-many-{spent.kind}", queue=spent.home))
            continue
        for ration in new:
            held.add((ration.kind, ration.name))
            used[ration.kind] = used.get(ration.kind, 0) + 1
            taken.append((change.job_id, ration.kind, ration.name))
        judged.append(found)
    bulk.insert(connection, rations, ("job_id", "kind", "name"), taken)
    return judged

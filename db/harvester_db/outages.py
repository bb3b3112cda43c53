"""The servers that jobs are waiting for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from harvester_db import bulk
from harvester_db.database import Database
from harvester_db.rows import Outage
from harvester_db.tables import outages

_OUTAGES = sa.select(outages.c.job_id, *(outages.c[name] for name in Outage._fields))


def awaited(database: Database, job_ids: Sequence[int]) -> dict[int, list[Outage]]:
    """By job, the waits whose patience has not run out. Our own network comes first, and then the longest wait."""
    query = _OUTAGES.where(outages.c.until > database.now).order_by(outages.c.origin != "", outages.c.since)
    found = defaultdict[int, list[Outage]](list)
    with database.read() as connection:
        for some in bulk.chunks(job_ids):
            for job_id, *columns in connection.execute(query.where(outages.c.job_id.in_(some))):
                found[job_id].append(Outage._make(columns))
    return dict(found)

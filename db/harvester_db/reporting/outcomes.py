"""What each job gave for each domain. These rows are never pruned. robots.txt and DNS are not counted."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.tables import captures, harvests, jobs, outcomes, runs
from harvester_db.model import IMPORTED, Capture
from harvester_db.reporting.reports import QueueReport

NOTHING = "nothing-captured"

_PAGE = 5000
_DAY = 86400

Tally = dict[str, list[int]]  # Each value is a number of objects and a number of bytes.


class DomainOutcome(NamedTuple):
    """What one job got from one domain."""

    domain: str
    queue_id: int
    objects: int
    bytes: int
    revisits: int
    saved_bytes: int
    remaining: int
    stop_reason: str
    carried_objects: int
    carried_bytes: int
    statuses: Tally
    media_types: Tally


class HistoryEntry(NamedTuple):
    harvest: str | None
    run_id: int | None
    job_id: int
    ended_at: float
    outcome: DomainOutcome


class Last(NamedTuple):
    """How far the latest job on a domain came."""

    job_id: int
    queue_id: int
    objects: int  # The objects and bytes include those of the steps before.
    bytes: int
    is_complete: bool
    gave_nothing: bool  # No step got anything from the domain but errors.


class ClosedQueue(NamedTuple):
    id: int
    carried_objects: int
    carried_bytes: int
    report: QueueReport


@dataclass
class Counts:
    revisits: int = 0
    saved_bytes: int = 0
    statuses: Tally = field(default_factory=dict)
    media_types: Tally = field(default_factory=dict)


def queues(database: Database, job_id: int) -> list[ClosedQueue]:
    c = tables.queues.c
    query = bulk.select(tables.queues, QueueReport._fields, pending=tables.QUEUED)
    query = query.add_columns(c.id, c.carried_objects, c.carried_bytes)
    rows = database.rows(query.where(c.job_id == job_id, c.accepted + c.refused > 0).order_by(c.id))
    return [bulk.by_name(ClosedQueue, row, report=bulk.by_name(QueueReport, row)) for row in rows]


def counts(database: Database, job_id: int) -> dict[int, Counts]:
    """Tally a job's captures by queue."""
    c, original = captures.c, captures.alias("original")
    # A 304 has no payload of its own to count.
    spared = sa.select(original.c.payload_size).where(original.c.id == c.original_id).scalar_subquery()
    saved = sa.case((c.original_id.is_(None), 0), (c.status == 304, spared), else_=c.payload_size)
    keys = (c.queue_id, c.status, c.media_type)
    query = sa.select(*keys, sa.func.count(), sa.func.sum(c.size), sa.func.count(c.original_id), sa.func.sum(saved))
    found = defaultdict[int, Counts](Counts)
    with database.read() as connection:
        rows = connection.execute(query.where(c.job_id == job_id, c.url_id.is_not(None)).group_by(*keys))
        for queue_id, status, kind, objects, size, revisits, saved_bytes in rows:
            of_queue = found[queue_id]
            of_queue.revisits, of_queue.saved_bytes = (
                of_queue.revisits + revisits,
                of_queue.saved_bytes + int(saved_bytes or 0),
            )
            for tally, name in ((of_queue.statuses, str(status)), (of_queue.media_types, kind)):
                earlier_objects, earlier_size = tally.get(name, (0, 0))
                tally[name] = [earlier_objects + objects, earlier_size + int(size)]
    return found


def replace(connection: sa.Connection, job_id: int, found: Sequence[DomainOutcome]) -> None:
    connection.execute(outcomes.delete().where(outcomes.c.job_id == job_id))
    for some in bulk.chunks(found):
        rows = [(job_id, *(_stored(value) for value in outcome)) for outcome in some]
        bulk.insert(connection, outcomes, ("job_id", *DomainOutcome._fields), rows)


def add_imported(connection: sa.Connection, job_id: int, found: Sequence[tuple[str, Capture]]) -> None:
    """Add captures, each after its domain, to an import's outcomes. It has one for each domain and day in UTC."""
    c, rows = outcomes.c, dict[tuple[str, float], dict[str, Any]]()
    days = {(domain, capture.fetched_at // _DAY) for domain, capture in found}
    stored = sa.select(outcomes).where(c.job_id == job_id, c.domain.in_({domain for domain, _ in days}))
    for kept in connection.execute(stored).mappings():
        if (key := (kept["domain"], kept["captured_at"] // _DAY)) in days:
            rows[key] = {**kept, **{name: json.loads(kept[name]) for name in ("statuses", "media_types")}}
    connection.execute(outcomes.delete().where(c.id.in_([row["id"] for row in rows.values()])))
    for domain, capture in found:
        if (key := (domain, capture.fetched_at // _DAY)) not in rows:
            rows[key] = DomainOutcome(domain, capture.queue_id, 0, 0, 0, 0, 0, IMPORTED, 0, 0, {}, {})._asdict()
        row = rows[key]
        row["captured_at"] = max(capture.fetched_at, row.get("captured_at", capture.fetched_at))
        row["objects"], row["bytes"] = row["objects"] + 1, row["bytes"] + capture.size
        if capture.original_id:
            row["revisits"], row["saved_bytes"] = row["revisits"] + 1, row["saved_bytes"] + capture.payload_size
        for tally, name in ((row["statuses"], str(capture.status)), (row["media_types"], capture.media_type)):
            objects, size = tally.get(name, (0, 0))
            tally[name] = [objects + 1, size + capture.size]
    columns = (*DomainOutcome._fields, "captured_at")
    values = [(job_id, *(_stored(row[name]) for name in columns)) for row in rows.values()]
    bulk.insert(connection, outcomes, ("job_id", *columns), values)


def _stored(value: object) -> object:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else value


def latest(database: Database, names: Sequence[str], run_ids: Sequence[int] = ()) -> dict[str, Last]:
    """Return each domain's latest outcome, within `run_ids` if given. Patches and imports are skipped."""
    within = f"AND run_id IN ({','.join(map('{:d}'.format, run_ids))})" if run_ids else ""
    counts = f"(SELECT patch_of IS NULL {within} FROM jobs WHERE jobs.id = job_id)"
    last = f"FROM outcomes WHERE domain = wanted.c0 AND captured_at IS NULL AND {counts} ORDER BY job_id DESC LIMIT 1"
    join = f"LATERAL (SELECT * {last}) o" if database.is_remote else f"outcomes o ON o.id = (SELECT id {last})"
    columns = "domain, job_id, queue_id, objects + carried_objects, bytes + carried_bytes, stop_reason"
    columns += ", carried_objects, statuses"
    found = {}
    with database.read() as connection:
        for some in bulk.chunks(names, 20_000) if connection.scalar(sa.select(outcomes.c.id).limit(1)) else ():
            source, parameters = bulk.as_table(connection, [(name,) for name in some], "text")
            for row in connection.execute(sa.text(f"SELECT {columns} FROM {source} CROSS JOIN {join}"), parameters):
                domain, job_id, queue_id, objects, size, stop_reason, carried_objects, statuses = row
                gave_nothing = not carried_objects and all(int(status) >= 400 for status in json.loads(statuses))
                found[domain] = Last(
                    job_id, queue_id, objects, size, stop_reason in ("completed", NOTHING), gave_nothing
                )
    return found


def entries(
    database: Database,
    harvest: str | None = None,
    domain: str | None = None,
    job_id: int | None = None,
    since: float | None = None,
    until: float | None = None,
) -> Iterator[HistoryEntry]:
    c = outcomes.c
    ended = sa.func.coalesce(c.captured_at, jobs.c.ended_at, jobs.c.touched_at)
    query = bulk.select(outcomes, ["id", "job_id", *DomainOutcome._fields])
    query = query.add_columns(harvests.c.name.label("harvest"), jobs.c.run_id, ended.label("ended_at"))
    query = query.select_from(outcomes.join(jobs).outerjoin(runs).outerjoin(harvests))
    for column, value in ((harvests.c.name, harvest), (c.domain, domain), (c.job_id, job_id)):
        query = query if value is None else query.where(column == value)
    query = query.where(sa.true() if since is None else ended >= since, sa.true() if until is None else ended < until)
    for page in database.pages(query, [c.id], _PAGE):
        for row in page:
            outcome = bulk.by_name(
                DomainOutcome, row, statuses=json.loads(row.statuses), media_types=json.loads(row.media_types)
            )
            yield HistoryEntry(row.harvest, row.run_id, row.job_id, row.ended_at, outcome)

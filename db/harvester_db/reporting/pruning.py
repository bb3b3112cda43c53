"""Taking a finished job's rows out of the database, a page at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.core.tables import captures, edits, jobs, queues, refusals, seeds, statistics, urls
from harvester_db.crawl import continuation
from harvester_db.model import JobState
from harvester_db.reporting import missing
from harvester_db.reporting.reports import Tally

PAGE = 5000

_ORDER = {"urls": (urls, ("key",)), "captures": (captures, ("logged_at", "id"))}
TABLES = tuple(_ORDER)


class Stage(StrEnum):
    """Pruning passes through these stages in order, and skips FRONTIER_KEPT unless a queue is unfinished."""

    BEGUN = "begun"
    EXPORTED = "exported"
    FRONTIER_KEPT = "frontier-kept"
    DONE = "done"


def candidates(database: Database, age: float, with_frontier: bool) -> list[int]:
    """Return the jobs that ended `age` seconds ago and have rows to prune, and any whose pruning was cut short."""
    c = jobs.c
    unpruned = c.pruning.is_(None) | (c.pruning == Stage.FRONTIER_KEPT) if with_frontier else c.pruning.is_(None)
    wanted = (unpruned & (c.ended_at <= database.now - age)) | c.pruning.in_((Stage.BEGUN, Stage.EXPORTED))
    return database.scalars(sa.select(c.id).where(c.state == JobState.FINISHED, c.closed, wanted).order_by(c.id))


def begin(database: Database, job_id: int) -> str | None:
    """Return the job's stage, or None if it has been reopened meanwhile. From here on it cannot be reopened."""
    with job_transaction(database, job_id) as transaction:
        if transaction.job.closed and transaction.job.pruning is None:
            transaction.set(pruning=Stage.BEGUN)
    return transaction.job.pruning


def rows(database: Database, job_id: int, table: str) -> Iterator[Mapping[str, Any]]:
    for page in pages(database, job_id, table, None):
        yield from (row._mapping for row in page)


def mark_exported(
    database: Database,
    job_id: int,
    tallies: Mapping[str, Sequence[Tally]],
    seed_results: Mapping[int, Any],
    lacking: missing.Missing | None,
) -> None:
    """Keep what reports need, now that the rows are safe in files."""
    for some in bulk.chunks(list(seed_results.items())):
        with database.write() as connection:
            statement = seeds.update().where(seeds.c.id == sa.bindparam("seed"))
            connection.execute(statement, [{"seed": seed_id, "result": result} for seed_id, result in some])
    with job_transaction(database, job_id) as transaction:
        if transaction.job.pruning == Stage.BEGUN:
            kept = [(job_id, kind, *tally) for kind, of_kind in tallies.items() for tally in of_kind]
            for some_kept in bulk.chunks(kept):
                bulk.insert(transaction.connection, statistics, ("job_id", "kind", *Tally._fields), some_kept)
            # A release that kept no account may have closed the job, and this is the last chance to count.
            missing.store(transaction.connection, job_id, lacking)
            transaction.set(pruning=Stage.EXPORTED)


def delete(database: Database, job_id: int, with_frontier: bool, template: Mapping[str, Any]) -> int:
    """Delete a job's rows, and return how many went. `template` is the part of its template that is still needed.

    Originals stay, for deduplication. So do all the URLs of a queue that was not finished, unless `with_frontier`:
    to carry on there, one must know what was fetched as well as what was not.
    """
    unfinished = sa.select(queues.c.id).where(queues.c.job_id == job_id, queues.c.pending + queues.c.parked > 0)
    kept = set() if with_frontier else set(database.scalars(unfinished))
    interrupted = set() if with_frontier else continuation.interrupted_queues(database, job_id)
    kept |= interrupted
    gone = 0
    for page in pages(database, job_id, "urls", ("id", "queue_id")):
        gone += _delete(database, urls, [row.id for row in page if row.queue_id not in kept])
    for page in pages(database, job_id, "captures", ("url_hash", "queue_id", "status")):
        # A later step tells by the error answers which URLs to ask for again.
        spare = [
            row for row in page if row.url_hash is None and not (row.queue_id in interrupted and row.status >= 400)
        ]
        gone += _delete(database, captures, [row.id for row in spare])
    # These tables hold robots.txt, which is in the archive, and cookies and the like, which are of no more use.
    keys = [tables.servers.c.host, tables.domains.c.name, tables.rations.c.name, tables.lessons.c.queue_id]
    keys += [tables.outlinks.c.key, tables.samples.c.second, tables.lost_captures.c.id]
    # A lost file that turns up from now on is kept aside, so the rows of its captures go too.
    for key in keys:
        table = key.table
        some = sa.select(key).where(table.c.job_id == job_id).limit(PAGE)
        while deleted := database.write_one(table.delete().where(table.c.job_id == job_id, key.in_(some))):
            gone += deleted
    with job_transaction(database, job_id) as transaction:
        transaction.connection.execute(jobs.update().where(jobs.c.id == job_id).values(template=template, secrets={}))
        transaction.connection.execute(edits.delete().where(edits.c.job_id == job_id))
        its_queues = sa.select(queues.c.id).where(queues.c.job_id == job_id)
        transaction.connection.execute(refusals.delete().where(refusals.c.queue_id.in_(its_queues)))
        transaction.set(pruning=Stage.FRONTIER_KEPT if kept else Stage.DONE)
    return gone


def _delete(database: Database, table: sa.Table, ids: Sequence[int]) -> int:
    return database.write_one(table.delete().where(table.c.id.in_(ids))) if ids else 0


def pages(database: Database, job_id: int, name: str, columns: Sequence[str] | None) -> Iterator[Sequence[Any]]:
    table, order = _ORDER[name]
    query = sa.select(table) if columns is None else bulk.select(table, dict.fromkeys((*columns, *order)))
    return database.pages(query.where(table.c.job_id == job_id), [table.c[key] for key in order], PAGE)

"""Taking a finished job's rows out of the database, a page at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction, job_transaction, read_job
from harvester_db.core.tables import (
    QUEUED,
    auto_pruning,
    captures,
    edits,
    files,
    harvests,
    jobs,
    queues,
    refusals,
    runs,
    seeds,
    statistics,
    urls,
    verdicts,
)
from harvester_db.crawl import continuation
from harvester_db.crawl.files import UNSETTLED
from harvester_db.model import JobState
from harvester_db.reporting import missing
from harvester_db.reporting.reports import Tally

PAGE = 5000
USUAL_AGE = 90 * 86400.0

_UNPRUNED = sa.text("coalesce(jobs.pruning, '') <> 'done'")  # Only a literal lets the partial index be used.


class Stage(StrEnum):
    """Pruning passes through these stages in order, and skips FRONTIER_KEPT unless a later run may need something."""

    BEGUN = "begun"
    EXPORTED = "exported"
    FRONTIER_KEPT = "frontier-kept"
    DROPPING_FRONTIER = "dropping-frontier"
    DONE = "done"


def automatic_age(database: Database) -> float | None:
    """Return the seconds after which the scheduler prunes a job, or None if it never does."""
    chosen = database.rows(sa.select(auto_pruning.c.age))
    return chosen[0].age if chosen else USUAL_AGE


def set_automatic_age(database: Database, age: float | None) -> None:
    with database.write() as connection:
        bulk.upsert(connection, auto_pruning, ("id",), [(1, age)], replace=("age",))


def candidates(database: Database, age: float, with_frontier: bool) -> list[int]:
    """Return the jobs that have rows to prune and have lain for `age` seconds, and any whose pruning was cut short."""
    return database.scalars(_candidates(database, age, sa.literal(with_frontier)))


def due(database: Database) -> list[tuple[int, bool]]:
    """Return the jobs that the scheduler should prune, and for each whether its frontier can go too.

    A frontier stays while a later run may go on from it: in each harvest's latest run, and in the steps before that.
    The jobs of `harvester crawl` and of test runs are left to their operator.
    """
    if (age := automatic_age(database)) is None:
        return []
    own = runs.alias("own").c
    is_crawl = ~own.is_test & (own.number > 0)
    latest = sa.select(sa.func.max(own.id)).where(own.harvest_id == harvests.c.id, is_crawl).scalar_subquery()
    newest = sa.union(
        sa.select(latest).where(harvests.c.name.is_not(None)), sa.select(own.id).where(own.cursor.is_not(None))
    )
    steps = sa.select(runs.c.id, runs.c.continues_id).where(runs.c.id.in_(newest)).cte(recursive=True)
    steps = steps.union(sa.select(runs.c.id, runs.c.continues_id).where(runs.c.id == steps.c.continues_id))
    is_outdated = jobs.c.run_id.not_in(sa.select(steps.c.id))
    is_real = sa.exists().where(runs.c.id == jobs.c.run_id, ~runs.c.is_test)
    query = _candidates(database, age, is_outdated).add_columns(is_outdated).where(is_real)
    return [(job_id, with_frontier) for job_id, with_frontier in database.rows(query)]


def _candidates(database: Database, age: float, with_frontier: sa.ColumnElement[bool]) -> sa.Select[int]:
    """A job and its patches age together, from the last time that one of them ran or a curator gave a verdict."""
    c, member, long_ago = jobs.c, jobs.alias("member").c, database.now - age
    subject = sa.func.coalesce(c.patch_of, c.id)
    is_fresh = ~member.closed | (member.ended_at > long_ago)
    is_in_use = sa.or_(
        sa.exists().where(member.id == subject, is_fresh),
        sa.exists().where(member.patch_of == subject, is_fresh),
        sa.exists().where(verdicts.c.job_id == subject, verdicts.c.at > long_ago),
    )
    has_rows = c.pruning.is_(None) | ((c.pruning == Stage.FRONTIER_KEPT) & with_frontier)
    is_cut_short = c.pruning.in_((Stage.BEGUN, Stage.EXPORTED, Stage.DROPPING_FRONTIER))
    query = sa.select(c.id).where(_UNPRUNED, c.state == JobState.FINISHED, c.closed)
    return query.where((has_rows & ~is_in_use) | is_cut_short).order_by(c.id)


def begin(database: Database, job_id: int) -> str | None:
    """Return the job's stage, or None if its rows are still needed. From here on it cannot be reopened or patched."""
    with job_transaction(database, job_id) as transaction:
        if transaction.job.closed and transaction.job.pruning is None and not _is_needed(transaction):
            transaction.set(pruning=Stage.BEGUN)
    return transaction.job.pruning


def _is_needed(transaction: JobTransaction) -> bool:
    job, connection = transaction.job, transaction.connection
    # A job's misses are worked out from its own rows and those of all its patches.
    if job.patch_of and read_job(connection, job.patch_of).pruning in (None, Stage.BEGUN):
        return True
    is_being_patched = sa.exists().where(jobs.c.patch_of == job.id, ~jobs.c.closed)
    # If its metadata WARC were lost, the job would have to be closed again.
    is_unstored = sa.exists().where(files.c.job_id == job.id, UNSETTLED)
    return bool(connection.scalar(sa.select(is_being_patched | is_unstored)))


def url_rows(database: Database, job_id: int) -> Iterator[Mapping[str, Any]]:
    return (row._mapping for page in database.of_job(sa.select(urls), urls, job_id, sa.true()) for row in page)


def capture_pages(database: Database, job_id: int, columns: Sequence[str] | None = None) -> Iterator[Sequence[Any]]:
    c = captures.c
    query = bulk.select(captures, dict.fromkeys((*columns, "logged_at", "id"))) if columns else sa.select(captures)
    return database.pages(query.where(c.job_id == job_id), (c.logged_at, c.id), PAGE)


def capture_rows(database: Database, job_id: int) -> Iterator[Mapping[str, Any]]:
    return (row._mapping for page in capture_pages(database, job_id) for row in page)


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


def delete(database: Database, job_id: int, with_frontier: bool, keeps_cookies: bool) -> tuple[int, Stage]:
    """Delete a job's rows, each page in a transaction of its own. Return how many went, and the stage to end at.

    Originals stay, for deduplication. So do all the URLs of a queue that was not finished, unless `with_frontier`:
    to carry on there, one must know what was fetched as well as what was not.
    """
    with job_transaction(database, job_id) as transaction:
        # A later step must never go on from half a frontier, whoever finishes the pruning.
        if with_frontier and transaction.job.pruning != Stage.DONE:
            transaction.set(pruning=Stage.DROPPING_FRONTIER)
    with_frontier = transaction.job.pruning in (Stage.DROPPING_FRONTIER, Stage.DONE)
    keeps_cookies = keeps_cookies and not with_frontier
    unfinished = sa.select(queues.c.id).where(queues.c.job_id == job_id, QUEUED + queues.c.parked > 0)
    kept = set() if with_frontier else set(database.scalars(unfinished))
    interrupted = set() if with_frontier else continuation.interrupted_queues(database, job_id)
    kept |= interrupted
    gone = 0
    for page in database.of_job(sa.select(urls.c.id, urls.c.queue_id), urls, job_id, sa.true()):
        gone += _delete(database, urls, job_id, [row.id for row in page if row.queue_id not in kept])
    c = captures.c
    for page in database.of_job(sa.select(c.id, c.queue_id, c.status), captures, job_id, c.url_hash.is_(None)):
        # A later step tells by the error answers which URLs to ask for again.
        spare = [row.id for row in page if not (row.queue_id in interrupted and row.status >= 400)]
        gone += _delete(database, captures, job_id, spare)
    # These tables hold robots.txt, which is in the archive, and other things that are of no more use.
    keys = [tables.servers.c.host, tables.rations.c.name, tables.lessons.c.queue_id, tables.outlinks.c.key]
    if with_frontier:
        keys.append(tables.surplus.c.id)
    # A lost file that turns up from now on is kept aside, so the rows of its captures go too.
    keys += [tables.samples.c.second, tables.lost_captures.c.id]
    for key in keys if keeps_cookies else [*keys, tables.domains.c.name]:
        table = key.table
        some = sa.select(key).where(table.c.job_id == job_id).limit(PAGE)
        while deleted := database.write_one(table.delete().where(table.c.job_id == job_id, key.in_(some))):
            gone += deleted
    return gone, Stage.FRONTIER_KEPT if kept or keeps_cookies else Stage.DONE


def end(database: Database, job_id: int, stage: Stage, template: Mapping[str, Any], audit: Callable[[], None]) -> None:
    """Keep only this part of the job's template. `audit` joins the transaction, unless another has got here first."""
    with database.editing(), job_transaction(database, job_id) as transaction:
        stages = list(Stage)
        if stages.index(stage) <= stages.index(Stage(transaction.job.pruning or "")):
            return
        transaction.connection.execute(jobs.update().where(jobs.c.id == job_id).values(template=template, secrets={}))
        transaction.connection.execute(edits.delete().where(edits.c.job_id == job_id))
        its_queues = sa.select(queues.c.id).where(queues.c.job_id == job_id)
        transaction.connection.execute(refusals.delete().where(refusals.c.queue_id.in_(its_queues)))
        transaction.set(pruning=stage)
        audit()


def _delete(database: Database, table: sa.Table, job_id: int, ids: Sequence[int]) -> int:
    # If another has deleted a row first, SQLite may have given its id to a running job. The sum keeps the planner off
    # the job's index.
    return database.write_one(table.delete().where(table.c.id.in_(ids), table.c.job_id + 0 == job_id)) if ids else 0

"""What an operator does to a job's frontier while it runs. Each change raises its revision, which shifts watch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import UNFINISHED, job_transaction
from harvester_db.core.tables import QUEUED, domains, jobs, queues, removals, seeds, urls
from harvester_db.crawl import frontier, set_aside
from harvester_db.model import Candidate, Job, JobSeed, JobState, Removal, UrlState
from harvester_db.planning.jobs import reopen_urls

_PAGE = 5000
_REMOVALS = bulk.select(removals, Removal._fields).order_by(removals.c.id)


class QueueState(NamedTuple):
    """A queue and its domain's backoff, as an operator sees them."""

    id: int
    name: str
    objects: int
    bytes: int
    pending: int
    parked: int
    trapped: int
    removed: int
    lease_id: int | None
    ready_at: float | None
    stop_reason: str | None
    quiet_until: float | None
    strikes: int | None


class Queued(NamedTuple):
    id: int
    url: str
    priority: int
    not_before: float
    reason: str | None  # This is why its last try failed.


def open_jobs(database: Database) -> list[int]:
    query = sa.select(jobs.c.id).where(UNFINISHED)
    return database.scalars(query.order_by(jobs.c.id))


def queue_states(database: Database, job_id: int, name: str | None = None, most: int | None = None) -> list[QueueState]:
    """List queues, the longest first. A name also stands for the hosts below it and the domains above it."""
    its_domain = (domains.c.job_id == queues.c.job_id) & (domains.c.name == queues.c.name)
    query = sa.select(queues.c.id).where(database.in_job(queues, job_id), queues.c.accepted > 0)
    if name:
        above = [name.split(".", labels)[-1] for labels in range(name.count(".") + 1)]
        query = query.where(queues.c.name.in_(above) | queues.c.name.endswith(f".{name}", autoescape=True))
    order = (QUEUED.desc(), (queues.c.parked + queues.c.trapped + queues.c.removed).desc(), queues.c.name)
    # The queues are chosen first, so that only their domains are looked up.
    states = bulk.select(
        queues, QueueState._fields, pending=QUEUED, quiet_until=domains.c.quiet_until, strikes=domains.c.strikes
    )
    states = states.outerjoin_from(queues, domains, its_domain).order_by(*order)
    chosen = database.scanned(query.order_by(*order).limit(most))
    return [QueueState._make(row) for row in database.rows_among(states, queues.c.id, list(chosen))]


def queued(database: Database, queue_id: int, page: int = _PAGE) -> Iterator[list[Queued]]:
    """Yield a queue's URLs in the order in which they will be fetched, a page at a time."""
    c = urls.c
    query = bulk.select(urls, Queued._fields).where(c.queue_id == queue_id, sa.text("state = 'pending'"))
    for rows in database.pages(query, (c.priority, c.id), page):
        yield [Queued._make(row) for row in rows]


def add_removal(database: Database, job_id: int | None, domain: str | None, pattern: str) -> Removal:
    row = removals.insert().values(job_id=job_id, domain=domain, pattern=pattern, made_at=database.now)
    with database.write() as connection:
        return Removal._make(connection.execute(row.returning(*_REMOVALS.selected_columns)).one())


def end_removal(database: Database, removal_id: int) -> None:
    standing = removals.update().where(removals.c.id == removal_id, removals.c.undone_at.is_(None))
    database.write_one(standing.values(undone_at=database.now))


def all_removals(database: Database) -> list[Removal]:
    return database.all(Removal, _REMOVALS)


def removals_for(database: Database, job_id: int) -> list[Removal]:
    c = removals.c
    query = _REMOVALS.where(c.undone_at.is_(None), c.job_id.is_(None) | (c.job_id == job_id))
    return database.all(Removal, query)


def announce(database: Database, job_id: int, text: str) -> None:
    with job_transaction(database, job_id) as transaction:
        transaction.count(revision=1)
        transaction.note(text)


def remove(database: Database, job_id: int, url_ids: Sequence[int], removal_id: int) -> int:
    with job_transaction(database, job_id) as transaction:
        is_undone = transaction.connection.scalar(sa.select(removals.c.undone_at).where(removals.c.id == removal_id))
        return 0 if is_undone or transaction.job.pruning else set_aside.remove(transaction, url_ids, removal_id)


def jobs_with_removed(database: Database) -> list[int]:
    with_removed = sa.select(queues.c.job_id).where(sa.text("removed > 0"))
    return database.scalars(sa.select(jobs.c.id).where(jobs.c.id.in_(with_removed), jobs.c.pruning.is_(None)))


def count_removed(database: Database, job_id: int, reason: str) -> int:
    holders = sa.select(queues.c.id).where(queues.c.job_id == job_id, queues.c.removed > 0)
    query = sa.select(sa.func.count()).where(urls.c.queue_id.in_(holders), set_aside.IS_ASIDE, urls.c.reason == reason)
    return database.scalar(query) or 0


def bring_back(database: Database, job_id: int, reason: str, lock_timeout: float | None = None) -> int:
    """Queue removed URLs again, a page at a time, so that shifts can commit in between."""
    total, count = 0, _PAGE
    while count == _PAGE:
        with job_transaction(database, job_id, lock_timeout) as transaction:
            count = set_aside.bring_back(transaction, UrlState.REMOVED, reason, most=_PAGE)
        total += count
    return total


def add_seeds(
    database: Database, job_id: int, given: Sequence[tuple[str, bool]], candidates: Sequence[Candidate]
) -> int:
    """Add seeds, which have one candidate each. Return how many were not seeds already."""
    c, total = seeds.c, 0
    judged = {url: found for (url, _), found in zip(given, candidates, strict=True)}
    for some in bulk.chunks(given):
        with job_transaction(database, job_id) as transaction:
            connection = transaction.connection
            query = sa.select(*(c[name] for name in JobSeed._fields)).where(c.job_id == job_id, c.parent_id.is_(None))
            query = query.where(c.url.in_([url for url, _ in some])).order_by(c.id)
            known = {row.url for row in connection.execute(query)}
            new = [(job_id, url, is_guessed, True) for url, is_guessed in some if url not in known]
            bulk.insert(connection, seeds, ("job_id", "url", "scheme_guessed", "is_added"), new)
            added = [JobSeed._make(row) for row in connection.execute(query) if row.url not in known]
            frontier.admit(
                transaction, [judged[seed.url]._replace(seed_id=seed.id) for seed in added], max_refused=2**31
            )
            transaction.count(revision=1)
            for seed in added:
                transaction.note(f"added the seed {seed.url}")
        total += len(added)
    return total


def set_template(
    database: Database, job_id: int, template: dict[str, Any], max_shifts: int, over_quota: int, said: str
) -> Job:
    with job_transaction(database, job_id) as transaction:
        if transaction.job.state != JobState.FINISHED:
            transaction.connection.execute(jobs.update().where(jobs.c.id == job_id).values(template=template))
            transaction.set(max_shifts=max_shifts)
            transaction.count(revision=1)
            transaction.note(said)
            reopen_urls(transaction, [over_quota])
    return transaction.job


def added_seeds(database: Database, job_id: int) -> set[str]:
    return set(database.scalars(sa.select(seeds.c.url).where(seeds.c.job_id == job_id, seeds.c.is_added)))


def template_part(database: Database, job_ids: Sequence[int], section: str, key: str) -> dict[int, Any]:
    """Return one value of each job's template, which as a whole can be large."""
    query = sa.select(jobs.c.id, jobs.c.template[section, key]).where(jobs.c.id.in_(job_ids))
    return dict(database.rows(query))

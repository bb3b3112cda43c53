"""The queries that close a finished job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from harvester_db.admin import webhooks
from harvester_db.admin.webhooks import WebhookEvent
from harvester_db.archive import stored_files
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction, leased_transaction
from harvester_db.core.tables import captures, files, jobs, urls
from harvester_db.core.tables import leases as lease_rows
from harvester_db.crawl import leases
from harvester_db.crawl.files import UNSETTLED
from harvester_db.model import Figures, File, FileState, JobState, Lease, UrlState
from harvester_db.planning.jobs import UNCLOSED
from harvester_db.postcrawl import replay_checks, reviews
from harvester_db.reporting import missing, outcomes
from harvester_db.reporting.outcomes import DomainOutcome

_PAGE = 2000


def unclosed(database: Database) -> list[int]:
    """Return the finished jobs that nobody is closing."""
    is_held = sa.exists().where(lease_rows.c.job_id == jobs.c.id)
    query = sa.select(jobs.c.id).where(UNCLOSED, jobs.c.state == JobState.FINISHED, ~is_held).order_by(jobs.c.id)
    return database.scalars(query)


def is_done(database: Database, job_id: int) -> bool:
    """Return whether the job is closed, and its metadata stored."""
    is_unstored = sa.exists().where(files.c.job_id == job_id, UNSETTLED)
    return bool(database.scalar(sa.select(jobs.c.closed).where(jobs.c.id == job_id, ~is_unstored)))


def begin(database: Database, job_id: int, name: str, seconds: float) -> Lease | None:
    with job_transaction(database, job_id) as transaction:
        job = transaction.job
        if job.state != JobState.FINISHED or job.closed or job.leases:
            return None
        row = lease_rows.insert().values(job_id=job_id, shift=name, expires_at=transaction.now + seconds)
        return Lease(transaction.connection.execute(row.returning(lease_rows.c.id)).scalar_one(), job_id)


def end(
    database: Database,
    lease: Lease,
    file: File,
    found: Sequence[DomainOutcome],
    figures: Sequence[Figures],
    lacking: missing.Missing | None,
    event: WebhookEvent | None,
    replay: Literal["check", "patch"] | None = None,
) -> None:
    """Close the job in one transaction: store its statistics, seal its metadata WARC, and queue its webhook event."""
    with leased_transaction(database, lease) as transaction:
        outcomes.replace(transaction.connection, lease.job_id, found)
        reviews.replace_figures(transaction.connection, lease.job_id, figures)
        missing.store(transaction.connection, lease.job_id, lacking)
        if replay:
            replay_checks.ask_at_end(transaction.connection, lease.job_id, transaction.now, replay == "patch")
        if event:
            webhooks.announce(transaction, event)
        sealed = {"state": FileState.SEALED, "length": file.length, "sha256": file.sha256}
        transaction.connection.execute(files.update().where(files.c.id == file.id).values(sealed))
        # Only now is it settled which records stand, and a patch changes that for its job too.
        stored_files.make_due(transaction.connection, transaction.job.main_id)
        leases.end(transaction, lease_rows.c.id == lease.id)
        transaction.set(closed=True)


class Indexed(NamedTuple):
    """What an index needs of a capture."""

    logged_at: float
    id: int
    original_id: int | None
    url: str
    status: int
    media_type: str
    digest: str
    fetched_at: float
    redirect: str | None
    record_offset: int
    record_length: int
    seed_id: int


def captures_in(database: Database, file: File) -> Iterator[Indexed]:
    c = captures.c
    [(first, last)] = database.rows(sa.select(files.c.first_at, files.c.last_at).where(files.c.id == file.id))
    # The times of the file's first and last commit bound the search, which spares an index by file.
    query = bulk.select(captures, Indexed._fields)
    query = query.where(c.job_id == file.job_id, c.logged_at <= (last or 0), c.file_id == file.id)
    for page in database.pages(query, (c.logged_at, c.id), _PAGE, start=c.logged_at >= (first or 0)):
        yield from map(Indexed._make, page)


def jobs_referred_to(database: Database, job_id: int) -> list[int]:
    """Return the jobs that hold the originals of this job's revisit records."""
    original = captures.alias("original")
    holder = sa.select(original.c.job_id).where(original.c.id == captures.c.original_id).scalar_subquery()
    query = sa.select(holder).where(captures.c.job_id == job_id, captures.c.original_id > 0).distinct()
    return sorted(filter(None, database.scalars(query)))


def refused_urls(database: Database, job_id: int) -> Iterator[str]:
    for page in database.of_job(sa.select(urls.c.url), urls, job_id, urls.c.state == UrlState.REFUSED):
        yield from (row.url for row in page)

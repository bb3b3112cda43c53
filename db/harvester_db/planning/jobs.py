"""A job's life: made, paused, resumed, finished."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS, UNFINISHED, JobTransaction, job_transaction, read_job
from harvester_db.core.tables import domains, files, jobs, queues, runs, seeds, urls
from harvester_db.core.tables import edits as edit_rows
from harvester_db.crawl import continuation, frontier, leases, outages, surplus
from harvester_db.crawl.continuation import Carry
from harvester_db.crawl.files import UNSETTLED
from harvester_db.model import Candidate, Job, JobSeed, JobSnapshot, JobState, JobTerms, UrlEvent, url_states

UNCLOSED = sa.text("NOT jobs.closed")

_OF_CRAWL = jobs.c.run_id.is_(None) & jobs.c.patch_of.is_(None)
_SEEDS = bulk.select(seeds, JobSeed._fields).order_by(seeds.c.id)
_SEEDS_AT_ONCE = 10_000
_REVISION = sa.select(jobs.c.revision).where(jobs.c.id == sa.bindparam("job"))


class NewJob(NamedTuple):
    """A job that is yet to be made."""

    terms: JobTerms
    max_shifts: int
    seeds: Sequence[tuple[str, bool]]  # Each is a URL, and whether its scheme was guessed.
    candidates: Sequence[Candidate]  # Each seed has one, judged beforehand. Its `seed_id` is filled in here.
    keeps_cookies: bool = False
    carried: Mapping[str, Carry] = MappingProxyType({})  # The keys are the names of queues.
    known: Sequence[Candidate] = ()  # These are the URLs that a continuous harvest knows already.


def create(database: Database, new_job: NewJob) -> int:
    with database.write() as connection:
        return add(connection, new_job)


def add(connection: sa.Connection, new_job: NewJob, run_id: int | None = None) -> int:
    """Make a running job with its seeds queued."""
    job_id = insert_job(connection, new_job.terms, new_job.max_shifts, run_id)
    transaction = JobTransaction(connection, job_id)
    transaction.set(created_at=transaction.now)
    # A job that continues is one page of a snapshot, and needs all its seeds at once.
    size, last = len(new_job.seeds) if new_job.carried else _SEEDS_AT_ONCE, 0
    for some, judged in zip(bulk.chunks(new_job.seeds, size), bulk.chunks(new_job.candidates, size), strict=True):
        rows = [(job_id, url, is_guessed) for url, is_guessed in some]
        bulk.insert(connection, seeds, ("job_id", "url", "scheme_guessed"), rows)
        added = _seeds_after(connection, job_id, last)
        candidates = [found._replace(seed_id=seed.id) for seed, found in zip(added, judged, strict=True)]
        seed_of = {found.queue: found.seed_id for found in candidates}
        if new_job.carried:
            continuation.carry_over(transaction, new_job.carried, seed_of, added)
        for known in bulk.chunks(() if last else new_job.known):
            owned = [found._replace(seed_id=seed_of.get(found.queue, added[0].id)) for found in known]
            frontier.admit(transaction, owned, max_refused=0)
        if last or new_job.carried or new_job.known:
            frontier.admit(transaction, candidates, max_refused=len(new_job.seeds))
            transaction.save_queues()
        else:
            frontier.begin(transaction, candidates)
        last = added[-1].id
    if new_job.keeps_cookies:
        _inherit_cookies(connection, job_id, run_id)
    transaction.save()
    return job_id


def insert_job(
    connection: sa.Connection,
    terms: JobTerms,
    max_shifts: int,
    run_id: int | None,
    patch_of: int | None = None,
    created_at: Any = 0,
) -> int:
    """Insert the row of a running job. A patch is not bound by its run's time limit."""
    row = jobs.insert().values(terms._asdict()).values(max_shifts=max_shifts, run_id=run_id, patch_of=patch_of)
    row = row.values(state=JobState.RUNNING, created_at=created_at, reported=False, closed=False)
    return int(connection.execute(row.values(is_overtime=bool(patch_of)).returning(jobs.c.id)).scalar_one())


def _inherit_cookies(connection: sa.Connection, job_id: int, run_id: int | None) -> None:
    """Copy each domain's cookies from the last job of the same harvest that has any."""
    harvest = sa.select(runs.c.harvest_id).where(runs.c.id == run_id).scalar_subquery()
    its_runs = sa.select(runs.c.id).where(runs.c.harvest_id == harvest, runs.c.id != run_id)
    earlier = sa.select(jobs.c.id).where(jobs.c.run_id.in_(its_runs) if run_id else jobs.c.run_id.is_(None))
    c = domains.c
    kept = sa.select(c.name, c.cookies).where(c.job_id.in_(earlier.order_by(jobs.c.id.desc()).limit(100)))
    latest = dict(connection.execute(kept.where(c.cookies.is_not(None)).order_by(c.job_id)).all())
    bulk.insert(connection, domains, ("job_id", "name", "cookies"), [(job_id, *pair) for pair in latest.items()])


def get(database: Database, job_id: int) -> Job:
    with database.read() as connection:
        return read_job(connection, job_id)


def get_main(database: Database, job_id: int) -> Job:
    """Return the job, or for a patch the job that it mends."""
    job = get(database, job_id)
    return get(database, job.patch_of) if job.patch_of else job


def unfinished(database: Database) -> list[int]:
    """Return the unfinished jobs of `harvester crawl`."""
    return database.scalars(sa.select(jobs.c.id).where(UNFINISHED, _OF_CRAWL).order_by(jobs.c.id))


def edits(database: Database, job_id: int) -> list[tuple[float, str]]:
    c = edit_rows.c
    query = sa.select(c.at, c.text).where(c.job_id == job_id).order_by(c.id)
    return [(row.at, row.text) for row in database.rows(query)]


def latest(database: Database, most: int) -> list[Job]:
    """Return every unfinished job and the newest of the rest, oldest first."""
    newest = sa.select(jobs.c.id).order_by(jobs.c.id.desc()).limit(most)
    query = JOBS.add_columns(database.now).where(sa.or_(UNFINISHED, jobs.c.id.in_(newest))).order_by(jobs.c.id)
    return database.all(Job, query)


def unreported(database: Database) -> list[int]:
    """Return the jobs of `harvester crawl` that finished, but whose reports were not written."""
    query = sa.select(jobs.c.id).where(_OF_CRAWL, jobs.c.state == JobState.FINISHED, ~jobs.c.reported)
    return database.scalars(query.order_by(jobs.c.id))


def mark_reported(database: Database, job_id: int) -> None:
    with job_transaction(database, job_id) as transaction:
        done = transaction.job.state == JobState.FINISHED
        transaction.connection.execute(jobs.update().where(jobs.c.id == job_id).values(reported=done))


def asked(database: Database, job_id: int) -> dict[str, Any] | None:
    return database.scalar(sa.select(jobs.c.asked).where(jobs.c.id == job_id))


def set_asked(database: Database, job_id: int, values: dict[str, Any]) -> None:
    with job_transaction(database, job_id) as transaction:
        transaction.connection.execute(jobs.update().where(jobs.c.id == job_id).values(asked=values))


def template(database: Database, job_id: int) -> dict[str, Any]:
    with database.read() as connection:
        return dict(connection.execute(sa.select(jobs.c.template).where(jobs.c.id == job_id)).scalar_one())


def plan(database: Database, job_id: int, after_seed: int = 0, most: int | None = None) -> JobSnapshot:
    query = sa.select(jobs.c.revision, jobs.c.template, jobs.c.secrets).where(jobs.c.id == job_id)
    with database.read() as connection:
        revision, template, secrets = connection.execute(query).one()
        return JobSnapshot(revision, template, secrets, _seeds_after(connection, job_id, after_seed, most))


def revision(database: Database, job_id: int) -> int:
    with database.read() as connection:
        return int(connection.execute(_REVISION, {"job": job_id}).scalar_one())


def pause(database: Database, job_id: int, reason: str) -> Job:
    with job_transaction(database, job_id) as transaction:
        if transaction.job.state == JobState.RUNNING and transaction.job.reason is None:
            transaction.set(state=JobState.PAUSED, reason=reason)
            transaction.note(reason if reason.startswith("paused") else f"paused: {reason}")
    return transaction.job


def stop(database: Database, job_id: int, reason: str, lock_timeout: float | None = None) -> Job:
    """Make a job's shifts leave, so that it can be finished."""
    with job_transaction(database, job_id, lock_timeout) as transaction:
        if transaction.job.state != JobState.FINISHED and not transaction.job.is_stopping:
            transaction.set(state=JobState.RUNNING, reason=reason)
            transaction.note(f"stopped: {reason}")
    return transaction.job


def resume(
    database: Database,
    job_id: int,
    template: dict[str, Any],
    max_shifts: int,
    reopen: Collection[int],
    max_rest: float,
    said: str = "resumed",
) -> Job:
    """Run again under `template`, unless it is pruned.

    Every quota is judged anew, and so is each URL whose status is in `reopen`. No domain that asked for a rest
    gets more than `max_rest` seconds from now.
    """
    with job_transaction(database, job_id) as transaction:
        if transaction.job.pruning:
            return transaction.job
        connection = transaction.connection
        values = {"template": template, "reported": False, "closed": False}
        if transaction.job.state == JobState.FINISHED:
            leases.end(transaction, sa.true())  # Whoever is closing the job loses the lease.
            values["is_overtime"] = True
        connection.execute(jobs.update().where(jobs.c.id == job_id).values(values))
        transaction.note(said)
        transaction.set(
            state=JobState.RUNNING, reason=None, ended_at=None, received_at=transaction.now, max_shifts=max_shifts
        )
        transaction.count(revision=1)
        reopen_urls(transaction, reopen)
        _shorten_rests(transaction, transaction.now + max_rest)
        if outages.forget(transaction):
            _wake(transaction, transaction.now)
    return transaction.job


def finish(
    database: Database, job_id: int, reason_to_end: Callable[[Job], str | None], lock_timeout: float | None = None
) -> Job:
    """End the job, if nobody holds it, every file is stored or lost, and there is a reason to."""
    with job_transaction(database, job_id, lock_timeout) as transaction:
        job = transaction.job
        unsettled = sa.select(files.c.id).where(files.c.job_id == job_id, UNSETTLED).limit(1)
        idle = job.state != JobState.FINISHED and not job.leases and transaction.connection.scalar(unsettled) is None
        if idle and (reason := reason_to_end(job)):
            transaction.set(state=JobState.FINISHED, reason=reason, ended_at=transaction.now)
            surplus.leave_to_archive(transaction)
            outages.forget(transaction)
        elif idle and job.is_stopping:
            transaction.set(reason=None)  # A lost file has taken the job back below its limit.
    return transaction.job


def _seeds_after(connection: sa.Connection, job_id: int, last: int, most: int | None = None) -> list[JobSeed]:
    query = _SEEDS.where(seeds.c.job_id == job_id, seeds.c.id > last).limit(most)
    return [JobSeed._make(row) for row in connection.execute(query).all()]


def _shorten_rests(transaction: JobTransaction, latest: float) -> None:
    if _shorten(transaction, domains.c.quiet_until, latest):
        _wake(transaction, latest)


def _wake(transaction: JobTransaction, latest: float) -> None:
    """Let no queue or URL wait beyond `latest`. A domain that has asked for a rest still gets it, from the fetcher."""
    transaction.save_queues()
    _shorten(transaction, queues.c.ready_at, latest)
    _shorten(transaction, urls.c.not_before, latest)


def _shorten(transaction: JobTransaction, column: sa.Column[float], latest: float) -> int:
    table = column.table
    too_late = table.update().where(table.c.job_id == transaction.job_id, column > latest)
    return transaction.connection.execute(too_late.values({column: latest})).rowcount


def reopen_urls(transaction: JobTransaction, statuses: Collection[int]) -> None:
    """Restart the job's stopped queues, and queue again each URL that ended with one of these statuses."""
    stopped = sa.select(queues.c.id).where(queues.c.job_id == transaction.job_id, queues.c.stop_reason.is_not(None))
    for queue in transaction.queues(transaction.connection.scalars(stopped)).values():
        queue.stop_reason, queue.ready_at = None, transaction.now
    c, (sources, target) = urls.c, url_states.TRANSITIONS[UrlEvent.RESUME]
    which = (c.job_id == transaction.job_id) & c.logged_at.is_not(None) & c.status.in_(statuses) & c.state.in_(sources)
    groups = sa.select(c.queue_id, c.state, sa.func.count()).where(which).group_by(c.queue_id, c.state)
    found = transaction.connection.execute(groups).all()
    by_id = transaction.queues(row.queue_id for row in found)
    for queue_id, state, amount in found:
        transaction.move_url(by_id[queue_id], state, UrlEvent.RESUME, amount)
    fresh = urls.update().values(state=target, reason=None, status=None, logged_at=None, tries=0, not_before=0)
    transaction.connection.execute(fresh.where(which))

"""The stored accounts of what jobs lack: for each cause, a number of URLs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import jobs
from harvester_db.model import Job

Missing = dict[str, int]

_SUBJECT = sa.func.coalesce(jobs.c.patch_of, jobs.c.id)
# A job and each of its patches store the job's account as they close, so the last of them to end has the truth.
_ACCOUNTS = (
    sa.select(_SUBJECT, jobs.c.missing)
    .where(jobs.c.closed, jobs.c.missing.is_not(None))
    .order_by(jobs.c.ended_at, jobs.c.id)
)


def store(connection: sa.Connection, job_id: int, missing: Mapping[str, int] | None) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job_id).values(missing=missing))


def of_jobs(database: Database, found: Sequence[Job]) -> dict[int, Missing]:
    """Return what each job lacks. A patch has the account of the job that it patches.

    A job is left out if it is not closed, or was closed by a release that kept no account.
    """
    subjects = {job.id: job.main_id for job in found if job.closed}
    latest = dict[int, Missing]()
    with database.read() as connection:
        for some in bulk.chunks(list(set(subjects.values()))):
            rows = connection.execute(_ACCOUNTS.where(jobs.c.id.in_(some) | jobs.c.patch_of.in_(some)))
            latest |= dict(rows.all())
    return {job_id: latest[subject] for job_id, subject in subjects.items() if subject in latest}


def of_runs(database: Database, run_ids: Sequence[int]) -> dict[int, Missing]:
    """Return what each run lacks, summed over its jobs. A run is left out unless each job has an account."""
    columns = (jobs.c.run_id, jobs.c.id, jobs.c.patch_of, jobs.c.closed, jobs.c.missing)
    query = sa.select(*columns).where(jobs.c.run_id.in_(run_ids)).order_by(jobs.c.ended_at, jobs.c.id)
    accounts, unknown = defaultdict[int, dict[int, Missing | None]](dict), set[int]()
    with database.read() as connection:
        for row in connection.execute(query):
            if row.closed and row.missing is not None:
                accounts[row.run_id][row.patch_of or row.id] = row.missing
            elif row.closed:
                accounts[row.run_id].setdefault(row.patch_of or row.id, None)
            elif not row.patch_of:
                unknown.add(row.run_id)
    totals = {}
    for run_id, by_job in accounts.items():
        known = [account for account in by_job.values() if account is not None]
        if run_id not in unknown and len(known) == len(by_job):
            total = Counter[str]()
            for account in known:
                total.update(account)
            totals[run_id] = dict(total)
    return totals

"""Acting on all the jobs of a run."""

from __future__ import annotations

from harvester.archive.late_files import aside_name
from harvester.archive.storage import Storage
from harvester.errors import InputError, Problem
from harvester.planning.jobs import lifecycle
from harvester.policy.limits.quotas import TIME_LIMIT
from harvester_db.core.database import Database
from harvester_db.model import JobState
from harvester_db.planning import jobs, runs
from harvester_db.planning.runs import Run


def pause(database: Database, run: Run) -> None:
    _expect(run, "paused")
    runs.hold(database, run.id, True)
    for job in runs.jobs_of(database, run.id):
        jobs.pause(database, job.id, lifecycle.BY_OPERATOR)


def resume(database: Database, run: Run) -> None:
    """Resume a run. The time for which it was paused is added to its limit."""
    _expect(run, "resumed")
    runs.hold(database, run.id, False)
    for job in runs.jobs_of(database, run.id):
        if job.state == JobState.PAUSED:
            lifecycle.run_again(database, job, {})


def cancel(database: Database, run: Run) -> None:
    _expect(run, "cancelled")
    runs.cancel(database, run.id)
    for job in runs.jobs_of(database, run.id):
        if job.state != JobState.FINISHED:
            lifecycle.cancel(database, job.id)


def discard(database: Database, storage: Storage, run: Run) -> int:
    """Delete a test run, with its files. Returns how many those were."""
    if not run.is_test:
        raise InputError(f"run {run.id} is not a test run, and only those can be discarded")
    if run.unfinished:
        raise InputError(f"run {run.id} has not ended", Problem.RUN_UNFINISHED, run=run.id)
    if (names := runs.condemn(database, run.id)) is None:
        raise InputError(f"the last files of run {run.id} are being written; try again in a moment")
    for name in names:
        storage.remove(name)
        storage.remove(aside_name(name))
    runs.delete(database, run.id)
    return len(names)


def end_overdue(database: Database, lock_timeout: float | None = None) -> int:
    """Stop the jobs whose run's time is up, and return how many."""
    return len([jobs.stop(database, job_id, TIME_LIMIT, lock_timeout) for job_id in runs.overdue_jobs(database)])


def _expect(run: Run, verb: str) -> None:
    if not run.unfinished and run.cursor is None:
        raise InputError(f"run {run.id} has ended, and cannot be {verb}")

"""Following work as it goes on. `harvester crawl` imports this, so it stays light."""

from collections.abc import Iterable

from harvester.planning.jobs import status
from harvester.planning.jobs.lifecycle import BY_OPERATOR
from harvester.services.caller import Caller
from harvester_db import schema
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs, nodes, runs
from harvester_db.postcrawl import closing, replay_checks
from harvester_db.reporting import reports

_TO_BEGIN_CHECK = 5.0


def check_schema(caller: Caller) -> None:
    """A workspace is upgraded on use. A fleet is upgraded by its operator, since other machines share it."""
    if caller.database.is_remote:
        schema.check(caller.database)
    else:
        schema.upgrade(caller.database)


def record_crawl(caller: Caller, job: int, resumed: bool) -> None:
    caller.did(f"{'resumed' if resumed else 'started'} job {job}")


def job_row(caller: Caller, job: int) -> Job:
    return jobs.get(caller.database, job)


def log_since(caller: Caller, job: Job, since: float) -> Iterable[reports.LogEntry]:
    return reports.log(caller.database, job.id, since, job.touched_at)


def outage(caller: Caller, job: Job) -> str | None:
    return status.outages_awaited(caller.database, job)


def is_stored(caller: Caller, job: int) -> bool:
    """Say whether a job is closed, with all its files in the archive."""
    return closing.is_done(caller.database, job)


def is_run_over(caller: Caller, run: int) -> bool:
    found = runs.get(caller.database, run)
    return found.state == runs.RunState.PAUSED or (
        found.is_closed
        and all(is_stored(caller, job.id) for job in runs.jobs_of(caller.database, run))
        and not any(_is_awaited(caller, check) for check in replay_checks.asked_in_run(caller.database, run))
    )


def _is_awaited(caller: Caller, check: replay_checks.Check) -> bool:
    """Say whether a check of replay will be made. A fleet may have no browser, and then nobody begins it."""
    if caller.database.is_remote:
        return bool(check.asked_at and (check.deadline or check.now - check.asked_at < _TO_BEGIN_CHECK))
    from harvester.postcrawl.qa.checker import has_browser

    return has_browser()


def is_job_over(caller: Caller, job: Job) -> bool:
    """Say whether to stop waiting for a job.

    Whoever paused a job by hand will resume it, but a job that paused itself would keep a script waiting for ever.
    """
    if job.state != JobState.FINISHED:
        return job.state != JobState.RUNNING and job.reason != BY_OPERATOR
    can_close = any(node.role == nodes.WORKER and not node.problem for node in nodes.alive(caller.database))
    if not can_close or not is_stored(caller, job.id):
        return not can_close
    check = replay_checks.get(caller.database, job.id)
    return not (check and check.asked_at and _is_awaited(caller, check))


def lack_in_fleet(caller: Caller, channel: str | None = None) -> str | None:
    """Say whether the fleet lacks a scheduler, or a worker for this channel."""
    alive = nodes.alive(caller.database)
    return status.lack_of_scheduler(alive) or (status.lack_of_worker(channel, alive) if channel else None)


def obstacle(caller: Caller, job: Job) -> str | None:
    """Say what a job is waiting for, unless that is an outage."""
    found = status.obstacle(caller.database, job, nodes.alive(caller.database))
    return None if found == outage(caller, job) else found

"""Jobs: their state, their logs and their files."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import IO, Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from harvester.errors import InputError, NotFound
from harvester.planning import uploads
from harvester.planning.jobs import control, lifecycle, steering
from harvester.policy.limits import quotas
from harvester.reports import live
from harvester.reports.attention import Attention
from harvester.reports.job import crawl_log, pruning, tables
from harvester.reports.job.report import JobReport, JobSummary
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Page, Paging, Request, Text
from harvester.services.revisions import State, Subject, as_lines, audited
from harvester.template import load, secrets, trees
from harvester_db.errors import DatabaseError
from harvester_db.model import Job as JobRow
from harvester_db.model import JobState
from harvester_db.planning import jobs
from harvester_db.postcrawl import misses
from harvester_db.reporting import dashboard, reports

Status = Annotated[int, Field(ge=-10_000, le=1000)]

_FOLLOW_EVERY = 0.5
_COUNTED_AT_ONCE = 10_000  # What a job of more URLs lacks is not known until it is closed.
_LISTED_AT_ONCE = 1000  # A job in brief lists its seeds and its domains only if it has at most this many.


class Settings(Request):
    settings: dict[str, Any] = {}


class JobProgress(live.JobStatus, live.Throughput):
    closed: bool
    pruned: bool
    at_limit: bool  # It has ended with work left, and can go on only with a higher limit.


class JobDomain(TypedDict):
    domain: str
    captured: int
    bytes: int
    pending: int
    stop_reason: str


class JobInFull(JobProgress, JobSummary):
    domains: list[JobDomain]


class JobInBrief(JobProgress, JobSummary):
    domain_count: int
    left_out: list[str]  # These reports have the lists that are empty here for their length.


class FailedSeed(TypedDict):
    url: str
    status: int
    cause: str | None


def newest(caller: Caller) -> JobRow:
    if not (found := jobs.latest(caller.database, 1)):
        raise InputError("there is no job yet")
    return found[-1]


def list_jobs(caller: Caller, paging: Paging, unfinished: bool = False) -> Page[live.JobStatus]:
    """List jobs, the newest first."""
    found = dashboard.page_of_jobs(caller.database, paging.number, paging.limit + 1, unfinished)
    return paging.by_key(live.statuses(caller.database, found), lambda status: status["job"])


def list_recent(caller: Caller, limit: int) -> list[live.JobStatus]:
    """List the newest jobs and all that are unfinished, the oldest first."""
    return live.statuses(caller.database, jobs.latest(caller.database, limit))


def get_job_progress(caller: Caller, job: Id) -> JobProgress:
    """Show a job's state, counts and rate, and samples of its progress. This is quick on a job of any size."""
    found = jobs.get(caller.database, job)
    [status] = live.statuses(caller.database, [found])
    if status["missing"] is None and found.ended_at and not _is_large(caller, job):
        status["missing"] = JobReport(caller.database, job, None).missing
    return {
        **status,
        **live.progress(caller.database, found),
        "closed": found.closed,
        "pruned": bool(found.pruning),
        "at_limit": _is_at_limit(caller, found),
    }


def _is_at_limit(caller: Caller, job: JobRow) -> bool:
    """The job's reason cannot tell this: one that stopped at its run's deadline may go on as it is."""
    if not job.ended_at or job.reason == lifecycle.CANCELLED or not (job.pending or job.failed):
        return False
    limits = lifecycle.limits_of(caller.database, job.id)
    return quotas.job_limit_reached(limits, job.objects, job.bytes, job.elapsed) is not None


def get_summary(caller: Caller, job: Id) -> JobSummary:
    """Show what a crawl prints at its end. This takes longer on a large job."""
    return JobReport(caller.database, job, caller.storage_if_known()).summary


def get_job(caller: Caller, job: Id) -> JobInFull:
    """Show a job's progress, its summary and its domains. To poll a job of many domains, ask for its progress alone."""
    progress, report = get_job_progress(caller, job), _quick_report(caller, job)
    causes: Collection[str] | None = report.missing
    if causes is None and not report.job.pruning and misses.orders_against(caller.database, [job])[0]:
        causes = ["blocked"]
    domains: list[JobDomain] = [
        {
            "domain": queue.name,
            "captured": queue.objects,
            "bytes": queue.bytes,
            "pending": queue.pending + queue.parked,
            "stop_reason": tables.stop_reason(queue, report.job, causes),
        }
        for queue in report.queues
    ]
    return {**progress, **report.summary, "waiting_for": progress["waiting_for"], "domains": domains}


def get_job_in_brief(caller: Caller, job: int) -> JobInBrief:
    """Show a job's progress and its summary, without any list that would be long."""
    progress, domains = get_job_progress(caller, job), jobs.get(caller.database, job).domains
    has_many_seeds = len(jobs.plan(caller.database, job, most=_LISTED_AT_ONCE + 1).seeds) > _LISTED_AT_ONCE
    left_out = ["seeds"] if has_many_seeds else []
    left_out += ["domains", "traps"] if domains > _LISTED_AT_ONCE else []
    summary, waiting_for = _quick_report(caller, job, left_out).summary, progress["waiting_for"]
    return {**progress, **summary, "waiting_for": waiting_for, "domain_count": domains, "left_out": left_out}


def _quick_report(caller: Caller, job: int, left_out: Collection[str] = ()) -> JobReport:
    report = JobReport(caller.database, job, caller.storage_if_known(), left_out)
    if report.job.state != JobState.FINISHED and _is_large(caller, report.job.main_id):
        report.missing = None
    return report


def _is_large(caller: Caller, job: int) -> bool:
    return reports.has_more_urls(caller.database, jobs.get(caller.database, job), _COUNTED_AT_ONCE)


def limits_of(caller: Caller, job: int) -> dict[str, object]:
    """Return the limits and delays that can be changed in a job, by key."""
    stored = jobs.template(caller.database, jobs.get(caller.database, job).id)
    return lifecycle.changeable(secrets.hidden(load.from_stored(stored)))


def subject(caller: Caller, job: int) -> Subject:
    return Subject(f"job {job}", lambda: State(as_lines(limits_of(caller, job))))


def change_job(caller: Caller, job: Id, given: Settings) -> JobProgress:
    """Change a job's limits or delays while it runs."""
    with audited(caller, subject(caller, job)) as did:
        steering.change_settings(caller.database, job, _allowed(caller, given))
        did(f"set {_keys(given)} in job {job}")
    return get_job_progress(caller, job)


def steer_job(caller: Caller, job: Id, action: control.Action, given: Settings | None = None) -> JobProgress:
    """Pause, resume, cancel or retry a job. To resume or retry it with other limits, give settings."""
    given = given or Settings()
    # A job must stop on request even if its template no longer loads, so the limits are read only when they count.
    is_edit = given.settings or caller.expected_revisions is not None
    with audited(caller, subject(caller, job)) if is_edit else contextlib.nullcontext(caller.did) as did:
        control.act(caller.database, job, action, _allowed(caller, given))
        did(f"asked to {action} job {job}{f', with new {_keys(given)}' if given.settings else ''}")
    return get_job_progress(caller, job)


def list_failed_seeds(caller: Caller, job: Id, paging: Paging, *, attention: Attention) -> Page[FailedSeed]:
    failed = attention.failed_seeds(jobs.get(caller.database, job))
    return paging.by_position({"url": seed.url, "status": seed.status, "cause": seed.failure} for seed in failed)


def search_log(
    caller: Caller, job: Id, paging: Paging, text: Text = "", status: Status | None = None
) -> Page[crawl_log.LogLine]:
    """Find the lines whose URL or notes hold the text. A search goes only so far, so a page may be short or empty."""
    found, storage = jobs.get(caller.database, job), caller.storage_if_known()
    lines, cursor = live.search_log(caller.database, storage, found, text, status, paging.after, paging.limit)
    return Page(lines, cursor)


def log_lines(caller: Caller, job: int) -> Iterator[str]:
    found = jobs.get(caller.database, job)
    if pruning.is_exported(found):
        return pruning.exported_log(caller.storage(), found)
    return crawl_log.lines(caller.database, job)


def follow_log(caller: Caller, job: int) -> Iterator[Iterable[str]]:
    """Yield the lines of a job's log in batches as they come, through any database outage, until it has finished."""
    while True:
        with contextlib.suppress(DatabaseError):
            row = jobs.get(caller.database, job)
            break
        time.sleep(_FOLLOW_EVERY)
    if row.state == JobState.FINISHED:
        yield log_lines(caller, job)
        return
    yield map(crawl_log.line, reports.log(caller.database, job, 0.0, row.touched_at))
    while row.state != JobState.FINISHED:
        time.sleep(_FOLLOW_EVERY)
        with contextlib.suppress(DatabaseError):
            now = jobs.get(caller.database, job)
            # The batch is read whole, so that an outage repeats no line.
            entries, row = list(reports.log(caller.database, job, row.touched_at, now.touched_at)), now
            yield map(crawl_log.line, entries)


def report_lines(caller: Caller, job: int, report: str) -> Iterable[str]:
    return JobReport(caller.database, job, caller.storage_if_known()).lines(report)


def list_edits(caller: Caller, job: Id, paging: Paging = EVERYTHING) -> Page[live.Change]:
    """List what was done to a job while it ran, the latest first."""
    return paging.by_position(live.edits(caller.database, jobs.get(caller.database, job).id))


def list_files(caller: Caller, job: Id, paging: Paging) -> Page[live.StoredFile]:
    """List the files of a job that are sealed and stored."""
    return paging.by_position(live.stored_files(caller.database, jobs.get(caller.database, job).id))


def open_file(caller: Caller, job: int, name: str) -> tuple[IO[bytes], int]:
    """Return a stored file's stream and its size."""
    from harvester.services.reading import transfers  # Every crawl imports this module, and needs no index.

    if not any(file["name"] == name for file in live.stored_files(caller.database, job)):
        raise NotFound(f"job {job} has no stored file named {name}")
    size, stream = transfers.permitted_file(caller, name).length, caller.storage().open(name, 0)
    caller.read(f"downloaded {name}")
    return stream, size


def _allowed(caller: Caller, given: Settings) -> Mapping[str, object]:
    return uploads.settings(given.settings) if caller.is_on_web else given.settings


def _keys(given: Settings) -> str:
    return ", ".join(key for key, _ in trees.flattened(given.settings)) or "nothing"

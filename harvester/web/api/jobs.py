"""Jobs: their state, their logs and their files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from fastapi import HTTPException, Query
from fastapi.responses import StreamingResponse

from harvester.planning import control, steering, uploads
from harvester.reports import crawl_log, live, pruning
from harvester.reports.job import JobReport
from harvester.template import trees
from harvester.web.access import Routes, Who
from harvester.web.api.common import (
    LIMIT,
    After,
    Data,
    Given,
    Limit,
    Name,
    Number,
    Page,
    Text,
    attachment,
    number,
    page,
    sliced,
)
from harvester_db import jobs, watching

Report = Literal["crawl", "seeds", "domains", "hosts", "mimetype", "responsecode", "traps"]
Status = Annotated[int | None, Query(ge=-10_000, le=1000)]

routes = Routes("jobs")

_PIECE = 256 * 1024
_COUNTED_AT_ONCE = 2000  # URLs; what a larger job lacks is not known until it is closed


class Settings(Given):
    settings: dict[str, Any] = {}


@routes("GET /jobs", "viewer")
def list_jobs(who: Who, unfinished: bool = False, after: After = "", limit: Limit = LIMIT) -> Page:
    """The newest first."""
    found = watching.page_of_jobs(who.database, number(after), limit + 1, unfinished)
    return page(live.statuses(who.database, found), limit, "job")


@routes("GET /jobs/{job}", "viewer")
def get_job(who: Who, job: Number) -> Data:
    """Its state and counts, its rate, and samples of its progress."""
    found = jobs.get(who.database, job)
    stage = {"closed": found.closed, "pruned": bool(found.pruning)}
    [status] = live.statuses(who.database, [found])
    if status["missing"] is None and found.ended_at and found.objects + found.failed + found.pending < _COUNTED_AT_ONCE:
        status["missing"] = JobReport(who.database, job, None).missing
    return status | live.progress(who.database, found) | stage


@routes("PATCH /jobs/{job}", "curator")
def change_job(who: Who, job: Number, given: Settings) -> Data:
    """Change its limits or delays while it runs."""
    steering.change_settings(who.database, job, uploads.settings(given.settings))
    who.did(f"set {_keys(given)} in job {job}")
    return get_job(who, job)


@routes("GET /jobs/{job}/summary", "viewer")
def get_summary(who: Who, job: Number) -> Data:
    """What a crawl prints at its end. It takes longer on a large job."""
    return JobReport(who.database, job, who.site.storage).summary


@routes("GET /jobs/{job}/failed-seeds", "viewer")
def list_failed_seeds(who: Who, job: Number, after: After = "", limit: Limit = LIMIT) -> Page:
    """Among its first 1,000. The seeds report has them all."""
    failed = who.site.attention.failed_seeds(jobs.get(who.database, job))
    return sliced(failed, after, limit, lambda one: {"url": one.url, "status": one.status, "cause": one.failure})


@routes("GET /jobs/{job}/log", "viewer")
def search_log(
    who: Who, job: Number, text: Text = "", status: Status = None, after: After = "", limit: Limit = LIMIT
) -> Page:
    """Lines whose URL or notes hold the text. One request searches only so far, so a page may be short or empty."""
    found, cursor = live.search_log(
        who.database, who.site.storage, jobs.get(who.database, job), text, status, after, limit
    )
    return Page(items=found, next=cursor)


@routes("GET /jobs/{job}/edits", "viewer")
def list_edits(who: Who, job: Number, after: After = "", limit: Limit = LIMIT) -> Page:
    """What was done to it while it ran."""
    return sliced(live.edits(who.database, jobs.get(who.database, job).id), after, limit)


@routes("GET /jobs/{job}/crawl.log", "viewer", response_class=StreamingResponse)
def download_log(who: Who, job: Number) -> StreamingResponse:
    found = jobs.get(who.database, job)
    is_pruned = pruning.is_exported(found)
    return _text(
        pruning.exported_log(who.site.archive(), found) if is_pruned else crawl_log.lines(who.database, job),
        f"job-{job}-crawl.log",
    )


@routes("GET /jobs/{job}/reports/{report}", "viewer", response_class=StreamingResponse)
def download_job_report(who: Who, job: Number, report: Report) -> StreamingResponse:
    return _text(JobReport(who.database, job, who.site.storage).lines(report), f"job-{job}-{report}-report.txt")


@routes("GET /jobs/{job}/files", "viewer")
def list_files(who: Who, job: Number, after: After = "", limit: Limit = LIMIT) -> Page:
    """Those that are sealed and stored."""
    return sliced(live.stored_files(who.database, jobs.get(who.database, job).id), after, limit)


@routes("GET /jobs/{job}/files/{name}", "viewer", response_class=StreamingResponse)
def download_file(who: Who, job: Number, name: Name) -> StreamingResponse:
    if not (file := next((one for one in live.stored_files(who.database, job) if one["name"] == name), None)):
        raise HTTPException(404, f"job {job} has no stored file named {name}")
    stream = who.site.archive().open(name, 0)
    who.did(f"downloaded {name}")

    def pieces() -> Iterator[bytes]:
        with stream:
            while piece := stream.read(_PIECE):
                yield piece

    headers = attachment(name) | {"Content-Length": str(file["bytes"])}
    return StreamingResponse(pieces(), headers=headers, media_type="application/octet-stream")


@routes("POST /jobs/{job}/actions/{action}", "curator")
def steer_job(who: Who, job: Number, action: control.Action, given: Settings | None = None) -> Data:
    """To resume or retry it with other limits, give settings."""
    control.act(who.database, job, action, uploads.settings(given.settings if given else {}))
    who.did(f"asked to {action} job {job}{f', with new {_keys(given)}' if given and given.settings else ''}")
    return get_job(who, job)


def _keys(given: Settings) -> str:
    """A value may hold a password. The job's own edits have the values, without those."""
    return ", ".join(key for key, _ in trees.flattened(given.settings)) or "nothing"


def _text(lines: Iterable[str], name: str) -> StreamingResponse:
    def pieces() -> Iterator[bytes]:
        """Each piece costs a change of thread."""
        piece = bytearray()
        for line in lines:
            piece += line.encode()
            if len(piece) > _PIECE:
                yield bytes(piece)
                piece.clear()
        yield bytes(piece)

    return StreamingResponse(pieces(), headers=attachment(name), media_type="text/plain")

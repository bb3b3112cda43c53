"""A job, in tabs."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import Form, Query, Request, Response
from pydantic import BaseModel

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.planning.jobs import control
from harvester.services import frontier, jobs
from harvester.services.caller import Caller
from harvester.services.common import After, Id, Paging, Text
from harvester.template.shorthands import SHORTHANDS
from harvester.web.access import Routes, Who
from harvester.web.api.common import uploaded_seeds
from harvester.web.api.routes import list_failed_seeds
from harvester.web.pages.rendering import Field, Tick, Upload, added, chosen, go, page

routes = Routes()

_STOP_POLLING = 286  # htmx stops polling at this status.


class Limits(BaseModel):
    delay: str = ""
    objects_per_domain: str = ""
    bytes_per_domain: str = ""
    max_objects: str = ""
    max_bytes: str = ""
    time_limit: str = ""


@routes("GET /jobs", "viewer")
def show_jobs(request: Request, who: Who, after: After = "") -> Response:
    return page(request, "jobs.html", found=jobs.list_jobs(who, Paging(after)))


@routes("GET /jobs/{job}", "viewer")
def show_progress(request: Request, who: Who, job: Id, domain: Text = "", part: bool = False) -> Response:
    queues, seeds = frontier.get_frontier(who, job, domain), list_failed_seeds(who, job, Paging(limit=10))
    return _tab(request, who, job, "progress", part, queues=queues, domain=domain, failed_seeds=seeds)


@routes("GET /jobs/{job}/frontier", "viewer")
def show_frontier(request: Request, who: Who, job: Id, domain: Text = "", pattern: Text = "") -> Response:
    queues = frontier.get_frontier(who, job, domain)
    removals = queues["removals"][::-1]
    return _tab(request, who, job, "frontier", queues=queues, domain=domain, pattern=pattern, removals=removals)


@routes("GET /jobs/{job}/traps", "viewer")
def show_traps(request: Request, who: Who, job: Id, after: After = "") -> Response:
    return _tab(request, who, job, "traps", found=frontier.list_findings(who, job, paging=Paging(after)))


@routes("GET /jobs/{job}/log", "viewer")
def show_log(
    request: Request,
    who: Who,
    job: Id,
    text: Text = "",
    status: Annotated[str, Query(pattern=r"^(-?[0-9]{1,4})?$")] = "",
    after: After = "",
) -> Response:
    found = jobs.search_log(who, job, Paging(after, 100), text.strip(), int(status) if status else None)
    return _tab(request, who, job, "log", found=found, text=text, status=status)


@routes("GET /jobs/{job}/files", "viewer")
def show_files(request: Request, who: Who, job: Id, after: After = "") -> Response:
    return _tab(request, who, job, "files", found=jobs.list_files(who, job, Paging(after)))


@routes("GET /jobs/{job}/changes", "viewer")
def show_changes(request: Request, who: Who, job: Id, after: After = "") -> Response:
    return _tab(request, who, job, "changes", found=jobs.list_edits(who, job, Paging(after)))


@routes("POST /jobs/{job}/actions/{action}", "curator")
def steer_job(request: Request, who: Who, job: Id, action: control.Action) -> Response:
    jobs.steer_job(who, job, action)
    return go(request, f"/jobs/{job}")


@routes("POST /jobs/{job}/settings", "curator")
def change(request: Request, who: Who, job: Id, form: Annotated[Limits, Form()]) -> Response:
    given = jobs.Settings(settings={SHORTHANDS[name]: value.strip() for name, value in form if value.strip()})
    if not given.settings:
        raise InputError("fill in what is to change")
    if jobs.get_job_progress(who, job)["state"] == "finished":
        jobs.steer_job(who, job, "retry", given)
    else:
        jobs.change_job(who, job, given)
    return go(request, f"/jobs/{job}/changes", "The change reaches every worker within seconds.")


@routes("POST /jobs/{job}/seeds", "curator")
def add_job_seeds(request: Request, who: Who, job: Id, text: Field = "", file: Upload = None) -> Response:
    found = frontier.add_job_seeds(who, job, uploaded_seeds(chosen(file, text)))
    said = added(found["added"], "seed", found["known"], found["bad_rows"])
    return go(request, f"/jobs/{job}/changes", _to_go_on(who, job) + said)


@routes("POST /jobs/{job}/removals", "curator")
def remove(
    request: Request,
    who: Who,
    job: Id,
    pattern: Field = "",
    where: Annotated[Literal["job", "domain", "everywhere"], Form()] = "job",
    domain: Field = "",
    apply: Tick = False,
) -> Response:
    wanted = frontier.Removal(
        pattern=pattern.strip(),
        job=job if where == "job" else None,
        domain=domain if domain.strip() or where == "domain" else None,
        everywhere=where == "everywhere",
        apply=apply,
    )
    found = frontier.remove(who, wanted)
    if not apply:
        return page(request, "_matches.html", found=found)
    return go(request, f"/jobs/{job}/frontier", f"{counted(found.urls, 'URL')} removed. Later ones will be too.")


@routes("POST /jobs/{job}/removals/{removal}/undo", "curator")
def undo(request: Request, who: Who, job: Id, removal: Id) -> Response:
    return go(request, f"/jobs/{job}/frontier", _queued_again(who, job, frontier.undo(who, removal)["urls"]))


@routes("POST /findings/{finding}/{verdict}", "curator")
def settle(request: Request, who: Who, finding: Id, verdict: Literal["confirm", "keep", "release"]) -> Response:
    if verdict == "release":
        done = frontier.release(who, finding)
        return go(request, f"/jobs/{done['job']}/traps", _queued_again(who, done["job"], done["urls"]))
    found = frontier.confirm(who, finding, frontier.Confirmation(keep=verdict == "keep"))
    return go(request, f"/jobs/{found['job']}/traps", f"{found['shape']} is confirmed as a trap.")


def _queued_again(who: Caller, job: int, count: int) -> str:
    return f"{_to_go_on(who, job)}{counted(count, 'URL')} queued again."


def _to_go_on(who: Caller, job: int) -> str:
    found = jobs.get_job_progress(who, job)
    is_left = found["state"] == "finished" and found["pending"]
    return "The job has finished, so press “Fetch what it missed” to go on. " if is_left else ""


def _tab(request: Request, who: Who, job: int, tab: str, is_part: bool = False, /, **values: Any) -> Response:
    found = jobs.get_job_progress(who, job)
    status = _STOP_POLLING if is_part and found["closed"] else 200
    template = "_progress.html" if is_part else f"job_{tab}.html"
    return page(request, template, status, job=found, tab=tab, is_part=is_part, **values)

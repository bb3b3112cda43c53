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
from harvester.web.access import CurrentCaller
from harvester.web.api.common import uploaded_seeds
from harvester.web.api.routes import list_failed_seeds
from harvester.web.pages import asking, slips
from harvester.web.pages.rendering import Checkbox, Field, Upload, added, chosen, go, looked_up, page
from harvester_db.model import JobState

routes = asking.Routes()

_STOP_POLLING = 286  # htmx stops polling at this status.


class Limits(BaseModel):
    delay: str = ""
    objects_per_domain: str = ""
    bytes_per_domain: str = ""
    max_objects: str = ""
    max_bytes: str = ""
    time_limit: str = ""


@routes("GET /jobs", "viewer")
def show_jobs(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(request, "jobs/jobs.html", found=jobs.list_jobs(caller, Paging(after)))


@routes("GET /jobs/{job}", "viewer")
def show_progress(request: Request, caller: CurrentCaller, job: Id, domain: Text = "", part: bool = False) -> Response:
    queues, refusal = looked_up(lambda: frontier.get_frontier(caller, job, domain))
    seeds = list_failed_seeds(caller, job, Paging(limit=10))
    return _tab(
        request, caller, job, "progress", part, refusal=refusal, queues=queues, domain=domain, failed_seeds=seeds
    )


@routes("GET /jobs/{job}/frontier", "viewer")
def show_frontier(request: Request, caller: CurrentCaller, job: Id, domain: Text = "", pattern: Text = "") -> Response:
    queues = frontier.get_frontier(caller, job, domain)
    removals = queues["removals"][::-1]
    return _tab(request, caller, job, "frontier", queues=queues, domain=domain, pattern=pattern, removals=removals)


@routes("GET /jobs/{job}/traps", "viewer")
def show_traps(request: Request, caller: CurrentCaller, job: Id, after: After = "") -> Response:
    return _tab(request, caller, job, "traps", found=frontier.list_findings(caller, job, paging=Paging(after)))


@routes("GET /jobs/{job}/log", "viewer")
def show_log(
    request: Request,
    caller: CurrentCaller,
    job: Id,
    text: Text = "",
    status: Annotated[str, Query(pattern=r"^(-?[0-9]{1,4})?$")] = "",
    after: After = "",
) -> Response:
    found = jobs.search_log(caller, job, Paging(after, 100), text.strip(), int(status) if status else None)
    return _tab(request, caller, job, "log", found=found, text=text, status=status)


@routes("GET /jobs/{job}/files", "viewer")
def show_files(request: Request, caller: CurrentCaller, job: Id, after: After = "") -> Response:
    return _tab(request, caller, job, "files", found=jobs.list_files(caller, job, Paging(after)))


@routes("GET /jobs/{job}/changes", "viewer")
def show_changes(request: Request, caller: CurrentCaller, job: Id, after: After = "") -> Response:
    revision, limits = jobs.subject(caller, job).revision(), jobs.limits_of(caller, job)
    now = {name: limits.get(SHORTHANDS[name]) for name in Limits.model_fields}
    found = jobs.list_edits(caller, job, Paging(after))
    return _tab(request, caller, job, "changes", found=found, now=now, revision=revision)


@routes("POST /jobs/{job}/actions/{action}", "curator")
def steer_job(request: Request, caller: CurrentCaller, job: Id, action: control.Action) -> Response:
    jobs.steer_job(caller, job, action)
    return go(request, f"/jobs/{job}")


@routes("POST /jobs/{job}/settings", "curator")
def change(request: Request, caller: asking.Editor, job: Id, form: Annotated[Limits, Form()]) -> Response:
    for name, value in form:
        slips.check(name, value)
    given = jobs.Settings(settings={SHORTHANDS[name]: value.strip() for name, value in form if value.strip()})
    if not given.settings:
        raise InputError("fill in what is to change")
    if jobs.get_job_progress(caller, job)["state"] == JobState.FINISHED:
        jobs.steer_job(caller, job, "retry", given)
    else:
        jobs.change_job(caller, job, given)
    return go(request, f"/jobs/{job}/changes", "The change reaches every worker within seconds.")


@routes("POST /jobs/{job}/seeds", "curator")
def add_job_seeds(request: Request, caller: CurrentCaller, job: Id, text: Field = "", file: Upload = None) -> Response:
    found = frontier.add_job_seeds(caller, job, uploaded_seeds(chosen(file, text)))
    said = added(found["added"], "seed", found["known"], found["bad_rows"])
    return go(request, f"/jobs/{job}/changes", _to_go_on(caller, job) + said)


@routes("POST /jobs/{job}/removals", "curator")
def remove(
    request: Request,
    caller: CurrentCaller,
    job: Id,
    pattern: Field = "",
    where: Annotated[Literal["job", "domain", "everywhere"], Form()] = "job",
    domain: Field = "",
    apply: Checkbox = False,
) -> Response:
    wanted = frontier.Removal(
        pattern=pattern.strip(),
        job=job if where == "job" else None,
        domain=domain if domain.strip() or where == "domain" else None,
        everywhere=where == "everywhere",
        apply=apply,
    )
    found = frontier.remove(caller, wanted)
    if not apply:
        return page(request, "jobs/_matches.html", found=found)
    return go(request, f"/jobs/{job}/frontier", f"{counted(found.urls, 'URL')} removed. Later ones will be too.")


@routes("POST /jobs/{job}/removals/{removal}/undo", "curator")
def undo(request: Request, caller: CurrentCaller, job: Id, removal: Id) -> Response:
    return go(request, f"/jobs/{job}/frontier", _queued_again(caller, job, frontier.undo(caller, removal)["urls"]))


@routes("POST /findings/{finding}/{verdict}", "curator")
def settle(
    request: Request, caller: asking.Editor, finding: Id, verdict: Literal["confirm", "keep", "release"]
) -> Response:
    if verdict == "release":
        if rule := frontier.kept_rule(caller, finding):
            text = "Its rule is among the domain's traps. Releasing it takes the rule out, for later jobs too."
            asking.confirm(request, text, "Release it", [rule])
        done = frontier.release(caller, finding)
        return go(request, f"/jobs/{done['job']}/traps", _queued_again(caller, done["job"], done["urls"]))
    found = frontier.confirm(caller, finding, frontier.Confirmation(keep=verdict == "keep"))
    return go(request, f"/jobs/{found['job']}/traps", f"{found['shape']} is confirmed as a trap.")


def _queued_again(caller: Caller, job: int, count: int) -> str:
    return f"{_to_go_on(caller, job)}{counted(count, 'URL')} queued again."


def _to_go_on(caller: Caller, job: int) -> str:
    found = jobs.get_job_progress(caller, job)
    is_left = found["state"] == JobState.FINISHED and found["pending"]
    button = "Raise its limit" if found["at_limit"] else "Fetch what it missed"
    return f"The job has finished, so press “{button}” to go on. " if is_left else ""


def _tab(
    request: Request, caller: CurrentCaller, job: int, tab: str, is_part: bool = False, /, **values: Any
) -> Response:
    found = jobs.get_job_progress(caller, job)
    status = _STOP_POLLING if is_part and found["closed"] else 200
    template = "jobs/_progress.html" if is_part else f"jobs/job_{tab}.html"
    return page(request, template, status, job=found, tab=tab, is_part=is_part, **values)

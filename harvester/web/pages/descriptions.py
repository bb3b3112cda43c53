"""The Description of a harvest, a job or one of their seeds."""

from __future__ import annotations

from urllib.parse import quote, urlencode

from fastapi import Request, Response

from harvester.seeds import dublin_core
from harvester.services import jobs
from harvester.services.common import After, Id, Name, Paging, Text
from harvester.services.planning import descriptions, harvests
from harvester.web.access import CurrentCaller
from harvester.web.pages.asking import Editor, Routes
from harvester.web.pages.rendering import Field, go, page

routes = Routes()


@routes("GET /harvests/{name}/description", "viewer")
def show_description(
    request: Request, caller: CurrentCaller, name: Name, seed: Text = "", after: After = ""
) -> Response:
    revision = descriptions.subject(caller, name, seed).revision()
    return page(
        request,
        "harvests/description.html",
        harvest=harvests.get_definition(caller, name),
        tab="description",
        found=descriptions.get_description(caller, name, seed),
        history=descriptions.list_history(caller, name, Paging(after, 20), seed),
        names=dublin_core.NAMES,
        revision=revision,
    )


@routes("POST /harvests/{name}/description", "curator")
def describe_harvest(request: Request, caller: Editor, name: Name, seed: Field = "", embargo: Field = "") -> Response:
    # A sheet may have given an embargo that cannot be read, which must not keep the fields from being saved.
    is_same = embargo == (descriptions.get_description(caller, name, seed)["embargo"] or "")
    is_left = is_same or "embargo" not in request.state.form
    change = descriptions.DescriptionChange(
        seed=seed, dublin_core=_typed(request), embargo=None if is_left else embargo
    )
    descriptions.describe_harvest(caller, name, change)
    return go(request, _path(f"/harvests/{quote(name, safe='')}", seed), "Saved.")


@routes("GET /jobs/{job}/description", "viewer")
def show_job_description(
    request: Request, caller: CurrentCaller, job: Id, seed: Text = "", after: After = ""
) -> Response:
    revision = descriptions.job_subject(caller, job, seed).revision()
    return page(
        request,
        "jobs/job_description.html",
        job=jobs.get_job_progress(caller, job),
        tab="description",
        found=descriptions.get_job_description(caller, job, seed),
        history=descriptions.list_job_history(caller, job, Paging(limit=1000), seed),
        seeds=None if seed else descriptions.list_job_descriptions(caller, job, Paging(after)),
        names=dublin_core.NAMES,
        revision=revision,
    )


@routes("POST /jobs/{job}/description", "curator")
def describe_job(request: Request, caller: Editor, job: Id, seed: Field = "") -> Response:
    descriptions.describe_job(caller, job, descriptions.FieldChange(seed=seed, dublin_core=_typed(request)))
    return go(request, _path(f"/jobs/{job}", seed), "Saved.")


def _typed(request: Request) -> dict[str, str | list[str]]:
    form = request.state.form
    return {name: str(form[name]).splitlines() for name in dublin_core.NAMES if name in form}


def _path(whole: str, seed: str) -> str:
    return f"{whole}/description?{urlencode({'seed': seed})}" if seed else f"{whole}/description"

"""A job's QA and its hand-over, and the webhooks."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.policy.completeness.lacks import Cause
from harvester.policy.completeness.misses import Kind
from harvester.postcrawl.qa.review import LABELS
from harvester.services import archive, jobs, qa, webhooks
from harvester.services.common import After, Id, Paging, Text
from harvester.template import load
from harvester.web.access import Routes, Who
from harvester.web.api.routes import get_replay
from harvester.web.pages.rendering import Field, Tick, go, lines, page

Chosen = Annotated[list[str], Form()]

routes = Routes()


@routes("GET /jobs/{job}/qa", "viewer")
def show_qa(request: Request, who: Who, job: Id, after: After = "") -> Response:
    its = jobs.get_job_progress(who, job)
    if its["patch_of"]:
        return go(request, f"/jobs/{its['patch_of']}/qa")
    found = qa.get_qa(who, job, Paging(after)) if its["closed"] else None
    return page(request, "job_qa.html", job=its, tab="qa", found=found, labels=LABELS)


@routes("GET /jobs/{job}/misses", "viewer")
def show_misses(
    request: Request,
    who: Who,
    job: Id,
    seed: Text = "",
    kind: Annotated[Kind | Literal[""], Query()] = "",
    cause: Annotated[Cause | Literal[""], Query()] = "",
    after: After = "",
) -> Response:
    found = qa.list_misses(who, job, [seed], [kind] if kind else [], [cause] if cause else [], Paging(after, 100))
    its = jobs.get_job_progress(who, job)
    return page(request, "job_misses.html", job=its, tab="qa", found=found, seed=seed, kind=kind, cause=cause)


@routes("POST /jobs/{job}/verdicts", "curator")
def judge(
    request: Request,
    who: Who,
    job: Id,
    verdict: Annotated[Literal["accept", "reject", "patch", "patch-urls"], Form()],
    seeds: Chosen = [],
    urls: Chosen = [],
    note: Field = "",
    browser: Tick = False,
    ignore_robots: Tick = False,
    settings: Field = "",
) -> Response:
    if verdict == "accept" or verdict == "reject":
        done = qa.judge(who, job, qa.Judgement(verdict=verdict, seeds=seeds, note=note))
        return go(request, f"/jobs/{job}/qa", f"{counted(done['seeds'], 'seed')} {verdict}ed.")
    if verdict == "patch-urls" and not urls:
        raise InputError("tick the URLs to fetch again")
    changes = dict(map(load.read_setting, lines(settings)))
    changes |= ({"browser.enabled": True} if browser else {}) | ({"robots.policy": "ignore"} if ignore_robots else {})
    return _patching(
        request, job, qa.patch_job(who, job, qa.Patch(seeds=seeds, urls=urls, settings=changes, note=note))
    )


@routes("POST /jobs/{job}/indexes", "curator")
def rebuild_indexes(request: Request, who: Who, job: Id) -> Response:
    done = archive.rebuild_indexes(who, job)
    failures = "".join(f" {name} could not be indexed: {cause}." for name, cause in [*done.failures.items()][:3])
    return go(request, f"/jobs/{job}/files", f"Indexed {counted(done.indexes, 'file')}.{failures}")


@routes("POST /jobs/{job}/remedies/{cause}", "curator")
def mend(request: Request, who: Who, job: Id, cause: Cause) -> Response:
    return _patching(request, job, qa.mend(who, job, cause))


def _patching(request: Request, job: int, patch: qa.PatchState) -> Response:
    return go(request, f"/jobs/{job}/qa", f"Job {patch['job']} is fetching {counted(patch['urls'] or 0, 'URL')} again.")


@routes("POST /jobs/{job}/verification", "curator")
def verify(request: Request, who: Who, job: Id) -> Response:
    return page(request, "_verification.html", found=archive.verify(who, archive.Narrowing(job=job)))


@routes("GET /jobs/{job}/replay", "viewer")
def open_replay(request: Request, who: Who, job: Id, url: Text = "") -> Response:
    return RedirectResponse(get_replay(request, who, job, url)["url"], 303)


@routes("GET /webhooks", "admin")
def show_webhooks(request: Request, who: Who, after: After = "") -> Response:
    return page(request, "webhooks.html", found=webhooks.list_webhooks(who, Paging(after)))


@routes("POST /webhooks", "admin")
def add_webhook(request: Request, who: Who, url: Field = "") -> Response:
    return page(request, "_secret.html", made=webhooks.add_webhook(who, webhooks.Webhook(url=url)))


@routes("POST /webhooks/{webhook}/{action}", "admin")
def steer_webhook(request: Request, who: Who, webhook: Id, action: Literal["retry", "remove"]) -> Response:
    if action == "remove":
        webhooks.remove_webhook(who, webhook)
        return go(request, "/webhooks", "The webhook is removed.")
    return go(request, "/webhooks", f"{counted(webhooks.retry_webhook(who, webhook)['events'], 'event')} to send.")

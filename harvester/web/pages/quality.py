"""A job's QA and its hand-over, and the webhooks."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from harvester.errors import InputError
from harvester.quality import review
from harvester.quality.review import LABELS
from harvester.reports import remedies
from harvester.reports.job import JobReport
from harvester.rules.lacks import Cause
from harvester.rules.misses import Kind
from harvester.template import load
from harvester.web.access import Routes, Who
from harvester.web.api import jobs
from harvester.web.api import quality as api
from harvester.web.api.common import After, Number, Text
from harvester.web.pages.rendering import Field, Tick, go, lines, page
from harvester.wording import counted

Chosen = Annotated[list[str], Form()]

routes = Routes()


@routes("GET /jobs/{job}/qa", "viewer")
def show_qa(request: Request, who: Who, job: Number, after: After = "") -> Response:
    its = jobs.get_job(who, job)
    if its["patch_of"]:
        return go(request, f"/jobs/{its['patch_of']}/qa")
    found = api.get_qa(who, job, after) if its["closed"] else None
    return page(request, "job_qa.html", job=its, tab="qa", found=found, labels=LABELS)


@routes("GET /jobs/{job}/misses", "viewer")
def show_misses(
    request: Request,
    who: Who,
    job: Number,
    seed: Text = "",
    kind: Annotated[Kind | Literal[""], Query()] = "",
    cause: Annotated[Cause | Literal[""], Query()] = "",
    after: After = "",
) -> Response:
    found = api.list_misses(who, job, seed, [kind] if kind else [], after, 100, [cause] if cause else [])
    its = jobs.get_job(who, job)
    return page(request, "job_misses.html", job=its, tab="qa", found=found, seed=seed, kind=kind, cause=cause)


@routes("POST /jobs/{job}/verdicts", "curator")
def judge(
    request: Request,
    who: Who,
    job: Number,
    verdict: Annotated[Literal["accept", "reject", "patch", "patch-urls"], Form()],
    seeds: Chosen = [],
    urls: Chosen = [],
    note: Field = "",
    browser: Tick = False,
    ignore_robots: Tick = False,
    settings: Field = "",
) -> Response:
    if verdict == "accept" or verdict == "reject":
        done = api.judge(who, job, api.Judgement(verdict=verdict, seeds=seeds, note=note))
        return go(request, f"/jobs/{job}/qa", f"{counted(done['seeds'], 'seed')} {verdict}ed.")
    if verdict == "patch-urls" and not urls:
        raise InputError("tick the URLs to fetch again")
    changes = dict(map(load.read_setting, lines(settings)))
    changes |= ({"browser.enabled": True} if browser else {}) | ({"robots.policy": "ignore"} if ignore_robots else {})
    done = api.patch_job(who, job, api.Patch(seeds=seeds, urls=urls, settings=changes, note=note))
    return go(request, f"/jobs/{job}/qa", f"Job {done['job']} is fetching {counted(done['urls'], 'URL')} again.")


@routes("POST /jobs/{job}/indexes", "curator")
def rebuild_indexes(request: Request, who: Who, job: Number) -> Response:
    done = api.rebuild_indexes(who, job)
    failures = "".join(f" {name} could not be indexed: {cause}." for name, cause in [*done["failures"].items()][:3])
    return go(request, f"/jobs/{job}/files", f"Indexed {counted(done['indexes'], 'file')}.{failures}")


@routes("POST /jobs/{job}/remedies/{cause}", "curator")
def mend(request: Request, who: Who, job: Number, cause: Cause) -> Response:
    """Start the patch that the command line would suggest for this cause."""
    report = JobReport(who.database, review.subject(who.database, job).id, None)
    if not (remedy := remedies.for_job(who.database, report.job, report.missing).get(cause)):
        raise InputError(f"job {report.job.id} lacks nothing for the cause {cause} that a patch could mend")
    done = api.patch_job(who, job, api.Patch(causes=list(remedy.causes), settings=dict(remedy.settings)))
    return go(request, f"/jobs/{job}/qa", f"Job {done['job']} is fetching {counted(done['urls'], 'URL')} again.")


@routes("POST /jobs/{job}/verification", "curator")
def verify(request: Request, who: Who, job: Number) -> Response:
    return page(request, "_verification.html", found=api.verify(who, api.Narrowing(job=job)))


@routes("GET /jobs/{job}/replay", "viewer")
def open_replay(request: Request, who: Who, job: Number, url: Text = "") -> Response:
    return RedirectResponse(api.get_replay(request, who, job, url)["url"], 303)


@routes("GET /jobs/{job}/exports/{package}", "viewer")
def save_package(who: Who, job: Number, package: api.Package, originals: bool = True) -> Response:
    return api.download_package(who, job, package, originals)


@routes("GET /webhooks", "admin")
def show_webhooks(request: Request, who: Who, after: After = "") -> Response:
    return page(request, "webhooks.html", found=api.list_webhooks(who, after))


@routes("POST /webhooks", "admin")
def add_webhook(request: Request, who: Who, url: Field = "") -> Response:
    return page(request, "_secret.html", made=api.add_webhook(who, api.Webhook(url=url)))


@routes("POST /webhooks/{webhook}/{action}", "admin")
def steer_webhook(request: Request, who: Who, webhook: Number, action: Literal["retry", "remove"]) -> Response:
    if action == "remove":
        api.remove_webhook(who, webhook)
        return go(request, "/webhooks", "The webhook is removed.")
    return go(request, "/webhooks", f"{counted(api.retry_webhook(who, webhook)['events'], 'event')} to send.")

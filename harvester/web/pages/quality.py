"""A job's QA and its hand-over, and the webhooks."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import urlencode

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
from harvester.web.access import CurrentCaller
from harvester.web.api.routes import get_replay
from harvester.web.pages import asking
from harvester.web.pages.rendering import Checkbox, Field, go, lines, looked_up, page
from harvester_db.postcrawl.reviews import VerdictKind

Chosen = Annotated[list[str], Form()]

routes = asking.Routes()


@routes("GET /jobs/{job}/qa", "viewer")
def show_qa(request: Request, caller: CurrentCaller, job: Id, after: After = "") -> Response:
    progress = jobs.get_job_progress(caller, job)
    if progress["patch_of"]:
        return go(request, f"/jobs/{progress['patch_of']}/qa")
    found = qa.get_qa(caller, job, Paging(after)) if progress["closed"] else None
    patches = found["patches"] if found else []
    is_patching = any(
        not jobs.get_job_progress(caller, patch["job"])["closed"] for patch in patches if not patch["after"]
    )
    return page(
        request,
        "quality/job_qa.html",
        job=progress,
        tab="qa",
        found=found,
        replayed=qa.get_replay_check(caller, job) if found else None,
        labels=LABELS,
        is_patching=is_patching,
        why_no_patch=qa.why_no_patch(caller, job),
    )


@routes("GET /jobs/{job}/misses", "viewer")
def show_misses(
    request: Request,
    caller: CurrentCaller,
    job: Id,
    seed: Text = "",
    kind: Annotated[Kind | Literal[""], Query()] = "",
    cause: Annotated[Cause | Literal[""], Query()] = "",
    after: After = "",
) -> Response:
    progress, kinds, causes = jobs.get_job_progress(caller, job), [kind] if kind else [], [cause] if cause else []
    found, refusal = looked_up(lambda: qa.list_misses(caller, job, [seed], kinds, causes, Paging(after, 100)))
    return page(
        request,
        "quality/job_misses.html",
        refusal=refusal,
        job=progress,
        why_no_patch=qa.why_no_patch(caller, job),
        tab="qa",
        found=found,
        seed=seed,
        kind=kind,
        cause=cause,
    )


@routes("POST /jobs/{job}/verdicts", "curator")
def judge(
    request: Request,
    caller: CurrentCaller,
    job: Id,
    verdict: Annotated[VerdictKind | Literal["patch-urls"] | None, Form()] = None,
    seeds: Chosen = [],
    urls: Chosen = [],
    note: Field = "",
    browser: Checkbox = False,
    ignore_robots: Checkbox = False,
    settings: Field = "",
) -> Response:
    if not (pressed := verdict or asking.action_asked_about(request)):
        raise InputError("choose a verdict")
    if lost := qa.verdicts_on(caller, job, seeds):
        asking.confirm(request, "Some of these seeds have a verdict already.", "Replace it", lost)
    if pressed in (VerdictKind.ACCEPT, VerdictKind.REJECT):
        done = qa.judge(caller, job, qa.Judgement(verdict=str(pressed), seeds=seeds, note=note))
        return go(request, f"/jobs/{job}/qa", f"{counted(done['seeds'], 'seed')} {pressed}ed.")
    if pressed == "patch-urls" and not urls:
        raise InputError("tick the URLs to fetch again")
    changes = dict(map(load.read_setting, lines(settings)))
    changes |= ({"browser.enabled": True} if browser else {}) | ({"robots.policy": "ignore"} if ignore_robots else {})
    patch = qa.Patch(seeds=seeds, urls=urls, settings=changes, note=note)
    return _patching(request, job, qa.patch_job(caller, job, patch))


@routes("POST /jobs/{job}/replay-check", "curator")
def check_replay(request: Request, caller: CurrentCaller, job: Id, patch: Checkbox = False) -> Response:
    qa.ask_for_replay_check(caller, job, qa.ReplayRequest(patch=patch))
    ending = ", and patched." if patch else "."
    return go(request, f"/jobs/{job}/qa", f"The pages will be played from the archive{ending}")


@routes("POST /jobs/{job}/indexes", "curator")
def rebuild_indexes(request: Request, caller: CurrentCaller, job: Id) -> Response:
    done = archive.rebuild_indexes(caller, job)
    failures = "".join(f" {name} could not be indexed: {cause}." for name, cause in [*done.failures.items()][:3])
    return go(request, f"/jobs/{job}/files", f"Indexed {counted(done.indexes, 'file')}.{failures}")


@routes("POST /jobs/{job}/remedies/{cause}", "curator")
def mend(request: Request, caller: CurrentCaller, job: Id, cause: Cause) -> Response:
    return _patching(request, job, qa.mend(caller, job, cause))


def _patching(request: Request, job: int, patch: qa.PatchState) -> Response:
    return go(request, f"/jobs/{job}/qa", f"Job {patch['job']} is fetching {counted(patch['urls'] or 0, 'URL')} again.")


@routes("POST /jobs/{job}/verification", "curator")
def verify(request: Request, caller: CurrentCaller, job: Id) -> Response:
    return page(request, "quality/_verification.html", found=archive.verify(caller, archive.Narrowing(job=job)))


@routes("GET /jobs/{job}/replay", "viewer")
def open_replay(request: Request, caller: CurrentCaller, job: Id, url: Text = "") -> Response:
    return RedirectResponse(get_replay(request, caller, job, url)["url"], 303)


@routes("GET /jobs/{job}/replay/start", "viewer")
def start_replay(request: Request, job: Id, url: Text = "") -> Response:
    """Show a page that leads on to the replay. The browser keeps it in view for as long as pywb takes to start."""
    response = page(request, "quality/replay_start.html", job=job)
    response.headers["Refresh"] = f"0; url=/jobs/{job}/replay?{urlencode({'url': url})}"
    return response


@routes("GET /webhooks", "admin")
def show_webhooks(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(request, "quality/webhooks.html", found=webhooks.list_webhooks(caller, Paging(after)))


@routes("POST /webhooks", "admin")
def add_webhook(request: Request, caller: CurrentCaller, url: Field = "") -> Response:
    if any(known["url"] == url.strip() for known in webhooks.list_webhooks(caller).items):
        asking.confirm(request, "That address has a webhook already, and would get each event twice.", "Add another")
    return page(request, "quality/_secret.html", made=webhooks.add_webhook(caller, webhooks.Webhook(url=url)))


@routes("POST /webhooks/{webhook}/{action}", "admin")
def steer_webhook(request: Request, caller: CurrentCaller, webhook: Id, action: Literal["retry", "remove"]) -> Response:
    if action == "remove":
        webhooks.remove_webhook(caller, webhook)
        return go(request, "/webhooks", "The webhook is removed.")
    return go(request, "/webhooks", f"{counted(webhooks.retry_webhook(caller, webhook)['events'], 'event')} to send.")

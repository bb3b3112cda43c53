"""From a finished job to a trusted archive: QA, patches, verifying, replay, exports and webhooks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from harvester.planning import uploads
from harvester.quality import indexing, packages, patching, review, scratch, verification, webhooks
from harvester.reports import explain
from harvester.rules.lacks import Cause
from harvester.rules.misses import Kind
from harvester.template import load
from harvester.web.access import Routes, Who
from harvester.web.api.common import (
    LIMIT,
    After,
    Data,
    Given,
    Limit,
    Number,
    Page,
    Text,
    attachment,
    looking_up,
    sliced,
)
from harvester.wording import counted
from harvester_db import jobs

Package = Literal["wacz", "bag"]

routes = Routes("quality")

_PIECE = 256 * 1024


class Judgement(Given):
    verdict: review.Decision
    seeds: list[str] = Field([], description="By default all that are neither accepted nor rejected")
    note: str = ""


class Patch(Given):
    seeds: list[str] = Field([], description="By default all that are not rejected")
    kinds: list[Kind] = Field([], description="By default failed and excluded")
    causes: list[Cause] = Field([], description="Only what is missing for these; by default all but traps")
    urls: list[str] = Field([], description="Only these, whether they are missing or not")
    settings: dict[str, Any] = {}
    note: str = ""


class Narrowing(Given):
    job: int | None = Field(None, ge=1, le=2**62)
    since: str | None = None


class Webhook(Given):
    url: str


@routes("GET /jobs/{job}/qa", "viewer")
def get_qa(who: Who, job: Number, after: After = "", limit: Limit = LIMIT) -> Data:
    """Its state, its totals, each patch's before and after, and as `items` its seeds, worst first."""
    found = review.of_job(who.database, job)
    return found | sliced(found.pop("seeds"), after, limit).model_dump()


@routes("GET /jobs/{job}/misses", "viewer")
def list_misses(
    who: Who,
    job: Number,
    seed: Text = "",
    kind: Annotated[list[Kind], Query()] = [],
    after: After = "",
    limit: Limit = LIMIT,
    cause: Annotated[list[Cause], Query()] = [],
) -> Page:
    """What it lacks, and the seeds and embeds that are broken on the live site."""
    return sliced(review.listed(who.database, who.site.storage, job, [seed] if seed else [], kind, cause), after, limit)


@routes("POST /jobs/{job}/verdicts", "curator")
def judge(who: Who, job: Number, given: Judgement) -> Data:
    count = review.decide(who.database, who.site.storage, job, given.verdict, given.seeds, given.note, who.user.name)
    who.did(f"{given.verdict}ed {counted(count, 'seed')} of job {job}")
    found = review.of_job(who.database, job)
    return {"job": found["job"], "state": found["state"], "seeds": count}


@routes("POST /jobs/{job}/patches", "curator")
def patch_job(who: Who, job: Number, given: Patch) -> Data:
    """Start a job that fetches the misses again. The settings apply to it alone."""
    before, settings = (
        load.thaw(jobs.template(who.database, review.subject(who.database, job).id)),
        uploads.settings(given.settings),
    )
    uploads.check(load.changed(before, settings), before)
    wanted = patching.Wanted(given.seeds, given.kinds, given.urls, settings, given.note, given.causes)
    patch_id, count = patching.start(who.database, job, wanted, who.user.name)
    who.did(f"patched job {job} with job {patch_id}")
    return {"job": patch_id, "urls": count}


@routes("POST /verifications", "curator")
def verify(who: Who, given: Narrowing) -> Data:
    """Read the stored files and check them. It answers when all are read."""
    found = verification.verify(who.database, who.site.archive(), given.job, given.since)
    who.did(f"verified {counted(found.files, 'file')}: {counted(len(found.faults), 'fault')}")
    return found.as_data()


@routes("POST /jobs/{job}/indexes", "curator")
def rebuild_indexes(who: Who, job: Number) -> Data:
    """Write the CDXJ indexes of a job and its patches again."""
    done = indexing.rebuild(who.database, who.site.archive(), job)
    who.did(f"wrote the indexes of job {job} again")
    return done._asdict()


@routes("GET /jobs/{job}/replay", "viewer")
def get_replay(request: Request, who: Who, job: Number, url: Text = "") -> Data:
    """The address at which a seed, or this URL, can be browsed."""
    wanted, host = explain.as_url(url) if url else None, request.url.hostname or ""
    return {"url": who.site.replays.link(who.database, who.site.storage, job, wanted, host)}


@routes("GET /jobs/{job}/exports/{package}", "viewer", response_class=StreamingResponse)
def download_package(who: Who, job: Number, package: Package, originals: bool = True) -> StreamingResponse:
    """A WACZ file, or a BagIt bag in a ZIP file. It is made first, so a large one is slow to begin."""
    job = review.subject(who.database, job).id
    with scratch.folder("harvester-export") as folder:
        path = folder / (f"job-{job}.wacz" if package == "wacz" else f"job-{job}-bag")
        getattr(packages, package)(who.database, who.site.archive(), job, path, originals)
        path = packages.zipped(path) if package == "bag" else path
        # Open, it outlives its folder, and is gone however the download ends.
        stream, size = path.open("rb"), path.stat().st_size
    who.did(f"exported job {job} as {path.name}")

    def pieces() -> Iterator[bytes]:
        with stream:
            while piece := stream.read(_PIECE):
                yield piece

    headers = attachment(path.name) | {"Content-Length": str(size)}
    return StreamingResponse(pieces(), headers=headers, media_type="application/octet-stream")


@routes("GET /webhooks", "admin")
def list_webhooks(who: Who, after: After = "", limit: Limit = LIMIT) -> Page:
    return sliced(webhooks.listed(who.database), after, limit)


@routes("POST /webhooks", "admin")
def add_webhook(who: Who, given: Webhook) -> Data:
    """The secret is not shown again."""
    webhook, secret = webhooks.add(who.database, given.url)
    who.did(f"added webhook {webhook}")
    return {"webhook": webhook, "secret": secret}


@routes("POST /webhooks/{webhook}/retry", "admin")
def retry_webhook(who: Who, webhook: Number) -> Data:
    """Send now all of its events that are not delivered."""
    with looking_up():
        count = webhooks.retry(who.database, webhook)
    who.did(f"had webhook {webhook} sent {counted(count, 'event')} again")
    return {"webhook": webhook, "events": count}


@routes("DELETE /webhooks/{webhook}", "admin")
def remove_webhook(who: Who, webhook: Number) -> Data:
    with looking_up():
        webhooks.remove(who.database, webhook)
    who.did(f"removed webhook {webhook}")
    return {"webhook": webhook}

"""Checking a finished job seed by seed, and patching it."""

from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field
from typing_extensions import TypedDict

from harvester.access.gate import Audience
from harvester.errors import InputError, NotFound
from harvester.formatting import counted
from harvester.planning import uploads
from harvester.policy.completeness.lacks import Cause
from harvester.policy.completeness.misses import Kind
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.qa import checker, patches, replay_report, review
from harvester.postcrawl.qa.replay_report import ReplayCheck
from harvester.postcrawl.qa.screenshots import Screenshots
from harvester.reports.job import alerts, remedies
from harvester.reports.job.misses import ListedMiss
from harvester.reports.job.report import JobReport
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Page, Paging, Request, Text
from harvester.template import load
from harvester_db.errors import NoSuchJob
from harvester_db.planning import jobs
from harvester_db.postcrawl import replay_checks, reviews
from harvester_db.postcrawl.misses import patches_of
from harvester_db.postcrawl.reviews import VerdictKind


class Judgement(Request):
    verdict: review.Decision
    seeds: list[str] = Field([], description="By default all that are neither accepted nor rejected")
    note: str = ""


class Patch(Request):
    seeds: list[str] = Field([], description="By default all that are not rejected")
    kinds: list[Kind] = Field([], description="By default failed and excluded")
    causes: list[Cause] = Field([], description="Only what is missing for these; by default all but traps")
    urls: list[str] = Field([], description="Only these, whether they are missing or not")
    settings: dict[str, Any] = {}
    note: str = ""


class ReplayRequest(Request):
    patch: bool = Field(False, description="Fetch what the pages lack, and play them again, until nothing improves")


class ReviewPage(review.Review):
    """`seeds` and `items` are the same page of the job's seeds."""

    unjudged: int
    total: int
    items: list[review.SeedReview]
    next: str | None


class Judged(TypedDict):
    job: int
    state: str
    seeds: int
    unjudged: int


class PatchState(review.PatchReview):
    """`urls` is how many the patch began with. `after` and `missing` are null until it has finished."""

    urls: int | None
    missing: dict[str, int] | None


class Lacks(TypedDict):
    missing: dict[str, int] | None
    remedies: dict[str, list[str]]


def get_lacks(caller: Caller, job: int) -> Lacks:
    report = JobReport(caller.database, job, None)
    return {"missing": report.missing, "remedies": report.remedies}


def get_qa(caller: Caller, job: Id, paging: Paging = EVERYTHING) -> ReviewPage:
    """Show a job's state, its totals, each patch's before and after, and its seeds, worst first."""
    found = review.of_job(caller.database, job)
    page, total = paging.by_position(found["seeds"]), len(found["seeds"])
    unjudged = sum(
        1 for seed in found["seeds"] if not seed["verdict"] or seed["verdict"]["verdict"] == VerdictKind.PATCH
    )
    return {**found, "unjudged": unjudged, "total": total, "seeds": page.items, "items": page.items, "next": page.next}


def list_alerts(caller: Caller, job: Id) -> list[alerts.Alert]:
    """List the seeds whose front page has been replaced by something unrelated, or has vanished."""
    return alerts.of_job(caller.database, review.subject(caller.database, job).id)


def list_misses(
    caller: Caller,
    job: Id,
    seed: Sequence[Text] = (),
    kind: Sequence[Kind] = (),
    cause: Sequence[Cause] = (),
    paging: Paging = EVERYTHING,
) -> Page[ListedMiss]:
    """List what a job lacks, and the seeds and embeds that are broken on the live site."""
    seeds = [url for url in seed if url]
    return paging.by_position(review.listed(caller.database, caller.storage_if_known(), job, seeds, kind, cause))


def verdicts_on(caller: Caller, job: int, seeds: Sequence[str]) -> list[str]:
    """Describe the acceptances and rejections that a verdict on these seeds would replace."""
    job = subject(caller, job)
    chosen = review.chosen_seeds(caller.database, job, seeds) if seeds else {}
    return [
        f"{chosen[seed]}: {given.verdict}ed by {given.given_by}{f' ({given.note})' if given.note else ''}"
        for seed, given in reviews.verdicts_of(caller.database, job).items()
        if seed in chosen and given.verdict != VerdictKind.PATCH
    ]


def judge(caller: Caller, job: Id, given: Judgement) -> Judged:
    count = review.decide(
        caller.database, caller.storage_if_known(), job, given.verdict, given.seeds, given.note, caller.name
    )
    caller.did(f"{given.verdict}ed {counted(count, 'seed')} of job {job}{f' ({given.note})' if given.note else ''}")
    found = get_qa(caller, job)
    return {"job": found["job"], "state": found["state"], "seeds": count, "unjudged": found["unjudged"]}


def why_no_patch(caller: Caller, job: int) -> str:
    """Say why the console cannot patch a job, if it cannot."""
    found = jobs.get(caller.database, job)
    if found.pruning:
        return "is pruned"
    template = load.from_stored(jobs.template(caller.database, job))
    return "has not kept its passwords" if remedies.needs_template_again(found, template) else ""


def patch_job(caller: Caller, job: Id, given: Patch) -> PatchState:
    """Start a job that fetches the misses again. The settings apply to it alone."""
    if caller.is_on_web:
        before = load.from_stored(jobs.template(caller.database, review.subject(caller.database, job).id))
        uploads.check(load.changed(before, uploads.settings(given.settings)), before)
    wanted = patches.Wanted(given.seeds, given.kinds, given.urls, given.settings, given.note, given.causes)
    patch, count = patches.start(caller.database, job, wanted, caller.name)
    caller.did(f"patched job {job} with job {patch}")
    return get_patch(caller, patch, count)


def mend(caller: Caller, job: int, cause: Cause) -> PatchState:
    """Start the patch that the job's remedies name for this cause."""
    report = JobReport(caller.database, review.subject(caller.database, job).id, None)
    if not (remedy := remedies.for_job(caller.database, report.job, report.missing).get(cause)):
        raise InputError(f"job {report.job.id} lacks nothing for the cause {cause} that a patch could mend")
    return patch_job(caller, job, Patch(causes=list(remedy.causes), settings=dict(remedy.settings)))


def check_replay(caller: Caller, job: int, again: bool = False) -> bool:
    """Play a job's pages in this process, or `again` those that lacked something. Return whether they got better."""
    from harvester.postcrawl.qa import replay_check  # It loads the browser's client.

    has_improved = replay_check.run(caller.database, caller.storage(), job, again)
    if not again:
        caller.did(f"checked the replay of job {job}")
    return has_improved


def ask_for_replay_check(caller: Caller, job: Id, given: ReplayRequest) -> ReplayCheck:
    """Have a process with a browser play the job's pages from the archive, within the job's `qa.time_limit`."""
    job = subject(caller, job)
    if given.patch and (obstacle := why_no_patch(caller, job)):
        raise InputError(f"job {job} {obstacle}, so it cannot be patched here")
    replay_checks.ask(caller.database, job, given.patch, caller.name)
    caller.did(f"asked for the replay of job {job} to be checked{' and patched' if given.patch else ''}")
    return get_replay_check(caller, job)


def get_replay_check(caller: Caller, job: Id) -> ReplayCheck:
    """Show how the job's pages fared when they were last played from the archive, worst first."""
    return replay_report.of_job(caller.database, subject(caller, job), _screenshots(caller))


def get_screenshot(caller: Caller, job: int, screenshot: int) -> bytes:
    if not (picture := replay_checks.screenshot(caller.database, job, screenshot)):
        raise NoSuchJob(f"job {job} has no screenshot {screenshot}")
    if not _screenshots(caller).may_show(job, picture.result):
        raise NotFound(f"screenshot {screenshot} may show what access rules hide")
    return picture.jpeg


def _screenshots(caller: Caller) -> Screenshots:
    audience = Audience(is_checking=caller.may("curator"))
    return Screenshots(caller.database, Screen(caller.database, caller.storage_if_known(), audience))


def play_and_patch(caller: Caller, job: int, given: Patch, see_through: Callable[[PatchState], None]) -> None:
    """Play a job's pages, fetch what they lack, and play them again, until nothing improves.

    `see_through` returns when a patch has finished. One that an earlier call left unfinished comes first, with no
    count of its URLs.
    """
    if unfinished := unfinished_patch(caller, job):
        see_through(get_patch(caller, unfinished, None))
    check_replay(caller, job)
    for _ in range(checker.MOST_PATCHES):
        if not (started := checker.start_patch(caller.database, job, caller.name, given.settings)):
            return
        patch, count = started
        caller.did(f"patched job {job} with job {patch}")
        see_through(get_patch(caller, patch, count))
        if not check_replay(caller, job, again=True):
            return


def get_patch(caller: Caller, patch: int, urls: int | None) -> PatchState:
    found = review.of_job(caller.database, patch)
    [state] = (listed for listed in found["patches"] if listed["job"] == patch)
    return {**state, "urls": urls, "missing": found["missing"] if state["after"] else None}


def unfinished_patch(caller: Caller, job: int) -> int | None:
    return next((patch.id for patch in patches_of(caller.database, subject(caller, job)) if not patch.closed), None)


def subject(caller: Caller, job: int) -> int:
    """Return the finished job that is meant. A patch stands for the job that it patches."""
    return review.subject(caller.database, job).id


def passwords_for(caller: Caller, job: int, template_file: str | None, given: Patch) -> dict[str, str]:
    return patches.passwords_for(caller.database, review.subject(caller.database, job), template_file, given.settings)

"""What the latest check of a job's replay found."""

from __future__ import annotations

from typing import Literal, NotRequired, cast

from typing_extensions import TypedDict

from harvester.formatting import optional_time
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.qa.screenshots import NEWEST_RULE, Screenshots
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from harvester_db.postcrawl import replay_checks, reviews


class FailedRequest(TypedDict):
    """`is_lack` is false if the live site gave the same error, or the request is an action.

    `counted_as` is its cause in `missing`, if any. `has_own_headers` is true if a script gave it headers.
    """

    url: str
    method: str
    type: str
    cause: str
    is_lack: bool
    counted_as: str | None
    has_own_headers: NotRequired[bool]


class PageResult(TypedDict):
    """`share` is that of its requests which were answered, from 0 to 1. `trouble` is why it did not play to the end.

    `led_to` are the pages that it redirects or sends its reader to, whose requests count as its own.
    """

    url: str
    seed: str
    is_seed: bool
    led_to: NotRequired[list[str]]
    is_blank: bool
    trouble: str | None
    share: float
    answered: int
    failed: list[FailedRequest]
    analytics_and_adverts: list[str]


class LastTime(TypedDict):
    job: int
    share: float
    screenshot: int | None


class ReplayedPage(PageResult):
    """`screenshot` is the number by which its picture is fetched."""

    screenshot: int | None
    previous: LastTime | None


class ReplayCheck(TypedDict):
    """`pages` are the worst first. `unchecked` is how many more there was no time for."""

    job: int
    state: Literal["none", "waiting", "running", "done"]
    checked: str | None
    problem: str | None
    unchecked: int
    lacking: int
    blank: int
    pages: list[ReplayedPage]


def of_job(database: Database, job_id: int, shown: Screenshots | None = None) -> ReplayCheck:
    """Only the screenshots that `shown` allows are named. By default those are the ones that a viewer may see."""
    shown = shown or Screenshots(database, Screen(database, None))
    check, stored = replay_checks.get(database, job_id), replay_checks.pages(database, job_id)
    earlier = _last_time(database, job_id, shown) if stored else {}
    pages = [
        cast(
            ReplayedPage,
            _public(row) | {"screenshot": _picture(job_id, row, shown), "previous": earlier.get(row.result["url"])},
        )
        for row in stored
    ]
    pages.sort(key=lambda page: (page["share"], not page["trouble"], not page["is_seed"], page["url"]))
    state: Literal["none", "waiting", "running", "done"] = "done" if check and check.checked_at else "none"
    if check and check.asked_at:
        state = "running" if check.deadline else "waiting"
    return {
        "job": job_id,
        "state": state,
        "checked": optional_time(check.checked_at if check else None),
        "problem": check.problem if check else None,
        "unchecked": check.unchecked if check else 0,
        "lacking": len({failed["url"] for page in pages for failed in page["failed"] if failed["is_lack"]}),
        "blank": sum(page["is_blank"] for page in pages),
        "pages": pages,
    }


def _last_time(database: Database, job_id: int, shown: Screenshots) -> dict[str, LastTime]:
    """Return by URL how the pages fared in the jobs that last had the same seeds."""
    series = [seed.series for seed in reviews.figures_of(database, job_id) if seed.series is not None]
    before = {job for job, _ in reviews.latest_before(database, job_id, series).values()}
    # A patch has the figures of the job that it patches, and that job has the check.
    subjects = {jobs.get(database, job).patch_of or job for job in before}
    return {
        row.result["url"]: {"job": job, "share": row.result["share"], "screenshot": _picture(job, row, shown)}
        for job in sorted(subjects)
        for row in replay_checks.pages(database, job)
    }


def _public(row: replay_checks.StoredPage) -> dict[str, object]:
    return {key: value for key, value in row.result.items() if key != NEWEST_RULE}


def _picture(job_id: int, row: replay_checks.StoredPage, shown: Screenshots) -> int | None:
    return row.id if row.has_screenshot and shown.may_show(job_id, row.result) else None

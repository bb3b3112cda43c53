"""Checks of replay that have been asked for: playing, patching and playing again, until nothing improves.

Each round is claimed in the database, and nothing is held while a patch runs. So any process with a browser can make
the next round, and a round that was cut short is made again.
"""

from __future__ import annotations

import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping

from harvester import urls
from harvester.archive.storage import Storage
from harvester.errors import HarvesterError, InputError, Problem
from harvester.formatting import one_line
from harvester.policy.browsing import replaying
from harvester.policy.completeness.lacks import Cause
from harvester.policy.limits.quotas import BYTE_LIMIT, OBJECT_LIMIT
from harvester.postcrawl.qa import patches, replay_report
from harvester.postcrawl.qa.replay_report import PageResult
from harvester.reports.job import remedies
from harvester.reports.job.misses import seeds_of
from harvester.template import load
from harvester.urls.domains import registered_domain
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.model import BROWSER_CHANNEL
from harvester_db.planning import jobs, nodes
from harvester_db.postcrawl import replay_checks, reviews
from harvester_db.postcrawl.replay_checks import Check
from harvester_db.reporting import reports

log = logging.getLogger(__name__)

MOST_PATCHES = 10

_LOOK_EVERY = 0.5
_RETRY_WAIT = 10.0
_HOLD = 30.0
# Nobody is there to judge whether a site that turned us away, or a limit that was reached, should be tried again.
_UNASKED = (Cause.REPLAY, Cause.FAILED, Cause.SERVER_ERROR)
_ASKED = (
    *_UNASKED, Cause.BLOCKED_BY_SITE, Cause.TRUNCATED, Cause.CANCELLED, Cause.JOB_LIMIT, Cause.UNFINISHED, Cause.QUOTA,
)  # fmt: skip
_BY_RULE = (Cause.HOP_LIMIT, Cause.ROBOTS, Cause.NOFOLLOW, Cause.EXCLUDED)


def has_browser() -> bool:
    from harvester.browser.chromium import check

    try:
        check()
    except InputError:
        return False
    return True


def start_patch(
    database: Database, job_id: int, by: str | None, settings: Mapping[str, object], seconds: float = math.inf
) -> tuple[int, int] | None:
    """Patch what the latest check found lacking. Return the patch's id and its number of URLs, or None if it has none.

    `by` is None if no person has asked. `settings` are those of a person, who may have lifted a rule by them.
    """
    template = load.changed(load.from_stored(jobs.template(database, job_id)), settings)
    pages = _open_pages(database, job_id, is_asked=bool(by))
    causes = (*_ASKED, *(_BY_RULE if settings else ())) if by else _UNASKED
    requests, to_render, by_page = _to_fetch(
        pages, causes, template.browser.enabled is not False and _can_render(database)
    )
    changes = {**settings, **({"browser.enabled": True} if to_render else {})}
    if math.isfinite(seconds):
        changes["limits.time"] = math.ceil(min(seconds, template.limits.time or seconds))
    if not (requests or to_render):
        return None
    wanted = patches.Wanted(
        urls=sorted(to_render), settings=changes, note="after replay", causes=causes, only=requests, afresh=by_page
    )
    try:
        return patches.start(database, job_id, wanted, by or "the replay check")
    except InputError as error:
        if error.cause != Problem.NOTHING_TO_PATCH:
            raise
        return None


def _to_fetch(pages: list[PageResult], causes: Collection[Cause], renders: bool) -> tuple[set[str], set[str], set[str]]:
    """Return the requests that a patch can send by themselves, the pages to render, and the requests left to those."""
    requests, to_render, by_page = set[str](), set[str](), set[str]()
    for page in pages:
        for failed in page["failed"]:
            has_headers = failed.get("has_own_headers")
            may_act = replaying.may_act(failed["method"], failed["url"], failed["type"])
            # A guess that was turned away for want of its headers is not counted, though its page lacks it.
            is_uncounted = has_headers and failed["is_lack"] and not failed["counted_as"]
            if not (failed["counted_as"] in causes or is_uncounted):
                continue
            # Only a browser finds the links of a page that scripts build.
            if renders and (may_act or has_headers or page["is_blank"]):
                to_render |= {page["url"], *page.get("led_to", ())}
            if not (may_act or is_uncounted or (renders and has_headers)):
                requests.add(failed["url"])
            elif failed["method"] == "GET":
                by_page.add(failed["url"])
    return requests, to_render, by_page


def _can_render(database: Database) -> bool:
    """A patch that waited for a channel which nobody serves would keep its job from being accepted."""
    return not database.is_remote or any(node.serves(BROWSER_CHANNEL) for node in nodes.alive(database))


def _open_pages(database: Database, job_id: int, is_asked: bool) -> list[PageResult]:
    """Return the checked pages that may be patched. Unasked, no verdict is undone and no quota or limit passed."""
    names, closed = seeds_of(database, job_id), ("reject",) if is_asked else ("reject", "accept")
    judged = {names[seed] for seed, given in reviews.verdicts_of(database, job_id).items() if given.verdict in closed}
    pages = list[PageResult](page for page in replay_report.of_job(database, job_id)["pages"])
    pages = [page for page in pages if page["seed"] not in judged]
    if is_asked:
        return pages
    if jobs.get(database, job_id).reason in (OBJECT_LIMIT, BYTE_LIMIT):
        return []
    stopped = {queue.name for queue in reports.accepted_queues(database, job_id) if queue.stop_reason or queue.parked}

    def is_open(url: str) -> bool:
        host = urls.split(url).host
        return stopped.isdisjoint((host, registered_domain(host)))

    return [
        {**page, "failed": [failed for failed in page["failed"] if is_open(failed["url"])]}
        for page in pages
        if is_open(page["url"])
    ]


class Checker:
    """Makes the checks that are due, one at a time. Any number can run at once, and die at any point."""

    def __init__(self, database: Database, storage: Storage, has_passwords: bool = False) -> None:
        """With `has_passwords`, the caller crawls each patch itself, with the passwords that its job did not keep."""
        self._database, self._storage, self._has_passwords = database, storage, has_passwords

    def run(self, stopping: threading.Event) -> None:
        rest = _LOOK_EVERY
        while not stopping.wait(rest):
            try:
                due = replay_checks.due(self._database)
                rest = _LOOK_EVERY
                if due and has_browser():
                    self.step(due[0], stopping)
                elif due:
                    rest = _RETRY_WAIT
            except DatabaseError as error:
                log.info("checks of replay must wait: %s", error)
                rest = _RETRY_WAIT

    def step(self, job_id: int, stopping: threading.Event | None = None) -> int | None:
        """Make the next round of a job's check, and return the id of the patch that it has started, if any."""
        from harvester.postcrawl.qa.replay_check import Interrupted

        database, holder = self._database, str(uuid.uuid4())
        if not (check := replay_checks.get(database, job_id)) or not check.asked_at:
            return None
        try:
            budget = load.from_stored(jobs.template(database, job_id)).qa.time_limit
        except InputError:  # The round fails for the same cause, and records it.
            budget = 0.0
        if not replay_checks.claim(database, check, holder, _HOLD, budget):
            return None
        patch_id, problem = None, None
        try:
            patch_id = self._round(check, budget, self._renewing(job_id, holder, stopping))
        except (Interrupted, KeyboardInterrupt) as interruption:
            replay_checks.renew(database, job_id, holder, 0)
            if isinstance(interruption, KeyboardInterrupt):
                raise
            return None
        except DatabaseError:
            raise
        except Exception as error:
            problem, is_bug = one_line(str(error), 500), not isinstance(error, HarvesterError)
            log.warning(
                "the replay of job %d was not checked: %s", job_id, error, exc_info=is_bug, extra={"job": job_id}
            )
        if patch_id:
            replay_checks.await_patch(database, job_id, holder)
        else:
            replay_checks.end(database, job_id, holder, problem)
        return patch_id

    def _round(self, check: Check, budget: float, goes_on: Callable[[], bool]) -> int | None:
        """Half of the budget is for the first round, and the last quarter is kept for the last."""
        from harvester.postcrawl.qa import replay_check

        database, job = self._database, jobs.get(self._database, check.job_id)
        left = check.deadline - check.now if check.rounds and check.deadline else budget
        began, again = time.monotonic(), check.rounds > 0
        seconds = max(left, budget / 4) if again else budget / 2 if check.patches else budget
        has_improved = replay_check.run(database, self._storage, job.id, again, seconds, goes_on)
        left -= time.monotonic() - began + budget / 4
        if not (check.patches and has_improved and left >= 1 and check.rounds < MOST_PATCHES and not job.pruning):
            return None
        template = load.from_stored(jobs.template(database, job.id))
        if not self._has_passwords and remedies.needs_template_again(job, template):
            raise InputError(f"job {job.id} has not kept its passwords, so it was not patched")
        started = start_patch(database, job.id, check.asked_by, {}, left)
        return started[0] if started else None

    def _renewing(self, job_id: int, holder: str, stopping: threading.Event | None) -> Callable[[], bool]:
        renewed_at = time.monotonic()

        def goes_on() -> bool:
            nonlocal renewed_at
            if time.monotonic() - renewed_at > _HOLD / 4:
                renewed_at = time.monotonic()
                return replay_checks.renew(self._database, job_id, holder, _HOLD)
            return not (stopping and stopping.is_set())

        return goes_on

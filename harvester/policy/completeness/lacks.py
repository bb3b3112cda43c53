"""What counts as lacking from a job, and under which cause."""

from __future__ import annotations

from enum import StrEnum

from harvester.policy.completeness.misses import TURNED_AWAY, Role
from harvester.policy.limits.quotas import BYTE_LIMIT, OBJECT_LIMIT, TIME_LIMIT
from harvester.policy.traps import session_ids
from harvester.urls.statuses import Status
from harvester_db.model import (
    CHALLENGE_NOTE,
    CHALLENGED,
    ERROR_NOTE,
    FOUND_ON_REPLAY,
    LOGIN_FAILED_NOTE,
    NO_PART_NOTE,
    PartKind,
    UrlState,
)


class Cause(StrEnum):
    """The keys of `missing`, which are public, in the order in which they are shown."""

    FAILED = "failed"
    SERVER_ERROR = "server-error"
    BLOCKED_BY_SITE = "blocked-by-site"
    LOGIN_FAILED = "login-failed"
    TRUNCATED = "truncated"
    CANCELLED = "cancelled"
    JOB_LIMIT = "job-limit"
    UNFINISHED = "unfinished"
    QUOTA = "quota"
    HOP_LIMIT = "hop-limit"
    BLOCKED = "blocked"
    REMOVED = "removed"
    ROBOTS = "robots.txt"
    NOFOLLOW = "nofollow"
    TRAP = "trap"
    EXCLUDED = "excluded"
    DRM = "drm"
    LINKS_CUT = "links-cut"
    LINKS_UNREAD = "links-unread"
    NEEDS_BROWSER = "needs-browser"
    NEEDS_STEPS = "needs-steps"
    REPLAY = "replay"


# The URL is in the archive, but some of what it leads to may not be.
PARTIAL = frozenset(
    {Cause.LOGIN_FAILED, Cause.DRM, Cause.LINKS_CUT, Cause.LINKS_UNREAD, Cause.NEEDS_BROWSER, Cause.NEEDS_STEPS}
)

# A page counts as missing after these refusals. Any other means that it was never part of what was asked for.
PAGE_REFUSALS = {
    "too-many-hops": Cause.HOP_LIMIT,
    "robots.txt": Cause.ROBOTS,
    "nofollow": Cause.NOFOLLOW,
    "deep-path": Cause.EXCLUDED,
    "deep-url": Cause.EXCLUDED,
    "too-many-redirects": Cause.EXCLUDED,
    "private-address": Cause.EXCLUDED,
    session_ids.UNPROVED: Cause.EXCLUDED,
    FOUND_ON_REPLAY: Cause.REPLAY,
}

_NEEDS_BROWSER, RENDERED = "needs-browser", "sentToAMQP"
_MANIFEST = "stream:manifest"  # A guess that gave one has proved right.
_GUESSES_CUT = "links-cut:guesses"  # Guessed links that were cut do not count as missing.
# The keys are prefixes of a capture's notes. The first that applies gives the cause.
_NOTES = {
    "truncated:": Cause.TRUNCATED,
    "stream:drm": Cause.DRM,
    NO_PART_NOTE: Cause.BLOCKED_BY_SITE,
    "list-ended:hops": Cause.HOP_LIMIT,
    "links-cut:count": Cause.LINKS_CUT,
    "links-cut:size": Cause.LINKS_CUT,
    "links-cut:media": Cause.LINKS_CUT,
    "links-cut:held": Cause.NEEDS_STEPS,
    "links-cut:unclicked": Cause.NEEDS_STEPS,
    "links-cut:consent": Cause.NEEDS_STEPS,
    "links-cut:": Cause.LINKS_UNREAD,
    "extractor-failed:": Cause.LINKS_UNREAD,
    ERROR_NOTE: Cause.LINKS_UNREAD,
    "browser:timeout": Cause.LINKS_UNREAD,
    "browser:crashed": Cause.LINKS_UNREAD,
    "browser:not-loaded": Cause.LINKS_UNREAD,
    "browser:job-ended": Cause.LINKS_UNREAD,
    "browser:click-limit": Cause.LINKS_UNREAD,
}
# A capture whose notes hold none of these, and whose status is below 400, lacks nothing.
TELLING_NOTES = (CHALLENGE_NOTE, LOGIN_FAILED_NOTE, _NEEDS_BROWSER, *_NOTES)

_NEVER_ASKED_FOR = (UrlState.PENDING, UrlState.PARKED, UrlState.TRAPPED, UrlState.REMOVED)


def of_capture(role: Role, status: int, notes: str, job_renders: bool) -> Cause | None:
    if role == "guess" and _MANIFEST not in notes:
        return None
    noted = [note for note in notes.split(",") if note != _GUESSES_CUT]
    if CHALLENGE_NOTE in noted:
        return Cause.BLOCKED_BY_SITE
    if status >= 500:
        return Cause.SERVER_ERROR
    if LOGIN_FAILED_NOTE in noted:
        return Cause.LOGIN_FAILED
    if status >= 400:
        return Cause.BLOCKED_BY_SITE if status in TURNED_AWAY else None
    for beginning, cause in _NOTES.items():
        if any(note.startswith(beginning) for note in noted):
            return cause
    # A frame is rendered as part of its page, and gets no note of that.
    is_rendered = RENDERED in noted or (job_renders and role == "embed")
    return Cause.NEEDS_BROWSER if _NEEDS_BROWSER in noted and not is_rendered else None


def of_uncaptured(role: Role, state: str, status: int | None, reason: str, ending: str | None) -> Cause | None:
    """The `reason` of a queued URL is why its queue was stopped. `ending` is why the job ended, if it has."""
    word = reason.partition(":")[0]
    # A guessed link that failed is not missing, but a guess that was never tried may be real.
    if role == "guess" and state not in _NEVER_ASKED_FOR:
        return None
    match state:
        case UrlState.PENDING:
            return of_queued(reason, ending)
        case UrlState.PARKED:
            return Cause.QUOTA
        case UrlState.TRAPPED:
            return Cause.TRAP
        case UrlState.REMOVED:
            return Cause.BLOCKED if word == "blocked" else Cause.REMOVED
        case UrlState.FAILED:
            # A link to a name that does not exist is broken for a reader too. A seed was asked for by name.
            return None if status == Status.HOST_NOT_FOUND and role != "seed" else Cause.FAILED
        # These are archived under another session id, or in another rendition.
        case UrlState.REFUSED if word not in (session_ids.PROVED, PartKind.OTHER):
            return PAGE_REFUSALS.get(word) or (None if role == "page" else Cause.EXCLUDED)
    return None


def of_queued(stop_reason: str | None, ending: str | None) -> Cause:
    if stop_reason:
        return Cause.BLOCKED_BY_SITE if stop_reason == CHALLENGED else Cause.QUOTA
    if ending in (OBJECT_LIMIT, BYTE_LIMIT, TIME_LIMIT):
        return Cause.JOB_LIMIT
    return Cause.CANCELLED if ending in ("cancelled", "abandoned") else Cause.UNFINISHED


def of_unlisted(reason: str) -> Cause | None:
    """Classify a refusal past frontier.max_refused. Its URL is unknown, so the reason must imply it was in scope."""
    return PAGE_REFUSALS[reason] if reason in ("too-many-hops", "nofollow") else None

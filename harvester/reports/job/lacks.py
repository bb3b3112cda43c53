"""A job's account of what it lacks, in words."""

from __future__ import annotations

from collections.abc import Mapping

from harvester.formatting import counted

# The keys are the values of Cause. Every command imports this module, so it does not load the rules that define Cause.
MEANINGS = {
    "failed": "got no answer",
    "server-error": "got an error status from 500 up",
    "blocked-by-site": "turned away by the site, with a challenge page or the status 403, 408 or 429",
    "login-failed": "fetched without the login, which failed",
    "truncated": "cut short",
    "cancelled": "still queued when the job was cancelled",
    "job-limit": "still queued when the job reached its limit",
    "unfinished": "still queued",
    "quota": "over a quota",
    "hop-limit": "past the hop limit",
    "blocked": "on a site that an operator has blocked",
    "removed": "taken out of the queues by an operator",
    "robots.txt": "forbidden by robots.txt",
    "nofollow": "behind links marked nofollow",
    "trap": "parked as a trap",
    "excluded": "kept out by a rule of the template",
    "drm": "a stream's manifest is captured, but DRM locks its video or sound",
    "links-cut": "captured, but the links were cut at a limit",
    "links-unread": "captured, but the links could not all be read",
    "needs-browser": "captured, but empty without a browser",
    "needs-steps": "captured, but without what lies behind a button that might have acted",
    "replay": "asked for by a page on replay, but never fetched",
}

# What the operator must see to before a patch can help.
CONDITIONS = {
    "blocked-by-site": "once the site lets us in",
    "login-failed": "once the login works",
    "quota": "to fetch it all, with no quota",
    "robots.txt": "if you have the right to",
    "trap": "if they are real pages",
    "excluded": "with the rule changed that `qa misses` names",
    "needs-steps": "with `--set browser.steps=...` added, if the button that `qa misses` names only shows more",
}

_MOST_CAUSES_NAMED = 3  # A remark must fit on a line.


def by_cause(missing: Mapping[str, int] | None) -> str:
    """Return a text such as "41 (quota 40, failed 1)"."""
    if missing is None:
        return "not counted"
    if not missing:
        return "0"
    causes = ", ".join(f"{cause} {count:,}" for cause, count in missing.items())
    return f"{sum(missing.values()):,} ({causes})"


def remark(missing: Mapping[str, int] | None) -> str:
    """What to say beside "completed" or "finished". It is empty only if nothing is lacking."""
    if missing is None:
        return "what it lacks is not counted"
    if not missing:
        return ""
    causes = sorted(missing, key=lambda cause: -missing[cause])
    named = causes if len(causes) <= _MOST_CAUSES_NAMED else [*causes[:_MOST_CAUSES_NAMED], "..."]
    return f"lacks {counted(sum(missing.values()), 'URL')} ({', '.join(named)})"


def outcome(state: str, reason: str | None, missing: Mapping[str, int] | None) -> str:
    """Why a job is in its state, and for a finished one what it lacks."""
    if state != "finished" or not (lacking := remark(missing)):
        return reason or ""
    return f"{reason}, but {lacking}" if reason == "completed" else f"{reason}; {lacking}"

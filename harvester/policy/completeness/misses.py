"""Who is to blame for a missing URL, and how badly a seed has fared."""

from __future__ import annotations

from typing import Literal

from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.model import (
    CHALLENGE_NOTE,
    CHALLENGED,
    ERROR_NOTE,
    FOUND_ON_REPLAY,
    LOGIN_FAILED_NOTE,
    NO_PART_NOTE,
    Figures,
    UrlState,
)

Kind = Literal["failed", "excluded", "broken"]  # The cause is our failure, our choice, or the live site.
Role = Literal["seed", "embed", "page", "guess"]

# These say that we were turned away. A reader may get the page.
TURNED_AWAY = (403, 408, 429)


def role_of(hop_path: str) -> Role:
    roles: dict[str, Role] = {"": "seed", hops.EMBED: "embed", hops.GUESS: "guess"}
    return roles.get(hops.last_hop(hop_path), "page")


def kind_of(state: str, status: int | None, notes: str) -> Kind:
    """Classify a URL that is known to be a miss."""
    if state == UrlState.FAILED:
        return "broken" if status == Status.HOST_NOT_FOUND else "failed"
    if state != UrlState.DONE:
        is_unmeant = notes == FOUND_ON_REPLAY or (state == UrlState.PENDING and notes == CHALLENGED)
        return "failed" if is_unmeant else "excluded"
    if status in TURNED_AWAY or (status or 0) >= 500 or CHALLENGE_NOTE in notes or LOGIN_FAILED_NOTE in notes:
        return "failed"
    if (status or 0) >= 400:
        return "broken"
    is_cut_off = "truncated:" in notes and "truncated:length" not in notes
    is_spoilt = any(note in notes for note in (ERROR_NOTE, NO_PART_NOTE, "extractor-failed:"))
    return "failed" if is_cut_off or is_spoilt else "excluded"


def badness(now: Figures, before: Figures | None) -> tuple[bool, bool, float]:
    """Return a sort key. It goes by shares, so a ruined small site comes before a large one with a few holes."""
    ours = now.failed + now.failed_pages
    whole = max(now.captured + ours + now.excluded + now.broken, 1)
    score = (ours + now.challenges + 0.3 * now.excluded + 0.1 * now.broken) / whole
    if before and before.captured:
        ratio = now.captured / before.captured
        if ratio < 1:
            score += 1 - ratio
        elif ratio > 2:
            score += 0.2
    if now.failure and not (before and before.failure):  # A new failure is more urgent than an old one.
        score += 10
    return bool(now.alert), bool(now.failure), score

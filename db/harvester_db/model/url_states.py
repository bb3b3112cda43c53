"""The states of a URL, the events that change them, and the decisions that choose an event. Nothing here does I/O.

A query that changes a URL's state gets the new one from TRANSITIONS, mostly through `move_url`, which also keeps
the counters. A job that continues or patches another begins with copies of its URLs, as PENDING or EARLIER.
"""

from __future__ import annotations

from enum import Enum, StrEnum, auto
from typing import Final, NamedTuple

ARCHIVED_ALREADY: Final = "archived already"  # This is why a URL is EARLIER under dedup.only_new.
FOUND_ON_REPLAY = "found-on-replay"  # A page asked for the URL when it was played, after its job had ended.
NOT_DUE: Final = "not due"  # This is why a URL is EARLIER in a cycle of a continuous harvest that leaves it out.


class UrlState(StrEnum):
    """Where a URL stands in one job. The values are stored in `urls.state`."""

    PENDING = "pending"  # It is queued, or is being fetched.
    DONE = "done"  # It has a capture.
    FAILED = "failed"  # It got no answer, and has no tries left.
    REFUSED = "refused"  # The scope, robots.txt or the address guard forbids it.
    PARKED = "parked"  # It is over a quota.
    TRAPPED = "trapped"  # It belongs to a learned crawler trap.
    REMOVED = "removed"  # An operator's removal or block covers it.
    EARLIER = "earlier"  # An earlier job has dealt with it.


class UrlEvent(StrEnum):
    """What can happen to a URL."""

    ACCEPT = auto()
    FETCH = auto()
    DEFER = auto()
    FAIL = auto()
    REFUSE = auto()
    EXCEED_QUOTA = auto()
    TRAP = auto()
    REMOVE = auto()
    SKIP = auto()
    FIND_BETTER_ROUTE = auto()
    FIND_NEWER_DATE = auto()
    REQUEST_FROM_BROWSER = auto()
    BRING_BACK = auto()
    RESUME = auto()
    RECALL = auto()
    RECALL_TOO_OFTEN = auto()
    LOSE_FILE = auto()
    FIND_FILE = auto()


NEW: Final = None  # A URL has no state until it has a row.
PENDING, DONE, FAILED, REFUSED = UrlState.PENDING, UrlState.DONE, UrlState.FAILED, UrlState.REFUSED
PARKED, TRAPPED, REMOVED, EARLIER = UrlState.PARKED, UrlState.TRAPPED, UrlState.REMOVED, UrlState.EARLIER

# Each event has the states in which it can happen, and the state that it leads to.
TRANSITIONS: Final[dict[UrlEvent, tuple[set[str | None], UrlState]]] = {
    # A URL is found (frontier.admit), or is processed (frontier.settle).
    UrlEvent.ACCEPT: ({NEW}, PENDING),
    UrlEvent.FETCH: ({PENDING, REMOVED}, DONE),  # A capture stands even if a removal came during the fetch.
    UrlEvent.DEFER: ({PENDING}, PENDING),
    UrlEvent.FAIL: ({PENDING}, FAILED),
    UrlEvent.REFUSE: ({NEW, PENDING}, REFUSED),
    UrlEvent.EXCEED_QUOTA: ({PENDING}, PARKED),
    UrlEvent.TRAP: ({PENDING}, TRAPPED),
    UrlEvent.REMOVE: ({NEW, PENDING}, REMOVED),
    UrlEvent.SKIP: ({NEW, PENDING}, EARLIER),
    # A known URL is found again (frontier.admit), or a rendered page asks for it (subrequests.claim).
    UrlEvent.FIND_BETTER_ROUTE: ({REFUSED, TRAPPED}, PENDING),
    UrlEvent.FIND_NEWER_DATE: ({EARLIER}, PENDING),
    UrlEvent.REQUEST_FROM_BROWSER: ({TRAPPED}, PENDING),
    # A trap is cleared or a removal undone (set_aside.bring_back), or the job is resumed (jobs.reopen_urls).
    UrlEvent.BRING_BACK: ({TRAPPED, REMOVED}, PENDING),
    UrlEvent.RESUME: ({PARKED, REFUSED, FAILED}, PENDING),
    # An answer proves to have come from an outage or a cookie gate (recalls.recall).
    UrlEvent.RECALL: ({PENDING, DONE, FAILED}, PENDING),
    UrlEvent.RECALL_TOO_OFTEN: ({PENDING, DONE, FAILED}, FAILED),
    # The WARC file with its capture is lost (files.give_up), or turns up again (lost_files.take_back).
    UrlEvent.LOSE_FILE: ({DONE}, PENDING),
    UrlEvent.FIND_FILE: ({PENDING, FAILED, REFUSED, PARKED, TRAPPED, REMOVED, EARLIER}, DONE),
}

# A shift names the outcome of processing a URL by the state that it asks for.
_EVENT_OF_OUTCOME: Final = {
    DONE: UrlEvent.FETCH,
    PENDING: UrlEvent.DEFER,
    FAILED: UrlEvent.FAIL,
    REFUSED: UrlEvent.REFUSE,
    PARKED: UrlEvent.EXCEED_QUOTA,
    TRAPPED: UrlEvent.TRAP,
    REMOVED: UrlEvent.REMOVE,
    EARLIER: UrlEvent.SKIP,
}


def can_happen(state: str | None, event: UrlEvent) -> bool:
    return state in TRANSITIONS[event][0]


def state_after(state: str | None, event: UrlEvent) -> UrlState:
    """Look up a transition. One that the table lacks is a bug, so it raises ValueError."""
    sources, target = TRANSITIONS[event]
    if state not in sources:
        raise ValueError(f"the event {event} cannot happen to a URL that is {state or 'new'}")
    return target


def on_refusal(reason: str) -> UrlEvent:
    """Decide what happens to a new URL whose route is refused."""
    return UrlEvent.SKIP if reason == NOT_DUE else UrlEvent.REFUSE


class KnownUrl(NamedTuple):
    """The columns of a URL's row that decide what finding it again does."""

    key: bytes
    id: int
    queue_id: int
    state: str
    reason: str | None
    status: int | None
    cost: int
    modified: float | None

    def is_older_than(self, modified: float | None) -> bool:
        return (modified or 0) > (self.modified or 0)


class Amendment(Enum):
    """A change to a URL's row that leaves its state as it is."""

    ROUTE = auto()  # The new route replaces the old, and brings its date if that is newer.
    DATE = auto()


def on_next_sight(known: KnownUrl, cost: int, is_accepted: bool, modified: float | None) -> UrlEvent | Amendment | None:
    """Decide what a new route, of this cost and with this date of modification, does to a known URL.

    The date counts even if the route is refused: a feed may be too far out to lead to a page, and still say that
    the page has changed.
    """
    state, is_shorter = known.state, is_accepted and cost < known.cost
    if not (is_shorter or modified or state == REFUSED):
        return None  # Most links end here.
    is_newer = known.is_older_than(modified)
    if state == REFUSED and not is_accepted:
        return Amendment.DATE if is_newer else None
    if state == REFUSED:
        # A refusal with a status came when the URL was processed, and an equal route would meet it again.
        return UrlEvent.FIND_BETTER_ROUTE if is_shorter or known.status is None else None
    if state == EARLIER:
        return UrlEvent.FIND_NEWER_DATE if is_newer and known.reason == ARCHIVED_ALREADY else None
    if is_shorter and state != FAILED:
        return UrlEvent.FIND_BETTER_ROUTE if state == TRAPPED else Amendment.ROUTE
    return Amendment.DATE if is_newer and state in (PENDING, DONE) else None


def on_outcome(state: str, asked: UrlState, is_amended: bool, is_current: bool) -> UrlEvent | None:
    """Decide whether the outcome of processing a URL stands. None leaves the row as it is.

    `is_amended` says that the row got a new route or date while the shift held it, and `is_current` that no operator
    has changed the job since the shift judged it. A verdict on outdated facts is dropped, and the URL is judged again.
    """
    is_outdated = (is_amended and asked != DONE) or (not is_current and asked in (TRAPPED, REMOVED))
    event = _EVENT_OF_OUTCOME[asked]
    return event if can_happen(state, event) and not is_outdated else None

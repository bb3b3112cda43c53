"""Queues, and what a job has learned of the sites behind them: traps, robots.txt, backoffs and outages."""

from __future__ import annotations

from enum import StrEnum
from typing import Final, Literal, NamedTuple

from harvester_db.model.captures import Usage

TakeOrder = Literal["turns", "longest", "begun"]  # This says which ready queues a shift leases first.

CHALLENGED: Final = "challenged"  # This is why a queue is stopped after too many challenge pages.


class Queue(NamedTuple):
    """A queue as it is handed to the shift that leases it."""

    id: int
    name: str
    usage: Usage
    length: int = 0
    trap_state: bytes | None = None
    surplus_priority: int | None = None


class QueueRelease(NamedTuple):
    """A queue that a shift gives back."""

    queue_id: int
    stop_reason: str | None = None
    ready_at: float | None = None  # A queue that ran dry has none, and is ready when its first deferred URL is.
    is_for_browser: bool = False  # It has a page that only a browser's worker can render.


class FindingState(StrEnum):
    """A trap is suspected, then parked, and new content clears it. An operator can confirm or release it."""

    SUSPECTED = "suspected"
    PARKED = "parked"
    CLEARED = "cleared"
    CONFIRMED = "confirmed"
    RELEASED = "released"


class Finding(NamedTuple):
    """The evidence that the URLs of one shape are a crawler trap."""

    shape: str
    kind: str
    state: str
    fetched: int
    new: int  # This counts the pages that had new content, or led to some.
    barren: int  # This counts the latest pages, in a row, that did neither.
    samples: list[str]
    rule: str | None
    brings_back: bool  # The URLs that were parked under it are to be queued again.


class TrapState(NamedTuple):
    """The state of a queue's trap learner, and the findings that have changed."""

    queue_id: int
    state: bytes
    findings: list[Finding]


class Outage(NamedTuple):
    """A job's wait for a server. With an empty origin, it is a wait for our own proxy or network."""

    origin: str
    cause: str
    since: float
    until: float  # The job stops waiting then.
    probe_at: float  # The server is next tried then.


class ServerRow(NamedTuple):
    """What a job knows of one origin."""

    host: str
    origin: str
    robots: str | None
    robots_at: float | None
    usage: Usage
    health: str | None = None
    outage: Outage | None = None


class DomainRow(NamedTuple):
    """A registered domain's cookies, and its backoff after a 429 or a Retry-After."""

    name: str
    cookies: str | None
    quiet_until: float
    strikes: int

"""What a shift hands to a commit, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester_db.model.captures import Capture
from harvester_db.model.jobs import Job
from harvester_db.model.queues import DomainRow, Outage, Queue, QueueRelease, ServerRow, TakeOrder, TrapState
from harvester_db.model.urls import Candidate, JudgeAgain, Recall, Surplus, UrlOutcome


@dataclass
class Scoring:
    """The scores that a selection policy has given to URLs, by key."""

    adds_up: bool  # Otherwise a URL keeps the greatest of its shares.
    shares: dict[bytes, float] = field(default_factory=dict)
    ranks: dict[bytes, float] = field(default_factory=dict)  # These replace the scores so far.
    outlinks: list[tuple[int, bytes, list[bytes]]] = field(default_factory=list)  # Each list follows a queue and page.

    def combine(self, score: float, share: float) -> float:
        return score + share if self.adds_up else max(score, share)


@dataclass
class Batch:
    """All that one transaction records."""

    outcomes: list[UrlOutcome] = field(default_factory=list)
    captures: list[Capture] = field(default_factory=list)
    file: tuple[int, int] | None = None  # This is the id and the synced length of the file with the captures.
    copies: list[tuple[int, int]] = field(default_factory=list)  # These are the same for files in another format.
    candidates: list[Candidate] = field(default_factory=list)
    surplus: list[Surplus] = field(default_factory=list)
    surplus_taken: list[Surplus] = field(default_factory=list)  # The links of these are among the candidates.
    seeds: list[tuple[str, int]] = field(default_factory=list)  # Each URL comes with the seed that led to it.
    robots: list[ServerRow] = field(default_factory=list)
    domains: list[DomainRow] = field(default_factory=list)
    health: list[tuple[str, str, str]] = field(default_factory=list)  # Each is a host, an origin and its health.
    outages: dict[str, Outage | None] = field(default_factory=dict)  # An origin has None if its outage has ended.
    probes: list[tuple[str, float]] = field(default_factory=list)  # Each is a host and the time of a request.
    recalls: list[Recall] = field(default_factory=list)
    let_in: list[bytes] = field(default_factory=list)  # These are the keys of pages whose cookie gate was passed.
    releases: list[QueueRelease] = field(default_factory=list)
    trap_states: list[TrapState] = field(default_factory=list)
    scoring: Scoring | None = None
    revision: int | None = None  # The job had this revision when the oldest of these URLs was judged.
    take: int = 0  # The commit leases up to this many more queues.
    take_order: TakeOrder = "turns"
    received: bool = False
    max_refused: int = 0
    max_objects: int | None = None
    objects_held_over: int = 0  # These are captured, but a later batch will record them.
    # These run plug-ins and users' patterns, so `commit` calls them only while it holds no lock.
    removal_of: Callable[[str], int | None] | None = None
    judge_again: JudgeAgain | None = None


class Committed(NamedTuple):
    """The job after a commit, the queues that were newly leased, and the lengths of those that changed."""

    job: Job
    queues: list[Queue]
    allowance: int
    lengths: dict[int, int]
    surplus_priorities: dict[int, int | None]

"""The values that go into queries and come out of them, and the states that rows pass through."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Final, Literal, NamedTuple

TakeOrder = Literal["turns", "longest", "begun"]  # which ready queues a shift takes first

METHOD_NOTE: Final = "method:"  # first among the notes of a capture whose request was not a GET
CHALLENGE_NOTE: Final = "challenge-page"  # among the notes of a capture that is not the page that was asked for
LOGIN_FAILED_NOTE: Final = "login-failed"  # among the notes of a capture that was fetched without the site's login
ERROR_NOTE: Final = "internal-error"  # among the notes of a capture whose links may not all have been followed
CHALLENGED: Final = "challenged"  # why a queue is stopped, after too many of those
ARCHIVED_ALREADY: Final = "archived already"  # why a URL is `earlier`, under dedup.only_new


class JobState:
    """running <-> paused; either -> finished -> running, on a retry. A running job with a reason is stopping."""

    RUNNING: Final = "running"
    PAUSED: Final = "paused"
    FINISHED: Final = "finished"


class UrlState:
    """pending -> any other. Back to pending: refused, by a better route; parked, refused and failed, on a resume;
    done, if its file is lost; done and failed, if the answer was an outage's;
    trapped and removed, when that is undone. A URL that an earlier step or cycle has dealt with is only ever
    `earlier`.
    """

    PENDING: Final = "pending"
    DONE: Final = "done"
    FAILED: Final = "failed"
    REFUSED: Final = "refused"
    PARKED: Final = "parked"
    EARLIER: Final = "earlier"
    TRAPPED: Final = "trapped"  # parked as part of a learned trap
    REMOVED: Final = "removed"


class FindingState:
    """suspected -> parked; either -> cleared, by something new; any -> confirmed or released, by the operator."""

    SUSPECTED: Final = "suspected"
    PARKED: Final = "parked"
    CLEARED: Final = "cleared"
    CONFIRMED: Final = "confirmed"
    RELEASED: Final = "released"


class FileState:
    """open -> sealed -> stored; open or sealed -> lost -> stored, if it turns up."""

    OPEN: Final = "open"
    SEALED: Final = "sealed"
    STORED: Final = "stored"
    LOST: Final = "lost"


class Terms(NamedTuple):
    """How a harvest, and each of its jobs, is to be crawled."""

    template: dict[str, Any]
    secrets: dict[str, str]
    channel: str
    priority: int


class Job(NamedTuple):
    id: int
    run_id: int | None
    patch_of: int | None
    state: str
    closed: bool
    reason: str | None
    channel: str
    priority: int
    max_shifts: int
    pruning: str | None
    revision: int
    created_at: float
    started_at: float | None
    ended_at: float | None
    seconds: float
    touched_at: float
    received_at: float
    objects: int
    bytes: int
    errors: int  # those of its objects that are an error answer or a challenge page
    failed: int
    pending: int
    active_queues: int
    leases: int
    now: float  # by the database's clock

    @property
    def elapsed(self) -> float:
        return self.seconds + (max(self.now - self.touched_at, 0) if self.leases and self.ended_at is None else 0)

    @property
    def is_stopping(self) -> bool:
        return self.state == JobState.RUNNING and self.reason is not None

    @property
    def wants_shifts(self) -> bool:
        return self.state == JobState.RUNNING and self.reason is None and self.pending > 0


class Seed(NamedTuple):
    id: int
    url: str
    scheme_guessed: bool
    parent_id: int | None


class Plan(NamedTuple):
    """A job's template, and the seeds that the asker does not have yet."""

    revision: int
    template: dict[str, Any]
    secrets: dict[str, str]
    seeds: list[Seed]


class Lease(NamedTuple):
    id: int
    job_id: int


def counted_status(status: int, notes: str | list[str]) -> int:
    """A challenge page is no success, whatever its status."""
    return 403 if CHALLENGE_NOTE in notes else status


@dataclass(slots=True)
class Usage:
    objects: int = 0
    bytes: int = 0
    ok_objects: int = 0
    ok_bytes: int = 0
    right_guesses: int = 0
    wrong_guesses: int = 0

    def count(self, status: int, size: int, guess: bool = False, times: int = 1) -> None:
        self.objects += times
        self.bytes += times * size
        if 200 <= status < 300 or status == 304:
            self.ok_objects += times
            self.ok_bytes += times * size
            self.right_guesses += times * guess
        elif status >= 400:
            self.wrong_guesses += times * guess

    def add(self, other: Usage) -> None:
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Queue(NamedTuple):
    id: int
    name: str
    usage: Usage
    length: int = 0
    lesson: bytes | None = None


class Finding(NamedTuple):
    shape: str
    kind: str
    state: str
    fetched: int
    new: int  # pages that had new content, or led to some
    barren: int  # the latest, in a row
    samples: list[str]
    rule: str | None
    brings_back: bool  # the URLs that were parked under it


class Lesson(NamedTuple):
    queue_id: int
    state: bytes
    findings: list[Finding]


class Removal(NamedTuple):
    id: int
    job_id: int | None
    domain: str | None
    pattern: str
    made_at: float
    undone_at: float | None


class Figures(NamedTuple):
    """Of one seed in one job."""

    seed_id: int
    series: int | None
    failure: str | None
    captured: int  # with success
    bytes: int
    challenges: int
    failed_pages: int
    # Its missing embeds.
    failed: int
    excluded: int
    broken: int


class Restraint(NamedTuple):
    id: int
    name: str  # a domain, a host or an address
    delay: float | None  # None: it is blocked
    reason: str
    made_by: str
    made_at: float
    expires_at: float | None
    ended_at: float | None
    end_note: str | None

    def stands(self, now: float) -> bool:
        return self.ended_at is None and (self.expires_at is None or now < self.expires_at)


@dataclass
class Scoring:
    combine: Callable[[float, float], float]
    place: Callable[[int, float], int]  # from a URL's priority and its new score
    shares: dict[bytes, float] = field(default_factory=dict)  # by key
    ranks: dict[bytes, float] = field(default_factory=dict)  # in place of the scores so far
    outlinks: list[tuple[int, bytes, list[bytes]]] = field(default_factory=list)  # each with its queue and its page


class Ration(NamedTuple):
    """One of a limited number of distinct things."""

    kind: str
    name: str
    most: int
    home: str  # the queue that lists the URL if it is refused


class Candidate(NamedTuple):
    """A URL that was found, with the verdict on the route that found it."""

    key: bytes
    url: str
    queue: str
    parent_id: int | None
    seed_id: int
    hops: str
    cost: int
    priority: int
    refusal: str | None = None
    status: int | None = None  # set if the refusal belongs in the crawl log
    trail: str | None = None
    rations: tuple[Ration, ...] = ()
    modified: float | None = None


# From a page's id, its new route, and the URL and last hop of one of its links.
JudgeAgain = Callable[[int, Candidate, str, str], Candidate]


class Pending(NamedTuple):
    id: int
    queue_id: int
    url: str
    via: str | None
    seed_id: int
    hops: str
    cost: int
    priority: int
    tries: int
    trail: str | None
    score: float | None = None
    modified: float | None = None


class Outcome(NamedTuple):
    """What became of a pending URL."""

    url: Pending
    state: str
    reason: str | None = None
    status: int | None = None
    tries: int = 0
    not_before: float = 0.0


class Capture(NamedTuple):
    url_id: int | None
    queue_id: int
    seed_id: int
    url: str
    host: str
    origin: str
    via: str | None
    hops: str
    status: int
    media_type: str
    size: int
    payload_size: int
    digest: str
    fetched_at: float
    milliseconds: int
    notes: str
    redirect: str | None
    record_id: str
    record_offset: int
    record_length: int
    original_id: int | None = None
    url_hash: int | None = None
    loose_hash: int | None = None
    chunked: bool = False
    etag: str | None = None
    last_modified: str | None = None
    sites: str | None = None


class Original(NamedTuple):
    """A whole capture in a stored file; or, with a negative id, an entry imported from another archive."""

    id: int
    url: str
    digest: str
    media_type: str
    fetched_at: float
    record_id: str
    file: str
    record_offset: int
    chunked: bool
    etag: str | None
    last_modified: str | None


class Server(NamedTuple):
    host: str
    origin: str
    robots: str | None
    robots_at: float | None
    usage: Usage
    health: str | None = None
    outage: Outage | None = None


class Domain(NamedTuple):
    name: str
    cookies: str | None
    quiet_until: float
    strikes: int


class Outage(NamedTuple):
    """A job's wait for a server. With an empty origin, it is a wait for our own proxy or network."""

    origin: str
    cause: str
    since: float
    until: float  # when patience runs out
    probe_at: float  # when it is next tried


class Recall(NamedTuple):
    """A URL that is queued again, because the answer that it got was an outage's or a gate's."""

    url_id: int
    fetched_at: float | None  # of the capture to supersede, if it has one
    tries: int  # that it is left with
    cause: str
    goes_behind: bool = False  # the URLs that were level with it
    has_failed: bool = False  # It has been recalled too often, and is given up instead.


class Superseded(NamedTuple):
    """A record that is in a WARC but is no capture, because it holds an outage's or a gate's answer."""

    file_id: int
    url: str
    status: int
    fetched_at: float
    record_id: str
    record_offset: int
    cause: str


class Release(NamedTuple):
    queue_id: int
    stop_reason: str | None = None
    ready_at: float | None = None  # None: it ran dry, and is ready when its first deferred URL is


class File(NamedTuple):
    id: int
    job_id: int
    name: str
    state: str
    lease_id: int | None
    length: int
    sha256: str | None


@dataclass
class Batch:
    """All that one transaction records."""

    outcomes: list[Outcome] = field(default_factory=list)
    captures: list[Capture] = field(default_factory=list)
    file: tuple[int, int] | None = None  # the id of the file that holds them, and its synced length
    copies: list[tuple[int, int]] = field(default_factory=list)  # the same of any that holds them in another format
    candidates: list[Candidate] = field(default_factory=list)
    seeds: list[tuple[str, int]] = field(default_factory=list)  # each with the seed that it came from
    robots: list[Server] = field(default_factory=list)
    domains: list[Domain] = field(default_factory=list)
    health: list[tuple[str, str, str]] = field(default_factory=list)  # each after its server's host and origin
    outages: dict[str, Outage | None] = field(default_factory=dict)  # by origin; None if it has ended
    recalls: list[Recall] = field(default_factory=list)
    let_in: list[bytes] = field(default_factory=list)  # the keys of pages whose cookie gate has been passed
    releases: list[Release] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)
    scoring: Scoring | None = None
    revision: int | None = None  # of the job, when the oldest of these URLs was judged
    removal_of: Callable[[str], int | None] | None = None
    take: int = 0  # how many more queues to lease
    take_order: TakeOrder = "turns"
    received: bool = False
    judge_again: JudgeAgain | None = None
    max_refused: int = 0
    max_objects: int | None = None


class Committed(NamedTuple):
    job: Job
    queues: list[Queue]  # newly leased
    allowance: int
    lengths: dict[int, int]  # of the queues that changed

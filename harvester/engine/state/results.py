"""What has happened since the last commit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from harvester.engine.state.concurrency import Event
from harvester.engine.state.sites import Domain, Server
from harvester.fetch.exchange import Exchange
from harvester.fetch.resolver import DnsAnswer
from harvester.policy.failures import answers
from harvester.policy.scope.renditions import ReplayLimits
from harvester.urls.hops import Link
from harvester_db import model
from harvester_db.model import Candidate, Original, Outage, PendingUrl, Recall, Surplus, UrlOutcome

_MAX_UNWRITTEN = 32_000_000
_MAX_UNWRITTEN_OF_ALL_JOBS = 128_000_000
_SMALL_BATCH_RESULTS = 32
_SMALL_BATCH_BYTES = 1_000_000


@dataclass(slots=True)
class Result:
    """Things that must be committed together or not at all."""

    source: PendingUrl  # Where there is no outcome, the source is the URL that needed robots.txt or DNS.
    outcome: UrlOutcome | None = None
    exchange: Exchange | None = None
    dns_answer: DnsAnswer | None = None
    links: Sequence[Link] = ()
    notes: list[str] = field(default_factory=list)
    original: Original | None = None
    is_doubtful: bool = False  # It may yet prove to be an outage's answer, so nothing must be learned from it.
    is_matched: bool = False  # It has been looked up in the dedup index already.
    candidates: list[Candidate] = field(default_factory=list)
    surplus: list[Surplus] = field(default_factory=list)
    surplus_taken: Sequence[Surplus] = ()
    seeds: list[tuple[str, int]] = field(default_factory=list)
    robots: model.ServerRow | None = None
    answer: answers.Answer | None = None  # The server's health is judged by this summary of the response.
    recalls: list[Recall] = field(default_factory=list)
    let_in: tuple[str, bytes] | None = None  # A cookie gate names the page that it guards, and that page's key.
    sites: str | None = None  # The URL counts against the quotas of these sites of the template.
    screenshot: bytes | None = None
    dom: bytes | None = None  # This holds the text and links of the page as it was rendered.
    replay_limits: ReplayLimits | None = None
    shares: Sequence[tuple[bytes, float]] = ()  # The ordering policy gives a share to each link's key.

    def add_to(self, batch: model.Batch) -> None:
        """Add all but the capture, whose row is made as its record is written."""
        if self.outcome:
            batch.outcomes.append(self.outcome)
        if self.robots:
            batch.robots.append(self.robots)
        if self.let_in:
            batch.let_in.append(self.let_in[1])
        batch.candidates += self.candidates
        batch.surplus += self.surplus
        batch.surplus_taken += self.surplus_taken
        batch.seeds += self.seeds
        batch.recalls += self.recalls


class ResultBuffer:
    """Holds results in memory until the next batch takes them."""

    def __init__(self, revision: int) -> None:
        self._revision = revision  # The job had this revision when the oldest of the results was judged.
        self.probes: list[tuple[str, float]] = []  # Each request that is not archived leaves its host and time.
        self.results: list[Result] = []
        self.domains: set[Domain] = set()  # The cookies or backoff of these domains changed.
        self.servers: set[Server] = set()  # The health of these servers changed.
        self.outages: dict[str, Outage | None] = {}  # The outages of these origins began, went on or ended.
        self.received = False
        self.due = Event()  # Setting this asks for a commit sooner than usual.
        self.is_gathering = False
        self.jobs_in_shift = 1
        self._waiting: list[Event] = []  # These wait for results that are in the buffer.
        self._taken: list[Event] = []  # These wait for results that a batch has taken.
        self._unwritten = 0
        self._room = Event()
        self._room.set()

    def add(self, result: Result) -> None:
        self.results.append(result)
        if result.exchange:
            self._unwritten += result.exchange.response.block.size + 500 * len(result.links)
            self._unwritten += len(result.screenshot or b"") + len(result.dom or b"")
            if self._unwritten > min(_MAX_UNWRITTEN, _MAX_UNWRITTEN_OF_ALL_JOBS / self.jobs_in_shift):
                self._room.clear()
                self.due.set()
        if self.is_gathering and not self._is_small():
            self.due.set()

    def gather(self, seconds: float) -> None:
        """Wait for at most so long, until there are enough results to be worth a commit, or one is due."""
        if seconds > 0 and self._is_small():
            self.is_gathering = True
            self.due.wait(seconds)
            self.is_gathering = False

    def _is_small(self) -> bool:
        return len(self.results) < _SMALL_BATCH_RESULTS and self._unwritten < _SMALL_BATCH_BYTES

    def wait_for_room(self) -> None:
        """Apply backpressure, so that a fast network cannot outrun a slow disk."""
        self._room.wait()

    def wait_for_commit(self) -> None:
        """Wait until the batch that takes the present results is over."""
        self._waiting.append(committed := Event())
        self.due.set()
        committed.wait()

    def end_batch(self) -> None:
        while self._taken:
            self._taken.pop().set()

    def take(self, revision: int) -> tuple[list[Result], model.Batch]:
        """Empty the buffer in one go, since the servers' health names its results. `revision` is the current one."""
        results = self.results
        batch = model.Batch(
            domains=[domain.row() for domain in self.domains],
            health=[(server.host, server.origin, server.health.stored()) for server in self.servers],
            outages=self.outages,
            probes=self.probes,
            received=self.received,
            revision=self._revision,
        )
        self.results, self.domains, self.servers, self.outages, self.probes = [], set(), set(), {}, []
        self.received, self._revision, self._unwritten = False, revision, 0
        self._taken, self._waiting = self._taken + self._waiting, []
        self._room.set()
        return results, batch

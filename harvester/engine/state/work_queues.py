"""The queues that a shift has leased, and the URLs that it has loaded from them."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from harvester.engine.state.concurrency import Clock, Event
from harvester.engine.state.requester import CRAWLER, Requester
from harvester.extract import Loader
from harvester.extract.common import guesses
from harvester.policy.limits.streams import StreamProgress
from harvester.policy.politeness.delays import HostPoliteness
from harvester.policy.traps.learner import TrapLearner
from harvester.template.model import Template
from harvester.urls import Url
from harvester_db.model import PartKind, PendingUrl, Queue, QueueRelease, StreamPart, Trail, TrapState, Usage

if TYPE_CHECKING:
    from harvester.engine.state.sites import Host, Server

_FEWEST, _MOST = 8, 1000  # A queue keeps between this few and this many URLs in memory.
_FOR_SMALL_BATCHES = 64
_POLL_EVERY = 1.0
_SAVE_EVERY = 20.0
_SEGMENTS = "the segments"  # No lock can have this name.


class WorkItem(NamedTuple):
    """A URL with all that is needed to request it."""

    pending: PendingUrl
    url: Url
    host: Host
    politeness: HostPoliteness
    template: Template  # The job's template includes its settings for this URL's site.
    rank: float = 0.0  # Among those that wait for a connection, the lowest goes first.
    requester: Requester = CRAWLER

    @property
    def part(self) -> StreamPart | None:
        """What the URL is to a stream, if a manifest led to it."""
        return Trail(self.pending.trail).part if self.pending.trail else None

    @property
    def referrer(self) -> str | None:
        """A player asks for a stream in its page's name, and many video hosts refuse any other."""
        stored = self.pending.trail and Trail(self.pending.trail).loader
        is_played = stored and (self.part or guesses.is_manifest(self.url.href))
        return Loader.from_stored(stored).base if stored and is_played else self.pending.via

    @property
    def is_segment(self) -> bool:
        """Whether it is one of the parts that a player takes in order: a segment, an init segment or a key."""
        return (part := self.part) is not None and part.kind != PartKind.PLAYLIST


class WorkQueue:
    """One of the job's queues while this shift holds it: its next few URLs, and what is known of it in memory."""

    def __init__(self, queue: Queue, decisions: Mapping[str, str], clock: Clock) -> None:
        self.id, self.name, self.usage = queue.id, queue.name, queue.usage
        self.length, self._trap_state = queue.length, queue.trap_state
        self._clock, self.since = clock, clock.monotonic()
        self.hosts: dict[str, Host] = {}
        self.in_flight = 0
        self.begun: set[int] = set()  # The database calls these URLs pending until their results are committed.
        # The greenlets are counted by lock, since a queue can span several, and a slow one must not hold up the rest.
        self.fetch_loops = Counter[str | None]()
        self.out_of_order = deque[WorkItem]()
        self.stopping = Event()
        self.release = QueueRelease(self.id)
        self.spent: str | None = None  # This names a quota that is reached, if the URLs left are to be logged.
        self.challenges = 0  # This many pages in a row were challenge pages.
        self.plain_pages = 0  # So many pages in a row have needed no browser.
        self.wanted_by: int | None = None  # A page that is being rendered under this other lease waits for the queue.
        self.visited: dict[Server, WorkItem] = {}  # Each server that has answered is kept with its latest URL.
        self.put_off = 0  # This many URLs in a row were put off for an outage.
        self.site_usage: dict[tuple[str, str, str], Usage] | None = None  # It is read when a quota first needs it.
        self.streams: dict[int, StreamProgress] = {}
        self.rerank_at = 2.0  # The queue is ranked again when it has this many objects.
        self.saved_at = self.since
        self.awaited: set[int] = set()  # The links of these pages must be queued before the next URL is chosen.
        self.uncommitted_links = 0
        self.surplus_priority = queue.surplus_priority  # The first of its stored surplus has this.
        self.surplus_on_its_way: dict[int, int] = {}  # These are the priorities of what is not committed, by page.
        self.is_refilling = False  # Some of its surplus is being judged or committed.
        self._learner: TrapLearner | None = None
        self._decisions = decisions
        self._waiting: dict[str, deque[WorkItem]] = {}
        self._wanted = _FEWEST
        self._loaded_at = 0.0
        self._begun_since_load = 0
        self._worst_priority = 0
        self._has_all = False  # The last load brought every URL that was due.
        self._outdated = True

    @property
    def learner(self) -> TrapLearner:
        """The trap learner is made on first use, since most queues end before they need one."""
        if self._learner is None:
            self._learner, self._trap_state = TrapLearner(self.id, self._trap_state), None
            self._learner.decisions = self._decisions
        return self._learner

    @property
    def is_done(self) -> bool:
        return self.stopping.is_set() and not self.fetch_loops

    @property
    def expected_length(self) -> int:
        return self.length + self.uncommitted_links

    @property
    def first_surplus(self) -> int | None:
        """The priority from which new links must wait behind the surplus."""
        stored = () if self.surplus_priority is None else (self.surplus_priority,)
        return min((*stored, *self.surplus_on_its_way.values()), default=None)

    def set_surplus_priority(self, priority: int | None) -> None:
        self._outdated |= priority != self.surplus_priority
        self.surplus_priority = priority

    def on_refilled(self) -> None:
        self.is_refilling, self._outdated = False, True

    def trap_state(self) -> TrapState | None:
        """Return the trap learner's state if it is due to be stored. Losing its last few seconds costs little."""
        learner, now = self._learner, self._clock.monotonic()
        if not learner or not learner.is_changed:
            return None
        if not (self.is_done or learner.has_news or now - self.saved_at > _SAVE_EVERY):
            return None
        self.saved_at = now
        return learner.trap_state()

    def await_links(self, url_id: int) -> None:
        self.awaited.add(url_id)
        self._waiting, self._outdated = {}, True

    def next(self, lock: str) -> WorkItem | None:
        line = self._waiting.get(lock)
        if not line or self.stopping.is_set():
            return None
        item = line.popleft()
        self.begun.add(item.pending.id)
        self._begun_since_load += 1
        return item

    def begin(self, item: WorkItem) -> None:
        """Have a URL fetched ahead of the queue's order, because a rendered page needs it now."""
        url_id = item.pending.id
        self.begun.add(url_id)
        self.out_of_order.append(item)
        for lock, line in self._waiting.items():
            self._waiting[lock] = deque(other for other in line if other.pending.id != url_id)

    def stopping_for(self, item: WorkItem) -> Event:
        return item.requester.stopping or self.stopping

    def close(self, stop_reason: str | None = None, ready_at: float | None = None) -> None:
        """Begin nothing more. The queue goes back with the first commit after its fetches have ended."""
        if not self.stopping.is_set():
            self.release = QueueRelease(self.id, stop_reason, ready_at)
            self.stopping.set()

    def on_url_added(self, priority: int) -> None:
        """Note that a URL was added to the queue, which may belong ahead of those that are loaded."""
        self._outdated |= self._has_all or priority < self._worst_priority

    def prefetch_count(self, batch_time: float = 0.0) -> int:
        """Return how many URLs to load now, those already loaded included, or 0 if there is no need."""
        if self.stopping.is_set() or self.awaited:
            return 0
        age = self._clock.monotonic() - self._loaded_at
        if self._has_all:
            low = not self.fetch_loops or age > _POLL_EVERY
        else:
            low = 2 * sum(map(len, self._waiting.values())) <= self._wanted
        if not (low or self._outdated):
            return 0
        # The aim is to have about a second's worth, or enough for two small batches if those take longer.
        rate = self._begun_since_load / max(age, 0.1)
        self._wanted = int(min(max(rate, min(2 * rate * batch_time, _FOR_SMALL_BATCHES), _FEWEST), _MOST))
        self._wanted += 2 * self.fetch_loops.total()
        return self._wanted + len(self.begun)

    def load(self, items: Iterable[WorkItem], has_all: bool) -> list[str]:
        """Replace the loaded URLs with the head of the queue. Return the lock's name for each free connection."""
        self._waiting = {}
        if self.awaited:
            return []
        is_in_stream = False
        for item in items:
            # Segments have a line of their own, with one greenlet however many connections the domain permits.
            name = _SEGMENTS if item.pending.trail and item.is_segment else item.politeness.lock
            if is_in_stream and name != _SEGMENTS:  # What lies behind them must not take their places, or their quota.
                has_all = False
                break
            is_in_stream = name == _SEGMENTS
            if item.pending.id not in self.begun:
                self._waiting.setdefault(name, deque()).append(item)
                self._worst_priority = item.pending.priority
        self._has_all, self._outdated = has_all, False
        self._loaded_at, self._begun_since_load = self._clock.monotonic(), 0
        free = []
        for lock, line in self._waiting.items():
            connections = 1 if lock == _SEGMENTS else line[0].politeness.connections
            free += [lock] * min(connections - self.fetch_loops[lock], len(line))
        return free

    @property
    def is_empty(self) -> bool:
        """Whether it had nothing to fetch at the last load, and nothing in flight that could add to it."""
        return not (self.fetch_loops or self.begun or self.awaited or self.surplus_priority is not None)

    def fetch_loop_ended(self, lock: str | None) -> None:
        self.fetch_loops[lock] -= 1
        if not self.fetch_loops[lock]:
            del self.fetch_loops[lock]
        self._outdated |= not self._has_all

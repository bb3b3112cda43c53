"""The two pools of connections: one for pages, and one for the transfers that have turned out to be long."""

from __future__ import annotations

import contextlib
import resource
import time
from collections import Counter
from weakref import WeakValueDictionary

from harvester.engine.state.concurrency import PrioritySemaphore
from harvester.engine.state.locks import SlotClaim

_FILES_WANTED = 16384
_SHORTEST_WAIT = 5.0
_BETWEEN_RETRIES = 0.05


class Sockets:
    """Shares a process's file descriptors among all its jobs.

    A fifth are for pages, a fifth for idle connections and a tenth for long transfers. The rest are left for the
    responses' spools, the WARC files and the database.
    """

    def __init__(self) -> None:
        files = _allow_many_files()
        self.most = max(files // 5, 1)
        self.most_long = max(files // 10, 1)
        self.pages = PrioritySemaphore(self.most)
        self.long: dict[Transfer, float] = {}  # Each has the time at which it became long.
        self.long_slots = Counter[str]()  # The long transfers hold so many of each politeness lock's slots.
        self.jobs = 1

    @property
    def long_since(self) -> float | None:
        """When the oldest long transfer became one, by the monotonic clock. Any thread may ask."""
        return min(self.long.copy().values(), default=None)


class Connections:
    """One job's pools in this process. Both have the same size."""

    def __init__(self, sockets: Sockets, is_ranked: bool) -> None:
        self.sockets = sockets
        self.size = 1
        self.pages = PrioritySemaphore(1, is_ranked)
        self.per_address = WeakValueDictionary[tuple[str, int], PrioritySemaphore]()
        self.long: set[Transfer] = set()
        self._last_retry_at = 0.0

    def resize(self, size: int) -> None:
        self.size = max(min(size, self.sockets.most), 1)
        self.pages.resize(self.size)

    @property
    def long_queues(self) -> set[int]:
        return {transfer.queue_id for transfer in self.long}

    def is_behind_long_transfers(self, claim: SlotClaim) -> bool:
        """Whether long transfers of this process have every slot of the claim's domain or address."""
        if not self.sockets.long:
            return False
        held = self.sockets.long_slots
        return held[claim.lock] >= claim.slots or held[f"@{claim.address}"] >= claim.address_slots

    def next_retry_at(self, now: float) -> float:
        """Return when a URL that found no room should look again. The times are spread, so thousands cost little."""
        self._last_retry_at = max(self._last_retry_at + _BETWEEN_RETRIES, now + _SHORTEST_WAIT)
        return self._last_retry_at


class Transfer:
    """One request's place. Entering waits for one in the pool for pages."""

    def __init__(self, connections: Connections, claim: SlotClaim, queue_id: int, rank: float) -> None:
        self.queue_id = queue_id
        self._connections, self._claim, self._rank = connections, claim, rank
        self._places: list[PrioritySemaphore] = []

    def __enter__(self) -> Transfer:
        connections, claim = self._connections, self._claim
        try:
            # Many domains on one server line up here, rather than each asking the shared locks over and over.
            if claim.address and claim.address != claim.lock:
                key = (claim.address, claim.address_slots)
                self._take(connections.per_address.setdefault(key, PrioritySemaphore(claim.address_slots)))
            self._take(connections.pages.at(self._rank))
            self._take(connections.sockets.pages)
        except BaseException:
            self._leave_pages()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._leave_pages()
        if self in self._connections.long:
            sockets = self._connections.sockets
            self._connections.long.remove(self)
            del sockets.long[self]
            sockets.long_slots -= self._slots()

    def become_long(self) -> bool:
        """Move to the pool for long transfers, or return False if that is full."""
        connections, sockets = self._connections, self._connections.sockets
        if self in connections.long:
            return True
        if len(connections.long) >= connections.size or len(sockets.long) >= sockets.most_long:
            return False
        connections.long.add(self)
        sockets.long[self] = time.monotonic()
        sockets.long_slots += self._slots()
        self._leave_pages()
        return True

    def _slots(self) -> Counter[str]:
        claim = self._claim
        return Counter([claim.lock, f"@{claim.address}"] if claim.address else [claim.lock])

    def _take(self, pool: PrioritySemaphore) -> None:
        pool.__enter__()
        self._places.append(pool)

    def _leave_pages(self) -> None:
        while self._places:
            self._places.pop().__exit__()


def _allow_many_files() -> int:
    """Raise the process's limit on open files as far as is useful and permitted, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _FILES_WANTED if hard == resource.RLIM_INFINITY else min(_FILES_WANTED, hard)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return files if files > 0 else 1 << 20

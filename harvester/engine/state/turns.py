"""Taking turns at long work on links, so that a process holds only so many of them and no job stalls another."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import gevent

from harvester.engine.state.concurrency import PrioritySemaphore

T = TypeVar("T")

# A job gets only some of its process's turns, and waits for no more than it could use, so other jobs are soon served.
PER_PROCESS, PER_JOB = 4, 2
FOR_PROBES = 2
MANY_LINKS = 10_000  # Up to this many are judged in one go, and wait for their commit without a turn.

_SLICE_CPU_SECONDS = 0.01
_ITEMS_PER_CHECK = 256


def give_way() -> None:
    """Let the other greenlets run. After a sleep of zero, gevent might not look at their sockets."""
    gevent.sleep(1e-6)


class Turn:
    """One greenlet's work on one document. Brief work just runs, and longer work waits for a turn and runs in slices.

    A thread would be no better: the others would have to win the interpreter's lock from it after each system call.
    """

    def __init__(self, *limits: PrioritySemaphore) -> None:
        self._limits = limits
        self._held: contextlib.ExitStack | None = None
        self._slice_ends: float | None = None
        self._used_by_others = 0.0

    @property
    def is_held(self) -> bool:
        return self._held is not None

    def take(self) -> None:
        if self._held is None:
            self._held = contextlib.ExitStack()
            for limit in self._limits:
                self._held.enter_context(limit)

    def end(self) -> None:
        if self._held:
            self._held.close()
        self._held = self._slice_ends = None

    def processor_time(self) -> float:
        """Return the time that this work has used. If its slice is over, let the others run first."""
        now = time.thread_time()
        if self._slice_ends is None:
            self._slice_ends = now + _SLICE_CPU_SECONDS
        elif now > self._slice_ends:
            self.take()
            give_way()
            paused_at, now = now, time.thread_time()
            self._used_by_others += now - paused_at
            self._slice_ends = now + _SLICE_CPU_SECONDS
        return now - self._used_by_others

    def paced(self, items: Iterable[T]) -> Iterator[T]:
        for number, item in enumerate(items, start=1):
            if number % _ITEMS_PER_CHECK == 0:
                self.processor_time()
            yield item

"""Ways for one greenlet to wait without holding up the others."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import gevent
import gevent.event

P = ParamSpec("P")
T = TypeVar("T")


class Clock:
    """The machine's time. It is passed in, so that a test can give the engine another."""

    def time(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()


class QueueReleased(Exception):
    """The queue is being given back, so a fetch that had not begun will not. Its URL stays pending."""


class ServerAway(Exception):
    """The URL's server, or our own network, is being waited for. The URL stays pending, and spends no try."""

    def __init__(self, until: float, cause: str) -> None:
        self.until, self.cause = until, cause


class Event(gevent.event.Event):
    """gevent's own sends a greenlet that finds it set to the back of those who are about to be woken.

    If those all time out or are killed first, the waking is called off, and the latecomer sleeps for ever.
    """

    def wait(self, timeout: float | None = None) -> Any:
        return self.is_set() or super().wait(timeout)


def pause(seconds: float, closing: Event) -> None:
    if closing.wait(seconds):
        raise QueueReleased


def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return in_pool(gevent.get_hub().threadpool, function, *args, **kwargs)


def in_pool(pool: Any, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def call() -> tuple[Any, BaseException | None]:
        try:
            return function(*args, **kwargs), None
        except BaseException as error:  # gevent would print it
            return None, error

    value, error = pool.spawn(call).get()
    if error:
        try:
            raise error
        finally:
            del error  # or it and this frame would keep each other, and the callers' values, alive
    result: T = value
    return result


class PrioritySemaphore:
    """Lets `limit` greenlets in at a time, by rank and then by arrival. Unlike a semaphore's, the limit may change."""

    def __init__(self, limit: int, is_ranked: bool = False) -> None:
        self._limit, self._inside, self._is_ranked = limit, 0, is_ranked
        self._line: list[tuple[float, int, Event]] = []
        self._arrivals = itertools.count()
        self._rank = 0.0

    def resize(self, limit: int) -> None:
        self._limit = limit
        self._admit()

    def at(self, rank: float) -> PrioritySemaphore:
        """To be entered at once. A lower rank goes first."""
        self._rank = rank
        return self

    def __enter__(self) -> None:
        if self._inside < self._limit and not (self._line and self._line[0][0] <= self._rank):
            self._inside += 1
            return
        heapq.heappush(self._line, place := (self._rank, next(self._arrivals), Event()))
        try:
            place[2].wait()
        except BaseException:
            if place[2].is_set():
                self.__exit__()
            else:
                self._line.remove(place)
                heapq.heapify(self._line)
            raise

    def __exit__(self, *_: object) -> None:
        self._inside -= 1
        if self._is_ranked:  # the one who leaves may be back at once, with a better claim than any in the line
            gevent.get_hub().loop.run_callback(self._admit)
        else:
            self._admit()

    def _admit(self) -> None:
        while self._line and self._inside < self._limit:
            self._inside += 1
            heapq.heappop(self._line)[2].set()

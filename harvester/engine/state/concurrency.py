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
    """An event whose `wait` returns at once if it is set.

    gevent's own makes a late waiter queue behind the earlier ones. If they all time out first, it is never woken.
    """

    def wait(self, timeout: float | None = None) -> Any:
        return self.is_set() or super().wait(timeout)


def pause(seconds: float, stopping: Event) -> None:
    if stopping.wait(seconds):
        raise QueueReleased


def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return in_pool(gevent.get_hub().threadpool, function, *args, **kwargs)


def in_pool(pool: Any, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def call() -> tuple[Any, BaseException | None]:
        try:
            return function(*args, **kwargs), None
        except BaseException as error:  # gevent would print an error that escaped.
            return None, error

    value, error = pool.spawn(call).get()
    if error:
        try:
            raise error
        finally:
            del error  # The error and this frame would otherwise form a cycle that keeps the callers' values alive.
    result: T = value
    return result


class PrioritySemaphore:
    """Lets `limit` greenlets in at a time, by rank and then by arrival. Unlike a semaphore's, the limit may change."""

    def __init__(self, limit: int, is_ranked: bool = False) -> None:
        self._limit, self._inside, self._is_ranked = limit, 0, is_ranked
        self._waiters: list[tuple[float, int, Event]] = []
        self._arrivals = itertools.count()
        self._rank = 0.0

    def resize(self, limit: int) -> None:
        self._limit = limit
        self._admit()

    def at(self, rank: float) -> PrioritySemaphore:
        """Set the rank for a `with` statement, which must follow at once. A lower rank goes first."""
        self._rank = rank
        return self

    def __enter__(self) -> None:
        if self._inside < self._limit and not (self._waiters and self._waiters[0][0] <= self._rank):
            self._inside += 1
            return
        heapq.heappush(self._waiters, waiter := (self._rank, next(self._arrivals), Event()))
        try:
            waiter[2].wait()
        except BaseException:
            if waiter[2].is_set():
                self.__exit__()
            else:
                self._waiters.remove(waiter)
                heapq.heapify(self._waiters)
            raise

    def __exit__(self, *_: object) -> None:
        self._inside -= 1
        if self._is_ranked:  # The greenlet that leaves may be back at once, with a better rank than any waiter.
            gevent.get_hub().loop.run_callback(self._admit)
        else:
            self._admit()

    def _admit(self) -> None:
        while self._waiters and self._inside < self._limit:
            self._inside += 1
            heapq.heappop(self._waiters)[2].set()

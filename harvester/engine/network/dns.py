"""DNS for a job: names are looked up once, cached, and checked by the SSRF guard."""

from __future__ import annotations

import logging
import math
import socket
import uuid
from collections import deque
from typing import NamedTuple

from gevent.event import AsyncResult
from gevent.lock import Semaphore
from gevent.threadpool import ThreadPool

from harvester.engine.state.concurrency import in_pool
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.results import Result, ResultBuffer
from harvester.fetch.exchange import FailureKind, FetchError
from harvester.fetch.resolver import AddressBook, DnsAnswer, Lookup
from harvester.urls.domains import is_address
from harvester.urls.statuses import Status
from harvester_db.model import PendingUrl

PRIVATE_ADDRESS = "private-address"

# With these the resolver says that it could not find out, and not that there is no such name.
_PASSING = (socket.EAI_AGAIN, socket.EAI_FAIL, socket.EAI_SYSTEM, socket.EAI_MEMORY)
_RESOLVER_DOWN = "the resolver is failing, and domains wait for it"

log = logging.getLogger(__name__)


class _Fault(NamedTuple):
    """A look-up's error without its traceback, which would keep the callers' values alive."""

    code: int | None
    cause: str


class ResolverDown(Exception):
    """No name can be looked up for now, so this one's failure says nothing about it."""


class Addresses:
    """Finds the addresses for a request. Concurrent look-ups of one name share one query and one dns: record."""

    def __init__(self, context: JobContext, buffer: ResultBuffer, lookup: Lookup, threads: ThreadPool) -> None:
        self._context, self._buffer, self._lookup, self._threads = context, buffer, lookup, threads
        self._servers = AddressBook(context.guard, context.template.http.dns_max_age)
        self._proxies = AddressBook(context.proxy_guard, context.template.http.dns_max_age)
        self._resolved = deque[str](maxlen=3)
        self._checking, self._checked_at, self._is_down = Semaphore(), -math.inf, False
        self._under_way: dict[tuple[AddressBook, str], AsyncResult[DnsAnswer | _Fault | None]] = {}

    def of(self, host: str, source: PendingUrl) -> tuple[list[str], str | None]:
        """Return the addresses to connect to, and the server's own address if it is known. Raises FetchError."""
        if self._context.proxy is None:
            allowed = _passed(self._servers.get(host) or self._look_up_server(host, source))
            return allowed, allowed[0]
        own = None
        if is_address(host):
            own = _passed(self._servers.get(host) or self._servers.add(host, []))[0]
        elif host.removesuffix(".").rpartition(".")[2] == "localhost":
            _passed(self._servers.add(host, ["127.0.0.1"]))
        return self._of_proxy(self._context.proxy.url.host), own

    def _look_up_server(self, host: str, source: PendingUrl) -> DnsAnswer:
        try:
            answer = self._look_up(self._servers, host, source)
            self._resolved.append(host)
            return answer
        except OSError as error:
            if self._context.template.http.wait_for_resolver and self._resolver_is_down(host, error.errno):
                raise ResolverDown from None
            if error.errno in _PASSING:
                raise FetchError(Status.DNS_FAILED, f"the name could not be looked up: {_cause(error)}") from None
            raise FetchError(Status.HOST_NOT_FOUND, f"the name was not found: {_cause(error)}") from None

    def _resolver_is_down(self, host: str, code: int | None) -> bool:
        """Dead domains fail in every way that a resolver does, so it is asked something whose answer is known."""
        failed_at = self._context.clock.monotonic()
        with self._checking:
            if self._checked_at < failed_at:
                self._checked_at, was_down = self._context.clock.monotonic(), self._is_down
                if code == socket.EAI_AGAIN:  # A cache may still know the old names, but cannot know a random one.
                    self._is_down = self._failure_of(f"{uuid.uuid4().hex}.{host.rpartition('.')[2]}") == code
                else:
                    self._is_down = bool(self._resolved) and all(map(self._failure_of, list(self._resolved)))
                if self._is_down != was_down:
                    news = _RESOLVER_DOWN if self._is_down else "names resolve again"
                    log.warning("job %d: %s", self._context.job_id, news)
        return self._is_down

    def _failure_of(self, host: str) -> int | None:
        try:
            in_pool(self._threads, self._lookup, host)
        except OSError as error:
            return error.errno or socket.EAI_FAIL
        return None

    def _of_proxy(self, host: str) -> list[str]:
        try:
            answer = self._proxies.get(host) or self._look_up(self._proxies, host, None)
        except OSError as error:
            cause = f"the proxy {host} was not found: {_cause(error)}"
            raise FetchError(Status.HOST_NOT_FOUND, cause, FailureKind.PROXY_DOWN) from None
        if not answer.allowed:
            cause = f"the proxy {host} is on a private network that is not allowed"
            raise FetchError(Status.BLOCKED, cause, FailureKind.PROXY_FORBIDDEN)
        return answer.allowed

    def _look_up(self, book: AddressBook, host: str, source: PendingUrl | None) -> DnsAnswer:
        found: DnsAnswer | _Fault | None = None
        while found is None and (other := self._under_way.get((book, host))) is not None:
            found = other.get()
        if found is None:
            mine = self._under_way[book, host] = AsyncResult()
            try:
                found = book.add(host, in_pool(self._threads, self._lookup, host))
                if source:
                    self._buffer.add(Result(source, dns_answer=found))
            except OSError as error:
                found = _Fault(error.errno, _cause(error))
            finally:
                del self._under_way[book, host]
                mine.set(found)
        if isinstance(found, _Fault):
            raise OSError(found.code, found.cause)
        return found


def _passed(answer: DnsAnswer) -> list[str]:
    if not answer.allowed:
        raise FetchError(Status.BLOCKED, f"{PRIVATE_ADDRESS}: {', '.join(answer.found[:4])}", FailureKind.FINAL)
    return answer.allowed


def _cause(error: OSError) -> str:
    return str(error.strerror or error).lower()

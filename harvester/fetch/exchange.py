"""One request and what came of it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import gevent
from gevent.socket import socket

from harvester.extract.decoding.media import media_type
from harvester.fetch import lag
from harvester.fetch.ftp_response import type_by_name
from harvester.fetch.wire import MAX_HEAD, HeadTooLarge, Response
from harvester.policy.limits import transfers
from harvester.policy.privacy.trust import Flaw, Trust, explained
from harvester.template.model import HttpSettings
from harvester.urls import Url
from harvester.urls.statuses import Status

_READ_SIZE = 128 * 1024
_BACKLOG = 16 * 1024  # TLS gives out no more than this at a time.


class FailureKind(Enum):
    RETRY = auto()
    FINAL = auto()
    # The rest are not the site's doing, and cost the URL no try.
    STALE = auto()  # A kept-alive connection turned out to be unusable.
    PROXY_DOWN = auto()
    PROXY_LOGIN = auto()
    PROXY_FORBIDDEN = auto()


class FetchError(Exception):
    """No response came. This is not an OSError, so that urllib3 and requests let it through unchanged."""

    def __init__(self, status: Status, cause: str, kind: FailureKind = FailureKind.RETRY, answered: int = 0) -> None:
        super().__init__(cause)
        self.status, self.cause, self.kind = status, cause, kind
        self.answered = answered  # This is the HTTP status, if the server itself answered with an error.


class Untrusted(FetchError):
    """A request that is itself a secret was not sent, since the connection may not carry one."""

    def __init__(self, flaw: Flaw, url: Url) -> None:
        super().__init__(Status.CONNECT_FAILED, explained(flaw, url), FailureKind.FINAL)
        self.flaw = flaw


@dataclass(slots=True)
class Exchange:
    """One request with its limits and secrets, which the client fills in with what was sent and received."""

    url: Url
    settings: HttpSettings
    headers: dict[str, str]
    addresses: Sequence[str]  # These are the server's or the proxy's, and have passed the SSRF guard.
    response: Response
    # This is called after every read, and returns the seconds to pause to stay within the bandwidth.
    on_bytes: Callable[[int], float] = lambda _: 0.0
    read_size: int = _READ_SIZE
    # These apply as well as the template's limits of the same names.
    max_size: float = math.inf
    max_stream_size: float = math.inf
    # These are never recorded. Over a connection that `trust` objects to, the stand-ins are sent in their place.
    secret_headers: Mapping[str, str] = field(default_factory=dict)
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    trust: Trust = field(default_factory=Trust)
    body: bytes | None = None  # A login form's body is posted, and is a secret too.
    has_secret_url: bool = False  # This is true of a login form that is sent by GET.
    method: str = "GET"
    upload: bytes | None = None  # This body is recorded. Its Content-Type is among the headers.
    ftp_login: tuple[str, str] | None = field(default=None, repr=False)  # The pair is a user name and a password.

    request: bytes = b""  # This is the request as the server gets it, without any secrets.
    conversation: Sequence[bytes] = ()  # FTP's commands and replies are kept, except those of a secret login.
    objection: Flaw | None = None  # This says why the connection was not trusted with secrets.
    peer: str | None = None  # This is the server's IP address, which is unknown through a proxy.
    began: float = field(default_factory=time.time)
    seconds: float = 0.0  # This leaves out pauses for bandwidth, and the event loop's lag.
    unread_for: float = 0.0  # The response had ended at least this many seconds before it was read to its end.
    gave_up: bool = False  # One of our limits cut the response, so another try would end the same way.

    @property
    def is_a_secret(self) -> bool:
        return self.body is not None or self.has_secret_url

    @property
    def has_secrets(self) -> bool:
        return bool(self.secret_headers) or self.is_a_secret

    @property
    def unrecorded_headers(self) -> Mapping[str, str]:
        """The secret headers, or their stand-ins if the connection may not carry a secret."""
        return self.stand_ins if self.objection else self.secret_headers

    def receive(self, connection: socket, reused: bool) -> None:
        """Read the response to its end, or to the first limit that it meets."""
        response, limits = self.response, self.settings
        speed = _SpeedCheck(limits, response, self.url)
        self.read_size = min(self.read_size, max(limits.max_size, 512))
        read_at = time.monotonic()
        while not response.complete:
            try:
                data = self._read(connection, limits)
            except TimeoutError:
                response.cut("time")
                break
            except OSError:
                # A reset may have destroyed bytes in flight, so even an unframed body is not known to be whole.
                response.cut("disconnect")
                response.truncated = response.truncated or "disconnect"
                break
            if not data:
                response.cut("disconnect")
                break
            try:
                response.feed(data)
            except HeadTooLarge:
                cause = f"over {MAX_HEAD // 1024} KiB of headers"
                raise FetchError(Status.CONNECTION_LOST, cause, FailureKind.FINAL) from None
            if reused and response.status and not response.head:
                raise FetchError(Status.CONNECTION_LOST, "the previous response ran past its length", FailureKind.STALE)
            # Lag has delayed the response only at its end, or if a full receive buffer made the server wait.
            was_held_up = response.complete or len(data) >= _BACKLOG
            unread = lag.seconds_unread(connection, time.monotonic() - read_at) if was_held_up else 0.0
            pause = self.on_bytes(len(data))
            read_at = time.monotonic() + pause
            # A fast server never makes recv wait, and would starve every other fetch.
            if pause or speed.received > _READ_SIZE:
                gevent.sleep(pause)
            self.seconds -= pause + unread
            if response.complete:
                self.unread_for = max(unread - lag.MARGIN, 0.0)
            else:
                self._enforce(limits, speed.is_too_slow(len(data), pause + unread))
        if not response.status:
            raise self._no_answer(limits, reused and not speed.received)

    def _read(self, connection: socket, limits: HttpSettings) -> bytes:
        if self.url.scheme != "https":
            return connection.recv(self.read_size)
        # TLS gives out only whole records, and each byte of one that drips would start the socket's timeout anew.
        with gevent.Timeout(2 * limits.timeout, TimeoutError):
            return connection.recv(self.read_size)

    def _enforce(self, limits: HttpSettings, too_slow: bool) -> None:
        response = self.response
        max_size = min(limits.max_size, self.max_size)
        if not response.declared_size:
            max_size = min(max_size, limits.max_stream_size, self.max_stream_size)
        too_large = response.block.size >= max_size and response.status != 0
        if too_large or too_slow:
            self.gave_up = True
            response.cut("length" if too_large else "time")

    def _no_answer(self, limits: HttpSettings, idle_before: bool) -> FetchError:
        if self.gave_up:
            return FetchError(Status.TIMEOUT, "the headers came too slowly", FailureKind.FINAL)
        if self.response.truncated == "time":
            return FetchError(Status.TIMEOUT, f"no answer in {limits.timeout:g} s")
        kind = FailureKind.STALE if idle_before else FailureKind.RETRY
        return FetchError(Status.CONNECTION_LOST, "the server hung up without answering", kind)


class _SpeedCheck:
    """Enforces `min_speed` and `max_time` against servers that drip, since a socket's timeout bounds only one read."""

    def __init__(self, limits: HttpSettings, response: Response, url: Url) -> None:
        self.received = 0
        self._limits, self._response, self._url = limits, response, url
        self._judged_at = time.monotonic() + transfers.STREAM_TIME
        self._began = self._window_began = time.monotonic()
        self._before_window = 0

    def is_too_slow(self, size: int, paused: float) -> bool:
        self._began += paused
        self._window_began += paused
        now = time.monotonic()
        if not self.received:
            self._window_began = now
        self.received += size
        window = now - self._window_began
        if window >= 2 * self._limits.timeout:
            if self.received - self._before_window < self._limits.min_speed * window:
                return True
            self._window_began, self._before_window = now, self.received
        if self._limits.max_time is not None:
            return now - self._began >= self._limits.max_time
        return now >= self._judged_at and self._is_endless(now - self._began)

    def _is_endless(self, seconds: float) -> bool:
        response, headers = self._response, dict(self._response.headers)
        kind = media_type(response.header("content-type"))
        if kind in ("application/octet-stream", "unknown"):
            kind = type_by_name(self._url.target)
        # Our own pauses for bandwidth count only against what is surely a stream.
        if seconds < transfers.STREAM_TIME and (response.declared_size or not transfers.is_live(headers, kind)):
            return False
        return transfers.is_endless(headers, kind, response.declared_size, self.received, max(seconds, 0.001))

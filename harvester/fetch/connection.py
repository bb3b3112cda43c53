"""A urllib3 connection that goes only to vetted addresses, sends the URL unchanged, and records the wire."""

from __future__ import annotations

import contextlib
import queue
import socket
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import gevent.socket
import urllib3
from urllib3.connection import HTTPConnection

from harvester.fetch import lag, tls
from harvester.fetch.exchange import Exchange, FailureKind, FetchError, Untrusted
from harvester.fetch.spool import Spool
from harvester.fetch.wire import HeadTooLarge, Response
from harvester.policy.privacy.trust import Flaw
from harvester.urls.proxies import Proxy
from harvester.urls.statuses import Status

# requests has no way to hand a value to the connection that serves a request. Each greenlet has its own.
CURRENT: ContextVar[Exchange] = ContextVar("exchange")


@dataclass
class PoolSettings:
    """What the connections of one pool have in common."""

    proxy: Proxy | None
    flaw: Flaw | None = None  # This says why the latest connection failed the strict TLS handshake, if it did.


class RecordingConnection(HTTPConnection):
    """Serves the exchange in `CURRENT`. If strict TLS fails it falls back to lenient TLS, and notes the flaw."""

    def __init__(self, *args: Any, shared: PoolSettings, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._shared = shared
        self._peer: str | None = None
        self._reused = False
        self._flaw: Flaw | None = None

    def connect(self) -> None:
        exchange, shared = CURRENT.get(), self._shared
        self._flaw = None
        self.open(exchange, exchange.addresses, exchange.url.port)
        if exchange.url.scheme != "https":
            return
        name = exchange.url.host.strip("[]").removesuffix(".")
        try:
            # Before a secret is withheld the strict handshake is tried again, since the server may have been mended.
            would_withhold = exchange.has_secrets and exchange.trust.objection(exchange.url, shared.flaw)
            note = shared.flaw.note if shared.flaw and not would_withhold else self._try_strictly(exchange, name)
            if note:
                self._flaw = Flaw(note, tls.fingerprint(self._handshake(tls.lenient_context(), name)))
            shared.flaw = self._flaw
        except (OSError, ValueError) as error:
            cause = getattr(error, "reason", None) or cause_of(error)
            raise FetchError(Status.CONNECT_FAILED, f"the TLS handshake failed: {cause}") from None

    def _try_strictly(self, exchange: Exchange, name: str, may_repeat: bool = True) -> str | None:
        """Try the strict handshake. If it fails, reconnect and return a note of the reason."""
        try:
            self._handshake(tls.strict_context(), name)
        except (ssl.SSLError, ConnectionError) as error:
            self.close()
            self.open(exchange, exchange.addresses, exchange.url.port)
            # Old servers hang up on a handshake that they do not understand, but a busy one may do so just once.
            if may_repeat and isinstance(error, ConnectionError | ssl.SSLEOFError):
                return self._try_strictly(exchange, name, may_repeat=False)
            return tls.note_for(error)
        return None

    def send_request(self, headers: Mapping[str, str]) -> None:
        exchange, proxy = CURRENT.get(), self._shared.proxy
        if self._flaw and exchange.has_secrets and exchange.trust.objection(exchange.url, self._flaw):
            self.close()
        self._reused = self.sock is not None
        if not self._reused:
            self.connect()
        # The connection that carries the bytes decides whether secrets may go, so no caller can forget to check.
        exchange.objection = exchange.trust.objection(exchange.url, self._flaw)
        if exchange.objection and exchange.is_a_secret:
            raise Untrusted(exchange.objection, exchange.url)
        method = exchange.method if exchange.body is None else "POST"
        fields, target, upload = _lines(headers), exchange.url.target, exchange.upload or b""
        if exchange.upload is not None:
            fields += f"Content-Length: {len(upload)}\r\n"
        exchange.request = f"{method} {target} HTTP/1.1\r\n{fields}\r\n".encode("latin-1") + upload
        exchange.response.is_to_head = method == "HEAD"
        if exchange.unrecorded_headers:
            fields += _lines(exchange.unrecorded_headers)
        if exchange.body is not None:
            fields += f"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {len(exchange.body)}\r\n"
        if proxy and exchange.url.scheme == "http":
            target, fields = exchange.url.without_route, fields + _login(proxy)
        sent = f"{method} {target} HTTP/1.1\r\n{fields}\r\n".encode("latin-1", "replace") + (exchange.body or upload)
        self.sock.settimeout(exchange.settings.timeout)
        try:
            self.sock.sendall(sent)
        except OSError as error:
            kind = FailureKind.STALE if self._reused else FailureKind.RETRY
            raise FetchError(Status.CONNECTION_LOST, cause_of(error), kind) from None

    def record_response(self) -> None:
        exchange, shared = CURRENT.get(), self._shared
        exchange.peer = None if shared.proxy else self._peer
        exchange.receive(self.sock, self._reused)
        response = exchange.response
        if shared.proxy and response.status == 407 and exchange.url.scheme == "http":
            raise _login_refused(shared.proxy)
        if self._flaw:
            response.notes.append(self._flaw.note)
        if not response.keep_alive:
            self.close()

    def _handshake(self, context: ssl.SSLContext, name: str) -> ssl.SSLSocket:
        self.sock = secured = context.wrap_socket(self.sock, server_hostname=name, do_handshake_on_connect=False)
        with gevent.Timeout(CURRENT.get().settings.timeout, TimeoutError("timed out")), self._discounting_lag():
            secured.do_handshake()
        return secured

    @contextlib.contextmanager
    def _discounting_lag(self) -> Iterator[None]:
        """Subtract from the response time the seconds for which the server's last data in the block lay unread."""
        began = time.monotonic()
        yield
        CURRENT.get().seconds -= lag.seconds_unread(self.sock, time.monotonic() - began)

    def open(self, exchange: Exchange, addresses: Sequence[str], port: int) -> None:
        """Connect to this port of the server. With a proxy, the addresses are the proxy's."""
        proxy = self._shared.proxy
        try:
            self._dial(addresses, proxy.url.port if proxy else port)
        except OSError as error:
            if proxy:
                cause = f"cannot connect to the proxy {proxy.url.origin}: {cause_of(error)}"
                raise FetchError(Status.CONNECT_FAILED, cause, FailureKind.PROXY_DOWN) from None
            raise FetchError(Status.CONNECT_FAILED, f"cannot connect: {cause_of(error)}") from None
        if proxy and exchange.url.scheme != "http":
            self._ask_for_tunnel(f"{exchange.url.host}:{port}", proxy)

    def _dial(self, addresses: Sequence[str], port: int) -> None:
        for number, address in enumerate(addresses, start=1):
            try:
                self.sock = gevent.socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
                self.sock.settimeout(CURRENT.get().settings.timeout)
                self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._discounting_lag():
                    self.sock.connect((address, port))
            except OSError:
                self.close()
                if number == len(addresses):
                    raise
            else:
                self._peer = address
                return

    def _ask_for_tunnel(self, authority: str, proxy: Proxy) -> None:
        answer = Response(Spool(Path()))  # A head alone is never spooled to disk.
        try:
            with gevent.Timeout(CURRENT.get().settings.timeout, TimeoutError("timed out")):
                self.sock.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{_login(proxy)}\r\n".encode())
                while not answer.status and (data := self.sock.recv(1)):  # Reading more would take the tunnel's bytes.
                    answer.feed(data)
        except (OSError, HeadTooLarge) as error:
            raise FetchError(Status.CONNECT_FAILED, f"the proxy opened no tunnel: {cause_of(error)}") from None
        if answer.status == 407:
            raise _login_refused(proxy)
        if answer.status // 100 != 2 or not answer.head:
            raise FetchError(Status.CONNECT_FAILED, f"the proxy opened no tunnel (status {answer.status})")


class _Stack:
    """Does the work of urllib3's LifoQueue without its locks, since a pool serves one thread and never waits."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._connections: list[HTTPConnection] = []

    def get(self, **_: Any) -> HTTPConnection:
        if not self._connections:
            raise queue.Empty
        return self._connections.pop()

    def put(self, connection: HTTPConnection | None, **_: Any) -> None:
        if connection and len(self._connections) < self._size:
            self._connections.append(connection)
        elif connection:
            connection.close()


class RecordingPool(urllib3.HTTPConnectionPool):
    """Keeps idle connections, and drops those that the server has closed."""

    ConnectionCls = RecordingConnection
    QueueCls = _Stack  # type: ignore[assignment]

    def urlopen(self, method: str, url: str, *, headers: Mapping[str, str], **_: Any) -> None:  # type: ignore[override]
        """Serve the exchange in `CURRENT`.

        urllib3's own method would rewrite the URL, and prepare retries, timeouts and a response that nobody uses.
        """
        connection = cast(RecordingConnection, self._get_conn())
        try:
            connection.send_request(headers)
            connection.record_response()
        except BaseException:
            connection.close()
            raise
        finally:
            self._put_conn(connection)


def _lines(headers: Mapping[str, object]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in headers.items()])


def _login(proxy: Proxy) -> str:
    return f"Proxy-Authorization: {proxy.authorization}\r\n" if proxy.authorization else ""


def _login_refused(proxy: Proxy) -> FetchError:
    wants = "refused the user name and password" if proxy.authorization else "wants a user name and password"
    return FetchError(Status.CONNECT_FAILED, f"the proxy {proxy.url.origin} {wants}", FailureKind.PROXY_LOGIN)


def cause_of(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error) or type(error).__name__).lower()

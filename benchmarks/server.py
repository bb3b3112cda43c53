"""An HTTP server on loopback, in a process of its own. It is also a proxy that answers for every name."""

from __future__ import annotations

import asyncio
import multiprocessing
import socket
import ssl
import time
from multiprocessing.connection import Connection
from typing import NamedTuple, Self, cast

from benchmarks.sites import Site


class Hit(NamedTuple):
    url: str
    found: bool
    asked_at: float
    answered_at: float


class Server:
    """Each of its `hosts` addresses is a domain of its own to a crawler."""

    def __init__(self, site: Site, hosts: int = 1, latency: float = 0.0, tls: ssl.SSLContext | None = None) -> None:
        self.site, self.latency, self.tls = site, latency, tls
        self.log: list[Hit] = []  # in the server's process
        self._listeners = [socket.create_server((address, 0), backlog=2048) for address in addresses(hosts)]
        scheme = "https" if tls else "http"
        self.origins = ["{}://{}:{}".format(scheme, *listener.getsockname()) for listener in self._listeners]

    def __enter__(self) -> Self:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=(theirs,), daemon=True)
        self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        for listener in self._listeners:
            listener.close()

    def hits(self) -> list[Hit]:
        """The requests answered since the last call."""
        self._pipe.send(None)
        return cast(list[Hit], self._pipe.recv())

    def _run(self, pipe: Connection) -> None:
        def hand_over() -> None:
            pipe.recv()
            pipe.send(self.log)
            self.log.clear()

        loop = asyncio.new_event_loop()
        loop.add_reader(pipe, hand_over)
        for listener in self._listeners:
            loop.run_until_complete(loop.create_server(lambda: _Talk(self), sock=listener, backlog=2048, ssl=self.tls))
        loop.run_forever()


def addresses(count: int) -> list[str]:
    return [f"127.9.{number // 200}.{number % 200 + 1}" for number in range(count)]


class _Talk(asyncio.Protocol):
    def __init__(self, server: Server) -> None:
        self._server, self._unread = server, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        *heads, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for head in heads:
            if self._server.latency:
                asyncio.get_running_loop().call_later(self._server.latency, self._answer, head, time.monotonic())
            else:
                self._answer(head, time.monotonic())

    def _answer(self, head: bytes, asked_at: float) -> None:
        method, url, rest = head.decode("latin-1").split(" ", 2)
        if method not in ("GET", "HEAD"):  # a tunnel, to one of the sites that real pages link to
            self._transport.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            self._transport.close()
            return
        if url.startswith("/"):
            host = rest.lower().partition("\nhost:")[2].split()[0]
            url = f"{'https' if self._server.tls else 'http'}://{host}{url}"
        host, _, path = url.partition("://")[2].partition("/")
        try:
            found = self._server.site(host, f"/{path}")
            status = "200 OK" if found else "404 Not Found"
        except ConnectionError:  # a dead host, as a proxy reports it
            found, status = None, "502 Bad Gateway"
        kind, body = found or ("text/plain", b"")
        # A client that has hung up counts its delay from then, and not from an answer that it never got.
        ended_at = asked_at if self._transport.is_closing() else time.monotonic()
        self._server.log.append(Hit(url, bool(found), asked_at, ended_at))
        fields = f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\nConnection: keep-alive"
        self._transport.write(f"HTTP/1.1 {status}\r\n{fields}\r\n\r\n".encode() + (body if method == "GET" else b""))

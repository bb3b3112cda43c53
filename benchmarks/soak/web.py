"""The sites of the soak, the harvests that share them, and the proxy between the two."""

from __future__ import annotations

import asyncio
import contextlib
import json
import multiprocessing
import socket
import time
from multiprocessing.process import BaseProcess
from urllib.parse import urlsplit

from benchmarks import sites
from benchmarks.server import Server

SLOW_SITE = "slow.test"
OWN_SITES = {"north": "north.test", "south": "south.test", "west": "west.test"}  # Each is in one harvest alone.
HARVESTS = {
    "north": ["north.test", "all.test", "a.test", "b.test", "c.test", "d.test", SLOW_SITE],
    "south": ["south.test", "all.test", "c.test", "d.test", "e.test", "f.test", SLOW_SITE],
    "west": ["west.test", "all.test", "e.test", "f.test", "a.test", "b.test"],
}
HOSTS = sorted({host for hosts in HARVESTS.values() for host in hosts})
WELL, UNREACHABLE, EMPTY = range(3)  # An empty site answers 404 to everything, as when its disk is not mounted.

_LATENCY = 0.1  # Many faults should find a request in flight.
_FILLERS = sites.short_pages()


def delay_of(host: str) -> int:
    return 3 if host == SLOW_SITE else 1


def size_of(host: str) -> int:
    return 5 if host == SLOW_SITE else 40 if host in OWN_SITES.values() else 15


def urls_of(harvest: str) -> list[str]:
    return [f"http://{host}/{number}" for host in HARVESTS[harvest] for number in range(size_of(host))]


def page(host: str, path: str) -> tuple[str, bytes] | None:
    """Every page has only one link that leads to it from above, so a page that is lost takes others with it."""
    return sites.tree(size_of(host), 3, _FILLERS)(host, path)


def harvest_file(name: str, proxy: str) -> str:
    """A harvest that runs again as soon as it has ended. Its files are small, so that they are stored all the time."""
    return f"""
        name = "{name}"
        seeds = {json.dumps([f"http://{host}/0" for host in HARVESTS[name]])}
        schedule.every = "10s"
        [options]
        proxy = "{proxy}"
        delay = 1
        set.extract.favicon = false
        time_limit = "1d"
        set.politeness.domains."{SLOW_SITE}".delay = {delay_of(SLOW_SITE)}
        set.http.contact = "soak@library.test"
        set.warc.max_size = "40kB"
    """


class Sites(Server):
    """Odd pages differ each time. Even ones never do, and so become revisits."""

    def __init__(self) -> None:
        self._states = multiprocessing.RawArray("b", len(HOSTS))  # The server's process shares these.
        super().__init__(self._answer, latency=_LATENCY)

    def set_state(self, host: str, state: int) -> None:
        self._states[HOSTS.index(host)] = state

    def _answer(self, host: str, path: str) -> tuple[str, bytes] | None:
        state = self._states[HOSTS.index(host)]
        if state == UNREACHABLE:
            raise ConnectionError
        found = page(host, path) if state == WELL else None
        if found and int(path[1:]) % 2:
            return found[0], found[1] + f"<p>{time.monotonic()}</p>".encode()
        return found


class Proxy:
    """Passes connections on to the server. It has a process of its own, so that the server's log survives its death."""

    def __init__(self, server: Server) -> None:
        self._server = urlsplit(server.origins[0])
        self._address = ("127.9.200.1", 0)
        self._process: BaseProcess | None = None

    @property
    def url(self) -> str:
        return "http://{}:{}".format(*self._address)

    def start(self) -> None:
        with socket.create_server(self._address) as listener:
            self._address = listener.getsockname()
            context = multiprocessing.get_context("fork")
            self._process = context.Process(target=lambda: asyncio.run(self._serve(listener)), daemon=True)
            self._process.start()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()

    async def _serve(self, listener: socket.socket) -> None:
        await (await asyncio.start_server(self._relay, sock=listener)).serve_forever()

    async def _relay(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await asyncio.open_connection(self._server.hostname, self._server.port)
        await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            writer.write(data)

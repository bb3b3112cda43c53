"""One request to pywb. http.client will not do: it refuses more than 100 headers, and stops at a malformed one."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Generator, Iterator, Mapping
from typing import IO, NamedTuple

from harvester.archive.reader import DiscardingSpool
from harvester.errors import HarvesterError
from harvester.fetch.wire import MAX_HEAD, ChunkState, Dechunker, HeadTooLarge, Response

_PIECE = 256 * 1024
_SOCKET_TIMEOUT = 300.0


class Relayed(NamedTuple):
    status: int
    headers: list[tuple[str, str]]  # The names are in lower case.
    body: Generator[bytes, None, None]  # Closing this closes the connection.


def ask(port: int, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Relayed:
    fields = {**headers, "Connection": "close"} | ({"Content-Length": str(len(body))} if body else {})
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    response = Response(DiscardingSpool())
    response.is_to_head = method == "HEAD"
    pieces = _exchange(port, f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1") + body, response)
    next(pieces)
    # The length is given once, and only if the body is held to it.
    kept = [(name, value) for name, value in response.headers if name != "content-length"]
    stated = response.header("content-length") or ""
    size = stated if method == "HEAD" and stated.isascii() and stated.isdigit() else _size(response)
    return Relayed(response.status, kept if size is None else [*kept, ("content-length", str(size))], pieces)


def _exchange(port: int, request: bytes, response: Response) -> Generator[bytes, None, None]:
    """Yield nothing once the head is in `response`, and then the body."""
    with _failures(), socket.create_connection(("127.0.0.1", port), _SOCKET_TIMEOUT) as connection:
        connection.sendall(request)
        with connection.makefile("rb") as stream:
            while not response.status:
                if not (line := stream.readline(MAX_HEAD)):
                    raise HarvesterError("pywb closed the connection without an answer")
                response.feed(line)
            yield b""
            if not response.complete:
                yield from _dechunked(stream) if response.chunked else _plain(stream, _size(response))


def _size(response: Response) -> int | None:
    return None if response.complete or response.chunked else response.declared_size


def _plain(stream: IO[bytes], left: int | None) -> Iterator[bytes]:
    while piece := stream.read(_PIECE if left is None else min(left, _PIECE)):
        left = left and left - len(piece)
        yield piece
    if left:
        raise HarvesterError("pywb's answer was cut short")


def _dechunked(stream: IO[bytes]) -> Iterator[bytes]:
    dechunker = Dechunker()
    while piece := stream.read(_PIECE):
        yield dechunker.feed(piece)[0]
    if dechunker.state != ChunkState.DONE:
        raise HarvesterError("pywb's answer was cut short")


@contextlib.contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except (OSError, HeadTooLarge) as error:
        raise HarvesterError(f"pywb's answer cannot be read: {error!r}") from None

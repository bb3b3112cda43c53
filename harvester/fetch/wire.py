"""The HTTP recorder: takes bytes as they come off the wire, keeps them, and works out what they mean.

It does no I/O of its own. It stands in for http.client's parser, which raises on, or silently drops, much that
real servers send, and which hides the framing that an archive must keep.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import Literal

from harvester.extract.decoding import codings
from harvester.fetch.spool import Spool

Truncation = Literal["length", "time", "disconnect", "unspecified"]

MAX_HEAD = 256 * 1024
_MAX_CHUNK_LINE = 8 * 1024
_BLANKS = " \t\r"  # Plain str.strip would also take 0x85 and 0xA0, which are parts of UTF-8 letters.
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP/(\S*)[ \t]+([1-9]\d\d)(?!\d)", re.I)
# Before the status line may come white space and byte order marks, and then up to four bytes of anything, which is
# what Chromium allows.
_PADDING = re.compile(rb"(?:[\s\0]|\xef\xbb\xbf){0,1000}")
_PROTOCOL = re.compile(rb"HTTP/", re.I)
_STRAY_BYTES = 4
_CHUNK_SIZE = re.compile(rb"[ \t]*([0-9A-Fa-f]{1,16})[ \t]*(?:;|\r?\n)")


class HeadTooLarge(Exception):
    pass


class ChunkState(Enum):
    SIZE = auto()
    DATA = auto()
    DATA_END = auto()
    TRAILER = auto()
    DONE = auto()
    BROKEN = auto()


class Dechunker:
    """Takes the framing off a chunked body. After broken framing, all that follows counts as payload."""

    def __init__(self) -> None:
        self.state = ChunkState.SIZE
        self._left = 0
        self._line = b""

    def feed(self, data: bytes) -> tuple[bytes, int]:
        """Return the payload in `data`, and how many of its bytes belong to this body."""
        payload, at = [], 0
        while at < len(data) and self.state != ChunkState.DONE:
            if self.state == ChunkState.BROKEN:
                payload.append(data[at:])
                at = len(data)
            elif self.state == ChunkState.DATA:
                payload.append(piece := data[at : at + self._left])
                at += len(piece)
                self._left -= len(piece)
                if not self._left:
                    self.state = ChunkState.DATA_END
            else:
                end = data.find(b"\n", at) + 1 or len(data)
                self._line += data[at:end]
                at = end
                if self._line.endswith(b"\n") or len(self._line) > _MAX_CHUNK_LINE:
                    payload.append(self._take_line())
        return b"".join(payload), at

    def end(self) -> bytes:
        """Return what was held back when the body stopped short, if it cannot have been framing."""
        is_payload = self.state == ChunkState.SIZE and self._line.strip(b"0123456789abcdefABCDEF \r")
        return self._take_line() if is_payload else b""

    def _take_line(self) -> bytes:
        line, self._line = self._line, b""
        if len(line) <= _MAX_CHUNK_LINE:
            if self.state == ChunkState.SIZE and (found := _CHUNK_SIZE.match(line)):
                self._left = int(found[1], 16)
                self.state = ChunkState.DATA if self._left else ChunkState.TRAILER
                return b""
            if self.state == ChunkState.TRAILER:
                self.state = ChunkState.TRAILER if line.strip() else ChunkState.DONE
                return b""
            if self.state == ChunkState.DATA_END and not line.strip():
                self.state = ChunkState.SIZE
                return b""
        self.state = ChunkState.BROKEN
        return line


class Response:
    """One response. Feed it until it is `complete`, or `cut` it."""

    is_ftp = False
    is_listing = False  # Only an FTP folder has a listing.

    def __init__(self, spool: Spool) -> None:
        self.block = spool  # This is the response as it came, without any interim 1xx or stray lines before it.
        self.is_to_head = False  # The answer to a HEAD has no body, whatever its headers say.
        self.head = b""
        self.status = 0  # It stays 0 until the head has come.
        self.headers: list[tuple[str, str]] = []  # Names are in lower case, and values are read as Latin-1.
        self.declared_size: int | None = None
        self.payload_size = 0
        self.complete = False
        self.keep_alive = False
        self.truncated: Truncation | None = None
        self.notes: list[str] = []
        self.block_hash = hashlib.sha1(usedforsecurity=False)
        self.payload_hash = hashlib.sha1(usedforsecurity=False)
        self._first_values: dict[str, str] = {}
        self._dechunker: Dechunker | None = None
        self._unparsed = b""
        self._skipped = 0

    @property
    def chunked(self) -> bool:
        return self._dechunker is not None

    @property
    def content_encoding(self) -> str:
        return ",".join(self.header_values("content-encoding"))

    def header(self, name: str) -> str | None:
        return self._first_values.get(name)

    def header_values(self, name: str) -> list[str]:
        return [value for key, value in self.headers if key == name] if name in self._first_values else []

    def payload(self) -> Iterator[bytes]:
        """Yield the body without chunk framing, still content-encoded."""
        pieces = self.block.read(len(self.head))
        if not self.chunked:
            yield from pieces
            return
        dechunker = Dechunker()
        for piece in pieces:
            yield dechunker.feed(piece)[0]
        yield dechunker.end()

    def decoded(self, limit: int) -> codings.Decoded:
        """Return at most `limit` bytes of the body, with its content codings undone."""
        return codings.decode(self.payload(), self.content_encoding, limit)

    def feed(self, data: bytes) -> None:
        if not self.status:
            data = self._feed_head(data)
        if data:
            self._feed_body(data)

    def cut(self, why: Truncation) -> None:
        """End the response where it is. A disconnect is the proper end of a body that has no framing."""
        if not self.status and self._unparsed:
            unparsed, self._unparsed = self._unparsed, b""
            line = _status_line(unparsed)
            if line and line[2][0] != "1":
                self._begin(_without_stray_lines(unparsed))
                self.complete, self.truncated = False, why
            elif _protocol_at(unparsed) is None and not b"HTTP/".startswith(_unpadded(unparsed).upper()):
                self._begin(b"")
                self._feed_body(unparsed)
        if self._dechunker:
            self._count(self._dechunker.end())
            if self._dechunker.state == ChunkState.BROKEN:
                self.notes.append("bad-chunking")
                self.truncated = "unspecified" if why == "disconnect" else why
            elif self._dechunker.state != ChunkState.TRAILER:
                self.truncated = why
        elif self.declared_size is not None or why != "disconnect":
            self.truncated = why
        self.complete, self.keep_alive = True, False

    def _feed_head(self, data: bytes) -> bytes:
        """Return the start of the body, once the head has ended."""
        searched = max(len(self._unparsed) - 2, 0)
        rest = self._unparsed + data
        while True:
            trimmed = rest.lstrip(b"\r\n")  # The previous response may have left a stray line end.
            self._skipped += len(rest) - len(trimmed)
            rest = self._unparsed = trimmed
            start = _protocol_at(rest)
            if start is None and len(_unpadded(rest)) >= _STRAY_BYTES + len(b"HTTP/"):
                self._unparsed = b""
                self._begin(b"")
                return rest
            end = None if start is None else _END_OF_HEAD.search(rest, max(searched, start))
            if self._skipped + (end.end() if end else len(rest)) > MAX_HEAD:
                raise HeadTooLarge
            if not end:
                return b""
            head, rest, searched = rest[: end.end()], rest[end.end() :], 0
            line = _status_line(head)
            if not line or line[2][0] != "1" or line[2] == "101":
                self._unparsed = b""
                self._begin(_without_stray_lines(head))
                return rest
            self._skipped += len(head)

    def _begin(self, head: bytes) -> None:
        self.head = head
        self._keep(head)
        lines = head.decode("latin-1").split("\n")[1:]
        status_line = _status_line(head)
        # Browsers take a missing or senseless status line for 200.
        self.status = int(status_line[2]) if status_line else 200
        if not status_line or not _PROTOCOL.match(head):
            self.notes.append("bad-status-line" if head else "no-http-head")
        self.headers = _fields(lines)
        self._first_values = dict(reversed(self.headers))
        if self.status in (101, 204, 304) or (self.is_to_head and head):
            self.declared_size = 0
        elif ",".join(self.header_values("transfer-encoding")).lower().rstrip(", ").endswith("chunked"):
            self._dechunker = Dechunker()
        else:
            self.declared_size = _agreed_length(self.header_values("content-length"))
        connection = (self.header("connection") or self.header("proxy-connection") or "").lower()
        persistent = (status_line is not None and status_line[1] == "1.1") or "keep-alive" in connection
        self.keep_alive = persistent and "close" not in connection and self.status != 101
        self.complete = self.declared_size == 0

    def _feed_body(self, data: bytes) -> None:
        if self._dechunker:
            payload, used = self._dechunker.feed(data)
            self.complete = self._dechunker.state == ChunkState.DONE
        else:
            payload = data if self.declared_size is None else data[: self.declared_size - self.payload_size]
            used = len(payload)
            self.complete = self.payload_size + used == self.declared_size
        self._count(payload)
        self._keep(data[:used])
        if used < len(data):
            self.keep_alive = False
            if data[used:].strip():
                self.notes.append("excess-bytes")

    def _keep(self, data: bytes) -> None:
        self.block.write(data)
        self.block_hash.update(data)

    def _count(self, payload: bytes) -> None:
        self.payload_size += len(payload)
        self.payload_hash.update(payload)


def _unpadded(data: bytes) -> bytes:
    padding = _PADDING.match(data)
    return data[padding.end() :] if padding else data


def _protocol_at(data: bytes) -> int | None:
    """Find where the status line begins, if the data has one at its start or after a little junk."""
    if data.startswith(b"HTTP/"):
        return 0
    padding = len(data) - len(_unpadded(data))
    found = _PROTOCOL.search(data, padding, padding + _STRAY_BYTES + len(b"HTTP/"))
    return found.start() if found else None


def _status_line(head: bytes) -> re.Match[str] | None:
    start = _protocol_at(head)
    return None if start is None else _STATUS_LINE.match(head[start : start + 100].decode("latin-1"))


def _without_stray_lines(head: bytes) -> bytes:
    """Lines before the status line are no part of the message, and other programs would take them for its end."""
    return head[head.rfind(b"\n", 0, _protocol_at(head) or 0) + 1 :]


def _fields(lines: list[str]) -> list[tuple[str, str]]:
    fields: list[tuple[str, str]] = []
    for line in lines:
        if line.startswith((" ", "\t")) and fields:
            fields[-1] = (fields[-1][0], f"{fields[-1][1]} {line.strip(_BLANKS)}".strip(_BLANKS))
            continue
        name, colon, value = line.partition(":")
        if colon:
            fields.append((name.strip(_BLANKS).lower(), value.strip(_BLANKS)))
    return fields


def _agreed_length(values: list[str]) -> int | None:
    """Return the Content-Length, or None if it is absent, malformed or contradictory: the body then ends at EOF."""
    lengths = {part.strip() for value in values for part in value.split(",")}
    length = lengths.pop() if len(lengths) == 1 else ""
    return int(length) if length.isascii() and length.isdigit() and len(length) < 19 else None

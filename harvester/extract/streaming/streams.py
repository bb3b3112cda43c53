"""Searches data that arrives in pieces, in constant memory. Where the pieces are cut makes no difference."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from zlib_ng import zlib_ng

from harvester.extract.common.collector import Collector
from harvester.extract.decoding import codings

_STEP = 262_144
_INPUT_STEP = 16_384
_LONGEST_MARK = 128


def joined(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join small pieces, so that what is carried from one to the next is not searched over and over."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= _STEP:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


def cut_before(marks: bytes, pieces: Iterable[bytes], longest: int) -> Iterator[bytes]:
    """Yield the same data, cut only before one of the `marks`, unless none comes for `longest` bytes."""
    rest = b""
    for piece in joined(pieces):
        at = max(map(piece.rfind, marks))
        if at >= 0:
            yield rest + piece[:at]
            rest = piece[at:]
        elif len(rest := rest + piece) > longest:
            yield rest
            rest = b""
    yield rest


def matches(pattern: re.Pattern[bytes], pieces: Iterable[bytes], longest: int) -> Iterator[re.Match[bytes]]:
    """Yield the matches of a pattern that spans at most `longest` bytes."""
    data = b""
    for piece in chain(joined(pieces), [b""]):
        data += piece
        settled = end = max(len(data) - longest, 0) if piece else len(data)
        for found in pattern.finditer(data):
            if found.start() >= settled:
                break
            end = max(end, found.end())
            yield found
        data = data[end:]


class Cursor:
    """Reads through a stream by size or up to a mark, whatever pieces it comes in."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = joined(pieces)
        self._data, self._at = b"", 0
        self.has_ended = False

    def read(self, size: int) -> bytes:
        while len(self._data) - self._at < size and self._fill():
            pass
        self._at += len(data := self._data[self._at : self._at + size])
        return data

    def back(self, size: int) -> None:
        """Move back over the end of what `read` has just returned."""
        self._at -= size

    def until(self, mark: re.Pattern[bytes]) -> Iterator[bytes]:
        """Yield what comes before the mark, and pass the mark. With no mark, yield the rest and set `has_ended`."""
        while True:
            found = mark.search(self._data, self._at)
            is_whole = found and found.end() < len(self._data)
            end = found.start() if found else max(len(self._data) - _LONGEST_MARK, self._at)
            piece, self._at = self._data[self._at : end], end
            yield piece
            if is_whole or not self._fill():
                break
        if found:
            self._at = found.end()
        else:
            self.has_ended = True
            yield self.read(_LONGEST_MARK)

    def skip_past(self, mark: re.Pattern[bytes]) -> bool:
        for _ in self.until(mark):
            pass
        return not self.has_ended

    def _fill(self) -> bool:
        if piece := next(self._pieces, b""):
            self._data, self._at = self._data[self._at :] + piece, 0
        return bool(piece)


class Inflater:
    """Opens the compressed parts of one document, which together may come to `extract.max_streamed_size`."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._room = collector, collector.options.max_streamed_size

    def inflate(self, cursor: Cursor, has_header: bool) -> Iterator[bytes]:
        """Inflate the data at the cursor as far as it is sound. The cursor is left no later than its end."""
        if has_header:
            cursor.read(2)  # Without the zlib header, the checksum is ignored. Some writers get it wrong.
        stream = zlib_ng.decompressobj(-15)
        while self._room >= 0 and not stream.eof and (data := cursor.read(_INPUT_STEP)):
            size, output = len(data), b""
            while not stream.eof and (data or len(output) == _STEP):
                try:
                    output = stream.decompress(data, _STEP)
                except zlib_ng.error:  # type: ignore[misc]  # Its stub declares an instance.
                    cursor.back(size)
                    return
                self._collector.clock.check()
                self._room -= len(output)
                if self._room < 0:
                    self._collector.note(codings.CUT)
                    cursor.back(size)
                    return
                data = stream.unconsumed_tail
                yield output
        cursor.back(len(stream.unused_data))

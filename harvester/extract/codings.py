"""Content codings, undone in bounded time and memory however far the data would inflate."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from zlib_ng import zlib_ng

CUT = "links-cut:size"
MAX_LAYERS = 3
TOO_DEEP = "links-cut:depth"
MAX_MEMBERS = 10_000

_INPUT_STEP = 16_384
_OUTPUT_STEP = 262_144
# Room for headers, and for one whole block of a format that gives nothing until it has one.
_SLACK = 262_144
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # a frame, or one to be skipped
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_NAMES = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "x-deflate": "deflate", "br": "br", "zstd": "zstd"}

Inflater = Callable[[Iterator[bytes]], Iterator[bytes]]
Source = Callable[[], Iterable[bytes]]  # gives the same bytes from the start at each call


class _Damaged(Exception):
    """The data is corrupt or ends too soon."""


class _TooMuch(Exception):
    """The data goes on and on without giving much."""


class Replay:
    """Pieces that are fetched only when needed and can be read again from the start."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._rest = iter(pieces)
        self._seen: list[bytes] = []

    def __iter__(self) -> Iterator[bytes]:
        yield from self._seen
        for piece in self._rest:
            self._seen.append(piece)
            yield piece

    def last_time(self) -> Iterator[bytes]:
        """Read from the start without remembering any more."""
        yield from self._seen
        yield from self._rest


def decode(pieces: Iterable[bytes], content_encoding: str, limit: int) -> tuple[bytes, str | None]:
    """At most `limit` bytes of the content, and a note if it was cut, damaged or wrongly labelled.

    The note is CUT, TOO_DEEP or "bad-encoding:NAME". Whatever could be decoded is returned with it.
    """
    labels = _labels(content_encoding) or ["identity"]
    note = TOO_DEEP if len(labels) > MAX_LAYERS else None
    labels = labels[-MAX_LAYERS:]
    while True:
        label = labels.pop()
        content, trouble = _undo(label, Replay(pieces), limit + _SLACK if labels else limit)
        note = trouble if trouble == CUT else note or trouble
        if not labels:
            return content, note
        pieces = [content]


def stream(source: Source, content_encoding: str, limit: int, note: Callable[[str], None]) -> Iterator[bytes]:
    """As `decode`, a piece at a time. A compressed file is opened too, whether or not a label admits to it."""
    labels = _labels(content_encoding)
    for _ in range(MAX_LAYERS):
        label = labels.pop() if labels else "identity"
        start = _take(source(), 256)[0]
        recognised = _recognise(start, label)
        # Text often passes for the start of raw deflate or Brotli, which have no signature.
        if recognised and (_BINARY.search(start) or _inflate(recognised[1], Replay(source()), _INPUT_STEP)[2]):
            source = partial(_layer, *recognised, source, limit, note)
        elif not labels:
            break
    if labels:
        note(TOO_DEEP)
    for piece in source():
        yield piece[:limit]
        limit -= len(piece)
        if limit < 0:
            note(CUT)
            return


def _labels(content_encoding: str) -> list[str]:
    # Servers put all sorts of things here, such as "none" and "utf-8". Like browsers, pass over them.
    return [_NAMES[name] for label in content_encoding.lower().split(",") if (name := label.strip()) in _NAMES]


def _layer(coding: str, inflater: Inflater, source: Source, limit: int, note: Callable[[str], None]) -> Iterator[bytes]:
    """Damage is met as in `_inflate`. The second attempt passes over what the first has given."""
    given, singly_from = 0, sys.maxsize
    for _ in range(2):
        steps, made = _Steps(source(), limit, singly_from), 0
        try:
            for piece in inflater(iter(steps)):
                made += len(piece)
                if made > given:
                    yield piece[given - made :]
                    given = made
        except _TooMuch:
            note(CUT)
            return
        except _Damaged:
            singly_from = steps.fed
        else:
            return
    note(f"bad-encoding:{coding}")


class _Steps:
    """A decompressor's input in small steps, and from some point on in single bytes."""

    def __init__(self, pieces: Iterable[bytes], limit: int, singly_from: int) -> None:
        self._pieces, self._most, self._singly_from = pieces, limit + limit // 8 + _SLACK, singly_from
        self.fed = 0

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            for offset in range(0, len(piece), _INPUT_STEP):
                if self.fed > self._most:
                    raise _TooMuch
                step = piece[offset : offset + _INPUT_STEP]
                self.fed += len(step)
                if self.fed >= self._singly_from:
                    yield from (step[at : at + 1] for at in range(len(step)))
                else:
                    yield step


def _undo(label: str, source: Replay, limit: int) -> tuple[bytes, str | None]:
    start = _take(source, 256)[0]
    bad = f"bad-encoding:{label}"
    if recognised := _recognise(start, label):
        coding, inflater = recognised
        content, cut, whole = _inflate(inflater, source, limit)
        # Text often passes for the start of raw deflate or Brotli, which have no signature.
        if whole or (content and _BINARY.search(start)):
            return content, CUT if cut else None if whole and coding == label else bad
        if _BINARY.search(start):
            return b"", CUT if cut else bad
    content, cut = _take(source.last_time(), limit)
    return content, CUT if cut else bad if content and label != "identity" else None


def _recognise(start: bytes, label: str) -> tuple[str, Inflater] | None:
    """A signature counts for more than the label."""
    if start.startswith(_GZIP_MAGIC):
        return "gzip", partial(_zlib, 31)
    if _ZSTD_MAGIC.match(start):
        return "zstd", _zstd
    if label == "br":
        return "br", _brotli
    if label != "identity" and len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0:
        return "deflate", partial(_zlib, 15)
    return ("deflate", partial(_zlib, -15)) if label == "deflate" else None


def _take(pieces: Iterable[bytes], limit: int) -> tuple[bytes, bool]:
    content = io.BytesIO()
    cut = _fill(content, pieces, limit)
    return content.getvalue(), cut


def _fill(content: io.BytesIO, pieces: Iterable[bytes], limit: int) -> bool:
    """Whether there was more than the limit."""
    for piece in pieces:
        room = limit - content.tell()
        content.write(piece[:room])
        if len(piece) > room:
            return True
    return False


def _inflate(inflater: Inflater, source: Iterable[bytes], limit: int) -> tuple[bytes, bool, bool]:
    """The content, whether a limit cut it, and whether it was sound as far as it was read."""
    # A decompressor that meets damage drops all the output of that call, which may be the whole page.
    # So a second attempt feeds it the failing step a byte at a time.
    singly_from = sys.maxsize
    for sound in (True, False):
        content, steps = io.BytesIO(), _Steps(source, limit, singly_from)
        try:
            cut = _fill(content, inflater(iter(steps)), limit)
        except _TooMuch:
            return content.getvalue(), True, sound
        except _Damaged:
            singly_from = steps.fed
        else:
            return content.getvalue(), cut, sound
    return content.getvalue(), False, False


def _zlib(window_bits: int, steps: Iterator[bytes]) -> Iterator[bytes]:
    data = b""
    for _ in range(MAX_MEMBERS):
        member = zlib_ng.decompressobj(window_bits)
        while True:
            try:
                output = member.decompress(data, _OUTPUT_STEP)
            except zlib_ng.error as error:  # type: ignore[misc]  # its stub declares an instance
                raise _Damaged from error
            yield output
            if member.eof:
                break
            data = member.unconsumed_tail
            if not data and len(output) < _OUTPUT_STEP:
                data = _more(steps)
        data = _following(member.unused_data, steps)
        if data and window_bits < 0:
            raise _Damaged  # with no checksum, an early end may be chance
        if not data.startswith(_GZIP_MAGIC):
            return
    raise _TooMuch


def _zstd(steps: Iterator[bytes]) -> Iterator[bytes]:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    data = b""
    for _ in range(MAX_MEMBERS):
        frame = zstd.ZstdDecompressor()
        while not frame.eof:
            if frame.needs_input and not data:
                data = _more(steps)
            try:
                yield frame.decompress(data, _OUTPUT_STEP)
            except zstd.ZstdError as error:
                raise _Damaged from error
            data = b""
        data = _following(frame.unused_data, steps)
        if not _ZSTD_MAGIC.match(data):
            return
    raise _TooMuch


def _brotli(steps: Iterator[bytes]) -> Iterator[bytes]:
    import brotli

    stream = brotli.Decompressor()
    output = b""
    while not stream.is_finished():
        data = _more(steps) if not output and stream.can_accept_more_data() else b""
        try:
            output = stream.process(data, output_buffer_limit=_OUTPUT_STEP)
        except brotli.error as error:
            raise _Damaged from error
        yield output


def _more(steps: Iterator[bytes]) -> bytes:
    if data := next(steps, b""):
        return data
    raise _Damaged


def _following(data: bytes, steps: Iterator[bytes]) -> bytes:
    """Enough of what comes after a member to tell another member from junk."""
    while len(data) < 4 and (step := next(steps, b"")):
        data += step
    return data

"""Undoes content codings (Content-Encoding) in bounded time and memory, even for a decompression bomb."""

from __future__ import annotations

import copy
import io
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from zlib_ng import zlib_ng

CUT = "links-cut:size"
MAX_LAYERS = 3
TOO_DEEP = "links-cut:depth"
MAX_MEMBERS = 10_000

_INPUT_STEP = 16_384
_OUTPUT_STEP = 262_144
# The input may exceed the limit by this much, for headers and for a block that gives nothing until it is whole.
_SLACK = 262_144
_GZIP, _ZLIB, _RAW_DEFLATE = 31, 15, -15  # These values of zlib's wbits say which header the data has.
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # The second is a skippable frame.
_MAGIC, _MAGIC_BYTES = re.compile(b"%b|%b" % (_GZIP_MAGIC, _ZSTD_MAGIC.pattern)), 4
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_NAMES = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "x-deflate": "deflate", "br": "br", "zstd": "zstd"}

Inflater = Callable[[Iterator[bytes]], Iterator[bytes]]
Source = Callable[[], Iterable[bytes]]  # Each call gives the same bytes from the start.


class Decoded(NamedTuple):
    """Holds whatever could be decoded of a body, with a note if it was cut, damaged or wrongly labelled."""

    content: bytes
    note: str | None = None  # This is CUT, TOO_DEEP or "bad-encoding:NAME".


class _Damaged(Exception):
    """The data is corrupt or ends too soon."""


class _TooMuch(Exception):
    """The data goes on and on without giving much."""


def replayable(pieces: Iterable[bytes]) -> Source:
    """Take pieces from an iterator only when they are needed, and keep them so that they can be read again."""
    return partial(copy.copy, itertools.tee(pieces, 1)[0])


def header_value(headers: Iterable[tuple[str, str]]) -> str:
    """Return the codings that the Content-Encoding headers list, of which there may be several."""
    return ",".join([value for name, value in headers if name.lower() == "content-encoding"])


def decode(pieces: Iterable[bytes], content_encoding: str, limit: int) -> Decoded:
    """Return at most `limit` bytes of the content."""
    notes: list[str] = []
    pieces = iter(pieces)
    first = next(pieces, b"")
    pieces = itertools.chain([first], pieces)
    if not content_encoding and len(first) >= _MAGIC_BYTES and not _MAGIC.match(first):
        decoded = _up_to(limit, pieces, notes.append)
    else:
        decoded = stream(replayable(pieces), content_encoding, limit, notes.append, open_files=False)
    content = io.BytesIO(next(decoded, b""))  # Most bodies are one piece, which is then not copied.
    content.seek(0, io.SEEK_END)
    content.writelines(decoded)
    return Decoded(content.getvalue(), CUT if CUT in notes else next(iter(notes), None))


def stream(
    source: Source, content_encoding: str, limit: int, note: Callable[[str], None], *, open_files: bool
) -> Iterator[bytes]:
    """Yield at most `limit` bytes of the content, and call `note` if it is cut, damaged or wrongly labelled.

    With `open_files`, a compressed file such as sitemap.xml.gz is opened too. Servers label those in every possible
    way, so no label then counts as wrong.
    """
    labels = _labels(content_encoding) or ["identity"]
    if len(labels) > MAX_LAYERS:
        note(TOO_DEEP)
    for _ in range(MAX_LAYERS):
        label = labels.pop() if labels else "identity"
        start = start_of(source())
        coding, inflater = _recognise(start, label)
        # Text often passes for the start of raw deflate or Brotli, which have no signature.
        if inflater and (_BINARY.search(start) or _starts_soundly(inflater, source)):
            source = partial(_inflate, coding, inflater, source, limit, note)
        else:
            coding = "identity"
        if start and coding != label and not open_files:
            note(f"bad-encoding:{label}")
        if not labels and (coding == "identity" or not open_files):
            break
    yield from _up_to(limit, source(), note)


def _up_to(limit: int, pieces: Iterable[bytes], note: Callable[[str], None]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece[:limit]
        limit -= len(piece)
        if limit < 0:
            note(CUT)
            return


def _labels(content_encoding: str) -> list[str]:
    # Servers put all sorts of things here, such as "none" and "utf-8". Browsers ignore those too.
    return [_NAMES[name] for label in content_encoding.lower().split(",") if (name := label.strip()) in _NAMES]


def start_of(pieces: Iterable[bytes], size: int = 256) -> bytes:
    start = b""
    for piece in pieces:
        start += piece[: size - len(start)]
        if len(start) == size:
            break
    return start


def _recognise(start: bytes, label: str) -> tuple[str, Inflater | None]:
    """Return the likely coding and its decompressor. A signature counts for more than the label."""
    if start.startswith(_GZIP_MAGIC):
        return "gzip", partial(_zlib, _GZIP)
    if _ZSTD_MAGIC.match(start):
        return "zstd", _zstd
    if label == "br":
        return "br", _brotli
    has_zlib_header = len(start) > 1 and start[0] & 0x8F == 8 and int.from_bytes(start[:2]) % 31 == 0
    if label != "identity" and has_zlib_header:
        return "deflate", partial(_zlib, _ZLIB)
    return ("deflate", partial(_zlib, _RAW_DEFLATE)) if label == "deflate" else ("identity", None)


def _starts_soundly(inflater: Inflater, source: Source) -> bool:
    try:
        start_of(inflater(iter(_Steps(source(), _INPUT_STEP))), _INPUT_STEP)
    except (_Damaged, _TooMuch):
        return False
    return True


def _inflate(
    coding: str, inflater: Inflater, source: Source, limit: int, note: Callable[[str], None]
) -> Iterator[bytes]:
    """Undo one coding, as far as the data is sound.

    A decompressor that meets damage drops all the output of that call, which may be the whole page. A second attempt
    therefore feeds it the failing step byte by byte, and skips the output that the first attempt has yielded.
    """
    yielded, bytewise_from = 0, sys.maxsize
    for _ in range(2):
        steps, made = _Steps(source(), limit, bytewise_from), 0
        try:
            for piece in inflater(iter(steps)):
                made += len(piece)
                if made > yielded:
                    yield piece[yielded - made :]
                    yielded = made
        except _TooMuch:
            note(CUT)
            return
        except _Damaged:
            bytewise_from = steps.fed
        else:
            return
    note(f"bad-encoding:{coding}")


class _Steps:
    """Feeds a decompressor in small steps, and in single bytes from the step that reaches `bytewise_from`."""

    def __init__(self, pieces: Iterable[bytes], limit: int, bytewise_from: int = sys.maxsize) -> None:
        self._pieces = pieces
        self._max_input = limit + limit // 8 + _SLACK
        self._bytewise_from = bytewise_from
        self.fed = 0

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            for offset in range(0, len(piece), _INPUT_STEP):
                if self.fed > self._max_input:
                    raise _TooMuch
                step = piece[offset : offset + _INPUT_STEP]
                self.fed += len(step)
                if self.fed >= self._bytewise_from:
                    yield from (step[at : at + 1] for at in range(len(step)))
                else:
                    yield step


def _zlib(window_bits: int, steps: Iterator[bytes]) -> Iterator[bytes]:
    data = b""
    for _ in range(MAX_MEMBERS):
        member = zlib_ng.decompressobj(window_bits)
        while True:
            try:
                output = member.decompress(data, _OUTPUT_STEP)
            except zlib_ng.error as error:  # type: ignore[misc]  # Its stub declares an instance.
                raise _Damaged from error
            yield output
            if member.eof:
                break
            data = member.unconsumed_tail
            if not data and len(output) < _OUTPUT_STEP:
                data = _more(steps)
        data = _following(member.unused_data, steps)
        if data and window_bits == _RAW_DEFLATE:
            raise _Damaged  # Raw deflate has no checksum, so an early end may be chance.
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
    """Return enough of what follows a gzip member or a zstd frame to tell another from trailing junk."""
    while len(data) < _MAGIC_BYTES and (step := next(steps, b"")):
        data += step
    return data

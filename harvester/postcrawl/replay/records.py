"""One capture's record, as it is stored or in the form that pywb can play.

A playable record is a whole response. A revisit is joined here with its original, which pywb could not look up if it
is in a harvest that the reader is not given, or in another archive. Stand-ins are made on the way, and kept nowhere.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from harvester.archive import records, strict_reader
from harvester.archive.reader import RecordPlace
from harvester.archive.storage import Damaged, Storage
from harvester.errors import Problem, StorageError
from harvester.fetch.spool import Spool
from harvester.fetch.wire import MAX_HEAD
from harvester.formatting import iso_to_second
from harvester.policy.scope.renditions import WARC_FIELD
from harvester.postcrawl.index.view import ArchiveView
from harvester.postcrawl.records import playable, stand_ins
from harvester_db.archive.entries import Entry

Pieces = Generator[bytes, None, None]

_PIECE = 256 * 1024
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_LENGTH = re.compile(rb"^(content-length:).*\n", re.IGNORECASE | re.MULTILINE)
_CHUNKED = re.compile(rb"^transfer-encoding:.*chunked", re.IGNORECASE | re.MULTILINE)
_FRAMING = (b"content-length:", b"content-encoding:", b"transfer-encoding:")
_KEPT_FIELDS = {name.lower() for name in ("WARC-Type", "WARC-Record-ID", "Content-Type", "WARC-Truncated", WARC_FIELD)}
_NO_PAYLOAD = records.digest_of(b"")


class _Content(NamedTuple):
    fields: dict[str, str]  # The fields are those of the WARC header.
    head: bytes  # This is the HTTP head, and is empty if the record has none.
    body: Iterator[bytes]
    body_size: int


def stored(view: ArchiveView, entry: Entry, length: int) -> Pieces:
    """Yield the first bytes of a record as its file has them, and never any beyond its end."""
    place = _own_place(view, entry)
    yield from bytes_at(place.storage, place.file, place.offset, min(length, entry.length))


def bytes_at(storage: Storage, name: str, offset: int, length: int) -> Pieces:
    with storage.open(name, offset) as stream:
        while length:
            if not (piece := stream.read(min(length, _PIECE))):
                raise StorageError(f"{name} is shorter than when it was sealed", Problem.ARCHIVE_DAMAGED)
            length -= len(piece)
            yield piece


def playable_form(view: ArchiveView, entry: Entry) -> Pieces:
    """Yield an uncompressed WARC record. Whatever must be found has been found by the first piece."""
    with contextlib.ExitStack() as stack:
        content = stack.enter_context(_opened(_own_place(view, entry)))
        if entry.is_revisit and content.head and (300 <= entry.status < 400 or entry.digest == _NO_PAYLOAD):
            # No reader sees the payload, so the original need not be at hand.
            fields = {name: value for name, value in content.fields.items() if name.lower() != "warc-type"}
            head = _framed_as(b"Content-Length: 0", content.head)
            content = _Content(fields | {"WARC-Type": "response"}, head, iter(()), 0)
        elif entry.is_revisit:
            own_head, content = content.head, stack.enter_context(_opened(view.payload_place(entry)))
            if own_head and content.head:
                content = content._replace(head=_framed_as(content.head, own_head))
        fields = {name: value for name, value in content.fields.items() if name.lower() in _KEPT_FIELDS}
        fields |= {"WARC-Target-URI": entry.url, "WARC-Date": iso_to_second(entry.time)}
        head = _with_true_length(content.head, content.body_size)
        fields["Content-Length"] = str(len(head) + content.body_size)
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        yield f"WARC/1.1\r\n{lines}\r\n".encode() + head + next(content.body, b"")
        yield from content.body
        yield b"\r\n\r\n"


def _own_place(view: ArchiveView, entry: Entry) -> RecordPlace:
    return view.payload_place(entry._replace(is_revisit=False))


@contextlib.contextmanager
def _opened(place: RecordPlace) -> Iterator[_Content]:
    """Open a record, or its stand-in if it needs one."""
    scratch = Path(tempfile.gettempdir())
    with place.open() as stream:
        with _reading(place):
            record = next(strict_reader.Records(stream, arc2warc=True))
            block = _Block(record.raw_stream, record.length, place, Spool(scratch))
            response = playable.begun(record, block, scratch, stand_ins.wanted)
            fields = dict(record.rec_headers.headers)
            stand_in = stand_ins.made_for(fields, response, record.rec_type == "revisit")
        if stand_in:
            lines = (line.partition(": ") for line in stand_in.head.decode().split("\r\n")[1:-2])
            yield _split({name: value for name, _, value in lines}, iter(stand_in.block), stand_in.size)
        else:
            yield _split(fields, block.from_start(), record.length)


@contextlib.contextmanager
def _reading(place: RecordPlace) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except Exception as error:  # warcio raises all kinds, Exception itself among them.
        message = f"the record at offset {place.offset} in {place.file} is damaged"
        raise StorageError(message, Problem.ARCHIVE_DAMAGED) from error


class _Block:
    """A record's block, which can be read from its start again once it is known to need no stand-in."""

    def __init__(self, stream: playable.Readable, size: int, place: RecordPlace, seen: Spool) -> None:
        self._stream, self._left, self._place, self._seen = stream, size, place, seen

    def read(self, size: int, /) -> bytes:
        self._seen.write(piece := self._next(size))
        return piece

    def from_start(self) -> Iterator[bytes]:
        yield from self._seen.read()
        while self._left:
            yield self._next(_PIECE)

    def _next(self, size: int) -> bytes:
        with _reading(self._place):
            piece = self._stream.read(size)
            if self._left and not piece:
                raise Damaged(self._place.offset, "it is cut short")
        self._left -= len(piece)
        return piece


def _split(fields: dict[str, str], block: Iterator[bytes], size: int) -> _Content:
    start = b""
    while len(start) <= MAX_HEAD and not _END_OF_HEAD.search(start) and (piece := next(block, None)) is not None:
        start += piece
    is_http = fields.get("WARC-Type") != "resource" and start.startswith(b"HTTP/")
    end = found.end() if is_http and (found := _END_OF_HEAD.search(start)) else 0
    return _Content(fields, start[:end], itertools.chain([start[end:]], block), size - end)


def _with_true_length(head: bytes, body_size: int) -> bytes:
    """A browser would wait for the rest of a truncated body, and then show none of it."""
    return _LENGTH.sub(b"" if _CHUNKED.search(head) else rb"\1 %d\r\n" % body_size, head)


def _framed_as(original: bytes, head: bytes) -> bytes:
    """Give a revisit's head the framing of the body that follows it: the same payload may have come in chunks."""
    own = [line for line in head.splitlines() if line and not line.lower().startswith(_FRAMING)]
    framing = [line for line in original.splitlines() if line.lower().startswith(_FRAMING)]
    return b"\r\n".join([*own, *framing, b"", b""])

"""Reads from the archive what the extractor is to be given."""

from __future__ import annotations

import contextlib
import functools
import io
import tempfile
import zlib
from pathlib import Path
from typing import IO, Any, cast

from harvester.access.gate import Audience, Gate
from harvester.archive.reader import url_of
from harvester.archive.records import DOM
from harvester.archive.storage import Damaged, Storage
from harvester.errors import StorageError
from harvester.extract.decoding import media
from harvester.postcrawl.index.view import payload_place
from harvester.postcrawl.text.payload import MAX_BYTES, Payload, may_be_document
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database

_BLOCK = 256 * 1024
_BLOCKS_KEPT = 16
_START = 2048  # The URL of a record that Harvester wrote begins within so many bytes.


class NoOriginal(StorageError):
    """A revisit's original is in another archive."""


class Records:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._scratch = database, Path(tempfile.gettempdir())
        self._gate, self._blocks = Gate(database, Audience()), _Blocks(storage)

    def close(self) -> None:
        self._blocks.close()

    def rendered(self, entry: Entry, file: str) -> Payload | None:
        """Return the page as a browser left it, which is the record after the capture's own if there is one."""
        from harvester.archive import strict_reader  # Importing warcio is slow, and most calls find all done.

        if not media.may_be_html(entry.media_type or "unknown"):
            return None
        end = entry.offset + entry.length
        # The length of a record that is not compressed may leave out the blank lines after it.
        after = self._blocks.open(file, end).read(_START)
        if not _may_be_dom(after.lstrip(b"\r\n")):
            return None
        stream = self._blocks.open(file, end + len(after) - len(after.lstrip(b"\r\n")))
        with contextlib.suppress(Damaged), strict_reader.reading(stream) as records:
            if (record := next(records, None)) and url_of(record) == DOM + entry.url:
                return Payload(entry.url, record.raw_stream.read(MAX_BYTES), record.content_type, is_rendered=True)
        return None

    def payload(self, entry: Entry) -> Payload | None:
        """Return None if the response's head shows that it is no document."""
        try:
            place = payload_place(self._gate, self._database, cast(Storage, self._blocks), entry)
        except StorageError as error:
            raise NoOriginal(str(error)) from error
        # A revisit may not say what it is, and its original may be a film.
        if not entry.media_type:
            head = place.response(1, self._scratch)
            if not may_be_document(media.media_type(head.header("content-type")), entry.url):
                return None
        response = place.response(MAX_BYTES, self._scratch)
        content_type, is_cut = response.header("content-type") or "", response.block.size >= MAX_BYTES
        return Payload(entry.url, b"".join(response.payload()), content_type, response.content_encoding, is_cut)


def _may_be_dom(start: bytes) -> bool:
    """Few pages were rendered, and this look at a record costs a fraction of parsing its head."""
    with contextlib.suppress(zlib.error):
        start = zlib.decompressobj(wbits=31).decompress(start, _START)
    return DOM.encode() in start


class _Blocks:
    """Opens files as a storage does, through a cache. Records that lie together then take one request to S3."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._stream: IO[bytes] = io.BytesIO()
        self._next: tuple[str, int] | None = None  # The stream stands at this block.
        self.block = functools.lru_cache(_BLOCKS_KEPT)(self._read)

    def open(self, name: str, offset: int) -> IO[bytes]:
        return io.BufferedReader(_CachedFile(self, name, offset))

    def close(self) -> None:
        self._stream.close()

    def _read(self, name: str, number: int) -> bytes:
        is_next, self._next = self._next == (name, number), None
        if not is_next:
            self._stream.close()
            # The byte before is asked for too, since S3 refuses a range that begins at the end of a file.
            self._stream = self._storage.open(name, max(number * _BLOCK - 1, 0))
            self._stream.read(min(number, 1))
        block = self._stream.read(_BLOCK)
        self._next = name, number + 1
        return block


class _CachedFile(io.RawIOBase):
    def __init__(self, blocks: _Blocks, name: str, offset: int) -> None:
        self._blocks, self._name, self._offset = blocks, name, offset

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._offset

    def readinto(self, buffer: Any, /) -> int:
        number, start = divmod(self._offset, _BLOCK)
        piece = self._blocks.block(self._name, number)[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._offset += len(piece)
        return len(piece)

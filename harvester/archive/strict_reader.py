"""warcio's reader, made to stop at the first damage.

Left to itself it prints a zlib error for each block that follows a bad one, and takes a file that is cut within a
record's head or a gzip trailer for a whole one.
"""

from __future__ import annotations

import contextlib
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warcio.archiveiterator import ArchiveIterator
from warcio.bufferedreaders import DecompressingBufferedReader

from harvester.archive.storage import Damaged
from harvester.errors import StorageError

# warcio would print each URL in which it mends a space, control characters and all.
logging.getLogger("warcio").setLevel(logging.ERROR)

ONE_MEMBER = "the file is compressed as a whole, not record by record; decompress it first"

_GZIP_MAGIC = b"\x1f\x8b"
_BLANK_BYTES = {"warc": 4, "arc": 0}
_CUT_SHORT = "it is cut short, or its length is wrong"
_MAX_HEADER = 4 * 1024 * 1024


class _Unzipper(DecompressingBufferedReader):  # type: ignore[misc]
    decompressor: Any
    _is_first_block = True
    header_room = _MAX_HEADER

    def readline(self, length: int | None = None) -> bytes:
        """warcio asks without a length only for the lines between blocks, and would hold any amount of those."""
        if length is not None:
            return bytes(super().readline(length))
        line: bytes = super().readline(self.header_room)
        self.header_room -= len(line)
        if self.header_room <= 0:
            raise ValueError("a record's header has no end")
        return line

    def _decompress(self, data: bytes) -> bytes:
        if self._is_first_block and not data.startswith(_GZIP_MAGIC):
            self.decompressor = None
        self._is_first_block = False
        return self.decompressor.decompress(data) if self.decompressor else data


class Records(ArchiveIterator):  # type: ignore[misc]
    """The records of a WARC or an ARC, with their HTTP heads unparsed."""

    INC_RECORD = ""  # Otherwise warcio would print a warning. It still counts the fault in `err_count`.

    def __init__(self, stream: Any, arc2warc: bool = False) -> None:
        super().__init__(stream, no_record_parse=True, arc2warc=arc2warc)
        self.reader = _Unzipper(self.fh)
        self.record_start: int = self.offset
        self.is_ended = True  # This says whether the last record read had the blank lines that end a record.

    def _next_record(self, next_line: bytes | None) -> Any:
        self.record_start, self.reader.header_room = self.offset, _MAX_HEADER
        try:
            record = super()._next_record(next_line)
        except EOFError:
            if self.fh.tell() > self.offset:
                raise Damaged(self.record_start, _CUT_SHORT) from None
            raise
        if record.length is None:
            raise Damaged(self.record_start, _CUT_SHORT)
        return record

    def _consume_blanklines(self) -> Any:
        next_line, blank_bytes = super()._consume_blanklines()
        unzipper = self.reader.decompressor
        if unzipper and next_line and next_line.startswith((b"WARC/", b"http", b"ftp:", b"dns:")):
            raise Damaged(self.record_start, ONE_MEMBER)
        if self.record.raw_stream.limit > 0 or (unzipper and not unzipper.eof):
            raise Damaged(self.record_start, _CUT_SHORT)
        self.is_ended = blank_bytes >= _BLANK_BYTES[self.record.format]
        return next_line, blank_bytes


@contextlib.contextmanager
def reading(stream: Any, arc2warc: bool = False) -> Iterator[Records]:
    """Raise Damaged for whatever goes wrong within the block, unless it is a StorageError.

    A record is known to be whole once its offset or length has been asked for, or the next one has been read.
    """
    records = Records(stream, arc2warc)
    try:
        yield records
    except (Damaged, StorageError):
        raise
    except zlib.error:
        raise Damaged(records.record_start, "it cannot be decompressed") from None
    except Exception:  # warcio raises all kinds of errors, Exception itself among them.
        raise Damaged(records.record_start, "it is not a WARC or ARC record") from None


def length_of_whole_records(path: Path) -> int:
    """Find where a file that may have a torn tail can be cut. It is 0 for a file in any other format."""
    length = 0
    with path.open("rb") as file, contextlib.suppress(Damaged), reading(file) as records:
        for _ in records:
            records.read_to_end()
            if not records.is_ended:
                break
            length = records.offset
    return length

"""Reading a file through, and checking each record against what it says of itself."""

from __future__ import annotations

import contextlib
import hashlib
import io
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from harvester.archive.reader import DiscardingSpool, holds_payload, response_for
from harvester.archive.records import label
from harvester.fetch.wire import HeadTooLarge
from harvester.urls import FTP

_PIECE = 256 * 1024
_REQUIRED = ("WARC-Record-ID", "WARC-Date", "WARC-Type", "Content-Length")


class CheckedRecord(NamedTuple):
    offset: int
    kind: str
    url: str
    id: str  # An ARC record has no id.
    digest: str  # This is the payload digest. A revisit has the one that it states.
    refers_to: tuple[str, str]  # A revisit names its original's URL and id.
    fault: str | None
    holds_payload: bool
    is_capture: bool  # A row of the database stands for it.


class Summed(io.RawIOBase):
    """A stream that keeps the length and the checksum of what has been read from it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.length, self.sha256, self._stream = 0, hashlib.sha256(), stream

    def read(self, size: int | None = -1) -> bytes:
        data = self._stream.read(_PIECE if size is None or size < 0 else size)
        self.length += len(data)
        self.sha256.update(data)
        return data

    def tell(self) -> int:
        return self.length

    def finish(self) -> str:
        """Read to the end, and return the checksum of it all."""
        while self.read():
            pass
        return self.sha256.hexdigest()


def records(stream: Any) -> Iterator[CheckedRecord]:
    """Check and yield each record of a WARC or an ARC. Raise Damaged or StorageError."""
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    with strict_reader.reading(stream) as reader:
        for record in reader:
            errors, (block, payload) = reader.err_count, _digests(record)
            offset = reader.get_record_offset()
            fault = "is not followed by the blank lines that end a record" if reader.err_count > errors else None
            yield _checked(offset, record, block, payload, fault)


def _digests(record: Any) -> tuple[str, str]:
    response, block = response_for(record, DiscardingSpool()), hashlib.sha1(usedforsecurity=False)
    # An answer in which no HTTP head was found when it was fetched is all payload.
    is_headless = record.format == "warc" and record.content_type == "application/octet-stream"
    is_response = holds_payload(record) and not is_headless
    while piece := record.raw_stream.read(_PIECE):
        block.update(piece)
        if is_response and not response.complete:
            with contextlib.suppress(HeadTooLarge):
                response.feed(piece)
    if is_response and not response.complete:
        response.cut("disconnect")
    payload = block if is_headless else response.payload_hash
    return label(block.digest()), label(payload.digest())


def _checked(offset: int, record: Any, block: str, payload: str, fault: str | None) -> CheckedRecord:
    def get(name: str) -> str:
        return str(record.rec_headers.get_header(name) or "").strip("<>")

    url, kind, stated = get("WARC-Target-URI") or get("uri"), record.rec_type, get("WARC-Payload-Digest")
    digest = stated if kind == "revisit" else block if url.startswith("dns:") else payload
    if record.format == "warc":
        if missing := [name for name in _REQUIRED if not get(name)]:
            fault = f"has no {missing[0]}"
        elif get("WARC-Block-Digest") != block:
            fault = "does not match its block digest"
        elif holds_payload(record) and stated and stated != digest:
            fault = "does not match its payload digest"
    refers_to = (get("WARC-Refers-To-Target-URI"), get("WARC-Refers-To"))
    is_ftp_refusal = kind == "metadata" and url.startswith(FTP) and not get("WARC-Concurrent-To")
    is_capture = holds_payload(record) or kind == "revisit" or is_ftp_refusal
    return CheckedRecord(
        offset, kind, url, get("WARC-Record-ID"), digest, refers_to, fault, holds_payload(record), is_capture
    )

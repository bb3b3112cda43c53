"""Reading captures back, through warcio."""

from __future__ import annotations

from pathlib import Path
from typing import IO, Any, NamedTuple

from harvester.archive.storage import Damaged, FolderStorage, Storage
from harvester.errors import StorageError
from harvester.fetch.ftp_response import FtpResponse
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.urls import FTP, HARVESTED_SCHEMES
from harvester_db.archive.foreign_revisits import NOWHERE
from harvester_db.archive.payloads import Payload

_PIECE = 256 * 1024


class DiscardingSpool(Spool):
    """Counts a response's bytes without keeping them, for a reader that needs only the head and the digests."""

    def __init__(self) -> None:
        super().__init__(Path())

    def write(self, data: bytes) -> None:
        self.size += len(data)


class Resource(Response):
    """A web page or file that another tool has archived without its HTTP head."""

    def __init__(self, spool: Spool, content_type: str | None) -> None:
        super().__init__(spool)
        self.status, self._first_values = 200, {"content-type": content_type} if content_type else {}
        self.headers = [*self._first_values.items()]


def holder(storage: Storage, path: str) -> tuple[Storage, str]:
    """Return where to read a file of the dedup index's imports. Its path is a bare name if the archive has it."""
    return (FolderStorage(Path(path).parent), Path(path).name) if path.startswith("/") else (storage, path)


class RecordPlace(NamedTuple):
    """Where one record can be read."""

    storage: Storage
    file: str
    offset: int

    @classmethod
    def at(cls, storage: Storage, path: str, offset: int) -> RecordPlace:
        """`path` is as `holder` takes it."""
        place, file = holder(storage, path)
        return cls(place, file, offset)

    def open(self) -> IO[bytes]:
        return self.storage.open(self.file, self.offset)

    def response(self, most: float, scratch: Path) -> Response:
        return read_response(self.storage, self.file, self.offset, most, scratch)


def url_of(record: Any) -> str:
    get = record.rec_headers.get_header
    return str(get("WARC-Target-URI") or get("uri") or "").strip("<>")


def holds_payload(record: Any) -> bool:
    """Whether a record is of a kind that a revisit can refer to."""
    return record.rec_type == "response" or (
        record.rec_type == "resource" and url_of(record).startswith(HARVESTED_SCHEMES)
    )


def response_for(record: Any, spool: Spool) -> Response:
    """Return a response to feed a record's block to. An FTP file is all payload, even if it begins as HTTP does."""
    if (url := url_of(record)).startswith(FTP):
        return FtpResponse(spool, url)
    is_resource = record.rec_type == "resource" and holds_payload(record)
    return Resource(spool, record.content_type) if is_resource else Response(spool)


def read_response(storage: Storage, file: str, offset: int, most: float, scratch: Path) -> Response:
    """Read the response record at `offset`, or its first `most` bytes, as if it had just come off the wire."""
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    with storage.open(file, offset) as stream:
        try:
            with strict_reader.reading(stream) as records:
                record = next(records)
                block, response = record.raw_stream, response_for(record, Spool(scratch))
                while response.block.size < most and not response.complete and (piece := block.read(_PIECE)):
                    response.feed(piece)
        except Damaged as error:
            raise StorageError(f"{file} holds no readable record at {offset}") from error
    # Another crawler's record may go on after its response has ended.
    if response.block.size < min(most, record.length) and not response.complete:
        raise StorageError(f"the record at {offset} in {file} is cut short")
    if not response.complete and response.block.size >= record.length:
        response.cut("disconnect")
    return response


def read_payload(storage: Storage, payload: Payload, most: float, scratch: Path) -> Response:
    """Read a capture's payload from its own record or from its original's, which may be in an imported file."""
    if not payload.is_imported:
        return read_response(storage, payload.file, payload.offset, most, scratch)
    if not payload.path:
        indexed = "" if payload.file == NOWHERE else ", of which only an index was imported"
        raise StorageError(f"its payload is in {payload.file}{indexed}")
    return RecordPlace.at(storage, payload.path, payload.offset).response(most, scratch)

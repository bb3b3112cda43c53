"""Reading a WARC or an ARC through for the records that a reader can be given."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from harvester import urls
from harvester.archive.reader import response_for
from harvester.archive.records import DOM, label
from harvester.archive.storage import Damaged
from harvester.errors import Problem, StorageError
from harvester.extract import media_type
from harvester.extract.manifests import narrowing
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.scope.renditions import WARC_FIELD
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.records.inspection import Summed

_KINDS = ("response", "revisit", "resource")
_PIECE = 64 * 1024
_MAX_REQUEST = 16 * 1024 * 1024
_CONTENT_TYPE = re.compile(rb"\ncontent-type:([^\r\n]*)", re.IGNORECASE)

Wanted = Callable[[Response], float]  # Given a response with its head, how many bytes of it to read.


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class PlayableRecord(NamedTuple):
    """A response, a revisit, a file from an FTP server or a screenshot."""

    entry: cdxj.CdxjEntry
    fields: dict[str, str]  # the WARC header
    response: Response  # with its head, if the record has one, and as much of its body as was wanted

    @property
    def is_revisit(self) -> bool:
        return self.entry.media_type == cdxj.REVISIT

    @property
    def media_type(self) -> str:
        """The payload's type, which a revisit's line does not give."""
        return media_type(self.response.header("content-type")) if self.is_revisit else self.entry.media_type


def in_file(stream: Summed, name: str, scratch: Path, wanted: Wanted = lambda _: 0) -> Iterator[PlayableRecord]:
    try:
        yield from _answers(stream, scratch, wanted)
    except Damaged as damage:
        raise StorageError(f"{name} has changed since it was sealed: {damage}", Problem.ARCHIVE_DAMAGED) from None


def _answers(stream: Summed, scratch: Path, wanted: Wanted) -> Iterator[PlayableRecord]:
    """Each answer is held back for one record, because its request follows it and may have another method."""
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    held: PlayableRecord | None = None
    with strict_reader.reading(stream, arc2warc=True) as reader:
        for record in reader:
            url = record.rec_headers.get_header("WARC-Target-URI") or ""
            if held:
                is_its_request = record.rec_type == "request" and url == held.entry.url
                yield _with_request(held, record.raw_stream.read(_MAX_REQUEST)) if is_its_request else held
                held = None
            if (
                record.rec_type in _KINDS
                and url.startswith((*urls.HARVESTED_SCHEMES, "urn:"))
                and not url.startswith(DOM)
            ):
                held = _answer(reader, record, response_for(record, Spool(scratch)), wanted)
    if held:
        yield held


def _answer(reader: Any, record: Any, response: Response, wanted: Wanted) -> PlayableRecord:
    fields = dict(record.rec_headers.headers)
    digest = fields.get("WARC-Payload-Digest")
    if record.rec_type == "resource" and not response.is_ftp:
        kind, digest = media_type(fields.get("Content-Type")), digest or fields.get("WARC-Block-Digest", "-")
    else:
        # An ARC record states no digest, and a revisit finds its original by that. A manifest may need a stand-in.
        if not digest or _is_manifest(record):
            _read(record.raw_stream, response, lambda _: record.length + 1)
        else:
            _read(record.raw_stream, response, wanted)
        kind = cdxj.REVISIT if record.rec_type == "revisit" else media_type(response.header("content-type"))
    offset = reader.get_record_offset()
    entry = cdxj.CdxjEntry(
        url=record.rec_headers.get_header("WARC-Target-URI"),
        time=re.sub(r"\D", "", fields["WARC-Date"])[:14],
        media_type=kind,
        status=str(response.status or 200),
        digest=digest or label(response.payload_hash.digest()),
        offset=offset,
        # The database counts the blank lines that end a record, which warcio omits from a plain file's lengths.
        length=reader.offset - offset,
    )
    return PlayableRecord(entry, fields, response)


def begun(record: Any, block: Readable, scratch: Path, wanted: Wanted) -> Response:
    """Read from the block of one record its head, and as much more as is wanted. A manifest is read whole."""
    response = response_for(record, Spool(scratch))
    if record.rec_type != "resource" or response.is_ftp:
        _read(block, response, (lambda _: record.length + 1) if _is_manifest(record) else wanted)
    return response


def _is_manifest(record: Any) -> bool:
    return bool(record.rec_headers.get_header(WARC_FIELD)) and record.length < narrowing.MAX_SIZE


def _read(block: Readable, response: Response, wanted: Wanted) -> None:
    while not response.complete and (not response.status or response.block.size < wanted(response)):
        if piece := block.read(_PIECE):
            response.feed(piece)
        else:
            response.cut("disconnect")


def _with_request(answer: PlayableRecord, request: bytes) -> PlayableRecord:
    if request.startswith(b"GET "):
        return answer
    head, _, body = request.partition(b"\r\n\r\n")
    method = head.partition(b" ")[0].decode("latin-1")
    found = _CONTENT_TYPE.search(head)
    content_type = found[1].strip().decode("latin-1") if found else ""
    return answer._replace(entry=cdxj.with_request(answer.entry, method, content_type, body))

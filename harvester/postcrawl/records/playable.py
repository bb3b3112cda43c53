"""Reading a WARC or an ARC through for the records that a reader can be given."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from harvester import urls
from harvester.archive.reader import response_for, url_of
from harvester.archive.records import DOM, digest_of, label
from harvester.archive.storage import Damaged, Storage
from harvester.errors import Problem, StorageError
from harvester.extract import media_type
from harvester.extract.manifests import narrowing
from harvester.fetch.spool import Spool
from harvester.fetch.wire import HeadTooLarge, Response
from harvester.formatting import one_line
from harvester.policy.scope.renditions import WARC_FIELD
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.records.inspection import Summed
from harvester_db.archive.foreign_revisits import NO_DIGEST
from harvester_db.model import File

_KINDS = ("response", "revisit", "resource")
_PIECE = 64 * 1024
_MAX_REQUEST = 16 * 1024 * 1024
_CONTENT_TYPE = re.compile(rb"\ncontent-type:([^\r\n]*)", re.IGNORECASE)
_METHOD = re.compile(rb"([A-Z]{1,20}) ")
_EMPTY = digest_of(b"")
_YEARS_START = "00000101000000"  # WARC 1.1 lets a date end after any of its parts.
_NAMES = (
    "Content-Type WARC-Block-Digest WARC-Concurrent-To WARC-Date WARC-Payload-Digest WARC-Profile WARC-Record-ID "
    "WARC-Refers-To WARC-Refers-To-Date WARC-Refers-To-Target-URI WARC-Segment-Number WARC-Target-URI WARC-Truncated"
)
_SPELLINGS = {name.lower(): name for name in _NAMES.split()}

# Given the reader and a record, this returns a context that lasts while the record is read.
Watch = Callable[[Any, Any], contextlib.AbstractContextManager[object]]
Wanted = Callable[[Response], float]  # Given a response with its head, how many bytes of it to read.


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class PlayableRecord(NamedTuple):
    """A response, a revisit, a file from an FTP server or a screenshot."""

    entry: cdxj.CdxjEntry
    fields: dict[str, str]  # The fields are those of the WARC header.
    response: Response  # It has its head, if the record has one, and as much of its body as was wanted.
    is_completed: bool = False  # This revisit's `fields` name its original, though the record itself does not.

    @property
    def is_revisit(self) -> bool:
        return self.entry.media_type == cdxj.REVISIT

    @property
    def record_id(self) -> str:
        return self.fields["WARC-Record-ID"].strip("<>")

    @property
    def media_type(self) -> str:
        """The payload's type, which a revisit's line does not give."""
        return media_type(self.response.header("content-type")) if self.is_revisit else self.entry.media_type


def in_file(stream: Summed, name: str, scratch: Path, wanted: Wanted = lambda _: 0) -> Iterator[PlayableRecord]:
    try:
        yield from answers(stream, scratch, wanted)
    except Damaged as damage:
        raise StorageError(f"{name} has changed since it was sealed: {damage}", Problem.ARCHIVE_DAMAGED) from None


def in_stored_file(storage: Storage, file: File, scratch: Path) -> Iterator[PlayableRecord]:
    """Raise StorageError at the end if the file has changed. Its index may be the best account of what it held."""
    with storage.open(file.name, 0) as stream:
        summed = Summed(stream)
        yield from in_file(summed, file.name, scratch)
        if summed.finish() != file.sha256:
            raise StorageError(f"{file.name} has changed since it was sealed", Problem.ARCHIVE_DAMAGED)


def answers(
    stream: Summed, scratch: Path, wanted: Wanted = lambda _: 0, watch: Watch = lambda *_: contextlib.nullcontext()
) -> Iterator[PlayableRecord]:
    """Yield as `in_file` does, but raise Damaged.

    An answer's request may have another method than GET. Some crawlers write it just before the answer and others just
    after, so each answer is held back for one record.
    """
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    held: PlayableRecord | None = None
    earlier: _Request | None = None
    with strict_reader.reading(stream, arc2warc=True) as reader:
        for record in reader:
            with watch(reader, record):
                request = _Request.of(record) if record.rec_type == "request" else None
                if held and request and request.is_of(held):
                    held, request = _with_request(held, request.block), None
                if held:
                    yield held
                    held = None
                if _is_playable(record):
                    held = _answer(reader, record, response_for(record, Spool(scratch)), wanted)
                    held = _with_request(held, earlier.block) if earlier and earlier.is_of(held) else held
                earlier = request
    if held:
        yield held


def _is_playable(record: Any) -> bool:
    url = url_of(record)
    return record.rec_type in _KINDS and url.startswith((*urls.HARVESTED_SCHEMES, "urn:")) and not url.startswith(DOM)


def href_of(url: str) -> str | None:
    """Return a record's URL as the crawler would spell it, or None if it is no address that a reader could ask for."""
    href = urls.resolve_page(url)
    is_usable = href and href.startswith(urls.HARVESTED_SCHEMES) and len(urls.split(href).host) <= urls.MAX_HOST
    return href if is_usable else None


class _Request(NamedTuple):
    fields: dict[str, str]
    block: bytes

    @classmethod
    def of(cls, record: Any) -> _Request:
        return cls(_fields_of(record), record.raw_stream.read(_MAX_REQUEST))

    def is_of(self, answer: PlayableRecord) -> bool:
        """Go by the URL alone only if neither record names one that it belongs with."""
        if self.fields.get("WARC-Target-URI") != answer.entry.url:
            return False
        own, answers_own = self.fields.get("WARC-Concurrent-To"), answer.fields.get("WARC-Concurrent-To")
        return own in (answers_own, answer.fields["WARC-Record-ID"]) or answers_own == self.fields["WARC-Record-ID"]


def _fields_of(record: Any) -> dict[str, str]:
    """Return the WARC header. Names may be in any case, and WARC 1.0 may have URIs in angle brackets."""
    fields = {_SPELLINGS.get(name.lower(), name): value for name, value in record.rec_headers.headers}
    fields.setdefault("WARC-Record-ID", "<>")
    if record.rec_type == "revisit":  # Only WARC 1.1 has this field, and even there a revisit may omit it.
        target = fields.get("WARC-Refers-To-Target-URI", "").strip("<>").replace(" ", "%20").replace("\0", "%00")
        fields["WARC-Refers-To-Target-URI"] = target or url_of(record)
    return fields


def _answer(reader: Any, record: Any, response: Response, wanted: Wanted) -> PlayableRecord:
    fields = _fields_of(record)
    digest = one_line(fields.get("WARC-Payload-Digest", ""), 200)
    # Heritrix gives a revisit for a 304 no digest, or that of the 304's own empty payload.
    is_not_modified = fields.get("WARC-Profile", "").rstrip(">").endswith("server-not-modified")
    if record.rec_type == "revisit" and (not digest or (is_not_modified and digest == _EMPTY)):
        digest = NO_DIGEST
    if url_of(record).startswith("urn:"):
        kind, digest = media_type(fields.get("Content-Type")), digest or fields.get("WARC-Block-Digest", "-")
    else:
        # An ARC record states no digest, and a revisit finds its original by that. A manifest may need a stand-in.
        if not digest or _is_manifest(record):
            _read(record.raw_stream, response, lambda _: record.length + 1)
        else:
            _read(record.raw_stream, response, wanted)
        kind = cdxj.REVISIT if record.rec_type == "revisit" else media_type(response.header("content-type"))
    offset, digits = reader.get_record_offset(), re.sub(r"\D", "", fields["WARC-Date"])[:14]
    entry = cdxj.CdxjEntry(
        url=record.rec_headers.get_header("WARC-Target-URI"),
        time=digits + _YEARS_START[len(digits) :],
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
            try:
                response.feed(piece)
            except HeadTooLarge:  # Only another crawler can have kept such an answer.
                return
        else:
            response.cut("disconnect")


def _with_request(answer: PlayableRecord, request: bytes) -> PlayableRecord:
    if not (named := _METHOD.match(request)) or (method := named[1].decode()) == "GET":
        return answer
    head, _, body = request.partition(b"\r\n\r\n")
    found = _CONTENT_TYPE.search(head)
    content_type = found[1].strip().decode("latin-1") if found else ""
    return answer._replace(entry=cdxj.with_request(answer.entry, method, content_type, body))

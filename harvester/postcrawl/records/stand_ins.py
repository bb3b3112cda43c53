"""Copies of the records that replay tools cannot play, in a form that they can. An index names them instead.

- Only gzip is decoded by both pywb and ReplayWeb.page, so a response in another content coding is decoded here.
- A response with junk before its status line, or with no sound one, gets the head that a browser took it to have.
- A revisit that holds such a head, or that of a 304, gets an empty block. Readers then take the original's head.
- Another crawler's revisit gets the date and the digest of its original, if it lacks them.
- The listing of an FTP folder becomes a page of links.
- A stream's manifest gets only the archived renditions, where the tools would leave the others in.

A stand-in's index line keeps the digest of the record that it stands for, since revisits find their originals by that.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

from harvester.archive import records
from harvester.archive.reader import Resource
from harvester.archive.records import Record
from harvester.archive.writer import Writer
from harvester.extract.decoding import codings
from harvester.extract.manifests import narrowing
from harvester.fetch.wire import Response
from harvester.policy.scope.renditions import WARC_FIELD, ReplayLimits
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.records.playable import PlayableRecord

MAX_DECODED = 200_000_000
MAX_LISTING = 20_000_000

_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? [1-9]\d\d\b")
_MANIFEST_TYPES = ("application/x-mpegURL", "application/vnd.apple.mpegurl", "application/dash+xml")
DESCRIPTION = "Stand-ins, for replay only, of records that replay tools cannot play as they were archived"


def wanted(response: Response) -> int:
    """Return how many bytes of a response must be read to make its stand-in."""
    if response.is_ftp:
        return MAX_LISTING if response.is_listing else 0
    return MAX_DECODED if _is_unplayable(response) else 0


class StandIns(contextlib.AbstractContextManager["StandIns"]):
    """Writes stand-ins to `path`, which comes to exist only if one was needed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: Writer | None = None

    def line_for(self, answer: PlayableRecord, file_name: str) -> str:
        """Return the index line of the record itself, or else of a stand-in that is written now."""
        record = made_for(answer.fields, answer.response, answer.is_revisit)
        if answer.is_completed and not record:
            record = records.revisit_copy(answer.fields, answer.response.head)
        if not record:
            return cdxj.line(answer.entry, file_name)
        writer = self._writer or self._begin()
        offset = writer.length
        writer.append(record)
        status = "200" if answer.entry.status == "304" else answer.entry.status
        entry = answer.entry._replace(status=status, offset=offset, length=writer.length - offset)
        return cdxj.line(entry, self._path.name)

    def _begin(self) -> Writer:
        # A writer compresses only if its file's name says so.
        self._writer = Writer(self._path.parent, f"{self._path.name}.gz")
        self._writer.append(records.derived_warcinfo(self._path.name, DESCRIPTION))
        return self._writer

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._writer:
            with contextlib.closing(self._writer):
                if not error_type:
                    self._writer.sync()
                    self._writer.path.rename(self._path)


def made_for(fields: Mapping[str, str], response: Response, is_revisit: bool) -> Record | None:
    """Return the stand-in of the record with these WARC header fields, if it needs one."""
    if response.is_ftp:
        return None if is_revisit else _page_of_listing(fields, response)
    if is_revisit:
        return records.revisit_copy(fields) if response.status == 304 or _is_unplayable(response) else None
    if manifest := _narrowed(fields, response):
        return records.plain_copy(fields, response, manifest)
    if not (_is_unplayable(response) and response.complete):
        return None
    if not response.content_encoding:
        return records.plain_copy(fields, response, b"".join(response.payload()))
    content, note = response.decoded(MAX_DECODED)
    if note == codings.CUT or (note and not content and response.payload_size):
        return None
    return records.plain_copy(fields, response, content)


def _page_of_listing(fields: Mapping[str, str], response: Response) -> Record | None:
    from harvester.extract.listings import ftp_folders

    if not (response.is_listing and response.complete):
        return None
    return records.page_copy(fields, ftp_folders.as_page(response.payload(), fields["WARC-Target-URI"]))


def _narrowed(fields: Mapping[str, str], response: Response) -> bytes | None:
    """The tools know a manifest by its exact type, and ReplayWeb.page narrows none that has several periods."""
    limits = ReplayLimits.from_json(fields.get(WARC_FIELD, ""))
    if not limits or not response.complete:
        return None
    content, note = response.decoded(narrowing.MAX_SIZE)
    is_known = (response.header("content-type") or "").partition(";")[0] in _MANIFEST_TYPES
    if note or (is_known and content.count(b"<Period") <= 1):
        return None
    narrowed = narrowing.narrowed(content, limits)
    return narrowed if narrowed != content else None


def _is_unplayable(response: Response) -> bool:
    if not response.status or response.status == 206:  # There is no response, or a range that cannot stand alone.
        return False
    if isinstance(response, Resource):  # Both tools make up its head.
        return False
    # ReplayWeb.page knows each of these by this one spelling.
    is_plain = response.content_encoding in ("", "gzip", "identity")
    is_framed_plainly = not response.chunked or response.header("transfer-encoding") == "chunked"
    return not (is_plain and is_framed_plainly and _STATUS_LINE.match(response.head))

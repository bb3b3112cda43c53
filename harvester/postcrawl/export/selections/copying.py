"""Copying captures from anywhere in the archive into one WARC file, which needs no other.

A capture's record keeps its bytes, and brings its request and its rendered DOM. A revisit stays one only if the file
already has its payload under the same URL, and then refers to that. Otherwise it becomes a whole response, which
tells nothing of its original, since the original may be outside the selection or hidden.
"""

from __future__ import annotations

import itertools
import math
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harvester.archive import records, strict_reader
from harvester.archive.reader import read_response, response_for, url_of
from harvester.archive.records import Record
from harvester.archive.storage import Damaged
from harvester.archive.writer import Writer
from harvester.errors import Problem, StorageError
from harvester.fetch.spool import Spool
from harvester.postcrawl.index.view import ArchiveView
from harvester.urls.hops import Link
from harvester_db.archive.entries import Entry

TABLES = "CREATE TABLE payloads (url, digest, record_id, date, new_digest, PRIMARY KEY (url, digest)) WITHOUT ROWID"

_PIECE = 256 * 1024
_MOST_METADATA = 16_000_000
_OUTLINK = re.compile(r"^outlink: (\S+) ([A-Z]) ?(.*?)\r?$", re.MULTILINE)
_REFERENCE = ("WARC-Refers-To", "WARC-Refers-To-Date", "WARC-Payload-Digest")


class Copier:
    def __init__(self, view: ArchiveView, writer: Writer, known: sqlite3.Connection, scratch: Path) -> None:
        self._view, self._writer, self._known, self._scratch = view, writer, known, scratch
        self.without_original = 0

    def copy(self, entry: Entry) -> list[Link]:
        """Append a capture. Return the links that its crawler noted, if it noted any."""
        file = self._view.file_of(entry)
        try:
            with (
                self._view.storage.open(file.name, entry.offset) as stream,
                strict_reader.reading(stream, True) as reader,
            ):
                own = next(reader)
                if own.rec_type == "revisit":
                    self._copy_revisit(entry, own)
                else:
                    if not own.rec_headers.get_header("WARC-Payload-Digest"):  # The record comes from an ARC.
                        own.rec_headers.add_header("WARC-Payload-Digest", entry.digest)
                    self._append_whole(entry, _copy_of(own))
                reader.read_to_end()  # This raises if the record was cut short, or fails gzip's checksum.
                return self._copy_companions(entry, reader)
        except Damaged:
            cause = f"the record of {entry.url} in {file.name} at offset {entry.offset} is damaged"
            raise StorageError(cause, Problem.ARCHIVE_DAMAGED) from None

    def _copy_revisit(self, entry: Entry, revisit: Any) -> None:
        headers, query = (
            revisit.rec_headers,
            "SELECT record_id, date, new_digest FROM payloads WHERE (url, digest) = (?, ?)",
        )
        if original := self._known.execute(query, (entry.url, entry.digest)).fetchone():
            for field, value in (*zip(_REFERENCE, original, strict=True), ("WARC-Refers-To-Target-URI", entry.url)):
                headers.replace_header(field, value)
            self._writer.append(_copy_of(revisit))
            return
        try:
            place = self._view.payload_place(entry)
        except StorageError:
            self.without_original += 1
            self._writer.append(_copy_of(revisit))
            return
        own = response_for(revisit, Spool(self._scratch))
        own.feed(revisit.raw_stream.read())
        own.cut("disconnect")
        original = read_response(*place, math.inf, self._scratch)
        self._append_whole(entry, records.whole_copy(dict(headers.headers), own, original))

    def _append_whole(self, entry: Entry, record: Record) -> None:
        self._writer.append(record)
        if not entry.request:
            fields = (_field(record, name) for name in ("WARC-Record-ID", "WARC-Date", "WARC-Payload-Digest"))
            self._known.execute(
                "INSERT OR IGNORE INTO payloads VALUES (?, ?, ?, ?, ?)", (entry.url, entry.digest, *fields)
            )

    def _copy_companions(self, entry: Entry, reader: strict_reader.Records) -> list[Link]:
        """Metadata is left behind, since it names pages outside the selection."""

        def is_companion(record: Any) -> bool:
            if record.rec_type == "resource":
                return url_of(record) == records.DOM + entry.url
            return record.rec_type in ("request", "metadata") and url_of(record) == entry.url

        links: list[Link] = []
        for record in itertools.takewhile(is_companion, _while_sound(reader)):
            if record.rec_type == "metadata":
                lines = record.raw_stream.read(_MOST_METADATA).decode(errors="replace")
                links += itertools.starmap(Link, _OUTLINK.findall(lines))
            else:
                self._writer.append(_copy_of(record))
                reader.read_to_end()
        return links


def _while_sound(reader: Iterator[Any]) -> Iterator[Any]:
    """The next record may be another capture's, whose damage is no concern of this one's."""
    try:
        yield from reader
    except StorageError:
        raise
    except Exception:  # warcio raises all kinds.
        return


def _copy_of(record: Any) -> Record:
    return Record("", record.rec_headers.to_bytes(), iter(lambda: record.raw_stream.read(_PIECE), b""), record.length)


def _field(record: Record, name: str) -> str:
    found = re.search(rb"\n%b: *(\S+)" % name.encode(), record.head, re.IGNORECASE)
    return found[1].decode(errors="replace") if found else ""

"""Copying captures from anywhere in the archive into one WARC file, which needs no other.

A capture's record keeps its bytes. A revisit stays one only if the file already has its payload under the same URL,
and then refers to that. Otherwise it becomes a whole response, which tells nothing of its original, since the original
may be outside the selection or hidden. Other records may name or show what is hidden too, so the only one that goes
along is the request of a POST or the like, which replay needs.
"""

from __future__ import annotations

import array
import bisect
import contextlib
import functools
import itertools
import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harvester.archive import records, strict_reader
from harvester.archive.reader import response_for, url_of
from harvester.archive.records import Record
from harvester.archive.storage import Damaged
from harvester.archive.writer import Writer
from harvester.errors import Problem, StorageError
from harvester.fetch.spool import Spool
from harvester.postcrawl.index.view import ArchiveView
from harvester.urls.hops import Link
from harvester_db.archive import entries
from harvester_db.archive.entries import Entry

TABLES = "CREATE TABLE payloads (url, digest, record_id, date, new_digest, PRIMARY KEY (url, digest)) WITHOUT ROWID"

_NOTE_PAYLOAD = "INSERT OR IGNORE INTO payloads VALUES (?, ?, ?, ?, ?)"
_PAYLOAD = "SELECT record_id, date, new_digest FROM payloads WHERE (url, digest) = (?, ?)"
_PIECE = 256 * 1024
_MOST_READ = 16_000_000
_OUTLINK = re.compile(r"^outlink: (\S+) ([A-Z]) ?(.*?)\r?$", re.MULTILINE)
_REFERENCE = ("WARC-Refers-To", "WARC-Refers-To-Date", "WARC-Payload-Digest")


class Copier:
    """Appends captures to one WARC file, and remembers its payloads so that later revisits can refer to them."""

    def __init__(self, view: ArchiveView, writer: Writer, known: sqlite3.Connection, scratch: Path) -> None:
        self._view, self._writer, self._known, self._scratch = view, writer, known, scratch
        self._offsets = functools.lru_cache(4)(self._read_offsets)
        self.without_original = 0

    def copy(self, entry: Entry) -> list[Link]:
        """Append a capture. Return the links that its crawler noted, if it noted any."""
        with self._reading(entry, entry.offset) as reader:
            own = next(reader)
            if not own.rec_headers.get_header("WARC-Payload-Digest"):  # An ARC's record states none.
                own.rec_headers.add_header("WARC-Payload-Digest", entry.digest)
            record = self._for_revisit(entry, own) if own.rec_type == "revisit" else _copy_of(own)
            self._writer.append(record)
            reader.read_to_end()  # This raises if the record was cut short, or fails gzip's checksum.
            links = _noted_links(own, reader)
        if entry.request:
            self._copy_request(entry, _field(record, "WARC-Record-ID"))
        elif _field(record, "WARC-Type") != "revisit":
            fields = (_field(record, name) for name in ("WARC-Record-ID", "WARC-Date", "WARC-Payload-Digest"))
            self._known.execute(_NOTE_PAYLOAD, (entry.url, entry.digest, *fields))
        return links

    @contextlib.contextmanager
    def _reading(self, entry: Entry, offset: int) -> Iterator[strict_reader.Records]:
        name = self._view.file_of(entry).name
        try:
            with self._view.storage.open(name, offset) as stream, strict_reader.reading(stream, True) as reader:
                yield reader
        except Damaged:
            cause = f"the record of {entry.url} in {name} at offset {entry.offset} is damaged"
            raise StorageError(cause, Problem.ARCHIVE_DAMAGED) from None

    def _for_revisit(self, entry: Entry, revisit: Any) -> Record:
        headers = revisit.rec_headers
        if not entry.request and (original := self._known.execute(_PAYLOAD, (entry.url, entry.digest)).fetchone()):
            for field, value in (*zip(_REFERENCE, original, strict=True), ("WARC-Refers-To-Target-URI", entry.url)):
                headers.replace_header(field, value)
            return _copy_of(revisit)
        try:
            place = self._view.payload_place(entry)
        except StorageError:
            self.without_original += 1
            return _copy_of(revisit)
        own = response_for(revisit, Spool(self._scratch))
        own.feed(revisit.raw_stream.read())
        own.cut("disconnect")
        fields = {name: headers.get_header(name) for name in ("WARC-Date", "WARC-Record-ID")}
        original = place.response(math.inf, self._scratch)
        return records.whole_copy(fields | {"WARC-Target-URI": url_of(revisit)}, own, original)

    def _copy_request(self, entry: Entry, answer_id: str) -> None:
        """Some crawlers write a request before its answer and others after, so read from the capture before."""
        offsets = self._offsets(entry.file_id)
        start, near = offsets[max(bisect.bisect_left(offsets, entry.offset) - 1, 0)], list[tuple[Any, bytes]]()
        with self._reading(entry, start) as reader:
            for record in reader:
                read = record, record.raw_stream.read(_MOST_READ) if record.rec_type == "request" else b""
                if reader.record_start < entry.offset:
                    near = [read]
                elif reader.record_start == entry.offset:
                    own = record
                else:
                    near.insert(0, read)
                    break
        requests = [(record, block) for record, block in near if block and url_of(record) == url_of(own)]
        if requests:
            request, block = min(requests, key=lambda found: _ids(found[0]).isdisjoint(_ids(own)))
            request.rec_headers.replace_header("WARC-Concurrent-To", answer_id)
            request.rec_headers.replace_header("Content-Length", str(len(block)))
            self._writer.append(Record("", request.rec_headers.to_bytes(), [block], len(block)))

    def _read_offsets(self, file_id: int) -> Sequence[int]:
        return array.array("q", [0, *(entry.offset for entry in entries.in_file(self._view.database, file_id))])


def _noted_links(own: Any, reader: strict_reader.Records) -> list[Link]:
    """Read the metadata record that follows a capture. What follows may be another's, whose damage does not matter."""
    with contextlib.suppress(Exception):  # warcio raises all kinds.
        for record in reader:
            if record.rec_type == "metadata" and url_of(record) == url_of(own):
                lines = record.raw_stream.read(_MOST_READ).decode(errors="replace")
                return list(itertools.starmap(Link, _OUTLINK.findall(lines)))
            if record.rec_type != "request" and not url_of(record).startswith(records.DOM):
                break
    return []


def _ids(record: Any) -> set[str]:
    return {record.rec_headers.get_header(name) for name in ("WARC-Record-ID", "WARC-Concurrent-To")} - {None}


def _copy_of(record: Any) -> Record:
    return Record("", record.rec_headers.to_bytes(), iter(lambda: record.raw_stream.read(_PIECE), b""), record.length)


def _field(record: Record, name: str) -> str:
    found = re.search(rb"\n%b: *(\S+)" % name.encode(), record.head, re.IGNORECASE)
    return found[1].decode(errors="replace") if found else ""

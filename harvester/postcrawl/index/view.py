"""The archive as one audience may see it. Whatever lists or reads captures for someone goes through here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harvester.access.gate import Audience, Gate
from harvester.archive.reader import RecordPlace
from harvester.archive.storage import Storage
from harvester.errors import NotFound, StorageError
from harvester.fetch.wire import Response
from harvester.policy.access.targets import KeyRange, Target
from harvester.postcrawl.records import cdxj
from harvester.urls.canonical import short_hash
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries, foreign_revisits, stored_files, verification
from harvester_db.archive.entries import MAX_KEY, Entry, Position
from harvester_db.archive.stored_files import StoredFile
from harvester_db.core.database import Database


@dataclass(frozen=True)
class Selection:
    """Some of the archive's captures. With no condition it is all of them."""

    target: Target | None = None
    harvest_id: int | None = None
    job_id: int | None = None  # This job, which is not itself a patch, and its patches.
    since: float | None = None
    until: float | None = None  # Captures are from before this moment.

    def includes(self, entry: Entry, file: StoredFile) -> bool:
        """Test every condition but the target."""
        return (
            self.harvest_id in (None, file.harvest_id)
            and self.job_id in (None, file.main_job_id)
            and (self.since is None or entry.time >= int(self.since))
            and (self.until is None or entry.time < self.until)
        )


class ArchiveView:
    """Serves one request or one export. Call `filling.catch_up` first, unless a scheduler keeps the index up."""

    def __init__(self, database: Database, storage: Storage, audience: Audience) -> None:
        self.database, self.storage, self.gate = database, storage, Gate(database, audience)

    def captures(self, selection: Selection, after: Position | None = None) -> Iterator[Entry]:
        """Yield the captures that may be shown, in the order that `standing` has."""
        return filter(self.gate.allows, self.standing(selection, after))

    def standing(self, selection: Selection, after: Position | None = None) -> Iterator[Entry]:
        """Yield the captures that stand, hidden ones too.

        With a target they come by key and time, from the position `after`. Without one they come file by file.
        """
        if selection.target:
            found = self._in_ranges(selection, selection.target.ranges, after)
        else:
            files = stored_files.listed(self.database, selection.harvest_id, selection.job_id)
            found = (entry for file in files for entry in entries.in_file(self.database, file.id))
        for entry in found:
            if entry.stands and (file := self.gate.file(entry.file_id)) and selection.includes(entry, file):
                yield entry

    def file_of(self, entry: Entry) -> StoredFile:
        if not (file := self.gate.file(entry.file_id)):
            raise NotFound("the capture's file is no longer in the archive")
        return file

    def payload_place(self, entry: Entry) -> RecordPlace:
        """Find the record that has a capture's payload: its own, or a revisit's original, in whatever harvest."""
        if not self.gate.allows(entry):
            raise NotFound("there is no such capture")
        return payload_place(self.gate, self.database, self.storage, entry)

    def response(self, entry: Entry, most: float, scratch: Path) -> Response:
        """Read the response that has a capture's payload, or its first `most` bytes."""
        return self.payload_place(entry).response(most, scratch)

    def _in_ranges(self, selection: Selection, ranges: list[KeyRange], after: Position | None) -> Iterator[Entry]:
        for first, beyond in ranges:
            is_cut = len(first) >= MAX_KEY
            start, end = (first[:MAX_KEY], f"{first[:MAX_KEY]} ") if is_cut else (first, beyond)
            for entry in entries.in_range(self.database, start, end, selection.since, selection.until, after):
                if not is_cut or first <= whole_key(entry) < beyond:
                    yield entry


def whole_key(entry: Entry) -> str:
    """Return pywb's key of an entry, however long it is."""
    if len(entry.key) < MAX_KEY:
        return entry.key
    method, _, body = (entry.request or "").partition(" ")
    return pywb_key(cdxj.looked_up_as({"url": entry.url} | ({"method": method, "requestBody": body} if method else {})))


def payload_place(gate: Gate, database: Database, storage: Storage, entry: Entry) -> RecordPlace:
    """Find a payload whatever the rules say, for work such as indexing that shows it to nobody."""
    url = entry.refers_to or entry.url
    holders = [entry]
    if entry.is_revisit:
        holders = entries.originals(database, pywb_key(url)[:MAX_KEY], entry.digest)
        # Several spellings of a URL share a key, and their heads may differ.
        holders.sort(key=lambda original: (original.url != url, abs(original.time - entry.time)))
    for held in holders:
        if file := gate.file(held.file_id):
            return RecordPlace(storage, file.name, held.offset)
    # Another crawler's revisit may repeat the answer to a POST, which has a key of its own.
    if entry.request and (original := foreign_revisits.original_of(database, entry)):
        return RecordPlace(storage, original.file, original.entry.offset)
    # The dedup index also knows the captures of other archives.
    for source in verification.sources(database, [short_hash(url)]):
        if (source.url, source.digest) != (url, entry.digest):
            continue
        if source.path:
            return RecordPlace.at(storage, source.path, source.offset)
        if not source.is_imported:
            return RecordPlace(storage, source.file, source.offset)
    raise StorageError(f"the original of {entry.url} is not in this archive")

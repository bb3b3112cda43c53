"""Finding the records that the archive has already in another file: one that was recompressed, merged or exported."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from harvester.archive import strict_reader
from harvester.archive.storage import Damaged, Storage
from harvester.errors import StorageError
from harvester_db.archive import entries, stored_files
from harvester_db.archive.entries import Entry
from harvester_db.archive.foreign_revisits import NO_DIGEST
from harvester_db.archive.import_jobs import NewCapture
from harvester_db.core.database import Database

CAUSE = "the archive has it in another file"


class Repeats:
    """Serves one file. The archive's index must be up to date."""

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage
        self._shares_records: dict[int, bool] = {}  # The key is the id of the other file.

    def marked(self, batch: Sequence[NewCapture]) -> list[NewCapture]:
        """Give `CAUSE` to each record that the archive has."""
        held = defaultdict[tuple[str, int], list[Entry]](list)
        for entry in entries.at_times(self._database, [(new.entry.key, new.entry.time) for new in batch]):
            held[entry.key, entry.time].append(entry)
        return [
            new._replace(cause=CAUSE)
            if any(self._is_same(new, other) for other in held.get((new.entry.key, new.entry.time), ()))
            else new
            for new in batch
        ]

    def _is_same(self, new: NewCapture, other: Entry) -> bool:
        """Two crawls can fetch the same thing in the same second, and then only the records' ids differ.

        The index has no ids, so one record of the other file is read, and speaks for the rest.
        """
        entry = new.entry
        if (entry.url, entry.status, entry.is_revisit) != (other.url, other.status, other.is_revisit):
            return False
        if entry.digest not in (other.digest, NO_DIGEST):
            return False
        if not self._shares_records.get(other.file_id):
            own, theirs = new.capture.record_id, self._record_id(other)
            self._shares_records[other.file_id] = theirs is not None and (own == theirs or not own or not theirs)
        return self._shares_records[other.file_id]

    def _record_id(self, entry: Entry) -> str | None:
        """Return nothing for a record of an ARC, and None if its file is a test run's or cannot be read."""
        if not (file := stored_files.get(self._database, entry.file_id)) or file.is_test:
            return None
        try:
            with self._storage.open(file.name, entry.offset) as stream, strict_reader.reading(stream) as records:
                return str(next(records).rec_headers.get_header("WARC-Record-ID") or "").strip("<>")
        except (Damaged, StorageError):
            return None

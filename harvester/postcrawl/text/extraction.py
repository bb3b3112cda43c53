"""Extracting the documents that are missing. Any number of processes can do so at once, and die."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence

from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.postcrawl.text import store
from harvester.postcrawl.text.extractor import Extractor, Limits
from harvester.postcrawl.text.records import NoOriginal, Records
from harvester_db.archive import entries, texts
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database

Progress = Callable[[int], object]  # It is told how many more entries have been dealt with.
Failures = dict[str, str]  # This says, by the name of a file, why some of its captures could not be reached.

_SAVE_EVERY = 5.0


def extract(
    database: Database, storage: Storage, wanted: Iterable[Entry], progress: Progress | None = None
) -> Failures:
    """Extract the documents that these entries lack. What cannot be reached is tried again by the next call."""
    with Extraction(database, storage, progress) as extraction:
        extraction.of_entries(wanted)
    return extraction.failures


class Extraction(contextlib.ExitStack):
    """One spell of work, with one extractor's process. Keep it for as long as there are entries or files to do."""

    def __init__(
        self, database: Database, storage: Storage, progress: Progress | None = None, is_background: bool = False
    ) -> None:
        super().__init__()
        self.failures: Failures = {}
        self.read = 0  # This counts the payloads.
        self._database, self._progress = database, progress or (lambda _: None)
        self._extractor = self.enter_context(Extractor(Limits(), is_background))
        self.unreadable = self._extractor.unreadable
        self._records = Records(database, storage)
        self.callback(self._records.close)

    def of_entries(self, wanted: Iterable[Entry]) -> list[Entry]:
        """Return those that could not be reached."""
        return [entry for batch in store.batches(wanted) for entry in self._extract(batch)]

    def of_file(self, file_id: int, goes_on: Callable[[], bool] = lambda: True) -> bool:
        """Extract a stored file's documents from where that was left off, and tell whether all is now done.

        The file must be in the archive's index. `goes_on` is asked after each batch.
        """
        if not (file := texts.files(self._database, [file_id]).get(file_id)):
            return False
        if file.is_done:
            return True
        remaining = [entry for entry in entries.in_file(self._database, file_id) if entry.offset >= file.text_offset]
        is_whole = True
        for batch in store.batches(remaining):
            read_before = self.read
            # An original that joins the archive later brings its document with it, so nothing waits for one.
            is_whole &= all(isinstance(error, NoOriginal) for error in self._extract(batch).values())
            if is_whole:
                texts.advance(self._database, file_id, batch[-1].offset + 1)
            # Behind a record that cannot be reached, every spell starts at the same place, and must get further.
            if (is_whole or self.read > read_before) and not goes_on() and batch[-1] is not remaining[-1]:
                return False
        return is_whole and texts.finish(self._database, file)

    def _extract(self, batch: Sequence[Entry]) -> dict[Entry, StorageError]:
        """Return why any could not be reached."""
        keys = store.keys_of(self._database, batch)
        files = texts.files(self._database, list({entry.file_id for entry in keys}))
        present = texts.present(self._database, store.all_of(keys))
        new, saved_at, unreached = dict[bytes, bytes](), time.monotonic(), dict[Entry, StorageError]()
        for entry in sorted(keys, key=lambda entry: entry.place):
            (key, payload_key), file = keys[entry], files.get(entry.file_id)
            if key in present or not file:
                continue
            try:
                # Before its file's `text_offset`, a page that was rendered would have its own document by now.
                payload = self._records.rendered(entry, file.name) if entry.offset >= file.text_offset else None
                if not payload and payload_key in present:
                    continue
                key, payload = (key, payload) if payload else (payload_key, self._records.payload(entry))
            except StorageError as error:
                self.failures.setdefault(file.name, str(error))
                unreached[entry] = error.with_traceback(None)
                continue
            new[key] = self._extractor.read(payload) if payload else b""
            present.add(key)
            self.read += 1
            if time.monotonic() - saved_at > _SAVE_EVERY:
                texts.add(self._database, new)
                new, saved_at = {}, time.monotonic()
        texts.add(self._database, new)
        self._progress(len(batch))
        return unreached

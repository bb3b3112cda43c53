"""Bringing the search index up to date with the archive, a file at a time.

The index itself says which files it has, so it cannot be ahead of or behind that account, whatever is killed, deleted
or restored. A search uses only the files whose rows in the database are as they were when they were indexed.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from harvester import environment
from harvester.access.gate import Audience, Gate
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.postcrawl import background
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import payload_place
from harvester.postcrawl.search import records, words
from harvester.postcrawl.search.conditions import Between, OneOf
from harvester.postcrawl.search.engine import Engine, IndexDamaged, Indexed, Reader, Writer
from harvester.postcrawl.text import store
from harvester.postcrawl.text.extraction import Extraction, Failures
from harvester_db.access import rules
from harvester_db.archive import entries, stored_files, texts
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile
from harvester_db.core.database import Database

log = logging.getLogger(__name__)

Progress = Callable[[int, int], object]  # It is told how many bytes of files are done, and of how many.

_FORMAT = f"1 {words.VERSION}"  # Raise the number with any change to the records, and all are made again.
_COMMIT_EVERY = 10.0
_LOCK_EVERY = 0.1
_LOOK_EVERY = 30.0
_ACTIVITY = "indexing for search"
_MOST_AWAITING = 60_000


class Scrutiny(Enum):
    """What is done with the index before it is brought up to date."""

    TRUST = auto()
    CHECK = auto()  # It is made again if it is damaged. This reads it all.
    REBUILD = auto()


class FileState(NamedTuple):
    file: StoredFile
    index_due: int
    indexed: Indexed | None
    edition: int | None  # The edition is None unless the file's records may be searched.

    @property
    def is_pending(self) -> bool:
        return self.edition is None or bool(self.indexed and self.indexed.unread)


def engine_of(database: Database) -> Engine:
    """A workspace has its index in its folder. A fleet has it in OpenSearch, or else in each machine's work folder."""
    if database.is_remote and (url := environment.opensearch_url()):
        from harvester.postcrawl.search.opensearch import OpenSearch

        return OpenSearch(url, database)
    from harvester.postcrawl.search.embedded import Embedded

    return Embedded((environment.work_folder() if database.is_remote else Path(database.location).parent) / "search")


def states(database: Database, reader: Reader) -> list[FileState]:
    indexed, found = reader.files(), []
    for file, due in stored_files.with_index_due(database):
        known = indexed.get(file.id)
        found.append(FileState(file, due, known, known.edition if known and known.row == _row(file, due) else None))
    return found


class Indexer:
    """Only one writes to an index at a time, and the others wait or give way."""

    def __init__(self, database: Database, storage: Storage, engine: Engine, progress: Progress | None = None) -> None:
        self._database, self._storage, self._engine = database, storage, engine
        self._progress = progress or (lambda *_: None)

    def catch_up(self, scrutiny: Scrutiny = Scrutiny.TRUST, waits: bool = True) -> Failures:
        """Index what is new. Return why some files could not be read, by name."""
        with self._lock(waits) as is_locked:
            if not is_locked:
                return {}
            if scrutiny == Scrutiny.TRUST:
                with contextlib.suppress(IndexDamaged):
                    return self._catch_up()
            # A failure alone is no reason to throw hours of work away, since an odd query may be its cause.
            if scrutiny == Scrutiny.REBUILD:
                self._engine.delete()
            elif not self._engine.is_sound():
                log.warning("the search index at %s is damaged, and is being made again", self._engine.name)
                self._engine.delete()
            return self._catch_up()

    def try_to_catch_up(self, scrutiny: Scrutiny = Scrutiny.TRUST) -> None:
        """Catch up, unless that is being done. A failure is only logged."""
        background.attempt(_ACTIVITY, lambda: self._catch_up_and_log(scrutiny))

    def in_background(self, scrutiny: Scrutiny) -> None:
        """Start to catch up, unless that is being done."""
        threading.Thread(target=self.try_to_catch_up, args=(scrutiny,), daemon=True).start()

    def keep_up(self, stopping: threading.Event) -> None:
        """Index files as they arrive, from the time that somebody has searched."""

        def look() -> None:
            with self._engine.reader() as reader:
                found = states(self._database, reader) if reader.files() else []
            if any(state.edition is None for state in found):
                self._catch_up_and_log(Scrutiny.TRUST)

        background.repeat(_ACTIVITY, look, stopping, _LOOK_EVERY)

    def _catch_up_and_log(self, scrutiny: Scrutiny) -> None:
        for name, cause in self.catch_up(scrutiny, waits=False).items():
            log.warning("some of %s cannot be searched: %s", name, cause)

    @contextlib.contextmanager
    def _lock(self, waits: bool) -> Iterator[bool]:
        while True:
            with self._engine.try_lock() as is_locked:
                if is_locked or not waits:
                    yield is_locked
                    return
            self._progress(0, 0)
            time.sleep(_LOCK_EVERY)

    def _catch_up(self) -> Failures:
        failures = filling.catch_up(self._database, self._storage)
        for _ in range(2):  # The second round is for the files whose revisits have got their originals in the first.
            with self._engine.reader() as reader:
                found = states(self._database, reader)
                gone = reader.files().keys() - {state.file.id for state in found}
                if not (pending := [state for state in found if state.is_pending]) and not gone:
                    break
                with (
                    self._engine.writer() as writer,
                    _Round(self._database, self._storage, writer, self._progress) as this_round,
                ):
                    for file_id in gone:
                        writer.clear(file_id)
                    this_round.index(pending, reader)
            failures |= this_round.failures
            if not this_round.cleared:
                break
        return failures


class _Round(contextlib.ExitStack):
    """Indexes some files, with one writer and one extractor."""

    def __init__(self, database: Database, storage: Storage, writer: Writer, progress: Progress) -> None:
        super().__init__()
        self._database, self._storage, self._writer, self._progress = database, storage, writer, progress
        self._extraction = self.enter_context(Extraction(database, storage, self._advance))
        self.failures = self._extraction.failures
        self.cleared = set[int]()  # These files must be indexed again.
        self._seed_url = functools.lru_cache(10_000)(functools.partial(rules.seed_url, database))
        self._done, self._step, self._end, self._total = 0.0, 0.0, 0, 0

    def index(self, pending: list[FileState], before: Reader) -> None:
        self._total, committed_at = sum(state.file.length for state in pending), time.monotonic()
        is_awaited = bool(before.counts(Between("awaits", 0), {"file": 1})["file"])
        for state in pending:
            listed = entries.in_file(self._database, state.file.id)
            # Each entry is met twice, when its text is extracted and when it is indexed.
            self._done, self._end = self._end, self._end + state.file.length
            self._step = state.file.length / (2 * len(listed) or 1)
            self._advance(0)
            self._index_file(state._replace(indexed=None) if state.file.id in self.cleared else state, listed)
            for file_id in _awaiting(before, listed) - {state.file.id} - self.cleared if is_awaited else ():
                self._writer.clear(file_id)
                self.cleared.add(file_id)
            if time.monotonic() - committed_at > _COMMIT_EVERY:
                self._writer.commit()
                committed_at = time.monotonic()
        self._writer.commit()

    def _index_file(self, state: FileState, listed: list[Entry]) -> None:
        file, wanted = state.file, list(filter(records.is_searchable, listed))
        self._extraction.of_file(file.id)
        # A file counts as extracted even if a revisit's original was not there, and it may be now.
        self._extraction.of_entries(lacking := self._lacking(wanted))
        lacking = self._lacking(lacking)
        edition = _edition(file, wanted, lacking, store.checksum(self._database, wanted))
        # Closing a job makes its files due again, though most keep their entries.
        if not (state.indexed and state.indexed.edition == edition):
            self._writer.clear(file.id)
            for entry, document in store.with_documents(self._database, wanted):
                if document and (document.title or document.text):
                    record = records.record_of(entry, file, document, self._seed_url(entry.seed_id))
                    self._writer.add(record | {"edition": edition})
                self._advance(1)
            for entry in filter(lambda entry: entry.is_revisit, lacking):
                self._writer.add({"file": file.id, "place": records.place_of(entry), "awaits": _payload(entry)})
        is_unread = state.index_due > 0 or any(map(self._has_payload, lacking))
        self._writer.finish(file.id, Indexed(_row(file, state.index_due), edition, unread=1 if is_unread else 0))

    def _lacking(self, wanted: list[Entry]) -> list[Entry]:
        """Return the entries whose payloads could not be reached."""
        keys = store.keys_of(self._database, wanted)
        present = texts.present(self._database, store.all_of(keys))
        return [entry for entry, entry_keys in keys.items() if present.isdisjoint(entry_keys)]

    def _has_payload(self, entry: Entry) -> bool:
        try:
            return bool(payload_place(Gate(self._database, Audience()), self._database, self._storage, entry))
        except StorageError:
            return False

    def _advance(self, count: int) -> None:
        self._done = min(self._done + count * self._step, self._end)
        self._progress(int(self._done), self._total)


def _awaiting(reader: Reader, listed: list[Entry]) -> set[int]:
    """Return the files with revisits that lacked one of these payloads, as those of an import may."""
    payloads = {_payload(entry) for entry in listed if not entry.is_revisit}
    return set(reader.counts(OneOf("awaits", payloads), {"file": _MOST_AWAITING})["file"])


def _payload(entry: Entry) -> int:
    return records.number(entry.digest)


def _identity(file: StoredFile) -> str:
    return f"{_FORMAT} {file.id} {file.name} {file.sha256} {file.main_job_id} {file.harvest_id}"


def _row(file: StoredFile, index_due: int) -> int:
    return records.number(f"{_identity(file)} {index_due}")


def _edition(file: StoredFile, wanted: list[Entry], lacking: list[Entry], of_documents: int) -> int:
    summed = hashlib.blake2b(f"{_identity(file)} {of_documents}".encode())
    for entry in (*wanted, None, *lacking):
        summed.update(json.dumps(entry).encode())
    return records.number(summed.hexdigest())

"""A CDXJ index beside each of a job's WARC files, for an institution's own replay system."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harvester.archive import mounts
from harvester.archive.reader import read_response
from harvester.archive.records import is_playable
from harvester.archive.storage import Storage, checksum
from harvester.errors import Notice, Problem, StorageError
from harvester.formatting import compact_time
from harvester.postcrawl.records import cdxj
from harvester.postcrawl.records import scratch as scratches
from harvester.postcrawl.records.current import CurrentRecords
from harvester.system.disk import open_synced, staging_path, storage_errors
from harvester.urls.canonical import short_hash
from harvester_db.archive import entries, foreign_revisits, revisits, verification
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model import File
from harvester_db.planning import runs
from harvester_db.postcrawl import closing

log = logging.getLogger(__name__)


@dataclass
class Rebuilt:
    indexes: int
    failures: dict[str, str]  # Each file that could not be indexed maps to the cause.


def index_name(file: File) -> str | None:
    """Return None for a file that is not a WARC."""
    stem, found, _ = file.name.rpartition(".warc")
    return f"{stem}.cdxj" if found else None


def store_indexes(database: Database, storage: Storage, job_id: int, scratch: Path) -> None:
    """Index a job that is being closed. It can be cut short and run again.

    A patch changes which records of its job and of earlier patches are current, so their indexes are written again.
    """
    indexer = Indexer(database, storage, job_id, scratch)
    for file in indexer.files:
        try:
            indexer.store(file)
        except StorageError as error:
            if file.job_id == job_id:
                raise
            log.warning(Notice(f"the index of {file.name} is out of date: {error}", Problem.INDEX_DAMAGED, job=job_id))


def rebuild(
    database: Database, storage: Storage, job_id: int | None, on_file: Callable[[str], None] = lambda _: None
) -> Rebuilt:
    """Write again the indexes of one job and its patches, or of all. A file that cannot be read holds up no other."""
    if database.is_remote:
        mounts.check(database, storage)
    written, failures = 0, {}
    with scratches.folder("harvester-index") as scratch:
        job_ids = [job_id] if job_id else verification.job_ids(database, None)
        for indexer in indexers(database, storage, job_ids, scratch):
            for file in indexer.files:
                on_file(file.name)
                try:
                    indexer.store(file)
                    written += 1
                except StorageError as error:
                    failures[file.name] = str(error)
    return Rebuilt(written, failures)


def indexers(database: Database, storage: Storage, job_ids: list[int], scratch: Path) -> Iterator[Indexer]:
    """Yield an indexer for each of these jobs together with its patches. Test runs have no indexes."""
    done = set[int]()
    for job_id in job_ids:
        if job_id in done:
            continue
        indexer = Indexer(database, storage, job_id, scratch)
        done |= {job.id for job in indexer.current.jobs}
        run_id = indexer.current.job.run_id
        if not (run_id and runs.get(database, run_id).is_test):
            yield indexer


def store_imported(database: Database, storage: Storage, file: File, scratch: Path) -> None:
    _store(storage, file, _imported_lines(database, file), scratch)


def _imported_lines(database: Database, file: File) -> Iterator[str]:
    """An import's rows spell URLs as a crawl would, so its lines come from the archive's index.

    A revisit that states no digest gets none here, since a later import may change which capture it repeats.
    """
    without_digest = foreign_revisits.without_digest(database, file.id)

    def line(entry: Entry) -> str:
        method, _, body = (entry.request or "GET").partition(" ")
        time, kind = compact_time(entry.time)[:14], cdxj.REVISIT if entry.is_revisit else entry.media_type
        digest = foreign_revisits.NO_DIGEST if entry.offset in without_digest else entry.digest
        listed = cdxj.CdxjEntry(entry.url, time, kind, str(entry.status), digest, entry.offset, entry.length)
        return cdxj.line(listed._replace(method=method, body=body), file.name)

    return cdxj.in_order(line(entry) for entry in entries.streamed(database, file.id) if entry.stands)


def _store(storage: Storage, file: File, lines: Iterator[str], scratch: Path) -> None:
    name = index_name(file)
    assert name
    with storage_errors(scratch), staging_path(scratch, name) as path:
        with open_synced(path, "w", "ascii") as index:
            index.writelines(lines)
        storage.store(path, name, checksum(path))


class Indexer:
    """Makes the indexes of a job and of its patches."""

    def __init__(self, database: Database, storage: Storage, job_id: int, scratch: Path) -> None:
        self._database, self._storage, self._scratch = database, storage, scratch
        self.current = CurrentRecords(database, storage, job_id)
        self.files = [file for file in self.current.files if index_name(file)]

    def store(self, file: File) -> None:
        _store(self._storage, file, self.lines(file), self._scratch)

    def lines(self, file: File) -> Iterator[str]:
        if self.current.job.is_import:
            return _imported_lines(self._database, file)
        withheld = self.current.withheld(file)
        return cdxj.in_order(self._line(entry, file) for entry in self.entries(file) if entry.offset not in withheld)

    def entries(self, file: File) -> Iterator[cdxj.CdxjEntry]:
        """Yield an entry for every playable record. The database is far quicker to ask, where it knows enough."""
        if self.current.must_be_read(file):
            from harvester.postcrawl.records import playable  # Few crawls need this as they close.

            yield from (answer.entry for answer in playable.in_stored_file(self._storage, file, self._scratch))
        else:
            yield from self._entries_in_database(file)

    def _entries_in_database(self, file: File) -> Iterator[cdxj.CdxjEntry]:
        status_of_304: str | None = None
        for capture in closing.captures_in(self._database, file):
            if not is_playable(capture.url, capture.status):
                continue
            status = str(capture.status)
            if capture.original_id and status == "304":
                status = status_of_304 = status_of_304 or self._status_of_304(file, capture.record_offset)
            kind = cdxj.REVISIT if capture.original_id else capture.media_type
            time = compact_time(capture.fetched_at)[:14]
            yield cdxj.CdxjEntry(
                capture.url, time, kind, status, capture.digest, capture.record_offset, capture.record_length
            )

    def _status_of_304(self, file: File, offset: int) -> str:
        """Older files have the 304's head in its revisit. Newer ones have none, and replay with the original's."""
        try:
            return "304" if read_response(self._storage, file.name, offset, 1, self._scratch).head else "200"
        except StorageError:  # A file that has gone missing must not keep its job from closing.
            return "200"

    def _line(self, entry: cdxj.CdxjEntry, file: File) -> str:
        """pywb plays a revisit with the head of a 304 as empty, so its line leads straight to the original."""
        if entry.media_type == cdxj.REVISIT and entry.status == "304":
            original = revisits.original_of(self._database, short_hash(entry.url), entry.url, entry.digest)
            if original:
                entry = entry._replace(media_type=original.media_type, status=str(original.status))
                return cdxj.line(entry._replace(offset=original.offset, length=original.length), original.file)
        return cdxj.line(entry, file.name)

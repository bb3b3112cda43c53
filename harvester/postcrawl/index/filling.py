"""Bringing the archive's index up to date with the stored files.

A file is due when it is stored, and again when its job closes. Whoever is about to read the index catches up first,
and a scheduler does so as files arrive, so a crawl pays nothing for it. Any number can do it at once, and die.
"""

from __future__ import annotations

import array
import itertools
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cached_property

from harvester.archive.records import is_playable
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.postcrawl import background
from harvester.postcrawl.records import cdxj, playable, scratch
from harvester.postcrawl.records.current import CurrentRecords
from harvester.reports.job import pruning
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries, foreign_revisits, stored_files
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.errors import NoSuchJob
from harvester_db.model import File
from harvester_db.planning import jobs
from harvester_db.postcrawl import closing

log = logging.getLogger(__name__)

_PAGE = 2000
_LOOK_EVERY = 2.0
_RETRY_WAIT = 60.0
# Finding the outdone records reads all a job's rows. A larger job has that done once, when it closes.
_SMALL_JOB = 100_000


def catch_up(
    database: Database, storage: Storage, job_id: int | None = None, within: float | None = None
) -> dict[str, str]:
    """Index the files that are due: all, or those of a job and its patches. Return why any failed, by name.

    No file is begun after `within` seconds.
    """
    deadline = math.inf if within is None else time.monotonic() + within
    return _index_due(database, storage, job_id, deadline, from_records=False)


def rebuild(database: Database, storage: Storage, job_id: int | None) -> dict[str, str]:
    """Make the entries again from the records themselves. A file that cannot be read keeps those that it has."""
    job_id = job_id and jobs.get(database, job_id).main_id
    with database.write() as connection:
        stored_files.make_due(connection, job_id)
    return _index_due(database, storage, job_id, math.inf, from_records=True)


def keep_up(
    database: Database,
    storage: Callable[[], Storage],
    stopping: threading.Event,
    leads: Callable[[], bool] = lambda: True,
) -> None:
    """Index files as they become due, until stopped. Of several schedulers, only the one that `leads` does."""

    def look() -> None:
        failures = catch_up(database, storage()) if leads() and stored_files.due(database) else {}
        for name, cause in failures.items():
            log.warning("%s could not be indexed: %s", name, cause)
        if failures:
            stopping.wait(_RETRY_WAIT)

    background.repeat("indexing", look, stopping, _LOOK_EVERY)


def _index_due(
    database: Database, storage: Storage, job_id: int | None, deadline: float, from_records: bool
) -> dict[str, str]:
    by_job, failures = defaultdict[int, dict[int, int]](dict), dict[str, str]()
    for due in stored_files.due(database, job_id):
        by_job[due.main_job_id][due.id] = due.due
    for main_job_id, its_due in by_job.items():
        try:
            job = _JobEntries(database, storage, main_job_id, from_records)
        except NoSuchJob:  # A test run has been discarded meanwhile.
            continue
        for file in job.files:
            if file.id not in its_due:
                continue
            if time.monotonic() > deadline:
                return failures
            try:
                entries.replace(database, file.id, its_due[file.id], job.of_file(file))
                if job.is_import:
                    foreign_revisits.supply_digests_again(database, file.id)
            except StorageError as error:
                failures[file.name] = str(error)
        for file_id in its_due.keys() - {file.id for file in job.files}:  # These are metadata files.
            entries.replace(database, file_id, its_due[file_id], [])
    return failures


class _JobEntries:
    """Works out the entries of the files of a job and its patches."""

    def __init__(self, database: Database, storage: Storage, job_id: int, from_records: bool) -> None:
        self._database, self._storage, self._from_records = database, storage, from_records
        self._current = CurrentRecords(database, storage, job_id)
        self.files, self.is_import = self._current.files, self._current.job.is_import

    def of_file(self, file: File) -> list[Entry]:
        if self._is_copy(file):
            return []
        must_be_read = self._from_records or self.is_import or self._current.must_be_read(file)
        found = None if must_be_read else list(self._from_rows(file))
        # The scheduler may have begun to prune the job while its rows were read.
        if found is None or jobs.get(self._database, file.job_id).pruning:
            found = self._with_seeds(file, self._from_file(file))
        withheld = self._withheld(file)
        return [entry._replace(stands=False) if entry.offset in withheld else entry for entry in found]

    def _is_copy(self, file: File) -> bool:
        """An ARC that a crawl wrote beside a WARC only repeats it, and so no capture was logged for it."""
        if ".warc" in file.name or stored_files.has_captures(self._database, file.id):
            return False
        return any(".warc" in other.name and other.job_id == file.job_id for other in self.files)

    def _withheld(self, file: File) -> frozenset[int]:
        current = self._current
        if all(job.closed or job.objects <= _SMALL_JOB for job in current.jobs):
            try:
                return current.withheld(file)
            except StorageError as error:  # The rows of a pruned job have been moved away.
                log.warning("job %d may show failures that were mended: %s", current.job.id, error)
        return current.superseded(file)

    def _from_rows(self, file: File) -> Iterator[Entry]:
        rows = (row for row in closing.captures_in(self._database, file) if is_playable(row.url, row.status))
        while page := list(itertools.islice(rows, _PAGE)):
            originals = stored_files.referred_to(self._database, [row.original_id for row in page if row.original_id])
            for row in page:
                original_url, digest = originals.get(row.original_id or 0, (row.url, row.digest))
                is_not_modified = bool(row.original_id) and row.status == 304
                yield Entry(
                    key=pywb_key(row.url)[: entries.MAX_KEY],
                    time=int(row.fetched_at),
                    file_id=file.id,
                    offset=row.record_offset,
                    length=row.record_length,
                    url=row.url,
                    status=200 if is_not_modified else row.status,  # A reader is given the original.
                    media_type="" if is_not_modified else row.media_type,
                    digest=digest,
                    seed_id=row.seed_id,
                    is_revisit=bool(row.original_id),
                    refers_to=None if original_url == row.url else original_url,
                )

    def _from_file(self, file: File) -> list[Entry]:
        with scratch.folder("harvester-index") as folder:
            records = playable.in_stored_file(self._storage, file, folder)
            # A screenshot's name is no web address, and it has no capture.
            return [entry_of(record, file.id) for record in records if playable.href_of(record.entry.url)]

    def _with_seeds(self, file: File, found: list[Entry]) -> list[Entry]:
        """A record does not say which seed led to it. Its row does, and failing that the entry that it had."""
        seeds = {entry.offset: entry.seed_id for entry in entries.in_file(self._database, file.id)}
        seeds.update(zip(*self._seeds.get(file.id, ((), ())), strict=True))
        return [entry._replace(seed_id=seeds.get(entry.offset, 0)) for entry in found]

    @cached_property
    def _seeds(self) -> dict[int, tuple[array.array[int], array.array[int]]]:
        """Each file's offsets, and the seed of each, from one pass over the rows."""
        found: dict[int, tuple[array.array[int], array.array[int]]] = {}
        for job in self._current.jobs:
            try:
                columns = ("file_id", "record_offset", "seed_id")
                for row in pruning.captures(self._database, self._storage, job.id, columns):
                    if row["file_id"] not in found:
                        found[row["file_id"]] = array.array("q"), array.array("q")
                    offsets, seeds = found[row["file_id"]]
                    offsets.append(row["record_offset"])
                    seeds.append(row["seed_id"])
            except StorageError as error:
                log.warning("the seeds of job %d's captures are not known: %s", job.id, error)
        return found


def entry_of(record: playable.PlayableRecord, file_id: int) -> Entry:
    line = record.entry
    original_url = record.fields.get("WARC-Refers-To-Target-URI", "").strip("<>") if record.is_revisit else ""
    is_not_modified = record.is_revisit and (not record.response.status or line.status == "304")
    request = {} if line.method == "GET" else {"method": line.method, "requestBody": line.body}
    return Entry(
        key=pywb_key(cdxj.looked_up_as({"url": line.url} | request))[: entries.MAX_KEY],
        time=int(datetime.strptime(line.time, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()),
        file_id=file_id,
        offset=line.offset,
        length=line.length,
        url=line.url,
        status=200 if is_not_modified else int(line.status),
        media_type="" if is_not_modified else record.media_type,
        digest=line.digest,
        is_revisit=record.is_revisit,
        refers_to=original_url if original_url not in ("", line.url) else None,
        request=f"{line.method} {line.body}".replace("\0", "%00") if request else None,
    )

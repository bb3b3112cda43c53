"""What the gate hides in stored files, for whatever hands out files or whole jobs and not single captures.

While no rule or rejection could apply, the index is not needed and nothing is written, so a read-only workspace can
be exported. Otherwise a file whose entries are not up to date counts as hidden.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

from harvester.access.gate import Audience, Gate, Hidden
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.policy.access.targets import Target
from harvester.postcrawl.index import filling
from harvester.postcrawl.records import record_heads
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries, stored_files
from harvester_db.archive.entries import Entry
from harvester_db.archive.stored_files import StoredFile
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError
from harvester_db.planning import jobs

HiddenEntries = dict[tuple[int, int], tuple[Entry, Hidden]]  # The key is a file's id and an offset.

_TRIES = 3  # A job that closes meanwhile makes its files due again.


class Screen:
    """Serves one request or one export. Whoever asks for a test run's file is given it as any other."""

    def __init__(self, database: Database, storage: Storage | None, audience: Audience | None = None) -> None:
        self._database, self._storage = database, storage
        self.gate = Gate(database, dataclasses.replace(audience or Audience(), has_tests=True))
        self._causes: dict[int, str] = {}
        self._require_all = functools.cache(self._require_due)
        self._job_holds_hidden = functools.cache(self._any_in_job)
        self._has_withdrawn = functools.cache(lambda job_id: any(self.hidden_near(self.gate.withdrawn, job_id)))
        self._file_named = functools.lru_cache(1000)(functools.partial(stored_files.named, database))

    def holds_hidden(self, file: StoredFile) -> bool:
        """Tell whether the file must not be handed out whole to this audience."""
        if not self.gate.may_hide(file):
            return False
        try:
            if found := self._entries(file):
                return not all(map(self.gate.allows, found)) or self.tells_of_withdrawn(file)
            # A metadata WARC, an ARC beside a WARC and a file of screenshots repeat what the job's other files hold.
            is_hidden = not self.gate.audience.includes(file) or self._job_holds_hidden(file.main_job_id)
            return is_hidden or self.tells_of_withdrawn(file)
        except StorageError:
            return True

    def tells_of_withdrawn(self, file: StoredFile) -> bool:
        """Tell whether a file has, say, the screenshot or the text of a withdrawn page. Raises StorageError.

        Such records have no entries, so the file is read. Our own have them only for the captures of their job.
        """
        if not (self._storage and self.gate.withdrawn and ".warc" in file.name):
            return False
        is_import = jobs.get(self._database, file.job_id).is_import
        if not (is_import or self._has_withdrawn(file.main_job_id)):
            return False
        return any(self.gate.withdraws(*page) for page in _pages_told_of(self._storage, file))

    def hidden_in_job(self, job_id: int) -> HiddenEntries:
        """Return what is hidden of a job and its patches, even if it does not stand. Raises StorageError."""
        return {entry.place: (entry, why) for entry, why in self._hidden(job_id)}

    def hides_record(self, name: str, offset: int, url: str) -> bool:
        """Tell whether a record of any job is hidden. One that is not in this archive is not. Raises StorageError."""
        if not ((file := self._file_named(name)) and self.gate.may_hide(file)):
            return False
        self._require_entries(file)
        entry = entries.at(self._database, pywb_key(url)[: entries.MAX_KEY], file.id, offset)
        # The key of a POST has its body too.
        entry = entry or next((found for found in self._entries(file) if found.offset == offset), None)
        return not self.gate.allows(entry) if entry else self.holds_hidden(file)

    def hidden_under(self, target: Target, job_id: int | None = None) -> Iterator[Entry]:
        """Yield what is hidden of a target, in any job or in one and its patches. Raises StorageError."""
        self._require_all(job_id)
        for first, beyond in target.ranges:
            start, end = first[: entries.MAX_KEY], beyond[: entries.MAX_KEY + 1]
            found = entries.in_range(self._database, start, end, job_id=job_id)
            yield from itertools.filterfalse(self.gate.allows, found)

    def hidden_near(self, targets: Sequence[Target], job_id: int) -> Iterator[Entry]:
        """Yield at least what rules on these targets hide in a job, without reading all its entries."""
        for target in targets:
            yield from self.hidden_under(target.widened, job_id)
        if targets:
            yield from itertools.filterfalse(self.gate.allows, entries.revisits_of_other_urls(self._database, job_id))

    def _require_due(self, job_id: int | None) -> None:
        for due in stored_files.due(self._database, job_id):
            if (file := self.gate.file(due.id)) and not file.is_metadata and self.gate.may_hide(file):
                self._require_entries(file)

    def _hidden(self, job_id: int) -> Iterator[tuple[Entry, Hidden]]:
        for file in filter(self.gate.may_hide, stored_files.listed(self._database, job_id=job_id)):
            yield from ((entry, why) for entry in self._entries(file) if (why := self.gate.why_hidden(entry)))

    def _any_in_job(self, job_id: int) -> bool:
        return any(self._hidden(job_id))

    def _entries(self, file: StoredFile) -> list[Entry]:
        if file.is_metadata:
            return []
        self._require_entries(file)
        return entries.in_file(self._database, file.id)

    def _require_entries(self, file: StoredFile) -> None:
        if file.id not in self._causes:
            self._causes |= self._catch_up(file.main_job_id)
        if cause := self._causes.get(file.id, "it is no longer stored"):
            raise StorageError(f"access rules cannot be applied to {file.name}, since it is not indexed: {cause}")

    def _catch_up(self, job_id: int) -> dict[int, str]:
        """Return by its id why each of the job's files is not indexed, which is "" for one that is."""
        names = {file.id: file.name for file in stored_files.listed(self._database, job_id=job_id)}
        failures: dict[str, str] = {}
        for _ in range(_TRIES):
            try:
                if self._storage is None:
                    raise StorageError("this server does not know where the archive is")
                failures = filling.catch_up(self._database, self._storage, job_id)
            except (DatabaseError, StorageError) as error:
                failures = dict.fromkeys(names.values(), str(error))
            due = [file.id for file in stored_files.due(self._database, job_id) if file.id in names]
            if failures or not due:
                break
        return dict.fromkeys(names, "") | {file_id: failures.get(names[file_id], "it is in use") for file_id in due}


@functools.lru_cache(maxsize=32)  # A transfer tool may fetch one file in many ranges.
def _pages_told_of(storage: Storage, file: StoredFile) -> list[tuple[str, float]]:
    """Return the URL and time of each record that is about a page whose capture is not in the file."""
    heads = [*record_heads.read(file.name, lambda: storage.open(file.name, 0))]
    captured = {head.url for head in heads if head.is_capture}
    return [(head.url, head.time) for head in heads if head.url and head.url not in captured]

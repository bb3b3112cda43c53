"""Whether the files are whole, agree with the database, and hold the payload of every revisit."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from harvester.archive import mounts
from harvester.archive.late_files import aside_name
from harvester.archive.reader import RecordPlace
from harvester.archive.storage import Damaged, FolderStorage, Storage
from harvester.errors import Notice, Problem, StorageError
from harvester.formatting import one_line
from harvester.postcrawl.records import index_files, inspection
from harvester.postcrawl.records.inspection import CheckedRecord
from harvester.postcrawl.verify import adoption, fixity, index_check
from harvester.postcrawl.verify.fixity import FileCheck
from harvester.postcrawl.verify.repair import SecondCopy
from harvester.reports.job import pruning
from harvester.reports.statistics import moment
from harvester.system.disk import storage_errors
from harvester.urls.canonical import short_hash
from harvester_db.archive import adopted, foreign_revisits, lost_files, origins, verification
from harvester_db.archive.adopted import Adopted
from harvester_db.archive.verification import Source
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.crawl import files, superseded
from harvester_db.model import File, FileState
from harvester_db.planning import jobs
from harvester_db.postcrawl import closing, misses

MOST_LISTED = 20  # The limit holds for the faults of each file.

_UNKNOWN = Notice("the database does not know this file", Problem.FILE_UNKNOWN)


@dataclass
class Fault:
    job: int | None
    file: str | None
    text: str


@dataclass
class VerificationResult:
    files: int = 0
    bytes: int = 0
    records: int = 0
    revisits: int = 0
    revisits_elsewhere: int = 0  # Their originals are in another archive, and so could not be read.
    unsealed: int = 0  # These files are still being written, or await recovery.
    faults: list[Fault] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)
    unrepaired: list[str] = field(default_factory=list)  # The second copy has no files with their checksums.
    outdated_indexes: list[str] = field(default_factory=list)  # These are whole, but as the first release wrote them.
    kept_aside: dict[str, str] = field(default_factory=dict)  # Each file's name maps to the reason.


def verify(
    database: Database,
    storage: Storage,
    job_id: int | None,
    since: str | None,
    on_file: Callable[[str], None] = lambda _: None,
    second_copy: SecondCopy | None = None,
) -> VerificationResult:
    job_ids = verification.job_ids(database, moment("since", since))
    if job_id:
        family = {jobs.get(database, job_id).id, *(patch.id for patch in misses.patches_of(database, job_id))}
        job_ids = [number for number in job_ids if number in family]
    if second_copy:
        _prepare_for_repair(database, storage)
    verifier = Verifier(database, storage, on_file, second_copy)
    result = verifier.of_jobs(job_ids)
    verifier.of_indexes(job_ids)
    if not job_id and not since:
        verifier.of_adopted_files()
        result.faults += _strays(database, storage)
    return result


def _prepare_for_repair(database: Database, storage: Storage) -> None:
    """A fleet's archive may be a mount that is absent. A workspace's lies beside its database, and is simply gone."""
    if database.is_remote:
        mounts.check(database, storage)
    elif isinstance(storage, FolderStorage):
        with storage_errors(storage.folder):
            storage.folder.mkdir(exist_ok=True)


def _strays(database: Database, storage: Storage) -> list[Fault]:
    if verification.first_job_at(database) is None:
        return []
    try:
        names = adoption.unknown_names(database, storage)
    except StorageError as error:
        return [Fault(None, None, f"its files cannot be listed: {error}")]
    faults = [Fault(None, one_line(name, 300), _UNKNOWN) for name in names[:MOST_LISTED]]
    if len(names) > MOST_LISTED:
        faults.append(Fault(None, None, f"it has {len(names) - MOST_LISTED:,} more such files"))
    return faults


def _in_one_line(text: str) -> str:
    return Notice(one_line(text, 600), text.cause) if isinstance(text, Notice) else one_line(text, 600)


class Verifier:
    """Checks files and collects the result.

    It notes damaged files in the database, so no new revisit refers to them.
    """

    def __init__(
        self,
        database: Database,
        storage: Storage,
        on_file: Callable[[str], None] = lambda _: None,
        second_copy: SecondCopy | None = None,
    ) -> None:
        self.result = VerificationResult()
        self._database, self._storage, self._on_file = database, storage, on_file
        self._second_copy = second_copy
        self._sound: set[str] = set()
        self._sought_in_second_copy: set[str] = set()

    def of_jobs(self, job_ids: Iterable[int]) -> VerificationResult:
        """Check these jobs. Give the oldest first, so that most originals are read before the revisits to them."""
        for job_id in job_ids:
            if not jobs.get(self._database, job_id).pruning:
                stated, done, captured = verification.counts(self._database, job_id)
                if not stated == done == captured and not jobs.get(self._database, job_id).pruning:
                    text = f"it counts {stated:,} captures, has {captured:,}, and calls {done:,} URLs done"
                    self.result.faults.append(Fault(job_id, None, text))
            for file in verification.files_of(self._database, job_id):
                if file.state == FileState.STORED:
                    self._add(job_id, file.name, self._faults_of(file))
                else:
                    self.result.unsealed += 1
            self._check_pruned_rows(job_id)
            for name, reason in lost_files.kept_aside(self._database, job_id).items():
                self.result.kept_aside[aside_name(name)] = reason
        return self.result

    def of_indexes(self, job_ids: list[int]) -> None:
        """Call this after `of_jobs`. A repair writes a faulty index again, since it has no checksum to be found by."""
        damaged = {fault.file for fault in self.result.faults}
        checked = index_check.check(self._database, self._storage, job_ids, damaged)
        if self._second_copy and checked.faults:
            for job_id in sorted({job_id for job_id, _, _ in checked.faults}):
                index_files.rebuild(self._database, self._storage, job_id)
            checked = index_check.check(self._database, self._storage, job_ids, damaged)
        self.result.faults += itertools.starmap(Fault, checked.faults)
        self.result.outdated_indexes = checked.outdated

    def of_adopted_files(self) -> None:
        """Check the adopted files by themselves, since the database has no captures to compare them with."""
        for file in adopted.all_files(self._database):
            try:
                faults = self._damage_to(file, self._read(file))
            except StorageError as error:
                faults = [str(error)]
            self._add(None, file.name, faults)

    def _add(self, job_id: int | None, name: str, faults: list[str]) -> None:
        self.result.faults += (Fault(job_id, name, _in_one_line(text)) for text in faults[:MOST_LISTED])
        if len(faults) > MOST_LISTED:
            self.result.faults.append(Fault(job_id, name, f"and {len(faults) - MOST_LISTED:,} more"))
        if not faults:
            self._sound.add(name)

    def _read(self, file: File | Adopted) -> FileCheck:
        """Read the file through, and once more if it has to be repaired."""
        self._on_file(file.name)
        self.result.files += 1
        try:
            reading = fixity.read(self._storage, file.name)
        except StorageError:
            if not self._repair(file):
                raise
            reading = fixity.read(self._storage, file.name)
        if reading.sha256 != file.sha256 and self._repair(file):
            reading = fixity.read(self._storage, file.name)
        self.result.bytes += reading.length
        self.result.records += reading.records
        return reading

    def _repair(self, file: File | Adopted) -> bool:
        if not self._second_copy or file.name in self._sought_in_second_copy:
            return False
        self._sought_in_second_copy.add(file.name)
        if not self._second_copy.restore(self._storage, file.name, file.length, file.sha256 or ""):
            self.result.unrepaired.append(file.name)
            return False
        verification.note_damage(self._database, file.name, None)
        self.result.repaired.append(file.name)
        return True

    def _check_pruned_rows(self, job_id: int) -> None:
        for name in pruning.exported_names(jobs.get(self._database, job_id)):
            if pruning.is_sound(self._storage, name):
                continue
            if self._second_copy and self._second_copy.restore_rows(self._storage, name):
                self.result.repaired.append(name)
            elif not pruning.may_never_have_existed(self._storage, name):
                self._add(job_id, name, ["this file of the job's pruned rows is missing or damaged"])
                if self._second_copy:
                    self.result.unrepaired.append(name)

    @staticmethod
    def _damage_to(file: File | Adopted, reading: FileCheck) -> list[str]:
        """A file that has changed gets one line, since whatever else is wrong with it follows from that."""
        if change := reading.change_since_sealed(file.length, file.sha256):
            return [change]
        return [str(flaw) for flaw in reading.flaws]

    def _faults_of(self, file: File) -> list[str]:
        try:
            reading = self._read(file)
        except StorageError as error:
            return [Notice(str(error), error.cause) if error.cause == Problem.FILE_MOVED else str(error)]
        if origins.of_file(self._database, file.id):
            return self._faults_of_imported(file, reading)
        damage = self._damage_to(file, reading)
        verification.note_damage(self._database, file.name, one_line(damage[0], 600) if damage else None)
        if reading.sha256 != file.sha256 or reading.unreadable_from is not None:
            return damage
        # What was written after the backup that the database was restored from has no rows.
        recorded = verification.recorded_length(self._database, file)
        end = math.inf if recorded is None else recorded
        answers = {offset: record for offset, record in reading.answers.items() if offset < end}
        revisits = [record for record in answers.values() if record.kind == "revisit"]
        return [*damage, *self._unresolved(revisits), *self._disagreements(file, answers)]

    def _faults_of_imported(self, file: File, reading: FileCheck) -> list[str]:
        """Its records were checked as it came, by what other crawlers write. So only a change can be a fault.

        Its revisits may refer to a part of the other archive that has not been imported.
        """
        reading.flaws = [flaw for flaw in reading.flaws if flaw.offset == reading.unreadable_from]
        damage = self._damage_to(file, reading)
        verification.note_damage(self._database, file.name, one_line(damage[0], 600) if damage else None)
        if damage:
            return damage
        self.result.revisits += sum(record.kind == "revisit" for record in reading.answers.values())
        self.result.revisits_elsewhere += foreign_revisits.count_unresolved(self._database, [file.id])
        rows = closing.captures_in(self._database, file)
        lacking = (row for row in rows if row.record_offset not in reading.answers)
        return [f"the capture of {row.url} is not at {row.record_offset}" for row in lacking]

    def _disagreements(self, file: File, answers: dict[int, CheckedRecord]) -> Iterator[str]:
        has_rows = False
        for row in closing.captures_in(self._database, file):
            has_rows = True
            if not row.record_length:  # A job that writes only ARC has no record of a duplicate or an FTP error.
                continue
            record = answers.pop(row.record_offset, None)
            if record is None:
                yield f"the capture of {row.url} is not at {row.record_offset}"
            elif (record.url, record.digest) != (row.url, row.digest):
                yield f"the record at {record.offset} is not the capture of {row.url} that the database has"
        if not answers:
            return
        # These are read after the captures, since a running job may supersede a capture at any moment.
        for answer in superseded.of_job(self._database, file.job_id):
            if answer.file_id == file.id:
                has_rows = True
                answers.pop(answer.record_offset, None)
        # Pruning leaves rows only for originals, and an ARC beside a WARC has none of its own.
        if (has_rows or ".warc" in file.name) and not jobs.get(self._database, file.job_id).pruning:
            for record in answers.values():
                yield f"the database has no capture for the record of {record.url} at {record.offset}"

    def _unresolved(self, revisits: list[CheckedRecord]) -> Iterator[str]:
        self.result.revisits += len(revisits)
        for some in bulk.chunks(revisits):
            known = defaultdict[tuple[str, str, str], list[Source]](list)
            url_hashes = {short_hash(revisit.refers_to[0]) for revisit in some}
            for source in verification.sources(self._database, list(url_hashes)):
                known[source.url, source.record_id, source.digest].append(source)
            for revisit in some:
                causes = [self._why_not(source) for source in known[*revisit.refers_to, revisit.digest]]
                if None not in causes:
                    cause = causes[0] if causes else "its original is not known"
                    yield f"the revisit of {revisit.url} does not resolve: {cause}"

    def _why_not(self, source: Source) -> str | None:
        if source.is_imported and not source.path:
            self.result.revisits_elsewhere += 1
            return None
        is_stored = not source.is_imported or source.path == source.file
        if is_stored and source.file in self._sound:
            return None
        cause = self._fault_of_original(source)
        if cause and is_stored and self._repair(files.named(self._database, [source.file])[source.file]):
            return self._fault_of_original(source)
        return cause

    def _fault_of_original(self, source: Source) -> str | None:
        try:
            with RecordPlace.at(self._storage, source.path or source.file, source.offset).open() as stream:
                record = next(inspection.records(stream), None)
        except StorageError as error:
            return str(error)
        except Damaged:
            record = None
        # Another archive's records need not have our digests.
        if (
            record
            and record.holds_payload
            and (source.is_imported or (record.digest, record.fault) == (source.digest, None))
        ):
            return None
        verification.note_damaged_original(self._database, source)
        return f"its original in {source.file} at offset {source.offset} is damaged"

"""The steps that take one file into the archive: copy it, check it, store it, record it, and index it.

Nothing counts until the one transaction that records the file, and every step before that can be repeated.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harvester.archive import extents, strict_reader
from harvester.archive.extents import Extent
from harvester.archive.info import DISPOSABLE
from harvester.archive.storage import Damaged, FolderStorage, Storage
from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.planning.harvests import placeholders
from harvester.postcrawl.importing import locating, placing, repeats, sources, withheld
from harvester.postcrawl.importing.repeats import Repeats
from harvester.postcrawl.importing.rows import SeedChooser
from harvester.postcrawl.importing.sources import Source, Unusable
from harvester.postcrawl.importing.staging import StagedFile
from harvester.postcrawl.index import filling
from harvester.postcrawl.records import index_files, stand_ins
from harvester.postcrawl.records import scratch as scratches
from harvester.system.disk import storage_errors
from harvester.template import load
from harvester_db.archive import foreign_revisits, import_jobs, origins, stored_files, verification
from harvester_db.archive.import_jobs import AlreadyThere, Destination, NewFile
from harvester_db.archive.origins import Origin
from harvester_db.core.database import Database
from harvester_db.model import File, FileState, JobTerms

_OF_TEST_RUN = re.compile(r"test-\d{17}-(\d+)-")


@dataclass
class Imported:
    """What an import has done so far."""

    files: int = 0
    bytes: int = 0
    captures: int = 0  # Revisits count, and so does robots.txt.
    known_files: int = 0  # The archive had these already, or every capture in them.
    known_captures: int = 0  # The archive had these in other files than the new ones that hold them.
    superseded: int = 0
    unusable: int = 0  # These records have no valid URL.
    without_original: int = 0  # These revisits refer to records that are not in the archive yet.
    jobs: dict[int, str] = field(default_factory=dict)  # Each has the name of its harvest.
    notes: dict[str, str] = field(default_factory=dict)  # The key is the file.
    damaged: dict[str, str] = field(default_factory=dict)  # Each file maps to the cause.


@dataclass
class Watcher:
    on_progress: Callable[[float, Imported], None] = lambda *_: None  # It is given the share that is done.
    on_damage: Callable[[str, str], None] = lambda *_: None


class Importer:
    """Imports files. `harvest` is None if the operator has named none."""

    def __init__(
        self, database: Database, storage: Storage, work: Path, harvest: str | None, in_place: bool, watcher: Watcher
    ) -> None:
        self.done = Imported()
        self._database, self._storage, self._harvest, self._in_place = database, storage, harvest, in_place
        # A copy that is made on the archive's own disk need only be renamed.
        self._work = storage.folder if isinstance(storage, FolderStorage) else work
        self._watcher, self._template = watcher, load.load(None, {})
        self._superseded: dict[str, str] = {}  # Each record's id maps to the cause.
        self._file_ids: list[int] = []
        self._job_ids: set[int] = set()
        self._test_jobs: set[tuple[Path, str]] = set()
        # Progress is in bytes. Each is read twice: to be copied or summed, and to be checked.
        self._total = self._read = self._end_of_path = 0

    def run(self, found: sources.Found) -> Imported:
        for label, cause in found.unusable:
            self._refuse(label, cause)
        for path in found.unfinished:
            self.done.notes[one_line(str(path))] = "it is left out, since its name says that it is unfinished"
        sizes = [2 * _size_of(path) for path in found.files]
        self._total = sum(sizes)
        filling.catch_up(self._database, self._storage)  # It is by the index that a capture is known again.
        with self._scratch() as scratch:
            self._read_superseded(found.files, scratch)
            for path, size in zip(found.files, sizes, strict=True):
                self._end_of_path += size
                for source in sources.in_file(path, scratch):
                    self._try(source)
                self._advance(size)
        import_jobs.end(self._database, sorted(self._job_ids))
        self.done.without_original = foreign_revisits.count_unresolved(self._database, self._file_ids)
        return self.done

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[Path]:
        with contextlib.ExitStack() as stack:
            with storage_errors(self._work):
                self._work.mkdir(parents=True, exist_ok=True)
                folder = stack.enter_context(scratches.folder("import", self._work))
            yield folder

    def _read_superseded(self, paths: Sequence[Path], scratch: Path) -> None:
        """Read our metadata WARCs first, even those that are imported already. A damaged one is named in its turn."""
        for path in paths:
            is_likely = withheld.METADATA_NAME.search(path.name.removesuffix(extents.LINK)) or path.suffix == ".zip"
            for source in sources.in_file(path, scratch) if is_likely else ():
                if isinstance(source, Source) and withheld.METADATA_NAME.search(source.name):
                    with contextlib.suppress(Damaged, InputError), sources.reading(), source.open() as stream:
                        self._superseded.update(withheld.superseded_in(stream))

    def _try(self, source: Source | Unusable) -> None:
        if isinstance(source, Unusable):
            self._refuse(*source)
            return
        try:
            try:
                self._take(source)
            except Damaged as damage:
                if damage.cause != strict_reader.ONE_MEMBER:
                    raise
                # No record of such a file can be read without all that come before it.
                self._take(sources.gunzipped(source))
                self.done.notes[str(source)] = "it is compressed as a whole, so the archive has it decompressed"
        except (Damaged, InputError) as error:
            self._refuse(str(source), str(error))

    def _refuse(self, label: str, cause: str) -> None:
        self.done.damaged[label] = one_line(cause, 600)
        self._watcher.on_damage(label, self.done.damaged[label])

    def _advance(self, amount: int) -> None:
        self._read = min(self._read + amount, self._end_of_path)
        self._watcher.on_progress(self._read / (self._total or 1), self.done)

    def _take(self, source: Source) -> None:
        with self._scratch() as scratch:
            stays = source.extent if self._in_place or source.is_linked or self._is_in_archive(source) else None
            known = origins.with_stamp(self._database, source.stamp)
            if known and not self._is_wanting(known, bool(stays)):
                self._count_known(known, source, scratch)
                return
            content = sources.pieces(source, self._advance)
            if stays:
                extent, sha256 = stays, _checksum(content)
            else:
                sha256 = sources.copy(content, copy := scratch / "copy")
                extent = Extent(str(copy), 0, copy.stat().st_size)
            if known := origins.with_checksum(self._database, sha256):
                if self._is_wanting(known, bool(stays)):
                    self._put_back(known, extent, bool(stays), scratch)
                    self.done.notes[str(source)] = f"the archive knew it as {known.name}, and now has it from here"
                self._count_known(known, source, scratch)
                return
            staged = StagedFile(source, extent, sha256, scratch, self._template, self._superseded, self._advance)
            if reason := self._why_left_out(staged):
                self.done.notes[str(source)] = f"it is left out, since {reason}"
            else:
                self._add(staged, bool(stays), scratch)

    def _why_left_out(self, staged: StagedFile) -> str | None:
        if staged.is_ours and staged.info.get("description") == stand_ins.DESCRIPTION:
            return "its records only stand in for others in replay"
        # Only a test run's WARC says what it is. Its metadata WARC and any ARC come after it, and name the same job.
        if named := _OF_TEST_RUN.match(staged.source.name):
            job = (staged.source.path.parent, named[1])
            if job in self._test_jobs or (staged.is_ours and DISPOSABLE in staged.info):
                self._test_jobs.add(job)
                return "it is a test run's"
        return None

    def _is_in_archive(self, source: Source) -> bool:
        return isinstance(self._storage, FolderStorage) and source.path == self._storage.folder.resolve() / source.name

    def _is_there(self, file: File) -> bool:
        return self._storage.size(file.name) == file.length

    def _is_wanting(self, file: File, stays: bool) -> bool:
        """Tell whether an imported file is missing or damaged, or lies outside though a copy is now asked for."""
        if not (origin := origins.of_file(self._database, file.id)):
            return False
        is_damaged = verification.is_damaged(self._database, file.id)
        return is_damaged or bool(origin.left_at and not stays) or not self._is_there(file)

    def _put_back(self, file: File, extent: Extent, stays: bool, scratch: Path) -> None:
        origin, copy = origins.of_file(self._database, file.id), scratch / "copy"
        if stays and origin and origin.left_at:
            locating.move(self._database, self._storage, file, extent, scratch)
            return
        if stays:  # A link cannot take the place of a copy.
            with extent.open() as stream:
                sources.copy(iter(lambda: stream.read(sources.PIECE), b""), copy)
        self._storage.store(copy, file.name, file.sha256 or "")
        self._storage.remove(file.name + extents.LINK)
        origins.note_place(self._database, file.id, None)
        verification.note_damage(self._database, file.name, None)

    def _count_known(self, file: File, source: Source, scratch: Path) -> None:
        """An import that died after it recorded the file has left its job open, and perhaps the file unindexed."""
        self.done.known_files += 1
        if origins.of_file(self._database, file.id):
            self._job_ids.add(file.job_id)
            self._finish(file, source, scratch, is_new=False)
        elif self._is_there(file):
            locating.use_stored_file(self._database, self._storage, source.name, file.name)

    def _add(self, staged: StagedFile, stays: bool, scratch: Path) -> None:
        known = Repeats(self._database, self._storage)
        records = (new for batch in staged.batches() for new in known.marked(batch))
        if staged.captures and all(new.cause == repeats.CAUSE for new in records):
            self.done.known_files += 1
            return
        source, extent = staged.source, staged.extent
        name, is_stored = placing.name_for(self._database, self._storage, staged)
        is_linked = stays and not is_stored
        if is_linked:
            placing.link(self._storage, name, extent, scratch)
        elif not is_stored:
            self._storage.store(Path(extent.path), name, staged.sha256)
            if self._in_place:
                self.done.notes[str(source)] = "it is compressed within its package, so it was copied"
        left_at = one_line(extent.path) if is_linked else None
        origin = Origin(one_line(str(source.path)), source.member, source.stamp, left_at)
        try:
            file = self._record(staged, NewFile(name, extent.length, staged.sha256, staged.is_metadata, origin), known)
        except AlreadyThere:
            self.done.known_files += 1
            if not is_stored and (first := origins.with_checksum(self._database, staged.sha256)) and first.name != name:
                self._storage.remove(name + extents.LINK if is_linked else name)
        else:
            self._finish(file, source, scratch, is_new=True)

    def _record(self, staged: StagedFile, file: NewFile, known: Repeats) -> File:
        harvest = placeholders.for_import(self._database, self._harvest, staged.harvest)
        terms = JobTerms(load.to_stored(self._template), {}, harvest.terms.channel, 0)
        # A package makes one job. So do the files of one folder, as far as they say that they are of one crawl.
        group = staged.source.package_label or one_line(f"{staged.source.path.parent} {staged.crawl}")
        first_page, captures, repeated = _first_page(staged, known), 0, 0
        with import_jobs.adding(self._database, Destination(harvest.id, group, terms), file) as transaction:
            transaction.add_seeds(staged.seeds or ([] if transaction.seeds() else first_page))
            chooser = SeedChooser(transaction.seeds())
            for batch in map(known.marked, staged.batches()):
                transaction.add([chooser.with_seed(new) for new in batch])
                captures += sum(not new.cause for new in batch)
                repeated += sum(new.cause == repeats.CAUSE for new in batch)
        superseded = staged.captures - captures - repeated
        done = self.done
        done.files, done.bytes, done.captures = done.files + 1, done.bytes + file.length, done.captures + captures
        done.known_captures, done.superseded = done.known_captures + repeated, done.superseded + superseded
        done.unusable += staged.unusable
        done.jobs[transaction.job_id] = harvest.name or ""
        self._job_ids.add(transaction.job_id)
        self._file_ids.append(transaction.file_id)
        return File(
            transaction.file_id, transaction.job_id, file.name, FileState.STORED, None, file.length, file.sha256
        )

    def _finish(self, file: File, source: Source, scratch: Path, is_new: bool) -> None:
        locating.use_stored_file(self._database, self._storage, source.name, file.name)
        stored, index = stored_files.get(self._database, file.id), index_files.index_name(file)
        if stored and index and not stored.is_metadata and (is_new or self._storage.size(index) is None):
            index_files.store_imported(self._database, self._storage, file, scratch)


def _first_page(staged: StagedFile, known: Repeats) -> list[str]:
    """Return the URL that must do for a seed, if the file has any."""
    records = (new for batch in staged.batches() for new in known.marked(batch))
    return [*itertools.islice((new.capture.url for new in records if new.keys and not new.cause), 1)]


def _checksum(content: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in content:
        digest.update(piece)
    return digest.hexdigest()


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:  # The fault is told when the file's turn comes.
        return 0

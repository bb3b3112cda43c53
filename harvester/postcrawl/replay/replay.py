"""What there is to replay of a job or a workspace, and opening it in pywb."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from harvester.archive.storage import FolderStorage, Storage
from harvester.errors import InputError, Problem, StorageError
from harvester.formatting import compact_time
from harvester.postcrawl.records import cdxj, originals, playable, scratch, stand_ins
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.inspection import Summed
from harvester.postcrawl.records.stand_ins import StandIns
from harvester.postcrawl.replay import pywb
from harvester.reports.job.misses import spoilt_since
from harvester.reports.job.report import JobReport
from harvester.system.disk import open_synced, storage_errors
from harvester_db.archive import verification
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.planning import jobs
from harvester_db.postcrawl import closing, misses

_ORIGINALS = "originals.warc.gz"


class ReplaySelection(NamedTuple):
    names: tuple[str, ...]
    needs_originals: bool  # whether its revisits may refer to records in other files


def selected(database: Database, job_id: int | None) -> tuple[ReplaySelection, int]:
    """Select the files of a job and its patches, or of all jobs. Return them with the id of the job to open at."""
    if job_id:
        job_id = jobs.get(database, job_id).patch_of or job_id
        job_ids = [job_id, *(patch.id for patch in misses.patches_of(database, job_id))]
    else:
        job_ids = verification.job_ids(database, None)
    stored = {number: _playable(database, number) for number in job_ids}
    if not (latest := next((number for number in reversed(job_ids) if stored[number]), None)):
        raise InputError("no file is sealed yet; a job seals its files when it is paused or ends")
    names = tuple(name for some in stored.values() for name in some)
    return ReplaySelection(names, bool(job_id) or verification.has_imports(database)), latest


def _playable(database: Database, job_id: int) -> list[str]:
    """Name a job's files to replay. An ARC beside a WARC only repeats it, and has no rows to say what is current."""
    stored = files.stored(database, job_id)
    warcs = [file for file in stored if file.name.endswith((".warc", ".warc.gz"))]
    arcs = [file for file in stored if file.name.endswith((".arc", ".arc.gz"))]
    if warcs:
        arcs = [file for file in arcs if next(closing.captures_in(database, file), None)]
    return [file.name for file in (*warcs, *arcs)]


def start_of(database: Database, job_id: int, url: str | None = None) -> str:
    """Return TIME/URL, as pywb's addresses end. The URL is by default that of the first seed that did not fail."""
    report = JobReport(database, job_id, None)
    url = url or min(report.seed_results, key=lambda seed: bool(seed.failure)).url
    pages = [url, *(seed.redirect for seed in report.seed_results if seed.url == url and seed.redirect)]
    good = spoilt_since(database, report.job.patch_of or job_id, pages).values()
    return f"{min(good, default=compact_time(report.job.ended_at or report.job.touched_at)[:14])}/{url}"


@contextlib.contextmanager
def opened(
    database: Database,
    storage: Storage,
    selection: ReplaySelection,
    cache: Path | None,
    port: int,
    say: Callable[[str], None],
) -> Iterator[subprocess.Popen[bytes]]:
    """Index the selection and run pywb on it. `cache` keeps the indexes and the stand-ins for the next time."""
    if not isinstance(storage, FolderStorage):
        raise InputError("replay needs an archive in a folder", Problem.ARCHIVE_NOT_IN_FOLDER)
    programs = pywb.programs(say)
    with scratch.folder("harvester-replay") as home:
        cache = cache or home / "cache"
        withheld = _withheld(database, storage, selection, say)
        indexed = _indexes(storage, withheld, cache, say)
        indexes = list(indexed.values())
        warcs = {name: withheld[name] for name in indexed if ".warc" in name}
        if selection.needs_originals and (at_hand := _originals(database, storage, warcs, home, say)):
            originals.write(storage, at_hand, home / _ORIGINALS)
            indexes.append(_cached_index(FolderStorage(home), _ORIGINALS, frozenset(), home))
        (home / "indexes").mkdir()
        for index in indexes:
            (home / "indexes" / index.name).symlink_to(index.absolute())
        with pywb.running(programs, home, home / "indexes", [storage.folder, cache.absolute(), home], port) as process:
            yield process


def _originals(
    database: Database, storage: Storage, warcs: dict[str, frozenset[int]], home: Path, say: Callable[[str], None]
) -> list[verification.Source]:
    """Return the originals that these files need from others, as far as they can be had."""
    needed = originals.needed(database, storage, warcs, home)
    gone = {name for name in {source.file for source in needed if not source.is_imported} if not storage.size(name)}
    for name in sorted(gone):
        say(f"{name} is missing, so the revisits that refer to it will not play")
    return [source for source in needed if originals.is_at_hand(source) and source.file not in gone]


def _withheld(
    database: Database, storage: Storage, selection: ReplaySelection, say: Callable[[str], None]
) -> dict[str, frozenset[int]]:
    """Each file of the selection, with the offsets of the records that must not be offered."""
    selected_files = files.named(database, selection.names)
    found = dict[str, frozenset[int]]()
    for name, file in selected_files.items():
        if name in found:
            continue
        current = CurrentRecords(database, storage, file.job_id)
        try:
            found |= {member.name: current.withheld(member) for member in current.files}
        except StorageError as error:  # The rows of a pruned job have been moved away.
            say(f"Job {current.job.id} may show failures that were mended: {error}")
            found |= {member.name: current.superseded(member) for member in current.files}
    return {name: found.get(name, frozenset()) for name in selection.names}


def _indexes(
    storage: FolderStorage, withheld: dict[str, frozenset[int]], cache: Path, say: Callable[[str], None]
) -> dict[str, Path]:
    """The index of each file, by its name. A file that is missing or damaged does not keep the others from readers."""
    indexes = {}
    for name, offsets in withheld.items():
        try:
            indexes[name] = _cached_index(storage, name, offsets, cache)
        except StorageError as error:
            say(f"{name} is left out: {error}")
    if not indexes:
        raise StorageError("no file could be indexed for replay")
    return indexes


def _cached_index(storage: FolderStorage, name: str, withheld: frozenset[int], cache: Path) -> Path:
    """The index of a file, with its stand-ins beside it. It is made anew after a patch, or a repair of the file."""
    with storage.open(name, 0) as stream:
        state = os.fstat(stream.fileno())
    version = repr((state.st_size, state.st_mtime_ns, sorted(withheld)))
    stem = f"{name}.{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    index = cache / f"{stem}.cdxj"
    with storage_errors(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if index.exists():
                return index
            with scratch.folder(name, cache) as folder:
                copies = folder / f"{stem}.stand-ins"
                with (
                    storage.open(name, 0) as stream,
                    StandIns(copies) as writer,
                    open_synced(folder / "index", "w") as file,
                ):
                    found = playable.in_file(Summed(stream), name, folder, stand_ins.wanted)
                    offered = (answer for answer in found if answer.entry.offset not in withheld)
                    file.writelines(cdxj.in_order(writer.line_for(answer, name) for answer in offered))
                if copies.exists():
                    copies.rename(cache / copies.name)
                (folder / "index").rename(index)
            (cache / f"{name}.cdxj").unlink(missing_ok=True)  # The first release kept pywb's own index here.
    return index

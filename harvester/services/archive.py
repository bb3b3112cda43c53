"""Looking after the archive and the database: verifying, indexing, exporting, importing and pruning."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harvester.archive import mounts
from harvester.errors import InputError, invalid_argument
from harvester.formatting import counted
from harvester.planning import dedup_import
from harvester.postcrawl.export import mirror, packages
from harvester.postcrawl.export.mirror.export import Exported
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import index_files
from harvester.postcrawl.verify import adoption, verification
from harvester.postcrawl.verify.repair import SecondCopy
from harvester.reports.job.pruning import prune as prune_job
from harvester.services.caller import Caller
from harvester.services.common import (
    Id,
    Request,
)
from harvester.system.disk import storage_errors
from harvester.template import load
from harvester.template.units import duration
from harvester_db import schema
from harvester_db.planning import jobs
from harvester_db.reporting import pruning

Package = Literal["wacz", "bag"]
Listener = Callable[[str], None]


class Narrowing(Request):
    job: Id | None = None
    since: str | None = None


@dataclass
class ImportedCaptures(dedup_import.Tally):
    problems: list[str] = field(default_factory=list)


def verify(
    who: Caller, given: Narrowing, *, on_file: Listener = lambda _: None, second_copy: SecondCopy | None = None
) -> verification.Verdict:
    """Read the stored files and check them. The answer comes when all are read."""
    found = verification.verify(who.database, who.storage(), given.job, given.since, on_file, second_copy)
    who.read(f"verified {counted(found.files, 'file')}: {counted(len(found.faults), 'fault')}")
    if found.repaired:
        who.did(f"repaired {', '.join(found.repaired)}")
    return found


def rebuild_indexes(who: Caller, job: Id | None, *, on_file: Listener = lambda _: None) -> index_files.Rebuilt:
    """Write the CDXJ indexes of a job and its patches again."""
    done = index_files.rebuild(who.database, who.storage(), job, on_file)
    who.did(f"wrote the indexes of {f'job {job}' if job else 'all jobs'} again")
    return done


def export_package(who: Caller, job: int, package: Package, path: Path, originals: bool) -> packages.Packed:
    pack = packages.wacz if package == "wacz" else packages.bag
    done = pack(who.database, who.storage(), review.subject(who.database, job).id, path, originals)
    who.read(f"exported job {job} as {path.name}")
    return done


def export_mirror(
    who: Caller, job: int, settings: Mapping[str, object], folder: Path | None, usual: Path
) -> tuple[Path, Exported]:
    """Write a browsable folder to `folder`, else where the settings say, else below `usual`."""
    wanted = load.changed(load.thaw(jobs.template(who.database, job)), settings).mirror
    root = folder or mirror.folder_for(wanted, usual)
    return root, mirror.export(who.database, who.storage(), job, root, wanted)


def import_captures(who: Caller, files: Sequence[Path], on_problem: Listener) -> ImportedCaptures:
    """Add the captures of ARC, WARC or CDX files to the dedup index. A bad file does not hold up the rest."""
    done = ImportedCaptures()
    for file in files:
        try:
            dedup_import.import_file(who.database, file, done)
        except InputError as error:
            done.problems.append(str(error))
            on_problem(str(error))
    who.did(f"imported {counted(done.added, 'capture')} from {counted(done.files, 'file')} into the dedup index")
    return done


def upgrade(who: Caller) -> str:
    schema.upgrade(who.database)
    who.did(f"brought the database to schema {schema.HEAD}")
    return schema.HEAD


def adopt(who: Caller, work_folder: Path) -> adoption.Adoption:
    """Keep the files that are newer than a restored database. The caller holds the lock of the work folder."""
    _check_mount(who)
    done = adoption.adopt(who.database, who.storage(), work_folder)
    who.did(f"sealed {counted(len(done.sealed), 'open file')}, and adopted {counted(len(done.adopted), 'file')}")
    return done


def prune(who: Caller, older_than: str, frontier: bool, scratch: Path) -> Iterator[tuple[int, int]]:
    """Move the rows of old jobs into the archive, and yield each job with its number of rows."""
    try:
        age = duration(older_than)
    except ValueError as error:
        raise invalid_argument("older_than", error) from None
    _check_mount(who)
    with storage_errors(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    storage = who.storage()
    for job in pruning.candidates(who.database, age, frontier):
        rows = prune_job(who.database, storage, scratch, job, frontier)
        who.did(f"pruned job {job}, of {counted(rows, 'row')}")
        yield job, rows


def _check_mount(who: Caller) -> None:
    if who.database.is_remote:
        mounts.check(who.database, who.storage())

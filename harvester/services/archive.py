"""Looking after the archive and the database: verifying, indexing, exporting, importing and pruning."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from harvester import environment
from harvester.archive import mounts, recovery
from harvester.errors import InputError, reading_argument
from harvester.formatting import counted
from harvester.local.workspace import Workspace
from harvester.planning import dedup_import
from harvester.postcrawl.export import packages
from harvester.postcrawl.export.mirror import export as mirror
from harvester.postcrawl.index import filling
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import index_files
from harvester.postcrawl.verify import adoption, verification
from harvester.postcrawl.verify.repair import SecondCopy
from harvester.reports.job.pruning import prune as prune_job
from harvester.services.caller import Caller
from harvester.services.common import Id, Request
from harvester.services.reading.captures import screen_for
from harvester.template import load
from harvester.template.units import duration
from harvester_db import schema
from harvester_db.model import JobState
from harvester_db.planning import jobs
from harvester_db.reporting import pruning

Package = Literal["wacz", "bag"]
Listener = Callable[[str], None]


class Narrowing(Request):
    job: Id | None = None
    since: str | None = None


@dataclass
class ImportedCaptures(dedup_import.ImportTally):
    problems: list[str] = field(default_factory=list)


class Pruned(TypedDict):
    jobs: list[int]
    rows: int


class AutoPruning(TypedDict):
    seconds: float | None


def verify(
    caller: Caller, given: Narrowing, *, on_file: Listener = lambda _: None, second_copy: SecondCopy | None = None
) -> verification.VerificationResult:
    """Read the stored files and check them. The answer comes when all are read."""
    found = verification.verify(caller.database, caller.storage(), given.job, given.since, on_file, second_copy)
    caller.read(f"verified {counted(found.files, 'file')}: {counted(len(found.faults), 'fault')}")
    if found.repaired:
        caller.did(f"repaired {', '.join(found.repaired)}")
    return found


def rebuild_indexes(caller: Caller, job: Id | None, *, on_file: Listener = lambda _: None) -> index_files.Rebuilt:
    """Write the CDXJ indexes of a job and its patches again, and their entries in the archive's index."""
    failures = filling.rebuild(caller.database, caller.storage(), job)  # An import's CDXJ files are made from this.
    done = index_files.rebuild(caller.database, caller.storage(), job, on_file)
    done.failures = failures | done.failures
    caller.did(f"wrote the indexes of {f'job {job}' if job else 'all jobs'} again")
    return done


def export_package(caller: Caller, job: int, package: Package, path: Path, originals: bool) -> packages.Packed:
    """A WACZ leaves out what is hidden. A bag has it all, and so may be refused to anyone but an admin."""
    database, storage, job_id = caller.database, caller.storage(), review.subject(caller.database, job).id
    if package == "wacz":
        done = packages.wacz(database, storage, job_id, path, originals)
    else:
        done = packages.bag(database, storage, job_id, path, originals, screen_for(caller))
    caller.read(f"exported job {job} as {path.name}")
    return done


def export_mirror(
    caller: Caller, workspace: Workspace | None, job: int, settings: Mapping[str, object], folder: Path | None
) -> tuple[Path, mirror.Exported]:
    """Write a browsable folder to `folder`, else where the settings say, else in the workspace or the current one."""
    if not workspace:  # On a fleet the template may be somebody else's, and must not choose where this user writes.
        settings = {"mirror.basedir": "", **settings}
    if jobs.get(caller.database, job).state != JobState.FINISHED:
        caller.warn(f"job {job} has not finished, so the mirror lacks what is not in stored files yet")
    wanted = load.changed(load.from_stored(jobs.template(caller.database, job)), settings).mirror
    root = folder or mirror.folder_for(wanted, (workspace.folder if workspace else Path()) / "mirror")
    return root, mirror.export(caller.database, caller.storage(), job, root, wanted)


def import_captures(caller: Caller, files: Sequence[Path], on_problem: Listener) -> ImportedCaptures:
    """Add the captures of ARC, WARC or CDX files to the dedup index. A bad file does not hold up the rest."""
    done = ImportedCaptures()
    for file in files:
        try:
            dedup_import.import_file(caller.database, file, done)
        except InputError as error:
            done.problems.append(str(error))
            on_problem(str(error))
    caller.did(f"imported {counted(done.added, 'capture')} from {counted(done.files, 'file')} into the dedup index")
    return done


def upgrade(caller: Caller) -> str:
    schema.upgrade(caller.database)
    caller.did(f"brought the database to schema {schema.HEAD}")
    return schema.HEAD


def adopt(caller: Caller, workspace: Workspace | None) -> adoption.Adoption:
    """Keep the files that are newer than a restored database, in a workspace or in a fleet's work folder."""
    folder = workspace.warcs if workspace else environment.work_folder()
    with workspace.locked() if workspace else recovery.locked(folder):
        _check_mount(caller)
        done = adoption.adopt(caller.database, caller.storage(), folder)
        sealed, adopted = counted(len(done.sealed), "open file"), counted(len(done.adopted), "file")
        caller.did(f"sealed {sealed}, and adopted {adopted}")
        if workspace:
            workspace.settle()
    return done


def prune(
    caller: Caller, workspace: Workspace | None, older_than: str, frontier: bool, on_job: Callable[[int, int], None]
) -> Pruned:
    """Move the rows of old jobs into the archive. `on_job` is told of each job and its number of rows."""
    with reading_argument("older_than"):
        age, done = duration(older_than), Pruned(jobs=[], rows=0)
    _check_mount(caller)
    if workspace and workspace.is_free():
        with workspace.claim():
            workspace.close_jobs()
    storage, scratch = caller.storage(), workspace.folder if workspace else environment.work_folder()
    for job in pruning.candidates(caller.database, age, frontier):
        filling.catch_up(caller.database, storage, job)  # It is far quicker while the job has its rows.
        if (rows := prune_job(caller.database, storage, scratch, job, frontier, caller.did)) is not None:
            on_job(job, rows)
            done["jobs"].append(job)
            done["rows"] += rows
    return done


def get_auto_pruning(caller: Caller) -> AutoPruning:
    """Show after how many seconds the scheduler prunes a finished job. Null means never."""
    return {"seconds": pruning.automatic_age(caller.database)}


def set_auto_pruning(caller: Caller, after: str) -> AutoPruning:
    """Have the scheduler prune finished jobs after a duration, or never if that is "off"."""
    try:
        age = None if after.strip().lower() == "off" else duration(after)
        # A slip such as 30 for 30d would prune every job at once, which cannot be undone.
        if not after.strip()[-1].isalpha():
            raise ValueError
    except ValueError:
        raise InputError(f"give a duration with its unit, such as 90d, or off, not {after!r}") from None
    pruning.set_automatic_age(caller.database, age)
    caller.did("switched automatic pruning off" if age is None else f"set automatic pruning to {after.strip()}")
    return get_auto_pruning(caller)


def _check_mount(caller: Caller) -> None:
    if caller.database.is_remote:
        mounts.check(caller.database, caller.storage())

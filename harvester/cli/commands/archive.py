"""`harvester verify`, `harvester index` and `harvester dedup`, which look after the stored files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, json_option, opened, with_backend, workspace_option
from harvester.cli.support.console import Console
from harvester.cli.support.hints import hinted
from harvester.errors import InputError
from harvester.formatting import counted, readable_size


@click.command()
@click.option("--job", "job_id", metavar="JOB", type=ID, help="Only this job and its patches.")
@click.option("--since", metavar="DATE", help="Only jobs that were at work on this day or later, in UTC.")
@click.option("--repair-from", metavar="DIR", help="Replace missing and damaged files with sound copies from here.")
@click.option("-v", "--verbose", is_flag=True, help="Name each file as it is read.")
@with_backend()
def verify(backend: Backend, job_id: int | None, since: str | None, repair_from: str | None, verbose: bool) -> int:
    """Check that the archive is whole. Reads every stored file, compares it with the database, and exits with 1
    on any fault.
    """
    from harvester.postcrawl.verify.repair import SecondCopy

    on_file = backend.console.say if verbose else lambda _: None
    second_copy = None if repair_from is None else SecondCopy(Path(repair_from), backend.work_folder)
    wanted = services.archive.Narrowing(job=job_id, since=since)
    found = services.archive.verify(backend, wanted, on_file=on_file, second_copy=second_copy)
    read = f"{counted(found.files, 'file')} ({readable_size(found.bytes)}), {counted(found.records, 'record')}"
    lines = [f"{name}: repaired from {repair_from}" for name in found.repaired]
    for fault in found.faults:
        subject = fault.file or (f"job {fault.job}" if fault.job else "the archive")
        lines.append(f"{subject}: {hinted(fault.text)}")
    lines += [f"{name}: no sound copy was found in {repair_from}" for name in found.unrepaired]
    outcome = counted(len(found.faults), "fault") if found.faults else "all is well"
    lines.append(f"{read}, {counted(found.revisits, 'revisit')}: {outcome}")
    if found.unsealed:
        lines.append(f"Not read: {counted(found.unsealed, 'file')} that a running or interrupted job has yet to store")
    if found.revisits_elsewhere:
        lines.append(f"Not read: the originals of {counted(found.revisits_elsewhere, 'revisit')}, in another archive")
    lines += [f"Not read: {name}, which is kept aside since {reason}" for name, reason in found.kept_aside.items()]
    if found.outdated_indexes:
        outdated = counted(len(found.outdated_indexes), "CDXJ file")
        lines.append(f"Out of date: {outdated} from an earlier version; run: harvester index rebuild")
    backend.show(found, lines)
    return 1 if found.faults else 0


@click.group()
def index() -> None:
    """Look after the CDXJ indexes beside the WARC files."""


@index.command()
@click.option("--job", "job_id", metavar="JOB", type=ID, help="Only this job and its patches.")
@click.option("-v", "--verbose", is_flag=True, help="Name each file as it is indexed.")
@with_backend()
def rebuild(backend: Backend, job_id: int | None, verbose: bool) -> int:
    """Write the index of every stored WARC file again. No WARC file is changed."""
    done = services.archive.rebuild_indexes(backend, job_id, on_file=backend.console.say if verbose else lambda _: None)
    lines = [f"{name} could not be indexed: {cause}" for name, cause in done.failures.items()]
    backend.show(done, [*lines, f"Indexed {counted(done.indexes, 'file')}"])
    return 1 if done.failures else 0


@click.group()
def dedup() -> None:
    """Manage the index of what is archived already."""


@dedup.command("import")
@click.argument("paths", metavar="FILE|DIR...", nargs=-1, required=True)
@workspace_option
@json_option
def import_(paths: Sequence[str], workspace: str | None, as_json: bool) -> None:
    """Add the captures in ARC, WARC or CDX files, so that crawls refer to them rather than store them again."""
    from harvester.planning.dedup_import import files_in

    console, files = Console(as_json=as_json), list(files_in(map(Path, paths)))
    with opened(workspace, console, create=True) as backend:
        done = services.archive.import_captures(backend, files, console.warn)
    line = f"{counted(done.added, 'capture')} added from {counted(done.files, 'file')}; {done.known:,} known already"
    console.result(done, [line, *(f"  {count:,} skipped: {cause}" for cause, count in done.skipped.most_common())])
    if done.problems:
        unread = counted(len(done.problems), "file")
        raise InputError(f"{unread} could not be read to the end; what could be read is imported")

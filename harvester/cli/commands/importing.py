"""`harvester import` and `harvester locate`, which bring other crawlers' files into the archive."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support.backends import Backend, json_option, opened, with_backend, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import InputError
from harvester.formatting import counted, readable_size

if TYPE_CHECKING:
    from harvester.postcrawl.importing.importer import Imported


@click.command("import")
@click.argument("paths", metavar="PATH...", nargs=-1)
@click.option("--harvest", metavar="NAME", help="File them under this harvest, made if need be. Default: imported.")
@click.option("--in-place", is_flag=True, help="Leave the files where they are, rather than copy them.")
@click.option("--list", "is_listing", is_flag=True, help="List the imported files with their origins instead.")
@workspace_option
@json_option
def import_(
    paths: Sequence[str], harvest: str | None, in_place: bool, is_listing: bool, workspace: str | None, as_json: bool
) -> None:
    """Take WARC, ARC and WACZ files, and folders of them, into the archive. It can be stopped and run again, and takes
    nothing twice.
    """
    from harvester.planning.harvests.placeholders import checked_name
    from harvester.postcrawl.importing.importer import Watcher
    from harvester.postcrawl.importing.sources import files_in

    console = Console(as_json=as_json)
    if is_listing == bool(paths):
        raise click.UsageError("give the files or folders to import, or else --list")
    if is_listing:
        with opened(workspace, console) as backend:
            _list(backend, harvest)
        return
    # A slip in the arguments must make no workspace.
    found, harvest = files_in(map(Path, paths)), None if harvest is None else checked_name(harvest)

    def on_progress(share: float, done: Imported) -> None:
        taken = f"{counted(done.files, 'file')} imported, with {counted(done.captures, 'capture')}"
        console.show_share(f"{share:.0%} of {counted(len(found.files), 'file')}: {taken}", share)

    watcher = Watcher(on_progress, lambda file, cause: console.warn(f"{file}: {cause}"))
    with opened(workspace, console, create=True) as backend, console.progress():
        done = services.importing.import_files(backend, found, harvest, in_place, backend.work_folder, watcher)
    console.result(done, _summary(done))
    if done.damaged:
        raise InputError(f"{counted(len(done.damaged), 'file')} could not be imported; any others are in the archive")


def _summary(done: Imported) -> Iterator[str]:
    yield from (f"{file}: {note}" for file, note in done.notes.items())
    files = f"{counted(done.files, 'file')} ({readable_size(done.bytes)})"
    known = f"; the archive had {counted(done.known_files, 'file')} already" if done.known_files else ""
    yield f"Imported {files} with {counted(done.captures, 'capture')}{known}"
    for harvest in dict.fromkeys(done.jobs.values()):
        jobs = [str(job) for job, name in done.jobs.items() if name == harvest]
        yield f"  harvest {harvest}: job{'s' if len(jobs) > 1 else ''} {', '.join(jobs)}"
    for count, noun, text in (
        (done.known_captures, "record", "not counted, since the archive has the same in other files"),
        (done.superseded, "record", "not counted, since the crawl superseded them"),
        (done.unusable, "record", "not counted, for lack of a valid URL"),
        (done.without_original, "revisit", "cannot be shown until the files with their originals are imported"),
    ):
        if count:
            yield f"  {counted(count, noun)} {text}"


def _list(backend: Backend, harvest: str | None) -> None:
    files, lines = list(services.importing.list_imported(backend, harvest)), []
    for file in files:
        member = f" ({file['member']})" if file["member"] else ""
        place = f"; it is left at {file['left_at']}" if file["left_at"] else ""
        lines.append(f"{file['name']}: {file['harvest']}, job {file['job']}, from {file['origin']}{member}{place}")
    backend.show(files, lines or ["No file has been imported"])


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@with_backend()
def locate(backend: Backend, paths: Sequence[str]) -> None:
    """Say where files outside the archive are now: those that were imported in place, and those of which only a CDX
    index was imported.
    """
    from harvester.postcrawl.importing.sources import files_in

    done = services.importing.locate(backend, files_in(map(Path, paths)), backend.work_folder)
    for file, cause in done.refused.items():
        backend.warn(f"{file}: {cause}")
    counts = f"{done.unchanged:,} had not moved, and the archive was not looking for {done.unknown:,}"
    lines = [f"{name} is at {place}" for name, place in done.found.items()]
    backend.show(done, [*lines, f"Located {counted(len(done.found), 'file')}; {counts}"])
    if done.refused:
        raise InputError(f"{counted(len(done.refused), 'file')} could not be used")
    if not (done.found or done.unchanged):
        raise InputError("none of these files was imported in place, or is named in an index that was imported")

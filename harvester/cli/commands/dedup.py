"""`harvester dedup`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from harvester import services
from harvester.cli.support.backends import json_option, opened, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import InputError
from harvester.formatting import counted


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

"""`harvester index`."""

from __future__ import annotations

import click

from harvester.cli.console import Console
from harvester.cli.places import json_option, opened, workspace_option
from harvester.wording import counted


@click.group()
def index() -> None:
    """Look after the CDXJ indexes beside the WARC files."""


@index.command()
@click.option("--job", "job_id", metavar="JOB", type=click.IntRange(1, 2**62), help="Only this job and its patches.")
@click.option("-v", "--verbose", is_flag=True, help="Name each file as it is indexed.")
@workspace_option
@json_option
def rebuild(job_id: int | None, verbose: bool, workspace: str | None, as_json: bool) -> int:
    """Write the index of every stored WARC file again. No WARC file is changed."""
    from harvester.quality import indexing

    console = Console(as_json=as_json)
    with opened(workspace) as place:
        done = indexing.rebuild(place.database, place.storage(), job_id, console.say if verbose else lambda _: None)
    lines = [f"{name} could not be indexed: {cause}" for name, cause in done.failures.items()]
    console.result(done._asdict(), [*lines, f"Indexed {counted(done.indexes, 'file')}"])
    return 1 if done.failures else 0

"""`harvester index`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, in_place
from harvester.formatting import counted


@click.group()
def index() -> None:
    """Look after the CDXJ indexes beside the WARC files."""


@index.command()
@click.option("--job", "job_id", metavar="JOB", type=ID, help="Only this job and its patches.")
@click.option("-v", "--verbose", is_flag=True, help="Name each file as it is indexed.")
@in_place()
def rebuild(backend: Backend, job_id: int | None, verbose: bool) -> int:
    """Write the index of every stored WARC file again. No WARC file is changed."""
    done = services.archive.rebuild_indexes(backend, job_id, on_file=backend.console.say if verbose else lambda _: None)
    lines = [f"{name} could not be indexed: {cause}" for name, cause in done.failures.items()]
    backend.show(done, [*lines, f"Indexed {counted(done.indexes, 'file')}"])
    return 1 if done.failures else 0

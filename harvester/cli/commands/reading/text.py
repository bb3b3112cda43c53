"""`harvester text`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support.backends import Backend, with_backend
from harvester.cli.support.counting import counting
from harvester.formatting import counted


@click.group()
def text() -> None:
    """Look after the text that searches, comparisons and datasets use."""


@text.command()
@click.option("--again", is_flag=True, help="Forget all text first, and read every capture anew.")
@with_backend()
def extract(backend: Backend, again: bool) -> int:
    """Extract the text that is missing now, and not when it is first needed."""
    with counting(backend.console, "Extracting text") as progress:
        done = services.reading.texts.extract_text(backend, again, progress=progress)
    lines = [f"{name} could not be reached: {cause}" for name, cause in done.failures.items()]
    lines += [f"Read {counted(done.read, 'payload')}"]
    lines += [f"{count:>8,} could not be read: {cause}" for cause, count in done.unreadable.items()]
    backend.show(done, lines)
    return 1 if done.failures else 0

"""Shows on a terminal how far some work on the archive has come."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from harvester.cli.support.console import Console


@contextlib.contextmanager
def counting(console: Console, activity: str) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the number of captures that have been dealt with since its last call."""
    if console.quiet or not sys.stderr.isatty():
        yield lambda _: None
        return
    import rich.console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), "{task.description}: {task.completed:,.0f} captures", TimeElapsedColumn())
    with Progress(*columns, console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False) as shown:
        task = shown.add_task(activity, total=None)
        yield lambda count: shown.advance(task, count)

"""`harvester report`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import ID, Backend, with_backend
from harvester.errors import InputError
from harvester.formatting import one_line, readable_size
from harvester.system.disk import staging_path, storage_errors

if TYPE_CHECKING:
    from harvester.reports.annual.figures import AnnualReport

_KEYS = ("harvest", "run", "job", "domain", "year", "month", "day", "stop-reason", "status", "type")
_MOST_ROWS = 12


@click.command()
@click.option("--year", metavar="YEAR", type=click.IntRange(1970, 9999), help="This year's figures of ISO/TR 14873.")
@click.option("--by", type=click.Choice(_KEYS), multiple=True, help="A row for each (harvest). Can be repeated.")
@click.option("--harvest", metavar="NAME", default="", help="Only this harvest.")
@click.option("--domain", metavar="NAME", default="", help="Only this domain.")
@click.option("--job", metavar="N", type=ID, help="Only this job.")
@click.option("--since", metavar="DATE", default="", help="Jobs that ended on this day or later, in UTC.")
@click.option("--until", metavar="DATE", default="", help="And on this day or earlier.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--xlsx", metavar="FILE", type=Path, help="With --year: write a spreadsheet.")
@with_backend()
def report(backend: Backend, year: int | None, as_csv: bool, xlsx: Path | None, **asked: Any) -> None:
    """Add up what finished jobs have captured, or give a year's figures."""
    if as_csv and backend.console.as_json:
        raise InputError("give --csv or --json, not both")
    if year:
        if others := [name for name, value in asked.items() if value and name != "harvest"]:
            raise InputError(f"--year takes only --harvest as a filter; with --{others[0]}, use --since and --until")
        _report_year(backend, year, asked["harvest"], as_csv, xlsx)
        return
    if xlsx:
        raise InputError("--xlsx needs --year; for other reports, use --csv")
    if as_csv:
        sys.stdout.write(services.overview.report_as_csv(backend, **asked))
        return
    rows = services.overview.get_report(backend, **asked).items
    cells = [
        [
            f"{value:,}" if key not in asked["by"] and isinstance(value, int) else str(value)
            for key, value in row.items()
        ]
        for row in rows
    ]
    heading = [key.replace("_", " ").upper() for key in rows[0]] if rows else []
    backend.show(rows, describe.table([heading, *cells]) if rows else ["No finished job matches."])


def _report_year(backend: Backend, year: int, harvest: str, as_csv: bool, xlsx: Path | None) -> None:
    from harvester.reports.annual import tables

    if xlsx and xlsx.exists():
        raise InputError(f"{xlsx} is there already; remove it, or give another name")
    with _progress(backend) as progress:
        found = services.reading.annual.get_annual_report(backend, year, harvest, progress=progress)
    for gap in tables.gaps(found):
        backend.console.say(gap)
    if found["total"]["unread_documents"]:
        backend.console.say(f"To read them: {backend.where.added_to('harvester text extract')}")
    if xlsx:
        with storage_errors(xlsx.parent):
            xlsx.parent.mkdir(parents=True, exist_ok=True)
            with staging_path(xlsx.parent, "figures.xlsx") as part:
                part.write_bytes(tables.as_workbook(found))
                part.rename(xlsx)
    if as_csv:
        sys.stdout.write(tables.as_csv(found))
    else:
        backend.show(found, [f"Wrote {xlsx}"] if xlsx else _described(found))


@contextlib.contextmanager
def _progress(backend: Backend) -> Iterator[Callable[[int, int], object]]:
    from rich.console import Console
    from rich.progress import Progress

    is_hidden = backend.console.quiet or not sys.stderr.isatty()
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=is_hidden) as bar:
        task = bar.add_task("Counting new files", total=None)
        yield lambda done, steps: bar.update(task, completed=done, total=steps)


def _described(found: AnnualReport) -> Iterator[str]:
    from harvester.reports.annual import tables

    year = found["year"]
    rows = [[found["harvest"] or "ALL HARVESTS", f"IN {year}", f"TOTAL AT THE END OF {year}"]]
    for name, label, *values in tables.core(found):
        rows.append([label, *(readable_size(value) if "bytes" in name else f"{value:,}" for value in values)])
    for name, label in tables.DISTRIBUTIONS.items():
        if shares := tables.distribution(found, name, _MOST_ROWS):
            rows += [["", "", ""], [f"BY {label.upper()}", "", ""]]
            rows += [[one_line(row.value, 72), f"{row.urls:,}", f"{row.total_urls:,}"] for row in shares]
    return describe.table(rows)

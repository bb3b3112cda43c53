"""`harvester report`."""

from __future__ import annotations

import sys
from typing import Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import ID, Backend, with_backend
from harvester.errors import InputError

_KEYS = ("harvest", "run", "job", "domain", "year", "month", "day", "stop-reason", "status", "type")


@click.command()
@click.option("--by", type=click.Choice(_KEYS), multiple=True, help="A row for each (harvest). Can be repeated.")
@click.option("--harvest", metavar="NAME", default="", help="Only this harvest.")
@click.option("--domain", metavar="NAME", default="", help="Only this domain.")
@click.option("--job", metavar="N", type=ID, help="Only this job.")
@click.option("--since", metavar="DATE", default="", help="Jobs that ended on this day or later, in UTC.")
@click.option("--until", metavar="DATE", default="", help="And on this day or earlier.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@with_backend()
def report(backend: Backend, as_csv: bool, **asked: Any) -> None:
    """Add up what finished jobs have captured."""
    if as_csv and backend.console.as_json:
        raise InputError("give --csv or --json, not both")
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

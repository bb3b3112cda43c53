"""`harvester captures`."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, with_backend
from harvester.formatting import one_line

if TYPE_CHECKING:
    from harvester.services.reading.history import Capture

_ROW = "{:20}  {:6}  {:>5}  {:20}  {:9}  {}"


@click.command()
@click.argument("url")
@click.option(
    "--match",
    type=click.Choice(["url", "prefix", "domain"]),
    default="url",
    help="Also all that begins so, or all the domain with its subdomains (url).",
)
@click.option("--harvest", metavar="NAME", default="", help="Only this harvest.")
@click.option("--job", metavar="JOB", type=ID, help="Only this job and its patches.")
@click.option("--since", metavar="DATE", default="", help="Captured on this day or later, in UTC.")
@click.option("--until", metavar="DATE", default="", help="And on this day or earlier.")
@click.option("--hidden", is_flag=True, help="Also those that access rules hide, each with the cause.")
@with_backend()
def captures(backend: Backend, **asked: Any) -> None:
    """List the captures of a URL in all jobs. URL* is a prefix, and *.DOMAIN a domain."""
    found = services.reading.history.all_captures(backend, **asked)
    # A domain may have millions, so each is printed as it is found.
    for line in _as_json(found) if backend.console.as_json else _as_table(found):
        print(line)


def _as_json(found: Iterator[Capture]) -> Iterator[str]:
    yield "["
    lines = itertools.chain((json.dumps(vars(capture)) for capture in found), [""])
    for line, following in itertools.pairwise(lines):
        yield f"  {line}{',' if following else ''}"
    yield "]"


def _as_table(found: Iterator[Capture]) -> Iterator[str]:
    if not (first := next(found, None)):
        yield "No capture matches."
        return
    yield _ROW.format("TIME", "STATUS", "JOB", "HARVEST", "", "URL")
    for capture in itertools.chain([first], found):
        remark = capture.hidden or ("unchanged" if capture.unchanged else "")
        url = capture.url if capture.method == "GET" else f"{capture.url} ({capture.method})"
        yield one_line(_ROW.format(capture.time, capture.status, capture.job, capture.harvest or "-", remark, url))

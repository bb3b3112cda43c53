"""`harvester search`."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, with_backend
from harvester.cli.support.console import Console
from harvester.formatting import counted, one_line, readable_size

if TYPE_CHECKING:
    from harvester.services.reading.search import Counts, Results

_QUIET_FOR = 0.5
_PLAIN_EVERY = 10.0


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take -word as a word to leave out, which click would read as a row of short options."""
        options = (param for param in self.params if isinstance(param, click.Option) and not param.is_flag)
        with_values = {name for option in options for name in option.opts}
        spaced = [
            f" {word}" if re.match("-(?!-|h$)", word) and before not in with_values else word
            for before, word in itertools.pairwise(["", *args])
        ]
        return super().parse_args(ctx, spaced)


@click.command(cls=_Command)
@click.argument("words", nargs=-1)
@click.option("--harvest", metavar="NAME", default="", help="Only this harvest.")
@click.option("--domain", metavar="NAME", default="", help="Only this domain, with its subdomains.")
@click.option("--since", metavar="DATE", default="", help="Captured on this day or later, in UTC.")
@click.option("--until", metavar="DATE", default="", help="And on this day or earlier.")
@click.option("--type", metavar="TYPE", default="", help="html, pdf, document, spreadsheet, presentation or text.")
@click.option("--language", metavar="CODE", default="", help="Such as da, de, ar or ja.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 1000), default=10, help="Show so many hits (10).")
@click.option("--skip", metavar="N", type=click.IntRange(0), default=0, help="Begin after so many hits.")
@click.option("--counts", is_flag=True, help="Show the counts for each filter and over time, in place of the hits.")
@click.option("--update", is_flag=True, help="Only check the search index, and add what is new.")
@click.option("--rebuild", is_flag=True, help="Only make the whole search index again.")
@with_backend()
def search(
    backend: Backend, words: list[str], limit: int, skip: int, counts: bool, update: bool, rebuild: bool, **asked: str
) -> int:
    """Find the pages that have all of some words.

    '"A phrase"' keeps words together, 'klima*' also finds the words that begin so, and -word leaves pages out.
    """
    if update or rebuild:
        if words:
            raise click.UsageError("--update and --rebuild take no words.")
        with _progress(backend.console) as progress:
            done = services.reading.search.update_index(backend, rebuild, progress)
        lines = [f"Some of {name} cannot be searched: {cause}" for name, cause in done.failures.items()]
        backend.show(done, [*lines, f"The search index at {done.index} has {counted(done.files, 'file')}"])
        return 1 if done.failures else 0
    typed, filters = " ".join(words), services.reading.search.Filters(**asked)
    with _progress(backend.console) as progress:
        found = services.reading.search.search_archive(backend, typed, filters, str(skip), limit, progress=progress)
    if not found.complete:
        backend.warn("the results are incomplete, since part of the archive is not indexed")
    if counts or backend.console.as_json:
        backend.show(found.counts if counts else found.items, _as_counts(found.counts))
    else:
        for line in _as_hits(found):
            click.echo(line)
    return 0


def _as_hits(found: Results) -> Iterator[str]:
    for hit in found.items:
        yield _marked(hit.title, hit.title_marks) or "(no title)"
        yield f"  {one_line(hit.url)}"
        if hit.snippet:
            yield f"  {_marked(hit.snippet, hit.snippet_marks)}"
        versions = f"the newest of {hit.captures:,} captures" if hit.captures > 1 else ""
        yield f"  {one_line(', '.join(filter(None, (hit.time, hit.harvest, f'job {hit.job}', versions))))}\n"
    more = f"; for more hits, add --skip {found.next}" if found.next else ""
    yield f"Found in {counted(found.counts.captures, 'capture')}{more}" if found.counts.captures else "Nothing matches."


def _marked(text: str, marks: list[tuple[int, int]]) -> str:
    """Escape what could steer a terminal. click leaves the emphasis out if the output goes elsewhere."""
    parts = (
        (part.replace("\N{SOFT HYPHEN}", ""), is_marked)
        for part, is_marked in services.reading.search.in_parts(text, marks)
    )
    return "".join(click.style(one_line(part), bold=True) if is_marked else one_line(part) for part, is_marked in parts)


def _as_counts(counts: Counts) -> Iterator[str]:
    yield f"Found in {counted(counts.captures, 'capture')}"
    by_filter = {name: found for name, found in vars(counts).items() if name != "captures"}
    rows = [
        (name if count is found[0] else "", count.value, f"{count.captures:,}")
        for name, found in by_filter.items()
        for count in found
    ]
    yield from describe.table(rows) if rows else ()


@contextlib.contextmanager
def _progress(console: Console) -> Iterator[Callable[[int, int], None]]:
    """Show a bar on a terminal, and elsewhere a line now and then. Both go to stderr."""
    is_terminal, bar = sys.stderr.isatty(), None
    due = time.monotonic() + (_QUIET_FOR if is_terminal else _PLAIN_EVERY)

    def show(done: int, total: int) -> None:
        nonlocal bar, due
        if (now := time.monotonic()) < due:
            return None
        text = f"Indexing: {readable_size(done)} of {readable_size(total)}" if total else "Another process is indexing"
        due = now + (0.1 if is_terminal else _PLAIN_EVERY)
        if not is_terminal:
            return console.say(text)
        import rich.console
        import rich.progress

        if bar is None:
            bar = stack.enter_context(rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True))
            bar.add_task(text)
        return bar.update(bar.task_ids[0], description=text, completed=done, total=total or None)

    with contextlib.ExitStack() as stack:
        yield show

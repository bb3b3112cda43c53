"""The options that say what to crawl and how, which `crawl` and `submit` share."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.template.shorthands import SHORTHANDS

if TYPE_CHECKING:
    from harvester.cli.support.console import Console
    from harvester.seeds import SeedList

F = TypeVar("F", bound=Callable[..., Any])

_HELP = {
    "scope": ("KIND", "What a seed brings in: site (the default), domain, host, path or page."),
    "max_hops": ("N", "Follow links at most this many steps from a seed."),
    "robots": ("obey|ignore", "What to do about robots.txt and nofollow."),
    "proxy": ("URL", "Fetch through http://[user:password@]host:port."),
    "delay": ("SECONDS", "A fixed gap between requests to a domain."),
    "objects_per_domain": ("N", "Stop a domain after this many URLs."),
    "bytes_per_domain": ("SIZE", "Stop a domain after this much, such as 500MB."),
    "max_objects": ("N", "End the job after this many URLs."),
    "max_bytes": ("SIZE", "End the job after this much."),
    "time_limit": ("DURATION", "End the job after this long, such as 90m."),
}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that gives a command all these options, in this order."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


setting_options = together(
    *(click.option(_flag(name), metavar=shape, help=text) for name, (shape, text) in _HELP.items()),
    click.option("--browser/--no-browser", default=None, help="Render all pages, or none (only empty ones)."),
    click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Any key of the template."),
)
seed_options = together(
    click.argument("urls", metavar="[URL]...", nargs=-1),
    click.option("--seeds", "seed_files", metavar="FILE", multiple=True, help="Text, CSV or workbook; - is stdin."),
    click.option("--seed-column", metavar="NAME", help="The column of the URLs, if it is not found by itself."),
)
harvest_options = together(
    seed_options,
    click.option("--template", metavar="NAME|FILE", help="By name; or a TOML, Heritrix or HarvestMan file."),
    setting_options,
    click.option("--check-replay", is_flag=True, help="At the end, play pages from the archive and patch them."),
)
output_options = together(
    click.option("-v", "--verbose", count=True, help="Show each URL; twice for debugging."),
    click.option("-q", "--quiet", is_flag=True, help="Show only warnings and errors."),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
)


def settings_of(options: dict[str, Any]) -> dict[str, object]:
    """Return template keys and their values. A bad value is reported under the flag that it was typed with."""
    from harvester.template import load

    if options.get("check_replay") and options["browser"] is False:
        raise InputError("--check-replay needs a browser, which --no-browser rules out")
    settings = dict(map(load.read_setting, options["pairs"]))
    for name, key in SHORTHANDS.items():
        if options[name] is not None:
            try:
                load.load(None, {key: options[name]})
            except InputError as error:
                raise InputError(f"{_flag(name)} ({key}): {error.facts.get('fault', error)}") from None
            settings[key] = options[name]
    return settings | ({"qa.replay": "always"} if options.get("check_replay") else {})


def seeds_of(options: dict[str, Any], console: Console) -> SeedList:
    """The list is empty only if no source was named and nothing is piped in."""
    from harvester import seeds
    from harvester.seeds.addresses import LOOKS_LIKE_FILE

    column = options["seed_column"]
    urls = [url for url in options["urls"] if url != "-"]
    sources = [*options["seed_files"], *(url for url in options["urls"] if url == "-")]
    lists: list[SeedList] = [seeds.from_arguments(urls)] if urls else []
    for source in dict.fromkeys(sources):
        lists.append(_from_stdin(column) if source == "-" else seeds.from_file(Path(source), column))
    if not lists and _is_piped():
        piped = _from_stdin(column)
        lists = [piped] if piped.seeds or piped.bad_rows else []
    found = seeds.merged(lists)
    bad_rows = [
        f"{row}; give a file of seeds with --seeds" if row.cause.endswith(LOOKS_LIKE_FILE) else str(row)
        for row in found.bad_rows
    ]
    if lists and not found.seeds and len(bad_rows) <= 1:
        named = ", ".join("stdin" if source == "-" else source for source in sources) or "the arguments"
        raise InputError(f"there are no seeds: {bad_rows[0]}" if bad_rows else f"there are no seeds in {named}")
    for remark in (*bad_rows, *found.notes):
        console.warn(remark)
    if lists and not found.seeds:
        raise InputError(f"there are no seeds, only {counted(len(bad_rows), 'bad row')}")
    return found


def _from_stdin(column: str | None) -> SeedList:
    from harvester import seeds

    return seeds.from_bytes(sys.stdin.buffer.read(seeds.MAX_BYTES + 1) if sys.stdin else b"", "stdin", column)


def _is_piped() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)

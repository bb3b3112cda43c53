"""`harvester seed`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support.backends import Backend, with_backend
from harvester.cli.support.options import seed_options, seeds_of
from harvester.errors import InputError
from harvester.formatting import counted

if TYPE_CHECKING:
    from harvester.services.planning.seeds import SeedsChanged

_LOST_SHOWN = 20

harvest_argument = click.argument("name", metavar="HARVEST")
urls_argument = click.argument("urls", metavar="[URL]...", nargs=-1)
search_option = click.option("--search", metavar="WORDS", help="The seeds whose URL or columns hold every word.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would be lost, and change nothing.")


@click.group()
def seed() -> None:
    """See and change a harvest's seeds. Applying its file again replaces them."""


@seed.command("list")
@harvest_argument
@search_option
@with_backend()
def list_(backend: Backend, name: str, search: str | None) -> None:
    """List a harvest's seeds, with their columns."""
    from harvester.services.common import EVERYTHING

    found = services.planning.seeds.list_seeds(backend, name, EVERYTHING, search or "").items
    lines = ["  ".join([row["url"], *(f"{key}: {value}" for key, value in row["metadata"].items())]) for row in found]
    backend.show(found, [*lines, counted(len(found), "seed")])


@seed.command()
@harvest_argument
@seed_options
@with_backend()
def add(backend: Backend, name: str, **sources: Any) -> None:
    """Give a harvest more seeds. Those that it has already get the new columns."""
    done = services.planning.seeds.add_seeds(backend, name, seeds_of(sources, backend.console))
    backend.show(done, [f"Added {counted(done['added'], 'seed')} to {name}; it had {done['known']:,} already"])


@seed.command("set")
@harvest_argument
@urls_argument
@search_option
@click.option("--column", "columns", metavar="NAME=VALUE", multiple=True, help="With no value, the column is removed.")
@click.option("--rename", "names", metavar="NAME=NEW", multiple=True, help="Give a column another name.")
@dry_run_option
@with_backend()
def set_(
    backend: Backend,
    name: str,
    urls: tuple[str, ...],
    search: str | None,
    columns: tuple[str, ...],
    names: tuple[str, ...],
    dry_run: bool,
) -> None:
    """Change the columns of these seeds, or of all that match a search."""
    change = services.planning.seeds.ColumnChange(
        urls=list(urls) or None, search=search, dry_run=dry_run, values=_pairs(columns), rename=_pairs(names)
    )
    for warning in services.planning.seeds.warnings_about(change.values):
        backend.console.warn(warning)
    _show(
        backend,
        services.planning.seeds.change_columns(backend, name, change),
        "It would change" if dry_run else "Changed",
    )


@seed.command()
@harvest_argument
@urls_argument
@search_option
@dry_run_option
@with_backend()
def remove(backend: Backend, name: str, urls: tuple[str, ...], search: str | None, dry_run: bool) -> None:
    """Remove these seeds, or all that match a search. What was captured stays in the archive."""
    selection = services.planning.seeds.Selection(urls=list(urls) or None, search=search, dry_run=dry_run)
    _show(
        backend,
        services.planning.seeds.remove_seeds(backend, name, selection),
        "It would remove" if dry_run else "Removed",
    )


def _pairs(given: tuple[str, ...]) -> dict[str, str]:
    if lacking := [text for text in given if "=" not in text]:
        raise InputError(f"write a column's name, then = and then the rest, not {lacking[0]!r}")
    return {name: rest for name, _, rest in (text.partition("=") for text in given)}


def _show(backend: Backend, done: SeedsChanged, verb: str) -> None:
    lines = [f"{verb} {counted(done['seeds'], 'seed')}", *(f"  - {line}" for line in done["lost"][:_LOST_SHOWN])]
    if len(done["lost"]) > _LOST_SHOWN:
        lines.append(f"  and {len(done['lost']) - _LOST_SHOWN:,} more; --json shows all")
    backend.show(done, lines)

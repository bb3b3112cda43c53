"""`harvester domain`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.commands.planning import complaints
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, input_file, with_backend
from harvester.formatting import counted, readable_size

if TYPE_CHECKING:
    from harvester.reports.domains import DomainInFull

_BAD_ROWS_SHOWN = 50


@click.group()
def domain() -> None:
    """Keep the registry of domains, and answer their complaints."""


for command in complaints.COMMANDS:
    domain.add_command(command)


@domain.command("import")
@click.argument("file")
@click.option("--column", metavar="NAME", help="The column of the domains, if it is not found by itself.")
@with_backend(create=True)
def import_(backend: Backend, file: str, column: str | None) -> None:
    """Register the domains in a list, CSV file or workbook; - is stdin."""
    from harvester.seeds import MAX_BYTES

    done = services.planning.domains.import_domains(
        backend, input_file("/dev/stdin" if file == "-" else file, MAX_BYTES), column or ""
    )
    for row in (*done.bad_rows[:_BAD_ROWS_SHOWN], *done.notes):
        backend.console.warn(row)
    reduced = f", {done.reduced:,} taken from a host below them" if done.reduced else ""
    bad = f", {counted(len(done.bad_rows), 'bad row')}, which --json lists" if done.bad_rows else ""
    backend.show(done, [f"{counted(done.added, 'domain')} added, {done.known:,} known already{reduced}{bad}"])


@domain.command("list")
@click.argument("part", metavar="[PART OF NAME]", default="")
@click.option("--unregistered", is_flag=True, help="Those found in links instead, one a line, ready to import.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10**9), help="At most this many.")
@with_backend()
def list_(backend: Backend, part: str, unregistered: bool, limit: int | None) -> None:
    """List domains by name."""
    found = itertools.islice(services.planning.domains.search(backend, part, unregistered), limit)
    lines = (row["name"] + (f"  # an alias of {row['alias_of']}" if row.get("alias_of") else "") for row in found)
    backend.show(list(found) if backend.console.as_json else None, lines)


@domain.command()
@click.argument("name")
@with_backend()
def show(backend: Backend, name: str) -> None:
    """Show a domain's configurations, traps, harvests and changes."""
    data = services.planning.domains.get_domain(backend, name)
    backend.show(data, itertools.chain(_described(data), _history(data)))


@domain.command("set")
@click.argument("name")
@click.option("--notes", metavar="TEXT", help="Free text, shown with the domain.")
@click.option("--alias-of", metavar="DOMAIN", help="Leave it out of snapshots, as the same as DOMAIN.")
@click.option("--add-trap", "add_traps", metavar="PATTERN", multiple=True, help="For this domain's URLs alone.")
@click.option("--remove-trap", "remove_traps", metavar="PATTERN", multiple=True, help="One of this domain's own.")
@click.option("--seed-list", metavar="NAME", help="The list that --seed replaces (default).")
@click.option("--seed", "seeds", metavar="URL", multiple=True, help="A seed of that list. Can be repeated.")
@click.option("--configuration", metavar="NAME", help="The one that the options below make or change.")
@click.option("--template", metavar="NAME", help="A stored or built-in one, in place of the harvest's.")
@click.option("--use-seed-list", "use_seed_lists", metavar="NAME", multiple=True, help="A list to take seeds from.")
@click.option("--max-objects", "objects", metavar="N", help="Stop the domain after this many URLs.")
@click.option("--max-bytes", "bytes", metavar="SIZE", help="Stop the domain after this much, such as 500MB.")
@click.option("--login", metavar="FILE", help="TOML with [[logins]].")
@click.option("--default", "make_default", is_flag=True, help="Snapshots use this configuration.")
@with_backend(create=True)
def set_(backend: Backend, name: str, login: str | None, **changes: Any) -> None:
    """Register a domain, or change one. An empty value clears a setting."""
    data = services.planning.domains.change_domain(
        backend, name, services.planning.domains.DomainChange(**changes), login_file=login
    )
    backend.show(data, _described(data))


def _described(data: DomainInFull) -> Iterator[str]:
    yield data["name"] + (f", an alias of {data['alias_of']}" if data["alias_of"] else "")
    facts = {"Aliases": ", ".join(data["aliases"]), "Notes": data["notes"], **data["metadata"]}
    yield from (f"  {label}: {value}" for label, value in facts.items() if value)
    for name, configuration in data["configurations"].items():
        parts = [configuration["template"]] if configuration["template"] else []
        parts += [] if configuration["objects"] is None else [counted(configuration["objects"], "URL")]
        parts += [] if configuration["bytes"] is None else [readable_size(configuration["bytes"])]
        parts += [*(f"a login for {host}" for host in configuration["logins"]), *configuration["seeds"]]
        yield f"  Configuration {name}{' (the default)' if name == data['default'] else ''}: {', '.join(parts)}"
    yield from (f"  Trap {trap}" for trap in data["traps"])


def _history(data: DomainInFull) -> Iterator[str]:
    rows = [("ENDED", "HARVEST", "JOB", "CAPTURED", "SIZE", "STOP REASON")]
    for past in data["history"][-20:]:
        counts = (f"{past['objects']:,}", readable_size(past["bytes"]))
        rows.append((f"{past['ended'][:16]}Z", past["harvest"] or "-", str(past["job"]), *counts, past["stop_reason"]))
    yield from describe.table(rows) if data["history"] else ()
    yield from (f"{past['at'][:16]}Z  {past['text']}" for past in data["changes"][-20:])

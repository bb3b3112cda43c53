"""`harvester traps`."""

from __future__ import annotations

from pathlib import Path

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, small_file, with_backend
from harvester.errors import InputError
from harvester.formatting import counted
from harvester.services.caller import InputFile


@click.group()
def traps() -> None:
    """Keep the lists of traps that apply to every new job."""


@traps.command("import")
@click.argument("file", callback=small_file)
@click.option("--name", metavar="NAME", help="Of the list, which is replaced; by default the file's.")
@click.option("--domain", metavar="DOMAIN", help="Add them to this domain's own traps instead.")
@click.option("--active/--inactive", default=None, help="A new list is active, and an old one stays as it was.")
@with_backend(create=True)
def import_(backend: Backend, file: InputFile, name: str | None, domain: str | None, active: bool | None) -> None:
    """Load a list in NetarchiveSuite's format: a Java pattern on each line."""
    if domain and (name or active is not None):
        raise InputError("a domain's own traps have no name and are always active; give --domain alone")
    if domain:
        done = services.planning.trap_lists.add_to_domain(backend, domain, file)
    else:
        done = services.planning.trap_lists.put_trap_list(backend, name or Path(file.label).stem, file, active)
    for fault in done["faults"]:
        backend.console.warn(f"{file.label} {fault}")
    # The released command prints a count here, where the API has the list.
    count, state = len(done["patterns"]), "active" if done["active"] else "inactive"
    backend.show({**done, "patterns": count}, [f"{done['name']}: {counted(count, 'pattern')}, {state}"])


@traps.command("list")
@click.argument("name", required=False)
@with_backend()
def list_(backend: Backend, name: str | None) -> None:
    """Show the lists, or the patterns of one."""
    if name:
        patterns = services.planning.trap_lists.get_trap_list(backend, name)["patterns"]
        backend.show(patterns, patterns)
        return
    found = services.planning.trap_lists.list_trap_lists(backend).items
    rows = [(row["name"], "yes" if row["active"] else "no", f"{row['patterns']:,}") for row in found]
    backend.show(found, describe.table([("NAME", "ACTIVE", "PATTERNS"), *rows]) if rows else ["There are no lists."])


def _switching(verb: str, active: bool) -> None:
    @traps.command(verb, help=f"Switch a list {'on' if active else 'off'} for the jobs that are made from now on.")
    @click.argument("name")
    @with_backend()
    def switch(backend: Backend, name: str) -> None:
        done = services.planning.trap_lists.switch_trap_list(
            backend, name, services.planning.trap_lists.Switch(active=active)
        )
        backend.show(done, [f"{name} is {'active' if active else 'inactive'}"])


_switching("activate", True)
_switching("deactivate", False)

"""`harvester template`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import (
    Backend,
    json_option,
    opened_if_there,
    small_file,
    with_backend,
    workspace_option,
)
from harvester.cli.support.console import Console
from harvester.formatting import counted
from harvester.services.caller import InputFile

if TYPE_CHECKING:
    from harvester.template.formats import Library


@click.group()
def template() -> None:
    """Store, check and convert templates.

    A template is TOML, a Heritrix order.xml or crawler-beans file, or a HarvestMan config.txt or config.xml.
    """


def _storing(verb: str, is_new: bool, help_text: str) -> None:
    @template.command(verb, help=help_text)
    @click.argument("name")
    @click.argument("file", callback=small_file)
    @with_backend(create=True)
    def store(backend: Backend, name: str, file: InputFile) -> None:
        from harvester.template import builtin

        done = services.planning.templates.put_template(backend, name, file, is_new=is_new)
        describe.warn_of_scope(done["warnings"], backend.console)
        if is_new and name in builtin.names():
            backend.console.warn(f"from now on {name} means this template, and not the built-in one")
        lines = [f"Stored {name}, version {done['version']} ({done['format']})"]
        if unsupported := len(done["unsupported"]):
            lines.append(f"{counted(unsupported, 'setting')} unsupported; see: harvester template check {file.label}")
        # The released command prints a count here, where the API has the list.
        backend.show({**done, "unsupported": unsupported}, lines)


_storing("create", True, "Store FILE under a new NAME.")
_storing("update", False, "Store FILE as the next version of NAME. Jobs that have begun keep theirs.")


@template.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1, 2**31 - 1), required=False)
@click.option("--built-in", "is_built_in", is_flag=True, help="Go back to the built-in template of this name.")
@with_backend()
def restore(backend: Backend, name: str, version: int | None, is_built_in: bool) -> None:
    """Go back to an earlier VERSION of NAME, by storing its file again as the next version."""
    if is_built_in == bool(version):
        raise click.UsageError("give either a VERSION or --built-in")
    done = services.planning.templates.restore_template(
        backend, name, services.planning.templates.EarlierVersion(version=version)
    )
    earlier = f"version {version}" if version else "the built-in template"
    backend.show(done, [f"Stored {name}, version {done['version']}, from {earlier}"])


@template.command()
@click.argument("names", metavar="[NAME[@VERSION]]...", nargs=-1)
@click.option("--to", "folder", metavar="DIR", default=".", help="Where to put the files; - is stdout.")
@workspace_option
def download(names: Sequence[str], folder: str, workspace: str | None) -> None:
    """Write templates to files, exactly as they were uploaded. With no NAME, all that are stored."""
    from harvester.planning.templates import built_in
    from harvester.system.disk import storage_errors

    with opened_if_there(workspace, Console()) as backend:
        if backend and not names:
            names = [row["name"] for row in services.planning.templates.list_templates(backend).items if row["version"]]
        downloads = [
            services.planning.templates.template_file(backend, name) if backend else built_in(name) for name in names
        ]
    if not downloads:
        click.echo("No template is stored", err=True)
    for found in downloads:
        if folder == "-":
            sys.stdout.buffer.write(found.data)
            continue
        path = Path(folder) / found.file_name
        with storage_errors(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600 if found.is_secret else 0o666)
            if found.is_secret:
                path.chmod(0o600)  # The file may have been there before.
            path.write_bytes(found.data)
        click.echo(os.fspath(path))


@click.command("list")
@click.option("--versions", is_flag=True, help="Show earlier versions too.")
@workspace_option
@json_option
def list_(versions: bool, workspace: str | None, as_json: bool) -> None:
    """Show the stored and the built-in templates."""
    from harvester.reports import templates

    console = Console(as_json=as_json)
    with opened_if_there(workspace, console) as backend:
        rows = (
            services.planning.templates.list_templates(backend, versions).items
            if backend
            else list(templates.listed(None))
        )
    table = [[row["name"], str(row["version"] or "-"), row["format"], row["description"]] for row in rows]
    console.result(rows, describe.table([["NAME", "VERSION", "FORMAT", "DESCRIPTION"], *table]))


template.add_command(list_)
template.add_command(click.Command("showall", callback=list_.callback, params=list_.params, help="The same as list."))


@template.command()
@click.argument("file")
@workspace_option
@json_option
def check(file: str, workspace: str | None, as_json: bool) -> None:
    """Say what becomes of each setting in FILE. The exit status is 0 if it can run."""
    console = Console(as_json=as_json)
    found, read = services.planning.templates.check_local(file, _library(workspace))
    describe.warn_of_scope(found["warnings"], console)
    console.result(found, [*_verdicts(found), f"{file} ({found['format']}) can run:", *describe.opening(read)])


def _verdicts(found: Mapping[str, Any]) -> Iterator[str]:
    from harvester.reports.templates import VERDICTS

    for verdict, heading in VERDICTS.items():
        yield f"{heading} ({len(found[verdict])}):"
        for finding in found[verdict]:
            yield f"  {_finding(finding)}{' [AFFECTS THE SCOPE]' if finding['affects_scope'] else ''}"


def _finding(finding: Mapping[str, Any]) -> str:
    place = f"line {finding['line']}: " if finding["line"] else ""
    return f"{place}{finding['setting']}: {finding['text']}"


@template.command()
@click.argument("file")
@workspace_option
def convert(file: str, workspace: str | None) -> None:
    """Print FILE as TOML that means the same."""
    console, done = Console(), services.planning.templates.convert_local(file, _library(workspace))
    for finding in done["unsupported"]:
        console.warn(f"not carried over: {_finding(finding)}")
    if done["has_passwords"]:
        console.warn("the output holds passwords; write ${HARVESTER_LOGIN_NAME} in their place, and set that variable")
    sys.stdout.buffer.write(done["toml"].encode())


def _library(workspace: str | None) -> Library:
    """Look up stored templates. No database is opened for a file that needs none."""

    def find(name: str) -> Any:
        with opened_if_there(workspace, Console()) as backend:
            return backend and services.planning.templates.find_stored(backend, name)

    return find

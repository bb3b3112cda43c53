"""The `harvester` command, and how errors become exit statuses."""

from __future__ import annotations

import gc
import importlib
import keyword
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from harvester.cli.support.hints import hinted
from harvester.errors import HarvesterError, InputError
from harvester.formatting import one_line
from harvester.system.memory import on_large_stack, tune_gc
from harvester.version import __version__
from harvester_db.errors import DatabaseError, NoSuchJob

INTERRUPTED = 130


# Each command has its module under `commands`. They are in the order of the help.
_BUILT_IN = {
    "crawl": "crawl",
    "demo": "crawl",
    "serve": "serve",
    "submit": "submit",
    "harvest": "planning.harvest",
    "seed": "planning.seed",
    "description": "planning.description",
    "run": "planning.run",
    "job": "job",
    "frontier": "frontier",
    "explain": "explain",
    "domain": "planning.domain",
    "traps": "planning.traps",
    "import": "importing",
    "locate": "importing",
    "search": "reading.search",
    "captures": "reading.captures",
    "replay": "reading.replay",
    "compare": "reading.compare",
    "report": "reading.report",
    "export": "reading.export",
    "text": "reading.text",
    "access": "reading.access",
    "template": "planning.template",
    "login": "login",
    "qa": "qa",
    "verify": "archive",
    "index": "archive",
    "webhook": "webhook",
    "dedup": "archive",
    "user": "user",
    "db": "db",
}


class _Root(click.Group):
    """This group imports a command only when it is named. The fleet's come from `harvester.commands` entry points."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._add_all()
        return list(dict.fromkeys([*_BUILT_IN, *self.commands]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _BUILT_IN:
            return _built_in(cmd_name)
        self._add_all()  # If the name is a slip, click suggests one of these.
        return self.commands.get(cmd_name)

    def _add_all(self) -> None:
        from importlib.metadata import entry_points

        for name in _BUILT_IN:
            self.add_command(_built_in(name))
        for point in entry_points(group="harvester.commands"):
            for command in point.load():
                self.add_command(command)


def _built_in(name: str) -> click.Command:
    module = importlib.import_module(f"harvester.cli.commands.{_BUILT_IN[name]}")
    command: click.Command = getattr(module, f"{name}_" if keyword.iskeyword(name) else name)
    return command


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="Harvester")
def root() -> None:
    """Archive websites into WARC files."""


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    tune_gc()
    # Otherwise pydantic reads the entry points of every installed package, to let them watch its validation.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup it is ignored, and stays so.
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = on_large_stack(lambda: root.main(arguments, "harvester", standalone_mode=False))
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        status = 2
    except click.ClickException as error:
        status = _fail(" ".join(error.format_message().split()) + _hint(arguments or sys.argv[1:]), error.exit_code)
    except (HarvesterError, DatabaseError, NoSuchJob) as error:
        status = _fail(hinted(error), 2 if isinstance(error, InputError | NoSuchJob) else 1)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would flush a broken stdout again on exit.
        status = 1 if isinstance(error, BrokenPipeError) else _fail(str(error), 1)
    except click.Abort:
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # A normal exit would wait for the workers that are still running.
    gc.freeze()  # Otherwise every object would be searched for cycles on the way out.
    sys.exit(status if isinstance(status, int) else 0)


def _hint(arguments: Sequence[str]) -> str:
    """Suggest --workspace if an argument names a workspace, since only `crawl` and `demo` call it --out."""
    if {"crawl", "demo", "--workspace"} & set(arguments):
        return ""
    is_named = any(os.path.isfile(f"{word.removeprefix('--out=')}/harvester.db") for word in arguments)  # noqa: PTH113
    return " A workspace is given as --workspace DIR." if is_named else ""


def _fail(message: str, status: int) -> int:
    click.echo(f"harvester: {one_line(message)}", err=True)
    return status

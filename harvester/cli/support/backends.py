"""Which database a command means: the workspace that is named, else the fleet's if one is set, else ./harvest."""

from __future__ import annotations

import contextlib
import functools
import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harvester import environment, services
from harvester.cli.support.console import Console
from harvester.errors import InputError
from harvester.services.caller import Caller, InputFile
from harvester.system.disk import storage_errors

if TYPE_CHECKING:
    from harvester.archive.storage import Storage
    from harvester.local.workspace import Workspace
    from harvester.urls.address_guard import Network

F = TypeVar("F", bound=Callable[..., Any])
ID = click.IntRange(1, 2**62)


def _read_networks(_context: click.Context, _parameter: click.Parameter, texts: Iterable[str]) -> list[Network]:
    from harvester.urls.address_guard import read_network

    try:
        return [read_network(text) for text in texts]
    except InputError as error:
        raise InputError(f"--allow-network: {error}") from None


def network_option(help_text: str = "In a workspace: a private network to fetch from.") -> Callable[[F], F]:
    return click.option(
        "--allow-network", "networks", metavar="CIDR", multiple=True, callback=_read_networks, help=help_text
    )


workspace_option = click.option("--workspace", metavar="DIR", help="Use this workspace instead of the fleet.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
job_argument = click.argument("job_id", metavar="JOB", type=ID)
optional_job = click.argument("job_id", metavar="[JOB]", type=ID, required=False)


@dataclass(kw_only=True)
class Backend(Caller):
    """The operator at the command line, with the workspace or the fleet that the command works on."""

    workspace: Workspace | None
    console: Console
    networks: Sequence[Network] = ()  # These private networks are allowed, if the command fetches anything.

    def storage(self) -> Storage:
        return self.workspace.storage if self.workspace else environment.storage()

    def warn(self, text: str) -> None:
        self.console.warn(text)

    @property
    def idle_workspace(self) -> Workspace | None:
        """The workspace, if no Harvester is working in it. A command then does itself what a scheduler would."""
        return self.workspace if self.workspace and self.workspace.is_free() else None

    @property
    def work_folder(self) -> Path:
        return self.workspace.folder if self.workspace else environment.work_folder()

    @property
    def where(self) -> Where:
        return Where(self.workspace.folder, self.networks) if self.workspace else Where()

    def show(self, data: object, lines: Iterable[str]) -> None:
        self.console.result(data, lines)

    def main_job(self, job_id: int | None) -> int:
        """Return this job, or else the latest. A patch stands for the job that it patches."""
        job = services.watching.job_row(self, job_id) if job_id else services.jobs.newest(self)
        return job.main_id


@dataclass(frozen=True)
class Where:
    """The options that a suggested command needs, in order to work where the command that suggests it did."""

    folder: Path | None = None
    networks: Sequence[object] = ()

    def added_to(self, command: str) -> str:
        words = ["--workspace", str(self.folder)] if self.folder else []
        if command.startswith(("harvester qa patch", "harvester qa replay")):
            words += [word for network in self.networks for word in ("--allow-network", str(network))]
        return f"{command} {shlex.join(words)}".rstrip()


def with_backend(create: bool = False, has_json: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command --workspace and --json, and call it with the open `Backend` as its first argument.

    The value of a `network_option` goes into the backend.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def run(workspace: str | None, as_json: bool = False, **arguments: Any) -> Any:
            networks = arguments.pop("networks", None)
            with opened(workspace, Console(as_json=as_json), create=create, networks=networks) as backend:
                return command(backend, **arguments)

        return workspace_option(json_option(run) if has_json else run)

    return decorate


def input_file(name: str, most: int) -> InputFile:
    from harvester.template.formats import file_bytes

    return InputFile(file_bytes(Path(name), most), name, Path(name).parent)


def small_file(_context: click.Context, _parameter: click.Parameter, name: str) -> InputFile:
    """Read a template or a trap list while the arguments are parsed, so that a mistyped name makes no workspace."""
    from harvester.template.formats import MAX_BYTES

    return input_file(name, MAX_BYTES)


def has_database(folder: str | None) -> bool:
    return (folder is None and environment.has_fleet()) or Path(folder or "harvest", "harvester.db").is_file()


def _fleet_storage() -> Storage | None:
    return environment.storage() if environment.has_storage() else None


@contextlib.contextmanager
def opened(
    folder: str | None,
    console: Console,
    check_schema: bool = True,
    create: bool = False,
    networks: Sequence[Network] | None = None,
) -> Iterator[Backend]:
    from harvester.local.workspace import Workspace

    if folder is None and environment.has_fleet():
        backend = Backend(environment.database(), _fleet_storage, workspace=None, console=console)
    else:
        workspace = Workspace(Path(folder or "harvest"))
        if create:
            with storage_errors(workspace.folder):
                workspace.folder.mkdir(parents=True, exist_ok=True)
        elif not workspace.exists:
            unset = "" if folder else f", and {environment.DATABASE_URL} is not set"
            raise InputError(f"{workspace.folder} is not a workspace{unset}")
        backend = Backend(workspace.database, lambda: workspace.storage, workspace=workspace, console=console)
    with contextlib.closing(backend.database):
        if networks is not None:
            backend.networks = [*networks, *environment.networks()]
        if check_schema:
            services.watching.check_schema(backend)
        yield backend


@contextlib.contextmanager
def opened_or_empty(folder: str | None, console: Console) -> Iterator[Backend]:
    """Open a backend for look-ups before anything is stored. A workspace that is not there yet is not made."""
    with contextlib.ExitStack() as stack:
        if not has_database(folder):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield stack.enter_context(opened(folder, console, create=True))


@contextlib.contextmanager
def opened_if_there(folder: str | None, console: Console) -> Iterator[Backend | None]:
    """Open a backend, if there is one, for a command that is of use before there is any database."""
    with opened(folder, console) if folder is not None or has_database(None) else contextlib.nullcontext() as backend:
        yield backend

"""Which database a command means: the workspace that is named, else the fleet's if one is set, else ./harvest."""

from __future__ import annotations

import contextlib
import getpass
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from harvester import environment
from harvester.disk import storage_errors
from harvester.errors import HarvesterError, InputError
from harvester.wording import one_line

if TYPE_CHECKING:
    from harvester.archive.storage import Storage
    from harvester.crawl.workspace import Workspace
    from harvester_db.database import Database

workspace_option = click.option("--workspace", metavar="DIR", help="Use this workspace instead of the fleet.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@dataclass
class Place:
    database: Database
    workspace: Workspace | None

    def storage(self) -> Storage:
        return self.workspace.storage if self.workspace else environment.storage()

    def storage_if_known(self) -> Storage | None:
        return self.storage() if self.workspace or environment.has_storage() else None

    @property
    def replay_cache(self) -> Path | None:
        return self.workspace.folder / "replay" if self.workspace else None

    def latest_job(self) -> int:
        """A patch stands for the job that it patches."""
        from harvester_db import jobs

        if not (newest := jobs.latest(self.database, 1)):
            raise InputError("there is no job yet")
        return newest[-1].patch_of or newest[-1].id


@dataclass(frozen=True)
class Where:
    """The options that a suggested command needs, in order to work where the command that suggests it did."""

    folder: Path | None = None
    networks: Sequence[object] = ()

    @classmethod
    def of(cls, place: Place, networks: Sequence[object] = ()) -> Where:
        return cls(place.workspace.folder, networks) if place.workspace else cls()

    def added_to(self, command: str) -> str:
        words = ["--workspace", str(self.folder)] if self.folder else []
        if command.startswith("harvester qa patch"):
            words += [word for network in self.networks for word in ("--allow-network", str(network))]
        return f"{command} {shlex.join(words)}".rstrip()


def operator() -> str:
    """Who is at the command line, for the record."""
    try:
        return one_line(getpass.getuser(), 100)
    except (KeyError, OSError):  # a container's user may have no name
        return "the operator"


@contextlib.contextmanager
def opened(folder: str | None, check_schema: bool = True, create: bool = False) -> Iterator[Place]:
    from harvester.crawl.workspace import Workspace
    from harvester_db import schema
    from harvester_db.errors import DatabaseError, NoSuchJob

    if folder is None and environment.has_fleet():
        place = Place(environment.database(), None)
    else:
        workspace = Workspace(Path(folder or "harvest"))
        if create:
            with storage_errors(workspace.folder):
                workspace.folder.mkdir(parents=True, exist_ok=True)
        elif not workspace.exists:
            unset = "" if folder else f", and {environment.DATABASE_URL} is not set"
            raise InputError(f"{workspace.folder} is not a workspace{unset}")
        place = Place(workspace.database, workspace)
    try:
        if check_schema and place.workspace:
            schema.upgrade(place.database)
        elif check_schema:
            schema.check(place.database)
        yield place
    except NoSuchJob as error:
        raise InputError(str(error)) from None
    except DatabaseError as error:
        raise HarvesterError(str(error)) from error
    finally:
        place.database.close()


@contextlib.contextmanager
def opened_if_there(folder: str | None) -> Iterator[Place | None]:
    """For commands that are of use before there is any database."""
    if folder is None and not environment.has_fleet() and not Path("harvest", "harvester.db").is_file():
        yield None
        return
    with opened(folder) as place:
        yield place


@contextlib.contextmanager
def opened_or_empty(folder: str | None) -> Iterator[Place]:
    """For looking things up before anything is stored. A workspace that is not there yet is not made."""
    if (folder is None and environment.has_fleet()) or Path(folder or "harvest", "harvester.db").is_file():
        with opened(folder) as place:
            yield place
    else:
        with tempfile.TemporaryDirectory() as scratch, opened(scratch, create=True) as place:
            yield place

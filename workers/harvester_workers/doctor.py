"""`harvester doctor`: what is missing or unreachable, and how to mend it."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from harvester import environment
from harvester.archive import mounts
from harvester.archive.storage import FolderStorage
from harvester.browser import chromium
from harvester.cli.support.hints import hinted
from harvester.errors import NEEDS_EXTRA, HarvesterError
from harvester.formatting import counted, readable_size
from harvester.planning.jobs import status
from harvester_db import schema
from harvester_db.core.database import check_sqlite
from harvester_db.errors import DatabaseError, UnsuitableDatabase
from harvester_db.planning import jobs, nodes
from harvester_workers.servers import PACKAGES, find_program


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


class Diagnosis(NamedTuple):
    subject: str
    verdict: Verdict
    text: str


class _Note(Exception):
    """A check raises this for something that is worth knowing but stops nothing."""


def examine() -> Iterator[Diagnosis]:
    packages = _diagnose("packages", _packages)
    if not any(os.environ.get(name) for name in (environment.DATABASE_URL, environment.REDIS_URL, environment.ARCHIVE)):
        yield from _without_fleet(packages)
        return
    yield packages
    if packages.verdict != Verdict.OK:
        return
    yield _diagnose("settings", _settings)
    yield (database := _diagnose("database", _database))
    if (sqlite := _diagnose("sqlite", _sqlite)).verdict != Verdict.OK:
        yield sqlite._replace(verdict=Verdict.NOTE)  # A fleet does not use SQLite.
    yield _diagnose("redis", _redis)
    yield _diagnose("archive", lambda: _archive(has_database=database.verdict == Verdict.OK))
    yield _diagnose("work folder", _work_folder)
    yield _browser()
    if database.verdict == Verdict.OK:
        yield _diagnose("scheduler", _scheduler)
        yield _diagnose("workers", _workers)


def _without_fleet(packages: Diagnosis) -> Iterator[Diagnosis]:
    unset = f"{environment.DATABASE_URL}, {environment.REDIS_URL} and {environment.ARCHIVE} are not set"
    yield Diagnosis(
        "fleet", Verdict.PROBLEM, f"{unset}; set them, or run: harvester fleet up (harvester crawl needs none)"
    )
    yield _diagnose("sqlite", _sqlite)
    yield packages
    for program, package in PACKAGES.items():
        if found := find_program(program):
            yield Diagnosis(program, Verdict.OK, str(found))
        else:
            yield Diagnosis(
                program, Verdict.NOTE, f"harvester fleet up needs it; install Debian's or conda-forge's {package}"
            )
    yield _browser()


def _diagnose(subject: str, check: Callable[[], str]) -> Diagnosis:
    try:
        return Diagnosis(subject, Verdict.OK, check())
    except _Note as note:
        return Diagnosis(subject, Verdict.NOTE, str(note))
    except (HarvesterError, DatabaseError) as error:
        return Diagnosis(subject, Verdict.PROBLEM, hinted(error))


def _packages() -> str:
    if missing := [name for name in ("celery", "redis", "psycopg", "flower") if not importlib.util.find_spec(name)]:
        raise HarvesterError(f"{', '.join(missing)}: {NEEDS_EXTRA.format('fleet')}")
    return "those of the fleet are installed"


def _sqlite() -> str:

    check_sqlite()
    return f"version {sqlite3.sqlite_version}, for workspaces"


def _browser() -> Diagnosis:

    try:
        program = chromium.check()
    except HarvesterError as error:
        return Diagnosis("browser", Verdict.NOTE, f"without one, pages that scripts fill are archived empty. {error}")
    if os.geteuid() == 0:
        return Diagnosis("browser", Verdict.NOTE, f"{program} runs without its sandbox, because this user is root")
    return Diagnosis("browser", Verdict.OK, str(program))


def _settings() -> str:
    networks = ", ".join(map(str, environment.networks())) or "none"
    times = f"leases of {environment.lease_seconds():g} s, a grace of {environment.grace_seconds():g} s"
    return f"{times}; private networks allowed: {networks}"


def _database() -> str:

    with contextlib.closing(environment.database()) as database:
        try:
            schema.revision(database)
        except UnsuitableDatabase:
            raise
        except DatabaseError as error:
            raise HarvesterError(f"{error}; start Postgres, or correct {environment.DATABASE_URL}") from None
        schema.check(database)
        return f"{database.name}, schema {schema.HEAD}"


def _redis() -> str:
    import redis

    from harvester_workers.redis_client import connect, is_unverified

    try:
        with connect(url := environment.redis_url()) as client:
            client.eval("return 1", 0)
            info = client.info()
    except redis.RedisError as error:
        cure = f"start Redis, or correct {environment.REDIS_URL}"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cure = f"in {environment.REDIS_URL}, use the name in its certificate, and add ?ssl_ca_certs=FILE if need be"
        raise HarvesterError(f"{str(error).rstrip('.')}; {cure}") from None
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        raise HarvesterError("it may evict the politeness locks; set maxmemory-policy to noeviction")
    if is_unverified(url):
        raise _Note(f"its certificate is not checked; in {environment.REDIS_URL}, give ?ssl_ca_certs=FILE instead")
    return f"version {info.get('redis_version')}"


def _archive(has_database: bool) -> str:

    storage, name = environment.storage(), f".doctor-{os.urandom(4).hex()}"
    if has_database and isinstance(storage, FolderStorage) and storage.is_empty():
        with contextlib.closing(environment.database()) as database:
            mounts.check(database, storage)
    if isinstance(storage, FolderStorage) and not storage.folder.exists():
        _nearest_writable(storage.folder, environment.ARCHIVE)
        mounts.check_parent(storage)
        return f"a worker will make {storage.folder}"
    with tempfile.TemporaryDirectory() as folder:
        (probe := Path(folder) / name).write_bytes(name.encode())
        try:
            storage.store(probe, name, hashlib.sha256(name.encode()).hexdigest())
            storage.remove(name)
        except HarvesterError as error:
            raise HarvesterError(f"{error}; give this user access, or correct {environment.ARCHIVE}") from None
    return f"{storage.locate('')} can be written"


def _work_folder() -> str:
    folder, least = environment.work_folder(), environment.min_free_disk()
    free = shutil.disk_usage(_nearest_writable(folder, environment.WORK_FOLDER)).free
    if free < least:
        lack = f"{folder} has {readable_size(free)} free, and a worker pauses below {readable_size(least)}"
        raise HarvesterError(f"{lack}; make room, or set {environment.WORK_FOLDER}")
    return f"{folder}, {readable_size(free)} free"


def _nearest_writable(folder: Path, setting: str) -> Path:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110 - It never raises.
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise HarvesterError(f"{nearest} is not a folder that this user can write; mend that, or correct {setting}")
    return nearest


def _scheduler() -> str:

    with contextlib.closing(environment.database()) as database:
        alive = nodes.alive(database)
    if lack := status.lack_of_scheduler(alive):
        raise HarvesterError(hinted(lack))
    schedulers = [node for node in alive if node.role == nodes.SCHEDULER]
    if problems := [f"{node.name} starts no shifts: {node.problem}" for node in schedulers if node.problem]:
        raise HarvesterError("; ".join(problems))
    return f"{len(schedulers)} running"


def _workers() -> str:

    with contextlib.closing(environment.database()) as database:
        workers = [node for node in nodes.alive(database) if node.role == nodes.WORKER]
        needed = {job.channel for job in jobs.latest(database, 0) if job.wants_shifts}
    lacks = [hinted(lack) for channel in sorted(needed) if (lack := status.lack_of_worker(channel, workers))]
    lacks += [f"{node.name} takes no work: {node.problem}" for node in workers if node.problem]
    lacks += [f"{node.name} cannot store files: {node.storing_problem}" for node in workers if node.storing_problem]
    if lacks or not workers:
        raise HarvesterError("; ".join(lacks) or "no worker is running; start one with: harvester worker")
    channels = sorted({channel for node in workers for channel in node.channels})
    return f"{counted(len(workers), 'worker')}, on {', '.join(channels)}"

"""A self-contained folder: its database, its WARC files, and each job's log and reports."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harvester.archive.recovery import recover
from harvester.archive.storage import FolderStorage
from harvester.errors import HarvesterError, InputError
from harvester.postcrawl.closing.closer import Closer
from harvester.system.disk import storage_errors, sync_folder, try_lock
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import leases

DISK = "workspace"
_LOCK_TIMEOUT = 3.0  # The workers of a crawl that was killed take a moment to exit.


class Workspace:
    """The folder of a local crawl. Only one Harvester at a time works in it, which a file lock ensures."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.warcs = self.folder / "warcs"
        self.locks = self.folder / "harvester.locks"
        self.database = Database(self.folder / "harvester.db")
        self.storage = FolderStorage(self.warcs)

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.folder / "harvester.db")  # noqa: PTH113 - Unlike Path.is_file, this never raises.

    def folder_of(self, job_id: int) -> Path:
        return self.folder / "jobs" / str(job_id)

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Make or open the workspace for this process alone, and settle whatever an earlier one left."""
        with self.locked():
            self.settle()
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Make or open the workspace for this process alone, and leave its files as they are."""
        with storage_errors(self.folder):
            if self.folder.is_file():
                raise InputError(f"{self.folder} is a file, and a workspace must be a folder")
            self.warcs.mkdir(parents=True, exist_ok=True)
            sync_folder(self.folder)
            lock = (self.folder / "harvester.lock").open("ab")
        with lock, contextlib.closing(self.database):
            self._wait_for(lock)
            schema.upgrade(self.database)
            yield

    def settle(self) -> None:
        """End the leases and recover the files of earlier shifts. Hold the lock, which proves that they are dead."""
        for job_id in leases.held(self.database):
            leases.revoke(self.database, job_id)
        self.recover()

    def recover(self) -> None:
        recover(self.database, self.storage, self.warcs, DISK)

    def close_jobs(self) -> None:
        """Make the statistics and the metadata of the jobs that have finished."""
        if Closer(self.database, self.storage, self.warcs, DISK).close_all():
            self.recover()

    def is_free(self) -> bool:
        """Tell whether no Harvester is working in the workspace."""
        with storage_errors(self.folder), (self.folder / "harvester.lock").open("ab") as lock:
            return try_lock(lock)

    def _wait_for(self, lock: IO[bytes]) -> None:
        deadline = time.monotonic() + _LOCK_TIMEOUT
        with storage_errors(self.folder):
            while not try_lock(lock):
                if time.monotonic() > deadline:
                    raise HarvesterError(f"another Harvester is working in {self.folder}")
                time.sleep(0.05)

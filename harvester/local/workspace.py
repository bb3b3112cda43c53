"""A self-contained folder: its database, its WARC files, and each job's log and reports."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harvester.archive.recovery import recover
from harvester.archive.storage import FolderStorage
from harvester.errors import HarvesterError, InputError
from harvester.postcrawl.closing.closer import Closer
from harvester.system.disk import storage_errors, sync_folder
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import leases

DISK = "workspace"
_PATIENCE = 3.0  # the workers of a crawl that was killed take a moment to notice


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.warcs = self.folder / "warcs"
        self.locks = self.folder / "harvester.locks"
        self.database = Database(self.folder / "harvester.db")
        self.storage = FolderStorage(self.warcs)

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.folder / "harvester.db")  # noqa: PTH113 - never raises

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
        """Call it with the workspace locked, which proves that every earlier shift is dead."""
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
        """Whether no Harvester is working in it."""
        with storage_errors(self.folder), (self.folder / "harvester.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    def _wait_for(self, lock: IO[bytes]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while True:
            with storage_errors(self.folder), contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            if time.monotonic() > deadline:
                raise HarvesterError(f"another Harvester is working in {self.folder}")
            time.sleep(0.05)

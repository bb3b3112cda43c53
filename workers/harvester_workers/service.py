"""What the long-running processes of a fleet have in common."""

from __future__ import annotations

import contextlib
import fcntl
import logging
import os
import signal
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from harvester import environment
from harvester.errors import StorageError
from harvester.system.disk import storage_errors, sync_file, sync_folder
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError, UnsuitableDatabase

log = logging.getLogger(__name__)

_REPEAT_AFTER = 60.0


def node_name(role: str) -> str:
    return f"{role}-{os.getpid()}-{os.urandom(2).hex()}@{socket.gethostname()}"


def heartbeat_timeout() -> float:
    """Return the seconds after which a node that has not signed in counts as dead."""
    return min(environment.lease_seconds(), 10.0)


class Stop:
    """A flag that SIGTERM, SIGINT and SIGHUP set. A second SIGINT ends the process."""

    def __init__(self) -> None:
        self.is_set = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:
                signal.signal(number, self._handle)

    def wait(self, seconds: float) -> bool:
        until = time.monotonic() + seconds
        while not self.is_set and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))
        return self.is_set

    def _handle(self, number: int, _: object) -> None:
        if self.is_set and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.is_set = True


class RetriedActivity:
    """Work that is retried through an outage, which is logged when it begins, now and then, and when it ends."""

    def __init__(self, activity: str, *kinds: type[Exception]) -> None:
        self.cause: str | None = None
        self._activity, self._kinds = activity, kinds or (DatabaseError, StorageError)
        self._logged_at = 0.0

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """Catch any error of the block and keep it in `cause`, which a success clears."""
        try:
            yield
        except Exception as error:
            if self.cause is None or time.monotonic() - self._logged_at > _REPEAT_AFTER:
                self._logged_at = time.monotonic()
                unexpected = not isinstance(error, self._kinds)
                log.warning("%s must wait: %s", self._activity, error, exc_info=unexpected)
            self.cause = str(error) or repr(error)
        else:
            if self.cause is not None:
                log.info("%s goes on", self._activity)
            self.cause = None


def wait_for_database(database: Database, stop: Stop) -> None:
    """Wait until Postgres answers. Raise at once for a wrong schema or encoding, which needs an operator."""
    starting = RetriedActivity("starting")
    while not stop.is_set:
        # An unsuitable database has answered, so the wait is over, and the check below says what is wrong with it.
        with starting.attempt(), contextlib.suppress(UnsuitableDatabase):
            schema.revision(database)
        if starting.cause is None:
            schema.check(database)
            return
        stop.wait(1)


def disk_name(folder: Path) -> str:
    """Return the folder's name in the database, making both if need be. A folder that was wiped gets a new name.

    By this name, whichever worker has the folder next can recover its files.
    """
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "disk-name"
        if path.exists() and (name := path.read_text("ascii", "ignore").strip()):
            return name
        with path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (name := file.read().strip()):
                file.write(name := os.urandom(8).hex())
                file.flush()
                sync_file(file.fileno())
                sync_folder(folder)
            return name

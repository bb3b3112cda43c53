"""Where the console's links to replay lead: to the archive's own pywb, or to one that is started for the job."""

from __future__ import annotations

import contextlib
import logging
import socket
import threading
from pathlib import Path
from typing import NamedTuple

from harvester.archive.storage import Storage
from harvester.errors import InputError
from harvester.postcrawl.replay import pywb, replay
from harvester.postcrawl.replay.replay import ReplaySelection
from harvester_db.core.database import Database

log = logging.getLogger(__name__)

REPLAY_URL = "HARVESTER_REPLAY_URL"

_MOST_OPEN = 4
# Browsers share cookies between the ports of a host, and no archived script may get the console's.
_OTHER_NAME = {"127.0.0.1": "localhost", "::1": "localhost", "localhost": "127.0.0.1"}


class _Open(NamedTuple):
    port: int
    closing: contextlib.ExitStack


class Replays:
    """The pywb processes that this server has started, of which the least recently used is stopped first."""

    def __init__(self, base: str | None, cache: Path | None, may_start: bool) -> None:
        """pywb has no sign-in, so `may_start` is for a console that only this machine can reach."""
        self._base, self._cache, self._may_start = base, cache, may_start
        self._open: dict[ReplaySelection, _Open] = {}
        self._lock = threading.Lock()

    def is_available(self, storage: Storage | None, host: str) -> bool:
        return bool(self._base or (self._may_start and storage and host in _OTHER_NAME))

    def link(self, database: Database, storage: Storage | None, job_id: int, url: str | None, host: str) -> str:
        """`host` is the name by which the console was reached."""
        selection, latest = replay.selected(database, job_id)
        return self._link(database, storage, selection, replay.start_of(database, latest, url), host)

    def link_to_capture(self, database: Database, storage: Storage | None, ending: str, host: str) -> str:
        return self._link(database, storage, replay.selected(database, None)[0], ending, host)

    def _link(
        self, database: Database, storage: Storage | None, selection: ReplaySelection, start: str, host: str
    ) -> str:
        if self._base:
            return f"{self._base.rstrip('/')}/{start}"
        if not (storage and self.is_available(storage, host)):
            raise InputError(f"to replay from here, {REPLAY_URL} must name the archive's pywb; or export a WACZ file")
        with self._lock:
            found = self._open.pop(selection, None) or self._start(database, storage, selection)
            self._open[selection] = found
            while len(self._open) > _MOST_OPEN:
                self._open.pop(next(iter(self._open))).closing.close()
        return f"http://{_OTHER_NAME[host]}:{found.port}/{pywb.COLLECTION}/{start}"

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].closing.close()

    def _start(self, database: Database, storage: Storage, selection: ReplaySelection) -> _Open:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        closing = contextlib.ExitStack()
        closing.enter_context(replay.opened(database, storage, selection, self._cache, port, log.info))
        return _Open(port, closing)

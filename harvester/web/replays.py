"""Where the console's links to replay lead: to a pywb of the archive's own, or to Harvester's replay server."""

from __future__ import annotations

import contextlib
import logging
import threading
from urllib.parse import urlencode

from harvester.archive.storage import Storage
from harvester.errors import InputError
from harvester.postcrawl.replay.addresses import REPLAY_SERVER, REPLAY_URL
from harvester.services.caller import Caller
from harvester.services.reading import replay
from harvester.web.replay import front

log = logging.getLogger(__name__)

# Browsers share cookies between the ports of a host, and no archived script may get the console's.
_OTHER_NAME = {"127.0.0.1": "localhost", "::1": "localhost", "localhost": "127.0.0.1"}


class Replays:
    """Makes the console's links to replay, and runs a replay server for them if no other is named."""

    def __init__(self, base: str | None = None, server: str | None = None, may_start: bool = False) -> None:
        """With neither address, a console that `may_start` one runs a replay server on loopback when it is needed."""
        self._base, self._server, self._may_start = base, server, may_start
        self._own: front.Running | None = None
        self._lock, self._stack = threading.Lock(), contextlib.ExitStack()

    def is_available(self, storage: Storage | None, host: str) -> bool:
        return bool(self._base or self._server or (self._may_start and storage and host in _OTHER_NAME))

    def link(self, caller: Caller, collection: str, ending: str, host: str) -> str:
        """`ending` is TIME/URL, and `host` the name by which the console was reached."""
        if self._base:
            return f"{self._base.rstrip('/')}/{ending}"
        if not self.is_available(caller.storage_if_known(), host):
            raise InputError(f"to replay from here, set {REPLAY_SERVER} or {REPLAY_URL}; or export a WACZ file")
        origin = self._server or f"http://{_OTHER_NAME[host]}:{self._own_port(caller)}"
        if token := replay.hand_over(caller, collection):
            ending = f"{front.ENTRANCE}?{urlencode({'token': token, 'then': ending})}"
        return f"{origin}/{collection}/{ending}"

    def close(self) -> None:
        self._stack.close()

    def _own_port(self, caller: Caller) -> int:
        with self._lock:
            if not self._own:
                running = front.running(caller.database, caller.storage(), "127.0.0.1", 0, None, log.info)
                self._own = self._stack.enter_context(running)
        self._own.pywb.port()  # If it cannot be installed, the console is the place to say why.
        return self._own.port

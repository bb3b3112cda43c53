"""When a job has Chromiums: all along if it asked for them, and otherwise only while it has empty pages."""

from __future__ import annotations

import logging
import math
import socket

from gevent.lock import Semaphore

from harvester.browser import setup
from harvester.browser.chromium import Browser, ChromiumSettings
from harvester.engine.network.fetcher import PauseJob
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import HarvesterError, InputError

log = logging.getLogger(__name__)

_IDLE = 30.0
_TRY_AGAIN = 120.0  # Chromium may have failed for want of memory, or may have been installed since.


class Unavailable(Exception):
    """There is no browser, and the job does without."""


class Browsers:
    """The Chromiums of a job that asked for them, and is paused if they fail."""

    def __init__(self, settings: ChromiumSettings) -> None:
        try:
            in_thread(setup.ensure)
            self._browser = Browser(settings)
        except InputError as error:
            raise InputError(f"{socket.gethostname()} cannot render its pages: {error}") from None

    def get(self) -> Browser:
        return self._browser

    def failed(self, error: HarvesterError) -> Exception:
        """Return what to raise for a Chromium that did not start."""
        return PauseJob(f"on {socket.gethostname()}, {error}")

    def rest(self) -> None:
        """Note that no page is being rendered."""

    def close(self) -> None:
        self._browser.close()


class BrowsersOnDemand:
    """The Chromiums of a job that did not ask. A process may have a hundred such jobs, so they share slots."""

    def __init__(self, settings: ChromiumSettings, env: WorkerEnv) -> None:
        self._settings, self._browser_slots, self._clock = settings, env.browsers, env.clock
        self._browser: Browser | None = None
        self._opening = Semaphore()
        self._used_at = self._failed_at = -math.inf

    def get(self) -> Browser:
        """Wait for a free browser slot. Raises Unavailable."""
        with self._opening:
            if self._clock.monotonic() - self._failed_at < _TRY_AGAIN:
                raise Unavailable
            if not self._browser:
                try:
                    in_thread(setup.ensure)
                    self._open()
                except InputError as error:
                    raise self.failed(error) from None
        self._used_at = math.inf
        assert self._browser
        return self._browser

    def _open(self) -> None:
        self._browser_slots.acquire()
        try:
            self._browser = Browser(self._settings)
        finally:
            if not self._browser:
                self._browser_slots.release()

    def failed(self, error: HarvesterError) -> Exception:
        if self._failed_at == -math.inf:
            log.warning("pages that are empty without a browser are archived as they are: %s", error)
        self._failed_at = self._clock.monotonic()
        return Unavailable()

    def rest(self) -> None:
        now = self._clock.monotonic()
        self._used_at = min(self._used_at, now)
        if self._browser_slots.linkcount() or now - self._used_at > _IDLE:
            self.close()

    def close(self) -> None:
        if browser := self._browser:
            self._browser = None
            try:
                browser.close()
            finally:
                self._browser_slots.release()

"""The frames of one load of a page: running scripts in them, and waiting for them to settle."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from playwright.async_api import Frame, Page

from harvester.browser.chromium.messages import Send
from harvester.browser.chromium.traffic import Load
from harvester.browser.chromium.values import ChromiumSettings

MAX_FRAMES = 50
_TICK = 0.02
_LONG_SCRIPT = 0.1


class Frames:
    """Runs scripts in a page's frames, any of which may hang or go."""

    def __init__(self, page: Page, load: Load, settings: ChromiumSettings, send: Send) -> None:
        self.page, self.load = page, load
        self._settings, self._send = settings, send
        self._hung: set[Frame] = set()

    def live(self) -> list[Frame]:
        """List the frames, the main one first. A frame has no URL if its document was refused or is yet to come."""
        live = [
            frame for frame in self.page.frames if frame not in self._hung and (frame.url or not frame.parent_frame)
        ]
        return live[:MAX_FRAMES]

    async def evaluate(self, frame: Frame, script: str) -> Any:
        """Run a script, or return None if the frame has gone. A child frame that hangs is left out from then on."""
        task = asyncio.create_task(frame.evaluate(script))
        give_up = self.load.clock + self._settings.timeout / 6
        try:
            while not (await asyncio.wait([task], timeout=0.1))[0]:
                if frame.parent_frame and self.load.clock > give_up:
                    self._hung.add(frame)
                    self._send("note", note="browser:frame-hung")
                    return None
            return None if task.exception() else task.result()
        finally:
            task.cancel()

    async def settle(self) -> None:
        """Wait until the network and the page's scripts have been idle for a while, or until it is time to give up."""
        load, quiet, began = self.load, self._settings.quiet, time.monotonic()
        give_up = load.clock + max(self._settings.timeout / 6, quiet)
        while True:
            while min(load.idle, time.monotonic() - began) < quiet and load.clock < give_up:
                await asyncio.sleep(_TICK)
            # The silence may have been that of a long script, whose requests are only now on their way.
            asked = time.monotonic()
            await self.evaluate(self.page.main_frame, "0")
            if time.monotonic() - asked > _LONG_SCRIPT:
                began = time.monotonic()
            if load.clock >= give_up or min(load.idle, time.monotonic() - began) >= quiet:
                return

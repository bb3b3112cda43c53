"""The frames of one load of a page: running scripts in them, and waiting for them to settle."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from playwright.async_api import Frame, Page, Request

from harvester.browser.chromium.messages import Send
from harvester.browser.chromium.traffic import Load
from harvester.browser.chromium.values import ChromiumSettings

MAX_FRAMES = 50
_TICK = 0.02
_LONG_SCRIPT = 0.1
_AT_REST = 0.05  # A page that has nothing under way has settled after this long without a request.


class Frames:
    """Runs scripts in a page's frames, any of which may hang or go."""

    def __init__(self, page: Page, load: Load, settings: ChromiumSettings, send: Send) -> None:
        self.page, self.load = page, load
        self._settings, self._send = settings, send
        self._hung: set[Frame] = set()
        # The page reports these in step with its scripts' results, and before the requests reach the crawler.
        self._in_flight: set[Request] = set()
        self.scripts = 0  # This counts the scripts that the page has asked for.
        page.on("request", self._on_request)
        page.on("requestfinished", lambda request: self._in_flight.discard(request))
        page.on("requestfailed", lambda request: self._in_flight.discard(request))

    def _on_request(self, request: Request) -> None:
        self._in_flight.add(request)
        if request.resource_type == "script":
            self.scripts += 1

    def live(self) -> list[Frame]:
        """List the frames, the main one first. A frame has no URL if its document was refused or is yet to come."""
        live = [
            frame for frame in self.page.frames if frame not in self._hung and (frame.url or not frame.parent_frame)
        ]
        return live[:MAX_FRAMES]

    async def evaluate(self, frame: Frame, script: str, runs_page_scripts: bool = False) -> Any:
        """Run a script, or return None if the frame has gone. A child frame that hangs is left out from then on."""
        task = asyncio.create_task(
            frame.evaluate(script if runs_page_scripts else f"__watching.unwatched(() => {script})")
        )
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

    async def in_each(self, script: str) -> list[Any]:
        return await asyncio.gather(*(self.evaluate(frame, script) for frame in self.live()))

    async def settle(self) -> None:
        """Wait until the page has nothing under way, or has been idle for a while, or it is time to give up."""
        load, quiet, began = self.load, self._settings.quiet, time.monotonic()
        give_up = load.clock + max(self._settings.timeout / 6, quiet)
        while True:
            while min(load.idle, time.monotonic() - began) < quiet and load.clock < give_up:
                await asyncio.sleep(_TICK)
                if await self._is_at_rest():
                    return
            # The silence may have been that of a long script, whose requests are only now on their way.
            asked = time.monotonic()
            await self.evaluate(self.page.main_frame, "0")
            if time.monotonic() - asked > _LONG_SCRIPT:
                began = time.monotonic()
            if load.clock >= give_up or min(load.idle, time.monotonic() - began) >= quiet:
                return

    async def _is_at_rest(self) -> bool:
        load, count = self.load, self.load.count
        if load.idle < _AT_REST or self._in_flight:
            return False
        are_at_rest = await self.in_each(f"__watching.isAtRest({self._settings.quiet * 1000})")
        return all(are_at_rest) and not self._in_flight and load.count == count

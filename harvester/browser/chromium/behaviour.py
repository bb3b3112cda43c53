"""What is done with one page: load, settle, scroll and read, at a desktop's width and then at a phone's."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Sequence
from importlib import resources
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Frame, Page

from harvester import urls
from harvester.browser.chromium.messages import Send
from harvester.browser.chromium.traffic import Load, Traffic
from harvester.browser.chromium.values import ChromiumSettings
from harvester.template.cookies_file import FileCookie

MAX_FRAMES = 50
MAX_HTML = 16_000_000  # characters, of all the frames of a load
MAX_SCREENSHOT_HEIGHT = 10_000
_MAX_WINDOWS = 10
_SCRIPT = resources.files(__package__).joinpath("page.js").read_text()
_TICK = 0.02
_AFTER_SCROLL = 0.1  # Lazy loaders that listen for scrolling look about this often.
_LAST_READ_TIMEOUT = 2.0
_CLOSE_TIMEOUT = 5.0


class Behaviour:
    """Renders one page at each width, sends what it finds to the crawler, and gives up on a crash or a timeout."""

    def __init__(self, browser: Browser, traffic: Traffic, settings: ChromiumSettings, send: Send) -> None:
        self._browser, self._traffic, self._settings, self._send = browser, traffic, settings, send
        self._deadline = time.monotonic() + settings.max_time

    async def run(self, url: str, cookies: Sequence[FileCookie]) -> None:
        settings, is_clean = self._settings, True
        for number in range(2 if settings.phone_width else 1):
            page_load = _PageLoad(number, self._traffic, settings, self._send)
            trouble = await self._supervise(page_load, asyncio.create_task(page_load.run(self._browser, url, cookies)))
            if trouble == "timeout":
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(page_load.read(), _LAST_READ_TIMEOUT)
            self._traffic.end_load()
            # A Chromium that has had trouble is killed, which is quicker and surer than closing the page.
            is_clean = trouble in (None, "not-loaded") and await page_load.close()
            if trouble:
                self._send("note", note=f"browser:{trouble}")
            if trouble or not is_clean:
                break
        self._send("done", is_clean=is_clean)

    async def _supervise(self, page_load: _PageLoad, task: asyncio.Task[bool]) -> str | None:
        while not task.done() and not page_load.has_crashed:
            if page_load.load.clock > self._settings.timeout or time.monotonic() > self._deadline:
                task.cancel()
                return "timeout"
            await asyncio.wait([task], timeout=0.1)
        task.cancel()
        if page_load.has_crashed or task.exception():
            return "crashed"
        return None if task.result() else "not-loaded"


class _PageLoad:
    """One load, in a context of its own, so that it has no cookies, storage or cache from any other."""

    def __init__(self, number: int, traffic: Traffic, settings: ChromiumSettings, send: Send) -> None:
        self.load = Load("")  # Until the page is open, this stand-in's clock enforces the timeout.
        self.has_crashed = False
        self._number, self._traffic, self._settings, self._send = number, traffic, settings, send
        self._context: BrowserContext | None = None
        self._page: Page | None = None
        self._frames: dict[Frame, int] = {}
        self._hung: set[Frame] = set()

    async def run(self, browser: Browser, url: str, cookies: Sequence[FileCookie]) -> bool:
        """Load, settle, scroll and read the page. Return whether the URL led to a page."""
        page = await self._open(browser, cookies)
        try:
            await page.goto(url, wait_until="commit")
        except Error:
            # `goto` also fails if the page at once tries to go elsewhere.
            if not page.url.startswith(urls.WEB_SCHEMES):
                return False
        await self.read()
        await self._settle()
        await self.read()
        if await self._scroll():
            await self.read()
        if self._number == 0:
            await self._report_cookies(page.context, cookies)
            if self._settings.screenshot:
                await self._take_screenshot(page)
        return True

    async def close(self) -> bool:
        try:
            if self._context:
                await asyncio.wait_for(self._context.close(), _CLOSE_TIMEOUT)
        except (Error, TimeoutError):
            return False
        return True

    async def read(self) -> None:
        """Send the DOM of each frame, in place of the one that was sent before."""
        room = MAX_HTML
        for frame in self._live_frames():
            match await self._evaluate(frame, f"__harvester.serialise({room})"):
                case [str(url), str(source), str(encoding), str(html), list(held)]:
                    for target in held:
                        self._traffic.hold(str(target))
                    load, number = self._number, self._frames.setdefault(frame, len(self._frames))
                    dom = html[:room].encode(errors="replace")
                    self._send("document", dom, encoding=encoding, load=load, frame=number, url=url, source=source)
                    room -= len(html)
            if room < 0:
                self._send("note", note="browser:dom-limit")
                break

    async def _open(self, browser: Browser, cookies: Sequence[FileCookie]) -> Page:
        settings, is_phone = self._settings, self._number == 1
        width, height = (settings.phone_width, settings.phone_height) if is_phone else (settings.width, settings.height)
        context = self._context = await browser.new_context(
            viewport={"width": width, "height": height},
            device_scale_factor=settings.phone_density if is_phone else 1,
            has_touch=is_phone,
            user_agent=settings.user_agent or None,
            accept_downloads=False,
        )
        context.set_default_timeout(0)  # The load's own clock bounds everything.
        await context.add_init_script(_SCRIPT)
        for cookie in cookies:
            with contextlib.suppress(Error):  # Chromium would refuse such a cookie from a server too.
                await context.add_cookies([_for_chromium(cookie)])
        # Playwright dismisses the dialogs that nobody listens for.
        page = self._page = await context.new_page()
        page.on("crash", self._on_crash)
        context.on("page", self._on_window)
        session = await context.new_cdp_session(page)
        main_frame = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        self.load = self._traffic.load = Load(main_frame)
        return page

    def _on_crash(self, _: Page) -> None:
        self.has_crashed = True

    async def _on_window(self, window: Page) -> None:
        if len(window.context.pages) > _MAX_WINDOWS:
            with contextlib.suppress(Error):
                await window.close()

    async def _settle(self) -> None:
        """Wait until the network and the page's scripts have been idle for a while, or until it is time to give up."""
        load, quiet, began = self.load, self._settings.quiet, time.monotonic()
        give_up = load.clock + max(self._settings.timeout / 6, quiet)
        while True:
            while min(load.idle, time.monotonic() - began) < quiet and load.clock < give_up:
                await asyncio.sleep(_TICK)
            # The silence may have been that of a long script, whose requests are only now on their way.
            asked = time.monotonic()
            for frame in self._live_frames()[:1]:
                await self._evaluate(frame, "0")
            if time.monotonic() - asked > _AFTER_SCROLL:
                began = time.monotonic()
            if load.clock >= give_up or min(load.idle, time.monotonic() - began) >= quiet:
                return

    async def _scroll(self) -> bool:
        """Scroll to the end, and further for as long as that loads more. Return whether anything moved."""
        steps = settled_at = 0
        while steps < self._settings.max_scrolls and self.load.clock < self._settings.timeout / 2:
            if await self._step():
                steps += 1
                await asyncio.sleep(_AFTER_SCROLL)
            elif steps == settled_at:
                return steps > 0
            else:
                await self._settle()
                settled_at = steps
        if steps:
            self._send("note", note="browser:scroll-limit")
            await self._settle()
        return steps > 0

    async def _step(self) -> bool:
        main, *children = self._live_frames()
        moves = await asyncio.gather(*(self._evaluate(frame, "__harvester.scroll(false)") for frame in children))
        is_held = "true" if 2 in moves else "false"
        return bool(await self._evaluate(main, f"__harvester.scroll({is_held})")) or any(moves)

    def _live_frames(self) -> list[Frame]:
        """List the frames, the main one first. A frame has no URL if its document was refused or is yet to come."""
        frames = self._page.frames if self._page else []
        live = [frame for frame in frames if frame not in self._hung and (frame.url or not frame.parent_frame)]
        return live[:MAX_FRAMES]

    async def _evaluate(self, frame: Frame, script: str) -> Any:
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

    async def _report_cookies(self, context: BrowserContext, given: Sequence[FileCookie]) -> None:
        known = self.load.sent_cookies | {(cookie.name, cookie.value) for cookie in given}
        cookies = [_from_chromium(cookie) for cookie in await context.cookies() if not cookie["httpOnly"]]
        self._send("cookies", cookies=[cookie for cookie in cookies if (cookie.name, cookie.value) not in known])

    async def _take_screenshot(self, page: Page) -> None:
        await self._evaluate(page.main_frame, "scrollTo({left: 0, top: 0, behavior: 'instant'})")
        try:
            picture = await page.screenshot(
                full_page=True,
                clip={"x": 0, "y": 0, "width": self._settings.width, "height": MAX_SCREENSHOT_HEIGHT},
                timeout=self._settings.timeout / 4 * 1000,
            )
        except Error:
            self._send("note", note="browser:no-screenshot")
        else:
            self._send("screenshot", picture)


def _for_chromium(cookie: FileCookie) -> Any:
    return {
        "name": cookie.name,
        "value": cookie.value,
        "expires": cookie.expires or -1,
        "domain": f".{cookie.host}" if cookie.with_subdomains else cookie.host,
        "path": cookie.path,
        "secure": cookie.is_secure,
    }


def _from_chromium(cookie: Any) -> FileCookie:
    domain, expires = cookie["domain"], int(cookie["expires"]) if cookie["expires"] > 0 else None
    host, with_subdomains = domain.lstrip("."), domain.startswith(".")
    return FileCookie(host, with_subdomains, cookie["path"], cookie["secure"], expires, cookie["name"], cookie["value"])

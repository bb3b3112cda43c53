"""What is done with one page: load, scroll, click and read, and perhaps again for its pagers and at a phone's width."""

from __future__ import annotations

import asyncio
import contextlib
import json
import time
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from importlib import resources
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Frame, Page

from harvester import urls
from harvester.browser.chromium import steps
from harvester.browser.chromium.clicking import Clicker
from harvester.browser.chromium.cookies import for_chromium, from_chromium
from harvester.browser.chromium.frames import Frames
from harvester.browser.chromium.messages import Send
from harvester.browser.chromium.traffic import Load, Traffic
from harvester.browser.chromium.values import ChromiumSettings, PageSettings
from harvester.policy.browsing.controls import TURNING, Purpose
from harvester.template.cookies_file import FileCookie

MAX_ROUTES = 20_000  # The limit holds for each frame.
MAX_HTML = 16_000_000  # All the frames of a load share this many characters.
MAX_SCREENSHOT_HEIGHT = 10_000
_MAX_WINDOWS = 10
_SCRIPT = "".join(
    resources.files(__package__).joinpath(f"{name}.js").read_text()
    for name in ("page", "describing", "controls", "watching")
)
_LAST_READ_TIMEOUT = 2.0
_CLOSE_TIMEOUT = 5.0


class _Pass(IntEnum):
    """The loads of one page, in their order."""

    FIRST = 0
    PHONE = 1
    PAGERS = 2  # Turning a list's pages takes away what the first load has to click, and the page's own text.


_CLICKED = {
    _Pass.FIRST: set(Purpose) - TURNING,
    _Pass.PAGERS: {*TURNING, Purpose.FOLD},
    # A phone gets menus of its own, but the lists and slides are those that the first load has been through.
    _Pass.PHONE: {Purpose.FOLD, Purpose.TAB},
}


class Behaviour:
    """Loads one page as often as it needs, sends what it finds to the crawler, and gives up on a crash or a timeout."""

    def __init__(self, browser: Browser, traffic: Traffic, settings: ChromiumSettings, send: Send) -> None:
        self._browser, self._traffic, self._settings, self._send = browser, traffic, settings, send
        self._deadline = time.monotonic() + settings.max_time

    async def run(self, url: str, cookies: Sequence[FileCookie], of_page: PageSettings) -> None:
        settings, is_clean, clicks = self._settings, True, Counter[Purpose]()
        passes, routes = [_Pass.FIRST], set[str]()
        while passes:
            number = passes.pop(0)
            page_load = _PageLoad(number, self._traffic, settings, of_page, self._send)
            trouble = await self._supervise(page_load, asyncio.create_task(page_load.run(self._browser, url, cookies)))
            if trouble == "timeout":
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(page_load.read(), _LAST_READ_TIMEOUT)
            self._traffic.end_load()
            clicks += page_load.clicks
            # A Chromium that has had trouble is killed, which is quicker and surer than closing the page.
            is_clean = trouble in (None, "not-loaded") and await page_load.close()
            if trouble:
                self._send("note", note=f"browser:{trouble}")
            if trouble or not is_clean:
                break
            # If a list's last part has other cards than its first, so have the parts between, where none was pressed.
            if number == _Pass.PAGERS and page_load.routes - routes:
                self._send("note", note="links-cut:routes")
            routes |= page_load.routes
            passes += page_load.further_passes
        for purpose, count in clicks.items():
            self._send("note", note=f"clicked:{purpose}:{count}")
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

    def __init__(
        self, number: _Pass, traffic: Traffic, settings: ChromiumSettings, of_page: PageSettings, send: Send
    ) -> None:
        self.load = Load("")  # Until the page is open, this stand-in's clock enforces the timeout.
        self.has_crashed = False
        self.further_passes: list[_Pass] = []
        self.routes: set[str] = set()  # Its cards lead to these.
        self.clicks = Counter[Purpose]()
        self._of_page = of_page
        self._number, self._traffic, self._settings, self._send = number, traffic, settings, send
        self._context: BrowserContext | None = None
        self._frames: Frames | None = None
        self._numbers: dict[Frame, int] = {}

    async def run(self, browser: Browser, url: str, cookies: Sequence[FileCookie]) -> bool:
        """Load the page, and act as a reader would. Return whether the URL led to a page."""
        page = await self._open(browser, cookies)
        frames = self._frames = Frames(page, self.load, self._settings, self._send)
        clicker = Clicker(frames, self._settings, self._of_page.is_signed_in, self._send)
        self.clicks = clicker.clicks
        if not await self._go_to(frames, url):
            return False
        await self._consent(frames, clicker, url)
        if self._of_page.steps:
            await steps.take(self._of_page.steps, frames, self._settings.timeout / 6, self._send)
            await clicker.accept_consent()  # A step may have answered a banner, or brought one up.
            await self.read()
        if await self._scroll(frames):
            await self.read()
            await self._consent(frames, clicker, url)  # Some banners wait until the reader scrolls.
        if self._number == _Pass.FIRST:
            # Clicks open menus and may set a reader's preferences, neither of which belongs in these.
            await self._report_cookies(page.context, cookies)
            if self._settings.screenshot:
                await self._take_screenshot(frames)
        # Unknown controls come last, since next to nothing may leave the page after one.
        for with_unknown in (False, True):
            if await clicker.open_everything(_CLICKED[self._number], with_unknown):
                if not with_unknown:
                    await clicker.accept_consent()  # An embedded player may ask only once it has been opened.
                await self.read()
                if await self._scroll(frames):
                    await self.read()
        if clicker.has_left_banner:
            self._send("note", note="links-cut:consent")
        if self._number == _Pass.FIRST:
            if self._settings.phone_width and any(await frames.in_each("__watching.variesWithScreen()")):
                self.further_passes.append(_Pass.PHONE)
            if clicker.has_seen_pager:
                self.further_passes.append(_Pass.PAGERS)
        if self._number != _Pass.PHONE and (routes := await clicker.find_routes()):
            self.routes = set(routes)
            self._send("routes", urls=routes[:MAX_ROUTES])
        return True

    async def _go_to(self, frames: Frames, url: str) -> bool:
        is_again, self.load.has_begun = self.load.has_begun, False
        try:
            # Going to a route of the document that is open would not load it again.
            await (frames.page.reload(wait_until="commit") if is_again else frames.page.goto(url, wait_until="commit"))
        except Error:
            # `goto` also fails if the page at once tries to go elsewhere.
            if not frames.page.url.startswith(urls.WEB_SCHEMES):
                return False
        await self.read()
        await frames.settle()
        await self.read()
        return True

    async def _consent(self, frames: Frames, clicker: Clicker, url: str) -> None:
        """Accept any banner, and load the page again if that is how it takes effect."""
        cookies = await frames.page.context.cookies()
        if not await clicker.accept_consent():
            return
        await self.read()
        if clicker.has_sent_consent or urls.split(url).without_route in self.load.held:
            if clicker.has_sent_consent or await frames.page.context.cookies() != cookies:
                self._send("consented")
            await self._go_to(frames, url)

    async def close(self) -> bool:
        try:
            if self._context:
                await asyncio.wait_for(self._context.close(), _CLOSE_TIMEOUT)
        except (Error, TimeoutError):
            return False
        return True

    async def read(self) -> None:
        """Send the DOM of each frame, in place of the one that was sent before."""
        if not (frames := self._frames):
            return
        room = MAX_HTML
        for frame in frames.live():
            match await frames.evaluate(frame, f"__harvester.serialise({room})"):
                case [str(url), str(source), str(encoding), str(html), list(held), list(routes)]:
                    self._send("routes", urls=[str(route) for route in routes[:MAX_ROUTES]])
                    for entry in held:
                        match entry:
                            case [str(target), bool(is_route)]:
                                self._traffic.hold(target, is_route)
                    load, number = self._number, self._numbers.setdefault(frame, len(self._numbers))
                    dom = html[:room].encode(errors="replace")
                    self._send("document", dom, encoding=encoding, load=load, frame=number, url=url, source=source)
                    room -= len(html)
            if room < 0:
                self._send("note", note="browser:dom-limit")
                break

    async def _open(self, browser: Browser, cookies: Sequence[FileCookie]) -> Page:
        settings, is_phone = self._settings, self._number == _Pass.PHONE
        width, height = (settings.phone_width, settings.phone_height) if is_phone else (settings.width, settings.height)
        storage = self._of_page.storage or {}
        origins: Any = [
            {"origin": origin, "localStorage": [], "indexedDB": saved["databases"]}
            for origin, saved in storage.items()
            if "databases" in saved
        ]
        context = self._context = await browser.new_context(
            storage_state={"cookies": [], "origins": origins} if origins else None,
            viewport={"width": width, "height": height},
            device_scale_factor=settings.phone_density if is_phone else 1,
            has_touch=is_phone,
            user_agent=settings.user_agent or None,
            accept_downloads=False,
        )
        context.set_default_timeout(0)  # The load's own clock bounds everything.
        restoring = f"__harvester.restore({json.dumps(storage)});" if storage else ""
        await context.add_init_script(_SCRIPT + restoring)
        for cookie in cookies:
            with contextlib.suppress(Error):  # Chromium would refuse such a cookie from a server too.
                await context.add_cookies([for_chromium(cookie)])
        # Playwright dismisses the dialogs that nobody listens for.
        page = await context.new_page()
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

    async def _scroll(self, frames: Frames) -> bool:
        """Scroll to the end, and further for as long as that loads more. Return whether anything moved."""
        screens = settled_at = 0
        while screens < self._settings.max_scrolls and self.load.clock < self._settings.timeout / 2:
            if await self._step(frames):
                screens += 1
                await frames.in_each("__watching.afterScroll()")
            elif screens == settled_at:
                return screens > 0
            else:
                await frames.settle()
                settled_at = screens
        if screens:
            self._send("note", note="browser:scroll-limit")
            await frames.settle()
        return screens > 0

    async def _step(self, frames: Frames) -> bool:
        main, *children = frames.live()
        moves = await asyncio.gather(*(frames.evaluate(frame, "__harvester.scroll(false)") for frame in children))
        is_held = "true" if 2 in moves else "false"
        return bool(await frames.evaluate(main, f"__harvester.scroll({is_held})")) or any(moves)

    async def _report_cookies(self, context: BrowserContext, given: Sequence[FileCookie]) -> None:
        known = self.load.sent_cookies | {(cookie.name, cookie.value) for cookie in given}
        cookies = [from_chromium(cookie) for cookie in await context.cookies() if not cookie["httpOnly"]]
        self._send("cookies", cookies=[cookie for cookie in cookies if (cookie.name, cookie.value) not in known])

    async def _take_screenshot(self, frames: Frames) -> None:
        page = frames.page
        await frames.evaluate(page.main_frame, "scrollTo({left: 0, top: 0, behavior: 'instant'})")
        try:
            picture = await page.screenshot(
                full_page=not self._settings.thumbnail,
                type="jpeg" if self._settings.thumbnail else "png",
                quality=40 if self._settings.thumbnail else None,
                clip={"x": 0, "y": 0, "width": self._settings.width, "height": MAX_SCREENSHOT_HEIGHT},
                timeout=self._settings.timeout / 4 * 1000,
            )
        except Error:
            self._send("note", note="browser:no-screenshot")
        else:
            self._send("screenshot", picture)

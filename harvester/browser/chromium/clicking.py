"""Clicks as a reader would, to see all of a page: consent banners, "load more", tabs, folds, slides and players."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from typing import Any, NamedTuple

from playwright.async_api import Frame

from harvester.browser.chromium.frames import Frames
from harvester.browser.chromium.messages import Send
from harvester.browser.chromium.traffic import HELD
from harvester.browser.chromium.values import ChromiumSettings
from harvester.policy.browsing import replaying
from harvester.policy.browsing.actions import Caution, is_named_as_action
from harvester.policy.browsing.consent import Banner, accepting, asks_about_cookies
from harvester.policy.browsing.controls import (
    TURNING,
    Click,
    Control,
    Purpose,
    click_for,
    may_hide_content,
    may_push_route,
)

_TICK = 0.04
_SHARE_OF_TIMEOUT = 0.8  # The rest is for reading the page.
# This many clicks in a row may bring nothing before a control is left. A carousel loads a few slides ahead.
_MAX_IN_VAIN = {Purpose.MORE: 1, Purpose.NEXT: 1, Purpose.SLIDE: 4}
_MAX_CONSENTS = 4
_ROUTE_ROUNDS = 3  # A route's code may load further code.


class _Target(NamedTuple):
    frame: Frame
    number: int


class Clicker:
    """Clicks in one load of a page, within its limits, and counts the clicks by purpose."""

    def __init__(self, frames: Frames, settings: ChromiumSettings, is_signed_in: bool, send: Send) -> None:
        self.clicks = Counter[Purpose]()
        self.has_sent_consent = False  # The page must then be loaded again, as it would have been for a reader.
        self.has_left_banner = False  # A banner asks about cookies, and has no button that is known to be free.
        self.has_seen_pager = False  # A filter counts as one too.
        self._frames, self._load, self._settings, self._send = frames, frames.load, settings, send
        self._gate, self._is_signed_in = frames.load.gate, is_signed_in
        self._clicked: set[_Target] = set()
        self._labels: dict[_Target, str] = {}
        self._in_vain = Counter[_Target]()

    async def accept_consent(self) -> bool:
        """Accept each banner, and any that then takes its place. Return whether there was one."""
        before = self.clicks[Purpose.CONSENT]
        while self.clicks[Purpose.CONSENT] < min(_MAX_CONSENTS, self._settings.max_clicks):
            if not (target := await self._consent_button()):
                break
            caution, self._gate.caution = self._gate.caution, Caution.CONSENT
            await self._click(target, Purpose.CONSENT)
            await self._frames.settle()
            if await self._frames.evaluate(target.frame, f"__controls.sendConsent({target.number})"):
                self.has_sent_consent = True
                await self._frames.settle()
            self._gate.caution = caution
        return self.clicks[Purpose.CONSENT] > before

    async def open_everything(self, purposes: set[Purpose], with_unknown: bool) -> bool:
        """Click in rounds, for as long as that shows something new. Return whether anything was clicked."""
        before = self.clicks.total()
        while await self._round(purposes, with_unknown):
            pass
        if Purpose.PLAY in purposes and not with_unknown:
            await self._touch_all("__controls.play()", Purpose.PLAY, Caution.OPENS)
            await self._touch_all("__controls.hover()", Purpose.HOVER, Caution.LIKELY)
        return self.clicks.total() > before

    async def _touch_all(self, script: str, purpose: Purpose, caution: Caution) -> None:
        """Run a script that sets off every element of one kind without a click, and says how many there were."""
        if not self._has_room():
            return
        before = self._gate.caution
        if before < Caution.UNKNOWN:
            self._gate.caution = Caution.LIKELY if self._is_signed_in else caution
        if count := sum(number for number in await self._frames.in_each(script) if isinstance(number, int)):
            self.clicks[purpose] += count
            await self._frames.settle()
        else:
            self._gate.caution = before

    async def find_routes(self) -> list[str]:
        """Press the cards and buttons that may lead to other routes, and return those.

        Nothing tells what such a control does, so from here on the page gets only files of code and style.
        """
        if self._is_signed_in or not self._has_room():
            return []
        main = self._frames.page.main_frame
        controls = _controls(main, await self._frames.evaluate(main, "__describing.controls()"))
        chosen = [
            target.number
            for target, control in controls.items()
            if target not in self._clicked and may_push_route(control) and not click_for(control, is_signed_in=False)
        ]
        if not chosen:
            return []
        self._gate.caution, pushed = Caution.ROUTE, None
        for _ in range(_ROUTE_ROUNDS):
            seconds, scripts = (self._settings.timeout - self._load.clock) / 4, self._frames.scripts
            script = f"__controls.routesOf({json.dumps([chosen, seconds * 1000])})"
            pushed = await self._frames.evaluate(main, script, runs_page_scripts=True) or pushed
            if self._frames.scripts == scripts or not self._has_room():
                break
            await self._frames.settle()  # A route that has had to load its code is pushed at the next press.
        # A control that asks for data and pushes no route would have shown it on this page.
        for entry in _listed(pushed, "wanted"):
            match entry:
                case [int(number), str(url)] if control := controls.get(_Target(main, number)):
                    if not (is_named_as_action("GET", url) or replaying.is_tracking(url, "fetch")):
                        self._load.note_lack(HELD, control.label, self._send)
        routes = [url for url in _listed(pushed, "routes") if isinstance(url, str)]
        # The words of a route after `#` are judged as those of a path are.
        routes = [url for url in routes if not is_named_as_action("GET", url.replace("#", "/"))]
        if routes:
            self.clicks[Purpose.ROUTE] += len(routes)
        return routes

    async def _round(self, purposes: set[Purpose], with_unknown: bool) -> bool:
        chosen = [
            (target, click)
            for target, click in await self._clicks_left()
            if click.purpose in purposes and (with_unknown or click.caution < Caution.UNKNOWN)
        ]
        if not chosen:
            return False
        seen = await self._seen()
        # A page's number may lead to the last page, from which "next" would go nowhere.
        for target, click in sorted(chosen, key=lambda pair: (pair[1].caution, pair[1].purpose == Purpose.PAGE)):
            if not self._has_room():
                if self._settings.max_clicks:
                    self._send("note", note="browser:click-limit")
                return False
            await self._use(target, click)
        after_clicks = await self._seen()
        await self._frames.settle()
        if (at_rest := await self._seen()) != after_clicks:
            self._in_vain.clear()  # Some click was only slow to take effect.
        return at_rest != seen

    async def _use(self, target: _Target, click: Click) -> None:
        """Click a control once, or again and again if it steps through something."""
        if self._gate.caution < Caution.UNKNOWN:
            if click.caution < self._gate.caution:
                await self._frames.settle()  # What the last control is slow to send must not pass as this one's.
            self._gate.caution = click.caution
        self._load.last_label = self._labels[target]
        max_in_vain = _MAX_IN_VAIN.get(click.purpose, 0)
        seen = await self._seen() if max_in_vain else None
        while await self._click(target, click.purpose):
            # A tab must be open when its content comes, but one that asks for none need not be waited for.
            await self._await_effect(seen, self._settings.quiet if max_in_vain else 0)
            if not max_in_vain:
                return
            before, seen = seen, await self._seen()
            self._in_vain[target] = self._in_vain[target] + 1 if seen == before else 0
            # The label may have turned into "show less" or worse, so the control is judged again.
            if not self._has_room() or (target, click) not in await self._clicks_left(target):
                return

    async def _click(self, target: _Target, purpose: Purpose) -> bool:
        self._clicked.add(target)
        self._load.await_one_more()
        arguments = json.dumps([target.number, purpose])
        # The answer is None if the click has removed its own frame.
        if await self._frames.evaluate(target.frame, f"__controls.click({arguments})", runs_page_scripts=True) is False:
            return False
        self.clicks[purpose] += 1
        return True

    async def _await_effect(self, seen: object, longest: float) -> None:
        """Wait for the click's requests, and up to `longest` more for the page to change."""
        load, began = self._load, time.monotonic()
        give_up = load.clock + self._settings.timeout / 6
        while load.clock < give_up:
            await asyncio.sleep(_TICK)
            idle = min(load.idle, time.monotonic() - began)
            if idle >= _TICK and (idle >= longest or await self._seen() != seen):
                return

    async def _seen(self) -> int:
        """Count the different things that the page has shown so far."""
        counts = await self._frames.in_each("__harvester.remember()")
        return sum(count for count in counts if isinstance(count, int))

    def _has_room(self) -> bool:
        settings = self._settings
        return self.clicks.total() < settings.max_clicks and self._load.clock < settings.timeout * _SHARE_OF_TIMEOUT

    async def _clicks_left(self, only: _Target | None = None) -> list[tuple[_Target, Click]]:
        found = []
        script = f"__describing.controls({only.number if only else ''})"
        for frame in [only.frame] if only else self._frames.live():
            for target, control in _controls(frame, await self._frames.evaluate(frame, script)).items():
                click = click_for(control, self._is_signed_in)
                if click and (
                    target not in self._clicked or self._in_vain[target] < _MAX_IN_VAIN.get(click.purpose, 0)
                ):
                    found.append((target, click))
                    self._labels[target] = control.label
                    self.has_seen_pager |= click.purpose in TURNING
                elif not (click or target in self._clicked) and self._settings.max_clicks and may_hide_content(control):
                    self._load.note_lack("links-cut:unclicked", control.label, self._send)
        return found

    async def _consent_button(self) -> _Target | None:
        is_unanswered = False
        for frame in self._frames.live():
            banners = await self._frames.evaluate(frame, "__describing.banners()")
            for entry in banners if isinstance(banners, list) else ():
                match entry:
                    case [str(text), bool(is_whole_page), described]:
                        targets = {control: target for target, control in _controls(frame, described).items()}
                        control = accepting(banner := Banner(text, is_whole_page), targets)
                        if control and targets[control] not in self._clicked:
                            return targets[control]
                        is_unanswered |= not control and asks_about_cookies(banner, targets)
        self.has_left_banner = is_unanswered and not self.clicks[Purpose.CONSENT]
        return None


def _listed(answer: Any, name: str) -> list[object]:
    """Read a list in a frame's answer, which its own scripts may have spoilt."""
    listed = answer.get(name) if isinstance(answer, dict) else None
    return listed if isinstance(listed, list) else []


def _controls(frame: Frame, described: Any) -> dict[_Target, Control]:
    """Read a frame's answer, which its own scripts may have spoilt."""
    found = {}
    for entry in described if isinstance(described, list) else ():
        match entry:
            case [int(number), [str(label), str(names), str(role), str(place), str(link), submits, fields, chosen]]:
                found[_Target(frame, number)] = Control(label, names, role, place, link, submits, fields, chosen)
    return found

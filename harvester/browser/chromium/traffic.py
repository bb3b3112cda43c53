"""Every request of a Chromium, stopped before it is sent and put to the crawler.

Playwright's own routing belongs to a page, and lets redirects and some workers go by. This belongs to the browser,
which shows one page at a time, so every request is that page's.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import itertools
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from playwright.async_api import CDPSession, Error

from harvester import urls
from harvester.browser.chromium.messages import Message, Send
from harvester.browser.chromium.values import ChromiumSettings
from harvester.policy.browsing import actions, replaying

MAX_UPLOAD = 4_000_000
MAX_UPLOADS = 32_000_000  # All the uploads of one load share this many bytes.
MAX_HELD = 200
# A page that polls would never settle. Past these counts of one request, or of requests for one path, it is still
# answered, but nothing waits for that. Images and the like that come in a burst, as a gallery's do, count as one.
_SAME_REQUEST = 3
_SAME_PATH = 20
_BYTES_A_SECOND = 500_000
_BURST = 0.15
_NAMED_IN_PAGE = ("image", "media", "font", "stylesheet")  # The crawl finds these in the DOM and its style sheets.
_ACTION_REFUSED = "browser:action-refused"
HELD = "links-cut:held"
_MAX_NAMED, _LONGEST_NAME = 3, 40


@dataclass
class Load:
    """The traffic of one load of a page, and its clock, which stands still while the page waits for the crawler."""

    main_frame: str
    has_begun: bool = False
    gate: actions.Gate = field(default_factory=actions.Gate)
    count: int = 0
    uploaded: int = 0
    held: set[str] = field(default_factory=set)
    sent_cookies: set[tuple[str, str]] = field(default_factory=set)
    urls: dict[str, str] = field(default_factory=dict)  # The key is Chromium's id of the request.
    repeats: Counter[object] = field(default_factory=Counter)
    asked_at: dict[str, float] = field(default_factory=dict)  # The key is the URL's path.
    awaited: int = 0
    last_active: float = field(default_factory=time.monotonic)
    last_label: str = ""  # This is the label of the control that was clicked last.
    _named: set[str] = field(default_factory=set)
    _spent: float = 0.0

    def note_lack(self, note: str, label: str, send: Send) -> None:
        """Name the button as well, since the operator needs it to write a step. Only its words are passed on."""
        send("note", note=note)
        if (name := "-".join(re.findall(r"[^\W_]+", label.lower()))[:_LONGEST_NAME]) and len(self._named) < _MAX_NAMED:
            self._named.add(name)
            send("note", note=f"button:{name}")

    @property
    def idle(self) -> float:
        return 0.0 if self.awaited else time.monotonic() - self.last_active

    @property
    def clock(self) -> float:
        return self._spent + self.idle

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._expect(1)
        try:
            yield
        finally:
            self._expect(-1)

    def _expect(self, more: int) -> None:
        self._spent, self.last_active = self.clock, time.monotonic()
        self.awaited += more

    def await_one_more(self) -> None:
        """A list that is loaded click by click asks for the same path each time, and that is not polling."""
        for key, count in self.repeats.items():
            self.repeats[key] = min(count, (_SAME_PATH if isinstance(key, str) else _SAME_REQUEST) - 1)

    def is_polling(self, event: Message) -> bool:
        request = event["request"]
        same, path = (request["url"], hash(request.get("postData"))), request["url"].partition("?")[0]
        self.repeats[same] += 1
        before, self.asked_at[path] = self.asked_at.get(path, 0.0), time.monotonic()
        if event["resourceType"].lower() in actions.SCRIPTED or self.asked_at[path] - before > _BURST:
            self.repeats[path] += 1
        return event["resourceType"] != "Document" and (
            self.repeats[same] > _SAME_REQUEST or self.repeats[path] > _SAME_PATH
        )


class Traffic:
    """Intercepts Chromium's requests through the DevTools protocol, and answers each with the crawler's reply."""

    def __init__(self, session: CDPSession, settings: ChromiumSettings, send: Send) -> None:
        self.load: Load | None = None
        self._session, self._settings, self._send = session, settings, send
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[Message | None]] = {}

    async def intercept(self) -> None:
        self._session.on("Fetch.requestPaused", self._on_request)
        await self._session.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})

    def take_reply(self, message: Message) -> None:
        if waiting := self._replies.pop(message["number"], None):
            waiting.set_result(message if message["status"] else None)

    def hold(self, url: str, is_route: bool = False) -> None:
        """Report where the page was kept from going, or a route that it has pushed. The crawl will fetch either."""
        if not ((load := self.load) and url.startswith(urls.WEB_SCHEMES) and len(load.held) < MAX_HELD):
            return
        if is_route and load.gate.caution and actions.is_named_as_action("GET", url):
            self._send("note", note=_ACTION_REFUSED)
        elif is_route or self._admits(load, "GET", url, b"", "document"):
            load.held.add(url.partition("#")[0])
            self._send("held", url=url)

    def _admits(self, load: Load, method: str, url: str, body: bytes, kind: str, referrer: str = "") -> bool:
        """Put a request to the gate. One that is held may have been a read after all, so the page counts as lacking."""
        if load.gate.admits(method, url, body, kind):
            return True
        if load.gate.caution != actions.Caution.ROUTE:
            self._send("note", note=_ACTION_REFUSED)
            is_analytics = replaying.is_tracking(url, kind) or actions.is_report(url, body, referrer)
            is_deed = method != "GET" and replaying.is_action(url, kind, body)
            if (
                kind not in _NAMED_IN_PAGE
                and not (is_analytics or is_deed)
                and load.gate.caution >= actions.Caution.STEP
            ):
                load.note_lack(HELD, load.last_label, self._send)
        return False

    def end_load(self) -> None:
        self.load = None
        while self._replies:
            self._replies.popitem()[1].set_result(None)

    async def _on_request(self, event: Message) -> None:
        with contextlib.suppress(Error):  # The page has cancelled the request, or has gone.
            await self._serve(event, self.load)

    async def _serve(self, event: Message, load: Load | None) -> None:
        request = event["request"]
        if not load or not request["url"].startswith(urls.WEB_SCHEMES):
            return await self._refuse(event)
        navigation = None
        if event["resourceType"] == "Document":
            navigation = await self._navigation_of(event, load)
            if not navigation or request["method"] != "GET":
                if request["method"] == "GET" and load is self.load:
                    self.hold(request["url"])
                return await self._refuse(event)
        load.count += 1
        body = _body_of(request)
        if load.count > self._settings.max_requests:
            return await self._refuse(event, "browser:request-limit")
        if body is None or len(body) > min(MAX_UPLOAD, MAX_UPLOADS - load.uploaded):
            return await self._refuse(event, "browser:upload-refused")
        kind, referrer = event["resourceType"].lower(), request["headers"].get("Referer", "")
        if navigation != "page" and not self._admits(load, request["method"], request["url"], body, kind, referrer):
            return await self._refuse(event)
        load.uploaded += len(body)
        waiting = contextlib.nullcontext if load.is_polling(event) else load.waiting
        with waiting():
            reply = await self._ask(event, load, body, navigation) if load is self.load else None
        # A service worker could make up pages without the policy on forms, and hide requests that a replay will make.
        if not reply or any(name.lower() == "service-worker" for name in request["headers"]):
            return await self._refuse(event)
        delivery = asyncio.create_task(self._fulfil(event, load, reply))
        with waiting():  # A large reply takes time, but a frozen Chromium must not stop the clock for ever.
            await asyncio.wait([delivery], timeout=len(reply["block"]) / _BYTES_A_SECOND)
        return await delivery

    async def _navigation_of(self, event: Message, load: Load) -> str | None:
        """Say whether a document is for the page or a frame. None means the page is leaving or opening a window."""
        if event["frameId"] == load.main_frame:
            is_first, load.has_begun = not load.has_begun, True
            return "page" if is_first or event.get("redirectedRequestId") in load.urls else None
        try:
            target = await self._session.send("Target.getTargetInfo", {"targetId": event["frameId"]})
        except Error:  # A frame in its parent's process is not a target.
            return "frame"
        return "frame" if target["targetInfo"]["type"] == "iframe" else None

    async def _ask(self, event: Message, load: Load, body: bytes, navigation: str | None) -> Message | None:
        request, number = event["request"], next(self._numbers)
        load.urls[event["requestId"]] = request["url"]
        waiting = self._replies[number] = asyncio.Future[Message | None]()
        self._send(
            "request",
            body,
            number=number,
            method=request["method"],
            url=request["url"],
            headers=request["headers"],
            has_body=bool(body) or request["method"] in ("POST", "PUT", "PATCH"),
            kind=event["resourceType"].lower(),
            navigation=navigation,
            redirected_from=load.urls.get(event.get("redirectedRequestId", "")),
        )
        return await waiting

    async def _fulfil(self, event: Message, load: Load, reply: Message) -> None:
        for name, value in reply["headers"]:
            if name == "set-cookie":
                key, _, content = value.partition(";")[0].partition("=")
                load.sent_cookies.add((key.strip(), content.strip()))
        lines = "\0".join(f"{name}: {value}" for name, value in reply["headers"]) or "content-type: "
        response = {
            "requestId": event["requestId"],
            "responseCode": reply["status"],
            "responsePhrase": "-",  # Without a phrase, Chromium refuses a status that it has no name for.
            "binaryResponseHeaders": base64.b64encode(lines.encode("latin-1", "replace")).decode(),
            "body": base64.b64encode(reply["block"]).decode(),
        }
        try:
            await self._session.send("Fetch.fulfillRequest", response)
        except Error:
            await self._refuse(event)

    async def _refuse(self, event: Message, note: str | None = None) -> None:
        if note:
            self._send("note", note=note)
        # After any other reason, a navigation puts an error page in the place of the document.
        reason = "Aborted" if event["resourceType"] == "Document" else "BlockedByClient"
        await self._session.send("Fetch.failRequest", {"requestId": event["requestId"], "errorReason": reason})


def _body_of(request: dict[str, Any]) -> bytes | None:
    """Return the request's body, or None if Chromium does not have all of it, as with a stream."""
    parts = request.get("postDataEntries", [])
    if any("bytes" not in part for part in parts):
        return None
    return b"".join(base64.b64decode(part["bytes"]) for part in parts)

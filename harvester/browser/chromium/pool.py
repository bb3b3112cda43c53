"""A pool of Chromium processes, in which greenlets render pages."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import gevent
from gevent.event import AsyncResult
from gevent.lock import Semaphore
from gevent.pool import Group

from harvester import urls
from harvester.browser.chromium import replies
from harvester.browser.chromium.installation import check
from harvester.browser.chromium.messages import Message
from harvester.browser.chromium.process import Gone, Process, started
from harvester.browser.chromium.values import (
    BrowserRequest,
    ChromiumSettings,
    FrameDom,
    PageSettings,
    Rendered,
    Reply,
    Responder,
)
from harvester.errors import InputError
from harvester.fetch.forwarded_headers import forwarded
from harvester.template.cookies_file import FileCookie

# Playwright takes seconds to pass on a reply of this size, and more than twice as long for one of twice the size.
MAX_SIZE = 32_000_000
MAX_MEDIA_SIZE = 2_000_000  # Sound and video lead to no further URLs.
MAX_TOTAL_SIZE = 256_000_000  # All the replies to one page share this many bytes.
_ANY_PAGE = PageSettings()
_GRACE = 15.0  # The driver gets this long past `max_time` to report the timeout itself.


class Browser:
    """Renders pages for the greenlets of one thread, starting each Chromium when it is first needed."""

    def __init__(self, settings: ChromiumSettings) -> None:
        """Raises InputError if Playwright or Chromium is missing."""
        program, max_size = str(check(settings.program)), min(settings.max_size, MAX_SIZE)
        self._settings = dataclasses.replace(settings, program=program, max_size=max_size)
        self._slots = Semaphore(max(settings.pages, 1))
        self._idle: list[Process] = []
        self._is_closed = False

    def close(self) -> None:
        """Stop the idle Chromiums. Renders under way go on, and stop their own."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().stop()

    def render(
        self, url: str, answer: Responder, cookies: Sequence[FileCookie] = (), of_page: PageSettings = _ANY_PAGE
    ) -> Rendered:
        """Return what the page yielded, however it ended. Raises HarvesterError if Chromium cannot be started.

        `answer` is called in a new greenlet for each request, and refuses it by returning None. Whatever it raises
        ends the render and is raised here. Calls that are still waiting when the render ends are killed.
        """
        href = urls.resolve_page(url)
        if not href or not href.startswith(urls.WEB_SCHEMES):
            raise InputError(f"only http and https pages can be rendered, not {url!r}")
        with self._slots:
            while True:
                process = self._idle.pop() if self._idle else started(self._settings)
                render, is_new = _Render(process, self._settings, answer), not process.pages
                try:
                    process.pages += 1
                    render.run(href, cookies, of_page)
                finally:
                    if render.is_clean and process.pages < self._settings.recycle_after and not self._is_closed:
                        self._idle.append(process)
                    else:
                        process.stop()
                # A Chromium that died while it was idle is not the page's doing.
                if is_new or render.is_clean or render.has_asked:
                    return render.rendered


class _Render:
    """The crawler's side of one page: it answers the driver's requests, and collects what the driver finds."""

    def __init__(self, process: Process, settings: ChromiumSettings, answer: Responder) -> None:
        self.rendered = Rendered()
        self.is_clean = self.has_asked = False
        self._process, self._settings, self._answer = process, settings, answer
        self._greenlets = Group()
        self._ending: AsyncResult[bool] = AsyncResult()
        self._documents: dict[tuple[int, int], FrameDom] = {}
        self._room = MAX_TOTAL_SIZE
        self._robots: dict[str, tuple[str, ...]] = {}

    def run(self, url: str, cookies: Sequence[FileCookie], of_page: PageSettings) -> None:
        self._greenlets.spawn(self._listen, url, cookies, of_page)
        try:
            self._ending.wait(self._settings.max_time + _GRACE)
        finally:
            self._greenlets.kill()
        if self._ending.ready():
            self.is_clean = bool(self._ending.get())
        else:
            self.rendered.note("browser:timeout")
        self.rendered.documents = list(dict.fromkeys(self._documents.values()))

    def _listen(self, url: str, cookies: Sequence[FileCookie], of_page: PageSettings) -> None:
        try:
            self._process.send("render", url=url, cookies=list(cookies), of_page=of_page)
            while (message := self._process.receive())["is"] != "done":
                self._take(message)
        except Gone:
            self.rendered.note("browser:crashed")
            message = {"is_clean": False}
        except Exception as error:
            self._ending.set_exception(error)
        if not self._ending.ready():
            self._ending.set(message["is_clean"])

    def _take(self, message: Message) -> None:
        rendered = self.rendered
        match message["is"]:
            case "request":
                self.has_asked = True
                self._greenlets.spawn(self._serve, message)
            case "document":
                if (url := urls.resolve(message["url"])) and url.startswith(urls.WEB_SCHEMES):
                    html = message["block"].decode(errors="replace")
                    robots = self._robots.get(urls.resolve(message["source"]) or "", ())
                    document = FrameDom(url, html, message["encoding"], robots)
                    self._documents[message["load"], message["frame"]] = document
            case "held":
                if (url := urls.resolve(message["url"])) and url not in rendered.held:
                    rendered.held.append(url)
            case "routes":
                routes = (route for url in message["urls"] if (route := urls.resolve_page(url)))
                rendered.routes |= dict.fromkeys(filter(urls.is_fetchable, routes))
            case "screenshot":
                rendered.screenshot = message["block"]
            case "cookies":
                rendered.cookies = [FileCookie._make(fields) for fields in message["cookies"]]
            case "consented":
                rendered.was_consent_gate = True
            case "note":
                rendered.note(message["note"])

    def _serve(self, message: Message) -> None:
        try:
            request = _request(message)
            reply = self._answer(request) if request else None
            content = self._content_of(reply, message["kind"]) if reply and 200 <= reply.status <= 999 else None
        except Exception as error:
            self._ending.set_exception(error)
            return
        if request and reply and content is not None:
            headers = replies.headers_of(reply, bool(request.navigation))
            if request.navigation:
                self._robots[request.url] = tuple(value for name, value in headers if name == "x-robots-tag")
            self._send_reply(content, number=message["number"], status=reply.status, headers=headers)
        else:
            self._send_reply(b"", number=message["number"], status=None)

    def _send_reply(self, content: bytes, **fields: object) -> None:
        # A greenlet that is never killed sends it, since half a message would garble those of the next page.
        gevent.spawn(self._process.send, "reply", content, **fields).join()

    def _content_of(self, reply: Reply, kind: str) -> bytes | None:
        limit = min(self._settings.max_size, MAX_MEDIA_SIZE if kind == "media" else MAX_SIZE)

        def read() -> bytes | Exception | None:
            try:
                return replies.content_of(reply, min(limit, self._room))
            except Exception as error:  # gevent would print an error that escaped.
                return error

        content: bytes | Exception | None = gevent.get_hub().threadpool.spawn(read).get()
        if isinstance(content, Exception):
            raise content
        if content is not None and len(content) <= self._room:
            self._room -= len(content)
            return content
        if kind != "media":
            self.rendered.note("browser:too-large")
        return None


def _request(message: Message) -> BrowserRequest | None:
    if not (url := urls.resolve(message["url"])):
        return None
    headers = message["headers"]
    return BrowserRequest(
        method=message["method"],
        url=url,
        headers=forwarded(headers),
        body=message["block"] if message["has_body"] else None,
        kind=message["kind"],
        navigation=message["navigation"],
        cookie=next((value for name, value in headers.items() if name.lower() == "cookie"), ""),
        redirected_from=message["redirected_from"] and urls.resolve(message["redirected_from"]),
    )

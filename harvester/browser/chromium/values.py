"""What goes into a render, and what comes out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import webencodings

from harvester.extract import NEEDS_BROWSER, Found, Options, extract
from harvester.template.cookies_file import FileCookie
from harvester.template.saved_logins import Storage
from harvester.urls.hops import LINK, Link


@dataclass(frozen=True)
class ChromiumSettings:
    program: str = ""  # This is a name or a path. By default, Chromium or Chrome is looked for on PATH.
    user_agent: str = ""  # Scripts see this User-Agent.
    pages: int = 2  # This many pages are rendered at once, each in a Chromium of its own.
    recycle_after: int = 50  # A Chromium is replaced after this many pages.

    width: int = 1366
    height: int = 900
    phone_width: int = 390  # A width of 0 leaves out the second load.
    phone_height: int = 844
    phone_density: float = 3.0
    screenshot: bool = False
    thumbnail: bool = False  # The screenshot is a small JPEG of the first screen.

    quiet: float = 0.5  # The network has settled after this many seconds without a request.
    timeout: float = 30.0  # Each load gets this long, not counting the time that it waits for answers.
    max_time: float = 600.0  # The whole page gets this long, waits included.
    max_scrolls: int = 60  # Each load scrolls by at most this many screens.
    max_clicks: int = 200  # The limit holds for each load.
    max_requests: int = 1000  # The limit holds for each load.
    max_size: int = 16_000_000  # A reply may have this many bytes once it is decoded.


class PageSettings(NamedTuple):
    """What differs from one page of a job to another."""

    is_signed_in: bool = False
    steps: Sequence[Mapping[str, object]] = ()  # Each has one key, as in a template.
    storage: Mapping[str, Storage] | None = None  # A saved login has storage for each origin.


@dataclass(frozen=True, slots=True)
class BrowserRequest:
    method: str
    url: str  # The URL is http or https, as `urls.resolve` gives it.
    headers: dict[str, str]  # The headers are fit for an Exchange; see `forwarded`.
    body: bytes | None
    kind: str  # Chromium's resource type in lower case: document, script, stylesheet, image, xhr, ping, ...
    navigation: Literal["page", "frame"] | None
    cookie: str  # Chromium would send this Cookie header.
    redirected_from: str | None


class Reply(NamedTuple):
    status: int
    headers: Sequence[tuple[str, str]]  # The values are read as Latin-1.
    body: bytes | Iterable[bytes] = b""  # Another thread reads it. It is unchunked, but still content-encoded.


Responder = Callable[[BrowserRequest], Reply | None]


class FrameDom(NamedTuple):
    """The DOM of one frame at one moment, followed by its open shadow roots and by links that have since left it."""

    url: str
    html: str
    encoding: str  # The queries of the frame's links are sent in this encoding.
    robots: tuple[str, ...] = ()  # These are the frame's X-Robots-Tag headers.


@dataclass
class Rendered:
    documents: list[FrameDom] = field(default_factory=list)
    held: list[str] = field(default_factory=list)  # The page tried to go to these URLs, or to open them in a window.
    routes: dict[str, None] = field(default_factory=dict)  # A single-page application has these other pages, in order.
    screenshot: bytes | None = None  # The format is PNG.
    cookies: list[FileCookie] = field(default_factory=list)  # Scripts set these cookies.
    was_consent_gate: bool = False  # The server has heard of the consent, and may now send another page.
    notes: list[str] = field(default_factory=list)  # These become annotations in the crawl log.

    def note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def links(self, options: Options) -> Found:
        """Extract the links of all the documents, and add the URLs held back. This is as slow as `extract`."""
        links: dict[tuple[str, str, bool], Link] = {}
        notes: dict[str, None] = {}
        # The page has listed its routes itself, without those that only name a heading.
        for found in (_read(document, replace(options, routes=False)) for document in self.documents):
            # These documents have been rendered already, so they cannot need a browser.
            notes |= dict.fromkeys(note for note in found.notes if note != NEEDS_BROWSER)
            for link in found.links:
                links.setdefault((link.url, link.hop, link.nofollow), link)
            if len(links) > options.max_links:
                break
        for url in self.routes:
            links[url, LINK, False] = Link(url, LINK, "browser/route")
        for url in self.held:
            links.setdefault((url, LINK, False), Link(url, LINK, "browser/navigation"))
        if len(links) > options.max_links:
            notes["links-cut:count"] = None
        return Found(list(links.values())[: options.max_links], list(notes))


def _read(document: FrameDom, options: Options) -> Found:
    encoding = webencodings.lookup(document.encoding)
    if not encoding or encoding.name in ("utf-16le", "utf-16be", "replacement", "x-user-defined"):
        encoding = webencodings.UTF8
    headers = [("content-type", f"text/html; charset={encoding.name}")]
    headers += [("x-robots-tag", value) for value in document.robots]
    body = encoding.codec_info.encode(document.html, "xmlcharrefreplace")[0]
    return extract(document.url, 200, headers, [body], options)

"""Playing one page in Chromium, which has no network, with every request answered from the archive."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import gevent

from harvester import urls
from harvester.browser.chromium import Browser, BrowserRequest, PageSettings, Rendered, Reply
from harvester.errors import StorageError
from harvester.extract.decoding.media import SNIFF_BYTES
from harvester.fetch.forwarded_headers import set_by_script
from harvester.policy.browsing import replaying
from harvester.policy.completeness.misses import TURNED_AWAY
from harvester.postcrawl.qa.holdings import Held, Holdings
from harvester.urls.domains import registered_domain
from harvester_db.model import CHALLENGE_NOTE
from harvester_db.reporting.reports import RECEIVED_NOTE

NOT_ARCHIVED = "it is not in the archive"
PAGE_TYPES = ("text/html", "application/xhtml+xml")

_MOST_MOVES = 3
_WANTS_HEADERS = (400, 401, 406, 412, 415, 422)
_MAX_REPLY = 32_000_000
_MAX_MEDIA = 2_000_000
_MANIFEST = re.compile(rb"#EXTM3U|[<:]MPD\s")
# A replay tool serves everything from one origin, and drops the policies that would keep a page from its parts.
_DROPPED = re.compile(r"content-security-policy.*|x-frame-options|access-control-.*|cross-origin-.*|location")


class Failure(NamedTuple):
    request: BrowserRequest
    cause: str
    is_lack: bool  # This is False if the live site gave the same error, or nobody should send the request.


@dataclass
class Played:
    rendered: Rendered = field(default_factory=Rendered)
    answered: set[tuple[str, str]] = field(default_factory=set)  # Each is a method and a URL, as for the failures.
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)
    tracking: dict[str, None] = field(default_factory=dict)
    led_to: list[str] = field(default_factory=list)  # These pages were played too, after redirects and moves.

    @property
    def is_blank(self) -> bool:
        """A page that only sends its reader on has nothing to show."""
        return not self.rendered.held and _shows_nothing(self.rendered)


def play(browser: Browser, holdings: Holdings, url: str, of_page: PageSettings) -> Played:
    played = Played()

    def answer(request: BrowserRequest) -> Reply | None:
        if request.method == "OPTIONS":
            asked = (request.headers.get(f"Access-Control-Request-{name}", "*") for name in ("Method", "Headers"))
            allowed = zip(("access-control-allow-methods", "access-control-allow-headers"), asked, strict=True)
            return Reply(204, [*_allowing(request), *allowed])
        reply, failure = _answer(holdings, request)
        if request.navigation != "page" and replaying.is_tracking(request.url, request.kind):
            played.tracking |= {request.url: None} if failure else {}
        elif not failure:
            played.answered.add((request.method, request.url))
        elif not _is_browsers_own(request):
            played.failures[request.method, request.url] = failure
        return reply

    played.rendered = last = browser.render(url, answer, of_page=of_page)
    # Chromium is kept on its page, but a reader follows a refresh or a script to the next.
    visited, first, end = [url], holdings.find(url.partition("#")[0]), holdings.at_end_of(url)
    played.led_to += [end.url] if end and end != first else []
    while len(visited) <= _MOST_MOVES and (target := _sent_on_to(last, visited)):
        visited.append(target)
        if not (held := holdings.at_end_of(target)):
            played.failures["GET", target] = absence_of(target)
            break
        if held.is_withdrawn or (held.status < 400 and held.media_type not in PAGE_TYPES):
            break
        last = browser.render(target, answer, of_page=of_page)
        played.led_to.append(held.url)
        if _shows_nothing(played.rendered):
            played.rendered = last
    return played


def absence_of(url: str) -> Failure:
    """Return the failure of a page that the archive does not hold."""
    return Failure(BrowserRequest("GET", url, {}, None, "document", "page", "", None), NOT_ARCHIVED, True)


def has_own_headers(request: BrowserRequest) -> bool:
    """Whether a script has given a request headers, without which the server may answer otherwise."""
    is_choosy = request.headers.get("Accept", "*/*") != "*/*"
    return request.kind in ("xhr", "fetch") and (is_choosy or bool(set_by_script(request.headers)))


def _sent_on_to(rendered: Rendered, visited: list[str]) -> str | None:
    """Return where in its site a page went by itself. After a click, or elsewhere, it may have been a link."""
    if any(note.startswith("clicked:") for note in rendered.notes) and not _shows_nothing(rendered):
        return None
    site, known = registered_domain(urls.split(visited[-1]).host), {url.partition("#")[0] for url in visited}
    targets = (url for url in rendered.held if url not in known and registered_domain(urls.split(url).host) == site)
    return next(targets, None)


def _shows_nothing(rendered: Rendered) -> bool:
    return bool(rendered.documents) and all(replaying.is_blank(document.html) for document in rendered.documents)


def _answer(holdings: Holdings, request: BrowserRequest) -> tuple[Reply | None, Failure | None]:
    held = holdings.find(request.url, request.method, request.headers.get("Content-Type", ""), request.body or b"")
    if not held and request.method == "HEAD":
        held = holdings.find(request.url)
    if (
        not held
        and request.navigation != "page"
        and replaying.is_action(request.url, request.kind, request.body or b"")
    ):
        return Reply(404, _allowing(request)), Failure(request, "it is named as an action", False)
    if not held:
        return Reply(404, _allowing(request)), Failure(request, NOT_ARCHIVED, True)
    if held.is_withdrawn:
        return Reply(held.status, _allowing(request)), Failure(request, "it is withdrawn", False)
    reply = gevent.get_hub().threadpool.apply(_reply, (holdings, held, request))
    if isinstance(reply, StorageError):
        return None, Failure(request, f"its record cannot be read: {reply}", True)
    if CHALLENGE_NOTE in held.notes:
        return reply, Failure(request, "a challenge page was archived", True)
    if held.status in _WANTS_HEADERS and has_own_headers(request) and RECEIVED_NOTE not in f",{held.notes}":
        return reply, Failure(request, f"status {held.status}, but it was fetched without its page's headers", True)
    if held.status >= 400:
        return reply, Failure(request, f"status {held.status}", held.status >= 500 or held.status in TURNED_AWAY)
    if "truncated:" in held.notes:
        return reply, Failure(request, "the answer was cut short", True)
    return reply, None


def _reply(holdings: Holdings, held: Held, request: BrowserRequest) -> Reply | StorageError:
    """An error is returned, since gevent would print one that escaped its thread."""
    try:
        response = holdings.read(held, _MAX_MEDIA if request.kind == "media" else _MAX_REPLY)
        is_manifest = request.kind in ("xhr", "fetch") and _MANIFEST.search(response.decoded(SNIFF_BYTES).content)
        manifest = holdings.narrowed(held, response) if is_manifest else None
    except StorageError as error:
        return error
    headers = [pair for pair in response.headers if not _DROPPED.fullmatch(pair[0])] + _allowing(request)
    # A revisit has its original's payload, but a status and a target of its own.
    headers += [("location", held.redirect)] if held.redirect else []
    status = response.status if held.status == 304 else held.status
    if manifest:
        return Reply(status, [pair for pair in headers if pair[0] != "content-encoding"], manifest)
    return Reply(status, headers, response.payload())


def _allowing(request: BrowserRequest) -> list[tuple[str, str]]:
    origin = request.headers.get("Origin", "*")
    return [("access-control-allow-origin", origin), ("access-control-allow-credentials", "true")]


def _is_browsers_own(request: BrowserRequest) -> bool:
    return request.kind == "other" and request.url.endswith("/favicon.ico")

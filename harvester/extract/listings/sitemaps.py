"""Finds the URLs in sitemaps and sitemap indexes, whether in XML or as a list of lines."""

from __future__ import annotations

import re
from typing import NamedTuple

from harvester.extract.common.collector import MAX_REFERENCE, SECONDS_PER_LINK, LimitReached
from harvester.extract.decoding.body import Body
from harvester.extract.listings import dates
from harvester.extract.streaming import elements, streams
from harvester.policy.scope.sitemaps import NOTE
from harvester.urls.hops import EMBED, LINK, SITEMAP, Link

MAX_ENTRIES = 50_000  # The protocol allows this many, so a lower `extract.max_links` does not cut a sitemap.
EXTRAS_PER_LINK = 3  # This many images, videos and alternates are allowed for each of `extract.max_links`.
MAX_URL_TEXT = 64_000_000  # This is above the protocol's 50 MiB for the whole file.

# Unless a line ends in a file name, what follows a space is a date or a remark.
_NAME_WITH_SPACES = re.compile(rb"\S++(?: [^\s:#]++){1,20}(?:(?<=\.[a-z]{3})|(?<=\.[a-z]{4}))")
_ENTRIES = {"url": (LINK, "url/loc"), "sitemap": (SITEMAP, "sitemap/loc")}
_MEDIA = {
    ("image", "loc"): (EMBED, "image/loc"),
    ("video", "thumbnail_loc"): (EMBED, "image/thumbnail_loc"),
    ("video", "content_loc"): (EMBED, "video/content_loc"),
    ("video", "player_loc"): (LINK, "video/player_loc"),
}


class _Entry(NamedTuple):
    """A page or a sitemap that is listed, with the images, videos and alternates that belong to it."""

    link: Link
    extras: list[tuple[str, str, str]]  # Each is a URL, a hop and a context.


def read(body: Body) -> None:
    """Collect the entries newest first, so that a quota cuts off the oldest. Each is followed by its extras."""
    sitemap = _Sitemap(body)
    try:
        if body.kind == "sitemap":
            sitemap.read_xml()
        else:
            sitemap.read_lines()
    finally:
        sitemap.deliver()


class _Sitemap:
    """Gathers the entries of one sitemap, so that they can be handed to the collector in order of date."""

    def __init__(self, body: Body) -> None:
        self._body, self._collector = body, body.collector
        self._entries: dict[str, _Entry] = {}
        self._max_entries = max(body.options.max_links, MAX_ENTRIES)
        self._extras: set[str] = set()
        self._max_extras = EXTRAS_PER_LINK * body.options.max_links
        # The two sizes are counted apart, so that no number of images costs a page.
        self._text = self._extra_text = 0

    def read_lines(self) -> None:
        decode = self._body.decoder()
        for piece in streams.cut_before(b"\r\n", self._body.text_chunks(), MAX_REFERENCE):
            for line in filter(None, map(bytes.strip, piece.splitlines())):
                self._collector.clock.tick()
                if line[:8].lower().startswith((b"http://", b"https://")):
                    reference = decode(line if _NAME_WITH_SPACES.fullmatch(line) else line.split()[0])
                    self._enter(self._collector.resolve(reference), LINK, "sitemap", None, [])

    def read_xml(self) -> None:
        self._collector.note(NOTE)
        page: str | None = None
        modified: float | None = None
        extras: list[tuple[str, str, str]] = []
        for element in elements.read(self._body):
            name, parent = element.name, element.parent.name
            if name == "loc" and parent in _ENTRIES:
                if page:  # The entry before was not closed, or names two pages.
                    hop, context = _ENTRIES[parent]
                    self._enter(page, hop, context, modified, extras)
                    modified, extras = None, []
                page = self._locate(element.text, element.base)
            elif name == "lastmod" or (name == "publication_date" and parent == "news"):
                modified = dates.latest(modified, dates.seconds(element.text))
            elif name in _ENTRIES and parent not in ("image", "video"):
                page = page or self._locate(element.text, element.base)
                hop, context = _ENTRIES[name]
                self._enter(page, hop, context, modified, extras)
                page, modified, extras = None, None, []
            elif media := _MEDIA.get((parent, name)):
                hop, context = media
                self._add_extra(extras, element.text, element.base, hop, context)
            elif name == "link":
                self._add_extra(extras, element.attributes.get("href", ""), element.base, LINK, "url/link")
            elif name == "loc":
                hop = SITEMAP if parent == "sitemapindex" else LINK
                self._enter(self._locate(element.text, element.base), hop, "loc", None, [])

    def deliver(self) -> None:
        collector = self._collector
        if self._entries:
            collector.note(NOTE)
        for link, extras in sorted(self._entries.values(), key=lambda entry: -(entry.link.modified or 0)):
            collector.keep(link)
            for url, hop, context in extras:
                if url not in self._entries:
                    collector.keep(Link(url, hop, context, page=link.url if hop == EMBED else None))

    def _locate(self, reference: str, base: str) -> str | None:
        if reference.startswith("www."):
            reference = f"//{reference}"
        return self._collector.resolve(reference, base)

    def _enter(
        self, url: str | None, hop: str, context: str, modified: float | None, extras: list[tuple[str, str, str]]
    ) -> None:
        if not url:
            return
        if known := self._entries.get(url):
            known.extras.extend(extras)
            modified, extras = dates.latest(known.link.modified, modified), known.extras
        else:
            self._text += len(url)
            if len(self._entries) >= self._max_entries or self._text > MAX_URL_TEXT:
                raise LimitReached("size" if self._text > MAX_URL_TEXT else "count")
            self._collector.clock.earn(SECONDS_PER_LINK)
        self._entries[url] = _Entry(Link(url, hop, context, modified=modified), extras)

    def _add_extra(self, extras: list[tuple[str, str, str]], reference: str, base: str, hop: str, context: str) -> None:
        # Every page names all its alternates, so most are known, and as they are written.
        if reference in self._extras or reference in self._entries:
            return
        if len(self._extras) >= self._max_extras or self._extra_text > MAX_URL_TEXT:
            self._collector.note("links-cut:media")
            return
        url = self._locate(reference, base)
        if not url or url in self._extras:
            return
        self._extras.add(url)
        self._extra_text += len(url)
        self._collector.clock.earn(SECONDS_PER_LINK)
        extras.append((url, hop, context))

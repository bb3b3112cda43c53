"""Finds the links in RSS of every version, Atom and JSON Feed."""

from __future__ import annotations

import zlib

from harvester import urls
from harvester.extract.common import guesses, values
from harvester.extract.common.collector import LimitReached, Listing
from harvester.extract.decoding.body import Body
from harvester.extract.listings import dates
from harvester.extract.markup import html
from harvester.extract.streaming import elements, json_values
from harvester.extract.streaming.elements import StreamedElement
from harvester.urls.hops import EMBED, LINK, NEXT, Link

NOTE = "list:feed"

_ENTRIES = ("item", "entry")
_DATES = frozenset({"pubdate", "updated", "published", "modified", "issued", "date"})
_MARKUP = frozenset({"description", "encoded", "content", "summary", "subtitle", "body", "fulltext", "full-text"})
_MEDIA = frozenset({"enclosure", "content", "thumbnail", "image", "transcript", "chapters"})
_NEXT_RELATIONS = frozenset({"next", "prev-archive"})
# These are addresses to send things to, and the feed's own, which may carry a new session ID at every fetch.
_UNFOLLOWED = frozenset({"self", "hub", "edit", "edit-media", "search", "service.post", "service.edit"})
_JSON_MEDIA = frozenset({"image", "banner_image", "icon", "favicon", "avatar"})


def read(body: Body) -> None:
    body.collector.note(NOTE)
    feed = _Feed(body)
    try:
        if body.kind == "feed":
            feed.read_xml()
        else:
            feed.read_json()
    finally:
        feed.finish()


class _Feed:
    """Reads one feed entry by entry, and sums it up in a `Listing`."""

    def __init__(self, body: Body) -> None:
        self._body, self._collector = body, body.collector
        self._listing = Listing(entries=0, checksum=0)
        self._next_page: str | None = None
        # The rest describes the entry that is being read, whose date may come last.
        self._pages: list[str] = []
        self._name = ""
        self._modified: float | None = None
        self._markup: list[tuple[str, str]] = []

    def read_xml(self) -> None:
        take, permalink = self._collector.take, None
        for element in elements.read(self._body):
            name, base, attributes = element.name, element.base, element.attributes
            of_entry = element.parent.name in _ENTRIES
            if name in _ENTRIES:
                if not self._pages:
                    self._add_page(permalink or attributes.get("rdf:about", ""), base)
                self._end_entry()
                permalink = None
            elif name == "link" and "href" in attributes:
                self._read_link(element, attributes)
            elif name in ("link", "origlink") and of_entry:
                self._add_page(element.text, base)
            elif name in ("guid", "id") and of_entry:
                self._name = element.text
                if attributes.get("ispermalink", "").lower() != "false" and guesses.is_whole_url(self._name):
                    permalink = self._name
            elif name in _DATES and of_entry:
                self._modified = dates.latest(self._modified, dates.seconds(element.text))
            elif name in ("link", "comments", "commentrss"):
                if name == "link" or "/" in element.text:  # The element slash:comments holds a count.
                    take(element.text, LINK, f"feed/{name}", base)
            elif name in ("icon", "logo", "origenclosurelink") or (name == "url" and element.parent.name == "image"):
                take(element.text, EMBED, f"image/{name}", base)
            elif name in _MEDIA and (file := _file_of(element, attributes)):
                take(file, EMBED, f"feed/{name}", base)
            elif name in _MARKUP:
                self._add_markup(element.text, base, of_entry)
            elif name != "generator":  # What remains is XHTML, media players and sources.
                take(attributes.get("href") or attributes.get("url", ""), LINK, "feed/@href", base)
                for source in (attributes.get("src", ""), attributes.get("poster", "")):
                    take(source, EMBED, "feed/@src", base)
                for source in values.srcset(attributes.get("srcset", "")):
                    take(source, EMBED, "feed/@srcset", base)

    def read_json(self) -> None:
        take = self._collector.take
        for keys, text in json_values.read(self._body):
            match keys:
                case ["items"] if text is None:
                    self._end_entry()
                case _ if not text:
                    pass
                case ["items", "url" | "external_url"]:
                    self._add_page(text, None)
                case ["items", "id"]:
                    self._name = text
                case ["items", "date_published" | "date_modified"]:
                    self._modified = dates.latest(self._modified, dates.seconds(text))
                case ["items", "content_html"]:
                    self._add_markup(text, self._body.url, of_entry=True)
                case ["items", "attachments", "url"]:
                    take(text, EMBED, "feed/enclosure")
                case [*_, key] if key in _JSON_MEDIA:
                    take(text, EMBED, "image/url")
                case ["home_page_url"] | [*_, "author" | "authors", "url"]:
                    take(text, LINK, "feed/link")
                case ["next_url"]:
                    self._add_next_page(text, None)

    def finish(self) -> None:
        collector = self._collector
        # An empty page ends a feed that offers a next one for ever.
        if (url := self._next_page) and self._listing.entries:
            # A next page is as much in scope as this one, so it must not lead to another site.
            is_here = urls.split(url).host.removeprefix("www.") == urls.split(collector.url).host.removeprefix("www.")
            collector.keep(Link(url, NEXT if is_here else LINK, "feed/next"))
        collector.listing = self._listing
        if self._pages:
            self._end_entry()

    def _read_link(self, element: StreamedElement, attributes: dict[str, str]) -> None:
        relation, href = attributes.get("rel", "alternate").lower(), attributes["href"]
        if relation == "enclosure":
            self._collector.take(href, EMBED, "feed/enclosure", element.base)
        elif relation == "alternate" and element.parent.name in _ENTRIES:
            self._add_page(href, element.base)
        elif relation in _NEXT_RELATIONS and element.parent.name not in _ENTRIES:
            self._add_next_page(href, element.base)
        elif relation not in _UNFOLLOWED and "://" not in relation:
            self._collector.take(href, LINK, "feed/link", element.base)

    def _add_next_page(self, reference: str, base: str | None) -> None:
        # Only one next page is followed, since a list could otherwise fork without end.
        self._next_page = self._next_page or self._collector.resolve(reference, base)

    def _add_page(self, reference: str, base: str | None) -> None:
        if url := self._collector.take(reference, LINK, "item/link", base):
            self._pages.append(url)
        if len(self._pages) > self._collector.options.max_links:
            raise LimitReached("count")

    def _add_markup(self, markup: str, base: str, of_entry: bool) -> None:
        if of_entry and len(self._markup) < 4:
            self._markup.append((markup, base))
        else:
            html.read_fragment(markup, base, self._collector)

    def _end_entry(self) -> None:
        pages, markups, listing = self._pages, self._markup, self._listing
        checksum = zlib.crc32(" ".join(pages or [self._name]).encode(errors="replace"), listing.checksum)
        self._listing = Listing(listing.entries + 1, checksum, pages[0] if pages else listing.last_page)
        for url in pages:
            self._collector.put(Link(url, LINK, "item/link", modified=self._modified))
        self._pages, self._markup, self._name, self._modified = [], [], "", None
        for markup, base in markups:
            # Markup without xml:base was copied from the entry's page, and is relative to that.
            html.read_fragment(markup, pages[0] if pages and base == self._body.url else base, self._collector)


def _file_of(element: StreamedElement, attributes: dict[str, str]) -> str | None:
    named = next((attributes[name] for name in ("url", "href", "src", "rdf:resource") if name in attributes), None)
    return named or (element.text if element.name != "content" and guesses.is_whole_url(element.text) else None)

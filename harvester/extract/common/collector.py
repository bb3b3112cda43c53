"""Collects the links that one response yields, and enforces the limits on their number, size and time."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from harvester import urls
from harvester.extract.common import guesses
from harvester.extract.common.loaders import Loader
from harvester.policy.scope.renditions import ReplayLimits, Wanted
from harvester.urls.hops import EMBED, GUESS, LINK, REDIRECT, Link

SCHEMES = (*urls.WEB_SCHEMES, "ftp://", "ftps://", "sftp://")
MANIFEST = "stream:manifest"
MAX_GUESSES = 500
MAX_SECONDS = 3.0
# A stream earns more time by its size as sent and by the links it yields. A decompression bomb has little of either.
SECONDS_PER_BYTE = 1e-6
SECONDS_PER_LINK = 1e-3
MAX_EARNED = 57.0
# This is above the crawler's own limit, so that a URL which is merely too long is logged as that.
MAX_REFERENCE = 4 * urls.MAX_LENGTH
# A long base URL multiplies the size of every short reference.
MAX_URL_TEXT = 16_000_000

# A caller that shares its thread sets this to a function which lets the others run, and leaves out their time.
processor_time = ContextVar[Callable[[], float]]("processor_time")

_IGNORED_AT_ENDS = "".join(map(chr, range(0x21)))
_CACHED_LENGTH = 300
_PLAIN_FILE = re.compile(r"((?:[\w.-]+/)*)([\w-][\w.-]*)", re.ASCII)
_SHOWING = ("img/", "source/", "video/", "audio/")


@dataclass(frozen=True)
class Options:
    """Says which formats and kinds of link are extracted, and within which limits."""

    html: bool = True
    css: bool = True
    scripts: bool = True  # This covers guesses and the imports of modules.
    forms: bool = False  # This covers the actions of GET forms.
    tidy: bool = False  # Pages are read with Beautiful Soup as well.
    css_files: bool = True
    script_files: bool = True
    inline_scripts: bool = True
    values: bool = True  # URLs are guessed from the values of option and param elements.
    frames_are_links: bool = False
    routes: bool = False  # A link to a route, such as /app/#/about, also leads to that route as a page.
    sitemaps: bool = True
    feeds: bool = True
    oai: bool = True
    json_files: bool = True
    xml: bool = True
    pdf: bool = True
    office: bool = True
    streams: bool = True
    rendition: Wanted = 720
    plugins: tuple[str, ...] = ()
    max_streamed_size: int = 200_000_000
    max_bytes: int = 16_000_000  # This many decoded bytes of a document are parsed.
    max_links: int = 50_000
    agent: str = "harvester"  # Meta tags and X-Robots-Tag may address the crawler by this token.


class Listing(NamedTuple):
    """Describes a page of a feed or of an OAI-PMH list, so that the crawler can decide whether to fetch the next."""

    entries: int
    checksum: int  # The checksum covers the URLs or identifiers of the entries.
    last_page: str | None = None  # The last entry links to this page.
    answered: float | None = None  # This is the responseDate, by the repository's own clock.


@dataclass
class Found:
    """Holds all that extraction found in one response."""

    links: list[Link] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # These go into the crawl log, so they have no spaces or commas.
    listing: Listing | None = None
    refreshes_itself: bool = False  # A refresh to the same URL is no link, but some cookie gates work that way.
    replay_limits: ReplayLimits | None = None  # These lead replay to the rendition of a stream that was chosen.
    loader: Loader | None = None  # The scripts and data that it names need this, unless its URL is all they need.
    lacks_icon: bool = False  # It is a page that names no icon.


class LimitReached(Exception):
    """Ends the reading of a document. What was found before it is kept."""

    def __init__(self, limit: str) -> None:
        self.note = f"links-cut:{limit}"


class CpuClock:
    """Limits the processor time spent on a document, so that a busy machine finds the same links as an idle one."""

    def __init__(self) -> None:
        self._now = processor_time.get(time.thread_time)
        self._deadline = self._now() + MAX_SECONDS
        self._ticks = 0
        self._to_earn = MAX_EARNED

    def earn(self, seconds: float) -> None:
        seconds = min(seconds, self._to_earn)
        self._to_earn -= seconds
        self._deadline += seconds

    def tick(self, steps: int = 1) -> None:
        """Count small steps of work, and look at the time now and then."""
        self._ticks += steps
        if self._ticks >= 32:
            self._ticks = 0
            self.check()

    def check(self) -> None:
        if self._now() > self._deadline:
            raise LimitReached("time")


class Collector:
    """Resolves references and keeps one link for each URL and hop."""

    def __init__(self, url: str, options: Options, loaded_by: Loader | None = None) -> None:
        self.url = url
        self.loaded_by = loaded_by or Loader(url)
        self.loader: Loader | None = None
        self.lacks_icon = False
        self.has_own_routes = "#" in url
        self.options = options
        self.clock = CpuClock()
        self.listing: Listing | None = None
        self.replay_limits: ReplayLimits | None = None
        self._refreshes_itself = False
        self._links: dict[tuple[str, str], Link] = {}
        self._notes: dict[str, None] = {}
        self._guesses = 0
        self._url_text = 0

    @property
    def has_guesses_left(self) -> bool:
        return self._guesses < MAX_GUESSES

    def note(self, note: str | None) -> None:
        if note:
            self._notes[note] = None

    def add(
        self, reference: str, hop: str, context: str, base: str, encoding: str = "utf-8", nofollow: bool = False
    ) -> None:
        """Resolve a reference from a page, style sheet, script or header, and keep it as a link."""
        if "#" in reference:
            if hop in (LINK, REDIRECT) or context.startswith(("iframe/", "frame/")):
                self.add_route(reference, context, base, encoding, nofollow)
            reference = reference.partition("#")[0]
        reference = reference.strip(_IGNORED_AT_ENDS)
        if hop == REDIRECT and (not reference or _resolve(reference[:MAX_REFERENCE], base, encoding) == self.url):
            self._refreshes_itself = True
        # An empty anchor leads to the base URL, but an empty source loads nothing.
        if (not reference and hop != LINK) or len(reference) > MAX_REFERENCE:
            return
        url = _resolve(reference, base, encoding)
        if url is None or url == self.url:
            return
        if hop == GUESS and guesses.is_manifest(url):
            hop = EMBED
        known = self._links.get(key := (url, hop))
        if known is None:
            if hop == GUESS:
                if not self.has_guesses_left:
                    self.note("links-cut:guesses")
                    return
                self._guesses += 1
            self._count(url)
        elif nofollow or not known.nofollow:
            return
        self._links[key] = Link(url, hop, context, nofollow)
        # The frontier keeps the first of two equally long hop paths, so an image's embed must precede a link to it.
        if hop == EMBED and context.startswith(_SHOWING) and (url, LINK) in self._links:
            self._links[url, LINK] = self._links.pop((url, LINK))

    def add_all(
        self, references: Mapping[tuple[str, str, bool], str], base: str, encoding: str, clock: CpuClock
    ) -> None:
        """Do as `add` does for each reference, hop and nofollow with its context, but faster for new, plain links."""
        links, directory, longest = self._links, _directory(base), _CACHED_LENGTH - len(base)
        for (reference, hop, nofollow), context in references.items():
            clock.tick()
            is_plain = hop == LINK and len(reference) <= longest and "#" not in reference
            url = is_plain and _resolve_in(directory, reference, encoding)
            if url and url != self.url and (key := (url, hop)) not in links:
                self._count(url)
                links[key] = Link(url, hop, context, nofollow)
            else:
                self.add(reference, hop, context, base, encoding, nofollow)

    def add_route(
        self, reference: str, context: str, base: str, encoding: str = "utf-8", nofollow: bool = False
    ) -> None:
        """Keep a route of another document. The browser finds those of this one, and can tell them from headings."""
        place, _, fragment = reference[:MAX_REFERENCE].strip(_IGNORED_AT_ENDS).partition("#")
        document = _resolve(place, base, encoding) if fragment.startswith(("/", "!")) else None
        url = document and urls.resolve_page(f"{document}#{fragment}")
        if not url or url == document:
            return
        if document == self.url.partition("#")[0]:
            self.has_own_routes = True
        elif self.options.routes:
            self.put(Link(url, LINK, context, nofollow))

    def resolve(self, reference: str, base: str | None = None) -> str | None:
        """Resolve a reference from a streamed format. Return None if it is no URL, or is the document's own."""
        reference = reference.partition("#")[0].strip(_IGNORED_AT_ENDS)
        if not reference or len(reference) > MAX_REFERENCE:
            return None
        url = urls.resolve(reference, base or self.url)
        return url if url and url != self.url and url.startswith(SCHEMES) else None

    def take(
        self, reference: str, hop: str, context: str, base: str | None = None, modified: float | None = None
    ) -> str | None:
        """Resolve a reference from a streamed format, keep it as a link, and return its URL."""
        self.clock.tick()
        if url := self.resolve(reference, base):
            self.put(Link(url, hop, context, modified=modified))
        return url

    def put(self, link: Link) -> None:
        """Keep a resolved link. If a URL is named twice, the later date is kept."""
        known = self._links.get(key := (link.url, link.hop))
        if known is None:
            self._count(link.url)
            self.clock.earn(SECONDS_PER_LINK)
        elif not known.nofollow and (link.modified or 0) <= (known.modified or 0):
            return
        self._links[key] = link

    def keep(self, link: Link) -> None:
        """Take a link whatever the limits say, even one to the document itself."""
        self._links[link.url, link.hop] = link

    def _count(self, url: str) -> None:
        self._url_text += len(url)
        if len(self._links) >= self.options.max_links or self._url_text > MAX_URL_TEXT:
            raise LimitReached("size" if self._url_text > MAX_URL_TEXT else "count")

    def found(self) -> Found:
        """Hand the links over. A parser may be in a cycle with this object, which then lingers."""
        links, self._links = list(self._links.values()), {}
        if "robots:nofollow" in self._notes:
            links = [link._replace(nofollow=True) if link.hop == LINK else link for link in links]
        return Found(
            links=links,
            notes=list(self._notes),
            listing=self.listing,
            refreshes_itself=self._refreshes_itself,
            replay_limits=self.replay_limits,
            loader=self.loader,
            lacks_icon=self.lacks_icon,
        )


def _resolve(reference: str, base: str, encoding: str) -> str | None:
    if reference and len(reference) + len(base) <= _CACHED_LENGTH:
        url = _resolve_in(_directory(base), reference, encoding)
        if url != "":
            return url
    url = urls.resolve(reference, base, encoding)
    return url if url and url.startswith(SCHEMES) else None


@lru_cache(maxsize=16)
def _directory(base: str) -> str:
    path = base.partition("?")[0]
    return path[: path.rfind("/") + 1]


@lru_cache(maxsize=256)
def _folder_in(directory: str, folder: str) -> str | None:
    url = urls.resolve(folder, directory)
    return url if url and url.startswith(SCHEMES) else None


@lru_cache(maxsize=16_384)
def _resolve_in(directory: str, reference: str, encoding: str) -> str | None:
    """Resolve with a cache, as a directory's pages share most links. Return "" if the rest of the base may matter."""
    if plain := _PLAIN_FILE.fullmatch(reference):
        # Such a name needs no parsing, and many files share each folder.
        folder = _folder_in(directory, plain[1] or "./")
        return folder and folder + plain[2]
    url = urls.resolve(reference, directory, encoding)
    if url is None or not url.startswith(SCHEMES):
        return None
    return "" if url.partition("?")[0] == directory else url

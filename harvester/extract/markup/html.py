"""Decides what the tags of an HTML page refer to, and by which kind of hop."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from urllib.parse import parse_qsl, unquote_to_bytes

from harvester import urls
from harvester.extract.common import guesses, values
from harvester.extract.common.collector import MAX_REFERENCE, SCHEMES, Clock, Collector, LimitReached
from harvester.extract.markup import css, script, shells
from harvester.extract.markup.tags import Scanner, Tag
from harvester.urls.hops import EMBED, GUESS, LINK, REDIRECT

MAX_SRCDOC_DEPTH = 3

_SVG_EMBEDS = frozenset({"image", "use", "feimage", "script", "pattern", "filter", "font-face-uri", "cursor"})
_PLUGINS = frozenset({"object", "applet"})
_MOVIE_PARAMETERS = frozenset({"movie", "src", "url", "filename", "data", "href"})
_META_EMBED = re.compile(
    r"(?:og|twitter):(?:image|video|audio)(?::(?:url|secure_url|src))?|twitter:player:stream|image|thumbnail(?:url)?"
    r"|msapplication-(?:tileimage|config|\w+logo)"
)
_JAVASCRIPT = re.compile(r"[\x00-\x20]*+javascript:", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{|\$\{|\{%|<%")
_FILE_LIKE = re.compile(r"/|\.[a-zA-Z]\w{1,4}(?:[?#]|$)")
_UNSAFE_IN_CONTEXT = re.compile(r"[^a-z0-9:_@/-]")


def read(markup: bytes, encoding: str, collector: Collector) -> None:
    page = _Page(collector, encoding, collector.url, depth=0)
    page.read(markup)
    if page.may_be_shell() and shells.is_shell(markup):
        collector.note(shells.NEEDS_BROWSER)


def read_embeds(markup: bytes, encoding: str, collector: Collector) -> None:
    """Collect only what the page needs in order to display."""
    _Page(collector, encoding, collector.url, depth=1, only_embeds=True).read(markup)


def read_fragment(markup: str, base: str, collector: Collector) -> None:
    """Collect the links of HTML that stands inside another format. Its robots meta tags are ignored."""
    if "<" in markup and "=" in markup:
        _Page(collector, "utf-8", base, depth=1).read(markup.encode(errors="replace"))


class _Page:
    """Reads one HTML document. `_ATTRIBUTES` says which method reads which attribute.

    References are gathered first and resolved last, since a base element also governs the links before it.
    """

    def __init__(self, collector: Collector, encoding: str, url: str, depth: int, only_embeds: bool = False) -> None:
        self._collector = collector
        self._options = collector.options
        self._encoding = encoding
        self._url = url
        self._depth = depth
        self._only_embeds = only_embeds
        self._has_script = False
        self._base: str | None = None
        self._references: dict[tuple[str, str, bool], str] = {}  # This maps (reference, hop, nofollow) to context.
        self._srcdocs: dict[bytes, None] = {}
        # Some references will turn out to be doubles or not for the web.
        self._capacity = 2 * self._options.max_links + 1000

    def read(self, markup: bytes) -> None:
        collector = self._collector
        try:
            self._visit(_SCANNER.scan(markup, collector))
            if self._options.tidy:
                from harvester.extract.markup import soup

                found = soup.scan(markup, collector)
                if not self._depth:
                    collector.clock = Clock()
                self._visit(found)
        except LimitReached as limit:
            collector.note(limit.note)
        base = self._base or self._url
        if self._base and b'href="#' in markup:
            # The scanner passes over such anchors, which without a base element stay on the page.
            self._references.setdefault(("", LINK, False), "a/@href")
        clock = Clock()  # What was found is resolved even if finding it took all the time allowed.
        for (reference, hop, nofollow), context in self._references.items():
            clock.tick()
            if hop == EMBED or not self._only_embeds:
                collector.add(reference, hop, context, base, self._encoding, nofollow)
        for srcdoc in self._srcdocs:
            collector.clock.check()
            _Page(collector, "utf-8", base, self._depth + 1, self._only_embeds).read(srcdoc)

    def may_be_shell(self) -> bool:
        """Rule out an app shell from what has been read already, which spares most pages a second reading."""
        if not self._has_script:
            return False
        anchors = (context for context in self._references.values() if context == "a/@href")
        return next(islice(anchors, shells.MAX_LINKS, None), None) is None

    def _visit(self, found: Iterable[Tag | str]) -> None:
        for tag in found:
            if isinstance(tag, str):
                self._keep(tag, LINK, "a/@href")
                continue
            if tag.name == "script":
                self._has_script = True
            for name, value in tag.attributes.items():
                if reader := _READERS.get(name):
                    reader(self, tag, name, value or "")
                elif value and name.startswith("on"):
                    self._read_code(value.encode(), _context(tag, name))
            if tag.text and tag.name == "script":
                self._read_code(tag.text, tag.name)
            elif tag.text:
                self._read_sheet(tag.text, tag.name)

    def _keep(self, reference: str, hop: str, context: str, nofollow: bool = False) -> None:
        if len(self._references) >= self._capacity:
            raise LimitReached("count")
        self._references.setdefault((reference, hop, nofollow), context)

    def _add(self, reference: str, hop: str, context: str, nofollow: bool = False) -> None:
        self._collector.clock.tick()
        if scheme := _JAVASCRIPT.match(reference):
            self._read_code(unquote_to_bytes(reference[scheme.end() : MAX_REFERENCE]), context)
            return
        reference = reference.partition("#")[0]
        if len(reference) <= MAX_REFERENCE and not _PLACEHOLDER.search(reference.partition("?")[0]):
            self._keep(reference, hop, context, nofollow)

    def _guess(self, text: str, context: str, expected: bool = False) -> None:
        if self._options.scripts and guesses.is_likely(text := text.strip(), expected):
            self._add(text, GUESS, context)

    def _read_code(self, code: bytes, context: str) -> None:
        if self._options.scripts and self._options.inline_scripts:
            for reference, hop in script.references(code, self._collector.clock):
                self._keep(reference, hop, context)

    def _read_sheet(self, sheet: bytes, context: str) -> None:
        if self._options.css:
            for reference in css.references(sheet, self._collector.clock):
                self._add(reference, EMBED, context)

    def href(self, tag: Tag, name: str, value: str) -> None:
        if tag.name == "base":
            if self._base is None and name == "href":
                url = urls.resolve(value[:MAX_REFERENCE], self._url, self._encoding)
                self._base = url if url and url.startswith(SCHEMES) else self._url
            return
        relations = values.words(tag.attributes.get("rel"))
        hop: str | None = EMBED if tag.name in _SVG_EMBEDS else LINK
        if tag.name == "link":
            hop = values.hop_of(relations)
        if hop:
            self._add(value, hop, _context(tag, name), nofollow=hop == LINK and "nofollow" in relations)

    def link(self, tag: Tag, name: str, value: str) -> None:
        # Authors often put the name of their source in `cite`.
        if _FILE_LIKE.search(value) and " " not in value.strip():
            self._add(value, LINK, _context(tag, name))

    def embed(self, tag: Tag, name: str, value: str) -> None:
        is_link = self._options.frames_are_links and tag.name in ("frame", "iframe")
        self._add(value, LINK if is_link else EMBED, _context(tag, name))

    def lazy_embed(self, tag: Tag, name: str, value: str) -> None:
        """Read a lazy-loading attribute. No standard governs these, so they also hold flags, colours and CSS."""
        if "url(" in value:
            self._read_sheet(value.encode(), _context(tag, name))
        elif not value.lstrip().startswith(("{", "[", "<")) and _FILE_LIKE.search(value):
            self._add(value, EMBED, _context(tag, name))

    def srcset(self, tag: Tag, name: str, value: str) -> None:
        context = _context(tag, name)
        for reference in values.srcset(value):
            self._add(reference, EMBED, context)

    def style(self, tag: Tag, name: str, value: str) -> None:
        if "(" in value:
            self._read_sheet(value.encode(), _context(tag, name))

    def srcdoc(self, tag: Tag, name: str, value: str) -> None:
        if tag.name != "iframe":
            return
        if self._depth < MAX_SRCDOC_DEPTH:
            self._srcdocs[value.encode()] = None
        else:
            self._collector.note("links-cut:depth")

    def action(self, tag: Tag, name: str, value: str) -> None:
        method = (tag.attributes.get("method") or "").strip().lower()
        if self._options.forms and tag.name == "form" and value and method not in ("post", "dialog"):
            self._add(value, LINK, "form/@action", nofollow="nofollow" in values.words(tag.attributes.get("rel")))

    def plugin_file(self, tag: Tag, name: str, value: str) -> None:
        if tag.name not in _PLUGINS or not value.strip() or len(value) > MAX_REFERENCE:
            return
        if name == "code" and not value.endswith(".class"):
            value = value.replace(".", "/") + ".class"
        context = _context(tag, name)
        # For ActiveX the code base is where the player is to be had; it is no base for the content.
        codebase = "" if "classid" in tag.attributes else (tag.attributes.get("codebase") or "").strip()
        for file in value.replace(",", " ").split() if name == "archive" else [value.strip()]:
            if codebase and len(codebase) < urls.MAX_LENGTH:
                directory = urls.resolve(codebase.removesuffix("/") + "/", self._base or self._url)
                file = urls.resolve(file, directory, self._encoding) or ""
            self._add(file, EMBED, context)

    def value(self, tag: Tag, name: str, value: str) -> None:
        if tag.name == "option" and self._options.values:
            self._guess(value, "option/@value", expected=True)
        elif tag.name == "param":
            parameter = (tag.attributes.get("name") or "").lower()
            if parameter in _MOVIE_PARAMETERS:
                self._add(value, EMBED, "param/@value")
            elif parameter == "flashvars":
                self.flashvars(tag, name, value)
            elif self._options.values:
                self._guess(value, "param/@value")

    def flashvars(self, tag: Tag, name: str, value: str) -> None:
        for _, setting in parse_qsl(value[:MAX_REFERENCE]):
            self._guess(setting, _context(tag, name), expected=True)

    def target(self, tag: Tag, name: str, value: str) -> None:
        self._guess(value, _context(tag, name), expected=True)

    def content(self, tag: Tag, name: str, value: str) -> None:
        if tag.name != "meta":
            return
        get = tag.attributes.get
        key = (get("http-equiv") or get("property") or get("name") or get("itemprop") or "").strip().lower()
        if key == "refresh":
            self._add(values.refresh(value), REDIRECT, "meta/@content")
        elif key in ("robots", "x-robots-tag", self._options.agent.lower()):
            if not self._depth:
                for note in values.robots_notes(value, self._options.agent):
                    self._collector.note(note)
        elif _META_EMBED.fullmatch(key):
            self.lazy_embed(tag, name, value)
        elif key == "og:url":
            self.link(tag, name, value)
        elif guesses.is_absolute(value):
            self._guess(value, "meta/@content")


def _context(tag: Tag, attribute: str) -> str:
    return _safe(f"{tag.name[:30]}/@{attribute[:30]}")


@lru_cache(maxsize=256)
def _safe(context: str) -> str:
    return _UNSAFE_IN_CONTEXT.sub("_", context)


_ATTRIBUTES: dict[Callable[[_Page, Tag, str, str], None], str] = {
    _Page.href: "href xlink:href",
    _Page.link: "cite longdesc",
    _Page.embed: "src lowsrc dynsrc background poster manifest",
    _Page.lazy_embed: "data-src data-original data-original-src data-lazy data-lazy-src data-lazyload data-echo "
    "data-bg data-background data-background-image data-poster data-image data-img data-thumb data-full-src "
    "data-hi-res-src data-src-retina data-zoom-image data-large_image data-flickity-lazyload",
    _Page.srcset: "srcset imagesrcset data-srcset data-lazy-srcset data-original-set data-bgset",
    _Page.style: "style",
    _Page.srcdoc: "srcdoc",
    _Page.action: "action",
    _Page.plugin_file: "data code archive",
    _Page.value: "value",
    _Page.flashvars: "flashvars",
    _Page.target: "data-href data-url data-link",
    _Page.content: "content",
}
_READERS = {name: reader for reader, names in _ATTRIBUTES.items() for name in names.split()}
_SCANNER = Scanner({"on", "rel", *(name.partition("-")[0] for name in _READERS)})

"""Decides what the tags of an HTML page refer to, and by which kind of hop."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice
from urllib.parse import parse_qsl, unquote_to_bytes

from harvester import lazy_re, urls
from harvester.extract.common import guesses, loaders, values
from harvester.extract.common.collector import MAX_REFERENCE, SCHEMES, Collector, CpuClock, LimitReached
from harvester.extract.markup import css, frameworks, shells
from harvester.extract.markup.tags import Scanner, Tag
from harvester.urls.hops import EMBED, GUESS, LINK, REDIRECT

MAX_SRCDOC_DEPTH = 3
MAX_WIDTHS = 20

_MAX_NEIGHBOURS = 50
_SVG_EMBEDS = frozenset({"image", "use", "feimage", "script", "pattern", "filter", "font-face-uri", "cursor"})
_PLUGINS = frozenset({"object", "applet"})
_MOVIE_PARAMETERS = frozenset({"movie", "src", "url", "filename", "data", "href"})
_META_EMBED = lazy_re.compile(
    r"(?:og|twitter):(?:image|video|audio)(?::(?:url|secure_url|src))?|twitter:player:stream|image|thumbnail(?:url)?"
    r"|msapplication-(?:tileimage|config|\w+logo)"
)
_JAVASCRIPT = lazy_re.compile(r"[\x00-\x20]*+javascript:", re.IGNORECASE)
_PLACEHOLDER = lazy_re.compile(r"\{\{|\$\{|\{%|<%|\{(?:width|height|size)\}")
_BLANK = lazy_re.compile(r"(?:\{|%7B)[a-z_.][\w.-]{0,30}+(?:\}|%7D)", re.IGNORECASE)
_WIDTH = lazy_re.compile(r"(?:\{|%7B)w(?:idth)?(?:\}|%7D)", re.IGNORECASE)
_OF_URL = lazy_re.compile(
    rf"(?!.*(?:{guesses.OF_CAPTION})$).*?(?:src|ur[li]|href|video|audio|background|\bbg|mp[34]|webm|anim|lottie"
    rf"|full$|large$|zoom$|{guesses.OF_MEDIA})"
)
_OF_IMAGE = lazy_re.compile(rf"(?:{guesses.OF_MEDIA}|thumbnail|background|\bbg)(?:[-_]?(?:url|src))?$")
_OF_STREAM = lazy_re.compile(rf"-{guesses.OF_STREAM}$")
_DATA = lazy_re.compile(r"\{|\[(?!/|https?:)")
_LANGUAGE = lazy_re.compile(rb"<html[^<>]{0,200}? lang=[\"']?([\w-]+)")
_FILE_LIKE = lazy_re.compile(r"/|\.[a-zA-Z]\w{1,4}(?:[?#]|$)")
_UNSAFE_IN_CONTEXT = re.compile(r"[^a-z0-9:_@/-]")


def read(markup: bytes, encoding: str, collector: Collector) -> None:
    page = _Page(collector, encoding, collector.url, depth=0)
    page.read(markup)
    collector.lacks_icon = not page.names_icon
    if page.needs_browser(markup):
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
        self.names_icon = False
        self._base: str | None = None
        self._references: dict[tuple[str, str, bool], str] = {}  # This maps (reference, hop, nofollow) to context.
        self._srcdocs: dict[bytes, None] = {}
        # Code and data are read last, since they need the base, the import map and the page's other scripts.
        self._code: dict[bytes | str, str] = {}  # This maps a script, or an attribute's value, to its context.
        self._settings: list[Tag] = []  # These are import maps, and the scripts in which frameworks keep settings.
        self._pieces_of_next: list[bytes] = []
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
                    collector.clock = CpuClock()
                self._visit(found)
        except LimitReached as limit:
            collector.note(limit.note)
        base = self._base or self._url
        if self._base and b'href="#' in markup:
            # The scanner passes over such anchors, which without a base element stay on the page.
            self._references.setdefault(("", LINK, False), "a/@href")
        clock = CpuClock()  # What was found is resolved even if finding it took all the time allowed.
        wanted = self._references
        if self._only_embeds:
            wanted = {key: context for key, context in wanted.items() if key[1] == EMBED}
        collector.add_all(wanted, base, self._encoding, clock)
        loader = self._read_settings(markup, base) if self._settings else None
        if not self._depth and (loader or self._base):
            collector.loader = loader or loaders.Loader(base)
        if self._pieces_of_next:
            self._read_code(frameworks.script_of_next(self._pieces_of_next), "script")
        if self._code:
            self._read_all_code(loader or loaders.Loader(base), clock)
        for srcdoc in self._srcdocs:
            collector.clock.check()
            _Page(collector, "utf-8", base, self._depth + 1, self._only_embeds).read(srcdoc)

    def _read_settings(self, markup: bytes, base: str) -> loaders.Loader | None:
        """Collect what import maps and frameworks' settings lead to, and return a loader if there is an import map."""
        collector = self._collector
        entries: list[loaders.Mapped] = []
        for tag in self._settings:
            collector.clock.tick()
            if framework := frameworks.BY_ID.get(tag.attributes.get("id") or ""):
                language = found[1].decode() if (found := _LANGUAGE.search(markup, 0, 2000)) else ""
                for reference in framework(loaders.json_object(tag.text), self._url, language):
                    collector.add(reference, GUESS, "script", base)
                continue
            for entry in loaders.import_map(tag.text, base):
                collector.clock.tick()
                entries.append(entry)
                if not entry.name.endswith("/"):
                    collector.add(entry.url, EMBED, "script/import", base)
        return loaders.Loader(base).with_map(entries) if entries else None

    def _read_all_code(self, loader: loaders.Loader, clock: CpuClock) -> None:
        from harvester.extract.markup import script

        sources = (key[0] for key, context in self._references.items() if context == "script/@src")
        bases = script.Bases(loader, None, list(islice(sources, _MAX_NEIGHBOURS)))
        for code, context in self._code.items():
            clock.tick()
            if isinstance(code, bytes) and not self._depth:
                for reference in frameworks.of_script(code, self._url, bases.neighbours, clock):
                    self._collector.add(reference, GUESS, context, loader.base)
            found = (
                script.in_value(code, bases, clock) if isinstance(code, str) else script.references(code, bases, clock)
            )
            for reference, hop, base in found:
                if hop == EMBED or not self._only_embeds:
                    self._collector.add(reference, hop, context, base, self._encoding)

    def needs_browser(self, markup: bytes) -> bool:
        """Tell whether the page is an app: it is at a route, or links to its own routes, or is an empty shell."""
        if not self._has_script:
            return False
        if self._collector.has_own_routes:
            return True
        anchors = (context for context in self._references.values() if context == "a/@href")
        return shells.is_shell(markup, next(islice(anchors, shells.MAX_LINKS, None), None) is not None)

    def _visit(self, found: Iterable[Tag | list[str]]) -> None:
        for tag in found:
            if isinstance(tag, list):
                self._keep_anchors(tag)
                continue
            if tag.name == "script":
                self._has_script = True
            for name, value in tag.attributes.items():
                if reader := _READERS.get(name):
                    reader(self, tag, name, value or "")
                elif not value:
                    continue
                elif name.startswith("on"):
                    self._read_code(value.encode(), _context(tag, name))
                elif name.startswith("data-"):
                    self.data(tag, name, value)
                if not value:
                    continue
                if (
                    value[0] in "{["
                    or (value[0].isspace() and value.lstrip().startswith(("{", "[")))
                    or (not reader and value[-1] == ")" and "({" in value)  # Alpine passes its data to a function.
                ):
                    self._read_data(value, _context(tag, name))
                elif (name == "value" or not reader) and ("m3u8" in value or "mpd" in value):
                    self._guess_manifest(value, _context(tag, name))
            if tag.text and tag.name == "script":
                self._read_script(tag)
            elif tag.text:
                self._read_sheet(tag.text, tag.name)

    def _keep(self, reference: str, hop: str, context: str, nofollow: bool = False) -> None:
        if len(self._references) >= self._capacity:
            raise LimitReached("count")
        self._references.setdefault((reference, hop, nofollow), context)

    def _keep_anchors(self, anchors: list[str]) -> None:
        """Do as `_keep` does for each. Most of a page's links come this way."""
        references, capacity = self._references, self._capacity
        for reference in anchors:
            if len(references) >= capacity:
                raise LimitReached("count")
            references.setdefault((reference, LINK, False), "a/@href")

    def _add(self, reference: str, hop: str, context: str, nofollow: bool = False) -> None:
        self._collector.clock.tick()
        if ":" in reference and (scheme := _JAVASCRIPT.match(reference)):
            self._read_code(unquote_to_bytes(reference[scheme.end() : MAX_REFERENCE]), context)
            return
        if hop == GUESS or not ("#/" in reference or "#!" in reference):
            reference = reference.partition("#")[0]
        is_unfilled = ("{" in reference or "<" in reference) and _PLACEHOLDER.search(reference.partition("?")[0])
        if len(reference) <= MAX_REFERENCE and not is_unfilled:
            self._keep(reference, hop, context, nofollow)

    def _guess(self, text: str, context: str, expected: bool = False) -> None:
        if self._options.scripts and guesses.is_likely(text := text.strip(), expected):
            self._add(text, GUESS, context)

    def _guess_manifest(self, text: str, context: str) -> None:
        """A player's own element may give its film in any attribute. A bare name is rather a title."""
        if "/" in text and guesses.is_manifest(text[:MAX_REFERENCE]):
            self._guess(text, context, expected=True)

    def _read_code(self, code: bytes, context: str) -> None:
        may_name_url = b"." in code or b"/" in code
        if may_name_url and self._options.scripts and self._options.inline_scripts:
            self._code.setdefault(code, context)

    def _read_script(self, tag: Tag) -> None:
        is_map = (tag.attributes.get("type") or "").strip().lower() in ("importmap", "importmap-shim")
        is_wanted = self._options.scripts and self._options.inline_scripts
        if is_wanted and (is_map or (tag.attributes.get("id") in frameworks.BY_ID and not self._only_embeds)):
            self._settings.append(tag)
        if piece := frameworks.piece_of_next(tag.text):
            self._pieces_of_next.append(piece)
        elif not is_map:
            self._read_code(tag.text, tag.name)

    def _read_data(self, value: str, context: str) -> None:
        if self._options.scripts and ("." in value or "/" in value):
            self._code.setdefault(
                guesses.unescaped(value) if value.startswith(guesses.ESCAPED_JSON) else value, context
            )

    def _filled(self, tag: Tag, value: str) -> list[str]:
        """Return the value for each width that the tag lists, or nothing if any placeholder would be left in it."""
        if "{" not in value and "%7" not in value:
            return [value]
        widths = re.findall(r"\d{1,5}", (tag.attributes.get("data-widths") or "")[:500])[:MAX_WIDTHS]
        filled = [_WIDTH.sub(width, value) for width in widths] if _WIDTH.search(value) else [value]
        return [reference for reference in filled if not _BLANK.search(reference)]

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
        hop, relations = _by_relations(tag.name[:30], (tag.attributes.get("rel") or "")[:500])
        if tag.name == "link":
            self.names_icon = self.names_icon or "icon" in relations
            if "alternate" in relations and guesses.is_manifest(value):
                hop = EMBED
            elif "modulepreload" in relations and not self._only_embeds and (whole := frameworks.of_vitepress(value)):
                self._guess(whole, _context(tag, name), expected=True)
        if hop:
            self._add(value, hop, _context(tag, name), hop == LINK and "nofollow" in relations)

    def link(self, tag: Tag, name: str, value: str) -> None:
        # Authors often put the name of their source in `cite`.
        if _FILE_LIKE.search(value) and " " not in value.strip():
            self._add(value, LINK, _context(tag, name))

    def embed(self, tag: Tag, name: str, value: str) -> None:
        is_link = self._options.frames_are_links and tag.name in ("frame", "iframe")
        # A browser would ask for any other braces as they stand.
        for reference in self._filled(tag, value) if "width" in value and _WIDTH.search(value) else (value,):
            self._add(reference, LINK if is_link else EMBED, _context(tag, name))
        if tag.name == "iframe" and ("m3u8" in value or ".mpd" in value):  # A player may be told what to play.
            for _, setting in parse_qsl(value[:MAX_REFERENCE].partition("?")[2]):
                if guesses.is_absolute(setting) and guesses.is_manifest(setting):
                    self._guess(setting, _context(tag, name))

    def lazy_embed(self, tag: Tag, name: str, value: str) -> None:
        """Read a lazy-loading attribute. No standard governs these, so they also hold flags, colours and CSS."""
        if "url(" in value:
            self._read_sheet(value.encode(), _context(tag, name))
        elif not value.lstrip().startswith(("{", "[", "<")) and _FILE_LIKE.search(value):
            for reference in self._filled(tag, value):
                self._add(reference, EMBED, _context(tag, name))

    def data(self, tag: Tag, name: str, value: str) -> None:
        """Read any other data attribute, for a file's URL or for data, markup or CSS that names one."""
        if not value.strip("./") or ("." not in value and "/" not in value):
            return
        context, value = _context(tag, name), value.strip()
        if value.startswith(guesses.ESCAPED_JSON) or _DATA.match(value) or "<" in value or "url(" in value:
            self._read_data(value, context)
        elif '"' in value or value.endswith("'") or "'," in value or "';" in value:
            self._read_data(f"[{value}]", context)  # It is a string of JSON, or an object without its braces.
        elif self._options.scripts and len(value) <= MAX_REFERENCE:
            for reference in values.srcset(value) if name.endswith("set") else values.listed(value):
                for text in self._filled(tag, reference):
                    self._guess_file(text, name, context)

    def _guess_file(self, text: str, name: str, context: str) -> None:
        is_whole = text.startswith(("/", "http://", "https://"))
        if _OF_STREAM.search(name) and guesses.is_likely(text, expected=True):
            self._add(text, EMBED, context)
        elif guesses.is_manifest(text):
            self._guess(text, context, expected=True)
        elif guesses.is_file(text):
            # Such attributes also hold the names of uploads, and paths in a repository.
            is_shown = "/" in text and not text.endswith(("js", "json", "css", "xml", "txt"))
            if is_whole or is_shown or _OF_URL.match(name):
                self._guess(text, context, expected=True)
        elif is_whole and not text.endswith("/") and _OF_IMAGE.search(name):
            # Services that scale images use no extensions.
            self._guess(text, context, expected=True)

    def srcset(self, tag: Tag, name: str, value: str) -> None:
        context = _context(tag, name)
        for candidate in values.srcset(value):
            for reference in self._filled(tag, candidate):
                self._add(reference, EMBED, context)

    def bgset(self, tag: Tag, name: str, value: str) -> None:
        """Read lazysizes' backgrounds, as in "a.jpg 1x, b.jpg 2x [(max-width: 700px)] | c.jpg"."""
        for source in " ".join(value.split()).split(" | "):
            self.srcset(tag, name, source.partition(" [")[0])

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
        for reference in self._filled(tag, value):
            self._guess(reference, _context(tag, name), expected=True)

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
        elif guesses.is_absolute(value) or (key == "contenturl" and guesses.is_manifest(value)):
            self._guess(value, "meta/@content")


@lru_cache(maxsize=256)
def _by_relations(element: str, rel: str) -> tuple[str | None, list[str]]:
    """Return the hop by which the element's `href` is followed, if it is, and the words of its `rel`."""
    relations = values.words(rel)
    if element == "link":
        return values.hop_of(relations), relations
    return EMBED if element in _SVG_EMBEDS else LINK, relations


def _context(tag: Tag, attribute: str) -> str:
    return _safe(tag.name[:30], attribute[:30])


@lru_cache(maxsize=256)
def _safe(element: str, attribute: str) -> str:
    return _UNSAFE_IN_CONTEXT.sub("_", f"{element}/@{attribute}")


_ATTRIBUTES: dict[Callable[[_Page, Tag, str, str], None], str] = {
    _Page.href: "href xlink:href",
    _Page.link: "cite longdesc",
    _Page.embed: "src lowsrc dynsrc background poster manifest component-url renderer-url",
    _Page.lazy_embed: "data-src data-original data-original-src data-lazy data-lazy-src data-lazyload data-echo "
    "data-bg data-background data-background-image data-poster data-image data-img data-thumb data-full-src "
    "data-hi-res-src data-src-retina data-zoom-image data-large_image data-flickity-lazyload",
    _Page.srcset: "srcset imagesrcset data-srcset data-lazy-srcset data-original-set",
    _Page.bgset: "data-bgset",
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

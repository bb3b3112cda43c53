"""Finds references in JavaScript and in JSON within other formats: what a module loads, and guesses from strings."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harvester import lazy_re, urls
from harvester.extract.common import guesses, values
from harvester.extract.common.collector import Collector, CpuClock, LimitReached
from harvester.extract.common.loaders import Loader
from harvester.extract.markup import literals
from harvester.extract.markup.bundles import Bundle
from harvester.extract.markup.tables import Tables
from harvester.urls.hops import EMBED, GUESS, LINK

_MAX_LITERAL = 200_000
_MAX_NESTING = 3  # JSON inside the strings of JSON is read to this depth.
_BEFORE = 48  # A string is judged by this many bytes before it.


def _ending(pattern: str) -> re.Pattern[bytes]:
    """Compile a pattern for what stands before a string."""
    return lazy_re.compile(rf"(?:{pattern})\Z".encode(), re.IGNORECASE)


_IS = r"""["']?\s*[=:]"""
_IMPORTING = _ending(r"(?<![\w$.])(?:from|import\s*\(?|import\.meta\.resolve\()")
_EXPECTING = _ending(
    rf"""(?:href|src|ur[li]|location|link){_IS}|["']GET["']\s*,|(?:\bopen|fetch|assign|location\.replace|Worker"""
    r"|getJSON|getScript|importScripts|ajax|register|addModule|\bURL)\s*\("
)
# These make a bare name such as "a.json" a file's, though not every string that follows them is a URL.
_LOADING = _ending(rf"(?:\.(?:get|json|xml)|\bload\w*)\(|\bpath{_IS}")
_BARE_NAME = lazy_re.compile(r"[\w-]++(?:\.min)?\.\w++(?:\?.*)?")
_OF_CAPTION = _ending(rf"(?:{guesses.OF_CAPTION}){_IS}")
_OF_MEDIA = _ending(rf"""(?:src|(?:{guesses.OF_MEDIA})\w*){_IS}\s*(?:\[|\{{\s*["']?url{_IS})?""")
_OF_STREAM = _ending(rf"(?:load|attach)Source\(|{guesses.OF_STREAM}{_IS}")
_OF_SOURCE = _ending(rf"(?:src|file|url|source){_IS}")
# Here a string is shown to the reader, tested, kept as a base for other paths, or said of the library itself.
_OF_TEXT = _ending(
    r"""\b(?:children|title|alt|label|license|homepage|repository|placeholder|base(?:url|path))["']?\s*:"""
    r"|(?:\.(?:includes|startsWith|endsWith|indexOf|split)|Error|console\.\w+)\(|\.p ?="
    r"|require(?:__)?\(|/\*(?:\*|! [^*]*)\*/"  # These come before a bundler's name for a module.
    r'|LICENSE",source:'  # This is the credit of core-js, which most bundles hold.
)
# Here a string is no address to get: something is sent to it, saved under it, replaced, or put before it.
_OF_OTHER_USE = _ending(
    r"""(?:\.(?:post|put|patch|delete|save|file)|sendBeacon|(?<!location)\.replace(?:All)?)\(|["']POST["']\s*,"""
    r"""|\.download\s*=|\bcase|(?:saveAs|\.join|\.concat)\([\w$.]+,|\.concat\(|\.replace\(["'/][^()]*,"""
)
_SENT = lazy_re.compile(rb"""\s*+,\s*+\{[^{}]{0,100}?method["']?: ?["'`](?:POST|PUT|PATCH|DELETE)""", re.IGNORECASE)
_SUBSCRIPTED = _ending(r"(?:[)\]]|\b(?!return|of\b|in\b|yield|default|else)[\w$]+)\[")
# Comments in these calls give hints to bundlers.
_HINTED = lazy_re.compile(rb"(import\(|URL\()(?:\s*+/\*[^*]*+\*/)+\s*+\Z")
_JOINED_TO_NEXT = lazy_re.compile(rb"\s{0,40}(?:\+|\.concat\()")
_SECOND_ARGUMENT = lazy_re.compile(
    rb"""\s{0,40},\s{0,40}(?:["'`]{2} ?\+ ?)?(?:(?P<script>import\.meta\.url|document\.currentScript)"""
    rb"|(?P<page>(?:window\.|self\.|document\.)?(?:location|baseURI|origin)))?"
)
# The second argument of these is a base, and often a dummy such as "http://a.com", for parsing a path.
_BEFORE_BASE = rb"\bURL(?:\.parse|\.canParse)?\((?:[^(),]|\([^()]{0,100}\)){1,200},\s{0,40}"
_OF_BASE = lazy_re.compile(_BEFORE_BASE + rb"\Z")
_NAME_OF_BASE = lazy_re.compile(_BEFORE_BASE + rb"([\w$]++)\s{0,40}[,)]")
_ASSIGNED = _ending(r"([\w$]+)\s*=")
_ORIGIN = lazy_re.compile(r"https?://[^/?#]+/?")
_REQUESTING = _ending(r"""["']GET["']\s*,|(?:fetch|\.get|getJSON|ajax)\s*\((?:\s*\{\s*url\s*:)?""")
_STREAM_TYPE = lazy_re.compile(rf"""type["']?\s*:\s*["'`](?:{guesses.STREAM_TYPE})["'`]""".encode(), re.IGNORECASE)
_IN_MARKUP = lazy_re.compile(
    r"""(?:(<a\s(?:[^<>]{0,200}?\s)?)href|\b(?:src|href|poster))=(?:"([^"<>]*+)"|'([^'<>]*+)')"""
    r"""|\burl\(["']?([^"'()]*+)["']?\)"""
)
_SHOWS_TEXT = lazy_re.compile(r"</?(?:code|pre|span|p|li|td)\b[^<>]*+>")
_OF_WORKERS = lazy_re.compile(
    rb"importScripts|caches\.|precache|(?<![\w$.])(?:self\.|globalThis\.)?(?:postMessage|onmessage|onconnect)"
)
_WHOLE = ("/", "http://", "https://")
_NOT_BARE = (*_WHOLE, "./", "../")

Reference = tuple[str, str, str]  # These are a reference, its hop, and its base.


class Bases(NamedTuple):
    """Holds the URLs to which a script's references may be relative."""

    loader: Loader
    own: str | None = None  # An inline script has no URL.
    neighbours: Sequence[str] = ()  # These are the script files of an inline script's page.


def read(code: bytes, encoding: str, collector: Collector) -> None:
    """Collect the links of a script file."""
    collector.loader = Loader(collector.url) if _is_worker(code) else collector.loaded_by
    for reference, hop, base in references(code, Bases(collector.loader, collector.url), collector.clock):
        collector.add(reference, hop, "script/import" if hop == EMBED else "script", base, encoding)


def references(code: bytes, bases: Bases, clock: CpuClock) -> Iterator[Reference]:
    reader = _Reader(code, bases, clock)
    try:
        yield from reader.in_code()
    except LimitReached:
        yield from reader.held_back()
        raise
    yield from reader.held_back()


def in_value(value: str, bases: Bases, clock: CpuClock) -> Iterator[Reference]:
    """Yield the references in an attribute or a string of JSON that holds JSON, markup or CSS."""
    return _Reader(b"", bases, clock).in_text(value, depth=1)


def _is_worker(code: bytes) -> bool:
    """Tell whether the script runs apart from any page, so that its paths are relative to itself."""
    if b"document" in code:
        return False
    # A library that is bundled with a worker may ask whether there is a window.
    return b"self.onmessage" in code or (b"window" not in code and _OF_WORKERS.search(code) is not None)


class _Reader:
    """Judges the strings of one script by their looks and their surroundings."""

    def __init__(self, code: bytes, bases: Bases, clock: CpuClock) -> None:
        self._code, self._loader, self._clock = code, bases.loader, clock
        self._page, self._own = bases.loader.base, bases.own or bases.loader.base
        self._is_file = bases.own is not None
        self._bundle = Bundle(code, [bases.own] if bases.own else bases.neighbours, self._page)
        self._tables = Tables(is_inline=not self._is_file)

    def in_code(self) -> Iterator[Reference]:
        code = self._code
        for start, end in literals.in_code(code, self._clock):
            if end - start > _MAX_LITERAL:
                yield from self._in_long_literal(start, end)
                continue
            text = literals.text_of(code[start:end])
            before = code[max(0, start - _BEFORE) : start - 1].rstrip()
            if before.endswith(b"*/") and (hinted := _HINTED.search(code, max(0, start - 200), start - 1)):
                before = hinted[1]
            text = guesses.unescaped(text) if text.startswith(guesses.ESCAPED_JSON) else text
            if _holds_more(text):
                if not _OF_TEXT.search(before):
                    yield from self.in_text(text, depth=0)
            elif code.startswith(b":", end + 1) and before.endswith((b"{", b",")):
                # A key is a name, unless it is plainly a whole URL.
                if guesses.is_absolute(text) and guesses.is_likely(text):
                    yield text, GUESS, self._page
            elif " " in text and not (text.startswith(_WHOLE) or before.endswith(b"URL(")):
                continue
            elif found := self._of_string(text, before, start, end):
                yield found

    def held_back(self) -> Iterator[Reference]:
        """Yield what could not be judged before the whole script was read."""
        yield from ((text, GUESS, self._page) for text in self._tables.others())
        yield from self._bundle.references(self._clock)

    def _of_string(self, text: str, before: bytes, start: int, end: int) -> Reference | None:
        code = self._code
        is_import = before.endswith((b"from", b"import", b"import(", b"import (", b"resolve("))
        if is_import and _IMPORTING.search(before):
            return None if _JOINED_TO_NEXT.match(code, end + 1) or "${" in text else self._imported(text)
        if before.endswith(b"URL(") and (second := _SECOND_ARGUMENT.match(code, end + 1)):
            if second["script"] or (second["page"] and self._is_file and self._own == self._page):
                names_file = "." in text.rpartition("/")[2].strip(".") and "${" not in text
                return (text, EMBED, self._own) if names_file else None
            if not (second["page"] or text.startswith(_WHOLE)):
                return None  # Its base is not known.
        # Few strings pass even the laxer test, which spares the rest a closer look at their surroundings.
        is_likely = guesses.is_likely(text, expected=True)
        if (is_likely or "[" in text or "(" in text) and _JOINED_TO_NEXT.match(code, end + 1):
            return None
        is_expected = is_likely and _EXPECTING.search(before) is not None
        if not is_expected and self._bundle.takes(text, before):
            return None
        if not is_likely or _OF_TEXT.search(before) or _has_other_use(text, before, code, end):
            return None
        if self._is_base(text, before, start) or _would_act(text, before, self._page):
            return None
        if before.endswith((b"+", b"+=", b"==", b"!=")) and not guesses.is_absolute(text):
            return None
        if self._is_file and _is_argument_of(b"importScripts(", code, start):
            return text, EMBED, self._own
        if guesses.is_manifest(text) or _is_said_to_be_stream(text, before, code, start, end):
            return text, EMBED, self._page
        if not (is_expected or guesses.is_likely(text) or (_BARE_NAME.fullmatch(text) and _LOADING.search(before))):
            return None
        if text.endswith(".wasm") and not is_expected:  # The code that compilers write looks beside itself.
            return text, GUESS, self._own
        is_held = self._tables.holds(text, before, is_expected or bool(_OF_MEDIA.search(before)))
        return None if is_held else (text, GUESS, self._page)

    def _is_base(self, text: str, before: bytes, start: int) -> bool:
        """Tell whether the string is given to `URL` as a base, directly or as an origin in a variable."""
        if before.endswith(b",") and guesses.is_absolute(text):
            return _OF_BASE.search(self._code, max(0, start - 300), start - 1) is not None
        assigned = _ORIGIN.fullmatch(text) and _ASSIGNED.search(before)
        return assigned[1] in self._names_of_bases if assigned else False

    @functools.cached_property
    def _names_of_bases(self) -> set[bytes]:
        return set(_NAME_OF_BASE.findall(self._code))

    def _imported(self, name: str) -> Reference | None:
        if name.startswith(_NOT_BARE):
            return (name, EMBED, self._own) if guesses.is_likely(name, expected=True) else None
        url = self._loader.module(name, self._own)
        return (url, EMBED, self._own) if url else None

    def _in_long_literal(self, start: int, end: int) -> Iterator[Reference]:
        """Read bundled data, styles or templates in overlapping pieces, so that the time limit can stop it."""
        for offset in range(start, end, _MAX_LITERAL):
            self._clock.check()
            piece = self._code[offset : min(end, offset + _MAX_LITERAL + 2 * guesses.MAX_LENGTH)]
            if b"=" in piece or b"url(" in piece or b'"' in piece:
                yield from self.in_text(literals.text_of(piece), depth=0)

    def in_text(self, text: str, depth: int) -> Iterator[Reference]:
        """Read a text that holds JSON, markup, CSS or the sizes of an image."""
        for candidate in values.srcset(text) if guesses.is_srcset(text) else ():
            self._clock.tick()
            if guesses.is_likely(candidate, expected=True):
                yield candidate, GUESS, self._page
        if depth < _MAX_NESTING and ('"' in text or "'" in text):
            yield from self._in_data(text.encode(errors="replace"), depth + 1)
        for found in _IN_MARKUP.finditer(text) if "<" in text or "url(" in text else ():
            self._clock.tick()
            if found[4] and _is_in_prose(text, found.start()):
                continue
            reference = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), found[found.lastindex or 0])
            if guesses.is_likely(reference, expected=True):
                # A guess may leave the scope, and a link to another site's page must not.
                is_link = found[1] and guesses.is_absolute(reference) and not guesses.is_file(reference)
                yield reference, LINK if is_link else GUESS, self._page

    def _in_data(self, data: bytes, depth: int) -> Iterator[Reference]:
        """Data is full of slugs and ids, so a value must be a file's address, or have a name that says what it is."""
        for start, end in literals.in_data(data, self._clock):
            text, before = literals.text_of(data[start:end]), data[max(0, start - _BEFORE) : start - 1].rstrip()
            if _holds_more(text):
                if not _OF_TEXT.search(before):
                    yield from self.in_text(text, depth)
            elif self._bundle.takes(text, before) or not guesses.is_likely(text, expected=True):
                continue
            elif guesses.is_manifest(text) or _is_said_to_be_stream(text, before, data, start, end):
                yield text, EMBED, self._page
            elif _OF_MEDIA.search(before):
                yield from self._unless_in_table(text, before, seems_meant=True)
            elif _EXPECTING.search(before):
                is_link = guesses.is_absolute(text) and not guesses.is_file(text)
                yield text, LINK if is_link else GUESS, self._page
            elif "/" in text and guesses.is_file(text) and guesses.is_likely(text) and not _OF_TEXT.search(before):
                yield from self._unless_in_table(text, before, seems_meant=False)

    def _unless_in_table(self, text: str, before: bytes, seems_meant: bool) -> Iterator[Reference]:
        """Bundlers write a library's JSON files as strings for `JSON.parse`."""
        if not (self._is_file and self._tables.holds(text, before, seems_meant)):
            yield text, GUESS, self._page


def _holds_more(text: str) -> bool:
    return "<" in text or '"' in text or "url(" in text or (" " in text and guesses.is_srcset(text))


def _is_in_prose(text: str, place: int) -> bool:
    """Tell whether the place follows a tag that shows its text, as a sample of CSS in a manual does."""
    tag = text.rfind("<", max(0, place - 2000), place)
    return tag >= 0 and _SHOWS_TEXT.match(text, tag, place) is not None


def _has_other_use(text: str, before: bytes, code: bytes, end: int) -> bool:
    if code.startswith(b"]", end + 1) and _SUBSCRIPTED.search(before):
        return True
    if guesses.is_absolute(text) and guesses.is_file(text):
        return False
    if "/" not in text and _OF_CAPTION.search(before) and not _OF_MEDIA.search(before):
        return True
    return bool(_OF_OTHER_USE.search(before) or _SENT.match(code, end + 1))


def _would_act(text: str, before: bytes, page: str) -> bool:
    """Tell whether a script would request the string for a reader who likes, buys or deletes something."""
    if not ("?" in text or _REQUESTING.search(before)) or guesses.is_file(text):
        return False
    from harvester.policy.browsing.actions import is_named_as_action  # Most crawls never come this far.

    return is_named_as_action("GET", urls.resolve(text, page) or "")


def _is_argument_of(call: bytes, code: bytes, start: int) -> bool:
    opening = code.rfind(call, max(0, start - 1000), start)
    return opening >= 0 and code.find(b")", opening, start) < 0


def _is_said_to_be_stream(text: str, before: bytes, code: bytes, start: int, end: int) -> bool:
    """Tell whether a player's call, the string's name or a type in the same object marks it as a stream's manifest."""
    if guesses.is_file(text):
        return False
    if not _OF_SOURCE.search(before) or _OF_STREAM.search(before):
        return _OF_STREAM.search(before) is not None
    earlier, later = code[max(0, start - 200) : start], code[end : end + 200]
    return _STREAM_TYPE.search(earlier.rpartition(b"{")[2] + later.partition(b"}")[0]) is not None

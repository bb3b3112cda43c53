"""Knows how bundlers name the chunks and files that a bundle loads, and to which folder those names are relative."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from harvester import lazy_re, urls
from harvester.extract.common import guesses
from harvester.extract.common.collector import CpuClock
from harvester.extract.markup import pcre
from harvester.patterns import many
from harvester.urls.hops import EMBED, GUESS

_MARKS = (b"webpack", b"Loading chunk ", b"TURBOPACK", b"__turbopack", b"__BUILD_MANIFEST", b"__next_f")
# The routers of SvelteKit and Nuxt put these after a page's path.
_ENDINGS = frozenset({"/__data.json", ".html__data.json", "/__route.js", ".html__route.js", "/_payload.json"})
_NEWEST_OF_NUXT = "builds/latest.json"  # It lies among the assets, and only tells a live page to reload.
_OF_VITE = lazy_re.compile(rb"import\([^()]{1,200}+\)(?:\.then\([^()]{1,40}+\))?, ?\[")
_CHUNK = lazy_re.compile(r"(?![/@~])[\w.~@%()\[\]/-]{1,300}\.(?:m?js|css)(?:\?[\w=&.-]++)?")
_CHOSEN_BY_ID = lazy_re.compile(rb"(?:\d ?=== ?\w+|=== ?\d+) ?(?:\?|\) return)\Z")
_PUBLIC_PATH = lazy_re.compile(rb"""\.p ?= ?["'`]((?:[^"'`\s]{0,300}/)?)["'`]""")
# An automatic public path is the script's own folder, or the one above it that a string nearby leads to.
_AUTOMATIC = b"Automatic publicPath"
_UPWARDS = lazy_re.compile(rb"""["'`]((?:\.\./){1,20})["'`]""")
_FOLDER_OF_SCRIPTS = lazy_re.compile(r"(?<=/)(?:js|scripts?)/$")

# webpack's runtime joins a chunk's name from its id and from tables: "js/" + ({7: "about"}[e] || e) + "." + ...
_STRING = rb"""["'`][^"'`$\\\n]{0,200}+["'`]"""
_NAME = rb"[\w$]{1,200}+"
_ID = rb"(?:%b|%b)" % (_STRING, _NAME)
_TABLE = rb"\{%b\s*+\}" % many(rb"\s*+%b: ?%b,?" % (_ID, _ID))
_TERM = (
    rb"(?P<text>%b)" % _STRING
    + rb"|\({0,2}(?P<table>%b)\)?\[%b\](?P<or_id> ?\|\| ?%b)?\)?" % (_TABLE, _NAME, _NAME)
    + rb"|\((?P<left>%b) ?=== ?(?P<right>%b) ?\? ?(?P<named>%b) ?: ?%b\)" % (_ID, _ID, _STRING, _NAME)
    + rb"|%b(?![.(\[])" % _NAME
)
_ANY_TERM = rb"(?:%b)" % re.sub(rb"\?P<\w+>", b"?:", _TERM)
_TERMS = lazy_re.compile(_TERM)
_SUM = lazy_re.compile(
    rb"(?:=> \(|=>?|:|return) ?(?:%b\.p ?\+ ?)?(%b ?\+ ?%b%b|`[^`]{0,100000}+`)"
    % (_NAME, _ANY_TERM, _ANY_TERM, many(rb" ?\+ ?%b" % _ANY_TERM))
)
_SUBSTITUTION = lazy_re.compile(rb"\$\{(%b)\}" % _ANY_TERM)
_ENDS_AS_CHUNK = lazy_re.compile(rb"""\.(m?js|css)["'`?]""")
_NAMES_CHUNKS = lazy_re.compile(rb"\.(?:u|miniCssF) ?=|\.p ?\+")
# A runtime that loads modules, or whose messages are stripped, is known only by how it names its chunks.
_OF_RUNTIME = rb"""\.u ?= ?(?:function ?)?\(?[\w$]{1,20}+\)? ?(?:=>|\{)|\}\[[\w$]{1,20}+\] ?\+ ?["']\."""
_BUILD_HASH = lazy_re.compile(rb"""\.h ?= ?(?:\(\) ?=> ?\(?|function ?\(\) ?\{ ?return ?)(["'`]\w{1,64}+["'`])""")
_CALL_FOR_HASH = lazy_re.compile(rb"(?<![\w$])%b\.h\(\)" % _NAME)
_ENTRY = lazy_re.compile(rb"(%b): ?(%b)" % (_ID, _ID))
_LOADED = lazy_re.compile(rb"\.[eu]\((?:/\*[^*]{0,200}+\*/ ?)?(\d[\de]{0,9}+|%b)\)" % _STRING)
_FLAGS = lazy_re.compile(rb"\{%b: ?1%b\}" % (_ID, many(rb", ?%b: ?1" % _ID)))
_MAX_TERMS = 12
_MAX_SUMS = 8  # A runtime has two or three, and each may cost a search of the whole script.


class Bundle:
    """Gathers the names of chunks from a script, which may prove not to be a bundle.

    `scripts` are its own URL or, if it is inline, the sources of its page's scripts.
    """

    def __init__(self, code: bytes, scripts: Sequence[str], page: str) -> None:
        self._code, self._sources, self._page = code, scripts, page
        self._listed: dict[str, None] = {}
        self._public: dict[str, None] = {}  # These follow webpack's public path.

    @functools.cached_property
    def _scripts(self) -> list[str]:
        return [url for source in self._sources if (url := urls.resolve(source, self._page))]

    @functools.cached_property
    def _is_marked(self) -> bool:
        return any(mark in self._code for mark in _MARKS)

    @functools.cached_property
    def _is_of_vite(self) -> bool:
        return b"__vite" in self._code or _OF_VITE.search(self._code) is not None

    def takes(self, text: str, before: bytes) -> bool:
        """Tell whether the string is the bundler's name for a file or a module, and so is no path for the page."""
        if before.endswith((b".p+", b".p +")):
            if guesses.is_file(text) and guesses.is_likely(text, expected=True):
                self._public[text] = None
            return True
        if before.endswith((b"source:", b"destination:")) and b"__BUILD_MANIFEST" in self._code[:100]:
            return True  # These are the patterns of Next.js's rewrites.
        if text in _ENDINGS or text == _NEWEST_OF_NUXT:
            return True
        if not (".js" in text or ".mjs" in text or ".css" in text) or not _CHUNK.fullmatch(text):
            return False
        if before.endswith((b"[", b",")) and self._is_of_vite and self._scripts:
            self._listed[text] = None
        elif not self._is_marked:
            return False
        elif _CHOSEN_BY_ID.search(before):
            self._public[text] = None
        elif self._root_of(text):
            self._listed[text] = None
        else:
            return not before.endswith(b"(") and ".css" not in text
        return True

    def references(self, clock: CpuClock) -> Iterator[tuple[str, str, str]]:
        """Yield each file that was taken, and each chunk that the runtime can name, with its hop and its base."""
        if self._listed:
            shared = next(filter(None, map(self._root_of, self._listed)), self._scripts[0])
            for name in self._listed:
                # Next.js has brackets in the names of routes, and escapes them.
                escaped = name.replace("[", "%5B").replace("]", "%5D")
                yield escaped, EMBED, self._scripts[0] if name.startswith(".") else shared
        if b"Loading chunk " in self._code or b"importScripts" in self._code or pcre.has_match(_OF_RUNTIME, self._code):
            self._public.update(dict.fromkeys(_computed_names(self._code, clock)))
        for name in self._public:
            clock.tick()
            if root := self._root_of(name):
                yield name, EMBED, root
            elif self._public_path:
                hop, base = self._public_path
                yield name, hop, base

    def _root_of(self, name: str) -> str | None:
        """Return /site/ for "assets/a.css", if a script is in /site/assets/. Bundlers keep their files together."""
        first, slash, _ = name.partition("/")
        for script in self._scripts if slash else ():
            folder = _folder(script)
            if (place := folder.rfind(f"/{first}/", len("https://"))) > 0:
                return folder[: place + 1]
        return None

    @functools.cached_property
    def _public_path(self) -> tuple[str, str] | None:
        """The hop and the base. A site may set another path as it runs, so a stated one gives only guesses."""
        if stated := _PUBLIC_PATH.search(self._code):
            return GUESS, urls.resolve(stated[1].decode(errors="replace") or "./", self._page) or self._page
        if not self._scripts:
            return None
        script = self._scripts[0]
        if (place := self._code.find(_AUTOMATIC)) < 0:
            return GUESS, _FOLDER_OF_SCRIPTS.sub("", _folder(script))
        upwards = _UPWARDS.search(self._code, max(0, place - 1200), place + 500)
        return EMBED, (upwards and urls.resolve(upwards[1].decode(), script)) or script


def _folder(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[0] + "/"


def _computed_names(code: bytes, clock: CpuClock) -> Iterator[str]:
    """Work out the names that webpack's runtime would join, for every chunk that it knows."""
    if stated := _BUILD_HASH.search(code):
        code = _CALL_FOR_HASH.sub(stated[1], code)
    for terms, is_css in islice(_sums(code, clock), _MAX_SUMS):
        tables = [_table(term) for term in terms]
        if complete := [
            table for term, table in zip(terms, tables, strict=True) if table and not term["or_id"] and term["table"]
        ]:
            ids = list(complete[-1])
        else:
            ids = list(dict.fromkeys(map(_value, _LOADED.findall(code))))
        if is_css:
            # The tables may list every chunk, and an object of flags then says which of them have a style sheet.
            flags = (_entries(found[0]) for found in _FLAGS.finditer(code))
            known = set(ids)
            ids = next((list(flagged) for flagged in flags if known.issuperset(flagged)), ids if complete else [])
        for chunk in ids:
            clock.tick()
            pairs = zip(terms, tables, strict=True)
            yield "".join(_value(term["text"]) if term["text"] else table.get(chunk, chunk) for term, table in pairs)


def _sums(code: bytes, clock: CpuClock) -> Iterator[tuple[list[re.Match[bytes]], bool]]:
    """Yield the terms of each expression that joins a chunk's name, and whether that is a style sheet's."""
    for found in _SUM.finditer(code):
        clock.tick()
        written = found[1]
        if written.startswith(b"`") and b"${" in written:
            written = b'"%b"' % _SUBSTITUTION.sub(rb'"+\1+"', written[1:-1])
        if b"${" in written or not (ending := _ENDS_AS_CHUNK.search(written)):
            continue
        terms = list(islice(_TERMS.finditer(written), _MAX_TERMS + 1))
        is_placed = _NAMES_CHUNKS.search(code, max(0, found.start() - 30), found.start(1))
        if 1 < len(terms) <= _MAX_TERMS and (is_placed or any(term["table"] for term in terms)):
            yield terms, ending[1] == b"css"


def _table(term: re.Match[bytes]) -> dict[str, str]:
    if term["named"]:  # A table of one entry is written as a comparison, either way round.
        return dict.fromkeys((_value(term["left"]), _value(term["right"])), _value(term["named"]))
    return _entries(term["table"] or b"")


def _entries(table: bytes) -> dict[str, str]:
    return {_value(key): _value(value) for key, value in _ENTRY.findall(table) if key != b"__proto__"}


def _value(written: bytes) -> str:
    if thousands := re.fullmatch(rb"(\d+)e(\d)", written):  # Minifiers write 3000 as 3e3.
        written = thousands[1] + b"0" * int(thousands[2])
    return written.strip(b"\"'`").decode(errors="replace")

"""Reads a page's markup into texts, links and pictures, and sets its adverts aside."""

from __future__ import annotations

import re
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import adverts
from harvester.extract.content.adverts import Leads, Suspicion
from harvester.extract.content.elements import Elements, Item
from harvester.extract.content.outline import APART, CLOCK, COUNTER, MARKS, SMALL, Outline, Setting, Text
from harvester.extract.content.prose import unescaped
from harvester.extract.content.vocabulary import layout
from harvester.extract.markup import tags

_RAW_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"iframe")}
_INLINE = frozenset(b"a abbr b cite code del em font i mark q s small span strike strong sub sup time u".split())
_EMPTY = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_STRUCK = (b"del", b"s", b"strike")
_CELLS = (b"td", b"th")
_EMBEDDING = frozenset(b"audio embed frame iframe img object source video".split())
_NAMED = lazy_re.compile(
    rb"""(?:class|id|role)\s*=\s*["']?[^"'=>]{0,200}?(?<![a-z])"""
    rb"(?:(?P<clock>%b)|(?P<footer>%b)|(?P<header>%b)|(?P<counter>%b)|%b)(?![a-z])"
    % (layout.CLOCK_NAMES, layout.FOOTER_NAMES, layout.HEADER_NAMES, layout.COUNTER_NAMES, layout.FOOTER_COUNTER_NAMES),
    re.IGNORECASE,
)
# A picture that is loaded late has only a stand-in as its src.
_SOURCES = (b"data-src", b"data-lazy-src", b"data-original", b"src", b"data", b"data-srcset", b"srcset")
_BACKGROUND = lazy_re.compile(rb"""background[^;(]{0,100}url\((?:["' ]|&quot;|&#0?39;){0,3}([^"')]{1,2000})""")
_DIGIT_PICTURE = lazy_re.compile(r"(?<!\d)\d\.(?:gif|png)$")
_BETWEEN_LINKS = (b"", b",", b"|", b"/", "·".encode(), b"&middot;", b"&nbsp;")
_LONGEST_CAPTION = 60


class Link(NamedTuple):
    reference: str


class Picture(NamedTuple):
    """A frame, a video or a sound counts as a picture too."""

    source: str
    description: str


Piece = bytes | Text | Link | Picture | None  # None ends a block, and bytes are spaces and the like.


class Page(NamedTuple):
    pieces: list[tuple[Piece, Item | None]]
    adverts: set[str]  # These are the addresses, as written, that only its adverts show or lead to.


def read(markup: bytes, url: str, by_row: bool) -> Page:
    """Read a page in UTF-8. With `by_row`, a cell does not end a block."""
    return _Reader(url, by_row).read(markup.translate(None, MARKS.encode()))


def plain(markup: bytes) -> str:
    return " ".join(unescaped(markup.decode(errors="backslashreplace")).split())


def _attributes(markup: bytes) -> dict[bytes, bytes]:
    return {name.lower(): value.strip(b"\"'") for name, value in reversed(tags.ATTRIBUTE.findall(markup))}


def _addresses(pieces: list[Piece]) -> set[str]:
    return {piece[0] for piece in pieces if isinstance(piece, Link | Picture)}


class _Reader:
    def __init__(self, url: str, by_row: bool) -> None:
        self._url, self._by_row = url, by_row
        self._outline, self._elements = Outline(), Elements()
        self._pieces: list[Piece] = []
        self._adverts = set[str]()
        self._mark = ""  # This is for the next text.
        self._last_text = b""  # This is empty at the start of a block.

    def read(self, markup: bytes) -> Page:
        position, follows_link, outline = 0, False, self._outline
        while token := tags.TOKEN.search(markup, position):
            between = markup[position : token.start()]
            closes, name, rest, position = token[1], (token[2] or b"").lower(), token[3], token.end()
            if follows_link and name == b"a" and between.strip() in _BETWEEN_LINKS and not outline.depths[b"table"]:
                self._pieces.append(None)  # Links in a row are a list, whose order does not count.
            elif between:
                self._add_text(between)
            follows_link = bool(closes) and name == b"a"
            if not name:
                continue
            self._pass(name, bool(closes))
            if closes:
                continue
            if name == b"table":
                outline.note_table(markup, position)
            if name in _RAW_ENDS and (end := _RAW_ENDS[name].search(markup, position)):
                position = end.start()
            if name not in _RAW_ENDS or name in _EMBEDDING:
                self._open(name, rest or b"")
        self._add_text(markup[position:])
        self._elements.close(b"p", len(self._pieces))
        return self._page()

    def _page(self) -> Page:
        left_out = set[int]()
        for span, is_advert, _ in self._elements.left_out():
            left_out.update(span)
            self._adverts |= _addresses(self._pieces[span.start : span.stop] if is_advert else [])
        items = {at: item for span, item in self._elements.items for at in span}
        kept = [(piece, items.get(at)) for at, piece in enumerate(self._pieces) if at not in left_out]
        return Page(kept, self._adverts - _addresses([piece for piece, _ in kept]))

    def _add_text(self, text: bytes) -> None:
        if not (size := len(text.strip())):
            self._pieces.append(text)
            return
        self._elements.add_text(size, plain(text) if size < _LONGEST_CAPTION else "", self._outline.in_heading)
        self._pieces.append(self._outline.placed(self._mark.encode() + text))
        self._mark, self._last_text = "", text.strip()

    def _pass(self, name: bytes, closes: bool) -> None:
        """End whatever this tag ends. A paragraph or an item needs no end tag."""
        if name in _STRUCK:
            self._pieces.append(b"~~")
        if name not in _INLINE and name not in _EMPTY and self._elements.is_innermost(b"p"):
            self._elements.close(b"p", len(self._pieces))
        if closes or (name == b"li" and self._elements.is_innermost(name)):
            self._elements.close(name, len(self._pieces))
        self._outline.pass_tag(name, closes)
        if name == b"a":
            self._elements.link = None
        if closes:
            is_item = self._outline.margin and name in (b"a", b"span") and not self._last_text.endswith(b":")
            self._mark = APART if is_item else ""
        if name not in _INLINE:
            is_cell = self._by_row and name in _CELLS
            self._pieces.append((b"" if closes else b" | ") if is_cell else None)
            self._mark, self._last_text = self._mark.strip(APART), b""

    def _open(self, name: bytes, attributes: bytes) -> None:
        suspicion = adverts.suspicion(attributes) if attributes else Suspicion.NONE
        if name not in _EMPTY:
            self._elements.open(name, suspicion, len(self._pieces))
            self._note_name(name, attributes)
        is_advert = name in _EMPTY and suspicion >= Suspicion.NAMED
        if name == b"a":
            self._add_link(plain(_attributes(attributes).get(b"href", b"")))
        elif name in _EMBEDDING:
            self._add_embedded(name, _attributes(attributes), is_advert)
        if background := _BACKGROUND.search(attributes):
            self._add_picture(Picture(plain(background[1]), ""), is_advert)

    def _note_name(self, name: bytes, attributes: bytes) -> None:
        named = _NAMED.search(attributes) if attributes else None
        kind = named and named.lastgroup
        if name == b"footer" or kind == "footer":
            self._outline.note_margin(name, Setting.FOOTER)
        elif name in (b"header", b"nav") or kind == "header":
            self._outline.note_margin(name, Setting.HEADER)
        elif kind == "clock":
            self._mark = CLOCK
        elif kind == "counter" or (named and self._outline.in_footer):
            self._mark = COUNTER
        elif name == b"small" and not self._last_text.endswith(b":"):
            self._mark = SMALL

    def _add_link(self, reference: str) -> None:
        if not reference or (reference[0] == "#" and reference[1:2] not in ("/", "!")):
            return
        leads = adverts.where_to(reference, self._url)
        self._elements.add_link(reference, leads, len(self._pieces))
        if leads == Leads.TO_ADVERTISER:
            self._adverts.add(reference)
        else:
            self._pieces.append(Link(reference))

    def _add_embedded(self, name: bytes, attributes: dict[bytes, bytes], is_advert: bool) -> None:
        key = next((key for key in _SOURCES if attributes.get(key)), b"src")
        source = plain(attributes.get(key, b""))
        source = source.partition(" ")[0] if key.endswith(b"srcset") else source
        is_unseen = {attributes.get(b"width"), attributes.get(b"height")} <= {
            b"0",
            b"1",
        }  # It is there to count visits.
        if name == b"iframe" and not (is_unseen or adverts.is_player(source)):
            self._elements.add_sign()
        is_digit = self._mark == COUNTER and _DIGIT_PICTURE.search(source) is not None
        self._add_picture(Picture(source, plain(attributes.get(b"alt", b""))), is_advert or is_unseen or is_digit)

    def _add_picture(self, picture: Picture, is_noise: bool) -> None:
        if is_noise:
            self._adverts.add(picture.source)
        elif self._elements.link == Leads.TO_ADVERTISER or adverts.is_served(picture.source, self._url):
            self._adverts.add(picture.source)
            self._elements.add_sign()
        elif picture.source and not picture.source.startswith(("about:", "blob:")):
            self._elements.add_picture()
            self._pieces.append(picture)
        else:
            self._pieces.append(picture._replace(source=""))

"""Divides a page into passages, without its scripts, its adverts and its boxes of other stories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import adverts
from harvester.extract.content.adverts import Holdings, Leads, Suspicion
from harvester.extract.content.outline import BOXES, HEADINGS, LISTS, Element, Outline, Position, Setting, Text
from harvester.extract.content.prose import unescaped
from harvester.extract.markup import tags

MAX_BYTES = 1_000_000
HEADING_CHARS = 200  # Every block under a heading carries this much of it.

# These marks stand before the text of an element that is named as a clock or a counter, and before small print.
CLOCK, COUNTER, SMALL = "\x01", "\x02", "\x03"
APART = "\x04"  # This stands between the items of a header or a footer.
_MARKS = CLOCK + COUNTER + SMALL + APART
WITHOUT_MARKS = str.maketrans("", "", _MARKS)

_RAW_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"iframe")}
_INLINE = frozenset(b"a abbr b cite code del em font i mark q s small span strike strong sub sup time u".split())
_EMPTY = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_STRUCK = (b"del", b"s", b"strike")
_CELLS = (b"td", b"th")
_EMBEDDING = frozenset(b"audio embed frame iframe img object source video".split())
_NEVER_ADVERTS = (b"html", b"body", b"main", b"h1")  # Nor is an element that has one of these in it.
_MOST_HOUSE_ADVERTS = 3  # A page with more "ads" that lead to its own site's pages is one of classifieds.
_MARKED = lazy_re.compile(
    rb"""(?:class|id|role)\s*=\s*["']?[^"'=>]{0,200}?(?<![a-z])"""
    rb"(?:(?P<clock>(?<!fa-)(?<!bi-)(?<!icon-)clock|timestamp|now|today|(?:last)?updated|lastmod|generated"
    rb"|(?:current|server|local)[_-]?(?:date|time)+)"
    rb"|(?<![_-])(?:(?:site|page|main|global)[_-]{0,2})?"
    rb"(?:(?P<footer>footer|contentinfo|colophon|debug|top[_-]?bar)|(?P<header>header|masthead|navbar))"
    rb"|(?:page)?views|hits|visit(?:or)?s|(?:view|hit|visit|visitor)s?[_-]?count(?:er)?|(?<![_-])counter)"
    rb"(?![a-z]|-(?:field|row|element))",
    re.IGNORECASE,
)
# A picture that is loaded late has only a stand-in as its src.
_SOURCES = (b"data-src", b"data-lazy-src", b"data-original", b"src", b"data", b"data-srcset", b"srcset")
_BACKGROUND = lazy_re.compile(rb"""background[^;(]{0,100}url\((?:["' ]|&quot;|&#0?39;){0,3}([^"')]{1,2000})""")
_BETWEEN_LINKS = (b"", b",", b"|", b"/", "·".encode(), b"&middot;", b"&nbsp;")
_UNFINISHED = lazy_re.compile(r"(?::|\b(?:is|on|at|by|er|den|am|ist))$")
_FIELD_OF_EVENT = lazy_re.compile(r"(?:date|when|where|place|venue|location|dato|sted|datum|ort|日付|場所) ?:", re.I)


class Block(NamedTuple):
    """A paragraph, a heading, a cell or a row, which may have the marks above in its text, or else a picture."""

    text: str
    links: tuple[str, ...] = ()
    is_picture: bool = False  # Its text is then its address. A frame, a video or a sound counts as one too.
    setting: Setting = Setting.BODY
    position: Position = Position()
    lead: str = ""  # This is the end of the block before, if that may be its label or the start of its sentence.


class _Link(NamedTuple):
    reference: str


_Piece = bytes | Text | _Link | Block | None  # None ends a block, and bytes are spaces and the like.


@dataclass
class _Suspect:
    """An element that may be an advert, and how much had been read before it began."""

    suspicion: Suspicion
    pieces: int
    texts: int
    held: tuple[int, ...]


def blocks(markup: bytes, url: str = "", by_row: bool = False) -> list[Block]:
    """Return the blocks of a page in UTF-8. With `by_row`, a table's row is one block."""
    found = [*_joined(_Reader(url, by_row).pieces_of(markup.translate(None, _MARKS.encode())), by_row)]
    # What stands next to an event's date or place is likely to be its time.
    near = {at + step for at, block in enumerate(found) if _FIELD_OF_EVENT.match(block.text) for step in (-1, 1)}
    return [
        block._replace(setting=Setting.DATA) if at in near and block.setting == Setting.BODY else block
        for at, block in enumerate(found)
    ]


def _joined(pieces: list[_Piece], by_row: bool) -> Iterator[Block]:
    words, links, previous, was_linked = list[bytes](), list[str](), "", False
    first: Text | None = None
    for piece in (*pieces, None):
        if isinstance(piece, bytes):
            words.append(piece)
        elif isinstance(piece, Text):
            words.append(piece.markup)
            first = first or piece
        elif isinstance(piece, _Link):
            links.append(piece.reference)
        elif piece:
            yield piece
        elif words or links:
            if first and (text := _text(b"".join(words)).strip("| " if by_row else "")):
                position = Position(first.heading.text if first.heading else "", first.number)
                is_label = first.setting == Setting.DATA and len(previous) < 30 and not was_linked
                is_led = is_label or _UNFINISHED.search(previous[-10:])
                yield Block(text, tuple(links), False, first.setting, position, previous[-60:] if is_led else "")
                if first.heading:
                    first.heading.text = first.heading.text or text.translate(WITHOUT_MARKS)[:HEADING_CHARS]
                previous, was_linked = text, bool(links)
            elif links:
                yield Block("", tuple(links))
            words, links, first = [], [], None


def _text(markup: bytes) -> str:
    return " ".join(unescaped(markup.decode(errors="backslashreplace")).split())


def _attributes(markup: bytes) -> dict[bytes, bytes]:
    return {name.lower(): value.strip(b"\"'") for name, value in reversed(tags.ATTRIBUTE.findall(markup))}


class _Reader:
    """Builds no tree, since that of a deeply nested page would take minutes."""

    def __init__(self, url: str, by_row: bool) -> None:
        self._url, self._by_row = url, by_row
        self._outline = Outline()
        self._pieces: list[_Piece] = []
        self._held = dict.fromkeys(Holdings._fields, 0)
        self._are_linked: list[bool] = []  # Each text so far has an entry, unless it is a box's title.
        self._link: Leads | None = None
        self._suspects: dict[Element, _Suspect] = {}
        self._box: _Suspect | None = None  # This has begun, and has no text yet.
        self._dropped: list[tuple[range, bool]] = []  # These are adverts' pieces, and whether each may be a classified.
        self._mark = ""  # This is for the next text.
        self._last_text = b""  # This is empty at the start of a block.

    def pieces_of(self, markup: bytes) -> list[_Piece]:
        position, follows_link, outline = 0, False, self._outline
        while token := tags.TOKEN.search(markup, position):
            between = markup[position : token.start()]
            closes, name, rest, position = token[1], (token[2] or b"").lower(), token[3], token.end()
            if follows_link and name == b"a" and between.strip() in _BETWEEN_LINKS and not outline.depths[b"table"]:
                self._pieces.append(None)  # Links in a row are a list, whose order does not count.
            elif between:
                self._add(between)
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
        self._add(markup[position:])
        are_classifieds = sum(may_be for _, may_be in self._dropped) > _MOST_HOUSE_ADVERTS
        left_out = {at for span, may_be in self._dropped if not (may_be and are_classifieds) for at in span}
        return [piece for at, piece in enumerate(self._pieces) if at not in left_out]

    def _add(self, text: bytes) -> None:
        if not (size := len(text.strip())):
            self._pieces.append(text)
            return
        words = _text(text) if size < 60 and self._suspects else ""
        is_label, is_title = adverts.LABEL.fullmatch(words), adverts.STORIES_HEADING.fullmatch(words)
        if self._box and (is_label or is_title):
            self._box.suspicion = max(self._box.suspicion, Suspicion.LABELLED if is_label else Suspicion.STORIES)
        if self._link or not (is_title or self._outline.in_heading):
            self._are_linked.append(self._link is not None)
            self._held["unlinked"] += self._link is None
        self._held["size"] += size
        self._held["signs"] += bool(is_label)
        self._held["own"] += self._link in (None, Leads.HOME)
        self._pieces.append(self._outline.placed(self._mark.encode() + text))
        self._mark, self._box, self._last_text = "", None, text.strip()

    def _pass(self, name: bytes, closes: bool) -> None:
        if name in _STRUCK:
            self._pieces.append(b"~~")
        if name in _NEVER_ADVERTS:
            self._suspects.clear()
            self._box = None
        else:
            # A paragraph or an item needs no end tag.
            ends_item = name == b"li" or (closes and name in LISTS)
            for ended, has_ended in (
                (b"p", name not in _INLINE and name not in _EMPTY),
                (b"li", ends_item),
                (name, closes),
            ):
                if has_ended:
                    self._judge((ended, self._outline.depths[ended]))
        self._outline.pass_tag(name, closes)
        if name == b"a":
            self._link = None
        if closes:
            is_item = self._outline.margin and name in (b"a", b"span") and not self._last_text.endswith(b":")
            self._mark, self._box = APART if is_item else "", None
        if name not in _INLINE:
            is_cell = self._by_row and name in _CELLS
            self._pieces.append((b"" if closes else b" | ") if is_cell else None)
            self._mark, self._last_text = self._mark.strip(APART), b""

    def _judge(self, element: Element) -> None:
        """An advert is dropped only at its end, since the class of a whole column or page may speak of adverts too."""
        if not (suspect := self._suspects.get(element)):
            return
        while self._suspects.popitem()[1] is not suspect:  # These were left open inside it.
            pass
        if not suspect.suspicion:
            return
        held = Holdings(*(now - before for now, before in zip(self._held.values(), suspect.held, strict=True)))
        if adverts.is_advert(suspect.suspicion, held, any(self._are_linked[suspect.texts : suspect.texts + 1])):
            while self._dropped and self._dropped[-1][0].start >= suspect.pieces:
                self._dropped.pop()
            may_be_classified = suspect.suspicion == Suspicion.NAMED and held.links_home > 0 and not held.signs
            self._dropped.append((range(suspect.pieces, len(self._pieces)), may_be_classified))
            self._held = dict(zip(Holdings._fields, suspect.held, strict=True))
            del self._are_linked[suspect.texts :]

    def _open(self, name: bytes, attributes: bytes) -> None:
        if name in _NEVER_ADVERTS:
            return
        suspicion = adverts.suspicion(attributes) if attributes else Suspicion.NONE
        if name in _EMPTY:
            if suspicion >= Suspicion.NAMED:
                return
        elif suspicion or name in BOXES:
            suspect = _Suspect(suspicion, len(self._pieces), len(self._are_linked), tuple(self._held.values()))
            self._suspects[name, self._outline.depths[name]] = self._box = suspect
        self._held["headings"] += name in HEADINGS
        self._note_name(name, attributes)
        if name == b"a":
            self._add_link(_text(_attributes(attributes).get(b"href", b"")))
        elif name in _EMBEDDING:
            self._add_embedded(name, _attributes(attributes))
        if background := _BACKGROUND.search(attributes):
            self._add_picture(_text(background[1]))

    def _note_name(self, name: bytes, attributes: bytes) -> None:
        marked = _MARKED.search(attributes) if attributes and name not in _EMPTY else None
        if name == b"footer" or (marked and marked["footer"]):
            self._outline.note_margin(name, Setting.FOOTER)
        elif name in (b"header", b"nav") or (marked and marked["header"]):
            self._outline.note_margin(name, Setting.HEADER)
        elif marked:
            self._mark = CLOCK if marked["clock"] else COUNTER
        elif name == b"small" and not self._last_text.endswith(b":"):
            self._mark = SMALL

    def _add_link(self, reference: str) -> None:
        if not reference or (reference[0] == "#" and reference[1:2] not in ("/", "!")):
            return
        self._link = adverts.where_to(reference, self._url)
        self._held["links_home" if self._link == Leads.HOME else "links_away"] += 1
        if self._link == Leads.TO_ADVERTISER:
            self._held["signs"] += 1
        else:
            self._pieces.append(_Link(reference))

    def _add_embedded(self, name: bytes, attributes: dict[bytes, bytes]) -> None:
        if {attributes.get(b"width"), attributes.get(b"height")} <= {b"0", b"1"}:
            return  # What no reader can see is there to count visits.
        key = next((key for key in _SOURCES if attributes.get(key)), b"src")
        source = _text(attributes.get(key, b""))
        self._held["signs"] += name == b"iframe" and not adverts.is_player(source)
        self._add_picture(source.partition(" ")[0] if key.endswith(b"srcset") else source, attributes.get(b"alt", b""))

    def _add_picture(self, source: str, description: bytes = b"") -> None:
        if self._link == Leads.TO_ADVERTISER or adverts.is_served(source, self._url):
            self._held["signs"] += 1
            return
        if source and not source.startswith(("about:", "blob:")):
            self._held["own"] += self._link != Leads.AWAY
            self._pieces.append(Block(source, is_picture=True))
        if words := _text(description):
            self._pieces.append(Block(words))

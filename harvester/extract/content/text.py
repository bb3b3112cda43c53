"""Divides a page into passages, without its scripts, its adverts and its boxes of other stories."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content.prose import unescaped
from harvester.extract.markup import tags

MAX_BYTES = 1_000_000

# These marks stand before the text of an element that is named as a clock or a counter, and before any in a footer.
CLOCK, COUNTER, FOOTER = "\x01", "\x02", "\x03"
ROW = "\x04"  # This ends a row of a table that has several, and so holds data rather than a page's layout.
_MARKS = CLOCK + COUNTER + FOOTER + ROW
WITHOUT_MARKS = str.maketrans("", "", _MARKS)

_RAW_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"iframe")}
_INLINE = frozenset(b"a abbr b cite code em font i mark q s small span strong sub sup time u".split())
_EMPTY = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_CELLS = (b"td", b"th")
_ROW_OR_TABLE = lazy_re.compile(rb"<(/?table|tr)[\s>]", re.IGNORECASE)
_EMBEDDING = frozenset(b"audio embed frame iframe img source video".split())
_BOXES = (b"aside", b"div", b"nav", b"section")
_NEVER_ADVERTS = (b"html", b"body", b"main", b"h1")  # Nor is an element that has one of these in it.
_MAX_ADVERT_TEXT_BYTES = 2000
_NAMED = r"""(?:class|id|rel|aria-label)\s*=\s*["']?[^"'=>]{0,200}?(?<![a-z])"""
_ADVERT = lazy_re.compile(
    rf"{_NAMED}(?<!has-)(?<!no-)(?<!with-)(?:ads?(?!-hoc|-free)|ad(?:box|slot|unit)|advert\w*|adsbygoogle|annonce\w*"
    r"|anzeigen?|(?<!alert-)(?<!notice-)banners?|promo|publici[dt]\w*|reklame?\w*|sponsor\w*|werbung|outbrain|taboola"
    r"|relate(?:d|ret|rede)(?![_-]+(?:doc|file|download))|recommended|trending|most[_-]?(?:read|viewed|popular))"
    r"(?![a-z])|\sdata-ad(?![a-z])"
    r"""|(?:class|id)\s*=\s*["']?[^"'=>]{0,200}?(?-i:[a-z]Ad(?:s|vert)?(?![a-z]|Hoc|Free))""".encode(),
    re.IGNORECASE,
)
_ADVERT_HEADING = lazy_re.compile(
    r"(?:advertisement|sponsored|related(?: articles| stories| posts| news)?|most (?:read|viewed|popular)"
    r"|trending(?: now)?"
    r"|you (?:may|might) also like|recommended for you|annonce|læs også"
    r"|mest læste?|relaterede artikler|anzeige|werbung"
    r"|meistgelesen|ähnliche (?:artikel|beiträge)|mehr zum thema"
    r"|広告|関連記事|人気記事|おすすめ記事|إعلان ممول|الأكثر قراءة"
    r"|(?:مقالات|أخبار|مواضيع) ذات صلة|اقرأ أيض\w\W?\w?)\W*",
    re.IGNORECASE,
)
_ADVERT_SOURCE = lazy_re.compile(
    rb"(?:^|/)(?:ads?|adserver|adverts?|banners|counter|digits)[/.]|\.(?:adform|doubleclick|googlesyndication)\.",
    re.IGNORECASE,
)
_MARKED = lazy_re.compile(
    rf"{_NAMED}(?:(?P<clock>(?<!fa-)(?<!bi-)(?<!icon-)clock|timestamp|now|today|(?:last)?updated|lastmod|generated"
    r"|(?:current|server|local)[_-]?(?:date|time)+)|(?P<footer>footer|top[_-]?bar)"
    r"|(?:page)?views|hits|visit(?:or)?s|(?:view|hit|visit|visitor)s?[_-]?count(?:er)?|(?<![_-])counter)"
    r"(?![a-z]|-(?:field|row|element))".encode(),
    re.IGNORECASE,
)
# A picture that is loaded late has only a stand-in as its src.
_SOURCES = [
    lazy_re.compile(rb"""\s%b\s*=\s*["']?([^\s"'?>]{1,500})""" % name, re.IGNORECASE) for name in (b"data-src", b"src")
]
_HREF = lazy_re.compile(rb"""\shref\s*=\s*["']?([^\s"'#>]{1,2000})""", re.IGNORECASE)
_BETWEEN_LINKS = (b"", b",", b"|", b"/", "·".encode(), b"&middot;", b"&nbsp;")


class Block(NamedTuple):
    """A paragraph, a heading, a cell or a row, which may have the marks above in its text, or else a picture."""

    text: str
    links: tuple[str, ...] = ()
    is_picture: bool = False  # Its text is then its address. A frame, a video or a sound counts as one too.


class _Link(NamedTuple):
    reference: bytes


class _Picture(NamedTuple):
    source: bytes


_Piece = bytes | _Link | _Picture | None  # None ends a block.


class _Start(NamedTuple):
    """How much had been read before an element began."""

    pieces: int
    size: int


def blocks(markup: bytes, by_row: bool = False) -> Iterator[Block]:
    """Yield the blocks of a page in UTF-8. With `by_row`, a table's row is one block."""
    words, links = list[bytes](), list[str]()
    for piece in (*_Reader(by_row).pieces_of(markup.translate(None, _MARKS.encode())), None):
        if isinstance(piece, bytes):
            words.append(piece)
        elif isinstance(piece, _Link):
            links.append(_text(piece.reference))
        elif piece:
            yield Block(_text(piece.source), is_picture=True)
        elif words or links:
            joined = b"".join(words)
            if (text := _text(joined.replace(ROW.encode(), b"")).strip("| " if by_row else "")) or links:
                yield Block(text + ROW if text and ROW.encode() in joined else text, tuple(links))
            words, links = [], []


def _text(markup: bytes) -> str:
    return " ".join(unescaped(markup.decode(errors="backslashreplace")).split())


class _Reader:
    """Builds no tree, since that of a deeply nested page would take minutes."""

    def __init__(self, by_row: bool) -> None:
        self._by_row = by_row
        self._pieces: list[_Piece] = []
        self._size = 0
        self._depths = Counter[bytes]()  # An open element is known by its name, and by how many open ones have it.
        self._adverts: dict[tuple[bytes, int], _Start] = {}
        self._box: tuple[tuple[bytes, int], _Start] | None = None  # This has begun, and has no text yet.
        self._footer: tuple[bytes, int] | None = None
        self._data_tables = set[int]()  # These are the depths of the open tables that have several rows.
        self._mark = ""  # This is for the next text.

    def pieces_of(self, markup: bytes) -> list[_Piece]:
        position, follows_link = 0, False
        while token := tags.TOKEN.search(markup, position):
            between = markup[position : token.start()]
            closes, name, rest, position = token[1], (token[2] or b"").lower(), token[3], token.end()
            if follows_link and name == b"a" and between.strip() in _BETWEEN_LINKS and self._depths[b"table"] <= 0:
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
                self._note_table(markup, position)
            if name in _RAW_ENDS and (end := _RAW_ENDS[name].search(markup, position)):
                position = end.start()
            if name not in _RAW_ENDS or name in _EMBEDDING:
                self._open(name, rest or b"")
        self._add(markup[position:])
        return self._pieces

    def _note_table(self, markup: bytes, position: int) -> None:
        following = itertools.islice(_ROW_OR_TABLE.finditer(markup, position), 2)
        if [tag[1].lower() for tag in following] == [b"tr", b"tr"]:
            self._data_tables.add(self._depths[b"table"])
        else:
            self._data_tables.discard(self._depths[b"table"])

    def _add(self, text: bytes) -> None:
        if size := len(text.strip()):
            if self._box and size < 60 and _ADVERT_HEADING.fullmatch(_text(text)):
                self._adverts.setdefault(*self._box)
            text = ((FOOTER if self._footer else "") + self._mark).encode() + text
            self._size, self._mark, self._box = self._size + size, "", None
        self._pieces.append(text)

    def _pass(self, name: bytes, closes: bool) -> None:
        """An advert is dropped only at its end, since the class of a whole column or page may speak of adverts too."""
        element = name, self._depths[name]
        if name in _NEVER_ADVERTS:
            self._adverts.clear()
            self._box = None
        # A paragraph or an item needs no end tag.
        elif (closes or name in (b"p", b"li")) and (advert := self._adverts.get(element)):
            while self._adverts.popitem()[1] is not advert:  # These were left open inside it.
                pass
            if self._size - advert.size <= _MAX_ADVERT_TEXT_BYTES:
                del self._pieces[advert.pieces :]
                self._size = advert.size
        if closes:
            self._mark, self._box, self._footer = "", None, None if element == self._footer else self._footer
        self._depths[name] += -1 if closes else 1
        if self._by_row and name in _CELLS:
            mark = ROW.encode() if self._depths[b"table"] in self._data_tables else b""
            self._pieces += [b""] if closes else [mark, b" | "]
        elif name not in _INLINE:
            self._pieces.append(None)

    def _open(self, name: bytes, attributes: bytes) -> None:
        if name in _NEVER_ADVERTS:
            return
        element, start = (name, self._depths[name]), _Start(len(self._pieces), self._size)
        if name in _BOXES:
            self._box = element, start
        marked = _MARKED.search(attributes) if attributes and name not in _EMPTY else None
        if name == b"footer" or (marked and marked["footer"]):
            self._footer = self._footer or element
        elif marked:
            self._mark = CLOCK if marked["clock"] else COUNTER
        elif (
            name == b"small"
            and self._pieces
            and isinstance(last := self._pieces[-1], bytes)
            and last.strip(b" \r\n\t|")
        ):
            self._mark = FOOTER  # Small print after other text is a clause of its own.
        if attributes and _ADVERT.search(attributes):
            if name in _EMPTY:
                return
            self._adverts[element] = start
        if name == b"a" and (reference := _HREF.search(attributes)):
            self._pieces.append(_Link(reference[1]))
        elif name in _EMBEDDING:
            source = next((found[1] for pattern in _SOURCES if (found := pattern.search(attributes))), None)
            if source and not _ADVERT_SOURCE.search(source):
                self._pieces.append(_Picture(source))

"""Where in a page a text stands: in which list, table, header or footer, and under which heading."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from harvester import lazy_re

_ROW_OR_TABLE = lazy_re.compile(rb"<(/?table|tr)[\s>]", re.IGNORECASE)
HEADINGS = frozenset(b"h1 h2 h3 h4 h5 h6".split())
LISTS = (b"dl", b"ol", b"ul")
BOXES = (b"aside", b"div", b"nav", b"section")
_CONTAINERS = frozenset((*BOXES, *LISTS, b"a", b"article", b"footer", b"header", b"main", b"table"))

Element = tuple[bytes, int]  # An open element is known by its name, and by how many open ones have it.


class Setting(Enum):
    """Where a passage stands, which tells how likely a date or a code in it is to be the author's."""

    BODY = auto()
    DATA = auto()  # It is in a list, in a table of several rows, or right under a subheading.
    HEADER = auto()
    FOOTER = auto()  # A top bar counts as one too.


class Position(NamedTuple):
    """What a passage would lose by being moved."""

    heading: str = ""
    number: int = 0  # This is its number in a numbered list.


@dataclass(eq=False)
class _Heading:
    depth: int
    text: str = ""  # This is known once the heading's own block has been put together.


class Text(NamedTuple):
    markup: bytes
    setting: Setting
    heading: _Heading | None  # This is the heading that it stands under, or is part of.
    number: int


class Outline:
    """Follows the lists, tables, headings, header and footer that the reader is in."""

    def __init__(self) -> None:
        self.depths = Counter[bytes]()
        self.margin: tuple[Element, Setting] | None = None
        self.in_heading = False
        self._depth = 0  # This counts the open containers.
        self._headings: list[_Heading] = []
        self._numbers: list[int] = []  # Each open numbered list has the number of its latest item here.
        self._data_tables = set[int]()  # These are the depths of the open tables that have several rows.
        self._follows_subheading = False

    def pass_tag(self, name: bytes, closes: bool) -> None:
        if closes and self.margin and self.margin[0] == (name, self.depths[name]):
            self.margin = None
        if closes and not self.depths[name]:
            return
        step = -1 if closes else 1
        self.depths[name] += step
        self._depth += step * (name in _CONTAINERS)
        # A heading holds until its container or item ends, or another heading follows it there.
        is_new_part = name in (b"li", b"td") or (name in HEADINGS and not closes)
        while self._headings and self._headings[-1].depth > self._depth - is_new_part:
            self._headings.pop()
        if name in HEADINGS:
            self._headings += [] if closes else [_Heading(self._depth)]
            self.in_heading, self._follows_subheading = not closes, name != b"h1"
        elif name == b"ol":
            self._numbers.pop() if closes else self._numbers.append(0)
        elif name == b"li" and self._numbers and not closes:
            self._numbers[-1] += 1

    def note_table(self, markup: bytes, position: int) -> None:
        """A table of several rows holds data, and one of a single row is a page's layout."""
        following = itertools.islice(_ROW_OR_TABLE.finditer(markup, position), 2)
        if [tag[1].lower() for tag in following] == [b"tr", b"tr"]:
            self._data_tables.add(self.depths[b"table"])
        else:
            self._data_tables.discard(self.depths[b"table"])

    def note_margin(self, name: bytes, setting: Setting) -> None:
        """The header or footer of an article has its author's dates, and is not the page's."""
        if not (self.depths[b"article"] or self.depths[b"blockquote"]) and (
            not self.margin or (self.margin[1], setting) == (Setting.HEADER, Setting.FOOTER)
        ):
            self.margin = (name, self.depths[name]), setting

    def placed(self, text: bytes) -> Text:
        is_listed = self.depths[b"table"] in self._data_tables or any(self.depths[name] for name in LISTS)
        setting = Setting.DATA if is_listed or self._follows_subheading else Setting.BODY
        self._follows_subheading &= self.in_heading
        heading, number = self._headings[-1] if self._headings else None, self._numbers[-1] if self._numbers else 0
        return Text(text, self.margin[1] if self.margin else setting, heading, number)

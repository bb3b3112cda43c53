"""Where in a page a text stands: in which list, table, header or footer."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from harvester import lazy_re

_ROW_OR_TABLE = lazy_re.compile(rb"<(/?table|tr)[\s>]", re.IGNORECASE)
HEADINGS = frozenset(b"h1 h2 h3 h4 h5 h6".split())
_LISTS = (b"dl", b"ol", b"ul")

# These marks stand before the text of an element that is named as a clock or a counter, and before small print.
CLOCK, COUNTER, SMALL = "\x01", "\x02", "\x03"
APART = "\x04"  # This stands between the items of a header or a footer.
MARKS = CLOCK + COUNTER + SMALL + APART
WITHOUT_MARKS = str.maketrans("", "", MARKS)

_Element = tuple[bytes, int]  # An open element is known by its name, and by how many open ones have it.


class Setting(Enum):
    """Where a passage stands, which tells how likely a date or a code in it is to be the author's."""

    BODY = auto()
    DATA = auto()  # It is in a list, in a table of several rows, or right under a subheading.
    HEADER = auto()
    FOOTER = auto()  # A top bar counts as one too.


class Text(NamedTuple):
    markup: bytes
    setting: Setting


class Outline:
    """Follows the lists, tables, headings, header and footer that the reader is in."""

    def __init__(self) -> None:
        self.depths = Counter[bytes]()
        self.margin: tuple[_Element, Setting] | None = None
        self.in_heading = False
        self._data_tables = set[int]()  # These are the depths of the open tables that have several rows.
        self._follows_subheading = False

    def pass_tag(self, name: bytes, closes: bool) -> None:
        if closes and self.margin and self.margin[0] == (name, self.depths[name]):
            self.margin = None
        if closes and not self.depths[name]:
            return
        self.depths[name] += -1 if closes else 1
        if name in HEADINGS:
            self.in_heading, self._follows_subheading = not closes, name != b"h1"

    def note_table(self, markup: bytes, position: int) -> None:
        """A table of several rows holds data, and one of a single row is a page's layout."""
        following = itertools.islice(_ROW_OR_TABLE.finditer(markup, position), 2)
        if [tag[1].lower() for tag in following] == [b"tr", b"tr"]:
            self._data_tables.add(self.depths[b"table"])
        else:
            self._data_tables.discard(self.depths[b"table"])

    def note_margin(self, name: bytes, setting: Setting) -> None:
        """The header or footer of an article has its author's dates, and is not the page's."""
        if self.depths[b"article"] or self.depths[b"blockquote"]:
            return
        if setting == Setting.HEADER and (self.depths[b"main"] or self.depths[b"section"]):
            return
        if not self.margin or (self.margin[1], setting) == (Setting.HEADER, Setting.FOOTER):
            self.margin = (name, self.depths[name]), setting

    @property
    def in_footer(self) -> bool:
        return self.margin is not None and self.margin[1] == Setting.FOOTER

    def placed(self, text: bytes) -> Text:
        is_listed = self.depths[b"table"] in self._data_tables or any(self.depths[name] for name in _LISTS)
        setting = Setting.DATA if is_listed or self._follows_subheading else Setting.BODY
        self._follows_subheading &= self.in_heading
        return Text(text, self.margin[1] if self.margin else setting)

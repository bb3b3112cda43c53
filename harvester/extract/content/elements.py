"""Judges each element of a page as it ends: is it an advert, a box of other stories, or an item that is a link?"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from harvester.extract.content import adverts
from harvester.extract.content.adverts import Caption, Holdings, Leads, Suspicion
from harvester.extract.content.outline import HEADINGS

_BOXES = (b"aside", b"div", b"nav", b"section")
_SECTIONS = (b"article", b"section")
_MAIN_PARTS = (b"html", b"body", b"main", b"h1")
_TEASERS = (b"article", b"li")  # These may have further links, such as to an author or a tag.
_ITEMS = frozenset((*_TEASERS, *HEADINGS, b"a", b"div", b"figure", b"p", b"span"))
_MOST_HOUSE_ADVERTS = 3  # A page with more "ads" that lead to its own site's pages is one of classifieds.


class Item(NamedTuple):
    """A link, or a teaser that begins with one. It may change places with its neighbours in the same row."""

    row: tuple[int, bytes]  # This is its parent's number, and its own tag.
    number: int


class LeftOut(NamedTuple):
    pieces: range
    is_advert: bool  # Otherwise it is a box of other stories.
    may_be_classified: bool


@dataclass(eq=False, slots=True)
class _Element:
    """An open element, and how much had been read before it began."""

    name: bytes
    number: int
    suspicion: Suspicion
    pieces: int
    contents: int
    held: tuple[int, ...]


class Elements:
    """Keeps a stack and running totals in place of a tree, since that of a deeply nested page would take minutes.

    Each `at` is the number of pieces that the reader has made of the page so far.
    """

    def __init__(self) -> None:
        self.link: Leads | None = None  # The open link leads there.
        self.items: list[tuple[range, Item]] = []
        self._left_out: list[LeftOut] = []
        self._stack: list[_Element] = []
        self._open = Counter[bytes]()
        self._opened = 0
        self._without_text: list[_Element] = []
        self._held = dict.fromkeys(Holdings._fields, 0)
        self._are_linked: list[bool] = []  # Each text and linked picture has an entry, unless it is a box's title.
        self._reference, self._linked_at = "", -1  # These are of the latest link.
        self._linked_elsewhere_at = -1  # This is of the latest link with another address than that.

    def left_out(self) -> list[LeftOut]:
        are_classifieds = sum(found.may_be_classified for found in self._left_out) > _MOST_HOUSE_ADVERTS
        return [found for found in self._left_out if not (found.may_be_classified and are_classifieds)]

    def open(self, name: bytes, suspicion: Suspicion, at: int) -> None:
        self._opened += 1
        element = _Element(name, self._opened, suspicion, at, len(self._are_linked), tuple(self._held.values()))
        self._stack.append(element)
        self._without_text.append(element)
        self._open[name] += 1
        self._held["headings"] += name in HEADINGS
        self._held["main_parts"] += name in _MAIN_PARTS

    def is_innermost(self, name: bytes) -> bool:
        return bool(self._stack) and self._stack[-1].name == name

    def close(self, name: bytes, at: int) -> None:
        while self._open[name]:
            element = self._stack.pop()
            self._open[element.name] -= 1
            if self._without_text:
                self._without_text.pop()
            # An item needs no end tag. Of any other element that was left open, the end is not known.
            if element.name in (name, b"li"):
                self._judge(element, range(element.pieces, at))
            if element.name == name:
                return

    def add_text(self, size: int, short_text: str, in_heading: bool) -> None:
        caption = None if self.link == Leads.HOME else adverts.caption(short_text)
        for element in self._without_text if in_heading else ():
            element.suspicion = adverts.with_heading(element.suspicion, caption, element.name in _SECTIONS)
        boxes = (element for element in reversed(self._without_text) if element.suspicion or element.name in _BOXES)
        if caption and (box := next(boxes, None)):
            box.suspicion = adverts.with_caption(box.suspicion, caption)
        self._without_text.clear()
        if self.link or not (caption or in_heading):
            self._are_linked.append(self.link is not None)
            self._held["unlinked"] += self.link is None
        self._held["size"] += size
        self._held["signs"] += caption == Caption.LABEL and not in_heading  # A heading names a subject.
        self._held["own"] += not caption and self.link in (None, Leads.HOME)

    def add_link(self, reference: str, leads: Leads, at: int) -> None:
        if reference != self._reference:
            self._linked_elsewhere_at = self._linked_at
        self.link, self._reference, self._linked_at = leads, reference, at
        self._held["links_home" if leads == Leads.HOME else "links_away"] += 1
        self._held["campaigns"] += leads == Leads.TO_CAMPAIGN
        self._held["signs"] += leads == Leads.TO_ADVERTISER

    def add_picture(self) -> None:
        self._held["pictures"] += 1
        self._held["own"] += self.link in (None, Leads.HOME)
        if self.link:
            self._are_linked.append(True)

    def add_sign(self) -> None:
        self._held["signs"] += 1

    def _judge(self, element: _Element, pieces: range) -> None:
        """An advert is known only at its end, since the class of a whole column or page may speak of adverts too."""
        begins_with_link = any(self._are_linked[element.contents : element.contents + 1])
        if element.suspicion:
            held = Holdings(*(now - before for now, before in zip(self._held.values(), element.held, strict=True)))
            if adverts.is_left_out(element.suspicion, held, begins_with_link):
                self._leave_out(element, pieces, held)
                return
        has_one_address = self._linked_elsewhere_at < pieces.start
        if begins_with_link and element.name in _ITEMS and (has_one_address or element.name in _TEASERS):
            while self.items and self.items[-1][0].start >= pieces.start:
                self.items.pop()
            if not self.is_innermost(b"ol"):  # There an item's place is its rank.
                parent = self._stack[-1].number if self._stack else 0
                self.items.append((pieces, Item((parent, element.name), element.number)))

    def _leave_out(self, element: _Element, pieces: range, held: Holdings) -> None:
        while self._left_out and self._left_out[-1].pieces.start >= pieces.start:
            self._left_out.pop()
        may_be_classified = element.suspicion == Suspicion.NAMED and held.links_home > 0 and not held.signs
        self._left_out.append(LeftOut(pieces, element.suspicion != Suspicion.STORIES, may_be_classified))
        self._held = dict(zip(Holdings._fields, element.held, strict=True))
        del self._are_linked[element.contents :]

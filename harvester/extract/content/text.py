"""Divides a page into passages, without its scripts, its adverts and its boxes of other stories."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import counts, pieces
from harvester.extract.content.elements import Item
from harvester.extract.content.outline import Setting, Text
from harvester.extract.content.pieces import Link, Picture, Piece
from harvester.extract.content.vocabulary import layout

MAX_BYTES = 1_000_000

_UNFINISHED = lazy_re.compile(layout.UNFINISHED)
_FIELD_OF_EVENT = lazy_re.compile(layout.FIELDS_OF_EVENTS, re.IGNORECASE)


class Block(NamedTuple):
    """A paragraph, a heading, a cell or a row, which may have the outline's marks in its text, or else a picture."""

    text: str
    links: tuple[str, ...] = ()
    item: Item | None = None  # All of it lies in this link or teaser.
    setting: Setting = Setting.BODY
    lead: str = ""  # This is the end of the block before, if that may be its label or the start of its sentence.
    is_picture: bool = False  # Its text is then its address.
    is_count: bool = False  # It is part of a display of how many visit the site.


def blocks(markup: bytes, url: str = "", by_row: bool = False) -> list[Block]:
    """Return the blocks of a page in UTF-8. With `by_row`, a table's row is one block."""
    found = [*_joined(pieces.read(markup, url, by_row).pieces, by_row)]
    # What stands next to an event's date or place is likely to be its time.
    near = {at + step for at, block in enumerate(found) if _FIELD_OF_EVENT.match(block.text) for step in (-1, 1)}
    for at in near.intersection(range(len(found))):
        if found[at].setting == Setting.BODY:
            found[at] = found[at]._replace(setting=Setting.DATA)
    texts = [at for at, block in enumerate(found) if block.text and not block.is_picture]
    for place in counts.places([found[at].text for at in texts]):
        found[texts[place]] = found[texts[place]]._replace(is_count=True)
    return found


def _joined(page: Sequence[tuple[Piece, Item | None]], by_row: bool) -> Iterator[Block]:
    words, links, items = list[bytes](), list[str](), set[Item | None]()
    previous = Block("")
    setting: Setting | None = None
    for piece, item in (*page, (None, None)):
        if isinstance(piece, bytes):
            words.append(piece)
        elif isinstance(piece, Text):
            words.append(piece.markup)
            items.add(item)
            setting = setting or piece.setting
        elif isinstance(piece, Link):
            links.append(piece.reference)
            items.add(item)
        elif isinstance(piece, Picture):
            if piece.source:
                yield Block(piece.source, item=item, is_picture=True)
            if piece.description:
                yield Block(piece.description, item=item)
        elif words or links:
            shared = items.pop() if len(items) == 1 else None
            if setting and (text := pieces.plain(b"".join(words)).strip("| " if by_row else "")):
                previous = Block(text, tuple(links), shared, setting, _lead(previous, setting))
                yield previous
            elif links:
                yield Block("", tuple(links), shared)
            words, links, items, setting = [], [], set(), None


def _lead(previous: Block, setting: Setting) -> str:
    is_label = setting == Setting.DATA and len(previous.text) < 30 and not previous.links
    return previous.text[-60:] if is_label or _UNFINISHED.search(previous.text[-10:]) else ""

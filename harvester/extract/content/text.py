"""Extracts what a page says, without what differs on every visit: scripts, adverts, clocks and tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator

from harvester.extract.markup import tags

MAX_BYTES = 1_000_000

_RAW_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"iframe")}
_INLINE = frozenset(b"a abbr b cite code em font i mark q s small span strong sub sup time u".split())
_EMPTY = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_ADVERT = re.compile(
    rb"""(?:class|id)\s*=\s*["']?[^"'=>]{0,200}?(?<![a-z])(?:ads?|advert\w*|adsbygoogle|annonce\w*|banners?|promo|sponsor\w*)(?![a-z])""",
    re.IGNORECASE,
)
_SOURCE = re.compile(rb"""\ssrc\s*=\s*["']?([^\s"'?>]{1,500})""", re.IGNORECASE)
_MONTHS = rb"(?:jan|feb|mar|apr|ma[yji]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_PASSING = re.compile(
    b"|".join(
        (
            rb"\b\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d[\d:.,]{0,13}(?:z|[+-][\d:]{2,5})?)?",
            rb"\b\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[ap]\.?m\b\.?)?",
            rb"\b\d\d?[./-]\d\d?[./-]\d{2,4}\b",
            rb"\b\d\d?(?:\.|st|nd|rd|th)? %b,? \d{4}|\b%b \d\d?(?:st|nd|rd|th)?,? \d{4}" % (_MONTHS, _MONTHS),
            rb"\b(?:mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun)(?:day)?\b",
            rb"\b\d[\d.,]{0,15} ?(?:ms|seconds?|secs?|(?:minute|min|hour|day)s? ago)\b",
            rb"\b\d{10,}[.\d]*|\b(?=[a-z_-]{0,15}\d)[a-z0-9_-]{16,}",
        )
    )
)


def blocks(markup: bytes) -> Iterator[bytes]:
    """Yield the page's paragraphs, cells and the like in lower case, and the path of each image after a "<"."""
    return (block if block.startswith(b"<") else block.lower() for block in passages(markup[:MAX_BYTES]))


def passages(markup: bytes) -> Iterator[bytes]:
    """Yield the blocks of a page of any length, in their own case."""
    position = 0
    pieces: list[bytes] = []
    advert, depth = b"", 0  # Inside an advert, the depth counts the open elements that have its name.
    while position <= len(markup):
        token = tags.TOKEN.search(markup, position)
        if not depth:
            pieces.append(markup[position : token.start() if token else None])
        closes, name, rest = (token[1], (token[2] or b"").lower(), token[3]) if token else (b"", b"end", b"")
        position = token.end() if token else len(markup) + 1
        if name and name not in _INLINE and pieces:
            if words := b"".join(pieces).split():
                yield b" ".join(words)
            pieces = []
        if name in _RAW_ENDS and not closes and (end := _RAW_ENDS[name].search(markup, position)):
            position = end.start()
        elif depth:
            if name == advert:
                depth += -1 if closes else 1
        elif name and rest and name not in (b"html", b"body", b"main") and _ADVERT.search(rest):
            advert, depth = name, 0 if name in _EMPTY else 1
        elif name == b"img" and (source := _SOURCE.search(rest)):
            yield b"<" + source[1]


def lasting(block: bytes) -> bytes:
    """Return the block with a "#" in place of each time, date and token."""
    return block if block.startswith(b"<") else without_passing(block)


def without_passing(text: bytes) -> bytes:
    """Do as `lasting` does to any text in lower case, even to markup."""
    return _PASSING.sub(b"#", text)

"""Extracts what a page says, without what differs on every visit: scripts, adverts, clocks and tokens."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.markup import tags

MAX_BYTES = 1_000_000

_RAW_ENDS = {name: re.compile(rb"</%b[\s/>]|\Z" % name, re.I) for name in (b"script", b"style", b"textarea", b"iframe")}
_INLINE = frozenset(b"a abbr b cite code em font i mark q s small span strong sub sup time u".split())
_EMPTY = frozenset(b"area base br col embed hr img input link meta source track wbr".split())
_CELLS = (b"td", b"th")
_NEVER_ADVERTS = (b"html", b"body", b"main", b"h1")  # Nor is an element that has one of these in it.
_LONGEST_ADVERT = 2000  # bytes of text
_ADVERT_WORD = (
    rb"(?<![a-z])(?<!has-)(?<!no-)(?<!with-)(?:ads?(?!-hoc|-free)|ad(?:box|slot|unit)|advert\w*|adsbygoogle|annonce\w*"
    rb"|anzeigen?|banners?|promo|publici[dt]\w*|reklame?\w*|sponsor\w*|werbung)(?![a-z])"
)
_ADVERT = lazy_re.compile(
    rb"""(?:class|id|rel|aria-label)\s*=\s*["']?[^"'=>]{0,200}?%b|\sdata-ad(?![a-z])""" % _ADVERT_WORD, re.IGNORECASE
)
_ADVERT_SOURCE = lazy_re.compile(rb"(?:^|/)(?:ads?|adserver|adverts?|banners)[/.]", re.IGNORECASE)
_SOURCE = lazy_re.compile(rb"""\ssrc\s*=\s*["']?([^\s"'?>]{1,500})""", re.IGNORECASE)

# These are the digits of Arabic and Persian, and the full-width ones, in UTF-8.
_OTHER_DIGIT = lazy_re.compile(rb"\xd9[\xa0-\xa9]|\xdb[\xb0-\xb9]|\xef\xbc[\x90-\x99]")
_MONTH = (
    r"(?:(?:jan|feb|mar|mär|apr|ma[yji]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
    "|يناير|فبراير|مارس|أبريل|إبريل|مايو|يونيو|يوليو|أغسطس|سبتمبر|أكتوبر|نوفمبر|ديسمبر)"
)
_WEEKDAYS = (
    r"\b(?:mon|tue|tues|wed|wednes|thu|thurs|fri|sat|satur|sun)(?:day)?\b",
    r"\b(?:(?:man|tirs|ons|tors|fre|lør|søn)dag|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch)\b",
    r"(?:月|火|水|木|金|土|日)曜(?:日)?|(?:\(|（)(?:月|火|水|木|金|土|日)(?:\)|）)",
    "الأحد|الاثنين|الإثنين|الثلاثاء|الأربعاء|الخميس|الجمعة|السبت",
)
_DATES = (
    r"\b\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d[\d:.,]{0,13}(?:z|[+-][\d:]{2,5})?)?",
    r"\b\d\d?[./-]\d\d?[./-]\d{2,4}\b|\b\d{4}[./]\d\d?[./]\d\d?\b",
    rf"\b\d\d?(?:\.|st|nd|rd|th)? {_MONTH},? \d{{4}}|\b{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}",
    r"\b(?:\d{1,4}年 ?)?\d\d?月 ?\d\d?日",
)
_TIMES = (
    r"\b\d\d?(?::|：)\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[ap]\.?m\b\.?| (?:صباحاً|صباحًا|مساءً|ص|م)(?![^ ]))?",
    r"\b(?:kl\.?|klokken) ?\d\d?(?:[.:]\d\d){1,2}|\b\d\d?(?:\.\d\d){1,2} uhr\b",
    r"(?:午前|午後)?\b\d\d?時\d\d?分(?:\d\d?秒)?",
    r"\b\d[\d.,]{0,15} ?(?:ms|seconds?|secs?|sekunde[nr]|(?:minute|min|hour|day)s? ago)\b|\b\d+[.,]\d{2,9} ?s\b",
    r"\bvor \d+ (?:minuten?|stunden?|tag(?:en)?)\b|\b\d+ (?:min(?:\.|ut|utter)?|timer?|dage?) siden\b",
    r"\b\d+(?:秒|分|時間|日)前|(?:منذ|قبل) \d+ (?:ثانية|دقيقة|دقائق|ساعات|ساعة|أيام)",
)
_TOKENS = (
    r"\b\d{10,}[.\d]*|\b(?=[a-z_-]{0,15}\d)[a-z0-9_-]{16,}",
    # A shorter one is hexadecimal, or has letters among its digits, as no word or figure has.
    r"\b(?=[a-z0-9]{8,15}\b)(?:(?=\d*[a-f])(?=[a-f]*\d)[a-f0-9]+|[a-z]*\d+[a-z]+\d[a-z0-9]*)\b",
)
_PASSING = lazy_re.compile("|".join((f"(?P<date>{'|'.join(_DATES)})", *_TIMES, *_WEEKDAYS, *_TOKENS)).encode())
_YEAR = lazy_re.compile(rb"(?<![\d.,])\d{4}|\d{4}$")


class _Advert(NamedTuple):
    """An open element that is marked as an advert, and how much had been read before it."""

    pieces: int
    size: int


def blocks(markup: bytes) -> Iterator[bytes]:
    """Yield the page's paragraphs, cells and the like in lower case, and the path of each image after a "<"."""
    return (block if block.startswith(b"<") else block.lower() for block in passages(markup[:MAX_BYTES]))


def passages(markup: bytes, by_row: bool = False) -> Iterator[bytes]:
    """Yield the blocks of a page of any length, in their own case. With `by_row`, a table's row is one block."""
    block: list[bytes] = []
    for piece in (*_pieces(markup, by_row), None):
        if piece is not None:
            block.append(piece)
        elif block:
            if words := b" ".join(b"".join(block).split()).strip(b"| " if by_row else b""):
                yield words
            block = []


def _pieces(markup: bytes, by_row: bool) -> list[bytes | None]:
    """Return the text between the tags, with None wherever a block ends.

    An advert is dropped only at its end, since the class of a whole column or page may speak of adverts too.
    """
    pieces: list[bytes | None] = []
    adverts: dict[tuple[bytes, int], _Advert] = {}  # by name, and by how many open elements have that name
    depths, position, size = Counter[bytes](), 0, 0
    while token := tags.TOKEN.search(markup, position):
        if between := markup[position : token.start()]:
            pieces.append(between)
            size += len(between.strip())
        closes, name, rest, position = token[1], (token[2] or b"").lower(), token[3], token.end()
        if not name:
            continue
        if name in _NEVER_ADVERTS:
            adverts.clear()
        # A paragraph or an item needs no end tag.
        elif (closes or name in (b"p", b"li")) and (advert := adverts.get((name, depths[name]))):
            while adverts.popitem()[1] is not advert:  # These were left open inside it.
                pass
            if size - advert.size <= _LONGEST_ADVERT:
                del pieces[advert.pieces :]
                size = advert.size
        depths[name] += -1 if closes else 1
        if name not in _INLINE:
            pieces.append((b"" if closes else b" | ") if by_row and name in _CELLS else None)
        if closes:
            continue
        if name in _RAW_ENDS and (end := _RAW_ENDS[name].search(markup, position)):
            position = end.start()
        elif rest and name not in _NEVER_ADVERTS and _ADVERT.search(rest):
            if name not in _EMPTY:
                adverts[name, depths[name]] = _Advert(len(pieces), size)
        elif name == b"img" and (source := _SOURCE.search(rest)) and not _ADVERT_SOURCE.search(source[1]):
            pieces += (b"<" + source[1], None)
    return [*pieces, markup[position:]]


def lasting(block: bytes) -> bytes:
    """Return the block with a "#" in place of each time, date and token."""
    return block if block.startswith(b"<") else without_passing(block)


def without_passing(text: bytes, year: int = 9999) -> bytes:
    """Do as `lasting` does to any text in lower case, even to markup. A date after `year` is no clock, and stays."""

    def replacement(found: re.Match[bytes]) -> bytes:
        stated = found["date"] and _YEAR.search(found[0])
        return found[0] if stated and year < int(stated[0]) < year + 200 else b"#"  # Thailand's years are 543 ahead.

    return _PASSING.sub(replacement, _OTHER_DIGIT.sub(lambda digit: b"%d" % int(digit[0].decode()), text))

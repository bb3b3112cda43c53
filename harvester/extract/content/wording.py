"""What a passage says, without what differs on every visit: tokens, counters, ages and clocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import addresses, ages, moments
from harvester.extract.content.ages import Age
from harvester.extract.content.moments import BEGINS_CLAUSE, ENDS_CLAUSE, Moment
from harvester.extract.content.outline import SMALL, WITHOUT_MARKS, Setting
from harvester.extract.content.text import Block
from harvester.extract.content.vocabulary import adverts, counters, servers

# Arabic, Persian and full-width digits are read as the usual ones. Only İ would become two letters in lower case.
_PLAIN = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹０１２３４５６７８９：（），٬İ", "0123456789" * 3 + ":(),,i")
_PASSING = lazy_re.compile(
    "|".join(
        (
            f"(?P<age>{ages.PATTERN})|(?P<moment>{moments.PATTERN})",
            *counters.PHRASES,
            f"^{SMALL}?{adverts.LABELLED_LINE}",
            *servers.ALWAYS,
            f"(?P<note>{'|'.join(servers.NOTES)})|(?P<token>{servers.TOKEN})",
        )
    ),
    re.ASCII,
)
_OF_A_SERVER = lazy_re.compile(servers.OF_A_SERVER)
_GOES_ON = lazy_re.compile(servers.GOES_ON)
_OF_A_TOKEN = lazy_re.compile(servers.OF_A_TOKEN)
_OF_THE_AUTHOR = lazy_re.compile(servers.OF_THE_AUTHOR)
_UNIX_TIME = lazy_re.compile(r"(?<![\w.+])([12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?(?!\w)", re.ASCII)
_LAG = 600  # A cached page's time may be so many seconds old.
_LONGEST_CODE = 15  # A run of capitals and digits that is no longer is a product's number or the like.
_CHARS_AROUND = 60


class Wording(NamedTuple):
    words: str  # These have a "#" in place of each moment, age, token and counter.
    moments: tuple[Moment | Age, ...] = ()

    def is_same_as(self, other: Wording) -> bool:
        is_alike = self.words == other.words and len(self.moments) == len(other.moments)
        return is_alike and all(map(_are_same, self.moments, other.moments))

    def facts(self) -> Iterator[list[str]]:
        """Yield each thing that the passage says, in all the forms in which it may be known already.

        An age is not among them, since a checksum cannot show whether it has kept step.
        """
        yield [self.words]
        for place, moment in enumerate(self.moments):
            if isinstance(moment, Moment) and (moment.has_time or not (moment.is_clock or moment.is_dateline)):
                kind = "time" if moment.has_time else "date"
                # A clock is as well known as its self. It is remembered since it may not look like one next time.
                forms = [f"{self.words} {place} {moment.text}", *([self.words] if moment.is_clock else [])]
                yield [*forms, *(f"{kind} in zone {zone}" for zone in moment.zones())]


def _are_same(first: Moment | Age, second: Moment | Age) -> bool:
    if isinstance(first, Moment) and isinstance(second, Moment):
        return first.is_same_as(second)
    if isinstance(first, Age) and isinstance(second, Age):
        return first.is_same_as(second)
    # A date often takes the place of a stamp's age as it grows.
    return any(isinstance(moment, Age) and moment.is_stamp for moment in (first, second))


def of_block(block: Block, url: str, captured: float) -> Wording:
    if block.is_picture:
        return Wording(f"<{addresses.lasting(block.text, url, is_shown=True)}")
    return Wording("#") if block.is_count else of(block.text, captured, block.setting, block.lead)


def of(passage: str, captured: float, setting: Setting = Setting.BODY, lead: str = "") -> Wording:
    """Read a passage of a page, or a line of any text, that was captured at this time."""
    written = _UNIX_TIME.sub(lambda time: _unless_now(time, captured), " ".join(passage.split()))
    text = written.translate(_PLAIN).lower()  # Each letter keeps its place, so that the words can keep their case.
    words, found, position = list[str](), list[Moment | Age](), 0
    for match in _PASSING.finditer(text):
        start, end = match.span()
        before, after = text[max(start - _CHARS_AROUND, 0) : start], text[end : end + _CHARS_AROUND]
        before = before or f"{lead.lower()} ".lstrip()
        if match["age"]:
            found.append(ages.read(match[0], before, after, captured))
        elif match["moment"]:
            found.append(moments.read(match[0], before, after, captured, setting)._replace(written=written[start:end]))
        elif (match["note"] and not _is_note(written[start:end], before, after, setting)) or (
            match["token"] and not _is_token(written[start:end], before, after, setting)
        ):
            continue
        words.append(written[position:start])
        position = end
    return Wording("#".join([*words, written[position:]]).translate(WITHOUT_MARKS), tuple(found))


def _unless_now(time: re.Match[str], captured: float) -> str:
    """No author's number is the capture's own moment in seconds since 1970, whatever words stand around it."""
    return "#" if abs(int(time[1]) - captured) <= _LAG else time[0]


def _is_note(written: str, before: str, after: str, setting: Setting) -> bool:
    if setting == Setting.FOOTER or SMALL in before:
        return True
    # In the body, "Served by Anna" and "Server: 12" are the author's.
    is_technical = written[0].isdigit() or re.search(r"[a-z-]\d|\d[.,]\d|ueries", written)
    is_server = _OF_A_SERVER.search(f"{before[-50:]}{written.lower()}{after[:20]}")
    is_alone = BEGINS_CLAUSE.search(before) and (ENDS_CLAUSE.match(after) or "ueries" in written)
    return bool(is_technical and (is_server or is_alone) and setting != Setting.DATA and not _GOES_ON.match(after))


def _is_token(written: str, before: str, after: str, setting: Setting) -> bool:
    if _OF_THE_AUTHOR.search(before) or (written.isupper() and len(written) <= _LONGEST_CODE):
        return False
    is_apart = setting != Setting.DATA and BEGINS_CLAUSE.search(before) and ENDS_CLAUSE.match(after)
    return bool(is_apart or setting == Setting.FOOTER or SMALL in before or _OF_A_TOKEN.search(before))

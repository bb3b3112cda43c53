"""Reads an embargo as people write it. Where the text leaves a doubt, the captures stay closed for longer.

This is in the database's package because an upgrade reads the embargoes of stored seeds too.
"""

from __future__ import annotations

import contextlib
import functools
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from harvester_db.model.access import Match, Rule, RuleKind

COLUMN = "embargo"
EXAMPLES = "a time after capture such as 90 days, 6 months or 2 years, a last day such as 2030-12-31, or none"
UNREAD = "embargo is no length of time or plain date, so the captures stay closed until it is corrected"

_DAY = 86400
_LONGEST = 1000 * 366 * _DAY
_HEADING = re.compile(r"embargo|karens|sperrfrist|schutzfrist", re.IGNORECASE)
_REMARK = re.compile(r"note|reason|comment|remark|contact|\bby\b", re.IGNORECASE)
_NONE = {"none", "no", "no embargo", "0", "-", "–", "—", "n/a", "false", "open", "nej", "ingen", "nein", "keine", "non"}
_FOR_EVER = {"for ever", "forever", "permanent", "indefinite", "indefinitely"}
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_UNITS = {
    word: unit
    for unit, words in {
        "second": "s sec secs second seconds",
        "minute": "min mins minute minutes",
        "hour": "h hr hrs hour hours",
        "day": "d day days dag dage dagar dagen tag tage jour jours día días",
        "week": "w wk wks week weeks uge uger woche wochen semaine semaines",
        "month": "m mo mos mth mths month months måned måneder månader monat monate mois maand maanden mes meses",
        "year": "y yr yrs year years år jahr jahre an ans jaar año años",
    }.items()
    for word in words.split()
}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY}
_MOST_DAYS = (0, 31, 62, 92, 123, 153, 184, 215, 245, 276, 306, 337)  # So many months in a row can have these days.
_NUMBER = r"\d{1,9}(?:[.,]\d{1,2})?"  # Three digits after the mark may be thousands.
_PART = re.compile(rf"({_NUMBER})[ -]?([^\W\d]+)\.?(?:,? and |,? ?)")
_FILLER = re.compile(
    r"^(?:embargo(?:ed)?:? )?(?:for |of )?| (?:embargo|(?:after|from) (?:the )?(?:capture|crawl|harvest))$"
)
_AROUND_DATE = re.compile(r"^(?:until|till|to) |[ t]00:00(?::00)?$|(?<=\d)(?:st|nd|rd|th)|,")
_DATE_FORMS = (
    "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y",
    "%d-%b-%Y", "%b %d %Y", "%B %d %Y",
)  # fmt: skip


class Embargo(NamedTuple):
    """Closes captures for some seconds after each was made, or until a moment. With neither, it has no end."""

    seconds: float | None = None
    until: float | None = None


@functools.lru_cache(maxsize=1024)  # Most rows of a sheet have one of a few texts.
def read(text: str, heading: str = COLUMN) -> Embargo | None:
    """Return the embargo, or None if the text says that there is none. Raises ValueError if it cannot be read."""
    words = " ".join(text.casefold().split()).removesuffix(".")
    if not words or words in _NONE:
        return None
    if words in _FOR_EVER:
        return Embargo()
    if len(words) <= 100:
        if (until := _end_of_day(words := _FILLER.sub("", words))) is not None:
            return Embargo(until=until)
        if (seconds := _seconds(_with_unit(words, heading))) is not None and seconds <= _LONGEST:
            return Embargo(seconds) if seconds else None
    raise ValueError(f"must be {EXAMPLES}, not {text[:100]!r}")


def columns_of(columns: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that state an embargo. One of notes on it counts only if there is no other."""
    found = {heading: text for heading, text in columns.items() if text and _HEADING.search(heading)}
    return {heading: text for heading, text in found.items() if not _REMARK.search(heading)} or found


def of(columns: Mapping[str, str]) -> tuple[set[Embargo], list[str]]:
    """Return all the embargoes in a seed's columns, and the texts that cannot be read. Those close it without end."""
    found, unread = set(), []
    for heading, cell in columns_of(columns).items():
        for text in re.split(r";|\|\|", cell):  # Rows with the same URL have been joined.
            try:
                if embargo := read(text, heading):
                    found.add(embargo)
            except ValueError:
                found.add(Embargo())
                unread.append(text.strip())
    return found, unread


def rules_for(url: str, columns: Mapping[str, str], author: str, harvest_id: int | None) -> list[Rule]:
    """Return the access rules for the embargoes of a seed, or without a URL for those of a whole harvest."""
    if not (found := of(columns)[0]):
        return []
    reason = f"an embargo of {url or 'the harvest'}: {as_written(columns)[:200]}"
    address, match = reach_of(url)
    rule = Rule(RuleKind.EMBARGO, address, match, reason, author, harvest_id)
    return [rule._replace(seconds=seconds, expires_at=until) for seconds, until in sorted(found, key=str)]


def reach_of(url: str) -> tuple[str, Match]:
    """Return what a seed's rule covers besides all that was found from it. The seed /ann must not cover /anna."""
    if "?" in url:
        return url, Match.URL
    return url and f"{url.removesuffix('/')}/", Match.PREFIX


def warnings(columns: Mapping[str, str]) -> list[str]:
    return [f"{UNREAD}: {text[:100]}" for text in of(columns)[1]]


def as_written(columns: Mapping[str, str]) -> str:
    """Return a seed's embargo as one text, in which a bare number has the unit of its heading."""
    return "; ".join(
        _with_unit(text, heading) if re.fullmatch(_NUMBER, text) else text
        for heading, text in columns_of(columns).items()
    )


def with_embargo(columns: Mapping[str, str], text: str) -> dict[str, str]:
    """Replace a seed's embargo. To lift one beside a column of notes, which would take its place, it must say none."""
    stated = columns_of(columns)
    others = {heading: value for heading, value in columns.items() if heading not in stated or _REMARK.search(heading)}
    heading = next((heading for heading in stated if heading not in others), COLUMN)
    return others | {heading: text or "none"} if text or columns_of(others) else others


def _end_of_day(words: str) -> float | None:
    """Return None for what is no date, and for one such as 01/02/2030 that can be read in two ways."""
    text, readings = _AROUND_DATE.sub("", words), set()
    for form in _DATE_FORMS if re.search(r"\d{4}", text) else ():
        with contextlib.suppress(ValueError):
            readings.add(datetime.strptime(text, form).replace(tzinfo=UTC).timestamp() + _DAY)
    return readings.pop() if len(readings) == 1 else None


def _with_unit(words: str, heading: str) -> str:
    """Spell numbers in digits, and give a bare one the unit of a heading such as "Embargo (months)"."""
    words = re.sub(r"^an? ", "1 ", re.sub(r"^p(?=[\dymwd]+$)", "", words))  # ISO 8601 writes P1Y6M.
    words = re.sub(r"[a-z]+", lambda word: str(_NUMBERS.index(word[0]) + 1) if word[0] in _NUMBERS else word[0], words)
    units = [word for word in re.findall(r"[^\W_]+", heading.casefold()) if word in _UNITS and len(word) > 1]
    return f"{words} {units[0]}" if len(units) == 1 and re.fullmatch(_NUMBER, words) else words


def _seconds(words: str) -> float | None:
    """Add up the parts. Months and years count as the longest that they can be, so that no embargo ends early."""
    parts = [(float(amount.replace(",", ".")), _UNITS.get(word)) for amount, word in _PART.findall(words)]
    if not parts or _PART.sub("", words) or not all(unit for _, unit in parts):
        return None
    months = sum(amount * {"month": 1, "year": 12}.get(unit or "", 0) for amount, unit in parts)
    years, rest = divmod(math.ceil(months), 12)
    leap_days = math.ceil(math.ceil(months) / 48) if years else 0
    days = years * 365 + leap_days + _MOST_DAYS[rest]
    return days * _DAY + sum(amount * _SECONDS.get(unit or "", 0) for amount, unit in parts)

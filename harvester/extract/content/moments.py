"""Tells a clock from a date or time that a page's author wrote.

A clock keeps step with the captures: in one time zone, it shows the moment of each. Without a time of day that happens
by chance too often, so a date must also stand alone or speak of today. A stamp that lags behind, such as that of a
cached page, is known by its label, its place or its precision.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content.outline import CLOCK, SMALL, Setting

_MONTHS = (
    "jan|enero|يناير|كانون الثاني", "feb|fév|فبراير|شباط", "mar|mär|maart|مارس|آذار",
    "apr|avril|abril|[أإا]بريل|نيسان", "ma[yji]|mei|مايو|أيار", "jun|juin|يونيو|حزيران",
    "jul|juil|يوليو|تموز", "aug|août|agosto|أغسطس|آب", "septi?|sep|سبتمبر|أيلول",
    "o[ck]t|أكتوبر|تشرين الأول", "nov|نوفمبر|تشرين الثاني", "d[eé][cz]|desember|diciembre|ديسمبر|كانون الأول",
)  # fmt: skip
_WEEKDAYS = (
    ("mon(?:day|tag)?|m[aå]ndag|maandag|lundi|lunes", "月", "ال[اإ]ثنين"),
    ("tues?(?:day)?|tirsdag|dienstag|tisdag|dinsdag|mardi|martes", "火", "الثلاثاء"),
    ("wed(?:nesday)?|onsdag|mittwoch|woensdag|mercredi|miércoles", "水", "الأربعاء"),
    ("thu(?:rs)?(?:day)?|torsdag|donnerstag|donderdag|jeudi|jueves", "木", "الخميس"),
    ("fri(?:day)?|fredag|freitag|vrijdag|vendredi|viernes", "金", "الجمعة"),
    ("sat(?:urday)?|l[øö]rdag|samstag|sonnabend|zaterdag|samedi|sábado", "土", "السبت"),
    ("sun(?:day)?|s[øö]ndag|sonntag|zondag|dimanche|domingo", "日", "الأحد"),
)
_WEEKDAY = [rf"\b(?:{latin})\b|{kanji}曜日?|\({kanji}\)|{arabic}" for latin, kanji, arabic in _WEEKDAYS]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATE = (
    r"\b\d{4}[./-]\d\d?[./-]\d\d?(?!\d)|\b\d\d?[./-]\d\d?[./-]\d{2,4}\b"
    rf"|\b\d\d?(?:\.|st|nd|rd|th|er)?(?: of| de)?[ -]{_MONTH}(?:(?:[,،]| de)?[ -]\d{{4}})?"
    rf"|\b{_MONTH} \d\d?(?:st|nd|rd|th)?\b(?!:)(?:,? \d{{4}})?"
    r"|(?:令和)?\b(?:\d{1,4}年 ?)?\d\d?月 ?\d\d?日"
)
_HIJRI_DATE = r"\b\d\d? (?:محرم|صفر|(?:ربيع|جمادى|ذ[وي]) \S{4,7}|رجب|شعبان|رمضان|شوال)،? 14\d\d(?: ?هـ?)?"
_TIME = (
    r"(?:午前|午後|\bkl\.? ?|\bklokken )?(?<![\d.])(?<!\d:)\d\d?(?::\d\d){1,2}(?:[.,]\d{1,9})?(?!\d)"
    r"(?: ?[ap]\.?m\b\.?| (?:صباحاً|صباحًا|مساءً|ص|م)(?![^ ])| uhr\b)?"
    r"|\b(?:kl\.?|klokken) ?\d\d?(?:\.\d\d){0,2}|\b\d\d?(?:\.\d\d){1,2} uhr\b"
    r"|(?<=klokken er )\d\d?(?:\.\d\d){1,2}|\b\d\d?h\d\d\b"
    r"|(?:午前|午後)?\b\d\d?時\d\d?分(?:\d\d?秒)?"
)
_ZONE = r"(?:z\b| ?(?:utc|gmt|[cemp][ds]t|ces?t|mes?z|bst|jst)\b)?(?:(?:\+| [+-])\d\d:?\d\d\b)?(?: 20\d\d\b)?"
_PART = rf"{'|'.join(_WEEKDAY)}|{_DATE}|{_HIJRI_DATE}|(?:{_TIME}){_ZONE}"
_JOINT = r"t|[ ,،./\u2013-]{0,3}(?:(?:at|the|den|d\.|der|um|à|a las|om|الموافق|الساعة) )?"
# This is a date, a weekday or a time of day, or several of them in a row, in lower case.
PATTERN = rf"(?:{_PART})(?:(?:{_JOINT})(?:{_PART})){{0,4}}"

# The French and the Spanish for Tuesday begin as March does.
_DATES, _TIMES = (lazy_re.compile(pattern, re.ASCII) for pattern in (f"(?!mardi|martes)(?:{_DATE})", _TIME))
_BREAK = r"[.!?。;|·•()\[\]<>\"\u2013\u2014\x01-\x04]| - "
ENDS_CLAUSE = lazy_re.compile(rf" ?(?:$|{_BREAK}|,|by |from |in \d)")
BEGINS_CLAUSE = lazy_re.compile(rf"(?:^|{_BREAK}) ?$")
_TO_THE_STAMP = (
    r"(?:[\W_]{0,4}(?:at|on|is|date|time|den|d|er|am|um|ist|es"
    r"|now|nu|jetzt|le|el|op|日時|日|時刻|は|في|بتاريخ|هو|الآن)){0,3}"
    r"[\W_]{0,4}$"
)
# These label a clock wherever they stand.
_LABEL = lazy_re.compile(
    r"(?:today's date|generated|updated|rendered|cached|cache of|refreshed|retrieved|timestamp|lastmod"
    r"|(?:lastbuild|pub)date"
    r"|last[ _-]?(?:update|modified|changed|edited|built|checked)|(?:current|server|local)[ _-]?(?:time|date)"
    r"|(?:page|site) (?:was |last ){0,2}(?:served|built|made|created|loaded|printed|modified|edited|accessed)"
    r"|the time (?:is )?now"
    r"|opdateret|genereret|(?:sidst|senest) (?:ændret|redigeret)|dags dato|aktualisiert|aktualisierung|generiert"
    r"|zuletzt geändert|letzte änderung|aktuelle (?:uhr)?zeit|serverzeit"
    r"|uppdaterad|oppdatert|bijgewerkt|mise? à jour|actualización|actualizad[oa]"
    rf"|更新|生成|現在の?|تحديث|الوقت الحالي){_TO_THE_STAMP}"
)
_LABEL_AFTER = lazy_re.compile(r"[ )]?(?:に?(?:更新|生成)|現在|時点|aktualisiert|generiert|erstellt)")
# These do so only in a clause of their own: dinner too is served at a time.
_LABEL_IF_ALONE = lazy_re.compile(
    rf"(?:^|{_BREAK}) ?(?:served|built|created|loaded|printed|modified|fetched|accessed|as of|now|today"
    r"|(?:right now )?it(?: i|')s"
    r"|clock|(?:the )?time (?:is|now)|i dag|klokken er|udskrevet|hentet|stand|heute|es ist|erstellt"
    rf"|nous sommes|aujourd'hui|hoy|今日|本日|اليوم|الآن|الساعة الآن){_TO_THE_STAMP}"
)
_TO_COME = lazy_re.compile(
    r"\b(?:be|next|næste|bliver|nächste\w?|wird)\b[^.|]{0,20}$|次回.{0,6}$|(?:سيتم|القادم).{0,16}$"
)
# "The law was updated on 12 January" tells of the law, and is no stamp.
_TOLD = lazy_re.compile(r"\b(?:was|were|been|blev|wurden?)\b[^.|]{0,40}$")
_OF_THE_PAGE = lazy_re.compile(r"\b(?:this|page|site|denne|siden?|diese[rs]?|seite)\b[^.|]{0,50}$")
# With one of these, a date in a sentence is that of the day on which it is read.
_TODAY = lazy_re.compile(
    r"\b(?:today|as of|weather|forecast|edition|i dag|dagens|vejret|heute|wetter|aujourd'hui|météo|hoy)\b"
    r"|\bit(?: i|')s $|今日|本日|天気|اليوم|الطقس"
)
_TIED = lazy_re.compile(r"\w ?[(\u2013\u2014-] ?$")
_TIED_AFTER = lazy_re.compile(r" ?[,(\u2013\u2014-] ?[^\W\d]")
_TOWN = lazy_re.compile(r"\w+,? ")
# A clock gives its hour two figures, or says which half of the day it means.
_DURATION = lazy_re.compile(r"\d:\d\d:\d\d(?:[.,]\d+)?")
# After one of these, a time is part of what the author says.
_INTRODUCED = lazy_re.compile(r"(?:\b(?:at|on|in|of|is|was|from|to|until|by|på|til|tiden|er|den|um|am|von|bis|à)|:) $")
_NOTHING_BEFORE = lazy_re.compile(
    r"\W*(?:(?:time|date|tid|dato|(?:uhr)?zeit|datum|時刻|日時|الوقت|الساعة|التاريخ)\W*)?"
)

# These are in half hours from UTC. No zone is a day behind, but the date on a cached page may be.
_ZONES, _WESTERNMOST = range(-48, 29), -24
_LAG = range(-2, 11)  # The minutes by which a clock may be behind its capture.
_LAG_IF_DOUBTFUL = range(-1, 2)  # With more, a ferry that is put off by five minutes would often pass for a clock.
_BEFORE_REIWA = 2018


class Moment(NamedTuple):
    """A date, a weekday or a time of day on a page."""

    text: str
    captured: float
    is_clock: bool  # Its label, place or precision shows that it is one, whatever it says.
    may_be_clock: bool = True  # It is one if it keeps step.
    lag: range = _LAG_IF_DOUBTFUL
    is_dateline: bool = False  # It stands alone in a header, and is no day to come, as that of an event would be.
    written: str = ""  # This is the text in the page's own case and digits.

    def is_same_as(self, other: Moment) -> bool:
        if self.text == other.text:
            return self.written == other.written
        are_clocks = self.is_clock or other.is_clock or (self.is_dateline and other.is_dateline)
        return are_clocks or bool(self.zones() & other.zones())

    @property
    def has_time(self) -> bool:
        return _TIMES.search(self.text) is not None

    def zones(self) -> set[int]:
        """Return the time zones in which this was the moment of its capture."""
        if not self.may_be_clock or not (days := _days(self.text, self.captured)):
            return set()
        shown, now = _minutes(self.text), int(self.captured // 60)
        local = ((zone, *divmod(now + 30 * zone, 1440)) for zone in _ZONES)
        return {
            zone
            for zone, day, minute in local
            if day in days and (shown is None or (zone >= _WESTERNMOST and minute - shown in self.lag))
        }


def read(text: str, before: str, after: str, captured: float, setting: Setting) -> Moment:
    """`text` is a match of PATTERN, and `before` and `after` are some of what stands around it."""
    has_date, times = _DATES.search(text) is not None, _TIMES.findall(text)
    ends_clause = ENDS_CLAUSE.match(after) is not None
    is_clause = ends_clause and BEGINS_CLAUSE.search(before) is not None
    is_alone = bool(_NOTHING_BEFORE.fullmatch(before)) and not any(map(str.isalnum, after))
    in_margin = setting in (Setting.HEADER, Setting.FOOTER)
    is_apart = (is_clause and setting != Setting.DATA) or (is_alone and in_margin)
    is_full_date = is_apart and has_date and re.search(r"\d{4}", text) is not None
    is_bare = is_alone and setting != Setting.DATA
    is_clock = _is_labelled(before, after, ends_clause) or (is_full_date and setting == Setting.FOOTER)
    # A clock shows one moment. Two, as in 10:00-17:00, are opening hours.
    is_clock |= setting != Setting.DATA and len(times) < 2 and _is_named_as_clock(before)
    is_dateline = is_full_date and setting == Setting.HEADER and _has_come(text, captured)
    if is_full_date and setting == Setting.HEADER and _weekday_in(text) is not None:
        is_clock |= bool(_days(text, captured))  # It was the day of this capture, whatever it is in the other.
    if not times:
        is_of_today = has_date and bool(_TODAY.search(before[-30:]) or _TODAY.search(after[:10]))
        is_of_today &= not before.endswith((" to ", " until ", " til ", " bis "))
        # In the body, a dash, a comma or a bracket ties a date to the words beside it.
        is_apart &= in_margin or not (_TIED.search(before) or _TIED_AFTER.match(after))
        # A newspaper gives its town, and then the weekday and the date.
        follows_town = ends_clause and setting != Setting.DATA and _TOWN.fullmatch(before) and has_date
        may_be_clock = bool(is_apart or is_bare or is_of_today or (follows_town and _weekday_in(text) is not None))
        return Moment(text, captured, is_clock, may_be_clock, is_dateline=is_dateline)
    # Nothing is planned for 10:07, or to the second, but a timetable has such minutes.
    figures = _numbers(times[0])
    _, minute, second, *_ = *figures, 0, 0
    is_round = (minute % 5 == 0 and not second) or (minute == 59 and second in (0, 59))
    if len(figures) > 2 and (has_date or not _DURATION.fullmatch(text)):
        is_said = not ends_clause or _INTRODUCED.search(before) or (setting == Setting.DATA and not has_date)
        is_clock |= is_bare or in_margin or SMALL in before or not (is_said or (is_round and has_date))
    elif len(times) == 1 and (in_margin or len(figures) < 3) and (is_apart or is_bare):
        is_named = any(map(str.isalpha, before)) and is_bare  # "Time: 14:05" has a label, if a weak one.
        is_clock |= (in_margin and is_named) or ((in_margin or is_named) and minute % 15 != 0 and minute != 59)
    if has_date and not is_round and (is_apart or len(figures) > 2):
        is_clock |= bool(_days(text, captured))  # A cached page was made earlier that day.
    may_lag = has_date or (is_apart and not is_round) or (in_margin and is_apart)
    return Moment(text, captured, is_clock, True, _LAG if may_lag else _LAG_IF_DOUBTFUL, is_dateline)


def _is_named_as_clock(before: str) -> bool:
    return CLOCK in before and _NOTHING_BEFORE.fullmatch(before.rpartition(CLOCK)[2]) is not None


def _is_labelled(before: str, after: str, ends_clause: bool) -> bool:
    if _TO_COME.search(before) or "予定" in after[:8] or (_TOLD.search(before) and not _OF_THE_PAGE.search(before)):
        return False
    return bool(_LABEL.search(before) or _LABEL_AFTER.match(after) or (ends_clause and _LABEL_IF_ALONE.search(before)))


def _date_in(text: str) -> tuple[list[int], int | None]:
    """Return the numbers of its first date, sorted since countries differ in their order, and its month if named."""
    date = found[0] if (found := _DATES.search(text)) else ""
    month = next((number for number, names in enumerate(_MONTHS, 1) if re.search(names, date)), None)
    return sorted([*_numbers(date), month] if month else _numbers(date)), month


def _weekday_in(text: str) -> int | None:
    return next((number for number, names in enumerate(_WEEKDAY) if re.search(names, text, re.ASCII)), None)


def _has_come(text: str, captured: float) -> bool:
    """Whether a date with a year may be read as one that had begun, in some time zone, at the capture."""
    numbers, named = _date_in(text)
    for month, day in itertools.permutations(numbers[:2]) if len(numbers) == 3 else ():
        with contextlib.suppress(ValueError):
            if named in (None, month) and datetime(numbers[2], month, day, tzinfo=UTC).timestamp() <= captured + 86400:
                return True
    return False


def _days(text: str, captured: float) -> set[int]:
    """Return those of the days around the capture that the text may mean, counted from 1970."""
    numbers, month = _date_in(text)
    weekday = _weekday_in(text)

    def agrees(day: datetime) -> bool:
        years: tuple[list[int], ...] = ([], [day.year], [day.year % 100], [day.year - _BEFORE_REIWA])
        is_date = any(numbers == sorted([day.day, day.month, *year]) for year in years)
        return weekday in (None, day.weekday()) and month in (None, day.month) and (is_date or not numbers)

    today = int(captured // 86400)
    return {day for day in (today - 1, today, today + 1) if agrees(datetime.fromtimestamp(0, UTC) + timedelta(day))}


def _minutes(text: str) -> int | None:
    """Return its first time of day, in minutes after midnight."""
    if not (found := _TIMES.search(text)):
        return None
    hour, minute, *_ = *_numbers(found[0]), 0
    if re.search(r"[ap]\.?m|午|ص|م", found[0]):
        hour = hour % 12 + (12 if re.search("p|午後|م", found[0]) else 0)
    return 60 * hour + minute


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall("[0-9]+", text)]

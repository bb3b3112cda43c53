"""Ages and countdowns, such as "3 days ago", which change by themselves as time passes."""

from __future__ import annotations

import re
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content.moments import BEGINS_CLAUSE, ENDS_CLAUSE

_COUNTDOWN = (
    r"\b\d{1,3} (?:days?|hours?|dage?|timer?|tage?|stunden?)(?= (?:left|until|to go|remaining|tilbage|til|bis)\b)"
    r"|あと\d{1,3}(?:日|時間)"
)
# This is in lower case.
PATTERN = (
    r"\b(?:\d{1,3}|an?|one|a few) ?(?:second|sec|minute|min|hour|hr|day|week|month|year|[smhdw])s? ago\b"
    r"|\bvor (?:\d{1,3}|eine[mr]|wenigen) (?:sekunde|minute|min|stunde|std|tag|woche|monat|jahr)(?:e?n)?\b"
    r"|\b(?:\d{1,3}|e[nt]) (?:sekund|minut|min\.?|time|dag|uge|måned|år)(?:e?r|e|ter)? siden\b"
    r"|\b\d{1,3} ?(?:秒|分|時間|日|週間|[かヶカ]月|年)前(?!まで|に|から)|たった今|\bjust now\b|\bgerade eben\b"
    r"|(?:منذ|قبل) (?:\d{1,3} )?(?:ثاني|ثوان|دقيق|دقائق|ساع|يوم|أيام|أسبوع|أسابيع)[^ .،]{0,4}(?! من)"
    r"|\b(?:il y a|hace) (?:\d{1,3}|un[ea]?) (?:seconde|segundo|minut[eo]|heure|hora|jour|día|semaine|semana)s?\b"
    r"|\b\d{1,3} (?:sekunder|minut(?:er|en)?|timm(?:e|ar)|uur|dag(?:ar|en)?) (?:sedan|geleden)\b"
    rf"|\b(?:yesterday|i går|gestern)$|昨日$|أمس$|{_COUNTDOWN}"
)
_DAY = 86400
# The first that is found gives the unit, in seconds. An age with none of these is in seconds.
_UNITS = (
    (r"year|jahr|\bår|年", 365 * _DAY),
    (r"month|monat|måned|月", 30 * _DAY),
    (r"week|woche|uge|sema|週|أسبوع|أسابيع|\d ?w\b", 7 * _DAY),
    (r"day|[dt]ag|jour|día|går|gestern|日|يوم|أيام|أمس|\d ?d\b", _DAY),
    (r"hour|hr|stunde|std|tim[em]|heure|hora|uur|時|ساع|\d ?h\b", 3600),
    (r"min|分|دق|\d ?m\b", 60),
)
_STAMP_LABEL = lazy_re.compile(
    r"(?:\b(?:posted|published|updated|edited|modified|added|asked|answered|replied|commented|wrote|submitted|active"
    r"|seen|generated|cached|opdateret|skrevet|udgivet|oprettet|aktualisiert|veröffentlicht|gepostet|publié|à jour)"
    r"|更新|投稿|تحديث|نشر)(?: (?:by|af|von) \S+(?: \S+)?)?(?::| for| about| over)? ?$"
    r"|^\W?(?:by|af|von) [^.,]{1,40}, $|\blast (?:reply|post|activity|update|visit):? $"
)
_TOLD = lazy_re.compile(r"\b(?:was|were|been|blev|wurden?)\b")


class Age(NamedTuple):
    text: str
    captured: float
    is_stamp: bool  # It stands alone, or after a word such as "posted", and so is in no sentence of the author's.

    @property
    def written(self) -> str:
        return self.text

    def is_same_as(self, other: Age) -> bool:
        """An age in a sentence must have grown by about the time between the captures."""
        if self.text == other.text or self.is_stamp or other.is_stamp:
            return True
        (first, first_unit), (second, second_unit) = _seconds(self.text), _seconds(other.text)
        grown, passed = second - first, other.captured - self.captured
        # An age is rounded, but one that gains a year within a week is likelier to have been edited.
        return abs(grown - passed) <= max(first_unit, second_unit) and grown * passed > 0 and grown / passed <= 2


def read(text: str, before: str, after: str, captured: float) -> Age:
    """`text` is a match of PATTERN, and `before` and `after` are some of what stands around it."""
    is_labelled = _STAMP_LABEL.search(before) and not _TOLD.search(before)
    is_apart = is_labelled or BEGINS_CLAUSE.search(before.removesuffix("for ").removesuffix("about "))
    return Age(text, captured, bool(is_apart and ENDS_CLAUSE.match(after) and not after.startswith(",")))


def _seconds(text: str) -> tuple[int, int]:
    """Return the age, which is negative for a countdown, and its unit."""
    unit = next((seconds for names, seconds in _UNITS if re.search(names, text)), 1)
    count = int(digits[0]) if (digits := re.search("[0-9]+", text)) else 2 if "ين" in text else 1
    is_countdown = re.fullmatch(r"\d+ \w+|あと.*", text) and "前" not in text
    return -count * unit if is_countdown else count * unit, unit

"""When a harvest fires. Times are seconds since 1970."""

from __future__ import annotations

import calendar
import math
import re
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from harvester.template.units import duration

DAY = 86400

_CALENDAR = re.compile(r"(\d{1,4})\s*(d|days?|w|weeks?|mo|months?|y|years?)")
_DAYS_AND_MONTHS = {"d": (1, 0), "w": (7, 0), "m": (0, 1), "y": (0, 12)}  # The key is the unit's first letter.
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WORDS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}


class Interval(NamedTuple):
    """The time between two firings. Days and months follow the local clock; seconds do not."""

    seconds: float = 0.0
    days: int = 0
    months: int = 0

    @classmethod
    def parse(cls, text: str) -> Interval:
        words = _WORDS.get(words := text.strip().lower(), words)
        words = f"1 {words}" if words in _WORDS.values() else words
        if found := _CALENDAR.fullmatch(words):
            count, unit = int(found[1]), found[2]
            days, months = _DAYS_AND_MONTHS[unit[0]]
            interval = cls(days=count * days, months=count * months)
        else:
            try:
                interval = cls(duration(words))
            except ValueError:
                raise ValueError(f"must be a duration such as 30m, 6h, 1d, 2w or 3mo, not {text[:100]!r}") from None
        if not 1 <= interval.roughly <= 100 * 366 * DAY:
            raise ValueError(f"must be from a second to 100 years, not {text!r}")
        return interval

    @property
    def roughly(self) -> float:
        return self.seconds + self.days * DAY + self.months * 30.44 * DAY

    def after(self, anchor: float, times: int, zone: ZoneInfo) -> float:
        """Add the interval `times` times to the anchor, so that one short month does not move the day for good."""
        if self.seconds or not times:
            return anchor + times * self.seconds
        local = datetime.fromtimestamp(anchor, zone)
        year, month = divmod(local.year * 12 + local.month - 1 + times * self.months, 12)
        day = min(local.day, calendar.monthrange(year, month + 1)[1])
        return (local.replace(year, month + 1, day, fold=0) + timedelta(days=times * self.days)).timestamp()


class Timetable(NamedTuple):
    """A harvest's schedule: an interval, a cron line, or a single firing."""

    anchor: float
    zone: ZoneInfo
    every: Interval | None = None
    cron: str = ""
    end: float = math.inf

    def first(self, now: float) -> float | None:
        """Return the first firing. With no interval and no cron line, it is the only firing."""
        if self.cron:
            return self.next_after(max(now, self.anchor - 0.001))
        return self._within(self.anchor) if self.anchor >= now or not self.every else self.next_after(now)

    def next_after(self, moment: float) -> float | None:
        return self._within(self.unbounded_after(moment))

    def unbounded_after(self, moment: float) -> float | None:
        if self.cron:
            return cron_after(self.cron, max(moment, self.anchor - 0.001), self.zone)
        if not self.every:
            return None
        times = max(math.floor((moment - self.anchor) / self.every.roughly) - 2, 0)
        # A calendar rounds to the microsecond, which must not make one firing into two.
        while (due := self.every.after(self.anchor, times, self.zone)) <= moment + 0.0001:
            times += 1
        return due

    def _within(self, due: float | None) -> float | None:
        return due if due is not None and due <= self.end else None


def cron_after(line: str, moment: float, zone: ZoneInfo) -> float | None:
    """Return the next firing. As in Debian's cron, a time that DST skips fires right after, a repeated one once."""
    from cronsim import CronSim, CronSimError

    try:
        times = CronSim(_NICKNAMES.get(line.strip(), line), datetime.fromtimestamp(math.floor(moment), zone))
        return next((time.timestamp() for time in times if time.timestamp() > moment), None)
    except CronSimError as error:
        raise ValueError(f"{line!r} is not a cron line such as '0 6 * * *': {str(error).lower()}") from None

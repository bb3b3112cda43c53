"""Hits over time, in periods that suit their span."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date

_EPOCH = date(1970, 1, 1).toordinal()
# The most days that are still shown by the day or by the month, and how much of an ISO date names such a period.
_SCALES = ((62, len("2027-01-31")), (5 * 366, len("2027-01")))


def periods(by_day: Mapping[int, int]) -> dict[str, int]:
    """Sum the counts of days since 1970 by the day, the month or the year. Periods between that have none get 0."""
    if not by_day:
        return {}
    first, last = min(by_day), max(by_day)
    length = next((length for most, length in _SCALES if last - first < most), len("2027"))
    summed = dict[str, int]()
    for day in sorted({*range(first, last, 1 if last - first < _SCALES[-1][0] else 365), *by_day}):
        period = date.fromordinal(_EPOCH + day).isoformat()[:length]
        summed[period] = summed.get(period, 0) + by_day.get(day, 0)
    return summed

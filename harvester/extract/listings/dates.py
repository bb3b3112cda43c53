"""Parses dates as sitemaps, feeds and repositories write them."""

from __future__ import annotations

import email.utils
import re
from datetime import UTC, datetime

_DAY = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:Z|[+-]\d\d:\d\d)?")
_ZONE = re.compile(r" ?(?:UTC|GMT|Z)$| (?=[+-]\d\d:?\d\d$)")


def seconds(text: str) -> float | None:
    """Return the date in seconds since 1970. A time with no zone is taken as UTC."""
    if not 7 < len(text) < 60:
        return None
    try:
        if day := _DAY.fullmatch(text):
            # A day stands for its end, since a change later that day would otherwise seem old.
            moment = datetime(int(day[1]), int(day[2]), int(day[3]), 23, 59, 59, tzinfo=UTC)
        elif text[:4].isdigit():
            moment = datetime.fromisoformat(_ZONE.sub("", text.upper()))
        else:
            moment = email.utils.parsedate_to_datetime(text)
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None
    return since if since > 86_400 else None  # Databases give the first day of 1970 for an unknown date.


def latest(first: float | None, second: float | None) -> float | None:
    return max(first or 0, second or 0) or None

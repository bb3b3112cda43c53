"""Numbers and outside text, made fit for people to read."""

from __future__ import annotations

import functools
import unicodedata
from datetime import UTC, datetime, timedelta, tzinfo

_EPOCH = datetime.fromtimestamp(0, UTC)
_ONLY_DIGITS = str.maketrans("", "", "-T:.Z")


def readable_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 1000 else f"{size:,.0f} {unit}"


def readable_time(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.3g} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "min"), (0 if hours else rest, "s"))
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, limit: int | None = None) -> str:
    """Escape control characters, so that the text cannot forge a log line, move a cursor or upset a database."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return text if limit is None or len(text) <= limit else f"{text[: limit - 3]}..."


def is_name(text: str, longest: int, signs: str) -> bool:
    """Tell whether the text is words of any script, with only these signs among them and none at its start."""
    # Many scripts write vowels as marks, which are no letters to str.isalnum.
    is_spelt = all(unicodedata.category(c)[0] in "LMN" or c in f" {signs}" for c in text)
    return is_spelt and text[:1].isalnum() and text == text.strip() and len(text) <= longest


def spreadsheet_text(text: str) -> str:
    """Escape text so that no spreadsheet takes it for a formula (CSV injection)."""
    return f"'{one_line(text)}" if text.lstrip().startswith(("=", "+", "-", "@")) else one_line(text)


def read_moment(text: str, zone: tzinfo, is_end: bool = False) -> float:
    """Parse an ISO 8601 date or time into seconds since 1970. As the end of a period, a date includes its whole day."""
    given = datetime.fromisoformat(text)
    if is_end and len(text) <= 10:
        # Not every day has 24 hours, and the last second of one may occur twice.
        return given.replace(hour=23, minute=59, second=59, fold=1, tzinfo=zone).timestamp() + 1
    return given.replace(tzinfo=given.tzinfo or zone).timestamp()


def iso_time(moment: float) -> str:
    """Format seconds since 1970 as ISO 8601 in UTC, to the millisecond."""
    # The time is cut off, never rounded: a revisit record must repeat the WARC-Date of its original exactly.
    seconds, milliseconds = divmod(int(moment * 1000), 1000)
    return f"{_iso_second(seconds)}.{milliseconds:03}Z"


def iso_to_second(moment: float) -> str:
    """Format as `iso_time` does, without the milliseconds."""
    return f"{iso_time(moment)[:19]}Z"


@functools.lru_cache(maxsize=64)  # A crawl and its logs name the same second many times over.
def _iso_second(seconds: int) -> str:
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().removesuffix("+00:00")


def optional_time(moment: float | None) -> str | None:
    return iso_time(moment) if moment else None


def compact_time(moment: float) -> str:
    """Return the seventeen digits of `iso_time`."""
    seconds, milliseconds = divmod(int(moment * 1000), 1000)
    return f"{_compact_second(seconds)}{milliseconds:03}"


@functools.lru_cache(maxsize=64)
def _compact_second(seconds: int) -> str:
    return _iso_second(seconds).translate(_ONLY_DIGITS)

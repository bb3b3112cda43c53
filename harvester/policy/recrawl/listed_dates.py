"""Whether the date that a feed or sitemap gives a page means that the archive's copy is out of date."""

from __future__ import annotations

_DAY = 86_400


def has_changed(modified: float, fetched_at: float, modified_then: float | None, now: float) -> bool:
    """`modified_then` is the date that the page was given when it was last fetched, if it was given any."""
    if modified_then is None:
        return modified + 1 > fetched_at  # Most dates leave out the fraction of their second.
    # The copy may have come from a cache, or the site may be wrong about its time zone.
    if modified > modified_then:
        return True
    # A date without a time is read as the day's last second, and stays the same however often the page is edited.
    is_today = modified % _DAY == _DAY - 1 and modified - now < 2 * _DAY
    return modified > fetched_at and (modified <= now or is_today)

"""How long a domain is left alone, and how many connections it gets."""

from __future__ import annotations

import email.utils
from datetime import UTC
from typing import NamedTuple

from harvester.template.model import PolitenessSettings
from harvester.urls.domains import host_and_parents, registered_domain

BUSY_STATUSES = frozenset({429, 503})
_LONGEST_BACKOFF = 60.0  # The limit holds only where there is no Retry-After to go by.
_LONGEST_SEGMENT = 60.0  # One that plays for longer is a whole file, which a reader would simply download.
_SHORTEST_SEGMENT_GAP = 0.2  # A manifest may claim any duration, and name anyone's URLs.


class HostPoliteness(NamedTuple):
    """The lock, the connection limits and the delay that apply to one host."""

    lock: str  # A request takes the lock of this name.
    connections: int
    address_connections: int
    fixed_delay: float | None


def politeness_for(host: str, settings: PolitenessSettings) -> HostPoliteness:
    domain = registered_domain(host)
    lock = domain if settings.per == "domain" else host
    named = next((name for name in host_and_parents(host) if name in settings.domains), None)
    if named is None:
        return HostPoliteness(lock, settings.connections_per_domain, settings.connections_per_address, settings.delay)
    special = settings.domains[named]
    connections = special.connections or settings.connections_per_domain
    return HostPoliteness(
        # A host with politeness settings of its own must not spend, or cut short, the gap of the rest of its domain.
        named if len(named) > len(lock) else lock,
        connections,
        max(connections, settings.connections_per_address),
        settings.delay if special.delay is None else special.delay,
    )


def gap(settings: PolitenessSettings, politeness: HostPoliteness, response_time: float, crawl_delay: float) -> float:
    """Return the seconds from the end of a response to the next request on that connection."""
    if politeness.fixed_delay is not None:
        return max(politeness.fixed_delay, crawl_delay)
    proportional = min(max(settings.delay_factor * response_time, settings.min_delay), settings.max_delay)
    return max(proportional, crawl_delay)


def resource_gap(usual: float, resource_delay: float, crawl_delay: float) -> float:
    """Return the gap after a rendered page's subrequest. A site's own Crawl-delay is never cut short."""
    return max(min(usual, resource_delay), crawl_delay)


def rest_after_segment(plays: float, speed: float | None, response_time: float) -> float:
    """Return the seconds until the next segment, if a stream may come `speed` times as fast as it plays."""
    return max(min(plays, _LONGEST_SEGMENT) / speed - response_time, 0.0) if speed else 0.0


def segment_gap(
    settings: PolitenessSettings, politeness: HostPoliteness, usual: float, rest: float, crawl_delay: float
) -> float:
    """Return the gap after a segment. A delay that the template gives to this domain by name is never cut short."""
    if politeness.fixed_delay != settings.delay:
        return usual
    return resource_gap(usual, max(rest, _SHORTEST_SEGMENT_GAP), crawl_delay)


def backoff(settings: PolitenessSettings, times: int, retry_after: str | None, date: str | None, now: float) -> float:
    """Return the seconds to back off after so many 429s or 503s in a row, unless Retry-After says otherwise."""
    asked = _retry_after(retry_after or "", date or "", now)
    if asked is None:
        return min(2.0 ** min(times, 16), _LONGEST_BACKOFF)
    return min(max(asked, 1.0), settings.max_retry_after)


def _retry_after(value: str, date: str, now: float) -> float | None:
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return float(value)
    until = _http_date(value)
    # Measured against the server's own Date, a wrong clock on either side does no harm.
    return None if until is None else until - (_http_date(date) or now)


def _http_date(text: str) -> float | None:
    try:
        moment = email.utils.parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


class Throttle:
    """A cap on bytes a second. It says how long to pause; the caller does the pausing."""

    def __init__(self) -> None:
        self._paid_until = 0.0

    def pause(self, size: int, rate: float, now: float) -> float:
        self._paid_until = max(self._paid_until, now) + size / rate
        return self._paid_until - now

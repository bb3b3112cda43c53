"""Quotas that a template sets for a part of a domain, such as one folder. They count and stop that part alone.

A lower quota lies within the domain's. A higher one is an exception to it, and its captures do not count against it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harvester.policy.limits import quotas
from harvester.policy.scope.overlays import Overlays
from harvester.template.model import Quota, QuotaSettings, Template
from harvester.urls import Url, surts
from harvester_db.model import Usage

SiteUsage = Mapping[tuple[str, str, str], Usage]  # The key is the sites' numbers, the host and the origin.

_UNLIMITED = dict.fromkeys(("objects", "bytes", "ok_objects", "ok_bytes"))


class Meter(NamedTuple):
    """A quota, and what has been used of it."""

    unit: str  # The unit is domain, host or server.
    quota: Quota
    used: Usage
    in_flight: int
    may_stop_queue: bool = True


class SiteQuotas:
    """Works out which quotas apply to a URL when some of a template's `sites` set their own."""

    def __init__(self, template: Template, overlays: Overlays) -> None:
        self._template, self._overlays = template, overlays
        self._limits = {number: _limits(template, site.set) for number, site in enumerate(template.sites)}
        self._limits = {number: limits for number, limits in self._limits.items() if limits}
        self._raising = [
            number
            for number, limits in self._limits.items()
            if any(_is_higher(most, _limit_of(template.quota, key)) for key, most in limits.items())
        ]
        self._has_exceptions = functools.lru_cache(maxsize=1024)(self._find_exceptions)

    def __bool__(self) -> bool:
        return bool(self._limits)

    def label(self, url: Url, queue: str) -> str | None:
        """List the numbers of the sites whose own quotas a capture counts against."""
        return ",".join(map(str, self._split(url, queue)[1])) or None

    def meters(self, url: Url, queue: str, totals: Sequence[Meter], by_site: SiteUsage) -> Iterator[Meter]:
        """Yield the meters that apply in place of the `totals` of the URL's domain, host and server."""
        whole, partial = self._split(url, queue)
        general = {key: most for number in whole for key, most in self._limits[number].items()}
        owners = {key: number for number in partial for key in self._limits[number]}
        for total in totals:
            unit = total.unit
            rows = [(sites, used) for (sites, host, origin), used in by_site.items() if _is_in(unit, url, host, origin)]
            for name in _UNLIMITED:
                key = (unit, name)
                most = general.get(key, _limit_of(self._template.quota, key))
                if key in owners:
                    own = self._limits[owners[key]][key]
                    yield _meter(total, name, own, _sum(rows, name, [owners[key]]), may_stop_queue=False)
                    if _is_higher(own, most):
                        continue
                exceptions = [n for n in self._raising if _is_higher(self._limits[n].get(key, 0), most)]
                amount = getattr(total.used, name) - _sum(rows, name, exceptions)
                yield _meter(total, name, most, amount, not self._has_exceptions(queue))
        # No site is an exception to the caps of a registered domain.
        yield totals[0]._replace(quota=quotas.of_queue(self._unlimited, queue))

    @functools.cached_property
    def _unlimited(self) -> QuotaSettings:
        quota = self._template.quota
        return quota.model_copy(update={"domain": quota.domain.model_copy(update=_UNLIMITED)})

    def _split(self, url: Url, queue: str) -> tuple[list[int], list[int]]:
        """Divide the URL's sites that set a quota into those that cover its whole queue, and those that do not."""
        numbers = [number for number in self._overlays.sites_of(url) if number in self._limits]
        whole = [number for number in numbers if self._covers(number, queue)]
        return whole, [number for number in numbers if number not in whole]

    def _covers(self, number: int, queue: str) -> bool:
        is_host = self._template.frontier.queue_by == "host"
        return surts.prefix(f"{queue}/" if is_host else queue).startswith(self._template.sites[number].prefixes)

    def _find_exceptions(self, queue: str) -> bool:
        """Whether some of the queue's URLs may still be fetched once its own quota is used up."""
        domain, sites = surts.prefix(queue).partition(")")[0], self._template.sites
        return any(
            sites[number].patterns or any(prefix.startswith(domain) for prefix in sites[number].prefixes)
            for number in self._raising
            if not self._covers(number, queue)
        )


def _limits(
    template: Template, changes: Mapping[str, Mapping[str, Mapping[str, object]]]
) -> dict[tuple[str, str], int | None]:
    if "quota" not in changes:
        return {}
    quota = template.with_changes({"quota": changes["quota"]}).quota
    return {(unit, name): _limit_of(quota, (unit, name)) for unit, names in changes["quota"].items() for name in names}


def _limit_of(quota: QuotaSettings, key: tuple[str, str]) -> int | None:
    most: int | None = getattr(getattr(quota, key[0]), key[1])
    return most


def _is_higher(own: int | None, general: int | None) -> bool:
    return general is not None and (own is None or own > general)


def _is_in(unit: str, url: Url, host: str, origin: str) -> bool:
    return unit == "domain" or (host == url.host if unit == "host" else origin == url.origin)


def _sum(rows: Sequence[tuple[str, Usage]], name: str, numbers: Sequence[int]) -> int:
    wanted = set(map(str, numbers))
    return sum(getattr(used, name) for sites, used in rows if not wanted.isdisjoint(sites.split(",")))


def _meter(total: Meter, name: str, most: int | None, amount: int, may_stop_queue: bool) -> Meter:
    quota = total.quota.model_copy(update=_UNLIMITED | {name: most})
    return Meter(total.unit, quota, Usage(**{name: amount}), total.in_flight, may_stop_queue)

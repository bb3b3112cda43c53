"""Counting fetches against quotas before they begin, so that parallel ones meet a limit exactly."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

from harvester.crawl.brief import Brief
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.results import Ledger
from harvester.crawl.sites import Server
from harvester.crawl.station import Station
from harvester.crawl.waiting import Event, Interrupted
from harvester.rules import caps, hops, quotas
from harvester.rules.site_quotas import Meter
from harvester_db import sites
from harvester_db.rows import Usage

_LOOK_AGAIN = 0.25
_NEAR_OBJECTS, _NEAR_BYTES = 2000, 100_000_000


class OverQuota(Exception):
    """The URL is logged as over a quota, and the rest of its queue goes on."""


class Budget:
    def __init__(self, station: Station, brief: Brief, ledger: Ledger) -> None:
        self._station, self._brief, self._ledger = station, brief, ledger
        self._allowance = 0  # objects that the job has set aside for this lease
        self._in_flight = 0
        self._objects = self._bytes = 0  # captured, and not yet committed
        self._job_bytes = 0
        self._changed = Event()

    def committed(self, objects: int, size: int, allowance: int, job_bytes: int) -> None:
        self._objects -= objects
        self._bytes -= size
        self._allowance, self._job_bytes = allowance, job_bytes
        self._announce()

    @property
    def needs_allowance(self) -> bool:
        return self._brief.template.limits.objects is not None and self._allowance <= self._objects + self._in_flight

    def check(self, lane: Lane, item: Item, server: Server) -> None:
        """Raises OverQuota; or, having closed the lane, Interrupted."""
        when_reached = item.template.quota.when_reached
        reached = [
            (meter, limit)
            for meter in self._meters(lane, item, server)
            if (limit := quotas.reached(meter.quota, meter.used))
        ]
        for meter, limit in reached:
            if meter.may_stop_queue and meter.unit == "domain":
                if when_reached == "log" and not lane.closing.is_set():
                    lane.spent = limit
                    raise OverQuota(f"domain-{limit}")
                lane.close(stop_reason=limit)
                raise Interrupted
        if lane.closing_for(item).is_set():
            raise Interrupted
        for meter, limit in reached:
            if when_reached != "retire" or not meter.may_stop_queue:
                raise OverQuota(f"{meter.unit}-{limit}")
            lane.close(stop_reason=limit)
            raise Interrupted

    def is_spent(self, lane: Lane, item: Item) -> bool:
        """Whether the queue is about to be stopped by its quota."""
        return quotas.reached(caps.of_queue(item.template.quota, lane.name), lane.usage) is not None

    @contextlib.contextmanager
    def place(self, lane: Lane, item: Item, server: Server) -> Iterator[None]:
        """Hold a place for one object. If the fetches in flight might fill a quota, wait to see whether they do."""
        self.check(lane, item, server)
        while not self._has_room(lane, item, server):
            if item.errand and self.job_is_full():
                raise Interrupted  # the job cannot end before the page that waits for this
            self._changed.wait(_LOOK_AGAIN)
            self.check(lane, item, server)
        self._hold(lane, item, server, 1)
        try:
            yield
        finally:
            self._hold(lane, item, server, -1)
            self._announce()

    def bytes_left(self, lane: Lane, item: Item, server: Server) -> float:
        """Under the tightest quota or limit."""
        limit = self._brief.template.limits.bytes
        of_job = math.inf if limit is None else limit - self._job_bytes - self._bytes
        return min(of_job, *(quotas.bytes_left(meter.quota, meter.used) for meter in self._meters(lane, item, server)))

    def is_running_out(self, lane: Lane, item: Item, server: Server) -> bool:
        """Whether the URLs that a lane has at hand could use up a quota or a limit."""
        limit = self._brief.template.limits.objects
        return (
            (limit is not None and self._allowance - self._objects < _NEAR_OBJECTS)
            or any(quotas.reached(meter.quota, meter.used, _NEAR_OBJECTS) for meter in self._meters(lane, item, server))
            or self.bytes_left(lane, item, server) < _NEAR_BYTES
        )

    def sites_of(self, lane: Lane, item: Item) -> str | None:
        """The template's sites whose own quotas the URL counts against."""
        return self._brief.site_quotas.label(item.url, lane.name) if self._brief.site_quotas else None

    def spend(self, lane: Lane, item: Item, server: Server, status: int, size: int) -> None:
        self._count(lane, item, server, status, size, 1)
        if self.job_is_full():
            self._ledger.due.set()

    def refund(self, lane: Lane, item: Item, server: Server, status: int, size: int) -> None:
        """For a page that was counted, and then could not be rendered to its end."""
        self._count(lane, item, server, status, size, -1)
        lane.spent, lane.release = None, lane.release._replace(stop_reason=None)
        self._announce()

    def _count(self, lane: Lane, item: Item, server: Server, status: int, size: int, times: int) -> None:
        usages = [lane.usage, item.host.usage, server.usage]
        if lane.site_usage is not None and (label := self.sites_of(lane, item)):
            usages.append(lane.site_usage.setdefault((label, server.host, server.origin), Usage()))
        for usage in usages:
            usage.count(status, size, item.pending.hops.endswith(hops.GUESS), times)
        self._objects += times
        self._bytes += times * size

    def _meters(self, lane: Lane, item: Item, server: Server) -> Sequence[Meter]:
        quota = item.template.quota
        totals = (
            Meter("domain", caps.of_queue(quota, lane.name), lane.usage, lane.in_flight),
            Meter("host", quota.host, item.host.usage, item.host.in_flight),
            Meter("server", quota.server, server.usage, server.in_flight),
        )
        if not self._brief.site_quotas:
            return totals
        if lane.site_usage is None:
            stored = self._station.ask(sites.usage_of_sites, self._brief.job_id, lane.id)
            lane.site_usage = stored if lane.site_usage is None else lane.site_usage  # Another runner may have won.
        return list(self._brief.site_quotas.meters(item.url, lane.name, totals, lane.site_usage))

    def _has_room(self, lane: Lane, item: Item, server: Server) -> bool:
        if self.needs_allowance or self.job_is_full():
            return False
        return not any(
            quotas.reached(meter.quota, meter.used, meter.in_flight) for meter in self._meters(lane, item, server)
        )

    def job_is_full(self) -> bool:
        limits = self._brief.template.limits
        return (limits.bytes is not None and self._job_bytes + self._bytes >= limits.bytes) or (
            limits.objects is not None and self._objects >= self._allowance
        )

    def _hold(self, lane: Lane, item: Item, server: Server, places: int) -> None:
        self._in_flight += places
        lane.in_flight += places
        item.host.in_flight += places
        server.in_flight += places

    def _announce(self) -> None:
        # Those who wait now are woken; those who come later wait for the next change.
        self._changed.set()
        self._changed.clear()

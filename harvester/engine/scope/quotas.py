"""Counting fetches against quotas before they begin, so that parallel fetches meet a limit exactly."""

from __future__ import annotations

import math
from collections.abc import Sequence

from harvester.engine.dedup import duplicates
from harvester.engine.state.concurrency import Event
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.job_context import Brief
from harvester.engine.state.results import Ledger, Result
from harvester.engine.state.worker_env import Station
from harvester.policy.limits import caps, quotas
from harvester.policy.limits.site_quotas import Meter
from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.crawl import sites
from harvester_db.model import UrlState, Usage, counted_status

_LOOK_AGAIN = 0.25
_NEAR_OBJECTS, _NEAR_BYTES = 2000, 100_000_000
_PAST_QUOTA = 10_000_000  # A response of unknown length may cross a quota in bytes by this much.


def stop_if_over_quota(uri: CrawlUrl) -> Result | None:
    """Stop the URL's whole queue, or log just this URL as over a quota, as the template says."""
    lane, when_reached = uri.lane, uri.template.quota.when_reached
    meters = uri.crawler.budget.meters(uri)
    reached = [(meter, limit) for meter in meters if (limit := quotas.reached(meter.quota, meter.used))]
    for meter, limit in reached:
        if meter.may_stop_queue and meter.unit == "domain":
            if when_reached == "log" and not lane.closing.is_set():
                lane.spent = limit
                return uri.ended(UrlState.PARKED, Status.OVER_QUOTA, f"domain-{limit}")
            lane.close(stop_reason=limit)
            return uri.untouched()
    if lane.closing_for(uri.item).is_set():
        return uri.untouched()
    for meter, limit in reached:
        if when_reached != "retire" or not meter.may_stop_queue:
            return uri.ended(UrlState.PARKED, Status.OVER_QUOTA, f"{meter.unit}-{limit}")
        lane.close(stop_reason=limit)
        return uri.untouched()
    return None


def reserve_quota(uri: CrawlUrl) -> Result | None:
    """Reserve room for one object. If the fetches in flight might fill a quota, wait to see whether they do."""
    budget = uri.crawler.budget
    while not (ending := stop_if_over_quota(uri)):
        if budget.try_to_reserve(uri):
            uri.on_close.append(budget.release)
            uri.request.max_stream_size = budget.bytes_left(uri) + _PAST_QUOTA
            return None
        if uri.item.requester.is_waiting and budget.job_is_full():
            return uri.untouched()  # The job cannot end before the page that is waiting for this.
        budget.changed.wait(_LOOK_AGAIN)
    return ending


def count_against_quota(uri: CrawlUrl) -> None:
    response, budget = uri.exchange.response, uri.crawler.budget
    size = duplicates.counted_size(uri.template.dedup, response, uri.result.original)
    uri.counted = counted_status(response.status, uri.result.notes), size
    uri.result.sites = budget.sites_of(uri)
    budget.spend(uri)


class Budget:
    """Keeps the counts of what is in flight or not yet committed, which the database does not know of."""

    def __init__(self, station: Station, brief: Brief, ledger: Ledger) -> None:
        self.changed = Event()
        self._station, self._brief, self._ledger = station, brief, ledger
        self._allowance = 0  # The job has set this many objects aside for this lease.
        self._reserved: set[CrawlUrl] = set()
        self._objects = self._bytes = 0  # These are captured, and not yet committed.
        self._job_bytes = 0

    def committed(self, objects: int, size: int, allowance: int, job_bytes: int) -> None:
        self._objects -= objects
        self._bytes -= size
        self._allowance, self._job_bytes = allowance, job_bytes
        self._announce()

    @property
    def needs_allowance(self) -> bool:
        has_limit = self._brief.template.limits.objects is not None
        return has_limit and self._allowance <= self._objects + len(self._reserved)

    def job_is_full(self) -> bool:
        limits = self._brief.template.limits
        has_all_bytes = limits.bytes is not None and self._job_bytes + self._bytes >= limits.bytes
        return has_all_bytes or (limits.objects is not None and self._objects >= self._allowance)

    def is_spent(self, uri: CrawlUrl) -> bool:
        """Whether the URL's queue is about to be stopped by its quota."""
        return quotas.reached(caps.of_queue(uri.template.quota, uri.lane.name), uri.lane.usage) is not None

    def is_running_out(self, uri: CrawlUrl) -> bool:
        """Whether the URLs that the queue has loaded could use up a quota or a limit."""
        limit = self._brief.template.limits.objects
        return (
            (limit is not None and self._allowance - self._objects < _NEAR_OBJECTS)
            or any(quotas.reached(meter.quota, meter.used, _NEAR_OBJECTS) for meter in self.meters(uri))
            or self.bytes_left(uri) < _NEAR_BYTES
        )

    def bytes_left(self, uri: CrawlUrl) -> float:
        """Return what is left under the tightest quota or limit."""
        limit = self._brief.template.limits.bytes
        of_job = math.inf if limit is None else limit - self._job_bytes - self._bytes
        return min(of_job, *(quotas.bytes_left(meter.quota, meter.used) for meter in self.meters(uri)))

    def sites_of(self, uri: CrawlUrl) -> str | None:
        """Name the template's sites whose own quotas the URL counts against."""
        return self._brief.site_quotas.label(uri.url, uri.lane.name) if self._brief.site_quotas else None

    def meters(self, uri: CrawlUrl) -> Sequence[Meter]:
        """Return each quota that applies to the URL, with what has been used of it."""
        quota, lane = uri.template.quota, uri.lane
        totals = (
            Meter("domain", caps.of_queue(quota, lane.name), lane.usage, lane.in_flight),
            Meter("host", quota.host, uri.host.usage, uri.host.in_flight),
            Meter("server", quota.server, uri.server.usage, uri.server.in_flight),
        )
        if not self._brief.site_quotas:
            return totals
        if lane.site_usage is None:
            stored = self._station.ask(sites.usage_of_sites, self._brief.job_id, lane.id)
            # Another greenlet may have read it during the query.
            lane.site_usage = stored if lane.site_usage is None else lane.site_usage
        return list(self._brief.site_quotas.meters(uri.url, lane.name, totals, lane.site_usage))

    def try_to_reserve(self, uri: CrawlUrl) -> bool:
        if self.needs_allowance or self.job_is_full():
            return False
        if any(quotas.reached(meter.quota, meter.used, meter.in_flight) for meter in self.meters(uri)):
            return False
        self._reserved.add(uri)
        _count_in_flight(uri, 1)
        return True

    def release(self, uri: CrawlUrl) -> None:
        if uri in self._reserved:
            self._reserved.remove(uri)
            _count_in_flight(uri, -1)
            self._announce()

    def spend(self, uri: CrawlUrl) -> None:
        self._count(uri, 1)
        self.release(uri)
        if self.job_is_full():
            self._ledger.due.set()

    def refund(self, uri: CrawlUrl) -> None:
        """Take back a response that was counted, and then was not kept."""
        self._count(uri, -1)
        uri.lane.spent, uri.lane.release = None, uri.lane.release._replace(stop_reason=None)
        self._announce()

    def _count(self, uri: CrawlUrl, times: int) -> None:
        assert uri.counted
        (status, size), lane, server = uri.counted, uri.lane, uri.server
        usages = [lane.usage, uri.host.usage, server.usage]
        if lane.site_usage is not None and uri.result.sites:
            usages.append(lane.site_usage.setdefault((uri.result.sites, server.host, server.origin), Usage()))
        for usage in usages:
            usage.count(status, size, uri.pending.hops.endswith(hops.GUESS), times)
        self._objects += times
        self._bytes += times * size

    def _announce(self) -> None:
        # This wakes those who are waiting now. Those who come later wait for the next change.
        self.changed.set()
        self.changed.clear()


def _count_in_flight(uri: CrawlUrl, change: int) -> None:
    uri.lane.in_flight += change
    uri.host.in_flight += change
    uri.server.in_flight += change

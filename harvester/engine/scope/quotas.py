"""Counting fetches against quotas before they begin, so that parallel fetches meet a limit exactly."""

from __future__ import annotations

import math
from collections.abc import Sequence

from harvester.engine.dedup import duplicates
from harvester.engine.state.concurrency import Event
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.results import Result, ResultBuffer
from harvester.engine.state.worker_env import WorkerEnv
from harvester.policy.limits import quotas
from harvester.policy.limits.site_quotas import Meter
from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.crawl import sites
from harvester_db.model import UrlState, Usage, counted_status

_POLL_EVERY = 0.25
_NEAR_OBJECTS, _NEAR_BYTES = 2000, 100_000_000
_PAST_QUOTA = 10_000_000  # A response of unknown length may cross a quota in bytes by this much.


def stop_if_over_quota(uri: CrawlUrl) -> Result | None:
    """Stop the URL's whole queue, or log just this URL as over a quota, as the template says."""
    queue, when_reached = uri.queue, uri.template.quota.when_reached
    meters = uri.crawler.quota_tracker.meters(uri)
    reached = [(meter, limit) for meter in meters if (limit := quotas.reached(meter.quota, meter.used))]
    for meter, limit in reached:
        if meter.may_stop_queue and meter.unit == "domain":
            if when_reached == "log" and not queue.stopping.is_set():
                queue.spent = limit
                return uri.ended(UrlState.PARKED, Status.OVER_QUOTA, f"domain-{limit}")
            queue.close(stop_reason=limit)
            return uri.untouched()
    if queue.stopping_for(uri.item).is_set():
        return uri.untouched()
    for meter, limit in reached:
        if when_reached != "retire" or not meter.may_stop_queue:
            return uri.ended(UrlState.PARKED, Status.OVER_QUOTA, f"{meter.unit}-{limit}")
        queue.close(stop_reason=limit)
        return uri.untouched()
    return None


def reserve_quota(uri: CrawlUrl) -> Result | None:
    """Reserve room for one object. If the fetches in flight might fill a quota, wait to see whether they do."""
    quota_tracker = uri.crawler.quota_tracker
    while not (ending := stop_if_over_quota(uri)):
        if quota_tracker.try_to_reserve(uri):
            uri.on_close.append(quota_tracker.release)
            uri.request.max_stream_size = quota_tracker.bytes_left(uri) + _PAST_QUOTA
            return None
        if uri.item.requester.is_waiting and quota_tracker.job_is_full():
            return uri.untouched()  # The job cannot end before the page that is waiting for this.
        quota_tracker.changed.wait(_POLL_EVERY)
    return ending


def count_against_quota(uri: CrawlUrl) -> None:
    response, quota_tracker = uri.exchange.response, uri.crawler.quota_tracker
    size = duplicates.counted_size(uri.template.dedup, response, uri.result.original)
    uri.counted = counted_status(response.status, uri.result.notes), size
    uri.result.sites = quota_tracker.sites_of(uri)
    quota_tracker.spend(uri)
    uri.on_close.append(quota_tracker.refund_unless_captured)


class QuotaTracker:
    """Keeps the counts of what is in flight or not yet committed, which the database does not know of."""

    def __init__(self, env: WorkerEnv, context: JobContext, buffer: ResultBuffer) -> None:
        self.changed = Event()
        self._env, self._context, self._buffer = env, context, buffer
        self._allowance = 0  # The job has set this many objects aside for this lease.
        self._reserved: set[CrawlUrl] = set()
        self._objects = self._bytes = 0  # These are captured, and not yet committed.
        self._job_bytes = 0
        self._held_over = 0  # The last commit left this many objects unrecorded, such as pages being rendered.

    def uncommitted_after(self, objects: int) -> int:
        return self._objects - objects

    def committed(self, objects: int, size: int, held_over: int, allowance: int, job_bytes: int) -> None:
        self._objects -= objects
        self._held_over = held_over
        self._bytes -= size
        self._allowance, self._job_bytes = allowance, job_bytes
        self._announce()

    @property
    def needs_allowance(self) -> bool:
        has_limit = self._context.template.limits.objects is not None
        return has_limit and self._allowance <= self._objects + len(self._reserved)

    def job_is_full(self) -> bool:
        """An allowance that is used up says nothing of the job. Only a commit that could not renew it does."""
        limits = self._context.template.limits
        has_all_bytes = limits.bytes is not None and self._job_bytes + self._bytes >= limits.bytes
        has_all_objects = limits.objects is not None and self._allowance <= min(self._held_over, self._objects)
        return has_all_bytes or has_all_objects

    def is_spent(self, uri: CrawlUrl) -> bool:
        """Whether the URL's queue is about to be stopped by its quota."""
        return quotas.reached(quotas.of_queue(uri.template.quota, uri.queue.name), uri.queue.usage) is not None

    def is_running_out(self, uri: CrawlUrl) -> bool:
        """Whether the URLs that the queue has loaded could use up a quota or a limit."""
        limit = self._context.template.limits.objects
        return (
            (limit is not None and self._allowance - self._objects < _NEAR_OBJECTS)
            or any(quotas.reached(meter.quota, meter.used, _NEAR_OBJECTS) for meter in self.meters(uri))
            or self.bytes_left(uri) < _NEAR_BYTES
        )

    def has_room(self, uri: CrawlUrl, objects: int, size: int) -> bool:
        """Whether every quota of the URL, and the limits of the job, leave room for so much more."""
        limit = self._context.template.limits.objects
        return (
            (limit is None or limit > objects)
            and not any(quotas.reached(meter.quota, meter.used, objects) for meter in self.meters(uri))
            and self.bytes_left(uri) > size
        )

    def bytes_left(self, uri: CrawlUrl) -> float:
        """Return what is left under the tightest quota or limit."""
        limit = self._context.template.limits.bytes
        of_job = math.inf if limit is None else limit - self._job_bytes - self._bytes
        return min(of_job, *(quotas.bytes_left(meter.quota, meter.used) for meter in self.meters(uri)))

    def sites_of(self, uri: CrawlUrl) -> str | None:
        """Name the template's sites whose own quotas the URL counts against."""
        return self._context.site_quotas.label(uri.url, uri.queue.name) if self._context.site_quotas else None

    def meters(self, uri: CrawlUrl) -> Sequence[Meter]:
        """Return each quota that applies to the URL, with what has been used of it."""
        quota, queue = uri.template.quota, uri.queue
        domain = Meter("domain", quotas.of_queue(quota, queue.name), queue.usage, queue.in_flight)
        if not (self._context.site_quotas or quotas.is_set(quota.host) or quotas.is_set(quota.server)):
            return (domain,)
        totals = (
            domain,
            Meter("host", quota.host, uri.host.usage, uri.host.in_flight),
            Meter("server", quota.server, uri.server.usage, uri.server.in_flight),
        )
        if not self._context.site_quotas:
            return totals
        if queue.site_usage is None:
            stored = self._env.run_query(sites.usage_of_sites, self._context.job_id, queue.id)
            # Another greenlet may have read it during the query.
            queue.site_usage = stored if queue.site_usage is None else queue.site_usage
        return list(self._context.site_quotas.meters(uri.url, queue.name, totals, queue.site_usage))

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
        has_used_allowance = self._context.template.limits.objects is not None and self._objects >= self._allowance
        if has_used_allowance or self.job_is_full():
            self._buffer.due.set()

    def refund_unless_captured(self, uri: CrawlUrl) -> None:
        """Take back a response that was counted, if a later step has stopped the URL."""
        if uri.result.exchange and uri.result.outcome:
            return
        self._count(uri, -1)
        uri.queue.spent, uri.queue.release = None, uri.queue.release._replace(stop_reason=None)
        self._announce()

    def _count(self, uri: CrawlUrl, times: int) -> None:
        assert uri.counted
        (status, size), queue, server = uri.counted, uri.queue, uri.server
        usages = [queue.usage, uri.host.usage, server.usage]
        if queue.site_usage is not None and uri.result.sites:
            usages.append(queue.site_usage.setdefault((uri.result.sites, server.host, server.origin), Usage()))
        for usage in usages:
            usage.count(status, size, uri.pending.hops.endswith(hops.GUESS), times)
        self._objects += times
        self._bytes += times * size

    def _announce(self) -> None:
        # This wakes those who are waiting now. Those who come later wait for the next change.
        self.changed.set()
        self.changed.clear()


def _count_in_flight(uri: CrawlUrl, change: int) -> None:
    uri.queue.in_flight += change
    uri.host.in_flight += change
    uri.server.in_flight += change

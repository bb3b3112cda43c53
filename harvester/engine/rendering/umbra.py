"""Pages sent to a site's own Umbra, and the URLs that it reports, which are then fetched like any embed."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from gevent.lock import Semaphore

from harvester.browser.umbra import BrokerError, ReportedUrl, Umbra
from harvester.engine.network.fetcher import PauseJob
from harvester.engine.rendering.renderer import SENT, Renderer
from harvester.engine.state.concurrency import in_thread, pause
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.fetch.client import user_agent
from harvester.fetch.resolver import AddressBook
from harvester.urls import brokers, hops
from harvester.urls.address_guard import Guard
from harvester_db.crawl import subrequests
from harvester_db.model import Job, JobState, Trail, UrlState

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

T = TypeVar("T")

_POLL_EVERY = 0.2
_AT_ONCE = 500


class RemoteUmbra(Renderer):
    """Sends each page to the broker, and queues the URLs that come back."""

    is_in_use = True

    def __init__(self, crawler: Crawler, job: Job) -> None:
        super().__init__(crawler)
        self._clock = crawler.env.clock
        # The name is the same in every shift, and in no other installation that shares the broker.
        self._umbra = Umbra(crawler.context.broker, f"harvester-{job.id}-{job.created_at * 1000:.0f}")
        self._vetting, self._is_vetted = Semaphore(), False
        self._unacknowledged: list[ReportedUrl] = []
        self._active_at = self._clock.monotonic()  # Umbra may still be at an earlier shift's pages.
        self._looked_at = self._next_look = -math.inf
        self._failures = 0

    def render(self, uri: CrawlUrl) -> bool:
        pending, http = uri.pending, uri.template.http
        waits = iter(self._crawler.context.template.http.retry_waits)
        while True:
            try:
                self._call(lambda: self._umbra.send(pending.url, pending.hops, user_agent(http)))
                break
            except BrokerError as error:
                if (wait := next(waits, None)) is None:
                    raise PauseJob(str(error)) from None
                pause(wait, self._ending)
        self._active_at = self._clock.monotonic()
        uri.result.notes.append(SENT)
        return True

    def to_commit(self, results: list[Result], job: Job) -> list[Result]:
        """A job with nothing pending is over, so its last URL is kept back until Umbra has fallen silent.

        If the shift dies meanwhile, the next one fetches that URL again, and finds what Umbra has said since.
        """
        results, self.withheld = [*filter(None, [self.withheld]), *results], None
        settled = [result for result in results if result.outcome and result.outcome.state != UrlState.PENDING]
        if self._is_final or self._is_silent or not settled or len(settled) < job.pending:
            return results
        last = self.withheld = settled[-1]
        links = [Result(last.source, candidates=last.candidates, seeds=last.seeds)] if last.candidates else []
        last.candidates, last.seeds = [], []
        return [*(result for result in results if result is not last), *links]

    def committed(self) -> None:
        if self._ending.is_set():
            return
        done, self._unacknowledged = self._unacknowledged, []
        began, waits = self._clock.monotonic(), self._crawler.context.template.http.retry_waits
        try:
            self._umbra.acknowledge(done)
            if began < self._next_look:
                return
            self._unacknowledged = self._call(lambda: self._umbra.receive(limit=_AT_ONCE))
        except BrokerError as error:
            if self._failures >= len(waits):
                raise PauseJob(str(error)) from None
            self._next_look = self._clock.monotonic() + waits[self._failures]
            self._failures += 1
            return
        if self._unacknowledged or self._failures:
            self._active_at = self._clock.monotonic()
        self._failures, self._looked_at = 0, began
        self._next_look = began + _POLL_EVERY if len(self._unacknowledged) < _AT_ONCE else began
        self._queue([report for report in self._unacknowledged if report.method == "GET"])

    def expects_more(self, job: Job) -> bool:
        return job.state == JobState.RUNNING and job.reason is None and not self._is_silent

    def finish(self, job: Job) -> None:
        with contextlib.suppress(BrokerError):
            self._umbra.acknowledge(self._unacknowledged)
            if self._is_vetted and self._is_silent and not job.pending:
                self._umbra.delete_queue()

    def close(self) -> None:
        self._umbra.close()

    @property
    def _is_silent(self) -> bool:
        return self._looked_at - self._active_at > self._crawler.context.template.browser.umbra_wait

    def _queue(self, reports: Sequence[ReportedUrl]) -> None:
        """Queue the reported URLs. Their hop paths continue their page's in the job, whatever the message says."""
        env, context, link_judge = self._crawler.env, self._crawler.context, self._crawler.context.link_judge
        by_page: dict[bytes, list[hops.Link]] = {}
        for report in reports:
            hop = report.hop if report.hop in (hops.LINK, hops.GUESS) else hops.EMBED
            by_page.setdefault(link_judge.key_of(report.parent_url), []).append(hops.Link(report.url, hop, "umbra"))
        for key, page in (env.run_query(subrequests.rows, context.job_id, [*by_page]) if by_page else {}).items():
            found = link_judge.of_links(page.url, page.queue, by_page[key])
            candidates = [candidate._replace(trail=Trail.FOUND_BY_BROWSER) for candidate in found]
            self._crawler.buffer.add(Result(page.url, candidates=candidates))

    def _call(self, work: Callable[[], T]) -> T:
        with self._vetting:
            if not self._is_vetted:
                self._umbra.address, self._is_vetted = self._address(), True
        return work()

    def _address(self) -> str:
        """A job's broker is held to the same rule as its proxy."""
        env, host = self._crawler.env, brokers.host_and_port(self._crawler.context.broker)[0]
        book = AddressBook(Guard(env.networks, [host] if env.trusts_jobs else ()), math.inf)
        try:
            answer = book.get(host) or book.add(host, in_thread(env.lookup, host))
        except (OSError, UnicodeError):
            raise BrokerError(f"Umbra's broker {host} was not found") from None
        if not answer.allowed:
            raise PauseJob(f"Umbra's broker {host} is on a private network that is not allowed")
        return answer.allowed[0]

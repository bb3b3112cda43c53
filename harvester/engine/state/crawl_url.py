"""The one value that every step of the pipeline takes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from harvester.engine.state.requester import Request
from harvester.engine.state.results import Result
from harvester.engine.state.sites import server_of
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.extract import Found
from harvester.fetch.exchange import Exchange
from harvester.fetch.wire import Response
from harvester.formatting import one_line
from harvester.policy.politeness.robots import Robots
from harvester.policy.traps.learner import TrapCase
from harvester.urls import Url
from harvester.urls.hops import Link
from harvester.urls.statuses import Status
from harvester_db.model import ERROR_NOTE, Original, UrlOutcome, UrlState

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

_MAX_REASON = 300


class CrawlUrl:
    """A URL in progress. Steps read it, and fill it in for the steps after them.

    It also makes the results with which a step can stop the URL.
    """

    # Steps fill these in, in this order. Those without a default must not be read before.
    trap_case: TrapCase | None = None
    robots: Robots
    request: Request
    send: Callable[[Request], Exchange]
    earlier: Original | None = None  # A conditional request asks about this capture.
    exchange: Exchange
    content: Response  # The content is the response, the earlier copy after a 304, or the browser's DOM.
    found: Found
    counted: tuple[int, int] | None = None  # The quotas have counted the URL with this status and size.
    found_by_browser: Collection[str] = ()
    was_consent_gate: bool = False
    unjudged: Sequence[Link] | None = None  # If it is None, all of the result's links are yet to be judged.
    has_met_outage = False

    def __init__(self, crawler: Crawler, queue: WorkQueue, item: WorkItem) -> None:
        self.crawler, self.queue, self.item = crawler, queue, item
        self.pending = item.pending
        self.url = item.url
        self.template = item.template  # The job's template includes its settings for this URL's site.
        self.host = item.host
        self.server = server_of(item.host, item.url)
        self.result = Result(item.pending)
        self.turn = crawler.new_turn()  # It is needed only for a flood of links.
        self.on_close: list[Callable[[CrawlUrl], None]] = []  # These are called however the steps end.

    def beside(self, url: Url) -> CrawlUrl:
        """Make another URL that this one needs first, such as a robots.txt."""
        return CrawlUrl(self.crawler, self.queue, self.crawler.sites.item_for(self.queue, self.item, url))

    def fetch_instead(self, url: Url) -> None:
        """Have another URL of the same server fetched and archived for this row."""
        self.url, self.item = url, self.item._replace(url=url)

    def note_internal_error(self) -> None:
        if ERROR_NOTE not in self.result.notes:
            self.result.notes.append(ERROR_NOTE)

    def close(self) -> None:
        while self.on_close:
            self.on_close.pop()(self)

    def captured(self) -> Result:
        self.result.outcome = UrlOutcome(self.pending, UrlState.DONE, tries=self.pending.tries + 1)
        return self.result

    def ended(self, state: UrlState, status: Status, reason: str, spends_try: bool = False) -> Result:
        """Take the URL out of its queue. The crawl log shows the status and the reason."""
        tries = self.pending.tries + 1 if spends_try else self.pending.tries
        return Result(self.pending, UrlOutcome(self.pending, state, one_line(reason, _MAX_REASON), int(status), tries))

    def refused(self, reason: str, status: Status = Status.OUT_OF_SCOPE) -> Result:
        return self.ended(UrlState.REFUSED, status, reason)

    def passed_over(self, state: UrlState, reason: str) -> Result:
        """Take the URL out of its queue without a line in the crawl log."""
        return Result(self.pending, UrlOutcome(self.pending, state, reason))

    def put_off(self, reason: str, until: float = 0.0, spends_try: bool = False) -> Result:
        """Leave the URL in its queue, to be tried again no sooner than `until`."""
        tries = self.pending.tries + 1 if spends_try else self.pending.tries
        outcome = UrlOutcome(self.pending, UrlState.PENDING, one_line(reason, _MAX_REASON), None, tries, until)
        return Result(self.pending, outcome)

    def untouched(self) -> Result:
        """Record nothing, because the URL's queue is being given back."""
        return Result(self.pending)

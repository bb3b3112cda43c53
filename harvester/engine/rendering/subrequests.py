"""A rendered page's requests, as URLs of the job.

Each gets its row, and is then fetched like any other URL, only at once. So the same rules and quotas hold, and no
queue fetches it again. What the job has archived already is read back.
"""

from __future__ import annotations

import contextlib
import logging
from collections import OrderedDict
from collections.abc import Collection, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from harvester import urls
from harvester.archive.reader import holder, read_response
from harvester.archive.storage import FolderStorage, Storage
from harvester.archive.writer import OPEN_SUFFIX
from harvester.browser.chromium import BrowserRequest as PageRequest
from harvester.engine.dedup import duplicates
from harvester.engine.failures import probes
from harvester.engine.network import responses
from harvester.engine.network.fetcher import Blocked, HostBackoff, ProxyDown
from harvester.engine.rendering.renderer import MAX_REPLY
from harvester.engine.state.concurrency import Event, PrioritySemaphore, in_thread
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.requester import Request, Requester
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.errors import StorageError
from harvester.extract import media_type
from harvester.fetch import forwarded_headers
from harvester.fetch.exchange import Exchange, FetchError
from harvester.fetch.wire import Response
from harvester.policy.politeness import delays
from harvester_db.crawl import subrequests
from harvester_db.crawl.subrequests import RecordLocation, SubrequestRow
from harvester_db.model import Candidate, UrlState

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

log = logging.getLogger(__name__)

_KEPT_BYTES, _KEPT = 48_000_000, 2000  # Replies are cached up to these. A large one holds a file descriptor.
_POLL_EVERY = 0.25
_WAIT_FOR_QUEUE = 120.0  # Another shift may be kept from giving one up by a long transfer.


class Subrequest(Requester):
    """A request that a page makes while it is rendered."""

    is_waiting = True

    def __init__(
        self, context: JobContext, request: PageRequest, stopping: Event, lines: MutableMapping[str, PrioritySemaphore]
    ) -> None:
        self.method = request.method
        # What is fetched ahead of a click is the next page.
        self.is_part_of_page = "prefetch" not in request.headers.get("Sec-Purpose", "")
        self.stopping = stopping  # A queue is not given back in the middle of a page.
        self._context, self._request, self._lines = context, request, lines

    def in_line(self, item: WorkItem) -> PrioritySemaphore:
        """A page's requests come by the hundred, and are sent in the order in which it made them."""
        return self._lines.setdefault(item.politeness.lock, PrioritySemaphore(item.politeness.connections))

    def gap_left(self, item: WorkItem, now: float) -> float:
        return 0.0

    def add_to(self, exchange: Exchange, cookie: str | None) -> str | None:
        exchange.method, exchange.upload = self.method, self._request.body
        exchange.headers = forwarded_headers.merged(
            self._request.headers, exchange.headers, exchange.url, exchange.settings
        )
        authorization = exchange.headers.pop("Authorization", None)
        if authorization and self._context.secret_headers.may_go_from_a_page(exchange.url):
            exchange.secret_headers = {"Authorization": authorization}
        if self._context.saved_storage:
            # A script may put a saved token into any header of its own, so none of those is recorded.
            own = forwarded_headers.set_by_script(self._request.headers).intersection(exchange.headers)
            exchange.secret_headers = {**exchange.secret_headers, **{name: exchange.headers.pop(name) for name in own}}
        if not self._context.template.http.cookies:
            return cookie
        return forwarded_headers.with_cookies(cookie, self._request.cookie)

    def gap_after(self, item: WorkItem, exchange: Exchange, gap: float, crawl_delay: float, now: float) -> float:
        """The page's next request may come sooner, as a reader's would, but the crawler's own waits the whole gap."""
        item.host.lock_domain.gap_ends_at = now + gap
        return delays.resource_gap(gap, item.template.browser.resource_delay, crawl_delay)

    def can_be_repeated(self, response: Response) -> bool:
        """A script's request for data may depend on headers that only its page can give."""
        kind = media_type(response.header("content-type"))
        is_file = kind.startswith(("image/", "font/", "text/css")) or kind.endswith("javascript")
        return self.method == "GET" and (response.status >= 400 or is_file or responses.is_page(response))


class QueueElsewhere(Exception):
    """Another shift has not given up the URL's queue. It will archive the URL, but the page goes without."""


class Served(NamedTuple):
    url_id: int
    head: Response
    body: Response  # If the capture is a revisit, this is the original's response.

    @property
    def size(self) -> int:
        return self.body.block.size


@dataclass(eq=False)
class _Fetch:
    """A URL that has been begun, until its result is committed."""

    queue: WorkQueue
    requester: Requester
    request: Request | None = None
    response: Response | None = None
    answered: Event = field(default_factory=Event)


@dataclass(eq=False)
class _Waiter:
    """A page's request that waits for its row, which it gets between two commits."""

    candidates: Sequence[Candidate]  # A page may reach one URL in several ways.
    subrequest: Subrequest
    since: float
    row: SubrequestRow | None = None
    fetch: _Fetch | None = None
    is_shared: bool = False  # The fetch had begun for another reason.
    is_abandoned: bool = False
    dispatched: Event = field(default_factory=Event)


class Subrequests:
    """Answers the requests of rendered pages, from a fetch that is under way, a new one, or the archive."""

    def __init__(self, crawler: Crawler, ending: Event) -> None:
        self._crawler, self._ending = crawler, ending
        self._waiters: list[_Waiter] = []
        self._fetches: dict[int, _Fetch] = {}
        self._kept = OrderedDict[bytes, Served]()
        self._kept_bytes = 0
        self._was_shared = False
        self._lines = WeakValueDictionary[str, PrioritySemaphore]()

    @property
    def blocked_for(self) -> float:
        """For how long a request has been waiting for a queue that another shift holds."""
        now = self._crawler.env.clock.monotonic()
        return max(
            (now - waiter.since for waiter in self._waiters if waiter.row and waiter.row.is_elsewhere), default=0
        )

    def serve(
        self, queue: WorkQueue, page: WorkItem, candidates: Sequence[Candidate], request: PageRequest
    ) -> Served | None:
        """Return None if the URL is refused or has failed. If the caller is killed, the fetch goes on without it."""
        key = candidates[0].key
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        subrequest = Subrequest(self._crawler.context, request, self._ending, self._lines)
        # A fetch begun for another reason may be put off for reasons that do not hold for a page's request.
        for _ in range(3):
            self._waiters.append(waiter := _Waiter(candidates, subrequest, self._crawler.env.clock.monotonic()))
            self._crawler.buffer.due.set()
            try:
                waiter.dispatched.wait()
            finally:
                waiter.is_abandoned = True
            if served := self._kept.get(key) or self._outcome(queue, page, waiter):
                self._keep(key, served)
                return served
            if not waiter.is_shared:
                break
        return None

    def watch(self, uri: CrawlUrl) -> None:
        if not uri.item.requester.is_waiting:
            self._fetches[uri.pending.id] = _Fetch(uri.queue, uri.item.requester)
        answered = self._fetches[uri.pending.id].answered
        uri.on_close.append(lambda _: answered.set())

    def asking(self, request: Request) -> None:
        if fetch := self._fetches.get(request.item.pending.id):
            fetch.request, request.requester = request, fetch.requester

    def fetched(self, uri: CrawlUrl) -> None:
        """Hand the response over before it is rendered itself, for which it may need the browser that waits."""
        fetch = self._fetches.setdefault(uri.pending.id, _Fetch(uri.queue, uri.item.requester))
        fetch.response = uri.content if uri.content.status != 304 else None
        fetch.answered.set()

    def dispatch(self) -> None:
        """Give each new request its row. Between commits, a pending row is either at rest or in its queue's `begun`."""
        crawler, context, queues = self._crawler, self._crawler.context, self._crawler.leased.by_name
        self._fetches = {
            url_id: fetch
            for url_id, fetch in self._fetches.items()
            if queues.get(fetch.queue.name) is fetch.queue and url_id in fetch.queue.begun
        }
        self._was_shared |= crawler.leased.job.leases > 1
        self._forget_sites([queue.name for queue in queues.values() if not queue.hosts])
        waiters, self._waiters = self._waiters, []
        if not waiters or self._ending.is_set():  # Their pages are being given up.
            return
        candidates = [candidate for waiter in waiters for candidate in waiter.candidates]
        max_refused, judge_again = context.template.frontier.max_refused, context.link_judge.judge_again
        rows, taken = crawler.env.run_query(subrequests.claim, crawler.lease, candidates, max_refused, judge_again)
        for queue in taken:
            crawler.leased.add(queue)
        self._forget_sites([queue.name for queue in taken])
        due = (row for row in rows.values() if row.state == UrlState.PENDING)
        hosts = crawler.sites.hosts({urls.split(row.url.url).host for row in due})
        for waiter in waiters:
            row = waiter.row = rows.get(waiter.candidates[0].key)
            if row and row.state == UrlState.PENDING and (work_queue := queues.get(row.queue)):
                host = urls.split(row.url.url).host
                work_queue.hosts[host] = hosts[host]
                if not self._join_or_begin(waiter, row, work_queue):
                    self._waiters.append(waiter)
                    continue
            elif row and row.is_elsewhere and self._may_wait(waiter):
                self._waiters.append(waiter)
                continue
            waiter.dispatched.set()

    def _forget_sites(self, queues: Collection[str]) -> None:
        """A page may have kept a site in memory while another shift changed its counts or cookies."""
        if queues and self._was_shared:
            self._crawler.sites.forget(queues)

    def _may_wait(self, waiter: _Waiter) -> bool:
        return not waiter.is_abandoned and self._crawler.env.clock.monotonic() - waiter.since < _WAIT_FOR_QUEUE

    def _join_or_begin(self, waiter: _Waiter, row: SubrequestRow, queue: WorkQueue) -> bool:
        """Return False if the request must wait for the next commit."""
        pending = row.url
        if pending.id in queue.begun:
            if not (fetch := self._fetches.get(pending.id)):  # It was begun before the job's first page was rendered.
                return self._crawler.quota_tracker.job_is_full()
            if fetch.answered.is_set() and not fetch.response:
                return False
            waiter.fetch, waiter.is_shared = fetch, True
            if not fetch.requester.is_waiting:
                fetch.requester = waiter.subrequest
            if fetch.request:
                fetch.request.requester = fetch.requester  # This helps if the request has not been sent yet.
        elif row.not_before <= self._crawler.context.now():
            waiter.fetch = self._fetches[pending.id] = _Fetch(queue, waiter.subrequest)
            item = self._crawler.sites.item_of(queue, pending, urls.split(pending.url))
            queue.begin(item._replace(requester=waiter.subrequest))
        return True

    def _outcome(self, queue: WorkQueue, page: WorkItem, waiter: _Waiter) -> Served | None:
        if not (row := waiter.row):
            return None
        if row.is_elsewhere:
            raise QueueElsewhere
        if fetch := waiter.fetch:
            while not fetch.answered.wait(_POLL_EVERY):
                if waiter.is_shared and self._crawler.quota_tracker.job_is_full():
                    return None
            return Served(row.url.id, fetch.response, fetch.response) if fetch.response else None
        if row.state not in (UrlState.DONE, UrlState.EARLIER):
            return None
        try:
            if served := self._archived(row):
                return served
        except StorageError as error:  # The file may be on the disk of a worker that has died.
            log.info("%s is fetched for a page, and not archived again: %s", row.url.url, error)
        item = self._crawler.sites.item_for(queue, page, urls.split(row.url.url))
        uri = CrawlUrl(self._crawler, queue, item._replace(pending=row.url, requester=waiter.subrequest))
        with contextlib.suppress(FetchError, Blocked, HostBackoff, ProxyDown):
            response = probes.fetch_unarchived(uri, MAX_REPLY, {})
            return Served(row.url.id, response, response) if response and response.status != 304 else None
        return None

    def _archived(self, row: SubrequestRow) -> Served | None:
        env, url = self._crawler.env, row.url
        if row.state == UrlState.DONE:
            places = env.run_query(subrequests.record_locations, self._crawler.context.job_id, url.id)
        else:
            latest = duplicates.latest(env, urls.split(url.url))
            places = (RecordLocation(latest.file, latest.record_offset), None) if latest else None
        if not places:
            return None
        head = in_thread(self._read, places[0])
        body = in_thread(self._read, places[1]) if places[1] else head
        if head.status == 304 or not head.head:  # The revisit record of a 304 has no headers worth serving.
            head = body
        return Served(url.id, head, body) if body.status != 304 else None

    def _read(self, place: RecordLocation) -> Response:
        env = self._crawler.env

        def read(storage: Storage, name: str) -> Response:
            return read_response(storage, name, place.offset, MAX_REPLY, env.folder)

        if place.path:
            return read(*holder(env.storage, place.path))
        try:
            # The open file is tried first, since it may be stored at any moment.
            return read(FolderStorage(env.folder), place.file + OPEN_SUFFIX)
        except StorageError:
            return read(env.storage, place.file)

    def _keep(self, key: bytes, served: Served) -> None:
        if key in self._kept or served.size > _KEPT_BYTES // 4:
            return
        self._kept[key] = served
        self._kept_bytes += served.size
        while self._kept_bytes > _KEPT_BYTES or len(self._kept) > _KEPT:
            self._kept_bytes -= self._kept.popitem(last=False)[1].size

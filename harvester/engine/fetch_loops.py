"""Loading the next URLs of each leased queue, and the greenlets that take them through the pipeline."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable

from gevent.pool import Group

from harvester import urls
from harvester.engine import pipeline
from harvester.engine.crawler import Crawler
from harvester.engine.failures import outages
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.work_queues import Item, Lane
from harvester.policy.politeness.delays import manners_for
from harvester_db.crawl import frontier
from harvester_db.model import RANK, Pending


class FetchLoops:
    """Keeps one greenlet at work for each connection that a queue may use."""

    def __init__(self, crawler: Crawler, on_error: Callable[[Exception], None]) -> None:
        self._crawler, self._on_error = crawler, on_error
        self._greenlets = Group()

    @property
    def are_running(self) -> bool:
        return bool(self._greenlets)

    def kill(self) -> None:
        self._greenlets.kill()

    def feed(self) -> None:
        """Give each queue that is running low about a second's worth of URLs, and close those that have none left."""
        lanes = list(self._crawler.leased.by_name.values())
        for lane in lanes:
            while lane.out_of_turn:
                self._start(lane, None, functools.partial(self._process, lane, lane.out_of_turn.popleft()))
        wanted = {lane: count for lane in lanes if (count := lane.appetite())}
        for lane, items in self._next_urls(wanted).items() if wanted else ():
            lane.hosts.update((item.url.host, item.host) for item in items)
            for lock in lane.load(items, has_all=len(items) < wanted[lane]):
                self._start(lane, lock, functools.partial(self._loop, lane, lock))
            if lane.is_dry and outages.has_last_doubts(lane):
                self._start(lane, None, functools.partial(outages.settle_last_doubts, self._crawler, lane))
            elif lane.is_dry:
                lane.close(lane.spent)

    def _next_urls(self, wanted: dict[Lane, int]) -> dict[Lane, list[Item]]:
        crawler, brief = self._crawler, self._crawler.brief
        counts = {lane.id: count for lane, count in wanted.items()}
        found = defaultdict[int, list[tuple[Pending, urls.Url]]](list)
        for pending in crawler.station.ask(frontier.next_urls, counts, brief.now()):
            found[pending.queue_id].append((pending, urls.split(pending.url)))
        # The rules are read after the URLs, since any of those may have come with a new seed that puts it in scope.
        crawler.leased.refresh_rules()
        hosts = crawler.sites.hosts({url.host for pairs in found.values() for _, url in pairs})
        items: dict[Lane, list[Item]] = {lane: [] for lane in wanted}
        for lane, of_lane in items.items():
            for pending, url in found[lane.id]:
                template, last = brief.discovery.overlays.of(url), of_lane[-1] if of_lane else None
                # Most URLs have the same host and settings as the one before.
                is_like_last = last and last.url.host == url.host and last.template is template
                manners = last.manners if last and is_like_last else manners_for(url.host, template.politeness)
                of_lane.append(Item(pending, url, hosts[url.host], manners, template, self._rank(lane, pending)))
        if brief.is_ranked:
            # The most urgent queue must be the first to ask for a connection.
            return dict(sorted(items.items(), key=lambda pair: [item.rank for item in pair[1][:1]]))
        return items

    def _rank(self, lane: Lane, pending: Pending) -> float:
        brief = self._crawler.brief
        rank = pending.priority // RANK if brief.is_ranked else 0
        return rank + (1 / (lane.length + 2) if brief.take_order == "longest" else 0)

    def _start(self, lane: Lane, lock: str | None, work: Callable[[], None]) -> None:
        """Run `work` in a greenlet. With no `lock`, it takes none of the queue's loaded URLs."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._on_error(error)

        def ended(_: object) -> None:
            lane.runner_ended(lock)
            self._crawler.ledger.due.set()

        lane.runners[lock] += 1
        # A greenlet that is killed before it starts runs none of its own code, but its links are still called.
        self._greenlets.spawn(run).rawlink(ended)

    def _loop(self, lane: Lane, lock: str) -> None:
        while item := lane.next(lock):
            self._process(lane, item)

    def _process(self, lane: Lane, item: Item) -> None:
        pipeline.process_url(CrawlUrl(self._crawler, lane, item))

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
from harvester.engine.links import surplus
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.requester import PLAYER
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.policy.politeness.delays import politeness_for
from harvester_db.crawl import frontier
from harvester_db.model import RANK, PendingUrl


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

    def feed(self, batch_time: float) -> None:
        """Give each queue that is running low about a second's worth of URLs, and close those that have none left."""
        queues = list(self._crawler.leased.by_name.values())
        for queue in queues:
            while queue.out_of_order:
                self._start(queue, None, functools.partial(self._process, queue, queue.out_of_order.popleft()))
        wanted = {queue: count for queue in queues if (count := queue.prefetch_count(batch_time))}
        for queue, items in self._next_urls(wanted).items() if wanted else ():
            if (last := queue.surplus_priority) is not None:
                items = [item for item in items if item.pending.priority <= last]
                if links := surplus.links_wanted(self._crawler, queue, items, len(items) < wanted[queue]):
                    queue.is_refilling = True
                    self._start(queue, None, functools.partial(surplus.refill, self._crawler, queue, links))
            queue.hosts.update((item.url.host, item.host) for item in items)
            for lock in queue.load(items, has_all=len(items) < wanted[queue]):
                self._start(queue, lock, functools.partial(self._loop, queue, lock))
            if queue.is_empty and outages.has_last_doubts(queue):
                self._start(queue, None, functools.partial(outages.settle_last_doubts, self._crawler, queue))
            elif queue.is_empty:
                queue.close(queue.spent)

    def _next_urls(self, wanted: dict[WorkQueue, int]) -> dict[WorkQueue, list[WorkItem]]:
        crawler, context = self._crawler, self._crawler.context
        counts = {queue.id: count for queue, count in wanted.items()}
        found = defaultdict[int, list[tuple[PendingUrl, urls.Url]]](list)
        for pending in crawler.env.run_query(frontier.next_urls, counts, context.now()):
            found[pending.queue_id].append((pending, urls.split(pending.url)))
        # The rules are read after the URLs, since any of those may have come with a new seed that puts it in scope.
        crawler.leased.refresh_rules()
        hosts = crawler.sites.hosts({url.host for pairs in found.values() for _, url in pairs})
        items: dict[WorkQueue, list[WorkItem]] = {queue: [] for queue in wanted}
        for queue, loaded in items.items():
            for pending, url in found[queue.id]:
                template, last = context.link_judge.overlays.of(url), loaded[-1] if loaded else None
                # Most URLs have the same host and settings as the one before.
                is_like_last = last and last.url.host == url.host and last.template is template
                politeness = last.politeness if last and is_like_last else politeness_for(url.host, template.politeness)
                item = WorkItem(pending, url, hosts[url.host], politeness, template, self._rank(queue, pending))
                loaded.append(item._replace(requester=PLAYER) if pending.trail and item.is_segment else item)
        if context.is_ranked:
            # The most urgent queue must be the first to ask for a connection.
            return dict(sorted(items.items(), key=lambda pair: [item.rank for item in pair[1][:1]]))
        return items

    def _rank(self, queue: WorkQueue, pending: PendingUrl) -> float:
        context = self._crawler.context
        rank = pending.priority // RANK if context.is_ranked else 0
        return rank + (1 / (queue.length + 2) if context.take_order == "longest" else 0)

    def _start(self, queue: WorkQueue, lock: str | None, work: Callable[[], None]) -> None:
        """Run `work` in a greenlet. With no `lock`, it takes none of the queue's loaded URLs."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._on_error(error)

        def ended(_: object) -> None:
            queue.fetch_loop_ended(lock)
            self._crawler.buffer.due.set()

        queue.fetch_loops[lock] += 1
        # A greenlet that is killed before it starts runs none of its own code, but its links are still called.
        self._greenlets.spawn(run).rawlink(ended)

    def _loop(self, queue: WorkQueue, lock: str) -> None:
        while item := queue.next(lock):
            self._process(queue, item)

    def _process(self, queue: WorkQueue, item: WorkItem) -> None:
        uri = CrawlUrl(self._crawler, queue, item)
        try:
            pipeline.process_url(uri)
            if uri.turn.is_held:
                self._crawler.buffer.wait_for_commit()
        finally:
            uri.turn.end()

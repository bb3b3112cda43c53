"""The renderer of a job that renders only the pages that are empty without a browser, until it meets the first."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from harvester.engine.rendering.renderer import Renderer
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester_db.model import BROWSER_CHANNEL
from harvester_db.planning import nodes

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

_LOOK_FOR_WORKERS = 2.0


class OnDemand(Renderer):
    """Gives way to Chromium where this process may render, and elsewhere leaves the page to the browser's workers."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._has_workers, self._looked_at = False, -math.inf

    def hand_over(self, uri: CrawlUrl) -> Result | None:
        """The page's whole queue goes, since its requests are mostly to its own domain. The worker fetches it again."""
        if self._crawler.env.renders or self._is_final or not self._browser_has_workers():
            return None
        uri.queue.close()
        uri.queue.release = uri.queue.release._replace(is_for_browser=True)
        return uri.put_off("waits for a browser")

    def render(self, uri: CrawlUrl) -> bool:
        crawler = self._crawler
        if not crawler.env.renders:
            return True
        if crawler.renderer is self:
            from harvester.engine.rendering.chromium import Chromium

            crawler.renderer = Chromium(crawler)
            if self._ending.is_set():
                crawler.renderer.end(self._is_final)
        crawler.renderer.fetched(uri)
        return crawler.renderer.render(uri)

    def _browser_has_workers(self) -> bool:
        env = self._crawler.env
        if env.clock.monotonic() - self._looked_at > _LOOK_FOR_WORKERS:
            self._has_workers = any(node.serves(BROWSER_CHANNEL) for node in env.run_query(nodes.alive))
            self._looked_at = env.clock.monotonic()
        return self._has_workers

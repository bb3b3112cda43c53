"""Requests whose answers are not archived and spend no quota. They obey robots.txt and the delay like any other."""

from __future__ import annotations

import contextlib

from harvester.crawl import challenges, responses
from harvester.crawl.brief import Brief
from harvester.crawl.fetcher import Blocked, Busy, Fetcher, ProxyDown, Request
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.logins import Logins
from harvester.crawl.prerequisites import Prerequisites
from harvester.crawl.renderer import MAX_REPLY
from harvester.crawl.sites import Sites, server_of
from harvester.fetch.exchange import Failure
from harvester.fetch.wire import Response
from harvester.rules import urls
from harvester.rules.answers import Answer, Kind
from harvester.rules.statuses import Status

# A cache on the way would go on giving the old good answer while the server is away.
_NOT_FROM_A_CACHE = {"Cache-Control": "max-age=0"}


class Probes:
    def __init__(
        self, brief: Brief, sites: Sites, fetcher: Fetcher, prerequisites: Prerequisites, logins: Logins
    ) -> None:
        self._brief, self._sites, self._fetcher = brief, sites, fetcher
        self._prerequisites, self._logins = prerequisites, logins

    def ask(self, lane: Lane, item: Item, href: str, via: str | None = None) -> Answer | None:
        """What `href` answers now, on behalf of `item`; None if it may not be asked for.

        `via` is the page that first led to it, since many servers refuse a file to a request without a Referer.
        """
        probe = self._sites.item_of(lane, item.pending._replace(via=via), urls.split(href), item.rank)
        try:
            response = self._fetch(lane, probe, responses.MAX_COMPARED, _NOT_FROM_A_CACHE)
        except Blocked:
            return None
        except Failure as failure:
            return None if failure.status == Status.BLOCKED else Answer(Kind.TROUBLE, detail=failure.cause)
        if response is None:
            return None
        links = responses.links_of(self._brief, probe, response).links
        return responses.answer_of(probe, response, links, challenges.is_challenge(response, links), lambda _: True)

    def ask_for_robots(self, lane: Lane, item: Item, origin: str) -> None:
        """Make the one request that every server permits. The fetcher notes whether it got through."""
        probe = self._sites.item_for(lane, item, urls.split(f"{origin}/robots.txt"))
        rules = server_of(probe.host, probe.url).robots
        delay = self._prerequisites.crawl_delay(probe, rules) if rules else 0.0
        request = Request(probe, lane.closing, dict(_NOT_FROM_A_CACHE), delay, responses.MAX_COMPARED)
        # Any answer will do, and while our network is in doubt it may come from a captive portal.
        request.is_anonymous = True
        with contextlib.suppress(Failure, Blocked, Busy):
            self._fetcher.fetch(request)

    def fetch_for_page(self, lane: Lane, item: Item) -> Response | None:
        """For a rendered page that needs what is archived already, where the archive is out of reach."""
        with contextlib.suppress(Failure, Blocked, Busy, ProxyDown):
            return self._fetch(lane, item, MAX_REPLY, {})
        return None

    def _fetch(self, lane: Lane, item: Item, max_size: int, headers: dict[str, str]) -> Response | None:
        if self._brief.removals.of(item.url.href) or self._logins.would_log_out(item):
            return None
        rules = self._prerequisites.meet(lane, item, server_of(item.host, item.url))
        if rules.refusal(item.url.target):
            return None
        request = self._prerequisites.request_for(lane, item, rules)
        request.max_size, request.headers = max_size, request.headers | headers
        return self._logins.fetch(lane, request).response

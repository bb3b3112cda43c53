"""What must be settled before a server's first page: its address, its robots.txt, and the sitemaps that it names."""

from __future__ import annotations

import functools
from weakref import WeakKeyDictionary

from harvester import extract
from harvester.crawl import retrying
from harvester.crawl.brief import Brief
from harvester.crawl.fetcher import Fetcher, Request
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Server, Sites
from harvester.fetch.client import user_agent
from harvester.fetch.exchange import Exchange, Failure
from harvester.rules import referers, robots, sitemaps, urls
from harvester.rules.statuses import Status
from harvester_db import rows

_MAX_REDIRECTS = 5
_MAX_DOWNLOAD = 8_000_000
_PATH = "/robots.txt"


class Prerequisites:
    def __init__(self, brief: Brief, ledger: Ledger, sites: Sites, fetcher: Fetcher) -> None:
        self._brief, self._ledger, self._sites, self._fetcher = brief, ledger, sites, fetcher
        # The rules whose sitemaps have been queued, and the cost of the route. To do it twice is only waste.
        self._offered = WeakKeyDictionary[Server, tuple[robots.Robots, int]]()
        self._rules_of_site = functools.lru_cache(maxsize=32)(brief.robots)

    def meet(self, lane: Lane, item: Item, server: Server) -> robots.Robots:
        """The rules to obey. Raises Failure, and for a while raises the same for the server's other URLs."""
        is_ignored = item.template.robots.policy == "ignore"
        if not self._is_fresh(server) and not (is_ignored and server.setback):
            with server.preparing:
                if not self._is_fresh(server):
                    self._renew(lane, item, server)
        if is_ignored:
            return robots.EVERYTHING_ALLOWED
        # Rules that are out of date are still the site's last word.
        if server.robots is None:
            setback = server.setback
            assert setback
            raise Failure(setback.status, setback.cause, setback.kind, setback.answered)
        if server.robots_text and item.template.http.user_agent != self._brief.template.http.user_agent:
            return self._rules_of_site(server.robots_text, user_agent(item.template.http))
        return server.robots

    def request_for(self, lane: Lane, item: Item, rules: robots.Robots) -> Request:
        delay = self.crawl_delay(item, rules)
        referer = referers.header_for(item.url, item.pending.via) if item.template.http.referer else {}
        request = Request(item, lane.closing_for(item), referer, delay, errand=item.errand)
        if guise := rules.guise(item.url.target):
            request.headers["User-Agent"] = guise.encode().decode("latin-1")
        return request

    @staticmethod
    def crawl_delay(item: Item, rules: robots.Robots) -> float:
        settings = item.template.robots
        return min(rules.crawl_delay, settings.max_crawl_delay) if settings.policy == "obey" else 0.0

    def offer_sitemaps(self, lane: Lane, item: Item, server: Server, result: Result) -> None:
        """Add the server's sitemaps to what a page has found, so that they cannot get ahead of its embeds.

        Any page may be the one, since an embed or another shift may have fetched robots.txt.
        """
        rules, discovery, pending = server.robots, self._brief.discovery, item.pending
        if not (rules and rules.sitemaps and item.template.extract.sitemaps):
            return
        before = self._offered.get(server)
        if before and before[0] is rules and before[1] <= pending.cost:
            return
        is_settled = result.outcome and result.outcome.state != rows.UrlState.PENDING
        # A redirect leaves it to the page that it leads to.
        if not is_settled or any(link.context == "Location" for link in result.links):
            return
        if sitemaps.is_harvested(item.url, pending.hops, discovery.scope_of(item.template), item.template.scope):
            self._offered[server] = (rules, pending.cost)
            links = sitemaps.named_by_robots(rules.sitemaps, item.url.origin)
            result.candidates += discovery.of_links(pending, lane.name, links)

    def _is_fresh(self, server: Server) -> bool:
        now = self._brief.now()
        in_date = server.robots is not None and now - server.robots_at < self._brief.template.robots.max_age
        return in_date or now < server.setback_until

    def _renew(self, lane: Lane, item: Item, server: Server) -> None:
        try:
            text = self._fetch(lane, item, server)
        except Failure as failure:
            if self._can_do_without():
                text = ""
                server.adopt_robots(self._brief, text)
            else:
                waits = retrying.waits_for(self._brief, lane, item, server, failure) or [0.0]
                wait = waits[min(item.pending.tries, len(waits) - 1)] if server.robots is None else 300.0
                # A copy, since the traceback would keep the host in memory after its lane has gone.
                server.setback = Failure(failure.status, failure.cause, failure.kind, failure.answered)
                server.setback_until = self._brief.now() + wait
                return
        server.robots_at, server.setback = self._brief.now(), None
        row = rows.Server(item.url.host, item.url.origin, text, server.robots_at, server.usage)
        self._ledger.add(Result(item.pending, robots=row))

    def _can_do_without(self) -> bool:
        """Whether no URL of the job goes by a server's own robots.txt. One site that ignores it frees no other path."""
        template = self._brief.template
        of_sites = (site.set.get("robots", {}).get("policy") for site in template.sites)
        return bool(template.robots.custom) or (template.robots.policy == "ignore" and "obey" not in of_sites)

    def _fetch(self, lane: Lane, item: Item, server: Server) -> str:
        """Give the server its rules, and return their text."""
        text, url = "", urls.split(item.url.origin + _PATH)

        def read(exchange: Exchange) -> None:
            nonlocal text
            response = exchange.response
            if 200 <= response.status < 300:
                text = robots.to_text(response.decoded(robots.MAX_BYTES + 1).content)
                if "delay" in text.lower():
                    request.crawl_delay = self.crawl_delay(
                        item, self._brief.robots(text, user_agent(item.template.http))
                    )

        for redirects in range(_MAX_REDIRECTS + 1):
            delay = self.crawl_delay(item, server.robots) if server.robots else 0.0
            request = Request(
                self._sites.item_for(lane, item, url), lane.closing_for(item), {}, delay, _MAX_DOWNLOAD, on_answer=read
            )
            try:
                exchange = self._fetcher.fetch(request)
            except Failure as failure:
                if redirects and failure.status == Status.BLOCKED:
                    break
                if not redirects and (failure.status == Status.BLOCKED or failure.status in retrying.UNREACHABLE):
                    raise
                raise Failure(Status.ROBOTS_UNREACHABLE, f"robots.txt: {failure.cause}") from None
            self._check(lane, item, server, exchange)
            target = self._record(item, exchange)
            if not target or not urls.is_fetchable(target):
                break
            url = urls.split(target)
        server.adopt_robots(self._brief, text)
        return text

    def _check(self, lane: Lane, item: Item, server: Server, exchange: Exchange) -> None:
        """By RFC 9309 a missing robots.txt forbids nothing, and one that cannot be reached forbids everything."""
        response = exchange.response
        is_cut = response.truncated in ("disconnect", "time") and response.payload_size < robots.MAX_BYTES
        if response.status >= 500 or response.status == 429:
            cause, answered = f"status {response.status}", retrying.own_status(response)
        elif response.status < 300 and is_cut:
            cause, answered = "the answer was cut short", 0
        else:
            return
        failure = Failure(Status.ROBOTS_UNREACHABLE, f"robots.txt: {cause}", answered=answered)
        # As with a page, only the last try is archived. The others may be an outage's.
        is_last_try = item.pending.tries >= len(retrying.waits_for(self._brief, lane, item, server, failure))
        if is_last_try or self._can_do_without():
            self._record(item, exchange)
        raise failure

    def _record(self, item: Item, exchange: Exchange) -> str | None:
        """Archive the response, and return where it redirects to."""
        response, href = exchange.response, exchange.url.href
        found = extract.extract(href, response.status, response.headers, (), self._brief.extraction(item.template))
        links = [link for link in found.links if link.context == "Location"]
        # It often redirects to the front page, which must be left for the crawl to archive, and only once.
        is_text = response.status == 200 and extract.media_type(response.header("content-type")) == "text/plain"
        if exchange.url.target == _PATH or is_text:
            self._ledger.add(Result(item.pending, exchange=exchange, links=links))
        return links[0].url if links else None

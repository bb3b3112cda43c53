"""Cookie gates: a site sends a visitor without its cookie through a page that sets one, by redirect or refresh."""

from __future__ import annotations

import contextlib

from harvester import urls
from harvester.engine.dedup import duplicates
from harvester.engine.failures import probes
from harvester.engine.network import download
from harvester.engine.network.fetcher import HostBackoff, ProxyDown
from harvester.engine.state.concurrency import QueueReleased
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.fetch.exchange import Exchange
from harvester.policy.failures import answers
from harvester.policy.scope.link_judge import second_key
from harvester.urls import hops
from harvester.urls.domains import registered_domain
from harvester_db.model import Trail

_MAX_STEPS = 3  # A gate leads back from the page that sets the cookie in at most this many redirects.


def fetch_again_if_let_in(uri: CrawlUrl) -> Result | None:
    """Keep the second answer of a page whose first one has opened its gate."""
    if uri.request.requester.is_waiting or not _must_ask_again(uri):
        return None
    if ending := download.fetch(uri) or duplicates.resolve_not_modified(uri):
        return ending
    download.extract_links(uri)
    return None


def pass_gate(uri: CrawlUrl) -> None:
    """If this answer was a gate's, have the pages that met the gate fetched again."""
    if not uri.pending.trail:
        return
    with contextlib.suppress(QueueReleased, HostBackoff, ProxyDown):
        if page := _page_let_in(uri):
            uri.result.let_in = page, uri.crawler.context.link_judge.key_of(page)
            uri.host.cookie_domain.gate_passed_at = uri.crawler.env.clock.time()
            uri.queue.close()  # The queue's counts include the answers that are about to be superseded.


def drop_link_to_page_let_in(uri: CrawlUrl) -> None:
    """The page behind the gate is fetched again under its own key, and needs no second row."""
    if uri.result.let_in:
        key = second_key(uri.result.let_in[0])
        uri.result.candidates = [found for found in uri.result.candidates if found.key != key]


def _must_ask_again(uri: CrawlUrl) -> bool:
    """Whether the page is its own gate, or met one that was passed while the request was on its way."""
    if not uri.host.cookie_domain.has_cookies:
        return False
    exchange, found = uri.exchange, uri.found
    if found.refreshes_itself:
        # Many a front page refreshes itself every few minutes, and renews its cookies as it does.
        return _sets_new_cookie(exchange)
    targets = [link.url for link in found.links if link.hop == hops.REDIRECT]
    if uri.url.href in targets and exchange.response.header("set-cookie"):
        return True
    return bool(targets) and exchange.began < uri.host.cookie_domain.gate_passed_at


def _page_let_in(uri: CrawlUrl) -> str | None:
    """If the answer is a gate's, return the page that was sent there and that will now give its real content."""
    cookie_domain, exchange, links = uri.host.cookie_domain, uri.exchange, uri.result.links
    trail = Trail(uri.pending.trail).urls
    if not trail or not cookie_domain.has_cookies or exchange.response.status >= 400:
        return None
    targets = [link.url for link in links if link.hop == hops.REDIRECT]
    if came_back := next((href for href in targets if href in trail), None):
        # A gate that has been passed for another page has no cookie left to set.
        has_cookie = exchange.response.header("set-cookie") or Trail(uri.pending.trail).has_set_cookie
        return came_back if has_cookie or cookie_domain.gate_passed_at else None
    leads_on = bool(targets) or all(link.hop != hops.LINK or link.url in trail for link in links)
    if not (uri.was_consent_gate or (leads_on and _sets_new_cookie(exchange))):
        return None
    # The gate leads somewhere else, such as to the front page, so only asking again can tell that it was one.
    steps = list(zip(trail, [*trail[1:], uri.pending.url], strict=True))
    for href, target in steps[-_MAX_STEPS:]:
        answer = probes.ask(uri, href) if registered_domain(urls.split(href).host) == cookie_domain.name else None
        if answer and not answer.is_error and answers.without_query(answer.leads_to) != answers.without_query(target):
            return href
    return None


def _sets_new_cookie(exchange: Exchange) -> bool:
    sent = exchange.headers.get("Cookie") or exchange.unrecorded_headers.get("Cookie") or ""
    known = {pair.partition("=")[0] for pair in sent.split("; ")}
    return any(value.partition("=")[0].strip() not in known for value in exchange.response.header_values("set-cookie"))

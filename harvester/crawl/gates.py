"""Cookie gates: a site sends a visitor without its cookie through a page that sets one, by redirect or refresh."""

from __future__ import annotations

from collections.abc import Sequence

from harvester.crawl.lanes import Item, Lane
from harvester.crawl.probes import Probes
from harvester.extract import Found
from harvester.fetch.exchange import Exchange
from harvester.rules import answers, hops, urls
from harvester.rules.domains import registered_domain
from harvester.rules.hops import Link
from harvester_db.rows import Trail

_MAX_STEPS = 3  # back from the page that sets the cookie, to the one that was asked for


def must_ask_again(item: Item, exchange: Exchange, found: Found) -> bool:
    """Whether the page is its own gate, or met one that was passed while the request was on its way."""
    if not item.host.jar.has_cookies:
        return False
    if found.refreshes_itself:
        # Many a front page refreshes itself every few minutes, and renews its cookies as it does.
        return _sets_new_cookie(exchange)
    targets = [link.url for link in found.links if link.hop == hops.REDIRECT]
    if item.url.href in targets and exchange.response.header("set-cookie"):
        return True
    return bool(targets) and exchange.began < item.host.jar.gate_passed_at


def page_let_in(probes: Probes, lane: Lane, item: Item, exchange: Exchange, links: Sequence[Link]) -> str | None:
    """If the answer is a gate's, the page that was sent there and that will now answer in earnest."""
    jar = item.host.jar
    trail = Trail(item.pending.trail).urls
    if not trail or not jar.has_cookies or exchange.response.status >= 400:
        return None
    targets = [link.url for link in links if link.hop == hops.REDIRECT]
    if came_back := next((href for href in targets if href in trail), None):
        # A gate that has been passed for another page has no cookie left to set.
        has_cookie = exchange.response.header("set-cookie") or Trail(item.pending.trail).has_set_cookie
        return came_back if has_cookie or jar.gate_passed_at else None
    leads_on = bool(targets) or all(link.hop != hops.LINK or link.url in trail for link in links)
    if not (leads_on and _sets_new_cookie(exchange)):
        return None
    # The gate leads somewhere else, such as to the front page, so only asking again can tell that it was one.
    steps = list(zip(trail, [*trail[1:], item.pending.url], strict=True))
    for href, target in steps[-_MAX_STEPS:]:
        answer = probes.ask(lane, item, href) if registered_domain(urls.split(href).host) == jar.name else None
        if answer and not answer.is_error and answers.place_of(answer.leads_to) != answers.place_of(target):
            return href
    return None


def _sets_new_cookie(exchange: Exchange) -> bool:
    sent = exchange.headers.get("Cookie") or exchange.unrecorded_headers.get("Cookie") or ""
    known = {pair.partition("=")[0] for pair in sent.split("; ")}
    return any(value.partition("=")[0].strip() not in known for value in exchange.response.header_values("set-cookie"))

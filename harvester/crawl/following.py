"""Turning a fetched page's links into candidates, and showing the page to the trap learner."""

from __future__ import annotations

from harvester.crawl import lookout
from harvester.crawl.brief import Brief
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.results import Result
from harvester.fetch.wire import Response
from harvester.rules import hops
from harvester.rules.traps import Case
from harvester_db.rows import CHALLENGE_NOTE

_NOFOLLOW_NOTE = "robots:nofollow"


def follow(brief: Brief, lane: Lane, item: Item, result: Result, response: Response, case: Case | None) -> None:
    """Fill in the result's candidates. It must not yield, so that links are committed as they were judged."""
    _judge_links(brief, lane, item, result)
    if case and CHALLENGE_NOTE not in result.notes and not result.is_doubtful:
        lookout.learn(lane, case, result, response)


def _judge_links(brief: Brief, lane: Lane, item: Item, result: Result) -> None:
    discovery, pending = brief.discovery, item.pending
    set_cookie = bool(item.host.jar.cookies and result.exchange and result.exchange.response.header("set-cookie"))
    others = []
    for link in result.links:
        if link.hop != hops.REDIRECT:
            others.append(link)
            continue
        candidate, is_seed = discovery.of_redirect(
            pending, lane.name, link.url, set_cookie and link.context == "Location"
        )
        result.candidates.append(candidate)
        if is_seed:
            result.seeds.append((link.url, pending.seed_id))
    result.candidates += discovery.of_links(pending, lane.name, others, _NOFOLLOW_NOTE in result.notes)

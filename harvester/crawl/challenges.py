"""Looking at each answer for a challenge or block page, and counting those of a queue."""

from __future__ import annotations

from collections.abc import Sequence

from harvester.crawl.lanes import Item, Lane
from harvester.crawl.responses import is_page
from harvester.crawl.results import Result
from harvester.extract.prose import Prose
from harvester.fetch.wire import Response
from harvester.rules import challenges, hops
from harvester.rules.domains import registered_domain
from harvester.rules.hops import Link
from harvester_db.rows import CHALLENGE_NOTE

_ROWS = 3


def is_challenge(response: Response, links: Sequence[Link]) -> bool:
    if response.status != 200 and challenges.is_announced(response.header):
        return True
    if response.payload_size > challenges.MOST_BYTES or 300 <= response.status < 400 or not is_page(response):
        return False
    if sum(link.hop == hops.LINK for link in links[:100]) > challenges.MOST_LINKS:
        return False
    body = response.decoded(challenges.MOST_BYTES)
    if not challenges.may_be(body.content):
        return False
    return challenges.reads_as_one(body.content, Prose(body, response.header("content-type")).visible, response.status)


def are_too_many(lane: Lane, item: Item, result: Result) -> bool:
    """Only a real page breaks the row, since images and styles are often let through."""
    if CHALLENGE_NOTE not in result.notes:
        if lane.challenges and result.exchange and result.exchange.response.status == 200:
            lane.challenges *= not is_page(result.exchange.response)
        return False
    if item.errand or registered_domain(item.url.host) != registered_domain(lane.name):
        return False
    lane.challenges += 1
    most = item.template.politeness.max_challenges
    return most is not None and not lane.challenges % max(most, 1)


def are_beyond_doubt(lane: Lane, item: Item) -> bool:
    """A firewall that lets us have the front page and nothing else has shut us out all the same."""
    most = item.template.politeness.max_challenges
    return most is not None and lane.challenges >= _ROWS * most

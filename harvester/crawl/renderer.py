"""What a stint asks of whatever renders its pages: our own Chromium, or a site's Umbra."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from harvester.crawl.brief import Brief
from harvester.crawl.budget import Budget
from harvester.crawl.fetcher import Request
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.results import Ledger, Result
from harvester.crawl.sites import Sites
from harvester.crawl.station import Station
from harvester.crawl.waiting import Event
from harvester.extract import media, media_type
from harvester.fetch.wire import Response
from harvester.rules import hops, sharing
from harvester.rules.patterns import Patterns
from harvester_db.rows import Job, Lease

# Heritrix's words, which operators search their crawl logs for.
SENT, RECEIVED = "sentToAMQP", "receivedFromAMQP"
MAX_REPLY = 32_000_000  # read for a browser, which is given no more


class Workshop(NamedTuple):
    """The parts of its stint that a renderer works with."""

    station: Station
    lease: Lease
    brief: Brief
    ledger: Ledger
    sites: Sites
    budget: Budget
    lanes: dict[str, Lane]
    start: Callable[[Lane, Item], None]  # a visit, in a greenlet of the stint's
    fetch_unrecorded: Callable[[Lane, Item], Response | None]


@dataclass
class Rendering:
    lane: Lane
    item: Item
    result: Result  # gains links and notes
    read: Response  # what the page says: its response, and afterwards its final DOM
    found: Collection[str] = ()  # the links that plain extraction had missed


class Renderer:
    most_queues = sharing.MAX_QUEUES
    withheld: Result | None = None  # from the commits so far

    def __init__(self, shop: Workshop) -> None:
        self._shop = shop
        self._ending = Event()
        self._is_final = False

    # From a visit's greenlet, in this order.

    def watching(self, lane: Lane, item: Item) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def asking(self, request: Request) -> None:
        pass

    def fetched(self, item: Item, response: Response) -> None:
        pass

    def render(self, rendering: Rendering) -> bool:
        """False if the page is to be fetched anew. Raises Interrupted or Halt, and the page then stays pending."""
        raise NotImplementedError

    # From the stint's own.

    def to_commit(self, results: list[Result], job: Job) -> list[Result]:
        return results

    def committed(self) -> None:
        """All that was in the ledger at the last call is now in the database. May raise Halt."""

    def expects_more(self, job: Job) -> bool:
        """Whether URLs may yet come, even if none is pending."""
        return False

    def end(self, is_final: bool) -> None:
        """`is_final` if the job ends too, so that a page is better kept as it is than left for later."""
        self._is_final |= is_final
        self._ending.set()

    def finish(self, job: Job) -> None:
        """After the last commit."""

    def close(self) -> None:
        raise NotImplementedError


def is_wanted(item: Item, response: Response) -> bool:
    settings, route = item.template.browser, item.pending.hops
    if not settings.enabled or not 200 <= response.status < 300 or not response.payload_size:
        return False
    # A redirect is no page. What it leads to takes its place.
    pattern = _compiled(settings.hops)
    if all(pattern.first_match(one) is None for one in (route, route.rstrip(hops.REDIRECT))):
        return False
    if (kind := media.format_of(media_type(response.header("content-type")))) != "undeclared":
        return kind in ("html", "xhtml")
    return media.looks_like_html(response.decoded(media.SNIFF_BYTES).content)


@functools.lru_cache(maxsize=64)
def _compiled(pattern: str) -> Patterns:
    return Patterns([pattern])

"""A URL's place in its queue, as one number of which the lowest goes first.

Within one of the operator's ranks come embeds, then seeds and the next parts of lists, then the segments of streams,
then links as the policy scores them. Behind every rank is the back of the queue, for suspected traps.
"""

from __future__ import annotations

import functools
import zlib

from harvester import plugins
from harvester.errors import InputError
from harvester.policy.ordering.policies import BreadthFirst, Policy
from harvester.policy.plugin_faults import Faults
from harvester.template.model import FrontierSettings
from harvester.urls.hops import EMBED, GUESS, LINK, REDIRECT, SITEMAP
from harvester_db.model import BACK_OF_QUEUE, RANK, place_in_rank

URGENT = 1
SEGMENTS = 2


class Selection:
    """Loads the job's selection policy, and turns hop paths into priorities with it."""

    def __init__(self, settings: FrontierSettings, faults: Faults | None = None) -> None:
        try:
            self.policy: Policy = plugins.load("policies", settings.policy)(settings.query)
        except ValueError as error:
            raise InputError(f"frontier.policy: {error}") from None
        self.is_scored = type(self.policy).share is not Policy.share
        self.is_reranked = type(self.policy).rerank is not Policy.rerank
        # Under any other policy, a page's links may belong before the URLs that were next in line.
        self.is_breadth_first = settings.policy in ("breadth-first", "longest-queue")
        self._name, self._faults = settings.policy, faults or Faults()
        self._by_policy = functools.lru_cache(maxsize=1024)(functools.partial(_of_route, self.policy))

    def of_route(self, hops: str) -> int:
        try:
            return self._by_policy(hops)
        except Exception as error:
            self._faults.add(f"the policy {self._name}", f"the hop path {hops}", error, "such links go breadth first")
            return _of_route(BreadthFirst(""), hops)


def _of_route(policy: Policy, hops: str) -> int:
    path = hops.rstrip(REDIRECT)
    if path.endswith(SITEMAP + EMBED):  # A sitemap's images go with its pages, and not before them all.
        path = hops = path[:-1] + LINK
    if not path or path.endswith(EMBED):
        return 0 if path else URGENT
    # A redirect has waited in the queue already. A guess waits for the pages that are as far out as its own.
    priority = place_in_rank(policy.of_route(path))
    if path.endswith(GUESS):
        priority += 1
    return priority if path == hops else priority - 1


def at_back(href: str, is_last: bool) -> int:
    """Return a shuffled priority at the back of the queue, so that the first URLs fetched are a fair sample."""
    start = BACK_OF_QUEUE + RANK if is_last else BACK_OF_QUEUE
    return start + (zlib.crc32(href.encode()) * 0x9E3779B1 >> 16) % (RANK // 2)


def is_at_back(priority: int) -> bool:
    return priority >= BACK_OF_QUEUE

"""Selection policies: which of a queue's links are fetched first, and so which are left when a limit is reached."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import unquote

from harvester.urls.hops import distance, links

K = TypeVar("K", bound=Hashable)

_DAMPING = 0.85
_ROUNDS = 20
_WORD = re.compile(r"[^\W_]+")
_STEM = 6  # Cutting words to this many letters is crude, but works in every language.


@dataclass(frozen=True)
class Page:
    """A page that was just fetched. Its texts are in lower case, and are worked out only if asked for."""

    url: str
    score: float  # The page had this score when it was fetched. A seed has 1.
    links: Sequence[str]
    text: Callable[[], str]
    anchors: Callable[[], Mapping[str, str]]  # The key is the link's URL.


class Policy:
    """A higher score goes first. A policy overrides `of_route`, or else `share` and perhaps `rerank`."""

    adds_up = True  # A URL's score is the sum of its shares. If this is false, it is the largest.
    longest_queue_first = False

    def __init__(self, query: str) -> None:
        self.query = query

    def of_route(self, hops: str) -> float:
        return 0.0

    def share(self, page: Page) -> Sequence[float]:
        """Return the score that the page gives to each of its links."""
        raise NotImplementedError

    def rerank(self, graph: Mapping[K, Sequence[K]]) -> Mapping[K, float]:
        """Return new scores from a queue's link graph. This is called whenever the graph has grown by a fifth."""
        raise NotImplementedError


class BreadthFirst(Policy):
    def of_route(self, hops: str) -> float:
        return -distance(hops)


class DepthFirst(Policy):
    def of_route(self, hops: str) -> float:
        return links(hops)


class LongestQueue(BreadthFirst):
    longest_queue_first = True


class Opic(Policy):
    """A page's cash is split among its links when it is fetched."""

    def share(self, page: Page) -> Sequence[float]:
        return [page.score / len(page.links)] * len(page.links)


class PageRank(Policy):
    """Computes PageRank on the pages seen so far. Between two rerankings, rank flows only one link further."""

    def share(self, page: Page) -> Sequence[float]:
        return [_DAMPING * page.score / len(page.links)] * len(page.links)

    def rerank(self, graph: Mapping[K, Sequence[K]]) -> Mapping[K, float]:
        nodes = {*graph, *(target for targets in graph.values() for target in targets)}
        ranks = dict.fromkeys(nodes, 1 / len(nodes))
        for _ in range(_ROUNDS):
            gained = defaultdict[K, float](float)
            for source, targets in graph.items():
                part = _DAMPING * ranks[source] / (len(targets) or 1)
                for target in targets:
                    gained[target] += part
            # The rank of pages without known links is spread over all pages.
            even = (1 - sum(gained.values())) / len(nodes)
            ranks = {node: even + gained[node] for node in nodes}
        return ranks


class Focused(Policy):
    """Scores a link by how well its own words, and the pages that led to it, match the query."""

    adds_up = False

    def __init__(self, query: str) -> None:
        super().__init__(query)
        self._terms = set(_stems(query.lower()))
        self._pages, self._pages_with = 0, Counter[str]()
        if not self._terms:
            raise ValueError("the focused policy needs some words in frontier.query")

    def share(self, page: Page) -> Sequence[float]:
        words, anchors = Counter(_stems(page.text())), page.anchors()
        self._pages += 1
        self._pages_with.update(self._terms & words.keys())
        # A word that stands on nearly every page, as "the" does, tells little.
        weights = {term: math.log((self._pages + 1) / (self._pages_with[term] + 0.5)) for term in self._terms}
        inherited = 0.2 * min(page.score, 1.0) + _cosine(weights, words)
        labels = (f"{anchors.get(url, '')} {unquote(url).partition('://')[2].lower()}" for url in page.links)
        return [inherited + _cosine(weights, Counter(_stems(label))) for label in labels]


def _cosine(weights: Mapping[str, float], counts: Mapping[str, int]) -> float:
    length = math.hypot(*weights.values()) * math.hypot(*counts.values())
    return sum(weight * counts.get(term, 0) for term, weight in weights.items()) / (length or 1)


def _stems(text: str) -> list[str]:
    return [word.removesuffix("s")[:_STEM] for word in _WORD.findall(text)]

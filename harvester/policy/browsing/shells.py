"""Learns, for each shape of URL, whether rendering its empty pages leads to anything."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from harvester.policy.traps import shapes

PROOF = 8  # So many pages after a shape's first must have led to nothing new, before any is passed over.
SAMPLE = 10  # One page in so many is rendered all the same.
_MAX_SHAPES = 2000


@dataclass(slots=True)
class _Shape:
    common: frozenset[int]  # These hash the URLs that the first page led to, such as the app's own files.
    barren: int = 0
    since_sample: int = 0
    is_fruitful: bool = False


class ShellLearner:
    """A page missed is gone for good, so one page that leads to something new has its whole shape rendered."""

    def __init__(self) -> None:
        self._shapes: dict[str, _Shape] = {}

    def is_worth_rendering(self, href: str) -> bool:
        shape = self._shapes.get(shapes.usual(href))
        if shape is None or shape.is_fruitful or shape.barren < PROOF:
            return True
        shape.since_sample = (shape.since_sample + 1) % SAMPLE
        return shape.since_sample == 0

    def learn(self, href: str, added: Collection[str]) -> None:
        """Take the URLs that only the browser found on a page that it rendered to the end."""
        name, found = shapes.usual(href), frozenset(map(hash, added))
        if (shape := self._shapes.get(name)) is None:
            if len(self._shapes) >= _MAX_SHAPES:
                del self._shapes[next(iter(self._shapes))]
            self._shapes[name] = _Shape(found)
        elif found <= shape.common:
            shape.barren += 1
        else:
            shape.is_fruitful, shape.common = True, frozenset()

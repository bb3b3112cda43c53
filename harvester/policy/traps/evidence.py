"""What the pages of one shape have yielded, and when that is enough to give up on the rest."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass, field
from typing import Any

from harvester import lazy_re
from harvester.policy.traps import shapes
from harvester_db.model import FindingState

SUSPECT_AFTER = 30
PARK_AFTER = 80

_PROVEN = 3  # After this many new pages, a shape is judged by its own evidence and not by that of wider shapes.
_WEAK_PER_NEW = 4
_WEAK_WORTH = 8  # One new word makes up for this many barren pages.
_VARIED, _PER_VARIANT, _MOST_FOR_VARIANTS = 32, 20, 3000
_VARIED_IF_DATED = 64  # The bar is higher for dated URLs, since a calendar may number its weeks.
_MOST_SKIPPED, _PER_SKIP = 63, 8
_SAMPLES = 3
_DATED = lazy_re.compile(
    r"(?<!\d)(?:19|2\d)\d\d(?:(?:[-/._][01]?|[01])\d(?!\d{3})|-?[wW]\d|&|/|$)|[=/]1\d{9}(?:000)?(?:[&/]|$)"
    r"|[?&](?:date|year|month|week|day)=|[ck]alend"
)


@dataclass(slots=True)
class Evidence:
    """The counts for one shape. They are stored by position, so a new field must go last."""

    fetched: int = 0
    read: int = 0
    new: int = 0  # This many pages had new content, or led to some.
    read_until_new: int = 0
    barren: int = 0  # This many pages in a row had nothing new.
    not_found: int = 0  # This many barren pages said "not found".
    redirects: int = 0  # This many barren pages were redirects.
    skip: int = 0  # This many pages are taken on trust before the next is read.
    trust: int = 0
    trials: int = 0  # This counts the fetches of untried shapes within this one, since it went barren.
    parked: int = 0
    state: FindingState | None = None
    feeder: str = ""  # This page of another shape led here.
    samples: list[str] = field(default_factory=list)
    weak_novelty: int = 0  # This many pages had only a new word or two, or led to such a page.
    variants: int = 0  # These weakly novel pages came often, as in a catalogue. They raise the threshold for parking.
    leading: int = 0  # Since the last new page, this many had nothing of their own but named something that may be new.

    @classmethod
    def from_stored(cls, values: list[Any]) -> Evidence:
        evidence = cls(*values)  # Earlier releases stored fewer fields.
        evidence.state = FindingState(evidence.state) if evidence.state else None
        return evidence

    def as_stored(self) -> list[Any]:
        return [*(asdict(self) | {"state": self.state or ""}).values()]

    @property
    def is_proven(self) -> bool:
        return self.new + self.weak_novelty // _WEAK_PER_NEW >= _PROVEN

    @property
    def is_varied(self) -> bool:
        """Whether a third of its pages have differed at all, as those of a catalogue do from the start."""
        return self.weak_novelty > 0 and 3 * (self.weak_novelty + self.new) >= self.read

    def parking_threshold(self, shape: str) -> int:
        """Return how many barren pages in a row park a shape. Many or widely spaced finds make it more."""
        usual_gap = self.read_until_new // max(self.new, 1)
        threshold = PARK_AFTER + min(self.read_until_new, 15 * usual_gap) + min(2 * self.new, 500)
        # In a catalogue of few prices or colours, each has been seen long before the last item.
        if self.variants >= (_VARIED_IF_DATED if self._is_dated else _VARIED) and not _is_catch_all(shape):
            threshold += min(_PER_VARIANT * self.variants, _MOST_FOR_VARIANTS)
        return threshold

    @property
    def _is_dated(self) -> bool:
        return bool(self.samples) and all(_DATED.search(sample.partition("://")[2]) for sample in self.samples)

    def had_plenty(self, confidence: int) -> None:
        self.read += 1
        trust = 3 * self.trust + confidence * _PER_SKIP if confidence else self.trust + 1
        self.trust = min(trust, _MOST_SKIPPED * _PER_SKIP)
        self.skip = (self.trust - 1) // _PER_SKIP
        self.led_to_more()

    def led_to_more(self) -> None:
        self.new, self.read_until_new = self.new + 1, self.read
        self.barren = self.not_found = self.redirects = self.trials = self.parked = self.leading = 0
        self.samples = []

    def had_little(self) -> None:
        self.read += 1
        self.weak_novelty += 1
        if self.is_varied:
            self.variants += 1
        self.barren = max(self.barren - _WEAK_WORTH, 0)
        self.not_found = self.redirects = self.skip = 0

    def had_a_lead(self) -> None:
        self.read += 1
        self.leading += 1
        self.skip = self.trust = 0

    def had_nothing(self, href: str, says_not_found: bool, is_redirect: bool) -> None:
        self.read += 1
        self.barren += 1
        if says_not_found:
            self.not_found += 1
        if is_redirect:
            self.redirects += 1
        self.skip = self.trust = 0
        if self.barren > SUSPECT_AFTER - _SAMPLES and len(href) <= 500:
            self.samples = [*self.samples, href][-_SAMPLES:]

    def kind(self, shape: str) -> str:
        """Guess the kind of trap, for the operator to read. No decision depends on it."""
        if 3 * self.redirects > self.barren:
            return "redirect chain"
        if "ID" in re.split("[/=]", shape):
            return "session id"
        if 2 * self.not_found > self.barren:
            return "soft 404"
        if self._is_dated:
            return "calendar"
        if re.search(r"[?&](?:p|page|paged|start|offset|from|side|seite)=\*$", shape):
            return "pagination"
        if "?" in shape:
            return "filters"
        return "growing path" if shape.endswith(f"/{shapes.ANYTHING}") else "repeating pages"


def _is_catch_all(shape: str) -> bool:
    """Whether a shape is the whole site, or a program with any parameters. A folder may be one catalogue."""
    return shape.endswith(shapes.ANYTHING) and not shape.endswith(f"/{shapes.ANYTHING}")

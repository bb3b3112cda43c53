"""Neighbouring common words as one term, as in Lucene's common grams, so that "of the" is found without positions.

Which words are common depends on the language, so each file has a list of its own, taken from its first pages. The
lists affect only speed: in a file whose list lacks one of its words, a phrase is found by positions.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable

from harvester.postcrawl.search.conditions import All, Condition, OneOf
from harvester.postcrawl.search.engine import Record

_COMMON = 64
_FIRST_UNPAIRED = 10_000  # Positions are quick among so few records, and a small archive is spared the work.
_SAMPLE = 200_000  # The unit is characters.
_MARK = "&"  # No word has this.


class Pairing:
    """Passes records on with their pairs at the end of `words`, and with one more record for each file's list."""

    def __init__(self, add: Callable[[Record], None], records: int) -> None:
        """The index has so many `records` already."""
        self._add, self._records = add, records
        self._file, self._is_pairing, self._common = 0, False, frozenset[str]()
        self._sample, self._sampled = list[Record](), 0

    def add(self, record: Record) -> None:
        if record["file"] != self._file:
            self.end_file()
            self._file, self._is_pairing = record["file"], self._records >= _FIRST_UNPAIRED
        self._records += 1
        if not (self._is_pairing and "words" in record):
            self._add(record)
        elif self._common:
            self._add_with_pairs(record)
        else:
            self._sample.append(record)
            self._sampled += len(record["words"])
            if self._sampled >= _SAMPLE:
                self._end_sample()

    def end_file(self) -> None:
        """All of a file's records must come between two calls."""
        if self._sample:
            self._end_sample()
        self._file, self._common = 0, frozenset()

    def _end_sample(self) -> None:
        counted = Counter(" ".join(record["words"] for record in self._sample).split())
        self._common = frozenset(word for word, _ in counted.most_common(_COMMON))
        self._add({"file": self._file, "forms": " ".join(_MARK + word for word in self._common)})
        for record in self._sample:
            self._add_with_pairs(record)
        self._sample, self._sampled = [], 0

    def _add_with_pairs(self, record: Record) -> None:
        common, neighbours = self._common, itertools.pairwise(record["words"].split())
        found = [term(first, second) for first, second in neighbours if first in common and second in common]
        self._add(record | {"words": f"{record['words']} {' '.join(found)}"})


def term(first: str, second: str) -> str:
    return f"{_MARK}{first}{_MARK}{second}"


def lists_with(first: str, second: str) -> Condition:
    """Match one record for each file in which these two words are paired."""
    return All([OneOf("forms", [_MARK + word]) for word in (first, second)])

"""Choosing the passage of a page that shows why it was found. A passage is plain text, with the places of its marks."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import NamedTuple

from harvester.postcrawl.search import words
from harvester.postcrawl.search.query import Query

_LENGTH = 240
_LEAD = 60
_BLOCK = 2000
_LOOKAHEAD = 20_000  # A passage with more of the query's words is looked for this far beyond the first match.


class Marked(NamedTuple):
    text: str
    marks: list[tuple[int, int]]  # Each mark has a start and an end, in code points.


class _Match(NamedTuple):
    start: int
    end: int
    term: int


def whole(text: str, language: str, query: Query) -> Marked:
    return Marked(text, _merged(list(_matches(text, language, query))))


def passage(text: str, language: str, query: Query) -> Marked:
    text = " ".join(text.split())
    first, last = _densest(text, language, query)
    start = max(0, first - _LEAD)
    end = min(len(text), max(start + _LENGTH, last))
    # Words are kept whole where there are spaces to cut at.
    if start and (space := text.find(" ", start - 1, first)) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(last, end - _LEAD), end + 1)) >= 0:
        end = space
    return whole(f"{'… ' if start else ''}{text[start:end]}{' …' if end < len(text) else ''}", language, query)


def _densest(text: str, language: str, query: Query) -> tuple[int, int]:
    """Return the first short stretch that has the most of the query's terms."""
    best, most, window = (0, 0), 0, collections.deque[_Match]()
    for start, end in _blocks(text, language, query):
        if most and start > best[0] + _LOOKAHEAD:
            break
        window.clear()
        for match in _matches(text[start:end], language, query):
            window.append(match)
            while len(window) > 1 and match.end - window[0].start > _LENGTH - _LEAD:
                window.popleft()
            if (count := len({near.term for near in window})) > most:
                best, most = (start + min(near.start for near in window), start + match.end), count
            if most == len(query.wanted):
                return best
    return best


def _blocks(text: str, language: str, query: Query) -> Iterator[tuple[int, int]]:
    """Yield the parts of a text that have a term. Telling that is much faster than finding the term's place."""
    runs = [f" {' '.join(run)} " for term in query.wanted for run in term.runs]
    runs += [f" {term.prefix}" for term in query.wanted if term.prefix]
    forms = frozenset[str]().union(*(term.forms for term in query.wanted))
    for start in range(0, len(text), _BLOCK):
        # Blocks overlap, so that no phrase is lost between two, and they begin and end with whole words.
        end = start + _BLOCK + _LENGTH
        start = text.rfind(" ", max(0, start - _LEAD), start) + 1 or start
        end = max(text.find(" ", end, end + _LEAD), end)
        terms = words.terms_of(text[start:end], language)
        plain = f" {' '.join(terms.plain.split())} "
        if not forms.isdisjoint(terms.forms.split()) or any(run in plain for run in runs):
            yield start, end


def _matches(text: str, language: str, query: Query) -> Iterator[_Match]:
    """Yield the matches in the order of their ends."""
    starts, seen = list[int](), list[str]()
    for start, end, word, forms in words.words_in(text, language):
        starts.append(start)
        seen.append(word)
        for number, term in enumerate(query.wanted):
            if not term.forms.isdisjoint(forms.split()) or (term.prefix and word.startswith(term.prefix)):
                yield _Match(start, end, number)
                continue
            for run in term.runs:
                if run[-1] == word and tuple(seen[-len(run) :]) == run:
                    yield _Match(starts[-len(run)], end, number)


def _merged(matches: list[_Match]) -> list[tuple[int, int]]:
    marks = list[tuple[int, int]]()
    for start, end, _ in sorted(matches):
        if marks and start <= marks[-1][1]:
            marks[-1] = marks[-1][0], max(end, marks[-1][1])
        else:
            marks.append((start, end))
    return marks

"""A query as conditions on the index: which captures match, and which are the best."""

from __future__ import annotations

import math
from dataclasses import dataclass

from harvester.postcrawl.index.view import Selection
from harvester.postcrawl.search import addresses, words
from harvester.postcrawl.search.conditions import All, Between, Condition, Either, Merit, OneOf, Phrase, StartsWith
from harvester.postcrawl.search.query import Query, Term

_TITLE = 2.0
_IN_COMPOUND = 0.02  # Compounds are rarer than their parts, and would otherwise score above the word itself.
_AS_TYPED = 0.5  # A page gains this much more for a word in the very form that was asked for.
_PREFIX_IN_TITLE = 10.0  # Engines do not rank by a prefix, so this is about what an ordinary word in a title gains.


@dataclass(frozen=True)
class Search:
    query: Query
    selection: Selection = Selection()  # noqa: RUF009 - It is frozen.
    type: str = ""
    language: str = ""


def condition_of(search: Search) -> Condition:
    """Leave out the selection's harvest and job, which are conditions on files."""
    selection, parts = search.selection, [*map(_having, search.query.wanted)]
    if selection.target:
        parts.append(addresses.within("key", selection.target.ranges))
    if (selection.since, selection.until) != (None, None):
        first = None if selection.since is None else int(selection.since)
        parts.append(Between("time", first, None if selection.until is None else math.ceil(selection.until)))
    parts += [OneOf(name, [value]) for name, value in (("type", search.type), ("language", search.language)) if value]
    return All(parts, [*map(_having, search.query.excluded)])


def merits_of(query: Query) -> list[Merit]:
    """Stems are scored without their languages, or a word would seem rare in a language that few pages have."""
    merits = list[Merit]()
    for term in query.wanted:
        stems = sorted({form.partition(":")[2] for form in term.forms})
        for is_part, weight in ((False, 1.0), (True, _IN_COMPOUND)):
            if some := [stem for stem in stems if stem.startswith(words.PART) == is_part]:
                merits.append(Merit([Phrase("stems", [stem]) for stem in some], weight))
                merits.append(Merit([Phrase("title_stems", [stem]) for stem in some], weight * _TITLE))
        if not stems:
            merits.append(Merit([Phrase("title_words", run) for run in term.runs], _TITLE))
        merits.append(Merit([Phrase("words", run) for run in term.runs], _AS_TYPED if stems else 1.0))
        if term.prefix:
            merits.append(Merit([StartsWith("title_words", (term.prefix,))], _PREFIX_IN_TITLE))
    if len(query.wanted) > 1:
        merits.append(Merit([Phrase("title_words", [word for term in query.wanted for word in term.runs[0]])], 1.0))
    return merits


def _having(term: Term) -> Condition:
    parts: list[Condition] = [Phrase("words", run) for run in term.runs]
    parts += [StartsWith("words", (term.prefix,))] if term.prefix else []
    return Either([*parts, OneOf("forms", term.forms)] if term.forms else parts)

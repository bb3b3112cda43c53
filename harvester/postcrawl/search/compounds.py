"""The words of which a Danish or German compound is made, after Koehn and Knight's method.

Of all the ways to read a word as listed words, the one with the commonest parts is taken. A false part gives wrong
hits, so a doubtful word is left whole: a part must be commoner than the whole, and either long or an everyday noun.
"""

from __future__ import annotations

import functools
import math
import re

from harvester.postcrawl import frequencies
from harvester.postcrawl.search import germanic
from harvester.postcrawl.search.compound_rules import RULES

LANGUAGES = tuple(RULES)

_SHORTEST, _LONGEST = 5, 50
_SHORTEST_PART = 4
_LEAST_IF_SHORTEST = 1e-5  # Rarer words of four letters are mostly names, and pieces of broken words.
_LONG_PART, _LEEWAY = 6, 4  # A long part is seldom there by chance, so it may be so many times rarer than the whole.
_USUAL_FORM = 0.2  # A form of a word is usual if it has this share of the commonest form's frequency.
_RIVAL = 0.1  # Another reading of a part casts doubt on it, if it is even this common by comparison.
_FOREIGN = 0.1  # A word that is even this common in English, by comparison, is a name or a loanword.
_DOUBLED = re.compile(r"([^aeiouyæøå])\1")


def parts(word: str, language: str) -> list[str]:
    """Return the parts of a word in lower case, with those of each part. Most words have none."""
    rules = RULES[language]
    if not _SHORTEST <= len(word) <= _LONGEST or rules.other_endings.search(word):
        return []
    listed, readings = _frequencies(language), _without(rules.endings, word, language)
    whole = max(listed.get(reading, 0.0) for reading in readings)
    if not rules.opaque.isdisjoint(readings) or frequencies.of_words("en").get(word, 0.0) > _FOREIGN * whole:
        return []
    if word.startswith(rules.prefixes) and any(
        word[len(prefix) :] in listed for prefix in rules.prefixes if word.startswith(prefix)
    ):
        return []
    if whole:  # An ending may look like a word, as in sko-ven, so a listed word is read in its shortest usual form.
        readings = [min((form for form in readings if listed.get(form, 0.0) >= _USUAL_FORM * whole), key=len)]
    return list(next(filter(None, (_split(reading, language, whole) for reading in readings)), ()))


@functools.lru_cache(1000)  # Without this, the time would double with each further part of a long word.
def _split(word: str, language: str, whole: float) -> tuple[str, ...]:
    listed, splits = _frequencies(language), list[tuple[str, ...]]()
    forms = _without(RULES[language].endings, word, language)
    # Most cuts leave no listed word, and this finds the others quickly.
    for cut in sorted({cut for form in forms for cut in range(2, len(form) - 1) if form[cut:] in listed}):
        beginning, end = word[:cut], word[cut:]
        if last := _last_part(end, language, whole):
            if first := _first_parts(beginning, language, whole):
                splits.append(first if _may_take_link(beginning, end, language) else (*first, last))
            elif _needs_no_first_part(beginning, last, language, whole):
                splits.append((last,))
    if not splits:
        return ()
    best = max(splits, key=lambda split: (len(split) > 1, math.prod(map(listed.__getitem__, split))))
    # Atomkraft-werk is also Atom-kraftwerk.
    longer = [split[-1] for split in splits if len(split[-1]) >= len(best[-1]) + _SHORTEST_PART]
    found = [*best, *longer]
    return tuple(dict.fromkeys([*found, *(inner for part in found for inner in parts(part, language))]))


def _last_part(end: str, language: str, whole: float) -> str:
    """A long one may be listed only in another form."""
    if len(end) < _LONG_PART + 2:
        return end if end not in RULES[language].only_first and _is_part(end, language, whole) else ""
    readings = _without(RULES[language].endings, end, language)
    return next((form for form in readings if len(form) > _SHORTEST_PART and _is_part(form, language, whole / 2)), "")


def _may_take_link(beginning: str, end: str, language: str) -> bool:
    """Tell whether what seems to be a link could begin the last part, as in Antrag-steller, which has no Teller."""
    listed = _frequencies(language)
    if beginning[-1] not in RULES[language].links or not listed.get(beginning[:-1]):
        return False
    rivals = _without(RULES[language].endings, beginning[-1] + end, language)
    return max(listed.get(rival, 0.0) for rival in rivals) > _RIVAL * listed.get(end, math.inf)


def _first_parts(beginning: str, language: str, whole: float) -> tuple[str, ...]:
    """What stands before a compound's last part may have gained a link, or lost an e as in Schulbuch."""
    listed = _frequencies(language)
    if listed.get(beginning) == 0:
        return ()
    # Eisen is no form of Eis, so a short part does not take that link.
    links = tuple(link for link in RULES[language].links if link != "en" or len(beginning) > _SHORTEST_PART + 1)
    readings = _without(links, beginning, language)
    if fitting := [reading for reading in readings if _is_part(reading, language, whole)]:
        return (max(fitting, key=listed.__getitem__),)
    if language == "de" and len(beginning) >= _SHORTEST_PART and _is_part(f"{beginning}e", language, whole):
        return (f"{beginning}e",)
    inner = (_split(reading, language, whole) for reading in readings if len(reading) >= _LONG_PART)
    return next(filter(None, inner), ())


def _needs_no_first_part(beginning: str, last: str, language: str, whole: float) -> bool:
    """A long last part counts after a rare word, and after the stem of a German verb, as in Impfpflicht."""
    listed = _frequencies(language)
    if len(last) <= _LONG_PART or listed.get(beginning) == 0 or beginning.startswith(RULES[language].prefixes):
        return False
    is_verb = language == "de" and len(beginning) >= _SHORTEST_PART and f"{beginning}en" in listed
    return is_verb or (not whole and len(beginning) >= _LONG_PART)


def _is_part(word: str, language: str, whole: float) -> bool:
    return _frequencies(language).get(word, 0.0) * (_LEEWAY if len(word) >= _LONG_PART else 1) > whole


def _without(endings: tuple[str, ...], word: str, language: str) -> list[str]:
    """Danish may double a consonant before an ending, as in skatte."""
    readings = [word.removesuffix(ending) for ending in endings if word.endswith(ending)]
    return readings + [form[:-1] for form in readings[1:] if language == "da" and _DOUBLED.fullmatch(form[-2:])]


@functools.cache
def _frequencies(language: str) -> dict[str, float]:
    """Return those of the words that can be parts. Affixes and function words have 0."""
    rules, every = RULES[language], frequencies.of_words(language)
    listed = {
        word: frequency
        for word, frequency in every.items()
        if len(word) > _SHORTEST_PART or (len(word) == _SHORTEST_PART and frequency >= _LEAST_IF_SHORTEST)
    }
    function_words = germanic.function_words(listed, language) - {"have"}  # In a compound, it is a garden.
    short_parts = {word: every[word] for word in rules.short_parts}
    return listed | dict.fromkeys(function_words | rules.no_parts, 0.0) | short_parts

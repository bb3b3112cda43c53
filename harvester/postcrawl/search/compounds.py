"""The words of which a Danish or German compound is made, after Koehn and Knight's method.

Of all the ways to read a word as words of wordfreq's list, the one with the commonest parts is taken. A part must not
be much rarer than the whole, and so Schwester has no Ester, and Strompreis has Preis but no Reis.
"""

from __future__ import annotations

import functools
import math
import re

from harvester.postcrawl.search import germanic

LANGUAGES = ("da", "de")

_SHORTEST, _LONGEST = 5, 50
_LONG_PART, _LEEWAY = 5, 4  # A long part is seldom there by chance, so it may be so many times rarer than the whole.
_LONG_LAST_PART = 7  # This counts even after a word that is not listed.
_LEAST_OF_THREE_LETTERS = 1e-5  # Rarer words of three letters are mostly names and abbreviations.
_OF_TWO_LETTERS = {"da": ("by", "el", "sø", "øl"), "de": ("öl",)}
_LINKS = {"da": ("", "s", "e"), "de": ("", "s", "n", "en", "es", "e", "er")}
_ENDINGS = {
    "da": ("", "s", "e", "r", "n", "t", "en", "et", "er", "ne", "ens", "ets", "ene", "ede", "erne", "ende", "ernes"),
    "de": ("", "s", "e", "n", "t", "en", "es", "er", "em", "ern", "de", "den", "ig"),
}
_DOUBLED = re.compile(r"(?<=([^aeiouyæøå]))\1$")
_LOAN_ENDING = re.compile(r"(?:[aeo]t|ist|an)isch(?:e[mnrs]?)?$")  # There is no Tisch in dramatisch.
# These are listed as words, but within a word they are nearly always prefixes, endings or mere letters.
_NO_PARTS = {
    "da": "and ant bar bare dom else ende ene ens ent ere ers gen ger hed ing inger ion isk ist ken lede ler let lig "
    "lige ligt ment mis nede ner ning red ren rende rer ret sam sen ser set skab ske sker ten ter trans tre und van",
    "de": "abs abt all ange ans ant bar ben ber chen dar ellen end ent ern ers est gen ger haft her innen inter ion "
    "ionen iss lein len ler lich lichen los lose men nen ner pro ren sam same sch sche sen ste ten ter trans tum ung "
    "ver vorm wider wieder zer",
}


def parts(word: str, language: str) -> list[str]:
    """Return the parts of a word in lower case, with those of each part. Most words have none."""
    if not _SHORTEST <= len(word) <= _LONGEST or _LOAN_ENDING.search(word):
        return []
    listed = _frequencies(language)
    readings = _without(_ENDINGS[language], word)
    readings += [_DOUBLED.sub("", reading) for reading in readings[1:]] if language == "da" else []
    # An ending may look like a word, as in betal-ingen, so a listed word is read in its commonest form.
    commonest = max(readings, key=lambda reading: listed.get(reading, 0.0))
    whole = listed.get(commonest, 0.0)
    splits = (_split(reading, language, whole) for reading in ([commonest] if whole else readings))
    found = next(filter(None, splits), [])
    return [*found, *(inner for part in found for inner in parts(part, language))]


def _split(word: str, language: str, whole: float) -> list[str]:
    listed, splits = _frequencies(language), []
    for cut in range(2, len(word) - 1):
        if (last := word[cut:]) in listed and last != "el" and _is_part(last, language, whole):
            if first := _first_parts(word[:cut], language, whole):
                splits.append([*first, last])
            elif not whole and len(last) >= _LONG_LAST_PART and cut >= _LONG_PART:
                splits.append([last])
    return max(splits, key=lambda split: (len(split) > 1, math.prod(map(listed.__getitem__, split))), default=[])


def _first_parts(beginning: str, language: str, whole: float) -> list[str]:
    """What stands before a compound's last part may have gained a link, or lost an e as in Schulbuch."""
    listed = _frequencies(language)
    if listed.get(beginning) == 0:
        return []
    readings = _without(_LINKS[language], beginning)
    if fitting := [reading for reading in readings if _is_part(reading, language, whole)]:
        return [max(fitting, key=listed.__getitem__)]
    if len(beginning) > 3 and _is_part(f"{beginning}e", language, whole):
        return [f"{beginning}e"]
    return next(filter(None, (_inner_split(reading, language, whole) for reading in readings)), [])


@functools.lru_cache(1000)  # Without this, the time would double with each further part of a long word.
def _inner_split(word: str, language: str, whole: float) -> list[str]:
    return _split(word, language, whole) if len(word) > _LONG_LAST_PART else []


def _is_part(word: str, language: str, whole: float) -> bool:
    return _frequencies(language).get(word, 0.0) * (_LEEWAY if len(word) >= _LONG_PART else 1) > whole


def _without(endings: tuple[str, ...], word: str) -> list[str]:
    return [word.removesuffix(ending) for ending in endings if word.endswith(ending)]


@functools.cache
def _frequencies(language: str) -> dict[str, float]:
    """Prefixes, endings and function words have 0."""
    import wordfreq

    listed = {
        word: frequency
        for word, frequency in wordfreq.get_frequency_dict(language, "small").items()
        if len(word) > 3
        or (len(word) == 3 and frequency >= _LEAST_OF_THREE_LETTERS)
        or word in _OF_TWO_LETTERS[language]
    }
    return listed | dict.fromkeys([*germanic.function_words(listed, language), *_NO_PARTS[language].split()], 0.0)

"""Reading a query's unspaced Japanese without a dictionary: where particles part it, and how its words inflect."""

from __future__ import annotations

import itertools

import regex

# A lone particle between two words in other scripts is no part of either.
_PARTICLE = regex.compile(r"(?<=[\p{Han}\p{Katakana}ーa-z0-9])[のはがをにでとへもや](?=[\p{Han}\p{Katakana}a-z0-9])")
_INFLECTED = regex.compile(r"(.*[\p{Han}\p{Katakana}ー]\p{Hiragana}*?)(する|\p{Hiragana})")
_LONG_VOWEL = regex.compile(r"(?<=[\p{Katakana}ー]{3})ー$")
_INNER_LONG_VOWEL = regex.compile(r"(?<=[\p{Katakana}ー]{2}[カガサザタダナバパマヤャラァィリ])ー")
# The last kana of a verb or an adjective as a dictionary has it, and those that may stand in its place.
_INFLECTIONS = {
    "う": "わいうえおっ",
    "く": "かきくけこいっ",
    "ぐ": "がぎぐげごい",
    "す": "さしすせそ",
    "つ": "たちつてとっ",
    "ぬ": "なにぬねのん",
    "ぶ": "ばびぶべぼん",
    "む": "まみむめもん",
    "る": "らりるれろったてまなよ",
    "い": "いくかけさ",
    "する": "すしさせで",
}


def parts(text: str) -> list[str]:
    return _PARTICLE.split(text)


def spellings(word: str) -> list[str]:
    """Return the strings of which a page that has this word, in any inflection, has one."""
    if (found := _INFLECTED.fullmatch(word)) and found[2] in _INFLECTIONS:
        return [found[1] + kana for kana in _INFLECTIONS[found[2]]]
    # A loanword is spelt with or without its last long vowel, also where another word is joined to it.
    first, *rest = _INNER_LONG_VOWEL.split(_LONG_VOWEL.sub("", word), maxsplit=2)
    return [first + "".join(endings) for endings in itertools.product(*((f"ー{part}", part) for part in rest))]

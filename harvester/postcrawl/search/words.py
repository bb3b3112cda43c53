"""How text becomes terms. The engines only split at spaces, so both find the same, and snippets mark what they found.

A word is indexed in its plain spelling, for phrases, and by its stem in the language of its page. A query does not know
its language, so it asks for its stem in each. Scripts without spaces are indexed a character at a time, and a word of
theirs is looked for as a phrase. A Danish or German compound is also indexed by the stems of its parts.
"""

from __future__ import annotations

import functools
import itertools
import operator
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex
import Stemmer

from harvester.postcrawl.search import arabic, compounds, germanic

# Pages are indexed again when this changes, so raise the number with any change to the terms of a text.
VERSION = f"6 {Stemmer.version()}"
BREAK = "。"  # This term stands for punctuation that no unspaced word reaches across.
PART = "+"  # This stands before the stem of a compound's part, as in de:+haus for Rathaus.

_LONGEST = 80  # Only so much of a word counts.
_KEPT, _LONGEST_KEPT = 300_000, 30
_UNSPACED = (
    r"[[\p{L}\p{Nl}]&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"--[\u02bc]]"
)
_INVISIBLE = "\u00ad\u200c\u200d\u2060"
_STOPS = "、。，！？「」『』（）｡､｢｣"
_ARABIC = r"[\p{L}&&[\p{Arabic}\u0640]]"  # Its "and" and "with" are joined even to a number or a Latin name.
_SPACED = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--{_ARABIC}]"
_WORD = regex.compile(
    rf"{_SPACED}[{_SPACED}\p{{M}}{_INVISIBLE}]*|{_ARABIC}[{_ARABIC}\p{{M}}{_INVISIBLE}]*"
    # Half-width kana have their voicing marks as letters of their own, and Hangul may be spelt in parts.
    rf"|{_UNSPACED}[\p{{M}}\uff9e\uff9f\u1160-\u11ff]*|[{_STOPS}]",
    regex.V1,
)
_SIMPLER = bytes.maketrans(
    (string.ascii_uppercase + string.punctuation).encode(),
    (string.ascii_lowercase + " " * len(string.punctuation)).encode(),
)
_IS_UNSPACED = regex.compile(rf"{_UNSPACED}|{BREAK}", regex.V1)
_IGNORED = regex.compile(
    rf"[{_INVISIBLE}\u0640\p{{Variation_Selector}}]|(?<=[\p{{Arabic}}\p{{Hebrew}}\u0640]\p{{M}}*)\p{{M}}"
)
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{M}+")
_IS_ARABIC = re.compile("[\u0621-\u064a]")
# These are the spellings that Danes and Germans use on a keyboard without their letters.
_PLAIN = str.maketrans(
    {"æ": "ae", "ø": "oe", "å": "aa", "ä": "ae", "ö": "oe", "ü": "ue", "œ": "oe", "ı": "i", "ł": "l", "ё": "е"}
    | arabic.PLAIN
)
_STEMMED = (
    *("ca", "cs", "da", "de", "el", "en", "es", "et", "eu", "fi", "fr", "ga", "hi", "hu", "hy", "id", "it", "lt"),
    *("ne", "nl", "no", "pl", "pt", "ro", "ru", "sr", "sv", "ta", "tr"),
)
_NO_STEM = "-"  # This keeps up the length of a text, by which its score is divided.
_SAME_STEMS = {"nb": "no", "nn": "no"}
_IF_UNKNOWN = ("en", "de", "da")  # A few words are too little to tell their language by.
_ALSO = {"no": ("da",)}  # A short Danish page is often taken for Norwegian.


class Terms(NamedTuple):
    """A text as the engines are given it, with spaces between its terms."""

    plain: str
    stems: str
    forms: str  # These are stems after their languages, as in da:hus, so that none matches another language's.


def terms_of(text: str, language: str) -> Terms:
    # Without its ASCII punctuation and capitals, far more of a text is in the lexicon already.
    simpler = text.encode(errors="replace").translate(_SIMPLER).decode()
    found = list(map(_lexicon(language).__getitem__, simpler.split()))
    plain, stems, forms = (map(operator.itemgetter(column), found) for column in range(3))  # zip is far slower.
    return Terms(" ".join(plain), " ".join(stems), " ".join(set(forms)))


def words_in(text: str, language: str) -> Iterator[tuple[int, int, str, str]]:
    """Yield for each word the start and the end of what it was read from, its plain spelling, and its forms."""
    lexicon = _lexicon(language)
    for found in _WORD.finditer(text):
        plain, _, forms = lexicon[found[0]]
        for word in plain.split():
            yield found.start(), found.end(), word, forms


def spelt(text: str) -> list[str]:
    """Return the words of a query in lower case, with the letters that a stemmer needs."""
    return [word for written in _WORD.findall(text) for word in _normalised(written)]


def plain(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word.translate(_PLAIN))))


def possible_forms(word: str) -> frozenset[str]:
    """Return the stems that a query's word has in all languages."""
    if _IS_ARABIC.match(word):
        return frozenset({f"ar:{arabic.stem(plain(word))}"})
    readings = [*((word, language) for language in _STEMMED), (germanic.with_danish_letters(word), "da")]
    return frozenset(
        () if is_unspaced(word) else (f"{language}:{_stem(spelling, language)}" for spelling, language in readings)
    )


def as_parts(forms: Iterable[str]) -> frozenset[str]:
    """Return the forms that a word gives to the compounds of which it is a part."""
    return frozenset(form.replace(":", f":{PART}", 1) for form in forms if form.startswith(compounds.LANGUAGES))


def is_unspaced(word: str) -> bool:
    return bool(_IS_UNSPACED.match(word))


class _Lexicon(dict[str, tuple[str, str, str]]):
    """The terms of what stands between two spaces. Most has been seen before, and a look-up is far the faster."""

    def __init__(self, languages: tuple[str, ...]) -> None:
        self._languages = languages
        self._compounding = [language for language in languages if language in compounds.LANGUAGES]

    def __missing__(self, text: str) -> tuple[str, str, str]:
        if text.isascii() and text.isalnum():
            terms = self._of_word(text[:_LONGEST].lower())
        elif (written := _WORD.findall(text)) == [text]:
            terms = _joined(map(self._of_word, _normalised(text)))
        else:
            terms = _joined(map(self.__getitem__, written))
        if len(text) <= _LONGEST_KEPT:
            if not next(_misses) % _KEPT:
                _forget()
            self[text] = terms
        return terms

    def _of_word(self, word: str) -> tuple[str, str, str]:
        if not word.isascii() and is_unspaced(word):
            return word, word, ""
        if not word.isascii() and _IS_ARABIC.match(word):
            stems = arabic.stems(plain(word))
            return plain(word), stems[0], " ".join(f"ar:{stem}" for stem in stems)
        forms = [
            f"{language}:{_stem(word, language)}"
            for language in self._languages
            if not germanic.is_function_word(word, language)
        ]
        stem = forms[0][len("da:") :] if forms else _NO_STEM
        for language in self._compounding:
            for part in compounds.parts(word, language):
                forms.append(f"{language}:{PART}{_stem(part, language)}")
                stem += f" {forms[-1][len('da:') :]}"
        return plain(word), stem, " ".join(forms)


_lexicons = dict[tuple[str, ...], _Lexicon]()
_misses = itertools.count(1)


def _lexicon(language: str) -> _Lexicon:
    """The words in Latin letters on a Japanese or an Arabic page are mostly English."""
    language = _SAME_STEMS.get(language, language)
    languages = (language, *_ALSO.get(language, ())) if language in _STEMMED else ("en",) if language else _IF_UNKNOWN
    return _lexicons.setdefault(languages, _Lexicon(languages))


def _forget() -> None:
    for lexicon in list(_lexicons.values()):
        lexicon.clear()


def _joined(parts: Iterable[tuple[str, str, str]]) -> tuple[str, str, str]:
    found = list(parts)
    if len(found) < 2:
        return found[0] if found else ("", "", "")
    plain, stems, forms = map(" ".join, zip(*found, strict=True))
    return plain, stems, forms


def _normalised(written: str) -> list[str]:
    """One character may stand for several words, as ½ does."""
    written = written[:_LONGEST]
    if written.isascii():
        return [written.lower()]
    if written in _STOPS:
        return [BREAK]
    return _WORD.findall(_IGNORED.sub("", unicodedata.normalize("NFKC", written).casefold()))


def _stem(word: str, language: str) -> str:
    stem = _stemmer(language).stemWord(germanic.for_danish_stemmer(word) if language == "da" else word)
    return plain(germanic.LEFT[language].sub("", stem) if language in germanic.LEFT else stem) or word


@functools.cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, maxCacheSize=0)

"""The inflections of Danish and German that Snowball's stemmers leave, and the function words of their family."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

import tantivy

_WITH_FUNCTION_WORDS = {"da": "danish", "de": "german", "en": "english", "no": "norwegian", "sv": "swedish"}
_LONGEST_FUNCTION_WORD = 5
_SINGULARS = {
    **{"bøger": "bog", "børn": "barn", "mænd": "mand", "hænder": "haand", "nætter": "nat", "fødder": "fod"},
    **{"bønder": "bonde", "brødre": "broder", "døtre": "datter", "kræfter": "kraft", "rødder": "rod"},
}
_PLURAL = re.compile(rf"({'|'.join(_SINGULARS)})(?:e?ne)?s?$")
_LEFT_IN_DANISH = re.compile(
    r"""(?: (?<=[yøæ]) e (?:rn|[nrt])? | (?:(?<=o)|(?<=aa)) e (?:rn|[nrt])   # byen, øer, broen
          | (?<=^[aeiouyæø][^aeiouyæø]e) (?:rn|[nrt])                        # ugen
          | (?<=^[aeiouyæø]([^aeiouyæø])) \1                                 # ægget
          | (?<=...[bdgkpt]) r                                               # center and centre
          | (?<=..[eiæ]) um                                                  # museum and museer
        ) $ | (?<=..[bdgkmp]) e (?=l$)                                       # cykel and cykler
    """,
    re.VERBOSE,
)
_LEFT_IN_GERMAN = re.compile(
    r"""(?: (?<=..[^m]m) as? | (?<=...[eir]) um   # Thema and Themen, Museum and Museen
          | (?<=..[aoy]) s                        # Autos
          | (?<=...in) n                          # Ärztinnen
          | (?<=...i) ert                         # studiert and studieren
        ) $""",
    re.VERBOSE,
)
LEFT = {"da": _LEFT_IN_DANISH, "de": _LEFT_IN_GERMAN}


def for_danish_stemmer(word: str) -> str:
    """The stemmer counts letters, though Århus is also Aarhus, and it knows no plural that changes a vowel."""
    return _PLURAL.sub(lambda found: _SINGULARS[found[1]], word.replace("å", "aa"))


def with_danish_letters(word: str) -> str:
    return word.replace("ae", "æ").replace("oe", "ø")


def is_function_word(word: str, language: str) -> bool:
    """These are found only as they are spelt, or Sicherheit would find every page with "sich"."""
    is_short = len(word) <= _LONGEST_FUNCTION_WORD
    return is_short and language in _WITH_FUNCTION_WORDS and not _without_function_words(language).analyze(word)


def function_words(words: Iterable[str], language: str) -> set[str]:
    short = {word for word in words if len(word) <= _LONGEST_FUNCTION_WORD}
    return short.difference(_without_function_words(language).analyze(" ".join(short)))


@functools.cache
def _without_function_words(language: str) -> tantivy.TextAnalyzer:
    listed = tantivy.Filter.stopword(_WITH_FUNCTION_WORDS[language])
    return tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).filter(listed).build()

"""The query language: words, beginnings*, "phrases", and any after a minus. None of it reaches an engine's parser."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.postcrawl.search import japanese, words

MAX_LENGTH = 1000
MAX_WORDS = 32
_MAX_TERMS = 150  # In a script without spaces, each character is one.
_SHORTEST_PREFIX = 3  # Fewer letters begin so many words that an engine would read much of its index.

# Any double quote opens or closes a phrase, since what opens one in Danish or German closes one in English.
_QUOTES = '"“”„‟«»＂「」『』｢｣〝〞〟'
_PART = re.compile(
    r"(?P<minus>(?<!\S)[-−–‐‑－])?"
    rf"(?:[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)(?P<closing>[{_QUOTES}])?"
    r"|(?<!\w)[‘‚](?P<single>.+?)[’‘](?!\w)"
    rf"|(?P<word>[^\s{_QUOTES}]+))"
)


@dataclass(frozen=True)
class Term:
    """Something that a page may have: one of some runs of words in their plain spelling, or one of some stems."""

    runs: tuple[tuple[str, ...], ...]
    forms: frozenset[str] = frozenset()
    prefix: str = ""  # Any word whose plain spelling begins so will also do.


@dataclass(frozen=True)
class Query:
    wanted: tuple[Term, ...]
    excluded: tuple[Term, ...]


def parse(typed: str) -> Query:
    if len(typed) > MAX_LENGTH:
        raise InputError(f"a query can have at most {MAX_LENGTH:,} characters")
    wanted, excluded = list[Term](), list[Term]()
    for part in _PART.finditer(typed):
        if part["phrase"] is not None and not part["closing"]:
            raise InputError(f"the phrase that begins {one_line(part[0], 40)} has no closing quotation mark")
        if part["word"] is None:
            found = _phrase(words.spelt(part["phrase"] or part["single"] or ""))
        else:
            spelt = words.spelt(part["word"])
            found = [term for piece in ([spelt] if part["minus"] else _pieces(spelt)) for term in _word(piece)]
            if found and part["word"].endswith(("*", "＊")):
                found[-1] = _as_prefix(found[-1])
        if part["minus"]:
            excluded += found  # Compounds stay, or Klimapolitik -Klima would find nothing.
        else:
            wanted += map(_with_compounds, found)
    if not wanted:
        raise InputError(f"give a word to look for{', and not only words to leave out' if excluded else ''}")
    terms = wanted + excluded
    if len(terms) > MAX_WORDS or sum(len(term.runs[0]) for term in terms) > _MAX_TERMS:
        raise InputError(f"a query can have at most {MAX_WORDS} words or phrases, with {_MAX_TERMS} words in all")
    return Query(tuple(dict.fromkeys(wanted)), tuple(dict.fromkeys(excluded)))


def _pieces(spelt: list[str]) -> list[list[str]]:
    """Part what was typed without a space into its words."""
    text = "".join(word if words.is_unspaced(word) else f" {word} " for word in spelt)
    text = re.sub(r"(?<! ) (?! )", "", text).strip()  # A space stays only between two words of spaced scripts.
    return [words.spelt(piece) for clause in text.split(words.BREAK) for piece in japanese.parts(clause)]


def _word(spelt: list[str]) -> list[Term]:
    if len(spelt) > 1 and words.BREAK not in spelt and all(map(words.is_unspaced, spelt)):
        spellings = japanese.spellings("".join(spelt))
        return [Term(tuple(run for text in spellings for term in _phrase(words.spelt(text)) for run in term.runs))]
    if len(spelt) == 1 and spelt != [words.BREAK]:
        return [Term(((words.plain(spelt[0]),),), words.possible_forms(spelt[0]))]
    return _phrase(spelt)  # Punctuation joins these words, as in e-mail or example.org.


def _as_prefix(term: Term) -> Term:
    """Only a lone word of a spaced script has forms, and only such a word can be a prefix."""
    word = term.runs[0][0]
    return Term(term.runs, term.forms, word) if term.forms and len(word) >= _SHORTEST_PREFIX else term


def _with_compounds(term: Term) -> Term:
    return term if term.prefix else replace(term, forms=term.forms | words.as_parts(term.forms))


def _phrase(spelt: list[str]) -> list[Term]:
    run = " ".join(map(words.plain, spelt)).strip(f"{words.BREAK} ").split()
    return [Term((tuple(run),))] if run else []

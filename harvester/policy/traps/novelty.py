"""How much a page says that its site has not said before.

A word is old if it stands in any run of three that has been seen. So a menu counts for nothing however long it is,
and neither do known things in a new order. Dates, clocks, tokens and what the page repeats from its own URL are
disregarded.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import compress
from urllib.parse import unquote_plus

from harvester import lazy_re
from harvester.patterns import many
from harvester.policy.traps.fingerprints import Fingerprints

PLENTY = 3  # This many new words or numbers make a page new beyond doubt.
RICH = 40

_RUN = 3
_REMEMBERED_WORDS = 600  # Past this many words of one page, its paragraphs are remembered only whole.
_NEAR = 10  # A number this close to one in the URL is that of a neighbouring page.
_PASSING = lazy_re.compile(
    r"(?<![a-z0-9+/_-])(?=[a-z+/_-]{0,30}\d)[a-z0-9+/_-]{16,}"  # This matches tokens.
    r"|\b\d{4}-\d\d?(?:-\d\d?)?(?:t[\d:.+z-]{4,25})?\b|\b\d\d?[./-]\d\d?[./-]\d{2,4}\b|\d\d?:\d\d[\d:.,]{0,13}"
    r"|\b\d[\d.,]{0,20} ?(?:ms|s|secs?|seconds?|queries)\b|(?<![\d.])(?:\d{1,12}\.\d|0\.)\d{4,}|\b\d{10,}\b"
    r"|\(\d{1,7}\)|\b(?=[a-z0-9]{6})[a-z]{0,20}\d{1,20}[a-z][a-z0-9]*"  # These are filter counts and shorter tokens.
)
_DIGIT = lazy_re.compile(r"\d")
# To `re`, the vowel signs of many scripts are no letters.
_MARKS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e\u102b-\u103e\u17b4-\u17d3"
_WORD = lazy_re.compile(r"[^\W\d_]++" + many(rf"[{_MARKS}]++[^\W\d_]*+"))
_TOKEN = lazy_re.compile(rf"{_WORD.pattern}|\d+(?:[.,]\d+)?")
_UNSPACED = "\u0e00"  # From Thai on, most scripts have no spaces.
_PAUSE = lazy_re.compile(r"[.,;:!?|()\[\]{}\"«»·•。、，：；]")
_CALENDAR = lazy_re.compile(
    r"(?:jan|feb|fév|fev|mar|mär|apr|avr|abr|ma[iyj]|mei|jun|jul|aug|ago|sep|set|o[ck]t|nov|de[czs]|déc|dic|ene|out)"
    r"(?:uar[iy]?|vier|eiro|ruar[iy]?|rier|rero|ereiro|ch|ts|s|z|zo|ço|t|ile?|o|i[o]?|e|y|ho|ust[iu]?s?|sto|ro|ubro"
    r"|(?:t|ti)?[i]?emb(?:er|re|ro)|ob(?:er|re)|ubre)?|maart|juin|juillet|août|gennaio|febbraio|maggio|giugno|luglio"
    r"|ottobre|mon|tue|wed|thu|fri|sat|sun|st|nd|rd|th|mittwoch|\w{3,7}(?:day|dag|tag)|(?:lun|mar|mercre|jeu|vendre|same)di"
    r"|dimanche|lunes|martes|miércoles|jueves|viernes|sábado|domingo|\w{3,7}dì|sabato|domenica"
)
_NOT_FOUND = lazy_re.compile(
    r"\b404\b|not (?:be )?found|(?:not|n't|no longer) exist|(?:not|n't) find|no such (?:page|\w+ exists)|ikke fundet"
    r"|no (?:results|matches)|nothing (?:was )?found|findes ikke|ikke funnet|finnes ikke|hittades inte|finns inte"
    r"|ei löy|nicht gefunden|existiert nicht|niet gevonden|introuvable|non trouvé|n'existe p|no encontrad|no existe"
    r"|não encontrad|non trovat|nie znaleziono|nenalezen|не найден|見つかりません|找不到"
)


def says_not_found(paragraphs: Iterable[str]) -> bool:
    return _NOT_FOUND.search("\n".join(paragraphs)) is not None


def longest_paragraphs(paragraphs: Iterable[str]) -> list[str]:
    """Return the dozen longest paragraphs, without their dates, clocks and tokens."""
    longest = sorted(dict.fromkeys(paragraphs), key=len, reverse=True)[:12]
    return [*dict.fromkeys(_lasting(paragraph) for paragraph in longest)]


def _lasting(text: str) -> str:
    """Remove dates, clocks and tokens. Each has a digit, which is much quicker to look for."""
    return _PASSING.sub(" ", text) if _DIGIT.search(text) else text


class PageNovelty:
    """Counts what is new in one page, whose paragraphs are in lower case, and remembers it for later pages."""

    def __init__(self, memory: Fingerprints, href: str, neighbours: Iterable[str], counters: list[float]) -> None:
        """`neighbours` are its links to more of the same. `counters` holds the few new numbers of the page before,
        and is left holding this page's.
        """
        self._memory, self._unlisted, self._counters = memory, neighbours, counters
        self._new_words = set[str]()
        self._echoes = set(_TOKEN.findall(unquote_plus(href.partition("://")[2]).lower()))
        self._own_numbers = [int(digits) for digits in re.findall(r"\d{1,15}", href[href.find("/", 8) :])[:20]]
        self._room = _REMEMBERED_WORDS
        self.longest_new_paragraph = ""

    def new_words(self, paragraphs: Iterable[str]) -> int:
        new = 0
        for paragraph in paragraphs:
            if self._memory.add(paragraph) and self._room > 0:
                lasting = _lasting(paragraph)
                if count := sum(map(self._new_in, _PAUSE.split(lasting))):
                    new, self.longest_new_paragraph = new + count, max(self.longest_new_paragraph, lasting, key=len)
        return new

    def new_numbers(self, paragraphs: Iterable[str]) -> int:
        """A number is new after two tokens that it has not followed before, so a table of readings keeps counting."""
        before, new, changed = ("", ""), 0, []
        self._echoes.update(digits for href in self._neighbours for digits in re.findall(r"\d+", href))
        tokens = _TOKEN.findall(_lasting("\n".join(paragraphs)))
        for index, token in enumerate(tokens):
            if not token[0].isdecimal():
                if token not in self._echoes and not _CALENDAR.fullmatch(token):
                    before = (before[1], token)
                continue
            value = float(token[:18].replace(",", "."))
            is_day = value <= 31 and any(map(_CALENDAR.fullmatch, tokens[max(index - 1, 0) : index + 2]))
            if is_day or token in self._echoes or self._is_landmark(token, value):
                # Otherwise the grid of a month would differ by the day.
                before = (before[1], token) if value <= 31 else before
                continue
            if any(0 < value - last <= 3 + last / 1000 for last in self._counters if last > 99):
                changed.append(value)  # It is a visitor counter or the like, and so is not new.
                continue
            if self._memory.add(f"{before[0]} {before[1]} {token}"):
                changed.append(value)
                if value > 0:
                    new += 1
            before = (before[1], token)
        self._counters[:] = changed if len(changed) < PLENTY else ()
        return new

    def only_names_links(self) -> bool:
        """Whether its new words are all in the URLs of its neighbours, as those of suggested searches are."""
        return self._new_words <= set(_WORD.findall(unquote_plus(" ".join(self._neighbours)).lower()))

    @cached_property
    def _neighbours(self) -> list[str]:
        return list(self._unlisted)

    def _is_landmark(self, token: str, value: float) -> bool:
        is_year = len(token) == 4 and token.isdigit() and 1800 <= value < 2300
        return is_year or (token.isdigit() and any(own > 31 and abs(value - own) <= _NEAR for own in self._own_numbers))

    def _new_in(self, phrase: str) -> int:
        if self._room <= 0:
            return 0
        words = [word for word in _WORD.findall(phrase) if word not in self._echoes and not _CALENDAR.fullmatch(word)]
        is_new = [True] * len(words)
        for start in range(max(len(words) - _RUN, 0) + 1):
            if not self._memory.add(" ".join(["", *words[start : start + _RUN]])):
                is_new[start : start + _RUN] = [False] * len(words[start : start + _RUN])
                continue
            self._room -= 1
            if self._room < -_REMEMBERED_WORDS:
                break
        self._new_words.update(new := list(compress(words, is_new)))
        return sum(1 if word < _UNSPACED else 1 + len(word) // 4 for word in new)

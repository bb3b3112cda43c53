"""Mends the words that a PDF breaks at a line's end. The file does not say whether a hyphen is the word's own."""

from __future__ import annotations

import re
from collections.abc import Mapping

from harvester.postcrawl import frequencies
from harvester.postcrawl.text.formats.language import language_of

_SOFT = "\xad\r\n"
# PDFium puts U+FFFE or U+0002 in place of an ASCII hyphen at the end of a line, and leaves the other hyphens.
_BREAK = re.compile(rf"[\ufffe\x02](?:\r\n)?|\u2010\r\n|{_SOFT}")
_LONGEST = 60
_WORD = re.compile(r"[^\W\d_]+")
_HYPHENATED = re.compile(r"(?<![^\W\d_])([^\W\d_]++)[-\u2010](?=([^\W\d_]+))")
_CONJUNCTION = re.compile("and|bzw|eller|och|oder|og|or|samt|sowie|und")
_PREFIX = re.compile("de|dis|inter|over|re|sub|super|un|under")
_SUFFIX = re.compile("able|age|al|ally|an|ate|ed|en|er|es|ful|ing|ion|ist|less|ly|ment|ness|ship|wise")
_COMPOUNDING = ("da", "de", "fi", "hu", "is", "nl", "no", "sv")  # These write their compounds without hyphens.
_COMMON = 1e-5  # Rarer entries of a word list are often syllables.
_FOREIGN = 5  # A word is English if it is so many times as common there.


def mended(text: str) -> str:
    if not _BREAK.search(text):
        return text
    return _BREAK.sub(_Spelling(text).joint, text)


class _Spelling:
    """How words are written elsewhere in a text, and in its language."""

    def __init__(self, text: str) -> None:
        lower = text.casefold()
        self._words, self._hyphenated = set(_WORD.findall(lower)), set(_HYPHENATED.findall(lower))
        language = language_of(_BREAK.sub("", text), "")
        self._is_compounding = language in _COMPOUNDING
        self._own, self._english = frequencies.of_words(language), frequencies.of_words("en")

    def joint(self, hyphen: re.Match[str]) -> str:
        text, start, end = hyphen.string, hyphen.start(), hyphen.end()
        before, after = text[max(start - 1, 0) : start], text[end : end + 2]
        # A hyphen is the word's own beside a digit or before a new capital, as in Baden-Württemberg.
        if before.isdigit() or after[:1].isdigit() or (after[:1].isupper() and (before.islower() or after.istitle())):
            return "-"
        first = _letters(text[max(start - _LONGEST, 0) : start][::-1])[::-1].casefold()
        second = _letters(text[end : end + _LONGEST]).casefold()
        if hyphen[0] == _SOFT or first + second in self._words:
            return ""
        if (first, second) in self._hyphenated or len(first) == 1:  # No typesetter breaks off one letter.
            return "-"
        if first + second in self._own or (first + second in self._english and not self._is_compounding):
            return ""
        if _CONJUNCTION.fullmatch(second) and not text.startswith("-", end + len(second)):
            return "- "  # The first word shares its end with a later one, as in Kinder- und Jugendarbeit.
        is_affix = _PREFIX.fullmatch(first) or _SUFFIX.fullmatch(second)
        return "-" if not is_affix and self._are_words(first, second) else ""

    def _are_words(self, *halves: str) -> bool:
        if not self._is_compounding and _are_common(halves, self._own):
            return True
        is_foreign = all(self._english.get(half, 0) > _FOREIGN * self._own.get(half, 0) for half in halves)
        return is_foreign and _are_common(halves, self._english)


def _are_common(words: tuple[str, ...], listed: Mapping[str, float]) -> bool:
    return all(listed.get(word, 0) >= _COMMON for word in words)


def _letters(text: str) -> str:
    """Return those with which the text begins."""
    return found[0] if (found := _WORD.match(text)) else ""

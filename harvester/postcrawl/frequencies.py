"""How common the words of a language are, by wordfreq's lists."""

from __future__ import annotations

import functools
from collections.abc import Mapping

_LIST = "small"  # This has the words that occur at least once in a million.
_LISTED_AS = {"no": "nb"}


@functools.cache
def of_words(language: str) -> Mapping[str, float]:
    """The words are case-folded. A language that has no list has no words."""
    import wordfreq

    language = _LISTED_AS.get(language, language)
    return wordfreq.get_frequency_dict(language, _LIST) if language in wordfreq.available_languages(_LIST) else {}

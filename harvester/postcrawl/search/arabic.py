"""Light stemming of Arabic: the article and the common endings go, and the root is not looked for.

Snowball's stemmer is not used, since it gives many words one stem with the article and another without.
"""

from __future__ import annotations

import re

# Writers often leave out a hamza or the dots of a final letter, and use either set of digits.
PLAIN = dict(zip("أإآٱىیةک٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ااااييهك01234567890123456789", strict=True))

_ARTICLE = re.compile("^[وف]?(?:[بك]?ال|لل)(?=..)")
_ENDING = re.compile("(?<=...)(?:ها|هم|ان|ات|ون|ين|يه|ه|ي)$|(?<=^..)(?:ات|ه)$")
_JOINED = re.compile("^(?:و[بل]|[وبل])(?=...)")


def stem(word: str) -> str:
    word = _ARTICLE.sub("", word)
    while (shorter := _ENDING.sub("", word)) != word:
        word = shorter
    return word


def stems(word: str) -> list[str]:
    """Return what a page's word may be. Its first letter may be its own, or mean "and", "with" or "for"."""
    readings = [word, *(word[length:] for length in (1, 2) if (found := _JOINED.match(word)) and found.end() >= length)]
    return list(dict.fromkeys(map(stem, readings)))

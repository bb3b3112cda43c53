"""Light stemming of Arabic: the article and the common endings go, and the root is not looked for.

Snowball's stemmer is not used, since it gives many words one stem with the article and another without.
"""

from __future__ import annotations

import re

# Writers often omit a hamza or seat it differently, leave out a final letter's dots, and use either set of digits.
PLAIN = dict(zip("أإآٱؤئىیةک٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹", "ااااءءييهك01234567890123456789", strict=True))

_GOD = re.compile("[وف]?(?:ب?ال|ل)له")  # Without its article it would be the common word for "to him".
# A word's own first letters may look like the article, as in ألعاب, and so they go whether or not the article is there.
_ARTICLE = re.compile("^[وف]?(?:[بك]?ال|لل)(?:ال)?(?=..)")
_ENDING = re.compile("(?<=...)(?:ها|هم|ان|ات|ون|ين|يه|ه|ي)$|(?<=^..)(?:ات|ه)$")
# Each of these may be joined to a word or be a part of it. Beside it is what the word would have in its place.
_DOUBTFUL = (
    (re.compile("^[وف](?=...)"), ""),  # These prefixes mean "and" and "so".
    (re.compile("^[بكل](?=...)"), ""),  # These prefixes mean "with", "like" and "for".
    (re.compile("(?<=..)ت(?:ه|ها|هم|هما|هن|ك|كم|نا|ي|ان|ين)$"), "ه"),  # A pronoun or the dual follows the feminine.
    (re.compile("(?<=...)(?:هما|هن|ك|كم|نا)$"), ""),  # These endings are pronouns.
    (re.compile("(?<=...)ا$"), ""),  # This ending marks the accusative.
)


def stem(word: str) -> str:
    if _GOD.fullmatch(word):
        return "الله"
    word = _ARTICLE.sub("", word)
    while (shorter := _ENDING.sub("", word)) != word:
        word = shorter
    return word


def stems(word: str) -> list[str]:
    """Return what a page's word may be, beginning with its stem if nothing doubtful is joined to it."""
    readings = [word]
    for pattern, replacement in () if _GOD.fullmatch(word) else _DOUBTFUL:
        readings += [pattern.sub(replacement, reading) for reading in readings if pattern.search(reading)]
    return list(dict.fromkeys(map(stem, readings)))

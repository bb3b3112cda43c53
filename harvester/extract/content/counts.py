"""Finds displays of how many visit a site, such as a table of today's and yesterday's visitors.

A display is a run of passages that have nothing but numbers and a counter's words. One word of the author's ends it.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from harvester import lazy_re
from harvester.extract.content.outline import COUNTER
from harvester.extract.content.vocabulary import counters

_LONGEST = 200


def _any_of(*words: str) -> re.Pattern[str]:
    return lazy_re.compile(rf"(?<![a-zß-ÿ])(?:{'|'.join(words)})(?![a-zß-ÿ])")


_VISITS, _PEOPLE, _ONLINE, _RUNNING = map(
    _any_of, (counters.VISITS, counters.PEOPLE, counters.ONLINE, counters.RUNNING)
)
_KNOWN = _any_of(counters.VISITS, counters.PEOPLE, counters.ONLINE, counters.RUNNING, counters.OTHER_WORDS)
_NO_COUNT = lazy_re.compile(
    r"[^\W\d]|[$€£¥%]|\d(?::| ?[/\u2013-] ?)\d"
)  # This finds a word, a price, a time or a range.


def places(passages: Sequence[str]) -> Iterator[int]:
    """Yield the places of those passages that give a display's counts."""
    texts = [passage.lower() if len(passage) <= _LONGEST else "" for passage in passages]
    for may_be, run in itertools.groupby(range(len(texts)), lambda at: _may_be_part(texts, at)):
        found = list(run)
        if may_be and _is_display(" ".join(texts[at] for at in found)):
            yield from (at for at in found if _has_number(texts[at]) or _ONLINE.search(texts[at]))


def _may_be_part(texts: Sequence[str], at: int) -> bool:
    text = texts[at]
    if not text or _NO_COUNT.search(_KNOWN.sub(" ", text)):
        return False
    # A number with no word of its own needs a label before it.
    return COUNTER in text or any(map(str.isalpha, text)) or (at > 0 and not _has_number(texts[at - 1]))


def _is_display(text: str) -> bool:
    """Visitors alone may be a museum's, and guests a hotel's. Those of today, or those online, are the site's."""
    if _ONLINE.search(text):
        return bool(_PEOPLE.search(text) or _VISITS.search(text))
    return bool(_RUNNING.search(text) and (COUNTER in text or _VISITS.search(text)))


def _has_number(text: str) -> bool:
    return any(map(str.isdigit, text))

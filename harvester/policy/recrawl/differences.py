"""The difference between two versions of a text, for a person to read."""

from __future__ import annotations

import difflib
import itertools
import operator
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Mark = Literal["same", "added", "removed"]

MOST_LINES = 2000
_MOST_WORDS = 1000  # Finding the words that differ takes quadratic time, so a longer stretch is marked as a whole.
_NEAR = 5
_ALIKE = 0.5
_WORD = re.compile(r"\s*(?:[^\W\u3040-\u30ff\u3400-\u9fff]+|\S)")


@dataclass
class Piece:
    mark: Mark
    text: str


Line = list[Piece]
Version = Sequence[tuple[str, Hashable]]  # Each passage comes with the bytes by which it is compared.
_Key = tuple[Hashable, int]


def lines(before: Version, now: Version) -> Iterator[Line]:
    """Yield the passages that were added, removed or edited, each run of them after the unchanged one before it."""
    old_keys, new_keys = _keys(before, now)
    old, new = set(old_keys), set(new_keys)
    # What was removed is shown after the last passage before it that is still there.
    removed: dict[_Key | None, list[str]] = {}
    anchor = None
    for (text, _), key in zip(before, old_keys, strict=True):
        if key in new:
            anchor = key
        else:
            removed.setdefault(anchor, []).append(text)
    runs: list[tuple[str, _Key | None, list[str]]] = [("", None, [])]
    for (text, _), key in zip(now, new_keys, strict=True):
        if key in old:
            runs.append((text, key, []))
        else:
            runs[-1][2].append(text)
    for context, anchor, added in runs:
        if (gone := removed.pop(anchor, [])) or added:
            if context:
                yield [Piece("same", context)]
            yield from _edits(gone, added)


def _keys(before: Version, now: Version) -> tuple[list[_Key], list[_Key]]:
    """Number the passages that repeat. The common end is counted backwards, so that a loss shows where it was."""
    common = _in_common((key for _, key in reversed(before)), (key for _, key in reversed(now)))

    def numbered(version: Version) -> Iterator[_Key]:
        seen = Counter[Hashable]()
        for place, (_, key) in enumerate(version, -len(version)):
            seen[key] += 1
            yield key, place if place >= -common else seen[key]

    return list(numbered(before)), list(numbered(now))


def _edits(removed: list[str], added: list[str]) -> Iterator[Line]:
    """Show each removed passage as an edit of the next added one that is like it, if there is one near."""
    start = 0
    for old in removed:
        near = range(start, min(start + _NEAR, len(added)))
        place, line = next(((at, line) for at in near if (line := _by_words(old, added[at]))), (start - 1, None))
        yield from ([Piece("added", text)] for text in added[start : max(place, start)])
        yield line or [Piece("removed", old)]
        start = place + 1
    yield from ([Piece("added", text)] for text in added[start:])


def _by_words(old: str, new: str) -> Line | None:
    """Return None unless the passages are alike."""
    old_words, new_words = _words(old), _words(new)
    # However long a passage is, an edit leaves most of its beginning and its end.
    head = _in_common(old_words, new_words)
    tail = _in_common(old_words[head:][::-1], new_words[head:][::-1])
    was, has = old_words[head : len(old_words) - tail], new_words[head : len(new_words) - tail]
    enough = _ALIKE * (len(old_words) + len(new_words)) / 2
    if head + tail + (Counter(was) & Counter(has)).total() < enough:  # This spares most passages the slow part.
        return None
    steps = [("replace", 0, len(was), 0, len(has))]
    if max(len(was), len(has)) <= _MOST_WORDS:
        steps = [*difflib.SequenceMatcher(None, was, has, autojunk=False).get_opcodes()]
    kept = head + tail + sum(end - start for step, start, end, _, _ in steps if step == "equal")
    if kept < enough:
        return None
    line = [Piece("same", "".join(old_words[:head]))]
    for step, old_start, old_end, new_start, new_end in steps:
        gone, come = "".join(was[old_start:old_end]), "".join(has[new_start:new_end])
        line += [Piece("same", come)] if step == "equal" else [Piece("removed", gone), Piece("added", come)]
    line.append(Piece("same", "".join(old_words[len(old_words) - tail :])))
    return [piece for piece in line if piece.text]


def _in_common(first: Iterable[object], second: Iterable[object]) -> int:
    """Count the items with which both begin."""
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, first, second)))


def _words(text: str) -> list[str]:
    """Each word has the space before it. In Japanese and Chinese each character stands alone."""
    return _WORD.findall(text)

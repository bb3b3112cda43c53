"""The difference between two versions of a text, for a person to read."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Mark = Literal["same", "added", "removed"]

MOST_LINES = 2000
_MOST_WORDS = 1000  # Finding the words that differ takes quadratic time, so a longer passage is marked as a whole.
_ALIKE = 0.5
_WORD = re.compile(r"\s*(?:[^\W\u3040-\u30ff\u3400-\u9fff]+|\S)")


@dataclass
class Piece:
    mark: Mark
    text: str


Line = list[Piece]
Version = Sequence[tuple[str, bytes]]  # each passage, with what it is compared by


def lines(before: Version, now: Version) -> Iterator[Line]:
    """Yield the passages that were added, removed or edited, each run of them after the unchanged one before it."""
    old, new = {key for _, key in before}, {key for _, key in now}
    # What was removed is shown after the last passage before it that is still there.
    removed: dict[bytes | None, list[str]] = {}
    anchor = None
    for text, key in before:
        if key in new:
            anchor = key
        else:
            removed.setdefault(anchor, []).append(text)
    runs: list[tuple[str, bytes | None, list[str]]] = [("", None, [])]
    for text, key in now:
        if key in old:
            runs.append((text, key, []))
        else:
            runs[-1][2].append(text)
    for context, anchor, added in runs:
        if (gone := removed.pop(anchor, [])) or added:
            if context:
                yield [Piece("same", context)]
            yield from _edits(gone, added)


def _edits(removed: list[str], added: list[str]) -> Iterator[Line]:
    for old, new in zip(removed, added, strict=False):
        yield from _by_words(old, new)
    yield from ([Piece("removed", text)] for text in removed[len(added) :])
    yield from ([Piece("added", text)] for text in added[len(removed) :])


def _by_words(old: str, new: str) -> list[Line]:
    old_words, new_words = _words(old), _words(new)
    if max(len(old_words), len(new_words)) <= _MOST_WORDS:
        matcher = difflib.SequenceMatcher(None, old_words, new_words, autojunk=False)
        if matcher.ratio() >= _ALIKE:
            line = []
            for step, old_start, old_end, new_start, new_end in matcher.get_opcodes():
                was, has = "".join(old_words[old_start:old_end]), "".join(new_words[new_start:new_end])
                line += [Piece("same", has)] if step == "equal" else [Piece("removed", was), Piece("added", has)]
            return [[piece for piece in line if piece.text]]
    return [[Piece("removed", old)], [Piece("added", new)]]


def _words(text: str) -> list[str]:
    """Each word has the space before it. In Japanese and Chinese each character stands alone."""
    return _WORD.findall(text)

"""Operators' regular expressions. RE2 runs them in linear time, and what it cannot run gets a time limit."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable

import re2

from harvester import lazy_re

log = logging.getLogger(__name__)

_PER_SET = 250  # This many patterns keep an automaton well inside its memory.
_TIMEOUT, _SHORT_TIMEOUT = 0.05, 0.002
_FORGIVEN_TIME_OUTS = 20  # After this many, a pattern gets the short timeout.
_MAX_UNROLLED = 20_000
_STRUCTURE = lazy_re.compile(r"\\.|\[(?:\\.|[^\]])*\]|[()]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


class Patterns:
    """Patterns that are matched together, each against the whole text."""

    def __init__(self, patterns: Iterable[str]) -> None:
        options = re2.Options()
        options.log_errors = False
        options.max_mem = 32 << 20
        everything = list(patterns)
        self._sets: list[tuple[re2.Set, list[str]]] = []
        self._backtracking: list[_Backtracking] = []
        for start in range(0, len(everything), _PER_SET):
            members, automaton = [], re2.Set.FullMatchSet(options)
            for pattern in everything[start : start + _PER_SET]:
                try:
                    automaton.Add(pattern)
                    members.append(pattern)
                except re2.error:
                    self._backtracking.append(_Backtracking(pattern))
            try:
                automaton.Compile()
            except re2.error:
                raise ValueError(f"the patterns from {members[0]!r} on are too large to compile") from None
            self._sets.append((automaton, members))

    def first_match(self, text: str) -> str | None:
        for automaton, members in self._sets:
            if found := automaton.Match(text):
                return members[int(min(found))]
        for pattern in self._backtracking:
            if pattern.matches(text):
                return pattern.pattern
        return None


class _Backtracking:
    """A pattern with lookaround, backreferences or the like. One that runs out of time has not matched."""

    def __init__(self, pattern: str) -> None:
        import regex

        self.pattern, self._time_outs = pattern, 0
        if _unrolled_size(pattern) > _MAX_UNROLLED:
            raise ValueError(f"{pattern[:200]!r} repeats too much to be compiled")
        try:
            self._compiled = regex.compile(pattern, regex.VERSION1 | regex.ASCII)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{pattern[:200]!r} is not a regular expression: {getattr(error, 'msg', error)}") from None

    def matches(self, text: str) -> bool:
        try:
            limit = _TIMEOUT if self._time_outs < _FORGIVEN_TIME_OUTS else _SHORT_TIMEOUT
            return self._compiled.fullmatch(text, timeout=limit) is not None
        except TimeoutError:
            if not self._time_outs:
                log.warning(
                    "the pattern %s ran out of time on %s, and counts as not matching", self.pattern, text[:200]
                )
            self._time_outs += 1
            return False


def _unrolled_size(pattern: str) -> int:
    """Estimate the compiled size. `regex` unrolls counted repetitions, so nested ones can take any memory."""
    sizes, last = [0], 0
    for token in _STRUCTURE.finditer(pattern):
        if token[0] == "(":
            sizes.append(0)
            continue
        if token[1]:
            last *= max(min(int(token[1][:9]), _MAX_UNROLLED + 1) - 1, 0)
        else:
            last = sizes.pop() if token[0] == ")" and len(sizes) > 1 else 1
        sizes[-1] += last
    return sum(sizes)

"""What an engine is asked for, in terms that both have. Values stay values here, and are never parsed again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_PREFIX = 800  # Tantivy compiles no pattern of more than 1,000 states.


@dataclass(frozen=True)
class OneOf:
    field: str
    values: Collection[int] | Collection[str]


@dataclass(frozen=True)
class Between:
    field: str
    first: int | None = None
    beyond: int | None = None


@dataclass(frozen=True)
class StartsWith:
    field: str
    prefixes: tuple[str, ...]  # They have no more than MAX_PREFIX bytes together, and those of keys are ASCII.


@dataclass(frozen=True)
class Phrase:
    field: str
    words: Sequence[str]  # There may be only one.


@dataclass(frozen=True)
class Either:
    """With no parts, nothing meets it."""

    parts: Sequence[Condition]


@dataclass(frozen=True)
class All:
    parts: Sequence[Condition]  # There is at least one.
    but_not: Sequence[Condition] = ()


Condition = OneOf | Between | StartsWith | Phrase | Either | All


class Merit(NamedTuple):
    """A page gains the BM25 score of the best of these phrases, times the weight. A prefix scores 1."""

    phrases: Sequence[Phrase | StartsWith]
    weight: float


def starting_with(field: str, prefixes: Iterable[str]) -> list[StartsWith]:
    """Gather prefixes into few conditions, since each costs an engine a pass over its pages."""
    groups, room = list[list[str]](), 0
    for prefix in sorted(prefixes):
        if len(prefix) > room:
            groups.append([])
            room = MAX_PREFIX
        groups[-1].append(prefix)
        room -= len(prefix) + 1
    return [StartsWith(field, tuple(group)) for group in groups]

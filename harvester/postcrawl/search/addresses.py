"""The terms of a URL's index key, and the conditions that find the keys of a target.

A key is a term, and so is its beginning up to each of its first labels and folders. A domain or a folder is therefore
one term to look up, however many URLs it has. Only other prefixes need a walk over the keys.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable

from harvester.policy.access import targets
from harvester.policy.access.targets import KeyRange, Target
from harvester.postcrawl.search.conditions import MAX_PREFIX, Condition, Either, OneOf, starting_with
from harvester.urls.canonical import short_hash
from harvester_db.model.access import Match

_BOUNDARY = re.compile(r"[),:/?]")
_DEPTH = 8


def terms_of_key(key: str) -> list[str]:
    return [_whole(key), *map(_beginning, _beginnings(key))]


def terms_for_rules(url: str) -> set[str]:
    """Return the terms under which `covered` finds a URL."""
    key, plain = targets.keys_of(url)
    return {term for spelling in {key, plain} for term in terms_of_key(spelling)} | {_plain(plain)}


def within(field: str, ranges: Iterable[KeyRange], also: Iterable[str] = ()) -> Condition:
    """Match the keys in some ranges of targets, and `also` these terms. A prefix counts only as far as MAX_PREFIX."""
    terms, prefixes = set(also), set[str]()
    for first, beyond in ranges:
        if beyond == f"{first} ":
            terms.add(_whole(first))
        elif first in _beginnings(first):
            terms.add(_beginning(first))
        else:
            prefixes.add(first[:MAX_PREFIX])
    return Either([OneOf(field, terms), *starting_with(field, prefixes)])


@functools.lru_cache(200)
def covered(field: str, some: tuple[Target, ...]) -> Condition:
    """Match the URLs for which `covers` of one of the targets is true. It may match more unless all are `exact`."""
    plain = {_plain(targets.keys_of(target.address)[1]) for target in some if target.match != Match.DOMAIN}
    wider = (target.widened for target in some if target.ends_in_query)
    return within(field, (keys for target in (*some, *wider) for keys in target.rule_ranges), plain)


@functools.lru_cache(50_000)
def is_exact(target: Target) -> bool:
    return len(target.key) < MAX_PREFIX and not target.ends_in_query


def _beginnings(key: str) -> list[str]:
    return [key[: found.end()] for found in itertools.islice(_BOUNDARY.finditer(key, 0, MAX_PREFIX), _DEPTH)]


# No key has a space, so the three kinds of term cannot be confused.
def _whole(key: str) -> str:
    return key if len(key) <= MAX_PREFIX else f"{key[:MAX_PREFIX]} {short_hash(key)}"


def _beginning(start: str) -> str:
    return f" {start}"


def _plain(key: str) -> str:
    return f"  {_whole(key)}"

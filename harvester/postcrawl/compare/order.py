"""Finds the passages that have moved. Order counts, since it ties a value to its label, except in a row of links."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from harvester.extract.content.elements import Item

Placed = tuple[int, Item | None]  # This is a passage's key, and the link or teaser that it is part of.


def moved(before: Sequence[Placed], now: Sequence[Placed]) -> tuple[set[int], set[int]]:
    """Return the places in each version of the passages that have moved. What was added or removed moves nothing."""
    old_counts, new_counts = (Counter(key for key, _ in version) for version in (before, now))
    shared = {key for key, count in old_counts.items() if new_counts[key] == count}
    old, new = _in_standard_order(before, shared), _in_standard_order(now, shared)
    old_keys, new_keys = [before[at][0] for at in old], [now[at][0] for at in new]
    if old_keys == new_keys:
        return set(), set()
    # Where two values are swapped, it is their labels that should be seen to stay.
    unmoved = [(at, at) for at, key in enumerate(old_keys) if key == new_keys[at]]
    kept = max(unmoved, _still_in_order(old_keys, new_keys), key=len)
    return set(old) - {old[at] for at, _ in kept}, set(new) - {new[at] for _, at in kept}


def _in_standard_order(version: Sequence[Placed], wanted: set[int]) -> list[int]:
    """Return the places of the wanted passages, with the items of each row sorted."""
    places = (at for at, (key, _) in enumerate(version) if key in wanted)
    found = list[int]()
    for _, row in itertools.groupby(places, lambda at: (item := version[at][1]) and item.row):
        items = [list(item) for _, item in itertools.groupby(row, lambda at: version[at][1])]
        found += itertools.chain(*sorted(items, key=lambda item: [version[at][0] for at in item]))
    return found


def _still_in_order(old: Sequence[int], new: Sequence[int]) -> list[tuple[int, int]]:
    """Return the old and new places of as many keys as have kept their order: a longest increasing subsequence."""
    places = defaultdict[int, deque[int]](deque)
    for at, key in enumerate(new):
        places[key].append(at)
    targets = [places[key].popleft() for key in old]
    ends, previous = list[int](), list[int]()  # The best run of each length ends at ends[length - 1].
    for at, target in enumerate(targets):
        length = bisect.bisect(ends, target, key=targets.__getitem__)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [at]
    found, at = [], ends[-1]
    while at >= 0:
        found.append((at, targets[at]))
        at = previous[at]
    return found

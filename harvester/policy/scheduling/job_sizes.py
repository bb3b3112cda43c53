"""How many objects a domain is expected to give, and which domains then share a job."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

MAX_DOMAINS = 10_000
MAX_OBJECTS = 8_000_000

_WITHOUT_HISTORY = 5000
_USUAL_SIZE = 38_000
_ENOUGH_TO_JUDGE = 50
# A job lasts as long as its largest domain, so one far larger than the rest gets other company.
_FAR_LARGER, _BY_AT_LEAST = 100, 2000


def expected_objects(last: tuple[int, int, bool] | None, max_objects: int | None, max_bytes: int | None) -> int:
    """`last` is the objects and bytes of its latest harvest, and whether that was complete."""
    objects, size, is_complete = last or (_WITHOUT_HISTORY, 0, True)
    mean_size = size / objects if size and objects >= _ENOUGH_TO_JUDGE else _USUAL_SIZE
    ceiling = min(
        math.inf if max_objects is None else max_objects, math.inf if max_bytes is None else max_bytes / mean_size
    )
    if last:
        objects = round(objects * 1.1) if is_complete else max(4 * objects, _WITHOUT_HISTORY)
    return max(int(min(objects, ceiling)), 1)


def cuts(expected: Sequence[int]) -> Iterator[range]:
    """Yield the ranges of domains that share a job. `expected` must be in falling order."""
    start = total = 0
    for index, objects in enumerate(expected):
        is_dwarfed = expected[start] > max(_FAR_LARGER * objects, objects + _BY_AT_LEAST)
        if index > start and (is_dwarfed or index - start >= MAX_DOMAINS or total + objects > MAX_OBJECTS):
            yield range(start, index)
            start, total = index, 0
        total += objects
    if expected:
        yield range(start, len(expected))

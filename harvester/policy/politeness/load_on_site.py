"""The peak load that we have put on a server."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import NamedTuple

_ROUNDING = 0.002  # Durations are stored to the millisecond.


class Peak(NamedTuple):
    per_minute: int
    at: float  # The busiest minute began at this time.
    per_second: int
    at_once: int


def peak(spans: Sequence[tuple[float, float]]) -> Peak:
    """Find the peak among requests, given as (start, end). The windows slide, so no burst is split between two."""
    starts, ends = sorted(start for start, _ in spans), sorted(end - _ROUNDING for _, end in spans)

    def busiest(seconds: float) -> tuple[int, float]:
        counts = ((bisect.bisect_left(starts, at + seconds) - index, -at) for index, at in enumerate(starts))
        count, at = max(counts, default=(0, 0.0))
        return count, -at

    at_once = max((max(index + 1 - bisect.bisect_right(ends, at), 1) for index, at in enumerate(starts)), default=0)
    per_minute, began = busiest(60)
    return Peak(per_minute, began, per_second=busiest(1)[0], at_once=at_once)

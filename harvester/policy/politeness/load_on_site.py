"""The worst that a server has had from us."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from typing import NamedTuple

_ROUNDING = 0.002  # lengths are kept to the millisecond


class Peak(NamedTuple):
    per_minute: int
    at: float  # when that minute began
    per_second: int
    at_once: int


def peak(spans: Sequence[tuple[float, float]]) -> Peak:
    """Of requests, each from its beginning to its end. The windows slide, so no burst is split between two."""
    starts, ends = sorted(start for start, _ in spans), sorted(end - _ROUNDING for _, end in spans)

    def busiest(seconds: float) -> tuple[int, float]:
        counts = ((bisect.bisect_left(starts, at + seconds) - place, -at) for place, at in enumerate(starts))
        count, at = max(counts, default=(0, 0.0))
        return count, -at

    at_once = max((max(place + 1 - bisect.bisect_right(ends, at), 1) for place, at in enumerate(starts)), default=0)
    return Peak(*busiest(60), busiest(1)[0], at_once)

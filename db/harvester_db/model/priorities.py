"""The arithmetic of `urls.priority`, the number that orders a queue. The lowest goes first."""

from __future__ import annotations

import math
from typing import Final

RANK: Final = 100_000  # One step of an operator's priority is worth this, which is more than any depth.
BACK_OF_QUEUE: Final = 100 * RANK  # Suspected traps wait here, behind every rank.
RETRY_PENALTY: Final = 4  # A retry goes after the untried URLs that were level with it.

_FIRST_LINK = 100  # Within a rank, embeds and seeds come before this place.


def place_in_rank(score: float) -> int:
    """The scale is logarithmic, since one policy counts hops and another splits a unit among a million pages."""
    steps = 0 if math.isnan(score) else min(1000 * math.log1p(abs(score) * 1e12), RANK // 2 - 2 * _FIRST_LINK)
    return RANK // 2 - int(math.copysign(steps, score))


def rescored(priority: int, score: float) -> int:
    """Return a URL's priority under a new score. Only a link moves, and only within its rank."""
    rank, place = divmod(priority, RANK)
    return priority if place < _FIRST_LINK or priority >= BACK_OF_QUEUE else rank * RANK + place_in_rank(score)

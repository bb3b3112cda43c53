"""How often each page changes, and so how often to visit it. Rates and frequencies are per day.

Changes are taken to come at random, at a steady rate for each page. The two optimal policies are those of Cho and
Garcia-Molina: every page that is visited at all gains the same from one more visit.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

RevisitPolicy = Literal["uniform", "proportional", "freshness", "age"]
Observation = tuple[float, bool]  # A visit gives the days since the last, and whether the page had changed.

USUAL_RATE = 1.0

_EXACT_UP_TO = 200  # Beyond this many distinct rates, those within a few percent are taken together.
_LEAST_SHARE = 0.05  # Every page gets this part of an even share, so that a wrong estimate is put right.
_ENOUGH_TO_JUDGE = 2  # With fewer observations a page gets an even share, or a first guess would starve it.


class ChangeEstimate(NamedTuple):
    rate: float
    observations: int
    waited: float  # This many days have passed since the last visit.


def change_rate(seen: Sequence[Observation]) -> float:
    """Estimate the likeliest rate. A visit shows only whether there was any change, so a count would be too low."""
    if not seen:
        return USUAL_RATE
    # Half a visit of each kind keeps the answer above zero and below infinity.
    usual = sum(days for days, _ in seen) / len(seen)
    changed = [(days, 1.0) for days, has_changed in seen if has_changed] + [(usual, 0.5)]
    still = sum(days for days, has_changed in seen if not has_changed) + usual / 2

    def falls_short(rate: float) -> bool:
        return sum(weight * days / math.expm1(min(rate * days, 700)) for days, weight in changed) > still

    return _bisect(falls_short, 1e-6, 1e6, 24)


def frequencies(rates: Sequence[float], visits: float, policy: RevisitPolicy) -> list[float]:
    """Share `visits` a day out among pages with these rates of change."""
    if not rates or policy == "uniform":
        return [visits / len(rates) for _ in rates]
    wanted = rates
    if policy != "proportional":
        if len(set(rates)) > _EXACT_UP_TO:
            rates = [math.exp(round(math.log(rate) * 16) / 16) for rate in rates]
        pages, best = Counter(rates), _for_freshness if policy == "freshness" else _for_age
        gain = _bisect(lambda gain: sum(n * best(rate, gain) for rate, n in pages.items()) > visits, 1e-24, 1e24, 44)
        by_rate = {rate: best(rate, gain * (1 - 1e-9)) for rate in pages}
        wanted = [by_rate[rate] for rate in rates]
    total = sum(wanted)
    return [visits * share / total for share in wanted]


def most_due(pages: Sequence[ChangeEstimate], visits: float, policy: RevisitPolicy, count: int) -> list[int]:
    """Return the indexes of the `count` pages that are most overdue, each by its own frequency."""
    even = visits / max(len(pages), 1)
    due = [
        page.waited * (even if page.observations < _ENOUGH_TO_JUDGE else max(frequency, _LEAST_SHARE * even))
        for page, frequency in zip(pages, frequencies([page.rate for page in pages], visits, policy), strict=True)
    ]
    return heapq.nlargest(count, range(len(due)), key=due.__getitem__)


def allowance(budget: int, since: float, until: float) -> int:
    """Return the visits between two times, so that the stretches of any one day add up to the daily budget."""
    return math.floor(budget * until / 86400) - math.floor(budget * since / 86400)


def _for_freshness(rate: float, gain: float) -> float:
    if gain * rate >= 1:
        return 0.0  # The page changes too fast to be kept fresh.
    return rate / _bisect(lambda r: _two_or_more(r) < gain * rate, 1e-12, 60, 32)


def _for_age(rate: float, gain: float) -> float:
    def too_low(r: float) -> bool:
        return (r**3 / 3 if r < 1e-3 else r * r / 2 - _two_or_more(r)) < gain * rate * rate

    return rate / _bisect(too_low, 1e-12, 1e12, 32)


def _two_or_more(changes: float) -> float:
    """Return the chance of at least two changes between visits, where this many are expected."""
    return changes**2 / 2 if changes < 1e-5 else -math.expm1(-changes) - changes * math.exp(-changes)


def _bisect(is_too_low: Callable[[float], bool], low: float, high: float, steps: int) -> float:
    for _ in range(steps):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if is_too_low(middle) else (low, middle)
    return math.sqrt(low * high)

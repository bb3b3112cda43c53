"""The four revisit policies on simulated pages, whose rates of change they must learn."""

from __future__ import annotations

import bisect
import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple, get_args

from harvester.policy.recrawl import revisits
from harvester.policy.recrawl.revisits import ChangeEstimate, Observation, RevisitPolicy

_CYCLES_A_DAY = 2
_OBSERVATIONS = 30


class Result(NamedTuple):
    freshness: float  # the share of the time for which a copy is up to date
    age: float  # in days since it stopped being so, or 0


def simulate(policy: RevisitPolicy, pages: int, days: int, gap: float = 2) -> Result:
    """Pages change from once a month to three times a day, and the budget is a visit each in `gap` days.

    The first third of the time is for learning, and is not measured.
    """
    chance, budget = random.Random(1), pages / gap
    true_rates = [10 ** chance.uniform(-1.5, 0.5) for _ in range(pages)]
    changes = [list(itertools.accumulate(chance.expovariate(rate) for _ in range(5 * days))) for rate in true_rates]
    visited, rates = [0.0] * pages, [revisits.USUAL_RATE] * pages
    seen: list[list[Observation]] = [[] for _ in range(pages)]
    ages: list[float] = []

    def stale_since(page: int) -> float:
        return changes[page][bisect.bisect(changes[page], visited[page])]

    for cycle in range(1, days * _CYCLES_A_DAY):
        now = cycle / _CYCLES_A_DAY
        standings = [ChangeEstimate(rates[page], len(seen[page]), now - visited[page]) for page in range(pages)]
        for page in revisits.most_due(standings, budget, policy, round(budget / _CYCLES_A_DAY)):
            seen[page] = [*seen[page], (now - visited[page], stale_since(page) <= now)][-_OBSERVATIONS:]
            visited[page], rates[page] = now, revisits.change_rate(seen[page])
        if now > days / 3:
            ages += [max(now + chance.random() / _CYCLES_A_DAY - stale_since(page), 0) for page in range(pages)]
    return Result(ages.count(0) / len(ages), sum(ages) / len(ages))


def revisit() -> Iterator[str]:
    """300 simulated pages for 180 days, under each revisit policy, with an ample budget and a tight one."""
    for gap, policy in itertools.product((2, 6), get_args(RevisitPolicy)):
        result = simulate(policy, 300, 180, gap)
        yield f"{300 // gap} visits a day, {policy}: {result.freshness:.1%} fresh, {result.age:.2f} days old"

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.extract.content import text, wording
from harvester.policy.recrawl import changes, revisits


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("freshness", [1.15, 1.36, 1.35, 1.14, 0.00]),
        ("age", [0.83, 0.97, 1.03, 1.07, 1.09]),
        ("uniform", [1] * 5),
        ("proportional", [n / 3 for n in range(1, 6)]),
    ],
)
def test_five_pages_and_five_visits(policy, expected):
    assert revisits.frequencies([1, 2, 3, 4, 5], 5, policy) == pytest.approx(expected, abs=0.01)


@given(
    st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=5), st.floats(0.01, 1e5), st.sampled_from(["freshness", "age"])
)
def test_the_budget_is_spent_exactly(rates, visits, policy):
    found = revisits.frequencies(rates, visits, policy)
    assert sum(found) == pytest.approx(visits)
    assert min(found) >= 0


@pytest.mark.parametrize("rate", [0.2, 1, 2])
def test_the_estimate_allows_for_changes_missed_between_visits(rate):
    chance = random.Random(1)
    gaps = [chance.uniform(0.5, 1.5) for _ in range(3000)]
    seen = [(gap, chance.expovariate(rate) < gap) for gap in gaps]
    assert revisits.change_rate(seen) == pytest.approx(rate, rel=0.1)
    assert revisits.change_rate([(1, False)] * 9) < 0.1 < 2 < revisits.change_rate([(1, True)] * 9) < 10


@given(st.integers(1, 10**6), st.sampled_from([60, 3600, 21600]), st.integers(0, 1000))
def test_the_cycles_of_a_day_add_up_to_the_budget(budget, cycle, first):
    starts = range(first * cycle, first * cycle + 86400, cycle)
    assert sum(revisits.allowance(budget, start, start + cycle) for start in starts) == budget


def test_a_page_is_not_given_up_before_its_rate_is_known():
    def is_chosen(observations):
        pages = [revisits.ChangeEstimate(0.05, 9, 7)] * 9 + [
            revisits.ChangeEstimate(revisits.USUAL_RATE, observations, 30)
        ]
        return revisits.most_due(pages, 1, "freshness", 1) == [9]

    assert [is_chosen(observations) for observations in (0, 1, 2)] == [True, True, False]


PAGE = """<html><head><meta name=csrf content="{token}"><script>t="{token}"</script></head><body><p>It is {clock}
<div class="top ad-slot"><div>{advert}</div><img src="/{advert}.gif"></div><h1>{news}</h1><p>{motto}</p>
<img src="/{photo}.jpg?v={token}"><p>Request {token}, made in {took} ms</p>"""
FIRST = {"token": "a1" * 16, "clock": "Monday 3 May 2027, 10:15:01", "advert": "Soap", "news": "Rain", "took": 1}
FIRST |= {"motto": "One", "photo": "rain"}


@pytest.mark.parametrize(
    ("versions", "verdicts"),
    [
        ([{"token": "b2" * 16, "clock": "Tuesday 4 May 2027, 9:00 pm", "advert": "Cars", "took": 12.5}], [False]),
        ([{"news": "Sun"}], [True]),
        ([{"news": "Rain 2"}, {"news": "Rain 3"}], [True, True]),
        ([{"photo": "sun"}], [True]),
        ([{"motto": "Two"}, {}, {"motto": "Two"}], [True, False, False]),
    ],
)
def test_trivial_changes_are_ignored_and_small_real_ones_are_not(versions, verdicts):
    memory, found = b"", []
    for version in ({}, *versions):
        page = PAGE.format(**FIRST | version).encode()
        blocks = [wording.of_block(block, "http://a.test/", 0) for block in text.blocks(page)]
        has_changed, memory = changes.compare(memory, [fact for block in blocks for fact in block.facts()])
        found.append(has_changed)
    assert found[1:] == verdicts

"""The revisit policies of a continuous harvest, compared over months of simulated changes."""

from benchmarks.revisiting import simulate


def test_with_unknown_rates_each_optimal_policy_beats_the_plain_ones_by_its_own_measure():
    results = {
        policy: simulate(policy, pages=30, days=90) for policy in ("uniform", "proportional", "freshness", "age")
    }
    assert results["freshness"].freshness > results["uniform"].freshness
    assert min(results, key=lambda policy: results[policy].age) == "age"
    assert results["uniform"].freshness > results["proportional"].freshness

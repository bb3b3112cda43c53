"""The count of a queue's surplus links, from their fingerprints."""

import random
import tracemalloc

import pytest

from harvester.policy.limits.surplus import distinct_fingerprints


@pytest.mark.parametrize("seed", range(5))
def test_the_distinct_ones_are_the_difference_of_two_sets(seed):
    chance = random.Random(seed)
    pool = [chance.getrandbits(32) for _ in range(2000)]
    found, known = chance.choices(pool, k=3000), chance.choices(pool, k=200 * seed)
    assert sorted(distinct_fingerprints(found, known)) == sorted(set(found) - set(known))


def test_each_takes_a_few_bytes():
    tracemalloc.start()
    try:
        assert len(distinct_fingerprints(range(100_000), ())) == 100_000
        assert tracemalloc.get_traced_memory()[1] < 12 * 100_000
    finally:
        tracemalloc.stop()

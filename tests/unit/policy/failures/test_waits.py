"""How long outages and single URLs are waited for."""

import itertools
import random

import pytest

from harvester.policy.failures import outages, retries
from harvester.policy.failures.health import SuspectTry


def probe_times(patience):
    outage, times = outages.begin("http://a.test", "status 500", 0.0, patience), []
    while not outages.is_given_up(outage):
        times.append(outage.probe_at)
        outage = outages.after_failed_probe(outage, outage.probe_at)
    return times


@pytest.mark.parametrize("patience", [0.5, 45, 3600, 86400])
def test_probes_come_at_growing_gaps_and_the_last_when_patience_ends(patience):
    times = probe_times(patience)
    gaps = [round(later - earlier, 6) for earlier, later in itertools.pairwise([0.0, *times])]
    assert times[-1] == patience
    assert gaps[:-1] == sorted(gaps[:-1])
    assert max(gaps) <= 300


def test_patience_is_an_hour_for_a_crawl_and_a_day_for_a_harvest():
    assert outages.patience(None, is_harvest=False) == 3600
    assert outages.patience(None, is_harvest=True) == 86400
    assert outages.patience(0, is_harvest=True) == 0


def test_only_the_first_url_of_an_outage_spends_a_try_and_its_fifth_is_its_last():
    first, second = outages.recalls([SuspectTry(1, 4, 1.0, True), SuspectTry(2, 4, 2.0, True)], "status 403")
    assert first.tries == 5
    assert second.tries == 4
    assert first.has_failed
    assert not second.has_failed


@pytest.mark.parametrize(("had_answered", "enough"), [(False, 10), (True, 3)])
def test_many_failing_domains_point_to_our_own_network(had_answered, enough):
    failures = outages.Failures()
    for number in range(enough):
        assert not failures.point_to_us(0.0)
        failures.add(f"site{number}.test", had_answered)
    assert failures.point_to_us(0.0)
    failures.trust(0.0)
    assert not failures.point_to_us(1.0)


def test_a_busy_url_gets_two_longer_waits():
    assert retries.waits([2, 10], longer=True, second_round=False, failing_for=0) == [2, 10, 30, 60]


def test_a_site_that_has_never_answered_gets_no_retries_after_two_minutes():
    assert retries.waits([2, 10], longer=True, second_round=False, failing_for=121) == []


@pytest.mark.parametrize("seed", range(5))
def test_no_added_wait_takes_a_url_past_two_minutes(seed):
    chance = random.Random(seed)
    for _ in range(200):
        own = [chance.uniform(0, 80) for _ in range(chance.randrange(4))]
        waits = retries.waits(own, longer=True, second_round=False, failing_for=0)
        assert waits[: len(own)] == own
        assert sum(waits) <= max(sum(own), 120)


@pytest.mark.parametrize(("through_proxy", "is_longer"), [(False, True), (True, False)])
def test_a_proxys_502_for_a_seed_gets_only_the_short_waits(through_proxy, is_longer):
    assert retries.is_worth_longer(502, is_first_contact=True, through_proxy=through_proxy) is is_longer

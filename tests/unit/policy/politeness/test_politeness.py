import pytest

from harvester.policy.politeness.delays import backoff, gap, politeness_for
from harvester.template import load
from harvester.urls.address_guard import Guard

SETTINGS = load.load().politeness
NOON = "Fri, 25 Dec 2026 12:00:00 GMT"


@pytest.mark.parametrize(("took", "crawl_delay", "seconds"), [(0.1, 0, 1), (2, 0, 3), (100, 0, 30), (2, 45, 45)])
def test_the_gap_is_proportional_within_bounds(took, crawl_delay, seconds):
    assert gap(SETTINGS, politeness_for("a.test", SETTINGS), took, crawl_delay) == seconds


@pytest.mark.parametrize(
    ("strikes", "asked", "seconds"),
    [
        (1, None, 2),
        (3, "soon", 8),
        (999, "-5", 60),
        (1, "0", 1),
        (1, "9" * 400, 3600),
        (1, NOON.replace(":00 ", ":30 "), 30),
    ],
)
def test_the_backoff_follows_retry_after_or_else_doubles(strikes, asked, seconds):
    assert backoff(SETTINGS, strikes, asked, NOON, now=0) == seconds


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.7", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_the_guard_passes_only_the_public_addresses_of_a_name(address):
    assert Guard().allowed("a.test", [address, "93.184.216.34"]) == ["93.184.216.34"]

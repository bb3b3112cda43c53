import pytest

from harvester.policy.scope.scope import Scope
from harvester.policy.scope.seed_scope import SeedScopes
from harvester.template import builtin, load
from harvester.urls import split


def refusal(url, hops, seed="http://www.a.test/", **settings):
    template = load.load(None, {f"scope.{key}": value for key, value in settings.items()})
    scope = Scope(template.scope, builtin.lists(), SeedScopes())
    scope.seed_scope.add(split(seed))
    return scope.refusal(split(url), hops)


@pytest.mark.parametrize(
    ("url", "hops", "reason"),
    [
        ("https://shop.a.test/", "L", None),
        ("http://nota.test/", "L", "out-of-scope"),
        ("http://a.test/", "L" * 25, None),
        ("http://a.test/", "R" + "L" * 25, None),
        ("http://a.test/", "L" * 26, "too-many-hops"),
        ("http://a.test/", "L" * 25 + "E", None),
        ("http://b.test/", "LEEEEE", None),
        ("http://b.test/", "LEEEEEE", "out-of-scope"),
        ("http://b.test/", "LEL", "out-of-scope"),
        ("http://b.test/", "LR", None),
        ("http://b.test/", "LEX", None),
        ("http://b.test/", "LXX", "out-of-scope"),
        ("http://b.test/page.html", "LXEX", "out-of-scope"),
        ("http://b.test/a.jpg", "LXX", None),
        ("http://b.test/", "LXXE", None),
        ("http://b.test/", "LXXR", None),
        ("http://b.test/a.js", "LXXXXXX", "out-of-scope"),
        ("http://a.test/", "L" + "R" * 11, "too-many-redirects"),
        ("http://a.test/" + "x/y/" * 3, "L", None),
        ("http://a.test/" + "x/y/" * 4, "E", "repeating-path"),
        ("http://a.test/" + "/".join(map(str, range(21))), "L", "deep-path"),
        ("http://a.test/" + "x/" * 30, "", None),
    ],
)
def test_the_default_rules(url, hops, reason):
    assert refusal(url, hops) == reason


@pytest.mark.parametrize(("kind", "reason"), [("site", "out-of-scope"), ("domain", None)])
def test_a_seed_below_its_domain_brings_in_its_siblings_only_in_domain_scope(kind, reason):
    assert refusal("http://shop.a.co.uk/", "L", seed="http://blog.a.co.uk/", kind=kind) == reason


def test_a_trap_is_named_and_must_match_the_whole_url():
    assert refusal("http://a.test/calendar/1", "L", traps=["calendar", ".*/calendar/.*"]) == "trap: .*/calendar/.*"


def test_the_last_verdict_wins():
    keep, drop = {"accept": "url-matches", "patterns": ".*/keep"}, {"reject": "hops-match", "patterns": "L+"}
    assert refusal("http://b.test/keep", "L", rules=[drop, keep]) is None
    assert refusal("http://b.test/keep", "L", rules=[keep, drop]) == "hops-match: L+"


@pytest.mark.parametrize("hops", ["LX", "LXX", "LXR"])
def test_no_guess_leaves_the_scope_if_none_may(hops):
    assert refusal("http://b.test/a.jpg", hops, max_speculative_hops=0) == "out-of-scope"

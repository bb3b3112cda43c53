from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.template.model import CanonicalRule
from harvester.urls import resolve, split
from harvester.urls.canonical import canonical, seen_key

ALL_RULES = get_args(CanonicalRule)
DEFAULT = ("session-ids", "empty-query", "escapes")
SESSION = "0123456789abcdef" * 2
PARTS = ["/", "?", "&", "=", ";", "%", "%41", "%7e", "%2e", "%2F", "%e5", ".", "..", "a", "B", "4", "1", "å", " ", "#"]
PARTS += [";jsessionid=1", f"sid={SESSION}", "utm_source=x", "cfid=1", "cftoken=2"]
HOSTS = ["a.test", "www.a.test", "WWW2.www.a.test:8080", "www.test", "[::1]"]
URLS = st.builds(
    lambda scheme, host, parts: split(resolve(f"{scheme}://{host}/{''.join(parts)}")),
    *(st.sampled_from(["http", "https"]), st.sampled_from(HOSTS), st.lists(st.sampled_from(PARTS), max_size=12)),
)
RULES = st.sets(st.sampled_from(ALL_RULES))


@given(URLS, RULES)
def test_the_canonical_form_is_its_own_canonical_form(url, rules):
    once = canonical(url, rules)
    assert canonical(split(once), rules) == once


@given(URLS)
def test_a_resolved_url_resolves_to_itself_and_no_rules_change_nothing(url):
    assert resolve(url.href) == url.href == canonical(url, ())


@given(URLS, RULES)
def test_a_session_id_never_changes_the_key_and_another_parameter_always_does(url, rules):
    rules |= {"session-ids", "empty-query"}
    joint = "&" if "?" in url.href else "?"
    assert seen_key(split(f"{url.href}{joint}PHPSESSID={SESSION}"), rules) == seen_key(url, rules)
    assert seen_key(split(f"{url.href}{joint}page=2"), rules) != seen_key(url, rules)


@pytest.mark.parametrize(
    ("first", "other", "rule"),
    [
        ("http://a.test/p;jsessionid=1?x", "http://a.test/p?x", "session-ids"),
        ("http://a.test/p?CFID=1&CFTOKEN=2", "http://a.test/p", "session-ids"),
        ("http://a.test/p?", "http://a.test/p", "empty-query"),
        ("http://a.test/%7e%e5", "http://a.test/~%E5", "escapes"),
        ("http://a.test/A", "http://a.test/a", "case"),
        ("http://www2.a.test/p", "http://a.test/p", "www"),
        ("https://a.test/", "http://a.test/", "scheme"),
        ("http://a.test/?b&a", "http://a.test/?a&b", "query-order"),
        ("http://a.test/?utm_source=x", "http://a.test/", "tracking"),
    ],
)
def test_each_rule_and_no_other_merges_its_pair(first, other, rule):
    assert [name for name in ALL_RULES if seen_key(split(first), [name]) == seen_key(split(other), [name])] == [rule]


@pytest.mark.parametrize("target", ["/p?sid=7", "/a%2Fb", "/p?cfid=3", "/P"])
def test_what_may_name_a_page_is_kept_by_default(target):
    assert canonical(split(f"http://a.test{target}"), DEFAULT) == f"http://a.test{target}"

"""Which URLs an address stands for."""

import pytest

from harvester.errors import InputError
from harvester.policy.access.targets import Target, host_and_parents, host_of
from harvester.urls.index_keys import pywb_key
from harvester_db.model.access import Match

SPELLINGS = [
    "https://WWW.a.test:443/Letter",
    "http://www2.a.test./%6Cetter/",
    "http://a.test//x/../letter#end",
    "http://user@a.test/letter?",
    "http://a.test/letter?utm_source=x&fbclid=1",
    "http://a.test/letter;jsessionid=0123",
    "http://a.test/letter/index.html",
    "http://a.test/letter?PHPSESSID=12",
]


@pytest.mark.parametrize("match", Match)
@pytest.mark.parametrize("url", SPELLINGS)
def test_another_spelling_is_no_way_round(match, url):
    assert Target.read("a.test" if match == Match.DOMAIN else "a.test/letter", match).covers(url)


@pytest.mark.parametrize("typed", SPELLINGS)
def test_any_spelling_can_be_typed(typed):
    assert Target.read(typed, Match.URL).covers("http://a.test/letter")


@pytest.mark.parametrize("match", [Match.URL, Match.PREFIX])
def test_letters_beyond_ascii_are_the_same_in_any_case_and_encoding(match):
    spellings = ["Ærø/Århus", "ærø/århus", "%C6r%F8/%C5rhus", "%e6r%f8/%e5rhus", "Ærø/A\u030arhus"]
    for typed in spellings:
        target, more = Target.read(f"a.test/{typed}", match), "/havn" * (match == Match.PREFIX)
        assert all(target.covers(f"http://a.test/{path}{more}") for path in spellings)
        assert not target.covers("http://a.test/ærø/ørhus")


@pytest.mark.parametrize(
    ("typed", "match", "inside", "outside"),
    [
        ("a.test/", "url", ["a.test/index.php"], ["a.test/?p=5", "a.test/index.php?p=5", "a.test/x"]),
        ("a.test/x?b=2&a=1", "url", ["a.test/x?a=1&b=2"], ["a.test/x?a=1", "a.test/x?a=1&b=22"]),
        ("a.test/news/", "prefix", ["a.test/news", "a.test/news/1", "a.test/news/?p=2"], ["a.test/newsletter"]),
        ("a.test/news/*", "prefix", ["a.test/news/1"], ["a.test/newsletter", "a.test/"]),
        ("a.test/news", "prefix", ["a.test/newsletter"], ["a.test/new"]),
        ("a.test", "prefix", ["www.a.test/x"], ["b.a.test/", "a.test.org/", "a.tests/", "aa.test/"]),
        ("a.test", "domain", ["b.a.test/", "a.test:8080/", "c.b.a.test:81/x"], ["aa.test/", "a-b.test/", "test/"]),
        ("https://*.a.test/*", "prefix", ["b.a.test/x"], ["b.test/"]),
        ("bücher.test/søg", "prefix", ["xn--bcher-kva.test/s%C3%B8g/1"], ["bucher.test/s%C3%B8g"]),
        ("127.0.0.1:81/a", "prefix", ["127.0.0.1:81/a"], ["127.0.0.1:82/a"]),
        ("[::1]", "domain", ["[::1]:81/a", "[::1]/"], ["[::2]/"]),
        ("[::1]:81/a", "url", ["[::1]:81/a"], ["[::1]/a"]),
    ],
)
def test_reach(typed, match, inside, outside):
    target = Target.read(typed, Match(match))
    assert [url for url in inside + outside if target.covers(f"http://{url}")] == inside
    assert all(target.host in host_and_parents(host_of(pywb_key(f"http://{url}"))) for url in inside)


@pytest.mark.parametrize("typed", ["", "*", "*.", "http://", "a b", "mailto://x", "a*.test", "a.test/" + "x" * 20000])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(InputError, match="not a web address"):
        Target.read(typed, Match.PREFIX)


def test_a_path_is_not_taken_for_its_domain():
    with pytest.raises(InputError, match="more than a domain"):
        Target.read("a.test/news", Match.DOMAIN)


@pytest.mark.parametrize(
    ("rest", "is_covered"),
    [
        ("w?title=Ann&lang=en&action=print", True),
        ("w?action=print&lang=en-GB&title=Ann", True),
        ("w?action=print&lang=en&title=Anne", False),
        ("w?action=print&title=Ann", False),
        ("x?title=Ann&lang=en", False),
    ],
)
def test_a_prefix_with_a_query_covers_further_parameters_wherever_they_sort(rest, is_covered):
    assert Target.read("a.test/w?title=Ann&lang=en", Match.PREFIX).covers(f"http://a.test/{rest}") == is_covered
    assert not Target.read("a.test/w?title=Ann&lang=en", Match.URL).covers(f"http://a.test/{rest}")

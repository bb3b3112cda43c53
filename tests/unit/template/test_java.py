"""The expected answers are those of OpenJDK 17."""

import html
import logging
import random

import pytest

from harvester.template.importers.java import translate
from harvester.urls.patterns import Patterns
from tests.support.samples.shared import shared_data


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched", "is_linear"),
    [
        ("calendar", "calendar", "a-calendar", True),
        (r"a|b\/c", "b/c", "ab/c", True),
        (r"[a-z&&[^aeiou]]+", "xyz", "xaz", True),
        (r"[a-c[x-z]]+", "ax", "a[", True),
        (r"[^a-c[x]]", "d", "x", True),
        (r"[a-z0-9_-[\.]]+", "a_-.", "[", True),
        (r"[]a]+", "]a", "b", True),
        (r"\p{Alpha}\P{Alpha}\p{IsDigit}\p{javaUpperCase}", "a11A", "aa1A", True),
        (r"\Q.*[\E+", ".*[[", "ab[", True),
        (r"\u0061\x42\0103", "aBC", "abc", True),
        (r"(?x) a \  b # a comment", "a b", "ab", True),
        (r"a(?i)b|c", "C", "AB", True),
        (r"(?i)[^a]", "b", "A", True),
        (r"(?s)\Aa.\Z", "ab", "abc", True),
        (r"(?<year>\d{4})", "2026", "26", True),
        (r".*æ.*", None, "a", True),
        (r"a*+a", None, "aa", False),
        (r"(?>a|ab)c", "ac", "abc", False),
        (r".*(/[^/]+)\1\1.*", "/x/a/a/a", "/x/a/a/b", False),
        (r"(a)\11", "aa1", "aaa", False),
        (r"(?<n>.)\k<n>", "aa", "ab", False),
        (r"(?!.*\.pdf).*(?<!/)", "a.html", "a.pdf", False),
        (r"a{1200}", "a" * 1200, "a" * 1199, False),
    ],
)
def test_a_pattern_keeps_its_meaning(pattern, matched, unmatched, is_linear):
    patterns = Patterns([translate(pattern)])
    assert matched is None or patterns.first_match(matched)
    assert patterns.first_match(unmatched) is None
    assert bool(patterns._backtracking) != is_linear


@pytest.mark.parametrize(
    "pattern", ["(a", "a)", "[a", "a{", "*a", "a\\", r"\y", r"\p{Klingon}", "[z-a]", "(?P<n>a)", "((a{999}){999})(?=b)"]
)
def test_what_cannot_run_is_refused_with_a_cause(pattern):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        translate(pattern)


def test_a_pattern_that_would_never_end_is_cut_short_and_named_once(caplog):
    patterns = Patterns([translate(r"(a|aa)+(?=b)\1c")])
    with caplog.at_level(logging.WARNING):
        assert [patterns.first_match("a" * 5000 + "bc") for _ in range(3)] == [None] * 3
    assert caplog.text.count("ran out of time") == 1


def test_no_text_raises_anything_but_a_value_error():
    chance, pieces = random.Random(1), [*"ab-^[]()|*+?{}\\1$&", "&&", "(?", "\\p{", "\\Q", "\\k<", "\\x", "{2}", "(?x)"]
    accepted = 0
    for _ in range(3000):
        try:
            accepted += bool(translate("".join(chance.choices(pieces, k=chance.randint(1, 7)))))
        except ValueError:
            continue
    assert accepted > 100


def test_all_the_traps_of_a_national_archive_translate():
    lines = shared_data("traps/netarkivet-standard.txt").read_text().split()
    assert len([translate(html.unescape(line)) for line in lines]) > 500

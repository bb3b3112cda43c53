import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester import urls
from harvester.policy.politeness import robots


def read(body, agent="Harvester"):
    return robots.parse(robots.to_text(body if isinstance(body, bytes) else body.encode()), agent)


def for_all(*lines):
    return read("\n".join(["User-agent: *", *lines]))


@pytest.mark.parametrize(
    ("pattern", "refused", "allowed"),
    [
        ("/fish", "/fish /fish.html /fishheads/x?a", "/Fish /catfish /fis"),
        ("/*.pdf$", "/a.pdf /a.pdf/b.pdf", "/a.pdf?x /a.pdf.html"),
        ("/a*a$", "/aa /aba", "/a /aab"),
        ("/$", "/", "/a /?a"),
        ("/*?", "/a? /?b", "/a /a%3F"),
        ("*/print", "/print /a/print", "/reprint"),
        ("/a$b", "/a$b /a%24b", "/a"),
        ("/a%2Ab", "/a*b /a%2ab", "/axb"),
        ("/blå", "/bl%C3%A5 /bl%c3%a5", "/bl%E5"),
        ("/%e6", "/%E6", "/%F8"),
        ("/%7Eann", "/~ann /%7eann", "/ann"),
        ("/a/b", "/%61/b", "/a%2Fb"),
        ("/my files", "/my%20files", "/my"),
        ("/100%", "/100% /100%25", "/100%20"),
        ("/Special:", "/Special:Log /Special%3ALog", "/Special"),
        ("/go?to=https://a.test", "/go?to=https://a.test /go?to=https%3A%2F%2Fa.test", "/go?to=b"),
        ("private/", "/private/a", "/a/private/"),
        ("https://example.test/private", "/private", "/"),
        ("https://staging.example.test/", "", "/ /a"),
        ("", "", "/ /a"),
        ("/", "/ /robots.txt.bak", "/robots.txt"),
    ],
)
def test_patterns(pattern, refused, allowed):
    rules = for_all(f"Disallow: {pattern}")
    assert [target for target in f"{refused} {allowed}".split() if rules.refusal(target)] == refused.split()


def test_the_longest_rule_decides_and_allow_wins_a_tie():
    rules = for_all("Disallow: /", "Allow: /a", "Disallow: /a/*.gif", "Allow: /t", "Disallow: /t", "Allow: /index.html")
    assert [rules.refusal(target) for target in ("/", "/a/b", "/a/b.gif", "/t")] == [
        "Disallow: /",
        None,
        "Disallow: /a/*.gif",
        None,
    ]


@pytest.mark.parametrize(
    ("line", "ours"),
    [
        ("HARVESTER", True),
        ("harvester/1.0", True),
        ("Harvester*", True),
        ("otherbot, harvester", True),
        ('"Harvester"', True),
        ("Mozilla/5.0 (compatible; Harvester/2; +http://library.test/)", True),
        ("harvest", False),
        ("harvester2", False),
        ("email-harvester", False),
        ("*bot", False),
        ("", False),
    ],
)
def test_which_lines_name_the_agent(line, ours):
    rules = read(f"User-agent: *\nDisallow: /all\n\nUser-agent: {line}\nDisallow: /named")
    assert bool(rules.refusal("/named")) == ours
    assert bool(rules.refusal("/all")) == (not ours)


def test_groups_for_one_agent_merge_and_rules_outside_any_are_ignored():
    rules = read(
        "Disallow: /0\nUser-agent: harvester\nSitemap: /s.xml\n\nUser-agent: b\nDisallow: /1\n"
        "User-agent: b\nDisallow: /2\nUser-agent: harvester\nDisallow: /3"
    )
    assert [n for n in range(4) if rules.refusal(f"/{n}")] == [1, 3]


@pytest.mark.parametrize("ours", ["", "Disallow:"])
def test_an_empty_group_of_our_own_allows_everything(ours):
    assert read(f"User-agent: *\nDisallow: /\nUser-agent: harvester\n{ours}").refusal("/") is None


def test_a_delay_is_for_the_agents_above_it_and_does_not_end_their_group():
    text = "User-agent: a\nCrawl-delay: 2\nUser-agent: b\nUser-agent: c\nDisallow: /x\nCrawl-delay: 9"
    assert [read(text, agent).crawl_delay for agent in "abcd"] == [2, 9, 9, 0]
    assert read(text, "a").refusal("/x")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("1.5", 1.5), ("0,5", 0.5), (".5", 0.5), ("10 seconds", 10), ("-1", 0), ("nan", 0), ("inf", 0), ("9" * 400, 0)],
    ids=lambda value: str(value)[:10],
)
def test_delays(value, seconds):
    assert for_all(f"Crawl-delay: {value}").crawl_delay == seconds


def test_sitemaps_belong_to_no_group():
    text = "Sitemap: http://a.test/1\nUser-agent: b\nsitemap:http://a.test/2 # new\nSitemap:\nSitemap: http://a.test/1"
    assert read(text).sitemaps == ("http://a.test/1", "http://a.test/2")


@pytest.mark.parametrize(
    "body",
    [
        b"useragent:*\rdissallow:/x\r",
        b"  User Agent : * # all\r\n\tDisalow :\t/x  # old\r\n\x1a",
        b"User-agent *\nDisallow /x",
        "User-agent：\xa0*\nDisallow:\xa0/x\xa0".encode(),
        *(
            f"{mark}User-agent: *\r\nDisallow: /x\r\n".encode(codec)
            for mark in ("", "\ufeff")
            for codec in ("utf-8", "utf-16-le", "utf-16-be")
        ),
    ],
)
def test_slips_and_encodings_are_forgiven(body):
    assert read(body).refusal("/x") == "Disallow: /x"


def test_prose_is_not_a_rule():
    assert for_all("Disallow / if you must", "Disallowed: /").refusal("/%20if%20you%20must") is None


def test_bytes_that_are_not_utf8_match_their_escapes():
    assert read(b"User-agent: *\nDisallow: /bl\xe5").refusal("/bl%e5") == "Disallow: /bl%E5"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_long_file_is_cut_at_a_line_end(codec):
    line = "Disallow: /private/area\n"
    text = robots.to_text((line * 30_000).encode(codec))
    assert set(text.splitlines(keepends=True)) == {line}
    assert robots.MAX_BYTES - 50 < len(text.encode(codec)) <= robots.MAX_BYTES


def test_the_rule_shown_is_one_short_printable_line():
    shown = for_all("Disallow: /\x1b\u2028" + "a" * 500).refusal("/%1B%E2%80%A8" + "a" * 500)
    assert shown.startswith("Disallow: /%1B%E2%80%A8aaa")
    assert len(shown) == 200


def test_wildcards_do_not_backtrack():
    assert for_all("Disallow: /" + "*a" * 2000 + "*b$").refusal("/" + "a" * urls.MAX_LENGTH) is None


def test_thousands_of_rules():
    rules = for_all(*(f"Disallow: /shelf/{n}/\nDisallow: /*?facet{n}=" for n in range(5000)))
    for n in range(5000):
        assert rules.refusal(f"/shelf/{n}/a") == f"Disallow: /shelf/{n}/"
        assert rules.refusal(f"/find?facet{n}=1") == f"Disallow: /*?facet{n}="
        assert rules.refusal(f"/shelf/{n}?facet=1") is None


PATTERNS = st.builds("/{}{}".format, st.text("aab/*", max_size=8), st.sampled_from(["", "$"]))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(PATTERNS, st.booleans()), max_size=8), st.text("aab/", max_size=10), st.booleans())
def test_matching_agrees_with_regular_expressions(rules, path, indexed):
    target = "/" + path
    lines = [f"{'Allow' if allows else 'Disallow'}: {pattern}" for pattern, allows in rules]
    padding = [f"Disallow: /*unused{n}" for n in range(50 * indexed)]
    matching = [(len(pattern), allows) for pattern, allows in rules if re.match(pattern.replace("*", ".*"), target)]
    assert (for_all(*lines, *padding).refusal(target) is None) == max(matching, default=(0, True))[1]


FRAGMENTS = st.sampled_from([b"\xff\xfe", b"\nUser-agent: *\n", b"\nDisallow: *", b"\nCrawl-delay: ", b"\xed\xa0\x80"])


@settings(derandomize=True, deadline=None)
@given(st.lists(FRAGMENTS | st.binary(max_size=6)).map(b"".join))
def test_any_body_can_be_stored_and_parsed(body):
    assert b"\0" not in robots.to_text(body).encode()
    rules = read(body)
    assert 0 <= rules.crawl_delay < float("inf")
    assert (rules.refusal("/a") or "").isprintable()

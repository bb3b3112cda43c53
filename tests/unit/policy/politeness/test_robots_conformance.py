"""The compliance cases of Google's robotstxt-spec-test."""

import ast
import re

from harvester import urls
from harvester.policy.politeness import robots
from tests.support.samples.shared import shared_data

STRING = r'"(?:[^"\\]|\\.)*"'
FIELD = re.compile(rf"^#.*|(\w+):\s*((?:{STRING}\s*)+|[A-Z_]+)", re.MULTILINE)

ESCAPED_FIRST = "The case passes a raw URL. Harvester matches the escaped URL that it sends, as the RFC asks."
# (file, number of the robots.txt in it, URL, agent): why Harvester gives the other answer.
DIFFERENCES = {
    ("BOM-characters", 5, "http://example.com/AnyValue", "foo"): (
        "A byte-order mark inside a file is left by joining two files, and the rule after it is still meant."
    ),
    ("index-page", 1, "http://foo.com/allowed-slash/", "foobot"): (
        "That allowing index.html allows its folder is Google's own extension."
    ),
    ("non-ascii-paths", 2, "http://foo.bar/foo/bar/ツ", "FooBot"): ESCAPED_FIRST,
    ("non-ascii-paths", 3, "http://foo.bar/foo/bar/ツ", "FooBot"): ESCAPED_FIRST,
    ("non-ascii-paths", 4, "http://foo.bar/foo/bar/baz", "FooBot"): (
        "The table in section 2.2.2 of the RFC has %62%61%7A match baz."
    ),
}


def unquoted(literals):
    """Text-format strings escape bytes as Python's literals do."""
    parts = (ast.literal_eval(part.encode().decode("latin-1")) for part in re.findall(STRING, literals))
    return "".join(parts).encode("latin-1")


def cases(path):
    number, case = 0, {}
    for name, value in FIELD.findall(path.read_text(encoding="utf-8")):
        if name == "robotstxt":
            number, body = number + 1, unquoted(value)
        elif name in ("testurl", "useragent"):
            case[name] = unquoted(value).decode()
        elif name == "expected_outcome":
            yield number, body, case.pop("testurl"), case.pop("useragent"), value == "ALLOWED"


def test_only_the_listed_cases_differ():
    differing, run, present = set(), 0, 0
    for path in shared_data("robotstxt").glob("*.textproto"):
        present += path.read_text(encoding="utf-8").count("expected_outcome")
        for number, body, url, agent, allowed in cases(path):
            run += 1
            target = urls.split(urls.resolve(url, "http://example.test/")).target
            if (robots.parse(robots.to_text(body), agent).refusal(target) is None) != allowed:
                differing.add((path.stem, number, url, agent))
    assert run == present > 100
    assert differing == set(DIFFERENCES)

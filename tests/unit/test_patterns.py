"""Possessive groups, which the Python of Debian 12 gets wrong unless they are built by `many`."""

import re
from pathlib import Path

import pytest

from harvester import patterns

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", [str, str.encode])
def test_a_failed_round_leaves_nothing_behind(kind):
    pattern = patterns.many(kind("[^<]++"), kind("<(?!/a)"))
    assert re.match(pattern, kind("a <b>link</a>"))[0] == kind("a <b>link")


def test_no_other_source_has_a_possessive_group():
    sources = [path for package in ("harvester", "db", "workers") for path in (ROOT / package).rglob("*.py")]
    group = re.compile(r"(?<![\\(])\)(?:[*+?]|\{+[\d,]+\}+)\+")
    assert [path.name for path in sources if group.search(path.read_text(encoding="utf-8"))] == ["patterns.py"]

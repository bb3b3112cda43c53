"""The Public Suffix List's own cases.

The deliberate differences:

- Where the list answers null, because a name has no registered domain, the name stands for itself. Every host
  needs a key for politeness and quota.
- The case with null as its input is left out, since a resolved URL always has a host.
"""

from pathlib import Path

import pytest
from publicsuffixlist import PSLFILE, PublicSuffixList

from harvester import urls
from harvester.urls import domains
from tests.support.samples.shared import shared_data


@pytest.fixture(scope="module")
def cases():
    lines = shared_data("psl/tests.txt").read_text(encoding="utf-8").splitlines()
    pairs = [line.split() for line in lines if line and not line.startswith("//")]
    assert len(pairs) > 70
    return {name: name if domain == "null" else domain for name, domain in pairs if name != "null"}


def host_of(name):
    return urls.split(urls.resolve(f"http://{name}/")).host


def test_names_as_the_list_writes_them(cases):
    assert {name: domains.registered_domain(name) for name in cases} == cases


def test_names_as_the_crawler_meets_them_in_resolved_urls(cases):
    hosts = {host_of(name): host_of(domain) for name, domain in cases.items()}
    assert {host: domains.registered_domain(host) for host in hosts} == hosts


def test_the_list_read_in_parts_agrees_with_the_whole():
    whole = PublicSuffixList()
    rules = [
        line.split()[0] for line in Path(PSLFILE).read_text("utf-8").splitlines() if line.strip() and line[0] != "/"
    ]
    names = [rule.lstrip("!").replace("*", "any") for rule in rules]
    hosts = [urls.split(href).host for name in names if (href := urls.resolve(f"http://a.b.{name}/"))]
    assert len(hosts) > 5000
    assert [domains.registered_domain(host) for host in hosts] == [whole.privatesuffix(host) for host in hosts]

"""The URL parsing cases of the web platform tests.

There are two deliberate differences, each of which applies to a whole kind of case:

- The fragment is dropped, because it is never sent to a server.
- A user name and password are dropped, so that they reach no log or archive.
"""

import json

import pytest

from harvester import urls
from tests.support.samples.shared import shared_data


@pytest.fixture(scope="module")
def cases():
    entries = json.loads(shared_data("whatwg-url/urltestdata.json").read_text(encoding="utf-8"))
    return [entry for entry in entries if isinstance(entry, dict)]


def expected(case):
    if case.get("failure"):
        return None
    href = case["href"].partition("#")[0]
    credentials = f"{case['username']}:{case['password']}".removesuffix(":")
    return href.replace(f"//{credentials}@", "//", 1) if credentials else href


def test_every_case_resolves_as_the_standard_says(cases):
    assert len(cases) > 800
    assert [case for case in cases if urls.resolve(case["input"], case["base"]) != expected(case)] == []


def test_web_urls_split_into_the_standard_parts(cases):
    web = [case for case in cases if case.get("protocol") in ("http:", "https:")]
    assert len(web) > 200
    for case in web:
        url = urls.split(urls.resolve(case["input"], case["base"]))
        assert url.scheme + ":" == case["protocol"]
        assert url.host == case["hostname"]
        assert url.port == int(case["port"] or {"http": 80, "https": 443}[url.scheme])
        assert url.origin == f"{case['protocol']}//{case['host']}"
        assert url.path == case["pathname"]
        assert url.origin + url.target == expected(case)

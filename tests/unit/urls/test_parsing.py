"""URL parsing and registered domains, with cases that need no conformance data."""

import pytest

from harvester import urls
from harvester.urls import domains

BASE = "http://a.test/one/two?q=1"


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("", BASE),
        ("#top", BASE),
        ("?r=2", "http://a.test/one/two?r=2"),
        ("three", "http://a.test/one/three"),
        ("../../../up", "http://a.test/up"),
        ("/x/%2e%2E/y/./z", "http://a.test/y/z"),
        ("//B.Test", "http://b.test/"),
        ("\\\\b.test\\x", "http://b.test/x"),
        ("http:three", "http://a.test/one/three"),
        ("https:b.test", "https://b.test/"),
        (" \tth\nree ", "http://a.test/one/three"),
        ("/a b?c d", "http://a.test/a%20b?c%20d"),
        ("/100%", "http://a.test/100%"),
        ("/å?å", "http://a.test/%C3%A5?%C3%A5"),
        ("/\ud800", "http://a.test/%EF%BF%BD"),
        ("HTTPS://b.test:443", "https://b.test/"),
        ("http://b.test:0080/", "http://b.test/"),
        ("http://blå.test/", "http://xn--bl-zia.test/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[2001:DB8:0:0::1]/", "http://[2001:db8::1]/"),
        ("http://ann:p@ss@b.test/@ann", "http://b.test/@ann"),
        ("mailto:ann@b.test", "mailto:ann@b.test"),
        ("http://", None),
        ("http://b.test:65536/", None),
        ("http://b c.test/", None),
        ("http://1.2.3.256/", None),
        ("http://[::1/", None),
    ],
    ids=ascii,
)
def test_a_reference_resolves_as_in_a_browser(reference, expected):
    assert urls.resolve(reference, BASE) == expected


def test_a_character_that_the_encoding_lacks_goes_into_a_query_as_a_reference():
    assert urls.resolve("/?å中", BASE, "windows-1252") == "http://a.test/?%E5%26%2320013%3B"


@pytest.mark.parametrize(
    ("href", "parts"),
    [
        ("http://a.test/", ("http", "a.test", 80, "http://a.test", "/")),
        ("https://a.test/x:1?y=/", ("https", "a.test", 443, "https://a.test", "/x:1?y=/")),
        ("http://[::1]:8000/?", ("http", "[::1]", 8000, "http://[::1]:8000", "/?")),
    ],
)
def test_the_parts_of_a_url(href, parts):
    assert urls.split(href) == (href, *parts)


@pytest.mark.parametrize(
    ("host", "domain"),
    [
        ("www.library.dk", "library.dk"),
        ("www.library.dk.", "library.dk"),
        ("a.b.library.co.uk", "library.co.uk"),
        ("www.library.unlisted", "library.unlisted"),
        ("docs.ann.github.io", "ann.github.io"),
        pytest.param("www.library.any.ck", "library.any.ck", id="wildcard"),
        pytest.param("news.www.ck", "www.ck", id="exception"),
        ("www.library.xn--55qx5d.cn", "library.xn--55qx5d.cn"),
        ("www.library.xn--p1ai", "library.xn--p1ai"),
        ("co.uk", "co.uk"),
        ("localhost", "localhost"),
        ("192.0.2.1", "192.0.2.1"),
        ("[2001:db8::1]", "[2001:db8::1]"),
    ],
)
def test_registered_domains(host, domain):
    assert domains.registered_domain(host) == domain


@pytest.mark.parametrize("host", ["dk", "co.uk", "github.io", "any.ck", "xn--55qx5d.cn"])
def test_public_suffixes(host):
    assert domains.is_public_suffix(host)


@pytest.mark.parametrize("host", ["library.dk", "library.co.uk", "www.ck", "192.0.2.1"])
def test_what_is_not_a_public_suffix(host):
    assert not domains.is_public_suffix(host)

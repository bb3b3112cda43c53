import pytest

from harvester.extract import Options, extract, has_links, media_type
from harvester.urls.hops import Link
from tests.support.extraction import PAGE, SITE, links, read


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        (" ../a#b", SITE + "/a"),
        ("page.html", PAGE),
        ("/k\xc3\xb8b?\xc3\xa5", SITE + "/k%C3%B8b?%C3%A5"),
        ("/k\xf8b?\xe5", SITE + "/k%F8b?%E5"),
        ("/voil\xc3\xa0", SITE + "/voil%C3%A0"),
        ("http://bl\xc3\xa5.test/", "http://xn--bl-zia.test/"),
        ("http://bl\xe5.test/", "http://xn--bl-zia.test/"),
    ],
)
def test_location(location, expected):
    assert read("", headers=[("location", location)], status=302).links == [Link(expected, "R", "Location")]


@pytest.mark.parametrize(
    ("status", "location"), [(201, "/a"), (404, "/a"), (302, ""), (302, "app:a"), (302, "http://[")]
)
def test_location_that_leads_nowhere(status, location):
    assert links("", headers=[("location", location)], status=status) == ""


def test_other_headers():
    headers = [
        ("refresh", "5;url=/a"),
        ("content-location", "b.en.html"),
        (
            "link",
            '</c,1>; title="x, <no>; rel=icon"; rel=next, </e>; REL="preload"; as=font, <//f.test>; rel=preconnect',
        ),
    ]
    assert links("", "image/png", headers) == "E:/e L:/c,1 L:/d/b.en.html R:/a"
    assert links("", "image/png", headers, status=404) == ""


@pytest.mark.parametrize(
    ("value", "notes"),
    [
        ("NoFollow, noarchive", ["robots:nofollow", "robots:noarchive"]),
        ("Harvester: nofollow", ["robots:nofollow"]),
        ("otherbot: noindex, nofollow", []),
        ("otherbot: nofollow, harvester: noarchive", ["robots:noarchive"]),
        ("unavailable_after: Friday, 25 Jun 2030 15:00:00 GMT, nofollow", ["robots:nofollow"]),
    ],
)
def test_x_robots_tag(value, notes):
    found = read('<a href="/a">', headers=[("x-robots-tag", value)])
    assert found.notes == notes
    assert found.links[0].nofollow == ("robots:nofollow" in notes)


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (" Text/HTML ; charset=x", "text/html"),
        ("text/html charset=x", "text/html"),
        ("text/html, text/html", "text/html"),
        ("a\x00/bl\xe5", "a/bl"),
        ("x" * 200, "x" * 100),
        (";", "unknown"),
        (None, "unknown"),
    ],
)
def test_media_type(header, expected):
    assert media_type(header) == expected


def test_has_links():
    assert all(map(has_links, ["text/html", "text/css", "application/x-javascript", "application/json", "unknown"]))
    assert all(map(has_links, ["text/plain", "application/octet-stream", "image/svg+xml"]))
    assert not any(map(has_links, ["image/png", "video/mp4", "font/woff2"]))


@pytest.mark.parametrize(("status", "kind"), [(200, "image/png"), (302, "text/html"), (404, "image/png")])
def test_bodies_without_links_are_not_touched(status, kind):
    payload = iter([b'<a href="/a">'])
    assert extract(PAGE, status, [("content-type", kind)], payload, Options()).links == []
    assert list(payload)


def test_html_is_sniffed_only_when_the_type_is_missing():
    markup = '\ufeff\n<!DOCTYPE html><a href="/a">' + " " * 5000 + '<a href="/b">'
    assert links(markup, None) == links(markup.encode("utf-16le"), None) == "L:/a L:/b"
    assert links(markup, "text/plain") == links('%PDF <a href="/a">', None) == ""


def test_sniffing_reads_only_the_start():
    payload = iter([b"\x89PNG" * 1000] * 10)
    extract(PAGE, 200, [], payload, Options())
    assert len(list(payload)) == 9

import codecs
import gzip
from datetime import UTC, datetime
from xml.etree import ElementTree

import brotli
import pytest

from harvester.extract.listings import dates, sitemaps
from tests.support.extraction import SITE, hops, links, read
from tests.support.samples.shared import shared_data


def urlset(*entries):
    inside = "".join(f"<url><loc>{SITE}{entry}</loc></url>" if entry[0] == "/" else entry for entry in entries)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{inside}</urlset>'


DECLARED = '<?xml version="1.0" encoding="{}"?>\n'
CLEAN = urlset("/blå", "/b?x=1&amp;copy=2")
XML = "application/xml"
AS_SERVED = {
    "clean": (CLEAN, XML),
    **{f"as {kind}": (CLEAN, kind) for kind in (None, "text/html", "text/plain", "application/octet-stream")},
    "with a mark": (codecs.BOM_UTF8 + CLEAN.encode(), "text/html"),
    **{
        name: ((DECLARED.format(name) + CLEAN).encode(name), XML) for name in ("utf-16", "utf-16be", "utf-32", "latin1")
    },
    "falsely declared": (DECLARED.format("utf-16") + CLEAN, "text/xml; charset=iso-8859-1"),
    "undeclared latin-1": (CLEAN.encode("latin-1"), XML),
    "after white space": ("\r\n " * 2000 + DECLARED.format("utf-8") + "<!-- a > b -->" + CLEAN, "text/html"),
    "after a warning": ("<br />\n<b>Warning</b>: x in <b>y.php</b><br />" + DECLARED.format("utf-8") + CLEAN, XML),
    "bare ampersand": (CLEAN.replace("&amp;", "&"), XML),
    "HTML entities": (CLEAN.replace("å", "&aring;").replace("&amp;", "&#x26;"), XML),
    "CDATA": (CLEAN.replace("&amp;", "&").replace("<loc>", "<loc>\n <![CDATA[ ").replace("</loc>", "]]> </loc>"), XML),
    "prefixed": (CLEAN.replace("<", "<s:").replace("<s:/", "</s:"), XML),
    "no namespace, capitals": (CLEAN.replace(" xmlns", " a").replace("loc>", "LOC>"), XML),
    "no url elements": (CLEAN.replace("<url>", "").replace("</url>", ""), XML),
    "unclosed url elements": (CLEAN.replace("</url>", ""), XML),
    "no loc elements": (CLEAN.replace("<loc>", "").replace("</loc>", ""), XML),
    "relative": (CLEAN.replace(SITE, ""), XML),
    "cut short": (CLEAN.replace("</urlset>", f"<url><loc>{SITE}/hal"), XML),
    "with a comment": (CLEAN.replace("</urlset>", f"<!-- <url><loc>{SITE}/no</loc></url> --></urlset>junk"), XML),
    "gzip": (gzip.compress(CLEAN.encode()), "application/x-gzip"),
    "gzip twice": (gzip.compress(gzip.compress(CLEAN.encode())), "text/html"),
    "gzip without its end": (gzip.compress(CLEAN.encode())[:-6], XML),
    "gzip with a wrong checksum": (gzip.compress(CLEAN.encode())[:-8] + bytes(8), XML),
    "lines": (f"\ufeff# pages\r\n\r\n{SITE}/blå \r\nnot one\r{SITE}/b?x=1&copy=2", "text/plain"),
    "lines as HTML": (f"{SITE}/blå\n{SITE}/b?x=1&copy=2\n", "text/html"),
    "lines in UTF-16 and gzip": (gzip.compress(f"{SITE}/blå\n{SITE}/b?x=1&copy=2".encode("utf-16")), None),
}


@pytest.mark.parametrize("name", AS_SERVED)
def test_however_it_is_served(name):
    assert links(*AS_SERVED[name]) == "L:/b?x=1&copy=2 L:/bl%C3%A5"


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(gzip.compress(data))),
        ("gzip", bytes),
        ("br", bytes),
        ("br", brotli.compress),
        ("br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
def test_content_codings(coding, pack):
    found = read(pack(CLEAN.encode()), XML, [("content-encoding", coding)])
    assert len(found.links) == 2
    assert found.notes == ["list:sitemap"]


def test_remarks_in_a_list_of_lines():
    lines = f"{SITE}/a 2024-01-01\n{SITE}/my file.pdf\n{SITE}/b # see c.pdf"
    assert links(lines, None) == "L:/a L:/b L:/my%20file.pdf"


def test_prose_is_no_sitemap():
    assert links(f"See\n{SITE}/a\n", "text/plain") == ""


def test_an_index_leads_to_sitemaps_and_its_style_sheet_is_an_embed():
    index = '<?xml-stylesheet type="text/xsl" href="/s.xsl"?><sitemapindex><sitemap><loc>/a.gz</loc></sitemap>'
    assert links(index, XML) == "E:/s.xsl M:/a.gz"


def test_newest_first_and_each_page_with_its_media():
    found = read(
        urlset(
            "/undated",
            "<url><lastmod>2020-01-01T01:00+01:00</lastmod><image:image><image:loc>/i.png</image:loc></image:image>"
            '<loc>/old</loc><xhtml:link rel="alternate" href="/de"/><xhtml:link rel="alternate" href="/new"/></url>',
            "<url><loc>/new</loc><n:news><n:publication_date>2024-01-01</n:publication_date></n:news><v:video>"
            "<v:content_loc>/v.mp4</v:content_loc><v:player_loc>/play</v:player_loc></v:video></url>",
        ),
        XML,
    )
    assert [(link.hop + link.url.removeprefix(SITE), link.modified, link.page) for link in found.links] == [
        ("L/new", 1704153599, None),
        ("E/v.mp4", None, f"{SITE}/new"),
        ("L/play", None, None),
        ("L/old", 1577836800, None),
        ("E/i.png", None, f"{SITE}/old"),
        ("L/de", None, None),
        ("L/undated", None, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-05T10:20:00Z", "2024-03-05T11:20+01:00", "2024-03-05 10:20:00", "2024-03-05t10:20:00.000z"),
        *("2024-03-05 11:20:00 +0100", "2024-03-05 10:20:00 UTC", "Tue, 05 Mar 2024 05:20:00 EST", "5 Mar 2024 10:20"),
    ],
)
def test_dates(text):
    assert dates.seconds(text) == datetime(2024, 3, 5, 10, 20, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("text", ["", "yesterday", "0000-00-00", "1970-01-01T00:00:00Z", "2024-13-01", "9" * 30])
def test_what_is_no_date(text):
    assert dates.seconds(text) is None


def test_the_largest_legal_sitemap_yields_every_page():
    image = (
        "<image:image><image:loc>/{0}/%d.jpg</image:loc><image:caption>" + "x" * 390 + "</image:caption></image:image>"
    )
    entry = "<url><loc>/{0}</loc><lastmod>2024-01-01</lastmod>" + image % 1 + image % 2 + "</url>"
    body = urlset(*map(entry.format, range(50_000))).encode()
    assert 50_000_000 < len(body) < 50 * 2**20
    found = read(gzip.compress(body, 1), XML)
    assert [link.url for link in found.links if link.hop == "L"] == [f"{SITE}/{n}" for n in range(50_000)]
    assert len(found.links) == 150_000
    assert found.notes == ["list:sitemap"]


def test_images_never_cost_a_page(monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_ENTRIES", 5)
    images = "".join(f"<image><loc>/{n}.png</loc></image>" for n in range(10))
    found = read(urlset(f"<url><loc>/0</loc>{images}</url>", *(f"/{n}" for n in range(1, 9))), XML, max_links=1)
    assert hops(found) == "E:/0.png E:/1.png E:/2.png L:/0 L:/1 L:/2 L:/3 L:/4"
    assert found.notes == ["list:sitemap", "links-cut:media", "links-cut:count"]


def test_real_sitemaps_agree_with_a_strict_parser():
    paths = [path for path in shared_data("sitemaps").glob("*/*") if path.is_file()]
    assert len(paths) >= 10
    for path in paths:
        data = path.read_bytes()
        if path.suffix == ".txt":
            expected = data.decode("utf-8-sig").split()
        else:
            root = ElementTree.fromstring(gzip.decompress(data) if path.suffix == ".gz" else data)
            expected = [
                element.text.strip() for element in root.iter() if element.tag.endswith(("}loc", "_loc", "}sitemap"))
            ]
        found = {link.url for link in read(data, None).links}
        assert found == set(expected), path.name

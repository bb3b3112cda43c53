"""Documents made to hurt. A quadratic step would take hours on these, which the suite's timeout catches."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.extract import Options, extract
from harvester.extract.common import collector
from tests.support.extraction import PAGE, hops, links, read

SIZE = 400_000
FIRST = {"text/html": '<img src="/a.png">', "text/css": "a{b:url(/a.png)}", "text/javascript": 'import "/a.png";'}
REPEATED = {
    "text/html": ["<div>", "<b><i><p>", "<table><td>", "<a ", '<a b="', "<!--", "<!--[if ", "<", "<script>",
                  "<meta charset "],
    "text/css": ["url(", 'url("', "/*", '"\\', "@import ", "@import/**/", "image-set(", "\\", "@namespace"],
    "text/javascript": ['"\\', "/*", "=/[", "(/\\", "`${", '"a.', "'<src=", "'url("],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "unit"), [(kind, unit) for kind, units in REPEATED.items() for unit in units])
def test_repeated_openings(kind, unit):
    assert "E:/a.png" in links(FIRST[kind] + unit * (SIZE // len(unit)), kind)


IN_BUNDLES = ["`${`", '`${"{"}`', "={1:", "=a+", '={1:"a"}[e]+', '.u=e=>e+".js",.e(1)', "import(", "=`", ".p=", "{1:1,"]


@pytest.mark.parametrize("unit", IN_BUNDLES)
def test_repeated_openings_in_a_bundle(unit):
    found = read(
        'import "/a.png"; "Loading chunk "; ["a/b.js", n.p+"c.png"];' + unit * (SIZE // len(unit)), "text/javascript"
    )
    assert "E:/a.png" in hops(found)


@pytest.mark.parametrize("unit", [':"', ":'", ": ", "<a ", "url(", "{width}", "a, ", "%7B", "/a.m3u8"])
def test_repeated_openings_in_data(unit):
    value = html.escape(unit * (SIZE // len(unit)))
    assert "E:/a.png" in links(f'<img src="/a.png" data-a="[&quot;.{value}" data-src="{value}.">')


def test_links_at_the_bottom_of_deep_nesting():
    assert links("<div><b>" * 100_000 + '<img src="/a">') == "E:/a"


def test_a_tag_with_too_many_attributes():
    found = read("<img src=/a " + " ".join(f"a{n}" for n in range(100_000)) + "><img src=/b>")
    assert hops(found) == "E:/a E:/b"
    assert found.notes == ["links-cut:tag"]


def test_a_huge_inline_image_hides_nothing():
    found = read(f'<img src="data:,{"A" * 2_000_000}" hidden data-src=/a.png>')
    assert hops(found) == "E:/a.png"
    assert found.notes == []


def test_size():
    found = read('<a href="/a"><a href="/cut-short">', max_bytes=26)
    assert hops(found) == "L:/a"
    assert found.notes == ["links-cut:size"]


@pytest.mark.parametrize("count", [11, 5000])
def test_count(count):
    found = read("".join(f'<img src="/{n}">' for n in range(count)), max_links=10)
    assert len(found.links) == 10
    assert found.notes == ["links-cut:count"]


def test_many_batches_lose_no_tag():
    found = read("".join(f'<img src="/{n}">' for n in range(5000)), max_links=5000)
    assert len(found.links) == 5000
    assert found.notes == []


def test_a_long_base_does_not_multiply():
    found = read(f'<base href="/{"x" * 30_000}/">' + "".join(f'<a href="{n}">' for n in range(5000)))
    assert found.notes == ["links-cut:size"]
    assert sum(len(link.url) for link in found.links) <= collector.MAX_URL_TEXT


@pytest.mark.parametrize("kind", FIRST)
def test_time(kind, monkeypatch):
    monkeypatch.setattr(collector, "MAX_SECONDS", -1)
    found = read("".join(f"{FIRST[kind]}<p id={n}>" for n in range(1000)), kind)
    assert hops(found) == "E:/a.png"
    assert found.notes == ["links-cut:time"]


def test_srcdoc_depth():
    markup = ""
    for depth in reversed(range(6)):
        markup = f'<img src="/{depth}"><iframe srcdoc="{html.escape(markup)}"></iframe>'
    assert links(markup) == "E:/0 E:/1 E:/2 E:/3"


def test_a_failing_payload_keeps_the_links_of_the_headers():
    def payload():
        yield b"<p>"
        raise OSError

    found = extract(PAGE, 200, [("content-type", "text/html"), ("refresh", "0;/a")], payload(), Options())
    assert hops(found) == "R:/a"
    assert found.notes == ["links-cut:error"]


BITS = [
    *(b"<a href=", b"<base href=", b"<img srcset=", b"<iframe srcdoc=", b"<applet codebase=", b" code=", b" onx="),
    *(b"<meta charset=", b"<script>", b"<style>", b"<![", b"url(", b"http://", b"/a.png", b"&#"),
    *(b"&#xd800;", b"\\ud800"),
    *(b'"', b"'", b">", b" ", b")", b"?", b"\\", b"\0", b"\xff\xfe", b"\xc3", b"\x1b$B", b"utf-16", b"big5"),
]  # fmt: skip
soups = st.lists(st.sampled_from(BITS) | st.binary(max_size=3), max_size=30).map(b"".join)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(
    soups,
    st.sampled_from([*FIRST, "application/xhtml+xml", None]),
    st.sampled_from(["link", "refresh", "content-location", "content-encoding", "x-robots-tag"]),
    soups | st.sampled_from([b"gzip", b"br", b"deflate"]),
    st.booleans(),
)
def test_any_input_gives_clean_output(body, kind, name, value, tidy):
    found = read(body, kind, [(name, value.decode("latin-1"))], tidy=tidy)
    assert len({(link.url, link.hop) for link in found.links}) == len(found.links)
    for link in found.links:
        assert re.fullmatch(r"https?://[!-~]+", link.url)
        assert re.fullmatch(r"[!-~]+", link.context)
    assert all(re.fullmatch(r"[a-z-]+:[a-z]+", note) for note in found.notes)

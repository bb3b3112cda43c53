import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from harvester.extract.markup import tags
from harvester.urls import resolve
from tests.support.extraction import PAGE, hops, links, read

CASES = [
    ('<a href="a">x</a><A HREF=b><area href=\' c \'><a\nhref\n=\n"e#part">', "L:/d/a L:/d/b L:/d/c L:/d/e"),
    ('<a title=">" href="/a" href="/second"><a/href="/b"><a id="x"href="/c">', "L:/a L:/b L:/c"),
    ('<a href="/p?a=1&copy=2&amp;b=3&region=dk&notit;">', "L:/p?a=1&copy=2&b=3&region=dk&notit;"),
    ('<a href="#top"><a href=""><a href="page.html"><img src=""><img src="#"><a href>', ""),
    ('<a href="mailto:a@b.test"><a href="tel:1"><img src="data:,x"><a href="about:blank"><a href="http://">', ""),
    ('<a href="ftp://f.test/a"><a href="sftp://f.test/b">', "L:ftp://f.test/a L:sftp://f.test/b"),
    ('<a href="?q=1"><a href="./"><a href="./?r"><a href="http:?s">',
     "L:/d/ L:/d/?r L:/d/page.html?q=1 L:/d/page.html?s"),
    ('<a href="/a"><img src="/a"><a href="/a#again">', "E:/a L:/a"),
    ('<img srcset="/w_2,h_1/a.jpg 200w,/w_4,h_2/a.jpg 400w">', "E:/w_2,h_1/a.jpg E:/w_4,h_2/a.jpg"),
    ('<source srcset=" , /a,, /b (x, y) 2x, data:image/gif;base64,R0lG 1x,/c">', "E:/a E:/b E:/c"),
    ('<link rel=preload imagesrcset="/a 1x, /b 2x">', "E:/a E:/b"),
    ('<img data-src="/a.jpg" data-srcset="/b 2x" data-lazy="true" data-bg="#fff">', "E:/a.jpg E:/b"),
    ('<div data-bg="url(/a.png)" data-image=\'{"w": 1.5}\' data-href="/b"></div>', "E:/a.png X:/b"),
    ('<video poster="/a"><source src="/b"><track src="/c"></video><body background="/e">', "E:/a E:/b E:/c E:/e"),
    ('<object data="/a"><param name="Movie" value="/b"><param name=q value=high><embed src="/c">', "E:/a E:/b E:/c"),
    ('<embed flashvars="file=%2Fv%2Fa.flv&amp;auto=true">', "X:/v/a.flv"),
    ('<applet codebase="/j" code="p.Main" archive="a.jar, b.jar">', "E:/j/a.jar E:/j/b.jar E:/j/p/Main.class"),
    ('<object classid="clsid:1" codebase="http://player.test/f.cab" data="a.swf">', "E:/d/a.swf"),
    ('<p>text</p><frame src="/a"><iframe src="/b"><a href="/c"></iframe>', "E:/a E:/b L:/c"),
    ('<iframe srcdoc="<base href=/s/><img src=&quot;a&quot;>"></iframe><img src="b">', "E:/d/b E:/s/a"),
    ('<a href="a"><base target=x><base href="/s/"><base href="/o/"><a href="b">', "L:/s/a L:/s/b"),
    ('<base href="/s/"><a href="#top"><img src="">', "L:/s/"),
    ('<base href="javascript:x"><base href="/o/"><a href="a">', "L:/d/a"),
    ("""<meta http-equiv="Refresh" content="2; URL='/new'">""", "R:/new"),
    ('<meta http-equiv=refresh content="0,/a"><meta http-equiv=refresh content="30">', "R:/a"),
    ('<meta property="og:site_name" content="Example.test"><meta property="og:image" content="/a.jpg">', "E:/a.jpg"),
    ('<meta name="twitter:image" content="/a.jpg"><meta property="og:image:type" content="image/png">', "E:/a.jpg"),
    ('<meta name="citation_pdf_url" content="http://example.test/a.pdf">', "X:/a.pdf"),
    ('<link rel="Shortcut Icon" href="/a"><link rel="alternate stylesheet" href="/b">', "E:/a E:/b"),
    ('<link rel=next href="/a"><link href="/b"><link rel="preconnect dns-prefetch" href="//c.test">', "L:/a L:/b"),
    ('<style>@import "/a";</style><p style="background:url(&quot;/b&quot;)">', "E:/a E:/b"),
    ('<svg><use xlink:href="/a#i"/><use href="#i"/><image href="/b"/><a xlink:href="/c"/></svg>', "E:/a E:/b L:/c"),
    ('<noscript><img src="/a"></noscript><template><img src="/b"><img src="{{c}}"></template>', "E:/a E:/b"),
    ('<select><img src="/a"><option value="/b.html"><option value="dk"></select><td background=/c>',
     "E:/a E:/c X:/b.html"),
    ('<!--[if lt IE 9]><script src="/a"></script><![endif]--><!--[if !IE]><!--><img src=/b><!--<![endif]-->',
     "E:/a E:/b"),
    ('<!-- <a href="/no"> --><a href="/a">', "L:/a"),
    ('<script>if (a<b) c = "<!--"; x("/i/a.png")</SCRIPT ><a href="/b">', "L:/b X:/i/a.png"),
    ('<script src="/a"/><title/><a href="/b">', "E:/a L:/b"),
    ('<script type="module">import a from "./a.js"</script>', "E:/d/a.js"),
    ('<script type="application/ld+json">{"@context":"https://schema.org","logo":"\\/a.png"}</script>', "X:/a.png"),
    ("""<p onclick="location.href='/a'"><a href=" JavaScript:open(%27b.html%27,'#')">""", "X:/a X:/d/b.html"),
    ('<q cite="/a"></q><q cite="Mark Twain"></q><form action="/search"></form>', "L:/a"),
]  # fmt: skip


@pytest.mark.parametrize("tidy", [False, True])
@pytest.mark.parametrize(("markup", "expected"), CASES)
def test_links_and_hops(markup, expected, tidy):
    assert links(markup, tidy=tidy) == expected


@pytest.mark.parametrize(("markup", "expected"), CASES)
def test_beautiful_soup_stands_in_when_lexbor_fails(markup, expected, monkeypatch):
    def fail(_):
        raise RuntimeError

    monkeypatch.setattr(tags, "LexborHTMLParser", fail)
    assert links(markup) == expected


def test_tidy_adds_what_beautiful_soup_sees():
    markup = '<a href="/a"><![CDATA[ > <textarea> ]]><a href="/b">'
    assert links(markup) == "L:/a"
    assert links(markup, tidy=True) == "L:/a L:/b"


def test_tidy_leaves_large_pages_to_lexbor():
    found = read("x" * 400_000 + '<a href="/a">', tidy=True)
    assert hops(found) == "L:/a"
    assert found.notes == ["tidy-skipped:size"]


def test_forms_on_request():
    markup = '<form action="/a"><form method=GET action="/b"><form method=Post action="/no"><form action="">'
    assert links(markup, forms=True) == "L:/a L:/b"


def test_each_kind_can_be_turned_off():
    markup = '<a href="/a" style="x:url(/b)" onclick="f(\'/c.png\')">'
    assert links(markup, css=False) == "L:/a X:/c.png"
    assert links(markup, scripts=False) == "E:/b L:/a"
    assert links(markup, html=False) == ""


def test_a_followed_link_beats_a_nofollow_one_in_either_order():
    markup = '<a rel="ugc NoFollow" href="/a"><a href="/b" rel="nofollow"><a href="/d/../b">'
    markup += "<a href=/c><a rel=nofollow href=/c>"
    assert {link.url[-1]: link.nofollow for link in read(markup).links} == {"a": True, "b": False, "c": False}


@pytest.mark.parametrize(
    ("name", "content", "nofollow"),
    [
        ("ROBOTS", "NoIndex, NoFollow", True),
        ("robots", "none", True),
        ("harvester", "nofollow", True),
        ("googlebot", "nofollow", False),
        ("robots", "max-image-preview: none", False),
    ],
)
def test_meta_robots_marks_all_links_but_no_embeds(name, content, nofollow):
    found = read(f'<a href="/a"><meta name="{name}" content="{content}"><img src="/b">')
    assert {link.hop: link.nofollow for link in found.links} == {"L": nofollow, "E": False}
    assert ("robots:nofollow" in found.notes) == nofollow


def test_contexts_name_the_place_in_plain_ascii():
    found = read('<a href="/a"><IMG SRC=/b><bl\xe5\x01 src=/c>')
    assert [link.context for link in found.links] == ["a/@href", "img/@src", "bl___/@src"]


def test_pages_of_one_directory_do_not_share_what_depends_on_the_page():
    for name in "ab":
        assert hops(read('<a href="?x"><a href="c">', url=f"http://example.test/{name}")) == f"L:/{name}?x L:/c"


FRAGMENTS = [
    *("<a", "<img", "<p", "<span", "</a", "<", ">", ">", "/", " ", "\n", "=", '"', "'", "x", "&amp;", "#"),
    *(' href="/1"', " href=/2", " href='/3'", " href=", ' class="c"', ' id="', "<!--", "-->", "--!>", "<!", "<?", "-"),
    *("<textarea>", "</textarea>", '<a href="/4">'),
]


@settings(derandomize=True, max_examples=1000, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_tags_begin_and_end_where_a_full_parser_says(markup):
    nodes = LexborHTMLParser(markup).css("[href]")
    expected = {resolve(node.attributes["href"] or "", PAGE) for node in nodes} - {PAGE, None}
    assert {link.url for link in read(markup).links} == expected


MORE_FRAGMENTS = [*FRAGMENTS, "<script>", "<SCRIPT ", "</script>", "<style>", "url(/5)", '"/6.png"', "\0", "\r", "é"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(MORE_FRAGMENTS), max_size=25).map("".join))
def test_the_quick_ways_find_what_the_general_ones_do(markup):
    quickly = read(markup)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tags, "_BYTES_IN_ONE_CALL", -1)
        patch.setattr(tags, "_TIDY_BYTES", -1)
        assert read(markup) == quickly


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ('<p style="color: red"\n><a href="/a" style="color: red"\n>', "L:/a"),
        ('<a href="/a" style="background: url(/b)">', "E:/b L:/a"),
        ('<p style="background: url&#40;/b)">', "E:/b"),
        ('<title>x</title><img src="/a">', "E:/a"),
        ('<title>x <img src="/a"></title><img src="/b">', "E:/b"),
    ],
)
def test_only_titles_and_styles_without_links_are_passed_over(markup, expected):
    assert links(markup) == expected


def test_a_page_on_which_pcre2_gives_up_is_still_read():
    assert links("<" * (tags._BYTES_IN_ONE_CALL - 20) + ' <img src="/a">') == "E:/a"

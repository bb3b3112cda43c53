import pytest

from tests.support.extraction import links


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("""a{b:url(a);c:URL( "b" ),url('../c' ) url( e\n)}""", "E:/c E:/d/a E:/d/b E:/d/e"),
        ("""@import "a";@IMPORT'b' print;@import url(c);@import /* x */ "e";""", "E:/d/a E:/d/b E:/d/c E:/d/e"),
        ('a{b:-webkit-image-set("a" 1x, url("b") 2x, "c" type("image/png"));content:"no"}', "E:/d/a E:/d/b E:/d/c"),
        (r'a{b:url(a\(1\).png) url("\62 \"") \75rl(c) url(e\ f)}', "E:/d/a(1).png E:/d/b%22 E:/d/c E:/d/e%20f"),
        ('a{b:url("a\\\nb") url(\\0 x) url(\\ffffff)}', "E:/d/%EF%BF%BD E:/d/%EF%BF%BDx E:/d/ab"),
        ("""/* url(no) ' */a{content:"url(no) /*";b:url(a/*b*/c)}/* url(no)""", "E:/d/a/*b*/c"),
        ("a{b:url();c:url(#id);d:url(data:image/png;base64,AA==);e:curl(no);f:url(no no)}", ""),
        ("""a{b:url("data:image/svg+xml,<svg fill='url(no)'/>");c:url(a)}""", "E:/d/a"),
        ("@namespace svg url(http://www.w3.org/2000/svg);.a\\'b{c:url(a)}", "E:/d/a"),
        ('a{content:"open\n}b{c:url(a)}', "E:/d/a"),
        ("@font-face{src:url(a.eot?#iefix) format('eot')}", "E:/d/a.eot?"),
    ],
)
def test_references(sheet, expected):
    assert links(sheet, "text/css") == expected


def test_charset_rule():
    assert links('@charset "koi8-r";a{b:url(я)}'.encode("koi8-r"), "text/css") == "E:/d/%D1%8F"

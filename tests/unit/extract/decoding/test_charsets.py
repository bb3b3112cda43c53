import subprocess
import sys

import pytest

from harvester.extract.decoding.charsets import encoding_of
from tests.support.extraction import links
from tests.support.samples.shared import shared_data


@pytest.mark.parametrize("name", ["tests1.dat", "tests2.dat", "test-yahoo-jp.dat"])
def test_html5lib_encoding_data(name):
    """No case differs. Where this package departs from browsers, `test_order_of_declarations` says why."""
    cases = shared_data(f"html5lib-encoding/{name}").read_bytes().split(b"#data\n")[1:]
    assert cases
    for case in cases:
        body, _, expected = case.partition(b"\n#encoding\n")
        assert encoding_of(body, "text/html", "html") == expected.decode().strip().lower(), body


@pytest.mark.parametrize(
    ("body", "content_type", "kind", "expected"),
    [
        (b"\xef\xbb\xbf<meta charset=koi8-r>", "text/html; charset=big5", "html", "utf-8"),
        (b"<meta charset=koi8-r>", 'text/html; Charset="Latin2"', "html", "iso-8859-2"),
        (b"<meta charset=koi8-r>", "text/html; charset=bogus", "html", "koi8-r"),
        (b"<meta charset=x-user-defined>", "", "html", "windows-1252"),
        (b'<?xml version="1.0" encoding="big5"?><p>', "", "html", "big5"),
        (b'<?xml version="1.0" encoding="big5"?><meta charset=koi8-r>', "", "html", "koi8-r"),
        (b'<?xml version="1.0" encoding="big5"?><meta charset=koi8-r>', "", "xhtml", "big5"),
        (b"<p>", "", "xhtml", "utf-8"),
        # Browsers would show nonsense for the first and nothing for the second, but both have links to find.
        (b"<meta charset=koi8-r>", "text/html; charset=utf-16", "html", "koi8-r"),
        (b"<meta charset=iso-2022-kr>", "", "html", "windows-1252"),
        # Browsers fall back on windows-1252, but other text is almost never valid UTF-8 by chance.
        ("<p>blå €".encode()[:-1], "", "html", "utf-8"),
    ],
)
def test_order_of_declarations(body, content_type, kind, expected):
    assert encoding_of(body, content_type, kind) == expected


@pytest.mark.parametrize("codec", ["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"])
def test_a_byte_order_mark_is_a_declaration(codec):
    assert links('\ufeff<a href="/å?å">'.encode(codec)) == "L:/%C3%A5?%C3%A5"


@pytest.mark.parametrize("codec", ["utf-16le", "utf-16be"])
def test_utf16_declared_by_the_header_or_an_xml_declaration(codec):
    assert links('<a href="/å?å">'.encode(codec), f"text/html; charset={codec}") == "L:/%C3%A5?%C3%A5"
    assert links('<?xml version="1.0"?><html><a href="/å?å">'.encode(codec)) == "L:/%C3%A5?%C3%A5"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (b"<META CHARSET = 'KOI8-R'>", "koi8-r"),
        (b'<meta content="text/html; charset=big5" http-equiv=Content-Type>', "big5"),
        (b'<meta content="text/html; charset=big5">', "windows-1252"),
        (b"<meta charset=bogus><meta charset=big5>", "big5"),
        (b"<meta charset=big5 charset=koi8-r>", "big5"),
        (b"<!-- <meta charset=big5> --><meta charset=koi8-r>", "koi8-r"),
        (b'<p title="<meta charset=big5>"><meta charset=koi8-r>', "koi8-r"),
        (b"<meta charset=utf-16>", "utf-8"),
        (b"<meta charset=big5", "windows-1252"),
        pytest.param(b"<p>" * 2000 + b"<meta charset=big5>", "big5", id="late"),
    ],
)
def test_meta_declarations(markup, expected):
    assert encoding_of(markup, "text/html", "html") == expected


def test_the_top_level_domain_settles_a_guess_from_one_letter():
    assert encoding_of(b"<p> \xe6 </p>", "", "html", "http://a.dk/") == "windows-1252"
    assert encoding_of(b"<p> \xe6 </p>", "", "html", "http://a.pl:8000/") in ("windows-1250", "iso-8859-2")


@pytest.mark.parametrize(
    ("label", "codec", "text", "expected"),
    [
        ("iso-8859-1", "cp1252", "€", "L:/%E2%82%AC?%80"),
        ("sjis", "cp932", "表", "L:/%E8%A1%A8?%95\\"),
        ("gb2312", "gbk", "中", "L:/%E4%B8%AD?%D6%D0"),
    ],
)
def test_paths_go_in_utf8_and_queries_in_the_encoding_of_the_page(label, codec, text, expected):
    assert links(f'<a href="/{text}?{text}">'.encode(codec), f"text/html; charset={label}") == expected


def test_bytes_that_are_wrong_for_the_declared_encoding():
    assert links(b'<a href="/\xe5"><a href="/b">', "text/html; charset=utf-8") == "L:/%EF%BF%BD L:/b"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("windows-1252", "blå"),
        ("windows-1252", "Rødgrød med fløde og blåbær på én gang. " * 20),
        ("windows-1252", "L’été dernier, à côté de la forêt, où ça gèle. " * 20),
        ("windows-1252", "Größere Bücher für die Königin. " * 20),
        ("windows-1251", "Национальная библиотека собирает и хранит страницы для будущих читателей. " * 5),
        ("shift_jis", "国立国会図書館は、日本のウェブサイトを収集して保存しています。" * 5),
        ("iso-2022-jp", "国立国会図書館は、日本のウェブサイトを収集して保存しています。"),
        ("euc-kr", "국립중앙도서관은 한국의 웹사이트를 수집하고 보존합니다. " * 5),
        ("gb18030", "国家图书馆收集并保存中国的网站，供将来的读者使用和研究。" * 5),
        ("windows-1250", "Národní knihovna sbírá a uchovává české stránky, aby je příští čtenáři mohli číst. " * 5),
    ],
    ids=lambda value: value[:12],
)
def test_undeclared_encodings(encoding, text):
    assert encoding_of(f"<html><body><p>{text}</p>".encode(encoding), "text/html", "html") == encoding


def test_common_pages_load_no_optional_library():
    program = """if True:
        import gzip, sys
        from harvester.extract import Options, extract
        for body in ("<img src=a>", "<meta charset=UTF-8><img src=\\xe5>", "<img src=\\xe5>"):
            headers = [("content-type", "text/html"), ("content-encoding", "gzip")]
            assert extract("http://a.test/", 200, headers, [gzip.compress(body.encode())], Options()).links
        assert not {"bs4", "brotli", "backports.zstd", "python_calamine"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)

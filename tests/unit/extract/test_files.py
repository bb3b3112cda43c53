"""JSON, XML, SVG, PDF and Office files."""

import gzip
import io
import json
import zipfile
import zlib

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.extract import Options, extract
from harvester.extract.common import collector
from harvester.extract.streaming import elements, json_values, streams
from tests.support.extraction import PAGE, SITE, hops, links, read
from tests.unit.extract.listings.test_feeds import RSS
from tests.unit.extract.listings.test_sitemaps import urlset

JSON = json.dumps(
    {
        "@context": {"a": f"{SITE}/vocabulary"},
        "items": [{"page": f"{SITE}/blå", "thumbnail": {"url": f"{SITE}/t"}, "file": "/a.pdf", "type": "text/html"}],
        "html": '<a href="/in">',
        "pattern": f"{SITE}/{{id}}",
        f"{SITE}/key": "a \\",
        "next": "?page=2",
    }
)
XML = f"""<?xml version="1.0"?><?xml-stylesheet href="s.xsl"?><!DOCTYPE a SYSTEM "{SITE}/a.dtd">
<a xmlns="{SITE}/ns" xmlns:l="http://www.w3.org/1999/xlink" xml:base="/x/"><b xml:base="y/" l:href="b" title="1>0"/>
<c src='c.png' about="{SITE}/c"/><d> {SITE}/d </d><url>/e</url><f>and/or</f><g href="{{$variable}}"/>
<!-- <h href="/no"/> --><i><![CDATA[<a href="i">]]></i></a>"""
SVG = f"""<svg xmlns="http://www.w3.org/2000/svg"><style>@import "s.css"; a > b {{fill: url(#here)}}</style>
<metadata><cc:license rdf:resource="{SITE}/no"/></metadata><a xlink:href="/a"><image href="i.png"/></a>
<use href="#here"/><use xlink:href="more.svg#x"/><path fill="url(p.svg#p)" d="M0 0"/><script href="/s.js"/></svg>"""


def stream(dictionary, data):
    packed = zlib.compress(data)
    return b"9 0 obj\n<<%b/Filter/FlateDecode/Length %d>>\nstream\r\n%b\nendstream endobj\n" % (
        dictionary,
        len(packed),
        packed,
    )


PDF = b"".join(
    [
        b"%PDF-1.5\n1 0 obj <</A<</S/URI/URI(http\\072//example.test/bitstream/a\\(1\\)(2))>>>> endobj\n",
        b"2 0 obj <</S /URI /URI <%b>>> endobj\n" % f"\ufeff{SITE}/blå".encode("utf-16be").hex().encode(),
        stream(b"/Subtype/Image", b"/URI(http://example.test/pixels)"),
        stream(b"", b"BT (http://example.test/half-a-li) Tj ET"),
        stream(b"/Type/ObjStm", b"<</URI(http://example.test/pac\\\nked)>> <</URI(mailto:a@b.test)>><</URI(near)>>"),
        b"3 0 obj <</URI 4 0 R>> endobj 4 0 obj (http://example.test/indirect) endobj\n",
        b"5 0 obj <</F(other.pdf)/S/GoToR>> endobj 6 0 obj <</Type/Filespec/F(attached.txt)>> endobj\n%%EOF",
    ]
)


class Unseekable(io.BytesIO):
    """Makes zipfile put each member's size after its data, as many writers do."""

    def seek(self, *_):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, into=io.BytesIO):
    with zipfile.ZipFile(file := into(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


WORD = {
    "[Content_Types].xml": "<Types/>",
    "word/media/a.png": f"PK\3\4 {SITE}/pixels",
    "word/document.xml": f"""<w:document xmlns:w="{SITE}/ns"><w:p><w:r><w:instrText> HYPERLINK "{SITE}/fi</w:instrText>
        </w:r><w:r><w:instrText>eld" </w:instrText></w:r></w:p><w:p><w:t>(See {SITE}/te</w:t><w:t>xt.)</w:t></w:p>
        <w:p><w:t>Next</w:t><w:fldSimple w:instr="HYPERLINK &quot;{SITE}/simple&quot;"/></w:p>""".replace(
        "\n        ", ""
    ),
    "word/_rels/document.xml.rels": f"""<Relationships><Relationship Target="styles.xml"/>
        <Relationship Type="x/hyperlink" Target="{SITE}/a?b=1&amp;c=2" TargetMode="External"/>
        <Relationship TargetMode="External" Type="x/image" Target="i.png"/>
        <Relationship TargetMode="External" Target="file:///C:/x.doc"/></Relationships>""",
}
IN_WORD = "E:/d/i.png L:/a?b=1&c=2 L:/field L:/simple L:/text"
OPEN_DOCUMENT = {
    "mimetype": "application/vnd.oasis.opendocument.text",
    "content.xml": f"""<text:p><text:a xlink:href="{SITE}/a">a</text:a><text:a xlink:href="../b.odt">b</text:a>
        <draw:image xlink:href="Pictures/1.png"/><draw:image xlink:href="{SITE}/i.png"/></text:p>""",
}
OLD_WORD = b'\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x13 HYPERLINK "http://example.test/a" \x14' + (
    f"{SITE}/blå\0http://schemas.openxmlformats.org/x\0".encode("utf-16le")
)
RTF = (
    rb"""{\rtf1{\field{\*\fldinst{HYPERLINK "http://example.test/lo"""
    + b"\r\n"
    + rb"""ng"}}} http://example.test/bl\'e5\par}"""
)
FILES = {
    "json": (JSON, "json_files", "L:/bl%C3%A5 L:/in X:/a.pdf X:/d/page.html?page=2 X:/t"),
    "xml": (XML, "xml", "E:/d/s.xsl E:/x/c.png L:/c L:/d L:/e L:/x/i L:/x/y/b"),
    "svg": (SVG, "xml", "E:/d/i.png E:/d/more.svg E:/d/p.svg E:/d/s.css E:/s.js L:/a"),
    "svgz": (gzip.compress(b'<svg><image href="/i"/></svg>'), "xml", "E:/i"),
    "pdf": (PDF, "pdf", "L:/bitstream/a(1)(2) L:/bl%C3%A5 L:/d/near L:/d/other.pdf L:/indirect L:/packed"),
    "docx": (zipped(WORD), "office", IN_WORD),
    "docx, streamed": (zipped(WORD, into=Unseekable), "office", IN_WORD),
    "docx, stored": (zipped(WORD, zipfile.ZIP_STORED, Unseekable), "office", IN_WORD),
    "docx, cut short": (zipped(WORD).partition(b"PK\1\2")[0], "office", IN_WORD),
    "odt": (zipped(OPEN_DOCUMENT), "office", "E:/i.png L:/a L:/d/b.odt"),
    "doc": (OLD_WORD, "office", "L:/a L:/bl%C3%A5"),
    "rtf": (RTF, "office", "L:/bl%C3%A5 L:/long"),
    "rss": (RSS, "feeds", hops(read(RSS))),
    "sitemap": (urlset("/a", "/b"), "sitemaps", "L:/a L:/b"),
}
BODIES = {name: body.encode() if isinstance(body, str) else body for name, (body, _, _) in FILES.items()}


@pytest.mark.parametrize("name", FILES)
def test_each_format_under_any_type_and_its_switch(name):
    body, switch, expected = FILES[name]
    for kind in (None, "application/octet-stream", "text/plain"):
        assert links(body, kind) == expected
    assert links(body, None, **{switch: False}) == ""


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("size", [1, 2, 7, 64])
def test_where_the_pieces_are_cut_makes_no_difference(name, size, monkeypatch):
    monkeypatch.setattr(streams, "_STEP", size)
    pieces = [BODIES[name][at : at + size] for at in range(0, len(BODIES[name]), size)]
    assert hops(extract(PAGE, 200, [], pieces, Options())) == FILES[name][2]


@settings(max_examples=300)
@given(st.sampled_from(sorted(BODIES)), st.data())
def test_damage_never_raises(name, data):
    body = BODIES[name]
    for _ in range(data.draw(st.integers(1, 4))):
        start, end = sorted(data.draw(st.tuples(*[st.integers(min(8, len(body)), len(body))] * 2)))
        body = body[:start] + data.draw(st.binary(max_size=4) | st.just(body[start:end] * 2)) + body[end:]
    assert all(link.url.isascii() and link.url.isprintable() for link in read(body, None).links)


def test_a_workbook():
    book = openpyxl.Workbook()
    book.active.append([f"{SITE}/text", "next", f'=HYPERLINK("{SITE}/formula","a")', 5])
    book.active["B1"].hyperlink = f"{SITE}/link"
    book.save(file := io.BytesIO())
    assert links(file.getvalue(), "application/zip") == "L:/formula L:/link L:/text"


def test_the_strings_of_an_old_workbook_do_not_run_together():
    strings = b"".join(
        len(string).to_bytes(2, "little") + b"\0" + string for string in (f"{SITE}/a".encode(), b"x" * 50)
    )
    assert links(OLD_WORD[:8] + strings, None) == "L:/a"


def test_other_zip_files_are_not_opened():
    assert links(zipped({"a.txt": "", **WORD}), "application/zip") == ""


def test_a_pdf_with_a_base_and_one_that_is_encrypted():
    assert links(b"%PDF-1.4 <</URI(a)>> <</URI<</Base(http://b.test/x/)>>>>", "text/html") == "L:http://b.test/x/a"
    found = read(b"%PDF-1.4 <</URI(k3Fq)>> trailer <</Encrypt 5 0 R>>", "application/pdf")
    assert found.links == []
    assert found.notes == ["links-cut:encrypted"]


def test_json_is_guessed_at_as_a_script_when_its_own_extractor_is_off():
    assert links(f'["{SITE}/a"]', "application/json", json_files=False) == "X:/a"


def test_json_gives_all_its_images_but_links_for_other_urls_beyond_the_limit_on_guesses():
    images = [f"{SITE}/{n}.png" for n in range(600)]
    found = read(json.dumps({"files": images, "photos": [f"{SITE}/{n}" for n in range(600)]}), "application/json")
    assert [link.hop for link in found.links] == ["X"] * (600 + 500) + ["L"] * 100
    assert found.notes == []


def test_xhtml_as_xml_and_a_page_that_opens_with_a_picture():
    assert links('<?xml version="1.0"?><html><img srcset="/a 1x"/></html>', "application/xml") == "E:/a"
    assert links('<svg></svg><img srcset="/a 1x">') == "E:/a"


def test_images_are_not_touched():
    def payload():
        raise AssertionError

    assert extract(PAGE, 200, [("content-type", "image/jpeg")], payload, Options()).notes == []


@pytest.mark.parametrize("kind", ["video/mp4", "audio/mpeg"])
def test_sound_and_video_are_read_only_far_enough_to_see_that_they_are_no_manifest(kind):
    def payload():
        yield b"\x00\x00\x00\x18ftyp"
        raise AssertionError

    assert extract(PAGE, 200, [("content-type", kind)], payload, Options()).notes == []


def test_entities_are_not_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(30))
    dtd = f'<!DOCTYPE urlset [<!ENTITY e0 "<loc>/no</loc>">{laughs}<!ENTITY x SYSTEM "{secret.as_uri()}">]>'
    assert links(dtd + urlset("/&e30;", "/&x;", "/a?b&amp;c&#61;"), "text/xml") == "L:/a?b&c="


def test_a_huge_value_hides_nothing_after_it(monkeypatch):
    for module, name in ((elements, "MAX_TEXT"), (json_values, "MAX_STRING")):
        monkeypatch.setattr(module, name, 1000)
    huge = "A" * 1_000_000
    assert links(f'<svg><image href="data:,{huge}"/><![CDATA[{huge}]]><a href="/a"/></svg>', None) == "L:/a"
    assert links(json.dumps([huge + '\\"' * 300_000, f"{SITE}/a"]), None) == "L:/a"


FIRST = f"{SITE}/a".encode()
OPENINGS = {
    b"<urlset><loc>%b</loc>" % FIRST: [
        b"<a>",
        b"<",
        b"<a b='",
        b"</x>",
        b"<!--",
        b"<![",
        b"<?",
        b"&",
        b"<a xml:base='x/'>",
    ],
    b"<svg><a href='%b'/><a " % FIRST: [b"a=", b"a ", b'"', b"a=b/"],
    b'["%b",' % FIRST: [b"{", b'{"a":', b'"\\', b" ", b"}"],
    b"%%PDF-1.4 /URI(%b)" % FIRST: [b"/URI(", b"/F((", b"/URI<00", b">>stream\n", b"/Fl/Filter>>stream\nendstream"],
    b"{\\rtf %b " % FIRST: [b"http://", b"HYPERLINK ", b"\\"],
}


@pytest.mark.parametrize(
    ("opening", "unit"), [(opening, unit) for opening, units in OPENINGS.items() for unit in units]
)
def test_repeated_openings(opening, unit, monkeypatch):
    """A quadratic step would take minutes."""
    monkeypatch.setattr(collector, "MAX_SECONDS", 0.1)
    assert "L:/a" in links(opening + unit * (100_000 // len(unit)) + b">", None)


SPACES = b" " * 3_000_000
BOMBS = {
    "sitemap": gzip.compress(gzip.compress(b"<urlset><loc>%b</loc>" % FIRST + SPACES)),
    "pdf": b"%%PDF-1.4 /URI(%b)" % FIRST + stream(b"", SPACES[:400_000]) * 10,
    "docx": zipped({"word/document.xml": b"<w:t>%b </w:t><w:p/>" % FIRST + SPACES}),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_cut(name):
    found = read(BOMBS[name], None, max_streamed_size=1_000_000)
    assert hops(found) == "L:/a"
    assert found.notes[-1] == "links-cut:size"


def test_a_bomb_of_tags_earns_no_time(monkeypatch):
    monkeypatch.setattr(collector, "MAX_SECONDS", 0.05)
    found = read(gzip.compress(b"<urlset><loc>/a</loc>" + b"<a/>" * 2_000_000), None)
    assert hops(found) == "L:/a"
    assert found.notes[-1] == "links-cut:time"

"""What is extracted from each format."""

import gzip
import random
import unicodedata

import pcre2
import pytest
import regex

from harvester.extract.content.snapshots import snapshot
from harvester.extract.markup import pcre
from harvester.postcrawl.text.document import Document, Link
from harvester.postcrawl.text.formats import payloads
from harvester.postcrawl.text.formats.language import _clear_winner
from harvester.postcrawl.text.payload import TOO_LARGE, Payload, may_be_document
from tests.support.samples import documents
from tests.support.samples.documents import LINK

URL = "http://a.test/dir/page"
PROSE = {
    "da": "Vi er imod den nye bro, fordi den ødelægger udsigten over fjorden og bliver alt for dyr.",
    "de": "Wir sind gegen die neue Brücke, weil sie die Aussicht zerstört und viel zu teuer wird.",
    "ar": "نحن نعارض الجسر الجديد لأنه يفسد المنظر وسيكون مكلفا للغاية.",
    "ja": "新しい橋は景観を損ない、費用も高すぎるため、私たちは反対しています。",
    "en": "We oppose the new bridge, since it spoils the view and will cost far too much.",
}
FIRST, SECOND = "Årets beretning", PROSE["da"]


def read(content, content_type="text/html", **more):
    found = payloads.read(Payload(URL, content.encode() if isinstance(content, str) else content, content_type, **more))
    return found and Document.unpacked(found.packed(), URL)


@pytest.mark.parametrize(
    ("markup", "lines"),
    [
        ("<h1>A</h1>b<P>c\n  d<br/>e</P>f", ["A", "b", "c d", "e", "f"]),
        ("un<b>break</b><a href=x>able</a> <i>word</i>", ["unbreakable word"]),
        ("<a>Home</a><a>About</a>", ["Home About"]),
        ("<table><tr><td>a<td>b<tr><th>c</table>d", ["a", "b", "c", "d"]),
        ("<ul><li>a<ul><li>b</ul>c</ul><select><option>d<option>e</select>", ["a", "b", "c", "d", "e"]),
        ("<pre>a\n  <b>b</b>\nc</pre>", ["a", "b", "c"]),
        ("a<script>x('<p>no')</script><style>p{}</style><template><p>no</template><!-- <p>no -->b", ["ab"]),
        ("<noscript>Turn on JavaScript</noscript><p>a<iframe>no</iframe>", ["a"]),
        (f"<noscript><p>{'word ' * 101}</p></noscript>", [("word " * 101).strip()]),
        ("<ruby>図書<rp>(</rp><rt>としょ</rt><rp>)</rp></ruby>館", ["図書館"]),
        ("Biblio&shy;tek&nbsp;&amp;\x1b[2J a\u030a&#0;", ["Bibliotek &[2J å\ufffd"]),
        ("<svg><title>icon</title><style>a{}</style><text>a</text></svg>", ["a"]),
        ("<frameset><frame src=a></frameset>", []),
    ],
)
def test_each_block_of_a_page_is_a_line(markup, lines):
    assert read(markup).text.splitlines() == lines


def test_blocks_are_lines_on_a_system_that_forbids_pcre2_to_compile(monkeypatch):
    monkeypatch.setattr(pcre, "compiled", lambda _: pcre2.compile(b"("))
    assert read("a<P>b</p>c").text == "a\nb\nc"


def test_a_title_is_the_pages_own_or_its_first_heading():
    assert read("<svg><title>icon</title></svg><title> A &lt;b>\n c</title><h1>No</h1>").title == "A <b> c"
    assert read("<svg><title>icon</title></svg><h1>Yes<script>no()</script><br>it is</h1>").title == "Yes it is"


def test_xhtml_may_close_a_script_in_its_own_tag():
    page = '<?xml version="1.0"?><html><head><script src="a.js"/><title>T</title></head><body><p>Text</p></body></html>'
    assert read(page, "application/xhtml+xml").text == "Text"


def test_links_are_those_that_a_reader_can_follow():
    page = """<base href="../base/"><a href=" a#part ">One<div>two</div></a><a href="a">One two</a>
        <a href="//c.test"><img alt="Logo"></a><a href="/#/inbox">App</a><a href="/dir/page#top">Top</a>
        <a href="mailto:a@a.test">Mail</a><a href="javascript:go()">Go</a><a href="http://[">Bad</a><a>None</a>
        <a href="http://user:secret@d.test/">Login</a><map><area href="m" alt="Map"></map><img src="no.png">"""
    assert read(page).links == [
        Link("http://a.test/base/a", "One two"),
        Link("http://c.test/", "Logo"),
        Link("http://a.test/#/inbox", "App"),
        Link("http://d.test/", "Login"),
        Link("http://a.test/base/m", "Map"),
    ]
    assert read('<base href="javascript:"><a href="a">x</a>').links[0].url == "http://a.test/dir/a"
    assert read(b'<a href="?q=\xe6">x</a>', "text/html; charset=latin1").links[0].url == f"{URL}?q=%E6"


@pytest.mark.parametrize(
    ("language", "encoding"),
    [("da", "cp1252"), ("de", "cp1252"), ("ar", "cp1256"), ("ja", "shift_jis"), ("ja", "euc-jp"), ("en", "utf-16")],
)
def test_encoding_and_language_are_found_whatever_is_declared(language, encoding):
    text, menu = PROSE[language], "<li>Home<li>About us<li>Contact<li>Privacy policy<li>Sign in"
    for declared in (f"; charset={encoding}", ""):
        page = read(f'<html lang="fr"><ul>{menu}</ul><p>{text}'.encode(encoding), f"text/html{declared}")
        assert (page.text.splitlines()[-1], page.language) == (text, language)
        plain = read(f"{text}\r\n\r\n{text}".encode(encoding), f"text/plain{declared}")
        assert (plain.text, plain.language, plain.media_type) == (f"{text}\n{text}", language, "text/plain")
    assert read(f'<html lang="en"><p>{text}').language == language
    assert read(f"\ufeff{text.upper()}", "text/plain").language == language


def test_one_long_notice_in_english_does_not_decide_the_language():
    for language in ("da", "de", "ar", "ja"):
        assert read(f"<p>{PROSE[language]}" * 15 + f"<p>{PROSE['en'] * 5}").language == language


def test_a_language_is_settled_early_only_if_the_other_samples_could_not_change_it():
    chance, early = random.Random(1), 0
    for _ in range(2000):
        declared, scores, verdicts = chance.choice(["", "da", "no"]), {}, []
        for unread in reversed(range(7)):
            language = chance.choice(["da", "da", "no", "sv"])
            scores[language] = scores.get(language, 0) + chance.uniform(0.3, 1) / 7
            verdicts.append(_clear_winner(scores, declared, unread / 7))
        assert set(verdicts) <= {None, verdicts[-1]}
        early += verdicts[4] is not None
    assert early > 200


def test_a_few_words_have_a_language_only_if_it_is_clear():
    assert read("<title>Nyt</title>Skolepolitik").language == ""
    assert read("Velkommen til biblioteket").language == "da"
    assert read("東京の猫").language == "ja"


def test_a_text_without_words_has_no_language():
    assert read('<html lang="en"><p>404 - 12:00').language == ""


@pytest.mark.parametrize("content_type", ["application/octet-stream", "text/html"])
@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (documents.pdf, "pdf"),
        (documents.docx, "wordprocessingml.document"),
        (documents.pptx, "presentationml.presentation"),
        (documents.odt, "opendocument.text"),
    ],
)
def test_files_are_known_by_their_content(make, kind, content_type):
    found = read(gzip.compress(make(FIRST, SECOND, title="Rapport")), content_type, content_encoding="gzip")
    assert (found.title, found.text, found.language) == ("Rapport", f"{FIRST}\n{SECOND}", "da")
    assert found.links == [Link(LINK, FIRST)]
    assert found.media_type.endswith(kind)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (documents.xlsx(FIRST, SECOND), "spreadsheetml.sheet"),
        (documents.xls(FIRST, SECOND), "ms-excel"),
        (rf"{{\rtf1\ansi \'c5rets beretning\par {SECOND}}}".encode("cp1252"), "rtf"),
    ],
    ids=["xlsx", "xls", "rtf"],
)
def test_sheets_and_old_formats(content, kind):
    found = read(content, "application/x-download")
    assert found.text.splitlines()[-2:] == [FIRST, SECOND]
    assert found.media_type.endswith(kind)


def test_a_word_that_a_pdf_breaks_is_joined_and_keeps_a_hyphen_of_its_own():
    lines = ("Die Biblio-", "thek in Baden-", "Württemberg, BUNDES-", "TAG, EU-", "Staaten, Covid-", "19")
    joined = "Die Bibliothek in Baden-Württemberg, BUNDESTAG, EU-Staaten, Covid-19"
    assert read(documents.pdf(*lines), "application/pdf").text == joined
    assert read(documents.pdf_of_glyphs("Biblio\u2010", "thek"), "application/pdf").text == "Bibliothek"


@pytest.mark.parametrize(
    "printed",
    [
        "Wir fördern die Kinder- |und Jugendarbeit, damit alle ges~und bleiben und die Klima~politik verstehen.",
        "Die Stadt hat für ihren Info~stand eine E-|mail geschrieben, und sie nennt das einen long-|term plan.",
        "Kommunen støtter børne- |og ungdomsarbejdet med en ny pæda~gog i hver eneste børne~have.",
        "A well-|known long-|term plan for the pre- |and post-war data~base of a thous~and sub~trees and some~thing.",
        "The file has a check~sum, and this checksum is tested by a zig-|zag that follows the other zig-zag.",
    ],
)
def test_a_hyphen_at_a_lines_end_stays_only_if_it_belongs_to_the_words(printed):
    """A line ends at each bar, and at each tilde with a hyphen that the typesetter has added."""
    lines = printed.replace("~", "-|").replace(" |", "|").split("|")
    assert read(documents.pdf(*lines), "application/pdf").text == printed.replace("~", "").replace("|", "")


@pytest.mark.parametrize("line", ["كان مهماً جداً للوزارة", "شكراً أيضاً", "المشروع يتقدّم هنا", "كَتَبَ الدَّرْسَ"])
def test_marks_neither_reverse_nor_part_an_arabic_word_in_a_pdf(line):
    content = documents.pdf_of_clusters(*regex.findall(r"\X", line))
    assert read(content, "application/pdf").text == unicodedata.normalize("NFC", line)


@pytest.mark.parametrize(
    "content",
    [
        documents.docx("First", "Second", margins=("Draft", "Ministry")),
        documents.odt("First", "Second", margins=("Draft", "Ministry")),
        rb"{\rtf1\ansi\headery720{\headerr Draft\tab 1\par}{\footer Ministry\tab 1}First\par Second\par}",
    ],
    ids=["docx", "odt", "rtf"],
)
def test_headers_and_footers_follow_the_text(content):
    lines = read(content, "application/octet-stream").text.splitlines()
    assert (lines[:2], sorted(lines[2:])) == (["First", "Second"], ["Draft 1", "Ministry 1"])


def test_a_damaged_header_costs_only_itself():
    content = documents.docx("First", "Second", margins=("<<", "Ministry"))
    assert read(content, "application/octet-stream").text == "First\nSecond\nMinistry 1"


@pytest.mark.parametrize("has_spans", [False, True])
def test_arabic_in_a_pdf_is_in_the_order_in_which_it_is_read(has_spans):
    lines = ([*"مكتبة"], ["ا", "لإ", "س", "لا", "م"], [*"الوطنية"], ["لا"])
    content = documents.pdf_of_glyphs("a😀", *(line[::-1] for line in lines), has_spans=has_spans)
    assert read(content, "application/pdf").text.split()[1:] == ["مكتبة", "الإسلام", "الوطنية", "لا"]


def test_a_file_that_cannot_be_read_says_why():
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"
    assert read(documents.pdf("Secret", trailer=lock), "application/pdf").problem == "it needs a password"
    assert read(b"%PDF-1.4 and no more", "application/pdf").problem == "it is damaged"
    assert read(documents.pdf(), "application/pdf").problem == "it has no text, and may be a scan"
    assert read(documents.docx(FIRST, SECOND)[:300], "application/msword").problem == "it is damaged"
    assert read(documents.pdf("A"), "application/pdf", is_cut=True).problem == TOO_LARGE


@pytest.mark.parametrize("content_type", ["text/html", "text/plain", "application/octet-stream"])
def test_pictures_and_other_binaries_are_no_documents(content_type):
    for content in (
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        documents.zipped({"a.png": "x"}),
        random.Random(1).randbytes(5000),
    ):
        assert read(content, content_type) is None


def test_the_types_that_are_worth_opening():
    wanted = ("text/html", "text/csv", "", "unknown", "application/epub+zip", "application/x-download")
    assert all(map(may_be_document, wanted))
    unwanted = ("image/svg+xml", "text/css", "text/javascript", "application/ld+json", "application/zip", "video/mp4")
    assert not any(map(may_be_document, unwanted))
    assert may_be_document("application/zip", "http://a.test/Plan.DOCX?v=1")


def test_a_document_is_cut_at_the_limits(monkeypatch):
    monkeypatch.setattr(payloads, "MAX_TEXT", 10)
    monkeypatch.setattr(payloads, "MAX_LINKS", 2)
    assert not read("<p>0123456789").is_cut
    assert (read("<p>0123456789a").text, read("<p>0123456789a").is_cut) == ("0123456789", True)
    found = read("<a href=a></a><a href=b></a><a href=c></a>")
    assert (len(found.links), found.is_cut) == (2, True)


def test_any_markup_gives_tidy_lines_and_loses_no_word():
    names = ("p", "div", "table", "td", "pre", "b", "a", "li", "br", "h1")
    pieces = [f"<{end}{name}>" for end in ("", "/") for name in names] + ["<rt></rt>"]
    pieces += ["\n", "\f", "\r", "\t", "\x85", "\u2028", "\x1c", "&#10;", "&#12;", "<script>no</script>"]
    chance = random.Random(1)
    for _ in range(300):
        words = [f"w{number}w" for number in range(20)]
        text = read("".join(word + "".join(chance.choices(pieces, k=3)) for word in words)).text
        assert all(line and line == " ".join(line.split()) for line in text.split("\n"))
        assert [text.count(word) for word in (*words, "no")] == [1] * 20 + [0]


def test_a_snapshot_keeps_text_and_links_and_no_tokens():
    dom = """<html lang="da"><head><title>T</title><meta name="csrf" content="TOKEN"><script>a = "<p>TOKEN"</script>
        </head><body data-state='TOKEN'><!-- TOKEN --><p class="a > b" title=" href=&quot;TOKEN">Text</p>
        <input value="TOKEN"><textarea>TOKEN</textarea><a hidden="" href="next" data-href="TOKEN"><img alt="On"
        src="data:TOKEN"></a><a href="data:TOKEN"></a></body></html>"""
    kept = snapshot(dom, "http://a.test/moved/here")
    assert b"TOKEN" not in kept
    found = read(kept)
    assert (found.title, found.text, found.links) == ("T", "Text", [Link("http://a.test/moved/next", "On")])

"""Seeds from arguments and plain lists, and files that cannot be read."""

import gzip
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester import seeds, urls
from harvester.errors import InputError
from harvester.seeds import Seed, addresses, sources

A, B = "http://a.test/", "http://b.test/"


def load(text):
    return seeds.from_bytes(text if isinstance(text, bytes) else text.encode(), "s.txt")


def found(result):
    return [seed.url for seed in result.seeds]


def test_a_list_as_people_type_it():
    result = load(b"\xef\xbb\xbfURL\r\nhttp://a.test/\r\n b.test \r\n\r\n# c.test\r\nask the editor\r\nHTTP://A.TEST")
    assert result.seeds == [Seed(A, False), Seed(B, True)]
    assert [str(row) for row in result.bad_rows] == ['s.txt line 6: "ask the editor" is not a URL: it has spaces']
    assert result.notes == ["s.txt line 1: skipped the header", "s.txt: dropped 1 duplicate"]


@pytest.mark.parametrize(
    "line",
    [
        *("a.test", "A.Test.", "//a.test", "a.test:80", "a.test/#top", "http://a.test/,", "http://a.test/."),
        *('"a.test"', "'http://a.test/'", "<http://a.test/>", "<URL:http://a.test/>", "“a.test”", "(a.test)."),
        *("\xa0a.test\xa0", "\u200ba.\xadtest\u200d", "\ufeffa.test", "\u202aa.test\u202c", "\ta.test\t"),
        *("a.test # b.test", "a.test\t# note", "a.test front page", "http://a.test/ (see report.pdf)", "a.test, new"),
        *("- a.test", "12. a.test", "• a.test", "Library: a.test", "See http://a.test/ first", "[A](http://a.test/)"),
        *("http:/a.test", "http//a.test", "htp://a.test", "http:\\\\a.test", "http://http://a.test", "http:// a.test"),
        "http://a.test/ ann@b.test",
    ],
)
def test_spellings_of_one_seed(line):
    result = load(f"{line}\n{B}")
    assert found(result) == [A, B]
    assert result.bad_rows == []


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("blå.test/køb", "http://xn--bl-zia.test/k%C3%B8b"),
        ("пример.рф", "http://xn--e1afmkfd.xn--p1ai/"),
        ("news.co.za", "http://news.co.za/"),
        ("gov.md", "http://gov.md/"),
        ("127.0.0.1:8000", "http://127.0.0.1:8000/"),
        ("localhost:8000/a", "http://localhost:8000/a"),
        ("[::1]:8000", "http://[::1]:8000/"),
        ("::1", "http://[::1]/"),
        ("<https://[2001:DB8::1]>", "https://[2001:db8::1]/"),
        ("http://intranet", "http://intranet/"),
        ("http://https://a.test", "https://a.test/"),
        ("a.test/@ann", A + "@ann"),
        ("a.test/Map/55.6,12.5;z=3", A + "Map/55.6,12.5;z=3"),
        ("a.test/;jsessionid=1", A + ";jsessionid=1"),
        ("a.test/~ann/", A + "~ann/"),
        ("http://a.test/?u=http://b.test/,http://c.test/", A + "?u=http://b.test/,http://c.test/"),
        ("http://a.test/wiki/Mars_(planet)", A + "wiki/Mars_(planet)"),
        ("(http://a.test/wiki/Mars_(planet))", A + "wiki/Mars_(planet)"),
        ("http://a.test/wiki/Apple_Inc.", A + "wiki/Apple_Inc."),
        ("http://a.test/annual report - 2020.pdf (big)", A + "annual%20report%20-%202020.pdf"),
        ("http://a.test/my files/ old", A + "my%20files/"),
        ("http://a.test/?q=two words&page=2", A + "?q=two%20words&page=2"),
        ('"http://a.test/annual report"', A + "annual%20report"),
        ("<http://a.test/annual report>", A + "annual%20report"),
        ("http://a.test/news checked 1/2/2026", A + "news"),
        ("http://a.test/news (daily/weekly)", A + "news"),
        ("http://a.test/می\u200cرود", A + "%D9%85%DB%8C%E2%80%8C%D8%B1%D9%88%D8%AF"),
    ],
)
def test_urls_keep_their_meaning(line, url):
    result = load(line)
    assert found(result) == [url]
    assert result.bad_rows == []


@pytest.mark.parametrize("gap", [" ", ",", ", ", ";", " | ", "\t", '","'])
@pytest.mark.parametrize("pair", [(A, B), ("a.test", "b.test")])
def test_several_on_a_line(pair, gap):
    assert found(load(gap.join(pair))) == [A, B]
    assert found(load("c.test\nd.test\n" + gap.join(pair)))[2:] == [A, B]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((word, "no domain name") for word in ("URL", "note", "n/a")),
        *((number, "number") for number in ("3.14", "2026", "1.2.3")),
        *((name, "file name") for name in ("report.pdf", "photos.zip")),
        *((bad, "not valid") for bad in ("http://", "http://a..test", "a.test:99999", "http://www,a.test")),
        ("ann@a.test", "e-mail"),
        ("mailto:ann@a.test", "mailto:"),
        ("SFTP://a.test/", "sftp:"),
        ("Mr.Smith", "top-level domain"),
        ("perhaps a.test too", "spaces"),
        ("-http://a.test/private/ too", "Heritrix"),
        ("http://a.test/bl\ufffd", "lost"),
        pytest.param(A + "å" * 2000, "too long", id="long once escaped"),
    ],
)
def test_what_is_never_a_seed(line, cause):
    result = load(f"{B}\n{line}")
    [row] = result.bad_rows
    assert found(result) == [B]
    assert row.line == 2
    assert cause in row.cause


def test_nothing_like_a_seed_is_dropped_from_a_line_in_silence():
    result = load("a.test and perhaps b.test or sftp://c.test/")
    assert found(result) == [A]
    assert {row.text for row in result.bad_rows} == {"b.test", "sftp://c.test/"}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_and_line_ends(codec, end):
    result = load(end.join(["a.test/blå", "", "nothing", "b.test", ""]).encode(codec))
    assert found(result) == [A + "bl%C3%A5", B]
    assert [row.line for row in result.bad_rows] == [3]


def test_a_line_garbled_by_mixed_encodings_is_a_bad_row():
    result = load("a.test/blå\n".encode() + "b.test/blåbær\nb.test/rødgrød".encode("cp1252"))
    assert found(result) == [B + "bl%C3%A5b%C3%A6r", B + "r%C3%B8dgr%C3%B8d"]
    [row] = result.bad_rows
    assert "garbled" in row.cause
    assert result.notes == ["s.txt: is not UTF-8, so it was read as windows-1252"]


@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1250", "łódź.pl\na.test/żółw"),
        ("cp1251", "пример.рф\na.test/библиотека"),
        ("cp932", "a.test/国立国会図書館のページ"),
        ("cp874", "a.test/หอสมุดแห่งชาติ"),
    ],
)
def test_the_encodings_of_other_alphabets_are_guessed(codec, text):
    assert found(load(text.encode(codec))) == found(load(text))


@pytest.mark.parametrize("password", ["s3cret", "s3cret@x", "x/s3cret", "x,s3cret", "s3cret,x", "s3cret#", "x s3cret"])
@pytest.mark.parametrize("start", ["http://", "sftp://", ""])
def test_a_password_is_never_echoed(start, password):
    typed = f"{start}ann:{password}@a.test/"
    assert "s3cret" not in repr([load(typed), load(f"{B}\n{B}\n{typed}"), seeds.from_arguments([typed])])


def test_dropped_credentials_are_noted():
    assert load("http://ann:pw@a.test/").notes == [f"s.txt line 1: dropped the user name and password: {A}"]


def test_notes_of_one_kind_are_few():
    notes = load("".join(f"{n}.test front page\n" for n in range(500))).notes
    assert len(notes) == 11
    assert notes[-1] == "s.txt: ignored the words beside the URL: 490 more"


def test_each_argument_is_one_seed():
    good = ["localhost:8000", "wiki:81", "<a.test>", "a.test/x, y"]
    result = seeds.from_arguments([*good, "", "note", "seeds.csv", f"{A} {B}", "3.14"])
    assert found(result) == ["http://localhost:8000/", "http://wiki:81/", A, A + "x,%20y"]
    assert [row.line for row in result.bad_rows] == [5, 6, 7, 8, 9]
    assert "looks like a file name" in result.bad_rows[2].cause


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\n \n# nothing yet\n"])
def test_an_empty_list(data):
    assert load(data) == seeds.SeedList()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (random.Random(1).randbytes(2000), "binary"),
        (bytes(2000), "binary"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "damaged workbook"),
        ("a.test\nb.test".encode("utf-16-le"), "UTF-16 without a byte order mark"),
        (gzip.compress(b"a.test"), "compressed"),
        (b"{\\rtf1 a.test}", "rich text"),
        (b"<!DOCTYPE html>", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused(data, cause):
    with pytest.raises(InputError, match=rf"s\.txt is .*{cause}.*: .*save"):
        load(data)


def test_files(tmp_path):
    path = tmp_path / "named-wrongly.xlsx"
    with pytest.raises(InputError, match="does not exist"):
        seeds.from_file(path)
    with pytest.raises(InputError, match="is a folder"):
        seeds.from_file(tmp_path)
    path.write_text("a.test")
    assert found(seeds.from_file(path)) == [A]
    with path.open("ab") as file:
        file.truncate(seeds.MAX_BYTES + 1)
    with pytest.raises(InputError, match="larger than 200 MB"):
        seeds.from_file(path)


def test_too_many_lines():
    with pytest.raises(InputError, match="5,000,000 lines"):
        load(b"\n" * (sources.MAX_LINES + 1))


def test_importing_is_cheap():
    code = "import sys, harvester.seeds; sys.exit('xml.parsers.expat' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


FRAGMENTS = st.sampled_from(["http://", "a.test", "URL", "x.pdf", "sep=", "::", "www.", *"\n\n,;\t\"'/@:#<>[]() \x1b"])


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(FRAGMENTS | st.text(max_size=2), max_size=25).map("".join), st.sampled_from([None, "2", "URL"]))
def test_any_text_gives_resolved_seeds_and_printable_messages(text, column):
    results = [seeds.from_arguments([text])]
    try:
        results.append(seeds.from_bytes(text.encode(), "s\n.txt", column))
    except InputError as error:
        assert str(error).isprintable()  # noqa: PT017
    for result in results:
        assert all(url.startswith(urls.WEB_SCHEMES) and urls.resolve(url) == url for url in found(result))
        assert len(set(found(result))) == len(result.seeds)
        assert all(message.isprintable() for message in [*result.notes, *map(str, result.bad_rows)])


@settings(derandomize=True, deadline=None, max_examples=500)
@given(
    st.sampled_from(["", "http://", "https://"]),
    st.sampled_from(["a.test", "www.a-.dk", "1.2.com", "xn--a.test", "a.xn--p1ai", "a.zip", "http.dk", "a.nowhere"]),
    st.lists(st.sampled_from(["%2e", "%2E", *"///..?%aZ_~+=&"]), max_size=6).map("".join),
)
def test_the_short_cut_agrees_with_the_parser(scheme, host, path):
    for text in (scheme + host + path, f"{scheme}{host}/{path}"):
        if seed := addresses.ordinary(text):
            assert addresses.read(text) == [seed]


@pytest.mark.parametrize(
    "line",
    [
        *("FTP://F.test:21/pub/a%20b.txt", "ftp://f.test/pub/a b.txt", '"ftp://f.test/pub/a b.txt"'),
        *("ftp:/f.test/pub/a%20b.txt", "[Data](ftp://f.test/pub/a%20b.txt)", "ftp://ann:s3cret@f.test/pub/a%20b.txt"),
    ],
)
def test_spellings_of_an_ftp_seed(line):
    result = load(f"{line}\n{A},ftp://g.test\n-ftp://f.test/pub/old/")
    assert result.seeds == [Seed(url, False) for url in ("ftp://f.test/pub/a%20b.txt", A, "ftp://g.test/")]
    assert (result.bad_rows, result.prefixes) == ([], ["-http://(test,f,)/pub/old/"])
    assert "s3cret" not in repr(result)

"""Crawls of a real FTP server whose names are in legacy encodings."""

import ftplib
import unicodedata
from urllib.parse import quote, unquote_to_bytes

import pytest

from harvester.fetch.ftp_names import as_listed
from tests.support.web import Reply

# In Shift JIS 表 ends in a backslash, and ア and ヂ differ as A and a do. In Windows-1251 я is Telnet's escape.
TREES = {
    "latin-1": ["grøn eng/blå.txt", "grøn eng/blø.txt", "grøn eng/æ/ÿ", "été.txt"],
    "shift_jis": ["地図表/ア.txt", "地図表/ヂ.txt", "地図表/表/ソ", "目次.txt"],
    "cp1251": ["моя папка/имя.txt", "моя папка/ими.txt", "моя папка/я/яя", "карта.txt"],
}
LIST = {"lacks": ("MLSD", "MLST")}


def content(name):
    return b"\r\n\0\xff" + name.encode()


def files_of(crawl):
    """The content of each file, by the bytes of its URL's path."""
    found = (record for record in crawl.captures if record.url.startswith("ftp") and not record.url.endswith("/"))
    return {unquote_to_bytes(record.url.split("/", 3)[3]): record.block for record in found}


def raw(serve_ftp, names, **options):
    """A server that sends and takes these bytes as they are, as vsftpd does."""
    return serve_ftp({name.decode("latin-1"): data for name, data in names.items()}, encoding="latin-1", **options)


def tree(encoding, spelled_in=None):
    return {name.encode(spelled_in or encoding): content(name) for name in TREES[encoding]}


def legacy_server(serve_ftp, kind, encoding):
    if kind.startswith("raw"):
        return raw(serve_ftp, tree(encoding), **(LIST if kind == "raw, LIST" else {}))
    if kind.startswith("converting"):
        files = {name: content(name) for name in TREES[encoding]}
        return serve_ftp(files, encoding=encoding, **(LIST if kind == "converting, LIST" else {}))
    files = {name.decode(errors="surrogateescape"): data for name, data in tree(encoding).items()}
    return serve_ftp(files, unicode_errors="surrogateescape", **(LIST if kind == "claims UTF8, LIST" else {}))


@pytest.mark.parametrize("encoding", TREES)
@pytest.mark.parametrize(
    "kind", ["raw", "raw, LIST", "converting", "converting, LIST", "claims UTF8", "claims UTF8, LIST"]
)
def test_listed_names_keep_their_bytes(crawl, serve_ftp, kind, encoding):
    assert crawl(legacy_server(serve_ftp, kind, encoding).url).missing == {}
    assert files_of(crawl) == tree(encoding)


def test_bytes_that_look_like_white_space_are_kept(crawl, serve_ftp):
    crawl(raw(serve_ftp, files := {b"gr\xf8n \x85/\x82\xa0\xff": b"1"}, **LIST).url)
    assert files_of(crawl) == files


@pytest.mark.parametrize("encoding", TREES)
@pytest.mark.parametrize("kind", ["raw, LIST", "converting", "claims UTF8"])
def test_typed_seeds_and_a_pages_links_find_legacy_names(crawl, serve, serve_ftp, kind, encoding):
    ftp, (first, _, _, last) = legacy_server(serve_ftp, kind, encoding), TREES[encoding]
    page = Reply(f'<a href="{ftp.url}/{last}">a</a>'.encode(encoding), kind=f"text/html; charset={encoding}")
    assert crawl(serve({"/": page}).url, f"{ftp.url}/{first}").missing == {}
    assert files_of(crawl) == {name.encode(encoding): content(name) for name in (first, last)}
    assert "ftp:respelled" in crawl.logged(quote(last))[-1]


@pytest.mark.parametrize("kind", ["raw", "claims UTF8"])
def test_a_typed_folder_leads_to_all_that_is_in_it(crawl, serve_ftp, kind):
    ftp = legacy_server(serve_ftp, kind, "cp1251")
    assert crawl(f"{ftp.url}/моя папка").missing == {}
    assert files_of(crawl) == {name: data for name, data in tree("cp1251").items() if b"/" in name}


@pytest.mark.parametrize("encoding", TREES)
def test_old_links_find_names_that_have_become_utf_8(crawl, serve_ftp, encoding):
    ftp = serve_ftp(files := {unicodedata.normalize("NFD", name): content(name) for name in TREES[encoding]})
    assert crawl(*(f"{ftp.url}/{quote(name)}" for name in tree(encoding))).missing == {}
    assert files_of(crawl) == {name.encode(): data for name, data in files.items()}


def test_each_step_may_have_its_own_encoding_and_a_folder_is_listed_once(crawl, serve_ftp):
    ftp = raw(serve_ftp, files := {"grøn/".encode() + name: name for name in (b"bl\xe5", b"r\xf8d")})
    crawl(*(f"{ftp.url}/grøn/{name}" for name in ("blå", "rød", "grå")))
    assert files_of(crawl) == files
    assert crawl.logged("/gr%C3%A5")[1] == "404"
    assert len(ftp.sent("MLSD")) == 2


def test_robots_txt_holds_for_the_servers_own_spelling(crawl, serve_ftp):
    ftp = raw(serve_ftp, {b"robots.txt": b"User-agent: *\nDisallow: /bl%E5", b"bl\xe5": b"1"})
    assert crawl(f"{ftp.url}/blå").missing == {"robots.txt": 1}
    assert "/blå" not in ftp.sent("RETR")


def test_a_server_that_speaks_telnet_gets_its_escape_doubled(crawl, serve_ftp):
    def decode(_, line):
        return b"\xff".join(part.replace(b"\xff", b"") for part in line.split(b"\xff\xff")).decode("latin-1")

    ftp = raw(serve_ftp, files := tree("cp1251") | {b"a": b"1"}, decode=decode)
    crawl(ftp.url, f"{ftp.url}/a%FF")
    assert files_of(crawl) == files
    assert crawl.logged("/a%FF")[1] == "404"


def test_a_name_that_the_server_gives_to_no_one_is_missing_with_its_cause(crawl, serve_ftp):
    ftp = serve_ftp({b"bl\xe5".decode(errors="surrogateescape"): b"1"})
    assert crawl(ftp.url).missing == {"blocked-by-site": 1}
    assert "ftp:garbled-name" in crawl.logged("/bl%3F")[-1]
    with ftplib.FTP(encoding="latin-1") as client:
        client.connect("127.0.0.1", ftp.port)
        client.login()
        for spelling in ("bl?", "bl\xe5", "bl\xc3\xa5", "bl\xef\xbf\xbd"):
            with pytest.raises(ftplib.error_perm):
                client.retrbinary(f"RETR {spelling}", print)


def test_a_name_with_two_matches_or_its_own_is_left_as_it_is():
    name, windows, koi = (("а.txt").encode(encoding) for encoding in ("utf-8", "cp1251", "koi8-r"))
    assert as_listed(name, {windows}) == windows
    assert as_listed(name, {windows, koi}) == as_listed(name, {windows, name}) == name
    assert as_listed(windows, {koi}) == windows

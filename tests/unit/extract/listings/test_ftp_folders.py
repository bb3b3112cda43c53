from urllib.parse import unquote_to_bytes

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester import extract
from harvester.extract.listings import ftp_folders

FOLDER = "ftp://a.test/pub/old/"
UNIX = b"-rw-r--r--   1 ftp      ftp          1024 Mar  5  1993 "


def names_in(*chunks, **options):
    found = extract.extract(FOLDER, 200, [("content-type", "text/plain")], chunks, extract.Options(**options))
    assert all(link.url.startswith(FOLDER) and link.hop == "L" for link in found.links)
    return [link.url.removeprefix(FOLDER) for link in found.links] + found.notes


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("modify=19930305180900;type=file;size=3; a; b=c; d", "a%3B%20b=c%3B%20d"),
        ("Type=Dir;Perm=el; Old Maps", "Old%20Maps/"),
        ("type=OS.unix=slink:/pub/new;unique=1U2; latest", "latest"),
        ("type=cdir; /pub/old", None),
        ("type=pdir; /pub", None),
        ("-rw-r--r--   1 ftp  ftp   1024 Mar  5  1993 1 Jan 2 2001 x", "1%20Jan%202%202001%20x"),
        ("-rw-r--r--+  1 0    Domain Users 7 Mar 15 18:09 a -> b", "a%20-%3E%20b"),
        ("drwxr-sr-x   2 512 Mar 15 1993 no group", "no%20group/"),
        ("drwxr-xr-x   2 a b 4096 15 mars  18:09 cartes", "cartes/"),
        ("drwxr-xr-x   2 a b 4096  5. Mär 1993 Karten", "Karten/"),
        ("-rw-r--r--   1 a b 4096  3月 15 18:09 chizu", "chizu"),
        ("-rw-r--r--   1 a b 4096 1993-03-05 18:09 iso", "iso"),
        ("drwxr-xr-x   2 a b 4096 Mar  5  1993 ..", None),
        ("prw-r--r--   1 a b 0 Mar  5  1993 pipe", None),
        ("lrwxrwxrwx   1 a b 3 Mar  5  1993 latest -> ../new", "latest"),
        ("lrwxrwxrwx   1 a b 3 Mar  5  1993 prefix -> /pu", "prefix"),
        ("lrwxrwxrwx   1 a b 3 Mar  5  1993 here -> .", None),
        ("lrwxrwxrwx   1 a b 3 Mar  5  1993 top -> /pub/", None),
        ("03-05-93  06:09PM       <DIR>          Old Maps", "Old%20Maps/"),
        ("03-05-1993  18:09            1,024 2 maps (new).zip", "2%20maps%20(new).zip"),
    ],
)
def test_each_dialect_is_read(line, name):
    listing = f"total 8\r\n{line}\r\n".encode()
    assert names_in(listing) == ([name] if name else [])
    assert ftp_folders.is_understood(listing)


def test_any_other_line_is_a_name_in_the_folder():
    listing = b"<html>\nhttp://b.test/x\n../../up\n..\nlast"
    assert names_in(listing) == ["%3Chtml%3E", "x", "up", "last"]
    assert not ftp_folders.is_understood(listing)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary(min_size=1, max_size=20), st.sampled_from([UNIX, b"type=file; "]), st.integers(0, 80))
def test_a_name_keeps_its_bytes_wherever_the_listing_is_cut(raw, start, cut):
    name = raw.translate(None, b"/\r\n") + b"x"
    listing = start + name + b"\r\n"
    assert [*map(unquote_to_bytes, names_in(listing[:cut], listing[cut:]))] == [name]


def test_a_listing_past_the_limit_on_links_says_so():
    assert names_in(b"a\nb\nc\n", max_links=2) == ["a", "b", "links-cut:count"]


def test_a_page_for_readers_has_names_as_text():
    page = ftp_folders.as_page([UNIX + b'<i>"bl\xe5"\r\n'], FOLDER).decode()
    assert f'<a href="/pub/old/%3Ci%3E%22bl%E5%22">&lt;i&gt;&quot;blå&quot;</a>\t{UNIX.decode().strip()}' in page

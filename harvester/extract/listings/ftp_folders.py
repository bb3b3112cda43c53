"""Reads the listing of an FTP folder: that of MLSD, of LIST as Unix or Windows gives it, or the bare names of NLST."""

from __future__ import annotations

import html
import posixpath
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote_from_bytes, unquote_to_bytes

from harvester import urls
from harvester.extract.decoding.body import Body
from harvester.urls.hops import LINK

_MAX_LINE = 4096
# Browsers leave these as they are, so a page's link and a listing's give the same URL.
UNESCAPED = "!$&'()*+,=:@[]"
_DIALECTS = (
    re.compile(rb"(?=(?:[^ ;]*+;)*?type=(?P<kind>[^;]*+);)(?:[^ ;=]++=[^;]*+;)+ (?P<name>.+)", re.IGNORECASE),
    # The columns before the size vary, and the month may be in any language, before or after the day.
    re.compile(
        rb"(?P<kind>[-dlbcps])[-rwxsStTlL]{9}\S? .{0,200}?\d ++"
        rb"(?:(?:[^\d ]\S*+ ++\d\d?|\d\d?\S{0,3} ++[^\d ]\S*+|\d\d?[^\d ]++ ++\d\d?\S{0,3}) ++(?:\d\d?:\d\d| ?\d{4})"
        rb"|\d{4}-\d\d-\d\d \d\d:\d\d) (?P<name>.+)"
    ),
    re.compile(rb"[\d/-]{8,10} ++\d\d?:\d\d ?(?:[AP]M)? ++(?:<(?P<kind>DIR|JUNCTION)> ++|[\d,]++ )(?P<name>.+)"),
)
_TOTAL = re.compile(rb"total \d+")
_FOLDERS = (b"dir", b"d", b"junction")
_NOT_FETCHED = (b"cdir", b"pdir", b"b", b"c", b"p", b"s")  # These are the folder, its parent, devices, pipes, sockets.


def read(body: Body) -> None:
    for line in _lines(body.chunks()):
        body.collector.clock.tick()
        if href := _link(line, body.url):
            body.collector.take(href, LINK, "ftp")


def names(listing: Iterable[bytes]) -> Iterator[bytes]:
    links = (_link(line, "ftp://server/") for line in _lines(listing))
    return (unquote_to_bytes(href.split("/")[3]) for href in links if href)


def is_understood(start: bytes) -> bool:
    """Whether the first bytes of a listing are in a dialect that is known here. Those of an empty folder are."""
    lines = [*_lines([start])]
    return not lines or any(dialect.fullmatch(line) for line in lines for dialect in _DIALECTS)


def as_page(listing: Iterable[bytes], folder: str) -> bytes:
    """Return the listing as HTML in which each entry is a link, for a reader to browse."""
    title = html.escape(_readable(unquote_to_bytes(folder)))
    rows = [f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1><pre>']
    for line in _lines(listing):
        if href := _link(line, folder):
            name = _readable(unquote_to_bytes(href[href.rindex("/", 0, -1) + 1 :]))
            details = _readable(line).rpartition(name.rstrip("/"))[0].strip()
            path = urls.split(href).path  # ReplayWeb.page rewrites no link that begins with ftp://.
            rows.append(f'<a href="{html.escape(path)}">{html.escape(name)}</a>\t{html.escape(details)}')
    return "\n".join([*rows, "</pre>"]).encode()


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest[:_MAX_LINE] + chunk).split(b"\n")
        yield from filter(_is_entry, (line.removesuffix(b"\r") for line in whole))
    if _is_entry(rest):
        yield rest


def _is_entry(line: bytes) -> bool:
    return 0 < len(line) < _MAX_LINE and not _TOTAL.fullmatch(line)


def _link(line: bytes, folder: str) -> str | None:
    """A name of unknown kind gets no slash. If it is a folder's, its fetch ends in a redirect that adds one."""
    found = next(filter(None, (dialect.fullmatch(line) for dialect in _DIALECTS)), None)
    kind, name = ((found["kind"] or b"").lower(), found["name"]) if found else (b"", line)
    url = urls.split(folder)
    if kind == b"l":
        name, arrow, target = name.partition(b" -> ")
        if arrow and _leads_back(unquote_to_bytes(url.path), target):
            return None
    name = name.rstrip(b"/").rpartition(b"/")[2]  # Some servers give whole paths.
    if kind in _NOT_FETCHED or name in (b"", b".", b".."):
        return None
    return f"{url.origin}{url.path}{quote_from_bytes(name, UNESCAPED)}{'/' if kind in _FOLDERS else ''}"


def _leads_back(folder: bytes, target: bytes) -> bool:
    """Whether a symbolic link leads to its own folder or to one above it."""
    return folder.startswith(posixpath.normpath(posixpath.join(folder, target)).rstrip(b"/") + b"/")


def _readable(text: bytes) -> str:
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("windows-1252", "replace")

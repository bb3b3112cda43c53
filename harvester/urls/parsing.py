"""URLs as a browser parses them (the WHATWG URL Standard)."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

import ada_url
import webencodings

MAX_LENGTH = 8000
MAX_HOST = 254  # This is DNS's limit with a last dot. Hosts are keys in the database, which counts on it.
WEB_SCHEMES = ("http://", "https://")
FTP = "ftp://"
HARVESTED_SCHEMES = (*WEB_SCHEMES, FTP)

_PORTS = {"https": 443, "ftp": 21}
_PARTS = re.compile(r"([a-z][a-z0-9+.-]*)://(\[[^\]]*\]|[^/:?]*)(?::(\d+))?")
_CREDENTIALS = re.compile(r"^([a-z][a-z0-9+.-]*://)[^/?]*@")
_ROUTE = re.compile(r"[^#]*(#(?:!/|/|!(?!/)).+)")  # A bare #/ or #! is the front page, or a link that leads nowhere.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SURROGATES = re.compile("[\ud800-\udfff]")
_UTF8_QUERIES = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement"})


class Url(NamedTuple):
    """The parts of a URL that `resolve` returned."""

    href: str
    scheme: str
    host: str
    port: int
    origin: str  # The scheme, the host and any port but the default make what robots.txt calls a server.
    target: str  # The path and query are as they go into the request line.

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def without_route(self) -> str:
        return self.origin + self.target

    @property
    def route(self) -> str:
        """The fragment that `resolve_page` has kept, with its #, or else nothing."""
        return self.href[len(self.origin) + len(self.target) :]


def resolve(reference: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """Return the URL that a browser would request for `reference`, or None if it would refuse it.

    The fragment is dropped because it is never sent, and credentials so that they reach no log or archive.
    `encoding` is the WHATWG name of the page's encoding, in which browsers send a query.
    """
    if not reference.isascii():
        reference = _SURROGATES.sub("\ufffd", reference)
        if "?" in reference and encoding not in _UTF8_QUERIES:
            reference = _with_query_in(encoding, reference)
    try:
        href = ada_url.join_url(base, reference) if base else ada_url.URL(reference).href
    except ValueError:
        return None
    href = href.partition("#")[0]
    return _CREDENTIALS.sub(r"\1", href) if "@" in href else href


def resolve_page(reference: str) -> str | None:
    """Resolve an absolute URL, but keep a fragment by which a single-page application chooses its page."""
    href, route = resolve(reference), _ROUTE.fullmatch(reference.strip())
    if not (href and route and href.startswith(WEB_SCHEMES)):
        return href
    return href + ada_url.URL("http://a/" + _SURROGATES.sub("\ufffd", route[1])).hash


@functools.lru_cache(maxsize=512)  # A URL is taken apart again at each stage, and as the referrer of its links.
def split(href: str) -> Url:
    """Take apart a resolved URL of the form scheme://host/..."""
    found = _PARTS.match(href)
    if not found:
        raise ValueError(f"not a resolved URL with a host: {href!r}")
    scheme, host, port = found.groups()
    number = int(port) if port else _PORTS.get(scheme, 80)
    return Url(href, scheme, host, number, found[0], href[found.end() :].partition("#")[0])


def is_fetchable(href: str) -> bool:
    """Whether a resolved URL is a web URL within the limits on its length and that of its host."""
    return href.startswith(WEB_SCHEMES) and len(href) <= MAX_LENGTH and len(split(href).host) <= MAX_HOST


def is_ftp_folder(href: str) -> bool:
    return href.startswith(FTP) and href.partition("?")[0].endswith("/")


def _with_query_in(encoding: str, reference: str) -> str:
    encode = (webencodings.lookup(encoding) or webencodings.UTF8).codec_info.encode

    def escape(run: re.Match[str]) -> str:
        # A character that the encoding lacks goes as an escaped numeric reference.
        if len(run[0]) > 1 and encode(run[0], "ignore")[0] != encode(run[0], "replace")[0]:
            return "".join(_NOT_ASCII.sub(escape, character) for character in run[0])
        raw = encode(run[0], "ignore")[0]
        if not raw:
            return f"%26%23{ord(run[0])}%3B"
        return "".join(chr(byte) if 0x20 < byte < 0x7F and byte != 0x23 else f"%{byte:02X}" for byte in raw)

    path, mark, query = reference.partition("#")[0].partition("?")
    return path + mark + _NOT_ASCII.sub(escape, query)

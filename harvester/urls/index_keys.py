"""The SURT keys by which replay tools look a URL up in an index, such as org,example)/path?a=1&b=2.

pywb and ReplayWeb.page each have a spelling of their own. pywb's comes from a library under the AGPL, so it is
reproduced here, and a test compares the two.
"""

from __future__ import annotations

import contextlib
import functools
import re
from urllib.parse import quote_from_bytes, unquote_to_bytes

from harvester import lazy_re

_URL = lazy_re.compile(
    r"(?P<scheme>[^:/?#]*):?"
    r"(?://(?:[^/?#]*@)?(?P<host>\[[^]/?#]*\]|[^:/?#]*)(?::(?P<port>[0-9]{0,9}))?[^/?#]*)?"
    r"(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
)
# Most URLs have no port, query, escape, dot segment or session, and need only their case and last slash changed.
_PLAIN_URL = lazy_re.compile(r"https?://([a-z0-9][a-z0-9.-]*)((?:/[\w-][\w.-]*)*)/?", re.ASCII)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_WWW = lazy_re.compile(r"^www[0-9]*\.")
_BLANKS = " \t\n\r\v\f"
_IGNORED = lazy_re.compile(r"[\t\n\r]")
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F)))
_NEVER_ESCAPED = _PRINTABLE.replace("#", "").replace("%", "")
_NEEDS_ESCAPING = lazy_re.compile(r"[^!-~]|%")
# ASP.NET's session without cookies, in its newer and its older form.
_SESSION_FOLDERS = [
    lazy_re.compile(rf"(.*/)\({session}\)/([^?]+\.aspx.*)")
    for session in (r"(?:[a-z]\([0-9a-z]{24}\))+", "[0-9a-z]{24}")
]
# Each is removed once, at its last place and in this order. It need not begin at the start of a parameter.
_SESSION_PARAMETERS = [
    lazy_re.compile(rf"(.*){session}(?:&(.*))?")
    for session in (
        "jsessionid=[0-9a-z]{32}",
        "phpsessid=[0-9a-z]{32}",
        "sid=[0-9a-z]{32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


def pywb_key(url: str) -> str:
    """Return the key that pywb gives an absolute URL. OpenWayback's is meant to be the same."""
    if plain := _PLAIN_URL.fullmatch(url):
        return f"{_reversed(_plain_host(plain[1]))}){plain[2].lower() or '/'}"
    parts = _parts(_IGNORED.sub("", url.strip(_BLANKS)))
    host, path = _plain_host(parts["host"] or ""), _respelled(parts["path"])
    query = _plain_query(_respelled(parts["query"] or ""))
    if host:
        start, path = f"{_reversed(host)}{_port(parts)})", _without_dots(path)
    else:
        start = f"{parts['scheme']}:"
    if ".aspx" in path:
        path = _without_sessions(path, _SESSION_FOLDERS)
    if len(path) > 1:
        path = path.removesuffix("/")
    return f"{start}{path or '/'}?{query}" if query else start + path


def replayweb_key(url: str) -> str:
    """Return the key by which ReplayWeb.page finds a block of a WACZ's index. It simplifies far less than pywb."""
    if not url.startswith(("http:", "https:")):
        return url
    parts = _parts(quote_from_bytes(url.encode(errors="replace"), _PRINTABLE).lower())
    key = f"{_reversed(parts['host'] or '')}{_port(parts)}){parts['path'] or '/'}"
    return f"{key}?{'&'.join(sorted(parts['query'].split('&')))}" if parts["query"] else key


def _parts(url: str) -> re.Match[str]:
    parts = _URL.match(url)
    assert parts, "every part of the pattern is optional"
    return parts


@functools.lru_cache(maxsize=256)
def _reversed(host: str) -> str:
    """IPv4 addresses are reversed as names are."""
    return ",".join(reversed(_WWW.sub("", host).split(".")))


def _port(parts: re.Match[str]) -> str:
    port = int(parts["port"] or 0)
    return "" if port in (0, _DEFAULT_PORTS.get(parts["scheme"].lower())) else f":{port}"


@functools.lru_cache(maxsize=256)
def _plain_host(host: str) -> str:
    if not host.isascii():
        with contextlib.suppress(UnicodeError):
            host = host.encode("idna").decode()
    return _respelled(host.strip("[]")).replace("..", ".").strip(".")


def _respelled(text: str) -> str:
    """Undo percent-escapes to any depth, escape again only what must be, and use lower case throughout."""
    if not _NEEDS_ESCAPING.search(text):
        return text.lower()
    data = text.encode(errors="replace")
    while (plainer := unquote_to_bytes(data)) != data:
        data = plainer
    return quote_from_bytes(data, _NEVER_ESCAPED).lower()


def _without_dots(path: str) -> str:
    """Resolve `.` and `..`, and then merge slashes. Unlike in a browser, a `..` with no parent stays."""
    if path.startswith("/") and "/." not in path and "//" not in path:
        return path
    segments: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == ".." and segments:
            segments.pop()
        elif segment != ".":
            segments.append(segment)
    return re.sub("//+", "/", "/" + "/".join(segments))


def _plain_query(query: str) -> str:
    if "id" in query:  # The name of every session parameter has this, and most queries do not.
        query = _without_sessions(query, _SESSION_PARAMETERS)
    # Sorting by name and then by value puts page=2 before page2=1.
    return "&".join(sorted(query.split("&"), key=lambda parameter: parameter.split("=", 1)))


def _without_sessions(text: str, patterns: list[re.Pattern[str]]) -> str:
    for pattern in patterns:
        if found := pattern.fullmatch(text):
            text = found[1] + (found[2] or "")
    return text

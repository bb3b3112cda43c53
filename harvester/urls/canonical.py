"""The already-seen key of a URL. It decides what counts as the same URL, and never what is fetched."""

from __future__ import annotations

import hashlib
import re
import zlib
from collections.abc import Collection

from harvester import lazy_re
from harvester.urls.parsing import Url, split

_ESCAPE = lazy_re.compile(r"%([0-9A-Fa-f]{2})?")
_UNRESERVED = lazy_re.compile(r"[A-Za-z0-9_~-]")  # The dot is left out, or %2E could become a dot segment.
_WWW = lazy_re.compile(r"^(?:www\d*\.)+(?=[^.]+\.[^.])")
_SESSION_IN_PATH = lazy_re.compile(
    r";jsessionid=[^/;]*|/\((?:[a-z]\([0-9a-z]{24}\))+\)(?=/)|/\([0-9a-z]{24}\)(?=/)", re.I
)
_SESSION = lazy_re.compile(r"(?:jsessionid|phpsessid|aspsessionid[a-z]{8})=.*|(?:oscsid|zenid)=[0-9a-z]{32}", re.I)
# These may as well name a story or a talk at a conference. They stay in the key until the site has shown which.
DOUBTFUL_SESSION_ID = lazy_re.compile(r"(?P<name>sid|sessionid|session_id)=(?P<value>[0-9a-z]{32})", re.I)
_DOUBTFUL = "doubtful-session-ids"  # No template can name this rule.
_COLDFUSION = ("cfid=", "cftoken=")
_TRACKING = lazy_re.compile(r"(?:utm_[a-z]+|fbclid|gclid|msclkid|mc_cid|mc_eid)=", re.I)


def canonical(url: Url, rules: Collection[str]) -> str:
    place = url.origin[len(url.scheme) + 3 :]
    target = url.target
    if "escapes" in rules and "%" in target:
        target = _ESCAPE.sub(_plain_escape, target)
    path, mark, query = target.partition("?")
    if "session-ids" in rules and (";" in path or "(" in path):
        path = _SESSION_IN_PATH.sub("", path)
    if "slashes" in rules and "//" in path:
        path = re.sub("//+", "/", path)
    if "case" in rules:
        path, query = path.lower(), query.lower()
    if query:
        query = "&".join(_parameters(query.split("&"), rules))
    # A query that held only a session id leaves no question mark behind.
    if not query and ("empty-query" in rules or not target.endswith("?")):
        mark = ""
    # Front pages keep their www, as in Heritrix, since the names with and without it are often different sites.
    if "www" in rules and (path != "/" or mark):
        place = _WWW.sub("", place)
    scheme = "http" if "scheme" in rules and url.scheme == "https" else url.scheme
    return f"{scheme}://{place}{path}{mark}{query}{url.route if '#' in url.href else ''}"


def without_noise(url: Url, rules: Collection[str]) -> Url:
    """Strip what these rules strip and any possible session id, but leave the rest spelt as it was."""
    stripping = {"session-ids", "empty-query", "tracking"}.intersection(rules)
    return split(canonical(url, _with_doubtful(stripping)))


def sessionless(url: Url, rules: Collection[str]) -> str:
    """Return the canonical form for a site where a doubtful parameter has proved to be a session id."""
    return canonical(url, _with_doubtful(rules))


def seen_key(url: Url, rules: Collection[str]) -> bytes:
    return key_of(canonical(url, rules))


def key_of(text: str) -> bytes:
    """Return the 16-byte key of a URL.

    The URLs of one host share the first four bytes, and URLs that differ only at the end, as numbered pages do, the
    next three. So the URLs that are found together touch few pages of the index.
    """
    data = text.encode()
    host = data[: data.find(b"/", 8)]
    near = zlib.crc32(host) << 24 | zlib.crc32(data[:-2]) >> 8
    return near.to_bytes(7) + hashlib.blake2b(data, digest_size=9).digest()


def equivalent(url: Url) -> str:
    """Return a much looser form of the URL, which is safe to go by only together with an equal digest."""
    return _WWW.sub("", url.origin.partition("://")[2]) + url.path.rstrip("/")


def dedup_hashes(url: Url) -> tuple[int, int]:
    """Return the hash of the URL, and the hash that it shares with its equivalents."""
    return short_hash(url.href), short_hash(equivalent(url))


def short_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _with_doubtful(rules: Collection[str]) -> Collection[str]:
    return {*rules, _DOUBTFUL} if "session-ids" in rules else rules


def _plain_escape(found: re.Match[str]) -> str:
    if not found[1]:
        return "%25"
    character = chr(int(found[1], 16))
    return character if _UNRESERVED.match(character) else found[0].upper()


def _parameters(parameters: list[str], rules: Collection[str]) -> list[str]:
    if "session-ids" in rules:
        parameters = [parameter for parameter in parameters if not _SESSION.fullmatch(parameter)]
        if any(parameter[:8].lower() == "cftoken=" for parameter in parameters):
            parameters = [parameter for parameter in parameters if not parameter.lower().startswith(_COLDFUSION)]
    if _DOUBTFUL in rules:
        parameters = [parameter for parameter in parameters if not DOUBTFUL_SESSION_ID.fullmatch(parameter)]
    if "tracking" in rules:
        parameters = [parameter for parameter in parameters if not _TRACKING.match(parameter)]
    if "empty-query" in rules:
        parameters = [parameter for parameter in parameters if parameter]
    return sorted(parameters) if "query-order" in rules else parameters

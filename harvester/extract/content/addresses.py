"""Where a link or a picture leads, without the parts of its address that differ on every visit."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, unquote, urlencode

from harvester import lazy_re, urls

_SESSION_IN_PATH = lazy_re.compile(r";\w{0,9}sess\w{0,9}=[^/?]*|/\((?:[a-z]\(\w{24}\))+\)(?=/)", re.IGNORECASE)
_MIRROR = lazy_re.compile(r"^www\d*\.|^(img|images?|i|static|cdn|media|assets?)-?\d+(?=\.)")
_ROUTE = lazy_re.compile(r"#[/!].*")
# These parameters say nothing of what an address leads to, whatever their value.
_INCIDENTAL = lazy_re.compile(
    r"utm_.*|x-(?:amz|goog)-.*|.*(?:token|csrf|xsrf|nonce|sess(?:ion)?[_-]?(?:id|key)|clid|bust(?:er)?|signature)"
    r"|(?:csrf|xsrf|aspsessionid|_nc_|_g).*|_|cb|(?:no)?cache|rand(?:om)?|rnd|sig|expires|itok|cfid|chash|mc_[ce]id"
)
# These may be a version, but may also say which video, topic or search is meant.
_VERSION = lazy_re.compile(r"|_.*|[rstv]|ts|ver|version|rev|time|timestamp|hash|state|ref")
_SESSIONS = ("sid", "sess", "session")  # With a plain number or word, these name a story or a sitting.
_IDENTIFIER = lazy_re.compile(r".*(?:id|key|file|name|src|url|path)")
_NOW = lazy_re.compile(r"1[5-9]\d{8}(?:\d{3}|\.\d+)?|0\.\d{4,}")  # This is a Unix time, or a random fraction.
_HASH = lazy_re.compile(r"(?=\d*[a-f])[0-9a-f-]{6,}")
_SIGNATURE = lazy_re.compile(r"(?=\D*\d)[\w+/=:-]{12,}|[0-9A-Fa-f]{8}")
_FILE = lazy_re.compile(r"\.(?:avif|gif|ico|jpe?g|png|svg|webp|mp[34]|m4[av]|og[gv]|webm|pdf|css|js)$", re.IGNORECASE)
_FORM_TOKEN = lazy_re.compile(r"[0-9a-f]{32}=1")  # Joomla's token is a parameter's name.
# A build tool puts a checksum in a file's name. After a dash, that of a picture is likelier to say which one it is.
_CHECKSUM_IN_NAME = lazy_re.compile(
    r"(?<=\w)(?:\.(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{4,64}(?=\.(?:avif|gif|ico|jpe?g|png|svg|webp)$)"
    r"|[.-](?=\d{0,63}[a-z])(?=[a-z_]{0,63}\d)(?:[0-9a-f]{4,64}|\w{8})"
    r"(?=(?:\.min|\.chunk)?\.(?:css|m?js|woff2?|ttf)(?:\.map)?$))",
    re.IGNORECASE,
)


def lasting(reference: str, base: str, is_shown: bool = False) -> str:
    """A move to https, to www or to another mirror is no change. `is_shown` is for a picture, a frame or the like."""
    url = urls.resolve(_SESSION_IN_PATH.sub("", reference), base or None)
    if not (url and urls.is_fetchable(url)):
        return reference
    place, _, query = url.partition("://")[2].partition("?")
    query = lasting_query(place, query, is_shown)
    place = unquote(_MIRROR.sub(r"\1", without_checksum(place)), errors="backslashreplace").removesuffix("/")
    return f"{place}?{query}{route[0] if (route := _ROUTE.search(reference)) else ''}"


def without_checksum(place: str) -> str:
    """Make app.3f9a1c.js and app.8d7e02.js one file, whose bytes then tell whether it has changed."""
    return _CHECKSUM_IN_NAME.sub("", place)


def lasting_query(place: str, query: str, is_shown: bool = False) -> str:
    """Return, in order, those parameters of a query that say what is wanted from the place."""
    pairs = parse_qsl(query, keep_blank_values=True, errors="backslashreplace")
    is_file = _FILE.search(place) is not None
    is_named = is_file or (is_shown and any(name == "id" for name, _ in pairs))
    kept = sorted(
        (name, value)
        for name, value in pairs
        if not (is_shown and name == "t")
        and not _FORM_TOKEN.fullmatch(f"{name}={value}")
        and not _is_incidental(*((name.lower(), value) if value else ("", name)), is_file, is_named)
    )
    return urlencode(kept)


def _is_incidental(name: str, value: str, is_file: bool, is_named: bool) -> bool:
    """`is_named` says that the rest of the address tells which file is meant."""
    if _INCIDENTAL.fullmatch(name) or (name in _SESSIONS and not value.isdigit() and any(map(str.isdigit, value))):
        return True
    if _VERSION.fullmatch(name):
        return bool(is_named or _NOW.fullmatch(value) or _HASH.fullmatch(value))
    if _IDENTIFIER.fullmatch(name):
        return False
    return bool(_NOW.fullmatch(value) or (is_file and _SIGNATURE.fullmatch(value)))

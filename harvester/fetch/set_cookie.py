"""Reads a Set-Cookie header as browsers do: RFC 6265, with the revisions of its successor, 6265bis.

http.cookiejar follows older rules, and drops cookies that every browser keeps.
"""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import NamedTuple

from harvester import lazy_re, urls
from harvester.urls.domains import is_address, is_public_suffix, registered_domain

_MAX_PAIR = 4096
_MAX_ATTRIBUTE = 1024
_MAX_AGE = 400 * 24 * 3600
_BLANKS = " \t"  # Plain str.strip would also take 0x85 and 0xA0, which are parts of UTF-8 letters.
_CONTROLS = lazy_re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_SECONDS = lazy_re.compile(r"[+-]?[0-9]+")
_DATE_TOKEN = lazy_re.compile(r"[0-9:A-Za-z\x7f-\xff]+")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Each word of a date is the first of these parts that it fits and that has not been found yet.
_DATE_PARTS = {
    "time": re.compile(r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS), re.IGNORECASE),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


class Cookie(NamedTuple):
    """A stored cookie. Its name and value are the header's bytes, read as Latin-1."""

    host: str
    with_subdomains: bool
    path: str
    is_secure: bool
    expires: float | None
    name: str
    value: str


def parse(header: str, url: urls.Url, now: float) -> Cookie | None:
    """Return the cookie that this header sets in an answer from `url`, or None if a browser would refuse it."""
    pair, *rest = header.split(";")
    name, equals, value = (part.strip(_BLANKS) for part in pair.partition("="))
    if not equals:
        name, value = "", name
    if _CONTROLS.search(header) or not 0 < len(name) + len(value) <= _MAX_PAIR:
        return None
    # A nameless cookie is sent as its value alone, so this one would pass for another.
    if not name and ("=" in value or value.lower().startswith(("__secure-", "__host-"))):
        return None
    attributes = _attributes(rest)
    domain = _domain(attributes.get("domain", ""), url.host)
    if domain is None:
        return None
    path = attributes.get("path", "")
    cookie = Cookie(
        host=domain or url.host,
        with_subdomains=bool(domain),
        path=path if path.startswith("/") else url.path.rpartition("/")[0] or "/",
        is_secure="secure" in attributes,
        expires=_expiry(attributes, now),
        name=name,
        value=value,
    )
    if cookie.is_secure and not is_trustworthy(url):
        return None
    return cookie if _keeps_its_prefix(cookie, path) else None


def is_trustworthy(url: urls.Url) -> bool:
    """Whether Secure cookies may be set by this URL and sent to it. Loopback needs no TLS to be private."""
    host = url.host
    is_loopback = host == "[::1]" or (host.startswith("127.") and is_address(host))
    return url.scheme == "https" or is_loopback or host == "localhost" or host.endswith(".localhost")


def parse_date(text: str) -> float | None:
    """Read a cookie date by section 5.1.1 of the RFC. Its parts may come in any order, and the zone is always UTC."""
    found: dict[str, re.Match[str]] = {}
    for token in _DATE_TOKEN.findall(text):
        for part, pattern in _DATE_PARTS.items():
            if part not in found and (match := pattern.match(token)):
                found[part] = match
                break
    if len(found) < len(_DATE_PARTS):
        return None
    year, month, day = int(found["year"][0]), _MONTHS.index(found["month"][0].lower()) + 1, int(found["day"][0])
    if year < 100:
        year += 2000 if year < 70 else 1900
    hour, minute, second = map(int, found["time"].groups())
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None


def _attributes(parts: list[str]) -> dict[str, str]:
    """Return the attributes by lower-case name. Of several with one name, the last counts."""
    attributes = {}
    for part in parts:
        name, _, value = part.partition("=")
        if len(value := value.strip(_BLANKS)) <= _MAX_ATTRIBUTE:
            attributes[name.strip(_BLANKS).lower()] = value
    return attributes


def _domain(stated: str, host: str) -> str | None:
    """Return the cookie's domain: empty for a host-only cookie, and None if the host may not name that domain."""
    if not stated:
        return ""
    domain = stated.removeprefix(".")
    domain = domain.lower() if domain.isascii() else _in_punycode(domain)
    # An address, a name without a dot and a public suffix have no subdomains to share with.
    site = registered_domain(host)
    if is_address(host) or is_public_suffix(host):
        return "" if domain == host else None
    is_own_site = is_within(domain.removesuffix("."), site)
    return domain if is_own_site and is_within(host, domain) else None


def _in_punycode(domain: str) -> str:
    """Return the domain in Punycode, or "" if its bytes are not a host name in UTF-8."""
    href = urls.resolve(f"http://{domain.encode('latin-1', 'replace').decode(errors='replace')}/")
    return urls.split(href).host if href else ""


def is_within(host: str, domain: str) -> bool:
    return host == domain or host.endswith(f".{domain}")


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    """A Max-Age that is no whole number is passed over, as is a date that cannot be read."""
    max_age = attributes.get("max-age", "")
    if _SECONDS.fullmatch(max_age):
        return now + max(min(int(max_age), _MAX_AGE), 0)
    expires = parse_date(attributes.get("expires", ""))
    return None if expires is None else min(expires, now + _MAX_AGE)


def _keeps_its_prefix(cookie: Cookie, stated_path: str) -> bool:
    """Whether the cookie was set as a __Host- or __Secure- prefix of its name promises."""
    name = cookie.name.lower()
    if name.startswith("__host-"):
        return cookie.is_secure and not cookie.with_subdomains and stated_path == "/"
    return cookie.is_secure or not name.startswith("__secure-")

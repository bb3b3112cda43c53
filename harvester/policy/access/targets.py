"""The URLs that an address stands for, in a look-up or in an access rule."""

from __future__ import annotations

import functools
import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import quote, unquote

from harvester import urls
from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.urls.canonical import canonical
from harvester.urls.index_keys import pywb_key
from harvester_db.model.access import Match

KeyRange = tuple[str, str]  # A range includes its first key, but not its second.

_LAST = "\x7f"  # Keys are printable ASCII.
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_NOISE = ("session-ids", "doubtful-session-ids", "tracking", "empty-query")
# The letter before is taken too, since the escapes may be its accent.
_BEYOND_ASCII = re.compile(r"(?:(?<!%)(?<!%.)[a-z])?(?:%[89a-f][0-9a-f])+", re.IGNORECASE)
_FOLDER_PAGE = re.compile(r"^([^?]*/)(?:index|default)\.(?:s?html?|php|aspx?)(?=\?|$)", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    """A URL, a prefix or a domain. Like pywb, it disregards the scheme, www, case, escapes and a query's order."""

    address: str  # The address is a resolved URL or a domain's name.
    match: Match

    @classmethod
    def read(cls, typed: str, match: Match) -> Target:
        """Read what someone typed, with or without a scheme. As in a CDX query, a* is a prefix and *.a a domain."""
        text = typed.strip()
        scheme = found[0] if (found := _SCHEME.match(text)) else ""
        text = text.removeprefix(scheme)
        if text.startswith("*."):
            text, match = text[2:], Match.DOMAIN
        elif text.endswith("*") and match != Match.URL:
            text = text[:-1]
        href = urls.resolve((scheme or "http://") + text)
        host = urls.split(href).host if href and href.startswith(urls.HARVESTED_SCHEMES) else ""
        if not href or not host.strip(".") or "*" in host or len(host) > urls.MAX_HOST or len(href) > urls.MAX_LENGTH:
            raise InputError(f"{one_line(typed, 100)!r} is not a web address, such as example.org/news/")
        if match == Match.DOMAIN and urls.split(href).target not in ("/", "/*"):
            raise InputError(f"{one_line(typed, 100)!r} is more than a domain; give a name such as example.org")
        return cls(host if match == Match.DOMAIN else href, match)

    @functools.cached_property
    def key(self) -> str:
        return pywb_key(f"http://{self.address}/" if self.match == Match.DOMAIN else self.address)

    @property
    def host(self) -> str:
        return host_of(self.key)

    @functools.cached_property
    def ranges(self) -> list[KeyRange]:
        """The target's index keys, in order."""
        if self.match == Match.DOMAIN:
            return [_beginning(self.key.removesuffix(")/") + mark) for mark in "),:"]
        if self.match == Match.URL:
            return [_only(self.key)]
        # A key has lost its last slash, but the folder /news/ must not reach /newsletter.
        if self.address.endswith("/") and "?" not in self.address:
            return at_or_below(self.key)
        return [_beginning(self.key)]

    @functools.cached_property
    def rule_ranges(self) -> list[KeyRange]:
        """The `ranges`, and those that the address has in the spelling of plain keys."""
        return sorted({*self.ranges, *Target(_folded(self.address), self.match).ranges})

    @property
    def widened(self) -> Target:
        """A wider target, whose keys include the usual other spellings that `covers` knows."""
        if self.match == Match.DOMAIN:
            return self
        page = self.address.partition("#")[0].partition("?")[0].partition(";")[0]
        return Target(_FOLDER_PAGE.sub(r"\1", page), Match.PREFIX)

    def has_key(self, key: str) -> bool:
        return any(first <= key < beyond for first, beyond in self.ranges)

    def covers(self, url: str) -> bool:
        """Tell whether a rule on this target hides the URL, which may also differ by what names no other page."""
        key, plain = keys_of(url)
        if any(first <= form < beyond for first, beyond in self.rule_ranges for form in (key, plain)):
            return True
        if self.ends_in_query and self._begins_query_of(plain):
            return True
        return self.match != Match.DOMAIN and plain == keys_of(self.address)[1]

    @functools.cached_property
    def ends_in_query(self) -> bool:
        """A key's parameters are sorted, so not every URL that begins with such a prefix lies in its `ranges`."""
        return self.match == Match.PREFIX and "?" in self.address and "?" in self._plain_key

    @functools.cached_property
    def _plain_key(self) -> str:
        return keys_of(self.address)[1]

    def _begins_query_of(self, plain_key: str) -> bool:
        """Tell whether a key has the prefix's page and parameters, of which the last that was typed may go on."""
        (page, _, query), (own_page, _, own_query) = plain_key.partition("?"), self._plain_key.partition("?")
        if page != own_page:
            return False
        found, typed = query.split("&"), self.address.partition("?")[2].rpartition("&")[2]
        last = pywb_key(f"http://host/?{typed}").partition("?")[2]
        wanted = own_query.split("&")
        return all(
            pair in found or (pair == last and any(given.startswith(pair) for given in found)) for pair in wanted
        )


def host_of(key: str) -> str:
    """Return what rules are filed under: a key's host without its port, or the start of an IPv6 address."""
    return key.partition(")")[0].partition(":")[0]


def host_and_parents(host: str) -> list[str]:
    labels = host.split(",")
    return [",".join(labels[:count]) for count in range(1, len(labels) + 1)]


def at_or_below(key: str) -> list[KeyRange]:
    return [_beginning(key)] if key.endswith("/") else [_only(key), _beginning(f"{key}/"), _beginning(f"{key}?")]


def at_or_above(key: str) -> list[str]:
    """Return the keys that this one is `at_or_below`, the nearest first."""
    ends = {end for found in re.finditer(r"[/?]", key) for end in (found.start(), found.end())}
    starts = (key[:end] for end in sorted(ends | {len(key)}, reverse=True))
    return [start for start in starts if any(first <= key < beyond for first, beyond in at_or_below(start))]


@functools.lru_cache(maxsize=256)
def keys_of(url: str) -> tuple[str, str]:
    """Return a URL's key, and the one that it has when `_folded`, without session ids, tracking and index.html."""
    href = urls.resolve(url)
    if not (href and href.startswith(urls.HARVESTED_SCHEMES)):
        return pywb_key(url), pywb_key(url)
    return pywb_key(url), pywb_key(_FOLDER_PAGE.sub(r"\1", _folded(canonical(urls.split(href), _NOISE))))


def _folded(href: str) -> str:
    """Spell the letters beyond ASCII one way: composed, in lower case and in UTF-8. Old sites use Latin-1."""

    def letters(escapes: re.Match[str]) -> str:
        try:
            text = unquote(escapes[0], errors="strict")
        except UnicodeDecodeError:
            text = unquote(escapes[0], "latin-1")
        return quote(unicodedata.normalize("NFC", text).lower())

    return _BEYOND_ASCII.sub(letters, href)


def _only(key: str) -> KeyRange:
    return key, f"{key} "


def _beginning(start: str) -> KeyRange:
    return start, start + _LAST

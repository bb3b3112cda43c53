"""Judges whether one typed address is a seed.

A URL parser takes any word for a host and 3.14 for an IP address, so without a scheme there must be more to go on.
"""

from __future__ import annotations

import functools
import re

from publicsuffixlist import PublicSuffixList

from harvester import lazy_re, urls
from harvester.patterns import many
from harvester.seeds.results import ParsedItem, Remark, RowFault, Seed
from harvester.urls import domains

FILE_EXTENSION = lazy_re.compile(
    r"\.(?:pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|txt|[ct]sv|[sx]?html?|php|aspx?|jsp|xml|json|toml|epub"
    r"|jpe?g|png|gif|svg|tiff?|webp|mp[34]|wav|mov|avi|zip|gz|tar|warc|exe)$",
    re.IGNORECASE,
)
# These are real top-level domains, and also file extensions.
_DOUBTFUL_ENDINGS = (".md", ".py", ".sh", ".ps", ".ai", ".rs", ".so", ".cc", ".java")
_PRIVATE_ENDINGS = frozenset(
    {"test", "example", "invalid", "localhost", "localdomain", "local", "internal", "intranet", "lan", "home", "corp"}
)
_WEB_SCHEME = lazy_re.compile(
    r"(?:h?t{1,3}p{1,2}(?P<secure>s?)(?::[/\\]*(?!\d+(?:/|$))|;?//+))+",  # The scheme may be misspelt, or pasted twice.
    re.IGNORECASE,
)
_FTP_SCHEME = lazy_re.compile(r"ftp:[/\\]+", re.IGNORECASE)
_OTHER_SCHEME = lazy_re.compile(r"[a-z][a-z0-9+-]*(?=:/)|(?:mailto|tel|javascript|data|urn|doi|news|about)(?=:)", re.I)
_AUTHORITY = lazy_re.compile(r"(?:(?P<user>[^/?#]*)@)?(?P<name>\[[^\]]*\]|[^/?#:]*)(?P<port>:\d+)?")
_BARE_IPV6 = re.compile(r"(?=.*::|(?:.*?:){7})[0-9a-f:]{3,39}", re.IGNORECASE)
_HOST = lazy_re.compile(r"\[.*\]|(?:(?!-)[a-z0-9_-]{1,63}(?:\.|$))+")
# A URL parser would leave these as they are: they have no punycode, no dot segment, and nothing to escape or trim.
_LABEL = r"(?!xn--)[a-z0-9][a-z0-9-]{0,62}+\."
_PATH = many(r"/(?!\.|%2[eE])[\w.%=&~+?-]*+")
_ORDINARY = lazy_re.compile(rf"(https?://)?{_LABEL}{many(_LABEL)}([a-z]{{2,24}}+)({_PATH})(?<![.?])", re.ASCII)
# An accented Latin letter in UTF-8 looks like this (mojibake) once it has been read as windows-1252.
_GARBLED = lazy_re.compile("[ÂÃ][\xa1-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]")
LOOKS_LIKE_FILE = "it looks like a file name"
_RETYPE = "type them again and save as UTF-8"
_ADD_SCHEME = "put http:// before it if it is a host"


def ordinary(text: str) -> Seed | None:
    """Return what `read` would, for the common spelling that needs no parsing. This makes long lists quick."""
    found = _ORDINARY.fullmatch(text) if len(text) < urls.MAX_LENGTH // 2 else None
    if not found:
        return None
    scheme, ending, path = found.groups()
    if found.start(3) > urls.MAX_HOST:  # The host ends there, and may be too long.
        return None
    url = text if path else text + "/"
    if scheme:
        return Seed(url, scheme_guessed=False)
    return Seed("http://" + url, scheme_guessed=True) if _is_only_a_domain(ending) else None


def read(address: str, *, deliberate: bool = False) -> list[ParsedItem]:
    """Return a Seed followed by any remarks, or one RowFault.

    A `deliberate` address was typed as a seed and no more.
    """
    if len(address) > urls.MAX_LENGTH:
        return [_too_long(address)]
    if "\ufffd" in address:
        return [RowFault(address, f"has characters that were lost in saving: {_RETYPE}")]
    if _GARBLED.search(address):
        return [RowFault(address, f"has garbled letters, as when encodings are mixed: {_RETYPE}")]
    if scheme := _WEB_SCHEME.match(address):
        prefix, rest = "https://" if scheme["secure"] else "http://", address[scheme.end() :]
    elif scheme := _FTP_SCHEME.match(address):
        prefix, rest = urls.FTP, address[scheme.end() :]
    elif other := _OTHER_SCHEME.match(address):
        return [
            RowFault(address, f"is not a web URL: {other[0].lower()}: is not harvested, only http:, https: and ftp:")
        ]
    elif len(address) < 40 and _BARE_IPV6.fullmatch(address):
        prefix, rest = "http://", f"[{address}]"
    else:
        prefix, rest = "http://", address.removeprefix("//")
    authority = _AUTHORITY.match(rest)
    assert authority  # Every part of the pattern is optional.
    url = urls.resolve_page(prefix + rest) if authority["name"] else None
    host = urls.split(url).host if url else ""
    if not url or not _HOST.fullmatch(host):
        cause = "its host or port is not valid" if scheme or "." in rest else "it has no host name"
        return [RowFault(address, f"is not a URL: {'it has spaces' if ' ' in authority[0] else cause}")]
    if not scheme and (doubt := _doubt(authority, host.removesuffix("."), deliberate)):
        return [RowFault(address, f"is not a URL: {doubt}")]
    if len(url) > urls.MAX_LENGTH:
        return [_too_long(address)]
    if len(host) > urls.MAX_HOST:
        return [RowFault(address, "is not a URL: its host is longer than a domain name can be")]
    items: list[ParsedItem] = [Seed(url, scheme_guessed=not scheme)]
    if scheme and scheme[0].lower() != prefix:
        items.append(Remark("repaired the scheme", url))
    if authority["user"]:
        items.append(Remark("dropped the user name and password", url))
    return items


def is_doubtful(seed: Seed) -> bool:
    """Tell whether, among other columns, this seed could as well be a file name or a version number."""
    if not seed.scheme_guessed:
        return False
    name = seed.url.removeprefix("http://").removesuffix("/")
    return domains.is_address(name) or (name.endswith(_DOUBTFUL_ENDINGS) and not name.startswith("www."))


def _too_long(address: str) -> RowFault:
    return RowFault(address, f"is too long: the limit is {urls.MAX_LENGTH:,} characters")


def _doubt(typed: re.Match[str], host: str, deliberate: bool) -> str | None:
    """Return the reason, if any, why text with no scheme should not be taken for a URL."""
    rest = typed.string[typed.end() :]
    if typed["user"] is not None and (":" not in typed["user"] or "," in typed["user"]):
        return "it is an e-mail address"
    if domains.is_address(host):
        return None if host.startswith("[") or host == typed["name"] else "it is a number"
    if "." not in host:
        if host == "localhost" or (deliberate and (typed["port"] or rest == "/")):
            return None
        return f"it has no domain name; {_ADD_SCHEME}"
    if not (rest or typed["port"] or host.startswith("www.")) and FILE_EXTENSION.search(host):
        return LOOKS_LIKE_FILE if deliberate else f"{LOOKS_LIKE_FILE}; {_ADD_SCHEME}"
    ending = host.rpartition(".")[2]
    if deliberate or typed["port"] or is_top_level_domain(ending):
        return None
    return f".{ending} is not a known top-level domain; {_ADD_SCHEME}"


@functools.lru_cache(maxsize=2048)
def _is_only_a_domain(ending: str) -> bool:
    return not FILE_EXTENSION.match(f".{ending}") and is_top_level_domain(ending)


@functools.lru_cache(maxsize=2048)
def is_top_level_domain(label: str) -> bool:
    # The Public Suffix List has some, such as .za, only through the names below them.
    return label in _PRIVATE_ENDINGS or _listed_suffixes().publicsuffix(f"co.{label}") is not None


@functools.cache
def _listed_suffixes() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)

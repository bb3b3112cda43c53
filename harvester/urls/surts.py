"""SURT prefixes: URLs with the host's labels turned round, so that a prefix can mean a domain and all below it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from harvester.urls import parsing
from harvester.urls.domains import is_address, registered_domain

_START = "http://("


def surt(url: parsing.Url) -> str:
    """Turn https://www.example.org/A into http://(org,example,www,)/a. Neither the scheme nor case matters."""
    host = url.host if is_address(url.host) else _reversed(url.host)
    return f"{_START}{host}{url.origin.partition(url.host + ':')[2] and f':{url.port}'}){url.target.lower()}"


def prefix(text: str) -> str:
    """Make a SURT prefix from a literal prefix, a URL (up to its last slash) or a name (with its subdomains)."""
    if literal := re.fullmatch(r"(?:(?:https?|ftp)://)?\((\S*)", text.strip(), re.IGNORECASE):
        return _START + literal[1].lower()
    place = re.sub(r"^(?:https?|ftp)://", "", text.strip(), flags=re.IGNORECASE)
    href = None if re.search(r"\s|^[^/]*\*|://", place.partition("?")[0]) else parsing.resolve(f"http://{place}")
    if not href:
        raise ValueError(f"{text[:100]!r} is not a SURT prefix, a URL or a domain name")
    url = parsing.split(href)
    whole = surt(url._replace(target=url.path))
    is_bare = "/" not in place and not is_address(url.host) and ":" not in place
    return whole.partition(")")[0] if is_bare else whole[: whole.rindex("/") + 1]


def widened(prefix: str, kind: str) -> str:
    """Widen a prefix to its host, subdomains or registered domain. Any other kind of scope leaves it as it is."""
    place = prefix.partition(")")[0]
    if kind == "domain":
        host = ".".join(reversed(place.removeprefix(_START).partition(",:")[0].strip(",").split(",")))
        return prefix if is_address(host) else _START + _reversed(registered_domain(host))
    return {"host": f"{place})", "subdomains": place.removesuffix("www,")}.get(kind, prefix)


class Prefixes:
    """A set of SURT prefixes, in which a look-up costs the same however many there are."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._prefixes = frozenset(prefixes)
        self._lengths = sorted(set(map(len, self._prefixes)))

    def of(self, url: parsing.Url) -> Iterator[str]:
        """Yield the prefixes that the URL begins with."""
        if self._prefixes:
            whole = surt(url)
            yield from (whole[:size] for size in self._lengths if size <= len(whole) and whole[:size] in self._prefixes)

    def first(self, url: parsing.Url) -> str | None:
        return next(self.of(url), None) if self._prefixes else None


def _reversed(host: str) -> str:
    return "".join(f"{label}," for label in reversed(host.removesuffix(".").split(".")))

"""What a job's seeds bring into scope. A look-up costs the same however many seeds there are."""

from __future__ import annotations

import re

from harvester.template.model import ScopeKind
from harvester.urls import Url, resolve, split
from harvester.urls.domains import host_and_parents, is_address, registered_domain

_WWW = re.compile(r"^www\d*\.")


class SeedScope:
    """The hosts, folders or pages that the seeds stand for under one kind of scope."""

    def __init__(self, kind: ScopeKind) -> None:
        self._kind = kind
        self._trees: set[str] = set()  # Each of these hosts includes its subdomains.
        self._prefixes: set[str] = set()  # A prefix is a URL without its scheme, and ends in a slash.
        self._pages: set[str] = set()

    def add(self, seed: Url) -> None:
        self._pages.add(_schemeless(seed))
        host, domain = seed.host.removesuffix("."), registered_domain(seed.host)
        if self._kind == "domain":
            self._trees.add(domain)
        elif self._kind == "site":
            self._trees.add(domain if _WWW.sub("", host) == domain else host)
        elif self._kind == "subdomains":
            self._trees.add(host if host == domain else host.removeprefix("www."))
        elif self._kind == "host":
            self._prefixes.add(_authority(seed) + "/")
        elif self._kind != "page":
            authority, path = self._spelt(seed)
            self._prefixes.add(authority + path[: path.rfind("/") + 1])

    def is_seed(self, url: Url) -> bool:
        return _schemeless(url) in self._pages

    def __contains__(self, url: Url) -> bool:
        if self._trees:
            return url.host in self._trees or not self._trees.isdisjoint(host_and_parents(url.host))
        if self._prefixes:
            prefix, path = self._spelt(url)
            for segment in path.split("/")[:-1]:
                prefix += f"{segment}/"
                if prefix in self._prefixes:
                    return True
        return self.is_seed(url)

    def _spelt(self, url: Url) -> tuple[str, str]:
        authority = _WWW.sub("", _authority(url)) if self._kind == "surt-www" else _authority(url)
        return authority, url.path.lower() if self._kind.startswith("surt") else url.path


class SeedScopes:
    """The same seeds as each kind of scope sees them. A view is made when it is first asked for."""

    def __init__(self) -> None:
        self._seeds: list[str] = []
        self._by_kind: dict[ScopeKind, SeedScope] = {}
        self._depths: dict[str, int] = {}
        self._measured = 0

    def add(self, seed: Url) -> None:
        self._seeds.append(seed.href)
        for seed_scope in self._by_kind.values():
            seed_scope.add(seed)

    def of_kind(self, kind: ScopeKind) -> SeedScope:
        if kind not in self._by_kind:
            self._by_kind[kind] = seed_scope = SeedScope(kind)
            for href in self._seeds:
                seed_scope.add(split(href))
        return self._by_kind[kind]

    def start_depth(self, url: Url, by_domain: bool) -> int | None:
        """Return how many folders deep the highest seed on the URL's server lies, or None for an external server."""
        for seed in map(split, self._seeds[self._measured :]):
            for server in (seed.host, f".{registered_domain(seed.host)}"):
                self._depths[server] = min(folder_depth(seed), self._depths.get(server, folder_depth(seed)))
        self._measured = len(self._seeds)
        return self._depths.get(f".{registered_domain(url.host)}" if by_domain else url.host)


def folder_depth(url: Url) -> int:
    return url.path.count("/") - 1


def other_spellings(seed: Url) -> list[str]:
    """Return what to try, in order, when a seed that was typed without a scheme does not answer as http://."""
    authority = _authority(seed)
    spellings = [f"https://{authority}"]
    if "." in seed.host and not is_address(seed.host) and not _WWW.match(seed.host):
        spellings += [f"http://www.{authority}", f"https://www.{authority}"]
    return [href + seed.route for spelling in spellings if (href := resolve(spelling + seed.target))]


def _authority(url: Url) -> str:
    return url.origin[len(url.scheme) + 3 :]


def _schemeless(url: Url) -> str:
    return url.href[len(url.scheme) + 3 :]

"""Which URLs are sent a template's secret headers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from harvester import urls
from harvester.policy.scope.seed_scope import SeedScope
from harvester.template import headers
from harvester.template.model import ScopeKind, Template
from harvester.urls import Url
from harvester.urls.domains import registered_domain
from harvester.urls.surts import Prefixes

WITH_SUBDOMAINS = ("subdomains", "site", "domain")  # They run from the narrowest to the widest.


class OwnSites:
    """The hosts of the seeds, with or without www, and the hosts below them if the scope takes those in.

    A port other than the usual ones is a site apart, as it is for a login.
    """

    def __init__(self, kind: ScopeKind, seeds: Iterable[Url] = ()) -> None:
        self._kind = kind
        self._hosts: set[tuple[str, int | None]] = set()
        self._scopes_by_port: dict[int | None, SeedScope] = {}
        for seed in seeds:
            self.add(seed)

    def add(self, seed: Url) -> None:
        port = _unusual_port(seed)
        self._hosts.add((seed.host.removeprefix("www."), port))
        if self._kind in WITH_SUBDOMAINS:
            self._scopes_by_port.setdefault(port, SeedScope(self._kind)).add(seed)

    def __contains__(self, url: Url) -> bool:
        port = _unusual_port(url)
        return (url.host.removeprefix("www."), port) in self._hosts or url in self._scopes_by_port.get(port, ())


class SecretHeaders:
    """Decides which secret headers a URL gets. The template must hold their real values, and not placeholders."""

    def __init__(self, template: Template) -> None:
        self._of_job = _secret(template.http.headers)
        self._of_sites = {
            number: (values, Prefixes(filter(names_a_site, site.prefixes)))
            for number, site in enumerate(template.sites)
            if (values := _secret(site.set.get("http", {}).get("headers", {})))
        }
        self.are_set = bool(self._of_job or self._of_sites)
        self._unread: list[str] = []  # Seeds wait here, since most jobs render no page.
        kind = template.scope.kind
        self._own_sites, self._without_tls, self._of_pages = OwnSites(kind), OwnSites(kind), OwnSites(kind)

    def add_seed(self, href: str, is_given: bool) -> None:
        """Note a seed. One that is not `is_given` is a redirect's target, which a server chose, and gets no secret."""
        self._unread.append(href)
        if self.are_set and is_given:
            self._own_sites.add(seed := urls.split(href))
            if seed.scheme == "http":
                self._without_tls.add(seed)

    def may_go_from_a_page(self, url: Url) -> bool:
        """Whether to send an Authorization header that a script has set. It is the site's own, so it follows a move."""
        while self._unread:
            self._of_pages.add(urls.split(self._unread.pop()))
        return url in self._of_pages

    def for_url(self, url: Url, sites: Iterable[int]) -> dict[str, str]:
        """Return the URL's secret headers. `sites` are the indexes of the template's sites that it is in."""
        is_own = url in self._own_sites
        if is_own and url.scheme == "http" and url not in self._without_tls:
            return {}
        found = dict(self._of_job) if is_own else {}
        for values, prefixes in (self._of_sites[number] for number in sites if number in self._of_sites):
            if is_own or prefixes.first(url):
                found |= values
        return {name: value for name, value in found.items() if value}


def names_a_site(prefix: str) -> bool:
    """Whether all that a SURT prefix matches has one owner. That is not so for `dk`, or for half a name."""
    place = prefix.partition("(")[2]
    if ")" in place:
        return True
    host = ".".join(reversed(place.partition(":")[0].rstrip(",").split(",")))
    return place.partition(":")[0].endswith(",") and registered_domain(f"x.{host}") == registered_domain(host)


def follow_the_seeds(template: Template) -> bool:
    """Whether the template has a secret header that goes to whichever sites it is given as seeds."""
    loose = (site for site in template.sites if site.patterns or not all(map(names_a_site, site.prefixes)))
    return any(_secret(template.http.headers).values()) or any(headers.secret_values(site.set) for site in loose)


def _unusual_port(url: Url) -> int | None:
    return None if url.port in (80, 443) else url.port


def _secret(given: Mapping[str, object]) -> dict[str, str]:
    """Return the secret ones, with names in title case and values as bytes held in Latin-1 text."""
    return {
        name.title(): str(value).encode().decode("latin-1")
        for name, value in given.items()
        if not headers.is_harmless(name)
    }

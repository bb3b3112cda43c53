"""What is taken out again of what the scope's rules accept. Seeds, and where they redirect to, always pass."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from harvester import lazy_re
from harvester.policy.scope.seed_scope import SeedScopes, folder_depth
from harvester.template.model import ResourceType, ScopeSettings
from harvester.urls import Url
from harvester.urls import hops as hop
from harvester.urls.domains import registered_domain
from harvester.urls.patterns import Patterns
from harvester_db.model import DistinctLimit

_ENDING = lazy_re.compile(
    r"\.(?:(?P<image>avif|bmp|gif|ico|jpe?g|jpe|pcx|png|svg|tiff?|webp|xbm|xpm)|(?P<stylesheet>css)|(?P<script>m?js)"
    r"|(?P<applet>class|jar))$",
    re.IGNORECASE,
)
_BY_CONTEXT: dict[str, ResourceType] = {
    **dict.fromkeys(("img", "image", "input", "body", "table", "td", "css", "style"), "image"),
    "link": "stylesheet",
    "script": "script",
    "applet": "applet",
}


def is_of_type(types: Collection[str], url: Url, hops: str, context: str) -> bool:
    """Whether the URL is of one of the types, going by its extension or else by the element that embeds it."""
    if ending := _ENDING.search(url.path):
        return ending.lastgroup in types
    element, _, attribute = context.partition("/@")
    kind = "image" if attribute in ("srcset", "style", "poster", "background") else _BY_CONTEXT.get(element)
    return hops.endswith(hop.EMBED) and (kind or _BY_CONTEXT.get(element.partition("/")[0])) in types


class Filters:
    """Refuses junk, skipped types, queries and URLs that lie too deep, after the scope's rules have accepted them."""

    def __init__(self, settings: ScopeSettings, seed_scopes: SeedScopes, builtin_junk: Iterable[str]) -> None:
        self._settings, self._seed_scopes = settings, seed_scopes
        self._junk = Patterns((settings.junk or builtin_junk) if settings.junk_filter else ())
        self._by_domain = settings.servers_by == "domain"
        self._has_depths = settings.max_folder_depth is not None or settings.max_external_depth is not None
        self.are_set = bool(self._has_depths or settings.junk_filter or settings.skip_types or settings.skip_queries)
        self.has_distinct_limits = (
            settings.max_external_servers is not None or settings.max_external_folders is not None
        )

    def refusal(self, url: Url, hops: str, context: str) -> str | None:
        settings = self._settings
        if not hop.length(hops):
            return None
        if junk := self._junk.first_match(url.href):
            return f"junk: {junk}"
        if settings.skip_types and is_of_type(settings.skip_types, url, hops, context):
            return "skipped-type"
        if not _is_followed(hops):
            return None
        if settings.skip_queries and "?" in url.target:
            return "query"
        if self._has_depths:
            start = self._seed_scopes.start_depth(url, self._by_domain)
            most = settings.max_external_depth if start is None else settings.max_folder_depth
            if most is not None and folder_depth(url) - (start or 0) > most:
                return "too-deep"
        return None

    def distinct_limits(self, url: Url, hops: str, home: str) -> tuple[DistinctLimit, ...]:
        """Return the caps on external servers and folders that the URL counts against. The database counts them."""
        settings, found = self._settings, []
        if not _is_followed(hops):
            return ()
        if (most := settings.max_external_servers) is not None and self._is_external(url):
            server = registered_domain(url.host) if self._by_domain else url.host
            found.append(DistinctLimit("external-servers", server, most, home))
        if (most := settings.max_external_folders) is not None and url not in self._seed_scopes.of_kind("path"):
            folder = url.path[: url.path.rfind("/")][:1000]
            found.append(DistinctLimit("external-folders", url.host + folder, most, home))
        return tuple(found)

    def _is_external(self, url: Url) -> bool:
        return self._seed_scopes.start_depth(url, self._by_domain) is None


def _is_followed(hops: str) -> bool:
    """Whether the URL was reached by a link or a guess. Embeds and redirects are exempt from limits on wandering."""
    return hops.endswith((hop.LINK, hop.GUESS))

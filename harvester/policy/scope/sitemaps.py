"""Which sitemaps are worth a request, and how much of what they list comes with a page."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Final

from harvester import urls
from harvester.policy.scope.scope import Scope
from harvester.policy.traps import chains
from harvester.template.model import ScopeSettings
from harvester.urls import hops as hop

NOTE: Final = "list:sitemap"


def named_by_robots(references: Iterable[str], origin: str) -> list[hop.Link]:
    resolved = (urls.resolve(reference, f"{origin}/") for reference in references)
    return [hop.Link(url, hop.SITEMAP, "robots.txt") for url in resolved if url and url.startswith(urls.WEB_SCHEMES)]


def is_harvested(url: urls.Url, hops: str, scope: Scope, settings: ScopeSettings) -> bool:
    """Whether this URL shows that the job wants more of its server: it is a page, and a sitemap could lead to it."""
    if hop.last_hop(hops) not in ("", hop.LINK):
        return False
    if settings.kind == "page" and not (settings.include or settings.prefixes):
        return False
    return scope.refusal(url, hops + hop.SITEMAP + hop.LINK) is None


def is_within_reach(hops: str, settings: ScopeSettings) -> bool:
    """Whether the pages of a sitemap could be fetched, if that is named by an index with this path."""
    limits = [rule.limit for rule in settings.rules if rule.condition == "too-many-hops"]
    hop_path = hops + hop.SITEMAP + hop.LINK
    too_far = [chains.is_too_far(hop_path, settings.max_hops if limit is None else limit) for limit in limits]
    return not too_far or not all(too_far)


def as_judged(link: hop.Link, hops: str, sitemap: str, scope: Scope) -> hop.Link:
    """An image may come from anywhere if its page is wanted. Otherwise it is a link like any other."""
    if link.page and scope.refusal(urls.split(link.page), hops + hop.LINK, sitemap):
        return link._replace(hop=hop.LINK)
    return link

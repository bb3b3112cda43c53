"""A route, such as /#/about, is a page of its own. The server sees none of it, and sends what it sends for /."""

from __future__ import annotations

from harvester.engine.state.crawl_url import CrawlUrl
from harvester.urls import hops


def link_to_document(uri: CrawlUrl) -> None:
    """Replay asks for a route's URL without the route, so that is captured too. A redirect takes the route along."""
    if not (route := uri.url.route):
        return
    links = [link._replace(url=link.url + route) if link.hop == hops.REDIRECT else link for link in uri.result.links]
    uri.result.links = [*links, hops.Link(uri.url.without_route, hops.EMBED, "route")]

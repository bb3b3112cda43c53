"""Steps that ask for /favicon.ico, as a browser does for a page that names no icon."""

from __future__ import annotations

from harvester.engine.state.crawl_url import CrawlUrl
from harvester.urls import WEB_SCHEMES, hops

_PATH = "/favicon.ico"
# Under a tighter quota, an icon that may not exist would take the place of a page that does.
_SPARE_OBJECTS, _SPARE_BYTES = 100, 1_000_000


def offer_favicon(uri: CrawlUrl) -> None:
    """Add the icon to what a seed has found. It is a guess, so a job lacks nothing if the site has none."""
    pending, result = uri.pending, uri.result
    if hops.length(pending.hops) or not (result.exchange and uri.found.lacks_icon) or result.recalls:
        return
    if not (uri.template.extract.scripts and uri.template.extract.favicon) or not uri.url.href.startswith(WEB_SCHEMES):
        return
    if uri.crawler.quota_tracker.has_room(uri, len(result.links) + _SPARE_OBJECTS, _SPARE_BYTES):
        icon = hops.Link(uri.url.origin + _PATH, hops.GUESS, "favicon")
        result.candidates += uri.crawler.context.link_judge.of_links(pending, uri.queue.name, [icon])


def disregard_absent_favicon(uri: CrawlUrl) -> None:
    """Many sites have none, so its 404 says nothing of the server's health and must not cost a probe."""
    if uri.content.status == 404 and uri.url.target == _PATH:
        uri.result.answer, uri.result.is_doubtful = None, False

"""Sitemaps, feeds and repositories: where to begin one, and whether to go on with it."""

from __future__ import annotations

from harvester import extract
from harvester.crawl import dedup, repositories
from harvester.crawl.brief import Brief
from harvester.crawl.lanes import Item
from harvester.crawl.station import Station
from harvester.fetch.exchange import Exchange
from harvester.fetch.wire import Response
from harvester.rules import hops, oai, sitemaps, urls
from harvester.rules.hops import Link
from harvester_db.rows import Trail

MAX_WAITS = 20  # for one page of a repository's list
MAX_SAME, MAX_EMPTY = 3, 100  # pages in a row

_REMEMBERED = 10_000
_CUT_SHORT = "links-cut:error"  # By this note, the job counts the rest of a list among what it lacks.


class Lists:
    def __init__(self, station: Station, brief: Brief) -> None:
        self._station, self._brief = station, brief
        # By the URL of a next page: the checksum of the one before it, and how many in a row have had that.
        self._before: dict[str, tuple[int, int]] = {}

    def narrowed(self, item: Item) -> Item:
        """The item, or in place of a repository's whole list the part that is new."""
        if not self._is_whole_list(item) or self._brief.template.dedup.match == "off":
            return item
        return item._replace(url=urls.split(repositories.first_page(self._station, item.template, item.url.href)))

    def must_wait(self, item: Item, response: Response) -> bool:
        """In OAI-PMH a 503 is no error, but the way to pace a harvester. Giving up would lose the rest of the list."""
        if response.status not in (429, 503) or not response.header("retry-after"):
            return False
        return item.template.extract.oai and oai.is_list(item.url.href) and item.pending.tries < MAX_WAITS

    def review(self, item: Item, exchange: Exchange, found: extract.Found) -> list[Link]:
        """The links that are worth following. Adds to the notes."""
        if sitemaps.NOTE in found.notes:
            return self._of_sitemap(item, found)
        if not (listing := found.listing):
            return found.links
        if self._is_whole_list(item) and oai.NOTE in found.notes:
            answered = min(listing.answered or exchange.began, exchange.began)
            found.notes.append(repositories.first_page_note(answered, item.template))
        if "resumptionToken" in item.url.target and any(note.startswith(oai.ERROR) for note in found.notes):
            found.notes.append(_CUT_SHORT)
        following = next((link.url for link in found.links if link.hop == hops.NEXT), None)
        if following and (why := self._end_of(item, found.links, listing, following)):
            found.notes.append(f"list-ended:{why}")
            return [link for link in found.links if link.hop != hops.NEXT]
        return found.links

    def _is_whole_list(self, item: Item) -> bool:
        return item.template.extract.oai and oai.is_whole_list(item.pending.url)

    def _of_sitemap(self, item: Item, found: extract.Found) -> list[Link]:
        route, scope = item.pending.hops, self._brief.discovery.scope_of(item.template)
        links = [sitemaps.as_judged(link, route, item.url.href, scope) for link in found.links]
        if sitemaps.is_within_reach(route, item.template.scope) or all(link.hop != hops.SITEMAP for link in links):
            return links
        found.notes.append("list-ended:hops")
        return [link for link in links if link.hop != hops.SITEMAP]

    def _end_of(self, item: Item, links: list[Link], listing: extract.Listing, following: str) -> str | None:
        """No limit on hops ends a list, so one that goes round and round must be caught here."""
        pending = item.pending
        is_embed = pending.hops.rstrip(hops.REDIRECT).endswith((hops.EMBED, hops.GUESS))
        if is_embed and item.url not in self._brief.discovery.scope.territory:
            return "embedded"  # a widget needs one page of another site's feed
        redirects = Trail(pending.trail).urls
        checksum, times = self._before.pop(redirects[0] if redirects else pending.url, (0, 0))
        times = times + 1 if checksum == listing.checksum else 1
        if times >= (MAX_SAME if listing.entries else MAX_EMPTY):
            return "repeats"
        if len(self._before) >= _REMEMBERED:
            del self._before[next(iter(self._before))]
        self._before[following] = (listing.checksum, times)
        last = listing.last_page
        modified = next((link.modified for link in links if link.url == last and link.modified), None)
        as_link = pending._replace(hops=hops.LINK, modified=modified)
        if last and dedup.is_old_news(self._station, item.template.dedup, urls.split(last), as_link):
            return "archived"
        return None

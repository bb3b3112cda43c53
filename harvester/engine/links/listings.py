"""Sitemaps, feeds and repositories: where to begin one, and whether to go on with it."""

from __future__ import annotations

from harvester import extract, urls
from harvester.engine.dedup import duplicates
from harvester.engine.links import repositories
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.policy.recrawl import oai
from harvester.policy.scope import sitemaps
from harvester.urls import hops
from harvester_db.model import Trail

MAX_WAITS = 20  # One page of a repository's list may make us wait this many times.
MAX_SAME, MAX_EMPTY = 3, 100  # A list ends after this many identical, or empty, pages in a row.

_REMEMBERED = 10_000
_CUT_SHORT = "links-cut:error"  # By this note, the job counts the rest of a list among what it lacks.


def ask_only_for_news(uri: CrawlUrl) -> None:
    """In place of a repository's whole list, ask for the part that is new since the last harvest."""
    if _is_whole_list(uri) and uri.crawler.context.template.dedup.match != "off":
        uri.fetch_instead(urls.split(repositories.first_page(uri.crawler.env, uri.template, uri.url.href)))


def put_off_if_asked_to_wait(uri: CrawlUrl) -> Result | None:
    """In OAI-PMH a 503 is no error, but the way to pace a harvester. Giving up would lose the rest of the list."""
    response = uri.exchange.response
    if response.status not in (429, 503) or not response.header("retry-after"):
        return None
    must_wait = uri.template.extract.oai and oai.is_list(uri.url.href) and uri.pending.tries < MAX_WAITS
    return uri.put_off("asked to wait", spends_try=True) if must_wait else None


def end_endless_lists(uri: CrawlUrl) -> None:
    """Drop the link to a list's next part where following it would bring nothing, and say why in the notes."""
    found, result = uri.found, uri.result
    if sitemaps.NOTE in found.notes:
        result.links = links_of_sitemap(uri)
        return
    if not (listing := found.listing):
        return
    if _is_whole_list(uri) and oai.NOTE in found.notes:
        answered = min(listing.answered or uri.exchange.began, uri.exchange.began)
        result.notes.append(repositories.first_page_note(answered, uri.template))
    if "resumptionToken" in uri.url.target and any(note.startswith(oai.ERROR) for note in found.notes):
        result.notes.append(_CUT_SHORT)
    following = next((link.url for link in found.links if link.hop == hops.NEXT), None)
    if following and (why := _why_it_ends(uri, listing, following)):
        result.notes.append(f"list-ended:{why}")
        result.links = [link for link in found.links if link.hop != hops.NEXT]


class Listings:
    """Counts how many pages of a list in a row have had the same entries."""

    def __init__(self) -> None:
        # This holds, by the URL of a next page, the checksum of the page before it and how many have had that.
        self._before: dict[str, tuple[int, int]] = {}

    def count(self, href: str, checksum: int, following: str) -> int:
        last_checksum, times = self._before.pop(href, (0, 0))
        times = times + 1 if last_checksum == checksum else 1
        if len(self._before) >= _REMEMBERED:
            del self._before[next(iter(self._before))]
        self._before[following] = (checksum, times)
        return times


def _is_whole_list(uri: CrawlUrl) -> bool:
    return uri.template.extract.oai and oai.is_whole_list(uri.pending.url)


def links_of_sitemap(uri: CrawlUrl) -> list[hops.Link]:
    hop_path, scope = uri.pending.hops, uri.crawler.context.link_judge.scope_of(uri.template)
    links = [sitemaps.as_judged(link, hop_path, uri.url.href, scope) for link in uri.turn.paced(uri.found.links)]
    if sitemaps.is_within_reach(hop_path, uri.template.scope) or all(link.hop != hops.SITEMAP for link in links):
        return links
    uri.result.notes.append("list-ended:hops")
    return [link for link in links if link.hop != hops.SITEMAP]


def _why_it_ends(uri: CrawlUrl, listing: extract.Listing, following: str) -> str | None:
    """No limit on hops ends a list, so one that goes round and round must be caught here."""
    crawler, pending = uri.crawler, uri.pending
    is_embed = hops.last_hop(pending.hops) in (hops.EMBED, hops.GUESS)
    if is_embed and uri.url not in crawler.context.link_judge.scope.seed_scope:
        return "embedded"  # A widget needs only one page of another site's feed.
    redirects = Trail(pending.trail).urls
    times = crawler.lists.count(redirects[0] if redirects else pending.url, listing.checksum, following)
    if times >= (MAX_SAME if listing.entries else MAX_EMPTY):
        return "repeats"
    last = listing.last_page
    modified = next((link.modified for link in uri.found.links if link.url == last and link.modified), None)
    as_link = pending._replace(hops=hops.LINK, modified=modified)
    if last and duplicates.is_already_archived(crawler.env, uri.template.dedup, urls.split(last), as_link):
        return "archived"
    return None

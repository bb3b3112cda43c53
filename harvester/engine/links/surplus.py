"""Setting aside the links that a queue has no use for yet, unjudged, and queueing them when it has.

Links get their rows in the order in which they were found, so a queue's order is as if all had got one at once.
"""

from __future__ import annotations

import itertools
import logging
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from harvester import urls
from harvester.archive.reader import read_response
from harvester.engine.links import candidates, listings
from harvester.engine.network import responses
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.engine.state.turns import MANY_LINKS
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.errors import StorageError
from harvester.policy.limits import quotas, surplus
from harvester.policy.ordering.selection import URGENT
from harvester.policy.scope import sitemaps
from harvester.policy.traps import chains
from harvester.template.model import Template
from harvester.urls import hops
from harvester.urls.canonical import key_of
from harvester.urls.hops import Link
from harvester_db.core import bulk
from harvester_db.crawl import surplus as stored
from harvester_db.model import RANK, Candidate, PendingUrl, Surplus, UrlOutcome, UrlState, counted_status

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

log = logging.getLogger(__name__)

_MOST_LINKS_REQUEUED = 5000
_SAMPLE = 20
_MOST_OVERTAKEN = 50_000


def set_aside(uri: CrawlUrl) -> None:
    """Take the surplus out of the links that are to be judged. A page's embeds and redirects are never part of it."""
    queue, result, link_judge = uri.queue, uri.result, uri.crawler.context.link_judge
    room = _most_listed(uri.crawler, queue, uri.template)
    # Under other policies, new links may well go before the URLs that the queue has.
    room -= queue.expected_length if link_judge.selection.is_breadth_first else 0
    if len(result.links) <= min(room, MANY_LINKS) and queue.first_surplus is None and not _may_flood_others(uri):
        return
    is_sitemap = sitemaps.NOTE in result.notes
    kinds = (hops.LINK, hops.SITEMAP, hops.EMBED) if is_sitemap else (hops.LINK,)
    groups = defaultdict[tuple[int, str], list[Link]](list)
    found, links = _known_first(uri) if is_sitemap and queue.surplus_priority is not None else result.links, []
    for link, place in uri.turn.paced(link_judge.places(uri.pending, queue.name, found, kinds)):
        links.append(link)
        # A policy that keeps scores needs a row for each link, since any page may move it to the front.
        if place and not link_judge.selection.is_scored:
            groups[place].append(link)
    aside: list[Link] = []
    for (priority, name), group in sorted(groups.items()):
        if name == queue.name:
            is_behind_surplus = queue.first_surplus is not None and queue.first_surplus <= priority
            kept = 0 if is_behind_surplus else int(min(max(room, 0), len(group)))
            rest, room = group[kept:], room - kept
            if rest and is_sitemap:
                # These have rows already, which the sitemap moves forward.
                listed = uri.crawler.env.run_query(stored.queued_behind, queue.id, priority, _MOST_OVERTAKEN)
                rest = [link for link in rest if link.url not in listed]
        else:
            # Only the shift that holds another queue knows how many links it can use.
            rest = group if len(group) > surplus.MARGIN else []
        if rest := _wanted(uri, rest):
            result.surplus += _parts(uri, name, priority, rest)
            aside += rest
            if name == queue.name:
                queue.surplus_on_its_way.setdefault(uri.pending.id, priority)
    taken = set(map(id, aside))
    uri.unjudged = [link for link in links if id(link) not in taken]
    # Otherwise the next step waits, and a page that relied on this one could be committed before it.
    if len(uri.unjudged) <= MANY_LINKS:
        link_judge.note_surplus(uri.pending, aside)


def links_wanted(crawler: Crawler, queue: WorkQueue, loaded: Sequence[WorkItem], has_run_short: bool) -> float:
    """Return how many links to take from the queue's surplus now. `loaded` has the URLs that go before them."""
    if queue.surplus_priority is None or queue.is_refilling or queue.stopping.is_set():
        return 0
    room = _most_listed(crawler, queue, loaded[0].template) - queue.expected_length if loaded else 0
    if has_run_short or room > surplus.MARGIN / 2:
        return min(max(room, surplus.MARGIN / 2), _MOST_LINKS_REQUEUED)
    return 0


def refill(crawler: Crawler, queue: WorkQueue, wanted: float) -> None:
    """Judge the next parts of a queue's surplus. The commit that stores their links also deletes the parts."""
    turn = crawler.new_turn()
    try:
        turn.take()
        pages = []
        for part in crawler.env.run_query(stored.first, queue.id, wanted):
            source = PendingUrl(
                part.page_id, queue.id, part.page, part.via, part.seed_id, part.hops, hops.cost(part.hops), 0, 0, None
            )
            uri = CrawlUrl(crawler, queue, crawler.sites.item_of(queue, source, urls.split(part.page)))
            uri.turn = turn
            pages.append((part, uri))
        results, found_again = [], dict[int, bytes | None]()
        for part, uri in pages:
            if part.links is None and part.id not in found_again:
                found_again |= _find_again(uri, part)
            if packed := part.links or found_again[part.id]:
                _judge(uri, part, surplus.unpack(packed))
            results.append(uri.result)
        for result in results:
            crawler.buffer.add(result)
        crawler.buffer.wait_for_commit()
    finally:
        turn.end()


def keep_only_links_if_captured(uri: CrawlUrl) -> Result | None:
    """Archive nothing of a page that was fetched again for its links, if this job has its capture already."""
    pending, env = uri.pending, uri.crawler.env
    if pending.via != pending.url or pending.trail or not env.run_query(stored.has_captured_parent, pending.id):
        return None
    uri.crawler.buffer.probes.append((uri.url.host, uri.exchange.began))  # The site's owner saw a request.
    if (status := counted_status(uri.exchange.response.status, uri.result.notes)) >= 400:
        reason = f"the rest of its links are out of reach: status {status}"
        return Result(pending, UrlOutcome(pending, UrlState.FAILED, reason, status, pending.tries + 1))
    result = uri.passed_over(UrlState.EARLIER, "fetched again for its links")
    result.candidates, result.surplus, result.seeds = uri.result.candidates, uri.result.surplus, uri.result.seeds
    return result


def _most_listed(crawler: Crawler, queue: WorkQueue, template: Template) -> float:
    quota = quotas.of_queue(template.quota, queue.name)
    return surplus.most_listed(quota, queue.usage, crawler.context.template.limits, crawler.leased.job)


def _known_first(uri: CrawlUrl) -> list[Link]:
    """Put first the entries of a sitemap that pages have linked to, as they would be if those links had got rows."""
    places: dict[int, float] = {surplus.fingerprint(link.url): math.inf for link in uri.result.links}
    parts = uri.crawler.env.run_query(stored.fingerprints, uri.queue.id)
    for place, waiting in enumerate(
        uri.turn.paced(itertools.chain.from_iterable(map(surplus.unpack_fingerprints, parts)))
    ):
        if places.get(waiting, 0) > place:
            places[waiting] = place
    return sorted(uri.result.links, key=lambda link: places[surplus.fingerprint(link.url)])


def _may_flood_others(uri: CrawlUrl) -> bool:
    links, origin = uri.result.links, f"{uri.url.origin}/"
    return len(links) > surplus.MARGIN and sum(not link.url.startswith(origin) for link in links) > surplus.MARGIN


def _wanted(uri: CrawlUrl, links: list[Link]) -> list[Link]:
    """Leave out refused links, which must not count as over a quota. If a sample agrees, it speaks for the rest."""
    link_judge, is_nofollow = uri.crawler.context.link_judge, candidates.NOFOLLOW_NOTE in uri.result.notes

    def is_accepted(link: Link) -> bool:
        judged = link_judge.of_links(uri.pending, uri.queue.name, [link], is_nofollow, remember=False)
        return any(not found.refusal for found in judged)

    # Links at even steps could all fall on the same place in a list that repeats itself.
    sample = random.Random(0).sample(links, min(len(links), _SAMPLE))
    verdicts = set(map(is_accepted, sample))
    if len(verdicts) > 1:
        return [link for link in uri.turn.paced(links) if is_accepted(link)]
    return links if True in verdicts else []


def _parts(uri: CrawlUrl, queue: str, priority: int, links: Sequence[Link]) -> list[Surplus]:
    page, parts = uri.pending, []
    for some in bulk.chunks(links, surplus.PART):
        part = Surplus(
            queue=queue,
            priority=priority,
            page_id=page.id,
            seed_id=page.seed_id,
            page=uri.url.href,
            via=page.via,
            hops=page.hops,
            amount=len(some),
            fingerprints=surplus.pack_fingerprints(some),
            links=surplus.pack(some),
        )
        parts.append(part)
        uri.turn.processor_time()
    return parts


def _judge(uri: CrawlUrl, part: Surplus, links: list[Link]) -> None:
    result = uri.result
    result.links, result.surplus_taken = links, [part]
    result.candidates = uri.crawler.context.link_judge.of_links(uri.pending, uri.queue.name, links, remember=False)
    if part.gain:
        result.candidates = [chains.renewed(found, chains.Gain[part.gain]) for found in result.candidates]
    candidates.disregard_session_ids(uri)
    uri.turn.processor_time()


def _find_again(uri: CrawlUrl, part: Surplus) -> dict[int, bytes | None]:
    """Restore all the parts of an archived page, and return their links by id. Failing that, fetch the page anew."""
    env, link_judge = uri.crawler.env, uri.crawler.context.link_judge
    parts = env.run_query(stored.of_same_page, uri.crawler.context.job_id, part)
    by_fingerprint = defaultdict[int, list[Link]](list)
    for link in uri.turn.paced(_archived_links(uri, part)):
        if link.hop not in (hops.REDIRECT, hops.NEXT, hops.GUESS):
            by_fingerprint[surplus.fingerprint(link.url)].append(link)
    restored = {}
    for other in parts:
        found = [by_fingerprint.get(wanted, []) for wanted in surplus.unpack_fingerprints(other.fingerprints)]
        if all(found):
            restored[other.id] = surplus.pack([*itertools.chain.from_iterable(found)])
        uri.turn.processor_time()
    if len(restored) == len(parts):
        env.run_query(stored.restore, restored)
        return {**restored}
    log.warning("%s is fetched again for the rest of its links, which are not to be found in %s", part.page, part.file)
    key, priority = key_of(f"{part.page} {part.file} {part.record_offset}"), part.priority // RANK * RANK + URGENT
    home = link_judge.queue_of(uri.url.host, uri.queue.name)
    again = Candidate(key, part.page, home, part.page_id, part.seed_id, part.hops, uri.pending.cost, priority)
    uri.result.candidates = [again]
    uri.result.surplus_taken = parts
    return dict.fromkeys(other.id for other in parts)


def _archived_links(uri: CrawlUrl, part: Surplus) -> Sequence[Link]:
    """Return no links if the record is gone or damaged. If the archive does not answer, the job must wait for it."""
    assert part.file
    assert part.record_offset is not None
    env, settings = uri.crawler.env, uri.template.extract
    most = 2 * max(settings.max_size, settings.max_streamed_size)
    try:
        response = in_thread(read_response, env.storage, part.file, part.record_offset, most, env.folder)
    except StorageError:
        in_thread(env.storage.size, part.file)
        return []
    uri.found = responses.links_of(uri.crawler.context, uri.item, response, uri.turn)
    return listings.links_of_sitemap(uri) if sitemaps.NOTE in uri.found.notes else uri.found.links

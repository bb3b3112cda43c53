"""Deduplication: the steps that find what the archive already holds, so that it is not fetched or stored again."""

from __future__ import annotations

import functools
import logging
import re
from collections.abc import Sequence

from harvester.archive.reader import read_response
from harvester.archive.records import label
from harvester.engine.dedup import originals
from harvester.engine.network import download
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.results import Result
from harvester.engine.state.worker_env import WorkerEnv
from harvester.extract import MANIFEST, has_links, media_type
from harvester.fetch.wire import Response
from harvester.policy.recrawl import listed_dates
from harvester.template.model import DedupSettings
from harvester.urls import FTP, Url, hops
from harvester.urls.canonical import equivalent, short_hash
from harvester.urls.patterns import Patterns
from harvester_db.archive.originals import Match
from harvester_db.crawl import lists
from harvester_db.model import ARCHIVED_ALREADY, CHALLENGE_NOTE, Original, PendingUrl, UrlState

log = logging.getLogger(__name__)

_FEED = re.compile(r"(?:text|application)/(?:xml|(?:rss|atom|rdf|x-rss)\+xml|feed\+json)")


def skip_if_archived(uri: CrawlUrl) -> Result | None:
    if is_already_archived(uri.crawler.env, uri.template.dedup, uri.url, uri.pending):
        return uri.passed_over(UrlState.EARLIER, ARCHIVED_ALREADY)
    return None


def make_conditional(uri: CrawlUrl) -> None:
    """Add If-None-Match and If-Modified-Since, unless a rendered page needs the body."""
    if not uri.request.requester.is_waiting:
        settings = uri.crawler.context.template.dedup
        uri.earlier = conditional_base(uri.crawler.env, settings, uri.url, uri.pending.hops)
    if uri.earlier:
        uri.request.headers = uri.request.headers | conditions(uri.earlier)


def resolve_not_modified(uri: CrawlUrl) -> Result | None:
    """After a 304, make the capture a revisit, and read the page's links from its earlier copy."""
    earlier, env, settings = uri.earlier, uri.crawler.env, uri.template.extract
    if not earlier or uri.exchange.response.status != 304:
        return None
    # A manifest may be labelled as the sound or video that it lists.
    is_played = earlier.media_type.startswith(("audio/", "video/"))
    if has_links(earlier.media_type) or (is_played and MANIFEST in env.run_query(lists.notes_of, earlier.id)):
        limit = 2 * max(settings.max_size, settings.max_streamed_size)
        offset = earlier.record_offset
        try:
            uri.content = in_thread(read_response, env.storage, earlier.file, offset, limit, env.folder)
        except Exception as error:
            log.warning("%s is fetched in full, since its earlier copy cannot be read: %s", uri.url.href, error)
            return fetch_in_full(uri)
    uri.result.original = earlier
    return None


def fetch_in_full(uri: CrawlUrl) -> Result | None:
    """Send a conditional request again without its conditions."""
    assert uri.earlier
    headers, dropped, uri.earlier = uri.request.headers, conditions(uri.earlier), None
    uri.request.headers = {name: headers[name] for name in headers if name not in dropped}
    return download.fetch(uri)


def find_original_for_quota(uri: CrawlUrl) -> None:
    """Where duplicates cost no bytes, the quota must know at once, and cannot wait for the batch."""
    if not uri.template.dedup.count_bytes:
        _match(uri.crawler.env, uri.template.dedup, [uri.result])
        uri.result.is_matched = True


def find_originals(batch: OpenBatch) -> None:
    _match(batch.crawler.env, batch.crawler.context.template.dedup, batch.results)


def is_whole(response: Response) -> bool:
    """Whether a response can be an original, or stand for one."""
    sound = 200 <= response.status < 300 and response.status != 206 and not response.truncated
    return sound and (bool(response.head) or response.is_ftp) and response.payload_size > 0


def _match(env: WorkerEnv, settings: DedupSettings, results: Sequence[Result]) -> None:
    """Give each result the original that it repeats, if there is one."""
    if settings.match == "off":
        return
    kind: Match = "equivalent" if settings.match == "url" and settings.equivalent_urls else settings.match
    asked, wanted = [], []
    for result in results:
        if result.is_matched or not (exchange := result.exchange) or not is_whole(response := exchange.response):
            continue
        if exchange.method != "GET" or CHALLENGE_NOTE in result.notes:
            continue
        if _is_deduplicated(settings.skip_types, settings.only_types, media_type(response.header("content-type"))):
            name = equivalent(exchange.url) if kind == "equivalent" else exchange.url.href
            asked.append(result)
            wanted.append((short_hash(name), label(response.payload_hash.digest()), response.chunked))
    for index, original in (originals.find(env, kind, wanted) if wanted else {}).items():
        # Replay would give a page the missing headers of an FTP file in place of its own.
        if asked[index].source.url.startswith(FTP) or not original.url.startswith(FTP):
            asked[index].original = original


def counted_size(settings: DedupSettings, response: Response, original: Original | None) -> int:
    return 0 if original and not settings.count_bytes else response.block.size


def conditional_base(env: WorkerEnv, settings: DedupSettings, url: Url, hop_path: str) -> Original | None:
    """Return the capture to base a conditional request on."""
    is_embed = hops.last_hop(hop_path) in (hops.EMBED, hops.GUESS)
    if not (settings.conditional or (settings.conditional_embeds and is_embed)) or settings.match == "off":
        return None
    original = latest(env, url)
    if not original or not conditions(original):
        return None
    return original if _is_deduplicated(settings.skip_types, settings.only_types, original.media_type) else None


def is_already_archived(env: WorkerEnv, settings: DedupSettings, url: Url, pending: PendingUrl) -> bool:
    """Whether a link leads to something that is archived already, is not said to have changed, and is not a feed."""
    if not settings.only_new or hops.last_hop(pending.hops) != hops.LINK:
        return False
    original = latest(env, url)
    if original is None or _FEED.fullmatch(original.media_type):
        return False
    if pending.modified:
        last = env.run_query(lists.last_look, original.id, pending.id)
        if last is None or listed_dates.has_changed(pending.modified, last.fetched_at, last.modified, env.clock.time()):
            return False
    return "list:" not in env.run_query(lists.notes_of, original.id)  # Feeds are served as any type.


def latest(env: WorkerEnv, url: Url) -> Original | None:
    original = originals.find(env, "latest", [(short_hash(url.href), "", True)]).get(0)
    return original if original and original.url == url.href else None


def conditions(original: Original) -> dict[str, str]:
    fields = {"If-None-Match": original.etag, "If-Modified-Since": original.last_modified}
    return {name: value for name, value in fields.items() if value}


def validator(response: Response, name: str) -> str | None:
    """Return an ETag or Last-Modified value that is safe to store and to send back."""
    value = response.header(name)
    return value if value and len(value) <= 256 and value.isascii() and value.isprintable() else None


@functools.lru_cache(maxsize=256)
def _is_deduplicated(skip_types: str, only_types: str, media: str) -> bool:
    if skip_types and Patterns([skip_types]).first_match(media) is not None:
        return False
    return not only_types or Patterns([only_types]).first_match(media) is not None

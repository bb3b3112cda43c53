"""Which responses need not be stored again."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Sequence

from harvester.archive.records import label
from harvester.crawl import originals
from harvester.crawl.results import Result
from harvester.crawl.station import Station
from harvester.extract import media_type
from harvester.fetch.wire import Response
from harvester.rules import hops, redating
from harvester.rules.canonical import equivalent, short_hash
from harvester.rules.patterns import Patterns
from harvester.rules.urls import Url
from harvester.template.model import DedupSettings
from harvester_db import lists
from harvester_db.originals import Match
from harvester_db.rows import CHALLENGE_NOTE, Original, Pending

_FEED = re.compile(r"(?:text|application)/(?:xml|(?:rss|atom|rdf|x-rss)\+xml|feed\+json)")


def is_whole(response: Response) -> bool:
    """Whether a response can be an original, or stand for one."""
    sound = 200 <= response.status < 300 and response.status != 206 and not response.truncated
    return sound and bool(response.head) and response.payload_size > 0


def match(station: Station, settings: DedupSettings, results: Sequence[Result]) -> None:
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
            asked.append((result, exchange.url.href))
            wanted.append((short_hash(name), label(response.payload_hash.digest()), response.chunked))
    for place, original in (originals.find(station, kind, wanted) if wanted else {}).items():
        asked[place][0].original = original


def counted_size(settings: DedupSettings, response: Response, original: Original | None) -> int:
    return 0 if original and not settings.count_bytes else response.block.size


def to_ask_about(station: Station, settings: DedupSettings, url: Url, route: str) -> Original | None:
    """The capture to base a conditional request on."""
    is_embed = route.rstrip(hops.REDIRECT).endswith((hops.EMBED, hops.GUESS))
    if not (settings.conditional or (settings.conditional_embeds and is_embed)) or settings.match == "off":
        return None
    original = latest(station, url)
    if not original or not conditions(original):
        return None
    return original if _is_deduplicated(settings.skip_types, settings.only_types, original.media_type) else None


def is_old_news(station: Station, settings: DedupSettings, url: Url, pending: Pending) -> bool:
    """Whether a link leads to something that is archived already, is not said to have changed, and is not a feed."""
    if not settings.only_new or not pending.hops.rstrip(hops.REDIRECT).endswith(hops.LINK):
        return False
    original = latest(station, url)
    if original is None or _FEED.fullmatch(original.media_type):
        return False
    if pending.modified:
        look = station.ask(lists.last_look, original.id, pending.id)
        if look is None or redating.has_changed(pending.modified, look.fetched_at, look.modified, time.time()):
            return False
    return "list:" not in station.ask(lists.notes_of, original.id)  # feeds are served as any type


def latest(station: Station, url: Url) -> Original | None:
    original = originals.find(station, "latest", [(short_hash(url.href), "", True)]).get(0)
    return original if original and original.url == url.href else None


def conditions(original: Original) -> dict[str, str]:
    fields = {"If-None-Match": original.etag, "If-Modified-Since": original.last_modified}
    return {name: value for name, value in fields.items() if value}


def validator(response: Response, name: str) -> str | None:
    """An ETag or Last-Modified value that is safe to store and to send back."""
    value = response.header(name)
    return value if value and len(value) <= 256 and value.isascii() and value.isprintable() else None


@functools.lru_cache(maxsize=256)
def _is_deduplicated(skip_types: str, only_types: str, media: str) -> bool:
    if skip_types and Patterns([skip_types]).first_match(media) is not None:
        return False
    return not only_types or Patterns([only_types]).first_match(media) is not None

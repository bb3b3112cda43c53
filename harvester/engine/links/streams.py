"""Steps for streamed video and sound: a manifest's record, and whether a segment's stream is to be fetched."""

from __future__ import annotations

from harvester import urls
from harvester.engine.dedup import duplicates
from harvester.engine.network import download, responses, retries
from harvester.engine.state.concurrency import pause
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.extract import MANIFEST, Loader
from harvester.extract.decoding import media
from harvester.policy.limits import streams
from harvester.policy.limits.streams import StreamProgress
from harvester.urls.statuses import Status
from harvester_db.crawl import stream_parts
from harvester_db.model import NO_PART_NOTE, PartKind, StreamPart, Trail, UrlState

_LOOKS_FOR_PLAYLISTS = 100
_BETWEEN_LOOKS = 0.2


@retries.may_fail
def stop_if_stream_cannot_be_whole(uri: CrawlUrl) -> Result | None:
    """Spend no quota on a part of a film, and no more of a site's time on segments that it keeps refusing."""
    part, queue = uri.item.part, uri.queue
    if not part or part.kind == PartKind.PLAYLIST:
        return None
    if uri.item.requester.is_waiting:  # A rendered page gets what its player asks for.
        if part.stream in queue.streams:
            queue.streams[part.stream].begin(part)
        return None
    progress = queue.streams.get(part.stream) or _take_up(uri, part)
    if progress.keeps_failing:
        return uri.ended(
            UrlState.FAILED, Status.CONNECTION_LOST, "not asked for, since the segments before it were refused"
        )
    if progress.is_parked or not streams.fit(queue.streams.values(), uri.crawler.quota_tracker.meters(uri)):
        progress.is_parked = True
        if part.kind == PartKind.KEY:  # A site's films often share one, and another of them may fit.
            return None
        return uri.ended(UrlState.PARKED, Status.OVER_QUOTA, streams.OVER_QUOTA)
    progress.begin(part)
    return None


def measure_segment(uri: CrawlUrl) -> None:
    """A page in place of a part is a refusal, whatever its status. Its type alone proves nothing."""
    part, response = uri.item.part, uri.exchange.response
    if not part:
        return
    is_notice = (
        response.status == 200
        and responses.is_page(response)
        and MANIFEST not in uri.result.notes
        and media.looks_like_html(response.decoded(media.SNIFF_BYTES).content)
    )
    if is_notice:
        uri.result.notes.append(NO_PART_NOTE)
    if progress := uri.queue.streams.get(part.stream):
        progress.answered(part, 403 if is_notice else response.status, response.block.size)


def name_rendition_for_replay(uri: CrawlUrl) -> Result | None:
    """Have a manifest's record say which rendition is archived. It cannot be a revisit: replay reads the original's."""
    if uri.found.replay_limits and uri.result.original:
        if ending := duplicates.fetch_in_full(uri):
            return ending
        download.extract_links(uri)
    if limits := uri.found.replay_limits:
        uri.result.replay_limits, uri.result.is_matched = limits, True
    return None


def pass_on_page(uri: CrawlUrl) -> None:
    """Tell a manifest's parts which site plays them. Its origin is enough, and there may be thousands of them."""
    if MANIFEST not in uri.result.notes:
        return
    stored, page = Trail(uri.pending.trail).loader, uri.pending.via
    page = Loader.from_stored(stored).base if stored else page
    if not page or not page.startswith(urls.WEB_SCHEMES):
        return
    stored = Loader(f"{urls.split(page).origin}/").stored
    for index, found in enumerate(uri.result.candidates):
        if (trail := Trail(found.trail)).part:
            trail.add_loader(stored)
            uri.result.candidates[index] = found._replace(trail=trail.stored)


def _take_up(uri: CrawlUrl, part: StreamPart) -> StreamProgress:
    """Read what the stream needs, once its other playlists have added theirs. Those may be stuck, so the wait ends."""
    env, queue = uri.crawler.env, uri.queue
    for _ in range(_LOOKS_FOR_PLAYLISTS):
        if not env.run_query(stream_parts.awaits_playlist, uri.pending, part.stream):
            break
        pause(_BETWEEN_LOOKS, queue.stopping)
    queued = env.run_query(stream_parts.queued, uri.pending, part.stream)
    return queue.streams.setdefault(part.stream, StreamProgress(queued))

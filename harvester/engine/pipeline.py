"""The way of a URL through the crawler. Each step is a function, and they run in the order in which they are listed.

A step for a URL takes its `CrawlUrl`. It returns None to pass the URL on, or a `Result` to stop there: the URL is
then refused, parked, failed or put off, as the result says. A URL that passes every step is captured. Either way its
result waits for the next batch, and nothing is stored before that batch is committed.

To add a step, write the function in the module of its feature, and list it here.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence

from harvester.engine.dedup import duplicates
from harvester.engine.failures import challenges, cookie_gates, outages
from harvester.engine.links import candidates, icons, listings, routes, scorer, streams, surplus, trap_checks
from harvester.engine.network import download, logins, retries, robots_txt
from harvester.engine.output import batches
from harvester.engine.rendering import renderer
from harvester.engine.scope import quotas, scope_checks
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.results import Result
from harvester.errors import HarvesterError
from harvester.urls.statuses import Status
from harvester_db.errors import DatabaseError
from harvester_db.model import UrlState

log = logging.getLogger(__name__)

Step = Callable[[CrawlUrl], Result | None]

BEFORE_FETCH: Sequence[Step] = (
    renderer.watch_url,
    scope_checks.refuse_if_out_of_scope,
    scope_checks.set_aside_if_removed,
    logins.refuse_if_logout,
    renderer.refuse_if_page_has_gone,
    scope_checks.refuse_if_guesses_fail,
    outages.probe_if_in_doubt,
    quotas.stop_if_over_quota,
    streams.stop_if_stream_cannot_be_whole,
    duplicates.skip_if_archived,
    trap_checks.hold_back_if_trap,
    outages.put_off_if_away,
    download.fail_if_server_is_dead,
    robots_txt.read_robots_txt,
    listings.ask_only_for_news,
    robots_txt.refuse_if_disallowed,
    download.build_request,
    logins.send_through_logins,
    renderer.share_request,
    quotas.reserve_quota,
    duplicates.make_conditional,
)

FETCH: Step = download.fetch

# An unexpected error in one of these is noted in the crawl log, and costs neither the capture nor the other steps.
AFTER_FETCH: Sequence[Step] = (
    download.tell_refused_from_absent,
    duplicates.resolve_not_modified,
    download.extract_links,
    renderer.let_others_read_links,
    cookie_gates.fetch_again_if_let_in,
    streams.name_rendition_for_replay,
    listings.put_off_if_asked_to_wait,
    retries.retry_if_transient,
    streams.measure_segment,
    listings.end_endless_lists,
    challenges.detect_challenge,
    outages.describe_answer,
    icons.disregard_absent_favicon,
    duplicates.find_original_for_quota,
    quotas.count_against_quota,
    renderer.render_page,
    challenges.pause_if_shut_out,
    cookie_gates.pass_gate,
    routes.link_to_document,
    surplus.set_aside,
    candidates.judge_flood_of_links,
    # No step from here on may wait, so that links are committed in the order in which they were judged.
    candidates.judge_links,
    candidates.pass_on_loader,
    streams.pass_on_page,
    trap_checks.learn_from_page,
    candidates.disregard_session_ids,
    cookie_gates.drop_link_to_page_let_in,
    renderer.mark_links_found_by_browser,
    scorer.score_links,
    candidates.await_links_if_urgent,
    surplus.keep_only_links_if_captured,
)

# These see the result of every URL, whichever step gave it.
FINALLY: Sequence[Step] = (
    robots_txt.offer_sitemaps,
    outages.record_answer,
    outages.probe_before_last_commit,
    icons.offer_favicon,
    renderer.let_others_read_links,
)

# A rendered page is waiting for each of its own requests, so those are neither held back nor made to wait for probes.
NOT_FOR_SUBREQUESTS = {
    renderer.refuse_if_page_has_gone,
    outages.probe_if_in_doubt,
    outages.probe_before_last_commit,
    duplicates.skip_if_archived,
    trap_checks.hold_back_if_trap,
    listings.ask_only_for_news,
    cookie_gates.pass_gate,
    candidates.await_links_if_urgent,
}

# These run several times a second, on all the results since the last commit.
EACH_BATCH: Sequence[Callable[[OpenBatch], None]] = (
    batches.collect_results,
    renderer.withhold_results,
    trap_checks.save_what_was_learned,
    batches.poll_job,
    renderer.give_back_wanted_queues,
    duplicates.find_originals,
    batches.write_records,
    batches.exchange_queues,
    scorer.rank_queues,
    batches.sync_files,
    batches.commit_flood_of_links,
    batches.commit,
    renderer.take_new_requests,
)


def process_url(uri: CrawlUrl) -> None:
    """Take one URL through the steps, and keep its result for the next batch. It raises only what ends the crawl."""
    try:
        ending = _run((*BEFORE_FETCH, FETCH), uri, _fail) or _run(AFTER_FETCH, uri, _note)
        uri.result = ending or uri.captured()
    finally:
        uri.close()
    if uri.result.outcome is None:
        uri.queue.begun.discard(uri.pending.id)
        return
    _run(FINALLY, uri, _note)
    uri.crawler.buffer.add(uri.result)


def process_batch(batch: OpenBatch) -> None:
    for step in EACH_BATCH:
        step(batch)
    batch.crawler.buffer.end_batch()


def _run(
    steps: Sequence[Step], uri: CrawlUrl, on_error: Callable[[CrawlUrl, Exception], Result | None]
) -> Result | None:
    if uri.item.requester.is_waiting:
        steps = [step for step in steps if step not in NOT_FOR_SUBREQUESTS]
    for step in steps:
        try:
            ending = step(uri)
        except (HarvesterError, DatabaseError):
            raise
        except Exception as error:
            ending = on_error(uri, error)
        if ending:
            return ending
    return None


def _fail(uri: CrawlUrl, error: Exception) -> Result:
    log.error("an internal error on %s", uri.pending.url, exc_info=error)
    return uri.ended(UrlState.FAILED, Status.INTERNAL_ERROR, f"internal error: {error!r}")


def _note(uri: CrawlUrl, error: Exception) -> None:
    log.error("an internal error on %s, which is archived all the same", uri.url.href, exc_info=error)
    uri.note_internal_error()

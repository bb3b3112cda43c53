"""Continuous harvests: which known URLs a cycle visits, and what is learnt from it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

from harvester import urls
from harvester.archive.reader import read_payload
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.content import text, wording
from harvester.extract.content.wording import Wording
from harvester.extract.decoding import charsets, media
from harvester.planning.definition import Revisit
from harvester.planning.jobs import lifecycle
from harvester.policy.recrawl import changes, revisits
from harvester.policy.recrawl.revisits import ChangeEstimate
from harvester.policy.scheduling.schedule import DAY
from harvester.template import load
from harvester.urls import hops
from harvester.urls.canonical import seen_key
from harvester.urls.domains import registered_domain
from harvester.urls.statuses import Status
from harvester_db.archive import payloads
from harvester_db.archive.payloads import Payload
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.model import NOT_DUE, RANK, Candidate, Job, UrlState
from harvester_db.planning import revisit_schedule
from harvester_db.planning.harvests import Harvest
from harvester_db.planning.jobs import NewJob
from harvester_db.planning.revisit_schedule import Watched, WatchedPage

log = logging.getLogger(__name__)

_OBSERVATIONS = 30
# After this many visits in a row without a page, a URL is forgotten. An outage must not empty the list of known URLs,
# so the lower number needs an answer which says that the page is gone.
_GONE_AFTER, _FORGOTTEN_AFTER = 3, 30
_GONE = (404, 410, Status.HOST_NOT_FOUND, Status.UNUSABLE_URL, Status.OUT_OF_SCOPE, Status.ROBOTS_FORBID)


def cycle(database: Database, harvest: Harvest, revisit: Revisit, seconds: float, job: NewJob) -> NewJob | None:
    """Return the job for the next `seconds`, or None if the budget allows no fetch."""
    due = min(harvest.due_at or harvest.now, harvest.now) - harvest.scheduled_at
    seconds, day_so_far = min(seconds, DAY), harvest.now - DAY + min(seconds, DAY) / 2
    share = revisits.allowance(revisit.budget, due - seconds, due)
    allowed = min(share, revisit.budget - revisit_schedule.spent(database, harvest.id, day_so_far))
    template = load.from_stored(job.terms.template)
    if template.limits.objects is not None:
        allowed = min(allowed, template.limits.objects)
    if allowed <= 0:
        return None
    known = revisit_schedule.every(database, harvest.id)
    visited = [page for page in known if page.visited_at is not None]
    # New pages get up to half, and whatever the known ones do not need.
    new = sorted((page for page in known if page.visited_at is None), key=lambda page: len(page.hops))
    new = new[: max((allowed + harvest.fired % 2) // 2, allowed - len(visited))]
    estimates = [
        ChangeEstimate(page.rate, page.observations, (harvest.now - (page.visited_at or 0)) / DAY) for page in visited
    ]
    places = revisits.most_due(estimates, revisit.budget, revisit.policy, allowed - len(new))
    chosen = {page.url for page in (*new, *(visited[place] for place in places))}

    template = load.changed(template, {"limits.objects": allowed, "dedup.only_new": False})
    rules, by_host = frozenset(template.frontier.canonicalise), template.frontier.queue_by == "host"

    def candidate(page: Watched) -> Candidate:
        url = urls.split(page.url)
        queue = url.host if by_host else registered_domain(url.host)
        refusal = None if page.url in chosen else NOT_DUE
        # Known pages go ahead of the links that they lead to, which get only what is left of the budget.
        priority = hops.priority(page.hops) - 10 * RANK
        return Candidate(
            seen_key(url, rules), url.href, queue, None, 0, page.hops, hops.cost(page.hops), priority, refusal
        )

    stored = load.to_stored_again(template, job.terms.template)
    new_job = lifecycle.new_job(job.terms._replace(template=stored), job.seeds)
    return new_job._replace(known=[candidate(page) for page in known])


def learn(database: Database, storage: Storage, scratch: Path, job: Job, harvest_id: int) -> None:
    """Update each page's rate of change from a finished job. Doing so twice for one job changes nothing."""
    for some in _in_batches(payloads.of_job(database, job.id)):
        before = revisit_schedule.pages(database, harvest_id, [payload.url for payload in some])
        pages = [_after(before.get(payload.url), payload, storage, scratch) for payload in some]
        revisit_schedule.save(database, harvest_id, pages)
    for missed in bulk.chunks(revisit_schedule.missed(database, job.id)):
        before = revisit_schedule.pages(database, harvest_id, [miss.url for miss in missed])
        pages = []
        for miss in missed:
            page = before.get(miss.url) or WatchedPage(miss.url, miss.hops)
            pages.append(page if miss.state == UrlState.PENDING else _without_page(page, job.created_at, miss.status))
        revisit_schedule.save(database, harvest_id, pages)
    revisit_schedule.forget(database, harvest_id, _FORGOTTEN_AFTER)


def _in_batches(found: Iterator[Payload]) -> Iterator[list[Payload]]:
    batch: dict[str, Payload] = {}
    for payload in found:
        batch[payload.url] = payload
        if len(batch) == 500:
            yield list(batch.values())
            batch = {}
    yield list(batch.values())


def _after(page: WatchedPage | None, payload: Payload, storage: Storage, scratch: Path) -> WatchedPage:
    page = page or WatchedPage(payload.url, payload.hops)
    if (page.visited_at or 0) >= payload.fetched_at:
        return page
    if payload.status >= 400:
        return _without_page(page, payload.fetched_at, payload.status)
    digest = payload.redirect if 300 <= payload.status < 400 and payload.redirect else payload.digest
    has_changed: bool | None = digest != page.digest
    memory = page.memory
    if has_changed and (blocks := _blocks(payload, storage, scratch)):
        has_changed, memory = changes.compare(memory, (fact for block in blocks for fact in block.facts()))
    seen = [(days, bool(changed)) for days, changed in page.seen]
    if page.digest and page.visited_at and has_changed is not None:
        seen = [*seen, (max((payload.fetched_at - page.visited_at) / DAY, 1e-8), has_changed)][-_OBSERVATIONS:]
    return WatchedPage(page.url, page.hops, payload.fetched_at, revisits.change_rate(seen), 0, digest, memory, seen)


def _without_page(page: WatchedPage, at: float, status: int | None) -> WatchedPage:
    if (page.visited_at or 0) >= at:
        return page
    misses = page.misses + 1
    is_gone = status in _GONE and misses >= _GONE_AFTER
    return page._replace(visited_at=at, misses=_FORGOTTEN_AFTER if is_gone else misses)


def _blocks(payload: Payload, storage: Storage, scratch: Path) -> list[Wording] | None:
    kind = media.format_of(payload.media_type)
    if kind not in ("html", "xhtml") or 300 <= payload.status != 304:
        return None
    try:
        response = read_payload(storage, payload, 4 * text.MAX_BYTES, scratch)
    except StorageError as error:
        log.warning("%s is taken to have changed, since its capture cannot be read: %s", payload.url, error)
        return None
    body = response.decoded(text.MAX_BYTES).content
    markup = charsets.page_as_utf8(body, response.header("content-type") or "", text.MAX_BYTES)
    found = text.blocks(markup[: text.MAX_BYTES], payload.url, by_row=True)
    return [wording.of_block(block, payload.url, payload.fetched_at) for block in found if block.text]

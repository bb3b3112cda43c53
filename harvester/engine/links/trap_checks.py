"""Steps that show each fetch to its queue's trap learner, and ask the learner before the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from harvester import urls
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.extract import media_type
from harvester.extract.content.prose import PROSE_BYTES, Prose, is_textual
from harvester.fetch.wire import Response
from harvester.policy.ordering import selection
from harvester.policy.traps import chains, novelty, session_ids, shapes
from harvester.policy.traps.chains import Gain
from harvester.policy.traps.learner import GRACE, Referrer, TrapCase, TrapLearner
from harvester.policy.traps.novelty import PLENTY, RICH, PageNovelty
from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.crawl import set_aside
from harvester_db.model import CHALLENGE_NOTE, RANK, UrlOutcome, UrlState

_NEIGHBOURS = 500
_MOST_LISTED = 2000  # Only this many links of a deep page are looked at.


class _Found(NamedTuple):
    """How much is new in a response."""

    content: int
    numbers: int = 0
    has_lead: bool = False  # It names a file or a real page that the pages before it have not.
    says_not_found: bool = False
    paragraphs: Sequence[str] = ()  # The longest paragraphs tell a page from its copy under another session id.
    files: int = 0  # The page is the first to embed this many files.


def hold_back_if_trap(uri: CrawlUrl) -> Result | None:
    uri.trap_case = _case_of(uri.queue, uri.item)
    outcome = _held_back(uri.queue, uri.trap_case) if uri.trap_case else None
    return Result(uri.pending, outcome) if outcome else None


def learn_from_page(uri: CrawlUrl) -> None:
    """Show the page to the learner. A deep page that has something new lets its links lead further."""
    case, result = uri.trap_case, uri.result
    if case and CHALLENGE_NOTE not in result.notes and not result.is_doubtful:
        gain = _learn(uri.queue, case, result, uri.content)
        if case.is_deep:
            result.candidates = [chains.renewed(candidate, gain) for candidate in result.candidates]
            result.surplus = [part._replace(gain=gain.name) for part in result.surplus]


def save_what_was_learned(batch: OpenBatch) -> None:
    batch.rows.trap_states = [
        trap_state for queue in batch.crawler.leased.by_name.values() if (trap_state := queue.trap_state())
    ]


def _case_of(queue: WorkQueue, item: WorkItem) -> TrapCase | None:
    """Return None if there is nothing to learn from the URL, or to decide about it."""
    if item.part:  # A stream ends where its manifest says.
        return None
    pending, frontier = item.pending, item.template.frontier
    may_park = queue.usage.objects >= GRACE and frontier.learn_traps and bool(pending.hops)
    may_park &= item.url.scheme != "ftp"  # No program makes up the files of an FTP server, however alike they are.
    is_deep = chains.is_watched(pending.hops, item.template.scope.max_hops)
    suspect = session_ids.suspect_in(pending.url) if "session-ids" in frontier.canonicalise else None
    if not (may_park or is_deep or suspect):
        return None
    return queue.learner.case_of(pending, item.url)._replace(may_park=may_park, is_deep=is_deep, suspect=suspect)


def _held_back(queue: WorkQueue, case: TrapCase) -> UrlOutcome | None:
    """Say what becomes of a URL that is not to be fetched now."""
    pending = case.pending
    # A seed was asked for as it is, and so was the target of a redirect, which replay will look for.
    is_asked_for = not pending.hops or pending.hops.endswith(hops.REDIRECT)
    if case.suspect and not is_asked_for and (reason := queue.learner.sessions.refusal(case.suspect, pending.id)):
        return UrlOutcome(pending, UrlState.REFUSED, reason, int(Status.OUT_OF_SCOPE), pending.tries)
    if not case.may_park:
        return None
    hop_path = pending.hops.rstrip(hops.REDIRECT)
    # A page that was worth fetching is worth having whole. Only embeds within embeds can go on for ever.
    is_nested = hop_path.endswith(2 * hops.EMBED)
    is_part = hop_path.endswith(hops.EMBED) and (case.referrer is Referrer.OTHER_KIND or not is_nested)
    if is_part or (pending.priority % RANK == selection.URGENT and not selection.is_at_back(pending.priority)):
        return None
    verdict = queue.learner.verdict(case, selection.is_at_back(pending.priority))
    if verdict is None:
        return None
    if verdict.is_parked:
        reason = set_aside.trapped_as(verdict.shape)
        return UrlOutcome(pending, UrlState.TRAPPED, reason, int(Status.OUT_OF_SCOPE), pending.tries)
    priority = selection.at_back(pending.url, is_last=case.referrer in (Referrer.NONE, Referrer.REPEAT))
    return UrlOutcome(pending._replace(priority=priority), UrlState.PENDING, tries=pending.tries)


def _learn(queue: WorkQueue, case: TrapCase, result: Result, response: Response) -> Gain:
    """An error says nothing either way: it has no links, and the next page may well be there."""
    if not 200 <= response.status < 400:
        return Gain.NOTHING
    learner, suspect = queue.learner, case.suspect if response.status < 300 else None
    is_needed = suspect is not None and learner.sessions.wants_read(suspect)
    gain = Gain.CONTENT  # A page is left unread only while its shape keeps yielding.
    if learner.wants_read(case, is_needed):
        found = _read(queue, case, result, response)
        total = found.content + found.numbers
        if found.has_lead and not total:
            learner.observe_lead(case)
        else:
            learner.observe(case, total, found.says_not_found, is_redirect=response.status >= 300)
        if not (found.content or found.has_lead) and found.numbers < PLENTY:
            gain = Gain.NUMBERS if found.numbers else Gain.NOTHING
        if suspect and is_needed:
            learner.sessions.compare(suspect, case.pending.id, found.paragraphs, found.content, found.files)
    if suspect:
        learner.sessions.note_fetch(suspect, case.pending.id)
    learner.credit_links(case, (link.url for link in result.links[:_NEIGHBOURS]))
    return gain


def _read(queue: WorkQueue, case: TrapCase, result: Result, response: Response) -> _Found:
    learner, href = queue.learner, case.pending.url
    # What it brings in from other domains is fetched by other queues, whose news never gets back here.
    abroad = (found.url for found in result.candidates if not found.refusal and found.queue != queue.name)
    brought = RICH * sum(learner.facts.add(chains.resource_name(url, href)) for url in abroad)
    if response.status >= 300:
        return _Found(brought + _new_targets(learner, case, result))
    if not is_textual(media_type(response.header("content-type"))):
        digest = response.payload_hash.hexdigest()
        return _Found(brought + RICH if learner.facts.add(digest) else brought, paragraphs=[digest])
    prose = Prose(response.decoded(PROSE_BYTES), response.header("content-type"))
    words, numbers = _novelty(learner, case, prose, response, result.links)
    leads = files = 0
    if case.suspect or (case.is_deep and not (brought or words)):
        leads = files = _new_embeds(queue, case, result)
    if not (brought or words) and case.is_deep:
        leads += _newly_listed(learner, case, result.links)
    says_not_found = not (brought or words or numbers) and novelty.says_not_found(prose.visible)
    paragraphs = novelty.longest_paragraphs(prose.visible) if case.suspect else ()
    return _Found(brought + words, numbers, leads > 0, says_not_found, paragraphs, files)


def _new_embeds(queue: WorkQueue, case: TrapCase, result: Result) -> int:
    """Count the files of its own site that no page before has shown, such as the strip of a comic."""
    learner, new = queue.learner, 0
    for found in result.candidates:
        if found.hops.endswith(hops.EMBED) and not found.refusal and found.queue == queue.name:
            suspect = session_ids.suspect_in(found.url)
            name = chains.resource_name(suspect.plain if suspect else found.url, case.pending.url)
            if not learner.is_exhausted(found.url) and learner.facts.add(name):
                new += 1
    return new


def _newly_listed(learner: TrapLearner, case: TrapCase, links: Sequence[hops.Link]) -> int:
    """Count the real pages that this list has not named before.

    A list may have no words of its own, or only those of posts that a sitemap has led to already.
    """
    href, own_shape = case.pending.url, shapes.usual(case.pending.url)
    targets = (link.url for link in links[:_MOST_LISTED])
    real = (url for url in targets if learner.is_fruitful(url) and not shapes.continues(url, href))
    return sum(learner.facts.add(f"listed {own_shape} {_without_token(url)}") for url in real)


def _without_token(href: str) -> str:
    """Under a new session id, a menu would seem to name new pages."""
    tokens = (token for token in shapes.tokens(urls.split(href)) if not token.is_number)
    return next((token.skeleton for token in tokens), href)


def _new_targets(learner: TrapLearner, case: TrapCase, result: Result) -> int:
    """A redirect is of use in replay if real pages link to it."""
    targets = (link.url for link in result.links if not shapes.continues(link.url, case.pending.url))
    return sum(learner.facts.add(f">{href}") for href in targets) if case.referrer is Referrer.OTHER_KIND else 0


def _novelty(
    learner: TrapLearner, case: TrapCase, prose: Prose, response: Response, links: Sequence[hops.Link]
) -> tuple[int, int]:
    """Count the page's new words, and its new numbers."""
    if not learner.facts.add(response.payload_hash.hexdigest()):
        return 0, 0
    if prose.is_cut:
        return RICH, 0
    href = case.pending.url
    neighbours = (link.url for link in links[:_NEIGHBOURS] if shapes.continues(link.url, href))
    reading = PageNovelty(learner.text, href, neighbours, learner.counters)
    words = reading.new_words(prose.visible)
    # A copy under another session id may come long after the words of the first have been forgotten.
    if reading.longest_new_paragraph and case.tokens and not learner.facts.add(reading.longest_new_paragraph):
        return 0, 0
    if 0 < words < RICH and reading.only_names_links() and novelty.says_not_found(prose.visible):
        return 0, 0
    if words >= PLENTY:
        return words, 0
    return words + reading.new_words(prose.hidden), reading.new_numbers([*prose.visible, *prose.hidden])

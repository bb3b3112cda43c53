"""Reading a response: for its links, and for the little that tells it from the server's other answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from harvester import extract
from harvester.engine.state.concurrency import in_thread
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.turns import Turn
from harvester.engine.state.work_queues import WorkItem
from harvester.extract.content.prose import PROSE_BYTES, Prose
from harvester.fetch.wire import Response
from harvester.policy.failures import answers, challenges
from harvester.policy.failures.answers import Answer, AnswerKind
from harvester.urls import hops
from harvester.urls.hops import Link
from harvester_db.model import Trail

CHALLENGE = "it answers with challenge or block pages"
MAX_COMPARED = 2_000_000  # No notice of an outage is larger.

_LARGE = 2_000_000  # A larger document is not even decoded before it has a Turn.
_LARGE_IF_STREAMED = 100_000  # A streamed document may be compressed a hundredfold.
_PAGES = ("text/html", "application/xhtml+xml")
_PLAIN = ("text/plain", "application/json", "application/xml", "text/xml")
_FILE_ENDINGS = (".xml", ".gz", ".rss", ".json", ".txt", ".css", ".js", ".pdf", ".jpg", ".png")
_MAX_PLAIN_NOTICE = 2000
_LONG_CHAIN_HOPS = 6
_MAX_TARGET = 2000


def links_of(context: JobContext, item: WorkItem, response: Response, turn: Turn) -> extract.Found:
    options, pending = context.extraction(item.template), item.pending
    stored = pending.trail and Trail(pending.trail).loader
    loader = extract.Loader.from_stored(stored) if stored else None

    def read() -> extract.Found:
        status, headers = response.status, response.headers
        return extract.extract(
            item.url.href, status, headers, response.payload, options, pending.via, pending.hops, loader
        )

    is_streamed = extract.is_streamed(extract.media_type(response.header("content-type")))
    if response.payload_size > (_LARGE_IF_STREAMED if is_streamed else _LARGE):
        turn.take()
        if options.plugins:  # A plug-in may never look at the clock, and so never let the others run.
            return in_thread(read)
    token = extract.processor_time.set(turn.processor_time)
    try:
        return read()
    finally:
        extract.processor_time.reset(token)


def is_page(response: Response) -> bool:
    """A file from an FTP server is never the server's own notice or challenge, whatever its type."""
    return not response.is_ftp and extract.media_type(response.header("content-type")) in _PAGES


def is_challenge(response: Response, links: Sequence[Link]) -> bool:
    if response.status != 200 and challenges.is_announced(response.header):
        return True
    if response.payload_size > challenges.MOST_BYTES or 300 <= response.status < 400 or not is_page(response):
        return False
    if [link.hop for link in links[:100]].count(hops.LINK) > challenges.MOST_LINKS:
        return False
    body = response.decoded(challenges.MOST_BYTES)
    if not challenges.may_be_challenge(body.content):
        return False
    return challenges.reads_as_challenge(
        body.content, Prose(body, response.header("content-type")).visible, response.status
    )


def answer_of(
    item: WorkItem, response: Response, links: Sequence[Link], is_challenge: bool, needs_gist: Callable[[Answer], bool]
) -> Answer:
    status, size = response.status, response.payload_size
    if is_challenge and status < 500 and status != 429:
        return Answer(AnswerKind.REFUSAL, 403, CHALLENGE, size)
    target = next((link.url[:_MAX_TARGET] for link in links if link.hop == hops.REDIRECT), "")
    kind = answers.kind_of(status, is_page(response) or _may_be_a_plain_notice(item, response), bool(target))
    is_in_chain = hops.length(item.pending.hops) >= _LONG_CHAIN_HOPS
    if kind in (AnswerKind.TROUBLE, AnswerKind.REFUSAL):
        return Answer(kind, status, f"status {status}", size)
    if kind == AnswerKind.REDIRECT:
        return Answer(kind, status, leads_to=target, is_suspicious_as_last=is_in_chain)
    # A 304 has no payload to compare, and is like no other answer. Nor is an FTP file ever a notice.
    digest = item.url.href[:_MAX_TARGET] if status == 304 or response.is_ftp else response.payload_hash.hexdigest()
    if kind == AnswerKind.FILE or status == 304 or size >= MAX_COMPARED:
        return Answer(AnswerKind.FILE, status, digest, size)
    is_suspicious = is_in_chain or (is_page(response) and _names_a_file(item))
    answer = Answer(kind, status, digest, size, len(links), _is_dead_end(item, links), target, is_suspicious)
    if answer.is_dead_end:
        answer = answer._replace(tags=response.decoded(PROSE_BYTES).content.count(b"<"))
    if not needs_gist(answer):
        return answer
    prose = Prose(response.decoded(PROSE_BYTES), response.header("content-type"))
    # Pictures tell a comic's pages apart, but a notice may have a tracking pixel with a new name each time.
    embeds = [] if answer.is_dead_end else [link.url for link in links if link.hop == hops.EMBED]
    return answer._replace(gist=answers.gist_of(prose.visible, embeds))


def _may_be_a_plain_notice(item: WorkItem, response: Response) -> bool:
    """Whether a link that should lead to a page has got a few lines of text, JSON or XML."""
    is_link = hops.last_hop(item.pending.hops) == hops.LINK
    is_plain = not response.is_ftp and extract.media_type(response.header("content-type")) in _PLAIN
    return is_link and is_plain and response.payload_size <= _MAX_PLAIN_NOTICE and not _names_a_file(item)


def _names_a_file(item: WorkItem) -> bool:
    return item.url.path.lower().endswith(_FILE_ENDINGS)


def _is_dead_end(item: WorkItem, links: Sequence[Link]) -> bool:
    front_page = f"{item.url.origin}/"
    own = (link.url for link in links if link.hop in (hops.LINK, hops.NEXT) and link.url.startswith(front_page))
    return all(url in (front_page, item.url.href) for url in own)

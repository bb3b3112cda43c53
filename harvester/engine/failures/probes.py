"""Requests whose answers are not archived and spend no quota. They obey robots.txt and the delay like any other."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from harvester import urls
from harvester.engine.network import download, logins, responses, robots_txt
from harvester.engine.network.fetcher import Blocked, HostBackoff
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.requester import Request
from harvester.engine.state.turns import Turn
from harvester.fetch.exchange import FetchError
from harvester.fetch.wire import Response
from harvester.policy.failures.answers import Answer, AnswerKind
from harvester.urls import hops
from harvester.urls.statuses import Status

# A cache on the way would go on giving the old good answer while the server is away.
_NOT_FROM_A_CACHE = {"Cache-Control": "max-age=0"}


def ask(uri: CrawlUrl, href: str, via: str | None = None, before: Answer | None = None) -> Answer | None:
    """Return what `href` answers now, or None if it may not be asked for. `uri` is the URL that raised the question.

    `via` is the page that first led to it, since many servers refuse a file to a request without a Referer.
    `before` is what it answered then, which says whether to read the answer as a page's or as an embed's.
    """
    crawler, hop = uri.crawler, hops.EMBED if before and before.kind == AnswerKind.FILE else hops.LINK
    item = crawler.sites.item_of(uri.queue, uri.pending._replace(via=via, hops=hop), urls.split(href), uri.item.rank)
    try:
        response = fetch_unarchived(CrawlUrl(crawler, uri.queue, item), responses.MAX_COMPARED, _NOT_FROM_A_CACHE)
    except Blocked:
        return None
    except FetchError as failure:
        return None if failure.status == Status.BLOCKED else Answer(AnswerKind.TROUBLE, detail=failure.cause)
    if response is None:
        return None
    turn = Turn(crawler.env.probe_turns)
    try:
        links = responses.links_of(crawler.context, item, response, turn).links
    finally:
        turn.end()
    return responses.answer_of(item, response, links, responses.is_challenge(response, links), lambda _: True)


def ask_for_robots(uri: CrawlUrl, origin: str) -> None:
    """Make the one request that every server permits. The fetcher notes whether it got through."""
    probe = uri.beside(urls.split(f"{origin}/robots.txt"))
    delay = robots_txt.crawl_delay(probe.template, probe.server.robots)
    request = Request(probe.item, uri.queue.stopping, dict(_NOT_FROM_A_CACHE), delay, responses.MAX_COMPARED)
    # Any answer will do, and while our network is in doubt it may come from a captive portal.
    request.is_anonymous = True
    with contextlib.suppress(FetchError, Blocked, HostBackoff), _logged(probe):
        uri.crawler.fetcher.fetch(request)


def fetch_unarchived(uri: CrawlUrl, max_size: int, headers: dict[str, str]) -> Response | None:
    """Fetch a URL outside the pipeline, unless a rule forbids it. This raises what the fetcher does."""
    if uri.crawler.context.removals.of(uri.url.href) or logins.refuse_if_logout(uri):
        return None
    uri.robots = robots_txt.rules_for(uri)
    if uri.robots.refusal(uri.url.target):
        return None
    download.build_request(uri)
    uri.request.max_size = max_size
    uri.request.headers |= headers
    with _logged(uri):
        return uri.crawler.logins.fetch(uri.queue, uri.request).response


@contextlib.contextmanager
def _logged(uri: CrawlUrl) -> Iterator[None]:
    """Keep the time of a request that was sent, since the answer to a site's owner must count it."""
    try:
        yield
    except FetchError:
        uri.crawler.buffer.probes.append((uri.url.host, uri.crawler.context.now()))
        raise
    uri.crawler.buffer.probes.append((uri.url.host, uri.crawler.context.now()))

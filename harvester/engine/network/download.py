"""Steps that build a URL's request, send it, and read the links in the response."""

from __future__ import annotations

from harvester import urls
from harvester.engine.network import responses, retries
from harvester.engine.network.robots_txt import crawl_delay
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.requester import Request
from harvester.engine.state.results import Result
from harvester.engine.state.turns import MANY_LINKS
from harvester.extract import Found
from harvester.fetch.exchange import FailureKind, FetchError
from harvester.policy.privacy import referers
from harvester.urls.statuses import Status

_DEAD_AFTER_FAILURES = 10  # The failures must come in a row.
_DEAD_FOR = 600.0


@retries.may_fail
def fail_if_server_is_dead(uri: CrawlUrl) -> None:
    if uri.server.dead_until and uri.server.dead_until > uri.crawler.context.now():
        cause = f"the server has failed {_DEAD_AFTER_FAILURES} times in a row"
        raise FetchError(Status.CONNECT_FAILED, cause, FailureKind.FINAL)


def build_request(uri: CrawlUrl) -> None:
    item = uri.item
    headers = referers.header_for(uri.url, item.referrer) if uri.template.http.referer else {}
    if masquerade_agent := uri.robots.masquerade_agent(uri.url.target):
        headers["User-Agent"] = masquerade_agent.encode().decode("latin-1")
    delay = crawl_delay(uri.template, uri.robots)
    uri.request = Request(item, uri.queue.stopping_for(item), headers, delay, requester=item.requester)
    uri.send = uri.crawler.fetcher.fetch


@retries.may_fail
def fetch(uri: CrawlUrl) -> Result | None:
    """Send the request. A dead server of embeds is given up for a while, but the job's own sites get every try."""
    server = uri.server
    uri.request.is_queued = True
    try:
        uri.exchange = uri.send(uri.request)
    except FetchError as failure:
        if failure.kind != FailureKind.FINAL:
            server.failures += 1
        if server.failures >= _DEAD_AFTER_FAILURES and not uri.crawler.fetcher.is_own(uri.item):
            server.dead_until = uri.crawler.context.now() + _DEAD_FOR
        raise
    server.failures = 0
    uri.content, uri.found = uri.exchange.response, Found()
    # A second fetch starts afresh, since the notes so far are about the first response.
    notes = [] if uri.result.exchange else uri.result.notes
    uri.result = Result(uri.pending, exchange=uri.exchange, notes=notes)
    return None


def tell_refused_from_absent(uri: CrawlUrl) -> None:
    """FTP has one code for both, and vsftpd has the same words. But what its own folder lists is there."""
    response = uri.exchange.response
    if response.is_ftp and response.status == 404 and urls.is_ftp_folder(uri.pending.via or ""):
        response.status = 403


def extract_links(uri: CrawlUrl) -> None:
    uri.found = responses.links_of(uri.crawler.context, uri.item, uri.content, uri.turn)
    if len(uri.found.links) <= MANY_LINKS:
        uri.turn.end()
    uri.result.links = uri.found.links
    uri.result.notes += uri.found.notes

"""A server's robots.txt: fetching it before the first page, obeying it, and queueing the sitemaps that it names."""

from __future__ import annotations

from harvester import extract, urls
from harvester.engine.network import retries
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.requester import Request
from harvester.engine.state.results import Result
from harvester.fetch.client import user_agent
from harvester.fetch.exchange import Exchange, FetchError
from harvester.policy.politeness import robots
from harvester.policy.scope import sitemaps
from harvester.template.model import Template
from harvester.urls.canonical import without_noise
from harvester.urls.statuses import Status
from harvester_db import model

_MAX_REDIRECTS = 5
_MAX_DOWNLOAD = 8_000_000
_RENEW_AGAIN_AFTER = 300.0
_PATH = "/robots.txt"


@retries.may_fail
def read_robots_txt(uri: CrawlUrl) -> None:
    uri.robots = rules_for(uri)


def refuse_if_disallowed(uri: CrawlUrl) -> Result | None:
    if not (rule := uri.robots.refusal(uri.url.target)):
        return None
    # Sites forbid session ids to be spared the duplicates. This row stands for the plain URL too.
    uri.fetch_instead(without_noise(uri.url, uri.template.frontier.canonicalise))
    return uri.refused(f"robots.txt: {rule}", Status.ROBOTS_FORBID) if uri.robots.refusal(uri.url.target) else None


def offer_sitemaps(uri: CrawlUrl) -> None:
    """Add the server's sitemaps to what a page has found, so that they cannot get ahead of its embeds.

    Any page may be the one, since an embed or another shift may have fetched robots.txt.
    """
    server, pending, result = uri.server, uri.pending, uri.result
    if not (server.robots and server.robots.sitemaps and uri.template.extract.sitemaps):
        return
    if server.sitemaps_offered_at is not None and server.sitemaps_offered_at <= pending.cost:
        return
    is_settled = result.outcome and result.outcome.state != model.UrlState.PENDING
    # A redirect leaves it to the page that it leads to.
    if not is_settled or any(link.context == "Location" for link in result.links):
        return
    link_judge = uri.crawler.context.link_judge
    if sitemaps.is_harvested(uri.url, pending.hops, link_judge.scope_of(uri.template), uri.template.scope):
        server.sitemaps_offered_at = pending.cost
        links = sitemaps.named_by_robots(server.robots.sitemaps, uri.url.origin)
        result.candidates += link_judge.of_links(pending, uri.queue.name, links)


def rules_for(uri: CrawlUrl) -> robots.Robots:
    """Return the rules to obey. If they cannot be had, this raises, for a while for the server's other URLs too."""
    server, context = uri.server, uri.crawler.context
    is_ignored = uri.template.robots.policy == "ignore"
    if not _is_fresh(uri) and not (is_ignored and server.last_failure):
        with server.preparing:
            if not _is_fresh(uri):
                _renew(uri)
    if is_ignored:
        return robots.EVERYTHING_ALLOWED
    # Rules that are out of date are still the site's last word.
    if server.robots is None:
        assert server.last_failure
        raise _copy_of(server.last_failure)
    if server.robots_text and uri.template.http.user_agent != context.template.http.user_agent:
        agent = user_agent(uri.template.http)
        if agent not in server.robots_by_agent:
            server.robots_by_agent[agent] = context.robots(server.robots_text, agent)
        return server.robots_by_agent[agent]
    return server.robots


def crawl_delay(template: Template, rules: robots.Robots | None) -> float:
    settings = template.robots
    return min(rules.crawl_delay, settings.max_crawl_delay) if rules and settings.policy == "obey" else 0.0


def _is_fresh(uri: CrawlUrl) -> bool:
    server, context = uri.server, uri.crawler.context
    now = context.now()
    is_in_date = server.robots is not None and now - server.robots_at < context.template.robots.max_age
    return is_in_date or now < server.failed_until


def _renew(uri: CrawlUrl) -> None:
    server, context = uri.server, uri.crawler.context
    try:
        text = _fetch(uri)
    except FetchError as failure:
        if not _can_do_without(context.template):
            waits = retries.waits_for(uri, failure) or [0.0]
            wait = waits[min(uri.pending.tries, len(waits) - 1)] if server.robots is None else _RENEW_AGAIN_AFTER
            server.last_failure, server.failed_until = _copy_of(failure), context.now() + wait
            return
        text = ""
    server.adopt_robots(context, text)
    server.robots_at, server.last_failure = context.now(), None
    row = model.ServerRow(uri.url.host, uri.url.origin, text, server.robots_at, server.usage)
    uri.crawler.buffer.add(Result(uri.pending, robots=row))


def _copy_of(failure: FetchError) -> FetchError:
    """Copy the error without its traceback, which would keep the host in memory after its queue is given back."""
    return FetchError(failure.status, failure.cause, failure.kind, failure.answered)


def _can_do_without(template: Template) -> bool:
    """Whether no URL of the job goes by a server's own robots.txt. One site that ignores it frees no other path."""
    of_sites = (site.set.get("robots", {}).get("policy") for site in template.sites)
    return bool(template.robots.custom) or (template.robots.policy == "ignore" and "obey" not in of_sites)


def _fetch(uri: CrawlUrl) -> str:
    """Return the text of the server's robots.txt, following redirects."""
    text, url = "", urls.split(uri.url.origin + _PATH)

    def read(exchange: Exchange) -> None:
        nonlocal text
        if 200 <= exchange.response.status < 300:
            text = robots.to_text(exchange.response.decoded(robots.MAX_BYTES + 1).content)
            if "delay" in text.lower():
                rules = uri.crawler.context.robots(text, user_agent(uri.template.http))
                request.crawl_delay = crawl_delay(uri.template, rules)

    for redirects in range(_MAX_REDIRECTS + 1):
        delay, stopping = crawl_delay(uri.template, uri.server.robots), uri.queue.stopping_for(uri.item)
        request = Request(uri.beside(url).item, stopping, {}, delay, _MAX_DOWNLOAD, on_answer=read)
        request.is_queued = not uri.item.requester.is_waiting
        try:
            exchange = _send(uri, request)
        except FetchError as failure:
            if redirects and failure.status == Status.BLOCKED:
                break
            if not redirects and (failure.status == Status.BLOCKED or failure.status in retries.UNREACHABLE):
                raise
            raise FetchError(Status.ROBOTS_UNREACHABLE, f"robots.txt: {failure.cause}") from None
        finally:
            # `read` refers to the request, and the cycle would keep the page and its queue in memory.
            request.on_answer = None
        _check(uri, exchange)
        target = _record(uri, exchange)
        if not target or not urls.is_fetchable(target):
            break
        url = urls.split(target)
    return text


def _send(uri: CrawlUrl, request: Request) -> Exchange:
    """An FTP server shows nothing before a login, and each user may see other files."""
    if request.item.url.scheme == "ftp":
        return uri.crawler.logins.fetch(uri.queue, request)
    return uri.crawler.fetcher.fetch(request)


def _check(uri: CrawlUrl, exchange: Exchange) -> None:
    """By RFC 9309 a missing robots.txt forbids nothing, and one that cannot be reached forbids everything."""
    response = exchange.response
    is_cut = response.truncated in ("disconnect", "time") and response.payload_size < robots.MAX_BYTES
    if response.status >= 500 or response.status == 429:
        cause, answered = f"status {response.status}", retries.own_status(response)
    elif response.status < 300 and is_cut:
        cause, answered = "the answer was cut short", 0
    else:
        return
    failure = FetchError(Status.ROBOTS_UNREACHABLE, f"robots.txt: {cause}", answered=answered)
    # As with a page, only the last try is archived. The others may be an outage's.
    is_last_try = uri.pending.tries >= len(retries.waits_for(uri, failure))
    if is_last_try or _can_do_without(uri.crawler.context.template):
        _record(uri, exchange)
    raise failure


def _record(uri: CrawlUrl, exchange: Exchange) -> str | None:
    """Archive the response, and return where it redirects to."""
    response, options = exchange.response, uri.crawler.context.extraction(uri.template)
    found = extract.extract(exchange.url.href, response.status, response.headers, (), options)
    links = [link for link in found.links if link.context == "Location"]
    # A robots.txt often redirects to the front page, which must be left for the crawl to archive, and only once.
    is_text = response.status == 200 and extract.media_type(response.header("content-type")) == "text/plain"
    if exchange.url.target == _PATH or is_text:
        uri.crawler.buffer.add(Result(uri.pending, exchange=exchange, links=links))
    return links[0].url if links else None

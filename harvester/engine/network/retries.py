"""What becomes of a URL whose request fails: a retry, a wait or a failure. Whole servers are awaited elsewhere."""

from __future__ import annotations

import functools
from collections.abc import Callable

from harvester.engine.network.fetcher import (
    LONG_TRANSFER,
    LONG_WAIT,
    BehindLongTransfers,
    Blocked,
    HostBackoff,
    NoRoom,
    ProxyDown,
)
from harvester.engine.state.concurrency import QueueReleased, ServerAway
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.fetch.exchange import Exchange, FailureKind, FetchError
from harvester.fetch.wire import Response
from harvester.formatting import one_line
from harvester.policy.failures import retries
from harvester.policy.failures.answers import Answer, AnswerKind
from harvester.urls import hops
from harvester.urls.statuses import Status
from harvester_db.crawl import set_aside
from harvester_db.model import UrlState

UNREACHABLE = (Status.CONNECT_FAILED, Status.HOST_NOT_FOUND, Status.DNS_FAILED)

_MAX_PUT_OFF = 100  # After this many URLs in a row have met an outage, their whole queue waits instead.


def may_fail(step: Callable[[CrawlUrl], Result | None]) -> Callable[[CrawlUrl], Result | None]:
    """Decorate a step that waits or sends requests, so that whatever stops those gives the URL its result."""

    @functools.wraps(step)
    def guarded(uri: CrawlUrl) -> Result | None:
        try:
            try:
                return step(uri)
            except FetchError as failure:
                uri.close()  # Judging the failure may take probes, for which no quota should stay reserved.
                if failure.kind != FailureKind.FINAL:
                    uri.crawler.network.after_failure(uri, failure.cause)
                return _retry_or_fail(uri, failure)
        except ProxyDown as down:
            return _await_outage(uri, uri.crawler.network.wait_for_proxy(uri.server, str(down)))
        except ServerAway as away:
            return _await_outage(uri, away)
        except NoRoom as full:
            return uri.put_off(LONG_TRANSFER, full.until)
        except BehindLongTransfers as behind:
            return _await_long_transfers(uri, behind.until)
        except HostBackoff as busy:
            if uri.item.politeness.lock == uri.queue.name:
                uri.queue.close(ready_at=busy.until)
            return uri.put_off("busy", busy.until)
        except Blocked as blocked:
            return uri.ended(UrlState.REMOVED, Status.REMOVED, set_aside.blocked_by(blocked.restraint_id))
        except QueueReleased:
            return uri.untouched()

    return guarded


@may_fail
def retry_if_transient(uri: CrawlUrl) -> None:
    """Have the URL tried again after an answer that may pass, such as a 503. The last try's answer is archived."""
    failure = _failure_in(uri.exchange, uri.pending.tries, uri.crawler.context.proxy is not None)
    if not failure:
        return
    if uri.pending.tries < len(waits_for(uri, failure)):
        raise failure
    uri.crawler.network.after_failure(uri, failure.cause)


def waits_for(uri: CrawlUrl, failure: FetchError) -> list[float]:
    """Return the wait before each further try at the URL, counted from its first."""
    if uri.item.requester.method != "GET":
        return []  # Only the page that made the request could repeat it.
    context, health = uri.crawler.context, uri.server.health
    now, is_seed = context.now(), not hops.length(uri.pending.hops)
    # After a long Retry-After the server has had its say, and each further try would wait that long again.
    longer = uri.host.lock_domain.backoff_until - now <= LONG_WAIT + 1 and retries.is_worth_longer(
        failure.answered, is_seed and not uri.server.usage.ok_objects, context.proxy is not None
    )
    failing_for = now - health.failing_since if health.failing_since and not health.witnesses else 0.0
    second_round = context.circumstances.is_snapshot and is_seed and not uri.queue.usage.ok_objects
    return retries.waits(uri.template.http.retry_waits, longer, second_round, failing_for)


def own_status(response: Response) -> int:
    """Return the status, or 0 if a proxy says that the answer is its own, as Squid does for an unknown name."""
    is_proxys = response.header("x-squid-error") or "error=dns" in (response.header("proxy-status") or "")
    return 0 if is_proxys else response.status


def _failure_in(exchange: Exchange, tries: int, through_proxy: bool) -> FetchError | None:
    response = exchange.response
    if retries.is_retried(response.status) and exchange.settings.retry_errors:
        proxy_gave_up = through_proxy and response.status in (502, 503, 504)
        status = Status.CONNECT_FAILED if proxy_gave_up else Status.CONNECTION_LOST
        return FetchError(status, f"status {response.status}", answered=own_status(response))
    # Silence costs a whole timeout each time, and twice at the same URL means a length that was overstated.
    if response.truncated == "disconnect" or (response.truncated == "time" and not exchange.gave_up and not tries):
        return FetchError(Status.CONNECTION_LOST, "the answer was cut short", answered=response.status)
    return None


def _retry_or_fail(uri: CrawlUrl, failure: FetchError) -> Result:
    if failure.status == Status.BLOCKED:
        return uri.refused(failure.cause, failure.status)
    context, pending, server, waits = uri.crawler.context, uri.pending, uri.server, waits_for(uri, failure)
    if failure.kind == FailureKind.FINAL or pending.tries >= len(waits):
        result = uri.ended(UrlState.FAILED, failure.status, failure.cause, spends_try=True)
    elif server.robots is None and uri.template.robots.policy == "obey" and server.failed_until:
        # Without robots.txt, all of the server's URLs wait for the same next try.
        result = uri.put_off(failure.cause, server.failed_until, spends_try=True)
    else:
        result = uri.put_off(failure.cause, context.now() + waits[pending.tries], spends_try=True)
    if failure.kind != FailureKind.FINAL and context.patience:
        result.answer = Answer(AnswerKind.TROUBLE, detail=one_line(failure.cause, 200))
    is_unreachable = failure.status in (*UNREACHABLE, Status.ROBOTS_UNREACHABLE)
    # A seed that was typed without its scheme is tried with the other scheme, and with www.
    if not pending.tries and is_unreachable and (variant := context.link_judge.next_spelling(pending)):
        result.candidates.append(variant)
        result.seeds.append((variant.url, pending.seed_id))
    return result


def _await_long_transfers(uri: CrawlUrl, until: float) -> Result:
    """Give the queue back, since it could otherwise keep another from being leased for hours."""
    if uri.item.politeness.lock != uri.queue.name:
        return uri.put_off(uri.pending.reason or "busy", until)
    uri.queue.put_off += 1  # The wait is our own, and is not to be logged as the site's wish.
    uri.queue.close(ready_at=until)
    return uri.untouched()


def _await_outage(uri: CrawlUrl, away: ServerAway) -> Result:
    """Let the queue's other servers go on, unless the one that is away has most of its URLs."""
    queue = uri.queue
    queue.put_off += 1
    uri.has_met_outage = True
    if queue.put_off >= _MAX_PUT_OFF and 2 * uri.server.usage.objects >= queue.usage.objects:
        queue.close(ready_at=away.until)
    return uri.put_off(away.cause, away.until)

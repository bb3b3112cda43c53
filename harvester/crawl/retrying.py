"""Whether, and when, one URL is tried again. A whole server that is away is the business of `outages.py`."""

from __future__ import annotations

from harvester.crawl.brief import Brief
from harvester.crawl.fetcher import LONG_WAIT
from harvester.crawl.lanes import Item, Lane
from harvester.crawl.sites import Server
from harvester.fetch.exchange import Exchange, Failure
from harvester.fetch.wire import Response
from harvester.rules import hops, retries
from harvester.rules.statuses import Status

UNREACHABLE = (Status.CONNECT_FAILED, Status.HOST_NOT_FOUND, Status.DNS_FAILED)


def failure_in(brief: Brief, exchange: Exchange, tries: int) -> Failure | None:
    """Why an answer is worth another try, if it is."""
    response = exchange.response
    if retries.is_retried(response.status) and exchange.settings.retry_errors:
        proxy_gave_up = brief.proxy is not None and response.status in (502, 503, 504)
        status = Status.CONNECT_FAILED if proxy_gave_up else Status.CONNECTION_LOST
        return Failure(status, f"status {response.status}", answered=own_status(response))
    # Silence costs a whole timeout each time, and twice at the same URL means a length that was overstated.
    if response.truncated == "disconnect" or (response.truncated == "time" and not exchange.gave_up and not tries):
        return Failure(Status.CONNECTION_LOST, "the answer was cut short", answered=response.status)
    return None


def own_status(response: Response) -> int:
    """The status, or 0 if a proxy says that the answer is its own. Squid gives 503 for a name that does not exist."""
    is_proxys = response.header("x-squid-error") or "error=dns" in (response.header("proxy-status") or "")
    return 0 if is_proxys else response.status


def waits_for(brief: Brief, lane: Lane, item: Item, server: Server, failure: Failure) -> list[float]:
    """The wait before each further try at the URL, counted from its first."""
    if item.errand and item.errand.method != "GET":
        return []  # There will be no page to try it again for.
    now, health, is_seed = brief.now(), server.health, not hops.length(item.pending.hops)
    has_nothing = is_seed and not lane.usage.ok_objects
    # A server that has named a long rest has had its say, and each further try would wait that long again.
    longer = item.host.pace.quiet_until - now <= LONG_WAIT + 1 and retries.is_worth_longer(
        failure.answered, is_seed and not server.usage.ok_objects, brief.proxy is not None
    )
    failing_for = now - health.failing_since if health.failing_since and not health.witnesses else 0.0
    second_round = brief.circumstances.is_snapshot and has_nothing
    return retries.waits(item.template.http.retry_waits, longer, second_round, failing_for)

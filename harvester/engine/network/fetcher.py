"""One request, made politely: every request of a stint goes through here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from weakref import WeakValueDictionary

from harvester.engine.network.dns import Addresses, ResolverDown
from harvester.engine.state.concurrency import Gate, Interrupted, pause
from harvester.engine.state.job_context import Brief
from harvester.engine.state.locks import Claim
from harvester.engine.state.requester import Request
from harvester.engine.state.results import Ledger
from harvester.engine.state.sites import Domain
from harvester.engine.state.work_queues import Item
from harvester.engine.state.worker_env import Station
from harvester.errors import HarvesterError
from harvester.fetch.client import Client
from harvester.fetch.cookies import Cookies
from harvester.fetch.exchange import Exchange, Failure
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.failures import outages, retries
from harvester.policy.limits.stall import StallClock
from harvester.policy.politeness import delays
from harvester.policy.politeness.restraints import Slowing
from harvester_db.model import Job

# A queue that must wait longer than this is given back, so that no worker is kept for it.
LONG_WAIT = 60.0
_WORTH_KEEPING = 2.0  # a shorter gap is over before a job could be stopped and started again
_MAX_REFUSED_LOGINS = 10
_ASK_RESOLVER_AGAIN = 3.0
_CLOCK_ERROR = 0.25  # between two shifts' readings of the database's clock


class Halt(HarvesterError):
    """No URL of the job can be fetched until somebody mends something. The job is paused."""


class Busy(Exception):
    """The domain has asked for a long rest."""

    def __init__(self, until: float) -> None:
        self.until = until


class ProxyDown(Exception):
    """The proxy cannot be reached, and the job is to wait for it."""


class Blocked(Exception):
    """The operator has blocked the site."""

    def __init__(self, restraint_id: int) -> None:
        self.restraint_id = restraint_id


class Fetcher:
    """Sends each request when the locks and delays allow it, and takes in its cookies and any Retry-After."""

    def __init__(
        self,
        station: Station,
        brief: Brief,
        ledger: Ledger,
        addresses: Addresses,
        job: Job,
        on_getting_through: Callable[[], None],
    ) -> None:
        self._addresses, self._clock, self._on_getting_through = addresses, station.clock, on_getting_through
        self.stall = StallClock(self._clock.monotonic())
        self._station, self._brief, self._ledger = station, brief, ledger
        self._client = Client(brief.proxy)
        self._connections = Gate(1, brief.is_ranked)
        self._per_address = WeakValueDictionary[tuple[str, int], Gate]()
        self._throttle = delays.Throttle()
        self._shifts = self.connections = 1
        # This counts 407s in a row. A 407 may be the site's own, so a proxy that has worked is allowed several.
        self._refused_logins = 0 if job.objects else _MAX_REFUSED_LOGINS
        # Someone who has just mistyped the proxy of a small crawl is better served by an error than by a wait.
        self._waits_for_proxy = brief.circumstances.is_harvest or job.objects > 0 or job.pending >= outages.MANY_DOMAINS

    def share_with(self, shifts: int) -> None:
        """Keep to this shift's part of the job's connections and bandwidth."""
        self._shifts = shifts
        self.connections = max(min(self._brief.template.politeness.connections // shifts, self._client.max_sockets), 1)
        self._connections.resize(self.connections)

    def close(self) -> None:
        self._client.close()

    def fetch(self, request: Request) -> Exchange:
        """Raises Failure if the server gave no answer, and this module's errors or Interrupted if it was not asked."""
        waits = iter(self._brief.template.http.retry_waits)
        stale_before = False
        while True:
            try:
                with request.requester.in_line(request.item):
                    return self._attempt(request)
            except ResolverDown:
                pause(_ASK_RESOLVER_AGAIN, request.closing)
            except Failure as failure:
                if failure.kind == "stale" and not stale_before:
                    stale_before = True
                elif failure.kind == "proxy" and self._waits_for_proxy and self._brief.patience:
                    raise ProxyDown(failure.cause) from None
                elif failure.kind == "proxy" and (wait := next(waits, None)) is not None:
                    pause(wait, request.closing)
                elif failure.kind == "proxy-login" and self._refused_logins < _MAX_REFUSED_LOGINS:
                    self._refused_logins += 1
                    raise Failure(failure.status, "status 407, from the proxy or the server") from None
                elif failure.kind.startswith("proxy"):
                    raise Halt(failure.cause) from None
                else:
                    if self.is_own(request.item):
                        self.stall.failed(failure.cause, self._clock.monotonic())
                    raise

    def is_own(self, item: Item) -> bool:
        """Whether the URL is of the job's own sites. Only their silence is a stall; embeds die all the time."""
        return item.url in self._brief.discovery.scope.territory or not item.pending.hops

    def _attempt(self, request: Request) -> Exchange:
        item, template = request.item, request.item.template
        self._slowing(item.url.host, None)  # a blocked name is not even looked up
        addresses, own_address = self._addresses.of(item.url.host, item.pending)
        manners, slowing = item.manners, self._slowing(item.url.host, own_address)
        seats = 1 if request.crawl_delay or slowing else manners.connections
        lock = slowing.lock if slowing else manners.lock
        claim = Claim(lock, seats, own_address, manners.address_connections, self._brief.job_id)
        with self._turn(claim, request) as ticket:
            response = Response(Spool(self._station.folder, self._brief.min_free_disk))
            exchange = Exchange(item.url, template.http, request.headers, addresses, response)
            exchange.max_size, exchange.max_stream_size = request.max_size, request.max_stream_size
            quiet, watched = 0.0, 1 if self.is_own(item) else 0
            self.stall.in_flight += watched
            try:
                self._add_headers(exchange, request)
                self._limit_bandwidth(exchange, item)
                self._client.fetch(exchange)
                quiet = self._learn(exchange, item)
                if request.on_answer:
                    request.on_answer(exchange)
            finally:
                self.stall.in_flight -= watched
                gap = delays.gap(template.politeness, manners, exchange.seconds, request.crawl_delay)
                gap = request.requester.gap_after(item, gap, request.crawl_delay, self._brief.now())
                self._station.locks.release(ticket, max(gap, slowing.delay) if slowing else gap, quiet)
                if seats == 1 and gap >= _WORTH_KEEPING:
                    self._keep_quiet(item.host.pace, min(gap, LONG_WAIT))
        self._refused_logins, self._waits_for_proxy = 0, True
        # A proxy answers for the servers that it cannot reach, so only a status below 500 proves the way to be open.
        if self._brief.proxy is None or response.status < 500:
            self._on_getting_through()
        return exchange

    def _slowing(self, host: str, address: str | None) -> Slowing | None:
        """Raises Blocked."""
        restraints = self._brief.restraints
        if not restraints:
            return None
        if block := restraints.block_of(host, address, self._brief.now()):
            raise Blocked(block.id)
        return restraints.slowing_of(host, address, self._brief.now())

    @contextlib.contextmanager
    def _turn(self, claim: Claim, request: Request) -> Iterator[object]:
        """Wait until the request may be sent. No connection is held during a delay."""
        pace = request.item.host.pace
        with_address: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        # Many domains on one server line up here, rather than each asking the shared locks over and over.
        if claim.address and claim.address != claim.lock:
            key = (claim.address, claim.address_seats)
            with_address = self._per_address.setdefault(key, Gate(claim.address_seats))
        while True:
            self._ledger.wait_for_room()
            with with_address, self._connections.at(request.item.rank):
                if request.closing.is_set():
                    raise Interrupted
                self._slowing(request.item.url.host, claim.address)  # a page's requests outlast a change of orders
                rest = pace.quiet_until - self._brief.now()
                if rest > LONG_WAIT:
                    raise Busy(pace.quiet_until)
                if pace.rested_at:
                    rest = max(rest, request.requester.rest_left(request.item, self._brief.now()))
                ticket = rest if rest > 0 else self._station.locks.acquire(claim)
                if not isinstance(ticket, float):
                    yield ticket
                    return
            pause(ticket, request.closing)

    def _add_headers(self, exchange: Exchange, request: Request) -> None:
        brief, item, jar = self._brief, request.item, request.item.host.jar
        cookie = request.requester.add_to(exchange, jar.cookies.header_for(item.url.href) if jar.cookies else None)
        headers, secret = exchange.headers, dict(exchange.secret_headers)
        if cookie and jar.name in brief.logged_in:
            secret["Cookie"] = cookie
        elif cookie:
            headers = {**headers, "Cookie": cookie}
        if jar.untrusted_cookies and (untrusted := jar.untrusted_cookies.header_for(item.url.href)):
            exchange.stand_ins = {"Cookie": untrusted}
        if brief.secret_headers.are_set:
            secret |= brief.secret_headers.for_url(item.url, brief.discovery.overlays.sites_of(item.url))
            headers = {name: value for name, value in headers.items() if name not in secret}
        exchange.headers, exchange.body, exchange.has_secret_url = headers, request.body, request.has_secret_url
        exchange.secret_headers = {} if request.is_anonymous else secret | request.secret_headers
        if brief.logins:
            exchange.trust = brief.trusts.of(item.url).narrowed(request.trust)

    def _limit_bandwidth(self, exchange: Exchange, item: Item) -> None:
        settings = item.template.politeness
        caps = [(item.host.throttle, settings.bandwidth_per_host)] if settings.bandwidth_per_host else []
        if settings.bandwidth:
            caps.append((self._throttle, max(settings.bandwidth // self._shifts, 1)))
        if caps:
            exchange.read_size = min(max(min(rate for _, rate in caps) // 10, 512), exchange.read_size)

        def on_bytes(size: int) -> float:
            self._ledger.received = True
            return max(throttle.pause(size, rate, self._clock.monotonic()) for throttle, rate in caps) if caps else 0.0

        exchange.on_bytes = on_bytes

    def _learn(self, exchange: Exchange, item: Item) -> float:
        """Take in the cookies, and any plea to slow down. Returns the seconds of quiet that it calls for."""
        response, template = exchange.response, self._brief.template
        jar, pace = item.host.jar, item.host.pace
        if (template.http.cookies or jar.is_secret) and (values := response.header_values("set-cookie")):
            if exchange.objection and jar.name in self._brief.logged_in:
                jar.untrusted_cookies = jar.untrusted_cookies or Cookies()
                jar.untrusted_cookies.accept(item.url.href, values)
            else:
                jar.cookies = jar.cookies or Cookies()
                jar.cookies.accept(item.url.href, values)
                self._ledger.domains.add(jar)
        asked, date = response.header("retry-after"), response.header("date")
        if not (retries.is_retried(response.status) if asked else response.status in delays.BUSY_STATUSES):
            if pace.strikes:
                pace.strikes = 0
                self._ledger.domains.add(pace)
            return 0.0
        # One broken page that says so again and again is no sign that the whole site is getting worse.
        if not item.pending.tries or not pace.strikes:
            pace.strikes += 1
        quiet = delays.backoff(template.politeness, pace.strikes, asked, date, self._clock.time())
        self._keep_quiet(pace, quiet + _CLOCK_ERROR)
        return quiet

    def _keep_quiet(self, pace: Domain, seconds: float) -> None:
        """Store the domain's backoff, so that it survives a restart or the loss of Redis."""
        pace.quiet_until = max(pace.quiet_until, self._brief.now() + seconds)
        self._ledger.domains.add(pace)

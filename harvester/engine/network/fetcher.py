"""One request, made politely: every request of a job runner goes through here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from harvester.engine.network.dns import Addresses, ResolverDown
from harvester.engine.state.concurrency import QueueReleased, pause
from harvester.engine.state.connections import Connections, Transfer
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.locks import SlotClaim
from harvester.engine.state.requester import Request
from harvester.engine.state.results import ResultBuffer
from harvester.engine.state.sites import Domain
from harvester.engine.state.work_queues import WorkItem
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import HarvesterError
from harvester.fetch.client import Client
from harvester.fetch.cookies import Cookies
from harvester.fetch.exchange import Exchange, FailureKind, FetchError
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.failures import outages, retries
from harvester.policy.limits.stall import StallClock
from harvester.policy.politeness import delays
from harvester.policy.politeness.restraints import SlowDown
from harvester.policy.scheduling.lease_policy import LONGEST_BATCH
from harvester_db.model import Job

# A queue that must wait longer than this is given back, so that no worker is kept for it.
LONG_WAIT = 60.0
_WORTH_KEEPING = 2.0  # A shorter gap is over before a job could be stopped and started again.
_MAX_REFUSED_LOGINS = 10
_ASK_RESOLVER_AGAIN = 3.0
_CLOCK_ERROR = 0.25  # Two shifts' readings of the database's clock may differ by this many seconds.
LONG_TRANSFER = "a long transfer, which waits for room"  # The URL's row keeps this, for whichever shift comes next.
_LONG_AFTER = 5.0  # A transfer counts as long this many seconds after the response's first byte.
_MOST_BROKEN_OFF = 3  # After this many in a row, all of a host's URLs are taken to be long.


class PauseJob(HarvesterError):
    """No URL of the job can be fetched until somebody mends something. The job is paused."""


class HostBackoff(Exception):
    """The domain has sent a long Retry-After."""

    def __init__(self, until: float) -> None:
        self.until = until


class NoRoom(HostBackoff):
    """The request is a long one, and the pool for those is full."""


class BehindLongTransfers(HostBackoff):
    """Long transfers have all the connections that the request's domain or address permits."""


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
        env: WorkerEnv,
        context: JobContext,
        buffer: ResultBuffer,
        addresses: Addresses,
        job: Job,
        on_getting_through: Callable[[], None],
    ) -> None:
        self._addresses, self._clock, self._on_getting_through = addresses, env.clock, on_getting_through
        self.stall = StallClock(self._clock.monotonic())
        self._env, self._context, self._buffer = env, context, buffer
        self._client = Client(context.proxy)
        self.connections = Connections(env.sockets, context.is_ranked)
        self._throttle = delays.Throttle()
        self._shifts = 1
        # This counts 407s in a row. A 407 may be the site's own, so a proxy that has worked is allowed several.
        self._refused_logins = 0 if job.objects else _MAX_REFUSED_LOGINS
        # Someone who has just mistyped the proxy of a small crawl is better served by an error than by a wait.
        self._waits_for_proxy = (
            context.circumstances.is_harvest or job.objects > 0 or job.pending >= outages.MANY_DOMAINS
        )

    def share_with(self, shifts: int) -> None:
        """Keep to this shift's part of the job's connections and bandwidth."""
        self._shifts = shifts
        self.connections.resize(self._context.template.politeness.connections // shifts)
        self._client.most_pools = max(self._env.sockets.most // self._env.sockets.jobs, 1)

    def close(self) -> None:
        self._client.close()

    def fetch(self, request: Request) -> Exchange:
        """Send a request. FetchError means no answer; this module's errors and QueueReleased mean it was not sent."""
        waits = iter(self._context.template.http.retry_waits)
        stale_before = False
        while True:
            try:
                with request.requester.in_line(request.item):
                    return self._attempt(request)
            except ResolverDown:
                pause(_ASK_RESOLVER_AGAIN, request.stopping)
            except FetchError as failure:
                if failure.kind == FailureKind.STALE and not stale_before:
                    stale_before = True
                elif failure.kind == FailureKind.PROXY_DOWN and self._waits_for_proxy and self._context.patience:
                    raise ProxyDown(failure.cause) from None
                elif failure.kind == FailureKind.PROXY_DOWN and (wait := next(waits, None)) is not None:
                    pause(wait, request.stopping)
                elif failure.kind == FailureKind.PROXY_LOGIN and self._refused_logins < _MAX_REFUSED_LOGINS:
                    self._refused_logins += 1
                    raise FetchError(failure.status, "status 407, from the proxy or the server") from None
                elif failure.kind in (FailureKind.PROXY_DOWN, FailureKind.PROXY_LOGIN, FailureKind.PROXY_FORBIDDEN):
                    raise PauseJob(failure.cause) from None
                else:
                    if self.is_own(request.item):
                        self.stall.failed(failure.cause, self._clock.monotonic())
                    raise

    def is_own(self, item: WorkItem) -> bool:
        """Whether the URL is of the job's own sites. Only their silence is a stall; embeds die all the time."""
        return item.url in self._context.link_judge.scope.seed_scope or not item.pending.hops

    def _attempt(self, request: Request) -> Exchange:
        item, template = request.item, request.item.template
        self._slow_down(item.url.host, None)  # A blocked name is not even looked up.
        addresses, own_address = self._addresses.of(item.url.host, item.pending)
        politeness, slow_down = item.politeness, self._slow_down(item.url.host, own_address)
        slots = 1 if request.crawl_delay or slow_down else politeness.connections
        lock = slow_down.lock if slow_down else politeness.lock
        claim = SlotClaim(lock, slots, own_address, politeness.address_connections, self._context.job_id)
        with self._slot(claim, request) as (handle, transfer):
            response = Response(Spool(self._env.folder, self._context.min_free_disk))
            exchange = Exchange(item.url, template.http, request.headers, addresses, response)
            exchange.max_size, exchange.max_stream_size = request.max_size, request.max_stream_size
            backoff, watched = 0.0, 1 if self.is_own(item) else 0
            self.stall.in_flight += watched
            try:
                self._add_headers(exchange, request)
                self._watch_bytes(exchange, request, transfer)
                self._client.fetch(exchange)
                if exchange.seconds < _LONG_AFTER:
                    item.host.broken_off = 0
                backoff = self._apply_cookies_and_backoff(exchange, item)
                if request.on_answer:
                    request.on_answer(exchange)
            finally:
                self.stall.in_flight -= watched
                gap = delays.gap(template.politeness, politeness, exchange.seconds, request.crawl_delay)
                gap = request.requester.gap_after(item, exchange, gap, request.crawl_delay, self._context.now())
                # The site's rest began when its response ended, however much later this process saw that.
                rest = max(gap, slow_down.delay) if slow_down else gap
                self._env.locks.release(handle, max(rest - exchange.unread_for, 0.0), backoff)
                if slots == 1 and gap >= _WORTH_KEEPING:
                    self._back_off(item.host.lock_domain, min(gap, LONG_WAIT))
        self._refused_logins, self._waits_for_proxy = 0, True
        # A proxy answers for the servers that it cannot reach, so only a status below 500 proves the way to be open.
        if self._context.proxy is None or exchange.response.status < 500:
            self._on_getting_through()
        return exchange

    def _slow_down(self, host: str, address: str | None) -> SlowDown | None:
        """Return the operator's slow-down of the host, or raise Blocked if the operator has blocked it."""
        restraints = self._context.restraints
        if not restraints:
            return None
        if block := restraints.block_of(host, address, self._context.now()):
            raise Blocked(block.id)
        return restraints.slow_down_of(host, address, self._context.now())

    @contextlib.contextmanager
    def _slot(self, claim: SlotClaim, request: Request) -> Iterator[tuple[object, Transfer]]:
        """Wait until the request may be sent. No connection is held during a delay."""
        item, lock_domain = request.item, request.item.host.lock_domain
        while True:
            self._buffer.wait_for_room()
            with Transfer(self.connections, claim, item.pending.queue_id, item.rank) as transfer:
                if request.stopping.is_set():
                    raise QueueReleased
                self._slow_down(item.url.host, claim.address)  # The operator may have blocked it meanwhile.
                delay = lock_domain.backoff_until - self._context.now()
                if delay > LONG_WAIT:
                    raise HostBackoff(lock_domain.backoff_until)
                if request.can_be_put_off:
                    self._check_for_room(item, claim, transfer)
                if lock_domain.gap_ends_at:
                    delay = max(delay, request.requester.gap_left(item, self._context.now()))
                handle = delay if delay > 0 else self._env.locks.acquire(claim)
                if not isinstance(handle, float):
                    yield handle, transfer
                    return
            pause(handle, request.stopping)

    def _check_for_room(self, item: WorkItem, claim: SlotClaim, transfer: Transfer) -> None:
        """A request that is known to be long is not sent without room, so that no site is asked in vain twice."""
        if self.connections.is_behind_long_transfers(claim):
            raise BehindLongTransfers(self.connections.next_retry_at(self._context.now()))
        is_long = item.pending.reason == LONG_TRANSFER or item.host.broken_off >= _MOST_BROKEN_OFF
        if is_long and not transfer.become_long():
            raise NoRoom(self.connections.next_retry_at(self._context.now()))

    def _add_headers(self, exchange: Exchange, request: Request) -> None:
        context, item, domain = self._context, request.item, request.item.host.cookie_domain
        from_jar = domain.cookies.header_for(item.url.without_route) if domain.cookies else None
        cookie = request.requester.add_to(exchange, from_jar)
        headers, secret = exchange.headers, dict(exchange.secret_headers)
        if cookie and domain.name in context.logged_in:
            secret["Cookie"] = cookie
        elif cookie:
            headers = {**headers, "Cookie": cookie}
        if domain.untrusted_cookies and (untrusted := domain.untrusted_cookies.header_for(item.url.without_route)):
            exchange.stand_ins = {"Cookie": untrusted}
        if context.secret_headers.are_set:
            secret |= context.secret_headers.for_url(item.url, context.link_judge.overlays.sites_of(item.url))
            headers = {name: value for name, value in headers.items() if name not in secret}
        exchange.headers, exchange.body, exchange.has_secret_url = headers, request.body, request.has_secret_url
        exchange.secret_headers = {} if request.is_anonymous else secret | request.secret_headers
        if context.logins:
            exchange.ftp_login = request.ftp_login
            exchange.trust = context.trusts.of(item.url).narrowed(request.trust)

    def _watch_bytes(self, exchange: Exchange, request: Request, transfer: Transfer) -> None:
        """Keep the response within the bandwidth, and move it out of the pool for pages once it is long."""
        item, settings = request.item, request.item.template.politeness
        caps = [(item.host.throttle, settings.bandwidth_per_host)] if settings.bandwidth_per_host else []
        if settings.bandwidth:
            caps.append((self._throttle, max(settings.bandwidth // self._shifts, 1)))
        if caps:
            exchange.read_size = min(max(min(rate for _, rate in caps) // 10, 512), exchange.read_size)

        long_at: float | None = None
        paused = 0.0

        def on_bytes(size: int) -> float:
            nonlocal long_at, paused
            self._buffer.received, now = True, self._clock.monotonic()
            long_at = long_at or now + _LONG_AFTER
            is_stuck = now > long_at and not exchange.response.complete and not transfer.become_long()
            # A transfer that is long only because of our own pauses goes on where it is.
            if is_stuck and request.can_be_put_off and now - paused > long_at:
                item.host.broken_off += 1
                self._buffer.probes.append((item.url.host, self._context.now()))  # The site's owner saw a request.
                raise NoRoom(self.connections.next_retry_at(self._context.now()))
            wait = max(throttle.pause(size, rate, now) for throttle, rate in caps) if caps else 0.0
            paused += wait
            return wait

        exchange.on_bytes = on_bytes

    def _apply_cookies_and_backoff(self, exchange: Exchange, item: WorkItem) -> float:
        """Take in Set-Cookie, and any Retry-After, 429 or 503. Return the seconds to back off."""
        response, template = exchange.response, self._context.template
        cookie_domain, lock_domain = item.host.cookie_domain, item.host.lock_domain
        if (template.http.cookies or cookie_domain.is_secret) and (values := response.header_values("set-cookie")):
            if exchange.objection and cookie_domain.name in self._context.logged_in:
                cookie_domain.untrusted_cookies = cookie_domain.untrusted_cookies or Cookies()
                cookie_domain.untrusted_cookies.accept(item.url.without_route, values)
            else:
                cookie_domain.cookies = cookie_domain.cookies or Cookies()
                cookie_domain.cookies.accept(item.url.without_route, values)
                self._buffer.domains.add(cookie_domain)
        asked, date = response.header("retry-after"), response.header("date")
        if not (retries.is_retried(response.status) if asked else response.status in delays.BUSY_STATUSES):
            if lock_domain.consecutive_busy:
                lock_domain.consecutive_busy = 0
                self._buffer.domains.add(lock_domain)
            return 0.0
        # One broken page that says so again and again is no sign that the whole site is getting worse.
        if not item.pending.tries or not lock_domain.consecutive_busy:
            lock_domain.consecutive_busy += 1
        backoff = delays.backoff(template.politeness, lock_domain.consecutive_busy, asked, date, self._clock.time())
        self._back_off(lock_domain, backoff + _CLOCK_ERROR)
        return backoff

    def _back_off(self, lock_domain: Domain, seconds: float) -> None:
        """Store the domain's backoff, so that it survives a restart or the loss of Redis."""
        lock_domain.backoff_until = max(lock_domain.backoff_until, self._context.now() + seconds)
        self._buffer.domains.add(lock_domain)
        # After a crash nothing is fetched for as long as a batch may have taken, which covers a shorter delay.
        if seconds > LONGEST_BATCH or lock_domain.consecutive_busy:
            self._buffer.due.set()

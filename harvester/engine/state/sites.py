"""What a job runner knows of servers, hosts and domains.

Only work queues keep these alive. Once a queue is given back another shift may change them, so they are read afresh
when it returns.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from gevent.lock import Semaphore

from harvester.engine.state.job_context import JobContext
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.engine.state.worker_env import WorkerEnv
from harvester.fetch.cookies import Cookies
from harvester.fetch.exchange import FetchError
from harvester.policy.failures.health import Health
from harvester.policy.politeness.delays import Throttle, politeness_for
from harvester.policy.politeness.robots import Robots
from harvester.urls import Url
from harvester.urls.domains import registered_domain
from harvester_db import model
from harvester_db.crawl import sites


@dataclass(eq=False)
class Domain:
    """A domain's cookies and backoff."""

    name: str
    cookies: Cookies | None = None
    backoff_until: float = 0.0
    consecutive_busy: int = 0  # Busy answers are those such as 429 and 503.
    is_secret: bool = False  # Its cookies are a login's, and are neither stored nor archived.
    # Where there is a login, these came over connections that may not carry its secrets, and go back only over such.
    untrusted_cookies: Cookies | None = None
    gate_passed_at: float = 0.0  # The time is by this machine's clock.
    gap_ends_at: float = 0.0  # The whole gap after a rendered page's or a stream's last request has passed by then.
    segment_due_at: float = 0.0  # A stream's next segment may be asked for at this time.

    @property
    def has_cookies(self) -> bool:
        return bool(self.cookies or self.untrusted_cookies)

    def row(self) -> model.DomainRow:
        cookies = self.cookies.stored() if self.cookies and not self.is_secret else None
        return model.DomainRow(self.name, cookies, self.backoff_until, self.consecutive_busy)


@dataclass(eq=False)
class Host:
    """A host name, with its quota's counts and a server for each scheme and port."""

    cookie_domain: Domain  # Cookies belong to the host's registered domain.
    lock_domain: Domain  # The host is locked by this name, which also holds the backoff.
    usage: model.Usage = field(default_factory=model.Usage)
    in_flight: int = 0
    broken_off: int = 0  # This many transfers in a row were long, and found no room.
    throttle: Throttle = field(default_factory=Throttle)
    servers: dict[str, Server] = field(default_factory=dict)


@dataclass(eq=False)
class Server:
    """An origin, with its robots.txt and its health."""

    host: str
    origin: str
    usage: model.Usage = field(default_factory=model.Usage)
    in_flight: int = 0
    robots: Robots | None = None
    robots_at: float = 0.0
    robots_text: str = ""  # It is kept only where a site's own User-Agent may choose another group in it.
    robots_by_agent: dict[str, Robots] = field(default_factory=dict)
    sitemaps_offered_at: int | None = None  # The sitemaps were queued by a route of this cost.
    last_failure: FetchError | None = None
    failed_until: float = 0.0
    failures: int = 0  # This many requests in a row got no answer.
    dead_until: float = 0.0
    preparing: Semaphore = field(default_factory=Semaphore)
    health: Health = field(default_factory=Health)
    outage: model.Outage | None = None
    held_until: float = 0.0  # The server is held back while our own network is down.
    checking: Semaphore = field(default_factory=Semaphore)  # It is held during a probe, whose verdict others await.

    def adopt_robots(self, context: JobContext, text: str) -> None:
        self.robots, self.robots_by_agent, self.sitemaps_offered_at = context.robots(text), {}, None
        self.robots_text = text if context.template.robots.match_user_agent and context.template.sites else ""


class Sites:
    """Loads hosts from the database, and shares each one among the queues that use it."""

    def __init__(self, env: WorkerEnv, context: JobContext) -> None:
        self._env, self._context, self._job_id = env, context, context.job_id
        self._hosts = WeakValueDictionary[str, Host]()
        self._domains = WeakValueDictionary[str, Domain]()

    def item_for(self, queue: WorkQueue, item: WorkItem, url: Url) -> WorkItem:
        """Make the URL of a request that `item` needs first."""
        return self.item_of(queue, item.pending, url, item.rank)

    def item_of(self, queue: WorkQueue, pending: model.PendingUrl, url: Url, rank: float = 0.0) -> WorkItem:
        if url.host not in queue.hosts:
            queue.hosts |= self.hosts([url.host])
        template = self._context.link_judge.overlays.of(url)
        politeness = politeness_for(url.host, template.politeness)
        return WorkItem(pending, url, queue.hosts[url.host], politeness, template, rank)

    def forget(self, queues: Collection[str]) -> None:
        """Have the sites of these queues read from the database again."""
        by_domain = self._context.template.frontier.queue_by == "domain"
        for name, host in list(self._hosts.items()):
            if (host.cookie_domain.name if by_domain else name) in queues:
                del self._hosts[name]
                if by_domain:
                    self._domains.pop(host.cookie_domain.name, None)

    def hosts(self, names: Collection[str]) -> dict[str, Host]:
        template, now = self._context.template, self._context.now()
        found = {name: host for name in names if (host := self._hosts.get(name))}
        missing = {
            name: (registered_domain(name), politeness_for(name, template.politeness).lock)
            for name in names
            if name not in found
        }
        if not missing:
            return found
        domain_names = list({name for pair in missing.values() for name in pair})
        # These are held across the query, or one that was freed meanwhile would come back without its last changes.
        domains = {name: domain for name in domain_names if (domain := self._domains.get(name))}
        server_rows, domain_rows = self._env.run_query(sites.load, self._job_id, [*missing], domain_names)
        stored = {row.name: _domain(row) for row in domain_rows if row.name not in domains}
        for name in domain_names:
            domains[name] = self._domains.setdefault(name, stored.get(name) or Domain(name))
            if name in self._context.secret_cookies:
                domains[name].cookies, domains[name].is_secret = self._context.secret_cookies[name], True
        # The locks know this too, unless Redis has lost its memory.
        for name, until in self._env.run_query(sites.rests, domain_names).items():
            until = min(until, now + template.politeness.max_retry_after)
            domains[name].backoff_until = max(domains[name].backoff_until, until)
        loaded = {name: Host(domains[registered], domains[lock]) for name, (registered, lock) in missing.items()}
        for row in server_rows:
            loaded[row.host].servers[row.origin] = _server(self._context, row)
            loaded[row.host].usage.add(row.usage)
        return found | {name: self._hosts.setdefault(name, host) for name, host in loaded.items()}


def server_of(host: Host, url: Url) -> Server:
    return host.servers.get(url.origin) or host.servers.setdefault(url.origin, Server(url.host, url.origin))


def _server(context: JobContext, row: model.ServerRow) -> Server:
    server = Server(row.host, row.origin, row.usage, robots_at=row.robots_at or 0.0)
    if row.robots is not None:
        server.adopt_robots(context, row.robots)
    if row.health and context.patience:
        server.health, server.outage = Health.from_stored(row.health), row.outage
    return server


def _domain(row: model.DomainRow) -> Domain:
    return Domain(row.name, Cookies(row.cookies) if row.cookies else None, row.quiet_until, row.strikes)

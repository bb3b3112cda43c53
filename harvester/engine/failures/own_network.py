"""Telling a fault of our own proxy or network from a stretch of dead domains, and waiting for it to pass."""

from __future__ import annotations

import logging

from gevent.lock import Semaphore

from harvester import urls
from harvester.engine.failures import probes
from harvester.engine.network.fetcher import PauseJob
from harvester.engine.state.concurrency import ServerAway
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.results import ResultBuffer
from harvester.engine.state.sites import Server
from harvester.engine.state.worker_env import WorkerEnv
from harvester.formatting import iso_time, one_line, readable_time
from harvester.policy.failures import outages
from harvester.urls.domains import registered_domain
from harvester_db.crawl import outages as stored
from harvester_db.model import Outage

log = logging.getLogger(__name__)

_CONTROLS = 3


class OwnNetwork:
    """Waits out a failure of our own network. URLs are tried at growing gaps and spend no tries, until one answers."""

    def __init__(self, env: WorkerEnv, context: JobContext, buffer: ResultBuffer) -> None:
        self._env, self._context, self._buffer = env, context, buffer
        self._outage = context.circumstances.network_outage
        self._failures = outages.Failures()
        self._answers = 0
        self._checking = Semaphore()
        self._is_certain = False

    @property
    def outage(self) -> Outage | None:
        """The outage that is being waited out. One that is surely ours still holds while the job is pausing for it."""
        return None if self._outage and outages.is_given_up(self._outage) and not self._is_certain else self._outage

    def got_through(self) -> None:
        self._answers += 1
        self._failures.clear()
        if self._outage:
            if self.outage:
                log.warning("job %d: requests get through again", self._context.job_id)
            self._set(None)

    def after_failure(self, uri: CrawlUrl, cause: str) -> None:
        """Raise ServerAway if our own network is to blame, and PauseJob once the wait for it has run out."""
        if not self._context.patience:
            return
        self._failures.add(uri.host.cookie_domain.name, bool(uri.server.health.witnesses))
        if self._is_due() and not uri.item.requester.is_waiting:
            with self._checking:
                if self._is_due():
                    self._check(uri, cause)
        if outage := self.outage:
            raise self._hold(uri.server, outage)

    def wait_for_proxy(self, server: Server, cause: str) -> ServerAway:
        """Wait for a proxy that cannot be reached, which is surely our fault. Raise PauseJob once the wait runs out."""
        if self._outage is None or not self.outage or self._context.now() >= self._outage.probe_at:
            self._wait_longer(cause, is_certain=True)
        assert self._outage
        return self._hold(server, self._outage)

    def _is_due(self) -> bool:
        if self._outage is None:
            return self._failures.point_to_us(self._context.now())
        return self.outage is not None and self._context.now() >= self._outage.probe_at

    def _check(self, uri: CrawlUrl, cause: str) -> None:
        answers, controls = self._answers, self._controls()
        for origin in controls:
            if self._answers == answers:
                probes.ask_for_robots(uri, origin)
        if self._answers == answers:
            self._wait_longer(f"nothing gets through, so our proxy or network may be down ({cause})", bool(controls))
        else:
            self._failures.trust(self._context.now())

    def _controls(self) -> list[str]:
        """Return servers that are known to be good, each on another domain. Those that have just failed come last."""
        known = self._env.run_query(stored.good_origins, self._context.job_id)
        by_domain = {registered_domain(urls.split(f"{origin}/").host): origin for origin in known}
        domains = sorted(by_domain, key=lambda domain: domain in self._failures.domains)
        return [by_domain[domain] for domain in domains[:_CONTROLS]]

    def _wait_longer(self, cause: str, is_certain: bool) -> None:
        """Without a good server to go by, the domains may simply all be dead, and are left to fail in the end."""
        now = self._context.now()
        if self._outage is None:
            outage = outages.begin(outages.OUR_NETWORK, one_line(cause, 300), now, self._context.patient_until())
            until = iso_time(outage.until)[:19]
            log.warning("job %d: %s; waiting until %sZ", self._context.job_id, outage.cause, until)
        else:
            outage = outages.after_failed_probe(self._outage, now)
        self._set(outage)
        self._is_certain = is_certain
        if is_certain and outages.is_given_up(outage):
            raise PauseJob(f"{outage.cause}, after {readable_time(now - outage.since)} of waiting")

    def _hold(self, server: Server, outage: Outage) -> ServerAway:
        server.held_until = max(outage.probe_at, self._context.now() + outages.MOMENT)
        return ServerAway(server.held_until, outage.cause)

    def _set(self, outage: Outage | None) -> None:
        self._outage = self._buffer.outages[outages.OUR_NETWORK] = outage

"""The parts with which one process crawls one job, wired together."""

from __future__ import annotations

from gevent.threadpool import ThreadPool

from harvester.engine.failures.own_network import Network
from harvester.engine.leased_queues import LeasedQueues
from harvester.engine.links.listings import Lists
from harvester.engine.network.dns import Addresses
from harvester.engine.network.fetcher import Fetcher
from harvester.engine.network.logins import Logins
from harvester.engine.output.capture_writer import Recorder
from harvester.engine.rendering.renderer import renderer_for
from harvester.engine.scope.quotas import Budget
from harvester.engine.state.job_context import Brief
from harvester.engine.state.results import Ledger
from harvester.engine.state.sites import Sites
from harvester.engine.state.worker_env import Station
from harvester_db.model import Job, Lease


class Crawler:
    """Holds all that outlasts a single URL. A step reaches it as `uri.crawler` or `batch.crawler`."""

    def __init__(self, station: Station, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        self.station = station
        self.lease = lease
        self.brief = Brief(station, lease.job_id)
        self.ledger = Ledger(self.brief.revision)
        self.sites = Sites(station, self.brief)
        self.budget = Budget(station, self.brief, self.ledger)
        self.network = Network(station, self.brief, self.ledger)
        addresses = Addresses(self.brief, self.ledger, station.lookup, resolvers)
        self.fetcher = Fetcher(station, self.brief, self.ledger, addresses, job, self.network.got_through)
        self.logins = Logins(self.brief, self.sites, self.fetcher)
        self.lists = Lists()
        self.recorder = Recorder(station, self.brief, lease, job)
        self.renderer = renderer_for(self, job)
        self.leased = LeasedQueues(station, self.brief, lease, job, self.fetcher, self.renderer.most_queues)
        self.captured = 0  # URLs that have been committed

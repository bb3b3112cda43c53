"""The parts with which one process crawls one job, wired together."""

from __future__ import annotations

from gevent.threadpool import ThreadPool

from harvester.crawl.addresses import Addresses
from harvester.crawl.brief import Brief
from harvester.crawl.budget import Budget
from harvester.crawl.fetcher import Fetcher
from harvester.crawl.leased_queues import LeasedQueues
from harvester.crawl.lists import Lists
from harvester.crawl.logins import Logins
from harvester.crawl.network import Network
from harvester.crawl.recorder import Recorder
from harvester.crawl.renderer import renderer_for
from harvester.crawl.results import Ledger
from harvester.crawl.sites import Sites
from harvester.crawl.station import Station
from harvester_db.rows import Job, Lease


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

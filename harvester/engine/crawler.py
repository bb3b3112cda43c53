"""The parts with which one process crawls one job, wired together."""

from __future__ import annotations

from gevent.threadpool import ThreadPool

from harvester.engine.failures.own_network import OwnNetwork
from harvester.engine.leased_queues import LeasedQueues
from harvester.engine.links.listings import Listings
from harvester.engine.network.dns import Addresses
from harvester.engine.network.fetcher import Fetcher
from harvester.engine.network.logins import Logins
from harvester.engine.output.capture_writer import CaptureWriter
from harvester.engine.rendering.renderer import renderer_for
from harvester.engine.scope.quotas import QuotaTracker
from harvester.engine.state import turns
from harvester.engine.state.concurrency import PrioritySemaphore
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.results import ResultBuffer
from harvester.engine.state.sites import Sites
from harvester.engine.state.worker_env import WorkerEnv
from harvester_db.model import Job, Lease


class Crawler:
    """Holds all that outlasts a single URL. A step reaches it as `uri.crawler` or `batch.crawler`."""

    def __init__(self, env: WorkerEnv, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        self.env = env
        self.lease = lease
        self.context = JobContext(env, lease.job_id)
        self.buffer = ResultBuffer(self.context.revision)
        self.sites = Sites(env, self.context)
        self.quota_tracker = QuotaTracker(env, self.context, self.buffer)
        self.network = OwnNetwork(env, self.context, self.buffer)
        addresses = Addresses(self.context, self.buffer, env.lookup, resolvers)
        self.fetcher = Fetcher(env, self.context, self.buffer, addresses, job, self.network.got_through)
        self.logins = Logins(self.context, self.sites, self.fetcher)
        self.lists = Listings()
        self._link_turns = PrioritySemaphore(turns.PER_JOB)
        self.capture_writer = CaptureWriter(env, self.context, lease, job)
        self.renderer = renderer_for(self, job)
        self.leased = LeasedQueues(env, self.context, lease, job, self.fetcher, self.renderer.most_queues)
        self.captured = 0  # A URL counts once it is committed.

    def new_turn(self) -> turns.Turn:
        return turns.Turn(self._link_turns, self.env.link_turns)

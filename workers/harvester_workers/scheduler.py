"""`harvester scheduler`: fires harvests and reconciles until it is stopped."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence

from kombu.exceptions import OperationalError
from redis import RedisError

from harvester import environment
from harvester.planning.harvests import firing
from harvester.planning.jobs import status
from harvester.planning.reconciler import Reconciler, Survey
from harvester.policy.scheduling.capacity import Worker, workers_wanted
from harvester.postcrawl.annual import tallying
from harvester.postcrawl.index import filling
from harvester.postcrawl.notifications.webhooks import Sender
from harvester.postcrawl.pruner import Pruner
from harvester_db.model import JobState
from harvester_db.planning import nodes, shifts
from harvester_workers import monitoring, text_task
from harvester_workers.app import make_app, send_shift
from harvester_workers.monitoring import Gauge
from harvester_workers.service import RetriedActivity, Stop, heartbeat_timeout, node_name, wait_for_database

log = logging.getLogger(__name__)

_TICK = 0.5
_SHORT_TICK = 0.1
_STUCK_AFTER = 60.0


class Scheduler:
    """Runs the reconciler, the firing of harvests, the webhooks and the pruning. Any number can run at once."""

    def __init__(self) -> None:
        self.name = node_name(nodes.SCHEDULER)
        self._database, self._app = environment.database("scheduler"), make_app()
        self._reconciler = Reconciler(self._database, self._send, environment.lease_seconds())
        self._ticking, self._firing = RetriedActivity("scheduling"), RetriedActivity("firing harvests")
        self._sending = RetriedActivity("sending shifts", OperationalError, RedisError, OSError)
        self._survey = Survey([], [], [], {})
        # The counts by channel are empty until the first tick, since an autoscaler would act on a 0.
        self._workers_wanted: dict[str, int] = {}
        self._unserved: set[str] = set()
        self._ticked_at, self._tick_seconds = time.monotonic(), 0.0
        self._can_send, self._leads = True, False
        self._fired = threading.Event()
        self._redis = monitoring.RedisWatch()
        self._webhooks = Sender(self._database, environment.networks())

    def run(self, metrics: tuple[str, int] | None) -> None:
        stop = Stop()
        if metrics:
            monitoring.serve(metrics, self._problems, self._gauges)
        wait_for_database(self._database, stop)
        log.info("the scheduler is running")
        # Firing has its own thread, because queueing a million seeds must not delay the expiry of a lease.
        threading.Thread(target=self._fire, args=(stop,), daemon=True).start()
        threading.Thread(target=self._webhooks.run, args=(threading.Event(),), daemon=True).start()
        pruner = Pruner(self._database, environment.storage, environment.work_folder())
        threading.Thread(target=pruner.run, args=(threading.Event(), lambda: self._leads), daemon=True).start()
        indexing = (self._database, environment.storage, threading.Event(), lambda: self._leads)
        threading.Thread(target=filling.keep_up, args=indexing, daemon=True).start()
        threading.Thread(target=tallying.keep_up, args=indexing, daemon=True).start()
        extracting = (self._database, self._app, lambda: self._leads)
        threading.Thread(target=text_task.send_when_due, args=extracting, daemon=True).start()
        while not stop.is_set:
            with self._ticking.attempt():
                self._tick()
            # Ticks come faster while a job has only its last file to store, unless storing has come to a halt.
            jobs = [job_work.poll.job for job_work in self._survey.work]
            is_ending = any(not job.pending and job.now - job.touched_at < 2 * _TICK for job in jobs)
            self._fired.wait(_SHORT_TICK if is_ending else _TICK)
            self._fired.clear()
        with self._ticking.attempt():
            nodes.sign_out(self._database, self.name)

    def _fire(self, stop: Stop) -> None:
        while not stop.is_set:
            with self._firing.attempt():
                if firing.fire_due(self._database):
                    self._fired.set()
            stop.wait(_SHORT_TICK)

    def _tick(self) -> None:
        began, self._can_send = time.monotonic(), True
        this = nodes.Node(self.name, nodes.SCHEDULER, [], problem=self._redis.problem)
        nodes.sign_in(self._database, this, heartbeat_timeout())
        alive = nodes.alive(self._database)
        schedulers = (node for node in alive if node.role == nodes.SCHEDULER)
        leader = min(schedulers, key=lambda node: (bool(node.problem), node.name), default=this)
        self._leads = leader.name == self.name
        self._survey = survey = self._reconciler.tick(self._leads)
        self._workers_wanted = self._count_workers_wanted(survey, alive)
        lacks = {channel: status.lack_of_worker(channel, alive) for channel, count in survey.wanted.items() if count}
        for channel, lack in lacks.items():
            if lack and channel not in self._unserved:
                log.warning(lack, extra={"channel": channel})
        self._unserved = {channel for channel, lack in lacks.items() if lack}
        self._ticked_at = time.monotonic()
        self._tick_seconds = self._ticked_at - began

    def _count_workers_wanted(self, survey: Survey, alive: Sequence[nodes.Node]) -> dict[str, int]:
        with_chores = shifts.channels_with_chores(self._database)
        # Workers that have a problem count too, or an outage of Redis would make it seem that there are none.
        workers = [node for node in alive if node.role == nodes.WORKER]
        sized = [Worker(node.name, node.channels, node.fewest, node.most) for node in workers]
        # A channel that was reported once is always reported, since a gauge that vanishes is not 0.
        channels = {"selective", "snapshot", *self._workers_wanted, *survey.wanted, *with_chores}
        wanted = {}
        for channel in channels.union(*(node.channels for node in workers)):
            to_fetch = workers_wanted(survey.wanted.get(channel, 0), channel, sized)
            # A worker that cannot store its files has the only copy of them.
            holding_files = sum(1 for node in workers if channel in node.channels and node.storing_problem)
            wanted[channel] = max(to_fetch, holding_files, 1) if channel in with_chores else to_fetch
        return wanted

    def _send(self, name: str, job_id: int, channel: str) -> None:
        if self._can_send:
            with self._sending.attempt():
                send_shift(self._app, name, job_id, channel)
            self._can_send = self._sending.cause is None  # After one timeout, this tick sends nothing more.
        if not self._can_send:
            shifts.end(self._database, name)

    def _problems(self) -> list[str]:
        causes = [self._ticking.cause, self._firing.cause, monitoring.redis_problem()]
        if time.monotonic() - self._ticked_at > _STUCK_AFTER:
            causes.append("no tick has ended for a minute")
        return list(dict.fromkeys(cause for cause in causes if cause))

    def _gauges(self) -> list[Gauge]:
        survey = self._survey
        gauges = [Gauge("scheduler_tick_seconds", "How long the last tick took.", self._tick_seconds)]
        for channel, workers in sorted(self._workers_wanted.items()):
            work = [job_work for job_work in survey.work if job_work.poll.job.channel == channel]
            jobs, processes = [job_work.poll.job for job_work in work], survey.wanted.get(channel, 0)
            figures = {
                "workers_wanted": ("To fetch what is ready, store files and close jobs.", workers),
                "processes_wanted": ("For the work that is ready.", processes),
                "workers": ("That can take work.", sum(channel in worker.channels for worker in survey.workers)),
                "shifts": ("Alive or on their way.", sum(shift.channel == channel for shift in survey.active_shifts)),
                "ready_queues": ("Leased, or waiting to be.", sum(job_work.ready_queues for job_work in work)),
                "pending_urls": ("In unfinished jobs.", sum(job.pending for job in jobs)),
            }
            gauges += [Gauge(name, text, value, {"channel": channel}) for name, (text, value) in figures.items()]
            states = Counter(map(status.state_of, jobs))
            for state in (JobState.RUNNING, JobState.PAUSED, status.STOPPING):
                gauges.append(Gauge("jobs", "Unfinished jobs.", states[state], {"channel": channel, "state": state}))
            for job in jobs:
                labels = {"channel": channel, "job_id": str(job.id)}
                counts = {"captured_urls": job.objects, "captured_bytes": job.bytes, "failed_urls": job.failed}
                for name, value in counts.items():
                    gauges.append(Gauge(f"job_{name}", "Of an unfinished job.", value, labels))
        return gauges

"""Which of a job's queues this shift holds, and how many it should leave to other shifts."""

from __future__ import annotations

from harvester.engine.network.fetcher import Fetcher
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.work_queues import WorkQueue
from harvester.engine.state.worker_env import WorkerEnv
from harvester.policy.scheduling import lease_policy
from harvester_db.crawl import leases
from harvester_db.errors import LeaseLost
from harvester_db.model import Job, Lease, Queue

_POLL_EVERY = 0.5
_TIME_SLICE = 60.0  # A queue is given back after this long if others are waiting for room.
_MAX_HOSTS = 2000  # A queue is given back when it has this many hosts in memory.


class LeasedQueues:
    """The queues under one lease, with the latest reading of the job's row.

    Queues are taken and given back by commits. This class only says how many to take, and closes those that should go.
    """

    def __init__(
        self, env: WorkerEnv, context: JobContext, lease: Lease, job: Job, fetcher: Fetcher, most_queues: int
    ) -> None:
        self.by_name: dict[str, WorkQueue] = {}
        self.job = job
        self.committed_at = env.clock.monotonic()
        self._env, self._context, self._lease, self._fetcher = env, context, lease, fetcher
        self._limit = most_queues
        self._is_ending = False
        self.is_making_way = False  # The shift keeps the job only for its long transfers.
        self._began = self._polled_at = self.committed_at
        self._waiting_for: float | None = 0.0  # A queue has been ready for so many seconds with no shift on it.
        self._shared_among = 1  # Queues have been left for this many shifts.
        self._apply(job)

    def add(self, queue: Queue) -> None:
        work_queue = self.by_name[queue.name] = WorkQueue(
            queue, self._context.decisions.get(queue.id, {}), self._env.clock
        )
        if self._is_ending:
            work_queue.close()

    def end(self) -> None:
        """Close every queue, and take no more."""
        self._is_ending = True
        self._close_all()

    def make_way(self) -> None:
        """Close every queue, and take no more until `is_making_way` is cleared."""
        self.is_making_way = True
        self._close_all()

    def committed(self, job: Job, taken: list[Queue], wanted: int) -> None:
        self.committed_at = self._env.clock.monotonic()
        for queue in taken:
            self.add(queue)
        if len(taken) < wanted:
            self._waiting_for = None
        self._apply(job)

    def poll(self) -> bool:
        """Learn what others have done to the job, without taking its lock. Return False if it is too soon to ask."""
        now = self._env.clock.monotonic()
        if self.by_name and now - self._polled_at < _POLL_EVERY:
            return False
        self._polled_at = now
        if not (found := self._env.run_query(leases.poll, [self._lease])):
            raise LeaseLost(f"the lease on job {self.job.id} was taken back")
        job, self._waiting_for, _ = found[self._lease.id]
        self._apply(job)
        if job.revision != self._context.revision:
            self.refresh_rules()
        is_full = self.busy >= self._most_queues and self._context.take_order != "begun"
        is_crowded = is_full and self._waiting_for is not None
        for queue in self._open():
            if len(queue.hosts) > _MAX_HOSTS or (is_crowded and now - queue.since > _TIME_SLICE):
                queue.close()
        return True

    def is_news(self, poll: leases.JobPoll) -> bool:
        """Whether this reading of the job shows something to act on."""
        job, known = poll.job, self.job
        if (job.revision, job.leases) != (self._context.revision, known.leases) or not job.wants_shifts:
            return True
        return poll.waiting_for is not None and self._room(poll.waiting_for) > 0

    def refresh_rules(self) -> None:
        if self._context.refresh():
            # The queues are taken again at once, and the URLs that were waiting are then judged by the new rules.
            self._close_all()

    @property
    def room(self) -> int:
        """How many more queues to take."""
        return self._room(self._waiting_for)

    @property
    def busy(self) -> int:
        """How many queues count against the limits. Those that a long transfer keeps have a bound of their own."""
        return len(self.by_name) - len(self._fetcher.connections.long_queues)

    @property
    def wants_more(self) -> bool:
        return self._waiting_for is not None and self.room > 0

    @property
    def _most_queues(self) -> int:
        """Where the queues in progress are to be finished first, the rest are not even begun."""
        connections = self._fetcher.connections.size
        return min(connections, self._limit) if self._context.take_order == "begun" else self._limit

    def _apply(self, job: Job) -> None:
        self.job = job
        self._context.set_clock(job)
        is_shared = job.pending >= leases.SMALL_JOB
        shifts = max(job.leases, self._env.shifts if is_shared else 1)
        self._fetcher.share_with(max(min(shifts, job.active_queues), 1))
        self._shared_among = min(self._shared_among, job.leases)
        # A shift that joined while the job was too small to share is owed its queues once the job has grown.
        if is_shared and job.leases > self._shared_among:
            self._shared_among = job.leases
            for queue in self._open()[self._share(None) :]:
                queue.close()

    def _room(self, waiting_for: float | None) -> int:
        return 0 if self._is_ending or self.is_making_way else max(self._share(waiting_for) - self.busy, 0)

    def _share(self, waiting_for: float | None) -> int:
        if self._lease.is_guest:
            return self._most_queues
        job = self.job
        waited = min(waiting_for or 0.0, self._env.clock.monotonic() - self._began)
        shifts = max(job.leases, self._env.shifts) if job.pending >= leases.SMALL_JOB else 1
        return min(lease_policy.share(job.active_queues, shifts, waited), self._most_queues)

    def _open(self) -> list[WorkQueue]:
        """Return the queues that would go back soon if they were closed."""
        long = self._fetcher.connections.long_queues
        return [queue for queue in self.by_name.values() if not queue.stopping.is_set() and queue.id not in long]

    def _close_all(self) -> None:
        for queue in self.by_name.values():
            queue.close()

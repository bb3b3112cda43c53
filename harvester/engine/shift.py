"""A stretch of crawling by one process, on as many jobs as it has room for."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import gevent
from gevent.pool import Group
from gevent.threadpool import ThreadPool

from harvester.engine.job_runner import JobRunner
from harvester.engine.rendering.browser_jobs import BrowserJobs
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import InputError, StorageError
from harvester.formatting import one_line
from harvester.policy.scheduling.lease_policy import MAX_JOBS, MAX_QUEUES
from harvester_db.crawl import leases
from harvester_db.errors import DatabaseError, DataRefused, LeaseLost, NoSuchJob
from harvester_db.model import Job, Lease
from harvester_db.planning import jobs

log = logging.getLogger(__name__)

_TICK = 0.1
_LOOK_FOR_JOBS = 0.5
_POLL_EVERY = 0.5
_AFTER_FAILURE = 10.0  # A job that has failed in this shift is left alone for this long.
_RESOLVERS = 32


class _Failure(NamedTuple):
    error: Exception
    at: float


class Shift:
    """Takes a lease on each job that has work, and crawls them side by side in one process."""

    def __init__(self, env: WorkerEnv, name: str) -> None:
        self.name = name
        self.captured = Counter[int]()  # The key is the job's id.
        self._env = env
        self._runners: dict[int, JobRunner | None] = {}  # A runner is None while it is being set up.
        self._browser_jobs = BrowserJobs(env)
        self._failures: dict[int, _Failure] = {}  # A job's failure is kept until the job is taken up again.
        self._error: Exception | None = None

    def run(self, find_jobs: Callable[[], Iterable[int]], grace: Callable[[], float | None]) -> None:
        """Work until no job has work for this shift, or until `grace` gives the seconds left for fetches in flight.

        A job that fails leaves the others at work, and its error is raised once they are done.
        If this raises, some of the shift's leases may still stand.
        """
        resolvers, working, looked_at = ThreadPool(_RESOLVERS), Group(), -math.inf
        watcher = gevent.spawn(self._watch_jobs)
        try:
            while True:
                seconds = 2.0 if self._error else grace()
                if seconds is not None:
                    for runner in filter(None, self._runners.values()):
                        runner.end(seconds)
                elif self._env.clock.monotonic() - looked_at >= _LOOK_FOR_JOBS:
                    looked_at = self._env.clock.monotonic()
                    if self._has_room():
                        self._join(find_jobs, grace, working, resolvers)
                if not working:
                    break
                is_dormant = all(runner and runner.is_dormant for runner in self._runners.values())
                working.join(_LOOK_FOR_JOBS if is_dormant else _TICK)
        finally:
            watcher.kill()
            working.kill()
            # A look-up cannot be cut short, and nobody needs its answer any more.
            gevent.with_timeout(1, resolvers.kill, timeout_value=None)
        if self._failures:
            raise max(self._failures.values(), key=lambda failure: failure.at).error
        if self._error:
            raise self._error

    def make_way(self) -> None:
        """Give back all but the long transfers, and take up jobs afresh, as a new shift in this process would."""
        for runner in filter(None, self._runners.values()):
            if runner.crawler.fetcher.connections.long:
                runner.crawler.leased.make_way()
            else:
                runner.end()

    def _watch_jobs(self) -> None:
        """Poll in one query for all the runners that are gathering results, so that they can sleep meanwhile."""
        while True:
            gevent.sleep(_POLL_EVERY)
            self._env.sockets.jobs = max(len(self._runners), 1)
            runners = list(filter(None, self._runners.values()))
            for runner in runners:
                runner.jobs_in_shift = len(runners)
            if gathering := {runner.crawler.lease: runner for runner in runners if runner.crawler.buffer.is_gathering}:
                try:
                    polls = self._env.run_query(leases.poll, [*gathering])
                except DatabaseError:
                    polls = {}  # Each runner then asks for itself, and deals with the failure.
                for lease, runner in gathering.items():
                    runner.notice(polls.get(lease.id))

    def _has_room(self) -> bool:
        """A job that has nothing but long transfers here takes no room."""
        held = [runner.crawler.leased for runner in filter(None, self._runners.values())]
        only_long = sum(1 for leased in held if leased.by_name and not leased.busy)
        return len(self._runners) - only_long < MAX_JOBS and sum(leased.busy for leased in held) < MAX_QUEUES

    def _join(
        self,
        find_jobs: Callable[[], Iterable[int]],
        grace: Callable[[], float | None],
        working: Group,
        resolvers: ThreadPool,
    ) -> None:
        try:
            job_ids = list(find_jobs())
        except Exception as error:
            self._error = self._error or error
            return
        for job_id in job_ids:
            if self._error or not self._has_room() or grace() is not None:
                return
            if runner := self._runners.get(job_id):
                runner.crawler.leased.is_making_way = False
            if job_id in self._runners or self._has_just_failed(job_id):
                continue
            try:
                joined = self._lease(job_id)
            except Exception as error:
                self._give_up(job_id, error)
                continue
            if joined:
                self._runners[job_id] = None
                self._failures.pop(job_id, None)
                working.spawn(self._work, *joined, resolvers)
                gevent.sleep(0)

    def _has_just_failed(self, job_id: int) -> bool:
        failure = self._failures.get(job_id)
        return failure is not None and self._env.clock.monotonic() - failure.at < _AFTER_FAILURE

    def _lease(self, job_id: int) -> tuple[Lease, Job] | None:
        if self._browser_jobs.is_one_too_many(job_id, list(self._runners)):
            return None
        # A shift that lingers without end keeps the job's clock running through any wait.
        even_idle = math.isinf(self._env.linger)
        env = self._env
        return env.run_query(leases.join, job_id, self.name, env.lease_seconds, even_idle, env.channels)

    def _work(self, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        try:
            self._work_or_pause(lease, job, resolvers)
        except LeaseLost as lost:
            log.warning("%s; what was not committed will be fetched again", lost)
        except Exception as error:
            self._give_up(job.id, error)
        finally:
            if ended := self._runners.pop(job.id):
                self.captured[job.id] += ended.crawler.captured

    def _work_or_pause(self, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        """A job is paused if its fault would come back, since every shift would fetch the same pages and fail."""
        try:
            runner = self._runners[job.id] = JobRunner(self._env, lease, job, resolvers)
            runner.run()
        except DataRefused as error:
            log.warning("job %d is paused: %s", job.id, error, extra={"job": job.id})
            self._pause(job.id, one_line(str(error), 500))
        except (LeaseLost, NoSuchJob, DatabaseError, StorageError):
            raise
        except InputError as error:  # For example, the worker may lack the key to the job's passwords.
            self._pause(job.id, str(error))
        except Exception as error:
            log.exception("job %d is paused after an internal error", job.id)
            self._pause(job.id, one_line(f"an internal error: {error!r}", 300))

    def _pause(self, job_id: int, reason: str) -> None:
        self._env.run_query(jobs.pause, job_id, reason)
        self._env.run_query(leases.revoke, job_id, self.name)

    def _give_up(self, job_id: int, error: Exception) -> None:
        """Hand a job back after a failure that may pass, such as a lost connection or a file that cannot be written."""
        if isinstance(error, NoSuchJob):  # A test run has been discarded.
            return
        self._failures[job_id] = _Failure(error, self._env.clock.monotonic())
        if self._runners.keys() - {job_id}:
            log.warning("job %d must wait: %s", job_id, error, extra={"job": job_id})
        try:
            self._env.run_query(leases.revoke, job_id, self.name)
        except NoSuchJob:
            pass
        except Exception as second:
            # The shift would keep renewing a lease that nobody works under, so it has to end.
            self._error = self._error or second

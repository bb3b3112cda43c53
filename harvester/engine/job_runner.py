"""A shift's work on one job: the loop that commits results and loads URLs, and the reasons for which it stops."""

from __future__ import annotations

import contextlib
import math

import gevent
from gevent.threadpool import ThreadPool

from harvester.engine import pipeline
from harvester.engine.crawler import Crawler
from harvester.engine.failures import outages
from harvester.engine.fetch_loops import FetchLoops
from harvester.engine.network.fetcher import PauseJob
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.worker_env import WorkerEnv
from harvester.errors import StorageError
from harvester.formatting import readable_time
from harvester.policy.limits import quotas
from harvester.policy.scheduling import lease_policy
from harvester.system.disk import check_free_space
from harvester.template import load
from harvester_db.crawl import leases
from harvester_db.model import Job, JobState, Lease
from harvester_db.planning import jobs

_BATCH_EVERY = 0.25
_SHORTEST_BATCH = 0.05  # While anything is in flight, commits are at least this far apart.
_LONGEST_IDLE = 0.5
_GRACE = 2.0


class JobRunner:
    """Crawls one job under one lease, until the job has no more work for this shift or the shift is told to end."""

    def __init__(self, env: WorkerEnv, lease: Lease, job: Job, resolvers: ThreadPool) -> None:
        env.presence.forget()  # A file of originals may have gone since the last job.
        self.crawler = Crawler(env, lease, job, resolvers)
        self._env, self._clock = env, env.clock
        self.jobs_in_shift = 1
        self._loops = FetchLoops(self.crawler, on_error=self._fail)
        self._error: Exception | None = None
        self._deadline: float | None = None  # Once the work is ending, fetches in flight are abandoned at this time.
        self._busy_at = self._clock.monotonic()
        self._has_received = False  # Some shift of the job has got a byte since the last check for a stall.

    def run(self) -> None:
        """Crawl. If this raises, the lease may still stand, and the open file is left to recovery."""
        crawler = self.crawler
        try:
            while True:
                self._end_if_done()
                self._end_if_stalled()
                self._end_if_disk_is_full()
                if self._is_over():
                    break
                crawler.buffer.jobs_in_shift = self.jobs_in_shift
                self._commit()
                self._loops.feed(self._batch_time())
                self._wait_for_results()
            self._loops.kill()
            self._commit()
            crawler.capture_writer.seal()
            crawler.renderer.finish(crawler.leased.job)
            if isinstance(self._error, PauseJob):
                self._env.run_query(jobs.pause, crawler.lease.job_id, str(self._error))
            self._env.run_query(leases.leave, crawler.lease)
        finally:
            self._loops.kill()
            crawler.renderer.close()
            crawler.fetcher.close()
            with contextlib.suppress(StorageError):
                crawler.capture_writer.abandon()
        if self._error and not isinstance(self._error, PauseJob):
            raise self._error

    def end(self, grace: float = _GRACE, is_final: bool = False) -> None:
        """Begin nothing more, and give the fetches in flight `grace` seconds. With `is_final`, the job ends too."""
        self._deadline = min(self._clock.monotonic() + grace, self._deadline or math.inf)
        self.crawler.renderer.end(is_final)
        self.crawler.leased.end()
        self.crawler.buffer.due.set()

    @property
    def is_dormant(self) -> bool:
        """Whether it has had no queue for seconds, as while a job's last URLs wait for their next try."""
        return not self.crawler.leased.by_name and self._idle_time() >= _LONGEST_IDLE

    def notice(self, poll: leases.JobPoll | None) -> None:
        """Stop gathering results if the shift's reading of the job calls for that. None means that it has none."""
        if poll is None or self.crawler.leased.is_news(poll) or self._limit_reached(poll.job):
            self.crawler.buffer.due.set()

    def _limit_reached(self, job: Job) -> str | None:
        return quotas.job_limit_reached(self.crawler.context.template.limits, job.objects, job.bytes, job.elapsed)

    def _batch_time(self) -> float:
        """Return how long a few results may wait for more. A browser's requests cannot, since they need commits."""
        template = self.crawler.context.template
        if self._deadline is not None or self.crawler.renderer.is_in_use or not self.crawler.leased.job.wants_shifts:
            return 0.0
        # A stall is measured between batches, so those must be much shorter than its limit.
        return min(lease_policy.batch_time(self.jobs_in_shift), (template.limits.stall or math.inf) / 10)

    def _is_over(self) -> bool:
        if self._deadline is None:
            return False
        return not self._loops.are_running or self._clock.monotonic() >= self._deadline

    def _commit(self) -> None:
        leased, batch = self.crawler.leased, OpenBatch(self.crawler)
        received_at = leased.job.received_at
        try:
            pipeline.process_batch(batch)
        except PauseJob as error:
            self._fail(error)
        self._has_received |= batch.rows.received or leased.job.received_at > received_at

    def _wait_for_results(self) -> None:
        crawler, leased, due = self.crawler, self.crawler.leased, self.crawler.buffer.due
        is_idle = not self._loops.are_running and not crawler.renderer.withheld
        if is_idle and (crawler.buffer.results or leased.by_name or leased.wants_more):
            gevent.sleep(0.001)
            return
        earliest = self._clock.monotonic() + _SHORTEST_BATCH
        due.wait(_BATCH_EVERY if leased.by_name else self._idle_time())
        crawler.buffer.gather(self._batch_time() - _BATCH_EVERY)
        due.clear()
        while self._loops.are_running and (left := earliest - self._clock.monotonic()) > 0:
            due.wait(left)
            due.clear()

    def _idle_time(self) -> float:
        """Return how long to wait with no queue. The longer there has been none, the less often it looks for one."""
        shortest = _BATCH_EVERY if self._env.database.is_remote else _BATCH_EVERY / 2
        return min(max((self._clock.monotonic() - self._busy_at) / 4, shortest), _LONGEST_IDLE)

    def _end_if_done(self) -> None:
        leased, template = self.crawler.leased, self.crawler.context.template
        now, job = self._clock.monotonic(), leased.job
        expects_more = self.crawler.renderer.expects_more(job)
        if job.state == JobState.RUNNING and job.reason is None and not job.pending:
            # The last answers may yet prove to be an outage's, which would queue their URLs again.
            expects_more |= any(map(outages.has_last_doubts, leased.by_name.values()))
        if leased.by_name or expects_more:
            self._busy_at = now
        if not (job.wants_shifts or expects_more) or now - self._busy_at > self._env.linger:
            self.end(is_final=job.is_stopping)
        elif limit := self._limit_reached(job):
            self.end(_GRACE if limit == quotas.TIME_LIMIT else template.http.timeout, is_final=True)

    def _end_if_stalled(self) -> None:
        context, stall = self.crawler.context, self.crawler.fetcher.stall
        limit, stalled_for = context.template.limits.stall, stall.read(self._has_received, self._clock.monotonic())
        self._has_received = False
        if limit is None or stalled_for < limit:
            return
        # The default limit gives way to patience. A time that somebody chose holds in an outage too.
        if not context.patience or limit != load.load().limits.stall:
            cause = stall.last_failure or "no server answers"
            self._fail(PauseJob(f"stalled: nothing was received for {readable_time(limit)} ({cause})"))

    def _end_if_disk_is_full(self) -> None:
        try:
            check_free_space(self._env.folder, self.crawler.context.min_free_disk)
        except StorageError as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self.end()

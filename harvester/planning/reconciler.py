"""One tick of the scheduler: compare what the jobs need with what is alive, and mend the difference.

It keeps nothing that matters between ticks, so a lost or doubled message, or a second scheduler, does no harm.
"""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harvester.errors import InputError, Notice, Problem
from harvester.formatting import counted
from harvester.planning.harvests.runs import end_overdue
from harvester.planning.jobs.lifecycle import CANCELLED, reason_to_end
from harvester.planning.jobs.restraints import lift_ended
from harvester.policy.scheduling import capacity
from harvester.policy.scheduling.capacity import ActiveShift, Demand, Worker
from harvester.template import load
from harvester.template.model import Template
from harvester_db.core.database import Database
from harvester_db.crawl import handovers, leases
from harvester_db.errors import DatabaseError
from harvester_db.model import BROWSER_CHANNEL, Job, JobState
from harvester_db.planning import jobs, nodes, shifts, workload
from harvester_db.planning.shifts import ShiftRow
from harvester_db.planning.workload import Work
from harvester_db.reporting import dashboard

log = logging.getLogger(__name__)

Send = Callable[[str, int, str], None]  # The arguments are a shift's name, its job and its channel.

_LOCK_TIMEOUT = 0.5  # The wait for a job's lock is short, since there is always another tick.
_CLAIM_TIMEOUT = 8.0  # A shift that no worker claims within this time is sent again.
_SAMPLE_EVERY = 2.0


class Survey(NamedTuple):
    """Holds what one tick saw, for the scheduler's metrics."""

    work: Sequence[Work]
    workers: Sequence[Worker]
    active_shifts: Sequence[ActiveShift]
    wanted: dict[str, int]  # Each channel wants this many processes.


class Reconciler:
    """Expires leases, ends jobs, and sends as many shifts as the jobs need and the workers can take."""

    def __init__(self, database: Database, send: Send, lease_seconds: float) -> None:
        self._database, self._send, self._lease_seconds = database, send, lease_seconds
        self._templates: dict[int, tuple[int, Template]] = {}
        self._work: list[Work] = []
        self._sampled_at = 0.0

    def tick(self, leads: bool = True) -> Survey:
        """Reconcile once. Only the scheduler that `leads` sends shifts, so that two do not fill the same process."""
        database = self._database
        if ended := shifts.end_frozen_clients(database, self._lease_seconds):
            log.warning("cut off %s that froze in a transaction", counted(ended, "client"))
        for job_id in leases.expired(database):
            if ended := self._try(job_id, lambda job_id: leases.expire(database, job_id, _LOCK_TIMEOUT)):
                log.warning("job %d: %s expired", job_id, counted(ended, "lease"), extra={"job": job_id})
        self._try(0, lambda _: end_overdue(database, _LOCK_TIMEOUT))
        self._try(0, lambda _: lift_ended(database, _LOCK_TIMEOUT))

        # Shifts are read first, so that one which takes its lease between the two queries is counted twice, not missed.
        rows = shifts.current(database)
        work = self._work = workload.read(database, self._work)
        by_id = {job_work.poll.job.id: job_work.poll.job for job_work in work}
        self._templates = {job_id: known for job_id, known in self._templates.items() if job_id in by_id}
        alive = [node for node in nodes.alive(database) if node.role == nodes.WORKER]
        has_browser = any(node.serves(BROWSER_CHANNEL) for node in alive)
        demands = [demand for job_work in work for demand in self._demands(job_work, has_browser)]
        workers = [Worker(node.name, node.channels, node.fewest, node.most) for node in alive if not node.problem]
        active_shifts = list(_active_shifts(rows, by_id))
        decided = capacity.plan_capacity(demands, workers, active_shifts)
        if time.monotonic() - self._sampled_at >= _SAMPLE_EVERY:
            self._sampled_at = time.monotonic()
            dashboard.take_samples(database, [job for job in by_id.values() if job.leases])
        if leads:
            for node in alive:
                if (target := decided.targets.get(node.name, 0)) != node.target:
                    nodes.set_target(database, node.name, target)
            if decided.to_yield:
                shifts.ask_to_yield(database, decided.to_yield)
            for demand in decided.to_send:
                shifts.call_up(database, name := str(uuid.uuid4()), demand.job_id, _CLAIM_TIMEOUT)
                self._send(name, demand.job_id, demand.channel)
        return Survey(work, workers, active_shifts, decided.wanted)

    def _demands(self, work: Work, has_browser: bool) -> Iterator[Demand]:
        """Yield what the job needs of each channel. A job that has a reason to end is taken a step towards its end."""
        (job, waiting_for, guests), ready = work.poll, work.ready_queues
        if job.state == JobState.PAUSED or not (job.run_id or job.patch_of or self._database.is_remote):
            return  # In a workspace, `harvester crawl` runs its own jobs.
        if not (template := self._template(job)):
            return
        if job.is_stopping or reason_to_end(job, template.limits):
            self._try(job.id, lambda _: self._end(job, template))
            return
        politeness, pages = template.politeness, template.browser.pages
        if job.pending < leases.SMALL_JOB:
            ready = min(ready, 1)
        if template.needs_chromium:
            load_: float = min(capacity.rendering_shifts(ready, pages), job.max_shifts)
            useful = int(load_)
        else:
            load_, useful = capacity.load_of(ready, politeness), capacity.useful_shifts(ready, politeness)
        useful = max(useful, 1) if work.poll.has_room else 0
        yield Demand(job.id, job.channel, job.priority, load_, useful, job.leases - guests, waiting_for or 0.0)
        if work.handed and not has_browser:
            # The job's own workers then archive those pages as they are, and the job can end.
            self._try(job.id, lambda job_id: handovers.take_back(self._database, job_id, _LOCK_TIMEOUT))
        elif work.handed or guests:
            useful = guests + min(capacity.rendering_shifts(work.handed, pages), job.max_shifts - job.leases)
            yield Demand(job.id, BROWSER_CHANNEL, job.priority, useful, useful, guests, work.handed_for or 0.0)

    def _end(self, job: Job, template: Template) -> int:
        database, limits = self._database, template.limits
        if job.pending and (reason := reason_to_end(job, limits)) and not job.is_stopping:
            jobs.stop(database, job.id, reason, _LOCK_TIMEOUT)
        if not job.leases:
            job = jobs.finish(database, job.id, lambda locked: reason_to_end(locked, limits), _LOCK_TIMEOUT)
            if job.state == JobState.FINISHED:
                log.info("job %d finished: %s", job.id, job.reason, extra={"job": job.id, "captured": job.objects})
                if not job.objects and job.reason != CANCELLED:
                    log.warning(Notice(f"job {job.id} captured nothing", Problem.NOTHING_CAPTURED, job=job.id))
        return 0

    def _template(self, job: Job) -> Template | None:
        known = self._templates.get(job.id)
        if known is None or known[0] != job.revision:
            try:
                known = self._templates[job.id] = job.revision, load.from_stored(jobs.template(self._database, job.id))
            except InputError as error:
                jobs.pause(self._database, job.id, str(error))
                return None
        return known[1]

    @staticmethod
    def _try(job_id: int, change: Callable[[int], int]) -> int:
        """Make a change, or leave it for the next tick, so that one job's lock does not keep the others waiting."""
        try:
            return change(job_id)
        except DatabaseError as error:
            log.info("job %d must wait for the next tick: %s", job_id, error, extra={"job": job_id})
            return 0


def _active_shifts(rows: Sequence[ShiftRow], by_id: dict[int, Job]) -> Iterator[ActiveShift]:
    for row in rows:
        its_jobs = [by_id[job_id] for job_id in row.jobs or (row.job_id,) if job_id in by_id]
        channel, priority = its_jobs[0].channel if its_jobs else "", max((job.priority for job in its_jobs), default=0)
        yield ActiveShift(row.name, row.job_id, channel, row.node, priority, row.age, row.must_yield, bool(row.jobs))

"""How many shifts a fleet's jobs need, and where to find room for them. The same facts always give the same answer."""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harvester.policy.scheduling.lease_policy import MAX_JOBS
from harvester.template.model import PolitenessSettings

_URLS_PER_PROCESS_SECOND = 250
_FEWEST_QUEUES = 4  # This many queues are worth a process, however short the delay.
_CONNECTIONS = 16  # This many connections are worth a process.
_STARVED = 4.0  # After this many seconds, a running shift with any room would have taken the job up.
_SETTLED = 5.0
_TIME_SLICE = 60.0


class Demand(NamedTuple):
    """What one job needs of the fleet."""

    job_id: int
    channel: str
    priority: int
    load: float  # The job's ready queues would keep this many processes busy.
    useful: int  # The job has work for at most this many shifts.
    shifts: int  # This many shifts hold a lease on the job.
    waiting_for: float  # A queue has been ready for this many seconds with no shift on it.


class Worker(NamedTuple):
    name: str
    channels: Collection[str]
    fewest: int
    most: int


class ActiveShift(NamedTuple):
    """A shift that is alive or on its way."""

    name: str
    job_id: int
    channel: str
    worker: str | None
    priority: int  # A shift has the priority of its most urgent job.
    age: float
    is_yielding: bool
    has_lease: bool


@dataclass
class CapacityPlan:
    """How many processes to run, which jobs to send a shift for, and which shifts to ask to end."""

    wanted: dict[str, int] = field(default_factory=dict)  # Each channel wants this many processes.
    targets: dict[str, int] = field(default_factory=dict)  # Each worker is to run this many processes.
    to_send: list[Demand] = field(default_factory=list)
    to_yield: list[str] = field(default_factory=list)


def load_of(ready_queues: int, politeness: PolitenessSettings) -> float:
    gap = politeness.min_delay if politeness.delay is None else politeness.delay
    per_process = min(max(_URLS_PER_PROCESS_SECOND * gap / politeness.connections_per_domain, _FEWEST_QUEUES), 1000)
    load = min(ready_queues / per_process, max(politeness.connections / _CONNECTIONS, 1))
    return max(load, 1 / MAX_JOBS) if ready_queues else 0.0


def useful_shifts(ready_queues: int, politeness: PolitenessSettings) -> int:
    """Processes that would otherwise be idle are put to work sooner than new ones are asked for."""
    return min(math.ceil(ready_queues / _FEWEST_QUEUES), max(politeness.connections // _CONNECTIONS, 1))


def rendering_shifts(ready_queues: int, pages: int) -> int:
    """Chromium keeps a process busy with as few queues as it renders `pages` at once."""
    return math.ceil(ready_queues / pages)


def workers_wanted(processes: int, channel: str, workers: Sequence[Worker]) -> int:
    """While the channel has no worker, one is asked for: only then is it known how many processes a worker has."""
    sizes = [worker.most for worker in workers if channel in worker.channels]
    if not sizes:
        return min(processes, 1)
    return math.ceil(processes * len(sizes) / sum(sizes))


def plan_capacity(
    demands: Sequence[Demand], workers: Sequence[Worker], active_shifts: Sequence[ActiveShift]
) -> CapacityPlan:
    loads = defaultdict[str, float](float)
    for demand in demands:
        loads[demand.channel] += demand.load
    plan = CapacityPlan({channel: math.ceil(round(load, 6)) for channel, load in loads.items()})
    by_worker = defaultdict[str | None, list[ActiveShift]](list)
    for shift in sorted(active_shifts, key=lambda shift: (shift.priority, shift.age)):
        by_worker[shift.worker].append(shift)
    _set_targets(plan, workers, by_worker)

    free = {worker.name: plan.targets[worker.name] - len(by_worker[worker.name]) for worker in workers}
    for worker in workers:
        staying = [shift for shift in by_worker[worker.name] if not shift.is_yielding]
        excess = len(staying) - plan.targets[worker.name]
        plan.to_yield += [shift.name for shift in staying[: max(excess, 0)] if shift.age > _SETTLED]

    def take_process(channel: str) -> bool:
        serving = (worker.name for worker in workers if channel in worker.channels)
        name = max(serving, key=free.__getitem__, default=None)
        if name is None or free[name] <= 0:
            return False
        free[name] -= 1
        return True

    for shift in by_worker[None]:
        take_process(shift.channel)
    coming = Counter(shift.job_id for shift in active_shifts if not shift.has_lease and shift.age < _SETTLED * 2)
    unserved: list[tuple[Demand, int]] = []
    # Shifts are handed out one at a time, to the most urgent job that has the fewest.
    heap = [(-job.priority, job.shifts + coming[job.job_id], -job.waiting_for, job) for job in demands]
    heapq.heapify(heap)
    while heap:
        rank, shifts, waited, demand = heapq.heappop(heap)
        if shifts >= demand.useful:
            continue
        if take_process(demand.channel):
            plan.to_send.append(demand)
            heapq.heappush(heap, (rank, shifts + 1, waited, demand))
        else:
            unserved.append((demand, shifts))
    _make_room(plan, unserved, workers, active_shifts)
    return plan


def _set_targets(plan: CapacityPlan, workers: Sequence[Worker], by_worker: dict[str | None, list[ActiveShift]]) -> None:
    """Spread each channel's processes over its workers. Those that are busy come first, so that work stays put."""
    given = dict.fromkeys((worker.name for worker in workers), 0)

    def order(worker: Worker) -> tuple[bool, bool, int]:
        count = given[worker.name]
        return count >= len(by_worker[worker.name]), count >= worker.fewest, count

    for channel, wanted in sorted(plan.wanted.items()):
        heap = [(order(worker), n) for n, worker in enumerate(workers) if channel in worker.channels]
        heapq.heapify(heap)
        while wanted and heap:
            worker = workers[n := heapq.heappop(heap)[1]]
            if given[worker.name] < worker.most:
                given[worker.name] += 1
                wanted -= 1
                heapq.heappush(heap, (order(worker), n))
    plan.targets = {worker.name: max(given[worker.name], worker.fewest) for worker in workers}


def _make_room(
    plan: CapacityPlan,
    unserved: Sequence[tuple[Demand, int]],
    workers: Sequence[Worker],
    active_shifts: Sequence[ActiveShift],
) -> None:
    """Ask one shift to yield for each channel that has a job with a better right to its process."""
    for channel in {demand.channel for demand, _ in unserved}:
        serving = {worker.name for worker in workers if channel in worker.channels}
        running = [shift for shift in active_shifts if shift.worker in serving]
        if any(shift.is_yielding or shift.name in plan.to_yield for shift in running):
            continue
        settled = [shift for shift in running if shift.age > _SETTLED]
        weakest = min(settled, key=lambda shift: (shift.priority, -shift.age), default=None)
        if weakest and any(job.channel == channel and _outranks(job, shifts, weakest) for job, shifts in unserved):
            plan.to_yield.append(weakest.name)


def _outranks(demand: Demand, shifts: int, shift: ActiveShift) -> bool:
    starved = not shifts and demand.waiting_for > _STARVED
    if demand.priority > shift.priority:
        return starved or 0 < shifts < math.floor(demand.load)
    return starved and demand.priority == shift.priority and shift.age > _TIME_SLICE

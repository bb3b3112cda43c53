"""What applying a harvest would lead to. Nothing is stored."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator

from typing_extensions import TypedDict

from harvester.formatting import iso_time
from harvester.planning.definition import Definition
from harvester.planning.harvests import store, targets
from harvester.planning.harvests.generation import JobGenerator, JobPlan
from harvester.planning.harvests.harvest_file import Applied
from harvester.policy.limits import quotas
from harvester.policy.scheduling.schedule import Timetable
from harvester_db.core.database import Database
from harvester_db.planning import harvests, runs

_FIRINGS = 5


class WorstCase(TypedDict):
    most_objects: int | None
    most_bytes: int | None


class PlannedJob(WorstCase):
    template: str
    channel: str
    domains: int
    seeds: int
    expected_objects: int


class PlannedRun(WorstCase):
    name: str
    kind: str
    jobs: list[PlannedJob]
    next_firings: list[str]


def preview(database: Database, applied: Applied) -> PlannedRun:
    definition, before = applied.definition, harvests.named(database, applied.definition.name)
    timing = store.timing_of(definition, before, time.time(), has_seeds=True)
    generator = JobGenerator(database, definition, applied.secrets)
    jobs = [_figures(plan, definition) for page in _pages(database, applied) for plan in generator.plans(page)]
    left = definition.schedule.runs and definition.schedule.runs - (before.fired if before else 0)
    timetable = definition.schedule.timetable(timing.scheduled_at)
    return {
        "name": definition.name,
        "kind": definition.kind,
        "jobs": jobs,
        "next_firings": next_firings(timetable, timing.due_at, left) if timing.active else [],
        "most_objects": _total(job["most_objects"] for job in jobs),
        "most_bytes": _total(job["most_bytes"] for job in jobs),
    }


def next_firings(timetable: Timetable, due: float | None, runs_left: int | None) -> list[str]:
    def firings(moment: float | None) -> Iterator[str]:
        while moment is not None:
            yield iso_time(moment)
            moment = timetable.next_after(max(moment, time.time()))

    return list(itertools.islice(firings(due), _FIRINGS if runs_left is None else min(max(runs_left, 0), _FIRINGS)))


def _pages(database: Database, applied: Applied) -> Iterator[list[targets.Target]]:
    definition = applied.definition
    if definition.kind != "snapshot":
        yield targets.selected(database, definition, applied.seeds)
        return
    earlier = harvests.named(database, definition.continues) if definition.continues else None
    run = earlier and runs.latest(database, earlier.id)
    cursor: int | None = 0
    while cursor is not None:
        found, cursor = targets.of_snapshot(database, run.id if run else None, cursor)
        yield found


def _figures(plan: JobPlan, definition: Definition) -> PlannedJob:
    """Estimate a job's size. In the worst case, every domain reaches its cap."""
    limits = plan.template.limits
    by_domain = [quotas.of_queue(plan.template.quota, target.domain) for target in plan.targets]
    used = [target.last for target in plan.targets if target.continues and target.last]

    def most(allowed: int | None, spent: int, *others: int | None) -> int | None:
        by_caps = None if allowed is None else allowed - spent
        return min((limit for limit in (by_caps, *others) if limit is not None), default=None)

    budget = definition.revisit.budget if definition.revisit else None
    object_caps = _total(quota.objects for quota in by_domain)
    byte_caps = _total(quota.bytes for quota in by_domain)
    objects = most(object_caps, sum(last.objects for last in used), limits.objects, budget)
    return {
        "template": plan.name,
        "channel": plan.channel,
        "domains": len(plan.targets),
        "seeds": sum(len(target.seeds) for target in plan.targets),
        "expected_objects": plan.expected if objects is None else min(plan.expected, objects),
        "most_objects": objects,
        "most_bytes": most(byte_caps, sum(last.bytes for last in used), limits.bytes),
    }


def _total(values: Iterator[int | None]) -> int | None:
    listed = list(values)
    return None if None in listed else sum(filter(None, listed))

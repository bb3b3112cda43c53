"""What a job is waiting for, in words."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from harvester.errors import Notice, Problem
from harvester.formatting import counted, iso_to_second, one_line
from harvester_db.core.database import Database
from harvester_db.crawl import files, leases, outages
from harvester_db.model import Job, JobState, Outage
from harvester_db.planning.nodes import SCHEDULER, Node

NO_SCHEDULER = Notice("no scheduler is running", Problem.NO_SCHEDULER)

STOPPING = "stopping"  # This state is shown for a running job that has a reason to end. It is never stored.

_LONG_WAIT = 15.0


def state_of(job: Job) -> str:
    return STOPPING if job.is_stopping else job.state


def outages_awaited(database: Database, job: Job) -> str | None:
    return outages_in_words(awaited(database, [job]).get(job.id, ()))


def awaited(database: Database, found: Sequence[Job]) -> dict[int, list[Outage]]:
    """Return the outages that each job waits out. A job that is paused, stopping or finished waits for none."""
    at_work = [job.id for job in found if job.state == JobState.RUNNING and not job.is_stopping]
    return outages.awaited(database, at_work) if at_work else {}


def outages_in_words(waits: Sequence[Outage]) -> str | None:
    """Describe the first outage in full, and count the others."""
    if not waits:
        return None
    first, others = waits[0], len(waits) - 1
    what = f"{first.origin} is away" if first.origin else "our own proxy or network seems to be down"
    text = f"{what} ({one_line(first.cause, 200)}); waiting for it until {iso_to_second(first.until)}"
    return f"{text}, and for {counted(others, 'other site')}" if others else text


def lack_of_scheduler(alive: Sequence[Node]) -> str | None:
    problems = [node.problem for node in alive if node.role == SCHEDULER]
    if not problems:
        return NO_SCHEDULER
    return f"no scheduler can start a shift: {problems[0]}" if all(problems) else None


def lack_of_worker(channel: str, alive: Sequence[Node]) -> str | None:
    serving = [node for node in alive if channel in node.channels]
    if not serving:
        return Notice(f"no worker serves the channel {channel}", Problem.NO_WORKER, channel=channel)
    if all(node.problem for node in serving):
        return f"no worker on the channel {channel} can take work: {serving[0].problem}"
    return None


def obstacle(database: Database, job: Job, alive: Sequence[Node]) -> str | None:
    outage = outages_awaited(database, job)
    if not database.is_remote or job.state != JobState.RUNNING or job.leases:
        return outage
    if lack := lack_of_scheduler(alive):
        return lack
    if not job.wants_shifts:
        return _storing(files.unsettled_disks(database, job.id), alive)
    if lack := lack_of_worker(job.channel, alive):
        return lack
    if outage:
        return outage
    if (ready_at := leases.next_ready(database, job.id) or 0) > job.now + _LONG_WAIT:
        return f"its domains are resting, the first until {iso_to_second(ready_at)}"
    return None


def _storing(disks: Collection[str], alive: Sequence[Node]) -> str | None:
    holders = [node for node in alive if node.disk in disks]
    if problem := next((node.storing_problem for node in holders if node.storing_problem), None):
        return f"its last files cannot be stored: {problem}"
    if set(disks) - {node.disk for node in holders}:
        return "its last files are in the work folder of a worker that is not running"
    return None

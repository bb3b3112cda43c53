"""Jobs as they are now, as plain values. Everything here is quick on a job of any size."""

from __future__ import annotations

import itertools
import time
from collections import Counter
from collections.abc import Sequence

from typing_extensions import TypedDict

from harvester.archive.storage import Storage
from harvester.errors import InputError
from harvester.fetch.client import user_agent
from harvester.formatting import iso_time, optional_time, readable_time
from harvester.planning.jobs import status as words
from harvester.policy.politeness.delays import politeness_for
from harvester.policy.politeness.restraints import Restraints
from harvester.policy.politeness.robots_groups import rules_for
from harvester.reports.job import crawl_log, pruning
from harvester.reports.job.report import JobCounts, counts_of
from harvester.template import load
from harvester_db.core.database import Database
from harvester_db.crawl import files, sites
from harvester_db.model import Job, Outage
from harvester_db.planning import jobs, nodes, restraints
from harvester_db.reporting import dashboard, missing

RECENT_ANSWERS = 2000

_POINTS = 90
_OUTAGES_LISTED = 20
_SCANNED = 200_000  # One search reads at most this many lines of a pruned job's log.


class AwaitedOutage(TypedDict):
    site: str | None
    cause: str
    since: str
    until: str
    next_try: str


class JobLine(JobCounts):
    state: str
    channel: str
    patch_of: int | None


class JobStatus(JobLine):
    run: int | None
    harvest: str | None
    test: bool
    outages: list[AwaitedOutage]
    priority: int
    shifts: int
    started: str
    ended: str | None
    seconds: float


class Rate(TypedDict):
    urls_a_second: float
    bytes_a_second: int


class Sample(TypedDict):
    seconds: float
    captured: int
    bytes: int
    pending: int


class Throughput(Rate):
    samples: list[Sample]
    latest_statuses: dict[str, int]


class Change(TypedDict):
    at: str
    text: str


class StoredFile(TypedDict):
    name: str
    bytes: int
    sha256: str | None
    metadata: bool


def statuses(database: Database, found: Sequence[Job]) -> list[JobStatus]:
    alive, origins = nodes.alive(database), dashboard.origins(database, [job.id for job in found])
    accounts, awaited = missing.of_jobs(database, found), words.awaited(database, found)
    return [
        {
            **line_of(job, words.obstacle(database, job, alive), accounts.get(job.id)),
            "run": job.run_id,
            "harvest": origins[job.id].name if job.id in origins else None,
            "test": job.id in origins and origins[job.id].is_test,
            "outages": [_outage(wait) for wait in awaited.get(job.id, [])[:_OUTAGES_LISTED]],
            "priority": job.priority,
            "shifts": job.leases,
            "started": iso_time(job.created_at),
            "ended": optional_time(job.ended_at),
            "seconds": round(job.elapsed, 3),
        }
        for job in found
    ]


def line_of(job: Job, waiting_for: str | None, lacking: missing.Missing | None) -> JobLine:
    return {
        "job": job.id,
        "state": words.state_of(job),
        "reason": job.reason,
        "channel": job.channel,
        "patch_of": job.patch_of,
        "waiting_for": waiting_for,
        **counts_of(job),
        "missing": lacking,
    }


def _outage(wait: Outage) -> AwaitedOutage:
    return {
        "site": wait.origin or None,
        "cause": wait.cause,
        "since": iso_time(wait.since),
        "until": iso_time(wait.until),
        "next_try": iso_time(wait.probe_at),
    }


def rate(database: Database, job: Job) -> tuple[float, float]:
    """Return the job's recent URLs and bytes a second."""
    first = next(iter(dashboard.samples_of(database, job.id, 6)), None) if job.leases else None
    if not first or job.now - first.at < 1:
        return 0.0, 0.0
    seconds = job.now - first.at
    return max(job.objects - first.objects, 0) / seconds, max(job.bytes - first.bytes, 0) / seconds


def progress(database: Database, job: Job) -> Throughput:
    samples = dashboard.samples_of(database, job.id)
    kept = [
        sample
        for sample in samples[:: len(samples) // _POINTS + 1]
        if sample.second + 3 < job.elapsed or not sample.second
    ]
    points = [Sample(seconds=row.second, captured=row.objects, bytes=row.bytes, pending=row.pending) for row in kept]
    points.append(Sample(seconds=round(job.elapsed, 1), captured=job.objects, bytes=job.bytes, pending=job.pending))
    answers = Counter[int]()
    for _, status, count in dashboard.latest_answers(database, job.id, RECENT_ANSWERS):
        answers[status] += count
    urls, size = rate(database, job)
    return {
        "urls_a_second": round(urls, 2),
        "bytes_a_second": round(size),
        "samples": points,
        "latest_statuses": {} if job.pruning else {str(status): count for status, count in sorted(answers.items())},
    }


def delays(database: Database, job_id: int, names: Sequence[str]) -> dict[str, str]:
    """Describe the politeness delay that each domain gets, and why."""
    template, found = load.from_stored(jobs.template(database, job_id)), {}
    settings, asked = template.politeness, Counter[str]()
    standing, now = restraints.standing(database), time.time()
    in_force = Restraints(standing)
    for server in sites.load(database, job_id, [host for name in names for host in (name, f"www.{name}")], [])[0]:
        if server.robots and template.robots.policy == "obey" and "delay" in server.robots.lower():
            delay = rules_for(server.robots, template.robots, user_agent(template.http)).crawl_delay
            asked[server.host.removeprefix("www.")] = round(min(delay, template.robots.max_crawl_delay) * 1000)
    for name in names:
        fixed = politeness_for(name, settings).fixed_delay
        if asked[name] / 1000 > (settings.min_delay if fixed is None else fixed):
            found[name] = f"{readable_time(asked[name] / 1000)}, as robots.txt asks"
        elif fixed is None:
            found[name] = f"{readable_time(settings.min_delay)} to {readable_time(settings.max_delay)}, by its speed"
        else:
            found[name] = readable_time(fixed)
        if in_force.block_of(name, None, now):
            found[name] = "none, since it is blocked"
        elif slowed := in_force.slow_down_of(name, None, now):
            found[name] = f"at least {readable_time(slowed.delay)}, since it is slowed"
        elif hosts := [
            order for order in standing if order.delay and order.stands(now) and order.name.endswith(f".{name}")
        ]:
            found[name] += f"; at least {readable_time(hosts[0].delay or 0)} on {hosts[0].name}, which is slowed"
    return found


def edits(database: Database, job_id: int) -> list[Change]:
    return [{"at": iso_time(at), "text": text} for at, text in reversed(jobs.edits(database, job_id))]


def stored_files(database: Database, job_id: int) -> list[StoredFile]:
    return [
        {"name": file.name, "bytes": file.length, "sha256": file.sha256, "metadata": is_metadata}
        for is_metadata in (False, True)
        for file in files.stored(database, job_id, is_metadata)
    ]


def search_log(
    database: Database, storage: Storage | None, job: Job, text: str, status: int | None, after: str | None, most: int
) -> tuple[list[crawl_log.LogLine], str | None]:
    """Lines whose URL or notes hold the text, and where to go on. The latest come first, unless the job is pruned."""
    try:
        if not pruning.is_exported(job):
            at, table, row = after.split("_") if after else ("0", "0", "0")
            before = (float(at), int(table), min(int(row), 2**62)) if after else None
            if before and not (0 < before[0] < 1e12 and before[2] >= 0):
                raise ValueError
        else:
            skipped = min(abs(int(after or 0)), 2**62)
    except ValueError:
        raise InputError("after: must be the `next` of an earlier answer") from None
    if not pruning.is_exported(job):
        entries, cursor = dashboard.search_log(database, job.id, text, status, before, most)
        return [crawl_log.fields(crawl_log.line(entry)) for entry in entries], cursor and "{!r}_{}_{}".format(*cursor)
    if storage is None:
        raise InputError(f"job {job.id} is pruned, and its log is in an archive that this server does not know")
    found = []
    for count, line in enumerate(itertools.islice(pruning.exported_log(storage, job), skipped, None), 1):
        columns = line.split()
        if text.lower() in f"{columns[3]} {columns[11]}".lower() and status in (None, int(columns[1])):
            found.append(crawl_log.fields(line))
        if len(found) == most or count == _SCANNED:
            return found, str(skipped + count)
    return found, None

"""Jobs as they are now, as plain values. Everything here is quick on a job of any size."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

from harvester.archive.storage import Storage
from harvester.errors import InputError
from harvester.fetch.client import user_agent
from harvester.planning import status as words
from harvester.reports import crawl_log, pruning
from harvester.rules.politeness import manners_for
from harvester.rules.robots_groups import rules_for
from harvester.template import load
from harvester.wording import iso_time, readable_time
from harvester_db import files, jobs, missing, nodes, sites, watching
from harvester_db.database import Database
from harvester_db.rows import Job, Outage

RECENT_ANSWERS = 2000

_POINTS = 90
_OUTAGES_LISTED = 20
_SCANNED = 200_000  # lines of a pruned job's log, in one search


def statuses(database: Database, found: Sequence[Job]) -> list[dict[str, Any]]:
    alive, origins = nodes.alive(database), watching.origins(database, [job.id for job in found])
    accounts, awaited = missing.of_jobs(database, found), words.awaited(database, found)
    return [
        {
            "job": job.id,
            "run": job.run_id,
            "patch_of": job.patch_of,
            "harvest": origins[job.id].name if job.id in origins else None,
            "test": job.id in origins and origins[job.id].is_test,
            "state": words.state_of(job),
            "reason": job.reason,
            "waiting_for": words.obstacle(database, job, alive),
            "outages": [_outage(wait) for wait in awaited.get(job.id, [])[:_OUTAGES_LISTED]],
            "channel": job.channel,
            "priority": job.priority,
            "shifts": job.leases,
            "started": iso_time(job.created_at),
            "ended": iso_time(job.ended_at) if job.ended_at else None,
            "seconds": round(job.elapsed, 3),
            "captured": job.objects,
            "bytes": job.bytes,
            "errors": job.errors,
            "failed": job.failed,
            "pending": job.pending,
            "missing": accounts.get(job.id),
        }
        for job in found
    ]


def _outage(wait: Outage) -> dict[str, Any]:
    return {
        "site": wait.origin or None,
        "cause": wait.cause,
        "since": iso_time(wait.since),
        "until": iso_time(wait.until),
        "next_try": iso_time(wait.probe_at),
    }


def rate(database: Database, job: Job) -> tuple[float, float]:
    """URLs and bytes a second, lately."""
    first = next(iter(watching.samples_of(database, job.id, 6)), None) if job.leases else None
    if not first or job.now - first.at < 1:
        return 0.0, 0.0
    return max(job.objects - first.objects, 0) / (job.now - first.at), max(job.bytes - first.bytes, 0) / (
        job.now - first.at
    )


def progress(database: Database, job: Job) -> dict[str, Any]:
    samples = watching.samples_of(database, job.id)
    kept = [one for one in samples[:: len(samples) // _POINTS + 1] if one.second + 3 < job.elapsed or not one.second]
    points = [(one.second, one.objects, one.bytes, one.pending) for one in kept]
    answers = Counter[int]()
    for _, status, count in watching.latest_answers(database, job.id, RECENT_ANSWERS):
        answers[status] += count
    urls, size = rate(database, job)
    return {
        "urls_a_second": round(urls, 2),
        "bytes_a_second": round(size),
        "samples": [
            dict(zip(("seconds", "captured", "bytes", "pending"), point, strict=True))
            for point in (*points, (round(job.elapsed, 1), job.objects, job.bytes, job.pending))
        ],
        "latest_statuses": {} if job.pruning else {str(status): count for status, count in sorted(answers.items())},
    }


def delays(database: Database, job_id: int, names: Sequence[str]) -> dict[str, str]:
    """The gap that each domain gets, and why."""
    template, found = load.thaw(jobs.template(database, job_id)), {}
    settings, asked = template.politeness, Counter[str]()
    for server in sites.load(database, job_id, [host for name in names for host in (name, f"www.{name}")], [])[0]:
        if server.robots and template.robots.policy == "obey" and "delay" in server.robots.lower():
            delay = rules_for(server.robots, template.robots, user_agent(template.http)).crawl_delay
            asked[server.host.removeprefix("www.")] = round(min(delay, template.robots.max_crawl_delay) * 1000)
    for name in names:
        fixed = manners_for(name, settings).fixed_delay
        if asked[name] / 1000 > (settings.min_delay if fixed is None else fixed):
            found[name] = f"{readable_time(asked[name] / 1000)}, as robots.txt asks"
        elif fixed is None:
            found[name] = f"{readable_time(settings.min_delay)} to {readable_time(settings.max_delay)}, by its speed"
        else:
            found[name] = readable_time(fixed)
    return found


def edits(database: Database, job_id: int) -> list[dict[str, Any]]:
    return [{"at": iso_time(at), "text": text} for at, text in reversed(jobs.edits(database, job_id))]


def stored_files(database: Database, job_id: int) -> list[dict[str, Any]]:
    return [
        {"name": file.name, "bytes": file.length, "sha256": file.sha256, "metadata": is_metadata}
        for is_metadata in (False, True)
        for file in files.stored(database, job_id, is_metadata)
    ]


def search_log(
    database: Database, storage: Storage | None, job: Job, text: str, status: int | None, after: str | None, most: int
) -> tuple[list[dict[str, Any]], str | None]:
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
        entries, cursor = watching.search_log(database, job.id, text, status, before, most)
        return [crawl_log.fields(crawl_log.line(one)) for one in entries], cursor and "{!r}_{}_{}".format(*cursor)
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

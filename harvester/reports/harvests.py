"""Harvests and runs as plain values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from harvester.planning import firing, option_headers, preview, status
from harvester.planning.jobs import BY_OPERATOR
from harvester.wording import iso_time
from harvester_db import harvests, missing, runs, watched
from harvester_db.database import Database
from harvester_db.harvests import Harvest
from harvester_db.missing import Missing
from harvester_db.rows import Job, JobState
from harvester_db.runs import Run

_LATEST = 10


def harvest(database: Database, one: Harvest) -> dict[str, Any]:
    definition = firing.definition_of(one)
    schedule = definition.schedule
    rhythm = f"every {schedule.every}" if schedule.every else schedule.cron or "once"
    left = schedule.runs and schedule.runs - one.fired
    paused = _paused_by_itself(database, one)
    return {
        "name": one.name,
        "kind": one.kind,
        "description": definition.description,
        "active": one.active,
        "channel": one.terms.channel,
        "priority": one.terms.priority,
        "schedule": rhythm + f" ({schedule.timezone})" * (schedule.timezone != "UTC"),
        "continues": definition.continues or None,
        "next_firings": preview.next_firings(firing.timetable_of(one, definition), one.due_at, left)
        if one.active
        else [],
        "runs": runs.count(database, one.id),
        "skipped": one.skipped,
        "problem": _pause_in_words(paused) if paused else one.problem,
        "paused_job": paused.id if paused else None,
    }


def _paused_by_itself(database: Database, harvest: Harvest) -> Job | None:
    unfinished = runs.unfinished_jobs(database, harvest.id)
    return next((job for job in unfinished if job.state == JobState.PAUSED and job.reason != BY_OPERATOR), None)


def _pause_in_words(job: Job) -> str:
    return (
        f"job {job.id} has paused itself ({job.reason}), and firings are skipped until its run ends; "
        f"go on with: harvester run resume {job.run_id}"
    )


def harvest_in_full(database: Database, one: Harvest) -> dict[str, Any]:
    known, definition = watched.every(database, one.id), option_headers.shown(one.definition)
    return harvest(database, one) | {
        "definition": definition,
        "seeds": [{"url": seed.url, "metadata": seed.metadata or {}} for seed in harvests.seeds(database, one.id)],
        "domains": (definition or {}).get("domains", []),
        "known_urls": [
            {"url": page.url, "visited": _time(page.visited_at), "changes_a_day": page.rate} for page in known
        ],
        "latest_runs": listed_runs(database, runs.newest(database, _LATEST, one.id)),
    }


def listed_runs(database: Database, found: Sequence[Run]) -> list[dict[str, Any]]:
    accounts = missing.of_runs(database, [each.id for each in found if each.cursor is None])
    return [_run(each, accounts.get(each.id) if each.jobs else {}) for each in found]


def run(database: Database, one: Run) -> dict[str, Any]:
    return listed_runs(database, [one])[0]


def _run(one: Run, lacking: Missing | None) -> dict[str, Any]:
    return {
        "run": one.id,
        "harvest": one.harvest,
        "number": None if one.is_test else one.number,
        "test": one.is_test,
        "state": one.state,
        "continues": one.continues_id,
        "created": iso_time(one.created_at),
        "started": _time(one.started_at),
        "deadline": _time(one.started_at and one.time_limit and one.started_at + one.time_limit),
        "ended": None if one.unfinished or one.cursor is not None else _time(one.ended_at or one.created_at),
        "jobs": one.jobs,
        "captured": one.objects,
        "bytes": one.bytes,
        "errors": one.errors,
        "failed": one.failed,
        "pending": one.pending,
        "missing": lacking,
    }


def run_in_full(database: Database, one: Run) -> dict[str, Any]:
    found = runs.jobs_of(database, one.id)
    accounts, awaited = missing.of_jobs(database, found), status.awaited(database, found)
    jobs = [
        {"job": job.id, "state": status.state_of(job), "reason": job.reason, "channel": job.channel}
        | {"patch_of": job.patch_of, "waiting_for": status.outages_in_words(awaited.get(job.id, ()))}
        | {"captured": job.objects, "bytes": job.bytes, "errors": job.errors, "failed": job.failed}
        | {"pending": job.pending, "missing": accounts.get(job.id)}
        for job in found
    ]
    return run(database, one) | {"job_list": jobs}


def _time(moment: float | None) -> str | None:
    return iso_time(moment) if moment else None

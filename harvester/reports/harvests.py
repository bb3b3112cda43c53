"""Harvests and runs as plain values."""

from __future__ import annotations

from collections.abc import Sequence

from typing_extensions import TypedDict

from harvester.errors import Notice, Problem
from harvester.formatting import iso_time, optional_time
from harvester.planning.harvests import firing, preview
from harvester.planning.jobs import status
from harvester.planning.jobs.lifecycle import BY_OPERATOR
from harvester.reports import live
from harvester.reports.job.report import Counts, counts_of
from harvester_db.core.database import Database
from harvester_db.model import Job, JobState
from harvester_db.planning import runs
from harvester_db.planning.harvests import Harvest
from harvester_db.planning.runs import Run
from harvester_db.reporting import missing
from harvester_db.reporting.missing import Missing


class HarvestSummary(TypedDict):
    name: str
    kind: str
    description: str
    active: bool
    channel: str
    priority: int
    schedule: str
    continues: str | None
    next_firings: list[str]
    runs: int
    skipped: int
    problem: str | None
    paused_job: int | None
    unfinished_run: int | None
    deleted: str | None


class RunSummary(Counts):
    run: int
    harvest: str | None
    number: int | None
    test: bool
    state: str
    continues: int | None
    created: str
    started: str | None
    deadline: str | None
    ended: str | None
    jobs: int
    missing: Missing | None


class RunInFull(RunSummary):
    job_list: list[live.JobLine]


def harvest(database: Database, row: Harvest) -> HarvestSummary:
    definition = firing.definition_of(row)
    schedule = definition.schedule
    rhythm = f"every {schedule.every}" if schedule.every else schedule.cron or "once"
    left = schedule.runs and schedule.runs - row.fired
    unfinished = runs.unfinished_jobs(database, row.id)
    paused = next((job for job in unfinished if job.state == JobState.PAUSED and job.reason != BY_OPERATOR), None)
    return {
        "name": row.name or "",
        "kind": row.kind,
        "description": definition.description,
        "active": row.active,
        "channel": row.terms.channel,
        "priority": row.terms.priority,
        "schedule": rhythm if schedule.timezone == "UTC" else f"{rhythm} ({schedule.timezone})",
        "continues": definition.continues or None,
        "next_firings": preview.next_firings(firing.timetable_of(row, definition), row.due_at, left)
        if row.active
        else [],
        "runs": runs.count(database, row.id),
        "skipped": row.skipped,
        "problem": _pause_in_words(paused) if paused else row.problem,
        "paused_job": paused.id if paused else None,
        "unfinished_run": unfinished[0].run_id if unfinished else None,
        "deleted": optional_time(row.deleted_at),
    }


def _pause_in_words(job: Job) -> str:
    text = f"job {job.id} has paused itself ({job.reason}), and firings are skipped until its run ends"
    return Notice(text, Problem.RUN_PAUSED, run=job.run_id)


def listed_runs(database: Database, found: Sequence[Run]) -> list[RunSummary]:
    accounts = missing.of_runs(database, [run.id for run in found if run.cursor is None])
    return [_run(run, accounts.get(run.id) if run.jobs else {}) for run in found]


def run(database: Database, row: Run) -> RunSummary:
    return listed_runs(database, [row])[0]


def _run(row: Run, lacking: Missing | None) -> RunSummary:
    return {
        "run": row.id,
        "harvest": row.harvest,
        "number": None if row.is_test or row.is_import else row.number,
        "test": row.is_test,
        "state": row.state,
        "continues": row.continues_id,
        "created": iso_time(row.created_at),
        "started": optional_time(row.started_at),
        "deadline": optional_time(row.started_at and row.time_limit and row.started_at + row.time_limit),
        "ended": None if row.unfinished or row.cursor is not None else optional_time(row.ended_at or row.created_at),
        "jobs": row.jobs,
        **counts_of(row),
        "missing": lacking,
    }


def run_in_full(database: Database, row: Run) -> RunInFull:
    found = runs.jobs_of(database, row.id)
    accounts, awaited = missing.of_jobs(database, found), status.awaited(database, found)
    jobs = [live.line_of(job, status.outages_in_words(awaited.get(job.id, ())), accounts.get(job.id)) for job in found]
    return {**run(database, row), "job_list": jobs}

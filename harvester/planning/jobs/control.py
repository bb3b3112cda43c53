"""Pausing, resuming, cancelling and retrying a job, where its state allows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from harvester.errors import InputError, Problem
from harvester.planning.jobs import lifecycle
from harvester.planning.jobs.status import STOPPING, state_of
from harvester_db.core.database import Database
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs

Action = Literal["pause", "resume", "cancel", "retry"]

# Each action has its past participle, and the states in which a job allows it.
_ALLOWED = {
    "pause": ("paused", (JobState.RUNNING, JobState.PAUSED)),
    "resume": ("resumed", (JobState.PAUSED, JobState.RUNNING)),
    "cancel": ("cancelled", (JobState.RUNNING, JobState.PAUSED, STOPPING)),
    "retry": ("retried", (JobState.FINISHED, JobState.PAUSED, JobState.RUNNING)),
}


def act(database: Database, job_id: int, action: Action, settings: Mapping[str, object] | None = None) -> Job:
    job, (done, states) = jobs.get(database, job_id), _ALLOWED[action]
    if (state := state_of(job)) not in states:
        cause = Problem.JOB_FINISHED if action == "resume" and state == JobState.FINISHED else None
        raise InputError(f"job {job.id} is {state}, and cannot be {done}", cause, job=job.id)
    if action == "pause":
        return jobs.pause(database, job_id, lifecycle.BY_OPERATOR)
    if action == "cancel":
        return lifecycle.cancel(database, job_id)
    return lifecycle.run_again(database, job, settings or {})

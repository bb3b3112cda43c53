"""Following runs from the command line, and working on them where there is no fleet."""

from __future__ import annotations

import contextlib
import logging
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, opened
from harvester.cli.support.console import Console
from harvester.errors import HarvesterError
from harvester.formatting import counted
from harvester.reports.job import lacks
from harvester_db.model import JobState

if TYPE_CHECKING:
    from harvester.reports.harvests import RunInFull, RunSummary
    from harvester.urls.address_guard import Network

_POLL = 0.3
_SAY_EVERY = 10.0
_JOBS_DESCRIBED = 3


def run_table(runs: Sequence[RunSummary]) -> Iterator[str]:
    rows = [("RUN", "HARVEST", "NO.", "STATE", "BEGUN", "JOBS", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "")]
    for run in runs:
        number = "test" if run["test"] else str(run["number"] or "import")
        names = (str(run["run"]), run["harvest"] or "-", number, run["state"])
        counts = (str(run["jobs"]), *describe.count_columns(run))
        rows.append((*names, f"{run['created'][:16]}Z", *counts, lacks.remark(run["missing"]) if run["ended"] else ""))
    return describe.table(rows)


def run_line(run: RunSummary) -> str:
    figures = f"{counted(run['jobs'], 'job')}, {describe.captures(run)}, {run['pending']:,} queued"
    lacking = lacks.remark(run["missing"]) if run["ended"] else ""
    return f"Run {run['run']} is {run['state']}{f', but {lacking}' if lacking else ''}: {figures}"


def run_ending(backend: Backend, run: RunInFull) -> Iterator[str]:
    """Yield the run's line, and what its first few jobs lack."""
    yield run_line(run)
    lacking = [job["job"] for job in run["job_list"] if job["missing"] and not job["patch_of"]]
    for job_id in lacking[:_JOBS_DESCRIBED]:
        account = services.qa.get_lacks(backend, job_id)
        yield from describe.missing(account, backend.where, f"Missing from job {job_id}")
    if len(lacking) > _JOBS_DESCRIBED:
        yield f"For {counted(len(lacking) - _JOBS_DESCRIBED, 'other job')}, see: harvester run show {run['run']}"


def no_scheduler(folder: Path) -> str:
    where = f"--workspace {shlex.quote(str(folder))}"
    return f"no scheduler is running; start one with: harvester scheduler {where} (or serve, which adds the console)"


def warn_if_idle(backend: Backend, channel: str) -> None:
    if idle := backend.idle_workspace:
        backend.console.warn(no_scheduler(idle.folder))
    elif not backend.workspace and (lack := services.watching.lack_in_fleet(backend, channel)):
        backend.console.warn(lack)


def to_carry_on(backend: Backend, job_id: int) -> str:
    job = services.watching.job_row(backend, job_id)
    return f"; to fetch them: harvester job retry {job_id}" if job.ended_at and job.pending else ""


def work_or_wait(backend: Backend, is_done: Callable[[], bool], wait: bool) -> None:
    """In a workspace that nobody is working in, this process does the work."""
    from harvester.local.service import Service

    if idle := backend.idle_workspace:
        with idle.claim():
            Service(idle, backend.networks).run(is_done, fires=False)
        send_events(backend)
    while wait and not is_done():
        time.sleep(_POLL)


def send_events(backend: Backend) -> None:
    """Deliver the webhooks' events, where there is no scheduler to do it."""
    from harvester.postcrawl.notifications.webhooks import Sender

    if backend.idle_workspace:
        Sender(backend.database, backend.networks).send_before_leaving()


def see_through(backend: Backend, run_id: int, wait: bool) -> int:
    """Follow a run, and return the exit status."""
    said_at = time.monotonic()

    def is_done() -> bool:
        nonlocal said_at
        if time.monotonic() - said_at > _SAY_EVERY:
            said_at, run = time.monotonic(), services.planning.runs.get_run(backend, run_id)
            backend.console.say(run_line(run))
            for job in [job for job in run["job_list"] if job["waiting_for"]][:_JOBS_DESCRIBED]:
                backend.console.say(f"  Job {job['job']}: {job['waiting_for']}")
        return services.watching.is_run_over(backend, run_id)

    idle = backend.idle_workspace
    try:
        work_or_wait(backend, is_done, wait)
    except KeyboardInterrupt:
        backend.console.say(f"Run {run_id} is not over; {no_scheduler(idle.folder) if idle else 'it goes on'}")
        return 130
    data = services.planning.runs.get_run(backend, run_id)
    backend.show(data, run_ending(backend, data))
    if wait or idle:
        if paused := next((job for job in data["job_list"] if job["state"] == JobState.PAUSED), None):
            raise HarvesterError(
                f"job {paused['job']} is paused: {paused['reason']}; go on with: harvester run resume {run_id}"
            )
        if data["jobs"] and not data["captured"]:
            raise HarvesterError(f"nothing was captured; see: harvester job show {data['job_list'][0]['job']}")
    return 0


def serve_workspace(folder: str | None, networks: Sequence[Network]) -> None:
    from harvester.local.service import Service

    console = Console()
    logging.getLogger("harvester").setLevel(logging.INFO)
    with opened(folder, console, networks=networks) as backend, contextlib.suppress(KeyboardInterrupt):
        assert backend.workspace
        with backend.workspace.claim():
            console.say(f"Running the harvests of {backend.workspace.folder}; Ctrl-C stops")
            Service(backend.workspace, backend.networks).run()

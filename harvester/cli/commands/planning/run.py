"""`harvester run`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import ID, Backend, with_backend
from harvester.formatting import counted

run_argument = click.argument("run_id", metavar="RUN", type=ID)


@click.group()
def run() -> None:
    """See and steer the runs of harvests, each with all its jobs."""


@run.command("list")
@click.option("--harvest", "name", metavar="NAME", help="Only this harvest's.")
@click.option("--limit", metavar="N", type=click.IntRange(0, 10**9), default=50, help="How far back to go (50 runs).")
@with_backend()
def list_(backend: Backend, name: str | None, limit: int) -> None:
    """List the newest runs."""
    from harvester.services.common import Paging

    found = services.planning.runs.list_runs(backend, Paging(limit=limit), name or "").items[::-1]
    backend.show(found, run_progress.run_table(found) if found else ["There are no runs."])


@run.command()
@run_argument
@with_backend()
def show(backend: Backend, run_id: int) -> None:
    """Show a run and its jobs."""
    data = services.planning.runs.get_run(backend, run_id)
    rows = [("JOB", "STATE", "CHANNEL", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "")]
    for job in data["job_list"]:
        rows.append((str(job["job"]), job["state"], job["channel"], *describe.count_columns(job), describe.why(job)))
    limit = [f"Its time is up at {data['deadline'][:19]}Z"] if data["deadline"] and not data["ended"] else []
    backend.show(data, [run_progress.run_line(data), *limit, *describe.table(rows)])


def _steering(verb: services.planning.runs.Action, help_text: str) -> None:
    @run.command(verb, help=help_text)
    @run_argument
    @with_backend()
    def steer(backend: Backend, run_id: int) -> None:
        idle = backend.idle_workspace
        data = services.planning.runs.steer_run(backend, run_id, verb, idle_workspace=idle)
        backend.show(data, [run_progress.run_line(data)])
        if idle and verb == "resume":
            backend.console.warn(run_progress.no_scheduler(idle.folder))


_steering("pause", "Pause all its jobs, and its clock.")
_steering("resume", "Carry on with all its paused jobs.")
_steering("cancel", "End all its jobs, keeping what they have captured.")


@run.command()
@run_argument
@with_backend()
def discard(backend: Backend, run_id: int) -> None:
    """Delete a test run and its files."""
    done = services.planning.runs.discard_run(backend, run_id)
    backend.show(done, [f"Discarded run {run_id}, and {counted(done['files'], 'file')}"])

"""`harvester run`."""

from __future__ import annotations

import contextlib

import click

from harvester.cli import describe, running
from harvester.cli.console import Console
from harvester.cli.places import json_option, opened, workspace_option
from harvester.wording import counted, readable_size

run_argument = click.argument("run_id", metavar="RUN", type=click.IntRange(1, 2**62))


@click.group()
def run() -> None:
    """See and steer the runs of harvests, each with all its jobs."""


@run.command("list")
@click.option("--harvest", "name", metavar="NAME", help="Only this harvest's.")
@click.option("--limit", metavar="N", type=click.IntRange(0, 10**9), default=50, help="How far back to go (50 runs).")
@workspace_option
@json_option
def list_(name: str | None, limit: int, workspace: str | None, as_json: bool) -> None:
    """List the newest runs."""
    from harvester.planning import harvests
    from harvester.reports import harvests as views
    from harvester_db import runs

    with opened(workspace) as place:
        harvest_id = harvests.named(place.database, name).id if name else None
        found = views.listed_runs(place.database, runs.newest(place.database, limit, harvest_id))
    Console(as_json=as_json).result(found, running.run_table(found) if found else ["There are no runs."])


@run.command()
@run_argument
@workspace_option
@json_option
def show(run_id: int, workspace: str | None, as_json: bool) -> None:
    """Show a run and its jobs."""
    from harvester.reports import harvests as views
    from harvester_db import runs

    with opened(workspace) as place:
        data = views.run_in_full(place.database, runs.get(place.database, run_id))
    rows = [("JOB", "STATE", "CHANNEL", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "")]
    for job in data["job_list"]:
        counts = (*describe.good_and_errors(job), readable_size(job["bytes"]), f"{job['pending']:,}")
        rows.append((str(job["job"]), job["state"], job["channel"], *counts, describe.why(job)))
    limit = [f"Its time is up at {data['deadline'][:19]}Z"] if data["deadline"] and not data["ended"] else []
    Console(as_json=as_json).result(data, [running.run_line(data), *limit, *describe.table(rows)])


def _steering(verb: str, help_text: str) -> None:
    @run.command(verb, help=help_text)
    @run_argument
    @workspace_option
    @json_option
    def steer(run_id: int, workspace: str | None, as_json: bool) -> None:
        from harvester.planning import runs as steering
        from harvester.reports import harvests as views
        from harvester_db import runs

        with opened(workspace) as place:
            idle = place.workspace if place.workspace and place.workspace.is_free() else None
            with idle.claim() if idle and verb == "cancel" else contextlib.nullcontext():
                getattr(steering, verb)(place.database, runs.get(place.database, run_id))
                if idle and verb == "cancel":  # there is no scheduler to make its statistics and metadata
                    idle.close_jobs()
            data = views.run(place.database, runs.get(place.database, run_id))
        console = Console(as_json=as_json)
        console.result(data, [running.run_line(data)])
        if idle and verb == "resume":
            console.warn(running.no_scheduler(idle.folder))


_steering("pause", "Pause all its jobs, and its clock.")
_steering("resume", "Carry on with all its paused jobs.")
_steering("cancel", "End all its jobs, keeping what they have captured.")


@run.command()
@run_argument
@workspace_option
@json_option
def discard(run_id: int, workspace: str | None, as_json: bool) -> None:
    """Delete a test run and its files."""
    from harvester.planning import runs as steering
    from harvester_db import runs

    with opened(workspace) as place:
        files = steering.discard(place.database, place.storage(), runs.get(place.database, run_id))
    Console(as_json=as_json).result(
        {"run": run_id, "files": files}, [f"Discarded run {run_id}, and {counted(files, 'file')}"]
    )

"""`harvester db`."""

from __future__ import annotations

import click

from harvester import environment
from harvester.cli.console import Console
from harvester.cli.places import json_option, opened, workspace_option
from harvester.errors import InputError
from harvester.wording import counted


@click.group()
def db() -> None:
    """Create, upgrade and prune the database, and catch up with the archive after a restore."""


@db.command()
@workspace_option
def upgrade(workspace: str | None) -> None:
    """Create the tables, or bring them up to date."""
    from harvester_db import schema

    with opened(workspace, check_schema=False) as place:
        schema.upgrade(place.database)
        click.echo(f"{place.database.name} is at schema {schema.HEAD}")


@db.command()
@workspace_option
@json_option
def adopt(workspace: str | None, as_json: bool) -> int:
    """Keep the files that are newer than a restored database.

    Run it after a restore and before any crawling; in a fleet, once for each work folder.
    """
    from harvester.archive import mounts, recovery
    from harvester.quality import adoption

    console = Console(as_json=as_json)
    with opened(workspace) as place:
        if place.workspace:
            with place.workspace.locked():
                done = adoption.adopt(place.database, place.storage(), place.workspace.warcs)
                place.workspace.settle()
        else:
            mounts.check(place.database, place.storage())
            with recovery.locked(environment.work_folder()):
                done = adoption.adopt(place.database, place.storage(), environment.work_folder())
    lines = [f"{name} is not adopted: {reason}" for name, reason in done.refused.items()]
    lines.append(f"Sealed {counted(len(done.sealed), 'open file')}, and adopted {counted(len(done.adopted), 'file')}")
    console.result(vars(done), lines)
    return int(bool(done.refused))


@db.command()
@click.option("--older-than", metavar="DURATION", default="30d", help="Jobs that ended this long ago (30d).")
@click.option("--frontier", is_flag=True, help="Also the URLs of domains that were not finished.")
@workspace_option
@json_option
def prune(older_than: str, frontier: bool, workspace: str | None, as_json: bool) -> None:
    """Move the rows of old jobs into compressed files in the archive.

    Statistics, reports and the dedup index stay, and `harvester job log` reads the files.
    """
    from harvester.archive import mounts
    from harvester.disk import storage_errors
    from harvester.reports.pruning import prune as prune_job
    from harvester.template.units import duration
    from harvester_db import pruning

    try:
        age = duration(older_than)
    except ValueError as error:
        raise InputError(f"--older-than: {error}") from None
    console, rows = Console(as_json=as_json), {}
    with opened(workspace) as place:
        storage, scratch = place.storage(), place.workspace.folder if place.workspace else environment.work_folder()
        if not place.workspace:
            mounts.check(place.database, storage)
        with storage_errors(scratch):
            scratch.mkdir(parents=True, exist_ok=True)
        if place.workspace and place.workspace.is_free():
            with place.workspace.claim():
                place.workspace.close_jobs()
        for job_id in pruning.candidates(place.database, age, frontier):
            rows[job_id] = prune_job(place.database, storage, scratch, job_id, frontier)
            console.say(f"job {job_id}: {counted(rows[job_id], 'row')} moved")
    total = sum(rows.values())
    console.result(
        {"jobs": list(rows), "rows": total}, [f"Pruned {counted(len(rows), 'job')}: {counted(total, 'row')}"]
    )

"""`harvester db`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support.backends import Backend, opened, with_backend, workspace_option
from harvester.cli.support.console import Console
from harvester.formatting import counted


@click.group()
def db() -> None:
    """Create, upgrade and prune the database, and catch up with the archive after a restore."""


@db.command()
@workspace_option
def upgrade(workspace: str | None) -> None:
    """Create the tables, or bring them up to date."""
    with opened(workspace, Console(), check_schema=False) as backend:
        click.echo(f"{backend.database.name} is at schema {services.archive.upgrade(backend)}")


@db.command()
@with_backend()
def adopt(backend: Backend) -> int:
    """Keep the files that are newer than a restored database.

    Run it after a restore and before any crawling; in a fleet, once for each work folder.
    """
    from harvester.archive import recovery

    if backend.workspace:
        with backend.workspace.locked():
            done = services.archive.adopt(backend, backend.workspace.warcs)
            backend.workspace.settle()
    else:
        with recovery.locked(backend.work_folder):
            done = services.archive.adopt(backend, backend.work_folder)
    lines = [f"{name} is not adopted: {reason}" for name, reason in done.refused.items()]
    lines.append(f"Sealed {counted(len(done.sealed), 'open file')}, and adopted {counted(len(done.adopted), 'file')}")
    backend.show(done, lines)
    return 1 if done.refused else 0


@db.command()
@click.option("--older-than", metavar="DURATION", default="30d", help="Jobs that ended this long ago (30d).")
@click.option("--frontier", is_flag=True, help="Also the URLs of domains that were not finished.")
@with_backend()
def prune(backend: Backend, older_than: str, frontier: bool) -> None:
    """Move the rows of old jobs into compressed files in the archive.

    Statistics, reports and the dedup index stay, and `harvester job log` reads the files.
    """
    if idle := backend.idle_workspace:
        with idle.claim():
            idle.close_jobs()
    pruned, total = [], 0
    for job_id, rows in services.archive.prune(backend, older_than, frontier, backend.work_folder):
        backend.console.say(f"job {job_id}: {counted(rows, 'row')} moved")
        pruned.append(job_id)
        total += rows
    backend.show({"jobs": pruned, "rows": total}, [f"Pruned {counted(len(pruned), 'job')}: {counted(total, 'row')}"])

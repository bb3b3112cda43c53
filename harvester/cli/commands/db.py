"""`harvester db`."""

from __future__ import annotations

import click

from harvester import services
from harvester.cli.support.backends import Backend, opened, with_backend, workspace_option
from harvester.cli.support.console import Console
from harvester.formatting import counted, readable_time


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
    done = services.archive.adopt(backend, backend.workspace)
    lines = [f"{name} is not adopted: {reason}" for name, reason in done.refused.items()]
    lines.append(f"Sealed {counted(len(done.sealed), 'open file')}, and adopted {counted(len(done.adopted), 'file')}")
    backend.show(done, lines)
    return 1 if done.refused else 0


@db.command()
@click.option("--older-than", metavar="DURATION", default="30d", help="Jobs untouched for this long (30d).")
@click.option("--frontier", is_flag=True, help="Also the URLs of domains that were not finished.")
@with_backend()
def prune(backend: Backend, older_than: str, frontier: bool) -> None:
    """Move the rows of old jobs into compressed files in the archive.

    Statistics, reports and the dedup index stay, and `harvester job log` reads the files.
    """

    def say(job_id: int, rows: int) -> None:
        backend.console.say(f"job {job_id}: {counted(rows, 'row')} moved")

    done = services.archive.prune(backend, backend.workspace, older_than, frontier, say)
    backend.show(done, [f"Pruned {counted(len(done['jobs']), 'job')}: {counted(done['rows'], 'row')}"])


@db.command("auto-prune")
@click.argument("after", metavar="[DURATION|off]", required=False)
@with_backend()
def auto_prune(backend: Backend, after: str | None) -> None:
    """Show or set how long after its end the scheduler prunes a job.

    A pruned job cannot be retried or patched. A new database has 90d.
    """
    archive = services.archive
    done = archive.get_auto_pruning(backend) if after is None else archive.set_auto_pruning(backend, after)
    if (seconds := done["seconds"]) is None:
        backend.show(done, ["The scheduler prunes nothing"])
    else:
        time = readable_time(seconds) if seconds % 86400 else counted(int(seconds / 86400), "day")
        backend.show(done, [f"The scheduler prunes a finished job after {time}"])

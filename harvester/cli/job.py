"""`harvester job`."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from harvester.cli import describe
from harvester.cli.console import Console
from harvester.cli.places import Place, Where, json_option, opened, workspace_option
from harvester.errors import InputError
from harvester.wording import readable_size

if TYPE_CHECKING:
    from harvester.planning.control import Action
    from harvester_db.rows import Job

REPORTS = ("crawl", "seeds", "domains", "hosts", "mimetype", "responsecode", "traps")
_FOLLOW_EVERY = 0.5

job_argument = click.argument("job_id", metavar="JOB", type=click.IntRange(1, 2**62))
set_option = click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Change a limit or a delay.")


@click.group()
def job() -> None:
    """See and steer jobs."""


@job.command("list")
@click.option("--limit", metavar="N", type=click.IntRange(0, 10**9), default=50, help="How far back to go (50 jobs).")
@workspace_option
@json_option
def list_(limit: int, workspace: str | None, as_json: bool) -> None:
    """List the newest jobs, and all that are unfinished."""
    from harvester.reports import live
    from harvester_db import jobs

    with opened(workspace) as place:
        found = live.statuses(place.database, jobs.latest(place.database, limit))
    rows = [("JOB", "STATE", "CHANNEL", "PRIORITY", "STARTED", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "FAILED", "")]
    for one in found:
        counts = (
            *describe.good_and_errors(one),
            readable_size(one["bytes"]),
            f"{one['pending']:,}",
            f"{one['failed']:,}",
        )
        names = (str(one["job"]), one["state"], one["channel"], str(one["priority"]), f"{one['started'][:16]}Z")
        rows.append((*names, *counts, describe.why(one)))
    Console(as_json=as_json).result(found, describe.table(rows) if found else ["There are no jobs."])


@job.command()
@job_argument
@click.option("--report", type=click.Choice(REPORTS), help="Print one of the job's reports instead.")
@workspace_option
@json_option
def show(job_id: int, report: str | None, workspace: str | None, as_json: bool) -> None:
    """Show a job's state, figures and files, and what it lacks."""
    from harvester.reports import live, tables
    from harvester.reports.job import JobReport

    if report and as_json:
        raise InputError("--report prints text; leave it out to get JSON")
    with opened(workspace) as place:
        found = JobReport(place.database, job_id, place.storage_if_known())
        if report:
            sys.stdout.writelines(found.lines(report))
            return
        [status] = live.statuses(place.database, [found.job])
        data = status | found.summary | {"waiting_for": status["waiting_for"]}
        data["domains"] = [
            {"domain": one.name, "captured": one.objects, "bytes": one.bytes, "pending": one.pending + one.parked}
            | {"stop_reason": tables.stop_reason(one, found.job, found.missing)}
            for one in found.queues
        ]
    Console(as_json=as_json).result(data, describe.job(data, Where.of(place)))


@job.command()
@job_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the job has finished.")
@workspace_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each line.")
def log(job_id: int, follow: bool, workspace: str | None, as_json: bool) -> None:
    """Print a job's crawl log."""
    from harvester.reports import crawl_log

    with opened(workspace) as place:
        for lines in _log(place, job_id, follow):
            sys.stdout.writelines((json.dumps(crawl_log.fields(line)) + "\n" for line in lines) if as_json else lines)
            sys.stdout.flush()


def _log(place: Place, job_id: int, follow: bool) -> Iterator[Iterable[str]]:
    from harvester.reports import crawl_log, pruning
    from harvester_db import jobs, reports
    from harvester_db.errors import DatabaseError
    from harvester_db.rows import JobState

    shown_until = 0.0
    while True:
        try:
            now = jobs.get(place.database, job_id)
            entries: Iterable[reports.LogEntry] = reports.log(place.database, job_id, shown_until, now.touched_at)
            if shown_until:
                entries = list(entries)  # all or none, so that an outage repeats no line
        except DatabaseError:
            if not shown_until:
                raise
            time.sleep(_FOLLOW_EVERY)
            continue
        if pruning.is_exported(now) and not shown_until:
            yield pruning.exported_log(place.storage(), now)
            return
        yield map(crawl_log.line, entries)
        if not follow or now.state == JobState.FINISHED:
            return
        shown_until = now.touched_at
        time.sleep(_FOLLOW_EVERY)


@job.command()
@job_argument
@workspace_option
@json_option
def pause(job_id: int, workspace: str | None, as_json: bool) -> None:
    """Stop fetching, and seal the job's files, until it is resumed."""
    _act(job_id, "pause", (), workspace, as_json)


@job.command()
@job_argument
@set_option
@workspace_option
@json_option
def resume(job_id: int, pairs: tuple[str, ...], workspace: str | None, as_json: bool) -> None:
    """Carry on with a paused job."""
    _act(job_id, "resume", pairs, workspace, as_json)


@job.command()
@job_argument
@workspace_option
@json_option
def cancel(job_id: int, workspace: str | None, as_json: bool) -> None:
    """End a job, keeping what it has captured."""
    _act(job_id, "cancel", (), workspace, as_json)


@job.command()
@job_argument
@set_option
@workspace_option
@json_option
def retry(job_id: int, pairs: tuple[str, ...], workspace: str | None, as_json: bool) -> None:
    """Fetch what a job missed: URLs that failed, and any that were left when it ended."""
    _act(job_id, "retry", pairs, workspace, as_json)


@job.command("set")
@job_argument
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@workspace_option
@json_option
def set_(job_id: int, pairs: tuple[str, ...], workspace: str | None, as_json: bool) -> None:
    """Change a job's limits or delays while it runs."""
    from harvester.planning import steering
    from harvester.template.load import read_setting
    from harvester_db import jobs

    with opened(workspace) as place:
        changed = steering.change_settings(place.database, job_id, dict(map(read_setting, pairs)))
        _tell(place, changed, as_json)
        Console().say(f"Logged: {jobs.edits(place.database, job_id)[-1][1]}")


def _act(job_id: int, action: Action, pairs: Iterable[str], workspace: str | None, as_json: bool) -> None:
    from harvester.planning import control
    from harvester.template.load import read_setting

    with opened(workspace) as place:
        _tell(place, found := control.act(place.database, job_id, action, dict(map(read_setting, pairs))), as_json)
        if action in ("resume", "retry") and place.workspace and place.workspace.is_free():
            command = "scheduler --workspace" if found.run_id else "crawl --out"
            click.echo(f"Run it with: harvester {command} {place.workspace.folder}", err=True)


def _tell(place: Place, one: Job, as_json: bool) -> None:
    from harvester.reports import live

    [data] = live.statuses(place.database, [one])
    Console(as_json=as_json).result(data, [describe.state(data)])

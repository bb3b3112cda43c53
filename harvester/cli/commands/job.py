"""`harvester job`."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Backend, job_argument, with_backend
from harvester.cli.support.hints import hinted
from harvester.errors import InputError

if TYPE_CHECKING:
    from harvester.planning.jobs.control import Action

REPORTS = ("crawl", "seeds", "domains", "hosts", "mimetype", "responsecode", "traps")

set_option = click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="Change a limit or a delay.")


@click.group()
def job() -> None:
    """See and steer jobs."""


@job.command("list")
@click.option("--limit", metavar="N", type=click.IntRange(0, 10**9), default=50, help="How far back to go (50 jobs).")
@with_backend()
def list_(backend: Backend, limit: int) -> None:
    """List the newest jobs, and all that are unfinished."""
    found = services.jobs.list_recent(backend, limit)
    rows = [("JOB", "STATE", "CHANNEL", "PRIORITY", "STARTED", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "FAILED", "")]
    for row in found:
        names = (str(row["job"]), row["state"], row["channel"], str(row["priority"]), f"{row['started'][:16]}Z")
        counts = (*describe.count_columns(row), f"{row['failed']:,}")
        rows.append((*names, *counts, describe.why(row)))
    backend.show([*map(_with_hint, found)], describe.table(rows) if found else ["There are no jobs."])


@job.command()
@job_argument
@click.option("--report", type=click.Choice(REPORTS), help="Print one of the job's reports instead.")
@with_backend()
def show(backend: Backend, job_id: int, report: str | None) -> None:
    """Show a job's state, figures and files, and what it lacks."""
    if report and backend.console.as_json:
        raise InputError("--report prints text; leave it out to get JSON")
    if report:
        sys.stdout.writelines(services.jobs.report_lines(backend, job_id, report))
    elif backend.console.as_json:
        backend.show(_with_hint(services.jobs.get_job(backend, job_id)), ())
    else:
        backend.show(None, describe.job(services.jobs.get_job_in_brief(backend, job_id), backend.where))


@job.command()
@job_argument
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the job has finished.")
@with_backend()
def log(backend: Backend, job_id: int, follow: bool) -> None:
    """Print a job's crawl log."""
    from harvester.reports.job.crawl_log import fields

    for lines in services.jobs.follow_log(backend, job_id) if follow else [services.jobs.log_lines(backend, job_id)]:
        sys.stdout.writelines((json.dumps(fields(line)) + "\n" for line in lines) if backend.console.as_json else lines)
        sys.stdout.flush()


def _steering(action: Action, help_text: str) -> None:
    runs_again = action in ("resume", "retry")

    @with_backend()
    def steer(backend: Backend, job_id: int, pairs: Sequence[str] = ()) -> None:
        data = services.jobs.steer_job(backend, job_id, action, _settings(pairs))
        backend.show(_with_hint(data), [describe.state(data)])
        if runs_again and (idle := backend.idle_workspace):
            command = "scheduler --workspace" if data["run"] else "crawl --out"
            backend.console.say(f"Run it with: harvester {command} {idle.folder}")

    job.command(action, help=help_text)(job_argument(set_option(steer) if runs_again else steer))


_steering("pause", "Stop fetching, and seal the job's files, until it is resumed.")
_steering("resume", "Carry on with a paused job.")
_steering("cancel", "End a job, keeping what it has captured.")
_steering("retry", "Fetch what a job missed: URLs that failed, and any that were left when it ended.")


@job.command("set")
@job_argument
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@with_backend()
def set_(backend: Backend, job_id: int, pairs: Sequence[str]) -> None:
    """Change a job's limits or delays while it runs."""
    data = services.jobs.change_job(backend, job_id, _settings(pairs))
    backend.show(_with_hint(data), [describe.state(data)])
    backend.console.say(f"Logged: {services.jobs.list_edits(backend, job_id).items[0]['text']}")


def _with_hint(status: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add to `waiting_for` the command that ends the wait, which the released --json has, as the text does."""
    return {**status, "waiting_for": status["waiting_for"] and hinted(status["waiting_for"])}


def _settings(pairs: Sequence[str]) -> services.jobs.Settings:
    from harvester.template.load import read_setting

    return services.jobs.Settings(settings=dict(map(read_setting, pairs)))

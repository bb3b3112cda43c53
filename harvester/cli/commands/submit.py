"""`harvester submit`."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import click

from harvester import environment, services
from harvester.cli.support import describe
from harvester.cli.support.backends import Where, opened
from harvester.cli.support.console import Console
from harvester.cli.support.options import harvest_options, output_options, seeds_of, settings_of
from harvester.errors import HarvesterError, InputError


@click.command()
@harvest_options
@click.option("--channel", metavar="NAME", help="The workers to run it on (selective, or browser).")
@click.option("--priority", metavar="N", type=click.IntRange(-1000, 1000), default=0, help="Higher goes first (0).")
@click.option("--wait", is_flag=True, help="Show progress until the job has ended.")
@click.option("--server", metavar="URL", help="Go through the console there, with the API token in HARVESTER_TOKEN.")
@output_options
def submit(channel: str | None, priority: int, wait: bool, server: str | None, **options: Any) -> int:
    """Have the fleet archive websites, once."""
    from harvester.cli.support.fleets import NotYet, OwnFleet, RemoteServer, patiently

    console = Console(options["verbose"], options["quiet"], options["as_json"])
    settings, found = settings_of(options), seeds_of(options, console)
    if not found.seeds and options["template"] is None:
        raise InputError("no seeds were given")
    wanted = services.planning.harvests.Submission(
        seeds=[], template=options["template"] or "default", settings=settings, channel=channel, priority=priority
    )
    with contextlib.ExitStack() as stack:
        if server is None:
            environment.database().close()  # This names the variable if it is missing, since no workspace will do.
            fleet: OwnFleet | RemoteServer = OwnFleet(stack.enter_context(opened(None, console)))
        else:
            fleet = RemoteServer(server, console)
        submitted = fleet.submit(found, wanted)
        harvest_id, job_id = submitted["submission"], None
        try:
            with contextlib.suppress(NotYet):
                job_id = patiently(lambda: fleet.job_of(harvest_id), console, math.inf if wait else fleet.brief_wait())
            if wait and job_id:
                return _conclude({**fleet.summary_at_end(job_id), "harvest": harvest_id}, console)
        except KeyboardInterrupt:
            console.say(f"The job goes on without this command; see: {fleet.place_of(None)}")
            return 130
        said = f"Job {job_id}; see" if job_id else "Its job will be in"
        console.result({**submitted, "job": job_id}, [f"{said}: {fleet.place_of(job_id)}"])
        return 0


def _conclude(figures: dict[str, Any], console: Console) -> int:
    from harvester.planning.jobs.lifecycle import CANCELLED

    job_id, reason = figures["job"], figures["reason"]
    console.result(figures, describe.closing(figures, Where()))
    if not figures["finished"]:
        raise HarvesterError(f"job {job_id} is paused: {reason}; go on with: harvester job resume {job_id}")
    if reason == CANCELLED:
        raise HarvesterError(f"job {job_id} was cancelled")
    describe.check_captured(figures, console.quiet)
    return 0

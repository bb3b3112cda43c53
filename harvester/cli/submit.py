"""`harvester submit`."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harvester import environment
from harvester.cli import describe
from harvester.cli.console import Console
from harvester.cli.options import harvest_options, output_options, seeds_of, settings_of
from harvester.cli.places import Place, Where, opened
from harvester.cli.watching import Watcher
from harvester.errors import HarvesterError, InputError
from harvester.wording import counted

if TYPE_CHECKING:
    from harvester.planning.seeds import SeedList
    from harvester_db.rows import Job

T = TypeVar("T")

_POLL = 0.2
_FOR_THE_JOB = 5.0  # how long to wait for its number, without --wait
_BEFORE_COMPLAINING = 3.0  # the rest of the fleet may be starting at this very moment


@click.command()
@harvest_options
@click.option("--channel", metavar="NAME", help="The workers to run it on (selective, or browser).")
@click.option("--priority", metavar="N", type=click.IntRange(-1000, 1000), default=0, help="Higher goes first (0).")
@click.option("--wait", is_flag=True, help="Show progress until the job has ended.")
@click.option("--server", metavar="URL", help="Go through the console there, with the API token in HARVESTER_TOKEN.")
@output_options
def submit(channel: str | None, priority: int, wait: bool, server: str | None, **options: Any) -> int:
    """Have the fleet archive websites, once."""
    from harvester.planning import harvests, seeding, status
    from harvester.planning.jobs import channel_for
    from harvester.planning.templates import Store
    from harvester.template import load
    from harvester_db import nodes

    console = Console(options["verbose"], options["quiet"], options["as_json"])
    settings, given = settings_of(options), seeds_of(options, console)
    if not given.seeds and options["template"] is None:
        raise InputError("no seeds were given")
    if server is not None:
        return _through(server, given, options["template"], settings, channel, priority, wait, console)
    environment.database().close()  # names the variable if it is missing, since no workspace will do
    with opened(None) as place:
        template = load.load(options["template"], settings, Store(place.database).find)
        template, seeds = seeding.settled(template, given.seeds, given.prefixes)
        if not seeds:
            raise InputError("no seeds were given, and the template names none")
        console.default_to(template.verbosity)
        storage = place.storage_if_known()
        harvest_id = harvests.submit(place.database, template, seeds, channel, priority)
        channel = channel_for(template, channel)
        console.say(f"Submitted harvest {harvest_id}, of {counted(len(seeds), 'seed')}, to the channel {channel}")
        for line in describe.opening(template):
            console.say(line)
        describe.warn_at_start(template, console)
        if template.mirror.enabled:
            console.warn("a fleet makes no mirror by itself; when the job has ended, run: harvester export mirror")
        waiter = _Waiter(place, console)
        if not wait:
            alive = nodes.alive(place.database)
            if lack := status.lack_of_scheduler(alive) or status.lack_of_worker(channel, alive):
                console.warn(lack)
            job_id = waiter.for_job(harvest_id, 0 if lack == status.NO_SCHEDULER else _FOR_THE_JOB)
            said = (
                f"Job {job_id}; see: harvester job show {job_id}"
                if job_id
                else "Its job will be in: harvester job list"
            )
            console.result({"harvest": harvest_id, "job": job_id}, [said])
            return 0
        try:
            with console.progress():
                job = waiter.for_end(waiter.for_job(harvest_id, float("inf")) or 0)
        except KeyboardInterrupt:
            console.say("The job goes on without this command; see: harvester job list")
            return 130
        return _conclude(waiter.figures(job, storage) | {"harvest": harvest_id}, console)


def _through(
    url: str,
    given: SeedList,
    template: str | None,
    settings: dict[str, object],
    channel: str | None,
    priority: int,
    wait: bool,
    console: Console,
) -> int:
    from harvester.cli.remote import Server

    server = Server(url, console)
    harvest_id = server.submit(given, template, settings, channel, priority)["submission"]
    try:
        job_id = server.job_of(harvest_id, wait)
        if wait and job_id:
            return _conclude(server.summary_at_end(job_id) | {"harvest": harvest_id}, console)
    except KeyboardInterrupt:
        console.say(f"The job goes on without this command; see: {url.rstrip('/')}/jobs")
        return 130
    console.result(
        {"harvest": harvest_id, "job": job_id}, [f"See: {url.rstrip('/')}/jobs{f'/{job_id}' if job_id else ''}"]
    )
    return 0


def _conclude(figures: dict[str, Any], console: Console) -> int:
    from harvester.planning.jobs import CANCELLED

    job_id, reason = figures["job"], figures["reason"]
    console.result(figures, describe.closing(figures, Where()))
    if not figures["finished"]:
        raise HarvesterError(f"job {job_id} is paused: {reason}; go on with: harvester job resume {job_id}")
    if reason == CANCELLED:
        raise HarvesterError(f"job {job_id} was cancelled")
    describe.check_captured(figures, console.quiet)
    return 0


class _Waiter:
    """Polls the database, through any outage, and says once what stands in the way."""

    def __init__(self, place: Place, console: Console) -> None:
        self._database, self._console = place.database, console
        self._began = time.monotonic()
        self._said: str | None = None

    def for_job(self, harvest_id: int, seconds: float) -> int | None:
        from harvester_db import harvests

        while True:
            job_id, problem = self._patiently(lambda: harvests.last_firing(self._database, harvest_id)) or (None, None)
            if problem:
                raise HarvesterError(f"harvest {harvest_id} could not be planned: {problem}")
            if job_id or time.monotonic() - self._began >= seconds:
                return job_id
            self._patiently(self._pause)

    def for_end(self, job_id: int) -> Job:
        from harvester.planning.jobs import BY_OPERATOR
        from harvester_db import closing, jobs, nodes
        from harvester_db.rows import JobState

        self._console.say(f"  Job      {job_id}")
        watcher = Watcher(self._database, self._console)

        def look() -> Job:
            watcher.show(job := jobs.get(self._database, job_id))
            return job

        def is_closing() -> bool:
            can_close = any(node.role == nodes.WORKER and not node.problem for node in nodes.alive(self._database))
            return job.state == JobState.FINISHED and can_close and not closing.is_done(self._database, job_id)

        while True:
            job = self._patiently(look)
            # Whoever paused it by hand will resume it. One that paused itself would keep a script waiting for ever.
            if job.state != JobState.RUNNING and job.reason != BY_OPERATOR and not self._patiently(is_closing):
                return job
            self._patiently(lambda: self._pause(job))  # noqa: B023 - called at once

    def figures(self, job: Job, storage: Any) -> dict[str, Any]:
        from harvester.reports.job import JobReport

        return self._patiently(lambda: JobReport(self._database, job.id, storage).summary)

    def _pause(self, job: Job | None = None) -> None:
        from harvester.planning import status
        from harvester_db import nodes

        time.sleep(_POLL)
        if job and job.state == "paused":
            self._say(job.reason)
        elif time.monotonic() - self._began > _BEFORE_COMPLAINING:
            alive = nodes.alive(self._database)
            obstacle = status.obstacle(self._database, job, alive) if job else status.lack_of_scheduler(alive)
            # The watcher tells of outages.
            is_outage = job is not None and obstacle == status.outages_awaited(self._database, job)
            self._say(None if is_outage else obstacle)

    def _patiently(self, ask: Callable[[], T]) -> T:
        from harvester_db.errors import DatabaseError

        while True:
            try:
                return ask()
            except DatabaseError as error:
                self._say(str(error))
                time.sleep(1)

    def _say(self, obstacle: str | None) -> None:
        if obstacle and obstacle != self._said:
            self._console.warn(f"waiting: {obstacle}")
        self._said = obstacle

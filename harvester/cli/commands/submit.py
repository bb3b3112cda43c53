"""`harvester submit`."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harvester import environment, services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import Backend, Where, opened
from harvester.cli.support.console import Console
from harvester.cli.support.hints import hinted
from harvester.cli.support.job_progress import Watcher
from harvester.cli.support.options import harvest_options, output_options, seeds_of, settings_of
from harvester.errors import HarvesterError, InputError
from harvester.formatting import counted

if TYPE_CHECKING:
    from harvester.reports.job.report import JobSummary
    from harvester.seeds import SeedList
    from harvester_db.model import Job

T = TypeVar("T")

_POLL = 0.2
_FOR_THE_JOB = 5.0  # Without --wait, the command waits this long for the job's number.
_BEFORE_COMPLAINING = 3.0  # The rest of the fleet may be starting at this very moment.


@click.command()
@harvest_options
@click.option("--channel", metavar="NAME", help="The workers to run it on (selective, or browser).")
@click.option("--priority", metavar="N", type=click.IntRange(-1000, 1000), default=0, help="Higher goes first (0).")
@click.option("--wait", is_flag=True, help="Show progress until the job has ended.")
@click.option("--server", metavar="URL", help="Go through the console there, with the API token in HARVESTER_TOKEN.")
@output_options
def submit(channel: str | None, priority: int, wait: bool, server: str | None, **options: Any) -> int:
    """Have the fleet archive websites, once."""
    from harvester.planning.jobs.lifecycle import channel_for
    from harvester.planning.jobs.status import NO_SCHEDULER
    from harvester.planning.seed_settings import settled

    console = Console(options["verbose"], options["quiet"], options["as_json"])
    settings, given = settings_of(options), seeds_of(options, console)
    if not given.seeds and options["template"] is None:
        raise InputError("no seeds were given")
    if server is not None:
        return _through(server, given, options["template"], settings, channel, priority, wait, console)
    environment.database().close()  # This names the variable if it is missing, since no workspace will do.
    with opened(None, console) as backend:
        template = services.harvests.template_for(backend, options["template"], settings)
        template, seeds = settled(template, given.seeds, given.prefixes)
        console.default_to(template.verbosity)
        backend.storage_if_known()  # A mistake in the archive's address is reported before there is a job.
        submitted = services.harvests.store_submission(backend, template, seeds, channel, priority)
        harvest_id, channel = submitted["harvest"], channel_for(template, channel)
        console.say(f"Submitted harvest {harvest_id}, of {counted(len(seeds), 'seed')}, to the channel {channel}")
        for line in describe.opening(template):
            console.say(line)
        describe.warn_at_start(template, console)
        if template.mirror.enabled:
            console.warn("a fleet makes no mirror by itself; when the job has ended, run: harvester export mirror")
        waiter = _Waiter(backend)
        if not wait:
            run_progress.warn_if_idle(backend, channel)
            has_scheduler = services.watching.lack_in_fleet(backend) != NO_SCHEDULER
            job_id = waiter.for_job(harvest_id, _FOR_THE_JOB if has_scheduler else 0)
            said = f"Job {job_id}; see: harvester job show {job_id}" if job_id else None
            console.result({**submitted, "job": job_id}, [said or "Its job will be in: harvester job list"])
            return 0
        try:
            with console.progress():
                summary = waiter.for_end(waiter.for_job(harvest_id, float("inf")) or 0)
        except KeyboardInterrupt:
            console.say("The job goes on without this command; see: harvester job list")
            return 130
        return _conclude({**summary, "harvest": harvest_id}, console)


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
    from harvester.cli.support.remote import RemoteServer

    server = RemoteServer(url, console)
    submitted = server.submit(given, template, settings, channel, priority)
    harvest_id = submitted["submission"]
    try:
        job_id = server.job_of(harvest_id, wait)
        if wait and job_id:
            return _conclude(server.summary_at_end(job_id) | {"harvest": harvest_id}, console)
    except KeyboardInterrupt:
        console.say(f"The job goes on without this command; see: {url.rstrip('/')}/jobs")
        return 130
    console.result({**submitted, "job": job_id}, [f"See: {url.rstrip('/')}/jobs{f'/{job_id}' if job_id else ''}"])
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


class _Waiter:
    """A waiter polls the database, through any outage, and says once what stands in the way."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._console = backend, backend.console
        self._began = time.monotonic()
        self._said: str | None = None

    def for_job(self, harvest_id: int, seconds: float) -> int | None:
        while True:
            found = self._patiently(lambda: services.harvests.get_submission(self._backend, harvest_id))
            if found["problem"]:
                raise HarvesterError(f"harvest {harvest_id} could not be planned: {found['problem']}")
            if found["job"] or time.monotonic() - self._began >= seconds:
                return found["job"]
            self._patiently(self._pause)

    def for_end(self, job_id: int) -> JobSummary:
        self._console.say(f"  Job      {job_id}")
        watcher = Watcher(self._backend, self._console)

        def is_over() -> bool:
            watcher.show(job := services.watching.job_row(self._backend, job_id))
            if services.watching.is_job_over(self._backend, job):
                return True
            self._pause(job)
            return False

        while not self._patiently(is_over):
            pass
        return self._patiently(lambda: services.jobs.get_summary(self._backend, job_id))

    def _pause(self, job: Job | None = None) -> None:
        time.sleep(_POLL)
        if job and job.state == "paused":
            self._say(job.reason)
        elif time.monotonic() - self._began > _BEFORE_COMPLAINING:
            watching = services.watching
            self._say(watching.obstacle(self._backend, job) if job else watching.lack_in_fleet(self._backend))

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
            self._console.warn(f"waiting: {hinted(obstacle)}")
        self._said = obstacle

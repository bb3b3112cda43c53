"""`harvester crawl` and `harvester demo`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe
from harvester.cli.support.backends import Where, network_option
from harvester.cli.support.console import Console
from harvester.cli.support.job_progress import Watcher
from harvester.cli.support.options import harvest_options, output_options, seeds_of, settings_of
from harvester.errors import HarvesterError
from harvester.formatting import counted
from harvester.services.caller import Caller
from harvester.system.memory import gc_frozen
from harvester_db.errors import DatabaseError

if TYPE_CHECKING:
    from harvester.local.crawl import Crawl, CrawlRequest
    from harvester.reports.job.summary import Summary
    from harvester_db.core.database import Database

_RESUME = "the same command resumes the job"


@click.command()
@harvest_options
@click.option("--out", "--workspace", "folder", metavar="DIR", default="harvest", help="The workspace (./harvest).")
@click.option("--workers", metavar="N", type=int, help="Processes to crawl with (as many as help, one to a core).")
@network_option("Follow links to this private network.")
@click.option("--fresh", is_flag=True, help="End an unfinished job, and start a new one.")
@click.option("--mirror", is_flag=True, help="Also make a browsable folder of files.")
@output_options
def crawl(folder: str, workers: int | None, networks: list[Any], fresh: bool, mirror: bool, **options: Any) -> int:
    """Archive websites on this machine, with no server.

    The same command resumes a job that was stopped. After a finished job it starts a new one, and stores only what
    has changed.
    """
    with gc_frozen():
        from harvester.local.crawl import CrawlRequest

    console = Console(options["verbose"], options["quiet"], options["as_json"])
    settings, given = settings_of(options) | ({"mirror.enabled": True} if mirror else {}), seeds_of(options, console)

    def keep_columns(database: Database, job_id: int) -> None:
        if given.metadata:
            services.planning.describing.job_loaded(Caller(database), job_id, given.metadata)

    request = CrawlRequest(
        Path(folder),
        given.seeds,
        options["template"],
        settings,
        workers,
        networks,
        fresh,
        prefixes=given.prefixes,
        describe=keep_columns,
    )
    return _run(request, console)


@click.command()
@click.option("--out", "--workspace", "folder", metavar="DIR", default="harvest-demo", help="(./harvest-demo)")
@output_options
def demo(folder: str, verbose: int, quiet: bool, as_json: bool) -> int:
    """Archive a small bundled site, with no network."""
    from harvester.cli.demo import serving
    from harvester.local.crawl import CrawlRequest
    from harvester.seeds import Seed

    settings = {"politeness.delay": 0.2, "http.contact": "demo@example.org", "limits.min_free_disk": "10MB"}
    with serving() as url:
        request = CrawlRequest(Path(folder), [Seed(url, False)], settings=settings, fresh=True)
        return _run(request, Console(verbose, quiet, as_json))


def _run(request: CrawlRequest, console: Console) -> int:
    from harvester.local.crawl import prepared

    with prepared(request) as job:
        template = job.config.template
        console.default_to(template.verbosity)
        console.say(
            f"{'Resuming' if job.resumed else 'Starting'} job {job.config.job_id}, of {counted(job.seeds, 'seed')}"
        )
        for line in (*describe.opening(template), f"  Output   {job.workspace.folder}"):
            console.say(line)
        for line in job.changed:
            console.say(f"  Changed  {line}")
        for line in job.kept:
            console.say(f"  Kept     {line}, which was set after the job began")
        describe.warn_at_start(template, console)
        summary = _watched(job, console)
    figures = summary.as_dict()
    replay = f"harvester replay --workspace {shlex.quote(str(job.workspace.folder))}"
    where = Where(job.workspace.folder, request.networks)
    console.result(figures, describe.closing(figures | {"replay": replay if summary.files else None}, where))
    if summary.finished:
        describe.check_captured(figures, console.quiet)
        return 0
    if job.interrupted:
        console.say(f"Interrupted; {_RESUME}.")
        return 130
    raise HarvesterError(f"{summary.reason}; {_RESUME}")


def _watched(job: Crawl, console: Console) -> Summary:
    caller = Caller(job.workspace.database)
    watcher = Watcher(caller, console, services.watching.job_row(caller, job.config.job_id).touched_at)
    try:
        services.watching.record_crawl(caller, job.config.job_id, job.resumed)
        with console.progress():
            return job.run(watcher.show)
    except (HarvesterError, DatabaseError) as error:
        raise HarvesterError(f"{error}; nothing is lost, and {_RESUME}") from error

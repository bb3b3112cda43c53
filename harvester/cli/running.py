"""Following runs from the command line, and working on them where there is no fleet."""

from __future__ import annotations

import contextlib
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import environment
from harvester.cli import describe
from harvester.cli.console import Console
from harvester.cli.places import Place, Where, opened
from harvester.errors import HarvesterError, InputError
from harvester.reports import lacks
from harvester.wording import counted, readable_size

if TYPE_CHECKING:
    from harvester.rules.addresses import Network

network_option = click.option(
    "--allow-network",
    "networks",
    metavar="CIDR",
    multiple=True,
    help="In a workspace: a private network to fetch from.",
)

_POLL = 0.3
_SAY_EVERY = 10.0
_JOBS_DESCRIBED = 3


def networks_of(texts: Iterable[str]) -> list[Network]:
    from harvester.rules.addresses import read_network

    try:
        allowed = [read_network(text) for text in texts]
    except InputError as error:
        raise InputError(f"--allow-network: {error}") from None
    return [*allowed, *environment.networks()]


def run_table(runs: Sequence[dict[str, Any]]) -> Iterator[str]:
    rows = [("RUN", "HARVEST", "NO.", "STATE", "BEGUN", "JOBS", "CAPTURED", "ERRORS", "SIZE", "QUEUED", "")]
    for run in runs:
        names = (str(run["run"]), run["harvest"] or "-", "test" if run["test"] else str(run["number"]), run["state"])
        counts = (str(run["jobs"]), *describe.good_and_errors(run), readable_size(run["bytes"]), f"{run['pending']:,}")
        rows.append((*names, f"{run['created'][:16]}Z", *counts, lacks.remark(run["missing"]) if run["ended"] else ""))
    return describe.table(rows)


def run_line(run: dict[str, Any]) -> str:
    figures = f"{counted(run['jobs'], 'job')}, {describe.captures(run)}, {run['pending']:,} queued"
    lacking = lacks.remark(run["missing"]) if run["ended"] else ""
    return f"Run {run['run']} is {run['state']}{f', but {lacking}' if lacking else ''}: {figures}"


def run_ending(place: Place, run: dict[str, Any], networks: Sequence[Network]) -> Iterator[str]:
    """The run's line, and what its first few jobs lack."""
    from harvester.reports.job import JobReport

    yield run_line(run)
    lacking = [job["job"] for job in run["job_list"] if job["missing"] and not job["patch_of"]]
    for job_id in lacking[:_JOBS_DESCRIBED]:
        report = JobReport(place.database, job_id, None)
        account = {"job": job_id, "missing": report.missing, "remedies": report.remedies}
        yield from describe.missing(account, Where.of(place, networks), f"Missing from job {job_id}")
    if len(lacking) > _JOBS_DESCRIBED:
        yield f"For {counted(len(lacking) - _JOBS_DESCRIBED, 'other job')}, see: harvester run show {run['run']}"


def no_scheduler(folder: Path) -> str:
    where = f"--workspace {shlex.quote(str(folder))}"
    return f"no scheduler is running; start one with: harvester scheduler {where} (or serve, which adds the console)"


def warn_if_idle(place: Place, channel: str, console: Console) -> None:
    from harvester.planning import status
    from harvester_db import nodes

    if place.workspace:
        if place.workspace.is_free():
            console.warn(no_scheduler(place.workspace.folder))
    elif lack := status.lack_of_scheduler(alive := nodes.alive(place.database)) or status.lack_of_worker(
        channel, alive
    ):
        console.warn(lack)


def work_or_wait(place: Place, is_done: Callable[[], bool], wait: bool, networks: Sequence[Network]) -> None:
    """In a workspace that nobody is working in, this process does the work."""
    from harvester.crawl.service import Service

    if place.workspace and place.workspace.is_free():
        with place.workspace.claim():
            Service(place.workspace, networks).run(is_done, fires=False)
        send_events(place, networks)
    while wait and not is_done():
        time.sleep(_POLL)


def send_events(place: Place, networks: Sequence[Network]) -> None:
    """Where there is no scheduler to do it."""
    from harvester.quality.webhooks import Sender

    if place.workspace and place.workspace.is_free():
        Sender(place.database, networks).send_before_leaving()


def see_through(place: Place, run_id: int, wait: bool, networks: Sequence[Network], console: Console) -> int:
    """The exit status."""
    from harvester.planning import status
    from harvester.reports import harvests as views
    from harvester_db import closing, runs

    database, said_at = place.database, time.monotonic()

    def is_done() -> bool:
        nonlocal said_at
        run = runs.get(database, run_id)
        if time.monotonic() - said_at > _SAY_EVERY:
            said_at = time.monotonic()
            console.say(run_line(views.run(database, run)))
            waits = status.awaited(database, runs.jobs_of(database, run_id))
            for job_id in list(waits)[:_JOBS_DESCRIBED]:
                console.say(f"  Job {job_id}: {status.outages_in_words(waits[job_id])}")
        is_stored = run.is_closed and all(closing.is_done(database, job.id) for job in runs.jobs_of(database, run_id))
        return is_stored or run.state == "paused"

    works_itself = place.workspace is not None and place.workspace.is_free()
    try:
        work_or_wait(place, is_done, wait, networks)
    except KeyboardInterrupt:
        then = no_scheduler(place.workspace.folder) if place.workspace and works_itself else "it goes on"
        console.say(f"Run {run_id} is not over; {then}")
        return 130
    data = views.run_in_full(database, runs.get(database, run_id))
    console.result(data, run_ending(place, data, networks))
    if wait or works_itself:
        if paused := next((job for job in data["job_list"] if job["state"] == "paused"), None):
            raise HarvesterError(
                f"job {paused['job']} is paused: {paused['reason']}; go on with: harvester run resume {run_id}"
            )
        if data["jobs"] and not data["captured"]:
            raise HarvesterError(f"nothing was captured; see: harvester job show {data['job_list'][0]['job']}")
    return 0


def serve_workspace(folder: str | None, networks: Iterable[str]) -> None:
    import logging

    from harvester.crawl.service import Service

    console, allowed = Console(), networks_of(networks)
    logging.getLogger("harvester").setLevel(logging.INFO)
    with opened(folder) as place, contextlib.suppress(KeyboardInterrupt):
        assert place.workspace
        with place.workspace.claim():
            console.say(f"Running the harvests of {place.workspace.folder}; Ctrl-C stops")
            Service(place.workspace, allowed).run()

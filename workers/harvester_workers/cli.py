"""The fleet's commands, which reach `harvester` through an entry point. Each imports what it needs when it runs."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from harvester import environment
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import json_option, network_option, workspace_option
from harvester.cli.support.console import Console
from harvester.errors import NEEDS_EXTRA, HarvesterError, InputError
from harvester.system import cores

_MAX_PROCESSES = 256

log_option = click.option(
    "--log-format", type=click.Choice(["auto", "json", "text"]), default="auto", help="auto is text on a terminal."
)
metrics_option = click.option("--metrics", metavar="[ADDRESS:]PORT", help="Serve /metrics and /health here.")
concurrency_option = click.option(
    "--concurrency", metavar="N", type=click.IntRange(1, _MAX_PROCESSES), help="Processes (one for each core)."
)
autoscale_option = click.option("--autoscale", metavar="MAX,MIN", help="Processes, following the work that is ready.")


@click.command()
@metrics_option
@log_option
@workspace_option
@network_option()
def scheduler(metrics: str | None, log_format: str, workspace: str | None, networks: list[Any]) -> None:
    """Turn harvests into jobs, and give the workers their shifts.

    In a workspace it does the crawling too.
    """
    if workspace:
        run_progress.serve_workspace(workspace, networks)
        return
    if not environment.has_fleet():
        raise InputError(f"{environment.DATABASE_URL} is not set; give --workspace DIR, or see: harvester fleet up")
    if networks:
        raise InputError("--allow-network is for a workspace; on a fleet, set HARVESTER_ALLOW_NETWORKS on the workers")
    with _fleet_extra():
        from harvester_workers import logs
        from harvester_workers.scheduler import Scheduler

    address = _metrics_address(metrics)
    service = Scheduler()
    logs.configure(log_format, service.name)
    service.run(address)


@click.command()
@concurrency_option
@autoscale_option
@click.option("--channel", "channels", metavar="NAME", multiple=True, help="Can be repeated (selective and snapshot).")
@metrics_option
@log_option
def worker(
    concurrency: int | None, autoscale: str | None, channels: tuple[str, ...], metrics: str | None, log_format: str
) -> None:
    """Crawl for the fleet. SIGTERM stops it within seconds, with every file sealed."""
    from harvester.planning.harvests.store import check_channel

    with _fleet_extra():
        from harvester_workers import logs
        from harvester_workers.supervisor import WorkerSupervisor

    names = [check_channel(name) for given in channels for name in given.split(",")] or ["selective", "snapshot"]
    address = _metrics_address(metrics)
    fewest, most = _sizes(concurrency, autoscale)
    service = WorkerSupervisor(list(dict.fromkeys(names)), fewest, most, log_format)
    logs.configure(log_format, service.name)
    service.run(address)


@click.command()
@click.option("--address", help="127.0.0.1; or every address, if HARVESTER_FLOWER_AUTH is user:password.")
@click.option("--port", metavar="N", type=click.IntRange(1, 65535), default=5555, help="(5555)")
@log_option
def flower(address: str | None, port: int, log_format: str) -> None:
    """Watch the workers and their shifts in a browser."""
    with _fleet_extra():
        from harvester_workers import flower, logs

    logs.configure(log_format, "flower")
    flower.run(address, port)


@click.group()
def fleet() -> None:
    """Run a whole fleet on this machine."""


@fleet.command()
@click.option("--folder", metavar="DIR", default="fleet", help="For its data and logs (./fleet).")
@click.option("--workers", metavar="N", type=click.IntRange(1, 64), default=1, help="(1)")
@concurrency_option
@autoscale_option
@click.option("--flower-port", metavar="N", type=click.IntRange(1, 65535), default=5555, help="(5555)")
@click.option("--port", metavar="N", type=click.IntRange(1, 65535), default=8080, help="Of the console (8080).")
@click.option("--replay-port", metavar="N", type=click.IntRange(1, 65535), help="(a free one)")
@click.option("--metrics", metavar="[ADDRESS:]PORT", help="The scheduler's; workers take the next ports (free ones).")
def up(
    folder: str,
    workers: int,
    concurrency: int | None,
    autoscale: str | None,
    flower_port: int,
    port: int,
    replay_port: int | None,
    metrics: str | None,
) -> None:
    """Start Postgres, Redis, a scheduler, workers, the console, replay and Flower, until Ctrl-C."""
    with _fleet_extra():
        import psycopg  # noqa: F401

        from harvester_workers import local_fleet

    fewest, most = _sizes(concurrency, autoscale)
    fewest = fewest if concurrency or autoscale else 1
    local_fleet.run(
        Path(folder), workers, fewest, most, flower_port, port, replay_port, _metrics_address(metrics), click.echo
    )


@click.command()
@json_option
def doctor(as_json: bool) -> int:
    """Say what a fleet lacks or cannot reach, and how to mend it."""
    from harvester_workers.doctor import Verdict, examine

    diagnoses = list(examine())
    rows = [(diagnosis.verdict, diagnosis.subject, diagnosis.text) for diagnosis in diagnoses]
    Console(as_json=as_json).result([diagnosis._asdict() for diagnosis in diagnoses], describe.table(rows))
    return int(any(diagnosis.verdict == Verdict.PROBLEM for diagnosis in diagnoses))


COMMANDS = (scheduler, worker, flower, fleet, doctor)


@contextlib.contextmanager
def _fleet_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise HarvesterError(NEEDS_EXTRA.format("fleet")) from None


def _sizes(concurrency: int | None, autoscale: str | None) -> tuple[int, int]:
    """Return the fewest and the most processes of a worker."""
    if autoscale is None:
        size = concurrency or cores.usable()
        return size, size
    if concurrency:
        raise InputError("give --concurrency or --autoscale, not both")
    found = re.fullmatch(r"(\d{1,3})(?:, ?(\d{1,3}))?", autoscale, re.ASCII)
    if not found or not max(int(found[2] or 0), 1) <= int(found[1]) <= _MAX_PROCESSES:
        raise InputError(
            f"--autoscale: must be MAX,MIN such as 8,1, with MAX up to {_MAX_PROCESSES}, not {autoscale!r}"
        )
    return int(found[2] or 0), int(found[1])


def _metrics_address(metrics: str | None) -> tuple[str, int] | None:
    if metrics is None:
        return None
    found = re.fullmatch(r"(?:(.+):)?(\d{1,5})", metrics, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(f"--metrics: must be PORT or ADDRESS:PORT, not {metrics!r}")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2])

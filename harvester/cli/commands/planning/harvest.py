"""`harvester harvest`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import (
    Backend,
    input_file,
    json_option,
    network_option,
    opened,
    opened_or_empty,
    with_backend,
    workspace_option,
)
from harvester.cli.support.console import Console
from harvester.cli.support.hints import hinted
from harvester.formatting import counted, readable_size

if TYPE_CHECKING:
    from harvester.planning.harvests.preview import PlannedRun, WorstCase
    from harvester.reports.harvests import HarvestSummary

name_argument = click.argument("name")


@click.group()
def harvest() -> None:
    """Define what to collect, and when."""


@harvest.command()
@click.argument("file")
@click.option("--dry-run", is_flag=True, help="Show its jobs, next firings and worst case, and store nothing.")
@workspace_option
@json_option
def apply(file: str, dry_run: bool, workspace: str | None, as_json: bool) -> None:
    """Create or update the harvest that FILE defines."""
    from harvester.planning.harvests.harvest_file import MAX_BYTES

    console = Console(as_json=as_json)
    with opened_or_empty(workspace, console) as backend:
        applied = services.planning.harvests.read(backend, input_file(file, MAX_BYTES))
        for remark in applied.remarks:
            console.warn(remark)
        describe.warn_of_scope(applied.template.warnings, console)
        if applied.template.robots.policy == "ignore":
            console.warn("this harvest ignores robots.txt")
        if not applied.template.http.has_contact:
            console.warn(
                'site owners cannot tell who is crawling; add set.http.contact = "you@example.org" to [options]'
            )
        if dry_run:
            plan = services.planning.harvests.plan(backend, applied)
            backend.show(plan, _previewed(plan))
            return
    with opened(workspace, console, create=True) as backend:
        data = services.planning.harvests.store(backend, applied)
        backend.show(data, [f"{data['outcome'].capitalize()} {data['name']}; {_next(data)}"])
        run_progress.warn_if_idle(backend, data["channel"])


def _previewed(data: PlannedRun) -> Iterator[str]:
    def size_of(figures: WorstCase) -> str:
        return "any size" if figures["most_bytes"] is None else readable_size(figures["most_bytes"])

    jobs, domains = data["jobs"], sum(job["domains"] for job in data["jobs"])
    yield f"{data['name']} would run as {counted(len(jobs), 'job')}, on {counted(domains, 'domain')}"
    rows: list[tuple[str, ...]] = [("TEMPLATE", "CHANNEL", "DOMAINS", "SEEDS", "EXPECTED URLS", "MOST BYTES")]
    for job in jobs[:50]:
        counts = (f"{count:,}" for count in (job["domains"], job["seeds"], job["expected_objects"]))
        rows.append((job["template"], job["channel"], *counts, size_of(job)))
    yield from (f"  {line}" for line in describe.table(rows))
    if len(jobs) > 50:
        yield f"  and {len(jobs) - 50:,} more; --json shows all"
    if not jobs:
        yield "  A snapshot takes the registered domains; see: harvester domain import"
    objects = "any number of" if data["most_objects"] is None else f"{data['most_objects']:,}"
    yield f"Worst case for a run: {size_of(data)}, in {objects} URLs, on the seeds' own domains"
    yield f"Next firings: {', '.join(f'{due[:19]}Z' for due in data['next_firings']) or 'none'}"


def _next(data: HarvestSummary) -> str:
    if not data["active"]:
        return "it is not active"
    if not data["next_firings"]:
        return "no further run is scheduled"
    after = f", once {data['continues']} has finished" if data["continues"] else ""
    return f"the next run is due at {data['next_firings'][0][:19]}Z{after}"


@harvest.command("list")
@click.option("--deleted", is_flag=True, help="List those that are kept only for their runs.")
@with_backend()
def list_(backend: Backend, deleted: bool) -> None:
    """List the harvests."""
    found = services.planning.harvests.list_harvests(backend, deleted=deleted).items
    rows = [("NAME", "KIND", "CHANNEL", "SCHEDULE", "RUNS", "NEXT", "")]
    for row in found:
        due = f"{row['next_firings'][0][:16]}Z" if row["next_firings"] else "-" if row["active"] else "inactive"
        problem = f"flagged: {hinted(row['problem'])}" if row["problem"] else ""
        rows.append((row["name"], row["kind"], row["channel"], row["schedule"], str(row["runs"]), due, problem))
    backend.show(
        found, describe.table(rows) if found else [f"There are no {'deleted' if deleted else 'named'} harvests."]
    )


@harvest.command()
@name_argument
@with_backend()
def show(backend: Backend, name: str) -> None:
    """Show a harvest and its latest runs. With --json, its seeds too."""
    data = services.planning.harvests.get_harvest(backend, name)
    lines = [
        f"{data['name']}, a {data['kind']} harvest; {_next(data)}",
        f"  Schedule {data['schedule']}; {counted(data['runs'], 'run')}, {counted(data['skipped'], 'firing')} skipped",
        f"  Channel  {data['channel']}, priority {data['priority']}",
    ]
    if data["kind"] != "snapshot":
        lines.append(f"  Sources  {counted(len(data['seeds']), 'seed')}, {counted(len(data['domains']), 'domain')}")
    if data["kind"] == "continuous":
        lines.append(f"  Known    {counted(len(data['known_urls']), 'URL')}")
    lines += [f"  Flagged  {hinted(data['problem'])}"] if data["problem"] else []
    backend.show(data, [*lines, *(run_progress.run_table(data["latest_runs"]) if data["latest_runs"] else ())])


@harvest.command()
@name_argument
@with_backend(has_json=False)
def export(backend: Backend, name: str) -> None:
    """Print a harvest as a file that can be applied, with its seeds and without passwords."""
    sys.stdout.buffer.write(services.planning.harvests.as_toml(backend, name).encode())
    if services.planning.harvests.get_definition(backend, name)["has_passwords"]:
        backend.console.warn("its passwords are left out; add them before applying it")


@harvest.command()
@name_argument
@click.option("--test", "is_test", is_flag=True, help="A small run that can be discarded, and is never an original.")
@click.option("--wait", is_flag=True, help="Go on until the run has ended.")
@network_option()
@with_backend()
def start(backend: Backend, name: str, is_test: bool, wait: bool) -> int:
    """Run a harvest now. In a workspace where no scheduler is running, this command does the crawling."""
    run_id = services.planning.runs.start_run(backend, name, services.planning.runs.Start(test=is_test))["run"]
    backend.console.say(f"Started {'test run' if is_test else 'run'} {run_id} of {name}")
    services.planning.runs.plan_whole(backend, run_id)
    if not backend.workspace:
        run_progress.warn_if_idle(backend, services.planning.harvests.get_definition(backend, name)["channel"])
    return run_progress.see_through(backend, run_id, wait)


@harvest.command()
@name_argument
@click.argument("new_name")
@with_backend()
def rename(backend: Backend, name: str, new_name: str) -> None:
    """Give a harvest another name. It keeps its runs and its place in its schedule."""
    data = services.planning.harvests.rename_harvest(backend, name, services.planning.harvests.NewName(name=new_name))
    backend.show(data, [f"Renamed {name} to {data['name']}"])


@harvest.command()
@name_argument
@click.argument("new_name")
@with_backend()
def copy(backend: Backend, name: str, new_name: str) -> None:
    """Make an inactive copy of a harvest, with its seeds and without its runs."""
    data = services.planning.harvests.copy_harvest(backend, name, services.planning.harvests.NewName(name=new_name))
    backend.show(data, [f"Copied {name} to {data['name']}; {_next(data)}"])


@harvest.command()
@name_argument
@with_backend()
def delete(backend: Backend, name: str) -> None:
    """Delete a harvest. Its runs and their files are kept, under the name "NAME (deleted)"."""
    data = services.planning.harvests.delete_harvest(backend, name)
    kept = f"; its runs are kept under {data['name']}" if data["deleted"] else ""
    backend.show(data, [f"Deleted {name}{kept}"])


def _switching(verb: str, active: bool, help_text: str) -> None:
    @harvest.command(verb, help=help_text)
    @name_argument
    @with_backend()
    def switch(backend: Backend, name: str) -> None:
        data = services.planning.harvests.change_harvest(
            backend, name, services.planning.harvests.HarvestChange(active=active)
        )
        backend.show(data, [f"{name}: {_next(data)}"])


_switching("activate", True, "Let a harvest fire.")
_switching("deactivate", False, "Keep a harvest from firing. A run that has begun goes on.")

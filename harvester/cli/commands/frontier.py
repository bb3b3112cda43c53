"""`harvester frontier`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import click

from harvester import services
from harvester.cli.support import describe, run_progress
from harvester.cli.support.backends import ID, Backend, job_argument, optional_job, with_backend
from harvester.cli.support.options import seed_options, seeds_of
from harvester.errors import InputError
from harvester.formatting import counted

_SAMPLE = 100_000  # Shapes are counted among this many URLs.

finding_argument = click.argument("finding_id", metavar="FINDING", type=ID)


@click.group()
def frontier() -> None:
    """See and change what a job has yet to fetch."""


@frontier.command()
@optional_job
@click.option("--domain", metavar="NAME", default="", help="This domain's queue alone.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10_000), default=20, help="Domains and shapes shown (20).")
@with_backend()
def show(backend: Backend, job_id: int | None, domain: str, limit: int) -> None:
    """Show a job's queues by domain and by shape, and what each is waiting for. By default the newest job's."""
    job_id = job_id or services.jobs.newest(backend).id
    data = services.frontier.get_frontier(backend, job_id, domain, limit, sample=_SAMPLE)
    if domain and not data["domains"]:
        raise InputError(f"job {job_id} has no queue for {domain}; see: harvester frontier show {job_id}")
    removals = [f"Removal {removal['removal']}: {removal['description']}" for removal in data["removals"]]
    backend.show(data, [*_overview(data), "", *removals] if removals else _overview(data))


@frontier.command()
@job_argument
@seed_options
@with_backend()
def add(backend: Backend, job_id: int, **sources: Any) -> None:
    """Give a job more seeds. Each widens its scope, as the first ones did."""
    done = services.frontier.add_job_seeds(backend, job_id, seeds_of(sources, backend.console))
    known = f"; it had {done['known']:,} already" if done["known"] else ""
    hint = run_progress.to_carry_on(backend, job_id)
    backend.show(done, [f"Added {counted(done['added'], 'seed')} to job {job_id}{known}{hint}"])


@frontier.command()
@click.argument("pattern")
@click.option("--job", metavar="JOB", type=ID, help="From this job.")
@click.option("--domain", metavar="NAME", help="From this domain; without --job, in every job, now and later.")
@click.option("--everywhere", is_flag=True, help="From every domain of every job, now and later.")
@click.option("--apply", is_flag=True, help="Do it. Without this, only show what it would remove.")
@with_backend()
def remove(backend: Backend, pattern: str, **given: Any) -> None:
    """Take out the URLs that a regular expression matches as a whole, and keep them out."""
    found = services.frontier.remove(backend, services.frontier.Removal(pattern=pattern, **given))
    verb = "Removed" if found.removal else "It would remove"
    lines = [
        f"{verb} {found.urls:,} of {counted(found.of_queued, 'queued URL')}",
        *(f"  {url}" for url in found.samples),
    ]
    if not found.urls and not (pattern.startswith((".*", "http", "(?")) and pattern.endswith((".*", "$"))):
        lines.append("A pattern must match the whole URL; perhaps it needs .* at its start or its end.")
    if not found.urls and (" " in pattern or not pattern.isascii()):
        lines.append("URLs are matched as they are sent: a space is %20, and å is %C3%A5.")
    if found.removal:
        lines.append(f"Later ones are removed too. To undo it: harvester frontier undo {found.removal}")
    else:
        lines.append(f"To do it, add --apply{'' if any(given.values()) else ' and --job, --domain or --everywhere'}")
    backend.show(found, lines)


@frontier.command()
@click.argument("removal_id", metavar="[REMOVAL]", type=ID, required=False)
@with_backend()
def undo(backend: Backend, removal_id: int | None) -> None:
    """Put back what a removal took out. By default the latest."""
    done = services.frontier.undo(backend, removal_id)
    hints = "".join(run_progress.to_carry_on(backend, job_id) for job_id in done["by_job"])
    backend.show(
        done, [f"Undid removal {done['removal']} ({done['description']}): {counted(done['urls'], 'URL')} back{hints}"]
    )


@frontier.command()
@optional_job
@click.option("--all", "with_cleared", is_flag=True, help="Also the suspicions that new content has cleared.")
@with_backend()
def traps(backend: Backend, job_id: int | None, with_cleared: bool) -> None:
    """Show the traps that a job has learned, with the evidence. By default the newest job's."""
    found = services.frontier.list_findings(backend, job_id or services.jobs.newest(backend).id, with_cleared).items
    lines = [line for finding in found for line in _finding(finding)]
    hint = "To settle one: harvester frontier confirm FINDING, or harvester frontier release FINDING"
    backend.show(found, [*lines, hint] if found else ["No traps have been found."])


@frontier.command()
@finding_argument
@click.option("--keep", is_flag=True, help="Also add its rule to the domain's traps, for later jobs.")
@with_backend()
def confirm(backend: Backend, finding_id: int, keep: bool) -> None:
    """Agree that a finding is a trap. The job stops testing it."""
    done = services.frontier.confirm(backend, finding_id, services.frontier.Confirmation(keep=keep))
    backend.show(done, [f"Confirmed {done['shape']}", *([f"Later jobs leave out {done['kept']}"] if keep else [])])


@frontier.command()
@finding_argument
@with_backend()
def release(backend: Backend, finding_id: int) -> None:
    """Say that a finding is no trap. Its URLs are queued again, and the job leaves its shape alone."""
    done = services.frontier.release(backend, finding_id)
    hint = run_progress.to_carry_on(backend, done["job"])
    backend.show(done, [f"Released {done['shape']}: {counted(done['urls'], 'URL')} back{hint}"])


def _overview(data: Mapping[str, Any]) -> Iterator[str]:
    is_held = any((row["waiting_for"] or "").startswith("a higher quota") for row in data["domains"])
    held = ", besides those over quota" if is_held else ""
    yield f"Job {data['job']} has {counted(data['queued'], 'URL')} to fetch{held}"
    counts = ("queued", "captured", "trapped", "removed")
    rows = [(row["domain"], *(f"{row[key]:,}" for key in counts), row["waiting_for"] or "") for row in data["domains"]]
    yield from describe.table([("DOMAIN", *map(str.upper, counts), "WAITING FOR"), *rows]) if rows else ()
    if data["shapes"]:
        rows = [(f"{row['queued']:,}", row["shape"], row["example"][:100]) for row in data["shapes"]]
        yield ""
        yield from describe.table([("QUEUED", "SHAPE", "EXAMPLE"), *rows])
        if data["shapes_counted"] < sum(row["queued"] for row in data["domains"]):
            yield f"Shapes are counted among the first {data['shapes_counted']:,} URLs."
    if data["findings"]:
        yield ""
        yield f"{counted(len(data['findings']), 'trap finding')}; see: harvester frontier traps {data['job']}"


def _finding(trap: Mapping[str, Any]) -> Iterator[str]:
    state = f"{trap['state']}; {counted(trap['parked'], 'URL')} parked"
    yield f"Finding {trap['finding']}: {trap['shape']} ({trap['kind']}): {state}"
    yield (
        f"  Evidence  of {counted(trap['fetched'], 'page')} fetched, the last {trap['barren']:,} had nothing new; "
        f"{trap['new']:,} had or led to something"
    )
    yield from (f"  Sample    {sample}" for sample in trap["samples"])
    yield f"  Rule      {trap['rule'] or 'none, since any pattern would take in real pages too'}"

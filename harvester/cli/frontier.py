"""`harvester frontier`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click

from harvester.cli import describe
from harvester.cli.console import Console
from harvester.cli.job import job_argument
from harvester.cli.options import seeds_of
from harvester.cli.places import Place, json_option, opened, workspace_option
from harvester.errors import InputError
from harvester.wording import counted, iso_time

_ID = click.IntRange(1, 2**62)

some_job = click.argument("job_id", metavar="[JOB]", type=_ID, required=False)
finding_argument = click.argument("finding_id", metavar="FINDING", type=_ID)


@click.group()
def frontier() -> None:
    """See and change what a job has yet to fetch."""


@frontier.command()
@some_job
@click.option("--domain", metavar="NAME", help="This domain's queue alone.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10_000), default=20, help="Domains and shapes shown (20).")
@workspace_option
@json_option
def show(job_id: int | None, domain: str | None, limit: int, workspace: str | None, as_json: bool) -> None:
    """Show a job's queues by domain and by shape, and what each is waiting for. By default the newest job's."""
    from harvester.planning import steering
    from harvester.reports import frontier as report
    from harvester_db.steering import removals_for

    with opened(workspace) as place:
        job_id = _or_newest(place, job_id)
        host = None if domain is None else steering.host_name(domain)
        data = report.overview(place.database, job_id, host, limit)
        standing = removals_for(place.database, job_id)
        data["findings"] = report.findings(place.database, job_id)
    data["removals"] = [
        {"removal": one.id, "job": one.job_id, "domain": one.domain, "pattern": one.pattern}
        | {"made": iso_time(one.made_at)}
        for one in standing
    ]
    if host and not data["domains"]:
        raise InputError(f"job {job_id} has no queue for {host}; see: harvester frontier show {job_id}")
    removals = [f"Removal {one.id}: {steering.described(one)}" for one in standing]
    Console(as_json=as_json).result(data, [*_overview(data), *[""] * bool(removals), *removals])


@frontier.command()
@job_argument
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--seeds", "seed_files", metavar="FILE", multiple=True, help="Text, CSV or workbook; - is stdin.")
@click.option("--seed-column", metavar="NAME", help="The column of the URLs, if it is not found by itself.")
@workspace_option
@json_option
def add(job_id: int, workspace: str | None, as_json: bool, **options: Any) -> None:
    """Give a job more seeds. Each widens its scope, as the first ones did."""
    from harvester.planning import steering

    console = Console(as_json=as_json)
    given = seeds_of(options, console)
    if given.prefixes:
        raise InputError(f"{given.prefixes[0]}: a job that has begun takes no prefixes; see: harvester frontier remove")
    if not given.seeds:
        raise InputError("no seeds were given")
    with opened(workspace) as place:
        added = steering.add_seeds(place.database, job_id, given.seeds)
        known = len(given.seeds) - added
        line = f"Added {counted(added, 'seed')} to job {job_id}{f'; it had {known:,} already' * bool(known)}"
        console.result({"job": job_id, "added": added, "known": known}, [line, *_to_carry_on(place, [job_id])])


@frontier.command()
@click.argument("pattern")
@click.option("--job", "job_id", metavar="JOB", type=_ID, help="From this job.")
@click.option("--domain", metavar="NAME", help="From this domain; without --job, in every job, now and later.")
@click.option("--everywhere", is_flag=True, help="From every domain of every job, now and later.")
@click.option("--apply", "is_applied", is_flag=True, help="Do it. Without this, only show what it would remove.")
@workspace_option
@json_option
def remove(
    pattern: str,
    job_id: int | None,
    domain: str | None,
    everywhere: bool,
    is_applied: bool,
    workspace: str | None,
    as_json: bool,
) -> None:
    """Take out the URLs that a regular expression matches as a whole, and keep them out."""
    from harvester.planning import steering

    if domain is not None:  # an empty one must not widen the removal
        domain = steering.host_name(domain)
    if everywhere == bool(job_id or domain) and (everywhere or is_applied):
        raise InputError("say where to remove it: --job, --domain or both; or else --everywhere")
    target, removal = steering.Target(job_id, domain), None
    with opened(workspace) as place:
        if is_applied:
            removal, found = steering.remove(place.database, pattern, target)
        else:
            found = steering.preview(place.database, pattern, target)
    verb = "Removed" if removal else "It would remove"
    lines = [f"{verb} {found.urls:,} of {counted(found.of_queued, 'queued URL')}", *(f"  {u}" for u in found.samples)]
    if not found.urls and not (pattern.startswith((".*", "http", "(?")) and pattern.endswith((".*", "$"))):
        lines.append("A pattern must match the whole URL; perhaps it needs .* at its start or its end.")
    if not found.urls and (" " in pattern or not pattern.isascii()):
        lines.append("URLs are matched as they are sent: a space is %20, and å is %C3%A5.")
    if removal:
        lines.append(f"Later ones are removed too. To undo it: harvester frontier undo {removal.id}")
    else:
        lines.append(
            f"To do it, add --apply{'' if job_id or domain or everywhere else ' and --job, --domain or --everywhere'}"
        )
    Console(as_json=as_json).result({"removal": removal and removal.id} | dataclasses.asdict(found), lines)


@frontier.command()
@click.argument("removal_id", metavar="[REMOVAL]", type=_ID, required=False)
@workspace_option
@json_option
def undo(removal_id: int | None, workspace: str | None, as_json: bool) -> None:
    """Put back what a removal took out. By default the latest."""
    from harvester.planning import steering

    with opened(workspace) as place:
        removal, counts = steering.undo(place.database, removal_id)
        line = (
            f"Undid removal {removal.id} ({steering.described(removal)}): {counted(sum(counts.values()), 'URL')} back"
        )
        data = {"removal": removal.id, "urls": sum(counts.values()), "by_job": counts}
        Console(as_json=as_json).result(data, [line, *_to_carry_on(place, counts)])


@frontier.command()
@some_job
@click.option("--all", "with_cleared", is_flag=True, help="Also the suspicions that new content has cleared.")
@workspace_option
@json_option
def traps(job_id: int | None, with_cleared: bool, workspace: str | None, as_json: bool) -> None:
    """Show the traps that a job has learned, with the evidence. By default the newest job's."""
    from harvester.reports import frontier as report

    with opened(workspace) as place:
        found = report.findings(place.database, _or_newest(place, job_id), with_cleared)
    lines = [line for one in found for line in _finding(one)]
    hint = "To settle one: harvester frontier confirm FINDING, or harvester frontier release FINDING"
    Console(as_json=as_json).result(found, [*lines, hint] if found else ["No traps have been found."])


@frontier.command()
@finding_argument
@click.option("--keep", is_flag=True, help="Also add its rule to the domain's traps, for later jobs.")
@workspace_option
@json_option
def confirm(finding_id: int, keep: bool, workspace: str | None, as_json: bool) -> None:
    """Agree that a finding is a trap. The job stops testing it."""
    from harvester.planning import steering

    with opened(workspace) as place:
        found = steering.confirm(place.database, finding_id, keep)
    lines = [f"Confirmed {found.finding.shape}", *[f"Later jobs leave out {found.finding.rule}"] * keep]
    Console(as_json=as_json).result({"finding": finding_id, "kept": found.finding.rule if keep else None}, lines)


@frontier.command()
@finding_argument
@workspace_option
@json_option
def release(finding_id: int, workspace: str | None, as_json: bool) -> None:
    """Say that a finding is no trap. Its URLs are queued again, and the job leaves its shape alone."""
    from harvester.planning import steering

    with opened(workspace) as place:
        found, count = steering.release(place.database, finding_id)
        lines = [f"Released {found.finding.shape}: {counted(count, 'URL')} back", *_to_carry_on(place, [found.job_id])]
    Console(as_json=as_json).result({"finding": finding_id, "urls": count}, lines)


def _or_newest(place: Place, job_id: int | None) -> int:
    from harvester_db import jobs

    if not job_id and not (newest := jobs.latest(place.database, 1)):
        raise InputError("there are no jobs")
    return job_id or newest[-1].id


def _to_carry_on(place: Place, job_ids: Iterable[int]) -> Iterator[str]:
    from harvester_db import jobs

    for job in (jobs.get(place.database, job_id) for job_id in job_ids):
        if job.state == "finished" and job.pending:
            yield f"Job {job.id} has finished; to fetch them: harvester job retry {job.id}"


def _overview(data: Mapping[str, Any]) -> Iterator[str]:
    is_held = any((one["waiting_for"] or "").startswith("a higher quota") for one in data["domains"])
    yield f"Job {data['job']} has {counted(data['queued'], 'URL')} to fetch{', besides those over quota' * is_held}"
    counts = ("queued", "captured", "trapped", "removed")
    rows = [(one["domain"], *(f"{one[key]:,}" for key in counts), one["waiting_for"] or "") for one in data["domains"]]
    yield from describe.table([("DOMAIN", *map(str.upper, counts), "WAITING FOR"), *rows]) if rows else ()
    if data["shapes"]:
        rows = [(f"{one['queued']:,}", one["shape"], one["example"][:100]) for one in data["shapes"]]
        yield ""
        yield from describe.table([("QUEUED", "SHAPE", "EXAMPLE"), *rows])
        if data["shapes_counted"] < sum(one["queued"] for one in data["domains"]):
            yield f"Shapes are counted among the first {data['shapes_counted']:,} URLs."
    if data["findings"]:
        yield ""
        yield f"{counted(len(data['findings']), 'trap finding')}; see: harvester frontier traps {data['job']}"


def _finding(one: Mapping[str, Any]) -> Iterator[str]:
    state = f"{one['state']}; {counted(one['parked'], 'URL')} parked"
    yield f"Finding {one['finding']}: {one['shape']} ({one['kind']}): {state}"
    yield (
        f"  Evidence  of {counted(one['fetched'], 'page')} fetched, the last {one['barren']:,} had nothing new; "
        f"{one['new']:,} had or led to something"
    )
    yield from (f"  Sample    {sample}" for sample in one["samples"])
    yield f"  Rule      {one['rule'] or 'none, since any pattern would take in real pages too'}"

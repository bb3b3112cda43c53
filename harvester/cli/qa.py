"""`harvester qa`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from harvester.cli import describe, options, running
from harvester.cli.console import Console
from harvester.cli.places import Place, Where, json_option, opened, operator, workspace_option
from harvester.cli.watching import Watcher
from harvester.errors import HarvesterError
from harvester.reports import lacks
from harvester.wording import counted

if TYPE_CHECKING:
    from harvester.quality.review import Decision
    from harvester.rules.addresses import Network
    from harvester.rules.misses import Kind

_JOB = click.IntRange(1, 2**62)
_KINDS = click.Choice(["failed", "excluded", "broken"])

_seeds_argument = click.argument("seeds", metavar="[SEED]...", nargs=-1)
_cause_option = click.option(
    "--cause", "causes", type=click.Choice(list(lacks.MEANINGS)), multiple=True, help="Only what is missing for this."
)
_note_option = click.option("--note", metavar="TEXT", default="", help="Kept with the verdict.")


@click.group()
def qa() -> None:
    """Check a finished job seed by seed, and patch it."""


@qa.command()
@click.argument("job_id", metavar="[JOB]", type=_JOB, required=False)
@click.option("--limit", metavar="N", type=click.IntRange(1, 10**9), help="At most this many seeds (50; all as JSON).")
@workspace_option
@json_option
def show(job_id: int | None, limit: int | None, workspace: str | None, as_json: bool) -> None:
    """List the seeds of a job, by default the latest, worst first."""
    from harvester.quality import review

    with opened(workspace) as place:
        data = review.of_job(place.database, job_id or place.latest_job())
    lines = itertools.chain(_described(data, limit or 50), describe.missing(data, Where.of(place)))
    Console(as_json=as_json).result(data | {"seeds": data["seeds"][:limit]}, lines)


@qa.command()
@click.argument("job_id", metavar="[JOB]", type=_JOB, required=False)
@_seeds_argument
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="Our failure, our exclusion, or the live site's.")
@_cause_option
@workspace_option
@json_option
def misses(
    job_id: int | None,
    seeds: Sequence[str],
    kinds: Sequence[Kind],
    causes: Sequence[str],
    workspace: str | None,
    as_json: bool,
) -> None:
    """List what a job lacks, and the seeds and embeds that are broken on the live site."""
    from harvester.quality import review
    from harvester.reports.job import JobReport
    from harvester.rules.lacks import Cause

    with opened(workspace) as place:
        job = review.subject(place.database, job_id or place.latest_job())
        found = [*review.listed(place.database, place.storage_if_known(), job.id, seeds, kinds, [*map(Cause, causes)])]
        report = JobReport(place.database, job.id, None)
        account = {"missing": report.missing, "remedies": report.remedies}
    found.sort(key=lambda one: (_KINDS.choices.index(one["kind"]), one["url"]))
    lines = [f"{one['kind']:<8}  {one['role']:<5}  {one['url']}  {one['cause']}" for one in found]
    if not report.missing:
        lines.append("Nothing is missing but what is broken on the live site" if found else "Nothing is missing")
    elif seeds or kinds or causes:
        lines.append(
            f"{'These match' if found else 'Nothing matches'}. In all, job {job.id} {lacks.remark(report.missing)}"
        )
    else:
        if unlisted := max(sum(report.missing.values()) - sum(bool(one["counted_as"]) for one in found), 0):
            lines.append(f"and {counted(unlisted, 'link')} that there was no room to list (frontier.max_refused)")
        lines += describe.missing(account, Where.of(place))
    Console(as_json=as_json).result(found, lines)


def _deciding(decision: Decision) -> None:
    @qa.command(decision, help=f"{decision.title()} these seeds, or all that are not yet accepted or rejected.")
    @click.argument("job_id", metavar="JOB", type=_JOB)
    @_seeds_argument
    @_note_option
    @workspace_option
    @running.network_option
    @json_option
    def decide(
        job_id: int, seeds: Sequence[str], note: str, workspace: str | None, networks: Sequence[str], as_json: bool
    ) -> None:
        from harvester.quality import review

        console, allowed = Console(as_json=as_json), running.networks_of(networks)
        with opened(workspace) as place:
            count = review.decide(place.database, place.storage_if_known(), job_id, decision, seeds, note, operator())
            data = review.of_job(place.database, job_id)
            line = f"{counted(count, 'seed')} {decision}ed; job {data['job']} is {_state(data)}"
            console.result({"job": data["job"], "state": data["state"], "seeds": count}, [line])
            running.send_events(place, allowed)


_deciding("accept")
_deciding("reject")


@qa.command()
@click.argument("job_id", metavar="JOB", type=_JOB)
@_seeds_argument
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="The misses to fetch (failed and excluded).")
@_cause_option
@click.option("--url", "urls", metavar="URL", multiple=True, help="Only these, whether they are missing or not.")
@click.option("--template", metavar="FILE", help="The file that `crawl` was given, for the passwords written in it.")
@_note_option
@options.setting_options
@click.option("--wait", is_flag=True, help="Until the scheduler has seen it through.")
@workspace_option
@running.network_option
@json_option
def patch(job_id: int, wait: bool, workspace: str | None, networks: Sequence[str], as_json: bool, **given: Any) -> int:
    """Fetch again what these seeds, or all that are not rejected, are missing. Settings apply to the patch alone."""
    from harvester.quality import patching, review
    from harvester.rules.lacks import Cause
    from harvester_db.misses import patches_of

    console, allowed = Console(as_json=as_json), running.networks_of(networks)
    wanted = patching.Wanted(
        seeds=given["seeds"],
        kinds=given["kinds"],
        urls=given["urls"],
        settings=options.settings_of(given),
        note=given["note"],
        causes=tuple(map(Cause, given["causes"])),
    )
    with opened(workspace) as place:
        job = review.subject(place.database, job_id)
        passwords = patching.passwords_for(place.database, job, given["template"], wanted.settings)
        left = [one.id for one in patches_of(place.database, job.id) if not one.closed]
        if left and wanted == patching.Wanted((), (), ()):
            console.say(f"Going on with job {(patch_id := left[0])}, which patches job {job.id}")
        else:
            patch_id, count = patching.start(place.database, job.id, wanted, operator())
            console.say(f"Job {patch_id} patches job {job.id}, beginning with {counted(count, 'URL')}")
        try:
            _see_through(place, patch_id, wait, allowed, passwords, console)
        except KeyboardInterrupt:
            console.say(f"The patch is not over; go on with: harvester qa patch {job.id}")
            return 130
        reviewed = review.of_job(place.database, job.id)
    [data] = [one for one in reviewed["patches"] if one["job"] == patch_id]
    lines = list(_compared(data))
    if data["after"]:
        lines += list(describe.missing(reviewed, Where.of(place, allowed), "Still missing")) or ["Nothing is missing"]
    console.result(data | {"missing": reviewed["missing"] if data["after"] else None}, lines)
    return 0


def _see_through(
    place: Place, patch_id: int, wait: bool, networks: Sequence[Network], passwords: dict[str, str], console: Console
) -> None:
    from harvester.crawl.embedded import prepared_patch
    from harvester_db import closing, jobs

    watcher = Watcher(place.database, console)

    def is_over() -> bool:
        watcher.show(job := jobs.get(place.database, patch_id))
        return closing.is_done(place.database, patch_id) or job.state == "paused"

    if place.workspace and place.workspace.is_free() and not jobs.get(place.database, patch_id).run_id:
        with prepared_patch(place.workspace, patch_id, networks, passwords) as crawl:
            crawl.run(watcher.show)
        if crawl.interrupted:
            raise KeyboardInterrupt
    else:
        running.work_or_wait(place, is_over, wait, networks)
    if (job := jobs.get(place.database, patch_id)).state == "paused":
        raise HarvesterError(f"job {job.id} is paused: {job.reason}; see: harvester job resume {job.id}")


def _state(data: Mapping[str, Any]) -> str:
    left = sum(not one["verdict"] or one["verdict"]["verdict"] == "patch" for one in data["seeds"])
    return f"open, with {counted(left, 'seed')} to judge" if left else str(data["state"])


def _described(data: Mapping[str, Any], most: int) -> Iterator[str]:
    yield f"Job {data['job']} is {_state(data)}"
    rows: list[Sequence[str]] = [
        ("SEED", "GOT", "LAST TIME", "PAGES FAILED", "EMBEDS FAILED", "EXCLUDED", "BROKEN", "VERDICT", "")
    ]
    for one in itertools.islice(data["seeds"], most):
        before = f"{one['previous']['captured']:,}" if one["previous"] else "-"
        counts = (f"{one[key]:,}" for key in ("failed_pages", "failed_embeds", "excluded_embeds", "broken_embeds"))
        verdict = one["verdict"] or {"verdict": "-", "note": ""}
        remarks = [*one["remarks"], *[f"{verdict.get('by')}: {verdict['note']}"] * bool(verdict["note"])]
        rows.append((one["seed"], f"{one['captured']:,}", before, *counts, verdict["verdict"], "; ".join(remarks)))
    yield from describe.table(rows)
    if (more := len(data["seeds"]) - most) > 0:
        yield f"and {more:,} that fared better; see --limit"
    for one in data["patches"]:
        yield from _compared(one)


def _compared(patch: Mapping[str, Any]) -> Iterator[str]:
    from harvester.quality.review import LABELS

    if not patch["after"]:
        yield f"The patch, job {patch['job']}, is {patch['state']}"
        return
    rows = [(label, f"{patch['before'][key]:,}", f"{patch['after'][key]:,}") for key, label in LABELS.items()]
    yield from describe.table([(f"PATCH, JOB {patch['job']}", "BEFORE", "AFTER"), *rows])

"""`harvester qa`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harvester import services
from harvester.cli.support import describe, options, run_progress
from harvester.cli.support.backends import Backend, job_argument, network_option, optional_job, with_backend
from harvester.cli.support.hints import hinted
from harvester.cli.support.job_progress import Watcher
from harvester.errors import HarvesterError, InputError
from harvester.formatting import counted
from harvester.reports.job import lacks
from harvester.system.disk import storage_errors

if TYPE_CHECKING:
    from harvester.policy.completeness.misses import Kind
    from harvester.postcrawl.qa.replay_report import ReplayCheck
    from harvester.postcrawl.qa.review import Decision
    from harvester.services.qa import PatchState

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
@optional_job
@click.option("--limit", metavar="N", type=click.IntRange(1, 10**9), help="At most this many seeds (50; all as JSON).")
@with_backend()
def show(backend: Backend, job_id: int | None, limit: int | None) -> None:
    """List the seeds of a job, by default the latest, worst first."""
    from harvester.services.common import EVERYTHING, Paging

    paging = EVERYTHING if backend.console.as_json and not limit else Paging(limit=limit or 50)
    data = services.qa.get_qa(backend, backend.main_job(job_id), paging)
    backend.show(data, itertools.chain(_described(data), describe.missing(data, backend.where)))


@qa.command()
@optional_job
@_seeds_argument
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="Our failure, our exclusion, or the live site's.")
@_cause_option
@with_backend()
def misses(
    backend: Backend, job_id: int | None, seeds: Sequence[str], kinds: Sequence[Kind], causes: Sequence[str]
) -> None:
    """List what a job lacks, and the seeds and embeds that are broken on the live site."""
    from harvester.policy.completeness.lacks import Cause

    job_id = backend.main_job(job_id)
    found = services.qa.list_misses(backend, job_id, seeds, kinds, [*map(Cause, causes)]).items
    found.sort(key=lambda miss: (_KINDS.choices.index(miss["kind"]), miss["url"]))
    lines = [f"{miss['kind']:<8}  {miss['role']:<5}  {miss['url']}  {hinted(miss['cause'])}" for miss in found]
    account = services.qa.get_lacks(backend, job_id)
    if not (missing := account["missing"]):
        lines.append("Nothing is missing but what is broken on the live site" if found else "Nothing is missing")
    elif seeds or kinds or causes:
        lines.append(f"{'These match' if found else 'Nothing matches'}. In all, job {job_id} {lacks.remark(missing)}")
    else:
        if unlisted := max(sum(missing.values()) - sum(1 for miss in found if miss["counted_as"]), 0):
            lines.append(
                f"and {counted(unlisted, 'link')} that there was no room to list (a quota or frontier.max_refused)"
            )
        lines += describe.missing(account, backend.where)
    backend.show(found, lines)


def _deciding(decision: Decision) -> None:
    @qa.command(decision, help=f"{decision.title()} these seeds, or all that are not yet accepted or rejected.")
    @job_argument
    @_seeds_argument
    @_note_option
    @network_option()
    @with_backend()
    def decide(backend: Backend, job_id: int, **given: Any) -> None:
        done = services.qa.judge(backend, job_id, services.qa.Judgement(verdict=decision, **given))
        backend.show(done, [f"{counted(done['seeds'], 'seed')} {decision}ed; job {done['job']} is {_state(done)}"])
        run_progress.send_events(backend)


_deciding("accept")
_deciding("reject")


@qa.command()
@job_argument
@_seeds_argument
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="The misses to fetch (failed and excluded).")
@_cause_option
@click.option("--url", "urls", metavar="URL", multiple=True, help="Only these, whether they are missing or not.")
@click.option("--template", metavar="FILE", help="The file that `crawl` was given, for the passwords written in it.")
@_note_option
@options.setting_options
@click.option("--wait", is_flag=True, help="Until the scheduler has seen it through.")
@network_option()
@with_backend()
def patch(backend: Backend, job_id: int, wait: bool, template: str | None, **given: Any) -> int:
    """Fetch again what these seeds, or all that are not rejected, are missing. Settings apply to the patch alone."""
    chosen = {name: given[name] for name in ("seeds", "kinds", "causes", "urls", "note")}
    wanted = services.qa.Patch(**chosen, settings=options.settings_of(given))
    job_id = backend.main_job(job_id)
    passwords = services.qa.passwords_for(backend, job_id, template, wanted)
    if (patch_id := services.qa.unfinished_patch(backend, job_id)) and not wanted.model_dump(exclude_defaults=True):
        started = services.qa.get_patch(backend, patch_id, None)
    else:
        started = services.qa.patch_job(backend, job_id, wanted)
    try:
        _see_through(backend, job_id, started, wait, passwords)
    except KeyboardInterrupt:
        backend.console.say(f"The patch is not over; go on with: harvester qa patch {job_id}")
        return 130
    data = services.qa.get_patch(backend, started["job"], started["urls"])
    lines = list(_compared(data))
    if data["after"]:
        still = describe.missing(services.qa.get_lacks(backend, job_id), backend.where, "Still missing")
        lines += list(still) or ["Nothing is missing"]
    backend.show(data, lines)
    return 0


@qa.command()
@optional_job
@click.option("--patch", "patches", is_flag=True, help="Fetch what is lacking, and play again, until nothing improves.")
@click.option("--screenshots", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), help="Save them here.")
@click.option("--template", metavar="FILE", help="The file that `crawl` was given, for the passwords written in it.")
@options.setting_options
@network_option()
@with_backend()
def replay(
    backend: Backend, job_id: int | None, patches: bool, screenshots: Path | None, template: str | None, **given: Any
) -> int:
    """Play each seed and a sample of pages from the archive alone, and list what fails. Settings apply to patches."""
    wanted, job_id = services.qa.Patch(settings=options.settings_of(given)), backend.main_job(job_id)
    if wanted.settings and not patches:
        raise InputError("settings apply to a patch; add --patch")
    try:
        if patches:
            passwords = services.qa.passwords_for(backend, job_id, template, wanted)
            services.qa.play_and_patch(
                backend, job_id, wanted, lambda started: _see_through(backend, job_id, started, True, passwords)
            )
        else:
            services.qa.check_replay(backend, job_id)
    except KeyboardInterrupt:
        backend.console.say("Interrupted; the same command goes on")
        return 130
    data, account = services.qa.get_replay_check(backend, job_id), services.qa.get_lacks(backend, job_id)
    lines = [*_replayed(data), *describe.missing(account, backend.where)]
    if screenshots:
        with storage_errors(screenshots):
            screenshots.mkdir(parents=True, exist_ok=True)
            for number in filter(None, (page["screenshot"] for page in data["pages"])):
                (screenshots / f"{number}.jpg").write_bytes(services.qa.get_screenshot(backend, job_id, number))
        lines.append(f"The screenshots are in {screenshots}, by their numbers")
    backend.show({**data, **account}, lines)
    return 0


def _replayed(data: ReplayCheck) -> Iterator[str]:
    pages = data["pages"]
    lacking = f"{counted(data['lacking'], 'request')} lacking, {counted(data['blank'], 'blank page')}"
    yield f"Job {data['job']}: {counted(len(pages), 'page')} played from the archive; {lacking}"
    for page in pages:
        picture = f"screenshot {page['screenshot']}" if page["screenshot"] else None
        remarks = "; ".join(filter(None, ["blank" if page["is_blank"] else None, page["trouble"], picture]))
        yield f"{page['share']:>4.0%}  {page['url']}{f'  ({remarks})' if remarks else ''}"
        for failed in page["failed"]:
            kind = "lacking" if failed["is_lack"] else "no lack"
            yield f"      {kind}  {failed['method']} {failed['url']}  {failed['cause']}"
    if apart := sorted({url for page in pages for url in page["analytics_and_adverts"]}):
        yield "Analytics and adverts, which are no lack:"
        yield from (f"      {url}" for url in apart)


def _see_through(backend: Backend, job_id: int, started: PatchState, wait: bool, passwords: dict[str, str]) -> None:
    from harvester.local.crawl import prepared_patch

    patch_id = started["job"]
    if started["urls"] is None:
        backend.console.say(f"Going on with job {patch_id}, which patches job {job_id}")
    else:
        backend.console.say(f"Job {patch_id} patches job {job_id}, beginning with {counted(started['urls'], 'URL')}")
    watcher, watching = Watcher(backend, backend.console), services.watching

    def is_over() -> bool:
        watcher.show(job := watching.job_row(backend, patch_id))
        return watching.is_stored(backend, patch_id) or job.state == "paused"

    if (idle := backend.idle_workspace) and not watching.job_row(backend, patch_id).run_id:
        with prepared_patch(idle, patch_id, backend.networks, passwords) as crawl:
            crawl.run(watcher.show)
        if crawl.interrupted:
            raise KeyboardInterrupt
    else:
        run_progress.work_or_wait(backend, is_over, wait)
    if (job := watching.job_row(backend, patch_id)).state == "paused":
        raise HarvesterError(f"job {job.id} is paused: {job.reason}; see: harvester job resume {job.id}")


def _state(data: Mapping[str, Any]) -> str:
    left = data["unjudged"]
    return f"open, with {counted(left, 'seed')} to judge" if left else str(data["state"])


def _described(data: Mapping[str, Any]) -> Iterator[str]:
    yield f"Job {data['job']} is {_state(data)}"
    rows: list[Sequence[str]] = [
        ("SEED", "GOT", "LAST TIME", "PAGES FAILED", "EMBEDS FAILED", "EXCLUDED", "BROKEN", "VERDICT", "")
    ]
    for seed in data["seeds"]:
        before = f"{seed['previous']['captured']:,}" if seed["previous"] else "-"
        counts = (f"{seed[key]:,}" for key in ("failed_pages", "failed_embeds", "excluded_embeds", "broken_embeds"))
        verdict = seed["verdict"] or {"verdict": "-", "note": ""}
        remarks = [*seed["remarks"], f"{verdict['by']}: {verdict['note']}"] if verdict["note"] else seed["remarks"]
        rows.append((seed["seed"], f"{seed['captured']:,}", before, *counts, verdict["verdict"], "; ".join(remarks)))
    yield from describe.table(rows)
    if (more := data["total"] - len(data["seeds"])) > 0:
        yield f"and {more:,} that fared better; see --limit"
    for patch in data["patches"]:
        yield from _compared(patch)


def _compared(patch: Mapping[str, Any]) -> Iterator[str]:
    from harvester.postcrawl.qa.review import LABELS

    if not patch["after"]:
        yield f"The patch, job {patch['job']}, is {patch['state']}"
        return
    rows = [(label, f"{patch['before'][key]:,}", f"{patch['after'][key]:,}") for key, label in LABELS.items()]
    yield from describe.table([(f"PATCH, JOB {patch['job']}", "BEFORE", "AFTER"), *rows])

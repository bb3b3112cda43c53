"""`harvester explain`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support.backends import ID, json_option, opened, opened_or_empty, workspace_option
from harvester.cli.support.console import Console
from harvester.cli.support.hints import hinted
from harvester.errors import InputError

if TYPE_CHECKING:
    from harvester.reports.explain import Explanation


@click.command()
@click.argument("text", metavar="URL")
@click.option("--job", "job_id", metavar="JOB", type=ID, help="Ask this job alone.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 1000), default=5, help="How many jobs to tell of (5).")
@click.option("--template", metavar="NAME|FILE", help="Try the URL against a template's scope, without crawling.")
@click.option("--seed", "seeds", metavar="URL", multiple=True, help="With these seeds, and not its own front page.")
@click.option("--hops", metavar="PATH", help="As if reached so: L for a link (the default), LE for its embed.")
@click.option("--via", metavar="URL", help="As if found on this page.")
@click.option("--set", "pairs", metavar="KEY=VALUE", multiple=True, help="With this key of the template changed.")
@workspace_option
@json_option
def explain(
    text: str,
    job_id: int | None,
    limit: int,
    template: str | None,
    seeds: tuple[str, ...],
    hops: str | None,
    via: str | None,
    pairs: tuple[str, ...],
    workspace: str | None,
    as_json: bool,
) -> None:
    """Say why a URL is in the archive, or is not. Shows how it was reached, too."""
    from harvester.reports.explain import as_url
    from harvester.template.load import read_setting

    href, console = as_url(text), Console(as_json=as_json)
    if not (template or seeds or hops or via or pairs):
        with opened(workspace, console) as backend:
            found = services.overview.explain_url(backend, text, job_id, limit).items
    elif job_id:
        raise InputError("--job asks what happened, and --template what would happen; give one of them")
    else:
        trial = services.overview.Trial(
            url=text,
            seeds=list(seeds),
            template=template or "default",
            settings=dict(map(read_setting, pairs)),
            hops=hops or "L",
            via=via,
        )
        with opened_or_empty(workspace, console) as backend:
            found = [services.overview.try_url(backend, trial)]
        if not seeds:
            console.say("With the template's seeds, or else the URL's own front page; name others with --seed")
    lines = [line for answer in found for line in _lines(answer, href)] or ["There are no jobs."]
    console.result(found, lines)


def _lines(answer: Explanation, asked: str) -> Iterator[str]:
    start = f"Job {answer.job}: {answer.verdict}" if answer.job else answer.verdict.capitalize()
    yield f"{start}: {hinted(answer.why)}"
    if answer.url != asked:
        yield f"  Known as  {answer.url}"
    if capture := answer.capture:
        yield f"  Record    {capture['file']} at {capture['offset']}, {capture['time'][:19]}Z"
        if original := capture["original"]:
            yield f"  Payload   {original['file']} at {original['offset']}, {original['time'][:19]}Z"
        if capture["redirect"]:
            yield f"  Leads to  {capture['redirect']}"
        if capture["notes"] and not original:
            yield f"  Notes     {capture['notes']}"
    for earlier in answer.superseded:
        where = f"{earlier['file']} at {earlier['offset']}, {earlier['time'][:19]}Z"
        yield f"  Superseded  an answer with status {earlier['status']} ({earlier['cause']}), in {where}"
    if answer.job and answer.hops is not None:
        yield f"  Route     {f'hops {answer.hops}' if answer.hops else 'it is a seed'}"
        yield from (f"    {page}" for page in answer.chain)

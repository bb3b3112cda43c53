"""Harvests and their runs, seed lists, and one-off submissions."""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal

from fastapi import HTTPException, Response
from pydantic import Field

from harvester.errors import InputError
from harvester.planning import (
    amending,
    firing,
    harvest_file,
    harvests,
    option_headers,
    preview,
    seeding,
    seeds,
    uploads,
)
from harvester.planning import runs as steering
from harvester.reports import harvests as views
from harvester.template.text import as_typed
from harvester.web.access import Caller, Routes, Who
from harvester.web.api.common import (
    LIMIT,
    After,
    Data,
    File,
    Given,
    Limit,
    Name,
    Number,
    Page,
    Text,
    attachment,
    looking_up,
    number,
    page,
    sliced,
)
from harvester.web.messages import for_the_web
from harvester.wording import counted
from harvester_db import harvests as rows
from harvester_db import runs, watching
from harvester_db.harvests import Harvest

routes = Routes("harvests")

_DONE = {"pause": "paused", "resume": "resumed", "cancel": "cancelled"}


class HarvestChange(Given):
    active: bool | None = None
    channel: str | None = None


class Start(Given):
    test: bool = False


class Submission(Given):
    seeds: list[str]
    template: str | dict[str, Any] = Field("default", description="A name, or a template's keys")
    settings: dict[str, Any] = Field({}, description="Keys to change, such as scope.max_hops")
    channel: str | None = None
    priority: int = Field(0, ge=-1000, le=1000)


@routes("GET /harvests", "viewer")
def list_harvests(who: Who, after: After = "", limit: Limit = LIMIT) -> Page:
    return sliced(rows.every(who.database), after, limit, lambda one: views.harvest(who.database, one))


@routes("POST /harvests", "curator")
def apply_harvest(who: Who, file: File, dry_run: bool = False, only_new: bool = False) -> Data:
    """Create or update the harvest that a TOML file defines. A dry run shows its jobs and stores nothing."""
    applied = uploads.harvest(who.database, as_typed(file))
    if only_new and rows.named(who.database, name := applied.definition.name):
        raise HTTPException(409, f"there is a harvest named {name} already; choose another name, or change that one")
    if dry_run:
        return preview.preview(who.database, applied)
    stored, outcome = harvests.apply(who.database, applied)
    who.did(f"{outcome} the harvest {stored.name}")
    return views.harvest(who.database, stored) | {"outcome": outcome, "warnings": applied.template.warnings}


@routes("GET /harvests/{name}", "viewer")
def get_harvest(who: Who, name: Name) -> Data:
    found = _named(who, name)
    definition = option_headers.shown(found.definition)
    return views.harvest(who.database, found) | {
        "definition": definition,
        "has_passwords": bool(found.terms.secrets) or definition != found.definition,
    }


@routes("PATCH /harvests/{name}", "curator")
def change_harvest(who: Who, name: Name, change: HarvestChange) -> Data:
    """Switch it on or off, or map it to another channel."""
    if change.channel is not None:
        amending.set_channel(who.database, _named(who, name), change.channel)
        who.did(f"mapped the harvest {name} to the channel {change.channel}")
    if change.active is not None:
        harvests.switch(who.database, _named(who, name), change.active)
        who.did(f"{'' if change.active else 'de'}activated the harvest {name}")
    return get_harvest(who, name)


@routes("GET /harvests/{name}/file", "viewer", response_class=Response)
def export_harvest(who: Who, name: Name) -> Response:
    """As TOML that can be applied, with its seeds and without passwords."""
    text = harvest_file.as_toml(who.database, _named(who, name))
    return Response(text, headers=attachment(f"{name}.toml"), media_type="application/toml")


@routes("GET /harvests/{name}/seeds", "viewer")
def list_seeds(who: Who, name: Name, after: After = "", limit: Limit = LIMIT) -> Page:
    found = rows.seeds(who.database, _named(who, name).id)
    return sliced(found, after, limit, lambda seed: {"url": seed.url, "metadata": seed.metadata or {}})


@routes("POST /harvests/{name}/seeds", "curator")
def add_seeds(who: Who, name: Name, file: File, column: Text = "") -> Data:
    """From a list, a CSV file or a workbook. Seeds that it has already get their columns updated."""
    harvest, given = _named(who, name), seeds.from_bytes(file, "that was sent", column)
    uploads.check_harvest_seeds(who.database, harvest, (seed.url for seed in given.seeds))
    added = amending.add_seeds(who.database, harvest, given)
    who.did(f"added {counted(added, 'seed')} to the harvest {name}")
    return {"added": added, "known": len(given.seeds) - added, "bad_rows": [*map(str, given.bad_rows)]}


@routes("POST /seed-checks", "curator")
def check_seeds(who: Who, file: File, column: Text = "", after: After = "", limit: Limit = 1000) -> Data:
    """Each row's verdict: new, known (to some harvest), repaired, duplicate or rejected. Nothing is stored."""
    return verdicts(who, [seeds.from_bytes(file, "that was sent", column, keeps_rows=True)], after, limit)


def verdicts(who: Caller, lists: list[seeds.SeedList], after: str, limit: int) -> Data:
    """The rows that need a look come first."""
    known, found = watching.harvests_with(who.database, [seed.url for one in lists for seed in one.seeds]), []
    for row in (row for one in lists for row in one.rows):
        is_known = row.verdict == "new" and row.text in known
        found.append(row._replace(verdict=seeds.Verdict.KNOWN, note=f"in {known[row.text]}") if is_known else row)
    found.sort(key=lambda row: (row.verdict != "rejected", row.verdict != "repaired"))
    some = sliced(found, after, limit, lambda row: row._asdict())
    return {
        "counts": Counter(row.verdict for row in found),
        "notes": [for_the_web(note) for one in lists for note in one.notes],
        **dict(some),
    }


@routes("POST /harvests/{name}/runs", "curator")
def start_run(who: Who, name: Name, start: Start) -> Data:
    """Run it now. A test run is small, and can be discarded."""
    run_id = firing.start(who.database, _named(who, name), start.test)
    who.did(f"started {'test ' * start.test}run {run_id} of {name}")
    return get_run(who, run_id)


@routes("GET /runs", "viewer")
def list_runs(who: Who, harvest: Text = "", after: After = "", limit: Limit = LIMIT) -> Page:
    """The newest first."""
    found = runs.newest(who.database, limit + 1, _named(who, harvest).id if harvest else None, number(after))
    return page(views.listed_runs(who.database, found[::-1]), limit, "run")


@routes("GET /runs/{run}", "viewer")
def get_run(who: Who, run: Number) -> Data:
    return views.run_in_full(who.database, runs.get(who.database, run))


@routes("POST /runs/{run}/actions/{action}", "curator")
def steer_run(who: Who, run: Number, action: Literal["pause", "resume", "cancel"]) -> Data:
    getattr(steering, action)(who.database, runs.get(who.database, run))
    who.did(f"{_DONE[action]} run {run}")
    return get_run(who, run)


@routes("DELETE /runs/{run}", "curator")
def discard_run(who: Who, run: Number) -> Data:
    """Delete a test run and its files."""
    files = steering.discard(who.database, who.site.archive(), runs.get(who.database, run))
    who.did(f"discarded test run {run}")
    return {"run": run, "files": files}


@routes("POST /submissions", "curator")
def submit(who: Who, given: Submission) -> Data:
    """Archive some sites, once. A scheduler makes the job."""
    found = seeds.from_arguments(given.seeds)
    if found.bad_rows:
        raise InputError(f"seeds: {found.bad_rows[0]}")
    template = uploads.template(who.database, given.template, given.settings)
    template, its_seeds = seeding.settled(template, found.seeds, found.prefixes)
    if not its_seeds:
        raise InputError("no seeds were given, and the template names none")
    uploads.check_submitted_seeds(who.database, given.template, (seed.url for seed in its_seeds))
    harvest_id = harvests.submit(who.database, template, its_seeds, given.channel or None, given.priority)
    who.did(f"submitted harvest {harvest_id}, of {counted(len(its_seeds), 'seed')}")
    about = {"seeds": len(its_seeds), "warnings": template.warnings, "has_contact": template.http.has_contact}
    return get_submission(who, harvest_id) | about


@routes("GET /submissions/{submission}", "viewer")
def get_submission(who: Who, submission: Number) -> Data:
    """Its job, once there is one; or why there is none."""
    if not (found := rows.last_firing(who.database, submission)):
        raise HTTPException(404, f"there is no submission {submission}")
    return {"submission": submission, "job": found.job_id, "problem": found.problem}


def _named(who: Caller, name: str) -> Harvest:
    with looking_up():
        return harvests.named(who.database, name)

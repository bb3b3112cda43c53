"""Harvests, their runs, and their channels."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Form, Request, Response

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.services import harvests, overview, runs, templates
from harvester.services.common import After, Id, Name, Paging
from harvester.web.access import Routes, Who
from harvester.web.api.common import uploaded, uploaded_seeds
from harvester.web.pages import choices
from harvester.web.pages.rendering import Field, Tick, Upload, added, chosen, go, page

routes = Routes()


@routes("GET /harvests", "viewer")
def show_harvests(request: Request, who: Who, after: After = "") -> Response:
    return page(request, "harvests.html", found=harvests.list_harvests(who, Paging(after)))


@routes("POST /harvests", "curator")
def apply(request: Request, who: Who, text: Field = "", file: Upload = None, dry_run: Tick = False) -> Response:
    applied = harvests.read(who, uploaded(chosen(file, text)))
    if dry_run:
        return page(request, "_plan.html", plan=harvests.plan(who, applied))
    found = harvests.store(who, applied)
    return go(request, _path(found["name"]), f"{found['name']} is {found['outcome']}.")


@routes("GET /harvests/{name}", "viewer")
def show_harvest(request: Request, who: Who, name: Name, after: After = "") -> Response:
    found, listed = harvests.get_definition(who, name), runs.list_runs(who, Paging(after, 20), name)
    return page(request, "harvest.html", harvest=found, tab="", runs=listed)


@routes("GET /harvests/{name}/seeds", "viewer")
def show_seeds(request: Request, who: Who, name: Name, after: After = "") -> Response:
    found, seeds = harvests.get_definition(who, name), harvests.list_seeds(who, name, Paging(after))
    return page(request, "harvest.html", harvest=found, tab="seeds", seeds=seeds)


@routes("GET /harvests/{name}/settings", "viewer")
def show_settings(request: Request, who: Who, name: Name) -> Response:
    found = harvests.get_definition(who, name)
    has_own = isinstance(found["definition"].get("template"), dict)
    listed = [] if has_own else templates.list_templates(who).items
    made = choices.of(found["definition"])
    return page(request, "harvest.html", harvest=found, tab="settings", chosen=made, templates=listed)


@routes("POST /harvests/{name}/settings", "curator")
def change_settings(request: Request, who: Who, name: Name, form: Annotated[choices.Choices, Form()]) -> Response:
    found = harvests.get_definition(who, name)
    if found["has_passwords"]:
        raise InputError("it holds passwords, so change its definition instead")
    choices.store(who, choices.laid_over(found["definition"], form) | {"seeds": harvests.seed_entries(who, name)})
    return go(request, _path(name), "Saved. Runs that have begun keep what they began with.")


@routes("GET /harvests/{name}/definition", "viewer")
def show_definition(request: Request, who: Who, name: Name) -> Response:
    text = harvests.as_toml(who, name)
    return page(request, "harvest.html", harvest=harvests.get_definition(who, name), tab="definition", text=text)


@routes("POST /harvests/{name}/seeds", "curator")
def add_seeds(request: Request, who: Who, name: Name, text: Field = "", file: Upload = None) -> Response:
    done = harvests.add_seeds(who, name, uploaded_seeds(chosen(file, text)))
    return go(request, f"{_path(name)}/seeds", added(done["added"], "seed", done["known"], done["bad_rows"]))


@routes("POST /harvests/{name}/actions/{action}", "curator")
def act(request: Request, who: Who, name: Name, action: Literal["activate", "deactivate", "run", "test"]) -> Response:
    if action in ("activate", "deactivate"):
        harvests.change_harvest(who, name, harvests.HarvestChange(active=action == "activate"))
        return go(request, _path(name))
    run = runs.start_run(who, name, runs.Start(test=action == "test"))
    return go(request, f"/jobs/{run['job_list'][0]['job']}" if run["jobs"] == 1 else f"/runs/{run['run']}")


@routes("GET /runs/{run}", "viewer")
def show_run(request: Request, who: Who, run: Id) -> Response:
    return page(request, "run.html", run=runs.get_run(who, run))


@routes("POST /runs/{run}/actions/{action}", "curator")
def steer(request: Request, who: Who, run: Id, action: Literal["pause", "resume", "cancel", "discard"]) -> Response:
    if action != "discard":
        runs.steer_run(who, run, action)
        return go(request, f"/runs/{run}")
    name, files = runs.get_run(who, run)["harvest"], runs.discard_run(who, run)["files"]
    return go(request, _path(name or ""), f"The test run is discarded, with {counted(files, 'file')}.")


@routes("GET /channels", "viewer")
def show_channels(request: Request, who: Who) -> Response:
    return page(request, "channels.html", channels=overview.list_channels(who).items)


@routes("POST /channels", "curator")
def map_channel(request: Request, who: Who, harvest: Field = "", channel: Field = "") -> Response:
    harvests.change_harvest(who, harvest, harvests.HarvestChange(channel=channel.strip()))
    return go(request, "/channels", f"From its next run, {harvest} is on the channel {channel}.")


def _path(name: str) -> str:
    return f"/harvests/{quote(name, safe='')}"

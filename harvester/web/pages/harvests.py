"""Harvests, their runs, and their channels."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Form, Request, Response

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.services import overview
from harvester.services.common import After, Id, Name, Paging
from harvester.services.planning import harvests, runs, templates
from harvester.services.revisions import only_in
from harvester.web.access import CurrentCaller
from harvester.web.api.common import uploaded
from harvester.web.pages import choices, slips
from harvester.web.pages.asking import Editor, Routes, confirm, has_agreed_to_replace
from harvester.web.pages.rendering import Checkbox, Field, Upload, chosen, go, page

routes = Routes()


@routes("GET /harvests", "viewer")
def show_harvests(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    found, deleted = harvests.list_harvests(caller, Paging(after)), harvests.list_harvests(caller, deleted=True)
    return page(request, "harvests/harvests.html", found=found, deleted=deleted.items)


@routes("POST /harvests", "curator")
def apply(
    request: Request,
    caller: Editor,
    text: Field = "",
    file: Upload = None,
    dry_run: Checkbox = False,
    editing: Field = "",
) -> Response:
    applied = harvests.read(caller, uploaded(chosen(file, text)))
    if editing and applied.definition.name != editing:
        raise InputError(f"the name must stay {editing} here; to change it, use Rename or Copy below")
    if dry_run:
        return page(request, "harvests/_plan.html", plan=harvests.plan(caller, applied))
    subject = harvests.subject(caller, applied.definition.name)
    # The questions come last and undo the change, since only then is it known what the text would do.
    with caller.database.editing():
        before = subject.read()
        found = harvests.store(caller, applied)
        after = subject.read()
        dropped = [line for line in only_in(before, after) if line.startswith(("seed: ", "domains: "))]
        if dropped and not has_agreed_to_replace(request):
            confirm(request, f"{found['name']} would no longer have these. Apply it all the same?", "Apply it", dropped)
        if doubts := slips.in_lines(only_in(after, before), applied.definition.schedule):
            confirm(request, f"Is this meant? {'; '.join(doubts)}.", "Apply it as it is")
    return go(request, _path(found["name"]), f"{found['name']} is {found['outcome']}.")


@routes("GET /harvests/{name}", "viewer")
def show_harvest(request: Request, caller: CurrentCaller, name: Name, after: After = "") -> Response:
    found, listed = harvests.get_definition(caller, name), runs.list_runs(caller, Paging(after, 20), name)
    template = "harvests/deleted.html" if found["deleted"] else "harvests/harvest.html"
    return page(request, template, harvest=found, tab="", runs=listed)


@routes("GET /harvests/{name}/settings", "viewer")
def show_settings(request: Request, caller: CurrentCaller, name: Name) -> Response:
    revision = harvests.subject(caller, name).revision()
    found = harvests.get_definition(caller, name)
    if found["deleted"]:
        return go(request, _path(name))
    has_own = isinstance(found["definition"].get("template"), dict)
    listed = [] if has_own else templates.list_templates(caller).items
    made = choices.of(found["definition"])
    return page(
        request,
        "harvests/harvest.html",
        harvest=found,
        tab="settings",
        chosen=made,
        templates=listed,
        revision=revision,
    )


@routes("POST /harvests/{name}/settings", "curator")
def change_settings(request: Request, caller: Editor, name: Name, form: Annotated[choices.Choices, Form()]) -> Response:
    found = harvests.get_definition(caller, name)
    if found["has_passwords"]:
        raise InputError("it holds passwords, so change its definition instead")
    choices.store(caller, choices.laid_over(found["definition"], form) | {"seeds": harvests.seed_entries(caller, name)})
    return go(request, _path(name), "Saved. Runs that have begun keep what they began with.")


@routes("GET /harvests/{name}/definition", "viewer")
def show_definition(request: Request, caller: CurrentCaller, name: Name) -> Response:
    revision = harvests.subject(caller, name).revision()
    found, text = harvests.get_definition(caller, name), harvests.as_toml(caller, name)
    if found["deleted"]:
        return go(request, _path(name))
    return page(request, "harvests/harvest.html", harvest=found, tab="definition", text=text, revision=revision)


@routes("POST /harvests/{name}/rename", "curator")
def rename(request: Request, caller: CurrentCaller, name: Name, new_name: Field = "") -> Response:
    found = harvests.rename_harvest(caller, name, harvests.NewName(name=new_name))
    return go(request, _path(found["name"]), f"{name} is now {found['name']}.")


@routes("POST /harvests/{name}/delete", "curator")
def delete(request: Request, caller: CurrentCaller, name: Name) -> Response:
    # The question comes last and undoes the deletion, so that nobody is asked about one that would be refused.
    with caller.database.editing():
        state = harvests.subject(caller, name).read()
        found = harvests.delete_harvest(caller, name)
        kept = f" Its runs are kept, under {found['name']}." if found["deleted"] else ""
        confirm(request, f"Delete the harvest {name}?{kept}", "Delete it", state.lines if state else [])
    return go(request, "/harvests", f"{name} is deleted.{kept}")


@routes("POST /harvests/{name}/copy", "curator")
def copy(request: Request, caller: CurrentCaller, name: Name, new_name: Field = "") -> Response:
    found = harvests.copy_harvest(caller, name, harvests.NewName(name=new_name))
    return go(request, _path(found["name"]), f"This is a copy of {name}. It stays switched off until you activate it.")


@routes("POST /harvests/{name}/actions/{action}", "curator")
def act(
    request: Request, caller: Editor, name: Name, action: Literal["activate", "deactivate", "run", "test"]
) -> Response:
    if action in ("activate", "deactivate"):
        change = harvests.HarvestChange(active=action == "activate")
        harvests.change_harvest(caller, name, change, part=harvests.settings_subject(caller, name))
        return go(request, _path(name))
    run = runs.start_run(caller, name, runs.Start(test=action == "test"))
    return go(request, f"/jobs/{run['job_list'][0]['job']}" if run["jobs"] == 1 else f"/runs/{run['run']}")


@routes("GET /runs/{run}", "viewer")
def show_run(request: Request, caller: CurrentCaller, run: Id) -> Response:
    return page(request, "harvests/run.html", run=runs.get_run(caller, run))


@routes("POST /runs/{run}/actions/{action}", "curator")
def steer(
    request: Request, caller: CurrentCaller, run: Id, action: Literal["pause", "resume", "cancel", "discard"]
) -> Response:
    if action != "discard":
        runs.steer_run(caller, run, action)
        return go(request, f"/runs/{run}")
    name, files = runs.get_run(caller, run)["harvest"], runs.discard_run(caller, run)["files"]
    return go(request, _path(name or ""), f"The test run is discarded, with {counted(files, 'file')}.")


@routes("GET /channels", "viewer")
def show_channels(request: Request, caller: CurrentCaller) -> Response:
    revision = harvests.channels_subject(caller).revision()
    return page(request, "harvests/channels.html", channels=overview.list_channels(caller).items, revision=revision)


@routes("POST /channels", "curator")
def map_channel(request: Request, caller: Editor, harvest: Field = "", channel: Field = "") -> Response:
    change = harvests.HarvestChange(channel=channel.strip())
    harvests.change_harvest(caller, harvest, change, part=harvests.channels_subject(caller))
    return go(request, "/channels", f"From its next run, {harvest} is on the channel {channel}.")


def _path(name: str) -> str:
    return f"/harvests/{quote(name, safe='')}"

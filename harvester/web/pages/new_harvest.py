"""The form that writes a harvest file from plain choices."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Form, Request, Response

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.planning.definition import settings_of
from harvester.planning.harvests import harvest_file
from harvester.services import overview
from harvester.services.planning import runs, templates
from harvester.web.access import CurrentCaller, Routes
from harvester.web.pages import choices, seed_forms
from harvester.web.pages.rendering import go, page

routes = Routes()


class NewHarvest(choices.Choices, seed_forms.GivenSeeds):
    do: Literal["check", "rejects", "try", "test", "save"] = "check"
    name: str = ""
    url: str = ""


@routes("GET /new", "curator")
def show_form(request: Request, caller: CurrentCaller) -> Response:
    listed = templates.list_templates(caller).items
    return page(request, "harvests/new_harvest.html", chosen=choices.Choices(), templates=listed)


@routes("POST /new", "curator")
def send_form(request: Request, caller: CurrentCaller, form: Annotated[NewHarvest, Form()]) -> Response:
    given = seed_forms.read(form)
    if form.do == "check":
        return seed_forms.checked(request, caller, given)
    if form.do == "rejects":
        return seed_forms.rejects(given)
    seed_forms.check_usable(given)
    entries = [harvest_file.entry_of(url, is_guessed, given.metadata.get(url)) for url, is_guessed in given.seeds]
    tree = choices.laid_over({}, form)
    if form.do == "try":
        if not form.url.strip():
            raise InputError("type an address to try")
        urls, settings = [entry["url"] for entry in entries], settings_of(tree["options"])
        trial = overview.Trial(url=form.url, seeds=urls, template=form.template, settings=settings)
        return page(request, "harvests/_trial.html", answer=overview.try_url(caller, trial))
    if not form.name.strip():
        raise InputError("give the harvest a name")
    tree |= {"name": form.name.strip(), "active": form.do == "save", "seeds": entries}
    name = choices.store(caller, tree, only_new=True)
    rejected = len(given.bad_rows)
    said = f"{name} is saved, without its {counted(rejected, 'rejected row')}" if rejected else f"{name} is saved"
    if form.do == "save":
        return go(request, f"/harvests/{quote(name)}", f"{said}.")
    run = runs.start_run(caller, name, runs.Start(test=True))
    return go(request, f"/jobs/{run['job_list'][0]['job']}", f"{said}. It stays switched off until you activate it.")

"""The form that writes a harvest file from plain choices."""

from __future__ import annotations

from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Form, Request, Response, UploadFile

from harvester import seeds
from harvester.errors import InputError
from harvester.formatting import counted
from harvester.planning.definition import settings_of
from harvester.planning.harvests import harvest_file
from harvester.reports import statistics
from harvester.services import harvests, overview, runs, templates
from harvester.services.common import Paging
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.downloads import attachment
from harvester.web.pages import choices
from harvester.web.pages.rendering import content, go, page

routes = Routes()

_SHOWN = 1000


class NewHarvest(choices.Choices):
    do: Literal["check", "rejects", "try", "test", "save"] = "check"
    name: str = ""
    seeds: str = ""
    sheet: UploadFile | str | None = None
    column: str = ""
    url: str = ""


@routes("GET /new", "curator")
def show_form(request: Request, caller: CurrentCaller) -> Response:
    listed = templates.list_templates(caller).items
    return page(request, "harvests/new_harvest.html", chosen=choices.Choices(), templates=listed)


@routes("POST /new", "curator")
def send_form(request: Request, caller: CurrentCaller, form: Annotated[NewHarvest, Form()]) -> Response:
    sheet = content(form.sheet)
    column = None if sheet else form.column  # Rows can be pasted from a sheet too.
    lists = [seeds.from_bytes(form.seeds.encode(), "typed", column, keeps_rows=True)] if form.seeds.strip() else []
    if sheet:
        lists.append(seeds.from_bytes(sheet, getattr(form.sheet, "filename", "sheet"), form.column, keeps_rows=True))
    if not lists:
        raise InputError("paste some seeds, or choose a sheet")
    if form.do == "check":
        return page(request, "harvests/_verdicts.html", found=harvests.verdicts(caller, lists, Paging(limit=_SHOWN)))
    if form.do == "rejects":
        return _rejects(lists)
    entries, tree = _entries(lists), choices.laid_over({}, form)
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
    rejected = sum(len(given.bad_rows) for given in lists)
    said = f"{name} is saved, without its {counted(rejected, 'rejected row')}" if rejected else f"{name} is saved"
    if form.do == "save":
        return go(request, f"/harvests/{quote(name)}", f"{said}.")
    run = runs.start_run(caller, name, runs.Start(test=True))
    return go(request, f"/jobs/{run['job_list'][0]['job']}", f"{said}. It stays switched off until you activate it.")


def _rejects(lists: list[seeds.SeedList]) -> Response:
    """Return the rejected rows as a CSV file, to go back to whoever nominated them."""
    rows = (row._asdict() for given in lists for row in given.bad_rows)
    text = statistics.as_csv(["From", "Line", "Written", "Why it is rejected"], rows)
    return Response(text.encode("utf-8-sig"), headers=attachment("rejected-seeds.csv"), media_type="text/csv")


def _entries(lists: list[seeds.SeedList]) -> list[dict[str, str]]:
    entries = [
        harvest_file.entry_of(url, is_guessed, given.metadata.get(url))
        for given in lists
        for url, is_guessed in given.seeds
    ]
    if not entries:
        raise InputError("none of the rows is a seed; check them to see why")
    if any(given.prefixes for given in lists):
        raise InputError(
            "lines that begin with + or - go into a harvest's own file; make it without them, and then edit it"
        )
    return entries

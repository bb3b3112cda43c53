"""What harvests draw on: domains, trap lists and templates."""

from __future__ import annotations

from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

from fastapi import Form, Request, Response
from pydantic import BaseModel

from harvester.formatting import counted
from harvester.services import domains, templates, trap_lists
from harvester.services.common import After, Name, Paging, Text
from harvester.web.access import CurrentCaller, Routes
from harvester.web.api.common import uploaded
from harvester.web.pages.rendering import Checkbox, Field, Upload, added, chosen, go, lines, page

routes = Routes()


class About(BaseModel):
    notes: str = ""
    alias_of: str = ""
    traps: str = ""


class Configuration(BaseModel):
    configuration: str = ""
    template: str = ""
    objects: str = ""
    size: str = ""
    seeds: str = ""
    make_default: bool = False


@routes("GET /domains", "viewer")
def show_domains(
    request: Request, caller: CurrentCaller, part: Text = "", unregistered: bool = False, after: After = ""
) -> Response:
    found = domains.list_domains(caller, Paging(after), part, unregistered)
    return page(request, "library/domains.html", found=found, search=part, unregistered=unregistered)


@routes("POST /domains", "curator")
def register(request: Request, caller: CurrentCaller, text: Field = "", file: Upload = None) -> Response:
    done = domains.import_domains(caller, uploaded(chosen(file, text)))
    return go(request, "/domains", added(done.added, "domain", done.known, done.bad_rows))


@routes("GET /domains/{name}", "viewer")
def show_domain(request: Request, caller: CurrentCaller, name: Name) -> Response:
    domain, listed = domains.get_domain(caller, name), templates.list_templates(caller).items
    # A template that is named with its version must be among the choices, or saving the form would drop it.
    pinned = {its["template"] for its in domain["configurations"].values() if "@" in its["template"]}
    return page(
        request, "library/domain.html", domain=domain, templates=[*listed, *({"name": name} for name in sorted(pinned))]
    )


@routes("POST /domains/{name}", "curator")
def describe(request: Request, caller: CurrentCaller, name: Name, form: Annotated[About, Form()]) -> Response:
    before, traps, notes = domains.get_domain(caller, name), lines(form.traps), form.notes.replace("\r\n", "\n")
    change = domains.DomainChange(
        notes=None if notes == before["notes"] else notes,
        alias_of=None if form.alias_of.strip() == (before["alias_of"] or "") else form.alias_of.strip(),
        add_traps=[trap for trap in traps if trap not in before["traps"]],
        remove_traps=[trap for trap in before["traps"] if trap not in traps],
    )
    return go(request, f"/domains/{quote(domains.change_domain(caller, name, change)['name'])}", "Saved.")


@routes("POST /domains/{name}/configurations", "curator")
def configure(request: Request, caller: CurrentCaller, name: Name, form: Annotated[Configuration, Form()]) -> Response:
    its_name = form.configuration.strip() or "default"
    before = domains.get_domain(caller, name)["configurations"].get(its_name)
    seeds = [] if before and lines(form.seeds) == before["seeds"] else lines(form.seeds)
    change = domains.DomainChange(
        configuration=its_name,
        template=None if before and form.template == before["template"] else form.template,
        objects=form.objects.strip(),
        bytes=form.size.strip(),
        seeds=seeds,
        seed_list=its_name if seeds else None,
        make_default=form.make_default,
    )
    if before and not lines(form.seeds):
        change.use_seed_lists = ["default"]
        change.seeds = [""] if its_name == "default" else []
    return go(request, f"/domains/{quote(domains.change_domain(caller, name, change)['name'])}", "Saved.")


@routes("GET /trap-lists", "viewer")
def show_trap_lists(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(request, "library/trap_lists.html", found=trap_lists.list_trap_lists(caller, Paging(after)))


@routes("POST /trap-lists", "curator")
def store_trap_list(
    request: Request, caller: CurrentCaller, name: Field = "", text: Field = "", file: Upload = None
) -> Response:
    done = trap_lists.put_trap_list(caller, name.strip() or _stem(file), uploaded(chosen(file, text)))
    faults = f" {counted(len(done['faults']), 'line')} left out, such as {done['faults'][0]}" if done["faults"] else ""
    return go(
        request, f"/trap-lists/{quote(done['name'])}", f"{counted(len(done['patterns']), 'pattern')} stored.{faults}"
    )


@routes("GET /trap-lists/{name}", "viewer")
def show_trap_list(request: Request, caller: CurrentCaller, name: Name) -> Response:
    return page(request, "library/trap_list.html", found=trap_lists.get_trap_list(caller, name))


@routes("POST /trap-lists/{name}", "curator")
def switch(request: Request, caller: CurrentCaller, name: Name, active: Checkbox = False) -> Response:
    trap_lists.switch_trap_list(caller, name, trap_lists.Switch(active=active))
    state = "on" if active else "off"
    return go(request, "/trap-lists", f"{name} is switched {state} for the jobs that are made from now on.")


@routes("GET /templates", "viewer")
def show_templates(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    return page(request, "library/templates.html", found=templates.list_templates(caller, paging=Paging(after)))


@routes("POST /templates", "curator")
def store_template(
    request: Request, caller: CurrentCaller, name: Field = "", file: Upload = None, check: Checkbox = False
) -> Response:
    data, name = uploaded(chosen(file)), name.strip() or _stem(file)
    found = templates.check_template(caller, data) if check else templates.put_template(caller, name, data)
    return page(request, "library/_findings.html", found=found)


@routes("GET /templates/{name}", "viewer")
def show_template(request: Request, caller: CurrentCaller, name: Name) -> Response:
    found = templates.get_template(caller, name)
    versions = [row for row in templates.list_templates(caller, versions=True).items if row["name"] == found["name"]]
    return page(request, "library/template.html", found=found, asked=name, versions=versions)


def _stem(file: object) -> str:
    return PurePosixPath(getattr(file, "filename", None) or "").stem

"""What harvests draw on: domains, trap lists and templates."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

from fastapi import Form, Request, Response
from pydantic import BaseModel

from harvester.formatting import counted
from harvester.services.caller import Caller
from harvester.services.common import After, Id, Name, Paging, Text
from harvester.services.planning import domains, templates, trap_lists
from harvester.services.revisions import Stale
from harvester.web.access import CurrentCaller
from harvester.web.api.common import uploaded
from harvester.web.pages import slips
from harvester.web.pages.asking import Editor, Routes, confirm, instead_of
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
    given = uploaded(chosen(file, text))
    if lost := domains.columns_replaced_by(caller, given):
        confirm(
            request, "Some of these domains are registered, with other values in their columns.", "Replace them", lost
        )
    done = domains.import_domains(caller, given)
    return go(request, "/domains", added(done.added, "domain", done.known, done.bad_rows))


@routes("GET /domains/{name}", "viewer")
def show_domain(request: Request, caller: CurrentCaller, name: Name) -> Response:
    return _domain_page(request, caller, name)


def _domain_page(request: Request, caller: Caller, name: str, saved: str | None = None) -> Response:
    """Draw a domain's page. After a save, `saved` names the configuration, or is empty for the notes."""
    names = domains.get_domain(caller, name)["configurations"]
    revisions = {its_name: domains.configuration_subject(caller, name, its_name).revision() for its_name in names}
    notes_revision = domains.notes_subject(caller, name).revision()
    domain, listed = domains.get_domain(caller, name), templates.list_templates(caller).items
    # A template that is named with its version must be among the choices, or saving the form would drop it.
    pinned = {made["template"] for made in domain["configurations"].values() if "@" in made["template"]}
    return page(
        request,
        "library/domain.html",
        domain=domain,
        templates=[*listed, *({"name": name} for name in sorted(pinned))],
        revisions=revisions,
        notes_revision=notes_revision,
        saved=saved,
        is_added=saved is not None and "adding" in request.state.form,
    )


def _saved(request: Request, caller: Caller, name: str, part: str) -> Response:
    """Show a domain as it is now. With htmx the page is redrawn in place, so that its other forms keep their input."""
    if "hx-request" not in request.headers:
        return go(request, f"/domains/{quote(name)}", "Saved.")
    response = _domain_page(request, caller, name, part)
    response.headers.update({"HX-Retarget": "#domain", "HX-Reselect": "#domain", "HX-Reswap": "outerHTML"})
    return response


@routes("POST /domains/{name}", "curator")
def describe(request: Request, caller: Editor, name: Name, form: Annotated[About, Form()]) -> Response:
    before, traps, notes = domains.get_domain(caller, name), lines(form.traps), form.notes.replace("\r\n", "\n")
    change = domains.DomainChange(
        notes=None if notes == before["notes"] else notes,
        alias_of=None if form.alias_of.strip() == (before["alias_of"] or "") else form.alias_of.strip(),
        add_traps=[trap for trap in traps if trap not in before["traps"]],
        remove_traps=[trap for trap in before["traps"] if trap not in traps],
    )
    changed = domains.change_domain(caller, name, change, part=domains.notes_subject(caller, name))
    return _saved(request, caller, changed["name"], "")


@routes("POST /domains/{name}/configurations", "curator")
def configure(request: Request, caller: Editor, name: Name, form: Annotated[Configuration, Form()]) -> Response:
    its_name = form.configuration.strip() or "default"
    before = domains.get_domain(caller, name)["configurations"].get(its_name)
    # A cap of 0 that a command has set does not hold up the rest of the form.
    if not before or 0 not in (before["objects"], before["bytes"]):
        slips.check("objects", form.objects)
        slips.check("bytes", form.size)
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
    changed = domains.change_domain(caller, name, change, part=domains.configuration_subject(caller, name, its_name))
    return _saved(request, caller, changed["name"], its_name)


@routes("GET /trap-lists", "viewer")
def show_trap_lists(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    names = [row["name"] for row in trap_lists.list_trap_lists(caller, Paging(after)).items]
    revisions = {name: trap_lists.subject(caller, name).revision() for name in names}
    # The lists are read again, so that no switch shows something older than its revision.
    found = trap_lists.list_trap_lists(caller, Paging(after))
    return page(request, "library/trap_lists.html", found=found, revisions=revisions)


@routes("POST /trap-lists", "curator")
def store_trap_list(
    request: Request, caller: Editor, name: Field = "", text: Field = "", file: Upload = None
) -> Response:
    done = trap_lists.put_trap_list(caller, name.strip() or _stem(file), uploaded(chosen(file, text)))
    faults = f" {counted(len(done['faults']), 'line')} left out, such as {done['faults'][0]}" if done["faults"] else ""
    return go(
        request, f"/trap-lists/{quote(done['name'])}", f"{counted(len(done['patterns']), 'pattern')} stored.{faults}"
    )


@routes("GET /trap-lists/{name}", "viewer")
def show_trap_list(request: Request, caller: CurrentCaller, name: Name) -> Response:
    revision = trap_lists.subject(caller, name).revision()
    return page(request, "library/trap_list.html", found=trap_lists.get_trap_list(caller, name), revision=revision)


@routes("POST /trap-lists/{name}/patterns", "curator")
def edit_trap_list(request: Request, caller: Editor, name: Name, text: Field = "") -> Response:
    done = trap_lists.edit_trap_list(caller, name, text)
    return go(request, f"/trap-lists/{quote(name)}", f"{counted(len(done['patterns']), 'pattern')} stored.")


@routes("POST /trap-lists/{name}/delete", "curator")
def delete_trap_list(request: Request, caller: CurrentCaller, name: Name) -> Response:
    with caller.database.editing():
        patterns = trap_lists.get_trap_list(caller, name)["patterns"]
        confirm(request, f"Delete the trap list {name}? New jobs would fetch what it matches.", "Delete it", patterns)
        trap_lists.delete_trap_list(caller, name)
    return go(request, "/trap-lists", f"{name} is deleted.")


@routes("POST /trap-lists/{name}", "curator")
def switch(request: Request, caller: Editor, name: Name, active: Checkbox = False) -> Response:
    trap_lists.switch_trap_list(caller, name, trap_lists.Switch(active=active))
    state = "on" if active else "off"
    return go(request, "/trap-lists", f"{name} is switched {state} for the jobs that are made from now on.")


@routes("GET /templates", "viewer")
def show_templates(request: Request, caller: CurrentCaller, after: After = "") -> Response:
    found = templates.list_templates(caller, paging=Paging(after))
    downloadable = {row["name"] for row in found.items if templates.may_download(caller, row["name"])}
    return page(request, "library/templates.html", found=found, downloadable=downloadable)


@routes("POST /templates", "curator")
def store_template(
    request: Request, caller: Editor, name: Field = "", file: Upload = None, check: Checkbox = False
) -> Response:
    data, name = uploaded(chosen(file)), name.strip() or _stem(file)
    with _naming_its_harvests(caller, name):
        found = templates.check_template(caller, data) if check else templates.put_template(caller, name, data)
    return page(request, "library/_findings.html", found=found)


@routes("POST /templates/{name}/restore", "curator")
def restore_template(
    request: Request, caller: Editor, name: Name, version: Annotated[Id | None, Form()] = None
) -> Response:
    with _naming_its_harvests(caller, name):
        found = templates.restore_template(caller, name, templates.EarlierVersion(version=version))
    earlier = f"version {version}" if version else "the built-in template"
    return go(request, f"/templates/{quote(name)}", f"Version {found['version']} is stored from {earlier}.")


@contextlib.contextmanager
def _naming_its_harvests(caller: Caller, template: str) -> Iterator[None]:
    """Add the harvests that would be affected to the question whether to replace a template."""
    try:
        yield
    except Stale as stale:
        names = templates.harvests_using(caller, template)
        remark = f"From the next run it would apply to {counted(len(names), 'harvest')}: {', '.join(names)}."
        raise instead_of(stale, remark if names else "No harvest uses it.") from None


@routes("GET /templates/{name}", "viewer")
def show_template(request: Request, caller: CurrentCaller, name: Name) -> Response:
    found = templates.get_template(caller, name)
    versions = [row for row in templates.list_templates(caller, versions=True).items if row["name"] == found["name"]]
    return page(
        request,
        "library/template.html",
        found=found,
        asked=name,
        may_download=templates.may_download(caller, name),
        versions=versions,
        has_built_in=templates.is_built_in(found["name"]),
    )


def _stem(file: object) -> str:
    return PurePosixPath(getattr(file, "filename", None) or "").stem

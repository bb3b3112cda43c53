"""A harvest's Seeds: its seeds and their columns, and its registered domains."""

from __future__ import annotations

import itertools
from typing import Annotated, Literal
from urllib.parse import quote, urlencode

from fastapi import Form, Request, Response

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.planning import harvest_sources
from harvester.planning.domains import registry
from harvester.planning.harvests import harvest_file
from harvester.services.common import After, Name, Paging, Text
from harvester.services.planning import domains, harvests, seeds
from harvester.services.planning.seeds import Search
from harvester.services.revisions import only_in
from harvester.web.access import CurrentCaller
from harvester.web.pages import seed_forms
from harvester.web.pages.asking import Editor, Routes, action_asked_about, confirm
from harvester.web.pages.rendering import Checkbox, Field, go, page

routes = Routes()

Fields = Annotated[list[str], Form()]

_PER_PAGE = 50
_DOMAINS_OFFERED = 10


class MoreSeeds(seed_forms.GivenSeeds):
    do: Literal["check", "rejects", "add"] = "add"


@routes("GET /harvests/{name}/seeds", "viewer")
def show_seeds(
    request: Request, caller: CurrentCaller, name: Name, search: Search = "", after: After = "", part: Text = ""
) -> Response:
    revision = seeds.domains_subject(caller, name).revision()
    paging = Paging(after, _PER_PAGE)
    found = seeds.list_seeds(caller, name, paging, search)
    start, last = paging.number or 0, max(found.total - 1, 0) // _PER_PAGE * _PER_PAGE
    if not found.items and start:  # The seeds of this page have been removed.
        start, found = last, seeds.list_seeds(caller, name, Paging(str(last), _PER_PAGE), search)
    harvest = harvests.get_definition(caller, name)
    if harvest["deleted"]:
        return go(request, f"/harvests/{quote(name, safe='')}")
    members = harvest["definition"].get("domains", [])
    if len(members) > _PER_PAGE:
        members = [member for member in members if registry.searched(part) in member["name"]]
    offered = list(itertools.islice(domains.with_configurations(caller, part), _DOMAINS_OFFERED + 1)) if part else []
    return page(
        request,
        "harvests/seeds.html",
        harvest=harvest,
        tab="seeds",
        seeds=found,
        search=search,
        in_all=seeds.list_seeds(caller, name, Paging(limit=1)).total if search else found.total,
        start=start,
        previous=max(start - _PER_PAGE, 0),
        last=last,
        columns=_column_names(found),
        shown_members=members[:_PER_PAGE],
        part_of_name=part,
        offered=offered[:_DOMAINS_OFFERED],
        has_more_domains=len(offered) > _DOMAINS_OFFERED,
        revision=revision,
    )


@routes("POST /harvests/{name}/seeds", "curator")
def add_seeds(request: Request, caller: CurrentCaller, name: Name, form: Annotated[MoreSeeds, Form()]) -> Response:
    given = seed_forms.read(form)
    if form.do == "check":
        return seed_forms.checked(request, caller, given, name)
    if form.do == "rejects":
        return seed_forms.rejects(given)
    seed_forms.check_usable(given)
    found = seed_forms.verdicts(caller, given, name) if given.bad_rows else None
    with caller.database.editing():
        if lost := seeds.columns_replaced_by(caller, name, given):
            question = "The harvest has some of these seeds, with other values in their columns."
            confirm(request, question, "Replace them", lost)
        done = seeds.add_seeds(caller, name, given)
    said = f"{counted(done['added'], 'seed')} added, {done['known']:,} known already."
    if not found:
        return go(request, _path(name), said)
    # The form stays as it is, so that its rejected rows can still be read and downloaded.
    said += f" Left out: {counted(len(given.bad_rows), 'rejected row')}."
    return page(request, "harvests/_verdicts.html", found=found, said=said)


@routes("POST /harvests/{name}/seeds/selection", "curator")
def change_selection(
    request: Request,
    caller: CurrentCaller,
    name: Name,
    url: Fields = [],
    all_matching: Checkbox = False,
    search: Annotated[Search, Form()] = "",
    after: Field = "",
    action: Field = "",
    column: Field = "",
    value: Field = "",
    new_name: Field = "",
) -> Response:
    """Each question comes after its change and undoes it, so that nobody is asked about one that would be refused."""
    if not url and not all_matching:
        raise InputError("tick some seeds first")
    urls, words = (None, search) if all_matching else (url, None)
    action = action or action_asked_about(request) or ""
    with caller.database.editing():
        if action == "remove":
            done = seeds.remove_seeds(caller, name, seeds.Selection(urls=urls, search=words))
            amount = counted(done["seeds"], "seed")
            question, said = f"Remove {amount}? What has been captured stays in the archive.", f"{amount} removed."
        else:
            change = seeds.ColumnChange(urls=urls, search=words)
            column = harvest_sources.column_name(column)
            if action == "rename":
                change.rename, step = {column: new_name}, f"Rename the column {column} to {new_name} in"
            elif action == "clear":
                change.values, step = {column: ""}, f"Clear the column {column} in"
            elif value.strip():
                change.values, step = {column: value}, f"Set the column {column} to {value} in"
            else:
                raise InputError("type a value to set, or press Clear")
            done = seeds.change_columns(caller, name, change)
            amount = counted(done["seeds"], "seed")
            question, said = f"{step} {amount}?", f"{amount} changed.{_doubts(change.values)}"
        if not done["seeds"]:
            raise InputError("that would change no seed")
        if done["lost"] or all_matching:
            confirm(request, question, f"{'Remove' if action == 'remove' else 'Change'} {amount}", done["lost"])
    return go(request, _path(name, search=search, after=after), said)


@routes("GET /harvests/{name}/seed", "viewer")
def show_seed(
    request: Request, caller: CurrentCaller, name: Name, url: str = "", search: Search = "", after: After = ""
) -> Response:
    revision, seed = seeds.seed_subject(caller, name, url).revision(), seeds.get_seed(caller, name, url)
    # The columns of the seeds around it are offered too, since a sheet's empty cell leaves no column.
    neighbours = seeds.list_seeds(caller, name, Paging(after, _PER_PAGE), search)
    return page(
        request,
        "harvests/seed.html",
        harvest=harvests.get_definition(caller, name),
        tab="seeds",
        url=seed.url,
        written=harvest_file.entry_of(seed.url, seed.scheme_guessed, None)["url"],
        columns=dict.fromkeys([*(seed.metadata or {}), *_column_names(neighbours)], "") | (seed.metadata or {}),
        search=search,
        after=after,
        back=_path(name, search=search, after=after),
        revision=revision,
    )


@routes("POST /harvests/{name}/seed", "curator")
def replace_seed(
    request: Request,
    caller: Editor,
    name: Name,
    url: Field = "",
    address: Field = "",
    search: Field = "",
    after: Field = "",
) -> Response:
    form = request.state.form
    columns: dict[str, str] = {}
    for column, value in zip(form.getlist("column"), form.getlist("value"), strict=False):
        if (value := str(value).strip()) and columns.setdefault(
            harvest_sources.column_name(str(column)), value
        ) != value:
            raise InputError(f"two columns are named {column}")
    subject = seeds.seed_subject(caller, name, url, harvest_sources.seed_of(address).url)
    done = seeds.replace_seed(
        caller, name, seeds.SeedReplacement(url=url, new_url=address, metadata=columns), part=subject
    )
    return go(request, _path(name, search=search, after=after), f"Saved the seed {done['url']}{_doubts(columns)}")


@routes("POST /harvests/{name}/domains", "curator")
def add_domain(
    request: Request,
    caller: Editor,
    name: Name,
    domain: Annotated[Text, Form()] = "",
    configuration: Annotated[Text, Form()] = "",
) -> Response:
    chosen = seeds.ChosenDomain(domain=domain, configuration=configuration)
    seeds.add_harvest_domain(caller, name, chosen, part=seeds.domains_subject(caller, name))
    return go(request, _path(name), f"From its next run, {name} takes {domain}.")


@routes("POST /harvests/{name}/domains/{domain}/remove", "curator")
def remove_domain(
    request: Request, caller: CurrentCaller, name: Name, domain: Name, configuration: Field = ""
) -> Response:
    subject = seeds.domains_subject(caller, name)
    with caller.database.editing():
        before = subject.read()
        seeds.remove_harvest_domain(caller, name, domain, configuration)
        confirm(
            request,
            f"Take {domain} out of {name}? It stays registered.",
            "Take it out",
            only_in(before, subject.read()),
        )
    return go(request, _path(name), f"{name} no longer takes {domain} with that configuration.")


def _doubts(columns: dict[str, str]) -> str:
    return "".join(f" (the {warning})" for warning in seeds.warnings_about(columns))


def _column_names(found: seeds.SeedPage) -> list[str]:
    return list(dict.fromkeys(column for seed in found.items for column in seed["metadata"]))


def _path(name: str, search: str = "", after: str = "") -> str:
    query = urlencode({key: value for key, value in {"search": search, "after": after}.items() if value})
    return f"/harvests/{quote(name, safe='')}/seeds?{query}".removesuffix("?")

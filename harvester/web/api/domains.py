"""The registry of domains, and the lists of traps."""

from __future__ import annotations

from fastapi import HTTPException
from pydantic import Field

from harvester.errors import InputError
from harvester.planning import domain_edits, registry, trap_lists, uploads
from harvester.planning.definition import check_name
from harvester.reports import domains
from harvester.web.access import Routes, Who
from harvester.web.api.common import LIMIT, After, Data, File, Given, Limit, Name, Page, Text, looking_up, page, sliced
from harvester.wording import counted, iso_time
from harvester_db import registry as rows
from harvester_db import trap_lists as stored
from harvester_db.trap_lists import TrapList

routes = Routes("domains")


class DomainChange(Given):
    """What is left out stays as it is, and empty text clears a thing."""

    notes: str | None = None
    alias_of: str | None = None
    add_traps: list[str] = []
    remove_traps: list[str] = []
    seed_list: str | None = None
    seeds: list[str] = []
    configuration: str | None = Field(None, description="The one that the keys below make or change")
    template: str | None = None
    use_seed_lists: list[str] = []
    objects: str | None = None
    bytes: str | None = None
    make_default: bool = False


class Switch(Given):
    active: bool


@routes("GET /domains", "viewer")
def list_domains(
    who: Who, part: Text = "", unregistered: bool = False, after: After = "", limit: Limit = LIMIT
) -> Page:
    """By name. The unregistered ones are those that were found in links."""
    part = registry.searched(part)
    if unregistered:
        sightings = rows.unregistered(who.database, part, after)
        return page(
            ({"name": one.name, "example": one.example, "job": one.found_by} for one in sightings), limit, "name"
        )
    return page(
        ({"name": one.name, "alias_of": one.alias_of} for one in rows.by_name(who.database, part, after)), limit, "name"
    )


@routes("POST /domains", "curator")
def import_domains(who: Who, file: File, column: Text = "") -> Data:
    """Register those in a list, a CSV file or a workbook."""
    done = registry.import_bytes(who.database, file, "the upload", column or None)
    who.did(f"registered {counted(done.added, 'domain')}")
    return vars(done)


@routes("GET /domains/{name}", "viewer")
def get_domain(who: Who, name: Name) -> Data:
    with looking_up():
        return domains.in_full(who.database, name)


@routes("PATCH /domains/{name}", "curator")
def change_domain(who: Who, name: Name, change: DomainChange) -> Data:
    """It is registered if need be."""
    if change.template:
        uploads.check_for_domain(who.database, change.template)
    given = change.model_dump(exclude_defaults=True)
    changed = domain_edits.apply(who.database, name, domain_edits.Edit(**given))
    who.did(f"changed the domain {changed.name}: {', '.join(given) or 'nothing'}")
    return get_domain(who, name)


@routes("GET /trap-lists", "viewer")
def list_trap_lists(who: Who, after: After = "", limit: Limit = LIMIT) -> Page:
    return sliced(stored.every(who.database), after, limit, lambda one: _as_data(one) | {"patterns": len(one.patterns)})


@routes("GET /trap-lists/{name}", "viewer")
def get_trap_list(who: Who, name: Name) -> Data:
    if not (found := next((one for one in stored.every(who.database) if one.name == name), None)):
        raise HTTPException(404, f"there is no trap list named {name}")
    return _as_data(found)


@routes("PUT /trap-lists/{name}", "curator")
def put_trap_list(who: Who, name: Name, file: File) -> Data:
    """In NetarchiveSuite's format: a Java pattern on each line. A new list is active."""
    try:
        name = check_name(name)
    except ValueError as error:
        raise InputError(f"a list's name {error}") from None
    patterns, faults = trap_lists.read(file, name)
    stored.put(who.database, name, patterns, None)
    who.did(f"stored the trap list {name}, of {counted(len(patterns), 'pattern')}")
    return get_trap_list(who, name) | {"faults": faults}


@routes("PATCH /trap-lists/{name}", "curator")
def switch_trap_list(who: Who, name: Name, switch: Switch) -> Data:
    stored.switch(who.database, get_trap_list(who, name)["name"], switch.active)
    who.did(f"{'' if switch.active else 'de'}activated the trap list {name}")
    return get_trap_list(who, name)


def _as_data(one: TrapList) -> Data:
    return {"name": one.name, "active": one.active, "patterns": one.patterns, "changed": iso_time(one.changed_at)}

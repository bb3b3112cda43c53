"""The registry of domains."""

import contextlib
import itertools
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from harvester.errors import InputError
from harvester.formatting import counted
from harvester.planning import header_guards, uploads
from harvester.planning.domains import domain_edits, registry
from harvester.planning.domains.domain_edits import DomainChange as DomainChange
from harvester.reports import domains
from harvester.reports.domains import DomainInFull
from harvester.services.caller import Caller, InputFile
from harvester.services.common import Name, Page, Paging, Text, looking_up
from harvester.services.revisions import State, Subject, as_lines, auditor, editing
from harvester.template import load
from harvester_db.planning import registry as rows


class ListedDomain(TypedDict):
    """A registered domain has `alias_of`. An unregistered one has the `example` URL and the `job` that found it."""

    name: str
    alias_of: NotRequired[str | None]
    example: NotRequired[str]
    job: NotRequired[int | None]


def search(caller: Caller, part: str, unregistered: bool, after: str = "") -> Iterator[ListedDomain]:
    """Yield domains by name, lazily, since a national registry has millions."""
    part = registry.searched(part)
    if unregistered:
        found = rows.unregistered(caller.database, part, after)
        return ({"name": row.name, "example": row.example, "job": row.found_by} for row in found)
    return ({"name": row.name, "alias_of": row.alias_of} for row in rows.by_name(caller.database, part, after))


def with_configurations(caller: Caller, part: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the domains whose name holds `part`, with their configurations. One with that very name comes first."""
    part = registry.searched(part)
    others = (entry for entry in rows.by_name(caller.database, part) if entry.name != part)
    for entry in itertools.chain(rows.among(caller.database, [part]), others):
        named = registry.RegisteredDomain.of(entry).details.configurations
        yield entry.name, list(dict.fromkeys([registry.DEFAULT, *named]))


def list_domains(caller: Caller, paging: Paging, part: Text = "", unregistered: bool = False) -> Page[ListedDomain]:
    """List domains by name. The unregistered ones are those that were found in links."""
    return paging.by_key(search(caller, part, unregistered, paging.after), lambda domain: domain["name"])


def import_domains(caller: Caller, file: InputFile, column: Text = "") -> registry.Imported:
    """Register the domains in a list, a CSV file or a workbook."""
    done = registry.import_bytes(caller.database, file.data, file.label, column or None)
    caller.did(f"registered {counted(done.added, 'domain')}")
    return done


def columns_replaced_by(caller: Caller, file: InputFile) -> list[str]:
    """Describe the values in registered domains' columns that importing this file would replace."""
    return registry.columns_replaced_by(caller.database, file.data, file.label)


def get_domain(caller: Caller, name: Name) -> DomainInFull:
    with looking_up():
        return domains.in_full(caller.database, name)


def subject(caller: Caller, name: str) -> Subject:
    def read() -> State | None:
        if not (entry := rows.get(caller.database, registry.name_of(name))):
            return None
        return State(_lines(registry.RegisteredDomain.of(entry)), [entry.details, entry.secrets])

    return Subject(f"the domain {name}", read)


def _lines(domain: registry.RegisteredDomain) -> list[str]:
    details = domain.details
    lines = _notes(domain) + as_lines({"default configuration": details.default})
    for name, seeds in details.seed_lists.items():
        lines += as_lines({f"seed list {name}": [url for url, _ in seeds]})
    for name, configuration in details.configurations.items():
        logins = [login.host for login in configuration.logins]
        lines += as_lines({name: configuration.model_dump(exclude_defaults=True) | {"logins": logins}})
    return lines


def _notes(domain: registry.RegisteredDomain) -> list[str]:
    return as_lines(
        {"notes": domain.details.notes.split("\n"), "trap": domain.details.traps, "alias of": domain.alias_of}
    )


def notes_subject(caller: Caller, name: str) -> Subject:
    """Return the part of a domain that is no configuration. Each part has a revision, as each has a form."""
    return Subject(f"the domain {name}", lambda: State(_notes(registry.get(caller.database, name))))


def configuration_subject(caller: Caller, name: str, configuration: str) -> Subject:
    def read() -> State | None:
        domain, its_name = registry.get(caller.database, name), unicodedata.normalize("NFC", configuration)
        if its_name not in (registry.DEFAULT, *domain.details.configurations):
            return None
        found = domain.configuration(its_name)
        limits = {"template": found.template, "most URLs": found.objects, "most bytes": found.bytes}
        return State(as_lines(limits | {"seed": [url for url, _ in domain.seeds(found)]}))

    return Subject(f"the configuration {configuration} of {name}", read)


def change_domain(
    caller: Caller, name: Name, change: DomainChange, *, login_file: str | None = None, part: Subject | None = None
) -> DomainInFull:
    """Change a domain, and register it if need be."""
    if change.template and caller.is_on_web:
        uploads.check_for_domain(caller.database, change.template)
    logins = None
    if login_file is not None:
        logins = load.load(Path(login_file)).logins if login_file else ()
        if login_file and not logins:
            raise InputError(f"{login_file} holds no [[logins]]")
    guard = header_guards.changing_domain(caller.database, registry.name_of(name))
    with editing(caller, part or subject(caller, name)), guard if caller.is_on_web else contextlib.nullcontext():
        did = auditor(caller, subject(caller, name))
        changed = domain_edits.apply(caller.database, name, change, logins)
        did(f"changed the domain {changed.name}{'' if logins is None else ' and its logins'}")
    return get_domain(caller, name)

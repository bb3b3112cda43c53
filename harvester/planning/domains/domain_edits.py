"""Changes to a registered domain. Each is checked, and put in words for its history."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

from harvester import seeds, urls
from harvester.errors import InputError, invalid_argument, reading_argument
from harvester.formatting import counted, one_line
from harvester.planning import routes
from harvester.planning.definition import check_name
from harvester.planning.domains import registry
from harvester.planning.domains.registry import DEFAULT, Configuration, RegisteredDomain
from harvester.planning.templates import Store
from harvester.system.vault import Vault
from harvester.template import units
from harvester.template.model import Login
from harvester.urls.domains import registered_domain
from harvester.urls.patterns import Patterns
from harvester_db.core.database import Database
from harvester_db.planning import registry as rows

T = TypeVar("T")
Logins = tuple[Login, ...]


class DomainChange(BaseModel):
    """What is left out stays as it is, and empty text clears a thing."""

    model_config = ConfigDict(extra="forbid")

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


def apply(database: Database, name: str, edit: DomainChange, logins: Logins | None = None) -> RegisteredDomain:
    """Make the change. `logins`, if given, replace those of its configuration."""
    # Whatever needs a query comes first, since the change itself is one transaction.
    untrusted = set[str]()
    if edit.template:
        template = Store(database).named(edit.template)
        untrusted = routes.untrusted(database, routes.of(template))
    alias_of = edit.alias_of and _alias(database, registry.name_of(name), edit.alias_of)

    def change(domain: RegisteredDomain) -> list[str]:
        said = []
        if alias_of is not None:
            domain.alias_of = alias_of or None
            said.append(f"made an alias of {alias_of}" if alias_of else "no longer an alias")
        if edit.notes is not None:
            _set(domain, notes=edit.notes.replace("\0", "").encode(errors="replace").decode())
            said.append(f"notes: {one_line(edit.notes, 200)}")
        try:
            said += [*_change_traps(domain, edit), *_change_seeds(domain, edit)]
            said += _change_configuration(domain, edit, logins, Vault(database.is_remote))
        except ValueError as error:
            raise InputError(f"{domain.name}: {error}") from None
        if untrusted and domain.configuration(edit.configuration or "").logins:
            routes.refuse(f"the login for {domain.name}", untrusted)
        return said

    return registry.change(database, name, change)


def _alias(database: Database, name: str, other: str) -> str:
    target = registry.get(database, other)
    if target.name == name or target.alias_of or rows.aliases_of(database, [name]):
        raise InputError(f"{name} cannot be an alias of {target.name}: aliases may not form a chain or a circle")
    return target.name


def _set(domain: RegisteredDomain, **values: object) -> None:
    domain.details = domain.details.model_copy(update=values)


def _change_traps(domain: RegisteredDomain, edit: DomainChange) -> list[str]:
    Patterns(map(units.line, edit.add_traps))
    if missing := [trap for trap in edit.remove_traps if trap not in domain.details.traps]:
        raise ValueError(f"it has no trap {missing[0]}")
    traps = dict.fromkeys((*domain.details.traps, *edit.add_traps))
    _set(domain, traps=tuple(trap for trap in traps if trap not in edit.remove_traps))
    added = [f"trap added: {trap}" for trap in edit.add_traps]
    if len(added) >= 10:
        added = [f"{len(added)} traps added"]
    return added + [f"trap removed: {trap}" for trap in edit.remove_traps]


def _change_seeds(domain: RegisteredDomain, edit: DomainChange) -> list[str]:
    if not edit.seeds:
        if edit.seed_list:
            raise invalid_argument(
                "seed_list", "needs seeds; a list that exists is crawled by using it in a configuration"
            )
        return []
    name, lists = _checked("seed_list", check_name, edit.seed_list or DEFAULT), domain.details.seed_lists
    if not any(edit.seeds):
        users = [user for user, made in domain.details.configurations.items() if name in made.seed_lists]
        if users and name != DEFAULT:
            raise ValueError(f"the configuration {users[0]} uses the seed list {name}")
        _set(domain, seed_lists={other: listed for other, listed in lists.items() if other != name})
        return [f"seed list {name}: removed"]
    found = seeds.from_arguments(edit.seeds)
    if found.bad_rows or found.prefixes or not found.seeds:
        raise ValueError(
            f"{found.bad_rows[0].text!r} {found.bad_rows[0].cause}" if found.bad_rows else "give URLs as seeds"
        )
    if strays := [seed.url for seed in found.seeds if registered_domain(urls.split(seed.url).host) != domain.name]:
        raise ValueError(f"{strays[0]} is on another domain")
    _set(domain, seed_lists=lists | {name: tuple(map(tuple, found.seeds))})
    return [f"seed list {name}: {counted(len(found.seeds), 'seed')}"]


def _checked(key: str, read: Callable[[str], T], text: str) -> T:
    with reading_argument(key):
        return read(text)


def _change_configuration(
    domain: RegisteredDomain, edit: DomainChange, logins: Logins | None, vault: Vault
) -> list[str]:
    name = _checked("configuration", check_name, edit.configuration or domain.details.default)
    values, lists = dict[str, object](), [seed_list or DEFAULT for seed_list in edit.use_seed_lists]
    if edit.configuration and edit.seed_list and any(edit.seeds) and not lists:
        lists = [edit.seed_list]
    if edit.template is not None:
        values["template"] = edit.template
    for seed_list in lists:
        if seed_list != DEFAULT and seed_list not in domain.details.seed_lists:
            raise ValueError(f"it has no seed list named {seed_list}")
    if lists:
        values["seed_lists"] = tuple(lists)
    for key, text, read in (("objects", edit.objects, units.count), ("bytes", edit.bytes, units.size)):
        if text is not None:
            values[key] = None if text in ("", "unlimited") else _checked(key, read, text)
    shown = values | ({"seed_lists": " and ".join(lists)} if lists else {})
    said = [f"{key} cleared" if value in (None, "") else f"{key} = {value}" for key, value in shown.items()]
    if logins is not None:
        hosts = (urls.split(f"http://{login.host.rpartition('://')[2]}/").host for login in logins)
        if strays := [host for host in hosts if registered_domain(host) != domain.name]:
            raise ValueError(f"the login for {strays[0]} is for another domain")
        values["logins"] = domain.set_logins(name, logins, vault)
        said.append(counted(len(logins), "login"))
    if values or edit.configuration:
        changed = domain.details.configurations.get(name, Configuration()).model_copy(update=values)
        _set(domain, configurations=domain.details.configurations | {name: changed})
    if edit.make_default:
        _set(domain, default=name)
        said.append("made the default")
    return [f"configuration {name}: {', '.join(said)}"] if said else []

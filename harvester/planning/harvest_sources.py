"""Changing the seeds and the domains of a stored harvest. The caller holds a transaction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from harvester import seeds
from harvester.errors import InputError, invalid_argument, reading_argument
from harvester.planning import header_guards, option_headers, uploads
from harvester.planning.definition import Definition, Member, settings_of
from harvester.planning.descriptions import history
from harvester.planning.domains import registry
from harvester.planning.harvests import firing, store, targets
from harvester.planning.harvests.generation import JobGenerator
from harvester.planning.templates import Store
from harvester.system.vault import Vault
from harvester.template import load, units
from harvester_db.core.database import Database
from harvester_db.planning import harvest_seeds
from harvester_db.planning.harvests import Harvest, HarvestSeed


def add_seeds(database: Database, harvest: Harvest, given: seeds.SeedList) -> int:
    """Add seeds, and return how many were new. Those that the harvest has already get their new metadata."""
    if harvest.kind == "snapshot":
        raise InputError("a snapshot takes every registered domain, and has no seeds of its own")
    if given.prefixes or not given.seeds:
        cause = f": {given.bad_rows[0]}" if given.bad_rows else ""
        raise InputError("prefixes go into a harvest's own file" if given.prefixes else f"there are no seeds{cause}")
    new = {url: HarvestSeed(url, is_guessed, given.metadata.get(url)) for url, is_guessed in given.seeds}
    changed = {}
    for number, stored in harvest_seeds.among(database, harvest.id, new).items():
        again = new.pop(stored.url)
        changed[number] = again._replace(metadata=again.metadata or stored.metadata)
    harvest_seeds.add(database, harvest.id, history.keeping_embargoes(database, harvest.id, list(new.values())))
    kept = history.keeping_embargoes(database, harvest.id, list(changed.values()))
    replace_seeds(database, harvest, dict(zip(changed, kept, strict=True)))
    return len(new)


def replace_seeds(database: Database, harvest: Harvest, by_id: Mapping[int, HarvestSeed]) -> None:
    harvest_seeds.replace(database, by_id)
    _store(database, harvest, firing.definition_of(harvest))


def remove_seeds(database: Database, harvest: Harvest, ids: Sequence[int]) -> None:
    harvest_seeds.remove(database, ids)
    _store(database, harvest, firing.definition_of(harvest))


def check_some_are_left(database: Database, harvest: Harvest, seeds_removed: int = 0, domains_removed: int = 0) -> None:
    has_domains = len(firing.definition_of(harvest).domains) > domains_removed
    if not has_domains and harvest_seeds.count(database, harvest.id) <= seeds_removed:
        raise InputError(f"{harvest.name} would have no seed or domain left; add another first, or deactivate it")


def seed_of(address: str) -> seeds.Seed:
    """Read one address as it was typed."""
    found = seeds.from_arguments([address])
    if not found.seeds:
        text, cause = found.bad_rows[0][2:] if found.bad_rows else (address, "is a prefix, not a seed")
        raise InputError(f"the address {text!r} {cause}")
    return found.seeds[0]


def checked_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """Return columns as a harvest's file can hold them, each name and value on one line."""
    with reading_argument("column"):
        return {column_name(name): units.line(" ".join(value.split())) for name, value in columns.items()}


def column_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not name or name == "url":
        raise invalid_argument("column", "cannot be named url, which is the address" if name else "needs a name")
    return name


def with_columns(seed: HarvestSeed, renamed: Mapping[str, str], values: Mapping[str, str]) -> HarvestSeed:
    """Rename some of a seed's columns, and then set some. An empty value removes its column."""
    columns: dict[str, str] = {}
    for name, value in (seed.metadata or {}).items():
        if columns.setdefault(new_name := renamed.get(name, name), value) != value:
            raise InputError(f"{seed.url} has another value in the column {new_name} already; clear that first")
    columns |= values
    return seed._replace(
        metadata={name: value for name, value in columns.items() if value or name not in values} or None
    )


def add_domain(database: Database, harvest: Harvest, name: str, configuration: str, is_upload: bool) -> Member:
    if harvest.kind != "selective":
        raise InputError(f"a {harvest.kind} harvest takes no chosen domains")
    definition, domain = firing.definition_of(harvest), registry.get(database, name)
    member = Member(name=domain.name, configuration=configuration)
    chosen = domain.configuration(configuration)
    taken = (other.configuration for other in definition.domains if other.name == domain.name)
    if (configuration or domain.details.default) in (other or domain.details.default for other in taken):
        raise InputError(f"{harvest.name} takes {domain.name} with that configuration already")
    if is_upload:
        _check_headers(database, harvest, chosen.template, [url for url, _ in domain.seeds(chosen)])
    # Planning refuses a route that the domain's passwords may not take, and is tried now so that no firing fails.
    alone = definition.model_copy(update={"domains": (member,)})
    generator = JobGenerator(database, alone, Vault(database.is_remote).open_secrets(harvest.terms.secrets))
    list(generator.plans(targets.selected(database, alone, [])))
    _store(database, harvest, definition.model_copy(update={"domains": (*definition.domains, member)}))
    return member


def remove_domain(database: Database, harvest: Harvest, name: str, configuration: str) -> Member:
    """Take a domain's configuration out of the harvest, with any secret headers that were set for it alone."""
    definition, wanted = firing.definition_of(harvest), (registry.name_of(name), configuration)
    removed = [member for member in definition.domains if (member.name, member.configuration) == wanted]
    if not removed:
        raise InputError(f"{harvest.name} does not take {wanted[0]} with that configuration")
    check_some_are_left(database, harvest, domains_removed=len(removed))
    if keys := {key for member in removed for key in option_headers.keys_of(member)}:
        vault = Vault(database.is_remote)
        kept = {key: value for key, value in vault.open_secrets(harvest.terms.secrets).items() if key not in keys}
        harvest = harvest._replace(terms=harvest.terms._replace(secrets=vault.seal_secrets(kept)))
    others = tuple(member for member in definition.domains if member not in removed)
    _store(database, harvest, definition.model_copy(update={"domains": others}))
    return removed[0]


def _check_headers(database: Database, harvest: Harvest, own_template: str, its_seeds: list[str]) -> None:
    """Refuse a domain whose crawl would send stored secret headers to sites that do not get them now."""
    if not own_template:
        uploads.check_harvest_seeds(database, harvest, its_seeds)
        return
    # The harvest's options are laid over the domain's template. They must bring no header, and widen none of its own.
    settings, stored = settings_of(firing.definition_of(harvest).options), Store(database).named(own_template)
    header_guards.check_seeds(load.load(None, settings).model_copy(update={"seeds": ()}), its_seeds)
    header_guards.check_changes(load.changed(stored, settings), stored)


def _store(database: Database, harvest: Harvest, definition: Definition) -> None:
    """Store the harvest again, so that a firing which has read it meanwhile does not count."""
    store.store(database, definition, harvest.terms, None)

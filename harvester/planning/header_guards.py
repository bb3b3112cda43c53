"""Keeping stored secret headers from a server that an upload has chosen.

They go to a job's own sites, so whoever may choose its seeds, its scope or its `sites` could read them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from harvester import seeds, urls
from harvester.errors import InputError
from harvester.planning.definition import Definition, settings_of
from harvester.planning.domains import registry
from harvester.planning.harvests import firing, targets
from harvester.planning.harvests.harvest_file import Applied
from harvester.planning.templates import Store
from harvester.policy.privacy import secret_headers
from harvester.policy.privacy.secret_headers import WITH_SUBDOMAINS, OwnSites
from harvester.template import headers, load, secrets
from harvester.template.model import HIDDEN, Template
from harvester_db.core.database import Database
from harvester_db.planning import harvests
from harvester_db.planning.harvests import Harvest, HarvestSeed

_CURE = "an operator can do that from the command line, or set them under [[sites]] with prefixes"


def check_changes(found: Template, stored: Template) -> None:
    """Check a template that an upload has made from a stored one. Raises InputError."""
    before = headers.secret_values(secrets.headers_of(stored))
    for key, value in headers.secret_values(secrets.headers_of(found)).items():
        is_kept = before.get(key) == value and (not key.startswith("sites.") or found.sites == stored.sites)
        if headers.VARIABLE.fullmatch(value) and not is_kept:
            raise InputError(f"{key}: an upload cannot name the server's variables; write the value itself")
        if value == HIDDEN and key in before and not is_kept:
            raise InputError(f"{key}: an upload cannot send a stored secret header to other sites")
    if secret_headers.follow_the_seeds(stored) and _width(found) > _width(stored):
        raise InputError(f"scope.kind: a wider scope would send stored secret headers to more hosts; {_CURE}")


def check_seeds(stored: Template, given: Iterable[str], known: Iterable[str] = ()) -> None:
    """Refuse seeds that would be sent secret headers, unless `known` or the template's own seeds cover them."""
    if not secret_headers.follow_the_seeds(stored):
        return
    own = [urls.split(href) for href in (*known, *(seed.url for seed in seeds.from_arguments(stored.seeds).seeds))]
    with_any_scheme = OwnSites(stored.scope.kind, own)
    in_clear = OwnSites(stored.scope.kind, (url for url in own if url.scheme == "http"))
    for url in map(urls.split, given):
        if url not in (in_clear if url.scheme == "http" else with_any_scheme):
            raise InputError(f"{url.origin} would be sent stored secret headers; {_CURE}")


def check_harvest(database: Database, applied: Applied, stored: Template) -> None:
    """Check an uploaded harvest that names the template `stored`. It may keep the seeds that it had with it."""
    if not secret_headers.follow_the_seeds(stored):
        return
    definition = applied.definition
    if definition.kind == "snapshot":
        raise InputError(f"a snapshot would send stored secret headers to every domain; {_CURE}")
    before = harvests.named(database, definition.name)
    is_same = before and firing.definition_of(before).template == definition.template
    given = _seeds(database, definition, applied.seeds)
    check_seeds(stored, given, seeds_of(database, before) if before and is_same else ())


def check_replacing(database: Database, name: str, stored: Template) -> None:
    """Refuse to replace a template on which a harvest sets secret headers, since it decides where those go."""
    for harvest in (harvest for harvest in harvests.every(database) if harvest.definition):
        definition = firing.definition_of(harvest)
        own = settings_of(definition.options)
        uses = [own] if definition.template == name else []
        for member in definition.domains:
            with contextlib.suppress(InputError):  # A configuration that has gone is crawled with no template.
                configuration = registry.get(database, member.name).configuration(member.configuration)
                if (configuration.template or definition.template) == name:
                    uses.append(own | settings_of(member.options))
        if any(secret_headers.follow_the_seeds(load.changed(stored, settings)) for settings in uses):
            raise InputError(f"{harvest.name} sets secret headers on {name}, so an upload cannot replace it; {_CURE}")


@contextlib.contextmanager
def changing_domain(database: Database, name: str) -> Iterator[None]:
    """Refuse a change that sends a harvest's secret headers to more of the domain. It needs a transaction."""
    listing = [
        firing.definition_of(harvest)
        for harvest in harvests.every(database)
        if any(member["name"] == name for member in (harvest.definition or {}).get("domains", ()))
    ]
    before = [
        [url for _, its_seeds in _sent_headers(database, definition, name) for url in its_seeds]
        for definition in listing
    ]
    yield
    for definition, known in zip(listing, before, strict=True):
        for template, its_seeds in _sent_headers(database, definition, name):
            # A curator can choose the domain's template, so the template's own seeds vouch for nothing.
            check_seeds(template.model_copy(update={"seeds": ()}), its_seeds, known)


def _sent_headers(database: Database, definition: Definition, name: str) -> Iterator[tuple[Template, list[str]]]:
    """Yield the template and the seeds of each of a domain's configurations that a harvest sends secret headers to."""
    domain = registry.get(database, name)
    for member in (member for member in definition.domains if member.name == name):
        configuration = domain.configuration(member.configuration)
        source = configuration.template or definition.template
        base = Store(database).named(source) if isinstance(source, str) else load.from_stored(source)
        template = load.changed(base, settings_of(definition.options) | settings_of(member.options))
        if secret_headers.follow_the_seeds(template):
            yield template, [url for url, _ in domain.seeds(configuration)]


def seeds_of(database: Database, harvest: Harvest) -> Iterable[str]:
    yield from _seeds(database, firing.definition_of(harvest), harvests.seeds(database, harvest.id))


def _seeds(database: Database, definition: Definition, listed: Iterable[HarvestSeed]) -> Iterable[str]:
    """Yield the seeds that are crawled with the harvest's own template, and not with a domain's."""
    for target in targets.selected(database, definition, listed):
        if not target.configuration.template:
            yield from (url for url, _ in target.seeds)


def _width(template: Template) -> int:
    kind = template.scope.kind
    return WITH_SUBDOMAINS.index(kind) if kind in WITH_SUBDOMAINS else -1

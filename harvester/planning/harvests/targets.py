"""The domains that a run takes, each with what applies to it alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from harvester import urls
from harvester.errors import InputError
from harvester.planning.definition import Definition, Member
from harvester.planning.domains import domain_caps
from harvester.planning.domains.registry import Configuration, RegisteredDomain
from harvester.system.vault import Vault
from harvester.template.model import Caps, Login
from harvester.urls.domains import registered_domain
from harvester_db.core.database import Database
from harvester_db.crawl import continuation
from harvester_db.planning import registry, runs
from harvester_db.planning.harvests import HarvestSeed
from harvester_db.reporting import outcomes
from harvester_db.reporting.outcomes import Last

PAGE = 50_000

_FOR_SEEDS = Configuration()


class Target(NamedTuple):
    """A domain in a run, with its seeds and the settings that apply to it alone."""

    domain: str
    seeds: Sequence[tuple[str, bool]]
    configuration: Configuration = _FOR_SEEDS
    traps: Sequence[str] = ()
    logins: Sequence[Login] = ()
    member: Member | None = None
    last: Last | None = None  # This is the result of its latest harvest.
    continues: bool = False  # It goes on from where `last` stopped.
    caps: Caps | None = None  # These are for a seed's registered domain. A configuration has its own.


class TargetPage(NamedTuple):
    targets: list[Target]
    cursor: int | None  # The next page begins after this id in the registry. The last page has None.


def selected(database: Database, definition: Definition, seeds: Iterable[HarvestSeed]) -> list[Target]:
    by_domain = defaultdict[str, list[tuple[str, bool]]](list)
    for seed in seeds:
        by_domain[registered_domain(urls.split(seed.url).host)].append((seed.url, seed.scheme_guessed))
    names = [*by_domain, *(member.name for member in definition.domains)]
    known = {entry.name: RegisteredDomain.of(entry) for entry in registry.among(database, names)}
    last, vault = outcomes.latest(database, names), Vault(database.is_remote)
    targets = []
    for name, its_seeds in by_domain.items():
        target = Target(name, its_seeds, last=last.get(name))
        if domain := known.get(name):
            target = target._replace(traps=domain.details.traps, caps=domain_caps.of_domain(domain))
        targets.append(target)
    for member in definition.domains:
        target = _of(known[member.name], member.configuration, vault)
        targets.append(target._replace(member=member, last=last.get(member.name)))
    return targets


def of_snapshot(
    database: Database, continued_run: int | None, cursor: int, most: int = PAGE, until: int | None = None
) -> TargetPage:
    """Return a page of domains without aliases, up to the id `until`. A later step takes only the incomplete."""
    chain = runs.chain(database, continued_run)
    entries = registry.page(database, cursor, most, chain[-1].last_domain if chain else until)
    domains = [RegisteredDomain.of(entry) for entry in entries if not entry.alias_of]
    last = outcomes.latest(database, [domain.name for domain in domains], [run.id for run in chain])
    targets, vault = [], Vault(database.is_remote)
    complete_jobs = {found.job_id for found in last.values() if found.is_complete} if chain else set()
    interrupted = {queue for job_id in complete_jobs for queue in continuation.interrupted_queues(database, job_id)}
    for domain in domains:
        found = last.get(domain.name)
        if not chain or not found or found.gave_nothing:
            targets.append(_of(domain, "", vault, found))
        elif not found.is_complete or found.queue_id in interrupted:
            targets.append(_of(domain, "", vault, found, continues=True))
    return TargetPage(targets, entries[-1].id if len(entries) == most else None)


def caps_of(targets: Iterable[Target]) -> dict[str, Caps]:
    return {target.domain: target.caps for target in targets if target.caps}


def _of(domain: RegisteredDomain, name: str, vault: Vault, last: Last | None = None, continues: bool = False) -> Target:
    configuration = domain.configuration(name)
    try:
        logins = domain.logins(name, vault) if configuration.logins else ()
    except InputError as error:
        raise InputError(f"the login for {domain.name}: {error}") from None
    return Target(
        domain.name, domain.seeds(configuration), configuration, domain.details.traps, logins, None, last, continues
    )

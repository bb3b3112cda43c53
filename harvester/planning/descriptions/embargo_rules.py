"""Keeps the access rules in step with the embargoes that descriptions state. A removed seed's rules are left alone."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import NamedTuple

from harvester.access import rules as access
from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.description import versions
from harvester_db.description.versions import WHOLE, Owner
from harvester_db.model import embargoes
from harvester_db.model.access import Rule, RuleKind


class Changed(NamedTuple):
    made: list[Rule]
    lifted: list[Rule]


def of_harvest(database: Database, harvest_id: int, changed: Collection[str], author: str) -> Changed:
    """Make and lift the rules for these URLs of a harvest, whose descriptions have just changed."""
    # Two seeds that differ only in a last slash share an address, which must keep the embargoes of both.
    related = {spelling for url in changed for spelling in (url, f"{url}/", url.removesuffix("/"))}
    addresses = {embargoes.reach_of(url)[0] for url in changed}
    wanted = [
        rule
        for url, history in versions.of(database, Owner(harvest_id), related).items()
        for rule in embargoes.rules_for(url, history[-1].columns, author, harvest_id)
        if rule.address in addresses
    ]
    standing = [rule for rule in _embargoes(database, harvest_id) if not rule.job_id and rule.address in addresses]
    return _reconciled(database, standing, wanted)


def of_job(database: Database, job_id: int, changed: Collection[str], author: str) -> Changed:
    """Make and lift the rules for seeds that were given straight to a job."""
    job, wanted, addresses = versions.lineage(database, job_id), [], set()
    for url, history in versions.of(database, Owner(job_id=job.job_id)).items():
        if url == WHOLE:
            continue
        for rule in embargoes.rules_for(url, history[-1].columns, author, job.harvest_id):
            wanted.append(rule._replace(job_id=job.job_id))
        if url in changed:
            addresses.add(embargoes.reach_of(url)[0])
    standing = [rule for rule in _embargoes(database, job.harvest_id) if rule.job_id == job.job_id]
    standing = [rule for rule in standing if rule.address in addresses]
    return _reconciled(database, standing, [rule for rule in wanted if rule.address in addresses])


def lift_all(database: Database, harvest_id: int) -> Changed:
    """Lift the embargoes of a harvest that is gone and has captured nothing, since another may get its id."""
    return _reconciled(database, _embargoes(database, harvest_id), [])


def _embargoes(database: Database, harvest_id: int | None) -> list[Rule]:
    found = rules.in_force(database, harvest_id=harvest_id)
    return [rule for rule in found if rule.kind == RuleKind.EMBARGO and rule.harvest_id == harvest_id]


def _reconciled(database: Database, standing: list[Rule], wanted: list[Rule]) -> Changed:
    def effect(rule: Rule) -> tuple[object, ...]:
        return rule.address, rule.match, rule.seconds, rule.expires_at

    now, present = time.time(), set(map(effect, standing))
    by_effect = {effect(rule): rule for rule in wanted if rule.expires_at is None or rule.expires_at > now}
    lifted = [rule for rule in standing if effect(rule) not in by_effect]
    rules.lift(database, [rule.id for rule in lifted])
    return Changed(access.add(database, [rule for key, rule in by_effect.items() if key not in present]), lifted)

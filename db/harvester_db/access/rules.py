"""The rows of access rules, and what is needed to apply them. `harvester.access.rules` makes and lifts them."""

from __future__ import annotations

from collections.abc import Sequence, Set

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import access_rules, captures, imported, seeds, verdicts
from harvester_db.model.access import Rule, RuleKind
from harvester_db.postcrawl import reviews
from harvester_db.postcrawl.reviews import VerdictKind

_RULES = bulk.select(access_rules, Rule._fields).order_by(access_rules.c.id)
_REDIRECT = 2  # This is its place in a seed's kept result.
_UNLIFTED = access_rules.c.lifted_at.is_(None)


def add(database: Database, rules: Sequence[tuple[Rule, str]]) -> list[Rule]:
    """Store rules, each with its host as an index key spells it. Return them with their ids and time."""
    if not rules:
        return []
    with database.write() as connection:
        now = connection.scalar(sa.select(database.now))
        rows = [{**rule._asdict(), "host": host, "made_at": now} for rule, host in rules]
        for row in rows:
            del row["id"]
        stored = access_rules.insert().returning(*(access_rules.c[name] for name in Rule._fields))
        return sorted(map(Rule._make, connection.execute(stored, rows)), key=lambda rule: rule.id)


def lift(database: Database, rule_ids: Sequence[int]) -> int:
    """Return how many of these rules were not lifted yet."""
    lifting = access_rules.update().where(_UNLIFTED).values(lifted_at=database.now)
    return sum(database.write_one(lifting.where(access_rules.c.id.in_(some))) for some in bulk.chunks(rule_ids))


def get(database: Database, rule_id: int) -> Rule | None:
    return database.first(Rule, _RULES.where(access_rules.c.id == rule_id))


def in_force(database: Database, hosts: Sequence[str] | None = None, harvest_id: int | None = None) -> list[Rule]:
    """Return the rules that are neither lifted nor expired: all, or those of some hosts or of one harvest."""
    c = access_rules.c
    query = _RULES.where(_in_force(database))
    query = query if hosts is None else query.where(c.host.in_(hosts))
    query = query if harvest_id is None else query.where(c.harvest_id == harvest_id)
    return database.all(Rule, query)


def every(database: Database) -> list[Rule]:
    """Return all rules, even those that are lifted or have expired."""
    return database.all(Rule, _RULES)


def newest_id(database: Database) -> int:
    """Return 0 if no rule was ever made."""
    return database.scalar(sa.select(sa.func.max(access_rules.c.id))) or 0


def has_any(database: Database) -> bool:
    """Tell whether any rule is in force."""
    return bool(database.scalar(sa.select(sa.exists().where(_in_force(database)))))


def has_seed_embargoes(database: Database, harvest_id: int | None, job_id: int) -> bool:
    c = access_rules.c
    is_its = c.harvest_id == harvest_id if harvest_id else c.harvest_id.is_(None) & (c.job_id == job_id)
    embargo = sa.exists().where(is_its, c.kind == RuleKind.EMBARGO, c.address != "")
    return bool(database.scalar(sa.select(embargo.where(_in_force(database)))))


def times_in_dedup_index(database: Database, url_hash: int, digest: str) -> list[float]:
    """Return when other archives captured this payload at this URL."""
    i = imported.c
    is_it = (i.url_hash == url_hash) & (sa.func.coalesce(i.stated_digest, i.digest) == digest)
    return database.scalars(sa.select(i.fetched_at).where(is_it))


def jobs_with_rejections(database: Database) -> list[int]:
    """Return the jobs in which a seed was ever rejected."""
    return database.scalars(sa.select(verdicts.c.job_id).where(verdicts.c.verdict == VerdictKind.REJECT).distinct())


def rejected_seeds(database: Database, job_id: int) -> set[str]:
    """Return the URLs of the seeds whose rejection holds."""
    rejected = [
        seed for seed, given in reviews.verdicts_of(database, job_id).items() if given.verdict == VerdictKind.REJECT
    ]
    return {row.url for row in database.rows_among(sa.select(seeds.c.url), seeds.c.id, rejected)}


def seeds_of_shared_sites(database: Database, job_id: int, rejected: Set[str]) -> set[str]:
    """Return the rejected seeds that redirect to where another seed does, which is not rejected."""
    s, parent, c = seeds.c, seeds.alias("parent").c, captures.c
    led_to = sa.select(s.url, parent.url).where(s.job_id == job_id, s.parent_id == parent.id)
    by_target = {target: seed for target, seed in database.rows(led_to) if seed in rejected}
    if not by_target:
        return set()
    of_seeds = sa.select(s.url, c.redirect).where(c.job_id == job_id, c.hops == "", c.seed_id == s.id)
    redirects = [*database.rows(of_seeds.where(c.redirect.is_not(None)))]
    pruned = database.rows(sa.select(s.url, s.result).where(s.job_id == job_id, s.result.is_not(None)))
    redirects += [(url, result[_REDIRECT]) for url, result in pruned]
    return {by_target[target] for seed, target in redirects if target in by_target and seed not in rejected}


def seed_addresses(database: Database, job_id: int, containing: str = "") -> list[tuple[str, str]]:
    """Return the URLs of a job's seeds and of where they redirect to, each with that of the operator's seed."""
    s, parent = seeds.c, seeds.alias("parent")
    query = sa.select(s.url, sa.func.coalesce(parent.c.url, s.url))
    query = query.outerjoin_from(seeds, parent, parent.c.id == s.parent_id)
    rows = database.rows(query.where(s.job_id == job_id, s.url.contains(containing, autoescape=True)))
    return [(address, seed) for address, seed in rows]


def seed_url(database: Database, seed_id: int) -> str | None:
    """Return the URL of the operator's seed that this one is, or that led to it by a redirect."""
    origin = sa.select(sa.func.coalesce(seeds.c.parent_id, seeds.c.id)).where(seeds.c.id == seed_id)
    return database.scalar(sa.select(seeds.c.url).where(seeds.c.id == origin.correlate(None).scalar_subquery()))


def _in_force(database: Database) -> sa.ColumnElement[bool]:
    expires_at = access_rules.c.expires_at
    return _UNLIFTED & (expires_at.is_(None) | (expires_at > database.now))

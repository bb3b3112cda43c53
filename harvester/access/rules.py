"""Making access rules. Each takes effect at once, since `gate.Gate` reads them for every request.

A withdrawal has an address. An embargo has a harvest, and for one seed also that seed's address; it then hides both
what the address covers and whatever was found from the seed. `harvester_db.access.rules` lists and lifts them.
"""

from __future__ import annotations

from collections.abc import Sequence

from typing_extensions import TypedDict

from harvester.formatting import iso_time, optional_time
from harvester.policy.access.targets import Target
from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.model.access import Match, Rule


class RuleData(TypedDict):
    """It hides captures from `since` and before `until`, till it `expires` or each capture is `seconds` old."""

    id: int
    kind: str
    address: str
    match: str
    job: int | None
    since: str | None
    until: str | None
    seconds: float | None
    expires: str | None
    reason: str
    by: str
    made: str
    lifted: str | None


def as_data(rule: Rule) -> RuleData:
    return {
        "id": rule.id,
        "kind": rule.kind,
        "address": rule.address,
        "match": rule.match,
        "job": rule.job_id,
        "since": None if rule.since is None else iso_time(rule.since),
        "until": None if rule.until is None else iso_time(rule.until),
        "seconds": rule.seconds,
        "expires": optional_time(rule.expires_at),
        "reason": rule.reason,
        "by": rule.made_by,
        "made": iso_time(rule.made_at),
        "lifted": optional_time(rule.lifted_at),
    }


def add(database: Database, new: Sequence[Rule]) -> list[Rule]:
    """Store rules whose addresses are those of `Target.read`, or empty. The caller writes the audit entry."""
    return rules.add(database, [(rule, target.host if (target := target_of(rule)) else "") for rule in new])


def target_of(rule: Rule) -> Target | None:
    """Return None for a rule on a whole harvest."""
    return Target(rule.address, Match(rule.match)) if rule.address else None

"""Making access rules. Each takes effect at once, since `gate.Gate` reads them for every request.

A withdrawal has an address. An embargo has a harvest, and for one seed also that seed's address; it then hides both
what the address covers and whatever was found from the seed. `harvester_db.access.rules` lists and lifts them.
"""

from __future__ import annotations

from collections.abc import Sequence

from harvester.policy.access.targets import Target
from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.model.access import Match, Rule


def add(database: Database, new: Sequence[Rule]) -> list[Rule]:
    """Store rules whose addresses are those of `Target.read`, or empty. The caller writes the audit entry."""
    return rules.add(database, [(rule, target.host if (target := target_of(rule)) else "") for rule in new])


def target_of(rule: Rule) -> Target | None:
    """Return None for a rule on a whole harvest."""
    return Target(rule.address, Match(rule.match)) if rule.address else None

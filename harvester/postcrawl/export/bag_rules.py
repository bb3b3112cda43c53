"""The access rules that go with a bag, so that whoever restores it knows what must not be shown."""

from __future__ import annotations

from pathlib import Path

from harvester.access import rules as access_rules
from harvester.policy.access import targets
from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.model import Job
from harvester_db.planning import runs


def of_bag(database: Database, job: Job, index: Path) -> list[access_rules.RuleData]:
    """Return the rules in force for the job, for its harvest, and for the hosts in a CDXJ index."""
    harvest_id = runs.get(database, job.run_id).harvest_id if job.run_id else None
    with index.open(encoding="ascii") as lines:
        hosts = {targets.host_of(line) for line in lines}
    reached = {parent for host in hosts for parent in targets.host_and_parents(host)}
    found = []
    for rule in rules.in_force(database):
        target = access_rules.target_of(rule)
        is_on_site = not rule.harvest_id and (not target or target.host in reached)
        is_of_harvest = harvest_id and rule.harvest_id == harvest_id
        if rule.job_id == job.id if rule.job_id else is_on_site or is_of_harvest:
            found.append(access_rules.as_data(rule))
    return found

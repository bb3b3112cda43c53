"""What follows from a change to a description. Other services call these within the transaction of their change."""

from collections.abc import Collection, Mapping

from harvester.formatting import counted
from harvester.planning.descriptions import embargo_rules, history
from harvester.planning.descriptions.history import Columns
from harvester.services.caller import Caller
from harvester.services.revisions import listed
from harvester_db.description.versions import Event
from harvester_db.planning import harvests


def harvest_loaded(caller: Caller, harvest_id: int, urls: Collection[str] | None = None) -> None:
    """Note what a file or a sheet has changed in a harvest, or in these of its seeds."""
    _of_harvest(caller, harvest_id, Event.LOADED, urls)


def harvest_edited(caller: Caller, harvest_id: int, urls: Collection[str]) -> None:
    """Note what somebody has changed in a harvest's own description, or in these of its seeds."""
    _of_harvest(caller, harvest_id, Event.EDITED, urls)


def job_loaded(caller: Caller, job: int, by_url: Mapping[str, Columns]) -> None:
    """Keep the columns of seeds that were given straight to a job."""
    if changed := history.of_job(caller.database, job, by_url, Event.LOADED, caller.name):
        _audit(caller, embargo_rules.of_job(caller.database, job, changed, caller.name), f"job {job}")


def harvest_dropped(caller: Caller, harvest: harvests.Harvest) -> None:
    """Note that a harvest has been deleted whole, as one without runs is."""
    _audit(caller, embargo_rules.lift_all(caller.database, harvest.id), f"the harvest {harvest.name}")


def _of_harvest(caller: Caller, harvest_id: int, event: Event, urls: Collection[str] | None) -> None:
    if changed := history.of_harvest(caller.database, harvest_id, event, caller.name, urls):
        name = harvests.get(caller.database, harvest_id).name
        place = f"the harvest {name}" if name else f"submission {harvest_id}"
        _audit(caller, embargo_rules.of_harvest(caller.database, harvest_id, changed, caller.name), place)


def _audit(caller: Caller, changed: embargo_rules.Changed, place: str) -> None:
    for verb, rules in (("lifted", changed.lifted), ("made", changed.made)):
        if rules:
            reasons = listed([f"rule {rule.id}, {rule.reason}" for rule in rules], longest=170)
            caller.did(f"{verb} {counted(len(rules), 'access rule')} for {place} {reasons}")

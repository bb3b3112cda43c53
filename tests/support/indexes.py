"""Reading the archive's index from tests."""

from harvester.access import rules
from harvester.access.gate import Audience
from harvester.policy.access.targets import Target
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester_db.model.access import Match, Rule


def view_of(place, **audience):
    assert not filling.catch_up(place.database, place.workspace.storage)
    return ArchiveView(place.database, place.workspace.storage, Audience(**audience))


def shown(place, **audience):
    """Each capture that may be shown, other than robots.txt, as its job and its URL without the scheme."""
    view = view_of(place, **audience)
    found = (entry for entry in view.captures(Selection()) if not entry.url.endswith("/robots.txt"))
    return {f"{view.file_of(entry).job_id} {entry.url.partition('://')[2]}" for entry in found}


def add_rule(database, address, match="prefix", kind="withdrawal", **conditions):
    address = address and Target.read(address, Match(match)).address
    return rules.add(database, [Rule(kind, address, match, "asked for", "us", **conditions)])[0]

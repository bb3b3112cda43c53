"""What was done to a site, and slowing or blocking it."""

from pydantic import Field
from typing_extensions import TypedDict

from harvester.planning.jobs import restraints
from harvester.reports import complaints
from harvester.reports.complaints import SiteReport, SiteRestraint
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Name, Page, Paging, Request, Text
from harvester.services.revisions import State, Subject, auditor


class Block(Request):
    reason: str
    expires: str | None = Field(None, description="A duration such as 30d, or a date")


class Slowing(Block):
    delay: str | float = "10s"


class Release(Request):
    reason: str = ""


class ReleasedSite(TypedDict):
    site: str
    urls: dict[int, int]
    unpaused: list[int]
    still: list[SiteRestraint]


def get_domain_report(caller: Caller, name: Name, since: Text = "", until: Text = "") -> SiteReport:
    """Report all that was done to a domain or host in a period, across jobs; by default in the last 30 days."""
    return complaints.of_site(caller.database, caller.storage_if_known(), name, since, until, caller.zone)


def slow_domain(caller: Caller, name: Name, given: Slowing) -> SiteRestraint:
    """Slow a domain, a host or an address in all jobs, now and later."""
    did = auditor(caller, _subject(caller, name))
    made = restraints.impose(caller.database, name, given.delay, given.reason, given.expires, caller.name, caller.zone)
    did(f"slowed {made.name}: {made.reason}")
    return complaints.restraint(made)


def block_domain(caller: Caller, name: Name, given: Block) -> SiteRestraint:
    did = auditor(caller, _subject(caller, name))
    made = restraints.impose(caller.database, name, None, given.reason, given.expires, caller.name, caller.zone)
    did(f"blocked {made.name}: {made.reason}")
    return complaints.restraint(made)


def release_domain(caller: Caller, name: Name, given: Release | None = None) -> ReleasedSite:
    """End a slowing, a block, or a pause after challenge pages."""
    did = auditor(caller, _subject(caller, name))
    done = restraints.release(caller.database, name, given.reason if given else "", caller.name)
    did(f"released {done.name}")
    still = [*map(complaints.restraint, done.still)]
    return {"site": done.name, "urls": done.urls, "unpaused": done.unpaused, "still": still}


def standing_on(caller: Caller, name: str) -> list[SiteRestraint]:
    """Return the restraint on this very name, if there is one: a release ends it, and another replaces it."""
    site = restraints.site_name(name)
    return [restraint for restraint in complaints.restraints_of(caller.database, False) if restraint["site"] == site]


def _subject(caller: Caller, name: str) -> Subject:
    return Subject(name, lambda: State([*map(complaints.in_words, standing_on(caller, name))]))


def list_restraints(caller: Caller, ended: bool = False, paging: Paging = EVERYTHING) -> Page[SiteRestraint]:
    """List the sites that are slowed or blocked, the newest first; with `ended`, also those that were."""
    return paging.by_position(complaints.restraints_of(caller.database, ended))

"""What was done to a site, and slowing or blocking it."""

from collections.abc import Callable

from pydantic import Field
from typing_extensions import TypedDict

from harvester.formatting import readable_time
from harvester.planning.jobs import restraints
from harvester.reports import complaints
from harvester.reports.complaints import SiteReport, SiteRestraint
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Name, Page, Paging, Request, Text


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
    return restrain(caller, name, given, given.delay)


def block_domain(caller: Caller, name: Name, given: Block) -> SiteRestraint:
    return restrain(caller, name, given, None)


def restrain(
    caller: Caller, name: str, given: Block, delay: object, confirm: Callable[[], None] = lambda: None
) -> SiteRestraint:
    """Slow a site to `delay`, or block it if that is None."""
    before = "".join(f"; before, it was {_verb(old)}{_terms(old)}" for old in standing_on(caller, name))
    made = complaints.restraint(
        restraints.impose(caller.database, name, delay, given.reason, given.expires, caller.name, caller.zone, confirm)
    )
    caller.did(f"{_verb(made)} {made['site']}{_terms(made)}{before}")
    return made


def release_domain(caller: Caller, name: Name, given: Release | None = None) -> ReleasedSite:
    """End a slowing, a block, or a pause after challenge pages."""
    before = "".join(f", which was {_verb(old)}{_terms(old)}" for old in standing_on(caller, name))
    done = restraints.release(caller.database, name, given.reason if given else "", caller.name)
    caller.did(f"released {done.name}{before}")
    still = [*map(complaints.restraint, done.still)]
    return {"site": done.name, "urls": done.urls, "unpaused": done.unpaused, "still": still}


def standing_on(caller: Caller, name: str) -> list[SiteRestraint]:
    """Return the restraint on this very name, if there is one: a release ends it, and another replaces it."""
    site = restraints.site_name(name)
    return [restraint for restraint in complaints.restraints_of(caller.database, False) if restraint["site"] == site]


def can_be_released(caller: Caller, name: str) -> bool:
    return bool(standing_on(caller, name) or restraints.paused_queues(caller.database, restraints.site_name(name)))


def _verb(restraint: SiteRestraint) -> str:
    return "slowed" if restraint["delay"] else "blocked"


def _terms(restraint: SiteRestraint) -> str:
    pace = f" to one request every {readable_time(restraint['delay'])}" if restraint["delay"] else ""
    until = f" until {restraint['expires']}" if restraint["expires"] else ""
    return f"{pace}{until} ({restraint['reason']})"


def list_restraints(caller: Caller, ended: bool = False, paging: Paging = EVERYTHING) -> Page[SiteRestraint]:
    """List the sites that are slowed or blocked, the newest first; with `ended`, also those that were."""
    return paging.by_position(complaints.restraints_of(caller.database, ended))

"""What the services that read the archive share: who may see what, and which captures are meant."""

import calendar
import re
from datetime import date
from typing import Literal

from harvester.access.gate import Audience
from harvester.errors import InputError
from harvester.formatting import one_line, read_moment
from harvester.planning.harvests import store
from harvester.policy.access.targets import Target
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.services.caller import Caller
from harvester.services.common import Id, Text
from harvester_db.model.access import Match
from harvester_db.planning import jobs

Reach = Literal["url", "prefix", "domain"]

_WAIT_ON_WEB = 5.0  # After an upgrade, the scheduler may take hours over a large archive. A page does not wait for it.


def audience_of(caller: Caller) -> Audience:
    """An account is given the whole archive, and a visitor the harvests that are open to their address."""
    return caller.visiting or Audience()


def view_for(caller: Caller, audience: Audience | None = None) -> ArchiveView:
    """Bring the index up to date, and open the archive as this caller may see it."""
    storage, audience = caller.storage(), audience or audience_of(caller)
    within = _WAIT_ON_WEB if caller.is_on_web else None
    for name, cause in filling.catch_up(caller.database, storage, audience.job_id, within).items():
        caller.warn(f"the captures in {name} may be left out: {cause}")
    return ArchiveView(caller.database, storage, audience)


def screen_for(caller: Caller) -> Screen | None:
    """Return what decides which whole files this caller may have, or None for an admin, who may have all."""
    return None if caller.may("admin") else Screen(caller.database, caller.storage(), audience_of(caller))


def selection_of(
    caller: Caller,
    url: Text = "",
    match: Reach = "url",
    harvest: Text = "",
    job: Id | None = None,
    since: Text = "",
    until: Text = "",
) -> Selection:
    """Read the conditions that every look-up, search and export of the archive shares."""
    first, last = _moment(caller, "since", since), _moment(caller, "until", until)
    if first is not None and last is not None and first >= last:
        raise InputError(f"since ({since}) is not before until ({until})")
    return Selection(
        target=_target(url, Match(match)) if url.strip() else None,
        harvest_id=store.named(caller.database, harvest, or_deleted=True).id if harvest else None,
        job_id=job and jobs.get(caller.database, job).main_id,
        since=first,
        until=last,
    )


def _target(url: str, match: Match) -> Target:
    return Target.read(url, Match.PREFIX if match == Match.URL and url.strip().endswith("*") else match)


def _moment(caller: Caller, name: str, typed: str) -> float | None:
    text = typed.strip()
    if not text:
        return None
    try:
        return read_moment(_as_day(text, name == "until"), caller.zone, is_end=name == "until")
    except (ValueError, OverflowError):
        example = "2027, 2027-01, 2027-01-31 or 2027-01-31T12:00"
        raise InputError(f"{name}: {one_line(typed, 40)!r} is not a date such as {example}") from None


def _as_day(text: str, is_end: bool) -> str:
    """Turn a year or a month into its first or its last day."""
    if not (found := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text)):
        return text
    year, month = int(found[1]), int(found[2] or (12 if is_end else 1))
    return date(year, month, calendar.monthrange(year, month)[1] if is_end else 1).isoformat()

"""Slowing, blocking and releasing a site, in every job at once."""

from __future__ import annotations

import ipaddress
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import UTC, tzinfo
from typing import NamedTuple

from harvester import urls
from harvester.errors import InputError, Problem
from harvester.formatting import iso_time, one_line, read_moment, readable_time
from harvester.policy.politeness.restraints import Restraints
from harvester.template.units import duration
from harvester.urls.domains import host_and_parents, is_public_suffix
from harvester_db.core.database import Database
from harvester_db.crawl import leases, set_aside
from harvester_db.model import Restraint
from harvester_db.planning import restraints, steering

MAX_DELAY = 600.0
MAX_NOTE = 2000

_CENTURY = 100 * 365 * 86400


class Released(NamedTuple):
    """Says what releasing a site did."""

    name: str
    urls: dict[int, int]  # These are the counts of URLs that were queued again, by job.
    unpaused: list[int]  # In these jobs, challenge pages had paused the site.
    still: list[Restraint]  # These restraints, on a parent domain, still apply.


def site_name(text: str) -> str:
    """Return the domain, host or IP address that the text names, which may be a URL."""
    given = text.strip()
    try:
        address = ipaddress.ip_address(given.strip("[]"))
        return f"[{address}]" if address.version == 6 else str(address)
    except ValueError:
        href = urls.resolve(given if "://" in given else f"http://{given.removeprefix('*.').lstrip('.')}")
    host = urls.split(href).host.removesuffix(".") if href and href.startswith(urls.HARVESTED_SCHEMES) else ""
    if not 0 < len(host) < 254 or any(sign in host for sign in "*,;"):
        raise InputError(f"{one_line(text, 100)!r} is not a domain, a host or an address")
    return host


def note_of(text: str, what: str) -> str:
    if len(text) > MAX_NOTE:
        raise InputError(f"{what}: can have at most {MAX_NOTE:,} characters")
    return one_line(" ".join(text.split()))


def impose(
    database: Database,
    site: str,
    delay: object,
    reason: str,
    until: str | None,
    by: str,
    zone: tzinfo = UTC,
    confirm: Callable[[], None] = lambda: None,
) -> Restraint:
    """Slow a site to `delay`, or block it if that is None. `until` is a duration or a date.

    `confirm` is called once nothing else can refuse the restraint, and undoes it by raising.
    """
    name, seconds = site_name(site), None if delay is None else _delay(delay)
    if is_public_suffix(name) and name != "localhost":
        raise InputError(f"{name} is a suffix that many sites share; name one of them")
    if not (reason := note_of(reason, "reason")):
        raise InputError("reason: say why, for whoever finds this later")
    expires_at = expiry(until, zone) if until else None
    try:
        with database.editing():
            made = restraints.add(database, name, seconds, reason, by, expires_at)
            confirm()
    except restraints.BlockStands as refusal:
        block = refusal.block
        lasting = f" until {iso_time(block.expires_at)}" if block.expires_at else ""
        raise InputError(
            f"{name} is blocked{lasting} ({block.made_by}: {block.reason}), and this would end the block early; "
            "release it first"
        ) from None
    _tell_shifts(database, None)
    lift_ended(database)
    return made


def release(database: Database, site: str, reason: str, by: str) -> Released:
    name, why = site_name(site), note_of(reason, "reason")
    # The URLs are counted first: once the block has ended, a scheduler may be quicker to bring them back.
    kept_out = _kept_out(database, name)
    has_ended = restraints.end(database, name, f"released by {by}: {why}" if why else f"released by {by}")
    paused = paused_queues(database, name)
    for job_id, queue_id in paused:
        restraints.unpause(database, job_id, queue_id)
    back = dict(kept_out | _lift_ended(database, None)[name])
    still = list(Restraints(restraints.standing(database)).on(name, None, time.time()))
    if not (has_ended or paused or back):
        above = f", but {still[0].name} is" if still else ""
        raise InputError(f"{name} is not slowed, blocked or paused{above}", None if still else Problem.NOT_RESTRAINED)
    return Released(name, back, sorted({job_id for job_id, _ in paused}), still)


def paused_queues(database: Database, name: str) -> list[tuple[int, int]]:
    """Return the job and the id of each of a site's queues that challenge pages have paused."""
    challenged = restraints.challenged(database)
    return [(job_id, queue_id) for job_id, queue_id, queue in challenged if name in host_and_parents(queue)]


def lift_ended(database: Database, lock_timeout: float | None = None) -> int:
    """Queue again what released and expired blocks had kept out. It can be cut short and run again."""
    return sum(counts.total() for counts in _lift_ended(database, lock_timeout).values())


def _kept_out(database: Database, name: str) -> Counter[int]:
    """Count the URLs that blocks of a site have set aside, by job."""
    found = Counter[int]()
    for block in restraints.standing(database):
        for job_id in steering.jobs_with_removed(database) if block.name == name and block.delay is None else ():
            found[job_id] += steering.count_removed(database, job_id, set_aside.blocked_by(block.id))
    return found


def _lift_ended(database: Database, lock_timeout: float | None) -> defaultdict[str, Counter[int]]:
    """Count the URLs that were queued again, by site and job."""
    back = defaultdict[str, Counter[int]](Counter)
    for block in restraints.to_lift(database):
        # The shifts are told first, so that no later commit sets a URL aside because of this block.
        _tell_shifts(database, lock_timeout)
        for job_id in steering.jobs_with_removed(database) if block.delay is None else ():
            back[block.name][job_id] += steering.bring_back(
                database, job_id, set_aside.blocked_by(block.id), lock_timeout
            )
        restraints.mark_lifted(database, block.id)
    return back


def _tell_shifts(database: Database, lock_timeout: float | None) -> None:
    """Make the running shifts read the restraints again. A shift that takes its lease later reads them anyway."""
    for job_id in leases.held(database):
        restraints.tell(database, job_id, lock_timeout)


def _delay(given: object) -> float:
    try:
        seconds = duration(given)
    except ValueError as error:
        raise InputError(f"delay: {error}") from None
    if not 0 < seconds <= MAX_DELAY:
        raise InputError(f"delay: must be above 0 and at most {readable_time(MAX_DELAY)}; for more, block the site")
    return seconds


def expiry(text: str, zone: tzinfo) -> float:
    """Read a duration from now, or a date, which includes its whole day."""
    now, given = time.time(), text.strip()
    try:
        until = read_moment(given, zone, is_end=True) if given[4:5] == "-" else now + duration(given)
    except (ValueError, OverflowError):
        raise InputError(f"expires: must be a duration such as 30d or a date, not {one_line(text, 100)!r}") from None
    if not now < until < now + _CENTURY:
        raise InputError("expires: must be in the next hundred years")
    return until

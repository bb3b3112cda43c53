"""A job's queues, removals, and learned traps."""

from __future__ import annotations

import dataclasses

from fastapi import HTTPException
from pydantic import Field

from harvester.errors import InputError
from harvester.planning import seeds, steering, uploads
from harvester.reports import frontier, live
from harvester.web.access import Routes, Who
from harvester.web.api.common import LIMIT, After, Data, File, Given, Limit, Number, Page, Text, looking_up, sliced
from harvester.wording import counted, iso_time
from harvester_db import lessons
from harvester_db import steering as rows

routes = Routes("frontier")

_COUNTED = 3000


class Removal(Given):
    pattern: str = Field(description="A regular expression for the whole URL")
    job: int | None = Field(None, ge=1, le=2**62)
    domain: str | None = None
    everywhere: bool = False
    apply: bool = Field(False, description="Without it, this only shows what would be removed")


class Confirmation(Given):
    keep: bool = Field(False, description="Add its rule to the domain's traps, for later jobs")


@routes("GET /jobs/{job}/frontier", "viewer")
def get_frontier(who: Who, job: Number, domain: Text = "", limit: Limit = 20) -> Data:
    """The longest queues, each with its delay and what it waits for; and the shapes among their first 3,000 URLs."""
    data = frontier.overview(who.database, job, _host(domain), limit, _COUNTED)
    delays = live.delays(who.database, job, [one["domain"] for one in data["domains"]])
    return data | {"domains": [one | {"delay": delays[one["domain"]]} for one in data["domains"]]}


@routes("POST /jobs/{job}/seeds", "curator")
def add_job_seeds(who: Who, job: Number, file: File, column: Text = "") -> Data:
    """From a list, a CSV file or a workbook."""
    given = seeds.from_bytes(file, "that was sent", column)
    if given.prefixes or not given.seeds:
        cause = f": {given.bad_rows[0]}" if given.bad_rows else ""
        raise InputError("a job that has begun takes no prefixes" if given.prefixes else f"there are no seeds{cause}")
    uploads.check_job_seeds(who.database, job, (seed.url for seed in given.seeds))
    added = steering.add_seeds(who.database, job, given.seeds)
    who.did(f"added {counted(added, 'seed')} to job {job}")
    return {"added": added, "known": len(given.seeds) - added, "bad_rows": [*map(str, given.bad_rows)]}


@routes("GET /removals", "viewer")
def list_removals(who: Who, after: After = "", limit: Limit = LIMIT) -> Page:
    """Those that stand, the latest first."""
    standing = [one for one in reversed(rows.all_removals(who.database)) if one.undone_at is None]
    return sliced(
        standing,
        after,
        limit,
        lambda one: {
            "removal": one.id,
            "job": one.job_id,
            "domain": one.domain,
            "pattern": one.pattern,
            "made": iso_time(one.made_at),
        },
    )


@routes("POST /removals", "curator")
def remove(who: Who, given: Removal) -> Data:
    """Take URLs out of the frontier and keep them out. Without a job it holds for later jobs too."""
    target = steering.Target(given.job, _host(given.domain))
    if given.everywhere == bool(target.job_id or target.domain):
        raise InputError("say where to remove it: from a job, a domain or both; or else everywhere")
    if not given.apply:
        return {"removal": None} | dataclasses.asdict(steering.preview(who.database, given.pattern, target))
    removal, found = steering.remove(who.database, given.pattern, target)
    who.did(f"made removal {removal.id}: {steering.described(removal)}")
    return {"removal": removal.id} | dataclasses.asdict(found)


@routes("DELETE /removals/{removal}", "curator")
def undo(who: Who, removal: Number) -> Data:
    with looking_up():
        found, counts = steering.undo(who.database, removal)
    who.did(f"undid removal {removal}: {steering.described(found)}")
    return {"removal": removal, "urls": sum(counts.values()), "by_job": counts}


@routes("GET /jobs/{job}/findings", "viewer")
def list_findings(who: Who, job: Number, after: After = "", limit: Limit = LIMIT) -> Page:
    """The traps that it has learned, with the evidence."""
    return sliced(frontier.findings(who.database, job), after, limit)


@routes("POST /findings/{finding}/confirm", "curator")
def confirm(who: Who, finding: Number, given: Confirmation | None = None) -> Data:
    _finding(who, finding)
    found = steering.confirm(who.database, finding, bool(given and given.keep))
    who.did(f"confirmed the trap {found.finding.shape} in job {found.job_id}")
    return _finding(who, finding)


@routes("POST /findings/{finding}/release", "curator")
def release(who: Who, finding: Number) -> Data:
    _finding(who, finding)
    found, count = steering.release(who.database, finding)
    who.did(f"released the trap {found.finding.shape} in job {found.job_id}")
    return _finding(who, finding) | {"urls": count}


def _host(text: str | None) -> str | None:
    return steering.host_name(text.strip()) if text and text.strip() else None


def _finding(who: Who, finding: int) -> Data:
    if not (found := lessons.get(who.database, finding)):
        raise HTTPException(404, f"there is no finding {finding}")
    return frontier.finding(found)

"""A job's queues, removals, and learned traps."""

from dataclasses import dataclass

from pydantic import Field
from typing_extensions import TypedDict

from harvester.errors import InputError, Problem
from harvester.formatting import counted, iso_time
from harvester.planning import uploads
from harvester.planning.jobs import steering
from harvester.reports import frontier
from harvester.reports.frontier import TrapFinding
from harvester.seeds import SeedList
from harvester.services.caller import Caller
from harvester.services.common import EVERYTHING, Id, Limit, Page, Paging, Request, SeedsAdded, Text
from harvester.services.planning import describing
from harvester.services.revisions import State, Subject, audited
from harvester_db.crawl import trap_states
from harvester_db.model import FindingState
from harvester_db.model import Removal as RemovalRow
from harvester_db.planning import steering as rows


class Removal(Request):
    pattern: str = Field(description="A regular expression for the whole URL")
    job: Id | None = None
    domain: str | None = None
    everywhere: bool = False
    apply: bool = Field(False, description="Without it, this only shows what would be removed")


class Confirmation(Request):
    keep: bool = Field(False, description="Add its rule to the domain's traps, for later jobs")


class StandingRemoval(TypedDict):
    removal: int
    job: int | None
    domain: str | None
    pattern: str
    made: str
    description: str


class Frontier(frontier.Queues):
    findings: list[TrapFinding]
    removals: list[StandingRemoval]


class JobSeedsAdded(SeedsAdded):
    job: int


@dataclass
class RemovedUrls(steering.Matches):
    removal: int | None = None


class UndoneRemoval(TypedDict):
    removal: int
    description: str
    urls: int
    by_job: dict[int, int]


class ConfirmedFinding(TrapFinding):
    kept: str | None


class ReleasedFinding(TrapFinding):
    urls: int


def get_frontier(caller: Caller, job: Id, domain: Text = "", limit: Limit = 20, *, sample: int = 3000) -> Frontier:
    """Show the longest queues, what each waits for, and the shapes among their first 3,000 URLs."""
    host = steering.host_name(domain.strip()) if domain.strip() else None
    return {
        **frontier.overview(caller.database, job, host, limit, sample),
        "findings": frontier.findings(caller.database, job),
        "removals": [*map(_standing, rows.removals_for(caller.database, job))],
    }


def add_job_seeds(caller: Caller, job: Id, given: SeedList) -> JobSeedsAdded:
    """Give a job more seeds, from a list, a CSV file or a workbook."""
    if given.prefixes:
        raise InputError(f"{given.prefixes[0]}: a job that has begun takes no prefixes")
    if not given.seeds:
        raise InputError(f"there are no seeds: {given.bad_rows[0]}" if given.bad_rows else "there are no seeds")
    if caller.is_on_web:
        uploads.check_job_seeds(caller.database, job, (seed.url for seed in given.seeds))
    added = steering.add_seeds(caller.database, job, given.seeds)
    with caller.database.editing():
        describing.job_loaded(caller, job, given.metadata)
    caller.did(f"added {counted(added, 'seed')} to job {job}")
    return {"job": job, "added": added, "known": len(given.seeds) - added, "bad_rows": [*map(str, given.bad_rows)]}


def list_removals(caller: Caller, paging: Paging) -> Page[StandingRemoval]:
    """List the removals that stand, the latest first."""
    return paging.by_position(
        _standing(row) for row in reversed(rows.all_removals(caller.database)) if not row.undone_at
    )


def remove(caller: Caller, given: Removal) -> RemovedUrls:
    """Take URLs out of the frontier and keep them out. Without a job, this holds for later jobs too."""
    domain = (given.domain or "").strip()
    if given.domain is not None and not (domain or given.everywhere):  # Ignoring it would widen the removal.
        raise InputError("name the domain to remove it from; a blank is not a domain name")
    target = steering.RemovalTarget(given.job, steering.host_name(domain) if domain else None)
    is_narrowed = bool(target.job_id or target.domain)
    if given.everywhere and is_narrowed:
        raise InputError("a removal from everywhere can name no job or domain", Problem.REMOVAL_WITHOUT_TARGET)
    if given.apply and not (given.everywhere or is_narrowed):
        choice = "from a job, a domain or both; or else everywhere"
        raise InputError(f"say where to remove it: {choice}", Problem.REMOVAL_WITHOUT_TARGET)
    if not given.apply:
        return RemovedUrls(**vars(steering.preview(caller.database, given.pattern, target)))
    removal, found = steering.remove(caller.database, given.pattern, target)
    caller.did(f"removed the URLs that match {steering.described(removal)}")
    return RemovedUrls(**vars(found), removal=removal.id)


def undo(caller: Caller, removal: Id | None) -> UndoneRemoval:
    """Put back what a removal took out."""
    found, counts = steering.undo(caller.database, removal)
    description = steering.described(found)
    caller.did(f"undid the removal of {description}")
    return {"removal": found.id, "description": description, "urls": sum(counts.values()), "by_job": counts}


def list_findings(caller: Caller, job: Id, cleared: bool = False, paging: Paging = EVERYTHING) -> Page[TrapFinding]:
    """List the traps that a job has learned; with `cleared`, also the suspicions that new content has cleared."""
    return paging.by_position(frontier.findings(caller.database, job, cleared))


def decision_on(finding: TrapFinding) -> State:
    """Describe what operators have decided. The job moves a finding through its other states by itself."""
    is_decided = finding["state"] in (FindingState.CONFIRMED, FindingState.RELEASED)
    return State([f"decision: {finding['state'] if is_decided else 'none'}"])


def _finding_subject(caller: Caller, finding: int) -> Subject:
    def read() -> State | None:
        found = trap_states.get(caller.database, finding)
        return decision_on(frontier.finding(found)) if found else None

    return Subject("this finding", read)


def confirm(caller: Caller, finding: Id, given: Confirmation | None = None) -> ConfirmedFinding:
    keep = given is not None and given.keep
    with audited(caller, _finding_subject(caller, finding)) as did:
        found = steering.confirm(caller.database, finding, keep)
        did(f"confirmed the trap {found.finding.shape} in job {found.job_id}{' and in later jobs' if keep else ''}")
    return {**_as_now(caller, found), "kept": found.finding.rule if keep else None}


def kept_rule(caller: Caller, finding: int) -> str | None:
    return steering.kept_rule(caller.database, finding)


def release(caller: Caller, finding: Id) -> ReleasedFinding:
    """Declare that a finding is no trap. If its rule is among the domain's traps, it is taken out."""
    with audited(caller, _finding_subject(caller, finding)) as did:
        found, count = steering.release(caller.database, finding)
        did(f"released the trap {found.finding.shape} in job {found.job_id}")
    return {**_as_now(caller, found), "urls": count}


def _as_now(caller: Caller, found: trap_states.Listed) -> TrapFinding:
    return frontier.finding(trap_states.get(caller.database, found.id) or found)


def _standing(row: RemovalRow) -> StandingRemoval:
    return {
        "removal": row.id,
        "job": row.job_id,
        "domain": row.domain,
        "pattern": row.pattern,
        "made": iso_time(row.made_at),
        "description": steering.described(row),
    }

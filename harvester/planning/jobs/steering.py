"""Changing what a job will fetch, while it runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harvester import urls
from harvester.errors import InputError, NotFound, Problem
from harvester.formatting import one_line
from harvester.planning.domains import domain_edits
from harvester.planning.domains.registry import RegisteredDomain
from harvester.planning.jobs import lifecycle
from harvester.policy.limits import surplus
from harvester.policy.scope.removals import Removals
from harvester.seeds import Seed
from harvester.template import load
from harvester.urls.domains import registered_domain
from harvester.urls.patterns import Patterns
from harvester.urls.statuses import Status
from harvester_db import model
from harvester_db.core.database import Database
from harvester_db.crawl import set_aside, trap_states
from harvester_db.crawl import surplus as stored_surplus
from harvester_db.model import FindingState, Removal
from harvester_db.planning import jobs, registry, steering

MAX_PATTERN = 2000

_SAMPLES = 10


@dataclass(frozen=True)
class RemovalTarget:
    """Limits a removal to a job, a domain or both. With neither, it applies to every job."""

    job_id: int | None = None
    domain: str | None = None


@dataclass
class Matches:
    """Counts the queued URLs that a removal matches, with a few samples."""

    urls: int = 0
    of_queued: int = 0
    by_job: dict[int, int] = field(default_factory=dict)
    samples: list[str] = field(default_factory=list)

    def add(self, job_id: int, hrefs: Sequence[str], count: int) -> None:
        if count:
            self.urls += count
            self.by_job[job_id] = self.by_job.get(job_id, 0) + count
            self.samples += hrefs[: _SAMPLES - len(self.samples)]


def host_name(text: str) -> str:
    href = urls.resolve(text if "://" in text else f"http://{text}/")
    if not href or not href.startswith(urls.HARVESTED_SCHEMES) or "*" in text:
        raise InputError(f"{one_line(text, 100)!r} is not a domain name")
    if (url := urls.split(href)).target != "/":
        raise InputError(f"{one_line(text, 100)!r} is more than a domain name; its domain is {url.host}")
    return url.host


def preview(database: Database, pattern: str, target: RemovalTarget) -> Matches:
    found, removal = Matches(), _checked(database, pattern, target)
    for job_id in _jobs_of(database, removal):
        for size, matching in _matching(database, job_id, removal):
            found.of_queued += size
            found.add(job_id, [row.url for row in matching], len(matching))
        _add_surplus(found, database, job_id, removal)
    return found


def remove(database: Database, pattern: str, target: RemovalTarget) -> tuple[Removal, Matches]:
    """Take what matches out of the queues, and keep it out until this is undone."""
    wanted, found = _checked(database, pattern, target), Matches()
    for removal in steering.all_removals(database):
        is_same = removal.job_id == wanted.job_id and removal.domain == wanted.domain and removal.pattern == pattern
        if is_same and removal.undone_at is None:
            break
    else:
        removal = steering.add_removal(database, wanted.job_id, wanted.domain, pattern)
    job_ids = _jobs_of(database, removal)
    # The shifts are told first, so that none goes on fetching while a long queue is searched.
    for job_id in job_ids:
        steering.announce(database, job_id, f"removal {removal.id}: {described(removal)}")
    for job_id in job_ids:
        for size, matching in _matching(database, job_id, removal):
            found.of_queued += size
            count = steering.remove(database, job_id, [row.id for row in matching], removal.id) if matching else 0
            found.add(job_id, [row.url for row in matching], count)
        _add_surplus(found, database, job_id, removal)
    return removal, found


def undo(database: Database, removal_id: int | None) -> tuple[Removal, dict[int, int]]:
    """Undo a removal, by default the latest, and count the URLs that came back by job. It is safe to repeat."""
    every = steering.all_removals(database)
    wanted = [row for row in every if (row.id == removal_id if removal_id else row.undone_at is None)]
    if not wanted:
        raise NotFound(f"there is no removal {removal_id}" if removal_id else "there is no removal to undo")
    steering.end_removal(database, (removal := wanted[-1]).id)
    for job_id in _jobs_of(database, removal):
        steering.announce(database, job_id, f"undid removal {removal.id}: {described(removal)}")
    reason = set_aside.removed_by(removal.id)
    counts = {job: steering.bring_back(database, job, reason) for job in steering.jobs_with_removed(database)}
    return removal, {job: count for job, count in counts.items() if count}


def described(removal: Removal) -> str:
    places = filter(None, (f"job {removal.job_id}" if removal.job_id else None, removal.domain))
    return f"{one_line(removal.pattern)} from {' and '.join(places) or 'everything'}"


def add_seeds(database: Database, job_id: int, seeds: Sequence[Seed]) -> int:
    job = _unpruned(database, job_id)
    terms = model.JobTerms(jobs.template(database, job_id), {}, job.channel, job.priority)
    return steering.add_seeds(database, job_id, seeds, lifecycle.new_job(terms, seeds).candidates)


def change_settings(database: Database, job_id: int, settings: Mapping[str, object]) -> model.Job:
    """Change a job's limits and delays. A paused job stays paused, and URLs over a quota are judged again."""
    if jobs.get(database, job_id).state == model.JobState.FINISHED:
        raise InputError(f"job {job_id} has finished", Problem.JOB_FINISHED, job=job_id)
    stored = jobs.template(database, job_id)
    template = lifecycle.with_settings(stored, settings)
    said = f"set {lifecycle.changes_in_words(load.from_stored(stored), template) or 'nothing new'}"
    new = load.to_stored_again(template, stored)
    return steering.set_template(database, job_id, new, lifecycle.max_shifts(template), int(Status.OVER_QUOTA), said)


def confirm(database: Database, finding_id: int, keep: bool) -> trap_states.Listed:
    """Confirm that a finding is a trap. With `keep`, its rule becomes one of the domain's own traps."""
    found = _finding(database, finding_id)
    if keep and not found.finding.rule:
        raise InputError(f"finding {finding_id} has no rule to keep, since any pattern would take in real pages too")
    if keep and found.finding.rule:
        domain_edits.apply(database, _domain_of(found), domain_edits.DomainChange(add_traps=[found.finding.rule]))
    trap_states.decide(database, found, FindingState.CONFIRMED)
    return found


def release(database: Database, finding_id: int) -> tuple[trap_states.Listed, int]:
    """Declare that a finding is no trap, in later jobs too. Return it, and how many URLs were queued again."""
    found = _finding(database, finding_id)
    count = trap_states.decide(database, found, FindingState.RELEASED)
    if rule := kept_rule(database, finding_id):
        domain_edits.apply(database, _domain_of(found), domain_edits.DomainChange(remove_traps=[rule]))
    return found, count


def kept_rule(database: Database, finding_id: int) -> str | None:
    """Return a finding's rule, if that is among its domain's own traps."""
    found = _finding(database, finding_id)
    entry = registry.get(database, _domain_of(found)) if found.finding.rule else None
    return found.finding.rule if entry and found.finding.rule in RegisteredDomain.of(entry).details.traps else None


def _domain_of(found: trap_states.Listed) -> str:
    return registered_domain(urls.split(found.finding.samples[0]).host)


def _finding(database: Database, finding_id: int) -> trap_states.Listed:
    if not (found := trap_states.get(database, finding_id)):
        raise NotFound(f"there is no finding {finding_id}", Problem.URL_TRAPPED, job="JOB")
    return found


def _unpruned(database: Database, job_id: int) -> model.Job:
    if (job := jobs.get(database, job_id)).pruning:
        raise InputError(f"job {job_id} has been pruned, and has no frontier to change")
    return job


def _checked(database: Database, pattern: str, target: RemovalTarget) -> Removal:
    if not pattern or len(pattern) > MAX_PATTERN or not pattern.isprintable():
        raise InputError(f"a pattern is one line of at most {MAX_PATTERN:,} characters")
    try:
        Patterns([pattern])
    except ValueError as error:
        raise InputError(str(error)) from None
    if target.job_id:
        _unpruned(database, target.job_id)
    return Removal(0, target.job_id, host_name(target.domain) if target.domain else None, pattern, 0.0, None)


def _jobs_of(database: Database, removal: Removal) -> list[int]:
    return [removal.job_id] if removal.job_id else steering.open_jobs(database)


def _matching(database: Database, job_id: int, removal: Removal) -> Iterator[tuple[int, list[steering.Queued]]]:
    """Yield the size of each page of queued URLs, and its rows that match."""
    test = Removals([removal])
    for queue_id in _queues_of(database, job_id, removal):
        for page in steering.queued(database, queue_id):
            yield len(page), [row for row in page if test.of(row.url) is not None]


def _add_surplus(found: Matches, database: Database, job_id: int, removal: Removal) -> None:
    """Count the links that have no rows yet. Those that match are removed when they get one."""
    test = Removals([removal])
    for queue_id in _queues_of(database, job_id, removal):
        seen = set[int]()
        for packed in stored_surplus.packed_links(database, queue_id):
            hrefs = {surplus.fingerprint(link.url): link.url for link in surplus.unpack(packed)}
            new = [href for checksum, href in hrefs.items() if checksum not in seen]
            seen.update(hrefs)
            matching = [href for href in new if test.of(href) is not None]
            found.of_queued += len(new)
            found.add(job_id, matching, len(matching))


def _queues_of(database: Database, job_id: int, removal: Removal) -> Iterator[int]:
    # If the job queues by seed, a domain's URLs can be in any queue.
    by_seed = steering.template_part(database, [job_id], "frontier", "queue_by")[job_id] == "seed"
    for queue in steering.queue_states(database, job_id):
        name, domain = f".{queue.name}", f".{removal.domain}"
        if queue.pending and (by_seed or not removal.domain or name.endswith(domain) or domain.endswith(name)):
            yield queue.id

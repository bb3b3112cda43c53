"""Starting, resuming and ending jobs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from harvester import urls
from harvester.errors import InputError, Problem, StorageError
from harvester.planning.domains import domain_caps, trap_lists
from harvester.policy.limits import quotas
from harvester.policy.scope.link_judge import LinkJudge
from harvester.seeds import Seed
from harvester.system.vault import Vault
from harvester.template import builtin, headers, load, secrets, trees
from harvester.template.model import LimitSettings, Template
from harvester.urls.domains import registered_domain
from harvester.urls.statuses import Status
from harvester_db import model
from harvester_db.core.database import Database
from harvester_db.planning import jobs, registry

COMPLETED = "completed"
CANCELLED = "cancelled"
BY_OPERATOR = "paused by the operator"
DEFAULT_CHANNEL = "selective"

# Only limits, delays and the contact may change, or what a job has done would no longer fit its template.
_MAY_CHANGE = (
    "description", "verbosity", "warnings", "politeness.", "quota.", "limits.", "mirror.",
    "robots.max_crawl_delay", "warc.max_size", "arc.max_size",
    "http.contact", "http.retry_waits", "http.patience", "http.timeout", "http.min_speed", "http.max_",
    "scope.shared_traps", "scope.domain_traps", "frontier.learn_traps",
    "browser.resource_delay", "browser.pages", "browser.recycle_after", "browser.settle", "browser.timeout",
    "browser.max_", "browser.umbra_wait",
)  # fmt: skip
# Resuming retries these, since a raised quota, an allowed network or a mended connection may have put them right.
_TRIED_AGAIN = (
    Status.OVER_QUOTA, Status.BLOCKED, Status.CONNECT_FAILED, Status.CONNECTION_LOST, Status.TIMEOUT,
    Status.DNS_FAILED, Status.HOST_NOT_FOUND, Status.ROBOTS_UNREACHABLE, Status.INTERNAL_ERROR,
)  # fmt: skip


def create(database: Database, template: Template, seeds: Sequence[Seed]) -> int:
    """Create a job that belongs to no harvest, and return its id."""
    hosts = {urls.split(seed.url).host for seed in seeds} if registry.has_any(database) else ()
    entries = registry.among(database, list({registered_domain(host) for host in hosts}))
    own = {entry.name: traps for entry in entries if (traps := (entry.details or {}).get("traps"))}
    template = trap_lists.added_to(template, trap_lists.active(database), own)
    template = domain_caps.added_to(template, domain_caps.of_entries(entries))
    try:
        sealed = Vault(database.is_remote).seal_secrets(headers.written_in(secrets.headers_of(template)))
    except StorageError:  # There is nowhere to keep a key, so the headers must be named again to resume.
        sealed = {}
    return jobs.create(database, new_job(model.JobTerms(load.to_stored(template), sealed, DEFAULT_CHANNEL, 0), seeds))


def new_job(terms: model.JobTerms, seeds: Sequence[tuple[str, bool]]) -> jobs.NewJob:
    template = load.from_stored(terms.template)
    link_judge, candidates, in_scope = LinkJudge(template, builtin.lists()), list[model.Candidate](), 0
    for count, (url, is_guessed) in enumerate(seeds, 1):
        seed = model.JobSeed(0, url, is_guessed, None)
        # Most scopes accept every seed, so the scope that the seeds imply is worked out only when one is refused.
        if (candidate := link_judge.of_seed(seed)).refusal:
            for earlier, was_guessed in seeds[in_scope:count]:
                link_judge.add_seed(model.JobSeed(0, earlier, was_guessed, None))
            candidate, in_scope = link_judge.of_seed(seed), count
        candidates.append(candidate)
    return jobs.NewJob(terms, max_shifts(template), seeds, candidates, template.http.keep_cookies)


def max_shifts(template: Template) -> int:
    """Return how many shifts can share a job.

    Each needs a connection of its own. Umbra reports to one shift, and a rendered page cannot wait for a share of the
    job's last objects.
    """
    is_alone = template.renders and (template.browser.umbra or template.limits.objects is not None)
    return 1 if is_alone else min(template.politeness.connections, 1_000_000)


def channel_for(template: Template, named: str | None, usual: str = DEFAULT_CHANNEL) -> str:
    return named or (model.BROWSER_CHANNEL if template.needs_chromium else usual)


def forbidden_changes(stored: trees.Tree, template: Template) -> list[str]:
    """Return the changed keys that keep a job from going on under `template`."""
    changed = trees.differences(load.to_stored(load.from_stored(stored)), load.to_stored(template))
    return [key for key in changed if not key.startswith(_MAY_CHANGE)]


def with_settings(stored: trees.Tree, settings: Mapping[str, object]) -> Template:
    """Return a job's template with these settings. Raises InputError for any that a job cannot change."""
    template = load.changed(load.from_stored(stored), settings)
    # A new value of a secret header is refused too, since it could not be kept.
    new_values = headers.written_in(secrets.headers_of(template)).items() - headers.written_in(stored).items()
    if keys := sorted({*forbidden_changes(stored, template), *dict(new_values)}):
        raise InputError(f"{', '.join(keys)}: only limits and delays can change in a job that has begun")
    return template


def changes_in_words(before: Template, after: Template) -> str:
    new = load.to_stored(after)
    values = dict(trees.flattened(new))
    return ", ".join(f"{key} = {json.dumps(values.get(key))}" for key in trees.differences(load.to_stored(before), new))


def stored_and_sealed(
    database: Database, template: Template, found: secrets.Secrets
) -> tuple[trees.Tree, dict[str, str]]:
    """Return the stored template and the encrypted secrets of a job that is made from stored data.

    A fleet without a key can have secret headers only because an earlier release stored them in clear. They stay so.
    """
    vault = Vault(database.is_remote)
    in_clear = {} if vault.can_seal else headers.written_in(secrets.headers_of(template))
    sealed = vault.seal_secrets({key: value for key, value in found.items() if key not in in_clear})
    return headers.restored(load.to_stored(template), in_clear), sealed


def changeable(template: Template) -> dict[str, object]:
    """Return the limits and delays by key, without the traps and caps that a job is given as it is made."""
    values = trees.flattened(load.to_stored(template))
    given = ("scope.", "quota.domain_caps.")
    return {key: value for key, value in values if key.startswith(_MAY_CHANGE) and not key.startswith(given)}


def steered(job: trees.Tree, asked_before: trees.Tree, asked_now: trees.Tree) -> dict[str, object]:
    """Return the settings that an operator has changed in a job, where the command is still as it was.

    A site that was slowed in mid-crawl must not be sped up by typing the old command again.
    """
    return {key: value for key, value in job.items() if value != asked_before.get(key) == asked_now.get(key)}


def resume(database: Database, job_id: int, template: Template) -> model.Job:
    stored = jobs.template(database, job_id)
    before = load.from_stored(stored)
    # The traps that were added when the job was made are no part of what an operator names again.
    template = trap_lists.added_to(template, before.scope.shared_traps, before.scope.domain_traps)
    template = domain_caps.renewed(database, template, before)
    changes = changes_in_words(before, template)
    said = f"resumed, with {changes}" if changes else "resumed"
    new, reopen = load.to_stored_again(template, stored), list(map(int, _TRIED_AGAIN))
    return jobs.resume(database, job_id, new, max_shifts(template), reopen, template.politeness.max_retry_after, said)


def run_again(database: Database, job: model.Job, settings: Mapping[str, object]) -> model.Job:
    """Resume a paused job or reopen a finished one, with these limits and delays changed."""
    if job.is_import:
        raise InputError(f"job {job.id} was imported, and cannot run")
    template = with_settings(jobs.template(database, job.id), settings)
    if limit := quotas.job_limit_reached(template.limits, job.objects, job.bytes, job.elapsed):
        key = {quotas.OBJECT_LIMIT: "objects", quotas.BYTE_LIMIT: "bytes"}.get(limit, "time")
        raise InputError(f"job {job.id} is at its {limit} (limits.{key})", Problem.JOB_AT_LIMIT, key=key)
    if (job := resume(database, job.id, template)).pruning:
        raise InputError(f"job {job.id} has been pruned, and cannot run again")
    return job


def cancel(database: Database, job_id: int) -> model.Job:
    """Cancel a job. It ends now if no shift holds it, and otherwise once its files are stored."""
    jobs.stop(database, job_id, CANCELLED)
    return finish_if_cancelled(database, job_id)


def finish_if_cancelled(database: Database, job_id: int) -> model.Job:
    return jobs.finish(database, job_id, lambda job: CANCELLED if job.reason == CANCELLED else None)


def limits_of(database: Database, job_id: int) -> LimitSettings:
    """Read a job's present limits, which an operator may change while it runs."""
    return load.from_stored(jobs.template(database, job_id)).limits


def reason_to_end(job: model.Job, limits: LimitSettings) -> str | None:
    if job.reason == CANCELLED or (job.is_stopping and job.reason == quotas.TIME_LIMIT and job.pending):
        return job.reason
    return quotas.job_limit_reached(limits, job.objects, job.bytes, job.elapsed) if job.pending else COMPLETED

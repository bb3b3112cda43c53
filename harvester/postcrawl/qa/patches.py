"""A patch: a job in the same run, which fetches again what another has missed."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from harvester import urls
from harvester.errors import InputError, Problem, invalid_argument
from harvester.extract import NEEDS_BROWSER
from harvester.planning import routes
from harvester.planning.jobs import lifecycle
from harvester.planning.jobs.restraints import note_of
from harvester.policy.completeness.lacks import Cause, of_queued
from harvester.policy.completeness.misses import Kind, kind_of, role_of
from harvester.policy.scope.link_judge import LinkJudge
from harvester.policy.scope.seed_scope import SeedScope
from harvester.postcrawl.qa import review
from harvester.reports.explain import as_url
from harvester.reports.job.misses import Redirects, of_seeds, seeds_of
from harvester.reports.job.remedies import needs_template_again
from harvester.reports.job.report import JobReport
from harvester.reports.job.surplus import sighting
from harvester.system.vault import Vault
from harvester.template import builtin, load, secrets, trees
from harvester.template.model import Template
from harvester.urls import hops
from harvester.urls.domains import registered_domain
from harvester_db.core.database import Database
from harvester_db.crawl import surplus
from harvester_db.crawl.surplus import Holding
from harvester_db.model import Candidate, Job, JobSeed, JobTerms, Trail, UrlState
from harvester_db.planning import jobs
from harvester_db.postcrawl import misses, reviews
from harvester_db.postcrawl.misses import MissRow, Patch
from harvester_db.postcrawl.reviews import VerdictKind

# The first two decide which URLs are the same, and where. The rest would need a password from the job, or give it away.
_FIXED = ("frontier.canonicalise", "frontier.queue_by", "logins", "http.cookies_file", "dedup.originals")


@dataclass(frozen=True)
class Wanted:
    """What a patch should fetch: these URLs, or else the misses of these seeds, or else of all seeds not rejected."""

    seeds: Sequence[str] = ()
    kinds: Collection[Kind] = ()
    urls: Sequence[str] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    note: str = ""
    causes: Collection[Cause] = ()
    only: Collection[str] = ()  # If any URLs are here, the misses among them are fetched as well as `urls`.
    afresh: Collection[str] = ()  # These are fetched again if a page asks for them, though the job has met them.

    def includes(self, lack: Cause | None, kind: Kind, template: Template) -> bool:
        """Whether a patch with this template should fetch such a miss."""
        if self.causes:
            return lack in self.causes and (not self.kinds or kind in self.kinds)
        # A trap has no end, DRM stays locked, and without a browser an empty page would only be as empty again.
        if lack in (Cause.TRAP, Cause.DRM) or (lack == Cause.NEEDS_BROWSER and not template.renders):
            return False
        return kind in (self.kinds or ("failed", "excluded"))


def start(database: Database, job_id: int, wanted: Wanted, by: str) -> tuple[int, int]:
    """Create a patch job. Return its id, and how many URLs it begins with."""
    job, note = review.subject(database, job_id), note_of(wanted.note, "note")
    _check_unpruned(job)
    plan = jobs.plan(database, job.id)
    template, terms = _terms(database, job, load.from_stored(plan.template), plan.secrets, wanted.settings)
    link_judge = LinkJudge(template, builtin.lists())
    chosen, forgotten, holdings = _named(database, job, link_judge, wanted.urls), list[bytes](), list[Holding]()
    if wanted.only or not wanted.urls:
        missed, forgotten, holdings = _missed(database, job, wanted, template, {*map(link_judge.key_of, wanted.only)})
        chosen += missed
    forgotten += map(link_judge.key_of, wanted.afresh)
    if not (chosen or holdings):
        raise InputError("there is nothing to patch", Problem.NOTHING_TO_PATCH, job=job.id)
    if template.needs_chromium and not database.is_remote:
        from harvester.browser import setup

        setup.ensure()  # A patch that cannot run would stand in the way of the next.
    if template.renders and "browser.hops" not in wanted.settings:
        terms = _rendering_frames(terms, template, [row for _, row in chosen])
    names = {seed for seed, _ in chosen} | {holding.seed for holding in holdings}
    own = {seed.id for seed in plan.seeds if seed.parent_id is None and seed.url in names}
    own |= _seeds_for_scope(template, plan.seeds, own, [row for _, row in chosen])
    seeds = [seed for seed in plan.seeds if (seed.parent_id or seed.id) in own]
    # A stream's segments are fetched in the order in which they were listed.
    chosen.sort(key=lambda pair: pair[1].id if Trail(pair[1].trail).part else 0)
    candidates = [(seed, _candidate(template, row)) for seed, row in chosen]
    queues = {link_judge.of_seed(seed).queue for seed in seeds}
    patch = Patch(terms, lifecycle.max_shifts(template), seeds, queues, candidates, forgotten, holdings)
    if not (patch_id := misses.add_patch(database, job, patch)):
        _check_unpruned(jobs.get(database, job.id))
        running = misses.patches_of(database, job.id)[-1].id
        raise InputError(f"job {running}, which patches job {job.id}, has not finished")
    reviews.judge(database, job.id, sorted(own), (VerdictKind.PATCH.value, note, by))
    return patch_id, len(chosen)


def _candidate(template: Template, row: MissRow) -> Candidate:
    found = Candidate(row.key, row.url, _queue(template, row), row.parent_id, 0, row.hops, row.cost, row.priority)
    if not (part := (old := Trail(row.trail)).part):
        return found
    trail = Trail(part.flag)
    if old.loader:
        trail.add_loader(old.loader)
    return found._replace(trail=trail.stored)


def _check_unpruned(job: Job) -> None:
    if job.is_import:  # What the web shows today would pass for a part of an older crawl.
        raise InputError(f"job {job.id} was imported, and cannot be patched")
    if job.pruning:
        raise InputError(f"job {job.id} has been pruned, and cannot be patched")


def passwords_for(database: Database, job: Job, source: str | None, settings: Mapping[str, object]) -> secrets.Secrets:
    """The passwords that a patch needs again, because its job was made by `harvester crawl` and has kept none.

    They come from the template file `source`, and from a proxy among the `settings`. Raises InputError.
    """
    if job.run_id:
        if source:
            raise invalid_argument("template", f"job {job.id} has kept its passwords, and a patch takes its template")
        return {}
    begun = load.from_stored(jobs.template(database, job.id))
    passwords = secrets.Secrets()
    if source:
        given = load.load(source)
        if secrets.hidden(given).logins != begun.logins:
            raise invalid_argument("template", f"the logins of {source} are not those of job {job.id}")
        passwords = secrets.written_in(given)
        if secrets.hidden(given).http.proxy != begun.http.proxy or "http.proxy" in settings:
            passwords.pop(secrets.PROXY, None)
        if secrets.hidden(given).browser.umbra != begun.browser.umbra or "browser.umbra" in settings:
            passwords.pop(secrets.BROKER, None)
    elif needs_template_again(job, begun):
        raise InputError(f"job {job.id} has not kept its passwords", Problem.PASSWORDS_NOT_KEPT)
    return passwords | secrets.written_in(load.changed(begun, settings))


def _terms(
    database: Database, job: Job, before: Template, sealed: dict[str, str], settings: Mapping[str, object]
) -> tuple[Template, JobTerms]:
    template = load.changed(before, {"dedup.only_new": False, **settings})
    changed = trees.differences(load.to_stored(before), load.to_stored(template))
    if keys := [key for key in changed if key.startswith(_FIXED)]:
        raise InputError(f"{', '.join(keys)}: a patch cannot change this")
    if "http.proxy" in changed and routes.site_secrets(before):
        raise InputError("http.proxy: a patch cannot send the job's passwords through another proxy")
    info = {**template.warc.info, "harvestInfo.patchOf": str(job.id)}
    template = template.model_copy(update={"warc": template.warc.model_copy(update={"info": info})})
    is_usual = template.needs_chromium == before.needs_chromium
    channel = job.channel if is_usual else lifecycle.channel_for(template, None)
    frozen = load.to_stored(template)
    if written := secrets.written_in(template):
        known = Vault(database.is_remote).open_secrets(sealed)
        frozen, sealed = lifecycle.stored_and_sealed(database, template, known | written)
    return template, JobTerms(frozen, sealed, channel, job.priority)


def _rendering_frames(terms: JobTerms, template: Template, rows: Sequence[MissRow]) -> JobTerms:
    """Have the frames that are empty without a browser rendered by themselves, since their pages are not fetched."""
    paths = {row.hops for row in rows if NEEDS_BROWSER in row.notes and role_of(row.hops) == "embed"}
    if not paths:
        return terms
    pattern = "|".join([template.browser.hops, *map(re.escape, sorted(paths))])
    browser = template.browser.model_copy(update={"hops": pattern})
    return terms._replace(
        template=load.to_stored_again(template.model_copy(update={"browser": browser}), terms.template)
    )


def _seeds_for_scope(template: Template, seeds: Sequence[JobSeed], own: set[int], rows: Sequence[MissRow]) -> set[int]:
    """The further seeds that a patch needs: a page that one seed has led to may be in scope only by another."""
    seed_scope = SeedScope(template.scope.kind)
    for seed in seeds:
        if (seed.parent_id or seed.id) in own:
            seed_scope.add(urls.split(seed.url))
    pages = (urls.split(row.url) for row in rows if row.hops.endswith(hops.LINK))
    domains = {registered_domain(page.host) for page in pages if page not in seed_scope}
    return {seed.parent_id or seed.id for seed in seeds if registered_domain(urls.split(seed.url).host) in domains}


def _missed(
    database: Database, job: Job, wanted: Wanted, template: Template, only: Collection[bytes]
) -> tuple[list[tuple[str, MissRow]], list[bytes], list[Holding]]:
    """Return the first URLs with their seeds, the keys of those that need a redirect to them, and the surplus."""
    names, verdicts = seeds_of(database, job.id), reviews.verdicts_of(database, job.id)
    rejected = {
        names[seed_id]
        for seed_id, given in verdicts.items()
        if given.verdict == VerdictKind.REJECT and not wanted.seeds
    }
    seeds = set(review.chosen_seeds(database, job.id, wanted.seeds).values()) - rejected
    family = [job.id, *(patch.id for patch in misses.patches_of(database, job.id))]
    redirects = Redirects(database, family)
    chosen, forgotten = dict[bytes, tuple[str, MissRow]](), list[bytes]()

    def is_wanted(seed: str, row: MissRow) -> bool:
        return seed in seeds and not Trail(row.trail).is_not_get

    for miss in of_seeds(database, JobReport(database, job.id, None), seeds):
        if only and miss.row.key not in only:
            continue
        if not wanted.includes(miss.lack, miss.kind, template) or not is_wanted(miss.seed, miss.row):
            continue
        way = redirects.leading_to(miss.row.url) if miss.may_be_stale_redirect or miss.is_shared else []
        if starts := [
            (seed, row) for seed, row in way if is_wanted(seed, row) and not row.hops.endswith(hops.REDIRECT)
        ]:
            forgotten += [miss.row.key, *(row.key for _, row in way)]
        chosen |= {row.key: (seed, row) for seed, row in starts or [(miss.seed, miss.row)]}
    kept = []
    for holding in () if only else surplus.holdings(database, family):
        kind = kind_of(UrlState.PENDING, None, holding.stop_reason or "")
        if holding.seed in seeds and wanted.includes(of_queued(holding.stop_reason, holding.ending), kind, template):
            kept.append(holding)
    return [*chosen.values()], forgotten, kept


def _named(database: Database, job: Job, link_judge: LinkJudge, typed: Sequence[str]) -> list[tuple[str, MissRow]]:
    """Find the URLs that the operator typed. They need not be missing: a page may be wanted again with a browser."""
    left, found = {link_judge.key_of(url): url for url in map(as_url, typed)}, []
    for job_id in (job.id, *(patch.id for patch in misses.patches_of(database, job.id))):
        names = seeds_of(database, job_id)
        for row in misses.with_keys(database, job_id, [*left]):
            found.append((names[row.seed_id], row))
            del left[row.key]
        for key, href in list(left.items()):
            if seen := sighting(database, job_id, href):
                path = hops.extended(seen.hops, hops.LINK)
                row = MissRow(
                    key=key,
                    url=href,
                    seed_id=seen.seed_id,
                    parent_id=seen.page_id,
                    hops=path,
                    cost=hops.cost(path),
                    priority=seen.priority,
                    trail=None,
                    state=UrlState.PENDING,
                    via=seen.page,
                    queue=seen.queue,
                    status=None,
                    notes="",
                )
                found.append((names[seen.seed_id], row))
                del left[key]
    if left:
        raise InputError(f"job {job.id} never met {next(iter(left.values()))}", Problem.NOTHING_TO_PATCH, job=job.id)
    return found


def _queue(template: Template, row: MissRow) -> str:
    """Return the URL's own queue. A refused URL is listed in the queue that found it, which may be another."""
    if template.frontier.queue_by == "seed" or not row.url.startswith(urls.HARVESTED_SCHEMES):
        return row.queue
    host = urls.split(row.url).host
    return host if template.frontier.queue_by == "host" else registered_domain(host)

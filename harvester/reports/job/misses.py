"""What a job is missing, less what its patches have mended; and the same in figures for each seed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from typing_extensions import TypedDict

from harvester.formatting import compact_time, one_line
from harvester.policy.completeness import lacks
from harvester.policy.completeness import misses as rules
from harvester.policy.completeness.lacks import Cause
from harvester.policy.completeness.misses import Kind, Role
from harvester.policy.scope import conditions
from harvester.policy.scope.seed_scope import SeedScopes
from harvester.reports.job import reasons
from harvester.template import load
from harvester.template.builtin import BuiltinLists
from harvester.template.model import ScopeRule
from harvester.urls import HARVESTED_SCHEMES, hops, split
from harvester.urls.canonical import seen_key, short_hash
from harvester_db.core.database import Database
from harvester_db.crawl import stream_parts
from harvester_db.model import CHALLENGE_NOTE, Figures, JobState, PartKind, Trail, UrlState
from harvester_db.planning import jobs, runs
from harvester_db.postcrawl import misses
from harvester_db.postcrawl.misses import MissRow, Signs

if TYPE_CHECKING:
    from harvester.reports.job.report import JobReport

_FIGURES_FIELDS = ("captured", "bytes", "challenges", "failed_pages", "failed", "excluded", "broken")
_AMOUNTS_OF_STREAMS = ("segments", "missing_segments")
_TRIED = (UrlState.DONE, UrlState.FAILED)
_SIGNS = Signs(rules.TURNED_AWAY, lacks.TELLING_NOTES, lacks.PAGE_REFUSALS)


class ListedMiss(TypedDict):
    url: str
    kind: Kind
    role: Role
    cause: str
    counted_as: str | None
    status: int | None
    found_on: str | None
    seed: str


class Miss(NamedTuple):
    """A URL that a job lacks, wholly or in part, with the seed that led to it."""

    seed: str
    role: Role
    kind: Kind
    row: MissRow
    lack: Cause | None  # This is None if the live site lacks the URL too.
    is_shared: bool = False  # The seed redirects to this URL, which has the route of another seed.

    @property
    def is_challenge(self) -> bool:
        return self.row.state == UrlState.DONE and CHALLENGE_NOTE in self.row.notes

    @property
    def is_partial(self) -> bool:
        """Whether the URL itself is in the archive, and the lack is in what it shows or leads to."""
        is_success = self.row.state == UrlState.DONE and (self.row.status or 0) < 400
        return is_success and (self.lack in lacks.PARTIAL or self.lack == Cause.HOP_LIMIT)

    @property
    def cause(self) -> str:
        row = self.row
        if row.state == UrlState.DONE:
            if self.is_challenge:
                return reasons.CHALLENGE
            if (row.status or 0) >= 400 or not self.lack:
                return f"status {row.status}"
            return reasons.of_capture(self.lack, row.notes)
        if row.state == UrlState.PENDING:
            return reasons.of_queued(row.notes, self.lack)
        return row.notes if row.state == UrlState.FAILED else reasons.in_words(row.notes)

    @property
    def may_be_stale_redirect(self) -> bool:
        """Whether a redirect led here and the server refused, as with a firewall's page or an expired signed link."""
        is_answered = self.kind == "failed" and self.row.state == UrlState.DONE
        return is_answered and self.row.hops.endswith(hops.REDIRECT)

    def as_data(self) -> ListedMiss:
        return {
            "url": self.row.url,
            "kind": self.kind,
            "role": self.role,
            "cause": self.cause,
            "counted_as": self.lack.value if self.lack else None,
            "status": self.row.status,
            "found_on": self.row.via,
            "seed": self.seed,
        }


class Redirects:
    """The redirects of some jobs, by their targets. They are read when they are first needed."""

    def __init__(self, database: Database, job_ids: Sequence[int]) -> None:
        self._database, self._job_ids = database, job_ids

    def leading_to(self, url: str) -> list[tuple[str, MissRow]]:
        """Return the URLs that redirect to this one, directly or through others, each with its seed."""
        found, left = dict[bytes, tuple[str, MissRow]](), [url]
        while left:
            for seed, row in self._by_target.get(left.pop(), ()):
                if row.key not in found:
                    found[row.key] = (seed, row)
                    left.append(row.url)
        return [*found.values()]

    def seeds_behind(self, url: str) -> list[str]:
        """Return the seeds whose redirects end at this URL."""
        return [seed for seed, row in self.leading_to(url) if rules.role_of(row.hops) == "seed"]

    @cached_property
    def _by_target(self) -> dict[str, list[tuple[str, MissRow]]]:
        found = defaultdict[str, list[tuple[str, MissRow]]](list)
        for job_id in self._job_ids:
            names = seeds_of(self._database, job_id)
            for row in misses.redirects(self._database, job_id):
                found[row.notes].append((names[row.seed_id], row))
        return found


class SeedSites:
    """The sites that a job was asked to harvest. They are read when they are first needed."""

    def __init__(self, database: Database, job_id: int) -> None:
        self._database, self._job_id = database, job_id

    def __contains__(self, href: str) -> bool:
        return href.startswith(HARVESTED_SCHEMES) and bool(self._in_scope(split(href), hops.LINK, None, ""))

    @cached_property
    def _in_scope(self) -> conditions.Test:
        plan, seed_scopes = jobs.plan(self._database, self._job_id), SeedScopes()
        setting = conditions.RuleContext(load.from_stored(plan.template).scope, BuiltinLists(), seed_scopes)
        test = conditions.in_scope(ScopeRule(accept="in-scope"), setting)
        for seed in plan.seeds:
            seed_scopes.add(split(seed.url))
        return test


def of_job(database: Database, report: JobReport, with_queued: bool = True) -> Iterator[Miss]:
    """Yield what a job still lacks after its patches. A seed that was reached by another spelling is not missing."""
    patches = _finished_patches(database, report.job.id)
    found = _own(database, report.job.id, with_queued)
    if patches:
        left = {miss.row.key: miss for miss in found}
        for place, patch_id in enumerate(patches):
            left = _after(database, patch_id, [report.job.id, *patches[:place]], left)
        found = iter(left.values())
    reached = {seed.url for seed in report.seed_results if not seed.failure and seed.status}
    reached |= _mended(database, report.job.id, patches)

    def is_other_spelling(miss: Miss) -> bool:
        if miss.row.via == miss.row.url and not miss.row.trail:  # The seed was fetched again for its surplus.
            return False
        return miss.role == "seed" and miss.seed in reached and miss.row.state in (UrlState.FAILED, UrlState.REFUSED)

    return (miss for miss in found if not is_other_spelling(miss))


def of_seeds(database: Database, report: JobReport, seeds: Collection[str]) -> Iterator[Miss]:
    redirects = Redirects(database, [report.job.id, *_finished_patches(database, report.job.id)])
    for miss in of_job(database, report):
        if miss.seed in seeds:
            yield miss
        elif miss.role == "seed" and (
            others := [seed for seed in redirects.seeds_behind(miss.row.url) if seed in seeds]
        ):
            yield miss._replace(seed=others[0], is_shared=True)


def figures(database: Database, report: JobReport, missed: Iterable[Miss]) -> list[Figures]:
    job, counts = report.job, defaultdict[str, Counter[str]](Counter)
    patches, causes = _finished_patches(database, job.id), dict[str, str]()
    for place, job_id in enumerate(job_ids := (job.id, *patches)):
        names = seeds_of(database, job_id)
        for seed_id, totals in misses.totals(database, job_id, job_ids[:place]).items():
            counts[names[seed_id]].update(captured=totals.captured, bytes=totals.bytes)
        for seed_id, segments in stream_parts.segments_by_seed(database, job_id, job_ids[:place]).items():
            counts[names[seed_id]]["segments"] += segments
    redirects = Redirects(database, job_ids)
    for miss in missed:
        if miss.is_partial:
            continue
        if (part := Trail(miss.row.trail).part) and part.kind == PartKind.SEGMENT:
            # Many segments may redirect to one notice, which has only one row.
            sources = redirects.leading_to(miss.row.url) if miss.row.hops.endswith(hops.REDIRECT) else ()
            firsts = (row for _, row in sources if Trail(row.trail).part and not row.hops.endswith(hops.REDIRECT))
            counts[miss.seed]["missing_segments"] += max(sum(1 for _ in firsts), 1)
        if miss.is_challenge:
            counts[miss.seed]["challenges"] += 1
        if miss.role == "seed":
            causes.setdefault(miss.seed, miss.cause)
        elif miss.role == "embed":
            counts[miss.seed][miss.kind] += 1
        elif miss.kind == "failed":
            counts[miss.seed]["failed_pages"] += 1
    run, mended = runs.get(database, job.run_id) if job.run_id else None, _mended(database, job.id, patches)
    harvest = run.harvest_id if run and run.harvest else 0
    found = []
    for (seed_id, url), result in zip(seeds_of(database, job.id).items(), report.seed_results, strict=True):
        failure = None if url in mended else result.failure or causes.get(url)
        series = None if run and run.is_test else short_hash(f"{harvest} {url}")
        amounts = {name: counts[url][name] for name in (*_FIGURES_FIELDS, *_AMOUNTS_OF_STREAMS)}
        cause = failure and one_line(failure, 500)
        found.append(Figures(seed_id, series, cause, alert=None, last_good_job=None, **amounts))
    return found


def spoilt_since(database: Database, job_id: int, urls: Iterable[str]) -> dict[str, str]:
    """Return the URLs that a patch captured badly, each with the 14-digit time of its last good capture."""
    if not (patches := [patch.id for patch in misses.patches_of(database, job_id)]):
        return {}
    rules_of_keys = load.from_stored(jobs.template(database, job_id)).frontier.canonicalise
    keys = {url: seen_key(split(url), rules_of_keys) for url in urls}
    times = misses.spoilt_since(database, [job_id, *patches], [*keys.values()])
    return {url: compact_time(times[key])[:14] for url, key in keys.items() if key in times}


def seeds_of(database: Database, job_id: int) -> dict[int, str]:
    """Return the seeds that the operator gave, by id, without those derived from them."""
    return {seed.id: seed.url for seed in jobs.plan(database, job_id).seeds if seed.parent_id is None}


def _after(database: Database, patch_id: int, earlier: Sequence[int], before: dict[bytes, Miss]) -> dict[bytes, Miss]:
    """What is missing once a patch has run. A URL that it did not try, say for a block, is as missing as before."""
    own = {miss.row.key: miss for miss in _own(database, patch_id)}
    for key, status, notes in misses.captures_among(database, earlier, [*own]):
        # An earlier capture makes up for the patch's miss, unless that capture is itself still counted as lacking.
        is_lacking = key in before and lacks.of_capture("page", status, notes, job_renders=False)
        if key in own and not is_lacking:
            del own[key]
    states = {row.key: row.state for row in misses.with_keys(database, patch_id, [*before])}
    redirects = Redirects(database, earlier)
    ways = {
        key: [row.key for _, row in redirects.leading_to(miss.row.url)]
        for key, miss in before.items()
        if miss.may_be_stale_redirect and key not in states
    }
    retraced = misses.with_keys(database, patch_id, [*{key for way in ways.values() for key in way}])
    tried = {row.key for row in retraced if row.state in _TRIED}

    def is_settled(key: bytes) -> bool:
        if key in ways:  # The redirect that led to it leads elsewhere now.
            return not tried.isdisjoint(ways[key])
        return states.get(key) in _TRIED or (key in own and states[key] == UrlState.REFUSED)

    return own | {key: miss for key, miss in before.items() if not is_settled(key)}


def _finished_patches(database: Database, job_id: int) -> list[int]:
    return [patch.id for patch in misses.patches_of(database, job_id) if patch.state == JobState.FINISHED]


def _mended(database: Database, job_id: int, patches: Sequence[int]) -> set[str]:
    """The seeds whose page a patch has captured. Several may redirect to one page, which has only one row."""
    found, redirects = set[str](), Redirects(database, [job_id, *patches])
    for patch_id in patches:
        names = seeds_of(database, patch_id)
        for seed_id, url in misses.seed_pages(database, patch_id):
            found |= {names[seed_id], *redirects.seeds_behind(url)}
    return found


def _own(database: Database, job_id: int, with_queued: bool = True) -> Iterator[Miss]:
    """What one job lacks, and the seeds and embeds that are broken on the live site, whatever its patches did."""
    job, names, sites = jobs.get(database, job_id), seeds_of(database, job_id), SeedSites(database, job_id)
    template = load.from_stored(jobs.template(database, job_id))
    ending = job.reason if job.state == JobState.FINISHED else None
    with_others = set[str | None]()  # These are manifests with renditions left out, which come before any capture.
    for row in misses.troubles(database, job_id, _SIGNS, with_queued):
        role, kind = rules.role_of(row.hops), rules.kind_of(row.state, row.status, row.notes)
        if row.state == UrlState.DONE:
            lack = lacks.of_capture(role, row.status or 0, row.notes, template.renders)
        else:
            lack = lacks.of_uncaptured(role, row.state, row.status, row.notes, ending)
        if row.notes == PartKind.OTHER:
            with_others.add(row.via)
        elif kind == "broken" and row.via in with_others:
            kind, lack = "failed", Cause.FAILED  # A reader's player would go on to another rendition.
        if lack and role == "page" and _may_be_elsewhere(row, lack) and row.url not in sites:
            continue
        if lack or (kind == "broken" and role in ("seed", "embed")):
            yield Miss(names[row.seed_id], role, kind, row, lack)


def _may_be_elsewhere(row: MissRow, lack: Cause) -> bool:
    """Whether a page could be on another site, which is no lack.

    The rules on a URL's form are applied to every link, and a redirect is followed wherever it leads.
    """
    if lack == Cause.EXCLUDED:
        return True
    return row.hops.endswith(hops.REDIRECT) and (row.state == UrlState.REFUSED or lack in lacks.PARTIAL)

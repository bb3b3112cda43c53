"""A finished job, seed by seed: how each has fared, and what a curator has said of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Literal, cast

from typing_extensions import TypedDict

from harvester import urls
from harvester.archive.storage import Storage
from harvester.errors import InputError, Problem
from harvester.formatting import counted, iso_time, one_line
from harvester.planning.jobs.restraints import note_of
from harvester.planning.jobs.status import state_of
from harvester.policy.completeness.lacks import Cause
from harvester.policy.completeness.misses import Kind, badness
from harvester.postcrawl.notifications import events
from harvester.reports.job import alerts, misses, pruning
from harvester.reports.job.report import JobReport
from harvester_db.admin import webhooks
from harvester_db.admin.webhooks import WebhookEvent
from harvester_db.core.database import Database
from harvester_db.model import Figures, Job
from harvester_db.planning import jobs
from harvester_db.postcrawl import reviews
from harvester_db.postcrawl.misses import patches_of
from harvester_db.postcrawl.reviews import Verdict, VerdictKind

Decision = Literal["accept", "reject"]

LABELS = {
    "captured": "URLs captured with success",
    "failed_seeds": "Failed seeds",
    "failed_pages": "Failed pages",
    "challenges": "Challenge pages",
    "failed_embeds": "Failed embeds",
    "excluded_embeds": "Excluded embeds",
    "broken_embeds": "Broken embeds",
}


class ReviewState(StrEnum):
    OPEN = "open"  # Some seed is neither accepted nor rejected.
    ACCEPTED = "accepted"
    REJECTED = "rejected"


class Amounts(TypedDict):
    captured: int
    bytes: int
    challenges: int
    failed_pages: int
    failed_embeds: int
    excluded_embeds: int
    broken_embeds: int


class Totals(Amounts):
    failed_seeds: int


class PreviousResult(Amounts):
    job: int
    failure: str | None


class SeedVerdict(TypedDict):
    verdict: str
    note: str
    by: str
    at: str


class SeedReview(Amounts):
    seed: str
    failure: str | None
    alert: str | None
    segments: int
    captured_segments: int
    previous: PreviousResult | None
    remarks: list[str]
    verdict: SeedVerdict | None


class PatchReview(TypedDict):
    job: int
    state: str
    before: Totals
    after: Totals | None


class Review(TypedDict):
    job: int
    state: str
    missing: dict[str, int] | None
    remedies: dict[str, list[str]]
    totals: Totals
    patches: list[PatchReview]
    seeds: list[SeedReview]


def subject(database: Database, job_id: int) -> Job:
    """Return the finished job to review. A patch is reviewed as part of the job that it patches."""
    job = jobs.get_main(database, job_id)
    if not job.closed:
        raise InputError(f"job {job.id} has not finished", Problem.JOB_UNFINISHED, job=job.id)
    return job


def of_job(database: Database, job_id: int) -> Review:
    """Review a job, with its worst seeds first."""
    job = subject(database, job_id)
    names, verdicts = misses.seeds_of(database, job.id), reviews.verdicts_of(database, job.id)
    figures, ended_at, patches = reviews.figures_of(database, job.id), job.ended_at or 0, list[PatchReview]()
    before = _sums(figures)
    for patch in patches_of(database, job.id):
        patched = reviews.figures_of(database, patch.id) if patch.closed else []
        patches.append(
            {"job": patch.id, "state": state_of(patch), "before": before, "after": _sums(patched) if patched else None}
        )
        if patched and (patch.ended_at or 0) >= ended_at:
            figures, ended_at, before = patched, patch.ended_at or 0, _sums(patched)
    series = {seed.seed_id: seed.series for seed in figures}
    earlier = reviews.latest_before(database, job.id, [seed for seed in series.values() if seed is not None])

    def previous(seed: Figures) -> tuple[int, Figures] | None:
        return None if seed.series is None else earlier.get(seed.series)

    figures.sort(key=lambda seed: badness(seed, (previous(seed) or (0, None))[1]), reverse=True)
    report = JobReport(database, job.id, None)
    return {
        "job": job.id,
        "state": state(names, verdicts),
        "missing": report.missing,
        "remedies": report.remedies,
        "totals": before,
        "patches": patches,
        "seeds": [_seed(names[seed.seed_id], seed, previous(seed), verdicts.get(seed.seed_id)) for seed in figures],
    }


def state(seed_ids: Collection[int], verdicts: Mapping[int, Verdict]) -> ReviewState:
    given = {verdicts[seed_id].verdict if seed_id in verdicts else None for seed_id in seed_ids}
    if given - {VerdictKind.ACCEPT, VerdictKind.REJECT}:
        return ReviewState.OPEN
    return ReviewState.ACCEPTED if VerdictKind.ACCEPT in given else ReviewState.REJECTED


def listed(
    database: Database,
    storage: Storage | None,
    job_id: int,
    seeds: Sequence[str] = (),
    kinds: Collection[Kind] = (),
    causes: Collection[Cause] = (),
) -> Iterator[misses.ListedMiss]:
    """Return the misses as plain values.

    Those of a pruned job are read from the list that pruning left in the archive.
    """
    job = subject(database, job_id)
    wanted = set(chosen_seeds(database, job.id, seeds).values())
    if not pruning.is_exported(job):
        found = _from_rows(database, job.id, wanted)
    elif storage and JobReport(database, job.id, None).missing is not None:
        found = (
            cast(misses.ListedMiss, miss) for miss in pruning.exported_misses(storage, job) if miss["seed"] in wanted
        )
    else:
        why = "what it lacks was not counted" if storage else "its misses are in an archive that is not known here"
        raise InputError(f"job {job.id} has been pruned, and {why}", Problem.JOB_PRUNED, job=job.id)
    return (
        miss for miss in found if (not kinds or miss["kind"] in kinds) and (not causes or miss["counted_as"] in causes)
    )


def _from_rows(database: Database, job_id: int, seeds: Collection[str]) -> Iterator[misses.ListedMiss]:
    yield from (miss.as_data() for miss in misses.of_seeds(database, JobReport(database, job_id, None), seeds))
    if pruning.is_exported(jobs.get(database, job_id)):
        raise InputError(f"job {job_id} was pruned while its misses were read, so some may be left out; ask again")


def chosen_seeds(database: Database, job_id: int, typed: Sequence[str]) -> dict[int, str]:
    """Return the seeds that were typed, or all if none were, by id. A seed may be typed without its scheme."""
    names = misses.seeds_of(database, job_id)
    ids, chosen = {url: seed_id for seed_id, url in names.items()}, {}
    for text in map(str.strip, typed):
        spellings = (text, *(urls.resolve_page(f"{scheme}{text}") for scheme in ("", "http://", "https://")))
        if not (url := next((spelling for spelling in spellings if spelling in ids), None)):
            raise InputError(f"{one_line(text, 200)!r} is not a seed of job {job_id}", Problem.UNKNOWN_SEED, job=job_id)
        chosen[ids[url]] = url
    return chosen or names


def decide(
    database: Database,
    storage: Storage | None,
    job_id: int,
    decision: Decision,
    seeds: Sequence[str],
    note: str,
    by: str,
) -> int:
    """Give seeds a verdict, and return how many. With no seeds named, take those neither accepted nor rejected."""
    job, note = subject(database, job_id), note_of(note, "note")
    if running := next((row for row in patches_of(database, job.id) if not row.closed), None):
        raise InputError(f"job {running.id}, which patches job {job.id}, has not finished")
    names, chosen = misses.seeds_of(database, job.id), chosen_seeds(database, job.id, seeds)
    if not seeds:
        settled = {
            row for row, given in reviews.verdicts_of(database, job.id).items() if given.verdict != VerdictKind.PATCH
        }
        chosen = {row: url for row, url in chosen.items() if row not in settled}
    if not chosen:
        raise InputError(f"each seed of job {job.id} has a verdict; to change one, name the seed")
    has_webhooks = webhooks.has_any(database)
    about = events.about(database, storage, job, JobReport(database, job.id, None).missing) if has_webhooks else None

    def event_for(verdicts: Mapping[int, Verdict]) -> WebhookEvent | None:
        if not about or state(names, verdicts) != ReviewState.ACCEPTED:
            return None
        rejected = [
            {"seed": names[row], "note": given.note}
            for row, given in verdicts.items()
            if given.verdict == VerdictKind.REJECT
        ]
        return events.event("job.accepted", about | {"by": by, "note": note, "rejected_seeds": rejected})

    reviews.judge(database, job.id, [*chosen], (decision, note, by), event_for)
    return len(chosen)


def _sums(figures: Sequence[Figures]) -> Totals:
    amounts = [_amounts(seed) for seed in figures]
    sums = {name: sum(cast(Mapping[str, int], seed)[name] for seed in amounts) for name in Amounts.__annotations__}
    return cast(Totals, sums | {"failed_seeds": sum(1 for seed in figures if seed.failure)})


def _amounts(seed: Figures) -> Amounts:
    return {
        "captured": seed.captured,
        "bytes": seed.bytes,
        "challenges": seed.challenges,
        "failed_pages": seed.failed_pages,
        "failed_embeds": seed.failed,
        "excluded_embeds": seed.excluded,
        "broken_embeds": seed.broken,
    }


def _seed(url: str, now: Figures, previous: tuple[int, Figures] | None, given: Verdict | None) -> SeedReview:
    return {
        "seed": url,
        "failure": now.failure,
        "alert": now.alert,
        **_amounts(now),
        "segments": now.segments,
        "captured_segments": _captured_segments(now),
        "previous": {"job": previous[0], "failure": previous[1].failure, **_amounts(previous[1])} if previous else None,
        "remarks": [*_remarks(now, previous[1] if previous else None)],
        "verdict": given
        and {"verdict": given.verdict, "note": given.note, "by": given.given_by, "at": iso_time(given.at)},
    }


def _captured_segments(seed: Figures) -> int:
    return max(seed.segments - seed.missing_segments, 0)


def _remarks(now: Figures, before: Figures | None) -> Iterator[str]:
    if now.alert:
        yield alerts.in_words(now)
    if now.failure:
        yield now.failure + (", as last time" if before and before.failure else "")
    if now.challenges > (1 if now.failure else 0):  # The seed's own failure may be one of them.
        yield counted(now.challenges, "challenge or block page")
    if now.segments:
        yield f"{_captured_segments(now):,} of {counted(now.segments, 'segment')} of streamed video and sound"
    if before and before.captured and not now.failure:
        if now.captured < 0.8 * before.captured:
            yield f"{1 - now.captured / before.captured:.0%} smaller than last time"
        elif now.captured > 2 * before.captured:
            yield f"{now.captured / before.captured:.1f} times as large as last time"

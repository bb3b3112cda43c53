"""A finished job, seed by seed: how each has fared, and what a curator has said of it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

from harvester.archive.storage import Storage
from harvester.errors import InputError
from harvester.planning.restraints import note_of
from harvester.planning.status import state_of
from harvester.quality import events, misses
from harvester.quality.misses import Miss
from harvester.reports import pruning
from harvester.reports.job import JobReport
from harvester.rules import urls
from harvester.rules.lacks import Cause
from harvester.rules.misses import Kind, badness
from harvester.wording import counted, iso_time, one_line
from harvester_db import jobs, reviews, webhooks
from harvester_db.database import Database
from harvester_db.misses import patches_of
from harvester_db.reviews import Verdict
from harvester_db.rows import Figures, Job
from harvester_db.webhooks import Event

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

_SUMMED = Figures._fields[3:]


def subject(database: Database, job_id: int) -> Job:
    """A patch is reviewed as part of the job that it patches."""
    job = jobs.get(database, job_id)
    job = jobs.get(database, job.patch_of) if job.patch_of else job
    if not job.closed:
        raise InputError(f"job {job.id} has not finished; see: harvester job show {job.id}")
    return job


def of_job(database: Database, job_id: int) -> dict[str, Any]:
    """Its seeds come worst first."""
    job = subject(database, job_id)
    names, verdicts = misses.seeds_of(database, job.id), reviews.verdicts_of(database, job.id)
    figures, ended_at, patches = reviews.figures_of(database, job.id), job.ended_at or 0, []
    before = _sums(figures)
    for patch in patches_of(database, job.id):
        its = reviews.figures_of(database, patch.id) if patch.closed else []
        patches.append(
            {"job": patch.id, "state": state_of(patch), "before": before, "after": _sums(its) if its else None}
        )
        if its and (patch.ended_at or 0) >= ended_at:
            figures, ended_at, before = its, patch.ended_at or 0, _sums(its)
    series = {one.seed_id: one.series for one in figures}
    earlier = reviews.latest_before(database, job.id, [one for one in series.values() if one is not None])

    def previous(one: Figures) -> tuple[int, Figures] | None:
        return None if one.series is None else earlier.get(one.series)

    figures.sort(key=lambda one: badness(one, (previous(one) or (0, None))[1]), reverse=True)
    report = JobReport(database, job.id, None)
    return {
        "job": job.id,
        "state": state(names, verdicts),
        "missing": report.missing,
        "remedies": report.remedies,
        "totals": before,
        "patches": patches,
        "seeds": [_seed(names[one.seed_id], one, previous(one), verdicts.get(one.seed_id)) for one in figures],
    }


def state(seed_ids: Collection[int], verdicts: Mapping[int, Verdict]) -> str:
    given = {verdicts[one].verdict if one in verdicts else None for one in seed_ids}
    return "open" if given - {"accept", "reject"} else "accepted" if "accept" in given else "rejected"


def missing(database: Database, job_id: int, seeds: Sequence[str] = (), kinds: Collection[Kind] = ()) -> Iterator[Miss]:
    job = subject(database, job_id)
    if job.pruning:
        raise InputError(f"job {job.id} has been pruned; see: harvester job log {job.id}")
    wanted = set(chosen_seeds(database, job.id, seeds).values())
    found = misses.of_seeds(database, JobReport(database, job.id, None), wanted)
    return (miss for miss in found if not kinds or miss.kind in kinds)


def listed(
    database: Database,
    storage: Storage | None,
    job_id: int,
    seeds: Sequence[str] = (),
    kinds: Collection[Kind] = (),
    causes: Collection[Cause] = (),
) -> Iterator[dict[str, Any]]:
    """The misses as plain values. Those of a pruned job are read from the list that pruning left in the archive."""
    job = subject(database, job_id)
    wanted = set(chosen_seeds(database, job.id, seeds).values())
    if not pruning.is_exported(job):
        found = (miss.as_data() for miss in misses.of_seeds(database, JobReport(database, job.id, None), wanted))
    elif storage and JobReport(database, job.id, None).missing is not None:
        found = (miss for miss in pruning.exported_misses(storage, job) if miss["seed"] in wanted)
    else:
        why = "what it lacks was not counted" if storage else "its misses are in an archive that is not known here"
        raise InputError(f"job {job.id} has been pruned, and {why}; see: harvester job log {job.id}")
    return (
        miss for miss in found if (not kinds or miss["kind"] in kinds) and (not causes or miss["counted_as"] in causes)
    )


def chosen_seeds(database: Database, job_id: int, typed: Sequence[str]) -> dict[int, str]:
    """With none, all. A seed may be typed without its scheme."""
    names = misses.seeds_of(database, job_id)
    ids, chosen = {url: seed_id for seed_id, url in names.items()}, {}
    for text in map(str.strip, typed):
        spellings = (text, *(urls.resolve(f"{scheme}{text}") for scheme in ("", "http://", "https://")))
        if not (url := next((one for one in spellings if one in ids), None)):
            raise InputError(f"{one_line(text, 200)!r} is not a seed of job {job_id}; see: harvester qa show {job_id}")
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
    """With no seeds, on those that are neither accepted nor rejected. Returns how many it was."""
    job, note = subject(database, job_id), note_of(note, "note")
    if running := next((one for one in patches_of(database, job.id) if not one.closed), None):
        raise InputError(f"job {running.id}, which patches job {job.id}, has not finished")
    names, chosen = misses.seeds_of(database, job.id), chosen_seeds(database, job.id, seeds)
    if not seeds:
        settled = {one for one, its in reviews.verdicts_of(database, job.id).items() if its.verdict != "patch"}
        chosen = {one: url for one, url in chosen.items() if one not in settled}
    if not chosen:
        raise InputError(f"each seed of job {job.id} has a verdict; to change one, name the seed")
    has_webhooks = webhooks.has_any(database)
    about = events.about(database, storage, job, JobReport(database, job.id, None).missing) if has_webhooks else None

    def event_for(verdicts: Mapping[int, Verdict]) -> Event | None:
        if not about or state(names, verdicts) != "accepted":
            return None
        rejected = [{"seed": names[one], "note": its.note} for one, its in verdicts.items() if its.verdict == "reject"]
        return events.event("job.accepted", about | {"by": by, "note": note, "rejected_seeds": rejected})

    reviews.judge(database, job.id, [*chosen], (decision, note, by), event_for)
    return len(chosen)


def _sums(figures: Sequence[Figures]) -> dict[str, int]:
    sums = {name: sum(getattr(one, name) for one in figures) for name in _SUMMED}
    return _amounts(Figures(0, None, None, **sums)) | {"failed_seeds": sum(bool(one.failure) for one in figures)}


def _amounts(one: Figures) -> dict[str, int]:
    pages = {
        "captured": one.captured,
        "bytes": one.bytes,
        "challenges": one.challenges,
        "failed_pages": one.failed_pages,
    }
    return pages | {"failed_embeds": one.failed, "excluded_embeds": one.excluded, "broken_embeds": one.broken}


def _seed(url: str, now: Figures, previous: tuple[int, Figures] | None, verdict: Verdict | None) -> dict[str, Any]:
    before = previous and {"job": previous[0], "failure": previous[1].failure, **_amounts(previous[1])}
    given = verdict and {"verdict": verdict.verdict, "note": verdict.note, "by": verdict.given_by}
    return {"seed": url, "failure": now.failure, **_amounts(now), "previous": before} | {
        "remarks": [*_remarks(now, previous[1] if previous else None)],
        "verdict": given | {"at": iso_time(verdict.at)} if given and verdict else None,
    }


def _remarks(now: Figures, before: Figures | None) -> Iterator[str]:
    if now.failure:
        yield now.failure + (", as last time" if before and before.failure else "")
    if now.challenges > bool(now.failure):
        yield counted(now.challenges, "challenge or block page")
    if before and before.captured and not now.failure:
        if now.captured < 0.8 * before.captured:
            yield f"{1 - now.captured / before.captured:.0%} smaller than last time"
        elif now.captured > 2 * before.captured:
            yield f"{now.captured / before.captured:.1f} times as large as last time"

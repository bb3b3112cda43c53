"""What an operator should look at today."""

from __future__ import annotations

import hashlib
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harvester import environment, urls
from harvester.formatting import counted, iso_time, readable_size
from harvester.planning.harvests import firing
from harvester.planning.jobs import status
from harvester.planning.jobs.lifecycle import BY_OPERATOR
from harvester.policy.completeness.lacks import Cause
from harvester.reports.job import alerts, lacks, misses, pruning, seeds
from harvester.reports.live import RECENT_ANSWERS
from harvester.template import load
from harvester_db.admin import webhooks
from harvester_db.core.database import Database
from harvester_db.model import Job, JobState
from harvester_db.planning import harvests, jobs, nodes, restraints, runs
from harvester_db.planning.runs import Run
from harvester_db.postcrawl import reviews
from harvester_db.postcrawl.misses import patches_of
from harvester_db.reporting import dashboard, missing, reports

_RECENT_JOBS, _RECENT_SECONDS = 20, 7 * 86400
_RECENT_RUNS = 200
_LATE = 120.0
_REFUSING = frozenset({401, 403, 429, 451, 503})
_SEEDS_CHECKED = 1000
_FOR_SEEDS = 0.1  # Seeds get this many seconds. The jobs that are left wait for the next call.
_REMEMBERED = 200
_FAILURES = (Cause.FAILED, Cause.SERVER_ERROR, Cause.BLOCKED_BY_SITE)
_MANY_FAILURES, _LARGE_SHARE = 10, 0.1


@dataclass
class Concern:
    kind: str
    text: str
    job: int | None = None
    harvest: str | None = None
    id: str = ""

    def __post_init__(self) -> None:
        # The id follows from the text, so an alert that was dismissed comes back when it has something new to say.
        self.id = hashlib.sha256(self.text.encode("utf-8", "replace")).hexdigest()[:12]


class _CachedFailures(NamedTuple):
    ended_at: float | None = None
    holds_until: float = 0.0
    failed: Sequence[seeds.SeedResult] = ()


class Attention:
    """Lists the concerns. It caches which seeds failed, since that is slow to find and is asked every few seconds."""

    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database, self._folder = database, folder
        self._failed: dict[int, _CachedFailures] = {}

    def concerns(self) -> list[Concern]:
        every = harvests.every(self._database)
        unfinished = dashboard.page_of_jobs(self._database, None, 1000, only_unfinished=True)
        recent = self._recent(unfinished)
        latest = defaultdict[int, list[Run]](list)
        for run in reversed(runs.newest(self._database, _RECENT_RUNS)):
            if not (run.is_test or run.is_import):
                latest[run.harvest_id].append(run)
        return [
            *self._of_front_pages(recent),
            *self._of_machines(unfinished, every),
            *(
                Concern("paused", f"Job {job.id} has paused itself: {job.reason}", job.id)
                for job in unfinished
                if job.state == JobState.PAUSED and job.reason != BY_OPERATOR
            ),
            *(
                Concern("outage", f"Job {job_id}: {status.outages_in_words(waits)}", job_id)
                for job_id, waits in status.awaited(self._database, unfinished).items()
            ),
            *(concern for row in every for concern in _of_harvest(row, latest[row.id])),
            *self._of_jobs(recent),
            *(
                Concern("webhook", f"Events for {urls.split(row.url).origin} are not delivered: {row.problem}")
                for row in webhooks.every(self._database)
                if row.problem
            ),
        ]

    def failed_seeds(self, job: Job) -> Sequence[seeds.SeedResult]:
        """Return the failures among the job's first seeds."""
        cached, began = self._failed.get(job.id), time.monotonic()
        if not cached or cached.ended_at != job.ended_at or (not job.ended_at and began > cached.holds_until):
            failed = _failed_seeds(self._database, job)
            cached = _CachedFailures(job.ended_at, began + 200 * (time.monotonic() - began), failed)
            self._failed = dict([*self._failed.items(), (job.id, cached)][-_REMEMBERED:])
        return cached.failed

    def _recent(self, unfinished: list[Job]) -> list[tuple[Job, str | None, str]]:
        """Return the recent jobs.

        Of a harvest's finished jobs only the latest run's count: older faults may be mended. None of a deleted
        harvest's count.
        """
        found = {job.id: job for job in (*dashboard.page_of_jobs(self._database, None, 200), *unfinished)}
        origins, latest, kept = dashboard.origins(self._database, [*found]), dict[str, int | None](), []
        for job in sorted(found.values(), key=lambda job: -job.id):
            name, kind = (origins[job.id].name, origins[job.id].kind) if job.id in origins else (None, "")
            is_latest = name is None or (
                latest.setdefault(name, job.run_id) == job.run_id and not origins[job.id].deleted_at
            )
            if not job.pruning and (not job.ended_at or (is_latest and job.now - job.ended_at < _RECENT_SECONDS)):
                kept.append((job, name, kind))
        return kept[:_RECENT_JOBS]

    def _of_front_pages(self, recent: list[tuple[Job, str | None, str]]) -> Iterator[Concern]:
        for job, name, _ in recent:
            if job.closed and not job.patch_of and (found := alerts.of_job(self._database, job.id, only_unjudged=True)):
                label = f"{name}, job {job.id}" if name else f"Job {job.id}"
                more = f"; and {counted(len(found) - 1, 'more seed')} replaced or vanished" if len(found) > 1 else ""
                yield Concern("front-page", f"{label}: {found[0].seed}: {found[0].text}{more}", job.id, name)

    def _of_machines(self, unfinished: list[Job], every: list[harvests.Harvest]) -> Iterator[Concern]:
        if self._folder and self._folder.is_dir():
            floor = environment.min_free_disk() if self._database.is_remote else load.load().limits.min_free_disk
            if (free := shutil.disk_usage(self._folder).free) < 3 * floor:
                text = f"The archive's disk has {readable_size(free)} free; crawling stops at {readable_size(floor)}"
                yield Concern("disk", text)
        if not self._database.is_remote:
            return
        alive = nodes.alive(self._database)
        if lack := status.lack_of_scheduler(alive):
            yield Concern("fleet", _sentence(lack))
        for node in alive:
            for problem in filter(None, (node.problem, node.storing_problem)):
                yield Concern("disk" if "disk" in problem else "fleet", f"{node.name}: {problem}")
        wanted = {job.channel for job in unfinished if job.state == JobState.RUNNING}
        wanted |= {harvest.terms.channel for harvest in every if harvest.active and harvest.due_at}
        for channel in sorted(wanted):
            if lack := status.lack_of_worker(channel, alive):
                yield Concern("channel", _sentence(lack))

    def _of_jobs(self, recent: list[tuple[Job, str | None, str]]) -> Iterator[Concern]:
        traps = dashboard.open_findings(self._database, [job.id for job, _, _ in recent])
        paused = restraints.challenged(self._database, [job.id for job, _, _ in recent])
        accounts = missing.of_jobs(self._database, [job for job, _, _ in recent if not job.patch_of])
        deadline = time.monotonic() + _FOR_SEEDS
        for job, name, kind in recent:
            label = f"{name}, job {job.id}" if name else f"Job {job.id}"
            # In a snapshot, dead domains are to be expected. A patch's seeds count with the job that it patches.
            if failed := self._unmended(job, deadline) if kind != "snapshot" and not job.patch_of else ():
                text = f"{label}: {counted(len(failed), 'seed')} failed, such as {failed[0].url} ({failed[0].failure})"
                yield Concern("seeds", text, job.id, name)
            if kind != "snapshot" and self._lacks_much(job, accounts.get(job.id, {})):
                yield Concern("missing", f"{label} {lacks.remark(accounts[job.id])}", job.id, name)
            if count := traps.get(job.id):
                yield Concern(
                    "traps", f"{label}: {counted(count, 'suspected trap')} to confirm or release", job.id, name
                )
            refusal = self._refusal(job, [domain for job_id, _, domain in paused if job_id == job.id])
            if refusal and not self._is_judged(job) and not self._is_let_in_since(job):
                yield Concern("blocked", f"{label}: {refusal}", job.id, name)

    def _refusal(self, job: Job, challenged: Sequence[str]) -> str | None:
        """Say which sites turn the job away, if any do."""
        if challenged:
            return f"challenge pages have paused {counted(len(challenged), 'domain')}, such as {challenged[0]}"
        if not (hosts := self._blocking(job)):
            return None
        more = f" and {len(hosts) - 3:,} more" if len(hosts) > 3 else ""
        return f"most requests are refused by {', '.join(hosts[:3])}{more}"

    def _lacks_much(self, job: Job, lacking: Mapping[str, int]) -> bool:
        """Whether a failed login or many failures have spoilt a job on which no curator has yet given a verdict."""
        failures = sum(lacking.get(cause, 0) for cause in _FAILURES)
        is_spoilt = Cause.LOGIN_FAILED in lacking or failures >= max(_MANY_FAILURES, _LARGE_SHARE * job.objects)
        if not is_spoilt:
            return False
        return all(
            given.verdict == reviews.VerdictKind.PATCH for given in reviews.verdicts_of(self._database, job.id).values()
        )

    def _is_judged(self, job: Job) -> bool:
        """Whether a curator has accepted or rejected every seed of the job, or of the job that it patches."""
        subject = job.patch_of or job.id
        given = reviews.verdicts_of(self._database, subject) if job.closed else {}
        settled = {seed_id for seed_id, last in given.items() if last.verdict != reviews.VerdictKind.PATCH}
        return bool(settled) and settled >= misses.seeds_of(self._database, subject).keys()

    def _is_let_in_since(self, job: Job) -> bool:
        """Whether a later patch has fetched all that the sites had refused."""
        if not any(patch.closed and patch.id > job.id for patch in patches_of(self._database, job.patch_of or job.id)):
            return False
        lacking = missing.of_jobs(self._database, [job]).get(job.id)
        return lacking is not None and not lacking.keys() & _FAILURES

    def _unmended(self, job: Job, deadline: float) -> Sequence[seeds.SeedResult]:
        failed = (
            self.failed_seeds(job)
            if time.monotonic() < deadline
            else self._failed.get(job.id, _CachedFailures()).failed
        )
        checked = [seed.url for seed in failed[:_SEEDS_CHECKED]]
        seen_to = reviews.seen_to(self._database, job.id, checked) if checked and job.ended_at else ()
        return [seed for seed in failed if seed.url not in seen_to]

    def _blocking(self, job: Job) -> list[str]:
        refused, every = Counter[str](), Counter[str]()
        for host, answer, count in dashboard.latest_answers(self._database, job.id, RECENT_ANSWERS):
            every[host] += count
            refused[host] += count if answer in _REFUSING else 0
        return [host for host, count in refused.most_common() if count >= 3 and 2 * count > every[host]]


def _failed_seeds(database: Database, job: Job) -> list[seeds.SeedResult]:
    if pruning.is_exported(job):
        kept = [seeds.SeedResult._make(result) for result in reports.kept_seed_results(database, job.id)]
        return [result for result in kept if result.failure]
    plan = jobs.plan(database, job.id, most=2 * _SEEDS_CHECKED)
    own = [seed for seed in plan.seeds if seed.parent_id is None][:_SEEDS_CHECKED]
    derived = [seed for seed in plan.seeds if seed.parent_id]
    results = seeds.results(database, job.id, load.from_stored(plan.template), own + derived)
    return [result for result in results if result.failure and (result.status or job.ended_at)]


def _of_harvest(harvest: harvests.Harvest, latest: list[Run]) -> Iterator[Concern]:
    name, is_running = harvest.name, bool(latest and latest[0].unfinished)
    if harvest.problem:
        yield Concern("schedule", f"{name} could not be started: {harvest.problem}", None, name)
    elif harvest.active and harvest.due_at and harvest.due_at < harvest.now - _LATE:
        if not firing.definition_of(harvest).continues:
            yield Concern(
                "schedule", f"{name} was due at {iso_time(harvest.due_at)[:16]}Z, and has not started", None, name
            )
    elif harvest.skipped and is_running and _has_missed(harvest, latest[0]):
        yield Concern("schedule", f"{name} has skipped a firing, since its last run is still going", None, name)
    whole = [run for run in latest if run.state == runs.RunState.FINISHED][:2]
    if harvest.kind != "continuous" and len(whole) == 2 and harvest.now - (whole[0].ended_at or 0) < _RECENT_SECONDS:
        (new, old), factor = whole, 2
        is_far = any(max(a, b) > factor * min(a, b) for a, b in ((new.objects, old.objects), (new.bytes, old.bytes)))
        if is_far and max(new.objects, old.objects) >= 20:
            sizes = [f"{counted(run.objects, 'URL')} ({readable_size(run.bytes)})" for run in whole]
            yield Concern("size", f"{name} captured {sizes[0]}, against {sizes[1]} the time before", None, name)


def _has_missed(harvest: harvests.Harvest, run: Run) -> bool:
    due = firing.timetable_of(harvest, firing.definition_of(harvest)).next_after(run.created_at)
    return due is not None and due < harvest.now


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]

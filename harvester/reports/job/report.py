"""All that is reported of one job, read from the database when it is first needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property

from typing_extensions import TypedDict

from harvester.archive.storage import Storage
from harvester.formatting import counted
from harvester.planning.jobs import status
from harvester.reports.job import account, remedies, seeds, tables
from harvester.reports.job.seeds import SeedResult
from harvester.template import load
from harvester_db.core.database import Database
from harvester_db.crawl import files, trap_states
from harvester_db.model import Job, JobState
from harvester_db.planning import jobs
from harvester_db.planning.runs import Run
from harvester_db.reporting import missing, reports
from harvester_db.reporting.missing import Missing
from harvester_db.reporting.pruning import Stage
from harvester_db.reporting.reports import QueueReport, Tally


class Counts(TypedDict):
    captured: int
    bytes: int
    errors: int
    failed: int
    pending: int


class JobCounts(Counts):
    job: int
    reason: str | None
    waiting_for: str | None
    missing: Missing | None


class JobFigures(JobCounts):
    finished: bool
    revisits: int
    challenges: int
    seconds: float
    files: list[str]
    metadata: str | None
    failed_seeds: dict[str, str]
    redirected_seeds: dict[str, str]
    stopped_domains: dict[str, str]
    traps: dict[str, str]


class JobSummary(JobFigures):
    remedies: dict[str, list[str]]


def counts_of(row: Job | Run) -> Counts:
    return Counts(captured=row.objects, bytes=row.bytes, errors=row.errors, failed=row.failed, pending=row.pending)


class JobReport:
    """The figures, seed results and text reports of a job. Each part is read once."""

    def __init__(
        self, database: Database, job_id: int, storage: Storage | None, left_out: Collection[str] = ()
    ) -> None:
        """The figures take no lists from the reports that are named in `left_out`."""
        self.job = jobs.get(database, job_id)
        self._database, self._storage, self._left_out = database, storage, left_out

    @cached_property
    def seed_results(self) -> list[SeedResult]:
        if self.job.pruning not in (None, Stage.BEGUN):
            return [SeedResult._make(kept) for kept in reports.kept_seed_results(self._database, self.job.id)]
        plan = jobs.plan(self._database, self.job.id)
        return list(seeds.results(self._database, self.job.id, load.from_stored(plan.template), plan.seeds))

    @cached_property
    def queues(self) -> list[QueueReport]:
        return reports.accepted_queues(self._database, self.job.id)

    @cached_property
    def hosts(self) -> list[Tally]:
        return reports.tallies(self._database, self.job.id, "host")

    @cached_property
    def missing(self) -> Missing | None:
        """What it lacks, by cause; for a patch, what the job that it patches still lacks.

        None if the job was pruned by a release that kept no account.
        """
        stored = missing.of_jobs(self._database, [self.job])
        if self.job.id in stored:
            return stored[self.job.id]
        subject = JobReport(self._database, self.job.patch_of, self._storage) if self.job.patch_of else self
        return account.count(self._database, subject) if subject.job.pruning in (None, Stage.BEGUN) else None

    @cached_property
    def remedies(self) -> dict[str, list[str]]:
        """The commands that mend what the job lacks, by cause."""
        found = remedies.for_job(self._database, self.job, self.missing)
        return {cause.value: remedy.commands for cause, remedy in found.items()}

    @property
    def summary(self) -> JobSummary:
        return {**self.figures, "remedies": self.remedies}

    @cached_property
    def figures(self) -> JobFigures:
        job, results = self.job, [] if "seeds" in self._left_out else self.seed_results
        queues = [] if "domains" in self._left_out else self.queues
        traps = [] if "traps" in self._left_out else trap_states.of_job(self._database, job.id)
        names = [file.name for file in files.stored(self._database, job.id)]
        metadata = [file.name for file in files.stored(self._database, job.id, is_metadata=True)]
        locate = self._storage.locate if self._storage else str
        stopped = (queue for queue in queues if queue.stop_reason or queue.parked)
        return {
            "job": job.id,
            "finished": job.state == JobState.FINISHED,
            "reason": job.reason,
            **counts_of(job),
            "revisits": job.revisits,
            "challenges": job.challenges,
            "seconds": round(job.elapsed, 3),
            "waiting_for": status.outages_awaited(self._database, job),
            "missing": self.missing,
            "files": [locate(name) for name in names],
            "metadata": locate(metadata[-1]) if metadata else None,
            "failed_seeds": {row.url: row.failure for row in results if row.failure},
            "redirected_seeds": {row.url: row.left_scope for row in results if row.left_scope},
            "stopped_domains": {queue.name: tables.stop_reason(queue, job) for queue in stopped},
            "traps": {
                row.finding.shape: f"{row.finding.kind}, {counted(row.parked, 'URL')} parked"
                for row in traps
                if row.parked
            },
        }

    def lines(self, name: str) -> Iterable[str]:
        """Return the lines of the report with this name, which is one of `tables.NAMES`."""
        match name:
            case "seeds":
                return tables.seeds(self.seed_results)
            case "hosts":
                return tables.hosts(self.hosts)
            case "domains":
                return tables.domains(self.queues, self.job, self.missing)
            case "mimetype":
                return tables.media_types(reports.tallies(self._database, self.job.id, "media_type"))
            case "responsecode":
                return tables.statuses(reports.tallies(self._database, self.job.id, "status"))
            case "traps":
                return tables.traps(trap_states.of_job(self._database, self.job.id))
            case _:
                return tables.crawl(self.job, self.figures, self.seed_results, self.hosts)

"""A job's account of what it lacks: its misses, counted by cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from harvester.policy.completeness import lacks
from harvester.policy.completeness.lacks import Cause
from harvester.reports.job import misses, surplus
from harvester.reports.job.misses import Miss
from harvester_db.core.database import Database
from harvester_db.model import Figures, JobState
from harvester_db.postcrawl import misses as queries
from harvester_db.reporting.missing import Missing

if TYPE_CHECKING:
    from harvester.reports.job.report import JobReport


def count(database: Database, report: JobReport) -> Missing:
    """Count what a job lacks as it is now. The job must not be pruned."""
    if report.job.state == JobState.FINISHED:
        counts = Counter(miss.lack for miss in misses.of_job(database, report))
        counts.update(_surplus(database, report.job.id))
    else:
        # The queues of a job at work can hold millions, and their counters say all that is needed of those.
        counts = Counter(miss.lack for miss in misses.of_job(database, report, with_queued=False))
        for queue in report.queues:
            counts[lacks.of_queued(queue.stop_reason, None)] += queue.pending
    return _with_unlisted(database, report.job.id, counts)


def with_figures(database: Database, report: JobReport) -> tuple[Missing, list[Figures]]:
    """Return what a finished job lacks and the figures of its seeds, from one reading of its misses."""
    counts = Counter[Cause | None]()

    def counting(found: Iterable[Miss]) -> Iterator[Miss]:
        for miss in found:
            counts[miss.lack] += 1
            yield miss

    counts.update(_surplus(database, report.job.id))
    figures = misses.figures(database, report, counting(misses.of_job(database, report)))
    return _with_unlisted(database, report.job.id, counts), figures


def unlisted(database: Database, job_id: int) -> Counter[Cause]:
    """The links that the job and its patches refused past frontier.max_refused. One URL may count many times."""
    counts = Counter[Cause]()
    for reason, sightings in queries.unlisted_refusals(database, job_id).items():
        if cause := lacks.of_unlisted(reason):
            counts[cause] += sightings
    return counts


def _surplus(database: Database, job_id: int) -> Counter[Cause]:
    return surplus.count(database, [job_id, *(patch.id for patch in queries.patches_of(database, job_id))])


def _with_unlisted(database: Database, job_id: int, counts: Counter[Cause | None]) -> Missing:
    counts.update(unlisted(database, job_id))
    return {cause.value: counts[cause] for cause in Cause if counts[cause]}

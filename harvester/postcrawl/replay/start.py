"""The page at which a replay opens, as TIME/URL."""

from __future__ import annotations

from harvester.access.gate import Audience, Gate
from harvester.errors import InputError, Problem
from harvester.formatting import compact_time
from harvester.postcrawl.replay import addresses
from harvester.reports.job.misses import spoilt_since
from harvester.reports.job.report import JobReport
from harvester_db.archive import entries, stored_files, verification
from harvester_db.core.database import Database


def of_audience(database: Database, audience: Audience, url: str | None = None) -> str:
    """Open at the audience's job, or else at the newest that it is given."""
    job_id = audience.job_id
    for number in [job_id] if job_id else reversed(verification.job_ids(database, None)):
        files = stored_files.listed(database, job_id=number)
        if file := next((file for file in files if audience.includes(file) and not file.is_metadata), None):
            if start := of_job(database, file.main_job_id, url):
                return start
            # An import has no seeds.
            shown = filter(Gate(database, audience).allows, entries.in_file(database, file.id))
            if page := next((entry for entry in shown if entry.status == 200 and "html" in entry.media_type), None):
                return addresses.ending(page.url, compact_time(page.time))
            return ""
    if not job_id and next(stored_files.listed(database), None):
        raise InputError("the archive has only test runs", Problem.ONLY_TEST_RUNS)
    raise InputError("no file is sealed yet; a job seals its files when it is paused or ends")


def of_job(database: Database, job_id: int, url: str | None = None) -> str | None:
    """The URL is by default that of the first seed that did not fail."""
    report = JobReport(database, job_id, None)
    if not (url or report.seed_results):
        return None
    url = url or min(report.seed_results, key=lambda seed: bool(seed.failure)).url
    pages = [url, *(seed.redirect for seed in report.seed_results if seed.url == url and seed.redirect)]
    good = spoilt_since(database, report.job.main_id, pages).values()
    return addresses.ending(url, min(good, default=compact_time(report.job.ended_at or report.job.touched_at)))

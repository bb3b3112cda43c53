"""What follows a job's end: its statistics, its metadata WARC, and what later runs learn from it.

It is done under a lease, as crawling is, so whoever dies at it leaves a file that recovery deletes and a job that
another closes.
"""

from __future__ import annotations

import contextlib
import itertools
import logging
import math
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harvester import environment, urls
from harvester.archive.storage import Storage
from harvester.archive.writer import Writer
from harvester.errors import StorageError
from harvester.formatting import compact_time
from harvester.planning.jobs.lifecycle import CANCELLED
from harvester.postcrawl.closing import metadata
from harvester.postcrawl.notifications import events
from harvester.postcrawl.records import index_files
from harvester.reports.job import account, alerts, tables
from harvester.reports.job.report import JobReport
from harvester.template import load
from harvester.template.model import Template
from harvester.urls.domains import is_address, is_public_suffix, registered_domain
from harvester_db.admin import webhooks
from harvester_db.core.database import Database
from harvester_db.crawl import files, leases
from harvester_db.errors import DatabaseError, DataRefused, LeaseLost
from harvester_db.model import Figures, Job, Lease
from harvester_db.planning import jobs, registry, runs
from harvester_db.planning.runs import Run
from harvester_db.postcrawl import closing, reviews
from harvester_db.reporting import outcomes
from harvester_db.reporting.outcomes import DomainOutcome

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Closer:
    """Closes finished jobs: writes their indexes and metadata WARC, and records their outcomes."""

    database: Database
    storage: Storage
    folder: Path  # The sealed file is left here for recovery to store.
    disk: str
    lease_seconds: float = math.inf

    def close_all(self) -> int:
        """Return how many jobs were closed. One that fails holds up no other, and is retried when its lease expires."""
        closed = 0
        for job_id in closing.unclosed(self.database):
            try:
                if self.close(job_id):
                    closed += 1
            except DataRefused as error:
                log.warning("job %d could not be closed: %s", job_id, error, extra={"job": job_id})
            except (DatabaseError, StorageError):
                raise
            except Exception:
                log.exception("job %d could not be closed", job_id, extra={"job": job_id})
        return closed

    def close(self, job_id: int) -> bool:
        """Close a job. Return False if it is closed already, or another process is closing it."""
        name = f"closing-{uuid.uuid4()}"
        if not (lease := closing.begin(self.database, job_id, name, self.lease_seconds)):
            return False
        try:
            with leases.renewed(self.database, name, self.lease_seconds):
                self._close(lease)
        except LeaseLost:  # The job has been reopened.
            return False
        except DataRefused:
            raise  # The lease is left to expire, since another try at once would fail too.
        except (DatabaseError, StorageError):
            with contextlib.suppress(DatabaseError):
                leases.revoke(self.database, job_id, name)
            raise
        return True

    def _close(self, lease: Lease) -> None:
        database, report = self.database, JobReport(self.database, lease.job_id, self.storage)
        job, template = report.job, load.from_stored(jobs.template(database, lease.job_id))
        run = runs.get(database, job.run_id) if job.run_id else None
        is_test = bool(run and run.is_test)
        if run and run.kind == "continuous" and not (is_test or job.patch_of):
            from harvester.planning.harvests import continuous  # Other jobs need not pay for this import.

            continuous.learn(database, self.storage, self.folder, job, run.harvest_id)
        if not is_test and registry.has_any(database):
            registry.note_sightings(database, job.id, _linked_domains(database, report))
        if not is_test:
            index_files.store_indexes(database, self.storage, job.id, self.folder)
        reviewed = JobReport(database, job.patch_of, self.storage) if job.patch_of else report
        missing, figures = (None, []) if reviewed.job.pruning else account.with_figures(database, reviewed)
        report.missing = missing  # The reports then need not count the misses again.
        # In a snapshot, domains that die or change hands are to be expected.
        if not (run and run.kind == "snapshot"):
            figures = self._with_alerts(reviewed, figures)
        stem = f"{template.warc.prefix.replace('{host}', 'host')}-{compact_time(time.time())}-{job.id}"
        file = files.begin(
            database, lease, self.disk, lambda serial: f"{stem}-metadata-{serial}.warc.gz", is_metadata=True
        )
        with contextlib.closing(Writer(self.folder, file.name)) as writer:
            for record in metadata.records_of(database, report, template, file.name, self.folder):
                writer.append(record)
            writer.sync()
        sealed = file._replace(length=writer.length, sha256=writer.sha256.hexdigest())
        about = events.about(database, self.storage, job, missing, sealed) if webhooks.has_any(database) else None
        if about:
            about["alerts"] = [vars(alert) for alert in alerts.among(database, figures)]
        found = [] if is_test else list(_outcomes(database, report))
        event = events.event("job.ended", about) if about else None
        closing.end(database, lease, sealed, found, figures, missing, event, _after_closing(job, run, template))

    def _with_alerts(self, report: JobReport, figures: list[Figures]) -> list[Figures]:
        series = [seed.series for seed in figures if seed.series is not None]
        if not (earlier := reviews.latest_before(self.database, report.job.id, series)):
            return figures
        from harvester.postcrawl.compare import front_pages  # A first crawl need not pay for this import.

        return front_pages.with_alerts(self.database, self.storage, self.folder, report, figures, earlier)


def _after_closing(job: Job, run: Run | None, template: Template) -> Literal["check", "patch"] | None:
    """Say whether the job's replay is to be checked, and what it lacks then patched."""
    if job.patch_of or not job.objects or job.reason in (CANCELLED, "abandoned"):
        return None
    is_named = bool(run and run.harvest and run.kind == "selective" and not run.is_test)
    is_usual = is_named and template.browser.enabled is not False and environment.checks_replay()
    if template.qa.replay == "always" or (template.qa.replay == "auto" and is_usual):
        return "patch" if template.qa.patch else "check"
    return None


def _outcomes(database: Database, report: JobReport) -> Iterator[DomainOutcome]:
    counted = outcomes.counts(database, report.job.id)
    for queue in outcomes.queues(database, report.job.id):
        reason = tables.stop_reason(queue.report, report.job, report.missing)
        is_empty = reason in ("completed", "blocked") and not queue.report.objects + queue.carried_objects
        counts = counted.get(queue.id) or outcomes.Counts()
        yield DomainOutcome(
            domain=registered_domain(queue.report.name),
            queue_id=queue.id,
            objects=queue.report.objects,
            bytes=queue.report.bytes,
            revisits=counts.revisits,
            saved_bytes=counts.saved_bytes,
            remaining=queue.report.pending + queue.report.parked,
            stop_reason=outcomes.NOTHING if is_empty else reason,
            carried_objects=queue.carried_objects,
            carried_bytes=queue.carried_bytes,
            statuses=counts.statuses,
            media_types=counts.media_types,
        )


def _linked_domains(database: Database, report: JobReport) -> dict[str, str]:
    """Return the domains that the job linked to or embedded from, each with one of its URLs."""
    found: dict[str, str] = {}
    embedded = (f"http://{tally.name}/" for tally in report.hosts if tally.name != "dns:")
    for href in itertools.chain(closing.refused_urls(database, report.job.id), embedded):
        host = urls.split(href).host if href.startswith(urls.HARVESTED_SCHEMES) else ""
        domain = registered_domain(host) if 0 < len(host) < 254 else ""
        if domain and domain not in found and not (is_address(host) or is_public_suffix(host)):
            found[domain] = href[:500]
    return found

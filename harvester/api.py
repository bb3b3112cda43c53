"""The public Python API. docs/api.md is its contract."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from harvester import seeds as seed_lists
from harvester.errors import InputError
from harvester.local.crawl import CrawlRequest, prepared
from harvester.reports.job.summary import Progress, Summary
from harvester.services import watching
from harvester.services.caller import Caller
from harvester.urls.address_guard import read_network
from harvester_db.model import Job

log = logging.getLogger(__name__)


def run_crawl(
    seeds: str | Iterable[str] = (),
    *,
    workspace: str | os.PathLike[str] = "harvest",
    template: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    workers: int = 1,
    allow_networks: str | Iterable[str] = (),
    fresh: bool = False,
    on_progress: Callable[[Progress], object] | None = None,
) -> Summary:
    """Archive `seeds` into `workspace`, as `harvester crawl` does, resuming its unfinished job if it has one.

    Raises InputError for a bad argument, and HarvesterError if the work cannot go on. After Ctrl-C it seals its
    files and then raises KeyboardInterrupt.
    """
    given = seed_lists.from_arguments(_listed(seeds))
    if given.bad_rows and not given.seeds:
        raise InputError(str(given.bad_rows[0]))
    for remark in (*given.bad_rows, *given.notes):
        log.warning("%s", remark)
    request = CrawlRequest(
        folder=Path(workspace),
        seeds=given.seeds,
        template=None if template is None else os.fspath(template),
        settings=settings or {},
        workers=workers,
        networks=[read_network(text) for text in _listed(allow_networks)],
        fresh=fresh,
        prefixes=given.prefixes,
    )

    def watch(job: Job) -> None:
        if on_progress:
            progress = Progress(
                captured=job.objects,
                bytes=job.bytes,
                errors=job.errors,
                failed=job.failed,
                pending=job.pending,
                seconds=job.elapsed,
                waiting_for=watching.outage(caller, job),
            )
            on_progress(progress)

    with prepared(request) as crawl:
        caller = Caller(crawl.workspace.database, address="the Python API")
        watching.record_crawl(caller, crawl.config.job_id, crawl.resumed)
        for warning in crawl.config.template.warnings:
            log.warning("the template's scope is not whole: %s", warning)
        summary = crawl.run(watch)
    if crawl.interrupted:
        raise KeyboardInterrupt
    return summary


def _listed(values: str | Iterable[str]) -> list[str]:
    found = [values] if isinstance(values, str) else list(values)
    for value in found:
        if not isinstance(value, str):
            raise InputError(f"seeds and networks must be text, not {value!r}")
    return found

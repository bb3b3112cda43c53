"""A job's log and reports, rendered from the database into a folder."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harvester.archive.storage import Storage
from harvester.reports.job import crawl_log, pruning, tables
from harvester.reports.job.report import JobReport
from harvester.reports.job.summary import Summary
from harvester.system.disk import storage_errors
from harvester_db.core.database import Database


def write_reports(database: Database, job_id: int, folder: Path, storage: Storage) -> Summary:
    report = JobReport(database, job_id, storage)
    log = (
        pruning.exported_log(storage, report.job)
        if pruning.is_exported(report.job)
        else crawl_log.lines(database, job_id)
    )
    _write(folder / "crawl.log", log)
    for name in tables.NAMES:
        _write(folder / f"{name}-report.txt", report.lines(name))
    figures: dict[str, Any] = dict(report.summary)
    figures["metadata"] = figures["metadata"] and Path(figures["metadata"])
    return Summary(files=[*map(Path, figures.pop("files"))], reports=folder, **figures)


def _write(path: Path, lines: Iterable[str]) -> None:
    part = path.with_name(f".{path.name}.part")
    with storage_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with part.open("w", encoding="utf-8") as file:
                file.writelines(lines)
            part.replace(path)
        finally:
            part.unlink(missing_ok=True)

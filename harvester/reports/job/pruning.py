"""Moving a finished job's rows into compressed files beside its WARCs. It can be cut short and run again."""

from __future__ import annotations

import gzip
import io
import itertools
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from harvester.archive.storage import Storage, checksum
from harvester.errors import StorageError
from harvester.formatting import compact_time, counted
from harvester.reports.job import crawl_log, misses
from harvester.reports.job.report import JobReport
from harvester.system.disk import open_synced, storage_errors
from harvester.template import load, trees
from harvester_db.core.database import Database
from harvester_db.model import Job
from harvester_db.planning import jobs, runs
from harvester_db.reporting import pruning, reports
from harvester_db.reporting.pruning import Stage

_LOG, _URLS, _CAPTURES, _MISSES = "crawl.log", "urls.jsonl", "captures.jsonl", "misses.jsonl"
_FOR_COMPLAINTS = ("http.user_agent", "http.contact", "robots.policy")
_STILL_NEEDED = ("name", "version", "mirror.", "frontier.canonicalise", "scope.kind", *_FOR_COMPLAINTS)


def prune(
    database: Database,
    storage: Storage,
    scratch: Path,
    job_id: int,
    with_frontier: bool,
    audit: Callable[[str], None] = lambda _: None,
) -> int | None:
    """Prune a job, and return how many rows left the database, or None if they are still needed.

    No row leaves until all are in stored files.
    """
    with storage_errors(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    stage = pruning.begin(database, job_id)
    if stage is None:
        return None
    if stage == Stage.BEGUN:
        _export(database, storage, scratch, job_id)
    with storage_errors(scratch):
        for left_by_a_crash in scratch.glob(f".{_name(jobs.get(database, job_id), '*')}.*"):
            left_by_a_crash.unlink(missing_ok=True)
    # The metadata WARC has the whole template, whose lists of traps would otherwise be most of what a job leaves.
    template = load.from_stored(jobs.template(database, job_id))
    whole = load.beyond_default(template, with_name=True)
    kept, sites = _only(whole, _STILL_NEEDED), whole.get("sites", ())
    if sites := [site | {"set": settings} for site in sites if (settings := _only(site["set"], _FOR_COMPLAINTS))]:
        kept["sites"] = sites
    # What a cycle left is among its harvest's known URLs, and every cycle has a row for each of those.
    run_id = jobs.get(database, job_id).run_id
    is_cycle = run_id is not None and runs.get(database, run_id).kind == "continuous"
    rows, stage = pruning.delete(database, job_id, with_frontier or is_cycle, template.http.keep_cookies)
    pruning.end(database, job_id, stage, kept, lambda: audit(f"pruned job {job_id}, of {counted(rows, 'row')}"))
    return rows


def _only(tree: trees.Tree, keys: tuple[str, ...]) -> trees.Tree:
    kept = trees.Tree()
    for key, value in trees.flattened(tree):
        if key.startswith(keys):
            kept = trees.merged(kept, trees.nested(key, value))
    return kept


def is_exported(job: Job) -> bool:
    return job.pruning not in (None, Stage.BEGUN)


def exported_log(storage: Storage, job: Job) -> Iterator[str]:
    return _lines(storage, _name(job, _LOG))


def exported_captures(storage: Storage, job: Job, holding: str = "") -> Iterator[dict[str, Any]]:
    """Yield the rows whose JSON holds a text. Parsing the others would take most of the time."""
    return (json.loads(line) for line in _lines(storage, _name(job, _CAPTURES)) if holding in line)


def captures(
    database: Database, storage: Storage, job_id: int, columns: Sequence[str] | None = None
) -> Iterator[Mapping[str, Any]]:
    """Yield the rows of all a job's captures, even if it is pruned, or the scheduler prunes it meanwhile."""
    given = 0
    for page in pruning.capture_pages(database, job_id, columns):
        # A page that was read before the job is found unmarked is whole, and the file has the rows in the same order.
        if is_exported(job := jobs.get(database, job_id)):
            yield from itertools.islice(exported_captures(storage, job), given, None)
            return
        yield from (row._mapping for row in page)
        given += len(page)


def url_rows(database: Database, storage: Storage, job_id: int) -> Iterator[Mapping[str, Any]]:
    """Yield the rows of all a job's URLs. Some come twice if the scheduler prunes it meanwhile."""
    if not is_exported(jobs.get(database, job_id)):
        yield from pruning.url_rows(database, job_id)
    if is_exported(job := jobs.get(database, job_id)):
        yield from map(json.loads, _lines(storage, _name(job, _URLS)))


def exported_url(storage: Storage, job: Job, href: str) -> dict[str, Any] | None:
    field = f'"url": {json.dumps(href)},'
    return next((json.loads(line) for line in _lines(storage, _name(job, _URLS)) if field in line), None)


def exported_misses(storage: Storage, job: Job) -> Iterator[dict[str, Any]]:
    return map(json.loads, _lines(storage, _name(job, _MISSES)))


def exported_names(job: Job) -> list[str]:
    """The files that hold the rows of a pruned job."""
    if not is_exported(job):
        return []
    parts = [_LOG, _URLS, _CAPTURES, *([] if job.patch_of else [_MISSES])]
    return [_name(job, part) for part in parts]


def may_never_have_existed(storage: Storage, name: str) -> bool:
    """Tell whether this is an absent file of misses, which the first release did not write."""
    return name.endswith(f"-{_MISSES}.gz") and storage.size(name) is None


def is_sound(storage: Storage, name: str) -> bool:
    """Whether such a file is there and whole. The database has no checksum of it, so gzip's own must serve."""
    try:
        for _ in _lines(storage, name):
            pass
        return bool(storage.size(name))
    except StorageError:
        return False


def _lines(storage: Storage, name: str) -> Iterator[str]:
    with storage.open(name, 0) as stream:
        try:
            yield from io.TextIOWrapper(gzip.GzipFile(fileobj=stream, mode="rb"), "utf-8")
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise StorageError(f"cannot read {storage.locate(name)}: {error}") from error


def _name(job: Job, part: str) -> str:
    # With the time, so that two databases can share an archive.
    return f"job-{job.id}-{compact_time(job.created_at)}-{part}.gz"


def _export(database: Database, storage: Storage, scratch: Path, job_id: int) -> None:
    # Rows go only once the job is marked as exported. So whatever was read before finding it unmarked is whole, and
    # a run that another has overtaken must keep nothing.
    def is_overtaken() -> bool:
        return is_exported(jobs.get(database, job_id))

    report = JobReport(database, job_id, storage)
    parts = {_LOG: crawl_log.lines(database, job_id)}
    for part, rows in (
        (_URLS, pruning.url_rows(database, job_id)),
        (_CAPTURES, pruning.capture_rows(database, job_id)),
    ):
        parts[part] = (json.dumps(dict(row), default=bytes.hex) + "\n" for row in rows)
    if not report.job.patch_of:
        parts[_MISSES] = (json.dumps(miss.as_data()) + "\n" for miss in misses.of_job(database, report))
    for part, lines in parts.items():
        name = _name(report.job, part)
        path = scratch / f".{name}.{os.urandom(4).hex()}"
        try:
            with storage_errors(scratch):
                _write(path, name, lines)
                if is_overtaken():
                    return
                storage.store(path, name, checksum(path))
        finally:
            path.unlink(missing_ok=True)
    tallies = {kind: reports.tallies(database, job_id, kind) for kind in get_args(reports.TallyKind)}
    seed_ids = (seed.id for seed in jobs.plan(database, job_id).seeds if seed.parent_id is None)
    seed_results, missing = dict(zip(seed_ids, report.seed_results, strict=True)), report.missing
    if not is_overtaken():
        pruning.mark_exported(database, job_id, tallies, seed_results, missing)


def _write(path: Path, name: str, lines: Iterable[str]) -> None:
    with (
        open_synced(path, "wb") as file,
        gzip.GzipFile(name, "wb", 6, file, mtime=0) as packed,
        io.TextIOWrapper(packed, "utf-8") as text,
    ):
        text.writelines(lines)

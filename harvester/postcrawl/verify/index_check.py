"""Whether the CDXJ file beside each WARC is the one that would be written now."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from harvester import urls
from harvester.archive.storage import Storage
from harvester.errors import Notice, Problem, StorageError
from harvester.formatting import counted, one_line
from harvester.postcrawl.records import cdxj, index_files, scratch
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.index_files import Indexer
from harvester.urls.domains import is_address
from harvester_db.core.database import Database
from harvester_db.model import File


class Checked(NamedTuple):
    faults: list[tuple[int, str, str]]  # Each fault has the job, the index's name, and what is wrong.
    outdated: list[str]  # These indexes are just as an earlier version wrote them, but would now be written otherwise.


def check(database: Database, storage: Storage, job_ids: list[int], damaged: Collection[str | None]) -> Checked:
    """Check the jobs' indexes. `damaged` names the files that are at fault themselves, whose indexes are skipped."""
    checked = Checked([], [])
    with scratch.folder("harvester-verify") as folder:
        for indexer in index_files.indexers(database, storage, job_ids, folder):
            # Closing writes the indexes, so those of a job that is or has been at work meanwhile are not due yet.
            if all(job.closed for job in indexer.current.jobs):
                found = _of_job(storage, indexer, damaged)
                if _states(indexer.current) == _states(CurrentRecords(database, storage, indexer.current.job.id)):
                    checked.faults.extend(found.faults)
                    checked.outdated.extend(found.outdated)
    return checked


def _states(current: CurrentRecords) -> list[tuple[int, bool, str | None]]:
    return [(job.id, job.closed, job.pruning) for job in current.jobs]


def _of_job(storage: Storage, indexer: Indexer, damaged: Collection[str | None]) -> Checked:
    checked = Checked([], [])
    for file in indexer.files:
        if not (name := index_files.index_name(file)) or file.name in damaged:
            continue
        try:
            expected = _of_the_web(indexer.lines(file))
        except StorageError as error:
            checked.faults.append((file.job_id, name, f"it cannot be checked: {one_line(str(error), 400)}"))
            continue
        try:
            with storage.open(name, 0) as stream:
                found = _of_the_web(stream.read().decode("latin-1").splitlines(keepends=True))
            fault = _difference(found, expected)
            if fault and not indexer.current.job.is_import and _is_of_first_release(found, indexer, file):
                checked.outdated.append(name)
                continue
        except StorageError as error:
            fault = str(error)
        if fault:
            text = Notice(one_line(fault, 400), Problem.INDEX_DAMAGED, job=indexer.current.job.id)
            checked.faults.append((file.job_id, name, text))
    return checked


def _of_the_web(lines: Iterable[str]) -> list[str]:
    """Drop screenshots, which an index has only if it was made from the file and not from the database."""
    return [line for line in lines if not line.startswith("urn:")]


def _difference(found: list[str], expected: list[str]) -> str | None:
    if found == expected:
        return None
    lacking, wrong = sorted(set(expected) - set(found)), sorted(set(found) - set(expected))
    parts = []
    if lacking:
        parts.append(f"lacks {counted(len(lacking), 'line')}, such as that for {lacking[0].partition(' ')[0][:150]}")
    if wrong:
        parts.append(f"has {counted(len(wrong), 'wrong line')}")
    return f"the index {', and '.join(parts) or 'is out of order, or repeats a line'}"


def _is_of_first_release(found: list[str], indexer: Indexer, file: File) -> bool:
    """Recognise an index of the first release, which has every record under simpler keys and is not damaged."""
    entries = [entry for entry in indexer.entries(file) if entry.url.startswith(urls.WEB_SCHEMES)]
    if file.name.endswith(".warc") and any(entry.method != "GET" for entry in entries):
        # That release read such a file rather than the database, and left each record's blank lines out of its length.
        entries = [entry._replace(length=entry.length - 4) for entry in entries]
    by_get = sorted(cdxj.line(entry, file.name, _first_key) for entry in entries if entry.method == "GET")
    return len(found) == len(entries) and [line for line in found if '"method": ' not in line] == by_get


def _first_key(href: str) -> str:
    url = urls.split(href)
    host = url.host if is_address(url.host) else ",".join(reversed(url.host.removeprefix("www.").split(".")))
    port = "" if url.origin.endswith(url.host) else f":{url.port}"
    path, _, query = url.target.lower().partition("?")
    key = f"{host}{port}){path.rstrip('/') or '/'}"
    return f"{key}?{'&'.join(sorted(query.split('&')))}" if query else key

"""The URLs that are new, changed or gone in a job, against earlier jobs. Nothing here asks the gate."""

from __future__ import annotations

import contextlib
import functools
import heapq
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from harvester.access.gate import Audience
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.content import addresses
from harvester.planning.jobs.lifecycle import COMPLETED
from harvester.postcrawl.compare import advert_urls, versions
from harvester.postcrawl.compare.contents import GONE, Contents
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.postcrawl.records import cdxj, scratch
from harvester.reports.job import pruning, surplus
from harvester.urls.index_keys import pywb_key
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model import UrlState
from harvester_db.planning import jobs
from harvester_db.postcrawl import reviews
from harvester_db.reporting import outcomes

_MOST_RUNS_BACK = 4
_MOST_SPELLINGS = 20


class Kind(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    GONE = "gone"


class Change(NamedTuple):
    kind: Kind
    now: Entry
    before: Entry | None
    beyond_limit: bool = False  # A new URL may be old, since an earlier job stopped at a limit before it came there.


@dataclass
class Comparison:
    changes: list[Change] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # These say what could not be read.
    compared: int = 0  # Another thread may read this, to show progress.


def earlier_jobs(database: Database, job_id: int) -> list[int]:
    """Return for each of a job's seeds the job that QA holds it against, and if that one fell short, the one before.

    Otherwise all that an outage or a limit had kept from it would be called new, and no edit there would be seen.
    """
    own = {seed.series: seed for seed in reviews.figures_of(database, job_id) if seed.series is not None}
    job_of = functools.cache(functools.partial(jobs.get, database))
    met_quota = functools.cache(lambda job: any(queue.report.stop_reason for queue in outcomes.queues(database, job)))
    found, wanted = set[int](), {job_id: list(own)}
    for _ in range(_MOST_RUNS_BACK):
        short = defaultdict[int, list[int]](list)
        for later, some_series in wanted.items():
            for series, (earlier, seed) in reviews.latest_before(database, later, some_series).items():
                job = job_of(job_of(earlier).patch_of or earlier)
                found.add(job.id)
                had_trouble = seed.failure or seed.failed_pages or seed.challenges or job.reason != COMPLETED
                if (had_trouble or met_quota(job.id)) and seed.captured < own[series].captured:
                    short[job.id].append(series)
        wanted = short
    return sorted(found - {job_id})


def compare(database: Database, storage: Storage, job_id: int, earlier: Sequence[int], into: Comparison) -> None:
    """Only a URL that the job got an answer for can be listed, so one that it did not reach is never gone."""
    view = ArchiveView(database, storage, Audience())
    with (
        scratch.folder("harvester-compare") as folder,
        contextlib.closing(Contents(database, storage, folder)) as contents,
    ):
        for now, before in _all_pairs(view, contents, job_id, earlier):
            try:
                kind = _change(contents, now, before)
            except StorageError as error:
                into.problems.append(str(error))
                kind = Kind.CHANGED if before and before.digest != now.digest else None
            if kind:
                into.changes.append(Change(kind, now, None if kind == Kind.NEW else before))
            into.compared += 1
        try:
            of_adverts = advert_urls.among(database, storage, contents, job_id, [change.now for change in into.changes])
        except StorageError as error:
            into.problems.append(str(error))
        else:
            into.changes[:] = [change for change in into.changes if change.now.url not in of_adverts]
    unmatched = {change.now.url for change in into.changes if change.kind == Kind.NEW}
    try:
        unreached = _unreached(database, storage, job_id, earlier, unmatched)
    except StorageError as error:
        into.problems.append(str(error))
        unreached = set()
    into.changes[:] = [change._replace(beyond_limit=change.now.url in unreached) for change in into.changes]
    into.changes.sort(key=lambda change: change.now.key)
    into.problems[:] = dict.fromkeys(into.problems)


def _unreached(database: Database, storage: Storage, job_id: int, earlier: Sequence[int], new: set[str]) -> set[str]:
    """Return those of the new URLs that an earlier job left waiting at a limit, and those found by way of them."""
    rows = (row for job in (earlier if new else ()) for row in pruning.url_rows(database, storage, job))
    found = {row["url"] for row in rows if row["url"] in new and row["state"] in (UrlState.PENDING, UrlState.PARKED)}
    found.update(url for job in (earlier if new else ()) for url in surplus.among(database, job, new))
    children, parents = defaultdict[int, list[tuple[int, str]]](list), list[int]()
    for row in pruning.url_rows(database, storage, job_id) if found else ():
        if row["url"] in found:
            parents.append(row["id"])
        elif row["url"] in new:
            children[row["parent_id"]].append((row["id"], row["url"]))
    while parents:
        for child, url in children.pop(parents.pop(), ()):
            found.add(url)
            parents.append(child)
    return found


def lasting_key(key: str) -> str:
    """Return an index key without its tokens, checksums and cache-busters, which make no URL new."""
    place, _, query = key.partition("?")
    return f"{addresses.without_checksum(place)}?{addresses.lasting_query(place, query) if query else ''}"


def pairs(contents: Contents, own: Iterable[Entry], earlier: Iterable[Entry]) -> Iterator[tuple[Entry, Entry | None]]:
    """Take captures that share a lasting key, and yield the job's own of each URL with the one to hold it against."""
    own = (entry for entry in own if not _leads_to_itself(contents, entry))
    latest = {entry.url: entry for entry in sorted(own, key=lambda entry: (entry.status < 400, entry.time))}
    page_keys = {entry.key for entry in latest.values() if entry.status < 300}
    answered = [
        entry
        for entry in earlier
        if (entry.status < 400 or entry.status in GONE) and not _leads_to_itself(contents, entry)
    ]
    by_url, by_target = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
    for entry in answered:
        by_url[entry.url].append(entry)
        by_target[_target(entry.url)].append(entry)
    by_digest = {entry.digest: entry for entry in answered if entry.status < 300}
    # A page may have thousands of spellings, and the latest few are enough to choose from.
    pages = heapq.nlargest(_MOST_SPELLINGS, (entry for entry in answered if entry.status < 300), lambda page: page.time)
    for now in latest.values():
        if now.key in page_keys and 300 <= now.status < 400:  # It leads to the page's own spelling in the end.
            continue
        found = by_url[now.url]
        if now.status < 300 and not any(entry.status < 300 or entry.status in GONE for entry in found):
            # A page that has moved to https, or has got a new session id, is not new. /A and /a differ, though.
            moved = [page for page in by_target[_target(now.url)] if page.status < 300]
            alike = [by_digest[now.digest]] if now.digest in by_digest else pages
            found = moved or [page for page in alike if not _differ_by_case(page.url, now.url)] or found
        # A site that has moved gives its redirects and errors at the new address.
        if not (found or now.key in page_keys):
            found = by_target[_target(now.url)]
        yield now, max(found, key=lambda entry: entry.time, default=None)


def _target(url: str) -> str:
    return url.split("/", 3)[-1]


def _leads_to_itself(contents: Contents, entry: Entry) -> bool:
    """A redirect to https, to www or to a final slash says nothing of the page."""
    try:
        target = contents.redirect(entry)
    except StorageError:
        return False  # This is reported when the capture is compared.
    return target is not None and pywb_key(target) == pywb_key(entry.url)


def _all_pairs(
    view: ArchiveView, contents: Contents, job_id: int, earlier: Sequence[int]
) -> Iterator[tuple[Entry, Entry | None]]:
    """Yield each of the job's captures with its earlier one. They are sorted on disk, since a job may have millions."""
    lines = (
        f"{lasting_key(entry.key)} {json.dumps([job, entry])}"
        for job in (job_id, *earlier)
        for entry in view.standing(Selection(job_id=job))
        if not entry.request and not entry.key.endswith(")/robots.txt")
    )
    for _, of_key in itertools.groupby(cdxj.in_order(lines), lambda line: line.partition(" ")[0]):
        own, others = list[Entry](), list[Entry]()
        for line in of_key:
            job, fields = json.loads(line.partition(" ")[2])
            (own if job == job_id else others).append(Entry._make(fields))
        yield from pairs(contents, own, others)


def _differ_by_case(first: str, second: str) -> bool:
    return first != second and first.lower() == second.lower()


def _change(contents: Contents, now: Entry, before: Entry | None) -> Kind | None:
    was_there = before is not None and before.status < 400
    if now.status >= 400:
        # Any other error says nothing of the page: the site was in trouble, or turned the crawler away.
        return Kind.GONE if was_there and now.status in GONE else None
    if not (before and was_there):
        return Kind.NEW
    if not (both := contents.of_both(before, now)):
        return None
    old, new = both
    if new.is_challenge or versions.side_by_side(old, new).are_same:
        return None
    return Kind.NEW if old.is_challenge else Kind.CHANGED

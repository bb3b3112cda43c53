"""What has changed between two runs."""

import contextlib
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from harvester.access.gate import Audience, Gate
from harvester.errors import InputError, NotFound, StorageError
from harvester.extract.content import addresses
from harvester.formatting import iso_time
from harvester.policy.access.targets import Target
from harvester.policy.recrawl import differences
from harvester.postcrawl.compare import changes, versions
from harvester.postcrawl.compare.changes import Change, Comparison, Kind
from harvester.postcrawl.compare.contents import Contents
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.postcrawl.qa import review
from harvester.postcrawl.records import scratch
from harvester.services.caller import Caller
from harvester.services.common import Id, Text
from harvester_db.access import rules
from harvester_db.archive import stored_files
from harvester_db.archive.entries import Entry
from harvester_db.model.access import Match


@dataclass
class Version:
    job: int
    url: str
    time: str
    status: int


@dataclass
class ChangedUrl:
    url: str
    change: Kind
    seed: str | None
    media_type: str
    now: Version
    before: Version | None
    beyond_limit: bool  # A new URL may be old, since an earlier job stopped at a limit before it came there.


@dataclass
class Difference:
    now: Version
    before: Version
    lines: list[differences.Line]  # These are empty for a file that has no text.
    is_cut: bool


class Sides(NamedTuple):
    job: int
    earlier: tuple[int, ...]


def sides_of(caller: Caller, job: Id, earlier: Id | None = None) -> Sides:
    """Name the jobs to compare, and bring their entries up to date. A patch stands for the job that it patches."""
    database = caller.database
    job = review.subject(database, job).id
    others = [review.subject(database, earlier).id] if earlier else changes.earlier_jobs(database, job)
    if job in others:
        raise InputError(f"job {job} cannot be compared with itself or its own patch")
    if not others:
        raise InputError(f"no earlier job had the seeds of job {job}; name the job to compare it with")
    for job_id in (job, *others):
        for name, cause in filling.catch_up(database, caller.storage(), job_id).items():
            raise StorageError(f"the jobs cannot be compared, since {name} could not be indexed: {cause}")
    return Sides(job, tuple(others))


def checksums_of(caller: Caller, sides: Sides) -> tuple[str, ...]:
    files = (stored_files.listed(caller.database, job_id=job) for job in (sides.job, *sides.earlier))
    return tuple(file.sha256 for of_job in files for file in of_job)


def compare(caller: Caller, sides: Sides) -> Comparison:
    found = Comparison()
    changes.compare(caller.database, caller.storage(), sides.job, sides.earlier, found)
    return found


def shown(caller: Caller, found: Comparison, seed: str = "", kind: Kind | None = None) -> Iterator[ChangedUrl]:
    """Yield those changes of which the caller may see both captures."""
    sight = _Sight(caller)
    for change in found.changes:
        if kind in (None, change.kind) and seed in ("", sight.seed_url(change.now.seed_id)) and sight.allows(change):
            now, before = change.now, change.before
            yield ChangedUrl(
                url=now.url,
                change=change.kind,
                seed=sight.seed_url(now.seed_id),
                media_type=(before.media_type if before and change.kind == Kind.GONE else now.media_type),
                now=sight.version(now),
                before=before and sight.version(before),
                beyond_limit=change.beyond_limit,
            )


def by_seed(caller: Caller, found: Comparison) -> dict[str | None, Counter[Kind]]:
    """Count each seed's changes. The seed with most that is changed or gone comes first."""
    counts = defaultdict[str | None, Counter[Kind]](Counter)
    for change in shown(caller, found):
        counts[change.seed][change.change] += 1

    def weight(seed: str | None) -> tuple[int, int]:
        return counts[seed][Kind.CHANGED] + counts[seed][Kind.GONE], counts[seed][Kind.NEW]

    return {seed: counts[seed] for seed in sorted(counts, key=weight, reverse=True)}


def get_difference(caller: Caller, job: Id, url: Text, earlier: Id | None = None) -> Difference:
    """Show the passages of one URL that were added, removed or edited since the earlier job."""
    sides, sight, target = sides_of(caller, job, earlier), _Sight(caller), Target.read(url, Match.URL)
    view = ArchiveView(caller.database, caller.storage(), Audience())
    own = [*view.standing(Selection(target, job_id=sides.job))]
    others = (_spellings(view, target, job_id) for job_id in sides.earlier)
    with (
        scratch.folder("harvester-compare") as folder,
        contextlib.closing(Contents(caller.database, caller.storage(), folder)) as contents,
    ):
        pairs = changes.pairs(contents, own, itertools.chain(*others))
        now, before = max(pairs, key=lambda pair: (pair[0].url == url, pair[0].status < 300), default=(None, None))
        if not (now and before and sight.allows(Change(Kind.CHANGED, now, before))):
            raise NotFound(f"job {sides.job} and the earlier job do not both have a capture of {target.address}")
        both = contents.of_both(before, now)
    old, new, _ = versions.side_by_side(*both) if both else ([], [], True)
    found = differences.lines(old, new if now.status < 400 else [])
    lines = list(itertools.islice(found, differences.MOST_LINES))
    return Difference(sight.version(now), sight.version(before), lines, next(found, None) is not None)


def _spellings(view: ArchiveView, target: Target, job_id: int) -> Iterator[Entry]:
    """Return a job's captures of the URL, with whatever token, checksum or cache-buster it had then."""
    same = [*view.standing(Selection(target, job_id=job_id))]
    if any(entry.status < 400 for entry in same):  # This spares reading all that lies below the URL.
        return iter(same)
    page, key = target.address.partition("?")[0], changes.lasting_key(target.key)
    stem = page if addresses.without_checksum(page) == page else page.rpartition("/")[0] + "/"
    found = view.standing(Selection(Target(stem, Match.PREFIX), job_id=job_id))
    return (entry for entry in found if changes.lasting_key(entry.key) == key)


class _Sight:
    """Applies the access rules as they hold for checking a job, which a curator may do under an embargo."""

    def __init__(self, caller: Caller) -> None:
        database, is_checking = caller.database, caller.may("curator")
        self._file = Gate(database, Audience()).file
        self._gate = functools.cache(lambda job: Gate(database, Audience(job_id=job, is_checking=is_checking)))
        self.seed_url = functools.cache(functools.partial(rules.seed_url, database))

    def allows(self, change: Change) -> bool:
        return all(
            (file := self._file(entry.file_id)) and self._gate(file.main_job_id).allows(entry)
            for entry in (change.now, change.before)
            if entry
        )

    def version(self, entry: Entry) -> Version:
        file = self._file(entry.file_id)
        assert file, "the entry was allowed"
        return Version(file.main_job_id, entry.url, f"{iso_time(entry.time)[:19]}Z", entry.status)

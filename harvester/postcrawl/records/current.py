"""Which of the records of a job and its patches are current. Every index, package, mirror and replay goes by this.

A record is not current if it was superseded, or if a better capture of its URL outdoes it. It stays in its file.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from harvester import urls
from harvester.archive.storage import Storage
from harvester.policy.completeness import precedence
from harvester.policy.completeness.precedence import Contender, RecordPosition
from harvester.reports.job import pruning
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import verification
from harvester_db.core.database import Database
from harvester_db.crawl import files, subrequests, superseded
from harvester_db.model import METHOD_NOTE, File, Job
from harvester_db.planning import jobs
from harvester_db.postcrawl import misses

Row = Mapping[str, Any]

_TO_JUDGE = ("file_id", "record_offset", "url", "status", "notes", "redirect")


class _Beaten(NamedTuple):
    """The offsets, by file, of the records that give way to others."""

    outdone: dict[int, frozenset[int]]
    # Replay tools disregard the scheme, and would show an FTP server's top folder in place of a site's front page.
    shadowed: dict[int, frozenset[int]]


class CurrentRecords:
    """The stored files of a job and its patches, and which of their records readers may be offered."""

    def __init__(self, database: Database, storage: Storage, job_id: int) -> None:
        """`job_id` may be that of the job or of any of its patches."""
        self._database, self._storage = database, storage
        self.job = jobs.get_main(database, job_id)
        self.patches = misses.patches_of(database, self.job.id)
        self.jobs = [self.job, *self.patches]
        self.files = [file for member in self.jobs for file in files.stored(database, member.id)]

    def withheld(self, file: File) -> frozenset[int]:
        """Return the offsets of the file's records that must not be offered."""
        return self.superseded(file).union(*(places.get(file.id, ()) for places in self._beaten))

    def superseded(self, file: File) -> frozenset[int]:
        return self._superseded.get(file.id, frozenset())

    def must_be_read(self, file: File) -> bool:
        """The database has no request bodies, and lacks rows that were pruned or that are newer than its backup."""
        if jobs.get(self._database, file.job_id).pruning:
            return True
        is_ahead = verification.recorded_length(self._database, file) is not None
        return is_ahead or bool(subrequests.not_by_get(self._database, file))

    def captures(self, job: Job) -> Iterator[Row]:
        """Yield the rows of the job's current captures in stored files, even if the job has been pruned."""
        outdone = self._beaten.outdone
        for row in self._rows(job, None):
            file_id, offset = row["file_id"], row["record_offset"]
            if offset not in outdone.get(file_id, ()) and offset not in self._superseded.get(file_id, ()):
                yield row

    @cached_property
    def _superseded(self) -> dict[int, frozenset[int]]:
        rows = (row for job in self.jobs for row in superseded.of_job(self._database, job.id))
        return _by_file((row.file_id, row.record_offset) for row in rows)

    @cached_property
    def _beaten(self) -> _Beaten:
        """Find such records in two passes, so that only redirects and the URLs in question are held in memory."""
        if self.job.is_import:  # Its captures of one URL may be years apart, and each is part of the URL's history.
            return _Beaten({}, {})
        patched, redirects = set[str](), defaultdict[str, set[str]](set)
        by_ftp = defaultdict[str, list[RecordPosition]](list)  # The keys are index keys.
        for job in self.jobs:
            for contender in self._contenders(job):
                if job.patch_of:
                    patched.add(contender.url)
                if contender.redirect:
                    redirects[contender.url].add(contender.redirect)
                if contender.url.startswith(urls.FTP):
                    by_ftp[pywb_key(contender.url)].append(contender.place)
        needed = precedence.needed_to_judge(patched, redirects)
        contenders, shadowed = list[Contender](), list[RecordPosition]()
        for found in (found for job in self.jobs for found in self._contenders(job)) if needed or by_ftp else ():
            if found.url in needed:
                contenders.append(found)
            if by_ftp and found.status < 400 and found.url.startswith(urls.WEB_SCHEMES):
                shadowed += by_ftp.pop(pywb_key(found.url), ())
        return _Beaten(_by_file(precedence.outdone(contenders)), _by_file(shadowed))

    def _contenders(self, job: Job) -> Iterator[Contender]:
        for row in self._rows(job, _TO_JUDGE):
            if not row["notes"].startswith(METHOD_NOTE):  # A POST is no rival of the GET of its URL.
                place = (row["file_id"], row["record_offset"])
                yield Contender(place, row["url"], row["status"], row["notes"], row["redirect"])

    def _rows(self, job: Job, columns: Sequence[str] | None) -> Iterator[Row]:
        rows = pruning.captures(self._database, self._storage, job.id, columns)
        stored = {file.id for file in self.files}
        return (row for row in rows if row["file_id"] in stored)


def _by_file(places: Iterable[RecordPosition]) -> dict[int, frozenset[int]]:
    offsets = defaultdict[int, set[int]](set)
    for file_id, offset in places:
        offsets[file_id].add(offset)
    return {file_id: frozenset(found) for file_id, found in offsets.items()}

"""The one transaction that adds an imported file to its job, with all the rows that a crawl would have made for it.

The job is finished and closed from the start, and is whole after every file. So an import can die at any moment, and no
scheduler ever has work to do on it.
"""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.archive import entries, foreign_revisits, imports
from harvester_db.archive.entries import Entry
from harvester_db.archive.imports import ImportedCapture
from harvester_db.archive.origins import Origin
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import (
    adopted,
    captures,
    files,
    jobs,
    origins,
    runs,
    seed_figures,
    seeds,
    superseded,
    urls,
)
from harvester_db.crawl.counters import count_captures
from harvester_db.model import IMPORTED, Capture, Figures, FileState, JobState, JobTerms, Superseded, UrlState
from harvester_db.planning.jobs import insert_job
from harvester_db.reporting import outcomes

_IS_OPEN = jobs.c.importing.is_not(None) & jobs.c.pruning.is_(None)
_URL_COLUMNS = ("job_id", "key", "url", "queue_id", "state", "seed_id", "hops", "cost", "priority")


class Destination(NamedTuple):
    """Which job a file belongs in. Files of the same `source` share one until an import of them has run to its end."""

    harvest_id: int
    source: str
    terms: JobTerms


class NewFile(NamedTuple):
    name: str
    length: int
    sha256: str
    is_metadata: bool
    origin: Origin


class NewCapture(NamedTuple):
    """A record, as each table wants it. The ids in `capture` and `entry` are not known yet."""

    capture: Capture
    entry: Entry
    domain: str
    keys: Sequence[bytes]  # Its URL's row takes the first that the job has not used. A robots.txt has none.
    original: ImportedCapture | None  # This is set if a crawl's revisit may refer to it.
    original_key: str | None  # A revisit's original has this key in the index.
    cause: str | None = None  # This is why the record is no capture.


class AlreadyThere(Exception):
    """Another import has taken a file with the same bytes."""


@contextlib.contextmanager
def adding(database: Database, destination: Destination, file: NewFile) -> Iterator[FileTransaction]:
    """Imports take turns in this block, so what is read within it includes all that others have imported."""
    with database.write_in_turn(imports.LOCK) as connection:
        same = sa.select(files.c.id).where(files.c.sha256 == file.sha256, files.c.state != FileState.LOST)
        if connection.scalar(same):
            raise AlreadyThere
        job = JobTransaction(connection, _job_for(database, connection, destination))
        yield FileTransaction(job, file)
        job.set(ended_at=job.now)
        job.save()


def end(database: Database, job_ids: Sequence[int]) -> None:
    """Have later imports begin jobs of their own."""
    with database.write_in_turn(imports.LOCK) as connection:
        for some in bulk.chunks(job_ids):
            connection.execute(jobs.update().where(jobs.c.id.in_(some), _IS_OPEN).values(importing=None))


def _job_for(database: Database, connection: sa.Connection, destination: Destination) -> int:
    its_open = (
        sa.select(jobs.c.id, jobs.c.run_id).join(runs).where(runs.c.harvest_id == destination.harvest_id, _IS_OPEN)
    )
    # The lock keeps pruning from beginning before the file's rows are in.
    same = its_open.where(jobs.c.importing == destination.source).with_for_update(key_share=True, of=jobs)
    if found := connection.execute(same).first():
        return int(found.id)
    if sibling := connection.execute(its_open.order_by(jobs.c.id.desc())).first():
        run_id = sibling.run_id
    else:
        run = runs.insert().values(harvest_id=destination.harvest_id, number=0, created_at=database.now, last_domain=0)
        run_id = connection.scalar(run.values(is_test=False, is_cancelled=False).returning(runs.c.id))
    job_id = insert_job(connection, destination.terms, 1, run_id, created_at=database.now)
    ended = {"state": JobState.FINISHED, "reason": IMPORTED, "closed": True, "reported": True, "missing": {}}
    row = jobs.update().where(jobs.c.id == job_id).values(ended)
    connection.execute(row.values(started_at=database.now, importing=destination.source))
    return job_id


class FileTransaction:
    """Takes the captures of one file, a batch at a time."""

    def __init__(self, job: JobTransaction, file: NewFile) -> None:
        self.job_id, self._job, self._connection, self._name = job.job_id, job, job.connection, file.name
        row = files.insert().values(job_id=job.job_id, name=file.name, length=file.length, sha256=file.sha256)
        row = row.values(state=FileState.STORED, disk="", is_metadata=file.is_metadata, index_due=-1)
        row = row.values(first_at=job.logged_at, last_at=job.logged_at)
        self.file_id: int = self._connection.execute(row.returning(files.c.id)).scalar_one()
        origin = origins.insert().values(file.origin._asdict())
        self._connection.execute(origin.values(file_id=self.file_id, imported_at=job.now))
        self._connection.execute(adopted.delete().where(adopted.c.name == file.name))

    def seeds(self) -> dict[str, int]:
        """Return the ids of the job's seeds by URL, in their order."""
        query = sa.select(seeds.c.url, seeds.c.id).where(seeds.c.job_id == self.job_id).order_by(seeds.c.id)
        return dict(self._connection.execute(query).all())

    def add_seeds(self, hrefs: Sequence[str]) -> None:
        """Add those that the job lacks."""
        before = self.seeds()
        rows = [(self.job_id, href, False) for href in hrefs if href not in before]
        bulk.insert(self._connection, seeds, ("job_id", "url", "scheme_guessed"), rows)
        added = (seed_id for href, seed_id in self.seeds().items() if href not in before)
        empty = [(self.job_id, *Figures(seed_id, None, None, 0, 0, 0, 0, 0, 0, 0)) for seed_id in added]
        bulk.insert(self._connection, seed_figures, ("job_id", *Figures._fields), empty)

    def add(self, found: Sequence[NewCapture]) -> None:
        """Record a batch whose captures have their `seed_id`."""
        indexed = [new.entry._replace(file_id=self.file_id, stands=not new.cause) for new in found]
        entries.insert(self._connection, [entries.packed(entry) for entry in indexed])
        revisits = ((entry, new.original_key) for entry, new in zip(indexed, found, strict=True) if new.original_key)
        foreign_revisits.add(self._connection, revisits)
        foreign_revisits.supply_digests(self._connection, (entry.key for entry in indexed))
        self._set_aside([new for new in found if new.cause])
        standing = self._with_rows([new for new in found if not new.cause])
        rows = [(self.job_id, self._job.logged_at, self.file_id, *new.capture) for new in standing]
        bulk.insert(self._connection, captures, ("job_id", "logged_at", "file_id", *Capture._fields), rows)
        self._count([new for new in standing if new.capture.url_id is not None])
        if originals := [new.original._replace(file=self._name) for new in standing if new.original]:
            imports.insert(self._connection, originals, self._name)

    def _set_aside(self, found: Sequence[NewCapture]) -> None:
        rows = [
            (self.job_id, self.file_id, c.url, c.status, c.fetched_at, c.record_id, c.record_offset, cause)
            for c, cause in ((new.capture, new.cause) for new in found)
        ]
        bulk.insert(self._connection, superseded, ("job_id", *Superseded._fields), rows)

    def _with_rows(self, found: Sequence[NewCapture]) -> list[NewCapture]:
        """Give each capture its queue, and the row of its URL."""
        queues = self._job.queues_named(new.domain for new in found)
        taken = set(self._url_ids([key for new in found for key in new.keys]))
        rows, keys = [], []
        for new in found:
            keys.append(key := next((key for key in new.keys if key not in taken), b""))
            if key:
                taken.add(key)
                queue, c = queues[new.domain], new.capture
                queue.accepted += 1
                rows.append((self.job_id, key, c.url, queue.id, UrlState.DONE.value, c.seed_id, c.hops, len(c.hops), 0))
        bulk.insert(self._connection, urls, _URL_COLUMNS, rows)
        ids = self._url_ids([key for key in keys if key])
        return [
            new._replace(capture=new.capture._replace(url_id=ids.get(key), queue_id=queues[new.domain].id))
            for new, key in zip(found, keys, strict=True)
        ]

    def _url_ids(self, keys: Sequence[bytes]) -> dict[bytes, int]:
        return dict(bulk.select_among(self._connection, urls, ("key", "id"), self.job_id, "key", keys))

    def _count(self, found: Sequence[NewCapture]) -> None:
        count_captures(self._job, (new.capture for new in found), 1)
        self._job.save_queues()
        outcomes.add_imported(self._connection, self.job_id, [(new.domain, new.capture) for new in found])
        by_seed = defaultdict[int, Counter[str]](Counter)
        for new in found:
            by_seed[new.capture.seed_id].update(more=int(new.capture.status < 400), more_bytes=new.capture.size)
        c = seed_figures.c
        grown = seed_figures.update().where(c.job_id == self.job_id, c.seed_id == sa.bindparam("seed"))
        grown = grown.values(captured=c.captured + sa.bindparam("more"), bytes=c.bytes + sa.bindparam("more_bytes"))
        if by_seed:
            self._connection.execute(grown, [{"seed": seed_id, **more} for seed_id, more in by_seed.items()])

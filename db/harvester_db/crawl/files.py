"""The rows of WARC files. A row precedes its file, and says what recovery may do with it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction, job_transaction, leased_transaction
from harvester_db.core.tables import captures, files, jobs, lost_captures, nodes, urls
from harvester_db.core.tables import leases as lease_rows
from harvester_db.crawl import leases, trap_states
from harvester_db.crawl.counters import count_captures
from harvester_db.model import File, FileState, Lease, UrlEvent, UrlState

UNSETTLED = sa.text("files.state IN ('open', 'sealed')")  # Only a literal lets the partial index be used.
FILES = bulk.select(files, File._fields)


def begin(
    database: Database, lease: Lease, disk: str, name_for: Callable[[int], str], is_metadata: bool = False
) -> File:
    """Reserve the job's next file. `name_for` is given its serial number."""
    with leased_transaction(database, lease) as transaction:
        alike = sa.select(sa.func.count()).where(files.c.job_id == lease.job_id, files.c.is_metadata == is_metadata)
        name = name_for((transaction.connection.scalar(alike) or 0) + 1)
        row = files.insert().values(
            job_id=lease.job_id, name=name, disk=disk, is_metadata=is_metadata, state=FileState.OPEN, lease_id=lease.id
        )
        file_id = transaction.connection.execute(row.returning(files.c.id)).scalar_one()
    return File(file_id, lease.job_id, name, FileState.OPEN, lease.id, 0, None)


def seal(database: Database, lease: Lease, file: File, sha256: str) -> None:
    """Seal a file, after which any worker may store it."""
    with leased_transaction(database, lease) as transaction:
        values: dict[str, object] = {"sha256": sha256, "lease_id": None, "orphaned_at": transaction.now}
        _move(transaction, file, FileState.OPEN, FileState.SEALED, values)


def seal_recovered(database: Database, file: File, length: int, sha256: str) -> bool:
    """Return False if the file was settled or given up in the meantime."""
    with job_transaction(database, file.job_id) as transaction:
        return _move(transaction, file, FileState.OPEN, FileState.SEALED, measured(file, length, sha256))


def measured(file: File, length: int, sha256: str) -> dict[str, object]:
    """Return the row's values for a file that recovery has read. It is longer than recorded only after a restore."""
    values: dict[str, object] = {"length": length, "sha256": sha256}
    if length > file.length:
        values["recorded_length"] = file.length
    return values


def mark_stored(database: Database, file: File) -> bool:
    """Return False if the file was given up meanwhile. No lease is needed, since a sealed file cannot change."""
    with job_transaction(database, file.job_id) as transaction:
        _move(transaction, file, FileState.SEALED, FileState.STORED, {"lease_id": None})
        state: str | None = transaction.connection.scalar(sa.select(files.c.state).where(files.c.id == file.id))
    return state == FileState.STORED


def give_up(database: Database, file: File) -> int:
    """Declare a file lost: queue its URLs again and take its counts back. Returns how many URLs that was.

    The rows of its captures are put by, so that `lost_files.take_back` can undo this.
    """
    with job_transaction(database, file.job_id) as transaction:
        if not _move(transaction, file, file.state, FileState.LOST, {"lease_id": None}):
            return 0
        connection = transaction.connection
        own = connection.execute(sa.select(files).where(files.c.id == file.id)).one()
        if own.is_metadata:
            if file.state == FileState.SEALED:
                transaction.set(closed=False)
            return 0
        deleting = captures.delete().where(captures.c.job_id == file.job_id, captures.c.file_id == file.id)
        # The times of the file's first and last commit keep the rest of the job from being read under its lock.
        deleting = deleting.where(captures.c.logged_at.between(own.first_at or 0, own.last_at or 0))
        deleted = sorted(connection.execute(deleting.returning(captures)), key=lambda row: row.id)
        saved = [(file.job_id, file.id, json.dumps(row._asdict())) for row in deleted]
        bulk.insert(connection, lost_captures, ("job_id", "file_id", "capture"), saved)
        gone = [row for row in deleted if row.url_id is not None]
        count_captures(transaction, gone, -1)
        queue_ids = {row.queue_id for row in gone}
        queues, queued = transaction.queues(queue_ids), []
        for row in gone:
            queues[row.queue_id].stop_reason = None
            state = transaction.move_url(queues[row.queue_id], UrlState.DONE, UrlEvent.LOSE_FILE)
            queued.append((state, 0, row.url_id))
        bulk.update(connection, urls, ("state", "tries"), queued)
        trap_states.forget(transaction, [*queue_ids])
        # A shift that holds one of these queues counts its quota from figures that are no longer true.
        leases.end(transaction, lease_rows.c.id.in_({queues[queue_id].lease_id or 0 for queue_id in queue_ids}))
    return len(gone)


def orphans(database: Database, disk: str) -> list[File]:
    """Return the unstored files on a disk that no shift has a right to any more."""
    rows = database.rows(FILES.where(files.c.disk == disk, UNSETTLED, files.c.lease_id.is_(None)))
    return [File._make(row) for row in rows]


def unsettled_disks(database: Database, job_id: int) -> set[str]:
    return set(database.scalars(sa.select(files.c.disk).where(files.c.job_id == job_id, UNSETTLED)))


def unclaimed(database: Database, grace: float) -> list[File]:
    """Return the orphans whose disk no worker has had for `grace` seconds."""
    long_ago = database.now - grace
    claimed = sa.exists().where(nodes.c.disk == files.c.disk, nodes.c.expires_at > long_ago)
    query = FILES.where(UNSETTLED, files.c.lease_id.is_(None), files.c.orphaned_at < long_ago, ~claimed)
    return [File._make(row) for row in database.rows(query)]


def any_stored(database: Database) -> bool:
    return database.scalar(sa.select(files.c.id).where(files.c.state == FileState.STORED).limit(1)) is not None


def named(database: Database, names: Sequence[str]) -> dict[str, File]:
    return {row.name: File._make(row) for row in database.rows_among(FILES, files.c.name, names)}


def stored(database: Database, job_id: int, is_metadata: bool = False) -> list[File]:
    query = FILES.where(files.c.job_id == job_id, files.c.state == FileState.STORED).order_by(files.c.id)
    query = query.where(files.c.is_metadata == is_metadata)
    return [File._make(row) for row in database.rows(query)]


def with_patches(database: Database, job_id: int) -> list[File]:
    """Return the stored files of a job and of its patches, with the latest metadata of each."""
    patches = database.scalars(sa.select(jobs.c.id).where(jobs.c.patch_of == job_id).order_by(jobs.c.id))
    found = []
    for member in (job_id, *patches):
        found += stored(database, member) + stored(database, member, is_metadata=True)[-1:]
    return found


def _move(transaction: JobTransaction, file: File, was: str, state: FileState, values: dict[str, object]) -> bool:
    statement = files.update().where(files.c.id == file.id, files.c.state == was).values(values).values(state=state)
    return bool(transaction.connection.execute(statement).rowcount)

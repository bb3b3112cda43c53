"""Files that were given up as lost and have turned up again. They are taken back, or kept aside.

A lost file's row has a checksum only while the file may be in the archive under its own name.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction, job_transaction, read_job
from harvester_db.core.tables import captures, files, jobs, lost_captures, superseded, urls
from harvester_db.core.tables import leases as lease_rows
from harvester_db.crawl import leases
from harvester_db.crawl.counters import count_captures
from harvester_db.crawl.files import FILES, measured
from harvester_db.model import File, FileState, JobState, Superseded, UrlEvent, UrlState, counted_status

FETCHED_AGAIN = "fetched again, since its file was lost"  # This is given as the cause of a superseded record.

_IS_LOST = files.c.state == FileState.LOST
_STRAY = sa.text("files.state = 'lost' AND files.sha256 IS NOT NULL")  # The partial index needs a literal.


class CannotTakeBack(Exception):
    """A lost file cannot be taken back. The message gives the reason."""


class TakenBack(NamedTuple):
    """How many of a file's captures stand again, and how many of its URLs keep a later capture."""

    captures: int
    fetched_again: int


def turned_up(database: Database, disk: str, names: Sequence[str]) -> list[File]:
    """Find the lost files among `names`, and those of the disk that their writer may have stored regardless.

    Copies in a second format come last, since they follow the fate of the files that hold the captures.
    """
    query = FILES.add_columns(files.c.first_at.is_(None).label("is_copy"))
    with database.read() as connection:
        rows = set(connection.execute(query.where(files.c.disk == disk, _STRAY)))
        for some in bulk.chunks(names):
            rows.update(connection.execute(query.where(_IS_LOST, files.c.name.in_(some))))
    in_order = sorted(rows, key=lambda row: (row.is_copy, row.id))
    return [bulk.by_name(File, row) for row in in_order]


def holds_captures(database: Database, file: File, size: int) -> bool:
    """Whether a committed capture may lie whole within the file's first `size` bytes."""
    with database.read() as connection:
        if not size or connection.scalar(sa.select(files.c.is_metadata).where(files.c.id == file.id)):
            return False
        saved = _saved(connection, file)
    return not saved or any(capture.record_offset + capture.record_length <= size for capture in saved)


def note_checksum(database: Database, file: File, length: int, sha256: str) -> None:
    """Call this before the file goes to the archive, so that a crash cannot leave it there unknown."""
    database.write_one(files.update().where(files.c.id == file.id, _IS_LOST).values(measured(file, length, sha256)))


def forget_checksum(database: Database, file: File) -> None:
    database.write_one(files.update().where(files.c.id == file.id, _STRAY).values(sha256=None))


def check(database: Database, file: File) -> None:
    """Raise CannotTakeBack if `take_back` would."""
    with database.read() as connection:
        _sort_out(connection, file)


def take_back(database: Database, file: File) -> TakenBack:
    """Undo `files.give_up` for a file that is whole and in the archive.

    A URL that has been fetched again keeps its new capture, and its record in this file is superseded.
    """
    with job_transaction(database, file.job_id) as transaction:
        connection = transaction.connection
        standing, repeated, url_rows = _sort_out(connection, file)
        columns = [column.name for column in captures.c if column.name != "id"]
        rows = [tuple(getattr(capture, name, None) for name in columns) for capture in standing]
        bulk.insert(connection, captures, columns, rows)
        _supersede(transaction, repeated)
        counted = [capture for capture in standing if capture.url_id is not None]
        count_captures(transaction, counted, 1)
        _mark_done(transaction, [url_rows[capture.url_id] for capture in counted])
        connection.execute(lost_captures.delete().where(_of_file(file)))
        connection.execute(files.update().where(files.c.id == file.id).values(state=FileState.STORED))
        if transaction.job.state == JobState.FINISHED:
            # Its statistics, indexes and metadata lack this file, so whoever is closing it must begin again.
            leases.end(transaction, sa.true())
            connection.execute(jobs.update().where(jobs.c.id == file.job_id).values(reported=False))
            transaction.set(closed=False)
        transaction.note(f"{file.name} has turned up, and is taken back")
    return TakenBack(len(counted), len(repeated))


def set_aside(database: Database, file: File, reason: str) -> None:
    """Keep a file aside, after which it cannot be taken back."""
    with job_transaction(database, file.job_id) as transaction:
        undecided = files.update().where(files.c.id == file.id, _IS_LOST, files.c.fault.is_(None))
        if transaction.connection.execute(undecided.values(fault=reason)).rowcount:
            transaction.connection.execute(lost_captures.delete().where(_of_file(file)))
            transaction.note(f"{file.name} is kept aside: {reason}")


def kept_aside(database: Database, job_id: int) -> dict[str, str]:
    """Return why each file is kept aside, by its name."""
    query = sa.select(files.c.name, files.c.fault).where(files.c.job_id == job_id, _IS_LOST, files.c.fault.is_not(None))
    return {row.name: row.fault for row in database.rows(query.order_by(files.c.id))}


def _of_file(file: File) -> sa.ColumnElement[bool]:
    return (lost_captures.c.job_id == file.job_id) & (lost_captures.c.file_id == file.id)


def _saved(connection: sa.Connection, file: File) -> list[Any]:
    query = sa.select(lost_captures.c.capture).where(_of_file(file)).order_by(lost_captures.c.id)
    return [SimpleNamespace(**json.loads(text)) for text in connection.scalars(query)]


def _sort_out(connection: sa.Connection, file: File) -> tuple[list[Any], list[Any], dict[int, Any]]:
    """Return the captures that can stand again, those that a later fetch replaces, and the URLs' rows by id."""
    own = connection.execute(sa.select(files).where(files.c.id == file.id)).one()
    if own.fault or own.state != FileState.LOST:
        raise CannotTakeBack(own.fault or "it is not lost")
    job = read_job(connection, file.job_id)
    if job.pruning:
        raise CannotTakeBack("its job has been pruned")
    if own.first_at is None:
        _check_copy(connection, own.job_id, own.disk)
        return [], [], {}
    saved = _saved(connection, file)
    if not saved:
        raise CannotTakeBack("the database no longer lists its captures")
    url_ids = [capture.url_id for capture in saved if capture.url_id is not None]
    found = bulk.select_among(connection, urls, ("id", "queue_id", "state"), file.job_id, "id", url_ids)
    uncaptured = {row.id: row for row in found if row.state != UrlState.DONE}
    if url_ids and not uncaptured:
        raise CannotTakeBack("all its URLs were fetched again")
    if job.state != JobState.FINISHED and not job.is_stopping:
        # An error may have been an outage's answer, so a URL that is still queued gets its second try.
        errors = {capture.url_id for capture in saved if counted_status(capture.status, capture.notes) >= 400}
        queued = {row.id for row in uncaptured.values() if row.state == UrlState.PENDING}
        for url_id in errors & queued:
            del uncaptured[url_id]
    standing = [capture for capture in saved if capture.url_id is None or capture.url_id in uncaptured]
    repeated = [capture for capture in saved if capture.url_id is not None and capture.url_id not in uncaptured]
    return standing, repeated, uncaptured


def _check_copy(connection: sa.Connection, job_id: int, disk: str) -> None:
    still_lost = sa.select(files.c.id).where(files.c.job_id == job_id, files.c.disk == disk, _IS_LOST)
    if connection.scalar(still_lost.where(files.c.first_at.is_not(None)).limit(1)):
        raise CannotTakeBack("it is a copy, in another format, of captures that were not taken back")


def _supersede(transaction: JobTransaction, repeated: Sequence[Any]) -> None:
    columns = [name for name in (*Superseded._fields, "queue_id") if name != "cause"]
    rows = [(transaction.job_id, FETCHED_AGAIN, *(getattr(capture, name) for name in columns)) for capture in repeated]
    bulk.insert(transaction.connection, superseded, ("job_id", "cause", *columns), rows)


def _mark_done(transaction: JobTransaction, url_rows: Sequence[Any]) -> None:
    queue_ids = {row.queue_id for row in url_rows}
    queues = transaction.queues(queue_ids)
    done = [
        (transaction.move_url(queues[row.queue_id], row.state, UrlEvent.FIND_FILE), None, None, None, 1, row.id)
        for row in url_rows
    ]
    bulk.update(transaction.connection, urls, ("state", "reason", "status", "logged_at", "tries"), done)
    # A shift that holds one of these queues may be fetching these very URLs, and must not commit them.
    holders = {queues[queue_id].lease_id for queue_id in queue_ids} - {None}
    leases.end(transaction, lease_rows.c.id.in_(holders))

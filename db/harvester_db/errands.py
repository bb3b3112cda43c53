"""The rows of what a rendered page asks for, which cannot wait for their turn in a queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db import bulk, frontier, superseded
from harvester_db.change import changing_under
from harvester_db.commit import lease_queues
from harvester_db.database import Database
from harvester_db.rows import METHOD_NOTE, Candidate, File, JudgeAgain, Lease, Pending, Queue, UrlState
from harvester_db.tables import captures, files, imported, imports, jobs, queues, urls

_COLUMNS = ("key", "state", "not_before", *("parent_id" if name == "via" else name for name in Pending._fields))


class Row(NamedTuple):
    url: Pending
    state: str
    not_before: float
    queue: str


class Place(NamedTuple):
    """Of a record."""

    file: str
    offset: int
    path: str | None = None  # of an imported file


def claim(
    database: Database, lease: Lease, candidates: Sequence[Candidate], max_refused: int, judge_again: JudgeAgain
) -> tuple[dict[bytes, Row], list[Queue]]:
    """Their rows by key, and the queues that had to be leased for those that are pending. No trap holds one back."""
    with changing_under(database, lease) as change:
        frontier.admit(change, candidates, max_refused, judge_again)
        found = _rows(change.connection, lease.job_id, [one.key for one in candidates])
        by_id = change.queues(row.url.queue_id for row in found.values())
        trapped = {key: row for key, row in found.items() if row.state == UrlState.TRAPPED}
        for key, row in trapped.items():
            by_id[row.url.queue_id].trapped -= 1
            change.add_pending(by_id[row.url.queue_id])
            found[key] = row._replace(state=UrlState.PENDING)
        freed = [(UrlState.PENDING, None, None, None, row.url.id) for row in trapped.values()]
        bulk.update(change.connection, urls, ("state", "reason", "status", "logged_at"), freed)
        needed = {row.url.queue_id for row in found.values() if row.state == UrlState.PENDING}
        free = [one for one in needed if by_id[one].lease_id is None and not by_id[one].stop_reason]
        return found, lease_queues(change, lease, free)


def rows(database: Database, job_id: int, keys: Sequence[bytes]) -> dict[bytes, Row]:
    with database.read() as connection:
        return _rows(connection, job_id, keys)


def places(database: Database, job_id: int, url_id: int) -> tuple[Place, Place | None] | None:
    """Where a URL's capture is, and if that is a revisit, its original."""
    c, i = captures.c, imported.c
    own = sa.select(files.c.name, c.record_offset, c.original_id).join_from(captures, files, files.c.id == c.file_id)
    other = sa.select(imports.c.name, i.record_offset, imports.c.path).join_from(
        imported, imports, imports.c.id == i.import_id
    )
    with database.read() as connection:
        if not (found := connection.execute(own.where(c.url_id == url_id, c.job_id == job_id)).first()):
            return None
        place, original_id = Place(*found[:2]), found.original_id
        if not original_id:
            return place, None
        if original_id < 0:
            return place, Place(*connection.execute(other.where(i.id == -original_id)).one())
        if standing := connection.execute(own.where(c.id == original_id)).first():
            return place, Place(standing.name, standing.record_offset)
        original = superseded.originals(connection, [original_id])[original_id]
        return place, Place(original.file, original.offset)


def not_by_get(database: Database, file: File) -> set[int]:
    """The ids of a file's captures whose requests had another method."""
    c = captures.c
    with database.read() as connection:
        if connection.scalar(sa.select(jobs.c.max_shifts).where(jobs.c.id == file.job_id)) != 1:
            return set()  # it rendered nothing
        span = connection.execute(sa.select(files.c.first_at, files.c.last_at).where(files.c.id == file.id)).one()
        query = sa.select(c.id).where(c.job_id == file.job_id, c.logged_at.between(span[0] or 0, span[1] or 0))
        return set(connection.scalars(query.where(c.notes.startswith(METHOD_NOTE))))


def _rows(connection: sa.Connection, job_id: int, keys: Sequence[bytes]) -> dict[bytes, Row]:
    def column(table: sa.Table, name: str, ids: set[int | None]) -> dict[int, str]:
        wanted = [one for one in ids if one]
        return {row[0]: row[1] for row in bulk.select_among(connection, table, ("id", name), job_id, "id", wanted)}

    found = list(bulk.select_among(connection, urls, _COLUMNS, job_id, "key", list(set(keys))))
    parents = column(urls, "url", {row.parent_id for row in found})
    names = column(queues, "name", {row.queue_id for row in found})
    return {
        row.key: Row(
            Pending._make(row[3:])._replace(via=parents.get(row.parent_id)),
            row.state,
            row.not_before,
            names[row.queue_id],
        )
        for row in found
    }

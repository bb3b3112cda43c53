"""The rows of what a rendered page asks for, which cannot wait in a queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import captures, files, imported, imports, queues, urls
from harvester_db.crawl import frontier, superseded
from harvester_db.crawl.commit import lease_queues
from harvester_db.model import (
    METHOD_NOTE,
    Candidate,
    File,
    JudgeAgain,
    Lease,
    PendingUrl,
    Queue,
    UrlEvent,
    UrlState,
    url_states,
)

# The column parent_id stands in for `via` until the parent's URL has been looked up.
_COLUMNS = ("key", "state", "not_before", *("parent_id" if name == "via" else name for name in PendingUrl._fields))


class SubrequestRow(NamedTuple):
    """A requested URL, with its state and the name of its queue."""

    url: PendingUrl
    state: str
    not_before: float
    queue: str
    is_elsewhere: bool = False  # It is pending in a queue that another shift holds, and has been asked for.


class RecordLocation(NamedTuple):
    """Where a record is."""

    file: str
    offset: int
    path: str | None = None  # Only an imported file has a path.


def claim(
    database: Database, lease: Lease, candidates: Sequence[Candidate], max_refused: int, judge_again: JudgeAgain
) -> tuple[dict[bytes, SubrequestRow], list[Queue]]:
    """Admit a page's requests. Return their rows by key, and the queues that were leased for the pending ones."""

    def work(
        transaction: JobTransaction, verdicts: frontier.Verdicts | None
    ) -> tuple[dict[bytes, SubrequestRow], list[Queue]]:
        frontier.admit(transaction, candidates, max_refused, verdicts)
        found = _rows(transaction.connection, lease.job_id, [candidate.key for candidate in candidates])
        by_id = transaction.queues(row.url.queue_id for row in found.values())
        freed = []
        for key, row in found.items():
            if url_states.can_happen(row.state, UrlEvent.REQUEST_FROM_BROWSER):
                state = transaction.move_url(by_id[row.url.queue_id], row.state, UrlEvent.REQUEST_FROM_BROWSER)
                found[key] = row._replace(state=state)
                freed.append((state, None, None, None, row.url.id))
        bulk.update(transaction.connection, urls, ("state", "reason", "status", "logged_at"), freed)
        free = set()
        for key, row in found.items():
            queue = by_id[row.url.queue_id]
            if row.state != UrlState.PENDING or queue.stop_reason or queue.lease_id == lease.id:
                continue
            if queue.lease_id in (None, -lease.job_id):
                free.add(queue.id)
            else:
                queue.wanted_by = min(queue.wanted_by or lease.id, lease.id)
                found[key] = row._replace(is_elsewhere=True)
        return found, lease_queues(transaction, lease, [*free])

    return frontier.with_verdicts(database, lease, judge_again, work)


def rows(database: Database, job_id: int, keys: Sequence[bytes]) -> dict[bytes, SubrequestRow]:
    with database.read() as connection:
        return _rows(connection, job_id, keys)


def record_locations(
    database: Database, job_id: int, url_id: int
) -> tuple[RecordLocation, RecordLocation | None] | None:
    """Return where a URL's capture is, and if that is a revisit, its original."""
    c, i = captures.c, imported.c
    own = sa.select(files.c.name, c.record_offset, c.original_id).join_from(captures, files, files.c.id == c.file_id)
    other = sa.select(imports.c.name, i.record_offset, imports.c.path).join_from(
        imported, imports, imports.c.id == i.import_id
    )
    with database.read() as connection:
        if not (found := connection.execute(own.where(c.url_id == url_id, c.job_id == job_id)).first()):
            return None
        place, original_id = RecordLocation(found.name, found.record_offset), found.original_id
        if not original_id:
            return place, None
        if original_id < 0:
            return place, RecordLocation._make(connection.execute(other.where(i.id == -original_id)).one())
        if standing := connection.execute(own.where(c.id == original_id)).first():
            return place, RecordLocation(standing.name, standing.record_offset)
        original = superseded.originals(connection, [original_id])[original_id]
        return place, RecordLocation(original.file, original.offset)


def not_by_get(database: Database, file: File) -> set[int]:
    """Return the ids of a file's captures whose requests had another method."""
    c = captures.c
    with database.read() as connection:
        first, last = connection.execute(
            sa.select(files.c.first_at, files.c.last_at).where(files.c.id == file.id)
        ).one()
        query = sa.select(c.id).where(c.job_id == file.job_id, c.logged_at.between(first or 0, last or 0))
        return set(connection.scalars(query.where(c.notes.startswith(METHOD_NOTE))))


def _rows(connection: sa.Connection, job_id: int, keys: Sequence[bytes]) -> dict[bytes, SubrequestRow]:
    def column(table: sa.Table, name: str, ids: set[int | None]) -> dict[object, str]:
        return dict(bulk.select_among(connection, table, ("id", name), job_id, "id", [*ids - {None}]))

    found = list(bulk.select_among(connection, urls, _COLUMNS, job_id, "key", list(set(keys))))
    parents = column(urls, "url", {row.parent_id for row in found})
    names = column(queues, "name", {row.queue_id for row in found})
    by_key = {}
    for key, state, not_before, *columns in found:
        url = PendingUrl._make(columns)
        by_key[key] = SubrequestRow(url._replace(via=parents.get(url.via)), state, not_before, names[url.queue_id])
    return by_key

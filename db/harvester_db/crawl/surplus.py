"""The links that a queue has no use for yet. They have no rows in `urls`, and wait in parts for their place in line."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import files, jobs, queues, seeds, surplus, urls
from harvester_db.model import FileState, Surplus, UrlState

_MOST_PARTS = 500  # These go back into a queue at once.

_c = surplus.c
_STORED = [name for name in Surplus._fields if name not in ("id", "queue")]
_PARTS = bulk.select(surplus, Surplus._fields, queue=queues.c.name)
_PARTS = _PARTS.join_from(surplus, queues, queues.c.id == _c.queue_id)


class Holding(NamedTuple):
    """A queue's surplus from one seed, and what kept the queue from it."""

    queue_id: int
    queue: str
    seed: str
    stop_reason: str | None
    ending: str | None  # This is why its job ended.


class Sighting(NamedTuple):
    """Where a surplus link was found, and what its queue has used."""

    job_id: int
    page_id: int
    seed_id: int
    page: str
    hops: str
    priority: int
    queue: str
    stop_reason: str | None
    objects: int
    bytes: int


def record(transaction: JobTransaction, added: Sequence[Surplus], taken: Sequence[Surplus]) -> None:
    """Store new parts, and delete those whose links the transaction has admitted."""
    if not (added or taken):
        return
    connection, named = transaction.connection, transaction.queues_named(part.queue for part in (*added, *taken))
    rows = [(transaction.job_id, named[part.queue].id, *(getattr(part, name) for name in _STORED)) for part in added]
    bulk.insert(connection, surplus, ("job_id", "queue_id", *_STORED), rows)
    for part in added:
        _count(transaction, named[part.queue].id, part.amount, part.priority)
    for some in bulk.chunks([part.id for part in taken]):
        connection.execute(surplus.delete().where(_c.id.in_(some)))
    for part in taken:
        named[part.queue].surplus -= part.amount
    for queue in (named[name] for name in {part.queue for part in taken}):
        queue.surplus_priority = connection.scalar(sa.select(sa.func.min(_c.priority)).where(_c.queue_id == queue.id))


def first(database: Database, queue_id: int, links: float) -> list[Surplus]:
    """Return a queue's next parts, all of one priority: enough for so many links, if there are."""
    ahead = sa.select(_c.id, _c.priority, _c.amount).where(_c.queue_id == queue_id).order_by(_c.priority, _c.id)
    rows, ids = database.rows(ahead.limit(_MOST_PARTS)), []
    for row in rows:
        if links > 0 and row.priority == rows[0].priority:
            ids.append(row.id)
            links -= row.amount
    return [Surplus._make(row) for row in database.rows(_PARTS.where(_c.id.in_(ids)).order_by(_c.id))]


def of_same_page(database: Database, job_id: int, part: Surplus) -> list[Surplus]:
    """Return the parts in this one's queue that must be found again in the same record."""
    query = _PARTS.where(_c.job_id == job_id, _c.page_id == part.page_id, queues.c.name == part.queue)
    query = query.where(_c.file == part.file, _c.record_offset == part.record_offset, _c.links.is_(None))
    return [Surplus._make(row) for row in database.rows(query)]


def has_captured_parent(database: Database, url_id: int) -> bool:
    """Whether the URL's own job has captured the page that led to it."""
    parent = urls.alias("parent")
    query = sa.select(parent.c.state).join_from(urls, parent, parent.c.id == urls.c.parent_id)
    return bool(database.scalar(query.where(urls.c.id == url_id, parent.c.job_id == urls.c.job_id)) == UrlState.DONE)


def restore(database: Database, links: Mapping[int, bytes]) -> None:
    with database.write() as connection:
        bulk.update(connection, surplus, ("links",), [(packed, part_id) for part_id, packed in links.items()])


def leave_to_archive(transaction: JobTransaction) -> None:
    """Drop the links that can be found again in a stored file. While a job runs, its files may be out of reach."""
    is_stored = sa.exists().where(files.c.name == _c.file, files.c.state == FileState.STORED)
    kept = surplus.update().where(_c.job_id == transaction.job_id, _c.links.is_not(None), is_stored)
    transaction.connection.execute(kept.values(links=None))


def queued_behind(database: Database, queue_id: int, priority: int, most: int) -> set[str]:
    query = sa.select(urls.c.url).where(urls.c.queue_id == queue_id, sa.text("state = 'pending'"))
    return set(database.scalars(query.where(urls.c.priority > priority).order_by(urls.c.priority).limit(most)))


def copy(transaction: JobTransaction, which: sa.ColumnElement[bool], queue_id: int, seed_id: int) -> None:
    """Give a queue of a new job these parts of an earlier job's surplus."""
    connection, own = transaction.connection, {"job_id": transaction.job_id, "queue_id": queue_id, "seed_id": seed_id}
    names = ("job_id", "queue_id", *_STORED)
    parts = bulk.select(surplus, names, **{name: sa.literal(value, sa.BigInteger) for name, value in own.items()})
    copied = surplus.insert().from_select(names, parts.where(which).order_by(_c.id))
    for amount, priority in connection.execute(copied.returning(_c.amount, _c.priority)).all():
        _count(transaction, queue_id, amount, priority)


def hand_over(transaction: JobTransaction, holdings: Sequence[Holding], seed_ids: Mapping[str, int]) -> None:
    """Give a patch this surplus, which from now on counts as the patch's."""
    named = transaction.queues_named(holding.queue for holding in holdings)
    for holding in holdings:
        is_of_seed = sa.exists().where(seeds.c.id == _c.seed_id, seeds.c.url == holding.seed)
        which = sa.and_(_c.queue_id == holding.queue_id, ~_c.is_patched, is_of_seed)
        copy(transaction, which, named[holding.queue].id, seed_ids[holding.seed])
        transaction.connection.execute(surplus.update().where(which).values(is_patched=True))


def holdings(database: Database, job_ids: Sequence[int]) -> list[Holding]:
    query = sa.select(queues.c.id, queues.c.name, seeds.c.url, queues.c.stop_reason, jobs.c.reason).select_from(surplus)
    query = query.join(queues, queues.c.id == _c.queue_id).join(seeds, seeds.c.id == _c.seed_id)
    query = query.join(jobs, jobs.c.id == _c.job_id).where(_c.job_id.in_(job_ids), ~_c.is_patched)
    return [Holding._make(row) for row in database.rows(query.distinct().order_by(queues.c.id))]


def fingerprints(database: Database, queue_id: int) -> list[bytes]:
    query = sa.select(_c.fingerprints).where(_c.queue_id == queue_id, ~_c.is_patched)
    return database.scalars(query.order_by(_c.priority, _c.id))


def packed_links(database: Database, queue_id: int) -> Iterator[bytes]:
    """Yield the links of each of a queue's parts. A job that has ended keeps none."""
    query = sa.select(_c.links, _c.priority, _c.id).where(_c.queue_id == queue_id, _c.links.is_not(None))
    for page in database.pages(query, (_c.priority, _c.id), _MOST_PARTS):
        yield from (row.links for row in page)


def listed(database: Database, job_id: int, names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the queue's name and the URL of each row that the job has in these queues."""
    its_queues = database.rows(sa.select(queues.c.id, queues.c.name).where(queues.c.job_id == job_id))
    wanted = {queue_id: name for queue_id, name in its_queues if name in names}
    for page in database.of_job(sa.select(urls.c.id, urls.c.queue_id, urls.c.url), urls, job_id, sa.true()):
        yield from ((wanted[row.queue_id], row.url) for row in page if row.queue_id in wanted)


def sightings(database: Database, job_id: int, names: Sequence[str] | None) -> Iterator[tuple[bytes, Sighting]]:
    """Yield the parts of the queues with these names, or of all queues, each after its fingerprints."""
    q = queues.c
    used = {"objects": q.objects + q.carried_objects, "bytes": q.bytes + q.carried_bytes}
    query = bulk.select(surplus, Sighting._fields, queue=q.name, stop_reason=q.stop_reason, **used)
    query = query.add_columns(_c.fingerprints, _c.id).join_from(surplus, queues, q.id == _c.queue_id)
    query = query.where(q.job_id == job_id, q.name.in_(names) if names else q.surplus > 0)
    for page in database.pages(query, (_c.id,), _MOST_PARTS):
        yield from ((row.fingerprints, bulk.by_name(Sighting, row)) for row in page)


def _count(transaction: JobTransaction, queue_id: int, amount: int, priority: int) -> None:
    queue = transaction.queues([queue_id])[queue_id]
    queue.accepted = queue.accepted or 1
    queue.surplus += amount
    queue.surplus_priority = priority if queue.surplus_priority is None else min(queue.surplus_priority, priority)
    transaction.make_ready(queue)

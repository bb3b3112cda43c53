"""Giving a new job the frontier at which an earlier one stopped."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa

from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import harvests, jobs, queues, runs, seeds, urls
from harvester_db.crawl import surplus
from harvester_db.model import JobSeed, UrlEvent
from harvester_db.model.url_states import NEW

_NO_FRONTIER = ("dropping-frontier", "done")  # These are stages of pruning.
_CARRIED = ("job_id", "name", "carried_from", "carried_seed", "carried_objects", "carried_bytes")
# This holds if the URL `u` met trouble that may have passed. An unknown host (-6) and an unusable URL (-7)
# are for good, and a seed's guessed spelling that could not be reached (-2, -61) has been replaced by another.
# Any error status for a seed counts, since it costs the whole site.
_MET_TROUBLE = """(
    (u.state = 'failed' AND coalesce(u.status, 0) NOT IN (-6, -7)
        AND NOT (u.hops = '' AND coalesce(u.status, 0) IN (-2, -61)
            AND EXISTS (SELECT 1 FROM seeds s WHERE s.id = u.seed_id AND s.scheme_guessed)))
    OR (u.state = 'done' AND EXISTS (
        SELECT 1 FROM captures c WHERE c.url_id = u.id AND c.job_id = u.job_id
            AND (c.status >= 500 OR c.status IN (408, 429) OR (c.status >= 400 AND replace(u.hops, 'R', '') = '')))))"""
_IN_TROUBLE = sa.text(f"""
    SELECT q.id, q.name, u.url FROM urls u JOIN queues q ON q.id = u.queue_id
    WHERE u.job_id = :job AND u.hops NOT LIKE '%X' AND {_MET_TROUBLE}""")
_IS_LEFT = f"(u.state IN ('pending', 'parked') OR {_MET_TROUBLE})"
# What was settled is copied too, since it must not be fetched again when a new page links to it.
_COPY = sa.text(f"""
    INSERT INTO urls (job_id, key, url, queue_id, state, reason, parent_id, seed_id, hops, cost, trail, priority)
    SELECT :new, u.key, u.url, taker.id,
        CASE WHEN {_IS_LEFT} THEN 'pending' ELSE 'earlier' END,
        CASE WHEN {_IS_LEFT} THEN NULL WHEN u.state = 'earlier' THEN u.reason ELSE :reason END,
        u.parent_id, taker.carried_seed, u.hops, u.cost, u.trail, u.priority
    FROM urls u CROSS JOIN queues giver CROSS JOIN queues taker
    WHERE u.job_id = :old AND (u.state <> 'refused' OR u.status IS NOT NULL) AND giver.id = u.queue_id
      AND taker.job_id = :new AND taker.name = giver.name AND taker.carried_from = giver.id
    ORDER BY u.id
    ON CONFLICT DO NOTHING""")


class Carry(NamedTuple):
    """The queue that a new one continues, and what all earlier steps have taken from its domain."""

    job_id: int
    queue_id: int
    objects: int
    bytes: int


def interrupted_queues(database: Database, job_id: int) -> set[int]:
    """Return the queues of a snapshot's job in which a URL of their own domain met trouble that may have passed.

    Nearly every site embeds something from a server that is gone, which is no reason to take the site up again.
    """
    found = set[int]()
    kind = sa.select(harvests.c.kind).select_from(jobs.join(runs).join(harvests)).where(jobs.c.id == job_id)
    with database.read() as connection:
        if connection.scalar(kind) != "snapshot":
            return found
        for queue_id, name, url in connection.execute(_IN_TROUBLE, {"job": job_id}):
            host = (urlsplit(url).hostname or "").removesuffix(".")
            if f".{host}".endswith(f".{name.strip('[]')}"):
                found.add(queue_id)
    return found


def carry_over(
    transaction: JobTransaction, carried: Mapping[str, Carry], seed_of: Mapping[str, int], own: Sequence[JobSeed]
) -> None:
    """Copy old frontiers. `carried` and `seed_of` are by queue. A domain whose frontier was pruned begins anew."""
    connection, job_id = transaction.connection, transaction.job_id
    wanted = {carry.job_id for carry in carried.values()}
    kept = sa.select(jobs.c.id).where(jobs.c.id.in_(wanted), sa.func.coalesce(jobs.c.pruning, "").not_in(_NO_FRONTIER))
    earlier = set(connection.scalars(kept))
    rows = [
        (job_id, name, carry.queue_id, seed_of[name], carry.objects, carry.bytes)
        for name, carry in carried.items()
        if carry.job_id in earlier
    ]
    bulk.insert(connection, queues, _CARRIED, rows)
    for old in sorted(earlier):
        connection.execute(_COPY, {"new": job_id, "old": old, "reason": f"job {old}"})
        _copy_derived_seeds(transaction, old, {seed.url: seed.id for seed in own})
    pending = sa.select(sa.func.count()).where(urls.c.queue_id == queues.c.id, sa.text("urls.state = 'pending'"))
    counts = connection.execute(
        sa.select(queues.c.id, pending.scalar_subquery()).where(queues.c.job_id == job_id)
    ).all()
    by_id = transaction.queues(queue_id for queue_id, _ in counts)
    for queue_id, count in counts:
        by_id[queue_id].accepted += max(count, 1)
        transaction.move_url(by_id[queue_id], NEW, UrlEvent.ACCEPT, count)
    giver = queues.alias("giver")
    takers = sa.select(queues.c.id, queues.c.carried_seed, giver.c.id).join(giver, giver.c.id == queues.c.carried_from)
    for taker_id, seed_id, giver_id in connection.execute(
        takers.where(queues.c.job_id == job_id, giver.c.surplus > 0)
    ).all():
        surplus.copy(transaction, tables.surplus.c.queue_id == giver_id, taker_id, seed_id)
    transaction.save_queues()


def _copy_derived_seeds(transaction: JobTransaction, old: int, own: Mapping[str, int]) -> None:
    """Copy the seeds that came from redirects: they are part of the scope, and will not be seen again."""
    parent = seeds.alias("parent")
    query = sa.select(seeds.c.url, parent.c.url).join_from(seeds, parent, seeds.c.parent_id == parent.c.id)
    found = transaction.connection.execute(query.where(seeds.c.job_id == old))
    rows = [(transaction.job_id, url, False, own[source]) for url, source in found if source in own]
    bulk.insert(transaction.connection, seeds, ("job_id", "url", "scheme_guessed", "parent_id"), rows)

"""What a job did not get, and the patch that fetches it again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JOBS, JobTransaction, with_patches
from harvester_db.core.tables import captures, jobs, queues, refusals, removals, restraints, seeds, urls
from harvester_db.crawl import frontier, set_aside, surplus
from harvester_db.model import CHALLENGE_NOTE, NO_PART_NOTE, Candidate, Job, JobSeed, JobTerms, UrlState
from harvester_db.planning.jobs import insert_job

_LOCK = 0x50415443
# SQLite hands out the ids of pruned URLs again, and some of their captures stay as originals.
_OWN = (captures.c.url_id == urls.c.id) & (captures.c.job_id == urls.c.job_id)
# The job's URLs are copied, so that the links of a refetched page lead only to what the job never met.
_COPY = sa.text("""
    INSERT INTO urls (job_id, key, url, queue_id, state, reason, parent_id, seed_id, hops, cost, priority)
    SELECT :new, u.key, u.url, taker.id, 'earlier', :reason, u.parent_id, :seed, u.hops, u.cost, u.priority
    FROM urls u CROSS JOIN queues giver CROSS JOIN queues taker
    WHERE u.job_id = :old AND u.state <> 'refused' AND giver.id = u.queue_id
      AND taker.job_id = :new AND taker.name = giver.name
    ON CONFLICT DO NOTHING""")


class MissRow(NamedTuple):
    """A URL that may be missing from the archive, with its route and what became of it."""

    key: bytes
    url: str
    seed_id: int
    parent_id: int | None
    hops: str
    cost: int
    priority: int
    trail: str | None
    state: str
    via: str | None
    queue: str
    status: int | None
    notes: str  # These are its capture's notes; or else its reason; or, while it is queued, why its queue stopped.
    id: int = 0


class Signs(NamedTuple):
    """What marks a page as possibly missing, beside a failure, a server's error, or never having been tried."""

    statuses: Collection[int]
    notes: Collection[str]  # Each is a part of a capture's notes.
    refusals: Collection[str]  # Each is the beginning of a reason.


class Totals(NamedTuple):
    captured: int  # Only successes count.
    bytes: int


class Patch(NamedTuple):
    """A job that is yet to be made, to fetch again what another has missed."""

    terms: JobTerms
    max_shifts: int
    seeds: Sequence[JobSeed]  # These are seeds of the job, with those that came from them.
    seed_queues: Collection[str]
    candidates: Sequence[tuple[str, Candidate]]  # Each follows the URL of its seed, which has no id yet.
    forgotten: Sequence[bytes] = ()  # The URLs with these keys are fetched again only if something still leads to them.
    holdings: Sequence[surplus.Holding] = ()  # The patch takes over this surplus.


def troubles(database: Database, job_id: int, signs: Signs, with_queued: bool = True) -> Iterator[MissRow]:
    """Yield the seeds and embeds that were not captured well, and the pages that may be missing."""
    u, c, q = urls.c, captures.c, queues.alias("own").c
    stop_reason = sa.select(q.stop_reason).where(q.id == u.queue_id).scalar_subquery()
    reason = sa.func.coalesce(sa.case((u.state == UrlState.PENDING, stop_reason), else_=u.reason), "")
    settled = [UrlState.DONE, UrlState.EARLIER] if with_queued else [UrlState.DONE, UrlState.EARLIER, UrlState.PENDING]
    is_telling = sa.or_(u.state != UrlState.REFUSED, _is_part(u), *map(u.reason.startswith, signs.refusals))
    yield from _read(database.of_job(_rows(u.status, reason), urls, job_id, u.state.not_in(settled) & is_telling))
    is_noted = sa.and_(c.notes != "", sa.or_(*map(c.notes.contains, signs.notes)))
    is_spoilt = sa.or_(is_noted, c.status >= 500, c.status.in_(signs.statuses), (c.status >= 400) & _is_part(c))
    spoilt = _rows(c.status, c.notes).join_from(captures, urls, u.id == c.url_id)
    yield from _read(database.of_job(spoilt, captures, job_id, is_spoilt))


def unlisted_refusals(database: Database, job_id: int) -> dict[str, int]:
    """Return by reason how often the job and its patches refused a link that they had no room to list."""
    query = sa.select(refusals.c.reason, sa.func.sum(refusals.c.sightings)).join_from(refusals, queues)
    rows = database.rows(query.where(queues.c.job_id.in_(with_patches(job_id))).group_by(refusals.c.reason))
    return {reason: int(sightings) for reason, sightings in rows}


def deepest_refusal(database: Database, job_ids: Sequence[int]) -> int:
    """Return the hops to the farthest URL that one of these jobs refused for being too far, guesses aside."""
    u = urls.c
    query = sa.select(u.cost).where(sa.text("reason = 'too-many-hops'"), ~u.hops.endswith("X"))
    farthest = query.order_by(u.cost.desc()).limit(1)
    return max(database.scalar(farthest.where(u.job_id == job_id)) or 0 for job_id in job_ids)


def orders_against(database: Database, job_ids: Sequence[int]) -> tuple[list[str], list[int]]:
    """Return the names of the blocks, and the ids of the removals, that still keep URLs out of these jobs."""
    holders = sa.select(queues.c.id).where(queues.c.job_id.in_(job_ids), queues.c.removed > 0)
    query = sa.select(urls.c.reason).where(urls.c.queue_id.in_(holders), set_aside.IS_ASIDE).distinct()
    with database.read() as connection:
        reasons = set(connection.scalars(query))
        blocks = connection.execute(sa.select(restraints.c.id, restraints.c.name)).all()
        patterns = connection.scalars(sa.select(removals.c.id).order_by(removals.c.id)).all()
    return (
        sorted({block.name for block in blocks if set_aside.blocked_by(block.id) in reasons}),
        [removal for removal in patterns if set_aside.removed_by(removal) in reasons],
    )


def with_keys(database: Database, job_id: int, keys: Sequence[bytes]) -> list[MissRow]:
    """Return the URLs with these keys, whatever became of them. A capture's status and notes are not read."""
    query = _rows(urls.c.status, sa.func.coalesce(urls.c.reason, "")).where(urls.c.job_id == job_id)
    return [MissRow._make(row) for row in database.rows_among(query, urls.c.key, keys)]


def redirects(database: Database, job_id: int) -> Iterator[MissRow]:
    """Yield the URLs that answered with a redirect. The notes of each are where it leads."""
    c = captures.c
    query = _rows(c.status, c.redirect).join_from(captures, urls, urls.c.id == c.url_id)
    return _read(database.of_job(query, captures, job_id, c.redirect.is_not(None)))


def captures_among(database: Database, job_ids: Sequence[int], keys: Sequence[bytes]) -> list[tuple[bytes, int, str]]:
    """Return the key, status and notes of each URL that these jobs got with success, and not as a redirect."""
    u, c = urls.c, captures.c
    query = sa.select(u.key, c.status, c.notes).join_from(urls, captures, _OWN)
    query = query.where(u.job_id.in_(job_ids), c.redirect.is_(None), _is_good(c))
    return [(row.key, row.status, row.notes) for row in database.rows_among(query, u.key, keys)]


def spoilt_since(database: Database, job_ids: Sequence[int], keys: Sequence[bytes]) -> dict[bytes, float]:
    """Return the keys that a later one of these jobs got badly, each with the time of its last good capture."""
    u, c = urls.c, captures.c
    good = sa.func.max(c.fetched_at).filter(_is_good(c))
    query = sa.select(u.key, good).join_from(urls, captures, _OWN).where(u.job_id.in_(job_ids))
    query = query.group_by(u.key).having(good < sa.func.max(c.fetched_at))
    return dict(database.rows_among(query, u.key, keys))


def totals(database: Database, job_id: int, earlier: Sequence[int] = ()) -> dict[int, Totals]:
    """Return totals by seed. A URL that one of the `earlier` jobs has captured is not counted again."""
    c, count = captures.c, sa.func.count()
    own, old, old_capture = urls.alias("own").c, urls.alias("old").c, captures.alias("its").c
    is_same = sa.and_(own.id == c.url_id, old.job_id.in_(earlier), old.key == own.key, old_capture.url_id == old.id)
    is_own = sa.and_(own.job_id == c.job_id, old_capture.job_id == old.job_id)
    new = count.filter(~sa.exists().where(is_same, is_own, _is_good(old_capture))) if earlier else count
    query = sa.select(c.seed_id, new, sa.func.sum(c.size)).group_by(c.seed_id)
    rows = database.rows(query.where(c.job_id == job_id, c.url_id.is_not(None), _is_good(c)))
    return {seed: Totals(captured, int(size)) for seed, captured, size in rows}


def seed_pages(database: Database, job_id: int) -> list[tuple[int, str]]:
    """Return each seed whose own page was captured with success, and the URL at which that was."""
    c = captures.c
    is_page = (sa.func.rtrim(c.hops, "R") == "") & ((c.status < 300) | (c.status == 304))
    query = sa.select(c.seed_id, c.url).where(c.job_id == job_id, c.url_id.is_not(None), is_page, _is_good(c))
    return [(seed_id, url) for seed_id, url in database.rows(query)]


def patches_of(database: Database, job_id: int) -> list[Job]:
    query = JOBS.add_columns(database.now).where(jobs.c.patch_of == job_id).order_by(jobs.c.id)
    return database.all(Job, query)


def add_patch(database: Database, job: Job, patch: Patch) -> int | None:
    """Make a patch and return its id, or None if the job is pruned or has a patch that is not closed."""
    with database.write_in_turn(_LOCK) as connection:
        earlier = connection.execute(sa.select(jobs.c.id, jobs.c.closed).where(jobs.c.patch_of == job.id)).all()
        # The job's lock keeps its pruning from beginning while the patch is made.
        if JobTransaction(connection, job.id).job.pruning or not all(row.closed for row in earlier):
            return None
        patch_id = insert_job(connection, patch.terms, patch.max_shifts, job.run_id, job.id, created_at=database.now)
        transaction, seed_ids = JobTransaction(connection, patch_id), _copy_seeds(connection, patch_id, patch.seeds)
        candidates = [found._replace(seed_id=seed_ids[seed]) for seed, found in patch.candidates]
        frontier.admit(transaction, candidates, max_refused=0)
        surplus.hand_over(transaction, patch.holdings, seed_ids)
        transaction.queues_named(patch.seed_queues)
        for old in (job.id, *(row.id for row in earlier)):
            connection.execute(
                _COPY, {"new": patch_id, "old": old, "reason": f"job {old}", "seed": min(seed_ids.values())}
            )
        copied = urls.delete().where(urls.c.job_id == patch_id, urls.c.state == UrlState.EARLIER)
        for some in bulk.chunks(patch.forgotten):
            connection.execute(copied.where(urls.c.key.in_(some)))
        transaction.save()
    return patch_id


def _copy_seeds(connection: sa.Connection, job_id: int, given: Sequence[JobSeed]) -> dict[str, int]:
    own = {seed.id: seed for seed in given if seed.parent_id is None}
    columns = ("job_id", "url", "scheme_guessed", "parent_id")
    bulk.insert(connection, seeds, columns, [(job_id, seed.url, seed.scheme_guessed, None) for seed in own.values()])
    ids = dict(connection.execute(sa.select(seeds.c.url, seeds.c.id).where(seeds.c.job_id == job_id)).all())
    derived = [(job_id, seed.url, False, ids[own[seed.parent_id].url]) for seed in given if seed.parent_id]
    bulk.insert(connection, seeds, columns, derived)
    return ids


def _is_good(c: Any) -> sa.ColumnElement[bool]:
    return sa.and_(c.status < 400, *(~c.notes.contains(note) for note in (CHALLENGE_NOTE, NO_PART_NOTE, "truncated:")))


def _is_part(of: Any) -> sa.ColumnElement[bool]:
    route = sa.func.rtrim(of.hops, "R", type_=sa.Text)
    return (route == "") | route.endswith("E")


def _rows(status: Any, notes: Any) -> sa.Select[Any]:
    u, parent = urls.c, urls.alias("parent")
    via = sa.select(parent.c.url).where(parent.c.id == u.parent_id).scalar_subquery()
    queue = sa.select(queues.c.name).where(queues.c.id == u.queue_id).scalar_subquery()
    return bulk.select(urls, MissRow._fields, via=via, queue=queue, status=status, notes=notes)


def _read(pages: Iterable[Sequence[Any]]) -> Iterator[MissRow]:
    return (MissRow._make(row) for page in pages for row in page)

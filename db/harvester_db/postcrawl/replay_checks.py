"""Checks of a job's replay: which are asked for, who is making them, and what they found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.core.tables import files, jobs, queues, replay_checks, replay_pages, runs, urls
from harvester_db.crawl import frontier
from harvester_db.crawl.files import UNSETTLED
from harvester_db.model import FOUND_ON_REPLAY, Candidate, Figures, JobState, UrlState
from harvester_db.postcrawl import reviews
from harvester_db.reporting import missing

_RUNS_WITH_SCREENSHOTS = 10
_IS_ASKED = sa.text("replay_checks.asked_at IS NOT NULL")


class Check(NamedTuple):
    """A row of `replay_checks`, with the database's time."""

    job_id: int
    asked_at: float | None
    asked_by: str | None
    patches: bool
    rounds: int
    deadline: float | None
    checked_at: float | None
    unchecked: int
    problem: str | None
    now: float


class StoredPage(NamedTuple):
    id: int
    result: Any
    has_screenshot: bool


class Picture(NamedTuple):
    result: Any
    jpeg: bytes


def get(database: Database, job_id: int) -> Check | None:
    return database.first(Check, _checks(database).where(replay_checks.c.job_id == job_id))


def asked_in_run(database: Database, run_id: int) -> list[Check]:
    its_jobs = sa.select(jobs.c.id).where(jobs.c.run_id == run_id)
    query = _checks(database).where(_IS_ASKED, replay_checks.c.job_id.in_(its_jobs))
    return [Check._make(row) for row in database.rows(query)]


def ask(database: Database, job_id: int, patches: bool, by: str) -> None:
    with job_transaction(database, job_id) as transaction:
        _ask(transaction.connection, job_id, transaction.now, patches, by)


def ask_at_end(connection: sa.Connection, job_id: int, now: float, patches: bool) -> None:
    """Ask as a job closes. Its harvest's earlier runs lose any check that has not begun, so no backlog can grow."""
    c = replay_checks.c
    earlier = sa.select(jobs.c.id).where(jobs.c.run_id.in_(_earlier_runs(job_id)))
    is_waiting = sa.and_(_IS_ASKED, c.asked_by.is_(None), c.deadline.is_(None), c.job_id.in_(earlier))
    connection.execute(replay_checks.update().where(is_waiting).values(asked_at=None))
    _ask(connection, job_id, now, patches, None)


def due(database: Database) -> list[int]:
    """Return the jobs whose pages can be played now. A job's files must be stored, and those of its patches."""
    c = replay_checks.c
    of_family = (jobs.c.id == c.job_id) | (jobs.c.patch_of == c.job_id)
    is_open = sa.exists().where(of_family, ~jobs.c.closed, jobs.c.state != JobState.PAUSED)
    is_unstored = sa.exists().where(of_family, files.c.job_id == jobs.c.id, UNSETTLED)
    query = sa.select(c.job_id).where(_IS_ASKED, c.held_until < database.now, ~is_open, ~is_unstored)
    return database.scalars(query.order_by(c.rounds == 0, c.asked_by.is_(None), c.asked_at))


def claim(database: Database, check: Check, holder: str, seconds: float, budget: float) -> bool:
    """Take a check, unless it has moved on since it was read. Its time begins to run with its first round."""
    c = replay_checks.c
    is_same = sa.and_(c.job_id == check.job_id, _IS_ASKED, c.rounds == check.rounds, c.held_until < database.now)
    deadline = check.deadline if check.rounds else database.now + budget
    taken = replay_checks.update().values(holder=holder, held_until=database.now + seconds, deadline=deadline)
    return bool(database.write_one(taken.where(is_same)))


def renew(database: Database, job_id: int, holder: str, seconds: float) -> bool:
    """Return whether the check is still this holder's."""
    return bool(database.write_one(_held(job_id, holder).values(held_until=database.now + seconds)))


def await_patch(database: Database, job_id: int, holder: str) -> None:
    database.write_one(_held(job_id, holder).values(held_until=0, holder=None, rounds=replay_checks.c.rounds + 1))


def end(database: Database, job_id: int, holder: str, problem: str | None) -> None:
    database.write_one(_held(job_id, holder).values(held_until=0, holder=None, asked_at=None, problem=problem))


def pages(database: Database, job_id: int) -> list[StoredPage]:
    c = replay_pages.c
    query = sa.select(c.id, c.result, c.screenshot.is_not(None)).where(c.job_id == job_id).order_by(c.id)
    return [StoredPage._make(row) for row in database.rows(query)]


def screenshot(database: Database, job_id: int, page_id: int) -> Picture | None:
    c = replay_pages.c
    query = sa.select(c.result, c.screenshot).where(c.job_id == job_id, c.id == page_id, c.screenshot.is_not(None))
    return database.first(Picture, query)


def store(
    database: Database,
    job_id: int,
    played: Sequence[tuple[Mapping[str, object], bytes | None]],
    kept: Collection[int],
    unchecked: int,
) -> None:
    """Store these results, each with its screenshot, in place of all the job's others but those with `kept` ids."""
    c = replay_pages.c
    with job_transaction(database, job_id) as transaction:
        connection = transaction.connection
        stale = set(connection.scalars(sa.select(c.id).where(c.job_id == job_id))).difference(kept)
        for some in bulk.chunks(list(stale)):
            connection.execute(replay_pages.delete().where(c.id.in_(some)))
        for result, picture in played:
            connection.execute(replay_pages.insert().values(job_id=job_id, result=result, screenshot=picture))
        _set(connection, job_id, checked_at=transaction.now, unchecked=unchecked, problem=None)
        old_runs = _earlier_runs(job_id).order_by(runs.c.id.desc()).offset(_RUNS_WITH_SCREENSHOTS - 1).limit(100)
        is_old = c.job_id.in_(sa.select(jobs.c.id).where(jobs.c.run_id.in_(old_runs)))
        connection.execute(replay_pages.update().where(is_old, c.screenshot.is_not(None)).values(screenshot=None))


def replace_gaps(database: Database, job_id: int, page_ids: Sequence[int], gaps: Sequence[Candidate]) -> None:
    """List as refused the URLs that these pages ask for and the job never tried, in place of those listed before."""
    u = urls.c
    is_refused = sa.and_(u.job_id == job_id, u.state == UrlState.REFUSED)
    with job_transaction(database, job_id) as transaction:
        if transaction.job.pruning or not transaction.job.closed:
            return
        connection, freed = transaction.connection, Counter[int]()
        for some in bulk.chunks(page_ids):
            stale = urls.delete().where(is_refused, u.reason == FOUND_ON_REPLAY, u.logged_at.is_(None))
            freed.update(connection.scalars(stale.where(u.parent_id.in_(some)).returning(u.queue_id)))
        for queue_id, count in freed.items():
            connection.execute(queues.update().where(queues.c.id == queue_id).values(refused=queues.c.refused - count))
        for gap in gaps:  # It may have been refused as a link or as a guess, and is now known to be part of a page.
            route = {"parent_id": gap.parent_id, "seed_id": gap.seed_id, "hops": gap.hops, "cost": gap.cost}
            connection.execute(urls.update().where(is_refused, u.key == gap.key).values(reason=gap.refusal, **route))
        frontier.admit(transaction, gaps, max_refused=2**62)


def confirm_guesses(database: Database, job_id: int, proved: Sequence[Candidate]) -> None:
    """Give the URLs that the job or a patch had only guessed the hop paths by which its pages ask for them."""
    family = sa.select(jobs.c.id).where((jobs.c.id == job_id) | (jobs.c.patch_of == job_id), jobs.c.closed)
    with job_transaction(database, job_id) as transaction:
        for found in proved:
            is_it = sa.and_(urls.c.job_id.in_(family), urls.c.key == found.key, urls.c.state != UrlState.REFUSED)
            transaction.connection.execute(urls.update().where(is_it).values(hops=found.hops, cost=found.cost))


def store_account(database: Database, job_id: int, lacking: missing.Missing, figures: Sequence[Figures]) -> None:
    """Replace the account of the job or of its latest patch, whichever has the last word."""
    family = sa.select(jobs.c.id).where((jobs.c.id == job_id) | (jobs.c.patch_of == job_id), jobs.c.closed)
    with job_transaction(database, job_id) as transaction:
        last = transaction.connection.scalar(family.order_by(jobs.c.ended_at.desc(), jobs.c.id.desc()).limit(1))
        if last and not transaction.job.pruning:
            missing.store(transaction.connection, last, lacking)
            reviews.replace_figures(transaction.connection, last, figures)


def _checks(database: Database) -> sa.Select[Any]:
    return bulk.select(replay_checks, Check._fields, now=database.now)


def _held(job_id: int, holder: str) -> sa.Update:
    return replay_checks.update().where(replay_checks.c.job_id == job_id, replay_checks.c.holder == holder)


def _earlier_runs(job_id: int) -> sa.Select[Any]:
    own, job = runs.alias("own"), jobs.alias("its_job")
    is_earlier = sa.and_(runs.c.harvest_id == own.c.harvest_id, runs.c.id < own.c.id)
    joined = runs.join(own, is_earlier).join(job, job.c.run_id == own.c.id)
    return sa.select(runs.c.id).select_from(joined).where(job.c.id == job_id)


def _ask(connection: sa.Connection, job_id: int, now: float, patches: bool, by: str | None) -> None:
    afresh = {"rounds": 0, "deadline": None, "holder": None, "held_until": 0, "problem": None}
    _set(connection, job_id, asked_at=now, asked_by=by, patches=patches, **afresh)


def _set(connection: sa.Connection, job_id: int, **values: object) -> None:
    """The job's lock must be held, so that no other process inserts the row meanwhile."""
    if not connection.execute(replay_checks.update().where(replay_checks.c.job_id == job_id).values(values)).rowcount:
        connection.execute(replay_checks.insert().values({"job_id": job_id, "patches": False, **values}))

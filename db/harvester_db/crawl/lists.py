"""What earlier jobs took of lists that come in pages: those of repositories, feeds and sitemaps."""

from __future__ import annotations

from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.tables import QUEUED, captures, files, jobs, queues, statistics, urls
from harvester_db.model import FileState, JobState

_RECENT_JOBS = 100  # A revisit is looked for in this many jobs. If it is older, the page is fetched again.

_c = captures.c
_IS_STORED = sa.select(files.c.state).where(files.c.id == _c.file_id).scalar_subquery() == FileState.STORED


class ListPage(NamedTuple):
    job_id: int
    seed_id: int
    logged_at: float
    url: str
    via: str | None
    notes: str
    redirect: str | None


class Look(NamedTuple):
    """The last fetch of a page."""

    fetched_at: float
    modified: float | None  # A feed or sitemap last gave the page this date in that job.


_PAGE = sa.select(*(_c[name] for name in ListPage._fields))


def originals_of(database: Database, url: str, url_hash: int) -> list[ListPage]:
    rows = database.rows(_PAGE.where(_c.url_hash == url_hash, _c.url == url, _IS_STORED))
    return [ListPage._make(row) for row in rows]


def notes_of(database: Database, capture_id: int) -> str:
    return database.scalar(sa.select(_c.notes).where(_c.id == capture_id)) or ""


def last_look(database: Database, original_id: int, url_id: int) -> Look | None:
    """Return the latest of an original and its revisits. `url_id` is the page's row in the job that asks."""
    own = sa.select(_c.job_id, _c.url, _c.fetched_at, urls.c.modified, urls.c.key).where(_c.id == original_id)
    # SQLite hands out the ids of pruned URLs again.
    is_its_row = (urls.c.id == _c.url_id) & (urls.c.job_id == _c.job_id)
    with database.read() as connection:
        original = connection.execute(own.outerjoin_from(captures, urls, is_its_row)).first()
        if original is None:
            return None
        # Pruning deletes the original's own row.
        key = original.key or connection.scalar(
            sa.select(urls.c.key).where(urls.c.id == url_id, urls.c.url == original.url)
        )
        recent = sa.select(jobs.c.id).where(jobs.c.id > original.job_id).order_by(jobs.c.id.desc()).limit(_RECENT_JOBS)
        revisits = (
            sa.select(_c.fetched_at, urls.c.modified)
            .join_from(urls, captures, _c.url_id == urls.c.id)
            .where(urls.c.job_id.in_(recent), urls.c.key == key, _c.original_id == original_id, _IS_STORED)
        )
        looks = [Look._make(row) for row in connection.execute(revisits)]
    return max([Look(original.fetched_at, original.modified), *looks], key=lambda look: look.fetched_at)


def has_left_nothing(database: Database, job_id: int) -> bool:
    """Whether the job has ended with no URL waiting, be it to be fetched or for a larger quota."""
    left = sa.select(queues.c.id).where(queues.c.job_id == job_id, QUEUED + queues.c.parked > 0)
    query = sa.select(jobs.c.id).where(jobs.c.id == job_id, jobs.c.state == JobState.FINISHED, ~left.exists())
    return database.scalar(query) is not None


def has_failures(database: Database, job_id: int) -> bool:
    """Whether any URL of the job got no answer, or a server's error."""
    errors = sa.select(_c.id).where(_c.job_id == job_id, _c.url_id.is_not(None), _c.status >= 500)
    s = statistics.c  # Pruning deletes the error answers, and leaves a tally of the statuses.
    tallied = sa.exists().where(s.job_id == job_id, s.kind == "status", s.name.like("5__"))
    query = sa.select(jobs.c.id).where(jobs.c.id == job_id, (jobs.c.failed > 0) | errors.exists() | tallied)
    return database.scalar(query) is not None


def after(database: Database, first: ListPage, note: str) -> list[ListPage]:
    """Return the later captures of a page's job and seed that have this note or are redirects."""
    query = _PAGE.where(_c.job_id == first.job_id, _c.logged_at >= first.logged_at, _c.seed_id == first.seed_id)
    query = query.where(_c.notes.contains(note, autoescape=True) | _c.redirect.is_not(None), _IS_STORED)
    return [ListPage._make(row) for row in database.rows(query)]

"""The rows of the playlists and segments of streams, which are known by their trails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import captures, urls
from harvester_db.model import CHALLENGE_NOTE, NO_PART_NOTE, RANK, PartKind, PendingUrl, StreamPart, Trail, UrlState

_IS_PENDING = sa.text("urls.state = 'pending'")  # It is spelt out, so that the partial index is used.
_IS_FIRST_URL = ~urls.c.hops.endswith("R")  # What a part redirects to has its trail too.
_WITH_RETRIES = 100  # The priorities of parts, however often retried, lie below this place in their rank.


def queued(database: Database, segment: PendingUrl, stream: int) -> list[StreamPart]:
    """Return the parts of a stream that wait in the queue of one of its segments."""
    is_its = sa.or_(*(_is(kind, stream) for kind in (PartKind.INIT, PartKind.KEY, PartKind.SEGMENT)))
    query = sa.select(urls.c.trail).where(urls.c.queue_id == segment.queue_id, _waits_near(segment), is_its)
    return [part for trail in database.scalars(query) if (part := Trail(trail).part)]


def awaits_playlist(database: Database, segment: PendingUrl, stream: int) -> bool:
    """Whether a playlist of the stream is yet to be tried, in the queue of the one that lists this segment."""
    own, parent = urls.alias("own"), urls.alias("parent")
    home = sa.select(parent.c.queue_id).where(own.c.id == segment.id, parent.c.id == own.c.parent_id).scalar_subquery()
    query = sa.select(urls.c.id).where(urls.c.queue_id == home, _waits_near(segment), urls.c.tries == 0)
    return database.scalar(query.where(_is(PartKind.PLAYLIST, stream)).limit(1)) is not None


def segments_by_seed(database: Database, job_id: int, earlier: Sequence[int] = ()) -> Counter[int]:
    """Count a job's segments, less those that one of the `earlier` jobs has too."""
    is_own = sa.and_(_is(PartKind.SEGMENT), _IS_FIRST_URL, urls.c.state != UrlState.EARLIER)
    if earlier:
        old = urls.alias("old").c
        is_own &= ~sa.exists().where(old.job_id.in_(earlier), old.key == urls.c.key)
    pages = database.of_job(sa.select(urls.c.seed_id), urls, job_id, is_own)
    return Counter(row.seed_id for page in pages for row in page)


def segments_of(database: Database, job_id: int, stream: int) -> tuple[int, int]:
    """Return how many of a stream's segments the job has captured whole, and how many it has met."""
    c = captures.c
    is_sound = (~c.notes.contains(note) for note in ("truncated:", CHALLENGE_NOTE, NO_PART_NOTE))
    is_whole = (c.status < 300) | (c.status == 304), *is_sound
    is_captured = sa.exists().where(c.url_id == urls.c.id, c.job_id + 0 == job_id, *is_whole)
    query = bulk.select(urls, ("is_captured", "is_first"), is_captured=is_captured, is_first=_IS_FIRST_URL)
    rows = [row for page in database.of_job(query, urls, job_id, _is(PartKind.SEGMENT, stream)) for row in page]
    return sum(captured for captured, _ in rows), sum(is_first for _, is_first in rows)


def _is(kind: PartKind, stream: int | None = None) -> sa.ColumnElement[bool]:
    return urls.c.trail.startswith(f"+{kind}:" if stream is None else f"+{kind}:{stream}:")


def _waits_near(segment: PendingUrl) -> sa.ColumnElement[bool]:
    """Leave out the queue's links, of which there may be millions."""
    return sa.and_(_IS_PENDING, urls.c.priority < segment.priority // RANK * RANK + _WITH_RETRIES)

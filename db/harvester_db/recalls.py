"""Queueing again the URLs that got an outage's or a gate's answer, and superseding the captures of those answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from harvester_db import bulk
from harvester_db.change import Change
from harvester_db.counting import COUNTED_COLUMNS, count_captures
from harvester_db.rows import Recall, Superseded, UrlState
from harvester_db.tables import captures, superseded, urls

GATE = "a cookie gate had not been passed yet"

_CONNECT_FAILED = -2  # Heritrix's code, and one that a patch and a retry both take up
_BEHIND = 4
_MAX_TRIES_AT_A_GATE = 3
_CAPTURE = tuple(dict.fromkeys(("id", "url_id", "url_hash", "digest", *Superseded._fields[:-1], *COUNTED_COLUMNS)))


def recall(change: Change, recalls: Sequence[Recall]) -> None:
    """A URL that has another capture by now, or that was removed or parked meanwhile, is left as it is."""
    if not recalls:
        return
    connection, job_id = change.connection, change.job_id
    wanted = {recall.url_id: recall for recall in recalls}
    rows = list(bulk.select_among(connection, urls, ("id", "queue_id", "state", "priority"), job_id, "id", [*wanted]))
    stored = bulk.select_among(connection, captures, _CAPTURE, job_id, "url_id", [*wanted])
    struck = {row.url_id: row for row in stored if row.fetched_at == wanted[row.url_id].fetched_at}
    _supersede(change, [(row, wanted[url_id].cause) for url_id, row in struck.items()])

    queues, changes = change.queues(row.queue_id for row in rows), []
    for row in rows:
        if row.id not in struck and row.state not in (UrlState.PENDING, UrlState.FAILED):
            continue
        asked, queue = wanted[row.id], queues[row.queue_id]
        if row.state == UrlState.PENDING:
            queue.pending -= 1
        elif row.state == UrlState.FAILED:
            change.count(failed=-1)
        if asked.has_failed:
            change.count(failed=1)
            reason = f"its site went away each time that it was asked for: {asked.cause}"
            verdict: tuple[object, ...] = (UrlState.FAILED, reason, _CONNECT_FAILED, change.logged_at)
        else:
            queue.stop_reason = None  # Its quota is judged anew, without the superseded answers.
            change.add_pending(queue)
            verdict = (UrlState.PENDING, None, None, None)
        changes.append((*verdict, asked.tries, 0.0, row.priority + (_BEHIND if asked.goes_behind else 0), row.id))
    columns = ("state", "reason", "status", "logged_at", "tries", "not_before", "priority")
    bulk.update(connection, urls, columns, changes)


def behind_gates(change: Change, keys: Sequence[bytes]) -> list[Recall]:
    """The pages with these keys, and every later page that was sent to the same gate as one of them."""
    c, found = captures.c, []
    of_its_url = (c.job_id == change.job_id, c.url_id == urls.c.id, c.redirect.is_not(None))
    for key in keys:
        its_capture = sa.select(c.redirect, c.logged_at).where(urls.c.job_id == change.job_id, urls.c.key == key)
        if not (first := change.connection.execute(its_capture.where(*of_its_url)).first()):
            continue
        place = first.redirect.partition("?")[0]
        is_sent_there = (c.redirect == place) | c.redirect.startswith(f"{place}?", autoescape=True)
        query = sa.select(c.url_id, c.fetched_at, urls.c.tries).where(*of_its_url, c.logged_at >= first.logged_at)
        # A gate that never lets us in must not be tried for ever.
        rows = change.connection.execute(query.where(is_sent_there, urls.c.tries <= _MAX_TRIES_AT_A_GATE))
        found += [Recall(url_id, fetched_at, tries, GATE) for url_id, fetched_at, tries in rows]
    return found


def _supersede(change: Change, struck: Sequence[tuple[Any, str]]) -> None:
    if not struck:
        return
    rows = []
    for row, cause in struck:
        as_original = (None, None, None) if row.url_hash is None else (row.id, row.url_hash, row.digest)
        rows.append((change.job_id, *(getattr(row, name) for name in Superseded._fields[:-1]), cause, *as_original))
    columns = ("job_id", *Superseded._fields, "capture_id", "url_hash", "digest")
    bulk.insert(change.connection, superseded, columns, rows)
    for some in bulk.chunks([row.id for row, _ in struck]):
        change.connection.execute(captures.delete().where(captures.c.id.in_(some)))
    count_captures(change, (row for row, _ in struck), -1)

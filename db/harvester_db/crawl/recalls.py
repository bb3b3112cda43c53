"""Queueing again the URLs that got an outage's or a gate's answer, and superseding the captures of those answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import NEXT_INDEX_DUE, captures, files, superseded, urls
from harvester_db.crawl.counters import COUNTED_COLUMNS, count_captures
from harvester_db.model import RETRY_PENALTY, FileState, Recall, Superseded, UrlEvent, UrlState, url_states

GATE = "a cookie gate had not been passed yet"

_CONNECT_FAILED = -2  # This is Heritrix's code, which a patch and a retry both take up.
_MAX_TRIES_AT_A_GATE = 3
_KEPT_COLUMNS = [name for name in (*Superseded._fields, "queue_id") if name != "cause"]
_CAPTURE = tuple(dict.fromkeys(("id", "url_id", "url_hash", "digest", *_KEPT_COLUMNS, *COUNTED_COLUMNS)))


def recall(transaction: JobTransaction, recalls: Sequence[Recall]) -> None:
    """A URL that has another capture by now, or that was removed or parked meanwhile, is left as it is."""
    if not recalls:
        return
    connection, job_id = transaction.connection, transaction.job_id
    wanted = {recall.url_id: recall for recall in recalls}
    rows = list(bulk.select_among(connection, urls, ("id", "queue_id", "state", "priority"), job_id, "id", [*wanted]))
    stored = bulk.select_among(connection, captures, _CAPTURE, job_id, "url_id", [*wanted])
    struck = {row.url_id: row for row in stored if row.fetched_at == wanted[row.url_id].fetched_at}
    _supersede(transaction, [(row, wanted[url_id].cause) for url_id, row in struck.items()])

    queues, changes = transaction.queues(row.queue_id for row in rows), []
    for row in rows:
        asked, queue = wanted[row.id], queues[row.queue_id]
        event = UrlEvent.RECALL_TOO_OFTEN if asked.has_failed else UrlEvent.RECALL
        if not url_states.can_happen(row.state, event) or (row.state == UrlState.DONE and row.id not in struck):
            continue
        state = transaction.move_url(queue, row.state, event)
        if asked.has_failed:
            reason = f"its site went away each time that it was asked for: {asked.cause}"
            outcome: tuple[object, ...] = (state, reason, _CONNECT_FAILED, transaction.logged_at)
        else:
            queue.stop_reason = None  # Its quota is judged anew, without the superseded answers.
            transaction.make_ready(queue)
            outcome = (state, None, None, None)
        changes.append((*outcome, asked.tries, 0.0, row.priority + (RETRY_PENALTY if asked.goes_behind else 0), row.id))
    columns = ("state", "reason", "status", "logged_at", "tries", "not_before", "priority")
    bulk.update(connection, urls, columns, changes)


def behind_gates(transaction: JobTransaction, keys: Sequence[bytes]) -> list[Recall]:
    """Recall the pages with these keys, and every later page that was sent to the same gate as one of them."""
    c, found = captures.c, []
    of_its_url = sa.and_(c.job_id == transaction.job_id, c.url_id == urls.c.id, c.redirect.is_not(None))
    for key in keys:
        its_capture = sa.select(c.redirect, c.logged_at).where(urls.c.job_id == transaction.job_id, urls.c.key == key)
        if not (first := transaction.connection.execute(its_capture.where(of_its_url)).first()):
            continue
        place = first.redirect.partition("?")[0]
        is_sent_there = (c.redirect == place) | c.redirect.startswith(f"{place}?", autoescape=True)
        query = sa.select(c.url_id, c.fetched_at, urls.c.tries).where(of_its_url, c.logged_at >= first.logged_at)
        # A gate that never lets us in must not be tried for ever.
        rows = transaction.connection.execute(query.where(is_sent_there, urls.c.tries <= _MAX_TRIES_AT_A_GATE))
        found += [Recall(url_id, fetched_at, tries, GATE) for url_id, fetched_at, tries in rows]
    return found


def _supersede(transaction: JobTransaction, struck: Sequence[tuple[Any, str]]) -> None:
    if not struck:
        return
    rows = []
    for row, cause in struck:
        as_original = (None, None, None) if row.url_hash is None else (row.id, row.url_hash, row.digest)
        rows.append((transaction.job_id, *(getattr(row, name) for name in _KEPT_COLUMNS), cause, *as_original))
    columns = ("job_id", *_KEPT_COLUMNS, "cause", "capture_id", "url_hash", "digest")
    bulk.insert(transaction.connection, superseded, columns, rows)
    for some in bulk.chunks([row.id for row, _ in struck]):
        transaction.connection.execute(captures.delete().where(captures.c.id.in_(some)))
    count_captures(transaction, (row for row, _ in struck), -1)
    is_indexed = files.c.id.in_({row.file_id for row, _ in struck}) & (files.c.state == FileState.STORED)
    transaction.connection.execute(files.update().where(is_indexed).values(index_due=NEXT_INDEX_DUE))

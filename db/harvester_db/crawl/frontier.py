"""URLs going into a job's queues, and coming out."""

from __future__ import annotations

import functools
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction, leased_transaction
from harvester_db.core.tables import captures, queues, refusals, urls
from harvester_db.crawl import distinct_limits, set_aside
from harvester_db.model import (
    RETRY_PENALTY,
    Candidate,
    JudgeAgain,
    Lease,
    PendingUrl,
    Trail,
    UrlEvent,
    UrlOutcome,
    url_states,
)
from harvester_db.model.url_states import DONE, EARLIER, NEW, PENDING, REFUSED, REMOVED, Amendment, KnownUrl

T = TypeVar("T")

_ROUTE = ("parent_id", "seed_id", "hops", "cost", "priority", "trail", "modified")
_route = operator.attrgetter(*_ROUTE)
_NEW = ("job_id", "key", "url", "queue_id", "state", "reason", "status", "logged_at", *_ROUTE)
_REOPENED = ("url", "queue_id", "state", "reason", "status", "logged_at", *_ROUTE)
_SETTLED = ("state", "reason", "status", "tries", "not_before", "logged_at", "priority")


class StoredLink(NamedTuple):
    """A link that must be judged again, because the page that has it has got a better route or a newer date."""

    parent_id: int
    parent: Candidate
    url: str
    last_hop: str


Verdicts = Mapping[StoredLink, Candidate]


class _Unjudged(Exception):
    """Rolls back a transaction that needs verdicts on these links."""

    def __init__(self, links: list[StoredLink]) -> None:
        self.links = links


def with_verdicts(
    database: Database,
    lease: Lease,
    judge_again: JudgeAgain | None,
    work: Callable[[JobTransaction, Verdicts | None], T],
) -> T:
    """Run `work`, which calls `admit`, as one transaction, and never call `judge_again` inside it.

    Judging runs plug-ins and users' patterns, for which no other shift should wait. So a transaction that meets links
    without a verdict is rolled back, they are judged with the job's lock free, and it is run again. Each attempt reads
    the links afresh, and so sees what other shifts have committed in between.
    """
    verdicts: dict[StoredLink, Candidate] = {}
    while True:
        try:
            with leased_transaction(database, lease) as transaction:
                return work(transaction, verdicts if judge_again else None)
        except _Unjudged as unjudged:
            assert judge_again
            for link in unjudged.links:
                verdicts[link] = judge_again(link.parent_id, link.parent, link.url, link.last_hop)


def admit(
    transaction: JobTransaction,
    candidates: Sequence[Candidate],
    max_refused: int,
    verdicts: Verdicts | None = None,
    removals: Mapping[str, int | None] = MappingProxyType({}),
) -> None:
    """Give each URL its one row, and keep the best route to it.

    `removals` has, by URL, the id of the removal that covers it. Without `verdicts`, no stored link is judged again.
    """
    if any(found.distinct_limits for found in candidates):
        candidates = distinct_limits.apply_limits(transaction, candidates)
    best: dict[bytes, Candidate] = {}
    for found in candidates:
        rival = best.setdefault(found.key, found)
        if rival is not found and (bool(found.refusal), found.cost) < (bool(rival.refusal), rival.cost):
            best[found.key] = found
    best |= {
        key: best[key]._replace(modified=modified) for key, modified in _latest_dates(transaction, candidates).items()
    }

    reopened, rerouted, dated = [], [], []
    improved, redated = {}, {}  # These hold the new routes of fetched pages, by id.
    rows = bulk.select_among(transaction.connection, urls, KnownUrl._fields, transaction.job_id, "key", [*best])
    for known in map(KnownUrl._make, rows):
        found = best.pop(known.key)
        effect = url_states.on_next_sight(known, found.cost, not found.refusal, found.modified)
        if effect is None:
            continue
        if found.refusal:
            found = _as_stored(transaction, known.id)._replace(modified=found.modified)
        if not known.is_older_than(found.modified):
            found = found._replace(modified=known.modified)
        elif known.state == DONE:
            redated[known.id] = found
        if isinstance(effect, UrlEvent):
            reopened.append((known, effect, found))
        elif effect == Amendment.DATE:
            dated.append((found.modified, known.id))
        else:
            rerouted.append((*_route(found), known.id))
            if known.state == DONE:
                improved[known.id] = found

    may_widen = False  # It is true if an improved page may have refused links.
    if improved and verdicts is not None:
        links = _refused_links(transaction, improved)
        _accepted(links, verdicts)  # A rollback costs less now than after the new URLs are inserted.
        may_widen = bool(links) or any(found.refusal and found.parent_id in improved for found in best.values())
    _queue_up(transaction, [*best.values()], reopened, max_refused, removals)
    bulk.update(transaction.connection, urls, _ROUTE, rerouted)
    bulk.update(transaction.connection, urls, ("modified",), dated)
    if may_widen and verdicts is not None:
        admit(transaction, _accepted(_refused_links(transaction, improved), verdicts), max_refused)
    if redated and verdicts is not None:
        admit(transaction, _accepted(_redirects_of(transaction, redated), verdicts), max_refused, verdicts)


def _queue_up(
    transaction: JobTransaction,
    new: Sequence[Candidate],
    reopened: Sequence[tuple[KnownUrl, UrlEvent, Candidate]],
    max_refused: int,
    removals: Mapping[str, int | None],
) -> None:
    """Insert the new URLs, and queue the reopened ones. Refusals beyond a queue's `max_refused` are only counted."""
    named = transaction.queues_named([found.queue for found in new] + [found.queue for _, _, found in reopened])
    inserted, unlisted = [], Counter[tuple[int, str]]()
    accepted = dict.fromkeys(named, 0)  # These are the bulk of a commit, so they are moved a queue at a time.
    queued = (url_states.state_after(NEW, UrlEvent.ACCEPT).value, None, None, None)
    for found in new:
        queue, removal = named[found.queue], removals.get(found.url) if removals else None
        state_columns: tuple[object, ...] = queued
        if found.refusal:
            event = url_states.on_refusal(found.refusal)
            if event == UrlEvent.REFUSE:
                # A stream's parts are always listed, so that its count of segments is true.
                if queue.refused >= max_refused and not Trail(found.trail).part:
                    unlisted[queue.id, found.refusal.partition(":")[0]] += 1
                    continue
                queue.refused += 1
            logged_at = transaction.logged_at if found.status else None
            state_columns = (url_states.state_after(NEW, event), found.refusal, found.status, logged_at)
        elif removal:
            queue.accepted += 1
            state = transaction.move_url(queue, NEW, UrlEvent.REMOVE)
            state_columns = (state, set_aside.removed_by(removal), set_aside.REMOVED_STATUS, transaction.logged_at)
        else:
            accepted[found.queue] += 1
        inserted.append((transaction.job_id, found.key, found.url, queue.id, *state_columns, *_route(found)))
    for name, amount in accepted.items():
        named[name].accepted += amount
        transaction.move_url(named[name], NEW, UrlEvent.ACCEPT, amount)
    updated = []
    by_id = transaction.queues(known.queue_id for known, _, _ in reopened if known.state == url_states.TRAPPED)
    for known, event, found in reopened:
        queue = named[found.queue]
        queue.accepted += 1
        # Of the states that a URL is reopened from, only TRAPPED has a counter to lower in the old queue.
        state = transaction.move_url(by_id.get(known.queue_id, queue), known.state, event, into=queue)
        updated.append((found.url, queue.id, state, None, None, None, *_route(found), known.id))
    bulk.insert(transaction.connection, urls, _NEW, inserted)
    bulk.update(transaction.connection, urls, _REOPENED, updated)
    counts = [(queue_id, reason, sightings) for (queue_id, reason), sightings in unlisted.items()]
    bulk.upsert(transaction.connection, refusals, ("queue_id", "reason"), counts, add=("sightings",))


def begin(transaction: JobTransaction, candidates: Sequence[Candidate]) -> None:
    """Admit the first seeds of a job. Nothing need be looked up, which halves the time to plan a snapshot."""
    connection, job_id = transaction.connection, transaction.job_id
    distinct = list({found.key: found for found in reversed(candidates)}.values())[::-1]
    accepted = Counter(found.queue for found in distinct if not found.refusal)
    refused = Counter(found.queue for found in distinct if found.refusal)
    counts = [
        (job_id, name, transaction.now if accepted[name] else None, accepted[name], accepted[name], refused[name])
        for name in dict.fromkeys(found.queue for found in distinct)
    ]
    bulk.insert(connection, queues, ("job_id", "name", "ready_at", "accepted", "pending", "refused"), counts)
    ids = dict(connection.execute(sa.select(queues.c.name, queues.c.id).where(queues.c.job_id == job_id)).all())
    if_accepted = url_states.state_after(NEW, UrlEvent.ACCEPT)
    if_refused = url_states.state_after(NEW, UrlEvent.REFUSE)
    rows = []
    for found in distinct:
        logged_at = transaction.logged_at if found.status else None
        state_columns = (if_refused if found.refusal else if_accepted, found.refusal, found.status, logged_at)
        rows.append((job_id, found.key, found.url, ids[found.queue], *state_columns, *_route(found)))
    bulk.insert(connection, urls, _NEW, rows)
    transaction.count(pending=accepted.total(), active_queues=len(accepted), domains=len(accepted))


def _as_stored(transaction: JobTransaction, url_id: int) -> Candidate:
    """Return a URL with the route that its row has."""
    query = sa.select(urls, queues.c.name).join_from(urls, queues, queues.c.id == urls.c.queue_id)
    row = transaction.connection.execute(query.where(urls.c.id == url_id)).one()
    found = Candidate(row.key, row.url, row.name, row.parent_id, row.seed_id, row.hops, row.cost, row.priority)
    return found._replace(trail=row.trail)


def _latest_dates(transaction: JobTransaction, candidates: Sequence[Candidate]) -> dict[bytes, float]:
    """Return dates by key. A redirect's target has the date of its source, which may have come during the fetch."""
    sources = list({found.parent_id for found in candidates if found.hops.endswith("R")})
    rows = bulk.select_among(transaction.connection, urls, ("id", "modified"), transaction.job_id, "id", sources)
    inherited = {row.id: row.modified for row in rows if row.modified}
    dates: dict[bytes, float] = {}
    for found in candidates:
        modified = found.modified
        if inherited and found.hops.endswith("R"):
            modified = inherited.get(found.parent_id, modified)
        if modified and modified > dates.get(found.key, 0):
            dates[found.key] = modified
    return dates


def _accepted(links: Sequence[StoredLink], verdicts: Verdicts) -> list[Candidate]:
    """Return the links that their verdicts accept. If a verdict is missing, have the transaction run again."""
    if unjudged := [link for link in links if link not in verdicts]:
        raise _Unjudged(unjudged)
    return [verdicts[link] for link in links if not verdicts[link].refusal]


def _redirects_of(transaction: JobTransaction, pages: Mapping[int, Candidate]) -> list[StoredLink]:
    """Return where these URLs have redirected to, so that a later date gets to the page that it is meant for."""
    rows = bulk.select_among(
        transaction.connection, captures, ("url_id", "redirect"), transaction.job_id, "url_id", [*pages]
    )
    return [StoredLink(row.url_id, pages[row.url_id], row.redirect, "R") for row in rows if row.redirect]


def _refused_links(transaction: JobTransaction, pages: Mapping[int, Candidate]) -> list[StoredLink]:
    """Return the links of these pages that a shorter route or a new seed may put in scope."""
    source, parameters = bulk.as_table(transaction.connection, [(page_id,) for page_id in pages], "bigint")
    query = f"""
        SELECT parent_id, url, hops FROM {source} CROSS JOIN urls
        WHERE parent_id = wanted.c0 AND state = 'refused' AND reason IN ('too-many-hops', 'out-of-scope')"""
    rows = transaction.connection.execute(sa.text(query), parameters)
    return [StoredLink(row.parent_id, pages[row.parent_id], row.url, row.hops[-1]) for row in rows]


def settle(transaction: JobTransaction, outcomes: Sequence[UrlOutcome], is_current: bool = True) -> None:
    """Record what became of pending URLs. `is_current` is false if an operator has changed the job in between."""
    by_id = transaction.queues(outcome.url.queue_id for outcome in outcomes)
    # Only for these can it matter that someone else changed the row while the shift held it.
    doubtful = [
        outcome.url.id
        for outcome in outcomes
        if outcome.state in (REFUSED, EARLIER) or by_id[outcome.url.queue_id].removed
    ]
    columns = ("id", "cost", "state", "modified")
    stored = {
        row.id: row
        for row in bulk.select_among(transaction.connection, urls, columns, transaction.job_id, "id", doubtful)
    }
    rows = []
    for url, asked, reason, status, tries, not_before in outcomes:
        before, is_amended = PENDING, False
        if row := stored.get(url.id):
            before = REMOVED if row.state == REMOVED else PENDING
            is_amended = (row.cost, row.modified) != (url.cost, url.modified)
        if event := url_states.on_outcome(before, asked, is_amended, is_current):
            state = transaction.move_url(by_id[url.queue_id], before, event)
            logged_at = transaction.logged_at if status else None
            priority = url.priority + RETRY_PENALTY if tries > url.tries else url.priority
            rows.append((state, reason, status, tries, not_before, logged_at, priority, url.id))
    bulk.update(transaction.connection, urls, _SETTLED, rows)


def next_urls(database: Database, wanted: Mapping[int, int], now: float) -> list[PendingUrl]:
    """Return from each queue, in order, at least as many due URLs as are wanted, if it has them."""
    by_limit: dict[int, list[tuple[int]]] = {}
    for queue_id, count in wanted.items():
        # SQLite cannot vary a limit from row to row, so queues are grouped by the next power of two.
        by_limit.setdefault(1 << (count - 1).bit_length(), []).append((queue_id,))
    found: list[PendingUrl] = []
    with database.read() as connection:
        for limit, queue_ids in by_limit.items():
            source, parameters = bulk.as_table(connection, queue_ids, "bigint")
            rows = connection.execute(_next_urls(source, database.is_remote), {**parameters, "now": now, "most": limit})
            found += map(PendingUrl._make, rows.all())
    return sorted(found, key=lambda url: (url.priority, url.id))


def first_due(transaction: JobTransaction, queue_ids: Sequence[int]) -> dict[int, float | None]:
    if not queue_ids:
        return {}
    source, parameters = bulk.as_table(transaction.connection, [(queue_id,) for queue_id in queue_ids], "bigint")
    earliest = "SELECT min(not_before) FROM urls WHERE queue_id = wanted.c0 AND state = 'pending'"
    return dict(transaction.connection.execute(sa.text(f"SELECT c0, ({earliest}) FROM {source}"), parameters).all())


@functools.cache
def _next_urls(source: str, postgres: bool) -> sa.TextClause:
    due = "FROM urls WHERE queue_id = wanted.c0 AND state = 'pending' AND not_before <= :now"
    first = f"{due} ORDER BY priority, id LIMIT :most"
    join = (
        f"CROSS JOIN LATERAL (SELECT * {first}) u" if postgres else f"CROSS JOIN urls u ON u.id IN (SELECT id {first})"
    )
    via = "(SELECT url FROM urls parent WHERE parent.id = u.parent_id)"
    columns = ", ".join(via if name == "via" else f"u.{name}" for name in PendingUrl._fields)
    return sa.text(f"SELECT {columns} FROM {source} {join}")

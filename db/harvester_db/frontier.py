"""URLs going into a job's queues, and coming out."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import sqlalchemy as sa

from harvester_db import bulk, rations, set_aside
from harvester_db.change import Change
from harvester_db.database import Database
from harvester_db.rows import ARCHIVED_ALREADY, Candidate, JudgeAgain, Outcome, Pending, UrlState
from harvester_db.tables import captures, queues, refusals, urls

_BEHIND = 4  # a retry goes after the untried URLs that were level with it
_ROUTE = ("parent_id", "seed_id", "hops", "cost", "priority", "trail", "modified")
_NEW = ("job_id", "key", "url", "queue_id", "state", "reason", "status", "logged_at", *_ROUTE)
_REOPENED = ("url", "queue_id", "state", "reason", "status", "logged_at", *_ROUTE)
_SETTLED = ("state", "reason", "status", "tries", "not_before", "logged_at", "priority")


def admit(
    change: Change,
    candidates: Sequence[Candidate],
    max_refused: int,
    judge_again: JudgeAgain | None = None,
    removal_of: Callable[[str], int | None] | None = None,
) -> None:
    """Give each URL its one row, and keep the best route to it."""
    if any(found.rations for found in candidates):
        candidates = rations.share_out(change, candidates)
    best: dict[bytes, Candidate] = {}
    for found in candidates:
        rival = best.setdefault(found.key, found)
        if rival is not found and (bool(found.refusal), found.cost) < (bool(rival.refusal), rival.cost):
            best[found.key] = found
    connection, reopened, rerouted, improved = change.connection, [], [], {}
    columns = ("key", "id", "queue_id", "state", "status", "cost", "modified")
    known, dated = bulk.select_among(connection, urls, columns, change.job_id, "key", [*best]), []
    dates, redated = _latest_dates(change, candidates), {}
    best |= {key: best[key]._replace(modified=modified) for key, modified in dates.items()}
    for key, url_id, queue_id, state, status, cost, modified in known:
        found = best.pop(key)
        is_newer = (found.modified or 0) > (modified or 0)
        if modified and not is_newer:
            found = found._replace(modified=modified)
        if found.refusal:
            # A feed may be too far out to lead to a page, and still say that the page has changed.
            if not is_newer:
                continue
            found = _as_stored(change, url_id)._replace(modified=found.modified)
        if is_newer and state == UrlState.DONE:
            redated[url_id] = found
        # A refusal with a status came when the URL's turn did, and an equal route would meet it again.
        if found.refusal:
            dated.append((found.modified, url_id))
        elif state == UrlState.REFUSED and (status is None or found.cost < cost):
            reopened.append((url_id, found))
        elif state == UrlState.TRAPPED and found.cost < cost:
            change.queues([queue_id])[queue_id].trapped -= 1
            reopened.append((url_id, found))
        elif state == UrlState.EARLIER and is_newer and _was_passed_over(change, url_id):
            reopened.append((url_id, found))
        elif state in (UrlState.PENDING, UrlState.DONE) and is_newer and found.cost >= cost:
            dated.append((found.modified, url_id))
        elif state not in (UrlState.FAILED, UrlState.EARLIER) and found.cost < cost:
            rerouted.append((*_route(found), url_id))
            if state == UrlState.DONE:
                improved[url_id] = found

    named = change.queues_named([found.queue for found in (*best.values(), *(found for _, found in reopened))])
    new, unlisted = [], Counter[tuple[int, str]]()
    for found in best.values():
        queue = named[found.queue]
        verdict: tuple[object, ...] = (UrlState.PENDING, None, None, None)
        if not found.refusal:
            queue.accepted += 1
            if removal_of and (removal := removal_of(found.url)):
                queue.removed += 1
                verdict = (UrlState.REMOVED, set_aside.removed_by(removal), set_aside.REMOVED_STATUS, change.logged_at)
            else:
                change.add_pending(queue)
        elif found.refusal == UrlState.EARLIER:
            verdict = (UrlState.EARLIER, "not due", None, None)
        elif queue.refused < max_refused:
            queue.refused += 1
            verdict = (UrlState.REFUSED, found.refusal, found.status, change.logged_at if found.status else None)
        else:
            unlisted[queue.id, found.refusal.partition(":")[0]] += 1
            continue
        new.append((change.job_id, found.key, found.url, queue.id, *verdict, *_route(found)))
    revived = []
    for url_id, found in reopened:
        queue = named[found.queue]
        queue.accepted += 1
        change.add_pending(queue)
        revived.append((found.url, queue.id, UrlState.PENDING, None, None, None, *_route(found), url_id))

    bulk.insert(connection, urls, _NEW, new)
    bulk.update(connection, urls, _REOPENED, revived)
    bulk.update(connection, urls, _ROUTE, rerouted)
    bulk.update(connection, urls, ("modified",), dated)
    counts = [(*key, sightings) for key, sightings in unlisted.items()]
    bulk.upsert(connection, refusals, ("queue_id", "reason"), counts, add=("sightings",))
    if improved and judge_again:
        again = (judge_again(parent, improved[parent], *link) for parent, *link in _refused_links(change, [*improved]))
        admit(change, [found for found in again if not found.refusal], max_refused)
    if redated and judge_again:
        admit(change, _redirects_of(change, redated, judge_again), max_refused, judge_again)


def begin(change: Change, candidates: Sequence[Candidate]) -> None:
    """As `admit`, for the first seeds of a job. Nothing need be looked up, which halves the time to plan a snapshot."""
    connection, job_id = change.connection, change.job_id
    distinct = list({found.key: found for found in reversed(candidates)}.values())[::-1]
    accepted, refused = (
        Counter(one.queue for one in distinct if bool(one.refusal) == is_so) for is_so in (False, True)
    )
    counts = [
        (job_id, name, change.now if accepted[name] else None, accepted[name], accepted[name], refused[name])
        for name in dict.fromkeys(found.queue for found in distinct)
    ]
    bulk.insert(connection, queues, ("job_id", "name", "ready_at", "accepted", "pending", "refused"), counts)
    ids = dict(connection.execute(sa.select(queues.c.name, queues.c.id).where(queues.c.job_id == job_id)).all())
    rows = []
    for one in distinct:
        state, logged_at = (
            UrlState.REFUSED if one.refusal else UrlState.PENDING,
            change.logged_at if one.status else None,
        )
        rows.append((job_id, one.key, one.url, ids[one.queue], state, one.refusal, one.status, logged_at, *_route(one)))
    bulk.insert(connection, urls, _NEW, rows)
    change.count(pending=accepted.total(), active_queues=len(accepted))


def _as_stored(change: Change, url_id: int) -> Candidate:
    """A URL with the route that its row has."""
    query = sa.select(urls, queues.c.name).join_from(urls, queues, queues.c.id == urls.c.queue_id)
    row = change.connection.execute(query.where(urls.c.id == url_id)).one()
    refusal = row.reason if row.state == UrlState.REFUSED else None
    return Candidate(
        row.key,
        row.url,
        row.name,
        row.parent_id,
        row.seed_id,
        row.hops,
        row.cost,
        row.priority,
        refusal,
        trail=row.trail,
    )


def _latest_dates(change: Change, candidates: Sequence[Candidate]) -> dict[bytes, float]:
    """By key. A redirect's target has the date of its source, which may have come while a shift held that."""
    sources = list({found.parent_id for found in candidates if found.hops.endswith("R")})
    rows = bulk.select_among(change.connection, urls, ("id", "modified"), change.job_id, "id", sources)
    inherited = {row.id: row.modified for row in rows if row.modified}
    dates: dict[bytes, float] = {}
    for found in candidates:
        modified = found.modified
        if inherited and found.hops.endswith("R"):
            modified = inherited.get(found.parent_id, modified)
        if modified and modified > dates.get(found.key, 0):
            dates[found.key] = modified
    return dates


def _redirects_of(change: Change, redated: Mapping[int, Candidate], judge_again: JudgeAgain) -> list[Candidate]:
    """Where these fetched URLs have redirected to, so that a later date gets to the page that it is meant for."""
    rows = bulk.select_among(change.connection, captures, ("url_id", "redirect"), change.job_id, "url_id", [*redated])
    targets = (judge_again(row.url_id, redated[row.url_id], row.redirect, "R") for row in rows if row.redirect)
    return [found for found in targets if not found.refusal]


def _was_passed_over(change: Change, url_id: int) -> bool:
    """By this job, for being in the archive, before anything said that it had changed."""
    return bool(change.connection.scalar(sa.select(urls.c.reason).where(urls.c.id == url_id)) == ARCHIVED_ALREADY)


def _refused_links(change: Change, parent_ids: Sequence[int]) -> list[tuple[int, str, str]]:
    """The links of these pages that a shorter route or a new seed may put in scope: parent, URL and last hop."""
    source, parameters = bulk.as_table(change.connection, [(one,) for one in parent_ids], "bigint")
    query = f"""
        SELECT parent_id, url, hops FROM {source} CROSS JOIN urls
        WHERE parent_id = wanted.c0 AND state = 'refused' AND reason IN ('too-many-hops', 'out-of-scope')"""
    return [(row.parent_id, row.url, row.hops[-1]) for row in change.connection.execute(sa.text(query), parameters)]


def settle(change: Change, outcomes: Sequence[Outcome], is_current: bool = True) -> None:
    """Without `is_current`, the operator has changed something since the shift judged these URLs."""
    by_id = change.queues(outcome.url.queue_id for outcome in outcomes)
    # Only these can have been changed by anyone else while the shift held them.
    doubtful = [
        one.url.id
        for one in outcomes
        if one.state in (UrlState.REFUSED, UrlState.EARLIER) or by_id[one.url.queue_id].removed
    ]
    columns = ("id", "cost", "state", "modified")
    stored = {row.id: row for row in bulk.select_among(change.connection, urls, columns, change.job_id, "id", doubtful)}
    rows, failed = [], 0
    for url, state, reason, status, tries, not_before in outcomes:
        queue, now = by_id[url.queue_id], stored.get(url.id)
        if now and now.state == UrlState.REMOVED:
            if state != UrlState.DONE:
                continue
            queue.removed, queue.pending = queue.removed - 1, queue.pending + 1
        elif now and state != UrlState.DONE and (now.cost, now.modified) != (url.cost, url.modified):
            continue  # more became known while the shift held it, so the URL gets another hearing
        if state in (UrlState.TRAPPED, UrlState.REMOVED) and not is_current:
            continue
        queue.pending -= state != UrlState.PENDING
        queue.parked += state == UrlState.PARKED
        queue.count_aside(state, 1)
        failed += state == UrlState.FAILED
        priority = url.priority + _BEHIND * (tries > url.tries)
        rows.append((state, reason, status, tries, not_before, change.logged_at if status else None, priority, url.id))
    bulk.update(change.connection, urls, _SETTLED, rows)
    change.count(failed=failed)


def next_urls(database: Database, wanted: Mapping[int, int], now: float) -> list[Pending]:
    """From each queue, in order, at least as many of the URLs that are due as are wanted, if it has them."""
    by_limit: dict[int, list[tuple[int]]] = {}
    for queue_id, count in wanted.items():
        # SQLite cannot vary a limit from row to row, so queues are grouped by the next power of two.
        by_limit.setdefault(1 << (count - 1).bit_length(), []).append((queue_id,))
    found: list[Pending] = []
    with database.read() as connection:
        for limit, queue_ids in by_limit.items():
            source, parameters = bulk.as_table(connection, queue_ids, "bigint")
            rows = connection.execute(_next_urls(source, database.is_remote), {**parameters, "now": now, "most": limit})
            found += map(Pending._make, rows.all())
    return sorted(found, key=lambda url: (url.priority, url.id))


def first_due(change: Change, queue_ids: Sequence[int]) -> dict[int, float | None]:
    if not queue_ids:
        return {}
    source, parameters = bulk.as_table(change.connection, [(one,) for one in queue_ids], "bigint")
    earliest = "SELECT min(not_before) FROM urls WHERE queue_id = wanted.c0 AND state = 'pending'"
    rows = change.connection.execute(sa.text(f"SELECT c0, ({earliest}) FROM {source}"), parameters)
    return {row[0]: row[1] for row in rows}


@functools.cache
def _next_urls(source: str, postgres: bool) -> sa.TextClause:
    due = "FROM urls WHERE queue_id = wanted.c0 AND state = 'pending' AND not_before <= :now"
    first = f"{due} ORDER BY priority, id LIMIT :most"
    join = (
        f"CROSS JOIN LATERAL (SELECT * {first}) u" if postgres else f"CROSS JOIN urls u ON u.id IN (SELECT id {first})"
    )
    via = "(SELECT url FROM urls parent WHERE parent.id = u.parent_id)"
    columns = ", ".join(via if name == "via" else f"u.{name}" for name in Pending._fields)
    return sa.text(f"SELECT {columns} FROM {source} {join}")


def _route(found: Candidate) -> tuple[object, ...]:
    return found.parent_id, found.seed_id, found.hops, found.cost, found.priority, found.trail, found.modified

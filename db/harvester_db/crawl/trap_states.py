"""What a queue has learned of its traps: the learner's state, and its findings."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction, job_transaction
from harvester_db.core.tables import findings, lessons, queues, urls
from harvester_db.crawl import set_aside
from harvester_db.model import Finding, FindingState, TrapState, UrlState

_DECIDED = (FindingState.CONFIRMED, FindingState.RELEASED)
_EVIDENCE = ("kind", "state", "fetched", "new", "barren", "samples", "rule", "changed_at")


class Listed(NamedTuple):
    """A stored finding, with the number of URLs that are parked under it."""

    id: int
    job_id: int
    queue_id: int
    domain: str
    parked: int
    changed_at: float
    finding: Finding


def load(transaction: JobTransaction, queue_ids: Sequence[int]) -> dict[int, bytes]:
    rows = bulk.select_among(
        transaction.connection, lessons, ("queue_id", "state"), transaction.job_id, "queue_id", queue_ids
    )
    return {queue_id: bytes(state) for queue_id, state in rows}


def record(transaction: JobTransaction, learned: Sequence[TrapState]) -> None:
    connection, job_id = transaction.connection, transaction.job_id
    states = [(trap_state.queue_id, job_id, trap_state.state) for trap_state in learned]
    bulk.upsert(connection, lessons, ("queue_id",), states, replace=("job_id", "state"))
    for trap_state in (trap_state for trap_state in learned if trap_state.findings):
        c = findings.c
        decided = sa.select(c.shape).where(c.queue_id == trap_state.queue_id, c.state.in_(_DECIDED))
        final, rows = set(connection.scalars(decided)), []
        for found in (found for found in trap_state.findings if found.shape not in final):
            reason, samples = set_aside.trapped_as(found.shape), json.dumps(found.samples)
            evidence = (found.kind, found.state, found.fetched, found.new, found.barren, samples, found.rule)
            rows.append((trap_state.queue_id, reason, found.shape, job_id, *evidence, transaction.now))
            if found.brings_back:
                set_aside.bring_back(transaction, UrlState.TRAPPED, reason, trap_state.queue_id)
        bulk.upsert(connection, findings, ("queue_id", "reason"), rows, replace=("shape", "job_id", *_EVIDENCE))


def forget(transaction: JobTransaction, queue_ids: Sequence[int]) -> None:
    """Reset the trap learners of queues whose pages are to be fetched again, which would look like repeats."""
    for some in bulk.chunks(queue_ids):
        transaction.connection.execute(lessons.delete().where(lessons.c.queue_id.in_(some)))


def decisions(database: Database, job_id: int) -> dict[int, dict[str, str]]:
    """Return the operator's decisions on traps, by queue and shape."""
    c, found = findings.c, dict[int, dict[str, str]]()
    query = sa.select(c.queue_id, c.shape, c.state).where(c.job_id == job_id, c.state.in_(_DECIDED))
    for queue_id, shape, state in database.rows(query):
        found.setdefault(queue_id, {})[shape] = state
    return found


def of_job(database: Database, job_id: int) -> list[Listed]:
    return _listed(database, findings.c.job_id == job_id)


def get(database: Database, finding_id: int) -> Listed | None:
    return next(iter(_listed(database, findings.c.id == finding_id)), None)


def decide(database: Database, listed: Listed, state: FindingState) -> int:
    """Confirm or release a trap, and return how many URLs came back."""
    with job_transaction(database, listed.job_id) as transaction:
        transaction.connection.execute(findings.update().where(findings.c.id == listed.id).values(state=state))
        transaction.count(revision=1)
        transaction.note(f"{state} the trap finding {listed.id}: {listed.finding.shape}")
        if state != FindingState.RELEASED or transaction.job.pruning:
            return 0
        return set_aside.bring_back(
            transaction, UrlState.TRAPPED, set_aside.trapped_as(listed.finding.shape), listed.queue_id
        )


def _listed(database: Database, which: sa.ColumnElement[bool]) -> list[Listed]:
    c = findings.c
    parked = sa.select(sa.func.count()).where(
        urls.c.queue_id == c.queue_id, set_aside.IS_ASIDE, urls.c.reason == c.reason
    )
    query = sa.select(findings, queues.c.name.label("domain"), parked.label("parked"))
    query = query.join_from(findings, queues, queues.c.id == c.queue_id).where(which).order_by(c.id)
    listed = []
    for row in database.rows(query):
        finding = bulk.by_name(Finding, row, samples=json.loads(row.samples), brings_back=False)
        listed.append(bulk.by_name(Listed, row, finding=finding))
    return listed

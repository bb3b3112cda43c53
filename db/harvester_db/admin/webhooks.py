"""Webhooks, and their events. An event is stored by the transaction that it tells of, so none is lost."""

from __future__ import annotations

import uuid
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.job_transaction import JobTransaction
from harvester_db.core.tables import deliveries, files, jobs, webhooks
from harvester_db.crawl.files import UNSETTLED

_IS_DUE = sa.text("deliveries.due_at IS NOT NULL")


class WebhookEvent(NamedTuple):
    name: str
    body: str


class Webhook(NamedTuple):
    id: int
    url: str
    created_at: float
    delivered: int
    waiting: int
    given_up: int
    problem: str | None  # This is why the latest undelivered event failed.


class Delivery(NamedTuple):
    id: int
    message: str
    body: str
    tries: int
    webhook_id: int
    url: str
    secret: bytes


def add(database: Database, url: str, secret: bytes) -> int:
    row = webhooks.insert().values(url=url, secret=secret, created_at=database.now)
    with database.write() as connection:
        return int(connection.execute(row.returning(webhooks.c.id)).scalar_one())


def remove(database: Database, webhook_id: int) -> bool:
    with database.write() as connection:
        connection.execute(deliveries.delete().where(deliveries.c.webhook_id == webhook_id))
        return bool(connection.execute(webhooks.delete().where(webhooks.c.id == webhook_id)).rowcount)


def every(database: Database) -> list[Webhook]:
    w, d = webhooks.c, deliveries.c
    count = sa.select(sa.func.count()).where(d.webhook_id == w.id)
    states = (d.body.is_(None), d.due_at.is_not(None), d.due_at.is_(None) & d.body.is_not(None))
    problem = sa.select(d.problem).where(d.webhook_id == w.id, d.problem.is_not(None)).order_by(d.id.desc()).limit(1)
    columns = (*(count.where(state).scalar_subquery() for state in states), problem.scalar_subquery())
    return database.all(Webhook, sa.select(w.id, w.url, w.created_at, *columns).order_by(w.id))


def has_any(database: Database) -> bool:
    return database.scalar(sa.select(webhooks.c.id).limit(1)) is not None


def announce(transaction: JobTransaction, event: WebhookEvent) -> None:
    """Queue an event. It replaces an earlier one that was never tried, whose files may since have been lost."""
    connection, d = transaction.connection, deliveries.c
    connection.execute(
        deliveries.delete().where(_IS_DUE, d.job_id == transaction.job_id, d.event == event.name, d.tries == 0)
    )
    values = {"job_id": transaction.job_id, "event": event.name, "body": event.body, "created_at": transaction.now}
    for webhook_id in connection.scalars(sa.select(webhooks.c.id)).all():
        own = {"webhook_id": webhook_id, "message": f"msg_{uuid.uuid4().hex}", "due_at": transaction.now}
        connection.execute(deliveries.insert().values(values | own))


def take(database: Database, seconds: float, passed_over: set[int]) -> Delivery | None:
    """Claim the oldest due event whose job's files are stored. If its sender dies, it is due again in `seconds`."""
    d, w = deliveries.c, webhooks.c
    is_unstored = sa.exists().where(files.c.job_id == d.job_id, UNSETTLED)
    query = sa.select(d.id, d.message, d.body, d.tries + 1, w.id, w.url, w.secret)
    query = query.select_from(deliveries.join(webhooks, w.id == d.webhook_id).join(jobs, jobs.c.id == d.job_id))
    query = query.where(_IS_DUE, d.due_at <= database.now, jobs.c.closed, ~is_unstored, w.id.not_in(passed_over))
    while found := database.first(Delivery, query.order_by(d.due_at, d.id).limit(1)):
        untaken = deliveries.update().where(d.id == found.id, d.tries == found.tries - 1)
        if database.write_one(untaken.values(tries=found.tries, due_at=database.now + seconds)):
            return found
    return None


def mark_delivered(database: Database, delivery: Delivery) -> None:
    database.write_one(
        deliveries.update().where(deliveries.c.id == delivery.id).values(body=None, due_at=None, problem=None)
    )


def mark_failed(database: Database, delivery: Delivery, problem: str, wait: float | None) -> None:
    """Record a failed delivery. With no `wait`, the event is given up."""
    this = deliveries.update().where(deliveries.c.id == delivery.id, deliveries.c.body.is_not(None))
    database.write_one(this.values(problem=problem, due_at=None if wait is None else database.now + wait))


def make_due(database: Database, webhook_id: int) -> int:
    """Make all of a webhook's undelivered events due again."""
    undelivered = deliveries.update().where(deliveries.c.webhook_id == webhook_id, deliveries.c.body.is_not(None))
    return database.write_one(undelivered.values(due_at=database.now))


def next_in(database: Database) -> float | None:
    """Return the seconds until the next delivery is due."""
    wait: float | None = database.scalar(sa.select(sa.func.min(deliveries.c.due_at) - database.now).where(_IS_DUE))
    return wait

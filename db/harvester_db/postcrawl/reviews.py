"""Each seed's figures, and the curators' verdicts on it. Neither is ever pruned."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.admin import webhooks
from harvester_db.admin.webhooks import WebhookEvent
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.core.tables import jobs, seed_figures, seeds, verdicts
from harvester_db.model import Figures


class VerdictKind(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    PATCH = "patch"  # The seed is to be judged when its patch has run.


class Verdict(NamedTuple):
    verdict: str
    note: str
    given_by: str
    at: float


def replace_figures(connection: sa.Connection, job_id: int, figures: Sequence[Figures]) -> None:
    connection.execute(seed_figures.delete().where(seed_figures.c.job_id == job_id))
    for some in bulk.chunks(figures):
        bulk.insert(connection, seed_figures, ("job_id", *Figures._fields), [(job_id, *row) for row in some])


def figures_of(database: Database, job_id: int) -> list[Figures]:
    query = bulk.select(seed_figures, Figures._fields).where(seed_figures.c.job_id == job_id)
    return database.all(Figures, query.order_by(seed_figures.c.seed_id))


def with_alerts(database: Database, job_id: int) -> list[Figures]:
    """Return the figures that have an alert, from whichever of the job and its patches ended last."""
    members = sa.select(jobs.c.id).where((jobs.c.id == job_id) | (jobs.c.patch_of == job_id), jobs.c.closed)
    latest = members.order_by(jobs.c.ended_at.desc()).limit(1).scalar_subquery()
    query = bulk.select(seed_figures, Figures._fields).where(seed_figures.c.job_id == latest)
    query = query.where(sa.text("alert IS NOT NULL")).order_by(seed_figures.c.seed_id)
    return database.all(Figures, query)


def latest_before(database: Database, job_id: int, series: Sequence[int]) -> dict[int, tuple[int, Figures]]:
    """Return for each series the last job before this one that is in it, and its figures."""
    last = "SELECT max(job_id) FROM seed_figures WHERE series = wanted.c0 AND job_id < :job"
    columns, found = ", ".join(Figures._fields), {}
    with database.read() as connection:
        for some in bulk.chunks(series):
            source, parameters = bulk.as_table(connection, [(number,) for number in some], "bigint")
            query = f"SELECT job_id, {columns} FROM {source} CROSS JOIN seed_figures"
            query += f" WHERE series = wanted.c0 AND job_id = ({last})"
            for row in connection.execute(sa.text(query), {**parameters, "job": job_id}):
                found[row.series] = (row.job_id, bulk.by_name(Figures, row))
    return found


def verdicts_of(database: Database, job_id: int) -> dict[int, Verdict]:
    """Return the verdicts that still hold, by seed."""
    with database.read() as connection:
        return _verdicts(connection, job_id)


def judge(
    database: Database,
    job_id: int,
    seed_ids: Sequence[int],
    given: tuple[str, str, str],
    event_for: Callable[[Mapping[int, Verdict]], WebhookEvent | None] = lambda _: None,
) -> None:
    """Store `given`: a verdict, a note and a name. If a seed's verdict changes, the event is stored with it."""
    word, note, given_by = given
    with job_transaction(database, job_id) as transaction:
        before, verdict = _verdicts(transaction.connection, job_id), Verdict(word, note, given_by, transaction.now)
        for some in bulk.chunks(seed_ids):
            rows = [(job_id, seed_id, *verdict) for seed_id in some]
            bulk.insert(transaction.connection, verdicts, ("job_id", "seed_id", *Verdict._fields), rows)
        is_news = any(seed_id not in before or before[seed_id].verdict != verdict.verdict for seed_id in seed_ids)
        if is_news and (event := event_for(before | dict.fromkeys(seed_ids, verdict))):
            webhooks.announce(transaction, event)


def seen_to(database: Database, job_id: int, urls: Sequence[str]) -> set[str]:
    """Return those of these failed seeds that are accepted or rejected, or that the latest patch has mended."""
    seed_ids, f = sa.select(seeds.c.id).where(seeds.c.job_id == job_id, seeds.c.url.in_(urls)), seed_figures.c
    patches = sa.select(jobs.c.id).where(jobs.c.patch_of == job_id, jobs.c.closed)
    latest = patches.order_by(jobs.c.ended_at.desc()).limit(1).scalar_subquery()
    with database.read() as connection:
        if connection.scalar(sa.select(verdicts.c.id).where(verdicts.c.job_id == job_id).limit(1)) is None:
            return set()
        names = {row.id: row.url for row in connection.execute(seed_ids.add_columns(seeds.c.url))}
        found = {
            seed
            for seed, given in _verdicts(connection, job_id, [*names]).items()
            if given.verdict != VerdictKind.PATCH
        }
        mended = sa.select(f.seed_id).where(f.job_id == latest, f.seed_id.in_([*names]), f.failure.is_(None))
        return {names[seed] for seed in found.union(connection.scalars(mended))}


def _verdicts(connection: sa.Connection, job_id: int, among: Sequence[int] | None = None) -> dict[int, Verdict]:
    """A verdict is on what there was: it lapses when the job, or a patch of its seed, runs again."""
    c, ended_at = verdicts.c, sa.select(jobs.c.ended_at).where(jobs.c.id == job_id).scalar_subquery()
    query = bulk.select(verdicts, ["seed_id", *Verdict._fields]).where(c.job_id == job_id, c.at >= ended_at)
    query = query if among is None else query.where(c.seed_id.in_(among))
    found = {row.seed_id: bulk.by_name(Verdict, row) for row in connection.execute(query.order_by(c.id))}
    patches = sa.select(jobs.c.id, jobs.c.ended_at).where(jobs.c.patch_of == job_id)
    for patch_id, end in connection.execute(patches).all():
        if older := {
            seed
            for seed, given in found.items()
            if given.verdict != VerdictKind.PATCH and (end is None or given.at < end)
        }:
            theirs = sa.select(seeds.c.url).where(seeds.c.job_id == patch_id, seeds.c.parent_id.is_(None))
            patched = sa.select(seeds.c.id).where(seeds.c.job_id == job_id, seeds.c.url.in_(theirs))
            for seed_id in older.intersection(connection.scalars(patched)):
                del found[seed_id]
    return found

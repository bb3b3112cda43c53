"""Harvest definitions, and where each is in its schedule."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import IS_CRAWL, descriptions, harvest_seeds, harvests, openings, runs, watched
from harvester_db.core.tables import jobs as job_rows
from harvester_db.model import JobTerms
from harvester_db.planning import harvest_seeds as seed_rows
from harvester_db.planning.harvest_seeds import HarvestSeed as HarvestSeed

_LOCK = 0x48525653

LISTED = harvests.c.name.is_not(None) & harvests.c.deleted_at.is_(None)


class Harvest(NamedTuple):
    """What to crawl and when, and how far its schedule has come."""

    id: int
    name: str | None  # A submitted harvest has no name.
    kind: str
    active: bool
    definition: dict[str, Any] | None
    revision: int
    created_at: float
    scheduled_at: float
    due_at: float | None
    fired: int
    skipped: int
    problem: str | None
    deleted_at: float | None
    has_run: bool  # A run that was started by hand counts, and a test does not.
    terms: JobTerms
    now: float

    @property
    def is_placeholder(self) -> bool:
        """Whether it was made only to hold imports, and has never had anything to crawl."""
        return not self.scheduled_at


class Timing(NamedTuple):
    active: bool
    scheduled_at: float
    due_at: float | None


class Advance(NamedTuple):
    """Where a harvest's schedule stands after a firing."""

    due_at: float | None
    fired: int
    skipped: int


class Firing(NamedTuple):
    job_id: int | None
    problem: str | None


def add(database: Database, terms: JobTerms, its_seeds: Sequence[HarvestSeed]) -> int:
    """Add a harvest that is due at once, and only once."""
    times = dict.fromkeys(("created_at", "scheduled_at", "due_at"), database.now)
    with database.write() as connection:
        row = harvests.insert().values(terms._asdict() | times).values(kind="selective", active=True)
        harvest_id: int = connection.execute(row.returning(harvests.c.id)).scalar_one()
        seed_rows.insert(connection, harvest_id, its_seeds)
    return harvest_id


def add_placeholder(database: Database, name: str, kind: str, definition: dict[str, Any], terms: JobTerms) -> Harvest:
    """Add a harvest that has no schedule, unless another process has just taken the name."""
    with database.write_in_turn(_LOCK) as connection:
        if not _read(database, connection, harvests.c.name == name):
            row = harvests.insert().values(terms._asdict()).values(name=name, kind=kind, definition=definition)
            connection.execute(row.values(active=True, created_at=database.now, scheduled_at=0))
        return _read(database, connection, harvests.c.name == name)[0]


def put(
    database: Database,
    name: str,
    kind: str,
    definition: dict[str, Any],
    terms: JobTerms,
    its_seeds: Sequence[HarvestSeed] | None,
    timing: Callable[[Harvest | None, float], Timing],
) -> tuple[int, bool]:
    """Make or update a named harvest. Returns its id, and whether it is new. With None it keeps its seeds."""
    with database.write_in_turn(_LOCK) as connection:
        before = next(iter(_read(database, connection, harvests.c.name == name, locked=True)), None)
        now = connection.execute(sa.select(database.now)).scalar_one()
        values = {**terms._asdict(), **timing(before, now)._asdict(), "definition": definition, "problem": None}
        values["kind"] = kind
        if before:
            harvest_id = before.id
            connection.execute(
                harvests.update().where(harvests.c.id == before.id).values(values).values(revision=before.revision + 1)
            )
        else:
            row = harvests.insert().values(values).values(name=name, created_at=now)
            harvest_id = connection.execute(row.returning(harvests.c.id)).scalar_one()
        if its_seeds is not None:
            connection.execute(harvest_seeds.delete().where(harvest_seeds.c.harvest_id == harvest_id))
            seed_rows.insert(connection, harvest_id, its_seeds)
    return harvest_id, before is None


def rename(database: Database, harvest: Harvest, name: str) -> bool:
    """Rename a harvest, also in the snapshot steps that continue it. Return False if the name is taken."""
    with database.write_in_turn(_LOCK) as connection:
        named_ones = _read(database, connection, LISTED)
        if any(other.name == name for other in named_ones):
            return False
        for other in named_ones:
            definition = other.definition or {}
            if changed := {key: name for key in ("name", "continues") if definition.get(key) == harvest.name}:
                values = {"name": changed.get("name", other.name), "definition": definition | changed}
                row = harvests.update().where(harvests.c.id == other.id)
                connection.execute(row.values(values).values(revision=harvests.c.revision + 1))
    return True


def remove(database: Database, harvest: Harvest) -> str | None:
    """Delete a harvest. One that has runs is kept for them as it is given, under another name, which is returned."""
    c = harvests.c
    with database.write() as connection:
        # The row is locked first, so that no firing can add a run after they have been looked for.
        connection.execute(sa.select(c.id).where(c.id == harvest.id).with_for_update())
        connection.execute(watched.delete().where(watched.c.harvest_id == harvest.id))
        if not connection.scalar(sa.select(runs.c.id).where(runs.c.harvest_id == harvest.id).limit(1)):
            connection.execute(harvest_seeds.delete().where(harvest_seeds.c.harvest_id == harvest.id))
            # SQLite may give its id to the next harvest, which must not start out open.
            connection.execute(openings.delete().where(openings.c.harvest_id == harvest.id))
            connection.execute(descriptions.delete().where(descriptions.c.harvest_id == harvest.id))
            connection.execute(harvests.delete().where(c.id == harvest.id))
            return None
        # No name that a user gives has brackets, so only another deleted harvest can have one of these.
        taken = set(connection.scalars(sa.select(c.name).where(c.deleted_at.is_not(None))))
        endings = itertools.chain(["(deleted)"], (f"(deleted {number})" for number in itertools.count(2)))
        name = next(f"{harvest.name} {ending}" for ending in endings if f"{harvest.name} {ending}" not in taken)
        values = {"name": name, "active": False, "due_at": None, "problem": None, "deleted_at": database.now}
        values |= {"definition": harvest.definition, "secrets": harvest.terms.secrets}
        connection.execute(harvests.update().where(c.id == harvest.id).values(values).values(revision=c.revision + 1))
    return name


def find(database: Database, harvest_id: int) -> Harvest | None:
    with database.read() as connection:
        return next(iter(_read(database, connection, harvests.c.id == harvest_id)), None)


def get(database: Database, harvest_id: int) -> Harvest:
    with database.read() as connection:
        return _read(database, connection, harvests.c.id == harvest_id)[0]


def named(database: Database, name: str, or_deleted: bool = False) -> Harvest | None:
    which = harvests.c.name == name
    with database.read() as connection:
        return next(iter(_read(database, connection, which if or_deleted else which & LISTED)), None)


def every(database: Database, deleted: bool = False) -> list[Harvest]:
    with database.read() as connection:
        return _read(database, connection, harvests.c.deleted_at.is_not(None) if deleted else LISTED)


def seeds(database: Database, harvest_id: int) -> list[HarvestSeed]:
    return list(seed_rows.matching(database, harvest_id).values())


def due(database: Database) -> list[int]:
    query = sa.select(harvests.c.id).where(harvests.c.due_at <= database.now, harvests.c.active)
    return database.scalars(query.order_by(harvests.c.priority.desc(), harvests.c.due_at))


def advance(connection: sa.Connection, harvest: Harvest, to: Advance, problem: str | None) -> bool:
    """Move the schedule on. Return False if another has fired or changed the harvest, so a firing counts once."""
    unchanged = sa.select(harvests.c.id).where(harvests.c.id == harvest.id, harvests.c.revision == harvest.revision)
    if connection.scalar(unchanged.with_for_update(skip_locked=True, key_share=True)) is None:
        return False
    values = {**to._asdict(), "problem": problem, "revision": harvest.revision + 1}
    connection.execute(harvests.update().where(harvests.c.id == harvest.id).values(values))
    return True


def pass_over(database: Database, harvest: Harvest, to: Advance, problem: str | None) -> bool:
    with database.write() as connection:
        return advance(connection, harvest, to, problem)


def flag(database: Database, harvest_id: int, problem: str) -> None:
    database.write_one(harvests.update().where(harvests.c.id == harvest_id).values(problem=problem))


def switch(database: Database, harvest: Harvest, active: bool, due_at: float | None) -> None:
    c = harvests.c
    unless_fired = sa.case((c.revision == harvest.revision, sa.literal(due_at, sa.Double)), else_=c.due_at)
    database.write_one(
        harvests.update().where(c.id == harvest.id).values(active=active, due_at=unless_fired, revision=c.revision + 1)
    )


def last_firing(database: Database, harvest_id: int) -> Firing | None:
    job = sa.select(sa.func.max(job_rows.c.id)).join(runs).where(runs.c.harvest_id == harvest_id).scalar_subquery()
    return database.first(Firing, sa.select(job, harvests.c.problem).where(harvests.c.id == harvest_id))


def _read(
    database: Database, connection: sa.Connection, which: sa.ColumnElement[bool], locked: bool = False
) -> list[Harvest]:
    has_run = sa.exists().where(runs.c.harvest_id == harvests.c.id, IS_CRAWL)
    query = sa.select(harvests, database.now.label("now"), has_run.label("has_run")).where(which)
    rows = connection.execute(query.with_for_update(key_share=True) if locked else query.order_by(harvests.c.name))
    return [bulk.by_name(Harvest, row, terms=bulk.by_name(JobTerms, row)) for row in rows]

"""The registered domains, their history of changes, and the unregistered ones that links have led to."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import registry, registry_events, sightings

_LOCK = 0x52454749
_PAGE = 5000


class DomainEntry(NamedTuple):
    """A registered domain."""

    id: int
    name: str
    alias_of: str | None
    details: dict[str, Any] | None
    secrets: dict[str, str] | None
    metadata: str | None  # This is JSON.
    created_at: float


_ENTRIES = bulk.select(registry, DomainEntry._fields)


def add(database: Database, rows: Sequence[tuple[str, Mapping[str, str] | None]]) -> int:
    """Register distinct names, each with any columns from a sheet, which replace the old. Return how many were new."""
    with database.write_in_turn(_LOCK) as connection:
        source, parameters = bulk.as_table(connection, [(name,) for name, _ in rows], "text")
        query = sa.text(f"SELECT (SELECT id FROM registry WHERE name = wanted.c0), c0 FROM {source}")
        ids = {name: found for found, name in connection.execute(query, parameters).all() if found}
        now = connection.scalar(sa.select(database.now))
        new = [(name, json.dumps(metadata) if metadata else None, now) for name, metadata in rows if name not in ids]
        bulk.insert(connection, registry, ("name", "metadata", "created_at"), new)
        known = [(json.dumps(metadata), ids[name]) for name, metadata in rows if metadata and name in ids]
        bulk.update(connection, registry, ("metadata",), known)
    return len(new)


def change(database: Database, name: str, edit: Callable[[DomainEntry], tuple[DomainEntry, list[str]]]) -> DomainEntry:
    with database.write_in_turn(_LOCK) as connection:
        now = connection.scalar(sa.select(database.now))
        bulk.insert(connection, registry, ("name", "created_at"), [(name, now)], "ON CONFLICT DO NOTHING")
        entry, said = edit(DomainEntry._make(connection.execute(_ENTRIES.where(registry.c.name == name)).one()))
        values = {"alias_of": entry.alias_of, "details": entry.details, "secrets": entry.secrets}
        connection.execute(registry.update().where(registry.c.id == entry.id).values(values))
        bulk.insert(connection, registry_events, ("domain_id", "at", "text"), [(entry.id, now, text) for text in said])
    return entry


def get(database: Database, name: str) -> DomainEntry | None:
    return next(iter(among(database, [name])), None)


def has_any(database: Database) -> bool:
    return database.scalar(sa.select(registry.c.id).limit(1)) is not None


def among(database: Database, names: Sequence[str]) -> list[DomainEntry]:
    return [DomainEntry._make(row) for row in database.rows_among(_ENTRIES, registry.c.name, names)]


def page(database: Database, after: int, most: int, until: int | None = None) -> list[DomainEntry]:
    query = _ENTRIES.where(registry.c.id > after, sa.true() if until is None else registry.c.id <= until)
    return database.all(DomainEntry, query.order_by(registry.c.id).limit(most))


def by_name(database: Database, part: str, after: str = "") -> Iterator[DomainEntry]:
    """Yield the domains whose name holds `part`."""
    query = _ENTRIES.where(registry.c.name.contains(part, autoescape=True))
    return map(DomainEntry._make, _in_pages(database, query, registry.c.name, after))


def with_details(database: Database) -> Iterator[DomainEntry]:
    """Yield the domains for which anything is set."""
    return map(
        DomainEntry._make, _in_pages(database, _ENTRIES.where(registry.c.details.is_not(None)), registry.c.name, "")
    )


def aliases_of(database: Database, names: Sequence[str]) -> list[tuple[str, str]]:
    """Return each alias, with its domain."""
    query = sa.select(registry.c.name, registry.c.alias_of).where(registry.c.alias_of.is_not(None))
    return sorted((row.name, row.alias_of) for row in database.rows_among(query, registry.c.alias_of, names))


def events(database: Database, domain_id: int) -> list[tuple[float, str]]:
    c = registry_events.c
    query = sa.select(c.at, c.text).where(c.domain_id == domain_id).order_by(c.id)
    return [(row.at, row.text) for row in database.rows(query)]


def note_sightings(database: Database, job_id: int, examples: Mapping[str, str]) -> None:
    # The rows are inserted in order, so that two closers cannot deadlock.
    for some in bulk.chunks(sorted(examples)):
        known = {entry.name for entry in among(database, some)}
        rows = [(name, examples[name], job_id) for name in some if name not in known]
        with database.write() as connection:
            bulk.insert(connection, sightings, ("name", "example", "found_by"), rows, "ON CONFLICT DO NOTHING")


def unregistered(database: Database, part: str, after: str = "") -> Iterator[Any]:
    """Yield the unregistered domains, as rows of name, example and found_by."""
    c = sightings.c
    query = sa.select(c.name, c.example, c.found_by).where(c.name.contains(part, autoescape=True))
    return _in_pages(database, query.where(~sa.exists().where(registry.c.name == c.name)), c.name, after)


def _in_pages(database: Database, query: sa.Select[Any], name: sa.Column[str], after: str) -> Iterator[Any]:
    return (row for page in database.pages(query, [name], _PAGE, start=name > after) for row in page)

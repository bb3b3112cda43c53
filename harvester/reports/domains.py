"""A registered domain as plain values."""

from __future__ import annotations

import json
from collections.abc import Sequence

from typing_extensions import TypedDict

from harvester.formatting import iso_time
from harvester.planning.domains import registry
from harvester.reports import statistics
from harvester.reports.live import Change
from harvester_db.core.database import Database
from harvester_db.planning import registry as rows
from harvester_db.reporting import outcomes


class DomainConfiguration(TypedDict):
    template: str
    seed_lists: Sequence[str]
    objects: int | None
    bytes: int | None
    logins: list[str]
    seeds: list[str]


class DomainInFull(TypedDict):
    name: str
    registered: str
    alias_of: str | None
    aliases: list[str]
    notes: str
    metadata: dict[str, str]
    traps: Sequence[str]
    seed_lists: dict[str, list[str]]
    default: str
    configurations: dict[str, DomainConfiguration]
    history: list[statistics.DomainResult]
    changes: list[Change]


def in_full(database: Database, name: str) -> DomainInFull:
    domain = registry.get(database, name)
    [entry], details = rows.among(database, [domain.name]), domain.details
    configurations = {name: domain.configuration(name) for name in (registry.DEFAULT, *details.configurations)}
    return {
        "name": domain.name,
        "registered": iso_time(entry.created_at),
        "alias_of": domain.alias_of,
        "aliases": [alias for alias, _ in rows.aliases_of(database, [domain.name])],
        "notes": details.notes,
        "metadata": json.loads(entry.metadata or "{}"),
        "traps": details.traps,
        "seed_lists": {name: [url for url, _ in seeds] for name, seeds in details.seed_lists.items()},
        "default": details.default,
        "configurations": {
            name: {
                "template": configuration.template,
                "seed_lists": configuration.seed_lists,
                "objects": configuration.objects,
                "bytes": configuration.bytes,
                "logins": [row.host for row in configuration.logins],
                "seeds": [url for url, _ in domain.seeds(configuration)],
            }
            for name, configuration in configurations.items()
        },
        "history": [statistics.as_data(row) for row in outcomes.entries(database, domain=domain.name)],
        "changes": [{"at": iso_time(at), "text": text} for at, text in rows.events(database, entry.id)],
    }

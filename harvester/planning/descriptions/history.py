"""Adds a version to a description's history whenever it changes. The caller holds the change's transaction."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from harvester.seeds import dublin_core
from harvester_db.core.database import Database
from harvester_db.description import versions
from harvester_db.description.versions import WHOLE, Event, Owner
from harvester_db.model import embargoes
from harvester_db.planning import harvest_seeds, harvests
from harvester_db.planning.harvests import HarvestSeed

Columns = Mapping[str, str]


def columns_of(definition: Mapping[str, Any]) -> dict[str, str]:
    """Return the description in a stored definition, in the form of a seed's columns."""
    fields = dict(definition.get("dublin_core", {}))
    fields["description"] = [definition.get("description", ""), *fields.get("description", ())]
    embargo = {embargoes.COLUMN: definition["embargo"]} if definition.get("embargo") else {}
    return dublin_core.with_fields({}, fields) | embargo


def keeping_embargoes(database: Database, harvest_id: int, seeds: Sequence[HarvestSeed]) -> list[HarvestSeed]:
    """Give seeds that state no embargo the one that they last had, so that an old sheet cannot open their captures."""
    last = _unstated_embargoes(database, Owner(harvest_id), {seed.url: seed.metadata or {} for seed in seeds})
    return [
        seed._replace(metadata=(seed.metadata or {}) | last[seed.url]) if seed.url in last else seed for seed in seeds
    ]


def of_harvest(
    database: Database, harvest_id: int, event: Event, author: str, urls: Collection[str] | None = None
) -> dict[str, Columns]:
    """Record what has changed in a harvest, or in these of its seeds. Return the new columns by URL."""
    if urls is None:
        seeds = harvest_seeds.matching(database, harvest_id)
    else:
        seeds = harvest_seeds.among(database, harvest_id, urls) if set(urls) - {WHOLE} else {}
    present = {WHOLE: columns_of(harvests.get(database, harvest_id).definition or {})}
    present |= {seed.url: seed.metadata or {} for seed in seeds.values()}
    owner = Owner(harvest_id)
    earlier = versions.of(database, owner, None if urls is None else [WHOLE, *urls])
    standing = {url: past[-1].columns for url, past in earlier.items() if past[-1].event != Event.REMOVED}
    changed: dict[str, Columns] = {url: cells for url, cells in present.items() if cells != standing.get(url, {})}
    removed = {url: (cells, Event.REMOVED) for url, cells in standing.items() if url not in present}
    versions.add(database, owner, removed | {url: (cells, event) for url, cells in changed.items()}, author)
    return changed


def of_job(
    database: Database, job_id: int, by_url: Mapping[str, Columns], event: Event, author: str
) -> dict[str, Columns]:
    """Record descriptions that hold for one job alone. Return those that are new, by URL."""
    owner = Owner(job_id=versions.lineage(database, job_id).job_id)
    if event == Event.LOADED:
        last = _unstated_embargoes(database, owner, by_url)
        by_url = {url: {**cells, **last.get(url, {})} for url, cells in by_url.items()}
    earlier = versions.of(database, owner, by_url)
    changed = {url: cells for url, cells in by_url.items() if url not in earlier or earlier[url][-1].columns != cells}
    versions.add(database, owner, {url: (cells, event) for url, cells in changed.items()}, author)
    return changed


def _unstated_embargoes(database: Database, owner: Owner, by_url: Mapping[str, Columns]) -> dict[str, dict[str, str]]:
    """Return the columns of the embargo that each URL last had, where its new columns state none."""
    earlier = versions.of(database, owner, [url for url, cells in by_url.items() if not embargoes.columns_of(cells)])
    return {url: stated for url, past in earlier.items() if (stated := embargoes.columns_of(past[-1].columns))}

"""Changing one thing about a stored harvest. Its passwords stay, as they would not through an export."""

from __future__ import annotations

from harvester.errors import InputError
from harvester.planning.harvests import firing, store
from harvester.seeds import SeedList
from harvester_db.core.database import Database
from harvester_db.planning import harvests as rows
from harvester_db.planning.harvests import Harvest, HarvestSeed


def add_seeds(database: Database, harvest: Harvest, given: SeedList) -> int:
    """Add seeds, and return how many were new. Those that the harvest has already get their new metadata."""
    if harvest.kind == "snapshot":
        raise InputError("a snapshot takes every registered domain, and has no seeds of its own")
    if given.prefixes or not given.seeds:
        cause = f": {given.bad_rows[0]}" if given.bad_rows else ""
        raise InputError("prefixes go into a harvest's own file" if given.prefixes else f"there are no seeds{cause}")
    seeds = {seed.url: seed for seed in rows.seeds(database, harvest.id)}
    before = len(seeds)
    for url, is_guessed in given.seeds:
        metadata = given.metadata.get(url) or (seeds[url].metadata if url in seeds else None)
        seeds[url] = HarvestSeed(url, is_guessed, metadata)
    store.store(database, firing.definition_of(harvest), harvest.terms, list(seeds.values()))
    return len(seeds) - before


def set_channel(database: Database, harvest: Harvest, channel: str) -> Harvest:
    definition = firing.definition_of(harvest).model_copy(update={"channel": store.check_channel(channel)})
    terms = harvest.terms._replace(channel=channel)
    return store.store(database, definition, terms, rows.seeds(database, harvest.id))[0]

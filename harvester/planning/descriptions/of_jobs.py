"""Which description a job's captures have. It follows later corrections, but outlasts the seed and the harvest."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from harvester.formatting import iso_time
from harvester.seeds import dublin_core
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.description import versions
from harvester_db.description.versions import WHOLE, Event, Owner, Version
from harvester_db.model import embargoes


class Described(NamedTuple):
    url: str
    history: list[Version]  # The versions that have held for the job, of which the last holds now.

    @property
    def columns(self) -> dict[str, str]:
        return self.history[-1].columns if self.history else {}

    @property
    def fields(self) -> dublin_core.Fields:
        """All that readers may see."""
        return dublin_core.fields_of(self.columns)


def held_since(began: float, history: Sequence[Version]) -> list[Version]:
    """Return the versions of a harvest's description that have held for a job which began at that time."""
    held = [version for version in history if version.at <= began][-1:]
    if held and held[0].event == Event.REMOVED:
        held = []
    before, kept = dublin_core.fields_of(held[0].columns) if held else {}, dublin_core.Fields()
    for version in (version for version in history if version.at > began):
        if version.event == Event.REMOVED:
            break
        fields = dublin_core.fields_of(version.columns)
        # A later sheet that only lacks a field, such as the rights, does not take it from past captures.
        candidates = kept | before if version.event == Event.LOADED else kept
        before, kept = fields, {name: values for name, values in candidates.items() if name not in fields}
        held.append(version._replace(columns=dublin_core.with_fields(version.columns, kept)))
    return held


def among(database: Database, job_id: int, urls: Sequence[str]) -> Iterator[Described]:
    """Yield the description of each URL. One that was given to the job itself takes the place of its harvest's."""
    job = versions.lineage(database, job_id)
    for some in bulk.chunks(urls):
        inherited = versions.of(database, Owner(job.harvest_id), some) if job.harvest_id else {}
        own = versions.of(database, Owner(job_id=job.job_id), some)
        for url in some:
            history, its_own = held_since(job.created_at, inherited.get(url, ())), own.get(url, [])
            yield Described(url, [old for old in history if not its_own or old.id < its_own[0].id] + its_own)


def whole(database: Database, job_id: int) -> Described:
    return next(among(database, job_id, [WHOLE]))


def seeds(database: Database, job_id: int) -> Iterator[Described]:
    """Yield those of the job's seeds that have ever been described."""
    return (seed for seed in among(database, job_id, versions.seeds_of_job(database, job_id)) if seed.history)


def as_json(database: Database, job_id: int, is_complete: bool = False) -> Iterator[str]:
    """Yield description.json in pieces, a seed to a line. Only a complete one has private columns and history."""

    def entry(described: Described) -> dict[str, Any]:
        found: dict[str, Any] = {"dublin_core": described.fields}
        if is_complete:
            found["embargo"] = embargoes.as_written(described.columns) or None
            found["private"] = private_columns(described.columns)
            found["history"] = [
                {"time": iso_time(version.at), "author": version.author or None, "columns": version.columns}
                for version in described.history
            ]
        return found

    harvest = {"name": versions.lineage(database, job_id).harvest, **entry(whole(database, job_id))}
    yield f'{{"job": {job_id},\n"harvest": {json.dumps(harvest, ensure_ascii=False)},\n"seeds": ['
    for number, seed in enumerate(seed for seed in seeds(database, job_id) if is_complete or seed.fields):
        yield f"{',' if number else ''}\n{json.dumps({'url': seed.url, **entry(seed)}, ensure_ascii=False)}"
    yield "\n]}\n"


def private_columns(columns: Mapping[str, str]) -> dict[str, str]:
    stated = embargoes.columns_of(columns)
    return {heading: text for heading, text in dublin_core.others_of(columns).items() if heading not in stated}

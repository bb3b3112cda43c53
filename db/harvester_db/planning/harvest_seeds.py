"""The seeds of harvests. A harvest has each URL once, and keeps its seeds in the order in which they came."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import harvest_seeds

_COLUMNS = ("url", "scheme_guessed", "metadata", "search_text")
_MOST_BOUND = 2000
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]{1,59})")


class HarvestSeed(NamedTuple):
    url: str
    scheme_guessed: bool
    metadata: dict[str, str] | None


def count(database: Database, harvest_id: int, search: str = "") -> int:
    return database.scalar(sa.select(sa.func.count()).where(*_matching(harvest_id, search))) or 0


def matching(
    database: Database, harvest_id: int, search: str = "", start: int = 0, most: int | None = None
) -> dict[int, HarvestSeed]:
    """Return, by id, the seeds that have every word of `search` in their URL or their columns' values."""
    return _read(database, _matching(harvest_id, search), start, most)


def among(database: Database, harvest_id: int, urls: Collection[str]) -> dict[int, HarvestSeed]:
    """Return, by id, the seeds that have these URLs."""
    wanted, conditions = set(urls), _matching(harvest_id, "")
    # A URL can be too long for an index, so a long list is compared in one pass and not in a query for each part.
    if len(wanted) <= _MOST_BOUND:
        conditions.append(harvest_seeds.c.url.in_(wanted))
    return {number: seed for number, seed in _read(database, conditions).items() if seed.url in wanted}


def insert(connection: sa.Connection, harvest_id: int, seeds: Sequence[HarvestSeed]) -> None:
    for some in bulk.chunks(seeds):
        bulk.insert(connection, harvest_seeds, ("harvest_id", *_COLUMNS), [(harvest_id, *_row(seed)) for seed in some])


def add(database: Database, harvest_id: int, seeds: Sequence[HarvestSeed]) -> None:
    with database.write() as connection:
        insert(connection, harvest_id, seeds)


def replace(database: Database, by_id: Mapping[int, HarvestSeed]) -> None:
    with database.write() as connection:
        bulk.update(connection, harvest_seeds, _COLUMNS, [(*_row(seed), number) for number, seed in by_id.items()])


def remove(database: Database, ids: Sequence[int]) -> None:
    with database.write() as connection:
        for some in bulk.chunks(ids):
            connection.execute(harvest_seeds.delete().where(harvest_seeds.c.id.in_(some)))


def search_text(url: str, metadata: Mapping[str, str] | None) -> str:
    """Return what a search looks in: the URL, both as it is sent and as people write it, and the columns' values."""
    parts = [url, *(metadata or {}).values()]
    if "%" in url or "xn--" in url:
        parts.append(_PUNYCODE.sub(_decoded, unquote(url).replace("\0", "")))
    return _folded(" ".join(parts))


def _decoded(label: re.Match[str]) -> str:
    try:
        # The second step refuses a lone surrogate, which punycode can spell but the databases do not take.
        return label[1].encode().decode("punycode").encode().decode()
    except UnicodeError:
        return label[0]


def _folded(text: str) -> str:
    # The databases ignore case only in ASCII, so both sides of a comparison are folded here.
    return unicodedata.normalize("NFKC", text).casefold()


def _matching(harvest_id: int, search: str) -> list[sa.ColumnElement[bool]]:
    c = harvest_seeds.c
    words = dict.fromkeys(_folded(search).split())
    return [c.harvest_id == harvest_id, *(c.search_text.contains(word, autoescape=True) for word in words)]


def _read(
    database: Database, conditions: list[sa.ColumnElement[bool]], start: int = 0, most: int | None = None
) -> dict[int, HarvestSeed]:
    c = harvest_seeds.c
    query = sa.select(c.id, c.url, c.scheme_guessed, c.metadata).where(*conditions).order_by(c.id)
    rows = database.rows(query.offset(start).limit(most))
    return {number: HarvestSeed(url, guessed, text and json.loads(text)) for number, url, guessed, text in rows}


def _row(seed: HarvestSeed) -> tuple[str, bool, str | None, str]:
    columns = json.dumps(seed.metadata) if seed.metadata else None
    return seed.url, seed.scheme_guessed, columns, search_text(seed.url, seed.metadata)

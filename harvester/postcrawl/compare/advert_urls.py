"""Finds the URLs that a job fetched only because an advert showed them, or led through them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from harvester.access.gate import Audience
from harvester.archive.storage import Storage
from harvester.extract.content import adverts
from harvester.policy.access.targets import Target
from harvester.policy.browsing.replaying import is_tracking
from harvester.postcrawl.compare.contents import Contents
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.reports.job import pruning
from harvester.urls import hops
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model.access import Match

_MOST_STEPS = 4  # This allows a frame, its redirect, its style sheet and a picture in that.


class _Found(NamedTuple):
    url: str
    parent_id: int | None
    hop: str  # This is empty for a seed.


def among(database: Database, storage: Storage, contents: Contents, job_id: int, listed: Collection[Entry]) -> set[str]:
    """A page that a link leads to is never among them, since it is there for readers however it was found."""
    view = ArchiveView(database, storage, Audience())
    rows = functools.partial(pruning.url_rows, database, storage, job_id)
    wanted, redirects = {entry.url for entry in listed}, {entry.url for entry in listed if 300 <= entry.status < 400}

    def is_part(found: _Found) -> bool:
        return found.parent_id is not None and (found.hop != hops.LINK or found.url in redirects)

    parts = {row["id"]: _found(row) for row in (rows() if wanted else ()) if row["url"] in wanted}
    parts = {url_id: found for url_id, found in parts.items() if is_part(found)}
    known = _with_ancestors(parts, rows, is_part)

    @functools.lru_cache(maxsize=100)
    def adverts_in(url: str) -> set[str]:
        captures = view.standing(Selection(Target(url, Match.URL), job_id=job_id))
        page = next((entry for entry in captures if entry.url == url and entry.status < 300), None)
        return contents.adverts_in(page) if page else set()

    @functools.cache
    def advertised_on(found: _Found, steps: int = _MOST_STEPS) -> str | None:
        """Return the page that has the advert of which this is a part."""
        if not (steps and is_part(found) and (parent := known.get(found.parent_id or 0))):
            return None
        if page := advertised_on(parent, steps - 1):
            leads_home = found.hop == hops.REDIRECT and adverts.site_of(found.url) == adverts.site_of(page)
            return None if leads_home else page
        return parent.url if is_tracking(found.url, "other") or found.url in adverts_in(parent.url) else None

    return {found.url for found in sorted(parts.values(), key=lambda part: part.parent_id or 0) if advertised_on(found)}


def _found(row: Mapping[str, Any]) -> _Found:
    return _Found(row["url"], row["parent_id"], row["hops"][-1:])


def _with_ancestors(
    parts: dict[int, _Found], rows: Callable[[], Iterable[Mapping[str, Any]]], is_part: Callable[[_Found], bool]
) -> dict[int, _Found]:
    """The rows are read once for each step back, since a job may have too many to hold."""
    known = dict(parts)
    for _ in range(_MOST_STEPS):
        if missing := {found.parent_id for found in known.values() if is_part(found)} - known.keys():
            known |= {row["id"]: _found(row) for row in rows() if row["id"] in missing}
    return known

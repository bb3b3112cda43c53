"""Finds the captures that selected pages need in order to be shown: styles, pictures, scripts, frames and the like."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from harvester import extract, urls
from harvester.errors import StorageError
from harvester.extract.decoding import media
from harvester.policy.access.targets import Target
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.urls import hops
from harvester.urls.hops import Link
from harvester_db.archive.entries import Entry
from harvester_db.model.access import Match

TABLES = """CREATE TABLE wanted (url, job, time, is_guess, UNIQUE (url, job, is_guess));
    CREATE TABLE taken (file_id, record_offset, PRIMARY KEY (file_id, record_offset)) WITHOUT ROWID"""

_DAY = 86400
_OPTIONS = extract.Options(sitemaps=False, feeds=False, oai=False, pdf=False, office=False)


class Embeds:
    """Call `note` for each capture that is exported, including those that `missing` yields."""

    def __init__(self, view: ArchiveView, known: sqlite3.Connection, scratch: Path) -> None:
        self._view, self._known, self._scratch = view, known, scratch

    def note(self, entry: Entry, links: Sequence[Link], is_embed: bool = False) -> None:
        """`links` are those that its crawler noted, which include what a browser asked for."""
        self._known.execute("INSERT OR IGNORE INTO taken VALUES (?, ?)", entry.place)
        followed = (hops.EMBED, hops.GUESS, hops.REDIRECT) if is_embed else (hops.EMBED, hops.GUESS)
        job = self._view.file_of(entry).main_job_id
        needed = (link for link in links or self._extracted(entry) if link.hop in followed)
        rows = ((link.url, job, entry.time, link.hop == hops.GUESS) for link in needed)
        self._known.executemany("INSERT OR IGNORE INTO wanted VALUES (?, ?, ?, ?)", rows)

    def missing(self) -> Iterator[Entry]:
        following, number = "SELECT rowid, * FROM wanted WHERE rowid > ? ORDER BY rowid LIMIT 1", 0
        while row := self._known.execute(following, (number,)).fetchone():
            number, url, job, time, is_guess = row
            found = self._nearest(url, job, time)
            # A page whose address stands in a script is more likely a link.
            if not found or (is_guess and media.format_of(found.media_type) in ("html", "xhtml")):
                continue
            if not self._known.execute(
                "SELECT 1 FROM taken WHERE (file_id, record_offset) = (?, ?)", found.place
            ).fetchone():
                yield found

    def _nearest(self, url: str, job: int, time: int) -> Entry | None:
        def distance(entry: Entry) -> tuple[bool, bool, int]:
            return entry.url != url, self._view.file_of(entry).main_job_id != job, abs(entry.time - time)

        if not url.startswith(urls.HARVESTED_SCHEMES):
            return None
        target = Target(url, Match.URL)
        # A logo may have years of daily captures, so the days around are tried first.
        for selection in (Selection(target, since=time - _DAY, until=time + _DAY), Selection(target)):
            if found := min(self._view.captures(selection), key=distance, default=None):
                return found
        return None

    def _extracted(self, entry: Entry) -> Sequence[Link]:
        if not (extract.has_links(entry.media_type) and (url := urls.resolve(entry.url))):
            return ()
        try:
            response = self._view.response(entry, _OPTIONS.max_bytes, self._scratch)
        except StorageError:  # It is a revisit with no original, which is counted where it is copied.
            return ()
        return extract.extract(url, response.status, response.headers, response.payload, _OPTIONS).links

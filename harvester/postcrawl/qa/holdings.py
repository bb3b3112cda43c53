"""What the archive holds of a job and its patches, looked up as a replay tool would."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harvester import urls
from harvester.access.gate import Audience
from harvester.archive.reader import holder, read_response
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.manifests import narrowing
from harvester.fetch.wire import Response
from harvester.policy.browsing import replaying
from harvester.policy.scope.renditions import WARC_FIELD, ReplayLimits
from harvester.postcrawl.index.screening import Screen
from harvester.postcrawl.records import cdxj, playable
from harvester.postcrawl.records.current import CurrentRecords, Row
from harvester.postcrawl.records.inspection import Summed
from harvester.template.model import Template
from harvester.urls.canonical import seen_key, short_hash
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import originals, payloads
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model import METHOD_NOTE, Job, UrlState
from harvester_db.postcrawl import misses

_UNAVAILABLE = 451
_LONGEST_CHAIN = 20
_COLUMNS = "url, status, media_type, redirect, notes, file, place, path"  # These are the fields of Held.


class Held(NamedTuple):
    """A capture, with the place of its payload."""

    url: str  # The URL is as it is looked up, with any method but GET in its query.
    status: int
    media_type: str
    redirect: str | None
    notes: str
    file: str
    offset: int
    path: str | None = None  # Only an imported file has a path.

    @classmethod
    def withdrawn(cls, url: str) -> Held:
        """Stand for a capture that must not be played. It is no lack, which a patch would fetch again."""
        return cls(url, _UNAVAILABLE, "", None, "", "", 0)

    @property
    def is_withdrawn(self) -> bool:
        return not self.file


class Holdings:
    """An index of the current captures. It is kept in SQLite, which spills to disk what does not fit in its cache."""

    def __init__(self, database: Database, storage: Storage, job_id: int, template: Template, scratch: Path) -> None:
        self._database, self._storage, self._template, self._scratch = database, storage, template, scratch
        self.current = CurrentRecords(database, storage, job_id)
        self._screen = Screen(database, storage, Audience(is_checking=True))
        self._withdrawn = self._screen.hidden_in_job(self.current.job.id)
        self._index = sqlite3.connect("")
        self._index.execute(f"CREATE TABLE held (key, {_COLUMNS})")
        for job in self.current.jobs:
            rows = ((pywb_key(held.url), *held) for held in self._held_by(job))
            self._index.executemany("INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._index.execute("CREATE INDEX by_key ON held (key)")

    def close(self) -> None:
        self._index.close()

    def find(self, url: str, method: str = "GET", content_type: str = "", body: bytes = b"") -> Held | None:
        wanted = _looked_up(cdxj.with_request(cdxj.CdxjEntry(url, "", "", "", "", 0, 0), method, content_type, body))
        key = pywb_key(wanted)
        # A key stands for several spellings, and a redirect between them answers only the spelling that got it.
        same = [
            held
            for held in self._where("key = ? ORDER BY rowid DESC", key)
            if not (held.redirect and pywb_key(held.redirect) == key and held.url != wanted)
        ]
        if same:
            return min(same, key=lambda held: (held.url != wanted, held.status >= 400, bool(held.redirect)))
        if method == "GET" and (earlier := self._of_earlier_job(url)):
            return earlier
        prefix = replaying.search_prefix(wanted)
        for held in self._where(f"key >= ?1 AND key < ?1 || '~' ORDER BY key LIMIT {replaying.MOST_ALIKE}", prefix):
            is_played = replaying.stands_in(wanted, held.url, held.media_type)
            if is_played and not replaying.is_other_part(wanted, held.url, held.media_type):
                return held
        return None

    def at_end_of(self, url: str) -> Held | None:
        """Return the capture that a URL's redirects lead to."""
        for _ in range(_LONGEST_CHAIN):
            held = self.find(url.partition("#")[0])
            if not (held and held.redirect and 300 <= held.status < 400):
                return held
            url = held.redirect
        return None

    def read(self, held: Held, most: float) -> Response:
        """Raises StorageError. It uses no database, so any thread may call it."""
        storage, name = self._place_of(held)
        return read_response(storage, name, held.offset, most, self._scratch)

    def narrowed(self, held: Held, response: Response) -> bytes | None:
        """Return a stream's manifest with only the archived renditions, as replay shows it to a player."""
        limits = ReplayLimits.from_json(self._record(held).fields.get(WARC_FIELD, ""))
        content, note = response.decoded(narrowing.MAX_SIZE)
        return narrowing.narrowed(content, limits) if limits and not note else None

    def _where(self, condition: str, key: str) -> list[Held]:
        return [Held._make(row) for row in self._index.execute(f"SELECT {_COLUMNS} FROM held WHERE {condition}", [key])]

    def _held_by(self, job: Job) -> Iterator[Held]:
        not_by_get, withdrawn = list[Row](), list[Held]()

        def rows() -> Iterator[Row]:
            for row in self.current.captures(job):
                if hidden := self._withdrawn.get((row["file_id"], row["record_offset"])):
                    withdrawn.append(Held.withdrawn(_asked_as(hidden[0])))
                elif row["notes"].startswith(METHOD_NOTE):
                    not_by_get.append(row)
                elif row["url"].startswith(urls.WEB_SCHEMES):
                    # robots.txt has no row among the URLs, but a page may ask for it all the same.
                    yield row if row["url_id"] else {**row, "url_id": 0}

        for found in payloads.of_job(self._database, job.id, rows()):
            url = found.url.partition("#")[0]
            yield Held(
                url, found.status, found.media_type, found.redirect, found.notes, found.file, found.offset, found.path
            )
        yield from withdrawn
        names = {file.id: file.name for file in self.current.files}
        for row in not_by_get:  # Only the WARC has the request's body.
            file, offset = names[row["file_id"]], row["record_offset"]
            held = Held(row["url"], row["status"], row["media_type"], row["redirect"], row["notes"], file, offset)
            with contextlib.suppress(StorageError):
                yield held._replace(url=_looked_up(self._record(held).entry))

    def _of_earlier_job(self, url: str) -> Held | None:
        """A job that fetches only what is new is read together with the jobs before it."""
        key = seen_key(urls.split(url), frozenset(self._template.frontier.canonicalise))
        rows = misses.with_keys(self._database, self.current.job.id, [key])
        if not any(row.state == UrlState.EARLIER for row in rows):
            return None
        found = originals.find(self._database, "latest", [(short_hash(url), "", True)]).get(0)
        if found and self._screen.hides_record(found.file, found.record_offset, url):
            return Held.withdrawn(url)
        return Held(url, 200, found.media_type, None, "", found.file, found.record_offset) if found else None

    def _record(self, held: Held) -> playable.PlayableRecord:
        storage, name = self._place_of(held)
        with storage.open(name, held.offset) as stream:
            for record in playable.in_file(Summed(stream), name, self._scratch):
                return record
        raise StorageError(f"{name} holds no readable record at {held.offset}")

    def _place_of(self, held: Held) -> tuple[Storage, str]:
        return holder(self._storage, held.path or held.file)


def _asked_as(entry: Entry) -> str:
    method, _, body = (entry.request or "GET").partition(" ")
    return _looked_up(cdxj.CdxjEntry(entry.url.partition("#")[0], "", "", "", "", 0, 0, method, body))


def _looked_up(entry: cdxj.CdxjEntry) -> str:
    request = {} if entry.method == "GET" else {"method": entry.method, "requestBody": entry.body}
    return cdxj.looked_up_as({"url": entry.url, **request})

"""The archive's index. It knows nothing of access rules: readers go through `harvester.postcrawl.index.view`."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import with_patches
from harvester_db.core.tables import entries, files

MAX_KEY = 1000  # Postgres refuses a long index entry, so keys are cut here. No other part of a URL is lost.

_PAGE = 1000
_ORDER = (entries.c.key, entries.c.time, entries.c.file_id, entries.c.record_offset)
_AS_IN_KEY = b"\0"  # This stands in a URL for the part that its key spells the same way.
_SHA1 = re.compile(r"sha1:([A-Z2-7]{32})")
_SHA1_MARK = b"\0"


class Entry(NamedTuple):
    """One record in the index. Entries sort as the index does, and `place` identifies one for good."""

    key: str  # This is pywb's key of the URL, and of the request if there is one, cut at MAX_KEY.
    time: int
    file_id: int
    offset: int
    length: int
    url: str
    status: int
    media_type: str  # This is empty if a revisit does not say.
    digest: str  # The payload digest is kept as the record states it.
    seed_id: int = 0  # This is 0 if it is not known.
    is_revisit: bool = False
    refers_to: str | None = None  # A revisit has its original's URL here, if that is another.
    request: str | None = None  # For any method but GET, this is the method, a space, and the body as a query.
    # A superseded or outdone record does not stand. It is listed only since a revisit may need its payload.
    stands: bool = True

    @property
    def place(self) -> tuple[int, int]:
        return self.file_id, self.offset

    @property
    def position(self) -> Position:
        return self.key, self.time, self.file_id, self.offset


Position = tuple[str, int, int, int]

_RENAMED = {"offset": "record_offset", "length": "record_length"}
_COLUMNS = [_RENAMED.get(name, name) for name in Entry._fields]
_ENTRIES = bulk.select(entries, _COLUMNS)


def in_range(
    database: Database,
    first: str,
    beyond: str,
    since: float | None = None,
    until: float | None = None,
    after: Position | None = None,
    job_id: int | None = None,
) -> Iterator[Entry]:
    """Yield in order the entries whose keys are from `first` and before `beyond`, a page at a time."""
    c = entries.c
    query = _ENTRIES.where(c.key < beyond.encode()).order_by(*_ORDER).limit(_PAGE)
    query = query if since is None else query.where(c.time >= int(since))
    query = query if until is None else query.where(c.time < until)
    query = query if job_id is None else query.where((c.file_id + 0).in_(_files_of(job_id)))
    while True:
        # The bound on the key alone is what the index can use.
        page = query.where(c.key >= max(first, after[0] if after else "").encode())
        if after:
            values = (after[0].encode(), *after[1:])
            last = (sa.literal(value, column.type) for value, column in zip(values, _ORDER, strict=True))
            page = page.where(sa.tuple_(*_ORDER) > sa.tuple_(*last))
        found = [_unpacked(row) for row in database.rows(page)]
        yield from found
        if len(found) < _PAGE:
            return
        after = found[-1].position


def in_file(database: Database, file_id: int) -> list[Entry]:
    """Return a file's entries in the order of its records."""
    query = _ENTRIES.where(entries.c.file_id == file_id).order_by(entries.c.record_offset)
    return [_unpacked(row) for row in database.rows(query)]


def revisits_of_other_urls(database: Database, job_id: int) -> list[Entry]:
    """Return those of a job and its patches."""
    query = _ENTRIES.where(entries.c.file_id.in_(_files_of(job_id)), entries.c.refers_to.is_not(None))
    return [_unpacked(row) for row in database.rows(query)]


def streamed(database: Database, file_id: int) -> Iterator[Entry]:
    """Yield a file's entries in no order, without holding them all."""
    return map(_unpacked, database.streamed(_ENTRIES.where(entries.c.file_id == file_id)))


def at_times(database: Database, wanted: Sequence[tuple[str, int]]) -> list[Entry]:
    """Return the entries that have one of these keys with its time."""
    pairs, c = set(wanted), entries.c
    query = _ENTRIES.where(c.time.in_({time for _, time in pairs}))
    found = map(_unpacked, database.rows_among(query, c.key, [*{key.encode() for key, _ in pairs}]))
    return [entry for entry in found if (entry.key, entry.time) in pairs]


def at(database: Database, key: str, file_id: int, offset: int) -> Entry | None:
    c = entries.c
    # The sum keeps the planner off the file's index, which would read all the file's entries.
    rows = database.rows(_ENTRIES.where(c.key == key.encode(), c.file_id + 0 == file_id, c.record_offset == offset))
    return _unpacked(rows[0]) if rows else None


def originals(database: Database, key: str, digest: str) -> list[Entry]:
    """Return the whole records with this key and payload, the earliest first."""
    c = entries.c
    query = _ENTRIES.where(c.key == key.encode(), c.digest == _packed_digest(digest), ~c.is_revisit)
    return [_unpacked(row) for row in database.rows(query.order_by(*_ORDER))]


def replace(database: Database, file_id: int, due: int, found: Sequence[Entry]) -> bool:
    """Make these the file's entries, unless it has changed or been indexed since `due` was read."""
    is_unchanged = files.update().where(files.c.id == file_id, files.c.index_due == due)
    # Closing a job makes its files due again, though most have the entries that they should.
    is_new = sorted(found, key=lambda entry: entry.offset) != in_file(database, file_id)
    rows = [packed(entry) for entry in sorted(found, key=lambda entry: entry.position)] if is_new else []
    with database.write() as connection:
        # The count never repeats, so that one who indexes slowly cannot undo the work of a later one.
        if not connection.execute(is_unchanged.values(index_due=-due)).rowcount:
            return False
        if is_new:
            connection.execute(entries.delete().where(entries.c.file_id == file_id))
            insert(connection, rows)
    return True


def insert(connection: sa.Connection, rows: bulk.Rows) -> None:
    bulk.insert(connection, entries, _COLUMNS, rows)


def packed(entry: Entry) -> tuple[Any, ...]:
    """Return an entry's row."""
    key = entry.key.encode()
    url = entry.url.encode().replace(_AS_IN_KEY, b"%00").replace(_address(key), _AS_IN_KEY, 1)
    return tuple((entry._asdict() | {"key": key, "url": url, "digest": _packed_digest(entry.digest)}).values())


def _files_of(job_id: int) -> sa.Select[int]:
    return sa.select(files.c.id).where(files.c.job_id.in_(with_patches(job_id)))


def _unpacked(row: Any) -> Entry:
    entry, digest = Entry._make(row), row.digest
    url = row.url.replace(_AS_IN_KEY, _address(row.key))
    label = b"sha1:" + base64.b32encode(digest[1:]) if digest.startswith(_SHA1_MARK) else digest
    return entry._replace(key=row.key.decode(), url=url.decode(), digest=label.decode())


def _address(key: bytes) -> bytes:
    """Turn org,example)/a into example.org/a."""
    host, _, path = key.partition(b")")
    return b".".join(reversed(host.split(b","))) + path


def _packed_digest(digest: str) -> bytes:
    sha1 = _SHA1.fullmatch(digest)
    return _SHA1_MARK + base64.b32decode(sha1[1]) if sha1 else digest.encode().lstrip(_SHA1_MARK)

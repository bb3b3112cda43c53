"""The originals of imported revisits.

An original may arrive after its revisit, or never. So the two are not tied when they are imported: the archive's index
is asked each time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

import sqlalchemy as sa

from harvester_db.archive import entries as index
from harvester_db.archive.entries import Entry
from harvester_db.core import bulk
from harvester_db.core.database import Database
from harvester_db.core.tables import entries, files, indirect_revisits
from harvester_db.model import FileState

ASK_THE_INDEX: Final = 2**62  # An imported revisit's row has this for its original's id. No capture has it.
NO_DIGEST: Final = "-"
NOWHERE: Final = "a file that has not been imported"  # This stands for the name of a missing original's file.

_I = indirect_revisits.c
_IS_ITS_ROW = (_I.file_id == entries.c.file_id) & (_I.record_offset == entries.c.record_offset)


class Held(NamedTuple):
    """An original, and the name of its file."""

    entry: Entry
    file: str


def original_of(database: Database, revisit: Entry) -> Held | None:
    query = sa.select(_I.key).where(_I.file_id == revisit.file_id, _I.record_offset == revisit.offset)
    key = (revisit.refers_to and database.scalar(query)) or revisit.key.encode()
    return held(database, key.decode(), revisit.digest, revisit.refers_to or revisit.url)


def held(database: Database, key: str, digest: str, url: str) -> Held | None:
    """Find the first whole record with this key and digest. Of the URLs that share the key, `url` is preferred."""
    for original in sorted(index.originals(database, key, digest), key=lambda entry: entry.url != url):
        stored = sa.select(files.c.name).where(files.c.id == original.file_id, files.c.state == FileState.STORED)
        if name := database.scalar(stored):
            return Held(original, name)
    return None


def count_unresolved(database: Database, file_ids: Sequence[int]) -> int:
    """Count the revisits of these files whose originals are not in the archive."""
    c, other = entries.c, entries.alias("other").c
    is_held = sa.exists().where(other.key == sa.func.coalesce(_I.key, c.key), other.digest == c.digest)
    query = sa.select(sa.func.count()).select_from(entries.outerjoin(indirect_revisits, _IS_ITS_ROW))
    query = query.where(c.is_revisit, c.stands, ~is_held.where(~other.is_revisit))
    return sum(count for (count,) in database.rows_among(query, c.file_id, file_ids))


def without_digest(database: Database, file_id: int) -> set[int]:
    """Return the offsets of the file's revisits that state no digest."""
    return set(database.scalars(sa.select(_I.record_offset).where(_I.file_id == file_id, _I.lacks_digest)))


def add(connection: sa.Connection, revisits: Iterable[tuple[Entry, str]]) -> None:
    """Note each revisit with its original's key, unless its own entry says enough."""
    rows = [
        (entry.file_id, entry.offset, key.encode(), entry.digest == NO_DIGEST)
        for entry, key in revisits
        if key != entry.key or entry.digest == NO_DIGEST
    ]
    bulk.insert(connection, indirect_revisits, ("file_id", "record_offset", "key", "lacks_digest"), rows)


def supply_digests_again(database: Database, file_id: int) -> None:
    """Call this when a file's entries have been made anew from its records."""
    with database.write() as connection:
        keys = connection.scalars(sa.select(entries.c.key).where(entries.c.file_id == file_id))
        supply_digests(connection, (key.decode() for key in keys))


def supply_digests(connection: sa.Connection, keys: Iterable[str]) -> None:
    """Give each revisit of these keys that states no digest that of the last successful capture before it.

    Call this whenever entries with these keys have come, since one of them may be a nearer capture.
    """
    c, other = entries.c, entries.alias("other").c
    guessed = indirect_revisits.alias("guessed").c
    is_indirect = sa.exists().where(guessed.file_id == other.file_id, guessed.record_offset == other.record_offset)
    is_guessed = is_indirect.where(guessed.lacks_digest)
    earlier = sa.select(other.digest).where(other.key == c.key, other.time <= c.time)
    # A revisit of another URL is passed over, since its digest would lead to no original under this key.
    earlier = earlier.where(other.status.between(200, 203), other.refers_to.is_(None), ~is_guessed)
    last = earlier.order_by(other.time.desc(), other.stands.desc()).limit(1).correlate(entries).scalar_subquery()
    for some in bulk.chunks([key.encode() for key in set(keys)]):
        waiting = sa.select(_I.key, _I.file_id, _I.record_offset).where(_I.key.in_(some), _I.lacks_digest)
        for key, file_id, offset in connection.execute(waiting).all():
            is_revisit = (c.key == key) & (c.file_id + 0 == file_id) & (c.record_offset == offset)
            connection.execute(entries.update().where(is_revisit).values(digest=sa.func.coalesce(last, c.digest)))

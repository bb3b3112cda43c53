"""Looking up the documents of captures. Nothing here asks the gate, so pass only entries that may be shown."""

from __future__ import annotations

import hashlib
import itertools
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from harvester.postcrawl.text.document import Document
from harvester.postcrawl.text.payload import may_be_document
from harvester_db.archive import texts
from harvester_db.archive.entries import Entry
from harvester_db.archive.texts import TextFile
from harvester_db.core.database import Database
from harvester_db.core.tables import key_prefix

_BATCH = 100
_KEY_BYTES = 16


class Keys(NamedTuple):
    """Where a capture's document may be. What a browser showed belongs to one capture, and comes first."""

    own: bytes
    of_payload: bytes


def may_have_text(entry: Entry) -> bool:
    """Errors and redirects have none, and neither have pictures, scripts and the like."""
    return 200 <= entry.status < 300 and may_be_document(entry.media_type, entry.url)


def documents(database: Database, entries: Sequence[Entry]) -> dict[Entry, Document]:
    """Return the document of each entry that has one. Call `extraction.extract` first."""
    return {entry: Document.unpacked(data, entry.url) for entry, data in _packed(database, entries).items() if data}


def checksum(database: Database, entries: Iterable[Entry]) -> int:
    """Return a number that changes with the documents of any number of entries."""
    summed = 0
    for batch in batches(entries):
        for data in _packed(database, batch).values():
            summed = zlib.crc32(data or b"", summed)
    return summed


def with_documents(database: Database, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Document | None]]:
    """Yield any number of entries, each with its document if it has one."""
    for batch in batches(entries):
        found = documents(database, batch)
        yield from ((entry, found.get(entry)) for entry in batch)


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    remaining = iter(entries)
    return iter(lambda: list(itertools.islice(remaining, _BATCH)), [])


def keys_of(database: Database, entries: Iterable[Entry]) -> dict[Entry, Keys]:
    wanted = list(filter(may_have_text, entries))
    files = texts.files(database, list({entry.file_id for entry in wanted}))
    return {entry: _keys(entry, files[entry.file_id]) for entry in wanted if entry.file_id in files}


def all_of(keys: Mapping[Entry, Keys]) -> list[bytes]:
    return list({key for entry_keys in keys.values() for key in entry_keys})


def key_of(name: str, test_run_id: int | None) -> bytes:
    return key_prefix(test_run_id) + hashlib.blake2b(name.encode(), digest_size=_KEY_BYTES).digest()


def _packed(database: Database, entries: Sequence[Entry]) -> dict[Entry, bytes | None]:
    keys = keys_of(database, entries)
    found = texts.get(database, all_of(keys))
    return {entry: found.get(entry_keys.own, found.get(entry_keys.of_payload)) for entry, entry_keys in keys.items()}


def _keys(entry: Entry, file: TextFile) -> Keys:
    own = key_of(f"record {file.name} {entry.offset}", file.test_run_id)
    has_digest = len(entry.digest) >= _KEY_BYTES  # Another archive's record may state none, or "-".
    return Keys(own, key_of(f"payload {entry.digest}", file.test_run_id) if has_digest else own)

"""A WARC of the records that a job's revisits refer to, so that the job can be replayed by itself."""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from harvester.archive import digests, records
from harvester.archive.reader import RecordPlace, holds_payload
from harvester.archive.records import Record
from harvester.archive.storage import Damaged, Storage
from harvester.archive.writer import Writer
from harvester.errors import Problem, StorageError
from harvester.fetch.wire import Response
from harvester.postcrawl.records import playable
from harvester.postcrawl.records.inspection import Summed
from harvester.urls.canonical import short_hash
from harvester.urls.index_keys import pywb_key
from harvester_db.archive import entries, foreign_revisits, origins, stored_files, verification
from harvester_db.archive.entries import Entry
from harvester_db.archive.verification import Source
from harvester_db.core import bulk
from harvester_db.core.database import Database

_PIECE = 256 * 1024


class _Reference(NamedTuple):
    """What a revisit says of its original."""

    url: str
    record_id: str
    digest: str

    @classmethod
    def made_by(cls, revisit: playable.PlayableRecord) -> _Reference:
        record_id = revisit.fields.get("WARC-Refers-To", "").strip("<>")
        return cls(revisit.fields["WARC-Refers-To-Target-URI"], record_id, revisit.entry.digest)


def needed(
    database: Database, storage: Storage, withheld: Mapping[str, Collection[int]], scratch: Path
) -> list[Source]:
    """Return the originals that the revisits in some files need from other files, in the order in which they lie.

    `withheld` names each of those files, with the offsets of its records that are not offered and so need nothing.
    """
    return outside(withheld, (source for _, _, source in referred_to(database, storage, withheld, scratch)))


def outside(names: Container[str], sources: Iterable[Source]) -> list[Source]:
    """Return once each, in the order in which they lie, the originals that are in none of these files."""
    found = {source for source in sources if source.file not in names}
    return sorted(found, key=lambda source: (source.file, source.offset))


def referred_to(
    database: Database, storage: Storage, withheld: Mapping[str, Collection[int]], scratch: Path
) -> Iterator[tuple[str, int, Source]]:
    """Yield the file and the offset of each revisit that is not withheld, with its original."""
    for name, offsets in withheld.items():
        if (file := stored_files.named(database, name)) and origins.of_file(database, file.id):
            offered = [
                entry
                for entry in entries.streamed(database, file.id)
                if entry.is_revisit and entry.offset not in offsets
            ]
            yield from ((name, revisit.offset, _by_the_index(database, revisit)) for revisit in offered)
            continue
        with storage.open(name, 0) as stream:
            revisits = [
                (answer.entry.offset, _Reference.made_by(answer))
                for answer in playable.in_file(Summed(stream), name, scratch)
                if answer.is_revisit and answer.entry.offset not in offsets
            ]
        for some in bulk.chunks(revisits):
            sources = verification.sources(database, [*{short_hash(reference.url) for _, reference in some}])
            known = {_Reference(source.url, source.record_id, source.digest): source for source in sources}
            for offset, reference in some:
                if reference not in known:
                    raise StorageError(f"the original of {reference.url} is not known", Problem.ARCHIVE_DAMAGED)
                source = known[reference]
                yield name, offset, source if is_at_hand(source) else _imported_since(database, source)


def _by_the_index(database: Database, revisit: Entry) -> Source:
    """Find the original of another crawler's revisit, which may name neither its record nor its URL."""
    if held := foreign_revisits.original_of(database, revisit):
        return _source_of(held)
    return Source(revisit.refers_to or revisit.url, revisit.digest, "", foreign_revisits.NOWHERE, 0, is_imported=True)


def _imported_since(database: Database, source: Source) -> Source:
    """What was known only from an index may have come in a file of another name."""
    held = foreign_revisits.held(database, pywb_key(source.url)[: entries.MAX_KEY], source.digest, source.url)
    return _source_of(held) if held else source


def _source_of(held: foreign_revisits.Held) -> Source:
    return Source(held.entry.url, held.entry.digest, "", held.file, held.entry.offset, is_imported=True, path=held.file)


def in_imported_file(database: Database, file_id: int, name: str) -> list[Source]:
    """Return the captures that stand in a file that has no revisits."""
    standing = (entry for entry in entries.in_file(database, file_id) if entry.stands)
    return [_source_of(foreign_revisits.Held(entry, name)) for entry in standing]


def is_at_hand(source: Source) -> bool:
    return not source.is_imported or bool(source.path)


def write(
    storage: Storage, sources: Sequence[Source], path: Path, about: str = "Copies of the originals of revisits"
) -> None:
    with contextlib.closing(Writer(path.parent, path.name)) as writer:
        writer.append(records.derived_warcinfo(path.name, about))
        for source in sources:
            with _place_of(storage, source).open() as stream:
                _append_copy(writer, stream, source)
        writer.sync()
    writer.path.rename(path)


def read(storage: Storage, source: Source, scratch: Path) -> Response:
    """Read an original whole."""
    response = _place_of(storage, source).response(math.inf, scratch)
    if digests.contradicts(response, source.digest):
        raise _damaged(source)
    return response


def _place_of(storage: Storage, source: Source) -> RecordPlace:
    return RecordPlace.at(storage, source.path or source.file, source.offset)


def _append_copy(writer: Writer, stream: object, source: Source) -> None:
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    try:
        with strict_reader.reading(stream, arc2warc=True) as reader:
            writer.append(_copy(next(reader), source))
    except Damaged:
        raise _damaged(source) from None


def _damaged(source: Source) -> StorageError:
    place = f"{source.file} at offset {source.offset}"
    return StorageError(f"the original of {source.url} in {place} is damaged", Problem.ARCHIVE_DAMAGED)


def _copy(record: Any, source: Source) -> Record:
    if not holds_payload(record):
        raise _damaged(source)
    if not record.rec_headers.get_header("WARC-Payload-Digest"):  # The record comes from an ARC.
        record.rec_headers.add_header("WARC-Payload-Digest", source.digest)

    def block() -> Iterator[bytes]:
        size, digest = 0, hashlib.sha1(usedforsecurity=False)
        stated = record.rec_headers.get_header("WARC-Block-Digest")
        while piece := record.raw_stream.read(_PIECE):
            size += len(piece)
            digest.update(piece)
            yield piece
        if size != record.length or (not source.is_imported and stated not in (None, records.label(digest.digest()))):
            raise _damaged(source)

    return Record("", record.rec_headers.to_bytes(), block(), record.length)

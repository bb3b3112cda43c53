"""Telling the archive where files are: those that an import left in place, and those that only an index has named."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from harvester.archive import extents, strict_reader
from harvester.archive.extents import Extent
from harvester.archive.reader import RecordPlace, holds_payload, url_of
from harvester.archive.storage import Damaged, Storage, checksum_of
from harvester.errors import InputError, StorageError
from harvester.formatting import one_line
from harvester.postcrawl.importing import placing, sources
from harvester.postcrawl.importing.sources import Source
from harvester.postcrawl.records import scratch as scratches
from harvester.postcrawl.records.playable import href_of
from harvester.system.disk import storage_errors
from harvester.urls.canonical import short_hash
from harvester_db.archive import imports, origins, verification
from harvester_db.core.database import Database
from harvester_db.model import File

_SAMPLE = 200


@dataclass
class Located:
    found: dict[str, str] = field(default_factory=dict)  # Each name in the archive maps to where the file is now.
    unchanged: int = 0
    unknown: int = 0  # The archive was not looking for these.
    refused: dict[str, str] = field(default_factory=dict)  # Each file maps to the cause.


def locate(database: Database, storage: Storage, paths: Iterable[Path], work: Path) -> Located:
    done, outside = Located(), origins.left_outside(database)
    with storage_errors(work):
        work.mkdir(parents=True, exist_ok=True)
    with scratches.folder("locate", work) as scratch:
        for source in (source for path in paths for source in sources.in_file(path, scratch)):
            if not isinstance(source, Source):
                done.refused[source.label] = source.cause
                continue
            try:
                is_known = _as_left(database, storage, source, outside.get(source.length, []), scratch, done)
                if not (_as_indexed(database, storage, source, done) or is_known):
                    done.unknown += 1
            except InputError as error:
                done.refused[str(source)] = str(error)
    return done


def move(database: Database, storage: Storage, file: File, extent: Extent, scratch: Path) -> None:
    """Link a file's name to this extent, which has its checksum."""
    placing.link(storage, file.name, extent, scratch)
    origins.note_place(database, file.id, one_line(extent.path))
    verification.note_damage(database, file.name, None)


def use_stored_file(database: Database, storage: Storage, former_name: str, name: str) -> None:
    """Have the dedup index use a stored file for the one that it knows, from `dedup import`, by its former name."""
    former_name = one_line(former_name, 255)
    known = imports.named(database, former_name)
    if known and not known.is_in_archive and _has_indexed_records(database, storage, former_name, name):
        imports.set_path(database, former_name, name)


def _as_left(
    database: Database, storage: Storage, source: Source, alike: list[File], scratch: Path, done: Located
) -> bool:
    """Such a file is known by its checksum, so its name may have changed too. `alike` have its length."""
    if not (alike and source.extent):
        return False
    if any(_leads_to(storage, file, source.extent) for file in alike):
        done.unchanged += 1
        return True
    with sources.reading(), source.extent.open() as stream:
        sha256 = checksum_of(stream)
    if same := next((file for file in alike if file.sha256 == sha256), None):
        move(database, storage, same, source.extent, scratch)
        done.found[same.name] = str(source)
    return same is not None


def _leads_to(storage: Storage, file: File, extent: Extent) -> bool:
    try:
        with storage.open(name := file.name + extents.LINK, 0) as link:
            return extents.read_link(link, name) == extent
    except StorageError:
        return False


def _as_indexed(database: Database, storage: Storage, source: Source, done: Located) -> bool:
    """An index gives no checksum of a file, so such a file is known by its name and by some of its records."""
    name, path = one_line(source.name, 255), str(source.path)
    if not (known := imports.named(database, name)) or known.is_in_archive:
        return False
    if source.member or not path.isprintable():
        raise InputError("an index names it, but it cannot be read where it lies; import it instead")
    if not _has_indexed_records(database, storage, name, path):
        raise InputError("its records are not where the index that was imported has them")
    if known.path == path:
        done.unchanged += 1
    else:
        done.found[name] = str(source)
    imports.set_path(database, name, path)
    return True


def _has_indexed_records(database: Database, storage: Storage, name: str, path: str) -> bool:
    """Tell whether the dedup index has for `name` a record of this file, at its offset. `path` is as `holder` takes it.

    The index has no entries by file, so the file's records are looked up, until some are found.
    """
    with (
        contextlib.suppress(Damaged, StorageError),
        RecordPlace.at(storage, path, 0).open() as stream,
        strict_reader.reading(stream) as records,
    ):
        answers = (href_of(url_of(record)) for record in records if holds_payload(record))
        places = ((short_hash(href), records.record_start) for href in answers if href)
        while some := set(itertools.islice(places, _SAMPLE)):
            if some & imports.offsets_of(database, name, [url_hash for url_hash, _ in some]):
                return True
    return False

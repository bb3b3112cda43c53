"""Filling the dedup index from another archive, so that the first crawl after moving does not store it all again."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harvester import urls
from harvester.archive import foreign
from harvester.errors import InputError
from harvester.formatting import one_line
from harvester.urls.canonical import dedup_hashes
from harvester_db.archive import imports
from harvester_db.archive.imports import ImportedCapture
from harvester_db.core.database import Database

_ENDINGS = re.compile(r"\.(?:w?arc|cdxj?)(?:\.gz)?$", re.IGNORECASE)
_INDEX = re.compile(r"\.cdxj?(?:\.gz)?$", re.IGNORECASE)
_BATCH = 2000


@dataclass
class ImportTally:
    files: int = 0
    added: int = 0
    known: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # The key is the cause.


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        if not path.is_dir():
            yield path
        elif found := sorted(file for file in path.rglob("*") if _ENDINGS.search(file.name) and file.is_file()):
            # A CDX index is skipped if its archive file is beside it, since only that says whether it was a test run's.
            stems = {_ENDINGS.sub("", str(file)) for file in found if not _INDEX.search(file.name)}
            yield from (
                file for file in found if not _INDEX.search(file.name) or _ENDINGS.sub("", str(file)) not in stems
            )
        else:
            raise InputError(f"{path} holds no ARC, WARC or CDX files")


def import_file(database: Database, path: Path, tally: ImportTally) -> None:
    """Import one file, keeping the records that come before any damage. Importing it again adds nothing."""
    is_index = foreign.is_index(path)
    where = None if is_index or not str(path.absolute()).isprintable() else str(path.absolute())
    entries: list[ImportedCapture] = []

    def save() -> None:
        added = imports.add(database, entries, where) if entries else 0
        tally.added, tally.known = tally.added + added, tally.known + len(entries) - added
        entries.clear()

    try:
        for found in foreign.read_index(path) if is_index else foreign.read_archive(path):
            entry = found if isinstance(found, str) else _entry(found)
            if isinstance(entry, str):
                tally.skipped[entry] += 1
            else:
                entries.append(entry)
            if len(entries) >= _BATCH:
                save()
    finally:
        save()
    tally.files += 1


def _entry(found: foreign.ForeignCapture) -> ImportedCapture | str:
    href = urls.resolve(found.url.strip("<>"))
    if not href or not href.startswith(urls.HARVESTED_SCHEMES) or len(href) > urls.MAX_LENGTH:
        return "not an HTTP or FTP URL"
    url_hash, loose_hash = dedup_hashes(urls.split(href))
    return ImportedCapture(
        file=one_line(found.file, 255),
        url=href,
        digest=found.digest,
        stated_digest=found.stated_digest,
        media_type=found.media_type,
        fetched_at=found.fetched_at,
        record_id=found.record_id,
        record_offset=found.offset,
        url_hash=url_hash,
        loose_hash=loose_hash,
        chunked=found.chunked,
    )

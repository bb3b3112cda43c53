"""Keeping the files that are newer than the backup from which a database was restored."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from harvester.archive import open_files
from harvester.archive.storage import Storage, checksum
from harvester.archive.writer import OPEN_SUFFIX, open_path
from harvester.errors import StorageError
from harvester.postcrawl.verify import fixity
from harvester.system.disk import storage_errors, sync_file
from harvester_db.archive import adopted, verification
from harvester_db.archive.adopted import Adopted
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.model import FileState

_JOB_IN_NAME = re.compile(r"-\d{17}-(\d{1,9})-(?:\d{5}|metadata-)")


@dataclass
class Adoption:
    sealed: list[str] = field(default_factory=list)  # These open files were taken to the archive.
    adopted: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # Each file's name maps to the reason.


def unknown_names(database: Database, storage: Storage) -> list[str]:
    """List the archive's WARC and ARC files that the database lacks.

    What is older than the first job is no work of this database's, and may well share the archive.
    """
    began = verification.first_job_at(database) or 0.0
    listing = storage.listing()
    known = verification.known_names(database)  # This is read second, since a file's row is made before the file.
    newer = (name for name, written_at in listing.items() if written_at >= began)
    return sorted(name for name in newer if fixity.has_records(name) and name not in known)


def adopt(database: Database, storage: Storage, folder: Path) -> Adoption:
    """Store the open files in `folder` whole, and record every sound file that the database lacks.

    No recovery may be at work in the folder meanwhile.
    """
    adoption = Adoption()
    with storage_errors(folder):
        for path in sorted(folder.glob(f"*{OPEN_SUFFIX}")):
            name = path.name.removesuffix(OPEN_SUFFIX)
            if _store_whole(database, storage, folder, name):
                adoption.sealed.append(name)
    for name in unknown_names(database, storage):
        if not name.isprintable():
            adoption.refused[ascii(name)] = "its name is not printable"
            continue
        try:
            reading = fixity.read(storage, name)
        except StorageError as error:
            adoption.refused[name] = str(error)
            continue
        if reading.flaws:
            adoption.refused[name] = str(reading.flaws[0])
            continue
        if job := _JOB_IN_NAME.search(name):
            adopted.skip_job_numbers(database, int(job[1]))
        adopted.add(database, Adopted(name, reading.length, reading.sha256))
        adoption.adopted.append(name)
    return adoption


def _store_whole(database: Database, storage: Storage, folder: Path, name: str) -> bool:
    """Store all the whole records of an open file.

    Recovery would cut the file to the length in the backup, or leave it for good if the backup has no row for it.
    """
    from harvester.archive import strict_reader

    path, row = open_path(folder, name), files.named(database, [name]).get(name)
    if row and row.state != FileState.OPEN:
        return False
    with path.open("r+b") as file:
        if open_files.has_writer(file):
            return False
        length = strict_reader.length_of_whole_records(path)
        if length <= (row.length if row else 0):
            return False
        if (storage.size(name) or 0) >= length:  # The folder is from the backup too, and the file was sealed since.
            path.unlink()
            return False
        file.truncate(length)
        sync_file(file.fileno())
        storage.store(path, name, checksum(path))
    path.unlink(missing_ok=True)
    return True

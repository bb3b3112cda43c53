"""Telling an archive folder from the empty place where its disk should be mounted."""

from __future__ import annotations

from harvester.archive.storage import FolderStorage, Storage
from harvester.errors import StorageError
from harvester.system.disk import storage_errors
from harvester_db.core.database import Database
from harvester_db.crawl import files

MARK = ".harvester-mounted"  # This file keeps an archive from looking empty when its files were moved on.


def prepare(database: Database, storage: Storage) -> None:
    """Make the archive's folder for a fleet that has stored nothing yet."""
    if isinstance(storage, FolderStorage) and not storage.folder.exists() and not files.any_stored(database):
        check_parent(storage)
        with storage_errors(storage.folder):
            storage.folder.mkdir(exist_ok=True)


def check_parent(storage: FolderStorage) -> None:
    """Raise StorageError if a folder that is yet to be made would lie below what looks like an absent mount."""
    parent = storage.folder.parent
    if FolderStorage(parent).is_empty() and not parent.is_mount():
        raise StorageError(
            f"the archive {storage.folder} does not exist, and {parent} is missing or empty; "
            "mount its disk, or make the folder yourself"
        )


def check(database: Database, storage: Storage) -> None:
    """Raise StorageError if files have been stored, but the archive's folder is missing or empty."""
    if not isinstance(storage, FolderStorage):
        return
    mark = storage.folder / MARK
    if storage.size(MARK) is not None:
        return
    if not storage.is_empty():
        with storage_errors(storage.folder):
            mark.touch()
    elif files.any_stored(database):
        raise StorageError(
            f"the archive {storage.folder} is missing or empty, though files have been stored; "
            f"mount its disk, or if it is meant to be empty, make the file {mark}"
        )

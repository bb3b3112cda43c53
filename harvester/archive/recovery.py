"""Settling the files whose writers died. It trusts only the database, and can be cut short at any point."""

from __future__ import annotations

import fcntl
import hashlib
import logging
from pathlib import Path
from typing import IO

from harvester.archive.storage import ChecksumError, Storage, checksum
from harvester.archive.writer import OPEN_SUFFIX, open_path
from harvester.disk import storage_errors, sync_file, sync_folder
from harvester.errors import StorageError
from harvester.wording import counted
from harvester_db import files
from harvester_db.database import Database
from harvester_db.rows import File, FileState

log = logging.getLogger(__name__)

_PIECE = 1024 * 1024


def recover(database: Database, storage: Storage, folder: Path, disk: str) -> None:
    """Store or give up every orphan in `folder`, and delete what the database disowns. One caller at a time."""
    errors = []
    for file in files.orphans(database, disk):
        try:
            with storage_errors(folder):
                _settle(database, storage, folder, file)
        except StorageError as error:  # one bad file must not hold up the rest
            errors.append(error)
    with storage_errors(folder):
        left = [path.name.removesuffix(OPEN_SUFFIX) for path in folder.glob(f"*{OPEN_SUFFIX}")]
        # A file with no row is some other database's, and stays.
        for file in files.named(database, left).values():
            if file.state in (FileState.STORED, FileState.LOST):
                open_path(folder, file.name).unlink(missing_ok=True)
    for file in files.strays(database, disk):
        storage.remove(file.name)
        files.mark_removed(database, file)
    if errors:
        raise errors[0]


def write_off(database: Database, storage: Storage, grace: float) -> None:
    """Settle the files of disks that have gone."""
    for file in files.unclaimed(database, grace):
        if _was_stored(storage, file):
            files.mark_stored(database, file)
        else:
            _give_up(database, file, "is on a disk that no worker has")


def store(database: Database, storage: Storage, folder: Path, file: File) -> None:
    """Take a sealed file to its final place."""
    path = open_path(folder, file.name)
    try:
        storage.store(path, file.name, file.sha256 or "")
    except ChecksumError:
        if checksum(path) == file.sha256:
            raise
        _give_up(database, file, "was damaged on its disk")
        return
    except StorageError:
        # Its writer and a recovery may both be at it.
        if path.exists() or not _was_stored(storage, file):
            raise
    if not files.mark_stored(database, file):
        storage.remove(file.name)
    with storage_errors(folder):
        path.unlink(missing_ok=True)


def _settle(database: Database, storage: Storage, folder: Path, file: File) -> None:
    try:
        is_whole = 0 < file.length <= open_path(folder, file.name).stat().st_size
    except FileNotFoundError:
        is_whole = False
    if not is_whole:
        if _was_stored(storage, file):
            files.mark_stored(database, file)
        else:
            _give_up(database, file, "is missing or cut short")
    elif file.state == FileState.SEALED:
        store(database, storage, folder, file)
    else:
        sha256 = _cut(open_path(folder, file.name), file.length)
        if files.seal_recovered(database, file, sha256):
            store(database, storage, folder, file._replace(state=FileState.SEALED, sha256=sha256))


def _was_stored(storage: Storage, file: File) -> bool:
    return file.sha256 is not None and storage.holds(file.name, file.sha256)


def _give_up(database: Database, file: File, why: str) -> None:
    if again := files.give_up(database, file):
        log.warning("%s %s; %s will be fetched again", file.name, why, counted(again, "URL"))


def _cut(path: Path, length: int) -> str:
    """Leave only the committed bytes at `path`, and return their checksum."""
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return _replace_with_copy(path, file, length)
        file.truncate(length)  # needs no room, so it works on a full disk
        sync_file(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace_with_copy(path: Path, file: IO[bytes], length: int) -> str:
    """The writer is frozen, not dead. When it wakes it appends to a file that no longer has a name."""
    sha256, part = hashlib.sha256(), path.with_name(f".{path.name}.copy")
    try:
        with part.open("wb") as copy:
            while piece := file.read(min(_PIECE, length - copy.tell())):
                sha256.update(piece)
                copy.write(piece)
            copy.flush()
            sync_file(copy.fileno())
        part.rename(path)
    finally:
        part.unlink(missing_ok=True)
    sync_folder(path.parent)
    return sha256.hexdigest()

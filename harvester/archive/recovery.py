"""Settling the files whose writers died. It deletes no committed capture, and can be cut short at any point."""

from __future__ import annotations

import contextlib
import fcntl
import logging
from collections.abc import Iterator
from pathlib import Path

from harvester.archive import late_files, open_files
from harvester.archive.storage import ChecksumError, Storage, checksum, checksum_of
from harvester.archive.writer import OPEN_SUFFIX, open_path
from harvester.errors import StorageError
from harvester.formatting import counted
from harvester.system.disk import storage_errors
from harvester_db.archive import lost_files
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.model import File, FileState

log = logging.getLogger(__name__)

LOCK = "recovery.lock"  # Several workers may share the work folder that holds this lock.


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep workers from recovering the files in a work folder meanwhile, if there is such a folder."""
    with contextlib.ExitStack() as stack:
        with storage_errors(folder):
            if folder.is_dir():
                fcntl.flock(stack.enter_context((folder / LOCK).open("ab")), fcntl.LOCK_EX)
        yield


def recover(database: Database, storage: Storage, folder: Path, disk: str, only_orphans: bool = False) -> None:
    """Store or give up every orphan in `folder`, and settle the lost files that turn up. The caller holds `LOCK`.

    The search for lost files looks up every file in the folder, so a frequent caller mostly asks for `only_orphans`.
    """
    errors = []  # One bad file must not hold up the rest.
    for file in files.orphans(database, disk):
        try:
            with storage_errors(folder):
                _settle(database, storage, folder, file)
        except StorageError as error:
            errors.append(error)
    if not only_orphans:
        errors += _settle_leftovers(database, storage, folder, disk)
    if errors:
        raise errors[0]


def _settle_leftovers(database: Database, storage: Storage, folder: Path, disk: str) -> list[StorageError]:
    errors = []
    with storage_errors(folder):
        left = [path.name.removesuffix(OPEN_SUFFIX) for path in folder.glob(f"*{OPEN_SUFFIX}")]
        # A file with no row is some other database's, or is newer than this one's backup. It stays.
        for file in files.named(database, left).values():
            if file.state == FileState.STORED:
                open_path(folder, file.name).unlink(missing_ok=True)
    for file in lost_files.turned_up(database, disk, left):
        try:
            with storage_errors(folder):
                late_files.settle(database, storage, folder, file)
        except StorageError as error:
            errors.append(error)
    return errors


def write_off(database: Database, storage: Storage, grace: float) -> None:
    """Settle the files of disks that have gone."""
    for file in files.unclaimed(database, grace):
        if not _find_in_archive(database, storage, file):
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
        # The writer and a recovery may both be storing the file.
        if path.exists() or not late_files.is_in_archive(storage, file):
            raise
    # A file that was given up in the meantime is left for `recover`, which takes it back.
    if files.mark_stored(database, file):
        with storage_errors(folder):
            path.unlink(missing_ok=True)


def _settle(database: Database, storage: Storage, folder: Path, file: File) -> None:
    path = open_path(folder, file.name)
    length = open_files.length_to_keep(path, file.length)
    is_whole = 0 < length <= open_files.size_of(path)
    if is_whole and file.state == FileState.SEALED:
        store(database, storage, folder, file)
    elif _find_in_archive(database, storage, file):
        return
    elif not is_whole:
        _give_up(database, file, "is missing or cut short")
    else:
        sha256 = open_files.cut(path, length)
        if files.seal_recovered(database, file, length, sha256):
            _tell_of_later_records(file, length)
            store(database, storage, folder, file._replace(state=FileState.SEALED, length=length, sha256=sha256))


def _find_in_archive(database: Database, storage: Storage, file: File) -> bool:
    """Mark the file as stored if the archive has it already.

    The archive can have a file whose row is still open only if the database was restored from an older backup.
    """
    if file.state == FileState.OPEN:
        size = storage.size(file.name)
        if not size or size < file.length:
            return False
        with storage.open(file.name, 0) as stream:
            sha256 = checksum_of(stream)
        if files.seal_recovered(database, file, size, sha256):
            _tell_of_later_records(file, size)
    elif not late_files.is_in_archive(storage, file):
        return False
    files.mark_stored(database, file)
    return True


def _tell_of_later_records(file: File, length: int) -> None:
    if length > file.length:
        log.warning("%s is newer than the database, which must have been restored; all of it is kept", file.name)


def _give_up(database: Database, file: File, why: str) -> None:
    if again := files.give_up(database, file):
        log.warning("%s %s; %s will be fetched again", file.name, why, counted(again, "URL"))

"""What becomes of a file that turns up after it was given up as lost."""

from __future__ import annotations

import logging
from pathlib import Path

from harvester.archive import open_files
from harvester.archive.storage import Storage, checksum
from harvester.archive.writer import open_path
from harvester.formatting import counted
from harvester_db.archive import lost_files
from harvester_db.archive.lost_files import CannotTakeBack
from harvester_db.core.database import Database
from harvester_db.model import File

log = logging.getLogger(__name__)

_DAMAGED = "it is damaged"


def aside_name(name: str) -> str:
    """Return a name that tools which read the archive's WARC files will pass over."""
    return f"{name}.aside"


def is_in_archive(storage: Storage, file: File) -> bool:
    return file.sha256 is not None and storage.holds(file.name, file.sha256)


def settle(database: Database, storage: Storage, folder: Path, file: File) -> None:
    """Take the file back if that restores any capture, and otherwise keep it aside.

    It is deleted only if it holds no committed capture. It may be in `folder`, in the archive, or in both.
    """
    path = open_path(folder, file.name)
    length = open_files.length_to_keep(path, file.length)
    size = max(open_files.size_of(path), storage.size(file.name) or 0)
    if lost_files.holds_captures(database, file, min(size, length)):
        try:
            if not is_in_archive(storage, file):
                _bring_to_archive(database, storage, path, file, length)
            _take_back(database, file)
        except CannotTakeBack as refusal:
            _keep_aside(database, storage, path, file, str(refusal))
    elif file.sha256:
        storage.remove(file.name)
    path.unlink(missing_ok=True)
    lost_files.forget_checksum(database, file)


def _bring_to_archive(database: Database, storage: Storage, path: Path, file: File, length: int) -> None:
    if not path.exists():  # The archive's copy is the only one, and it does not match its checksum.
        raise CannotTakeBack(_DAMAGED)
    if open_files.size_of(path) < length:
        raise CannotTakeBack("it is cut short")
    sha256 = open_files.cut(path, length)
    if file.sha256 not in (None, sha256):
        raise CannotTakeBack(_DAMAGED)
    lost_files.check(database, file)
    lost_files.note_checksum(database, file, length, sha256)
    storage.store(path, file.name, sha256)


def _take_back(database: Database, file: File) -> None:
    taken = lost_files.take_back(database, file)
    outcome = f"{file.name} has turned up, and is taken back with {counted(taken.captures, 'capture')}"
    if taken.fetched_again:
        outcome += f"; for {counted(taken.fetched_again, 'other URL')} the later capture stands"
    log.warning("%s", outcome, extra={"job": file.job_id})


def _keep_aside(database: Database, storage: Storage, path: Path, file: File, reason: str) -> None:
    lost_files.set_aside(database, file, reason)
    aside = aside_name(file.name)
    if is_in_archive(storage, file) or not path.exists():
        storage.rename(file.name, aside)
    else:
        storage.store(path, aside, checksum(path))
        storage.remove(file.name)
    log.warning("%s is kept aside as %s: %s", file.name, storage.locate(aside), reason, extra={"job": file.job_id})

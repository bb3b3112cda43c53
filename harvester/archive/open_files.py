"""Cutting an open file whose writer has gone down to what must be kept of it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import IO

from harvester.archive.storage import checksum_of
from harvester.archive.writer import noted_length
from harvester.system.disk import open_synced, sync_file, sync_folder, try_lock

_PIECE = 1024 * 1024


def size_of(path: Path) -> int:
    """Return the file's size, or 0 if it is missing."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def length_to_keep(path: Path, committed: int) -> int:
    """Return the length that the database has, unless the writer saw more committed than that.

    It did if the database has been restored from an older backup. All the whole records are then kept.
    """
    noted = noted_length(path)
    if noted <= committed:
        return committed
    from harvester.archive import strict_reader  # Importing warcio would slow the start of every crawl.

    return max(noted, strict_reader.length_of_whole_records(path))


def has_writer(file: IO[bytes]) -> bool:
    """Tell whether a live writer holds the file's lock. If none does, the caller holds it until it closes the file."""
    return not try_lock(file)


def cut(path: Path, length: int) -> str:
    """Leave only the first `length` bytes at `path`, and return their checksum."""
    with path.open("r+b") as file:
        if has_writer(file):
            return _replace_with_copy(path, file, length)
        file.truncate(length)  # Truncating needs no room, so it works on a full disk.
        sync_file(file.fileno())
        return checksum_of(file)


def _replace_with_copy(path: Path, file: IO[bytes], length: int) -> str:
    """Cut a copy, because the writer is frozen and not dead. When it wakes, it appends to a file with no name."""
    sha256, part = hashlib.sha256(), path.with_name(f".{path.name}.copy")
    try:
        with open_synced(part, "wb") as copy:
            while piece := file.read(min(_PIECE, length - copy.tell())):
                sha256.update(piece)
                copy.write(piece)
        part.rename(path)
    finally:
        part.unlink(missing_ok=True)
    sync_folder(path.parent)
    return sha256.hexdigest()

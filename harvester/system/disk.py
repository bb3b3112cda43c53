"""Disk faults, put in words that tell an operator what to do."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from harvester.errors import StorageError
from harvester.formatting import readable_size

_NO_FULL_SYNC = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)  # Network file systems answer so.


@contextlib.contextmanager
def storage_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageError(f"the disk that holds {place} is full") from error
        raise StorageError(f"cannot write to {place}: {error.strerror or error}") from error


def check_free_space(folder: Path, min_free: int) -> None:
    with storage_errors(folder):
        free = shutil.disk_usage(folder).free
    if free < min_free:
        raise StorageError(
            f"the disk that holds {folder} is nearly full: "
            f"{readable_size(free)} free, and min_free_disk is {readable_size(min_free)}"
        )


def try_lock(file: IO[bytes]) -> bool:
    """Take an exclusive lock on a file without waiting, and tell whether that succeeded."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def sync_file(descriptor: int) -> None:
    """Make what was written outlive a power cut. On macOS, fsync alone leaves it in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
        except OSError as error:
            if error.errno not in _NO_FULL_SYNC:
                raise
        else:
            return
    os.fsync(descriptor)


@contextlib.contextmanager
def open_synced(path: Path, mode: str, encoding: str | None = None) -> Iterator[IO[Any]]:
    """Open a file for writing, and sync it if the block ends without an error."""
    with path.open(mode, encoding=encoding) as file:
        yield file
        file.flush()
        sync_file(file.fileno())


@contextlib.contextmanager
def staging_path(folder: Path, name: str) -> Iterator[Path]:
    """Give a hidden path at which to build the file `name`. Remove it afterwards, and any that a crash left before."""
    for leftover in folder.glob(f".{name}.*"):
        leftover.unlink(missing_ok=True)
    path = folder / f".{name}.{os.urandom(4).hex()}"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make a new or renamed file's name as durable as its bytes."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)

"""Disk faults, put in words that tell an operator what to do."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harvester.errors import StorageError
from harvester.formatting import readable_size

_NO_FULL_SYNC = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)  # as network file systems answer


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


def sync_folder(folder: Path) -> None:
    """Make a new or renamed file's name as durable as its bytes."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)

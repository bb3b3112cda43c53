"""Appending records to an open file."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
from pathlib import Path

from isal import isal_zlib

from harvester.archive.records import Record
from harvester.system.disk import storage_errors, sync_file, sync_folder

OPEN_SUFFIX = ".open"

_SMALL = 8192
_GZIP = 31
_BUFFER = 1024 * 1024
_COMMITTED_XATTR = "user.harvester.committed"


def open_path(folder: Path, name: str) -> Path:
    return folder / f"{name}{OPEN_SUFFIX}"


def noted_length(path: Path) -> int:
    """Return the length that the file's writer last knew to be committed, or 0 if it left no note."""
    try:
        return int(os.getxattr(path, _COMMITTED_XATTR)) if hasattr(os, "getxattr") else 0
    except (OSError, ValueError):
        return 0


class Writer:
    """Appends records to a new open file. After any error its tail is unknown: close it, and leave it to recovery."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = open_path(folder, name)
        self.length = 0
        self.sha256 = hashlib.sha256()
        self._compress = name.endswith(".gz")
        self._unwritten = bytearray()
        self._name_is_durable = False
        with storage_errors(folder):
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            # Recovery reads this lock as "the writer is alive".
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def append(self, record: Record) -> None:
        # On long text, ISA-L's best level gives 5% more bytes than zlib-ng's third does, in half the time.
        level = 1 if record.is_packed or record.size < _SMALL else 3
        if record.size < _BUFFER:
            whole = b"".join((record.head, *record.block, record.end))
            self._add(isal_zlib.compress(whole, level, _GZIP) if self._compress else whole)
            return
        packer = isal_zlib.compressobj(level, wbits=_GZIP) if self._compress else None
        for pieces in ((record.head,), record.block, (record.end,)):
            for piece in pieces:
                self._add(packer.compress(piece) if packer else piece)
        if packer:
            self._add(packer.flush())

    def sync(self) -> None:
        """Make all `length` bytes outlive a power cut."""
        self._flush()
        with storage_errors(self.path.parent):
            sync_file(self._descriptor)
            if not self._name_is_durable:
                sync_folder(self.path.parent)
                self._name_is_durable = True

    def note_committed(self, length: int) -> None:
        """Leave a note on the file, by which recovery can tell that a database is older than the file is.

        Some systems have no extended attributes. There a restore depends on `harvester db adopt` alone.
        """
        if hasattr(os, "setxattr"):
            with contextlib.suppress(OSError):
                os.setxattr(self._descriptor, _COMMITTED_XATTR, b"%d" % length)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            with storage_errors(self.path.parent):
                os.close(descriptor)

    def _add(self, data: bytes) -> None:
        self._unwritten += data
        self.length += len(data)
        if len(self._unwritten) >= _BUFFER:
            self._flush()

    def _flush(self) -> None:
        self.sha256.update(self._unwritten)
        with storage_errors(self.path.parent):
            while self._unwritten:
                del self._unwritten[: os.write(self._descriptor, self._unwritten)]

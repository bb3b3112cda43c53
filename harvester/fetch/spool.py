"""Where a response waits between the socket and the WARC."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from harvester.system.disk import check_free_space, storage_errors

IN_MEMORY = 256 * 1024
_PIECE = 256 * 1024
_CHECK_DISK_EVERY = 64 * 1024 * 1024


class Spool:
    """Bytes that stay in memory while they are few, and then move to a file with no name.

    The file is on the archive's disk because the system's temporary folder is often memory too.
    """

    def __init__(self, folder: Path, min_free: int = 0) -> None:
        self.size = 0
        self._folder, self._min_free = folder, min_free
        self._pieces: list[bytes] = []
        self._file: IO[bytes] | None = None

    def another(self) -> Spool:
        """Return an empty spool with the same folder and limit."""
        return Spool(self._folder, self._min_free)

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._pieces.append(data)
        if self.size <= IN_MEMORY:
            return
        with storage_errors(self._folder):
            if self._file is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 - lives as long as the spool
            self._file.writelines(self._pieces)
            self._file.flush()
        self._pieces.clear()
        if self.size % _CHECK_DISK_EVERY < len(data):
            check_free_space(self._folder, self._min_free)

    def read(self, start: int = 0) -> Iterator[bytes]:
        if self._file is None:
            if len(self._pieces) != 1:
                self._pieces = [b"".join(self._pieces)]
            yield self._pieces[0][start:]
            return
        for offset in range(start, self.size, _PIECE):
            with storage_errors(self._folder):
                piece = os.pread(self._file.fileno(), _PIECE, offset)
            yield piece

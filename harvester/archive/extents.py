"""Imported files that are left where they were found. In the place of each, the archive has a link that names it."""

from __future__ import annotations

import contextlib
import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from harvester.errors import Problem, StorageError

LINK = ".link"

_LINKABLE = (".warc", ".warc.gz", ".arc", ".arc.gz")
_MAX_LINK = 65_536


class Extent(NamedTuple):
    """Some bytes of a file: all of it, or a member of a WACZ."""

    path: str
    start: int
    length: int

    def open(self, offset: int = 0) -> IO[bytes]:
        with _errors(self.path):
            window = _Window(io.FileIO(self.path), self)
        window.seek(offset)
        return io.BufferedReader(window)

    def size(self) -> int | None:
        """Return how many of the bytes are there, or None if the file is not."""
        with _errors(self.path):
            try:
                return min(max(Path(self.path).stat().st_size - self.start, 0), self.length)
            except (FileNotFoundError, NotADirectoryError):
                return None

    def as_link(self) -> bytes:
        return f"{json.dumps(self._asdict())}\n".encode()


def link_name(name: str) -> str | None:
    """Return None for a file of a kind that is never left outside the archive."""
    return name + LINK if name.endswith(_LINKABLE) else None


def read_link(stream: IO[bytes], name: str) -> Extent:
    try:
        extent = Extent(**json.loads(stream.read(_MAX_LINK)))
        if [*map(type, extent)] == [str, int, int] and min(extent.start, extent.length) >= 0:
            return extent
    except (ValueError, TypeError, RecursionError):
        pass
    raise StorageError(f"{name} does not say where its file is", Problem.FILE_MOVED)


@contextlib.contextmanager
def _errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = Problem.FILE_MOVED if isinstance(error, FileNotFoundError) else None
        raise StorageError(f"cannot read {path}: {error.strerror}", cause) from error


class _Window(io.RawIOBase):
    """An extent, read as if it were a file of its own."""

    def __init__(self, file: io.FileIO, extent: Extent) -> None:
        self._file, self._extent, self._position = file, extent, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._extent.length}[whence]
        self._position = max(base + offset, 0)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        wanted = max(min(len(buffer), self._extent.length - self._position), 0)
        with _errors(self._extent.path):
            data = os.pread(self._file.fileno(), wanted, self._extent.start + self._position) if wanted else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()

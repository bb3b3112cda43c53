"""The files that go into a package."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from harvester.errors import Problem, StorageError

PIECE = 1024 * 1024


class Part(NamedTuple):
    """One file of a package, from the archive or made for it."""

    name: str
    open: Callable[[], IO[bytes]]
    size: int
    sha256: str | None = None  # The file was sealed with this checksum.
    withheld: frozenset[int] = frozenset()  # No index may offer the records at these offsets.

    @classmethod
    def at(cls, path: Path) -> Part:
        return cls(path.name, lambda: path.open("rb"), path.stat().st_size)

    def pieces(self) -> Iterator[bytes]:
        """Yield the file's bytes, and then raise StorageError if they are not those that were sealed."""
        digest = hashlib.sha256()
        with self.open() as stream:
            while piece := stream.read(PIECE):
                digest.update(piece)
                yield piece
        self.check(digest.hexdigest())

    def check(self, sha256: str) -> None:
        if self.sha256 not in (None, sha256):
            raise StorageError(f"{self.name} has changed since it was sealed", Problem.ARCHIVE_DAMAGED)

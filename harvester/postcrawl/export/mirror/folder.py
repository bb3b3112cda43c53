"""Writing inside one folder, and never outside it."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from harvester.errors import StorageError
from harvester.postcrawl.export.mirror.paths import Parts

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def write(root: Path, parts: Parts, pieces: Iterable[bytes], verify: bool, scratch: Path) -> str:
    """Put a whole file in place, or none, and return its SHA-256. No symbolic link is followed. Raises OSError.

    The file is made in `scratch`, which must be on the same disk.
    """
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, inside := os.open(root, os.O_RDONLY))
        for name in parts[:-1]:
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=inside)
            stack.callback(os.close, inside := os.open(name, _FOLDER, dir_fd=inside))
        part, checksum = scratch / "part", hashlib.sha256()
        with part.open("w+b") as file:
            for piece in pieces:
                checksum.update(piece)
                file.write(piece)
            file.seek(0)
            if verify and hashlib.file_digest(file, "sha256").digest() != checksum.digest():
                raise StorageError(f"{root.joinpath(*parts)} does not match its checksum after being written")
        os.rename(part, parts[-1], dst_dir_fd=inside)
    return checksum.hexdigest()

"""Where sealed files go."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import io
import os
import shutil
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import IO, Any, Protocol, cast

from harvester.archive import extents
from harvester.errors import StorageError
from harvester.system.disk import open_synced, staging_path, storage_errors, sync_folder


class ChecksumError(StorageError):
    pass


class Damaged(Exception):
    """Nothing can be read from this record on."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"the record at offset {offset} is damaged: {cause}")
        self.offset, self.cause = offset, cause


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum_of(file)


def checksum_of(stream: IO[bytes]) -> str:
    return hashlib.file_digest(cast(io.BufferedReader, stream), "sha256").hexdigest()


def copy_file(source: Path, target: Path) -> str:
    """Make a synced copy, and return the checksum that it has when it is read back."""
    with source.open("rb") as original, open_synced(target, "xb") as copy:
        shutil.copyfileobj(original, copy)
    return checksum(target)


class Storage(Hashable, Protocol):
    """The final place of sealed files. Every method raises StorageError when that place cannot be used.

    `size` and `open` follow the link of a file that an import left outside.
    """

    def locate(self, name: str) -> str:
        """Return the path or URL of a stored file."""

    def store(self, path: Path, name: str, sha256: str) -> None:
        """Put a whole copy of `path` under `name`, or nothing. `path` may be gone afterwards."""

    def holds(self, name: str, sha256: str) -> bool: ...

    def size(self, name: str) -> int | None:
        """Return None if there is no such file."""

    def open(self, name: str, offset: int) -> IO[bytes]:
        """Open a file at `offset`. A read that fails raises StorageError, and never looks like the end of the file."""

    def rename(self, name: str, new_name: str) -> None: ...

    def remove(self, name: str) -> None: ...

    def listing(self) -> dict[str, float]:
        """Return when each file was last written, by name."""


def linked(storage: Storage, name: str) -> extents.Extent | None:
    """Return where a file is, if the archive has a link in its place."""
    if not (link := extents.link_name(name)) or storage.size(link) is None:
        return None
    with storage.open(link, 0) as stream:
        return extents.read_link(stream, link)


@contextlib.contextmanager
def _read_errors(path: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror}") from error


class _StoredFile(io.FileIO):
    """A file whose read errors are StorageErrors, so that no reader mistakes a failing disk for a bad record."""

    def readinto(self, buffer: Any, /) -> int | None:
        with _read_errors(self.name):
            return super().readinto(buffer)

    def readall(self) -> bytes:
        with _read_errors(self.name):
            return super().readall()


class FolderStorage:
    """Keeps sealed files in one folder, which may be on another disk than the open files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def locate(self, name: str) -> str:
        return str(self.folder / name)

    def store(self, path: Path, name: str, sha256: str) -> None:
        with storage_errors(self.folder):
            try:
                path.rename(self.folder / name)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                self._copy(path, name, sha256)
            sync_folder(self.folder)

    def holds(self, name: str, sha256: str) -> bool:
        with storage_errors(self.folder):
            try:
                found = checksum(self.folder / name) == sha256
            except FileNotFoundError:
                return False
            sync_folder(self.folder)  # Whoever put the file there may have died before this step.
        return found

    def size(self, name: str) -> int | None:
        with _read_errors(self.folder / name):
            try:
                return (self.folder / name).stat().st_size
            except (FileNotFoundError, NotADirectoryError):
                pass
        return extent.size() if (extent := linked(self, name)) else None

    def is_empty(self) -> bool:
        """Whether the folder is missing or has only hidden files in it, as when its disk is not mounted."""
        with _read_errors(self.folder):
            try:
                with os.scandir(self.folder) as entries:
                    return all(entry.name.startswith(".") for entry in entries)
            except (FileNotFoundError, NotADirectoryError):
                return True

    def open(self, name: str, offset: int) -> IO[bytes]:
        with _read_errors(self.folder / name):
            try:
                file = _StoredFile(self.folder / name)
            except FileNotFoundError:
                if extent := linked(self, name):
                    return extent.open(offset)
                raise
        file.seek(offset)
        return io.BufferedReader(file)

    def rename(self, name: str, new_name: str) -> None:
        with storage_errors(self.folder):
            (self.folder / name).rename(self.folder / new_name)
            sync_folder(self.folder)

    def remove(self, name: str) -> None:
        with storage_errors(self.folder):
            (self.folder / name).unlink(missing_ok=True)

    def listing(self) -> dict[str, float]:
        found = {}
        with storage_errors(self.folder), os.scandir(self.folder) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    found[entry.name] = entry.stat().st_mtime
        return found

    def _copy(self, path: Path, name: str, sha256: str) -> None:
        with staging_path(self.folder, name) as part:
            if copy_file(path, part) != sha256:
                raise ChecksumError(f"the copy of {name} in {self.folder} does not match its checksum")
            part.rename(self.folder / name)

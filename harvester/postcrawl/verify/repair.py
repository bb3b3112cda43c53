"""Putting a missing or damaged file back from a second copy of the archive."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import defaultdict
from pathlib import Path

from harvester.archive.storage import FolderStorage, Storage, checksum, copy_file
from harvester.errors import invalid_argument
from harvester.reports.job import pruning
from harvester.system.disk import staging_path, storage_errors


class SecondCopy:
    """A folder of copies. They are known by their checksums, so neither their names nor their subfolders matter."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        try:
            os.scandir(folder).close()
        except OSError as error:
            raise invalid_argument("repair_from", f"{folder}: {error.strerror}") from None
        self.folder, self._scratch = folder, scratch

    def restore(self, storage: Storage, name: str, length: int, sha256: str) -> bool:
        """Store a copy that has this checksum under `name`, if there is one. The copy itself stays."""
        namesakes_first = sorted(self._by_size.get(length, ()), key=lambda path: path.name != name)
        source = next((path for path in namesakes_first if _checksum_if_readable(path) == sha256), None)
        return source is not None and self._store(storage, source, name, sha256)

    def restore_rows(self, storage: Storage, name: str) -> bool:
        """Restore a file of a pruned job's rows, which is known only by its name."""
        for path in self._by_name.get(name, ()):
            if pruning.is_sound(FolderStorage(path.parent), name) and (sha256 := _checksum_if_readable(path)):
                return self._store(storage, path, name, sha256)
        return False

    def _store(self, storage: Storage, source: Path, name: str, sha256: str) -> bool:
        with storage_errors(self._scratch):
            self._scratch.mkdir(parents=True, exist_ok=True)
            with staging_path(self._scratch, f"{name}.repair") as part:
                if copy_file(source, part) != sha256:
                    return False
                storage.store(part, name, sha256)
        return True

    @functools.cached_property
    def _by_size(self) -> dict[int, list[Path]]:
        found = defaultdict[int, list[Path]](list)
        for folder, _, names in os.walk(self.folder):
            for path in (Path(folder, name) for name in names):
                with contextlib.suppress(OSError):
                    if path.is_file():
                        found[path.stat().st_size].append(path)
        return found

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict[str, list[Path]](list)
        for paths in self._by_size.values():
            for path in paths:
                found[path.name].append(path)
        return found


def _checksum_if_readable(path: Path) -> str | None:
    try:
        return checksum(path)
    except OSError:
        return None

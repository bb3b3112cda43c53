"""A worker's folder has a name of its own, so that whichever worker has the folder next can recover its files."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path

from harvester.system.disk import storage_errors, sync_file, sync_folder


def disk_name(folder: Path) -> str:
    """Return the folder's name in the database, making both if need be. A folder that was wiped gets a new name."""
    with storage_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "disk-name"
        if path.exists() and (name := path.read_text("ascii", "ignore").strip()):
            return name
        with path.open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            if not (name := file.read().strip()):
                file.write(name := os.urandom(8).hex())
                file.flush()
                sync_file(file.fileno())
                sync_folder(folder)
            return name

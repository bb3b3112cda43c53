"""Working folders that do not outlast a killed process for long: the next one to be made beside them clears them."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_ENDING = ".partial"
_LOCK = "harvester.lock"


@contextlib.contextmanager
def folder(name: str, parent: Path | None = None) -> Iterator[Path]:
    """Make a working folder in `parent`, or among temporary files. It is not hidden, since it can be very large."""
    parent = parent or Path(tempfile.gettempdir())
    for other in parent.glob(f"*{_ENDING}"):
        _remove_if_abandoned(other)
    stem = name.lstrip(".").encode(errors="replace")[:200].decode(errors="ignore")
    path = Path(tempfile.mkdtemp(_ENDING, f"{stem}.", parent))
    try:
        with (path / f"{_LOCK}.new").open("wb") as lock:
            # The lock gets its name only once it is held. Where there are no locks, the folder is thus never cleared.
            with contextlib.suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                (path / f"{_LOCK}.new").rename(path / _LOCK)
            try:
                yield path
            finally:
                _empty(path)
    finally:
        shutil.rmtree(path, ignore_errors=True)


def is_scratch(path: Path) -> bool:
    return path.name.endswith(_ENDING) and (path / _LOCK).exists()


def _remove_if_abandoned(path: Path) -> None:
    """A folder is left alone if it is not ours, is another user's, or has a live owner."""
    with contextlib.suppress(OSError):
        if path.is_symlink() or path.stat().st_uid != os.getuid():
            return
        with (path / _LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _empty(path)
        shutil.rmtree(path, ignore_errors=True)


def _empty(path: Path) -> None:
    """The lock goes last, so that a folder whose removal is cut short is still known as ours."""
    with contextlib.suppress(OSError):
        for entry in path.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name != _LOCK:
                entry.unlink()

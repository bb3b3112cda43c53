"""What an export must remember of the captures that it has passed. There may be too many to keep in memory."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from harvester.errors import StorageError


@contextlib.contextmanager
def scratch_database(folder: Path, tables: str) -> Iterator[sqlite3.Connection]:
    """Give a SQLite database in the export's working folder. Nothing in it needs to outlast a crash."""
    try:
        with contextlib.closing(sqlite3.connect(folder / "scratch.db", isolation_level=None)) as connection:
            connection.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {tables}; BEGIN")
            yield connection
    except sqlite3.OperationalError as error:
        raise StorageError(f"cannot write in {folder}: {error}") from error

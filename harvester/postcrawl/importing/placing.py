"""Giving an imported file its name in the archive, and putting it there."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

from harvester.archive import extents
from harvester.archive.extents import Extent
from harvester.archive.storage import Storage
from harvester.postcrawl.importing import sources
from harvester.postcrawl.importing.staging import StagedFile
from harvester_db.core.database import Database
from harvester_db.crawl import files

_ENDING = re.compile(r"(?:\.w?arc)?(?:\.gz)?(?:\.open|\.invalid)?$", re.IGNORECASE)
_MAX_STEM = 120
_DIGITS = 12


def plain_name(name: str, is_arc: bool, is_compressed: bool) -> str:
    """Return a name that is safe in any path, URL or index, and whose ending tells the truth."""
    stem = unicodedata.normalize("NFKD", _ENDING.sub("", name, count=1))
    stem = re.sub(r"[^A-Za-z0-9._-]+", "_", "".join(c for c in stem if not unicodedata.combining(c)))
    # Other code knows a WARC by these letters, wherever they stand.
    stem = re.sub(r"\.(?=warc|\.)", "_", stem)[-_MAX_STEM:].strip("._-") or "file"
    return f"{stem}.{'arc' if is_arc else 'warc'}{'.gz' if is_compressed else ''}"


def name_for(database: Database, storage: Storage, staged: StagedFile) -> tuple[str, bool]:
    """Return the file's name, and whether the archive has it under that name, though the database does not know it.

    Any other name begins with the file's checksum. So no two files contend for one, and an import that is run again
    overwrites what it stored before it died.
    """
    name = plain_name(staged.source.name, staged.is_arc, staged.is_compressed)
    stem = name.removesuffix(".gz")  # A WARC and its compressed namesake would share an index.
    is_free = not files.named(database, [stem, f"{stem}.gz"])
    if is_free and not staged.source.is_linked and storage.holds(name, staged.sha256):
        return name, True
    name = name.removeprefix(f"{staged.sha256[:_DIGITS]}-")
    short = f"{staged.sha256[:_DIGITS]}-{name}"
    other = files.named(database, [short]).get(short)
    return f"{staged.sha256}-{name}" if other and other.sha256 != staged.sha256 else short, False


def link(storage: Storage, name: str, extent: Extent, scratch: Path) -> None:
    path = scratch / "link"
    storage.store(path, name + extents.LINK, sources.copy([extent.as_link()], path))

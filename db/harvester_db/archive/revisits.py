"""What an index needs to know of the original of a revisit."""

from __future__ import annotations

from typing import NamedTuple

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.core.tables import captures, files
from harvester_db.model import FileState


class Located(NamedTuple):
    media_type: str
    status: int
    file: str
    offset: int
    length: int


def original_of(database: Database, url_hash: int, url: str, digest: str) -> Located | None:
    """Find the first whole capture of this URL and payload in a stored file. Pruning keeps such rows."""
    c = captures.c
    query = sa.select(c.media_type, c.status, files.c.name, c.record_offset, c.record_length)
    query = query.join_from(captures, files, files.c.id == c.file_id).where(files.c.state == FileState.STORED)
    query = query.where(c.url_hash == url_hash, c.digest == digest, c.url == url).order_by(c.id).limit(1)
    return database.first(Located, query)

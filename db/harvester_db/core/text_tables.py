"""The table of extracted text. `tables` has the conventions."""

from __future__ import annotations

from sqlalchemy import Column, LargeBinary, Table

from harvester_db.core.tables import metadata

texts = Table(  # All of this can be made again from the archive.
    "texts",
    metadata,
    Column("key", LargeBinary, primary_key=True),  # This is a hash of a payload's digest, or of a record's place.
    Column("document", LargeBinary, nullable=False),  # This is compressed, and empty if the payload is no document.
)


def key_prefix(test_run_id: int | None) -> bytes:
    """Return how keys begin. A test run shares no documents, so that discarding it can take all of its own."""
    return b"\0" if test_run_id is None else b"\1" + test_run_id.to_bytes(8)

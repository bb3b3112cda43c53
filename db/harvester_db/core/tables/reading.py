"""The archive's index, its text, and who may see what. These rows outlast the jobs that made them."""

from __future__ import annotations

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, SmallInteger, Table, Text

from harvester_db.core.tables.columns import Id, metadata

entries = Table(
    "entries",
    metadata,
    Column("time", BigInteger, nullable=False),
    Column("record_offset", BigInteger, nullable=False),
    Column("record_length", BigInteger, nullable=False),
    Column("seed_id", BigInteger, nullable=False),
    Column("file_id", Integer, nullable=False),
    Column("status", SmallInteger, nullable=False),
    Column("is_revisit", Boolean, nullable=False),
    Column("stands", Boolean, nullable=False),
    Column("key", LargeBinary, nullable=False),  # As bytes, it sorts as a CDX file does in any locale.
    Column("url", LargeBinary, nullable=False),  # What the key already says is left out.
    Column("media_type", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("request", Text),
    Column("refers_to", Text),
    # Postgres keeps a repeated value once, so neither index has a second column.
    Index("entries_by_key", "key"),
    Index("entries_of_file", "file_id"),
)

access_rules = Table(  # These withdrawals and embargoes hide captures. A lifted one stays, as history.
    "access_rules",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("match", Text, nullable=False),
    Column("host", Text, nullable=False),  # This is spelt as in an index key, and is empty for a whole harvest.
    Column("harvest_id", BigInteger),
    Column("job_id", BigInteger),
    Column("since", Double),
    Column("until", Double),
    Column("seconds", Double),
    Column("expires_at", Double),
    Column("reason", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", Double, nullable=False),
    Column("lifted_at", Double),
    Index("access_rules_by_host", "host"),
    Index("access_rules_of_harvest", "harvest_id", "job_id"),
    sqlite_autoincrement=True,
)

openings = Table(  # A harvest is open to visitors from each of these networks.
    "openings",
    metadata,
    Column("harvest_id", BigInteger, primary_key=True, autoincrement=False),
    Column("network", Text, primary_key=True),  # This is in CIDR notation, or is the word "everyone".
    Column("reason", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("made_at", Double, nullable=False),
)

texts = Table(  # All of this can be made again from the archive.
    "texts",
    metadata,
    Column("key", LargeBinary, primary_key=True),  # This is a hash of a payload's digest, or of a record's place.
    Column("document", LargeBinary, nullable=False),  # This is compressed, and empty if the payload is no document.
)


def key_prefix(test_run_id: int | None) -> bytes:
    """Return how keys begin. A test run shares no documents, so that discarding it can take all of its own."""
    return b"\0" if test_run_id is None else b"\1" + test_run_id.to_bytes(8)

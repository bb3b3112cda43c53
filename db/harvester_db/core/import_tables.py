"""What is known of the files that `harvester import` has taken in, beyond what every stored file has."""

from __future__ import annotations

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, LargeBinary, Table, Text

from harvester_db.core.tables import metadata

origins = Table(  # This is where each imported file came from.
    "origins",
    metadata,
    Column("file_id", BigInteger, primary_key=True, autoincrement=False),
    Column("path", Text, nullable=False),
    Column("member", Text, nullable=False),  # This is its place within a WACZ or a gzip file, if it had one.
    Column("stamp", BigInteger, nullable=False),  # This hash of its place, size and date spares a second reading.
    Column("left_at", Text),  # A file that was not copied into the archive is here now.
    Column("imported_at", Double, nullable=False),
    Index("origins_by_stamp", "stamp"),
)

indirect_revisits = Table(  # The entries of these imported revisits do not by themselves lead to their originals.
    "indirect_revisits",
    metadata,
    Column("file_id", BigInteger, primary_key=True, autoincrement=False),
    Column("record_offset", BigInteger, primary_key=True, autoincrement=False),
    Column("key", LargeBinary, nullable=False),  # The original has this key in the index.
    Column("lacks_digest", Boolean, nullable=False),  # It repeats whichever capture of its URL came last before it.
    Index("indirect_revisits_by_key", "key"),
)

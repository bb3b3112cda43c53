"""The files of other crawlers, which are imported into the archive or only into the dedup index."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, LargeBinary, Table, Text

from harvester_db.core.tables.columns import Id, metadata

imports = Table(  # These files of other archives are in the dedup index.
    "imports",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    # This is where the file was read, or its bare name if the archive has it. It is null if only an index was read.
    Column("path", Text),
    Column("fault", Text),  # This is the damage that `verify` found in the file.
    Index("imports_by_name", "name", unique=True),
)

imported = Table(  # These are the captures in the imported files.
    "imported",
    metadata,
    Column("id", Id, primary_key=True),
    Column("import_id", BigInteger, nullable=False),
    Column("url", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("stated_digest", Text),  # The record's own digest is here if it counts chunk framing, since replay uses it.
    Column("media_type", Text, nullable=False),
    Column("fetched_at", Double, nullable=False),
    Column("record_id", Text, nullable=False),
    Column("record_offset", BigInteger, nullable=False),
    Column("url_hash", BigInteger, nullable=False),
    Column("loose_hash", BigInteger, nullable=False),
    Column("chunked", Boolean, nullable=False),
    Index("imported_by_url", "url_hash", "digest", "chunked", unique=True),
    Index("imported_by_digest", "digest", "loose_hash"),
)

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

"""The table from which a year's figures are added up. `tables` has the conventions."""

from __future__ import annotations

from sqlalchemy import BigInteger, Boolean, Column, LargeBinary, Table

from harvester_db.core.tables import metadata

tallies = Table(  # This counts what each stored file holds, unless it is a test run's. All of it can be made again.
    "tallies",
    metadata,
    Column("file_id", BigInteger, primary_key=True, autoincrement=False),
    # The tally is out of date once the file's columns of these two names have other values.
    Column("index_due", BigInteger, nullable=False),
    Column("text_offset", BigInteger, nullable=False),
    Column("imports_seen", BigInteger),  # This is set if the file has revisits whose originals an import may bring.
    Column("is_measured", Boolean, nullable=False),  # The file's uncompressed size is known.
    Column("tally", LargeBinary, nullable=False),  # This is compressed JSON.
)

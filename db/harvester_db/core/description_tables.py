"""The table of descriptions. `tables` has the conventions."""

from __future__ import annotations

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Table, Text

from harvester_db.core.tables import Id, metadata

descriptions = Table(  # Each row is one version of the description of a harvest, a job or one of their seeds.
    "descriptions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("harvest_id", BigInteger, ForeignKey("harvests.id")),
    Column("job_id", BigInteger, ForeignKey("jobs.id")),  # A row has this or a harvest, and never both.
    Column("url", Text, nullable=False),  # This is empty if the harvest or the job itself is described.
    Column("url_hash", BigInteger, nullable=False),
    Column("columns", Text, nullable=False),  # This JSON has every column, the private ones too.
    Column("event", Text, nullable=False),
    Column("author", Text, nullable=False),  # This is empty for what was stored before there was a history.
    Column("at", Double, nullable=False),
    Index("descriptions_of_harvest", "harvest_id", "url_hash"),
    Index("descriptions_of_job", "job_id", "url_hash"),
)

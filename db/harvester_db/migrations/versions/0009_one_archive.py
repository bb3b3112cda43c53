"""One index lists the captures of all jobs, and access rules hide some. Every stored file becomes due for indexing."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("files", sa.Column("index_due", sa.BigInteger(), server_default="1", nullable=False))
    is_due = sa.text("index_due > 0 AND state = 'stored'")
    op.create_index("files_to_index", "files", ["id"], sqlite_where=is_due, postgresql_where=is_due)
    op.create_table(
        "entries",
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("record_offset", sa.BigInteger(), nullable=False),
        sa.Column("record_length", sa.BigInteger(), nullable=False),
        sa.Column("seed_id", sa.BigInteger(), nullable=False),
        sa.Column("file_id", sa.Integer(), nullable=False),
        sa.Column("status", sa.SmallInteger(), nullable=False),
        sa.Column("is_revisit", sa.Boolean(), nullable=False),
        sa.Column("stands", sa.Boolean(), nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("url", sa.LargeBinary(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("request", sa.Text()),
        sa.Column("refers_to", sa.Text()),
    )
    op.create_index("entries_by_key", "entries", ["key"])
    op.create_index("entries_of_file", "entries", ["file_id"])
    op.create_table(
        "access_rules",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("match", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("harvest_id", sa.BigInteger()),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("since", sa.Double()),
        sa.Column("until", sa.Double()),
        sa.Column("seconds", sa.Double()),
        sa.Column("expires_at", sa.Double()),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("made_by", sa.Text(), nullable=False),
        sa.Column("made_at", sa.Double(), nullable=False),
        sa.Column("lifted_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="access_rules_pkey"),
        sqlite_autoincrement=True,
    )
    op.create_index("access_rules_by_host", "access_rules", ["host"])
    op.create_index("access_rules_of_harvest", "access_rules", ["harvest_id", "job_id"])

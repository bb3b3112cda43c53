"""Imported files are stored files with an origin, and count in reports by the dates of their captures."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("importing", sa.Text()))
    op.add_column("outcomes", sa.Column("captured_at", sa.Double()))
    op.create_table(
        "origins",
        sa.Column("file_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("member", sa.Text(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("left_at", sa.Text()),
        sa.Column("imported_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", name="origins_pkey"),
    )
    op.create_index("origins_by_stamp", "origins", ["stamp"])
    op.create_table(
        "indirect_revisits",
        sa.Column("file_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("record_offset", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("lacks_digest", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", "record_offset", name="indirect_revisits_pkey"),
    )
    op.create_index("indirect_revisits_by_key", "indirect_revisits", ["key"])

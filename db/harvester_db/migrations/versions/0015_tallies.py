"""What each stored file holds is counted once, for the figures of a year."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "tallies",
        sa.Column("file_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("index_due", sa.BigInteger(), nullable=False),
        sa.Column("text_offset", sa.BigInteger(), nullable=False),
        sa.Column("imports_seen", sa.BigInteger()),
        sa.Column("is_measured", sa.Boolean(), nullable=False),
        sa.Column("tally", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("file_id", name="tallies_pkey"),
    )

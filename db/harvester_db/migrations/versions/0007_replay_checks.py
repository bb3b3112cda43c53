"""A job's pages are played from the archive, and what they lack is kept with a picture of each."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "replay_checks",
        sa.Column("job_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("asked_at", sa.Double()),
        sa.Column("asked_by", sa.Text()),
        sa.Column("patches", sa.Boolean(), nullable=False),
        sa.Column("rounds", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("deadline", sa.Double()),
        sa.Column("holder", sa.Text()),
        sa.Column("held_until", sa.Double(), server_default="0", nullable=False),
        sa.Column("checked_at", sa.Double()),
        sa.Column("unchecked", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("problem", sa.Text()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="replay_checks_job_id_fkey"),
        sa.PrimaryKeyConstraint("job_id", name="replay_checks_pkey"),
    )
    is_asked = sa.text("asked_at IS NOT NULL")
    op.create_index(
        "replay_checks_asked", "replay_checks", ["asked_at"], sqlite_where=is_asked, postgresql_where=is_asked
    )
    op.create_table(
        "replay_pages",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=False),
        sa.Column("screenshot", sa.LargeBinary()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="replay_pages_job_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="replay_pages_pkey"),
    )
    op.create_index("replay_pages_of_job", "replay_pages", ["job_id"])

"""A shift can join a job only to render its pages, and can ask another for a queue that one of those pages needs."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("leases", sa.Column("is_guest", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("queues", sa.Column("wanted_by", sa.BigInteger()))

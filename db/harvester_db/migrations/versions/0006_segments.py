"""A seed's figures count the segments of its streams, so that QA can give them once the job's URLs are pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("segments", "missing_segments"):
        op.add_column("seed_figures", sa.Column(name, sa.BigInteger(), server_default="0", nullable=False))

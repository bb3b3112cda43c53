"""A seed's figures say whether its front page has been replaced or has vanished."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("seed_figures", sa.Column("alert", sa.Text()))
    op.add_column("seed_figures", sa.Column("last_good_job", sa.BigInteger()))
    has_alert = sa.text("alert IS NOT NULL")
    op.create_index(
        "figures_with_alert", "seed_figures", ["job_id"], sqlite_where=has_alert, postgresql_where=has_alert
    )

"""The text of captures is kept once it has been extracted. Every stored file becomes due for extraction."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("files", sa.Column("text_offset", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("files", sa.Column("text_due_at", sa.Double(), server_default="0"))
    is_due = sa.text("text_due_at IS NOT NULL")
    op.create_index("files_to_extract", "files", ["id"], sqlite_where=is_due, postgresql_where=is_due)
    op.create_table(
        "texts",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("document", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="texts_pkey"),
    )

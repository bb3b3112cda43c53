"""What the console keeps for all its users, and what bounds a large crawl's rows and queries."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _mark_uploaded_templates()
    _for_the_console()
    _for_surplus_links()
    _for_flat_queries()


def _mark_uploaded_templates() -> None:
    op.add_column("templates", sa.Column("is_from_web", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE templates SET is_from_web = true "
        "WHERE 'stored version ' || version || ' of the template ' || name IN (SELECT text FROM audit)"
    )


def _for_the_console() -> None:
    pass


def _for_surplus_links() -> None:
    pass


def _for_flat_queries() -> None:
    pass

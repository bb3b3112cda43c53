"""What the console keeps for all its users, and what bounds a large crawl's rows and queries."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _for_the_console()
    _for_surplus_links()
    _for_flat_queries()


def _for_the_console() -> None:
    pass


def _for_surplus_links() -> None:
    pass


def _for_flat_queries() -> None:
    pass

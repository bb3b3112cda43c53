"""Findings and parked URLs are indexed by a reason of limited length, since a shape can be too long for Postgres."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_PREFIX = "learned-trap: "
_LONGEST_SHAPE = 500


def upgrade() -> None:
    op.drop_index("findings_by_shape", "findings")
    op.add_column("findings", sa.Column("reason", sa.Text(), server_default="", nullable=False))
    op.execute(sa.text("UPDATE findings SET reason = :prefix || shape").bindparams(prefix=_PREFIX))
    _shorten_long_reasons()
    op.create_index("findings_by_reason", "findings", ["queue_id", "reason"], unique=True)


def _shorten_long_reasons() -> None:
    connection = op.get_bind()
    long_ones = sa.text("SELECT id, queue_id, shape FROM findings WHERE length(shape) > :longest")
    of_finding = sa.text("UPDATE findings SET reason = :new WHERE id = :id")
    # The states are spelt as in the partial index urls_aside, so that the largest table is not read whole.
    of_urls = sa.text(
        "UPDATE urls SET reason = :new WHERE queue_id = :queue AND reason = :old AND state IN ('trapped', 'removed')"
    )
    for finding_id, queue_id, shape in connection.execute(long_ones, {"longest": _LONGEST_SHAPE}).all():
        reason = f"{_PREFIX}{shape[:_LONGEST_SHAPE]}...{hashlib.sha256(shape.encode()).hexdigest()}"
        connection.execute(of_finding, {"new": reason, "id": finding_id})
        connection.execute(of_urls, {"new": reason, "queue": queue_id, "old": _PREFIX + shape})

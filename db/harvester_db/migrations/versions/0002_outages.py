"""Outages, superseded answers, quotas of a template's sites, and each job's account of what it lacks."""

import json
from collections import Counter
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _job(table: str) -> list[Any]:
    key = sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f(f"{table}_job_id_fkey"))
    return [sa.Column("job_id", sa.BigInteger(), nullable=False), key]


def _count_errors() -> None:
    """Fill in `jobs.errors`. A pruned job's captures are gone, but its outcomes have a tally of their statuses."""
    op.execute("""
        UPDATE jobs SET errors = (
            SELECT count(*) FROM captures
            WHERE job_id = jobs.id AND url_id IS NOT NULL AND (status >= 400 OR notes LIKE '%challenge-page%'))
        WHERE pruning IS NULL""")
    connection, errors = op.get_bind(), Counter[int]()
    pruned = "SELECT job_id, statuses FROM outcomes JOIN jobs ON jobs.id = job_id WHERE pruning IS NOT NULL"
    for job_id, statuses in connection.execute(sa.text(pruned)):
        errors[job_id] += sum(objects for status, (objects, _) in json.loads(statuses).items() if int(status) >= 400)
    for job_id, count in errors.items():
        connection.execute(sa.text("UPDATE jobs SET errors = :count WHERE id = :job"), {"count": count, "job": job_id})


def upgrade() -> None:
    op.add_column("jobs", sa.Column("errors", sa.BigInteger(), server_default="0", nullable=False))
    _count_errors()
    op.add_column("jobs", sa.Column("missing", sa.JSON(none_as_null=True)))
    op.add_column("servers", sa.Column("health", sa.Text()))
    op.add_column("captures", sa.Column("sites", sa.Text()))
    op.create_table(
        "outages",
        *_job("outages"),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("probe_at", sa.Double(), nullable=False),
    )
    op.create_index("outages_of_job", "outages", ["job_id", "origin"], unique=True)
    op.create_table(
        "probes",
        *_job("probes"),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("sent_at", sa.Double(), nullable=False),
    )
    op.create_index("probes_of_job", "probes", ["job_id", "sent_at"])
    op.create_table(
        "site_usage",
        *_job("site_usage"),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("sites", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        *(
            sa.Column(name, sa.BigInteger(), server_default="0", nullable=False)
            for name in ("objects", "bytes", "ok_objects", "ok_bytes")
        ),
    )
    op.create_index("site_usage_of_queue", "site_usage", ["job_id", "queue_id", "sites", "host", "origin"], unique=True)
    op.add_column("files", sa.Column("fault", sa.Text()))
    op.add_column("files", sa.Column("recorded_length", sa.BigInteger()))
    op.add_column("imports", sa.Column("fault", sa.Text()))
    op.create_table(
        "lost_captures",
        sa.Column("id", ID, nullable=False),
        *_job("lost_captures"),
        sa.Column("file_id", sa.BigInteger(), nullable=False),
        sa.Column("capture", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("lost_captures_pkey")),
    )
    op.create_index("lost_captures_of_job", "lost_captures", ["job_id", "file_id"])
    op.create_table(
        "adopted",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("adopted_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("adopted_pkey")),
    )
    op.create_table(
        "superseded",
        sa.Column("id", ID, nullable=False),
        *_job("superseded"),
        sa.Column("file_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("fetched_at", sa.Double(), nullable=False),
        sa.Column("record_id", sa.Text(), nullable=False),
        sa.Column("record_offset", sa.BigInteger(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("capture_id", sa.BigInteger()),
        sa.Column("url_hash", sa.BigInteger()),
        sa.Column("digest", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("superseded_pkey")),
    )
    op.create_index("superseded_of_job", "superseded", ["job_id", "file_id"])
    op.create_index("superseded_by_capture", "superseded", ["capture_id"])
    op.create_index("superseded_by_url", "superseded", ["url_hash"])

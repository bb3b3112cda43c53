"""What the console keeps for all its users, and what bounds a large crawl's rows and queries."""

import json
import re

import sqlalchemy as sa
from alembic import op

from harvester_db.core import bulk, tables
from harvester_db.planning.harvest_seeds import search_text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _mark_uploaded_templates()
    _for_the_console()
    _for_searching_seeds()
    _for_surplus_links()
    _for_flat_queries()


def _mark_uploaded_templates() -> None:
    op.add_column("templates", sa.Column("is_from_web", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE templates SET is_from_web = true "
        "WHERE 'stored version ' || version || ' of the template ' || name IN (SELECT text FROM audit)"
    )


def _for_the_console() -> None:
    op.add_column("harvests", sa.Column("deleted_at", sa.Double()))
    op.create_table(
        "dismissals", sa.Column("alert", sa.Text(), nullable=False), sa.Column("until", sa.Double(), nullable=False)
    )


def _for_searching_seeds() -> None:
    op.add_column("harvest_seeds", sa.Column("search_text", sa.Text(), nullable=False, server_default=""))
    connection, last = op.get_bind(), 0
    page = sa.text("SELECT id, url, metadata FROM harvest_seeds WHERE id > :last ORDER BY id LIMIT 10000")
    while rows := connection.execute(page, {"last": last}).all():
        texts = [(search_text(url, columns and json.loads(columns)), number) for number, url, columns in rows]
        bulk.update(connection, tables.harvest_seeds, ["search_text"], texts)
        last = rows[-1].id


def _for_surplus_links() -> None:
    op.add_column("queues", sa.Column("surplus", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("queues", sa.Column("surplus_priority", sa.Integer()))
    op.create_table(
        "surplus",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("page_id", sa.BigInteger(), nullable=False),
        sa.Column("seed_id", sa.BigInteger(), nullable=False),
        sa.Column("page", sa.Text(), nullable=False),
        sa.Column("via", sa.Text()),
        sa.Column("hops", sa.Text(), nullable=False),
        sa.Column("amount", sa.Integer(), nullable=False),
        sa.Column("fingerprints", sa.LargeBinary(), nullable=False),
        sa.Column("links", sa.LargeBinary()),
        sa.Column("gain", sa.Text()),
        sa.Column("file", sa.Text()),
        sa.Column("record_offset", sa.BigInteger()),
        sa.Column("is_patched", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("surplus_pkey")),
    )
    op.create_index("surplus_of_queue", "surplus", ["queue_id", "priority", "id"])
    op.create_index("surplus_of_page", "surplus", ["job_id", "page_id"])


def _for_flat_queries() -> None:
    for table, name, columns, condition in (
        ("jobs", "jobs_unpruned", ["id"], "coalesce(pruning, '') <> 'done'"),
        ("queues", "queues_challenged", ["job_id"], "stop_reason = 'challenged'"),
        ("urls", "urls_failed", ["queue_id"], "state = 'failed'"),
        ("urls", "urls_too_far", ["job_id", "cost"], "reason = 'too-many-hops'"),
    ):
        op.create_index(name, table, columns, sqlite_where=sa.text(condition), postgresql_where=sa.text(condition))
    op.create_index("captures_of_host", "captures", ["host", "job_id"])
    op.drop_index("probes_of_job")
    op.create_index("probes_of_host", "probes", ["job_id", "host"])
    op.add_column("superseded", sa.Column("queue_id", sa.BigInteger(), server_default="0", nullable=False))
    op.create_index("superseded_of_queue", "superseded", ["queue_id", "job_id"])
    _add_job_counters()
    _add_contacts()
    op.create_table(
        "auto_pruning",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("age", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="auto_pruning_pkey"),
    )
    # Pruning cannot be undone, so a database that has jobs already waits for its operator to switch it on.
    op.execute("INSERT INTO auto_pruning (id) SELECT 1 WHERE EXISTS (SELECT 1 FROM jobs)")


def _add_job_counters() -> None:
    for name in ("revisits", "challenges", "domains"):
        op.add_column("jobs", sa.Column(name, sa.BigInteger(), server_default="0", nullable=False))
    op.execute("UPDATE jobs SET domains = (SELECT count(*) FROM queues WHERE job_id = jobs.id AND accepted > 0)")
    op.execute("""
        UPDATE jobs SET (revisits, challenges) = (
            SELECT count(original_id), count(*) FILTER (WHERE notes LIKE '%challenge-page%')
            FROM captures WHERE job_id = jobs.id AND url_id IS NOT NULL)
        WHERE pruning IS NULL OR pruning = 'begun'""")
    kept = "coalesce((SELECT max({}) FROM statistics WHERE job_id = jobs.id AND kind = '{}'), 0)"
    counters = f"revisits = {kept.format('revisits', 'job')}, challenges = {kept.format('urls', 'challenges')}"
    op.execute(f"UPDATE jobs SET {counters} WHERE pruning <> 'begun'")
    op.execute("DELETE FROM statistics WHERE kind IN ('job', 'challenges')")


def _add_contacts() -> None:
    op.create_table(
        "contacts",
        sa.Column("backwards", sa.LargeBinary(), nullable=False),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("queue_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("backwards", "job_id", "queue_id", name="contacts_pkey"),
        sqlite_with_rowid=False,
    )
    connection = op.get_bind()
    known = sa.text("""
        SELECT host, job_id, queue_id FROM captures
        UNION SELECT host, job_id, 0 FROM probes
        UNION SELECT name, job_id, 0 FROM statistics WHERE kind = 'host'
        UNION SELECT url, job_id, 0 FROM superseded
        UNION SELECT url, job_id, queue_id FROM urls WHERE state = 'failed'""")
    insert = sa.text("INSERT INTO contacts VALUES (:backwards, :job, :queue) ON CONFLICT DO NOTHING")
    for some in connection.execute(known.execution_options(stream_results=True)).partitions(10_000):
        hosts = [(re.sub(r"^https?://(?:[^/]*@)?(.*?)(?::\d+)?/.*", r"\1", place), *ids) for place, *ids in some]
        rows = [{"backwards": host[-255:].encode()[::-1], "job": job, "queue": queue} for host, job, queue in hosts]
        connection.execute(insert, rows)

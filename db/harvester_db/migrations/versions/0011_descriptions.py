"""Descriptions get a history, which begins with what is stored. Seeds' columns of embargoes become access rules."""

import json
import re
import time
import zlib
from urllib.parse import urlsplit

import sqlalchemy as sa
from alembic import op

from harvester_db.model import embargoes

revision = "0011"
down_revision = "0010"

_AT_ONCE = 5000


def upgrade() -> None:
    descriptions = op.create_table(
        "descriptions",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("harvest_id", sa.BigInteger()),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("url_hash", sa.BigInteger(), nullable=False),
        sa.Column("columns", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["harvest_id"], ["harvests.id"], name="descriptions_harvest_id_fkey"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="descriptions_job_id_fkey"),
        sa.PrimaryKeyConstraint("id", name="descriptions_pkey"),
    )
    op.create_index("descriptions_of_harvest", "descriptions", ["harvest_id", "url_hash"])
    op.create_index("descriptions_of_job", "descriptions", ["job_id", "url_hash"])
    connection = op.get_bind()

    def add(rows: list[tuple[int, str, str, float]]) -> None:
        # Who wrote them and when is not known. They are dated with their harvest, so that all its jobs have them.
        versions = [
            {"harvest_id": harvest, "url": url, "url_hash": zlib.crc32(url.encode()), "columns": columns, "at": at}
            for harvest, url, columns, at in rows
        ]
        if versions:
            connection.execute(descriptions.insert().values(event="loaded", author=""), versions)

    harvests = sa.table("harvests", sa.column("id"), sa.column("definition", sa.JSON()), sa.column("created_at"))
    add(
        [
            (harvest, "", json.dumps({"description": definition["description"]}), at)
            for harvest, definition, at in connection.execute(sa.select(harvests)).all()
            if definition and definition.get("description")
        ]
    )
    page = sa.text(
        "SELECT s.id, s.harvest_id, s.url, s.metadata, h.created_at FROM harvest_seeds s "
        "JOIN harvests h ON h.id = s.harvest_id WHERE s.id > :last AND s.metadata IS NOT NULL ORDER BY s.id LIMIT :most"
    )
    last = 0
    while seeds := connection.execute(page, {"last": last, "most": _AT_ONCE}).all():
        add([tuple(seed[1:]) for seed in seeds])
        _add_embargoes(connection, [(harvest, url, json.loads(columns)) for _, harvest, url, columns, _ in seeds])
        last = seeds[-1].id


def _add_embargoes(connection: sa.Connection, seeds: list[tuple[int, str, dict[str, str]]]) -> None:
    names = ("kind", "address", "match", "reason", "made_by", "harvest_id", "seconds", "expires_at")
    rows = [
        {name: getattr(rule, name) for name in names} | {"host": _as_in_a_key(url), "made_at": time.time()}
        for harvest, url, columns in seeds
        for rule in embargoes.rules_for(url, columns, "the upgrade", harvest)
    ]
    if rows:
        connection.execute(sa.table("access_rules", *map(sa.column, rows[0])).insert(), rows)


def _as_in_a_key(url: str) -> str:
    host = re.sub(r"^www[0-9]*\.", "", (urlsplit(url).hostname or "").strip("."))
    return ",".join(reversed(host.split("."))).partition(":")[0]

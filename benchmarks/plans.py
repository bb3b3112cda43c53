"""How a database really answered: the plans that Postgres used, and how much was read."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg import sql

from harvester_db.core.database import Database

_SETTINGS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": "0",
    "auto_explain.log_format": "json",
}
_LARGE = ("urls", "captures", "queues", "seeds", "servers", "domains")
_BLOCKS = """
    SELECT sum(heap_blks_read + heap_blks_hit + coalesce(idx_blks_read + idx_blks_hit, 0)
        + coalesce(toast_blks_read + toast_blks_hit, 0)) FROM pg_statio_user_tables"""
_CLIENTS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE 'harvester%'"
_STEPS_AT_ONCE = 100


@dataclass
class Work:
    amount: int = 0


@contextlib.contextmanager
def work_counted(database: Database) -> Iterator[Work]:
    """Count the blocks of tables and indexes that Postgres reads, cached or not, or the steps of SQLite's machine."""
    work = Work()
    if database.is_remote:
        _stop_autovacuum(database)
        before = _blocks_so_far(database)
        yield work
        work.amount = _blocks_so_far(database) - before
        return

    def count() -> None:
        work.amount += _STEPS_AT_ONCE

    def watch(connection: Any, _: Any) -> None:
        connection.set_progress_handler(count, _STEPS_AT_ONCE)

    database.close()
    sa.event.listen(sa.Engine, "connect", watch)
    try:
        yield work
    finally:
        sa.event.remove(sa.Engine, "connect", watch)
        database.close()


def _stop_autovacuum(database: Database) -> None:
    """Postgres would count the blocks that it reads together with ours."""
    with psycopg.connect(str(database.location), autocommit=True) as connection:
        for (table,) in connection.execute("SELECT relname FROM pg_stat_user_tables").fetchall():
            connection.execute(sql.SQL("ALTER TABLE {} SET (autovacuum_enabled = off)").format(sql.Identifier(table)))


def _blocks_so_far(database: Database) -> int:
    database.close()  # A session reports its counts at the latest when it ends.
    with psycopg.connect(str(database.location), autocommit=True) as connection:
        while connection.execute(_CLIENTS).fetchall():
            time.sleep(0.005)
        return int(connection.execute(_BLOCKS).fetchall()[0][0])


def log_plans(url: str) -> None:
    """Of every connection that is opened from now on."""
    with psycopg.connect(url, autocommit=True) as connection:
        for name, value in _SETTINGS.items():
            connection.execute(f"ALTER DATABASE postgres SET {name} = '{value}'")


def read(log: Path) -> list[str]:
    """A line for each distinct plan that reads a large table: the statement's kind, and how it reads them."""
    lines = set()
    for entry in re.finditer(r"plan:\n(\t\{.*?\n\t\})", log.read_text(errors="replace"), re.DOTALL):
        plan = json.loads(entry[1])["Plan"]
        if steps := list(dict.fromkeys(_reads(plan))):
            verb = f"{plan['Operation']} {plan['Relation Name']}" if "Operation" in plan else "Select"
            lines.add(f"{verb}: {'; '.join(steps)}")
    return sorted(lines)


def _reads(node: dict[str, Any]) -> Iterator[str]:
    index, table = node.get("Index Name", ""), node.get("Relation Name")
    if index.startswith(_LARGE):
        yield f"{node['Node Type']} on {index}"
    elif node["Node Type"] == "Seq Scan" and table in _LARGE:
        yield f"Seq Scan on {table}"
    for child in node.get("Plans", ()):
        yield from _reads(child)

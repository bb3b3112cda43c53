"""The metadata that every table joins, and the kinds of column that several of them have."""

from __future__ import annotations

from typing import Any

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, MetaData, Text, text

metadata = MetaData(
    naming_convention={"pk": "%(table_name)s_pkey", "fk": "%(table_name)s_%(column_0_name)s_fkey"},
)

# SQLite numbers rows by itself only for a column that is spelt INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")


def counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def moment(name: str) -> Column[Any]:
    return Column(name, Double, nullable=False, server_default="0")


def job_column() -> Column[int]:
    return Column("job_id", BigInteger, ForeignKey("jobs.id"), nullable=False)


def usage_columns() -> list[Column[int]]:
    return [counter(name) for name in ("objects", "bytes", "ok_objects", "ok_bytes")]


def partial(condition: str) -> dict[str, Any]:
    # Postgres gets its indexes from the migrations alone. Naming it here would have every workspace import its dialect.
    return {"sqlite_where": text(condition)}


def terms_columns() -> list[Column[Any]]:
    return [
        Column("template", JSON, nullable=False),
        Column("secrets", JSON, nullable=False),  # These are the template's passwords and cookies, encrypted.
        Column("channel", Text, nullable=False),
        Column("priority", Integer, nullable=False),  # The higher goes first.
    ]

"""Many rows at a time, by each database's fastest way. Values are always bound; only the schema's names are SQL."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")
Rows = Sequence[Sequence[Any]]

_PER_STATEMENT = 2048
_WORTH_A_COPY = 500  # COPY takes one more round trip, which pays from this many rows.


def is_postgres(connection: sa.Connection) -> bool:
    return connection.dialect.name == "postgresql"


def insert(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows, on_conflict: str = ""
) -> None:
    if not rows:
        return
    statement = f"INSERT INTO {table.name} ({', '.join(columns)})"
    if is_postgres(connection) and not on_conflict and len(rows) >= _WORTH_A_COPY:
        _copy(connection, f"COPY {table.name} ({', '.join(columns)}) FROM STDIN", rows)
    elif is_postgres(connection):
        source, arrays = _unnest(connection, table, columns, rows)
        connection.exec_driver_sql(f"{statement} SELECT * FROM {source} {on_conflict}", arrays)
    else:
        values = ", ".join("?" * len(columns))
        connection.exec_driver_sql(f"{statement} VALUES ({values}) {on_conflict}", list(rows))


def upsert(
    connection: sa.Connection,
    table: sa.Table,
    keys: Sequence[str],
    rows: Rows,
    *,
    replace: Sequence[str] = (),
    add: Sequence[str] = (),
) -> None:
    """Insert or update. A row is the keys, the values that replace what is there, and those that are added to it."""
    changes = [f"{name} = excluded.{name}" for name in replace]
    changes += [f"{name} = {table.name}.{name} + excluded.{name}" for name in add]
    on_conflict = f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {', '.join(changes)}"
    insert(connection, table, [*keys, *replace, *add], rows, on_conflict)


def update(connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
    """Update by id. A row is the columns' new values and then the id."""
    if not rows:
        return
    if is_postgres(connection):
        source, arrays = _unnest(connection, table, [*columns, "id"], rows)
        changes = ", ".join(f"{name} = given.{name}" for name in columns)
        connection.exec_driver_sql(
            f"UPDATE {table.name} SET {changes} FROM {source} WHERE {table.name}.id = given.id", arrays
        )
    else:
        changes = ", ".join(f"{name} = ?" for name in columns)
        connection.exec_driver_sql(f"UPDATE {table.name} SET {changes} WHERE id = ?", list(rows))


def select_among(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], job_id: int, by: str, values: Sequence[Any]
) -> Iterator[Any]:
    """Yield a job's rows whose column `by` has one of the values."""
    statement = f"SELECT {', '.join(columns)} FROM {table.name} WHERE"
    for some in chunks(values):
        if is_postgres(connection):
            # This forces one index probe for each value, whatever the planner believes of a table that is filling.
            kind = table.c[by].type.compile(connection.dialect)
            probe = f"{statement} job_id = %s AND {by} = wanted.value OFFSET 0"
            yield from connection.exec_driver_sql(
                f"SELECT found.* FROM unnest(%b::{kind}[]) AS wanted(value), LATERAL ({probe}) AS found",
                (list(some), job_id),
            ).all()
        else:
            # The list is padded to one of a few lengths, since the driver caches each statement at up to a megabyte.
            length = 1 << (len(some) - 1).bit_length()
            marks, padded = ",".join("?" * length), (job_id, *some, *[None] * (length - len(some)))
            # The plus keeps SQLite from reading the whole job through another index.
            job = "+job_id" if by.endswith("id") else "job_id"
            yield from connection.exec_driver_sql(f"{statement} {job} = ? AND {by} IN ({marks})", padded).all()


def as_table(connection: sa.Connection, rows: Rows, *types: str) -> tuple[str, dict[str, str]]:
    """Return SQL for a table `wanted` of these rows, with the columns c0, c1 and so on, and its parameter."""
    columns = ", ".join(f"CAST(value ->> {n} AS {kind}) AS c{n}" for n, kind in enumerate(types))
    if is_postgres(connection):
        source = "jsonb_array_elements(CAST(:wanted AS jsonb))"
    else:
        columns = ", ".join(f"json_extract(value, '$[{n}]') AS c{n}" for n in range(len(types)))
        source = "json_each(:wanted)"
    return f"(SELECT {columns} FROM {source}) AS wanted", {"wanted": json.dumps(rows)}


def select(table: sa.Table, names: Iterable[str], **computed: Any) -> sa.Select[Any]:
    """Select the columns with these names, in that order. A keyword gives the expression for one that is computed."""
    return sa.select(*(computed[name].label(name) if name in computed else table.c[name] for name in names))


def by_name(kind: type[T], row: sa.Row[Any], **given: Any) -> T:
    """Make a named tuple of the row's columns that have its fields' names. A keyword takes the place of a column."""
    fields, columns = kind._fields, row._mapping  # type: ignore[attr-defined]
    return kind(*(given[name] if name in given else columns[name] for name in fields))


def chunks(values: Sequence[T], size: int = _PER_STATEMENT) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def _copy(connection: sa.Connection, statement: str, rows: Rows) -> None:
    """The driver formats these rows in C, and Postgres stores the first while it is at the rest."""
    import psycopg

    # SQLAlchemy does not see this statement, so its transaction and its errors are arranged here.
    if not connection.in_transaction():
        connection.begin()
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        if driver.broken:
            connection.invalidate(error)
        raise sa.exc.DBAPIError(statement, None, error) from error


def _unnest(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
) -> tuple[str, tuple[list[Any], ...]]:
    casts = ", ".join(f"%s::{table.c[name].type.compile(connection.dialect)}[]" for name in columns)
    return f"unnest({casts}) AS given({', '.join(columns)})", tuple(map(list, zip(*rows, strict=True)))

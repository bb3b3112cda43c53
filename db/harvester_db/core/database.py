"""Connections and transactions, the same on SQLite and Postgres."""

from __future__ import annotations

import array
import contextlib
import fcntl
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import sqlalchemy as sa

from harvester_db.core import bulk
from harvester_db.errors import DatabaseError, DataRefused, UnsuitableDatabase

T = TypeVar("T")

# This is the statement's time, not the clock's, since only a value that holds still can be looked up in an index.
POSTGRES_NOW = sa.cast(sa.extract("epoch", sa.func.statement_timestamp()), sa.Double)

_NETWORK = {
    "connect_timeout": 10,
    # A server that vanishes is noticed within a minute.
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
_CONNECTIONS = 4
_EDIT_LOCK = 0x45444954
_OLDEST_SQLITE = (3, 35, 0)  # This is the first with RETURNING.
# These SQLSTATE classes add to DataError and IntegrityError: a row hit twice, a limit such as that on the
# size of an index entry, and an exception raised by a trigger.
_REFUSALS = ("21", "54", "P0")
_PRAGMAS = (
    "busy_timeout = 60000",
    "synchronous = FULL",  # A file is renamed on the strength of a commit, which must outlive a power cut.
    "fullfsync = ON",  # On macOS a plain fsync leaves the commit in the drive's cache.
    "foreign_keys = ON",
    "cache_size = -16000",
    "wal_autocheckpoint = 8000",
    "journal_size_limit = 64000000",
)


class _Edit(threading.local):
    connection: sa.Connection | None = None


class Database:
    """A workspace's SQLite file, given as a path, or a fleet's Postgres, given as a URL."""

    def __init__(self, location: Path | str, client: str = "") -> None:
        self.location = location
        self._edit = _Edit()
        if isinstance(location, Path):
            self.name = str(location)
            # The connection that was used last is taken first, since a write by another empties its cache of pages.
            self._engine = sa.create_engine(sa.URL.create("sqlite", database=str(location)), pool_use_lifo=True)
            sa.event.listen(self._engine, "do_connect", lambda *_: check_sqlite())  # This runs before a file is made.
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
            self._reader = self._engine
        else:
            url = _postgres_url(location)
            self.name = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
            # The name is how the scheduler knows which frozen clients are its to end.
            options = {**_NETWORK, **url.query, "application_name": f"harvester {client}".strip()}
            options["client_encoding"] = "UTF8"  # This overrides the role's settings and PGCLIENTENCODING.
            pool = {"pool_size": _CONNECTIONS, "max_overflow": 0, "pool_timeout": 86400}
            self._engine = sa.create_engine(url, connect_args=options, **pool)
            sa.event.listen(self._engine, "connect", self._check_encoding)
            self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    @property
    def is_remote(self) -> bool:
        return not isinstance(self.location, Path)

    @property
    def now(self) -> sa.ColumnElement[float]:
        """The one clock of a fleet, for use in a statement."""
        return POSTGRES_NOW if self.is_remote else sa.literal(time.time(), sa.Double)

    @contextlib.contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Open a connection on which each statement stands alone."""
        with self._errors():
            if self._edit.connection is not None:
                yield self._edit.connection
                return
            with self._reader.connect() as connection:
                yield connection

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Open one transaction, which is committed if the block ends well."""
        if self._edit.connection is not None:
            with self._errors():
                yield self._edit.connection
            return
        with self._errors(), self._only_writer(), self._engine.connect() as connection:
            if not self.is_remote:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextlib.contextmanager
    def write_in_turn(self, lock: int) -> Iterator[sa.Connection]:
        """Open a transaction that waits for all others with the same advisory lock. SQLite's take turns anyway."""
        with self.write() as connection:
            if self.is_remote:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(lock)))
            yield connection

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Join all that this thread reads and writes in the block into one transaction. Such blocks take turns."""
        outer = self._edit.connection
        with self.write_in_turn(_EDIT_LOCK) as connection:
            self._edit.connection = connection
            try:
                yield
            finally:
                self._edit.connection = outer

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        with self.read() as connection:
            return connection.execute(query).all()

    def all(self, kind: Callable[..., T], query: sa.Executable) -> list[T]:
        """Return each of the query's rows as a `kind`."""
        return [kind(*row) for row in self.rows(query)]

    def first(self, kind: Callable[..., T], query: sa.Executable) -> T | None:
        """Return the query's first row as a `kind`, or None if it has no rows."""
        with self.read() as connection:
            row = connection.execute(query).first()
        return None if row is None else kind(*row)

    def scalar(self, query: sa.Select[T]) -> T | None:
        with self.read() as connection:
            return connection.scalar(query)

    def scalars(self, query: sa.Select[T] | sa.CompoundSelect[T]) -> list[T]:
        with self.read() as connection:
            return list(connection.scalars(query))

    def rows_among(
        self, query: sa.Select[*tuple[Any, ...]], column: sa.Column[Any], values: Sequence[Any]
    ) -> list[Any]:
        """Return the rows whose `column` has one of the values, however many those are."""
        return [row for some in bulk.chunks(values) for row in self.rows(query.where(column.in_(some)))]

    def pages(
        self,
        query: sa.Select[Any],
        keys: Sequence[sa.Column[Any]],
        size: int,
        start: sa.ColumnElement[bool] | None = None,
    ) -> Iterator[Sequence[Any]]:
        """Yield rows by keyset pagination, holding no connection between pages. The last page may be empty.

        The query must select its `keys`, which together are unique. `start` is a condition for the first page alone.
        """
        query = query.order_by(*keys).limit(size)
        page = self.rows(query if start is None else query.where(start))
        yield page
        while len(page) == size:
            last = (sa.literal(page[-1]._mapping[key], key.type) for key in keys)
            page = self.rows(query.where(sa.tuple_(*keys) > sa.tuple_(*last)))
            yield page

    def in_job(self, table: sa.Table, job_id: int) -> sa.ColumnElement[bool]:
        """Return the condition for a job's rows, in the form that has them read in the order of the table."""
        is_of_job = table.c.job_id == job_id
        # A bitmap scan puts an index's entries in that order in Postgres, and SQLite does so for a list of ids.
        return is_of_job if self.is_remote else table.c.id.in_(sa.select(table.c.id).where(is_of_job).correlate(None))

    def scanned(self, query: sa.Select[int]) -> Sequence[int]:
        """Return the ids that a query with `in_job` selects, however many, from one sequential read."""
        if self._edit.connection is not None:
            return self.scalars(query)
        with self._errors(), self._engine.connect() as connection:
            if self.is_remote:
                # The planner sees that a job's rows lie together, but not that they are in random order in its index.
                connection.exec_driver_sql("SET LOCAL enable_indexscan = off")
            return array.array("q", connection.scalars(query.execution_options(yield_per=10_000)))

    def streamed(self, query: sa.Select[Any]) -> Iterator[Any]:
        """Yield any number of rows that no index can page through. A connection is held until the last."""
        with self._errors(), self._engine.connect() as connection:
            yield from connection.execute(query.execution_options(yield_per=2000))

    def of_job(
        self, query: sa.Select[Any], table: sa.Table, job_id: int, which: sa.ColumnElement[bool]
    ) -> Iterator[Sequence[Any]]:
        """Yield in pages the query's rows for those of a job's URLs or captures that meet a condition.

        One sequential read finds their ids. Paging along an index would read the table at random, or once a page.
        """
        # A sum is sorted, and is compared below, so that neither planner walks another index to get it.
        ids = self.scanned(sa.select(table.c.id).where(self.in_job(table, job_id), which).order_by(table.c.id + 0))
        # A row may have changed since, and SQLite may have given its id to another.
        query = query.where(table.c.job_id + 0 == job_id, sa.case((which, 1)) == 1).order_by(table.c.id)
        for some in bulk.chunks(ids):
            yield self.rows(query.where(table.c.id.in_(list(some))))

    def write_one(self, statement: sa.Executable) -> int:
        """Run a statement that commits itself, so that a frozen client holds no lock. Return the number of rows hit."""
        if self._edit.connection is not None:
            with self._errors():
                return self._edit.connection.execute(statement).rowcount
        with self._errors(), self._only_writer(), self._reader.connect() as connection:
            return connection.execute(statement).rowcount

    def is_being_written(self) -> bool:
        """Tell whether a write would now have to wait for SQLite's one writer."""
        if self.is_remote:
            return False
        with self._errors(), self._open_lock() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def close(self) -> None:
        """Close every connection; later use opens new ones. None may be open across a fork."""
        self._engine.dispose()

    @contextlib.contextmanager
    def _only_writer(self) -> Iterator[None]:
        # Before 3.51.3, a write that races another connection's checkpoint can corrupt a SQLite file. Checkpoints
        # run inside commits, so one lock around both rules it out. It also wakes waiters without SQLite's polling.
        if self.is_remote:
            yield
            return
        with self._open_lock() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _open_lock(self) -> IO[bytes]:
        return Path(f"{self.location}-lock").open("ab", buffering=0)

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            if self._is_refusal(error.orig):
                raise DataRefused(f"the database {self.name} refused the data: {cause}") from error
            raise DatabaseError(f"the database {self.name} failed: {cause}") from error
        except OSError as error:
            raise DatabaseError(f"the database {self.name} failed: {error.strerror or error}") from error

    def _is_refusal(self, error: BaseException | None) -> bool:
        driver = self._engine.dialect.loaded_dbapi
        state = getattr(error, "sqlstate", None) or ""
        return isinstance(error, (driver.DataError, driver.IntegrityError)) or state.startswith(_REFUSALS)

    def _check_encoding(self, connection: Any, _: Any) -> None:
        encoding = connection.info.parameter_status("server_encoding")
        if encoding != "UTF8":
            connection.close()
            raise UnsuitableDatabase(
                f"the database {self.name} has the encoding {encoding}, and text from the web needs UTF-8; make "
                "another with `createdb --encoding=UTF8 --locale=C --template=template0 NEW`, copy any data with "
                "`pg_dump OLD | psql NEW`, and use that one"
            )


def check_sqlite() -> None:
    """Raise UnsuitableDatabase if the SQLite library that Python uses lacks what a workspace needs."""
    cure = "upgrade the system's SQLite, or use a Python that brings its own, such as conda-forge's"
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        oldest = ".".join(map(str, _OLDEST_SQLITE))
        raise UnsuitableDatabase(f"SQLite {sqlite3.sqlite_version} is too old: a workspace needs {oldest}; {cure}")
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("SELECT value FROM json_each('[]')")
        except sqlite3.OperationalError:
            lack = f"SQLite {sqlite3.sqlite_version} was built without the JSON functions, which a workspace needs"
            raise UnsuitableDatabase(f"{lack}; {cure}") from None


def _postgres_url(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise DatabaseError("the database URL must look like postgresql://user:password@host/name")
    if "@" in f"{url.host}{url.database}":
        raise DatabaseError("in the database URL's password, write @ as %40 and / as %2F")
    return url.set(drivername="postgresql+psycopg")


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver's own BEGIN would take the write lock too late.
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")

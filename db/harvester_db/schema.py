"""Bringing a database to the schema of this version."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError, SchemaOutdated

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "0015"

_NEWER = "the database was written by a newer Harvester (schema {}); upgrade Harvester"
_UPGRADE_LOCK = 0x48415256
_version = sa.Table(
    "alembic_version",
    sa.MetaData(),
    sa.Column("version_num", sa.String(32), nullable=False),
    sa.PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def revision(database: Database) -> str | None:
    with database.read() as connection:
        return _revision(connection)


def check(database: Database) -> None:
    """A fleet's database is upgraded only on request, since its other processes must be stopped first."""
    found = revision(database)
    if found != HEAD:
        if found and found > HEAD:
            raise DatabaseError(_NEWER.format(found))
        state = f"is at schema {found}, not {HEAD}" if found else "has no tables yet"
        raise SchemaOutdated(f"the database {database.name} {state}")


def upgrade(database: Database) -> None:
    """Create or migrate, in one transaction."""
    if revision(database) == HEAD:
        return
    if not database.is_remote:
        with database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with database.write() as connection:
        if database.is_remote:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
        elif _revision(connection) is None:
            # Every crawl into a new folder comes this way, and importing Alembic takes longer than a small one.
            # Even compiling the tables' statements takes 10 ms. Tests hold all three ways to the same schema.
            for statement in Path(__file__).with_name("workspace.sql").read_text("utf-8").split(";\n")[:-1]:
                connection.exec_driver_sql(statement)
            _version.create(connection)
            connection.execute(_version.insert().values(version_num=HEAD))
            return
        migrate(connection)


def migrate(connection: sa.Connection) -> None:
    from alembic import command
    from alembic.script import ScriptDirectory

    config, found = alembic_config(connection), _revision(connection)
    if found and found not in {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}:
        raise DatabaseError(_NEWER.format(found))
    command.upgrade(config, HEAD)


def alembic_config(connection: sa.Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_version.name):
        return None
    found: str | None = connection.scalar(sa.select(_version.c.version_num))
    return found

import contextlib
import re
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.core.tables import metadata
from harvester_db.errors import DatabaseError
from tests.support import workspace_schema


def test_the_migrations_give_the_schema_in_tables(empty_database):
    with empty_database.write() as connection:
        schema.migrate(connection)
        assert ScriptDirectory.from_config(schema.alembic_config(connection)).get_current_head() == schema.HEAD
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_new_workspace_is_what_the_migrations_would_have_made(tmp_path):
    def definitions(database):
        with contextlib.closing(database), database.read() as connection:
            found = connection.scalars(sa.text("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL"))
            # A column that is added later stands on the same line as the one before it.
            return sorted(sorted(re.split(r"\s*[,\n][,\s]*", sql.strip())) for sql in found)

    quick, migrated = Database(tmp_path / "quick.db"), Database(tmp_path / "migrated.db")
    schema.upgrade(quick)
    with migrated.write() as connection:
        schema.migrate(connection)
    assert definitions(quick) == definitions(migrated)


def test_the_script_for_a_new_workspace_is_up_to_date():
    script = Path(schema.__file__).with_name("workspace.sql")
    assert script.read_text() == workspace_schema.script(), "see 'Add a migration' in CONTRIBUTING.md"


def test_a_database_of_a_newer_version_is_left_alone(database):
    database.write_one(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(DatabaseError, match="newer Harvester"):
        schema.upgrade(database)
    assert schema.revision(database) == "9999"

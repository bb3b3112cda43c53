"""What a release has stored opens, whole, in this version."""

import contextlib

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command as alembic

from harvester.archive import recovery
from harvester.archive.storage import FolderStorage
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import jobs
from harvester_db.reporting import pruning
from harvester_workers.service import disk_name
from tests.support import archive, released
from tests.support.shifts import new_job, run_shifts
from tests.support.web import tree_urls

STORED = sorted(released.FOLDER.glob("*.zip"))
each_release = pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
FLEETS = sorted(released.FLEETS.glob("*.zip"))
each_fleet = pytest.mark.parametrize("stored", FLEETS, ids=lambda path: path.stem)


def known_to(old, new):
    """`new`, without the keys that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: known_to(old[key], new[key]) for key in new if key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def test_there_is_one_for_the_current_schema():
    assert STORED[-1].stem == schema.HEAD
    assert FLEETS[-1].stem == schema.HEAD


@each_release
def test_a_workspace_gives_the_same_answers_and_its_work_goes_on(stored, tmp_path, serve):
    web = serve(released.SITE)
    workspace = released.Installation(tmp_path, web)
    for question, old in workspace.unpack(stored).items():
        assert known_to(old, workspace.answer(question)) == old, question
    if stored.stem < "0005":
        with contextlib.closing(Database(tmp_path / "w/harvester.db")) as database:
            assert pruning.automatic_age(database) is None

    for step in (
        "webhook remove 1",
        "job retry 4 --set limits.objects=99",
        f"crawl --proxy {web.url}",
        "harvest start papers --allow-network 127.0.0.1",
        "verify",
    ):
        workspace.ask(step)
    assert len([path for path in web.paths if path != "/favicon.ico"]) == 8 + 12
    captures = archive.captures(archive.read(tmp_path / "w/warcs"))
    archive.assert_each_once(
        [record for record in captures if record.type == "response" and "favicon" not in record.url],
        tree_urls(["a.test", "b.test"], 12),
    )


@each_fleet
def test_a_fleet_gives_the_same_answers_and_its_killed_job_goes_on(stored, tmp_path, serve, postgres_url):
    web = serve(released.SITE)
    fleet = released.Installation(tmp_path, web, postgres_url)
    answers = fleet.unpack(stored)
    fleet.ask("db upgrade")
    for question, old in answers.items():
        assert known_to(old, fleet.answer(question)) == old, question

    warcs, work = tmp_path / "warcs", tmp_path / "work"
    with contextlib.closing(Database(postgres_url)) as database:
        committed = jobs.get(database, 4).objects
        recovery.recover(database, FolderStorage(warcs), work, disk_name(work))
        run_shifts(database, tmp_path, 4, 1)
        assert len([page for page in web.pages if "favicon" not in page]) == 12 - committed
        run_shifts(database, tmp_path, new_job(database, ["http://a.test/0"], **{"http.proxy": web.url}), 1)
    fleet.ask("verify")
    captures = archive.captures(archive.read(warcs))
    responses = [capture for capture in captures if capture.type == "response" and "favicon" not in capture.url]
    archive.assert_each_once(responses, tree_urls(["a.test", "b.test"], 12))


def tables(location):
    with contextlib.closing(Database(location)) as database, database.read() as connection:
        found = sa.inspect(connection)
        return {
            name: (
                sorted(map(repr, found.get_columns(name))),
                sorted(index["name"] for index in found.get_indexes(name)),
            )
            for name in found.get_table_names()
        }


def migrate(location, revision):
    with contextlib.closing(Database(location)) as database, database.write() as connection:
        alembic.upgrade(schema.alembic_config(connection), revision)


@each_release
def test_its_migration_still_gives_the_tables_that_it_has(stored, tmp_path, serve):
    """A fleet's database comes from the same migration, which must therefore never be edited."""
    released.Installation(tmp_path, serve({})).unpack(stored)
    migrate(tmp_path / "new.db", stored.stem)
    assert tables(tmp_path / "new.db") == tables(tmp_path / "w/harvester.db")


@each_fleet
def test_its_migration_still_gives_the_tables_that_its_fleet_has(stored, tmp_path, serve, postgres_url):
    released.Installation(tmp_path, serve({}), postgres_url).unpack(stored)
    dumped = tables(postgres_url)
    with psycopg.connect(postgres_url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    migrate(postgres_url, stored.stem)
    assert tables(postgres_url) == dumped

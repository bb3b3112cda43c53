"""Databases that Harvester cannot work with are refused at once, with the cure."""

import contextlib
import json
import re
import sqlite3
import subprocess
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlalchemy as sa

import harvester
from harvester.errors import HarvesterError
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.errors import DataRefused, UnsuitableDatabase
from harvester_db.planning import jobs
from harvester_workers import doctor
from harvester_workers.servers import Redis, find_program
from tests.support.crawling import command, typed
from tests.support.servers.ports import free_port
from tests.support.shifts import scalars


@pytest.fixture
def encoded_as(postgres, postgres_url):
    """Gives the URL of an empty database in an encoding."""

    def make(encoding):
        name = f"{urlsplit(postgres_url).path[1:]}_{encoding.lower()}"
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return postgres.url(name)

    return make


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_postgres_in_another_encoding_is_refused_on_every_use(encoded_as, encoding):
    with contextlib.closing(Database(encoded_as(encoding))) as database:
        for use in (schema.upgrade, schema.check, lambda database: jobs.latest(database, 1)):
            with pytest.raises(UnsuitableDatabase, match=f"has the encoding {encoding}.*createdb"):
                use(database)


def test_commands_services_and_the_doctor_name_the_encoding_and_its_cure(encoded_as, tmp_path):
    env = {
        "HARVESTER_DATABASE_URL": encoded_as("LATIN1"),
        "HARVESTER_ARCHIVE": str(tmp_path / "archive"),
        "HARVESTER_WORK_FOLDER": str(tmp_path / "work"),
    }
    with Redis(tmp_path / "redis", free_port()) as redis:
        env["HARVESTER_REDIS_URL"] = redis.url
        for line in ("db upgrade", "submit a.test", "serve --port 0", "scheduler", "worker"):
            done = command(*line.split(), env=env, cwd=tmp_path)
            assert done.returncode == 1, line
            assert re.fullmatch(r"harvester: .* LATIN1.*createdb.*\n", done.stderr), line
        findings = json.loads(command("doctor", "--json", env=env, cwd=tmp_path).stdout)
    [finding] = [finding for finding in findings if finding["subject"] == "database"]
    assert finding["verdict"] == "problem"
    assert re.search("LATIN1.*createdb.*use that one$", finding["text"])


def test_the_cure_for_an_encoding_keeps_the_data(encoded_as, postgres):
    old, programs = encoded_as("LATIN1"), find_program("postgres").resolve().parent
    with psycopg.connect(old, client_encoding="UTF8") as connection:
        connection.execute("CREATE TABLE kept AS SELECT 'blåbærgrød' AS word")
    with contextlib.closing(Database(old)) as database, pytest.raises(UnsuitableDatabase) as refusal:
        schema.check(database)
    create, copy = re.findall("`(.*?)`", str(refusal.value))
    create = create.replace("NEW", f"--maintenance-db={postgres.url()} cured")
    copy = copy.replace("OLD", old).replace("NEW", postgres.url("cured"))
    subprocess.run(["/bin/sh", "-c", f"{create} && {copy}"], env={"PATH": programs}, check=True, capture_output=True)
    with contextlib.closing(Database(postgres.url("cured"))) as database:
        assert scalars(database, "SELECT word FROM kept") == ["blåbærgrød"]


def test_the_clients_encoding_is_utf8_whatever_the_environment_says(postgres_url, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    with contextlib.closing(Database(postgres_url)) as database:
        assert scalars(database, "SELECT '図書館'") == ["図書館"]


def test_an_index_entry_that_is_too_large_is_a_refusal_and_no_outage(postgres_url):
    with contextlib.closing(Database(postgres_url)) as database:
        database.write_one(sa.text("CREATE TABLE words (word text PRIMARY KEY)"))
        with pytest.raises(DataRefused, match="index row"):
            database.write_one(
                sa.text("INSERT INTO words SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n")
            )


def test_a_sqlite_that_is_too_old_is_refused_before_a_workspace_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    said = r"SQLite 3\.34\.1 is too old: a workspace needs 3\.35\.0; upgrade"
    with pytest.raises(HarvesterError, match=said):
        harvester.run_crawl(["a.test"], workspace=tmp_path / "crawled")
    with pytest.raises(UnsuitableDatabase, match=said):
        typed("domain", "set", "a.test", "--workspace", tmp_path / "opened")
    assert not list(tmp_path.rglob("harvester.db"))
    [finding] = [finding for finding in doctor.examine() if finding.subject == "sqlite"]
    assert finding.verdict == "problem"
    assert re.match(said, finding.text)


def test_the_command_line_says_how_to_make_the_tables(encoded_as, tmp_path):
    done = command("job", "list", env={"HARVESTER_DATABASE_URL": encoded_as("UTF8")}, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.endswith("has no tables yet; run: harvester db upgrade\n")

"""The procedure of docs/operations/backup.md, with a backup that is taken while a file is being written."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess

import psycopg
import pytest

from harvester import HarvesterError
from harvester.archive import recovery
from harvester.archive.storage import FolderStorage
from harvester.engine.output.output_file import OutputFile
from harvester.errors import StorageError
from harvester.postcrawl.verify import verification
from harvester.postcrawl.verify.repair import SecondCopy
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import leases
from harvester_workers.servers import find_program
from tests.support import archive
from tests.support.crawling import command, crawl_arguments
from tests.support.shifts import new_job, run_shifts, scalars
from tests.support.web import links

SEED = "http://a.test/0"
PAGES = 6


def chain(back_up):
    """Each page leads to the next, so each has a commit of its own. The backup is taken as the third is asked for."""
    pending = [back_up]

    def site(hit):
        if hit.path == "/2" and pending:
            pending.pop()()
        if hit.path != "/robots.txt":
            return links(f"/{min(int(hit.path[1:]) + 1, PAGES - 1)}", text=hit.path)
        return None

    return site


class Backup:
    """Of a workspace's database."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder.with_name("backup.db")

    def take(self):
        with contextlib.closing(sqlite3.connect(self.folder / "harvester.db")) as database:
            database.execute("VACUUM INTO ?", [str(self.path)])

    def restore(self):
        for path in self.folder.glob("harvester.db*"):
            path.unlink()
        shutil.copy(self.path, self.folder / "harvester.db")

    def run(self, *arguments):
        return command(*arguments, "--workspace", self.folder)


@pytest.fixture
def backup(crawl):
    return Backup(crawl.folder)


def pages_in(path):
    return len(archive.captures(archive.parse(path.read_bytes(), path.name)))


def test_a_workspace_keeps_every_file_that_is_newer_than_its_backup(crawl, serve, backup):
    web = serve(chain(backup.take))
    crawl(SEED, via=web)
    crawl(SEED, via=web)
    before = {path: path.read_bytes() for path in (crawl.folder / "warcs").glob("*.gz")}
    backup.restore()
    assert "run: harvester db adopt" in backup.run("verify").stdout

    adopted = json.loads(backup.run("db", "adopt", "--json").stdout)["adopted"]
    assert len(adopted) == 3  # all but the file that was open at the backup, which the database knows
    resumed, new = (command(*crawl_arguments(crawl.folder, web, *seeds, "--json")) for seeds in ([], [SEED]))
    assert json.loads(resumed.stdout)["captured"] == PAGES
    assert json.loads(new.stdout)["job"] == 3
    assert {path: path.read_bytes() for path in before} == before
    assert backup.run("verify").returncode == 0
    indexed = "".join(path.read_text() for path in (crawl.folder / "warcs").glob("*.cdxj"))
    assert indexed.count(f'"{min(before).name}"') == PAGES + 1  # robots.txt too
    assert backup.run("export", "wacz", 1, "--to", crawl.folder / "1.wacz").returncode == 0

    os.truncate(crawl.folder / "warcs" / adopted[0], 50)
    assert f"{adopted[0]}: it has 50 bytes" in backup.run("verify").stdout


@pytest.mark.parametrize("way", ["by the writer's note", "by the command"])
def test_an_open_file_is_not_cut_back_to_the_backup(crawl, serve, backup, monkeypatch, way):
    def die(_):
        raise StorageError("the machine has died")

    web = serve(chain(backup.take))
    with monkeypatch.context() as patch:
        patch.setattr(OutputFile, "seal", die)
        patch.setattr("harvester.local.workspace.recover", lambda *_: None)
        with pytest.raises(HarvesterError, match="has died"):
            crawl(SEED, via=web)
    [path] = crawl.folder.rglob("*.open")
    with path.open("ab") as file:
        file.write(b"\x1f\x8b\x08a torn tail")
    backup.restore()
    if way == "by the command":
        os.removexattr(path, "user.harvester.committed")
        assert "Sealed 1 open file" in backup.run("db", "adopt").stdout
    assert command(*crawl_arguments(crawl.folder, web)).returncode == 0
    assert pages_in(path.with_suffix("")) == PAGES
    assert backup.run("verify").returncode == 0


def test_a_fleet_is_restored_from_a_dump(postgres, postgres_url, tmp_path, serve):
    def postgres_program(name, *arguments):
        subprocess.run([find_program("postgres").resolve().with_name(name), *arguments], check=True)

    def back_up():
        postgres_program("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}", postgres_url)

    settings, warcs = {"http.proxy": serve(chain(back_up)).url}, tmp_path / "warcs"
    with contextlib.closing(Database(postgres_url)) as database:
        schema.upgrade(database)
        for _ in range(2):
            run_shifts(database, tmp_path, new_job(database, [SEED], **settings), 1)
    first, second = sorted(warcs.iterdir())
    (work := tmp_path / "work").mkdir()
    second.rename(work / f"{second.name}.open")  # as if the second job had been running when the database was lost

    restored = f"{postgres_url}_restored"
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {restored.rpartition('/')[2]}")
    postgres_program("pg_restore", "--no-owner", "--exit-on-error", f"--dbname={restored}", tmp_path / "dump")
    env = os.environ | {
        "HARVESTER_DATABASE_URL": restored,
        "HARVESTER_ARCHIVE": str(warcs),
        "HARVESTER_WORK_FOLDER": str(work),
    }
    assert command("db", "adopt", env=env).stdout == "Sealed 1 open file, and adopted 1 file\n"
    with contextlib.closing(Database(restored)) as database:
        leases.revoke(database, 1)
        recovery.write_off(database, FolderStorage(warcs), grace=0)
        assert scalars(database, "SELECT state FROM files") == ["stored"]
        run_shifts(database, tmp_path, 1, 1)
        assert scalars(database, "SELECT objects FROM jobs") == [PAGES]
        assert new_job(database, [SEED]) == 3
    assert pages_in(first) == PAGES
    assert pages_in(second) == PAGES
    assert command("verify", env=env).returncode == 0


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_a_repair_does_not_fill_the_disk_below_an_absent_mount(database, tmp_path, serve):
    run_shifts(database, tmp_path, new_job(database, [SEED], **{"http.proxy": serve({"/0": "text"}).url}), 1)
    (mount_point := tmp_path / "mnt").mkdir()
    second_copy = SecondCopy(tmp_path / "warcs", tmp_path / "work")
    with pytest.raises(StorageError, match="mount its disk"):
        verification.verify(database, FolderStorage(mount_point), None, None, second_copy=second_copy)
    assert list(mount_point.iterdir()) == []

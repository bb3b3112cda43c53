"""Each write, sync, rename and commit fails in turn. The job is then resumed, and the archive audited."""

import errno
import itertools
import os
import random
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest
import sqlalchemy as sa

from harvester import HarvesterError
from tests.support.archive import assert_each_once
from tests.support.crawling import Crawler
from tests.support.web import tree, tree_urls

HOSTS = ["a.test", "b.test"]
SEEDS = [f"http://{host}/0" for host in HOSTS]
SETTINGS = {"warc.max_size": "6kB"}


class Faults:
    """Fails one call of one kind. In a power cut nothing works afterwards, and what was not synced is garbled."""

    def __init__(self, patch, kind, turn, power_cut):
        self.struck = False
        self._kind, self._left, self._power_cut = kind, turn, power_cut
        self._random = random.Random(f"{kind} {turn}")
        self._synced = {}
        write, fsync, rename, commit = os.write, os.fsync, Path.rename, sa.Connection.commit

        def torn_write(descriptor, data):
            if stat.S_ISREG(os.fstat(descriptor).st_mode) and self._strikes("write"):
                write(descriptor, bytes(data[: self._random.randrange(len(data))]))
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(descriptor, data)

        def sync(descriptor):
            found = os.fstat(descriptor)
            self._fail("sync", OSError(errno.EIO, "Input/output error"))
            fsync(descriptor)
            self._synced[found.st_ino] = found.st_size

        def around(name, call, error):
            def faulty(*arguments):
                self._fail(name, error)
                result = call(*arguments)
                self._fail(f"after {name}", error)
                return result

            return faulty

        patch.setattr(os, "write", torn_write)
        patch.setattr(os, "fsync", sync)
        patch.setattr(Path, "rename", around("rename", rename, OSError(errno.EIO, "Input/output error")))
        lost = sa.exc.OperationalError("COMMIT", None, sqlite3.OperationalError("disk I/O error"))
        patch.setattr(sa.Connection, "commit", around("commit", commit, lost))

    def garble(self, folder):
        for path in folder.rglob("*.warc.gz*") if self._power_cut else ():
            safe = self._synced.get(path.stat().st_ino, 0)
            if path.stat().st_size > safe:
                path.write_bytes(path.read_bytes()[:safe] + self._random.randbytes(self._random.randrange(500)))

    def _fail(self, kind, error):
        if self._strikes(kind):
            raise error

    def _strikes(self, kind):
        if self.struck:
            return self._power_cut
        self._left -= kind == self._kind
        self.struck = self._left < 0
        return self.struck


@pytest.mark.parametrize("power_cut", [False, True])
@pytest.mark.parametrize("kind", ["write", "sync", "rename", "after rename", "commit", "after commit"])
def test_no_fault_loses_or_doubles_a_url(tmp_path, serve, monkeypatch, kind, power_cut):
    web = serve(tree(4, across=HOSTS))
    for turn in itertools.count():
        crawl = Crawler(tmp_path / str(turn))
        with monkeypatch.context() as patch:
            faults = Faults(patch, kind, turn, power_cut)
            try:
                crawl(*SEEDS, via=web, settings=SETTINGS)
            except HarvesterError:
                assert faults.struck
        if not faults.struck:
            break
        faults.garble(crawl.folder)
        if crawl.summary is None and not has_finished(crawl):
            assert crawl(*SEEDS, via=web, settings=SETTINGS).finished
        crawl.audit()
        assert_each_once(crawl.records, tree_urls(HOSTS, 4))
    assert turn >= 2


def has_finished(crawl):
    """The very last commit may have happened although it raised. The same command would then begin a new run."""
    connection = sqlite3.connect(crawl.folder / "harvester.db")
    try:
        return connection.execute("SELECT reported FROM jobs").fetchall() == [(True,)]
    except sqlite3.OperationalError:
        return False
    finally:
        connection.close()


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 100)])
def test_the_urls_of_an_open_file_that_is_gone_are_fetched_again(crawl, serve, monkeypatch, caplog, damage):
    web = serve(tree(30))
    with monkeypatch.context() as patch:
        Faults(patch, "write", 2, power_cut=True)
        with pytest.raises(HarvesterError, match="is full"):
            crawl(SEEDS[0], via=web)
    [path] = crawl.folder.rglob("*.open")
    damage(path)
    assert crawl(SEEDS[0], via=web).captured == 30
    assert "will be fetched again" in caplog.text
    assert_each_once(crawl.records, tree_urls(HOSTS[:1], 30))


def test_a_disk_that_is_filling_up_stops_the_crawl_with_everything_sealed(crawl, serve, monkeypatch):
    web, usage = serve(tree(200, wait=0.005)), shutil.disk_usage("/")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**9 if len(web.hits) < 20 else 10**6))
        with pytest.raises(HarvesterError, match=r"nearly full: 1 MB free, and min_free_disk is 5 MB"):
            crawl(SEEDS[0], via=web, settings={"limits.min_free_disk": "5MB"})
    assert 0 < len(crawl.captures) < 200
    crawl(SEEDS[0], via=web)
    assert_each_once(crawl.records, tree_urls(HOSTS[:1], 200))
    assert len(web.pages) == 200


def test_a_job_whose_reports_could_not_be_written_is_not_crawled_again(crawl, serve):
    crawl.folder.mkdir()
    (crawl.folder / "jobs").touch()
    with pytest.raises(HarvesterError, match="cannot write"):
        crawl(SEEDS[0], via=(web := serve(tree(3))))
    (crawl.folder / "jobs").unlink()
    assert crawl(SEEDS[0], via=web).job == 1
    assert len(web.pages) == 3
    assert len(crawl.report("crawl.log")) == 4

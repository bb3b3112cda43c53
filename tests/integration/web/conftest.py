import contextlib

import pytest

from harvester.accounts import passwords
from harvester.archive.storage import FolderStorage
from harvester.web import app, server
from harvester.web.access import Site
from harvester_db import schema
from harvester_db.core.database import Database
from tests.support.console import Console


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    """Commands that run as processes still hash at the real cost."""
    monkeypatch.setattr(passwords, "_COST", (2, 1, 1))


@pytest.fixture(scope="session")
def spare_apps():
    """An application takes longer to prepare its routes than most tests take, and has no state but its site."""
    return []


@pytest.fixture
def console_on(tmp_path, spare_apps, monkeypatch):
    """Serves a database, with no scheduler."""
    with contextlib.ExitStack() as stack:

        def reused(site, create=app.create):
            made = spare_apps.pop() if spare_apps else create(site)
            made.state.site = site
            stack.callback(spare_apps.append, made)
            return made

        def start(database, folder=tmp_path / "warcs"):
            site = Site(database, FolderStorage(folder), folder)
            return Console(site, f"http://127.0.0.1:{stack.enter_context(server.running(site, '127.0.0.1', 0))}")

        monkeypatch.setattr(app, "create", reused)
        yield start


@pytest.fixture
def console(console_on, crawl):
    """Of the workspace that `crawl` works in."""
    (crawl.folder / "warcs").mkdir(parents=True)
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        schema.upgrade(database)
        yield console_on(database, crawl.folder / "warcs")

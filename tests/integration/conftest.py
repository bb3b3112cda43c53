"""The real parts that integration tests run against: web servers, TLS, databases and workspaces."""

import contextlib
import itertools
import logging
import ssl
import tempfile
import time
from pathlib import Path

import psycopg
import pytest
import trustme

from harvester.fetch import tls
from harvester.local.workspace import Workspace
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_workers.servers import Postgres
from tests.support.clock import Clock
from tests.support.crawling import Crawler
from tests.support.harvesting import Archive
from tests.support.servers.ports import free_port
from tests.support.servers.rabbitmq import RabbitMQ
from tests.support.web import Web

_numbers = itertools.count()


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(contextlib.closing(Web(*arguments, **options)))


@pytest.fixture
def serve_ftp(tmp_path):
    from tests.support.servers.ftp import Ftp  # Few tests need pyftpdlib.

    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            contextlib.closing(Ftp(tmp_path / f"ftp-{next(_numbers)}", *arguments, **options))
        )


@pytest.fixture
def crawl(tmp_path, caplog):
    yield Crawler(tmp_path / "workspace")
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    server = RabbitMQ(tmp_path_factory.mktemp("rabbitmq"))
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def tls_for(authority):
    def context(*names):
        made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(made)
        return made

    return context


@pytest.fixture
def trusted(authority, monkeypatch):
    """Has the certificates of `tls_for` pass the crawler's check."""
    context = tls.strict_context.__wrapped__()
    context.load_verify_locations(cadata=authority.cert_pem.bytes().decode())
    monkeypatch.setattr(tls, "strict_context", lambda: context)


@pytest.fixture(scope="session")
def open_folder():
    """Makes folders outside pytest's own, which the user that Postgres runs as may not enter."""
    with tempfile.TemporaryDirectory(prefix="harvester-test-") as folder:
        Path(folder).chmod(0o755)
        yield lambda: Path(folder) / str(next(_numbers))


@pytest.fixture(scope="session")
def postgres(open_folder):
    """A server of our own. If it cannot start, the tests that need it fail; they are never skipped."""
    with Postgres(open_folder(), free_port()) as server:
        yield server


@pytest.fixture
def new_postgres_url(postgres):
    def create():
        name = f"test_{next(_numbers)}"
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return postgres.url(name)

    return create


@pytest.fixture
def postgres_url(new_postgres_url):
    """Of an empty database."""
    return new_postgres_url()


@pytest.fixture(params=["sqlite", "postgres"])
def empty_database(request, tmp_path):
    place = tmp_path / "harvester.db" if request.param == "sqlite" else request.getfixturevalue("postgres_url")
    with contextlib.closing(Database(place)) as database:
        yield database


@pytest.fixture
def database(empty_database):
    schema.upgrade(empty_database)
    return empty_database


@pytest.fixture
def place(tmp_path):
    made = Archive(tmp_path)
    with made.workspace.claim(), contextlib.closing(made.database):
        yield made


@pytest.fixture(params=["sqlite", "postgres"])
def either(request, tmp_path, monkeypatch):
    """A workspace, whose database may be a fleet's."""
    if request.param == "postgres":
        url, begin = request.getfixturevalue("postgres_url"), Workspace.__init__

        def on_postgres(workspace, folder):
            begin(workspace, folder)
            workspace.database = Database(url)

        monkeypatch.setattr(Workspace, "__init__", on_postgres)
    made = Archive(tmp_path)
    with made.workspace.claim(), contextlib.closing(made.database):
        yield made


@pytest.fixture
def clock(tmp_path, monkeypatch):
    """For the `crawl` and `place` fixtures, whose waits it skips."""
    made = Clock()
    monkeypatch.setattr(time, "time", made)
    with (
        made.skipping_waits_in(tmp_path / "workspace/harvester.db"),
        made.skipping_waits_in(tmp_path / "w/harvester.db"),
    ):
        yield made

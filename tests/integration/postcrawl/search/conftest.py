"""Every case that takes `engine` runs on Tantivy and on OpenSearch."""

import contextlib
import os
import uuid

import pytest

from harvester.postcrawl.search import indexing
from harvester.postcrawl.search.embedded import Embedded
from harvester.postcrawl.search.opensearch import OpenSearch
from harvester_db.core.database import Database
from tests.support.servers import opensearch


@pytest.fixture(scope="session")
def opensearch_url(request, tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    with opensearch.shared(
        own.parent if "PYTEST_XDIST_WORKER" in os.environ else own, request.config.add_cleanup
    ) as url:
        yield url


@pytest.fixture(scope="module", params=["tantivy", pytest.param("opensearch", marks=pytest.mark.tools)])
def new_engine(request, tmp_path_factory):
    if request.param == "tantivy":
        yield lambda: Embedded(tmp_path_factory.mktemp("search"))
        return
    url, postgres = map(request.getfixturevalue, ("opensearch_url", "postgres"))
    with contextlib.closing(Database(postgres.url())) as for_its_lock:
        yield lambda: OpenSearch(f"{url}/{uuid.uuid4().hex}", for_its_lock)


@pytest.fixture(scope="module")
def shared_engine(new_engine):
    return new_engine()


@pytest.fixture
def use(monkeypatch):
    def put_in_place(engine):
        monkeypatch.setattr(indexing, "engine_of", lambda _: engine)
        return engine

    return put_in_place


@pytest.fixture
def engine(new_engine, use):
    return use(new_engine())

import contextlib

import pytest

from harvester import urls
from harvester.fetch.client import Client
from harvester.fetch.exchange import Exchange
from harvester.fetch.forwarded_headers import forwarded
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.template.load import load


@pytest.fixture
def send(tmp_path):
    def send(url, headers=None, **fields):
        where, response = urls.split(url), Response(Spool(tmp_path))
        exchange = Exchange(where, load("default").http, forwarded(headers or {}), [where.host], response, **fields)
        client.fetch(exchange)
        return exchange

    with contextlib.closing(Client(None)) as client:
        yield send

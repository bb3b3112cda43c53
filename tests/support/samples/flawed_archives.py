"""Archives with records that no reader should be offered as they are."""

import contextlib
import gzip
import json
import sys
import zipfile

import pytest
import sqlalchemy as sa

from harvester.archive import records
from harvester.postcrawl.qa import patches
from harvester_db.core import tables
from harvester_db.postcrawl import closing

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

zstd_compress = zstd.compress


def patch(place, job_id, **wanted):
    patch_id, _ = patches.start(place.database, job_id, patches.Wanted(**wanted), "curator")
    place.serve(lambda: closing.is_done(place.database, patch_id), fires=False)
    return patch_id


def supersede(database, job_id, url):
    """Treat a capture as the engine does one that proves to be an outage's."""
    captures = tables.captures
    with database.write() as connection:
        statement = captures.delete().where(captures.c.job_id == job_id, captures.c.url == url)
        row = connection.execute(statement.returning(captures)).one()._mapping
        kept = ("job_id", "file_id", "url", "status", "fetched_at", "record_id", "record_offset")
        connection.execute(
            sa.insert(tables.superseded).values({name: row[name] for name in kept} | {"cause": "outage"})
        )


@contextlib.contextmanager
def revisits_as_first_released():
    """Meanwhile the revisit of a 304 holds its head."""
    revisit = records.revisit

    def with_head(shared, exchange, original):
        lines = revisit(shared, exchange, original).head.decode().splitlines(keepends=True)
        kept = "".join(line for line in lines[3:-4] if not line.startswith("WARC-Truncated"))
        return records._whole("revisit", kept, "application/http;msgtype=response", exchange.response.head)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(records, "revisit", with_head)
        yield


def index_fields(lines):
    return [json.loads(line.split(" ", 2)[2]) for line in lines]


def wacz_index(path):
    with zipfile.ZipFile(path) as package:
        return index_fields(gzip.decompress(package.read("indexes/index.cdx.gz")).decode().splitlines())


def wacz_pages(path):
    with zipfile.ZipFile(path) as package:
        return [json.loads(line) for line in package.read("pages/pages.jsonl").splitlines()[1:]]

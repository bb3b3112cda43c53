"""The size of the archive's index, and what a look-up costs as it grows."""

from __future__ import annotations

import contextlib
import os
import random
import statistics
import time
from collections.abc import Iterator

import psycopg
import sqlalchemy as sa

from benchmarks import filling, plans
from benchmarks.running import scratch
from harvester import services
from harvester.archive.records import label
from harvester.archive.storage import FolderStorage
from harvester.services.caller import Caller
from harvester.services.common import Paging
from harvester.urls.index_keys import pywb_key
from harvester_db import schema
from harvester_db.archive import entries
from harvester_db.archive.entries import Entry
from harvester_db.core import tables
from harvester_db.core.database import Database
from harvester_workers.servers import Postgres

_SIZES = "200000 2000000"
_MOST_IN_A_WORKSPACE = 2_000_000
_SETTINGS = ("fsync=off", "wal_level=minimal", "max_wal_senders=0", "max_wal_size=8GB", "shared_buffers=2GB")
_PAGES, _HOSTS_IN_A_FILE, _RUNS = 100, 500, 4
_WORDS = ("news", "council", "harbour", "election", "minutes", "culture", "report", "gallery", "debate", "weather")
_COPIED = "record_offset, record_length, seed_id, status, is_revisit, stands, key, url, media_type, digest"
_AGAIN = f"""
    INSERT INTO entries (time, file_id, {_COPIED})
    SELECT time + 86400 * :run, :file, {_COPIED} FROM entries WHERE file_id = :first
"""


def index() -> Iterator[str]:
    """The index with each of the numbers of captures in $CAPTURES. Every URL is captured in four runs."""
    for captures in map(int, os.environ.get("CAPTURES", _SIZES).split()):
        with scratch() as folder, contextlib.ExitStack() as stack:
            postgres = Postgres(folder / "postgres")
            postgres.start(*_SETTINGS)
            stack.callback(postgres.stop)
            database = stack.enter_context(contextlib.closing(Database(postgres.url())))
            yield from _measured(Caller(database, lambda: FolderStorage(folder)), captures, "Postgres", "blocks")
        if captures <= _MOST_IN_A_WORKSPACE:
            with scratch() as folder, contextlib.closing(Database(folder / "harvester.db")) as database:
                yield from _measured(Caller(database, lambda: FolderStorage(folder)), captures, "SQLite", "steps")


def _measured(caller: Caller, captures: int, engine: str, unit: str) -> Iterator[str]:
    database, hosts = caller.database, captures // _RUNS // _PAGES
    schema.upgrade(database)
    empty, sizes = _bytes(database), []
    for run in range(_RUNS):
        _add_run(database, run, hosts)
        sizes.append((_bytes(database) - empty) / ((run + 1) * hosts * _PAGES))
    if database.is_remote:
        filling.settle(str(database.location))
    length = statistics.mean(len(_url(host, page)) for host in range(100) for page in range(_PAGES))
    yield f"{engine}, {captures:,} captures of URLs of {length:.0f} characters:"
    yield f"  bytes for a capture, after each run: {', '.join(f'{size:.0f}' for size in sizes)}"
    chance = random.Random(1)
    for match, expected in (("url", _RUNS), ("domain", 50)):
        seconds = []
        with plans.work_counted(database) as work:
            _look_up(caller, match, 0, expected)
        for host in chance.sample(range(hosts), 200):
            began = time.perf_counter()
            _look_up(caller, match, host, expected)
            seconds.append(time.perf_counter() - began)
        yield f"  by {match}: {work.amount:,} {unit}, median {1000 * statistics.median(seconds):.1f} ms"


def _look_up(caller: Caller, match: str, host: int, expected: int) -> None:
    address = _url(host, 7) if match == "url" else f"*.{_host(host)}"
    found = services.reading.history.list_captures(caller, address, paging=Paging())
    assert len(found.items) == expected


def _add_run(database: Database, run: int, hosts: int) -> None:
    """Add a job whose files each hold many hosts, in no order, and are indexed one at a time."""
    chance = random.Random(run)
    job = {"id": run + 1, "state": "finished", "template": {}, "secrets": {}, "channel": "", "priority": 0}
    job |= {"max_shifts": 1, "reported": True, "closed": True, "is_overtime": False, "created_at": 0}
    database.write_one(tables.jobs.insert().values(job))
    order = chance.sample(range(hosts), hosts)
    for start in range(0, hosts, _HOSTS_IN_A_FILE):
        file_id = run * hosts + start + 1
        file = {"id": file_id, "job_id": run + 1, "name": f"{file_id}.warc.gz", "state": "stored", "disk": ""}
        database.write_one(tables.files.insert().values(file | {"index_due": -1 if run else 1}))
        if run:
            database.write_one(sa.text(_AGAIN).bindparams(run=run, file=file_id, first=start + 1))
            continue
        urls = (_url(host, page) for host in order[start : start + _HOSTS_IN_A_FILE] for page in range(_PAGES))
        moment = 1_800_000_000
        found = [
            Entry(pywb_key(url), moment, file_id, 9000 * n, 9000, url, 200, "text/html", label(chance.randbytes(20)), n)
            for n, url in enumerate(urls)
        ]
        entries.replace(database, file_id, 1, found)


def _host(number: int) -> str:
    return f"{_WORDS[number % 10]}-{number}.test"


def _url(host: int, page: int) -> str:
    """A fifth have capitals, and so cannot be rebuilt from their keys."""
    section, first, second = (_WORDS[(host + page) // 10**place % 10] for place in range(3))
    path = f"{section}/2027/{first}-{second}-{1000 + page}.html"
    return f"https://www.{_host(host)}/{path if page % 5 else path.title()}"


def _bytes(database: Database) -> int:
    """The table with its indexes, or for SQLite the whole database."""
    if database.is_remote:
        with psycopg.connect(str(database.location)) as connection:
            return int(next(connection.execute("SELECT pg_total_relation_size('entries')"))[0])
    with database.read() as connection:
        count, size = (connection.exec_driver_sql(f"PRAGMA page_{what}").scalar_one() for what in ("count", "size"))
    return int(count * size)

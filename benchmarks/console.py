"""The console's pages, on a job of a million captures."""

from __future__ import annotations

import contextlib
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import requests

from benchmarks import audit, filling
from benchmarks.rig import Rig
from benchmarks.running import ENVIRONMENT, HARVESTER, scratch
from harvester.accounts import users
from harvester.planning import uploads
from harvester.planning.harvests import firing, store
from harvester.urls.canonical import key_of
from harvester_db import schema
from harvester_db.core import bulk, tables
from harvester_db.core.database import Database
from harvester_db.core.job_transaction import job_transaction
from harvester_db.model import UrlEvent
from harvester_db.planning import jobs

_DOMAINS, _CAPTURED, _QUEUED = 1000, 1000, 200  # the last two are for each domain
_PAGES = (
    *("/", "/jobs", "/jobs/1", "/jobs/1/frontier", "/jobs/1/traps", "/jobs/1/log", "/jobs/1/log?text=nowhere"),
    *("/jobs/1/log?status=404", "/jobs/1/files", "/harvests", "/harvests/all", "/harvests/all/seeds", "/runs/1"),
    *("/new", "/explain?url=d7.test/item/500", "/explain?url=d7.test/unseen", "/complaints?site=d7.test"),
    *("/reports", "/domains", "/templates", "/channels"),
)
_URL = ("id", "job_id", "key", "url", "queue_id", "state", "parent_id", "seed_id", "hops", "cost", "priority")


def console() -> Iterator[str]:
    """21 pages, 5 times each, with a million captures and 200,000 queued URLs in one job on 1,000 domains."""
    with scratch() as folder, contextlib.closing(Database(folder / "harvester.db")) as database:
        schema.upgrade(database)
        _fill(database)
        yield f"workspace: {_timed(database, folder, {}, '--workspace', str(folder))}"
    with scratch() as folder, Rig(folder) as rig:
        _fill(rig.database)
        filling.settle(str(rig.database.location))
        yield f"Postgres: {_timed(rig.database, folder, rig.env)}"


def _fill(database: Database) -> None:
    seeds = [f"d{number}.test" for number in range(_DOMAINS)]
    firing.start(database, store.apply(database, uploads.harvest(database, f"name = 'all'\nseeds = {seeds}"))[0])
    jobs.pause(database, 1, "paused by the operator")  # so that the server fetches nothing
    began = time.time() - 86400
    with job_transaction(database, 1) as change:
        connection, queues = change.connection, change.queues_named(seeds)
        file = {"id": 1, "job_id": 1, "name": "all.warc.gz", "state": "stored", "disk": "old"}
        bulk.insert(connection, tables.files, [*file], [tuple(file.values())])
        for page in range(1, _CAPTURED + _QUEUED + 1):
            urls, captures = [], []
            for place, name in enumerate(seeds, 1):
                href, row_id, queue = f"http://{name}/item/{page}", page * _DOMAINS + place, queues[name]
                state = "done" if page <= _CAPTURED else "pending"
                urls.append((row_id, 1, key_of(href), href, queue.id, state, place, place, "L", 1, 1000))
                captures.append(
                    {"job_id": 1, "file_id": 1, "url_id": row_id, "queue_id": queue.id, "seed_id": place, "url": href}
                    | {"host": name, "origin": f"http://{name}", "hops": "L", "status": 200, "media_type": "text/html"}
                    | dict.fromkeys(("size", "payload_size", "milliseconds", "record_offset", "record_length"), 9000)
                    | dict.fromkeys(("logged_at", "fetched_at"), began + page)
                    | {"digest": f"sha1:{row_id:032}", "notes": "", "record_id": f"urn:{row_id}", "chunked": False}
                )
            bulk.insert(connection, tables.urls, _URL, urls)
            if page <= _CAPTURED:
                bulk.insert(connection, tables.captures, [*captures[0]], [tuple(row.values()) for row in captures])
        for queue in queues.values():
            queue.objects = _CAPTURED
            change.move_url(queue, None, UrlEvent.ACCEPT, _QUEUED)
        change.count(objects=_DOMAINS * _CAPTURED)


def _timed(database: Database, folder: Path, env: Mapping[str, str], *arguments: str) -> str:
    token = users.new_token(database, users.add(database, "reader", "admin", "a long password"), "session")[1]
    command = [str(HARVESTER), "serve", "--port", "0", *arguments]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with (
        subprocess.Popen(command, env={**ENVIRONMENT, **env}, cwd=folder, **pipes) as server,
        requests.Session() as client,
    ):
        assert server.stdout
        try:
            url = server.stdout.readline().split()[-1].rstrip("/")
            client.trust_env = False
            client.cookies.set(f"harvester_session_{url.rpartition(':')[2]}", token)
            client.get(f"{url}/account")
            times = [(_seconds(client, url + path), path) for _ in range(5) for path in _PAGES]
        finally:
            server.terminate()
    (slowest, path), median = max(times), statistics.median(seconds for seconds, _ in times)
    return f"median {median * 1000:.0f} ms; slowest {slowest * 1000:.0f} ms, for {path}"


def _seconds(client: requests.Session, url: str) -> float:
    began = time.monotonic()
    status = client.get(url, allow_redirects=False).status_code
    audit.need(status == 200, f"{url} answered with status {status}")
    return time.monotonic() - began

"""Snapshots of many domains, and a database after many runs."""

from __future__ import annotations

import contextlib
import functools
import json
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks import audit, running, sites
from benchmarks.rig import Rig, wait_until
from benchmarks.running import ENVIRONMENT, HARVESTER, Cost, scratch
from benchmarks.server import Server
from harvester.local.service import Service
from harvester.local.workspace import Workspace
from harvester.planning.harvests import firing, store
from harvester.reports.job.pruning import prune
from harvester.urls.address_guard import read_network
from harvester_db.planning import runs
from harvester_db.postcrawl import closing

_PLANNED, _CRAWLED = 1_000_000, 20_000
_RUNS, _PAGES = 200, 50


def _define(folder: Path, env: Mapping[str, str], name: str, text: str, options: str) -> Cost:
    (folder / "h.toml").write_text(
        f'name = "{name}"\n{text}\n[options]\nset.http.contact = "us@library.test"\n{options}'
    )
    return running.run(HARVESTER, "harvest", "apply", "h.toml", cwd=folder, env=env)


def _import(folder: Path, env: Mapping[str, str], count: int) -> Cost:
    (folder / "domains").write_text("".join(f"d{number}.test\n" for number in range(count)))
    return running.run(HARVESTER, "domain", "import", "domains", cwd=folder, env=env)


def plan() -> Iterator[str]:
    """Importing a million domains into Postgres, and making the jobs of their snapshot."""
    with scratch() as folder, Rig(folder) as rig:
        imported = _import(folder, rig.env, _PLANNED)
        _define(folder, rig.env, "all", 'kind = "snapshot"', 'bytes_per_domain = "10MB"')
        planned = running.run(HARVESTER, "harvest", "start", "all", cwd=folder, env=rig.env)
        run = runs.get(rig.database, 1)
    audit.need((run.pending, run.cursor) == (_PLANNED, None), f"{run.pending} seeds are queued")
    yield f"import: {imported.seconds:.0f} s, {imported.megabytes:.0f} MB"
    yield f"planning {run.jobs} jobs: {planned.seconds:.0f} s, {planned.megabytes:.0f} MB"


def snapshot() -> Iterator[str]:
    """20,000 domains on a fleet, capped at 3 pages and then at 10. A third are dead, and a tenth have 8 pages."""
    small, large = (sites.tree(size, 7, sites.short_pages()) for size in (1, 8))

    def site(host: str, path: str) -> tuple[str, bytes] | None:
        number = int(host.removeprefix("www.")[1:].partition(".")[0])
        if number % 3 == 0:
            raise ConnectionError
        return (large if number % 10 == 1 else small)(host, "/0" if path == "/" else path)

    alive = [number for number in range(_CRAWLED) if number % 3]
    wanted = sum(2 + 7 * (number % 10 == 1) for number in alive)
    with Server(site) as web, scratch() as folder, Rig(folder) as rig:
        _import(folder, rig.env, _CRAWLED)
        rig.start("scheduler")
        rig.start("worker", "--concurrency", 2)
        for step, cap in ((1, 3), (2, 10)):
            began, text = time.monotonic(), 'kind = "snapshot"\n' + 'continues = "step1"' * (step == 2)
            _define(
                folder,
                rig.env,
                f"step{step}",
                text,
                f'delay = 0\nproxy = "{web.origins[0]}"\nobjects_per_domain = {cap}',
            )
            wait_until(functools.partial(_is_closed, rig, step), 1800)
            command = [str(HARVESTER), "report", "--by", "stop-reason", "--harvest", f"step{step}", "--json"]
            rows = json.loads(subprocess.check_output(command, env=ENVIRONMENT | rig.env))
            urls = ", ".join(f"{row['domains']} {row['stop_reason']} ({row['objects']} URLs)" for row in rows)
            yield f"step {step}: {time.monotonic() - began:.0f} s; domains: {urls}"
        rig.stop("worker")
        audit.need(len(audit.archived(rig.archive)) == wanted, f"the archive does not hold {wanted} URLs")


def growth() -> Iterator[str]:
    """200 runs of an unchanged site of 50 pages in a workspace, pruned after each."""
    sizes = []
    with Server(sites.tree(_PAGES, 6, sites.short_pages())) as web, scratch() as folder:
        _define(folder, {}, "same", f'seeds = "{web.origins[0]}/0"', "delay = 0\nset.extract.favicon = false")
        workspace = Workspace(folder / "harvest")
        with workspace.claim():
            for number in range(1, _RUNS + 1):
                firing.start(workspace.database, store.named(workspace.database, "same"))
                service = Service(workspace, [read_network("127.0.0.0/8")])
                service.run(lambda job=number: closing.is_done(workspace.database, job), fires=False)  # type: ignore[misc]
                prune(workspace.database, workspace.storage, workspace.folder, number, with_frontier=False)
                if number in (_RUNS // 10, _RUNS):
                    sizes.append(_tables(workspace.folder / "harvester.db"))
            audit.need(
                sum(run.objects for run in runs.newest(workspace.database, _RUNS)) == _RUNS * _PAGES, "runs fell short"
            )
    (rows_before, bytes_before), (rows, size), between = *sizes, _RUNS - _RUNS // 10
    grown = {name: (count - rows_before[name]) / between for name, count in rows.items() if count != rows_before[name]}
    yield f"{(size - bytes_before) / between:.0f} bytes a run; left: {rows['urls']} URLs, {rows['captures']} captures"
    yield f"rows a run: {', '.join(f'{count:g} {name}' for name, count in grown.items())}"


def _tables(path: Path) -> tuple[dict[str, int], int]:
    with contextlib.closing(sqlite3.connect(path)) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names}
        pages, free, size = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
    return rows, (pages - free) * size


def _is_closed(rig: Rig, run_id: int) -> bool:
    return any(run.id == run_id and run.is_closed for run in runs.newest(rig.database, 1))

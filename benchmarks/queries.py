"""What the scheduler's tick and the operator's questions cost, as the database grows."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping

from benchmarks import filling, plans, snapshot_rows
from benchmarks.running import scratch
from benchmarks.snapshot_rows import FINISHED, RUNNING
from harvester import services
from harvester.planning.reconciler import Reconciler
from harvester.reports.attention import Attention
from harvester.services.caller import Caller
from harvester.services.common import Paging
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import commit, files, leases
from harvester_db.model import Batch
from harvester_db.planning import shifts
from harvester_workers.servers import Postgres

_SIZES = "25000 250000"
_MOST_IN_A_WORKSPACE = 500_000
_FAST_FILL = ("fsync=off", "wal_level=minimal", "max_wal_senders=0", "max_wal_size=4GB", "maintenance_work_mem=1GB")


def questions(database: Database) -> dict[str, Callable[[], object]]:
    """Return the things to measure, by name. The last can be done only once."""
    caller, reconciler = Caller(database), Reconciler(database, lambda *_: None, lease_seconds=30)
    reconciler.tick(leads=False)  # A scheduler reads each job's template only once.

    def lease_queues() -> None:
        joined = leases.join(database, RUNNING, "benchmark", 30)
        assert joined
        commit.commit(database, joined[0], Batch(take=100, take_order="longest"))
        leases.leave(database, joined[0])

    return {
        "tick": lambda: (reconciler.tick(leads=False), shifts.channels_with_chores(database)),
        "job show, running": lambda: services.jobs.get_job_in_brief(caller, RUNNING),
        "job show, finished": lambda: services.jobs.get_job_in_brief(caller, FINISHED),
        "complaints": lambda: services.complaints.get_domain_report(caller, "d8.test"),
        "home page": lambda: services.overview.get_overview(caller, attention=Attention(database, None), flower=None),
        "run page": lambda: services.planning.runs.get_run(caller, 1),
        "progress": lambda: services.jobs.get_job_progress(caller, RUNNING),
        "explain": lambda: services.overview.explain_url(caller, "http://d8.test/0"),
        "explain, unseen": lambda: services.overview.explain_url(caller, "http://d8.test/unseen"),
        "log search": lambda: services.jobs.search_log(caller, RUNNING, Paging(), "nowhere"),
        "frontier show": lambda: services.frontier.get_frontier(caller, RUNNING),
        "job show --json": lambda: services.jobs.get_job(caller, RUNNING),
        "qa misses": lambda: services.qa.list_misses(caller, FINISHED),
        "leasing the longest": lease_queues,
        "giving up a file": lambda: files.give_up(database, files.named(database, ["file-3"])["file-3"]),
    }


def queries() -> Iterator[str]:
    """The tick and the reports at 0.1 and 1 million URLs, or at four for each of the numbers in $DOMAINS."""
    for domains in map(int, os.environ.get("DOMAINS", _SIZES).split()):
        with scratch() as folder:
            postgres = Postgres(folder / "postgres")
            postgres.start(*_FAST_FILL, "autovacuum=off")
            with contextlib.closing(Database(postgres.url())) as database, contextlib.ExitStack() as stack:
                stack.callback(postgres.stop)
                yield from _measured(database, domains, "Postgres", "blocks")
        if domains <= _MOST_IN_A_WORKSPACE:
            with scratch() as folder, contextlib.closing(Database(folder / "harvester.db")) as database:
                yield from _measured(database, domains, "SQLite", "steps")


def _measured(database: Database, domains: int, engine: str, unit: str) -> Iterator[str]:
    schema.upgrade(database)
    snapshot_rows.fill(database, domains)
    if database.is_remote:
        filling.settle(str(database.location))
    yield f"{engine}, {domains:,} domains and {4 * domains:,} URLs:"
    yield from costs(database, questions(database), unit)


def costs(database: Database, asked: Mapping[str, Callable[[], object]], unit: str) -> Iterator[str]:
    for name, ask in asked.items():
        with plans.work_counted(database) as work:
            began = time.monotonic()
            ask()
            seconds = time.monotonic() - began
        yield f"  {name:20}{work.amount:14,} {unit}{1000 * seconds:10,.0f} ms"

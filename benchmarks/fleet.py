"""The fleet on one machine: against the embedded crawl, and with a large database."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import sqlalchemy as sa

from benchmarks import audit, embedded, filling, plans, running, sites
from benchmarks.embedded import LATENCY, PAGES, ROUNDS, URLS
from benchmarks.rig import Rig, wait_until
from benchmarks.running import HARVESTER, scratch
from benchmarks.server import Server
from harvester.planning.jobs import lifecycle
from harvester.planning.reconciler import Reconciler
from harvester.policy.scheduling.lease_policy import LONGEST_BATCH
from harvester.seeds import Seed
from harvester.template import load
from harvester_db.planning import jobs

_QUEUES, _QUEUED, _CAPTURES = 100_000, 50, 5_000_000
_WARM_UP, _MEASURED = 10, 30
_SITES = 100
# The small jobs begin together and so commit in bursts. Only a whole number of their batches gives a fair mean.
_STEADY = 3 * LONGEST_BATCH
_STATEMENTS = sa.text("SELECT sum(calls) FROM pg_stat_statements")


def fleet() -> Iterator[str]:
    """The broad workload on a fleet with two processes, from `submit` to the last stored file."""
    with embedded.broad_web() as web:
        rounds = [(embedded.crawl_broadly(web).seconds, *_submit(web)) for _ in range(ROUNDS)]
    alone, together = median(run[0] for run in rounds), median(run[1] for run in rounds)
    yield f"embedded {URLS / alone:.0f} URLs/s, fleet {URLS / together:.0f}: {alone / together:.0%}"
    parts = (f"{name} {1000 * median(run[2][name] for run in rounds) / URLS:.2f}" for name in rounds[0][2])
    yield f"ms CPU per URL: {', '.join(parts)}"


def _submit(web: Server) -> tuple[float, dict[str, float]]:
    with scratch() as folder, Rig(folder) as rig:
        rig.start("scheduler")
        rig.start("worker", "--concurrency", 2)
        time.sleep(3)  # for the pool to be up, as a fleet's is
        seeds, before = running.write_seeds(folder, web.origins), rig.cpu()
        cost = running.run(HARVESTER, "submit", "--wait", "--delay", 0, "--seeds", seeds, cwd=folder, env=rig.env)
        cpu = {name: spent - before[name] for name, spent in rig.cpu().items()}
        audit.check(rig.archive, sites.tree_urls(web.origins, PAGES))
    return cost.seconds, cpu


def small() -> Iterator[str]:
    """100 sites on a fleet with one process, as one job and as 100 jobs: with a delay of 1 s, and of 5 s."""
    for delay in (1, 5):
        yield from _as_one_job_and_many(delay)


def _as_one_job_and_many(delay: float) -> Iterator[str]:
    costs = []
    with Server(sites.tree(10**6, 6, sites.real_pages()), latency=LATENCY) as web:
        for count in (1, _SITES):
            urls, statements, cpu = _steady_cost(web, count, delay)
            # A crawl that is short of CPU commits more URLs at a time, and so would seem cheaper.
            audit.need(urls > 0.75 * _SITES * _STEADY / delay, "the machine is too busy to keep up with the delay")
            costs.append(sum(cpu.values()) / urls)
            parts = ", ".join(f"{name} {1000 * spent / urls:.2f}" for name, spent in cpu.items())
            yield f"as {count}: {urls / _STEADY:.0f} URLs/s, {sum(cpu.values()) / _STEADY:.0%} of a core"
            yield f"  per URL: {statements / urls:.1f} statements; ms CPU: {parts}"
    yield f"with a delay of {delay} s: {costs[1] / costs[0]:.2f} times the CPU per URL"


def _steady_cost(web: Server, count: int, delay: float) -> tuple[int, int, dict[str, float]]:
    """The requests, the database's statements and the CPU seconds, once all of `count` jobs are under way."""
    template = load.load(None, {"http.proxy": web.origins[0], "politeness.delay": delay})
    seeds = [Seed(f"http://d{n}.test/0", False) for n in range(_SITES)]
    with scratch() as folder, Rig(folder) as rig:
        rig.database.write_one(sa.text("CREATE EXTENSION pg_stat_statements"))
        rig.database.close()
        rig.postgres.stop()
        rig.postgres.start("shared_preload_libraries=pg_stat_statements")
        job_ids = [lifecycle.create(rig.database, template, seeds[n::count]) for n in range(count)]
        rig.start("scheduler")
        rig.start("worker", "--concurrency", 1)
        wait_until(lambda: all(jobs.get(rig.database, job_id).objects for job_id in job_ids))
        time.sleep(2 * _WARM_UP)
        web.hits()
        statements, before = rig.database.rows(_STATEMENTS)[0][0], rig.cpu()
        time.sleep(_STEADY)
        cpu = {name: spent - before[name] for name, spent in rig.cpu().items()}
        urls, statements = len(web.hits()), rig.database.rows(_STATEMENTS)[0][0] - statements
        rig.stop("worker")
        counted = sum(jobs.get(rig.database, job_id).objects for job_id in job_ids)
        audit.need(len(audit.archived(rig.archive)) == counted, f"the archive does not hold the {counted} URLs counted")
    return urls, int(statements), cpu


def large() -> Iterator[str]:
    """5 million queued URLs in 100,000 queues and 5 million captures, against an empty database."""
    with Server(sites.tree(10**6, 6, sites.real_pages()), latency=LATENCY) as web:
        with scratch() as folder, Rig(folder) as rig:
            empty, _ = _steady_rate(rig, _job(rig, web, 2000))
        yield f"empty: {empty:.0f} URLs/s"
        with scratch() as folder, Rig(folder) as rig:
            url, old = rig.postgres.url(), _job(rig, web, 1)
            lifecycle.cancel(rig.database, old)
            filling.add_captures(url, old, _CAPTURES)
            # Their files are made up, and a worker would take the empty archive for a disk that is not mounted.
            rig.archive.mkdir(exist_ok=True)
            (rig.archive / ".harvester-mounted").touch()
            filling.queue_pages(url, job_id := _job(rig, web, _QUEUES), _QUEUED)
            filling.settle(url)
            size = sum(path.stat().st_size for path in (rig.postgres.folder / "data" / "base").rglob("*"))
            full, ticks = _steady_rate(rig, job_id)
            yield f"{size / 1e9:.1f} GB: {full:.0f} URLs/s, {full / empty:.0%} of that"
            yield f"a scheduler's tick: {median(ticks):.3f} s, and {max(ticks):.3f} s at the most"
            yield from _plans(rig, job_id)


def _job(rig: Rig, web: Server, domains: int) -> int:
    template = load.load(None, {"politeness.delay": 0, "http.proxy": web.origins[0]})
    return lifecycle.create(rig.database, template, [Seed(f"http://d{n}.test/0", False) for n in range(domains)])


def _steady_rate(rig: Rig, job_id: int) -> tuple[float, list[float]]:
    """URLs a second, and the seconds that ticks took meanwhile."""
    rig.start("scheduler")
    rig.start("worker", "--concurrency", 2)
    wait_until(lambda: jobs.get(rig.database, job_id).objects)
    time.sleep(_WARM_UP)
    second_scheduler, ticks = Reconciler(rig.database, lambda *_: None, lease_seconds=30), []
    first = last = jobs.get(rig.database, job_id)
    while last.now - first.now < _MEASURED:
        began = time.monotonic()
        second_scheduler.tick(leads=False)
        ticks.append(time.monotonic() - began)
        time.sleep(2)
        last = jobs.get(rig.database, job_id)
    rig.stop("worker")
    rig.stop("scheduler")
    counted = jobs.get(rig.database, job_id).objects
    audit.need(len(audit.archived(rig.archive)) == counted, f"the archive does not hold the {counted} URLs counted")
    return (last.objects - first.objects) / (last.now - first.now), ticks


def _plans(rig: Rig, job_id: int) -> Iterator[str]:
    plans.log_plans(rig.postgres.url())
    before = jobs.get(rig.database, job_id).objects
    rig.start("scheduler")
    rig.start("worker", "--concurrency", 2)
    wait_until(lambda: jobs.get(rig.database, job_id).objects > before + 10_000)
    rig.stop("worker")
    found = plans.read(Path(rig.postgres.folder, "postgres.log"))
    audit.need(found, "Postgres logged no plan")
    yield f"{len(found)} plans read a large table, and {sum('Seq Scan' in line for line in found)} scan one:"
    yield from (f"  {line}" for line in found)

"""The reports, as lines of text in the layout of Heritrix's. No value holds a space, save in a last column."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from harvester.formatting import iso_time, readable_size, readable_time
from harvester.reports.job import lacks
from harvester.reports.job.seeds import SeedResult
from harvester_db.crawl.trap_states import Listed
from harvester_db.model import Job, JobState
from harvester_db.reporting.reports import QueueReport, Tally

NAMES = ("crawl", "seeds", "domains", "hosts", "mimetype", "responsecode", "traps")


def seeds(results: Iterable[SeedResult]) -> Iterator[str]:
    yield "[code] [status] [seed] [redirect] [note]\n"
    for seed in results:
        note = seed.failure or ("the redirect leaves the scope" if seed.left_scope else "-")
        outcome = "CRAWLED" if seed.status > 0 else "NOTCRAWLED"
        yield f"{seed.status} {outcome} {seed.url} {seed.redirect or '-'} {note}\n"


def hosts(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [#bytes] [host] [#revisit-urls] [#revisit-bytes]\n"
    yield from (
        f"{tally.urls} {tally.bytes} {tally.name} {tally.revisits} {tally.revisit_bytes}\n" for tally in tallies
    )


def media_types(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [#bytes] [mime-types]\n"
    yield from (f"{tally.urls} {tally.bytes} {tally.name}\n" for tally in tallies)


def statuses(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [rescode]\n"
    yield from (f"{tally.urls} {tally.name}\n" for tally in tallies)


def domains(queues: Iterable[QueueReport], job: Job, missing: Mapping[str, int] | None) -> Iterator[str]:
    yield "[#urls] [#bytes] [domain] [#remaining] [stop-reason]\n"
    for queue in queues:
        remaining = queue.pending + queue.parked
        yield f"{queue.objects} {queue.bytes} {queue.name} {remaining} {stop_reason(queue, job, missing)}\n"


def stop_reason(queue: QueueReport, job: Job, missing: Collection[str] | None = None) -> str:
    if queue.stop_reason:
        return queue.stop_reason
    if queue.pending:
        return f"job-{job.reason}" if job.state == JobState.FINISHED else "unfinished"
    if queue.parked:
        return "host-limit"
    return "blocked" if queue.removed and "blocked" in (missing or {}) else "completed"


def crawl(
    job: Job, summary: Mapping[str, Any], seed_results: Sequence[SeedResult], by_host: Sequence[Tally]
) -> Iterator[str]:
    seconds, crawled = max(summary["seconds"], 0.001), sum(1 for seed in seed_results if seed.status > 0)
    fields = {
        "job": job.id,
        "status": f"{job.state}: {job.reason}" if job.reason else "unfinished",
        "started": iso_time(job.created_at),
        "ended": iso_time(job.ended_at) if job.ended_at else "-",
        "duration": readable_time(summary["seconds"]),
        "seeds crawled": crawled,
        "seeds not crawled": len(seed_results) - crawled,
        "hosts visited": sum(1 for host in by_host if host.name != "dns:"),
        "URLs captured": summary["captured"],
        "URLs captured as revisits": summary["revisits"],
        "URLs captured as error answers": summary["errors"],
        "URLs failed": summary["failed"],
        "URLs pending": summary["pending"],
        "URLs missing": lacks.by_cause(summary["missing"]),
        "bytes captured": f"{summary['bytes']} ({readable_size(summary['bytes'])})",
        "URLs a second": f"{summary['captured'] / seconds:.2f}",
        "kB a second": f"{summary['bytes'] / seconds / 1000:.0f}",
        "WARC files": len(summary["files"]),
    }
    return (f"{label}: {value}\n" for label, value in fields.items())


def traps(found: Iterable[Listed]) -> Iterator[str]:
    yield "[#parked] [#fetched] [#new] [#barren] [state] [kind] [shape] [rule]\n"
    for row in found:
        trap = row.finding
        counts = f"{row.parked} {trap.fetched} {trap.new} {trap.barren}"
        yield f"{counts} {trap.state} {trap.kind.replace(' ', '-')} {trap.shape} {trap.rule or '-'}\n"

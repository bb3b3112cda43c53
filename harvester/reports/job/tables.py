"""The reports, as lines of text in the layout of Heritrix's. No value holds a space, save in a last column."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    for one in results:
        note = one.failure or ("the redirect leaves the scope" if one.left_scope else "-")
        yield f"{one.status} {'CRAWLED' if one.status > 0 else 'NOTCRAWLED'} {one.url} {one.redirect or '-'} {note}\n"


def hosts(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [#bytes] [host] [#revisit-urls] [#revisit-bytes]\n"
    yield from (f"{one.urls} {one.bytes} {one.name} {one.revisits} {one.revisit_bytes}\n" for one in tallies)


def media_types(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [#bytes] [mime-types]\n"
    yield from (f"{one.urls} {one.bytes} {one.name}\n" for one in tallies)


def statuses(tallies: Iterable[Tally]) -> Iterator[str]:
    yield "[#urls] [rescode]\n"
    yield from (f"{one.urls} {one.name}\n" for one in tallies)


def domains(queues: Iterable[QueueReport], job: Job, missing: Mapping[str, int] | None) -> Iterator[str]:
    yield "[#urls] [#bytes] [domain] [#remaining] [stop-reason]\n"
    for one in queues:
        yield f"{one.objects} {one.bytes} {one.name} {one.pending + one.parked} {stop_reason(one, job, missing)}\n"


def stop_reason(queue: QueueReport, job: Job, missing: Mapping[str, int] | None = None) -> str:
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
    seconds, crawled = max(summary["seconds"], 0.001), sum(one.status > 0 for one in seed_results)
    fields = {
        "job": job.id,
        "status": f"{job.state}: {job.reason}" if job.reason else "unfinished",
        "started": iso_time(job.created_at),
        "ended": iso_time(job.ended_at) if job.ended_at else "-",
        "duration": readable_time(summary["seconds"]),
        "seeds crawled": crawled,
        "seeds not crawled": len(seed_results) - crawled,
        "hosts visited": sum(one.name != "dns:" for one in by_host),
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
    for one in found:
        shape, kind, state, fetched, new, barren, _, rule, _ = one.finding
        yield f"{one.parked} {fetched} {new} {barren} {state} {kind.replace(' ', '-')} {shape} {rule or '-'}\n"

"""A job's metadata WARC: how it was set up, what it did, and an index. The records have NetarchiveSuite's names."""

from __future__ import annotations

import socket
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from urllib.parse import quote, urlencode

from harvester import urls
from harvester.archive import records
from harvester.archive.info import harvest_info
from harvester.archive.records import Record
from harvester.fetch.spool import Spool
from harvester.formatting import compact_time, iso_time, one_line
from harvester.reports.job import crawl_log, tables
from harvester.reports.job.report import JobReport
from harvester.template import load, secrets
from harvester.template.model import Template
from harvester.urls.domains import registered_domain
from harvester.urls.index_keys import pywb_key
from harvester.version import __version__
from harvester_db.core.database import Database
from harvester_db.crawl import files, subrequests, superseded
from harvester_db.description import versions
from harvester_db.model import File, Superseded
from harvester_db.planning import jobs, registry
from harvester_db.postcrawl import closing

_PIECE = 128 * 1024


def records_of(database: Database, report: JobReport, template: Template, name: str, scratch: Path) -> Iterator[Record]:
    job, info = report.job, harvest_info(report.job, template)
    fields = {
        "software": f"Harvester/{__version__}",
        "format": "WARC File Format 1.1",
        "hostname": socket.gethostname(),
    }
    warcinfo = records.warcinfo(name, fields | {"conformsTo": records.SPECIFICATION, "isPartOf": str(job.id)})
    yield warcinfo
    harvest, run = info.get("harvestInfo.origHarvestDefinitionID", "0"), info.get("harvestInfo.harvestNum", "0")
    usual = {"heritrixVersion": f"harvester-{__version__}", "harvestid": harvest, "jobid": job.id}
    versioned = {"majorversion": 1, "minorversion": 0, "harvestid": harvest, "harvestnum": run, "jobid": job.id}

    def record(path: str, block: Spool, query: dict[str, object] = usual, kind: str = "text/plain") -> Record:
        uri = f"metadata://{quote(template.warc.organisation)}/crawl/{path}?{urlencode(query)}"
        return records.resource(records.about(uri, job.ended_at or job.now, warcinfo.id), kind, block)

    def spooled(lines: Iterable[str]) -> Spool:
        spool, pieces, size = Spool(scratch), [], 0
        for line in lines:
            pieces.append(line)
            if (size := size + len(line)) > _PIECE:
                spool.write("".join(pieces).encode())
                pieces, size = [], 0
        spool.write("".join(pieces).encode())
        return spool

    seeds = [seed.url for seed in jobs.plan(database, job.id).seeds if seed.parent_id is None]
    domains = list({registered_domain(urls.split(seed).host) for seed in seeds})
    aliases = (f"{alias} is an alias for {domain}\n" for alias, domain in registry.aliases_of(database, domains))
    yield record("setup/aliases", spooled(aliases), versioned)
    earlier = ",".join(map(str, closing.jobs_referred_to(database, job.id)))
    yield record("setup/duplicatereductionjobs", spooled([earlier]), versioned)
    yield record("setup/template.toml", spooled([load.as_toml(secrets.hidden(template), is_whole=True)]))
    yield record("setup/harvestInfo.xml", spooled(_as_xml(info)), kind="text/xml")
    yield record("setup/seeds.txt", spooled(f"{seed}\n" for seed in seeds))
    if versions.has_any(database, job.id):
        from harvester.planning.descriptions import of_jobs  # Most crawls have none, and need not wait for this.

        yield record("setup/description.json", spooled(of_jobs.as_json(database, job.id)), kind="application/json")
    for table in tables.NAMES:
        yield record(f"reports/{table}-report.txt", spooled(report.lines(table)))
    yield record("logs/crawl.log", spooled(crawl_log.lines(database, job.id)))
    yield record("logs/edits.log", spooled(f"{iso_time(at)} {text}\n" for at, text in jobs.edits(database, job.id)))
    if answers := superseded.of_job(database, job.id):
        yield record("logs/superseded.log", spooled(map(_superseded_line, answers)))
    for file in files.stored(database, job.id):
        query = {"majorversion": 2, "minorversion": 0, "harvestid": harvest, "jobid": job.id, "filename": file.name}
        yield record("index/cdx", spooled(_cdx_lines(database, file)), query, "application/x-cdx")


def _superseded_line(answer: Superseded) -> str:
    return f"{iso_time(answer.fetched_at)} {answer.status} {answer.url} {answer.record_id} {one_line(answer.cause)}\n"


def _as_xml(info: dict[str, str]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<harvestInfo>\n'
    for key, value in info.items():
        if value and (tag := key.removeprefix("harvestInfo.")) != key and tag.isidentifier():
            yield f"  <{tag}>{escape(value, quote=False)}</{tag}>\n"
    yield "</harvestInfo>\n"


def _cdx_lines(database: Database, file: File) -> Iterator[str]:
    """Yield the index of a file, in the CDX format of eleven fields."""
    yield " CDX N b a m s k r M S V g\n"
    left_out = subrequests.not_by_get(database, file)  # Replay would serve these in answer to a GET.
    for capture in closing.captures_in(database, file):
        if capture.record_length and capture.id not in left_out and records.is_playable(capture.url, capture.status):
            kind = "warc/revisit" if capture.original_id else capture.media_type
            yield (
                f"{pywb_key(capture.url)} {compact_time(capture.fetched_at)[:14]} {capture.url} {kind} "
                f"{capture.status} {capture.digest.removeprefix('sha1:')} {capture.redirect or '-'} - "
                f"{capture.record_length} {capture.record_offset} {file.name}\n"
            )

"""Writing results to a job runner's files, one for each format that the template names."""

from __future__ import annotations

import contextlib
import socket

from harvester.archive import records
from harvester.archive.formats import Fetched
from harvester.archive.info import harvest_info
from harvester.engine.dedup import duplicates
from harvester.engine.output.output_file import OutputFile
from harvester.engine.rendering.renderer import RECEIVED, SENT
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.results import Result
from harvester.engine.state.worker_env import WorkerEnv
from harvester.extract import media_type
from harvester.fetch.client import user_agent
from harvester.fetch.exchange import Exchange
from harvester.fetch.resolver import DnsAnswer
from harvester.urls import hops
from harvester.urls.canonical import dedup_hashes
from harvester.urls.statuses import Status
from harvester.version import __version__
from harvester_db.model import CHALLENGE_NOTE, METHOD_NOTE, Batch, Capture, Job, Lease, Trail


class CaptureWriter:
    """Turns results into records and capture rows. A row points into the first file, the WARC if there is one."""

    def __init__(self, env: WorkerEnv, context: JobContext, lease: Lease, job: Job) -> None:
        self._env, self._context, self._lease, self._job = env, context, lease, job
        self._output_files: list[OutputFile] = []

    @property
    def is_full(self) -> bool:
        return any(output_file.is_full for output_file in self._output_files)

    def write(self, result: Result) -> Capture | None:
        if result.exchange:
            return self._write_exchange(result, result.exchange)
        return self._write_dns_answer(result, result.dns_answer) if result.dns_answer else None

    def sync(self, batch: Batch) -> None:
        batch.file, *batch.copies = (output_file.sync() for output_file in self._output_files)

    def seal(self) -> None:
        """Seal the files. All that was written to them must have been committed."""
        for output_file in self._output_files:
            output_file.seal()
        self._output_files = []

    def abandon(self) -> None:
        with contextlib.ExitStack() as stack:
            for output_file in self._output_files:
                stack.callback(output_file.close)
            self._output_files = []

    def _append(self, fetched: Fetched) -> tuple[str, int, int]:
        if not self._output_files:
            template, info = self._context.template, self._warcinfo_fields()
            plain = template.warc.model_copy(update={"compress": False, "enabled": True})
            wanted = {"warc": template.warc, "arc": template.arc} | dict.fromkeys(template.writers, plain)
            for name, settings in wanted.items():
                if settings.enabled:
                    self._output_files.append(OutputFile(self._env, self._lease, settings, name, info))
        first, *_ = [output_file.write(fetched) for output_file in self._output_files]
        return first

    def _warcinfo_fields(self) -> dict[str, str]:
        template = self._context.template
        return {
            "software": f"Harvester/{__version__}",
            "format": "WARC File Format 1.1",
            "conformsTo": records.SPECIFICATION,
            "hostname": socket.gethostname(),
            "operator": template.warc.operator,
            "isPartOf": f"job {self._lease.job_id}",
            "description": template.description,
            "robots": template.robots.policy,
            "http-header-user-agent": user_agent(template.http),
            "http-header-from": template.http.contact,
        } | harvest_info(self._job, template)

    def _write_exchange(self, result: Result, exchange: Exchange) -> Capture:
        template, source, original = self._context.template, result.source, result.original
        url, response = exchange.url, exchange.response
        if result.outcome:
            url_id, via, hop_path = source.id, source.via, source.hops
        else:
            url_id, via, hop_path = None, source.url, source.hops + hops.PREREQUISITE
        digest = original.digest if original else records.label(response.payload_hash.digest())
        milliseconds, notes = round(exchange.seconds * 1000), _notes(result, exchange, template.dedup.origin)
        kind = media_type(response.header("content-type"))
        fetched = Fetched(
            url=url.href,
            fetched_at=exchange.began,
            status=response.status,
            media_type=kind,
            digest=digest,
            via=via,
            hops=hop_path,
            links=result.links,
            annotations=notes,
            screenshot=result.screenshot,
            dom=result.dom,
            exchange=exchange,
            original=original,
            settings=template.warc,
            replay_limits=result.replay_limits,
        )
        record_id, offset, length = self._append(fetched)

        # The links that a browser found are not in the record, and an imported original may be out of reach.
        if result.surplus and template.warc.enabled and SENT not in result.notes and not (original and original.id < 0):
            file, place = (
                (original.file, original.record_offset) if original else (self._output_files[0].file.name, offset)
            )
            result.surplus = [part._replace(file=file, record_offset=place) for part in result.surplus]
        redirect = next((link.url for link in result.links if link.hop == hops.REDIRECT), None)
        is_original = template.dedup.originals and not original and duplicates.is_whole(response)
        is_original &= exchange.method == "GET" and CHALLENGE_NOTE not in result.notes and not url.route
        url_hash, loose_hash = dedup_hashes(url) if is_original else (None, None)
        return Capture(
            url_id=url_id,
            queue_id=source.queue_id,
            seed_id=source.seed_id,
            url=url.href,
            host=url.host,
            origin=url.origin,
            via=via,
            hops=hop_path,
            status=response.status,
            media_type=original.media_type if original and response.status == 304 else kind,
            size=duplicates.counted_size(template.dedup, response, original),
            payload_size=response.payload_size,
            digest=digest,
            fetched_at=exchange.began,
            milliseconds=milliseconds,
            notes=notes,
            redirect=redirect,
            record_id=record_id,
            record_offset=offset,
            record_length=length,
            original_id=original.id if original else None,
            url_hash=url_hash,
            loose_hash=loose_hash,
            chunked=response.chunked,
            etag=duplicates.validator(response, "etag") if is_original else None,
            last_modified=duplicates.validator(response, "last-modified") if is_original else None,
            sites=result.sites,
        )

    def _write_dns_answer(self, result: Result, answer: DnsAnswer) -> Capture:
        source, name = result.source, f"dns:{answer.host}"
        block = answer.record(self._context.template.http.dns_max_age)
        digest, hop_path = records.digest_of(block), source.hops + hops.PREREQUISITE
        fetched = Fetched(name, answer.at, int(Status.DNS_OK), "text/dns", digest, source.url, hop_path, block=block)
        record_id, offset, length = self._append(fetched)
        return Capture(
            url_id=None,
            queue_id=source.queue_id,
            seed_id=source.seed_id,
            url=name,
            host="dns:",
            origin="dns:",
            via=source.url,
            hops=hop_path,
            status=int(Status.DNS_OK),
            media_type="text/dns",
            size=len(block),
            payload_size=len(block),
            digest=digest,
            fetched_at=answer.at,
            milliseconds=0,
            notes="",
            redirect=None,
            record_id=record_id,
            record_offset=offset,
            record_length=length,
        )


def _notes(result: Result, exchange: Exchange, origin: str) -> str:
    response, original = exchange.response, result.original
    notes = [*response.notes, *result.notes]
    if result.outcome and result.outcome.tries > 1:
        notes.insert(0, f"{result.outcome.tries}t")
    if exchange.method != "GET":
        notes.insert(0, METHOD_NOTE + exchange.method)
    if result.outcome and result.source.trail and Trail(result.source.trail).is_by_browser:
        notes.append(RECEIVED)
    if response.truncated:
        notes.append(f"truncated:{response.truncated}")
    if original:
        place = origin.replace("{offset}", str(original.record_offset)).replace("{file}", original.file)
        notes.append(f'duplicate:"{"_".join(place.split())}"' if place else "duplicate")
    return ",".join(notes)

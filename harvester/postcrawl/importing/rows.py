"""What the database is to hold of an imported record, and to which seed it is put down."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import UTC, datetime

from harvester import urls
from harvester.archive.records import label
from harvester.extract.decoding import media
from harvester.policy.scope.link_judge import second_key
from harvester.postcrawl.importing.checking import Checked
from harvester.postcrawl.index.filling import entry_of
from harvester.template.model import Template
from harvester.urls import hops
from harvester.urls.canonical import dedup_hashes, key_of, seen_key
from harvester.urls.domains import registered_domain
from harvester.urls.index_keys import pywb_key
from harvester_db.archive.entries import MAX_KEY
from harvester_db.archive.foreign_revisits import ASK_THE_INDEX, NO_DIGEST
from harvester_db.archive.import_jobs import NewCapture
from harvester_db.archive.imports import ImportedCapture
from harvester_db.model import METHOD_NOTE, Capture

_MOST_SAVED = 2**40  # A revisit's Content-Length is a server's word, and sums of it must fit the database.


def of_record(checked: Checked, href: str, template: Template, sha256: str, may_be_original: bool) -> NewCapture:
    """`sha256` is that of the record's file."""
    answer, response = checked.answer, checked.whole
    entry, url = entry_of(answer, 0), urls.split(href)
    # A revisit is counted as a crawl's is: with the payload that was received, though it is not stored again.
    payload_size = min(response.declared_size or 0, _MOST_SAVED) if entry.is_revisit else response.payload_size
    is_robots = url.target == "/robots.txt"
    is_page = media.may_be_html(entry.media_type) or 300 <= entry.status < 400 or not entry.media_type
    record_id = answer.record_id
    capture = Capture(
        url_id=None,
        queue_id=0,
        seed_id=0,
        url=href,
        host=url.host,
        origin=url.origin,
        via=None,
        hops=hops.PREREQUISITE if is_robots else hops.LINK if is_page else hops.EMBED,
        status=entry.status,
        media_type=entry.media_type or "unknown",
        size=len(response.head) + payload_size if entry.is_revisit else checked.length,
        payload_size=payload_size,
        digest=entry.digest,
        fetched_at=_moment(answer.fields["WARC-Date"], entry.time),
        milliseconds=0,
        notes=_notes(checked),
        redirect=_redirect(checked, href),
        record_id=record_id if re.fullmatch(r"[!-;=?-~]{1,200}", record_id) else "",
        record_offset=entry.offset,
        record_length=entry.length,
        original_id=ASK_THE_INDEX if entry.is_revisit else None,
        chunked=response.chunked,
    )
    # An import may hold any number of captures of one URL.
    keys = seen_key(url, template.frontier.canonicalise), second_key(href), key_of(f"{href} {sha256} {entry.offset}")
    original = _as_original(checked, capture) if may_be_original and not url.route else None
    is_of_other = entry.refers_to and entry.digest != NO_DIGEST
    original_key = pywb_key(entry.refers_to or "")[:MAX_KEY] if is_of_other else entry.key
    return NewCapture(
        capture,
        entry,
        registered_domain(url.host),
        () if is_robots else keys,
        original,
        original_key if entry.is_revisit else None,
    )


def _moment(date: str, second: int) -> float:
    """Keep the fraction of a second, since a revisit must repeat its original's date."""
    try:
        fraction = datetime.fromisoformat(date).astimezone(UTC).microsecond / 1e6
    except (ValueError, OverflowError):
        return float(second)
    # Half a millisecond keeps the figure from being rounded down when it is written again.
    return second + (int(fraction * 1000) + 0.5) / 1000 if fraction else float(second)


def _notes(checked: Checked) -> str:
    answer, response = checked.answer, checked.whole
    notes = [] if answer.entry.method == "GET" else [METHOD_NOTE + answer.entry.method]
    if answer.is_revisit:
        notes.append("duplicate")
    elif "WARC-Truncated" in answer.fields or "WARC-Segment-Number" in answer.fields:
        notes.append("truncated:unspecified")
    # Browsers' crawlers store a body decoded, at times under the headers that it came with.
    elif response.truncated and "bad-chunking" not in response.notes and not response.content_encoding:
        notes.append(f"truncated:{response.truncated}")
    return ",".join(notes)


def _redirect(checked: Checked, href: str) -> str | None:
    location = checked.whole.header("location") if 300 <= checked.whole.status < 400 else None
    target = location and urls.resolve(location, href)
    return target if target and target.startswith(urls.HARVESTED_SCHEMES) else None


def _as_original(checked: Checked, capture: Capture) -> ImportedCapture | None:
    response = checked.whole
    is_success = 200 <= capture.status < 300 and capture.status != 206 and (response.head or response.is_ftp)
    is_whole = response.payload_size and not response.truncated and response.block.size == checked.length
    if not (is_success and is_whole and checked.has_true_digest) or capture.notes or len(capture.url) > urls.MAX_LENGTH:
        return None
    digest = label(response.payload_hash.digest())
    url_hash, loose_hash = dedup_hashes(urls.split(capture.url))
    return ImportedCapture(
        file="",
        url=capture.url,
        digest=digest,
        stated_digest=None if capture.digest == digest else capture.digest,
        media_type=capture.media_type,
        fetched_at=capture.fetched_at,
        record_id=capture.record_id,
        record_offset=capture.record_offset,
        url_hash=url_hash,
        loose_hash=loose_hash,
        chunked=response.chunked,
    )


class SeedChooser:
    """No record says which seed led to it. A seed of its site is likeliest, and then the one that was met last."""

    def __init__(self, seeds: Mapping[str, int]) -> None:
        self._seeds, self._last = seeds, next(iter(seeds.values()), 0)
        self._of_site: dict[str, int] = {}
        for href, seed_id in reversed(list(seeds.items())):
            self._note(urls.split(href).host, seed_id)

    def with_seed(self, new: NewCapture) -> NewCapture:
        capture = new.capture
        if seed_id := self._seeds.get(capture.url):
            capture = capture._replace(hops="")
            self._note(capture.host, seed_id)
        if seed_id := seed_id or self._of_site.get(capture.host) or self._of_site.get(new.domain):
            self._last = seed_id
        return new._replace(capture=capture._replace(seed_id=self._last), entry=new.entry._replace(seed_id=self._last))

    def _note(self, host: str, seed_id: int) -> None:
        self._of_site[host] = self._of_site[registered_domain(host)] = seed_id

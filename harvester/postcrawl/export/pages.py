"""The list of pages from which a reader of a WACZ starts: the seeds, and then every other page of the job."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Container, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from harvester.archive.reader import read_payload
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.content import titles
from harvester.extract.decoding import media
from harvester.fetch.wire import Response
from harvester.formatting import iso_to_second
from harvester.policy.completeness.misses import role_of
from harvester.postcrawl.export import description
from harvester.postcrawl.qa import review
from harvester.postcrawl.records.current import CurrentRecords
from harvester.postcrawl.records.playable import PlayableRecord
from harvester.reports.job.report import JobReport
from harvester_db.archive import payloads
from harvester_db.archive.payloads import Payload
from harvester_db.core.database import Database
from harvester_db.model import CHALLENGE_NOTE, Job
from harvester_db.postcrawl.reviews import VerdictKind

_LONGEST_CHAIN = 30
_MOST_LINKED = 20


class _Start(NamedTuple):
    """What the start of a body shows."""

    title: str
    looks_like_html: bool


def wanted(response: Response) -> int:
    """Return how many bytes of a response must be read to find its title."""
    return titles.MAX_BYTES if media.may_be_html(media.media_type(response.header("content-type"))) else 0


class PageList:
    """Builds pages.jsonl. Pass it each record of the package with `note`, and then take its `lines`."""

    def __init__(
        self,
        database: Database,
        storage: Storage,
        current: CurrentRecords,
        scratch: Path,
        hidden: Container[tuple[int, int]],
    ) -> None:
        self._hidden = hidden
        self._database, self._storage, self._current, self._scratch = database, storage, current, scratch
        # The key is the payload digest, which a revisit shares with its original.
        self._starts: dict[str, _Start] = {}
        self._seeds: list[dict[str, Any]] = []

    def note(self, answer: PlayableRecord) -> None:
        if media.may_be_html(answer.entry.media_type):
            self._starts[answer.entry.digest] = _start_of(answer.response)

    def lines(self, file_ids: Collection[int]) -> Iterator[bytes]:
        """Yield the header, and a line for each page that is captured in these files."""
        yield _line({"format": "json-pages-1.0", "id": "pages", "title": "All Pages"})
        for number, page in enumerate(self._pages(file_ids), 1):
            if page.get("seed") and len(self._seeds) < _MOST_LINKED:
                self._seeds.append(page)
            yield _line({"id": str(number), **page})

    def links_to_seeds(self) -> str:
        """Return Markdown for ReplayWeb.page's side bar, which sorts pages newest first. Call this after `lines`."""
        items = []
        for page in self._seeds:
            text = description.as_markdown(page["title"])
            place = {"view": "pages", "url": page["url"], "ts": re.sub(r"\D", "", page["ts"])}
            items.append(f"- [{text}](#{urlencode(place, quote_via=quote)}){description.rights_of(page)}\n")
        return f"Start at:\n\n{''.join(items)}" if items else ""

    def _pages(self, file_ids: Collection[int]) -> Iterator[dict[str, Any]]:
        reviewed = review.of_job(self._database, self._current.job.id)["seeds"]
        rejected = {
            seed["seed"] for seed in reviewed if seed["verdict"] and seed["verdict"]["verdict"] == VerdictKind.REJECT
        }
        sound = {seed["seed"] for seed in reviewed if not seed["failure"]}
        seeds = [
            seed
            for seed in JobReport(self._database, self._current.job.id, None).seed_results
            if seed.url not in rejected and (not seed.failure or seed.url in sound)  # A patch may have got it since.
        ]
        spellings = {url for seed in seeds for url in (seed.url, seed.redirect)}
        # A seed may have been reached first by a link, and may share its page with a rejected one.
        latest = {
            capture.url: capture
            for job in self._current.jobs
            for capture in self._captures(job, file_ids)
            if capture.url in spellings or capture.redirect or role_of(capture.hops) == "seed"
        }
        # A seed that was typed without a scheme may have been captured under another spelling.
        described = description.for_pages(self._database, self._current.job.id, [seed.url for seed in seeds])
        starts: dict[str | None, dict[str, Any]] = {}
        for seed in seeds:
            url = seed.url if seed.url in latest else seed.redirect
            starts[url] = starts.get(url) or described.get(seed.url, {})
        for url in starts:
            if url in latest:
                yield self._page(latest[url], _landing(latest[url], latest)) | {"seed": True} | starts[url]
        patched = {
            capture.url: capture for patch in self._current.patches for capture in self._captures(patch, file_ids)
        }
        own = self._captures(self._current.job, file_ids)
        for capture in itertools.chain((found for found in own if found.url not in patched), patched.values()):
            if self._is_page(capture) and capture.url not in starts and capture.url not in rejected:
                yield self._page(capture, capture)

    def _captures(self, job: Job, file_ids: Collection[int]) -> Iterator[Payload]:
        """Yield the job's current captures, without errors, challenge pages and what is hidden."""
        rows = (
            row
            for row in self._current.captures(job)
            if row["file_id"] in file_ids
            if (row["file_id"], row["record_offset"]) not in self._hidden
            if row["status"] < 400 and CHALLENGE_NOTE not in row["notes"]
        )
        return payloads.of_job(self._database, job.id, rows)

    def _page(self, capture: Payload, shown: Payload) -> dict[str, Any]:
        title = self._start(shown).title if self._is_html(shown) else ""
        return {"url": capture.url, "ts": iso_to_second(capture.fetched_at), "title": title or capture.url}

    def _is_page(self, capture: Payload) -> bool:
        has_content = capture.status in (200, 203) or (capture.status == 304 and capture.is_revisit)
        return has_content and role_of(capture.hops) != "embed" and self._is_html(capture)

    def _is_html(self, capture: Payload) -> bool:
        if media.format_of(capture.media_type) in ("html", "xhtml"):
            return True
        return media.may_be_html(capture.media_type) and self._start(capture).looks_like_html

    def _start(self, capture: Payload) -> _Start:
        if capture.digest not in self._starts:  # Its original is not in the package.
            self._starts[capture.digest] = _Start(title="", looks_like_html=False)
            with contextlib.suppress(StorageError):
                response = read_payload(self._storage, capture, titles.MAX_BYTES, self._scratch)
                self._starts[capture.digest] = _start_of(response)
        return self._starts[capture.digest]


def _landing(capture: Payload, by_url: dict[str, Payload]) -> Payload:
    """Return the capture at which this capture's redirects end."""
    for _ in range(_LONGEST_CHAIN):
        if not (300 <= capture.status < 400 and capture.redirect in by_url):
            break
        capture = by_url[capture.redirect]
    return capture


def _start_of(response: Response) -> _Start:
    body = response.decoded(titles.MAX_BYTES).content
    title = titles.title_of(body, response.header("content-type") or "")
    return _Start(title, media.looks_like_html(body[: media.SNIFF_BYTES]))


def _line(fields: dict[str, Any]) -> bytes:
    return f"{json.dumps(fields)}\n".encode()

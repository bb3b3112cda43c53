"""Finding, as a job closes, the seeds whose front page has been replaced or has vanished."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from harvester import urls
from harvester.access.gate import Audience
from harvester.archive.storage import Storage
from harvester.errors import StorageError
from harvester.extract.common import values
from harvester.extract.content import text
from harvester.extract.content.prose import Prose, unescaped
from harvester.extract.content.titles import title_of
from harvester.extract.decoding import charsets, codings
from harvester.extract.markup import tags
from harvester.policy.access.targets import Target
from harvester.policy.recrawl import takeovers
from harvester.postcrawl.compare.contents import GONE, Contents, is_page
from harvester.postcrawl.index import filling
from harvester.postcrawl.index.view import ArchiveView, Selection
from harvester.reports.job.report import JobReport
from harvester.urls.statuses import Status
from harvester_db.archive.entries import Entry
from harvester_db.core.database import Database
from harvester_db.model import Figures, SeedAlert
from harvester_db.model.access import Match
from harvester_db.planning import jobs
from harvester_db.postcrawl import reviews

log = logging.getLogger(__name__)

_NO_SERVER = (Status.HOST_NOT_FOUND, Status.DNS_FAILED, Status.CONNECT_FAILED)
_LONGEST_CHAIN = 10
_UTF8 = "text/html; charset=utf-8"


def with_alerts(
    database: Database,
    storage: Storage,
    scratch: Path,
    report: JobReport,
    figures: Sequence[Figures],
    earlier: Mapping[int, tuple[int, Figures]],
) -> list[Figures]:
    """Hold each seed against its last good capture. `earlier` has each series' previous job and figures."""
    found = []
    with contextlib.closing(Contents(database, storage, scratch)) as contents:
        pages = _FrontPages(database, storage, contents)
        for seed, result in zip(figures, report.seed_results, strict=True):
            previous = earlier.get(seed.series) if seed.series is not None else None
            good_job = pages.last_good_job(*previous) if previous else None
            try:
                alert = good_job and pages.alert(result.url, good_job, report.job.id, seed.failure, result.status)
            except StorageError as error:
                log.warning("%s could not be compared with its earlier capture: %s", result.url, error)
                alert = None
            found.append(seed._replace(alert=alert or None, last_good_job=good_job))
    return found


class _FrontPages:
    def __init__(self, database: Database, storage: Storage, contents: Contents) -> None:
        self._database, self._storage, self._contents = database, storage, contents
        self._view = ArchiveView(database, storage, Audience())
        self._job = functools.cache(functools.partial(jobs.get, database))
        self._verdicts = functools.cache(functools.partial(reviews.verdicts_of, database))
        self._indexed = set[int]()

    def last_good_job(self, previous_job: int, previous: Figures) -> int | None:
        """An alert is raised in every run until a curator accepts the seed as it now is, or it is as it was."""
        job_id = self._job(previous_job).patch_of or previous_job
        verdict = self._verdicts(job_id).get(previous.seed_id)
        word = verdict.verdict if verdict else None
        if previous.failure:
            return None if previous.alert and word == "accept" else previous.last_good_job
        is_doubted = word == "reject" or (previous.alert and word != "accept")
        return previous.last_good_job if is_doubted else job_id

    def alert(self, url: str, good_job: int, job_id: int, failure: str | None, status: int) -> SeedAlert | None:
        now = self._front_page(url, job_id)
        if failure:
            return SeedAlert.VANISHED if status in _NO_SERVER or (now and now.status in GONE) else None
        before = self._front_page(url, good_job)
        if not (now and before and before.status < 300 and now.status < 300) or now.digest == before.digest:
            return None
        old, new = self._summaries(before, good_job), self._summaries(now, job_id)
        new = new or [takeovers.front_page(now.url, "", [], [])]
        is_replaced = old and all(takeovers.is_unrelated(*pair) for pair in itertools.product(old, new))
        return SeedAlert.REPLACED if is_replaced else None

    def _front_page(self, url: str, job_id: int) -> Entry | None:
        """Return the job's capture at which the URL's redirects end."""
        if job_id not in self._indexed:
            filling.catch_up(self._database, self._storage, job_id)
            self._indexed.add(job_id)
        since = self._job(job_id).created_at - 86400  # A worker's clock may be behind the database's.
        for _ in range(_LONGEST_CHAIN):
            found = self._view.standing(Selection(Target(url, Match.URL), job_id=job_id, since=since))
            # The spellings of a URL share a key, and some of them redirect to the one that has the page.
            best = min(found, key=lambda entry: (entry.status >= 300, entry.status < 400, -entry.time), default=None)
            if not (best and (target := self._contents.redirect(best))):
                return best
            url = target
        return None

    def _summaries(self, entry: Entry, job_id: int) -> list[takeovers.FrontPage]:
        """Sum up a page, and the one that it forwards to or shows in a frame. What is no HTML page gives nothing."""
        if (markup := self._markup(entry)) is None:
            return []
        found = [_summary(entry.url, markup)]
        target = self._front_page(onward, job_id) if (onward := next(_onward(entry.url, markup), None)) else None
        if target and target.status < 300 and (target_markup := self._markup(target)):
            found.append(_summary(target.url, target_markup))
        return found

    def _markup(self, entry: Entry) -> bytes | None:
        if rendered := self._contents.rendered_markup(entry):
            return rendered[: text.MAX_BYTES]
        response = self._contents.response(entry, 4 * text.MAX_BYTES)
        content_type, body = response.header("content-type") or "", response.decoded(text.MAX_BYTES).content
        return charsets.page_as_utf8(body, content_type, text.MAX_BYTES) if is_page(content_type, body) else None


def _summary(url: str, markup: bytes) -> takeovers.FrontPage:
    found = [attributes for _, attributes in _start_tags(markup)]
    references = (attributes.get("href") or attributes.get("src") for attributes in found)
    # A site's name may be only in its logo, or in what it tells social media.
    names = (tag.get("content" if tag.get("property") == "og:site_name" else "alt", "") for tag in found)
    paragraphs = [*Prose(codings.Decoded(markup, None), _UTF8).visible, *filter(None, names)]
    return takeovers.front_page(url, title_of(markup, _UTF8), paragraphs, _resolved(references, url))


def _onward(url: str, markup: bytes) -> Iterator[str]:
    """Yield the URLs that a page forwards to, or shows in frames."""
    for name, attributes in _start_tags(markup):
        if name == b"frame":
            yield from _resolved([attributes.get("src")], url)
        elif name == b"meta" and attributes.get("http-equiv", "").lower() == "refresh":
            yield from _resolved([values.refresh(attributes.get("content", ""))], url)


def _resolved(references: Iterable[str | None], base: str) -> Iterator[str]:
    found = (urls.resolve(reference, base) for reference in references if reference)
    return (url for url in found if url and urls.is_fetchable(url))


def _start_tags(markup: bytes) -> Iterator[tuple[bytes, dict[str, str]]]:
    """No tree is built, since that of a deeply nested page would hold up the job's close for minutes."""
    for closes, name, rest in tags.TOKEN.findall(markup):
        if rest and not closes:
            pairs = ((key.lower(), value.strip(b"\"'")) for key, value in tags.ATTRIBUTE.findall(rest))
            yield (
                name.lower(),
                {key.decode(errors="replace"): unescaped(value.decode(errors="replace")) for key, value in pairs},
            )

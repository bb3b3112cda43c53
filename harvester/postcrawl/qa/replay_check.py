"""One round of checking a job's replay: choose pages, play them, and count what they lack among the job's misses."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import gevent
from gevent.pool import Group

from harvester import urls
from harvester.archive.storage import Storage
from harvester.browser.chromium import Browser, BrowserRequest, ChromiumSettings, PageSettings
from harvester.errors import HarvesterError
from harvester.extract import media_type
from harvester.fetch.client import user_agent
from harvester.formatting import one_line
from harvester.planning import routes
from harvester.policy.completeness.lacks import RENDERED
from harvester.policy.completeness.misses import role_of
from harvester.policy.scope import page_requests
from harvester.policy.scope.overlays import Overlays
from harvester.policy.traps import shapes
from harvester.postcrawl.qa import player, review, screenshots
from harvester.postcrawl.qa.holdings import Holdings
from harvester.postcrawl.qa.player import PAGE_TYPES, Failure, Played
from harvester.postcrawl.qa.replay_report import FailedRequest, PageResult
from harvester.postcrawl.records import scratch
from harvester.reports.job import account, misses
from harvester.reports.job.report import JobReport
from harvester.template import load
from harvester.urls import hops
from harvester.urls.canonical import seen_key
from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.model import FOUND_ON_REPLAY, METHOD_NOTE, Candidate, Trail, UrlState
from harvester_db.planning import jobs
from harvester_db.postcrawl import misses as queries
from harvester_db.postcrawl import replay_checks
from harvester_db.postcrawl.misses import MissRow
from harvester_db.postcrawl.replay_checks import StoredPage

_MOST_SHAPES = 10_000
_MOST_AT_ONCE = 2
_LONGEST_PAGE = 90.0
_TICK = 0.2
_TROUBLES = {
    "browser:timeout": "it did not finish loading",
    "browser:crashed": "it crashed the browser",
    "browser:not-loaded": "it did not load",
}


class Interrupted(HarvesterError):
    pass


class _Page(NamedTuple):
    url: str
    seed: str
    is_seed: bool


def run(
    database: Database,
    storage: Storage,
    job_id: int,
    again: bool = False,
    seconds: float = math.inf,
    goes_on: Callable[[], bool] = lambda: True,
) -> bool:
    """Play a job's pages, or `again` those that lacked something. Return whether a reader now gets more than before.

    Raises Interrupted, having stored nothing, as soon as `goes_on` is false.
    """
    check, stopping = _Round(database, storage, review.subject(database, job_id).id), threading.Event()

    def work() -> bool:
        try:
            return check.run(again, time.monotonic() + seconds, stopping)
        finally:
            gevent.get_hub().destroy(destroy_loop=True)

    # The greenlets get a thread of their own, so that the caller is left with no event loop and may still fork.
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(work)
        try:
            while not wait([outcome], _TICK).done and goes_on():
                pass
        finally:
            stopping.set()
        return outcome.result()


class _Round:
    def __init__(self, database: Database, storage: Storage, job_id: int) -> None:
        self._database, self._storage, self._job_id = database, storage, job_id
        self._template = load.from_stored(jobs.template(database, job_id))
        self._overlays, self._is_signed_in = Overlays(self._template), bool(routes.site_secrets(self._template))
        self._rules = frozenset(self._template.frontier.canonicalise)
        self._family = [job_id, *(patch.id for patch in queries.patches_of(database, job_id))]
        self._seeds = misses.seeds_of(database, job_id)

    def run(self, again: bool, deadline: float, stopping: threading.Event) -> bool:
        database, job_id = self._database, self._job_id
        newest_rule = rules.newest_id(database)
        before = {row.result["url"]: row for row in replay_checks.pages(database, job_id)} if again else {}
        with contextlib.ExitStack() as stack:
            browser = stack.enter_context(contextlib.closing(Browser(self._settings())))
            folder = stack.enter_context(scratch.folder("harvester-check"))
            holdings = Holdings(database, self._storage, job_id, self._template, folder)
            stack.callback(holdings.close)
            if again:
                lacking = (row.result for row in before.values() if row.result["share"] < 1)
                pages = [_Page(result["url"], result["seed"], result["is_seed"]) for result in lacking]
            else:
                pages = self._chosen(holdings)
            played = self._play(browser, holdings, pages, deadline, stopping)
            unchecked = len(pages) - len(played)
            if again:
                played |= self._play(browser, holdings, self._alike(holdings, played, before), deadline, stopping)
            self._record_gaps(holdings, played)
        results = self._results(played)
        kept = [row.id for url, row in before.items() if url not in results]
        last = replay_checks.get(database, job_id)
        unchecked = last.unchecked if again and last else unchecked
        pictures = {page.url: playback.rendered.screenshot for page, playback in played.items()}
        stored = [({**results[url], screenshots.NEWEST_RULE: newest_rule}, pictures[url]) for url in results]
        replay_checks.store(database, job_id, stored, kept, unchecked)
        return not again or any(_is_better(results[url], before[url].result) for url in results.keys() & before.keys())

    def _settings(self) -> ChromiumSettings:
        own = self._template.browser
        return ChromiumSettings(
            width=own.width,
            height=own.height,
            timeout=own.timeout,
            max_scrolls=own.max_scrolls,
            max_clicks=own.max_clicks,
            max_requests=own.max_requests,
            user_agent=user_agent(self._template.http),
            pages=_MOST_AT_ONCE,
            phone_width=0,
            screenshot=True,
            thumbnail=True,
            quiet=own.settle,
            max_time=min(own.max_time, _LONGEST_PAGE),
            max_size=2 * ChromiumSettings.max_size,
        )

    def _page_settings(self, url: str) -> PageSettings:
        """A page is used as in the crawl, since a patch will fetch what it asks for, perhaps under a login."""
        steps = self._overlays.of(urls.split(url)).browser.steps
        return PageSettings(self._is_signed_in, [step.model_dump(exclude_none=True) for step in steps])

    def _chosen(self, holdings: Holdings) -> list[_Page]:
        seeds = [_Page(url, url, True) for url in self._seeds.values() if url.startswith(urls.WEB_SCHEMES)]
        sample = self._sample(holdings, self._template.qa.pages_per_shape, {page.url for page in seeds})
        return [page for page in seeds if _may_be_page(holdings, page.url)] + sample

    def _alike(
        self, holdings: Holdings, played: Mapping[_Page, Played], before: Mapping[str, StoredPage]
    ) -> list[_Page]:
        """Return further pages of the shapes in which a patch has mended one, since they will lack their own parts.

        What several pages lacked is common to them, and has been mended for the rest as well.
        """
        lacked = {
            url: {request["url"] for request in row.result["failed"] if request["is_lack"]}
            for url, row in before.items()
        }
        askers = Counter(url for requested in lacked.values() for url in requested)
        mended = {
            shapes.usual(page.url)
            for page, playback in played.items()
            if not page.is_seed
            and len(playback.answered) > before[page.url].result["answered"]
            and any(askers[url] == 1 for url in lacked[page.url])
        }
        known = {*before, *self._seeds.values()}
        return self._sample(holdings, self._template.qa.max_samples, known, mended) if mended else []

    def _sample(self, holdings: Holdings, per_shape: int, known: set[str], only: Collection[str] = ()) -> list[_Page]:
        """Go round the shapes of page, or `only` these, the commonest first."""
        counts, samples = defaultdict[str, int](int), defaultdict[str, list[_Page]](list)
        for job in holdings.current.jobs:
            names = misses.seeds_of(self._database, job.id)
            for row in holdings.current.captures(job):
                url, is_page = row["url"], row["status"] == 304 or row["media_type"] in PAGE_TYPES
                role = role_of(row["hops"])
                is_visited = role == "page" or (role == "guess" and RENDERED in row["notes"].split(","))
                if not (is_page and is_visited and row["status"] in (200, 304) and row["url_id"]):
                    continue
                if url in known or row["notes"].startswith(METHOD_NOTE) or not url.startswith(urls.WEB_SCHEMES):
                    continue
                shape = shapes.usual(url)
                if (shape in only or not only) and (shape in counts or len(counts) < _MOST_SHAPES):
                    counts[shape] += 1
                    if len(samples[shape]) < per_shape:
                        samples[shape].append(_Page(url, names[row["seed_id"]], False))
                        known.add(url)
        order = sorted(counts, key=lambda shape: -counts[shape])
        sample = [page for turn in range(per_shape) for shape in order for page in samples[shape][turn : turn + 1]]
        return [page for page in sample[: self._template.qa.max_samples] if _may_be_page(holdings, page.url)]

    def _play(
        self, browser: Browser, holdings: Holdings, pages: Sequence[_Page], deadline: float, stopping: threading.Event
    ) -> dict[_Page, Played]:
        played, left, errors = dict[_Page, Played](), iter(pages), list[Exception]()

        def work() -> None:
            try:
                for page in left:
                    if holdings.at_end_of(page.url):
                        played[page] = player.play(browser, holdings, page.url, self._page_settings(page.url))
                    else:
                        played[page] = Played(failures={("GET", page.url): player.absence_of(page.url)})
            except Exception as error:  # gevent would print an error that escaped.
                errors.append(error)

        players = Group()
        for _ in range(_MOST_AT_ONCE):
            players.spawn(work)
        while not (players.join(_TICK) or errors or stopping.is_set() or time.monotonic() > deadline):
            pass
        players.kill()
        if errors or stopping.is_set():
            raise errors[0] if errors else Interrupted("the check was interrupted")
        return played

    def _rows(self, keys: Sequence[bytes]) -> Iterator[MissRow]:
        return (row for job_id in self._family for row in queries.with_keys(self._database, job_id, keys))

    def _key_of(self, url: str) -> bytes:
        return seen_key(urls.split(url), self._rules)

    def _candidate(self, request: BrowserRequest) -> Candidate:
        """Return a request's URL under the key that it has or would have in the job, with no route yet."""
        found = Candidate(self._key_of(request.url), request.url, "", None, 0, "", 0, 0, trail=Trail.FOUND_BY_BROWSER)
        return page_requests.judged(found, request.method, request.body, request.headers.get("Accept", ""), False)

    def _record_gaps(self, holdings: Holdings, played: Mapping[_Page, Played]) -> None:
        """Give a row to each URL that a page asks for and the job never tried, so that it counts as missing."""
        seed_ids = {url: seed_id for seed_id, url in self._seeds.items()}
        gaps, absent, page_ids = dict[bytes, Candidate](), set[bytes](), list[int]()
        for page, playback in played.items():
            end = holdings.at_end_of(page.url)
            tried = (row for url in (page.url, end.url) for row in self._rows([self._key_of(url)])) if end else ()
            if not (source := next((row for row in tried if row.state == UrlState.DONE), None)):
                continue
            page_ids.append(source.id)
            for failure in playback.failures.values():
                found = self._candidate(failure.request)
                path = hops.extended(source.hops, hops.LINK if failure.request.navigation == "page" else hops.EMBED)
                if failure.is_lack and not found.refusal and len(found.url) <= urls.MAX_LENGTH:
                    absent |= {found.key} if failure.cause == player.NOT_ARCHIVED else set()
                    gap = found._replace(
                        queue=source.queue,
                        parent_id=source.id,
                        seed_id=seed_ids[page.seed],
                        hops=path,
                        cost=hops.cost(path),
                        priority=source.priority,
                        refusal=FOUND_ON_REPLAY,
                    )
                    gaps.setdefault(gap.key, gap)
        rows = list(self._rows([*gaps]))
        # A guess that failed is no miss either, until a page shows that it was right.
        proved = [gaps[row.key] for row in rows if row.state != UrlState.REFUSED and role_of(row.hops) == "guess"]
        replay_checks.confirm_guesses(self._database, self._job_id, proved)
        gaps = {key: gap for key, gap in gaps.items() if key in absent}
        for row in rows:
            # A refused link or guess is no miss, but the same URL is one as a part of a page.
            is_part = row.key in gaps and role_of(gaps[row.key].hops) == "embed"
            is_open = row.notes == FOUND_ON_REPLAY or (is_part and role_of(row.hops) in ("page", "guess"))
            if not (row.state == UrlState.REFUSED and is_open):
                gaps.pop(row.key, None)
        replay_checks.replace_gaps(self._database, self._job_id, page_ids, [*gaps.values()])

    def _results(self, played: Mapping[_Page, Played]) -> dict[str, PageResult]:
        """Count the job's misses anew, and give each failed request the cause that it has among them."""
        report, found = JobReport(self._database, self._job_id, self._storage), dict[bytes, misses.Miss]()
        if not report.job.pruning:
            missing, figures = account.with_figures(self._database, report)
            replay_checks.store_account(self._database, self._job_id, missing, figures)
            failures = (failure for playback in played.values() for failure in playback.failures.values())
            keys = {self._candidate(failure.request).key for failure in failures}
            found = {miss.row.key: miss for miss in misses.of_job(self._database, report) if miss.row.key in keys}

        def described(failure: Failure) -> FailedRequest:
            request, candidate = failure.request, self._candidate(failure.request)
            miss = found.get(candidate.key)
            cause, is_lack = failure.cause, failure.is_lack
            if candidate.refusal:
                cause, is_lack = "a request of this kind is never archived", False
            elif miss and cause == player.NOT_ARCHIVED:
                cause, is_lack = miss.cause, bool(miss.lack)
            return {
                "url": request.url[: urls.MAX_LENGTH],
                "method": request.method,
                "type": request.kind,
                "cause": one_line(str(cause), 300),
                "is_lack": is_lack,
                "counted_as": miss.lack.value if miss and miss.lack else None,
                "has_own_headers": player.has_own_headers(request),
            }

        return {
            page.url: _result(page, playback, [described(failure) for failure in playback.failures.values()])
            for page, playback in played.items()
        }


def _may_be_page(holdings: Holdings, url: str) -> bool:
    """A seed that is a PDF or an image has no parts. One that is absent is reported as such."""
    if not (held := holdings.at_end_of(url)) or held.status >= 400:
        return not (held and held.is_withdrawn)
    if held.status == 304:
        with contextlib.suppress(HarvesterError):
            return media_type(holdings.read(held, 1).header("content-type")) in PAGE_TYPES
    return held.status == 304 or held.media_type in PAGE_TYPES


def _result(page: _Page, played: Played, failed: list[FailedRequest]) -> PageResult:
    answered, lacking, is_blank = len(played.answered), sum(request["is_lack"] for request in failed), played.is_blank
    is_absent = not played.rendered.documents or any(
        failure.request.navigation == "page" for failure in played.failures.values()
    )
    share = 0.0 if is_blank or is_absent else answered / max(answered + lacking, 1)
    return {
        "url": page.url,
        "seed": page.seed,
        "is_seed": page.is_seed,
        "led_to": played.led_to,
        "is_blank": is_blank,
        "trouble": next((text for note, text in _TROUBLES.items() if note in played.rendered.notes), None),
        "share": math.floor(share * 100) / 100,
        "answered": answered,
        "failed": sorted(failed, key=lambda request: (not request["is_lack"], request["url"])),
        "analytics_and_adverts": sorted(url[: urls.MAX_LENGTH] for url in played.tracking),
    }


def _is_better(now: PageResult, before: PageResult) -> bool:
    return now["answered"] > before["answered"] or now["share"] > before["share"]

"""The pipeline's steps, with a table in place of the network and a clock that the test sets."""

import contextlib
import gc
import weakref

import pytest

from harvester import urls
from harvester.archive.storage import FolderStorage
from harvester.engine import pipeline
from harvester.engine.crawler import Crawler
from harvester.engine.network.fetcher import Blocked, HostBackoff
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.requester import Requester
from harvester.engine.state.worker_env import WorkerEnv
from harvester.fetch.exchange import Exchange, FetchError
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.urls.statuses import Status
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.crawl import frontier, leases
from harvester_db.model import UrlState
from harvester_db.planning import jobs
from tests.support.shifts import new_job
from tests.support.web import Reply, links

SEED = "http://a.test/"
NOW = 4_000_000_000.0


class StoppedClock:
    now = NOW

    def time(self):
        return self.now

    monotonic = time


class Bench:
    """A real crawler on SQLite, whose fetcher answers from `site`: a Reply or an error for each path."""

    def __init__(self, database, folder, site, settings):
        self.site, self.asked, self.clock = site, [], StoppedClock()
        self.database, self.job_id = database, new_job(database, [SEED], **settings)
        env = WorkerEnv(database, None, FolderStorage(folder), folder, "disk", clock=self.clock)
        lease, job = leases.join(database, self.job_id, "shift", env.lease_seconds, True)
        self.crawler = Crawler(env, lease, job, None)
        self.crawler.fetcher.fetch = self._answer
        self.commit()
        [self.queue] = self.crawler.leased.by_name.values()

    def commit(self):
        pipeline.process_batch(OpenBatch(self.crawler))

    def take(self, path, **changes):
        """Run the queued URL with this path through the pipeline, and return it."""
        queued = frontier.next_urls(self.database, {self.queue.id: 100}, 2 * NOW)
        [pending] = [row for row in queued if row.url == f"http://a.test{path}"]
        item = self.crawler.sites.item_of(self.queue, pending, urls.split(pending.url))
        pipeline.process_url(uri := CrawlUrl(self.crawler, self.queue, item._replace(**changes)))
        return uri

    def _answer(self, request):
        url = request.item.url
        self.asked.append(url.target)
        if isinstance(answer := self.site.get(url.target, Reply(status=404)), Exception):
            raise answer
        response = Response(Spool(self.crawler.env.folder))
        response.feed(answer.wire())
        exchange = Exchange(url, request.item.template.http, request.headers, ["192.0.2.1"], response)
        if request.on_answer:
            request.on_answer(exchange)
        return exchange


@pytest.fixture
def bench(tmp_path):
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(Database(tmp_path / "harvester.db")))
        schema.upgrade(database)

        def make(site, **settings):
            made = Bench(database, tmp_path, site, {"http.retry_waits": [2, 10], "browser.enabled": False, **settings})
            stack.callback(made.crawler.capture_writer.abandon)
            return made

        yield make


def with_step(monkeypatch, stage, step):
    monkeypatch.setattr(pipeline, stage, (step, *getattr(pipeline, stage)))


def fault(uri):
    raise ValueError("a bug")


def test_a_url_that_passes_every_step_is_captured_with_its_links_judged(bench):
    result = bench({"/": links("/a", "http://other.test/")}).take("/").result
    assert result.outcome.state == UrlState.DONE
    assert {found.url: found.refusal for found in result.candidates} == {
        "http://a.test/a": None,
        "http://other.test/": "out-of-scope",
    }


def test_nothing_is_stored_before_the_batch_is_committed(bench):
    job = bench({"/": links("/a")})
    job.take("/")
    assert jobs.get(job.database, job.job_id).objects == 0
    job.commit()
    assert jobs.get(job.database, job.job_id).objects == 1


def test_robots_txt_is_read_first_and_a_url_that_it_forbids_is_not_asked_for(bench):
    job = bench({"/robots.txt": Reply("User-agent: *\nDisallow: /", kind="text/plain")})
    assert job.take("/").result.outcome.status == Status.ROBOTS_FORBID
    assert job.asked == ["/robots.txt"]


@pytest.mark.parametrize("trouble", [Reply(status=408), FetchError(Status.TIMEOUT, "no answer")])
def test_passing_trouble_is_retried_after_each_of_the_templates_waits(bench, trouble):
    job, waits = bench({"/": trouble}), []
    for _ in range(2):
        waits.append(job.take("/").result.outcome.not_before - job.clock.now)
        job.commit()
    assert waits == [2, 10]
    assert job.take("/").result.outcome.state == (UrlState.FAILED if isinstance(trouble, FetchError) else UrlState.DONE)


def test_a_long_retry_after_spends_no_try_and_gives_the_queue_back(bench):
    job = bench({"/": HostBackoff(NOW + 900)})
    assert job.take("/").result.outcome.tries == 0
    assert job.queue.release.ready_at == NOW + 900


def test_a_url_of_a_blocked_site_is_set_aside(bench):
    assert bench({"/": Blocked(1)}).take("/").result.outcome.state == UrlState.REMOVED


def test_a_url_past_its_domains_quota_stays_queued_and_stops_the_queue(bench):
    job = bench({"/": links("/a")}, **{"quota.domain.objects": 1, "http.patience": 0})
    job.take("/")
    job.commit()
    assert job.take("/a").result.outcome is None
    assert job.queue.release.stop_reason == "object-limit"


def test_reserved_quota_is_freed_however_the_turn_ends(bench):
    job = bench({"/": FetchError(Status.TIMEOUT, "no answer")})
    job.take("/")
    assert job.queue.in_flight == 0


def test_a_step_ends_the_turn_by_returning_a_result(bench, monkeypatch):
    with_step(monkeypatch, "BEFORE_FETCH", lambda uri: uri.refused("not today"))
    job = bench({})
    assert job.take("/").result.outcome.reason == "not today"
    assert job.asked == []


def test_a_step_that_ends_the_turn_after_the_fetch_costs_no_quota(bench, monkeypatch):
    monkeypatch.setattr(pipeline, "AFTER_FETCH", (*pipeline.AFTER_FETCH, lambda uri: uri.refused("not wanted")))
    job = bench({"/": links()})
    job.take("/")
    assert job.queue.usage.objects == 0


def test_a_note_from_before_the_fetch_is_kept(bench, monkeypatch):
    with_step(monkeypatch, "BEFORE_FETCH", lambda uri: uri.result.notes.append("early"))
    assert bench({"/": links()}).take("/").result.notes == ["early"]


def test_a_url_is_freed_after_its_turn_without_a_search_for_cycles(bench):
    job = bench({"/": links("/a")})
    gc.disable()
    try:
        url = weakref.ref(job.take("/"))
        assert url() is None
    finally:
        gc.enable()


def test_a_fault_before_the_fetch_fails_only_its_url(bench, monkeypatch):
    with_step(monkeypatch, "BEFORE_FETCH", fault)
    assert bench({}).take("/").result.outcome.status == Status.INTERNAL_ERROR


@pytest.mark.parametrize("stage", ["AFTER_FETCH", "FINALLY"])
def test_a_fault_after_the_fetch_is_noted_and_costs_no_link(bench, monkeypatch, stage):
    with_step(monkeypatch, stage, fault)
    result = bench({"/": links("/a")}).take("/").result
    assert "internal-error" in result.notes
    assert [found.url for found in result.candidates] == ["http://a.test/a"]


def test_a_request_that_a_page_waits_for_skips_the_steps_that_could_hold_it_back(bench, monkeypatch):
    def hold_back(uri):
        return uri.put_off("later")

    with_step(monkeypatch, "BEFORE_FETCH", hold_back)
    monkeypatch.setattr(pipeline, "NOT_FOR_SUBREQUESTS", {hold_back})
    page = Requester()
    page.is_waiting = True
    assert bench({"/": links()}).take("/", requester=page).result.outcome.state == UrlState.DONE


def test_only_listed_steps_are_skipped_for_subrequests():
    assert {*pipeline.BEFORE_FETCH, *pipeline.AFTER_FETCH, *pipeline.FINALLY} >= pipeline.NOT_FOR_SUBREQUESTS


def crawled(job, *paths):
    for path in paths:
        result = job.take(path).result
        job.commit()
    return {found.url: found.refusal for found in result.candidates}


def test_a_page_is_the_base_for_what_its_chunks_and_their_data_name(bench):
    script = "text/javascript"
    site = {
        "/": Reply('<base href="/app/"><script type=importmap>{"imports":{"kit/":"/k/"}}</script><script src=/a.js>'),
        "/a.js": Reply(status=302, headers={"Location": "/js/a.js"}),
        "/js/a.js": Reply('import("./b.js")', kind=script),
        "/js/b.js": Reply('import "kit/c.js"; fetch("/api/list")', kind=script),
        "/api/list": Reply('[{"image": "i/1.jpg"}, {"image": "http://cdn.test/2"}]', kind="application/json"),
    }
    job = bench(site)
    assert crawled(job, "/", "/a.js", "/js/a.js", "/js/b.js").keys() == {
        "http://a.test/k/c.js",
        "http://a.test/api/list",
    }
    assert crawled(job, "/api/list") == {"http://a.test/app/i/1.jpg": None, "http://cdn.test/2": None}


def test_a_script_that_has_moved_keeps_its_page(bench):
    site = {
        "/": Reply('<script src="/old/a.js"></script>'),
        "/old/a.js": Reply(status=301, headers={"Location": "/new/a.js"}),
        "/new/a.js": Reply('show("i/1.jpg")', kind="text/javascript"),
    }
    assert crawled(bench(site), "/", "/old/a.js", "/new/a.js") == {"http://a.test/i/1.jpg": None}

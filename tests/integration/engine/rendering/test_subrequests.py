"""A page's requests among all else that a shift does. A stand-in for Chromium makes them, so there can be many."""

import contextlib
import random
import time
from collections import Counter

import gevent
import pytest
import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.browser.chromium import BrowserRequest, Rendered
from harvester.browser.chromium.values import FrameDom
from harvester.engine.rendering import browsers, subrequests
from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.planning.jobs import lifecycle
from harvester.seeds import Seed
from harvester.template import load
from harvester_db.core import tables
from harvester_db.planning import jobs
from tests.support import archive
from tests.support.crawling import QUICK, no_such_name
from tests.support.web import links

HOSTS = [f"s{number}.test" for number in range(4)]


class StandIn:
    """Asks at once for what `wants` gives for the page."""

    def __init__(self, wants):
        self.wants, self.answers, self.open, self.most_open = wants, {}, 0, 0

    def __call__(self, settings):
        self.open += 1
        self.most_open = max(self.open, self.most_open)
        return self

    def close(self):
        self.open -= 1

    def render(self, url, answer, cookies, of_page):
        def ask(href):
            reply = answer(BrowserRequest("GET", href, {}, None, "xhr", None, "", None))
            self.answers[url, href] = reply and b"".join(reply.body)

        asking = [gevent.spawn(ask, href) for href in self.wants(url)]
        try:
            gevent.joinall(asking, raise_error=True)
        finally:
            gevent.killall(asking)
        return Rendered(documents=[FrameDom(url, f"<p>{url}", "utf-8", ())])


@pytest.fixture
def rig(database, tmp_path, serve, monkeypatch):
    class Rig:
        folder = tmp_path / "warcs"
        web = serve(lambda hit: links(*pages_near(hit.url, 2), text=hit.url, wait=0.002))

        def job(self, wants, seeds, **settings):
            self.browser = StandIn(wants)
            monkeypatch.setattr(browsers, "Browser", self.browser)
            monkeypatch.setattr(browsers.setup, "ensure", lambda: None)
            usual = QUICK | {"http.proxy": self.web.url, "browser.enabled": True, "frontier.learn_traps": False}
            return lifecycle.create(database, load.load(None, usual | settings), [Seed(url, False) for url in seeds])

        def work(self, job_ids, is_over=lambda: False, name="shift", **of_worker):
            place = (database, locks, FolderStorage(self.folder), self.folder, "disk")
            env = WorkerEnv(*place, trusts_jobs=True, linger=0.2, lookup=no_such_name, **of_worker)
            Shift(env, name).run(lambda: job_ids, lambda: 1.0 if is_over() else None)

        def captured(self):
            archive.assert_agrees(database, self.folder)
            return Counter(record.url for record in archive.captures(archive.read(self.folder)))

    Rig.folder.mkdir()
    LocalLocks.create(tmp_path / "locks")
    monkeypatch.setattr(subrequests, "_KEPT", 3)  # so that most is read back from the files
    with contextlib.closing(LocalLocks(tmp_path / "locks")) as locks:
        yield Rig()


def pages_near(url, count):
    chance = random.Random(f"{url}{count}")
    return [f"http://{chance.choice(HOSTS)}/{chance.randrange(12)}" for _ in range(count)]


@pytest.mark.parametrize(
    "settings",
    [{}, {"quota.domain.objects": 5}, {"quota.host.objects": 5, "quota.when_reached": "log"}, {"limits.objects": 17}],
)
def test_pages_that_load_each_other_get_each_url_once(rig, database, settings):
    settings = settings | {"politeness.connections_per_domain": 2, "warc.max_size": "20kB", "browser.hops": ".*"}
    job_id = rig.job(lambda url: pages_near(url, 5), [f"http://{host}/0" for host in HOSTS], **settings)
    rig.work([job_id])
    captured = rig.captured()
    assert set(captured.values()) == {1}
    assert Counter(rig.web.pages) == captured
    for (_, href), body in rig.browser.answers.items():
        assert body.startswith(href.encode() + b"<") if body else len(settings) > 3
    if "limits.objects" in settings:
        assert len(captured) == 17
    elif len(settings) > 3:
        assert Counter(url.split("/")[2] for url in captured) == dict.fromkeys(HOSTS, 5)
    else:
        assert len(captured) > 40
        assert jobs.get(database, job_id).pending == 0


def test_shifts_that_keep_being_ended_still_meet_a_quota_exactly(rig, database):
    settings = {"quota.domain.objects": 6, "browser.hops": ".*"}
    job_id = rig.job(lambda url: pages_near(url, 5), [f"http://{host}/0" for host in HOSTS], **settings)
    while jobs.get(database, job_id).pending:
        goal = 2 * len(rig.web.pages) + 6
        rig.work([job_id], lambda: len(rig.web.pages) >= goal)  # noqa: B023
    assert Counter(url.split("/")[2] for url in rig.captured().elements()) == dict.fromkeys(HOSTS, 6)


def test_a_removal_holds_for_a_pages_request_and_a_learned_trap_does_not(rig, database):
    page, removed, trapped = (f"http://s0.test/{name}" for name in ("page", "removed", "trapped"))
    job_id = rig.job(lambda url: [removed, trapped], [page, trapped], **{"scope.max_hops": 0})
    database.write_one(tables.removals.insert().values(job_id=job_id, pattern=".*/removed", made_at=time.time()))
    for change in (
        "urls SET state = 'trapped', status = -5000, reason = 'learned-trap: x' WHERE url LIKE '%trapped'",
        "queues SET pending = 1, trapped = 1",
        "jobs SET pending = 1",
    ):
        database.write_one(sa.text(f"UPDATE {change}"))
    rig.work([job_id])
    assert rig.web.pages == [page, trapped]
    assert rig.captured() == {page: 1, trapped: 1}
    with database.read() as connection:
        assert connection.scalar(sa.select(tables.urls.c.state).where(tables.urls.c.url == removed)) == "removed"


def test_a_shift_has_the_browsers_of_only_two_jobs_at_once(rig):
    job_ids = [rig.job(lambda url: [], [f"http://{host}/0"], **{"scope.max_hops": 0}) for host in HOSTS[:3]]
    for _ in range(2):
        rig.work(job_ids)
    assert len(rig.captured()) == 3
    assert rig.browser.most_open == 2

"""Plug-ins and users' patterns run while the job's lock is free, and their verdicts still count."""

import fcntl
from pathlib import Path

import pytest
import sqlalchemy as sa

from harvester import plugins
from harvester.planning.jobs import steering
from harvester.policy.scope.link_judge import LinkJudge
from harvester.seeds import Seed
from harvester.template import builtin, load
from harvester_db.core.job_transaction import leased_transaction
from harvester_db.crawl import frontier, leases, subrequests
from harvester_db.crawl.commit import commit
from harvester_db.errors import LeaseLost
from harvester_db.model import Batch, Candidate, UrlOutcome, UrlState
from harvester_db.planning import jobs
from tests.support.shifts import new_job, scalars

HOME, PAGE, FAR = "http://a.test/", "http://a.test/page", "http://a.test/far"


def is_being_written(database):
    """Whether any transaction holds a lock on a job, which on SQLite is the lock on the whole file."""
    if database.is_remote:
        held = "relation = 'jobs'::regclass AND mode <> 'AccessShareLock'"
        return bool(scalars(database, f"SELECT 1 FROM pg_locks WHERE {held}"))
    with Path(f"{database.location}-lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


@pytest.fixture
def calls(database, monkeypatch):
    """Installs the scope rule `spy`, and lists each URL that it judges with whether the lock was held."""
    seen, names, load_plugin, is_built_in = [], plugins.names, plugins.load, plugins.is_built_in

    def spy(rule, setting):
        return lambda url, hops, via, context: seen.append((url.href, is_being_written(database)))

    monkeypatch.setattr(plugins, "is_built_in", lambda kind, name: name != "spy" and is_built_in(kind, name))
    monkeypatch.setattr(plugins, "names", lambda kind: [*names(kind), "spy"])
    monkeypatch.setattr(plugins, "load", lambda kind, name: spy if name == "spy" else load_plugin(kind, name))
    return seen


def link(url, hops, parent_id=None, refusal=None):
    return Candidate(url.encode(), url, "a.test", parent_id, 1, hops, len(hops), 4, refusal)


class Crawl:
    """A job that has fetched PAGE by a long route, and refused its link to FAR for being too many hops away."""

    def __init__(self, database):
        self.database = database
        self.job_id = new_job(database, [HOME], **{"scope.rules": [{"accept": "everything"}, {"reject": "spy"}]})
        self.lease, _ = leases.join(database, self.job_id, "first", 60)
        [queue] = commit(database, self.lease, Batch(candidates=[link(PAGE, "LLL")], take=1)).queues
        [self.page] = (url for url in frontier.next_urls(database, {queue.id: 9}, 0) if url.url == PAGE)
        self.refuse(FAR, UrlOutcome(self.page, UrlState.DONE))
        self.link_judge = LinkJudge(load.from_stored(jobs.template(database, self.job_id)), builtin.lists())

    def refuse(self, url, *outcomes):
        far = link(url, "LLLL", self.page.id, "too-many-hops")._replace(key=self.key_of(url))
        commit(self.database, self.lease, Batch(outcomes=[*outcomes], candidates=[far], max_refused=9))

    def key_of(self, url):
        return LinkJudge(load.load(), builtin.lists()).key_of(url)

    def find_shortcut(self, judge_again):
        return commit(self.database, self.lease, Batch(candidates=[link(PAGE, "L")], judge_again=judge_again))

    def route_to(self, url):
        return scalars(self.database, f"SELECT state || ' ' || hops FROM urls WHERE url = '{url}'")


@pytest.fixture
def crawl(database, calls):
    return Crawl(database)


def test_the_probe_sees_a_held_lock(database, crawl):
    with leased_transaction(database, crawl.lease):
        assert is_being_written(database)


def test_seeds_are_judged_with_the_lock_free(database, crawl, calls):
    steering.add_seeds(database, crawl.job_id, [Seed("http://b.test/", False)])
    assert calls == [(HOME, False), ("http://b.test/", False)]


def test_a_commit_has_links_judged_again_with_the_lock_free(crawl, calls):
    assert crawl.find_shortcut(crawl.link_judge.judge_again).job.pending == 2
    assert calls == [(HOME, False), (FAR, False)]
    assert crawl.route_to(FAR) == ["pending LL"]


def test_a_pages_requests_have_links_judged_again_with_the_lock_free(database, crawl, calls):
    subrequests.claim(database, crawl.lease, [link(PAGE, "E")], 9, crawl.link_judge.judge_again)
    assert calls == [(HOME, False), (FAR, False)]
    assert crawl.route_to(FAR) == ["pending EL"]


def test_removals_are_matched_with_the_lock_free(database, crawl):
    held = []

    def removal_of(url):
        held.append(is_being_written(database))
        return 7

    commit(database, crawl.lease, Batch(candidates=[link(HOME + "new", "L")], removal_of=removal_of))
    assert held == [False]
    assert crawl.route_to(HOME + "new") == ["removed L"]


def test_a_link_that_is_committed_while_others_are_judged_is_judged_too(crawl):
    def judge_again(parent_id, parent, url, last_hop):
        if url == FAR:
            crawl.refuse(FAR + "ther")
        return crawl.link_judge.judge_again(parent_id, parent, url, last_hop)

    crawl.find_shortcut(judge_again)
    assert crawl.route_to(FAR + "ther") == ["pending LL"]


def test_a_shift_that_loses_its_lease_while_it_judges_has_written_nothing(database, crawl):
    def judge_again(parent_id, parent, url, last_hop):
        database.write_one(sa.text("DELETE FROM leases"))
        return crawl.link_judge.judge_again(parent_id, parent, url, last_hop)

    with pytest.raises(LeaseLost):
        crawl.find_shortcut(judge_again)
    assert crawl.route_to(PAGE) == ["done LLL"]

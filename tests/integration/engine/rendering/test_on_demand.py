"""Empty pages are rendered unasked, by whichever shifts can. The stand-in for Chromium makes their requests."""

from collections import Counter

import gevent
import pytest
import sqlalchemy as sa

from harvester.engine.rendering import chromium
from harvester.errors import HarvesterError
from harvester.planning.reconciler import Reconciler
from harvester.policy.browsing import shells
from harvester.policy.scheduling import lease_policy
from harvester_db.core import tables
from harvester_db.crawl import leases
from harvester_db.planning import jobs, nodes, shifts
from tests.integration.engine.rendering.test_subrequests import HOSTS, pages_near, rig  # noqa: F401
from tests.support.web import Reply, links

SHELL = Reply('<div id="root"></div><script>root.innerHTML = "<p>" + location.pathname</script>')
AUTO = {"browser.enabled": "auto"}
APP, PLAIN = "http://app.test/", "http://plain.test/"


@pytest.fixture
def site(rig, serve):  # noqa: F811
    def make(answer):
        rig.web = serve(answer)
        return rig

    return make


def shell_at_app(hit):
    return SHELL if hit.url == APP else links(text=hit.url)


def notes(database):
    return dict(map(tuple, database.rows(sa.select(tables.captures.c.url, tables.captures.c.notes))))


def sign_in_browser_worker(database):
    nodes.sign_in(database, nodes.Node("renders", nodes.WORKER, ["browser"], fewest=1, most=4), 60)


def test_only_the_empty_page_is_rendered_and_nothing_is_fetched_twice(site, database):
    here = site(shell_at_app)
    job_id = here.job(lambda url: [f"{url}api", PLAIN], [PLAIN, APP], **AUTO)
    here.work([job_id])
    assert here.captured() == Counter(here.web.pages) == {PLAIN: 1, APP: 1, f"{APP}api": 1}
    assert {page for page, _ in here.browser.answers} == {APP}
    assert all(here.browser.answers.values())
    assert notes(database)[APP] == "sentToAMQP"
    assert here.browser.open == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"browser.enabled": False},
        AUTO | {"sites": [{"prefixes": "app.test", "set": {"browser": {"enabled": False}}}]},
        AUTO | {"browser.hops": "L"},
    ],
)
def test_an_empty_page_is_left_if_the_settings_say_so(site, database, settings):
    here = site(shell_at_app)
    here.work([here.job(lambda url: [f"{url}api"], [APP], **settings)])
    assert notes(database)[APP] == "needs-browser"
    assert here.browser.most_open == 0


def test_the_document_of_a_route_is_rendered_too(site, database):
    here = site(shell_at_app)
    here.work([here.job(lambda url: [], [f"{APP}#/one"], **AUTO)])
    assert notes(database)[f"{APP}#/one"] == notes(database)[APP] == "sentToAMQP"


def test_an_ordinary_pages_empty_frame_is_rendered_if_it_is_the_sites_own(site, database):
    advert = "http://ads.plain.test/"
    frames = links(text=f"<iframe src=/map#/north></iframe><iframe src={APP}></iframe><iframe src={advert}></iframe>")
    here = site(lambda hit: {PLAIN: frames, f"{PLAIN}map": SHELL, APP: SHELL, advert: SHELL}.get(hit.url) or links())
    here.work([here.job(lambda url: [f"{url}/tiles"], [PLAIN], **AUTO)])
    assert [notes(database)[url] for url in (PLAIN, f"{PLAIN}map", APP)] == ["", "sentToAMQP", "needs-browser"]
    assert (notes(database)[f"{PLAIN}map#/north"], notes(database)[advert]) == ("sentToAMQP", "")
    assert f"{PLAIN}map/tiles" in here.captured()


def test_the_shell_that_stands_in_for_a_missing_file_needs_no_browser(site, database):
    here = site(lambda hit: links(text="<link rel=manifest href=/manifest.json>") if hit.url == APP else SHELL)
    here.work([here.job(list, [APP], **AUTO)])
    assert "needs-browser" not in notes(database)[f"{APP}manifest.json"]


@pytest.mark.parametrize("is_fruitful", [False, True])
def test_a_shape_that_leads_to_nothing_is_only_sampled(site, database, is_fruitful):
    pages = [f"{APP}item/{number}" for number in range(40)]
    here = site(lambda hit: SHELL if hit.url in pages else links(text=hit.url))
    wants = lambda url: [f"{APP}config", *([f"{url}.json"] if is_fruitful else [])]  # noqa: E731
    here.work([here.job(wants, pages, **AUTO)])
    proof = 1 + shells.PROOF
    rendered = 40 if is_fruitful else proof + (40 - proof) // shells.SAMPLE
    expected = Counter({"sentToAMQP": rendered, chromium.NOTHING_TO_GAIN: 40 - rendered})
    assert Counter(notes(database)[page] for page in pages) == expected


def test_a_browser_that_does_not_start_costs_only_the_rendering(site, database, monkeypatch, caplog):
    def fail(*_):
        raise HarvesterError("chromium did not start: no memory")

    here = site(lambda hit: SHELL)
    job_id = here.job(list, [APP, f"{APP}2"], **AUTO)
    monkeypatch.setattr(here.browser, "render", fail)
    here.work([job_id])
    job = jobs.get(database, job_id)
    assert (job.state, job.pending) == ("running", 0)
    assert notes(database)[APP] == notes(database)[f"{APP}2"] == "needs-browser"
    assert caplog.text.count("no memory") == 1


def test_the_jobs_of_a_shift_take_turns_with_their_browsers(site):
    here = site(lambda hit: SHELL if hit.path == "/" else links(text=hit.url, wait=0.2))
    job_ids = [here.job(lambda url: [f"{url}api"], [f"http://{host}/"], **AUTO) for host in HOSTS]
    here.work(job_ids)
    assert len(here.captured()) == 8
    assert here.browser.most_open == lease_policy.MAX_BROWSER_JOBS


def test_an_empty_page_meets_the_jobs_limit_exactly(site):
    here = site(shell_at_app)
    here.work([here.job(lambda url: [f"{url}{n}" for n in range(30)], [APP], **AUTO, **{"limits.objects": 20})])
    assert here.captured().total() == 20
    refused = {href for (_, href), reply in here.browser.answers.items() if not reply}
    assert any(here.browser.answers.values())
    assert refused.isdisjoint(here.captured()), "the page went without something that the job had room for"


def test_an_empty_pages_domain_goes_to_a_browsers_worker_and_comes_back(site, database):
    rest = [f"{APP}plain/{number}" for number in range(3 * lease_policy.PLAIN_PAGES)]
    here = site(lambda hit: SHELL if hit.url == APP else links(*rest if hit.url == f"{APP}list" else (), text=hit.url))
    job_id = here.job(lambda url: [f"{url}list"], [APP, PLAIN], **AUTO, **{"browser.hops": ".*"})
    sign_in_browser_worker(database)
    here.work([job_id], channels=["browser"])
    assert not here.web.pages
    here.work([job_id], channels=["selective"])
    assert here.captured() == {PLAIN: 1}
    assert shifts.unserved_jobs(database, ["selective"], 0, 9) == []
    assert shifts.unserved_jobs(database, ["browser"], 0, 9) == [job_id]

    here.work([job_id], channels=["browser"])
    assert notes(database)[APP] == "sentToAMQP"
    assert 0 < jobs.get(database, job_id).pending < len(rest)
    here.work([job_id], channels=["selective"])
    assert here.captured() == dict.fromkeys([PLAIN, APP, f"{APP}list", *rest], 1)


def test_the_scheduler_takes_a_domain_back_when_the_last_browsers_worker_has_gone(site, database):
    here, sent = site(shell_at_app), []
    job_id = here.job(list, [APP], **AUTO)
    database.write_one(tables.jobs.update().values(patch_of=job_id))  # A workspace's scheduler leaves `crawl` alone.
    reconciler = Reconciler(database, lambda name, job, channel: sent.append(channel), 15)
    sign_in_browser_worker(database)
    here.work([job_id], channels=["selective"])
    reconciler.tick()
    assert sent == ["browser"]
    nodes.sign_out(database, "renders")
    reconciler.tick()
    here.work([job_id], channels=["selective"])
    assert notes(database)[APP] == "needs-browser"
    assert jobs.get(database, job_id).pending == 0


@pytest.mark.parametrize("settings", [{}, {"quota.host.objects": 9}])
def test_shifts_whose_pages_need_each_others_queues_all_get_on(site, database, monkeypatch, settings):
    here = site(lambda hit: links(text=hit.url, wait=0.002))
    monkeypatch.setattr(leases, "SMALL_JOB", 0)
    monkeypatch.setattr(chromium, "_DEADLOCK", 0.3)
    seeds = [f"http://{host}/page/{number}" for host in HOSTS for number in range(2)]
    wants = lambda url: [f"{near}?for={seeds.index(url)}" for near in pages_near(url, 6)]  # noqa: E731
    job_id = here.job(wants, seeds, **settings)

    def work(name):
        while jobs.get(database, job_id).pending:
            here.work([job_id], name=name, shifts=2)
            gevent.sleep(0.05)

    gevent.joinall([gevent.spawn(work, name) for name in "ab"], raise_error=True)
    captured = here.captured()
    assert set(captured.values()) == {1}
    assert here.browser.most_open == 2
    if settings:
        assert max(Counter(url.split("/")[2] for url in captured).values()) == 9
    else:
        assert set(captured) == {*seeds, *(href for seed in seeds for href in wants(seed))}
        assert all(here.browser.answers[seed, href].startswith(href.encode()) for seed in seeds for href in wants(seed))
        assert all(here.web.pages.count(url) == 1 for url in captured if url not in seeds)

"""Faults of our own proxy or network, dead domains, and what a harvest remembers of its last run."""

import contextlib
import socket

from harvester.planning.domains import registry
from harvester.policy.failures.outages import Failures
from harvester_db.core import tables
from harvester_db.crawl import outages
from harvester_db.planning import runs
from tests.integration.engine.failures.test_outages import DEFAULTS, NOTICE, Away
from tests.support import archive
from tests.support.web import Reply, Web, tree, tree_urls

HOSTS = [f"site{n}.test" for n in range(12)]
SEEDS = [f"http://{host}/0" for host in HOSTS]
BAD_GATEWAY = Reply(status=502)


def test_a_proxy_that_answers_502_for_everything_is_waited_for(crawl, serve, clock, caplog):
    web = serve(Away(tree(3), BAD_GATEWAY, clock, seconds=30, after=1, host=None))
    summary = crawl(*SEEDS, via=web, settings=DEFAULTS)
    assert crawl.captured == sorted(tree_urls(HOSTS, 3))
    assert summary.failed == 0
    assert caplog.text.count("our proxy or network may be down") == 1


def test_when_the_domains_that_answered_all_fail_nothing_is_given_up(crawl, serve, clock):
    web = serve(Away(tree(20), BAD_GATEWAY, clock, seconds=10**6, after=30, host=None))
    summary = crawl(*SEEDS[:4], via=web, settings=DEFAULTS | {"http.patience": 20})
    assert "our proxy or network may be down" in summary.reason
    assert summary.finished is False
    assert summary.failed == 0
    web.site = tree(20)
    crawl(*SEEDS[:4], via=web, settings=DEFAULTS)
    assert crawl.captured == sorted(tree_urls(HOSTS[:4], 20))


def test_a_machine_that_stalls_gives_up_no_site_for_a_fault_of_its_own(crawl, serve, clock, caplog, monkeypatch):
    """Here each site is found to be away before our network is, and patience with all of them ends during the stall."""
    points_to_us, stalls = Failures.point_to_us, [600]
    monkeypatch.setattr(Failures, "point_to_us", lambda *of: caplog.text.count("is away") == 4 and points_to_us(*of))
    site = Away(tree(20), BAD_GATEWAY, clock, seconds=10**6, after=30, host=None)

    def stalling(hit):
        if stalls and "may be down" in caplog.text:
            clock.skip_to(clock() + stalls.pop())
        return site(hit)

    summary = crawl(*SEEDS[:4], via=serve(stalling), settings=DEFAULTS | {"http.patience": 200})
    assert "our proxy or network may be down" in summary.reason
    assert summary.failed == 0
    assert "given up" not in caplog.text


def test_a_domain_from_an_earlier_job_shows_that_the_others_are_dead(crawl, serve, clock, caplog):
    web = serve(lambda hit: tree(1)(hit) if hit.host == "good.test" else BAD_GATEWAY)
    crawl("http://good.test/0", via=web)
    summary = crawl(*SEEDS, via=web, settings=DEFAULTS)
    assert summary.failed == len(SEEDS)
    assert summary.seconds < 30
    assert set(web.probes) == {"http://good.test/robots.txt"}
    assert "may be down" not in caplog.text


def test_with_no_good_domain_to_go_by_dead_ones_fail_when_patience_ends(crawl, clock):
    summary = crawl(*SEEDS, settings=DEFAULTS | {"http.patience": 5})
    assert summary.finished is True
    assert summary.failed == len(SEEDS)


def test_a_proxy_that_is_closed_for_a_while_is_waited_for(crawl, clock, caplog):
    with socket.socket() as closed, contextlib.ExitStack() as stack:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]

        def open_once_missed(job):
            if "cannot connect to the proxy" in caplog.text and closed.fileno() >= 0:
                closed.close()
                stack.enter_context(contextlib.closing(Web(tree(2), port=port)))

        summary = crawl(*SEEDS, settings=DEFAULTS | {"http.proxy": f"127.0.0.1:{port}"}, watch=open_once_missed)
    assert summary.finished is True
    assert summary.captured == 2 * len(SEEDS)


def apply(place, web, text):
    whole = f'{text}\n[options]\ndelay = 0\nproxy = "{web.url}"\nset.http.contact = "us@library.test"\n'
    place.apply_whole(whole + "set.limits.min_free_disk = 0\nset.extract.favicon = false\n")


def captured_in(place, run):
    job_files = {f"-{job.id}-" for job in runs.jobs_of(place.database, run.id)}
    records = archive.standing(place.database, place.audit())
    return sorted(record.url for record in records if any(part in record.file for part in job_files))


def test_a_site_that_answered_in_the_last_run_is_awaited_from_its_first_page(place, serve, clock):
    apply(place, web := serve(tree(6)), 'name = "h"\nseeds = ["http://a.test/0"]')
    place.run("h")
    for symptom in (Reply(status=500), Reply(NOTICE)):
        web.site = Away(tree(6), symptom, clock, seconds=200, after=1)
        run = place.run("h")
        assert captured_in(place, run) == sorted(tree_urls(["a.test"], 6))


def test_the_last_run_is_remembered_before_its_job_is_closed(place, serve):
    apply(place, serve(tree(3)), 'name = "h"\nseeds = ["http://a.test/0"]')
    question = ([place.run("h").id], "a.test", "a.test", "http://a.test")
    remembered = outages.past_of(place.database, *question)
    assert remembered.has_answered
    place.database.write_one(tables.outcomes.delete())
    place.database.write_one(tables.jobs.update().values(closed=False))
    assert outages.past_of(place.database, *question) == remembered


def test_a_site_of_one_page_that_has_changed_since_the_last_run_is_no_outage(place, serve):
    apply(place, web := serve({"/": "Opening soon"}), 'name = "h"\nseeds = ["http://a.test/"]')
    place.run("h")
    web.site = {"/": "Closed for good"}
    assert place.run("h").objects == 1
    assert web.probes == []


def test_a_domain_that_gave_nothing_gets_a_second_round_in_a_snapshot(place, serve, clock):
    def front_pages(hit):
        return BAD_GATEWAY if hit.host.startswith("www.") else "front" if hit.path == "/" else None

    site = Away(front_pages, BAD_GATEWAY, clock, seconds=40, after=1, host="late.test")
    registry.import_bytes(place.database, b"late.test\ngood.test", "list", None)
    apply(place, serve(site), 'name = "all"\nkind = "snapshot"')
    assert captured_in(place, place.run("all")) == ["http://good.test/", "http://late.test/"]

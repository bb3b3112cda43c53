import contextlib
import json
import time

import pytest

from harvester.archive.storage import FolderStorage
from harvester.errors import InputError
from harvester.formatting import iso_time
from harvester.planning.jobs import restraints
from harvester.reports import complaints
from harvester.reports.job import pruning
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import restraints as stored
from tests.support.crawling import command
from tests.support.web import Reply, in_turn, links, redirect, tree, tree_urls


@pytest.fixture
def own(crawl):
    crawl.folder.mkdir()
    with contextlib.closing(Database(crawl.folder / "harvester.db")) as database:
        schema.upgrade(database)
        yield database


def test_the_report_has_all_that_the_servers_log_has_and_outlives_pruning(crawl, serve, own, tmp_path):
    rules = ["User-agent: *\nDisallow: /old", "User-agent: *\nDisallow: /new"]
    site = {
        "http://shop.test/robots.txt": in_turn(*(Reply(text, kind="text/plain") for text in rules)),
        "http://shop.test/": links("flaky", "gone", "http://www.shop.test/a", "silent"),
        "/flaky": in_turn(Reply(status=500), "here"),
        "/silent": b"",
        "http://blog.test/": "<img src=http://shop.test/logo.png><img src=http://notshop.test/logo.png>",
    }
    web, storage = serve(site), FolderStorage(crawl.folder / "warcs")
    crawl("http://shop.test/", via=web, settings={"http.contact": "us@library.test"})
    # The report's times are in milliseconds, and only a delay keeps two requests out of the same one.
    crawl("http://blog.test/", via=web, settings={"http.user_agent": "Other/1", "politeness.delay": 0.01})
    report = complaints.of_site(own, storage, "HTTPS://Shop.test/any/page", None, None)
    hits = [hit for hit in web.hits if f".{hit.host}".endswith(".shop.test") and hit.path != "/silent"]
    assert report["requests"] + report["retries"] + report["probes"] == len(hits)
    assert report["probes"] == len(web.probes) > 0
    assert report["retries"] == 1
    assert report["unanswered"] == 1
    assert report["peak"]["per_minute"] == 8
    assert report["peak"]["at_once"] == 1
    assert report["statuses"] == {"200": 4, "404": 4}
    assert [entry["text"] for entry in report["robots"] if entry["text"]] == rules
    first, second = report["jobs"]
    assert first["why"] == "http://shop.test/ is a seed"
    assert first["contact"] == "us@library.test"
    assert second["why"].startswith("another page embeds it (http://blog.test/)")
    assert second["user_agent"] == "Other/1"
    later = complaints.of_site(own, storage, "shop.test", second["last"], None)
    assert later["requests"] == 1
    assert later["robots"][0]["text"] == rules[1]

    for job in (1, 2):
        pruning.prune(own, storage, tmp_path, job, True)
    after = complaints.of_site(own, storage, "shop.test", None, None)
    kept = ("peak", "robots", "probes")
    assert [after[key] for key in kept] == [report[key] for key in kept]
    assert after["jobs"][1] == second
    assert "  | Disallow: /new" in command("domain", "report", "shop.test", "--workspace", crawl.folder).stdout


def test_the_report_has_a_sites_own_settings_and_a_robots_txt_that_lies_elsewhere(crawl, serve, own, tmp_path):
    site = {"/robots.txt": redirect("http://cdn.test/rules"), "/rules": Reply("Disallow: /", kind="text/plain")}
    changes = {"http": {"user_agent": "Special/1", "referer": False}, "robots": {"policy": "ignore"}}
    sites = [{"prefixes": ["http://a.test/in/"], "set": changes}]
    crawl(
        "http://a.test/", via=serve(site | {"/": links("in/")}), settings={"sites": sites, "http.user_agent": "Own/1"}
    )
    storage = FolderStorage(crawl.folder / "warcs")
    for _ in range(2):
        report = complaints.of_site(own, storage, "a.test", None, None)
        assert [(job["user_agent"], job["robots"]) for job in report["jobs"]] == [("Own/1 or Special/1", "ignore")]
        assert [(entry["redirect"], entry["text"]) for entry in report["robots"]] == [
            ("http://cdn.test/rules", "Disallow: /")
        ]
        pruning.prune(own, storage, tmp_path, 1, True)


def test_a_blocked_site_gets_nothing_and_its_urls_come_back(crawl, serve, own):
    web = serve(tree(5, across=["cdn.b.test"]))

    def domain(*arguments):
        return json.loads(command("domain", *arguments, "--workspace", crawl.folder, "--json").stdout)

    assert domain("block", "b.test", "--reason", "case 12", "--expires", "2d")["expires"] > iso_time(
        time.time() + 86400
    )
    summary = crawl("http://a.test/0", "http://cdn.b.test/0", via=web)
    assert {hit.host for hit in web.hits} == {"a.test"}
    assert "blocked its site" in summary.failed_seeds["http://cdn.b.test/0"]
    with pytest.raises(InputError, match=r"but b\.test is"):
        restraints.release(own, "cdn.b.test", "", "curator")
    assert domain("release", "b.test", "--reason", "settled")["urls"] == {"1": 5}
    assert complaints.restraints_of(own, True)[0]["ending"].endswith(": settled")
    assert command("job", "retry", 1, "--workspace", crawl.folder).returncode == 0
    crawl(via=web)
    assert set(crawl.captured) == tree_urls(["a.test", "cdn.b.test"], 5)


def test_a_release_says_what_is_queued_again_even_if_a_scheduler_does_that_first(crawl, serve, own, monkeypatch):
    for name in ("b.test", "c.test"):
        restraints.impose(own, name, None, "case 12", None, "curator")
    crawl("http://a.test/0", "http://b.test/0", "http://c.test/0", via=serve(tree(1)))
    end = restraints.restraints.end
    monkeypatch.setattr(restraints.restraints, "end", lambda *given: end(*given) and restraints.lift_ended(own))
    assert restraints.release(own, "b.test", "", "curator").urls == {1: 1}


def test_a_block_that_expires_while_a_job_runs_costs_it_nothing(crawl, serve, own):
    def site(hit):
        if hit.url == "http://a.test/4":
            time.sleep(max(block.expires_at - time.time(), 0))
        return tree(5)(hit)

    block = restraints.impose(own, "b.test", None, "for a moment", "1.5s", "curator")
    crawl("http://a.test/0", "http://b.test/0", via=serve(site))
    assert set(crawl.captured) == tree_urls(["a.test", "b.test"], 5)
    assert stored.every(own)[0].end_note == "expired"


def test_a_block_stands_until_it_is_released_or_expires(own):
    block = restraints.impose(own, "a.test", None, "legal", "30d", "ann")
    for delay, expires in (("1s", None), (None, "1d")):
        with pytest.raises(InputError, match=r"blocked until .* \(ann: legal\)"):
            restraints.impose(own, "a.test", delay, "load", expires, "bo")
    assert stored.standing(own) == [block]
    longer = restraints.impose(own, "a.test", None, "for good", None, "bo")
    assert stored.standing(own) == [longer]
    restraints.release(own, "a.test", "", "bo")
    assert restraints.impose(own, "a.test", "1s", "load", None, "bo").delay == 1


def test_a_slowed_address_has_one_gap_for_all_its_names_whatever_the_template_says(crawl, serve, own):
    web, settings = serve(tree(2)), {"politeness.per": "host", "politeness.connections_per_domain": 4}
    restraints.impose(own, "127.0.0.1", "1ms", "first", None, "curator")
    restraints.impose(own, "127.0.0.1", "200ms", "in its place", None, "curator")
    seeds = [f"http://{name}.test:{web.port}/0" for name in "ab"]
    assert crawl(*seeds, settings=settings, lookup=lambda host: ["127.0.0.1"]).captured == 4
    assert min(web.gaps()) >= 0.2


@pytest.mark.parametrize(
    ("site", "delay", "reason", "expires", "cause"),
    [
        ("co.uk", None, "why", None, "suffix"),
        ("two words", None, "why", None, "not a domain"),
        ("a.test", None, " ", None, "say why"),
        ("a.test", "0", "why", None, "above 0"),
        ("a.test", "soon", "why", None, "delay"),
        ("a.test", None, "why", "2020-01-01", "next hundred years"),
        ("a.test", None, "why", "a while", "a duration"),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(site, delay, reason, expires, cause):
    with pytest.raises(InputError, match=cause):
        restraints.impose(None, site, delay, reason, expires, "curator")

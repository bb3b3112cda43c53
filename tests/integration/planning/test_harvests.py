"""Harvests crawled to their end, in a workspace."""

import csv
import functools
import itertools
import socket
import time
from collections import Counter
from datetime import datetime

import pytest
import sqlalchemy as sa

from harvester.planning.definition import check_name
from harvester.planning.domains import domain_edits, registry
from harvester.planning.domains.domain_edits import DomainChange
from harvester.planning.harvests import firing
from harvester_db.crawl import files
from harvester_db.planning import revisit_schedule, runs
from harvester_db.reporting import outcomes
from tests.support import archive
from tests.support.crawling import command, started, wait_until
from tests.support.harvesting import Archive
from tests.support.web import Reply, links, redirect, tree, tree_urls

SNAPSHOT = 'kind = "snapshot"\n'


def test_a_snapshot_in_three_steps_fetches_each_page_once_within_cumulative_caps(place, serve):
    sizes = {"small.test": 3, "www.big.test": 30, "huge.test": 200, "capped.test": 30}

    def site(hit):
        if hit.host == "big.test":
            return redirect("http://www.big.test/0") if hit.path == "/" else None
        if hit.host not in sizes:
            return Reply(status=502)
        return links("/0", "http://unknown.test/") if hit.path == "/" else tree(sizes[hit.host])(hit)

    web = serve(site)
    registry.import_bytes(place.database, b"small.test\nbig.test\nhuge.test\ncapped.test\ndead.test", "list", None)
    domain_edits.apply(place.database, "capped.test", DomainChange(objects="5"))
    counts = []
    for step, cap in enumerate((10, 50, 80)):
        continues = f'continues = "step{step - 1}"\n' if step else ""
        place.apply(f'name = "step{step}"\n{SNAPSHOT}{continues}', web, f"scope = 'host'\nobjects_per_domain = {cap}")
        web.hits.clear()
        place.run(f"step{step}")
        counts.append(Counter(url.split("/")[2].removeprefix("www.") for url in web.pages))
    assert counts == [
        {"small.test": 4, "big.test": 10, "huge.test": 10, "capped.test": 5},
        {"big.test": 21, "huge.test": 40},
        {"huge.test": 30},
    ]
    captured = Counter(record.url for record in archive.captures(place.audit()))
    assert max(captured.values()) == 1
    assert captured.keys() >= tree_urls(["www.big.test"], 30)
    history = place.json("domain", "show", "big.test")["history"]
    assert [(row["objects"], row["stop_reason"]) for row in history] == [(10, "object-limit"), (21, "completed")]
    assert place.json("domain", "show", "dead.test")["history"][0]["stop_reason"] == "nothing-captured"
    ends = {
        row["stop_reason"]: row["domains"] for row in place.json("report", "--by", "stop-reason", "--harvest", "step0")
    }
    assert ends == {"completed": 1, "object-limit": 3, "nothing-captured": 1}
    assert place.cli("domain", "list", "--unregistered").stdout == "unknown.test\n"


def test_traps_and_logins_hold_for_their_own_domain_alone(place, serve):
    def site(hit):
        is_shut = hit.host == "b.test" and "authorization" not in hit.headers
        return (
            Reply(status=401, headers={"WWW-Authenticate": "Basic"}) if is_shut else links("/own", "/all?a&b", "/off")
        )

    (place.folder / "all.txt").write_text(".*/all\\?a&amp;b\n(broken\n")
    (place.folder / "off.txt").write_text(".*/off")
    (place.folder / "login").write_text('[[logins]]\nhost = "b.test"\nuser = "ann"\npassword = "s3cret"')
    assert "all.txt line 2" in place.cli("traps", "import", "all.txt").stderr
    (place.folder / "sheet").write_bytes(b"PK\3\4\24\0\0\0\nworkbook")
    assert "it is not text" in place.cli("traps", "import", "sheet", status=2).stderr
    place.cli("traps", "import", "off.txt")
    place.cli("traps", "deactivate", "off")
    place.cli("domain", "set", "a.test", "--add-trap", ".*/own", "--notes", "a calendar")
    assert "s3cret" not in place.cli("domain", "set", "b.test", "--login", "login", "--json").stdout
    web = serve(site)
    place.apply('name = "n"\ndomains = ["a.test", "b.test"]\n', web)
    assert place.run("n").jobs == 1
    assert {url[7:] for url in web.pages} == {"a.test/", "a.test/off", "b.test/", "b.test/own", "b.test/off"}
    assert "trap added" in place.cli("domain", "show", "a.test").stdout


def test_news_takes_front_pages_always_articles_once_and_embeds_conditionally(place, serve):
    def logo(hit):
        return (
            Reply(status=304)
            if "if-none-match" in hit.headers
            else Reply(b"GIF", kind="image/gif", headers={"ETag": "1"})
        )

    site = {"/logo": logo, "/old": "old", "/new": "new", "/rss": Reply("<rss/>", kind="application/rss+xml")}
    web = serve(site)
    place.apply('name = "n"\nseeds = "http://a.test/"\ntemplate = "news"\n', web)
    for articles in (["/old"], ["/old", "/new"]):
        site["/"] = Reply(links(*articles, "/rss").body + "<img src=/logo>", headers={"ETag": "2"})
        web.hits.clear()
        place.run("n")
    asked = {hit.path: "if-none-match" in hit.headers for hit in web.hits if hit.path != "/robots.txt"}
    assert asked == {"/": False, "/rss": False, "/new": False, "/logo": True}
    place.audit()


def test_a_test_run_is_small_is_never_an_original_and_can_be_discarded(place, serve):
    place.apply('name = "n"\nseeds = "http://a.test/0"\n', serve(tree(120)))
    trial, real = place.run("n", is_test=True), place.run("n")
    assert trial.objects == 100
    assert real.objects == 120
    assert real.number == 1
    assert not [record for record in place.audit() if record.type == "revisit"]
    place.cli("run", "discard", real.id, status=2)
    assert place.json("run", "discard", trial.id)["files"] == 2
    assert len(archive.captures(place.audit())) == 120
    assert place.json("report")[0]["objects"] == 120


def test_statistics_match_the_warcs_and_outlive_pruning(place, serve):
    odd = Reply(b"x" * 99, kind="=1+1")
    place.apply('name = "n"\nseeds = "http://a.test/"\n', serve({"/": links("/gone", "/odd"), "/odd": odd}))
    for _ in range(2):
        place.run("n")
    records = archive.captures(place.audit())
    stored, before = sum(len(record.block) for record in records), place.json("report", "--by", "domain")
    place.cli("db", "prune", "--older-than", 0)
    [row] = place.json(
        "report", "--by", "domain", "--harvest", "n", "--since", time.strftime("%Y-%m-%d", time.gmtime())
    )
    assert [row] == before
    assert row["objects"] == 6
    assert row["revisits"] == 2
    assert row["bytes"] - row["saved_bytes"] == stored
    statuses = {row["status"]: row["objects"] for row in place.json("report", "--by", "status")}
    assert statuses == Counter(str(record.status) for record in records)
    assert list(csv.reader(place.cli("report", "--by", "type", "--csv").stdout.splitlines()))[1][:2] == ["'=1+1", "2"]
    assert place.json("report", "--until", "2001-01-01") == []
    assert place.cli("report", "--until", "2001-01-01", "--csv").stdout.split() == [
        "harvest,objects,bytes,revisits,saved_bytes"
    ]
    assert place.json("job", "show", 2)["captured"] == 3


def test_each_job_ends_with_a_metadata_warc_and_its_files_name_the_harvest(place, serve):
    place.apply('name = "n"\nseeds = "http://a.test/0"\n', serve(tree(9)), "objects_per_domain = 3")
    place.run("n")
    place.cli("job", "retry", 1, "--set", "quota.domain.objects=5")
    place.serve(lambda: place.is_done(1))
    assert b"harvestInfo.origHarvestDefinitionName: n\r\n" in (warcinfo := place.audit()[0].block)
    assert b"harvestInfo.jobId: 1\r\n" in warcinfo
    [_, latest] = files.stored(place.database, 1, is_metadata=True)
    found = list(archive.parse((place.workspace.warcs / latest.name).read_bytes(), latest.name))[1:]
    blocks = {
        record.url.removeprefix("metadata://harvester/crawl/").partition("?")[0]: record.block.decode()
        for record in found
    }
    assert blocks.keys() >= {"setup/aliases", "setup/harvestInfo.xml", "reports/hosts-report.txt"}
    assert blocks["setup/seeds.txt"] == "http://a.test/0\n"
    assert blocks["logs/crawl.log"].count("\n") == 6
    assert "quota.domain.objects = 5" in blocks["logs/edits.log"]
    assert "objects = 5" in blocks["setup/template.toml"]
    lines = [
        line.split() for record in found if "index/cdx" in record.url for line in record.block.decode().splitlines()[1:]
    ]
    assert len(lines) == 6
    for *_, url, _, _, _, _, _, length, offset, name in lines:
        data = (place.workspace.warcs / name).read_bytes()[int(offset) :][: int(length)]
        assert [record.url for record in archive.parse(data, name)] == [url]
    assert [entry.outcome.objects for entry in outcomes.entries(place.database)] == [5]


@pytest.mark.parametrize("code", [socket.EAI_AGAIN, socket.EAI_NONAME])
def test_a_failing_resolver_pauses_work_and_a_dead_domain_does_not(place, serve, code, monkeypatch):
    monkeypatch.setattr("harvester.engine.network.fetcher._ASK_RESOLVER_AGAIN", 0.05)
    outage = []

    def lookup(host):
        if outage and (outage.pop() or True):
            raise socket.gaierror(code, "Failure")
        if host not in ("a.test", "b.test"):
            raise socket.gaierror(code if host == "dead.test" else socket.EAI_NONAME, "No such name")
        return ["127.0.0.1"]

    def front(hit):
        outage.extend(range(12))
        return f'<img src="http://b.test:{web.port}/x"><img src="http://dead.test/">'

    web = serve({"/": front})
    place.apply(f'name = "n"\nseeds = "http://a.test:{web.port}/"\n')
    run = place.run("n", lookup=lookup)
    assert run.objects == 2
    assert run.failed == 1
    assert outage == []


def test_a_continuous_harvest_learns_which_pages_change_within_its_budget(place, serve):
    ticks = itertools.count()
    site = {"/": links("/news", "/clock", "/still", "/gone"), "/still": "same"}
    site |= {"/news": lambda hit: f"story {next(ticks)}", "/clock": lambda hit: f"<p>It is 10:{next(ticks) % 50 + 10}"}
    web = serve(site)
    text = (
        'name = "n"\nkind = "continuous"\nseeds = "http://a.test/"\n[revisit]\nbudget = 96\npolicy = "proportional"\n'
    )
    stored, cycles = place.apply(text + '[schedule]\nevery = "1h"\n', web), []
    for _ in range(8):
        web.hits.clear()
        place.run("n")
        cycles.append(web.paths)
        for table, column in (("watched", "visited_at"), ("runs", "created_at")):
            place.database.write_one(sa.text(f"UPDATE {table} SET {column} = {column} - 3600"))
    rates = {page.url[13:]: page.rate for page in revisit_schedule.every(place.database, stored.id)}
    assert {len(set(paths)) for paths in cycles} == {len(paths) for paths in cycles} == {4}
    assert rates["/news"] > 5 * max(rates["/clock"], rates["/still"])
    assert len(runs.newest(place.database, 99)) == 8
    place.audit()
    place.cli("db", "prune", "--older-than", 0)
    with place.database.read() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM urls")) == 0


def test_the_commands_run_a_harvest_with_no_server(serve, tmp_path):
    web = serve(tree(3))
    options = f'[options]\ndelay = 0\nproxy = "{web.url}"\nset.limits.min_free_disk = 0'
    (tmp_path / "h.toml").write_text(f'name = "n"\nseeds = ["a.test/0"]\n[schedule]\nevery = "3s"\nruns = 2\n{options}')

    def harvester(*arguments):
        done = command(*arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Worst case for a run: 1 GB, in any number of URLs" in harvester("harvest", "apply", "h.toml", "--dry-run")
    assert not (tmp_path / "harvest").exists()
    harvester("harvest", "apply", "h.toml")
    assert "3 URLs captured" in harvester("harvest", "start", "n", "--allow-network", "127.0.0.0/8")
    with started("scheduler", "--workspace", "harvest", "--allow-network", "127.0.0.0/8", cwd=tmp_path) as scheduler:
        wait_until(lambda: harvester("run", "list").count("finished") == 2)
        assert "is finished" in harvester("harvest", "start", "n", "--wait")
        scheduler.terminate()
        assert scheduler.wait(30) == 0
    assert "3 runs" in harvester("harvest", "show", "n")
    assert web.paths == 3 * ["/0", "/favicon.ico", "/1", "/2"]
    assert "every 3s" in harvester("harvest", "list")
    assert 'seeds = ["a.test/0"]' in harvester("harvest", "export", "n")
    assert "completed" in harvester("run", "show", 1)


def test_with_no_scheduler_a_resumed_run_says_so_and_a_cancelled_one_is_closed(tmp_path):
    place = Archive(tmp_path)
    with place.workspace.claim():
        firing.start(place.database, place.apply('name = "n"\nseeds = "a.test"\n'))
    place.cli("run", "pause", 1)
    assert "harvester scheduler --workspace" in place.cli("run", "resume", 1).stderr
    place.cli("run", "cancel", 1)
    assert [row["stop_reason"] for row in place.json("report", "--by", "stop-reason")] == ["job-cancelled"]
    assert len(list(place.workspace.warcs.glob("*-metadata-1.warc.gz"))) == 1


def test_a_domain_is_found_by_its_name_in_any_script(place):
    registry.import_bytes(place.database, "blå.dk\nbla.dk".encode(), "list", None)
    assert place.cli("domain", "list", "Blå").stdout == "xn--bl-zia.dk\n"


def test_a_name_with_decomposed_accents_is_the_same_name():
    assert check_name("A\u030arhus") == "Århus"


def test_a_weekly_harvest_fires_at_its_local_time_also_when_the_clocks_have_changed(place, serve, clock):
    def has_run(number):
        return runs.count(place.database, harvest.id) == number and place.is_done(number)

    web = serve({"/": "front"})
    schedule = '[schedule]\nevery = "1w"\ntimezone = "Europe/Copenhagen"\nstart = 2041-03-25T06:00:00\n'
    harvest = place.apply(f'name = "weekly"\nseeds = ["a.test"]\n{schedule}', web)
    for number, due in enumerate(("2041-03-25T05:00Z", "2041-04-01T04:00Z"), 1):
        moment = datetime.fromisoformat(due).timestamp()
        clock.skip_to(moment - 600)
        assert firing.fire_due(place.database) is False
        clock.skip_to(moment)
        place.serve(functools.partial(has_run, number))
        assert moment <= runs.get(place.database, number).created_at < moment + 600
        assert web.paths == ["/"] * number


def test_a_bare_name_is_found_under_https_or_www(place, serve, tls_for):
    homes = ["http://a.test/", "https://b.test/", "http://www.c.test/", "https://www.d.test/"]

    def site(hit):
        return links("/in") if hit.url.startswith((*homes, "https://e.test/")) else Reply(status=502)

    web = serve(site, tunnel_tls=tls_for("b.test", "www.d.test", "e.test"))
    place.apply('name = "bare"\nseeds = ["a.test", "b.test", "c.test", "d.test", "http://e.test/"]\n', web)
    place.run("bare")
    captured = {record.url for record in archive.standing(place.database, place.audit()) if record.status == 200}
    assert captured == {home + path for home in homes for path in ("", "in")}
    assert [*place.json("job", "show", 1)["failed_seeds"]] == ["http://e.test/"]

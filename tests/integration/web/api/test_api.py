import contextlib
import csv
import re
import time
from html.parser import HTMLParser

import pytest
import requests
import schemathesis
import sqlalchemy as sa
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from harvester.archive.recovery import recover
from harvester.planning.harvests import firing
from harvester.postcrawl.closing.closer import Closer
from harvester.reports.job.pruning import prune
from harvester_db import schema
from harvester_db.core.database import Database
from harvester_db.planning import jobs, nodes
from harvester_db.reporting import dashboard
from tests.integration.web.pages.test_every_form import lacking_a_revision
from tests.support.console import agreement
from tests.support.shifts import run_shifts
from tests.support.sites import traps
from tests.support.web import Reply, links, prose, redirect

EXAMPLES = 5
MARKUP = "<script>alert(1)</script>\"'><img src=x onerror=alert(1)>"


def site(hit):
    if hit.host == "town.test":
        return traps.town(traps.soft_404)(hit)
    if hit.host == "rude.test":
        return links(*"abcdef") if hit.path == "/" else Reply(status=403)
    odd = {"/": links("/a'<b>`", "/moved"), "/moved": redirect(f"/?{MARKUP}")}
    return odd.get(hit.path, Reply(prose(hit.url), kind=f"=cmd|{MARKUP}")) if hit.host == "odd.test" else None


def harvested(console, web, folder):
    """A curator of a console whose harvest `week` has run once."""
    client, database = console.client("curator"), console.database

    def run(seeds):
        options = f"[options]\nproxy = '{web.url}'\ndelay = 0\nset.limits.min_free_disk = 0"
        client.ask("POST /harvests", f"name = 'week'\ndescription = '''{MARKUP}'''\nseeds = {seeds}\n{options}")
        job = client.ask("POST /harvests/week/runs", {})["job_list"][0]["job"]
        run_shifts(database, folder, job, 1)
        jobs.finish(database, job, lambda _: "completed")
        storage = console.site.storage
        Closer(database, storage, storage.folder, "disk").close(job)
        recover(database, storage, storage.folder, "disk")

    run(["town.test", "rude.test", "odd.test", "gone.test"])
    client.console, client.run = console, run
    return client


@pytest.fixture
def archive(console_on, database, serve, tmp_path):
    return harvested(console_on(database), serve(site), tmp_path)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_every_page_is_whole_and_keeps_outside_text_as_text(archive):
    archive.ask("POST /harvests/week/seeds", f'url,note\nodd.test,"{MARKUP.replace(chr(34), "")}"\n')
    archive.ask("PATCH /domains/odd.test", {"notes": f"</textarea>{MARKUP}", "add_traps": [MARKUP]})
    archive.ask("PUT /trap-lists/ours", MARKUP)
    archive.ask("PUT /templates/ours", f"description = '''{MARKUP}'''\nwarnings = ['''{MARKUP}''']")
    archive.ask("POST /removals", {"pattern": MARKUP, "everywhere": True, "apply": True})
    admin, seen, kinds = archive.console.client("admin"), set(), set()
    line = [
        "/",
        "/new",
        "/jobs/1/log?text=odd",
        "/reports?by=type",
        "/domains?unregistered=true",
        f"/explain?url=a.test/{MARKUP}",
    ]
    while line:
        path = line.pop()
        kind = re.sub(r"=(?!http%3A%2F%2Fodd).*|(?<=/templates/)(?!ours).*", "", path)
        if path in seen or "/replay" in path or (kind in kinds and kind != path):
            continue
        seen.add(path)
        kinds.add(kind)
        answer = admin.get(path)
        assert answer.status_code == 200, (path, answer.text)
        assert "default-src 'self'" in answer.headers["Content-Security-Policy"]
        if not answer.headers["Content-Type"].startswith("text/html"):
            assert path.startswith(("/static/", "/openapi")) or "attachment" in answer.headers["Content-Disposition"]
            continue
        assert lacking_a_revision(answer.text) == [], path
        # A template's page shows its file, whose comments may name commands.
        assert path.startswith("/templates/") or not re.search(r"\[Errno|harvester [a-z]+ [a-z]", answer.text), path
        for tag, attributes in Page(answer.text).tags:
            assert "onerror" not in attributes
            assert tag != "script" or attributes["src"].startswith("/static/")
            if (target := attributes.get("href") or attributes.get("src") or "#").startswith("?"):
                target = path.partition("?")[0] + target
            assert re.match("#|/(?!/)", target), (path, target)
            line += [target.partition("#")[0]] * target.startswith("/")
    assert {"/jobs/1/traps", "/runs/1", "/domains/odd.test", "/trap-lists/ours", "/templates/ours/file"} <= seen
    assert {"/jobs/1/qa", "/complaints", "/webhooks"} <= seen
    rows = list(csv.reader(admin.get("/reports.csv?by=type").content.decode("utf-8-sig").splitlines()))
    assert [row[0][:5] for row in rows if "cmd" in row[0]] == ["'=cmd"]


def test_the_front_page_says_what_needs_attention(archive, database):
    def concerns():
        return {concern["kind"]: concern["text"] for concern in archive.ask("GET /overview")["attention"]}

    found = concerns()
    assert "gone.test" in found["seeds"]
    assert "rude.test" in found["blocked"]
    assert "traps" in found
    assert "Parked as a trap" in archive.get("/jobs/1/log?text=learned-trap").text
    alerts = re.findall(r'name="alert" value="(\w+)"', archive.get("/").text)
    colleague = archive.console.client("admin")
    for dismissed, shown in ((alerts[0], alerts[1:]), ("", alerts)):
        archive.submit("/dismissed", alert=dismissed)
        assert re.findall(r'name="alert" value="(\w+)"', colleague.get("/").text) == shown
    text = archive.ask(f"PUT /dismissals/{alerts[0]}")["text"]
    assert [concern["text"] for concern in colleague.ask("GET /overview")["dismissed"]] == [text]
    assert text in colleague.all_of("/audit")[0]["text"]
    database.write_one(sa.text(f"UPDATE dismissals SET until = until - {7 * 86400}"))
    assert concerns() == found
    [finding] = archive.all_of("/jobs/1/findings")
    undecided = re.search(r'name="revision" value="(\w+)"', archive.get("/jobs/1/traps").text)[1]
    for verdict, state, kept in (("confirm", "confirmed", 0), ("keep", "confirmed", 1), ("release", "released", 0)):
        path = f"/findings/{finding['finding']}/{verdict}"
        answer = archive.submit(path)
        if verdict == "release":
            assert "takes the rule out" in answer.text
            answer = archive.submit(path, agreed=agreement(answer))
        assert answer.status_code == 303
        assert archive.all_of("/jobs/1/findings")[0]["state"] == state
        assert "traps" not in concerns()
        assert archive.get("/api/domains/town.test").json().get("traps", []) == [finding["rule"]] * kept
    assert archive.submit(f"/findings/{finding['finding']}/confirm", revision=undecided).status_code == 409
    assert archive.ask("GET /jobs/1")["pending"] == finding["parked"]
    database.write_one(sa.text("UPDATE findings SET shape = '**'"))
    assert "The whole site town.test" in archive.get("/jobs/1/traps").text
    archive.submit("/jobs/1/verdicts", verdict="accept")
    assert "blocked" not in concerns()

    archive.run(["odd.test"])
    archive.ask("POST /harvests", "name = 'late'\nseeds = ['a.test']\nchannel = 'slow'")
    with database.write() as connection:
        connection.execute(sa.text(f"UPDATE harvests SET due_at = {time.time() - 3600} WHERE name = 'late'"))
    nodes.sign_in(database, nodes.Node("w", nodes.WORKER, ["selective"], problem="the disk is nearly full"), 60)
    found = concerns()
    assert "the time before" in found["size"]
    assert "late was due" in found["schedule"]
    assert "seeds" not in found
    if database.is_remote:
        assert "slow" in found["channel"]
        assert "w:" in found["disk"]
        assert "scheduler" in found["fleet"]
    archive.ask("PATCH /harvests/late", {"channel": "fast"})
    firing.fire_due(database)
    [fast] = (channel for channel in archive.all_of("/channels") if channel["name"] == "fast")
    assert fast["unfinished_jobs"] == 1
    assert fast["mappings"] == [{"harvest": "late", "domain": None}]


def test_paging_and_searching_the_log_misses_no_line_even_when_it_is_pruned(archive, database, tmp_path, monkeypatch):
    monkeypatch.setattr(dashboard, "_WINDOW", 37)
    lines = [line.split() for line in archive.get("/api/jobs/1/crawl.log").text.splitlines()]

    def check():
        for parameters, wanted in (
            ({}, lambda line: True),
            ({"text": "ARTICLE/1"}, lambda line: "article/1" in line[3]),
            ({"text": "learned-trap", "status": -5000}, lambda line: line[1] == "-5000"),
            ({"text": "%"}, lambda line: "%" in line[3]),
        ):
            found = archive.all_of("/jobs/1/log", limit=50, **parameters)
            assert sorted(entry["url"] for entry in found) == sorted(line[3] for line in lines if wanted(line)) != []

    check()
    prune(database, archive.console.site.storage, tmp_path, 1, True)
    check()
    assert archive.get("/jobs/1").status_code == 200


@pytest.mark.timeout(600)
def test_fuzzing_the_api_finds_no_server_error(console, console_on, postgres_url, serve, crawl, tmp_path):
    """Making a request costs more than answering it, so each goes to both kinds of database."""
    with contextlib.closing(Database(postgres_url)) as remote:
        schema.upgrade(remote)
        admins = []
        for its, folder in ((console, crawl.folder), (console_on(remote), tmp_path)):
            harvested(its, serve(site), folder)
            admins.append(its.client("admin"))
        for found in schemathesis.openapi.from_dict(admins[0].get("/openapi.json").json()).get_all_operations():
            if not found.ok().path.startswith("/api/tokens/"):  # which would end the fuzzer's own access
                fuzz(found.ok(), admins)
        assert all(len(admin.all_of("/audit")) > 10 for admin in admins)


def fuzz(operation, clients):
    """Mostly with names that exist, or hardly a request would get past looking them up."""
    name = {"harvests": "week", "domains": "town.test", "templates": "default", "users": "curator"}
    real = {"job": 1, "run": 1, "finding": 1, "name": name.get(operation.path.split("/")[2], "ours")}
    modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of(modes), st.sampled_from([real, real, {}]))
    def send(case, names):
        case.path_parameters = {key: names.get(key, made) for key, made in (case.path_parameters or {}).items()}
        for client in clients:
            request = case.as_transport_kwargs(client.url, {"Authorization": client.headers["Authorization"]})
            with requests.Session.request(client, **request, stream=True) as answer:
                # Uvicorn refuses what is not HTTP with a plain 400, and may reset the connection before its body.
                if answer.status_code == 400 and answer.headers["Content-Type"].startswith("text/plain"):
                    continue
                text = answer.text
            assert answer.status_code < 500, (request, text)

    send()

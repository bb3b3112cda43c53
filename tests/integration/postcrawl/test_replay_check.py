"""Playing a job's pages in real Chromium from the archive alone, and patching what they lack."""

import contextlib
import json
import threading

import pytest

from harvester.planning.harvests import firing, store
from harvester.postcrawl.qa import replay_check, replay_report, review
from harvester.postcrawl.qa.checker import Checker, start_patch
from harvester.postcrawl.qa.holdings import Holdings
from harvester.reports.job.pruning import prune
from harvester.reports.job.report import JobReport
from harvester.services import watching
from harvester.services.caller import Caller
from harvester.template import load
from harvester.template.cookies_file import FileCookie
from harvester.template.saved_logins import SavedLogin, as_text
from harvester_db.planning import jobs, runs
from harvester_db.postcrawl import replay_checks
from tests.integration.engine.network.test_logins import ANN, BASIC, assert_nowhere
from tests.integration.engine.network.test_trust import certified
from tests.support.crawling import command, started, wait_until
from tests.support.indexes import add_rule
from tests.support.sites.browsing import scripted
from tests.support.web import Reply, links, prose, redirect

A = "http://a.test"
HARVEST = f'name = "news"\nseeds = ["{A}/"]\n'
IMAGE = Reply(b"GIF89a", kind="image/gif")
# The crawl reads no script and renders no page, so whatever a script asks for is left for the check to find.
BLIND = {"extract.scripts": False, "browser.enabled": True, "browser.hops": "none", "browser.settle": 0.3}
BLIND_OPTIONS = "".join(f"set.{key} = {json.dumps(value)}\n" for key, value in BLIND.items())


def holed():
    return {"/": scripted("new Image().src = '/late.gif'", prose("front")), "/late.gif": IMAGE}


def failures(check):
    return {failed["url"]: failed["counted_as"] for page in check["pages"] for failed in page["failed"]}


def test_a_replay_names_what_it_lacks_and_patches_until_nothing_improves(crawl, serve, tmp_path):
    front = scripted(
        """get('/first').then((next) => next == 'second' && get('/' + next)); get('/no/secret'); get('/gone');
        get('/known?_=' + Date.now()); get('http://127.0.0.1:' + PORT + '/private');
        get('http://www.google-analytics.com/collect');""".replace(
            "PORT", str((private := serve({})).url.rpartition(":")[2])
        ),
        prose("front") + "<img src=known><a href=shell></a>" + "".join(f"<a href=story/{n}></a>" for n in range(4)),
    )
    site = {"/": front, "/first": "second", "/second": "2", "/known": IMAGE, "/shell": "<div id=app></div>"}
    site |= {f"/story/{n}": prose(str(n)) for n in range(4)}
    web = serve(site | {"/robots.txt": Reply("User-agent: *\nDisallow: /no/", kind="text/plain")})
    crawl(f"{A}/", via=web, settings={**BLIND, "browser.enabled": False, "qa.pages_per_shape": 1})
    asked, where, hidden = list(web.pages), ("--workspace", crawl.folder), f"{private.url}/private"

    check = json.loads(command("qa", "replay", "--json", "--screenshots", tmp_path / "seen", *where).stdout)
    assert web.pages == asked
    assert [(page["url"], page["share"], page["is_blank"]) for page in check["pages"]] == [
        (f"{A}/shell", 0, True),
        (f"{A}/", 0.42, False),
        (f"{A}/story/0", 1, False),
    ]
    assert failures(check) == dict.fromkeys([f"{A}/first", f"{A}/no/secret", f"{A}/gone", hidden], "replay")
    assert check["pages"][1]["analytics_and_adverts"] == ["http://www.google-analytics.com/collect"]
    assert (check["missing"]["replay"], check["remedies"]["replay"]) == (4, ["harvester qa replay 1 --patch"])
    assert [path.read_bytes()[:2] for path in (tmp_path / "seen").iterdir()] == [b"\xff\xd8"] * 3
    assert "on replay" in command("explain", f"{A}/first", *where).stdout

    check = json.loads(command("qa", "replay", "--patch", "--json", *where).stdout)
    assert sorted(web.pages[len(asked) :]) == [f"{A}/first", f"{A}/gone", f"{A}/second"]
    assert not private.pages
    assert failures(check) == {f"{A}/no/secret": "robots.txt", hidden: "excluded", f"{A}/gone": None}
    assert "replay" not in check["missing"]
    assert check["missing"]["robots.txt"] == 1
    crawl.audit()


def test_a_patch_gets_what_a_reader_would_and_sends_nothing_that_the_live_page_does_not(crawl, serve):
    front = """const keyed = (url) => fetch(url, {headers: {'X-Key': 'public'}}); keyed('/guessed.json');
        keyed('/key' + 'ed').then((answer) => answer.ok || fetch('/log' + 'out')); fetch('/down.json');"""
    site = {"/": "<meta http-equiv=refresh content='0;url=/home'>", "/down.json": Reply(status=403)}
    site["/home"] = scripted(front, prose("front") + "".join(f"<a href=story/{n}></a>" for n in range(2)))
    site |= {f"/story/{n}": scripted(f"new Image().src = '/picture/' + {n}", prose(str(n))) for n in range(2)}
    site |= {f"/picture/{n}": Reply(b"GIF89a%d" % n, kind="image/gif") for n in range(2)}

    def answer(hit):
        if hit.path in ("/guessed.json", "/keyed"):
            return Reply(f'"{len(hit.path)}"', kind="application/json", status=200 if "x-key" in hit.headers else 401)
        return site.get(hit.path)

    crawl(f"{A}/", via=(web := serve(answer)), settings={"browser.settle": 0.3, "qa.pages_per_shape": 1})
    check = json.loads(command("qa", "replay", "--patch", "--json", "--workspace", crawl.folder).stdout)
    assert f"{A}/logout" not in web.pages
    assert {f"{A}/picture/{n}" for n in range(2)} <= set(web.pages)
    assert (failures(check), check["missing"]) == ({f"{A}/down.json": "blocked-by-site"}, {"blocked-by-site": 1})
    assert check["pages"][0]["led_to"] == [f"{A}/home"]
    crawl.audit()


def test_a_patch_signs_in_over_tls_and_keeps_the_password_to_itself(crawl, serve, authority, saved):
    front = scripted("new Image().src = '/late.gif'", prose("front"))
    front += "<button role=tab onclick=\"get('/tab'); get('/sign-out')\">Mail</button>"
    site = {"/": front, "/late.gif": IMAGE, "/tab": "mail"}

    def members(hit):
        is_in = hit.headers.get("authorization") == BASIC
        return site.get(hit.path) if is_in else Reply(status=401, headers={"WWW-Authenticate": "Basic"})

    context, fingerprint = certified(authority, "a.test")
    login = "".join(f'{key} = "{value}"\n' for key, value in (ANN | {"certificate": fingerprint}).items())
    template, web = saved(f"[[logins]]\n{login}", "login.toml"), serve(members, tunnel_tls=context)
    crawl("https://a.test/", via=web, settings=BLIND, template=str(template))
    arguments = ("qa", "replay", "--patch", "--json", "--workspace", crawl.folder)
    assert "--template" in command(*arguments).stderr

    check = json.loads(command(*arguments, "--template", template).stdout)
    assert (check["missing"], check["pages"][0]["share"]) == ({}, 1)
    assert set(web.paths) == set(site)
    assert crawl.capture("/late.gif").status == crawl.capture("/tab").status == 200
    assert_nowhere(crawl.folder, ANN["password"], BASIC[6:])


@pytest.mark.parametrize("kind", ["form", "saved"])
def test_a_patch_uses_a_form_or_a_saved_login(crawl, serve, saved, kind):
    script = "new Image().src = '/late.gif'; if (localStorage.token) get('/mail?for=' + localStorage.token.length)"
    site = {"/": scripted(script, prose("front")), "/late.gif": IMAGE, "/mail": "mail"}

    def members(hit):
        if hit.path == "/in":
            return Reply("in", headers={"Set-Cookie": "session=c00kie"} if b"s3cret" in hit.body else {})
        is_in = hit.headers.get("cookie") == "session=c00kie"
        return site.get(hit.path.partition("?")[0]) if is_in else Reply(status=403)

    text = f'[[logins]]\nhost = "a.test"\nurl = "{A}/in"\nfields = {{ password = "s3cret" }}'
    if kind == "saved":
        cookie = FileCookie("a.test", False, "/", False, None, "session", "c00kie")
        login = SavedLogin([cookie], {A: {"local": {"token": "t0ken"}, "session": {}, "cookies": ""}})
        text = f'http.cookies_file = "{saved(as_text(login), "a.login")}"'
    template = saved(text, "login.toml")
    crawl(f"{A}/", via=(web := serve(members)), settings=BLIND, template=str(template))
    done = command("qa", "replay", "--patch", "--json", "--workspace", crawl.folder, "--template", template)

    check = json.loads(done.stdout)
    assert (check["missing"], check["pages"][0]["share"]) == ({}, 1)
    assert crawl.capture("/late.gif").status == 200
    assert not [path for path in web.paths if path.startswith("/mail")]  # A reader of the archive has no session.
    assert_nowhere(crawl.folder, "s3cret", "c00kie", "t0ken")


def test_a_patch_that_is_killed_goes_on_with_the_same_command(crawl, serve):
    released, pictures = threading.Event(), [f"/late/{n}" for n in range(3)]
    site = {"/": scripted("for (const n of [0, 1, 2]) new Image().src = '/late/' + n", prose("front"))}
    site |= {path: Reply(f"GIF89a{path}", kind="image/gif") for path in pictures}
    web = serve(site | {"/late/1": lambda hit: released.wait(60) and site[hit.path]})
    crawl(f"{A}/", via=web, settings=BLIND)
    arguments = ("qa", "replay", "--patch", "--json", "--workspace", crawl.folder)
    with started(*arguments):
        wait_until(lambda: "/late/1" in web.paths)
    released.set()

    check = json.loads(command(*arguments).stdout)
    assert (check["missing"], check["pages"][0]["share"]) == ({}, 1)
    assert crawl.captured == [f"{A}{path}" for path in ("/", *pictures)]
    crawl.audit()


def test_a_crawl_that_is_asked_to_patches_its_replay(crawl, serve):
    crawl(f"{A}/", via=(web := serve(holed())), settings={**BLIND, "qa.replay": "always"})
    check = json.loads(command("qa", "show", "--json", "--workspace", crawl.folder).stdout)
    assert (len(check["patches"]), check["missing"], crawl.summary.as_dict()["missing"]) == (1, {}, {})
    assert f"{A}/late.gif" in web.pages


def test_a_harvest_checks_and_patches_each_run(place, serve, monkeypatch):
    monkeypatch.delenv("HARVESTER_CHECK_REPLAY")
    place.apply(HARVEST, web := serve(holed()), BLIND_OPTIONS)
    run_id = firing.start(place.database, store.named(place.database, "news"))
    place.serve(lambda: watching.is_run_over(Caller(place.database), run_id), fires=False)
    run = place.json("run", "show", run_id)
    assert (run["state"], run["jobs"], run["missing"]) == ("finished", 2, {})
    assert f"{A}/late.gif" in web.pages
    first = replay_report.of_job(place.database, 1)
    assert (first["state"], first["lacking"], first["pages"][0]["share"]) == ("done", 0, 1)
    assert jobs.template(place.database, 2)["limits"]["time"] <= 450
    place.audit()


@pytest.mark.parametrize(
    ("options", "is_test", "is_asked"),
    [
        (BLIND_OPTIONS, False, True),
        (BLIND_OPTIONS, True, False),
        (BLIND_OPTIONS + 'set.qa.replay = "never"', False, False),
        ("browser = false", False, False),
    ],
    ids=["usual", "test run", "never", "no browser"],
)
def test_which_runs_ask_for_a_check(place, serve, monkeypatch, options, is_test, is_asked):
    monkeypatch.delenv("HARVESTER_CHECK_REPLAY")
    monkeypatch.setattr(Checker, "run", lambda *_: None)
    place.apply(HARVEST, serve(holed()), options)
    place.run("news", is_test)
    assert replay_checks.due(place.database) == [1] * is_asked
    if is_asked:  # The check holds up no firing, and gives way to the next run's.
        assert not runs.unfinished(place.database, store.named(place.database, "news").id)
        place.run("news")
        assert replay_checks.due(place.database) == [2]


def test_a_round_that_is_cut_short_is_made_again_and_undoes_no_verdict(place, serve, monkeypatch):
    monkeypatch.delenv("HARVESTER_CHECK_REPLAY")
    monkeypatch.setattr(Checker, "run", lambda *_: None)
    place.apply(HARVEST, serve(holed()), BLIND_OPTIONS)
    place.run("news")
    database, checker, stopping = place.database, Checker(place.database, place.workspace.storage), threading.Event()
    stopping.set()
    assert not checker.step(1, stopping)
    assert (replay_checks.due(database), replay_checks.pages(database, 1)) == ([1], [])

    assert replay_checks.claim(database, replay_checks.get(database, 1), "one that dies", 30, 600)
    assert not replay_checks.due(database)
    replay_checks.renew(database, 1, "one that dies", -1)
    review.decide(database, None, 1, "accept", [], "", "a curator")
    assert not checker.step(1)
    assert (replay_checks.due(database), JobReport(database, 1, None).missing) == ([], {"replay": 1})
    assert review.of_job(database, 1)["state"] == "accepted"


def test_pages_that_there_is_no_time_for_are_counted(place, serve):
    place.apply(HARVEST, serve(holed()))
    place.run("news")
    replay_check.run(place.database, place.workspace.storage, 1, seconds=0)
    check = replay_report.of_job(place.database, 1)
    assert (check["unchecked"], check["pages"]) == (1, [])


def test_revisits_redirects_and_pruned_jobs_are_found_as_replay_finds_them(place, serve, tmp_path):
    site = {"/": links("folder", "a.css?v=1"), "/folder": redirect("/folder/"), "/folder/": prose("inside")}
    place.apply(HARVEST, serve(site | {"/a.css?v=1": Reply("a{}", kind="text/css")}))
    place.run("news")
    place.run("news")
    assert jobs.get(place.database, 2).revisits
    assert prune(place.database, place.workspace.storage, tmp_path, 2, True)
    with contextlib.closing(Holdings(place.database, place.workspace.storage, 2, load.load(), tmp_path)) as holdings:
        assert holdings.find(f"{A}/folder").redirect == f"{A}/folder/"
        for url in (f"{A}/folder", "https://www.a.test/folder/#/route"):
            assert prose("inside").encode() in b"".join(holdings.read(holdings.at_end_of(url), 1e6).payload())
        assert holdings.find(f"{A}/a.css?v=2").url == f"{A}/a.css?v=1"
        assert not holdings.find(f"{A}/folder/?q=2")


def test_a_job_that_fetches_only_what_is_new_is_read_with_those_before_it(place, serve, tmp_path):
    site = {"/": links("section"), "/section": links("story"), "/story": prose("story")}
    place.apply(HARVEST, web := serve(site), "set.dedup.only_new = true")
    place.run("news")
    place.run("news")
    template = load.from_stored(jobs.template(place.database, 2))
    with contextlib.closing(Holdings(place.database, place.workspace.storage, 2, template, tmp_path)) as holdings:
        assert b"story" in b"".join(holdings.read(holdings.find(f"{A}/section"), 1e6).payload())
    assert web.pages.count(f"{A}/section") == 1


def test_a_check_plays_nothing_withdrawn_and_no_patch_fetches_it_again(place, serve):
    front = links("letter", text=f"{prose('front')}<img src=face.gif>")
    place.apply(HARVEST, serve({"/": front, "/letter": prose("letter"), "/face.gif": IMAGE}), BLIND_OPTIONS)
    place.run("news")
    for path in ("letter", "face.gif"):
        add_rule(place.database, f"{A}/{path}")
    replay_check.run(place.database, place.workspace.storage, 1)
    [page] = replay_report.of_job(place.database, 1)["pages"]
    assert (page["url"], page["share"], bool(page["screenshot"])) == (f"{A}/", 1, True)
    assert [(one["url"], one["cause"], one["is_lack"]) for one in page["failed"]] == [
        (f"{A}/face.gif", "it is withdrawn", False)
    ]
    assert start_patch(place.database, 1, "curator", {}) is None

"""Crawls in real Chromium. The rules of a crawl hold for every request that a page makes."""

import contextlib
import gzip
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter

import pytest

from harvester.engine.rendering import subrequests
from harvester.errors import StorageError
from harvester.policy.traps import learner
from harvester.reports.job.crawl_log import lines
from harvester_db.core.database import Database
from tests.support import archive
from tests.support.crawling import command, crawl_arguments, started, wait_until
from tests.support.sites.browsing import BRISK, below, processes, scripted
from tests.support.web import Reply, prose, redirect

A, CDN = "http://a.test", "http://cdn.test"
IMAGE = Reply(b"GIF89a", kind="image/gif")


def data(text="{}", **options):
    return Reply(text, kind="application/json", **options)


def asked(web):
    return Counter(url for url in web.pages if not url.endswith("/favicon.ico"))


def explained(crawl, url):
    return command("explain", url, "--workspace", crawl.folder).stdout


def test_a_linked_page_is_rendered_though_a_guess_gets_to_it_first(crawl, serve):
    web = serve({
        "/": "<a href=guide.html>Guide</a><script src=app.js></script>",
        "/app.js": Reply("pages = ['/guide.html']; fetch('/sl' + 'ow')", kind="text/javascript"),
        "/slow": lambda hit: wait_until(lambda: "/guide.html" in web.paths) and data(),
        "/guide.html": scripted("get('/la' + 'te')", prose("guide")),
    })  # fmt: skip
    crawl(f"{A}/", via=web, settings=BRISK | {"extract.scripts": True, "politeness.connections_per_domain": 3})
    assert crawl.logged("/guide.html")[4] == "EX"
    assert "/late" in web.paths


def test_an_apps_guessed_routes_are_rendered_unless_they_act_or_are_another_sites(crawl, serve):
    app = """routes = ['/about/team.html', '/account/delete/now.html', 'http://b.test/else/where.html'];
        fetch('/da' + 'ta' + location.pathname)"""
    shell = "<!doctype html><div id=root></div><script src=/app.js></script>"
    files = {"/app.js": Reply(app, kind="text/javascript")}
    web = serve(lambda hit: data() if hit.path.startswith("/data") else files.get(hit.path, shell))
    crawl(f"{A}/", via=web, settings=BRISK | {"extract.scripts": True, "browser.enabled": "auto"})
    assert {"/account/delete/now.html", "/else/where.html"} <= set(web.paths)
    assert [path for path in web.paths if path.startswith("/data")] == ["/data/", "/data/about/team.html"]
    assert f"{A}/about/team.html" in command("qa", "replay", "--workspace", crawl.folder).stdout


def test_an_empty_page_that_is_fetched_ahead_is_rendered_but_a_check_for_a_new_version_is_not(crawl, serve):
    app = """fetch('/da' + 'ta' + location.pathname); fetch('/ver' + 'sion');
        document.head.append(Object.assign(document.createElement('link'), {rel: 'prefetch', href: '/ne' + 'xt'}))"""
    shell = f"<!doctype html><div id=root></div><script>root.innerHTML = ''; {app}</script>"
    web = serve(lambda hit: data() if hit.path.startswith("/data") else shell)
    crawl(f"{A}/", via=web, settings=BRISK | {"browser.enabled": "auto"})
    assert [path for path in web.paths if path.startswith("/data")] == ["/data/", "/data/next"]


def test_what_pages_load_is_judged_and_archived_once(crawl, serve):
    front = scripted(
        """document.cookie = 'made=here';
        get('/api', {headers: {'X-Key': 'k'}}).then((text) => link('/story-' + text));
        get('/no/x'); get('/trap'); get('/moved'); get('/to-forbidden'); get('/ahead'); get('/broken');
        get('/search', {method: 'POST', body: 'q=1'}).then((text) => link('/found-' + text));
        get('/search', {method: 'POST', body: 'q=2'}); get('/item', {method: 'DELETE'});
        new EventSource('/events'); document.forms[0].submit();""",
        f"<script src={CDN}/app.js></script><a href=/ahead></a><form method=post action=/form></form>",
    )
    web = serve({
        "/robots.txt": Reply("User-agent: *\nDisallow: /no/", kind="text/plain"),
        "/start": redirect("/"),
        "/": front,
        "/app.js": Reply(gzip.compress(b"window.part = 'deep'"), kind="text/javascript",
                         headers={"Content-Encoding": "gzip"}),
        "/api": lambda hit: data("7" if (hit.headers["x-key"], hit.headers["cookie"]) == ("k", "made=here") else "0"),
        "/search": lambda hit: data(hit.body[2:]),
        "/moved": redirect("/there"),
        "/to-forbidden": redirect("/no/y"),
        "/broken": b"",
        "/ahead": scripted("get('/' + part)", f"<script src={CDN}/app.js></script>"),
    })  # fmt: skip
    settings = {"scope.traps": [".*/trap"], "browser.screenshot": True, "warc.requests": False, "http.retry_waits": []}
    crawl(f"{A}/start", via=web, settings=BRISK | settings | {"browser.phone_width": 390})

    paths = "start / api story-7 moved there to-forbidden ahead deep search search found-1"
    wanted = Counter([f"{CDN}/app.js", *(f"{A}/{path.strip('/')}" for path in paths.split())])
    assert asked(web).keys() - wanted.keys() == {f"{A}/broken"}
    assert {url: asked(web)[url] for url in wanted} == wanted
    assert Counter(url for url in crawl.captured if "favicon" not in url) == wanted

    def marks(ending):
        return [note for note in crawl.logged(ending)[11].split(",") if "AMQP" in note]

    assert marks("a.test/") == marks("/ahead") == ["sentToAMQP"]
    assert marks("/api") == marks("/story-7") == marks("/there") == marks("/no/x") == ["receivedFromAMQP"]
    assert marks("/app.js") == []
    assert [crawl.logged(path)[1] for path in ("/no/x", "/no/y", "/item", "/events")] == [
        *["-9998"] * 2,
        *["-5000"] * 2,
    ]
    assert crawl.logged("/there")[4] == "RER"
    assert "trap pattern" in explained(crawl, f"{A}/trap")

    records = crawl.records
    posts = [
        records[n + 1] for n, record in enumerate(records) if record.type == "response" and "/search" in record.url
    ]
    assert sorted((record.type, record.block[:4], record.block[-3:]) for record in posts) == [
        ("request", b"POST", b"q=1"),
        ("request", b"POST", b"q=2"),
    ]
    resources = {record.url: record.block[:4] for record in records if record.type == "resource"}
    starts = {"screenshot": b"\x89PNG", "dom": b"<!DO"}
    assert resources == {f"urn:{kind}:{A}/{path}": start for kind, start in starts.items() for path in ("", "ahead")}
    [metadata] = crawl.folder.rglob("*-metadata-*")
    [index] = [
        record.block for record in archive.parse(metadata.read_bytes(), metadata.name) if b" CDX " in record.block[:5]
    ]
    assert b"/api " in index
    assert b"/search" not in index
    assert command("export", "mirror", "--workspace", crawl.folder).returncode == 0
    mirrored = [path.name for path in (crawl.folder / "mirror").rglob("*")]
    assert any(name.startswith("api") for name in mirrored)
    assert not any(name.startswith("search") for name in mirrored)


def test_a_script_cannot_reach_a_loopback_address_that_is_not_allowed(crawl, serve):
    with socket.create_server(("127.0.0.2", 0)) as listener:
        inner = f"127.0.0.2:{listener.getsockname()[1]}"
        script = f"""get('http://{inner}/get'); get('http://{inner}/post', {{method: 'POST', body: 'x'}});
            get('/out'); get('http://inner.test:{inner[10:]}/named'); new WebSocket('ws://{inner}/');
            new Worker(URL.createObjectURL(new Blob(["fetch('http://{inner}/worker')"])));
            document.body.append(Object.assign(document.createElement('iframe'), {{src: 'http://{inner}/frame'}}));"""
        web = serve({"/": scripted(script), "/out": redirect(f"http://{inner}/redirected")})
        crawl(web.url, settings=BRISK, lookup=lambda host: ["127.0.0.2"])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    for ending in ("/get", "/post", "/named", "/worker", "/frame", "/redirected"):
        assert crawl.logged(ending)[1] == "-5002"


@pytest.mark.parametrize(("key", "most"), [("quota.domain.objects", 4), ("limits.objects", 5)])
def test_a_quota_is_met_exactly(crawl, serve, key, most):
    web = serve({"/": scripted("for (let n = 0; n < 9; n++) get('/' + n)")})
    settings = BRISK | {"politeness.connections_per_domain": 3}
    crawl(A, via=web, settings=settings | {key: most})
    assert len(crawl.captured) == len(web.pages) == most
    assert "sentToAMQP" in crawl.logged("a.test/")[11]
    if key == "quota.domain.objects":
        assert "reached its quota" in explained(crawl, f"{A}/8")


def test_a_pages_own_requests_have_the_shorter_delay(crawl, serve):
    script = "for (let n = 0; n < 5; n++) { get('/r' + n); if (n < 2) get('http://slow.test/r' + n) }"
    web = serve({
        "/": scripted(script, "<a href=/next></a>"),
        "http://slow.test/robots.txt": Reply("User-agent: *\nCrawl-delay: 0.4", kind="text/plain"),
    })  # fmt: skip
    crawl(A, via=web, settings=BRISK | {"politeness.delay": 0.7, "browser.resource_delay": 0.05})
    own = [hit for hit in web.hits if hit.host == "a.test"]
    gaps = dict(zip((hit.path for hit in own[1:]), web.gaps(lambda hit: hit.host == "a.test"), strict=True))
    assert min(gaps.values()) >= 0.05
    assert min(gaps[f"/r{n}"] for n in range(5)) < 0.7 <= min(gaps["/"], gaps["/next"])
    assert min(web.gaps(lambda hit: hit.host == "slow.test")) >= 0.4


def test_after_a_kill_in_mid_render_every_url_is_archived_once(tmp_path, serve):
    reached, go_on = threading.Event(), threading.Event()

    def slow(hit):
        reached.set()
        go_on.wait(60)
        return data("last")

    script = "get('/first').then((text) => get('/' + text, {method: 'POST'})).then((text) => link('/' + text))"
    web = serve({"/": scripted(script), "/first": data("slow"), "/slow": slow})
    settings = [part for key, value in BRISK.items() for part in ("--set", f"{key}={str(value).lower()}")]
    arguments = crawl_arguments(tmp_path, web, "--browser", *settings, A)
    with started(*arguments) as process:
        assert reached.wait(90)
        with contextlib.closing(Database(tmp_path / "harvester.db")) as database:
            wait_until(lambda: any("/first" in line for line in lines(database, 1)))
        its_browser = below(process.pid)
        os.kill(process.pid, signal.SIGKILL)
    go_on.set()
    assert len(its_browser) > 2
    wait_until(lambda: not its_browser.keys() & processes().keys())

    assert command(*arguments).returncode == 0
    records = [record for record in archive.read(tmp_path) if "favicon" not in record.url]
    archive.assert_each_once(records, [f"{A}/{name}" for name in ("", "first", "slow", "last")])
    assert asked(web)[f"{A}/first"] == 1  # it was read back from the recovered file
    assert all(hit.body == b"" for hit in web.hits if hit.path == "/slow")


def test_what_is_archived_is_read_back_even_from_a_revisit(crawl, serve, monkeypatch):
    def unchanged(body, kind):
        fresh = Reply(body, kind=kind, headers={"ETag": "1"})
        return lambda hit: Reply(status=304) if "if-none-match" in hit.headers else fresh

    html = "<img src=/logo><script src=/tagged.js></script><script src=/plain.js></script>"
    web = serve({
        "/": html + "<a href=/page></a>",
        "/page": unchanged(scripted("link('/' + one + two + document.images[0].complete)", html), "text/html"),
        "/tagged.js": unchanged("one = 1", "text/javascript"),
        "/plain.js": Reply("two = 2", kind="text/javascript"),
        "/logo": IMAGE,
    })  # fmt: skip
    crawl(A, via=web)
    settings = BRISK | {"dedup.conditional": True, "browser.hops": "L"}
    web.hits.clear()
    crawl(A, via=web, settings=settings)
    assert set(asked(web).values()) == {1}
    assert [crawl.logged(path)[1] for path in ("/page", "/tagged.js", "/plain.js")] == ["304", "304", "200"]
    assert "sentToAMQP" not in crawl.logged("a.test/")[11]
    assert any("/12" in url for url in web.pages)

    def out_of_reach(*_):
        raise StorageError("on another disk")

    monkeypatch.setattr(subrequests, "read_response", out_of_reach)
    web.hits.clear()
    crawl(A, via=web, settings=settings)
    assert asked(web)[f"{A}/plain.js"] == 2
    assert crawl.logged("/plain.js")
    assert any("/12" in url for url in web.pages)


def test_a_hung_page_falls_back_to_plain_extraction_and_a_cookie_gate_is_passed(crawl, serve):
    def gate(hit):
        return "<a href=/hung></a>" if "cookie" in hit.headers else scripted("document.cookie='a=1';location.reload()")

    web = serve({"/": gate, "/hung": "<script>for (;;);</script><a href=/plain></a>"})
    crawl(A, via=web, settings=BRISK | {"browser.timeout": 4})
    assert "browser:timeout" in crawl.logged("/hung")[11]
    assert [url for url in crawl.captured if "favicon" not in url] == [f"{A}/", f"{A}/hung", f"{A}/plain"]
    assert not below(os.getpid())


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_the_page_behind_a_consent_form_is_the_one_that_stands(crawl, serve, is_elsewhere):
    wall = "<p>We use cookies.<form method=post action=/agree><button>Accept all</button></form>"
    shut = redirect("/wall") if is_elsewhere else Reply(wall)
    web = serve({
        "/": lambda hit: Reply(f"{prose(1)}<a href=/story></a>") if "cookie" in hit.headers else shut,
        "/wall": Reply(wall),
        "/agree": Reply(status=303, headers={"Location": "/", "Set-Cookie": "consent=all; HttpOnly"}),
    })  # fmt: skip
    crawl(f"{A}/", via=web, settings=BRISK)
    assert crawl.logged(f"{A}/")[1] == "200"
    assert asked(web)[f"{A}/story"] == asked(web)[f"{A}/agree"] == 1


def test_routes_are_pages_of_their_own_and_never_reach_the_server(crawl, serve):
    script = """get('/text/' + location.hash.slice(2)).then((html) => document.body.innerHTML = html);
        if (location.hash == '#/one') history.pushState(0, '', '#!pushed')"""
    web = serve({
        "/start": redirect("/"),
        "/": scripted(script),
        "/text/one": Reply("<h2 id=é></h2><a href=#/one?id=%C3%A9><a href=#/two?id=7><a href=#top><a href=#!>"),
    })  # fmt: skip
    crawl(f"{A}/start#/one", via=web, settings=BRISK)
    pages = {f"{A}/{end}" for end in ("start", "start#/one", "", "#/one", "#/two?id=7", "#!pushed")}
    assert {url for url in crawl.captured if "/text/" not in url and "favicon" not in url} == pages
    assert {f"{A}/text/one", f"{A}/text/two?id=7", f"{A}/text/pushed"} <= set(asked(web))
    assert not [hit for hit in web.hits if "#" in hit.url + hit.headers.get("referer", "")]
    assert "#/one" in explained(crawl, f"{A}/#/two?id=7")


def test_at_its_time_limit_a_job_keeps_the_page_that_it_was_rendering(crawl, serve):
    web = serve({"/": "<script src=/slow></script>", "/slow": data(wait=30)})
    assert crawl(A, via=web, settings=BRISK | {"limits.time": 2}).reason == "time-limit"
    assert "browser:job-ended" in crawl.logged("a.test/")[11]


def test_the_trap_learner_reads_the_final_dom(crawl, serve, monkeypatch):
    seen = []
    observe = learner.TrapLearner.observe
    monkeypatch.setattr("harvester.engine.links.trap_checks.GRACE", 0)
    monkeypatch.setattr(learner.TrapLearner, "wants_read", lambda *_: True)
    monkeypatch.setattr(
        learner.TrapLearner,
        "observe",
        lambda self, case, found, *rest, **more: (
            seen.append((case.pending.url, found)) or observe(self, case, found, *rest, **more)
        ),
    )
    shell = scripted("get('/api' + location.pathname).then((text) => document.body.append(text))")

    def site(hit):
        if hit.path.startswith("/api"):
            return data(prose(hit.path.replace("3", "2")))
        return shell if "/item/" in hit.path else "".join(f"<a href=/item/{n}></a>" for n in (1, 2, 3))

    crawl(A, via=serve(site), settings=BRISK | {"browser.hops": "L"})
    assert [(url[-7:], found > 0) for url, found in seen] == [("/item/1", True), ("/item/2", True), ("/item/3", False)]


def test_without_chromium_there_is_no_job_and_a_broken_one_pauses_it(tmp_path, serve):
    arguments = crawl_arguments(tmp_path / "w", web := serve({"/": "<p>"}), "--browser", A)
    done = command(*arguments, env=os.environ | {"HARVESTER_CHROMIUM": "/no/such/program"})
    assert done.returncode == 2
    assert web.hits == []
    assert not (tmp_path / "w").exists()
    assert "HARVESTER_CHROMIUM" in done.stderr
    done = command(*arguments, env=os.environ | {"HARVESTER_CHROMIUM": "false"})
    assert done.returncode == 1
    assert "did not start" in done.stderr
    assert "1 still queued" in done.stdout + done.stderr


def test_a_job_without_a_browser_imports_none_of_it(tmp_path, serve):
    settings = {"limits.min_free_disk": 0, "politeness.delay": 0}
    script = f"""import sys, harvester
harvester.run_crawl({serve({"/": "<p>"}).url!r}, workspace={str(tmp_path)!r}, settings={settings})
print([name for name in sys.modules if name.endswith(('browser', 'umbra', 'chromium', 'playwright', 'kombu'))])"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_no_script_can_read_the_session_cookie_of_a_basic_login(crawl, serve):
    script = "<script>fetch('/seen?' + document.cookie)</script>"
    web = serve({"/": Reply(script, headers={"Set-Cookie": "session=s3cret; HttpOnly"})})
    login = {"host": "a.test", "user": "ann", "password": "a password"}
    crawl("http://a.test/", via=web, settings={"browser.enabled": True, "logins": [login]})
    assert [path for path in web.paths if path.startswith("/seen")] == ["/seen?"]

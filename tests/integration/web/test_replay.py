"""The replay server, with the real pywb behind it."""

import contextlib
import json
import os
import signal
import socket
import subprocess
from types import SimpleNamespace

import pytest
import requests
import sqlalchemy as sa

from harvester.accounts import users
from harvester.errors import HarvesterError
from harvester.postcrawl.replay import pywb
from harvester.web import server
from harvester.web.access import Site
from harvester.web.replays import Replays
from harvester_db.access import openings, rules
from tests.support import readers
from tests.support.console import Client, Console
from tests.support.crawling import Crawler, command, started, typed, wait_until
from tests.support.fleet import get
from tests.support.harvesting import Archive
from tests.support.indexes import add_rule, view_of
from tests.support.servers.ports import free_port
from tests.support.web import Reply, Web, links, prose

pytestmark = pytest.mark.tools

LETTER = prose("letter", 400)
FILM = os.urandom(3_000_000)
IN_2020 = 1577836800
APP = """<title>App</title><h1>Answers</h1><script>
for (const word of ["one", "two & #2"])
  fetch("/api", {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify({query: word})})
    .then((answer) => answer.text())
    .then((text) => document.body.insertAdjacentHTML("beforeend", `<p>${text}</p>`));
</script>"""
HOSTILE = {
    "Access-Control-Allow-Origin": "*",
    "Cache-Control": "max-age=9999",
    "CDN-Cache-Control": "max-age=9999",
    "X-Accel-Redirect": "/private",
    "Clear-Site-Data": '"*"',
    "Set-Cookie": "planted=1; Domain=localhost",
    "Refresh": "0; url=http://a.test/",
}


def in_chunks(text):
    head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n"
    return f"{head}{len(text):x}\r\n{text}\r\n0\r\n\r\n".encode()


def site_in(year):
    pages = {
        "a.test/": links(
            "letter", "film", "hostile", "cut", "crowded", f"app.js?v={year}", "a%20b?q=%26", text=f"<h1>In {year}</h1>"
        ),
        "a.test/letter": in_chunks(LETTER) if year == "2020" else Reply(LETTER, kind="text/plain"),
        "a.test/film": Reply(FILM, kind="video/mp4", headers={"X-Year": year}),
        "a.test/hostile": Reply("text", headers=HOSTILE),
        f"a.test/app.js?v={year}": Reply(f"// of {year}", kind="text/javascript"),
        "a.test/a%20b?q=%26": "escaped",
        "a.test/cut": b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 900\r\n\r\nthe start",
        "a.test/crowded": Reply("text", headers={"Bad Name": "1"} | {f"X-{number}": "é" for number in range(150)}),
        "c.test/": Reply(LETTER, kind="text/plain"),
        "app.test/": APP,
    }

    def answer(hit):
        if hit.body:
            return Reply(f"Got {json.loads(hit.body)['query'][:3]}", kind="text/plain")
        return pages.get(hit.host + hit.path, Reply(status=404))

    return answer


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Job 1 ran as 2020 began, and job 2 today. Job 3, of another harvest, revisits the letter. Job 4 is a test."""
    place, web = Archive(tmp_path_factory.mktemp("replay")), Web(site_in("2020"))
    with contextlib.ExitStack() as stack:
        for closed in (web, place.database):
            stack.callback(closed.close)
        with place.workspace.claim():
            place.apply('name = "news"\nseeds = ["http://a.test/"]\nactive = false\n', web)
            place.apply(
                'name = "other"\nseeds = ["http://c.test/"]\nactive = false\n', web, 'set.dedup.match = "digest"'
            )
            place.apply(
                'name = "app"\nseeds = ["http://app.test/"]\nactive = false\n', web, "set.browser.enabled = true"
            )
            place.run("news")
            web.site = site_in("today")
            place.run("news")
            place.run("other")
            place.run("app", is_test=True)
        view_of(place)
        of_first = "file_id IN (SELECT id FROM files WHERE job_id = 1)"
        place.database.write_one(sa.text(f"UPDATE entries SET time = {IN_2020} WHERE {of_first}"))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("HARVESTER_PYWB", str(readers.PYWB))
        site = Site(place.database, place.workspace.storage, replays=Replays(may_start=True))
        stack.callback(site.replays.close)
        console = Console(site, f"http://127.0.0.1:{stack.enter_context(server.running(site, '127.0.0.1', 0))}")
        staff = {role: console.client(role) for role in ("reader", "viewer", "curator")}
        origin = staff["reader"].get("/replay?url=a.test").headers["Location"].partition("/archive/")[0]
        yield SimpleNamespace(place=place, console=console, origin=origin, web=web, **staff)


@pytest.fixture
def archive(served):
    yield served
    database = served.place.database
    rules.lift(database, [rule.id for rule in rules.in_force(database)])
    database.write_one(sa.text("DELETE FROM openings"))


def led_in(archive, user, path="/replay?url=a.test"):
    """A client of the replay server that has followed a link from the console."""
    client = Client(archive.origin)
    assert client.get(user.get(path).headers["Location"].removeprefix(archive.origin)).status_code == 303
    return client


def test_each_time_has_its_own_capture_and_a_revisit_its_own_head(archive):
    reader = led_in(archive, archive.reader)
    for year, said in (("2020", "2020"), ("2999", "today")):
        assert f"In {said}" in reader.get(f"/archive/{year}mp_/http://a.test/").text
        film = reader.get(f"/archive/{year}id_/http://a.test/film")
        assert (film.content, film.headers["X-Year"]) == (FILM, said)
        assert reader.get(f"/archive/{year}id_/http://a.test/letter").text == LETTER
        assert f"of {said}" in reader.get(f"/archive/{year}id_/http://a.test/app.js?v=never").text
    part = reader.get("/archive/2999id_/http://a.test/film", headers={"Range": "bytes=2000000-2000099"})
    assert (part.status_code, part.content) == (206, FILM[2_000_000:2_000_100])
    assert reader.head("/archive/2999id_/http://a.test/film").headers["Content-Length"] == str(len(FILM))
    assert reader.get("/archive/2020id_/http://a.test/a%20b?q=%26").text == "escaped"
    stray = reader.get("/letter", headers={"Referer": f"{archive.origin}/archive/2020mp_/http://a.test/"})
    assert stray.headers["Location"].endswith("/archive/2020mp_/http://a.test/letter")


def test_a_truncated_response_and_one_with_odd_headers_play(archive):
    reader = led_in(archive, archive.reader)
    for form in ("id_", "mp_"):
        assert reader.get(f"/archive/2020{form}/http://a.test/cut", timeout=10).text == "the start"
        with socket.create_connection(("127.0.0.1", archive.origin.rpartition(":")[2]), 10) as connection:
            cookie = "; ".join(map("=".join, reader.cookies.items()))
            request = f"GET /archive/2020{form}/http://a.test/crowded HTTP/1.0\r\nCookie: {cookie}\r\n"
            connection.sendall(f"{request}Host: {archive.origin.removeprefix('http://')}\r\n\r\n".encode())
            head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
        assert head.split()[1] == b"200"
        assert b"x-149" in head
        assert b"text" in body


def test_a_revisit_plays_from_an_original_that_came_in_chunks(archive):
    """The letter of job 2, which came with a length as the revisit did, is no longer the nearest."""
    move = "UPDATE entries SET time = -time WHERE NOT is_revisit AND file_id IN (SELECT id FROM files WHERE job_id = 2)"
    archive.place.database.write_one(sa.text(move))
    try:
        assert led_in(archive, archive.reader).get("/archive/2999id_/http://c.test/").text == LETTER
    finally:
        archive.place.database.write_one(sa.text(move))


def test_nothing_falls_through_to_the_live_web(archive):
    reader, hits = led_in(archive, archive.reader), len(archive.web.hits)
    for form in ("2020id_/", "2020vi_/", "mp_/", ""):
        assert reader.get(f"/archive/{form}{archive.web.url}/live").status_code == 404
    assert reader.get(f"/live/{archive.web.url}/live").status_code == 404
    assert len(archive.web.hits) == hits


def test_memento(archive):
    reader, base = led_in(archive, archive.reader), f"{archive.origin}/archive"
    first = "Wed, 01 Jan 2020 00:00:00 GMT"
    gate = reader.get("/archive/http://a.test/", headers={"Accept-Datetime": "Mon, 01 Jun 2020 12:00:00 GMT"})
    assert (gate.status_code, gate.headers["Vary"]) == (302, "accept-datetime")
    assert gate.headers["Location"] == f"{base}/20200101000000mp_/http://a.test/"
    assert "Memento-Datetime" not in gate.headers
    memento = reader.get(gate.headers["Location"].removeprefix(archive.origin))
    assert memento.headers["Memento-Datetime"] == first
    assert memento.links["original"]["url"] == gate.links["original"]["url"] == "http://a.test/"
    assert memento.links["timegate"]["url"] == f"{base}/http://a.test/"
    listed = reader.get(memento.links["timemap"]["url"].removeprefix(archive.origin))
    assert listed.headers["Content-Type"] == "application/link-format"
    mementos = [
        link for link in requests.utils.parse_header_links(listed.text.replace("\n", " ")) if link["rel"] == "memento"
    ]
    latest = reader.get("/archive/http://a.test/").headers["Location"]
    assert [link["url"] for link in mementos] == [gate.headers["Location"], latest]
    assert mementos[0]["datetime"] == first
    assert reader.get("/archive/http://a.test/", headers={"Accept-Datetime": "soon"}).status_code == 400
    assert reader.get("/archive/timemap/link/http://a.test/never").status_code == 404


def test_a_withdrawal_takes_effect_at_once_on_every_way_in(archive):
    forms = ["2020id_/", "2999mp_/", "", "timemap/link/", "timemap/json/"]
    paths = [
        f"{form}http://{url}" for form in forms for url in ("a.test/letter", "A.test/letter?utm_source=x", "c.test/")
    ]
    paths = [path for path in paths if "utm" not in path or "_/" in path]
    reader, curator = led_in(archive, archive.reader), led_in(archive, archive.curator, "/jobs/2/replay")
    answers = [reader.get(f"/archive/{path}") for path in paths]
    assert {answer.status_code for answer in answers} == {200, 302}
    assert {answer.headers["Cache-Control"] for answer in answers} == {"no-store"}
    assert curator.get("/job-2/2020id_/http://a.test/letter").text == LETTER
    add_rule(archive.place.database, "a.test/letter", "url")
    assert {reader.get(f"/archive/{path}").status_code for path in paths} == {404}
    assert curator.get("/job-2/2020id_/http://a.test/letter").status_code == 404
    assert "letter" not in reader.get("/archive/cdx?url=a.test/*").text


def test_a_visitor_is_shown_only_what_is_open_to_their_address(archive):
    visitor, letter = Client(archive.origin), "/archive/2020id_/http://c.test/"
    assert visitor.get(letter).status_code == 403
    assert visitor.get("/%61rchive/2020id_/http://c.test/", headers={"X-Pywb-Acl-User": "x"}).status_code in (403, 404)
    openings.add(archive.place.database, 2, ["192.0.2.0/24"], "", "us")
    assert visitor.get(letter).status_code == 403
    visitor.headers["X-Forwarded-For"] = "192.0.2.7"
    assert visitor.get(letter).text == LETTER  # Its original is in the harvest that is not open.
    assert visitor.get("/archive/2020id_/http://a.test/letter").status_code == 404
    assert visitor.get("/archive/cdx?url=*.a.test").text == ""
    assert visitor.get("/job-3/2020id_/http://c.test/").status_code == 403
    led = archive.console.client().get("/replay?url=http://c.test/&time=2020", headers=visitor.headers)
    assert led.headers["Location"] == f"{archive.origin}/archive/2020/http://c.test/"


def test_only_a_curator_who_checks_a_job_sees_what_is_embargoed_or_rejected(archive):
    add_rule(archive.place.database, "c.test", "domain", "embargo", seconds=86400)
    viewer, curator = (led_in(archive, user, "/jobs/3/replay") for user in (archive.viewer, archive.curator))
    assert viewer.get("/job-3/2020id_/http://c.test/").status_code == 404
    checked = curator.get("/job-3/2020id_/http://c.test/")
    assert (checked.text, checked.links["memento"]["collection"]) == (LETTER, "job-3")
    assert curator.get("/job-3/2020id_/http://a.test/").status_code == 404
    session = {"Cookie": "; ".join(f"{cookie.name}={cookie.value}" for cookie in curator.cookies)}
    for other in ("job-2", "archive"):
        assert Client(archive.origin).get(f"/{other}/2020id_/http://a.test/", headers=session).status_code == 403
    assert led_in(archive, archive.curator).get("/archive/2020id_/http://c.test/").status_code == 404


def test_a_link_works_once_and_its_session_only_for_replay_and_while_its_user_does(archive):
    admin = archive.console.client("admin")
    link = admin.get("/replay?url=a.test").headers["Location"].removeprefix(archive.origin)
    first, page = Client(archive.origin), "/archive/2020id_/http://a.test/"
    assert "HttpOnly" in first.get(link).headers["Set-Cookie"]
    assert (first.get(link).status_code, Client(archive.origin).get(link).status_code) == (303, 403)
    [session] = first.cookies.values()
    assert archive.console.client().get("/api/me", headers={"Authorization": f"Bearer {session}"}).status_code == 401
    assert first.get(page).ok
    admin.submit("/sign-out")
    assert first.get(page).status_code == 403
    viewer, database = led_in(archive, archive.viewer, "/jobs/1/replay"), archive.place.database
    users.change(database, users.get(database, "viewer"), role="reader")
    assert viewer.get("/job-1/2020id_/http://a.test/").status_code == 403
    users.change(database, users.get(database, "viewer"), role="viewer")


def test_an_archived_site_has_no_say_over_the_origin(archive):
    reader = led_in(archive, archive.reader)
    for form in ("id_", "mp_", "im_"):
        headers = reader.get(f"/archive/2020{form}/http://a.test/hostile").headers
        assert [name for name, value in HOSTILE.items() if headers.get(name) == value] == []
        assert headers["Content-Security-Policy"].startswith("default-src 'unsafe-eval' 'unsafe-inline' 'self' data:")
        assert "ws:" not in headers["Content-Security-Policy"]
    script = "/archive/2020sw_/http://a.test/app.js?v=2020"
    assert reader.get(script, headers={"Service-Worker": "script"}).status_code == 403
    assert reader.get(script, headers={"Host": "rebound.test"}).status_code == 421
    beside_console = {"Cookie": "harvester_csrf_8080=x"}
    assert reader.get(script, headers=beside_console).headers["Location"].startswith("http://127.0.0.1:")
    assert reader.get(script, headers=beside_console | {"Host": "192.0.2.1"}).status_code == 403


def test_a_missing_file_is_an_error_for_its_own_captures_alone(archive, caplog):
    reader = led_in(archive, archive.reader)
    [path] = archive.place.workspace.warcs.glob("*-1-00001.warc.gz")
    path.rename(aside := path.with_name("aside"))
    try:
        assert reader.get("/archive/2999id_/http://a.test/film").status_code == 503
        assert "In today" in reader.get("/archive/2999id_/http://a.test/").text
    finally:
        aside.rename(path)
    assert f"cannot read {path}" in caplog.text


def test_a_curator_goes_from_the_console_to_a_page_that_posts_and_to_the_calendar(archive):
    with readers.chromium() as chromium:
        # The console is on both of loopback's names, so its cookies would reach the replay server on either.
        context, port = chromium.new_context(), archive.console.url.rpartition(":")[2]
        for host in ("127.0.0.1", "localhost"):
            cookies = archive.curator.cookies.items()
            context.add_cookies(
                [{"name": name, "value": value, "url": f"http://{host}:{port}"} for name, value in cookies]
            )
        page = context.new_page()
        page.goto(f"{archive.console.url}/jobs/4/replay/start")
        frame = page.frame_locator("#replay_iframe")
        for answer in ("Got one", "Got two"):
            frame.get_by_text(answer).wait_for()
        assert page.url.startswith("http://replay.localhost:")
        assert page.evaluate("document.cookie") == ""
        page.goto(f"{archive.console.url}/replay?url=http://a.test/&time=20200101000000")
        frame.get_by_role("heading", name="In 2020").wait_for()
        page.goto(page.url.replace("/20200101000000/", "/*/"))
        page.get_by_text("2 captures").first.wait_for()


def test_an_institutions_own_pywb_takes_the_api_as_its_index(archive, tmp_path, monkeypatch):
    token, api, port = archive.reader.headers["Authorization"].split()[1], f"{archive.console.url}/api", free_port()
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1 login pywb password {token}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    index = {"type": "cdx", "api_url": f"{api}/cdx?url={{url}}&closest={{closest}}", "replay_url": ""}
    collections = {
        "stored": {"index": index, "archive_paths": f"{api}/records/"},
        "playable": {
            "index": index | {"api_url": f"{index['api_url']}&playable=true"},
            "archive_paths": f"{api}/records/",
        },
    }
    with pywb.running(readers.PYWB, tmp_path, collections, port):
        own = Client(f"http://127.0.0.1:{port}")
        assert own.get("/playable/2999id_/http://c.test/").text == LETTER
        for name in collections:
            assert own.get(f"/{name}/2999id_/http://a.test/film").content == FILM
            assert own.get(f"/{name}/timemap/link/http://a.test/").text.count('rel="memento"') == 2
        add_rule(archive.place.database, "a.test/film")
        assert {own.get(f"/{name}/2999id_/http://a.test/film").status_code for name in collections} == {404}


def test_the_command_plays_arc_and_the_originals_of_another_archive_and_obeys_the_rules(crawl, serve, tmp_path):
    web, other = serve(site_in("today")), Crawler(tmp_path / "other")
    other("http://a.test/letter", via=web)
    crawl("http://c.test/", via=web, settings={"warc.enabled": False, "arc.enabled": True})
    typed("dedup", "import", *other.folder.glob("warcs/*-00001.warc.gz"), "--workspace", crawl.folder)
    assert crawl("http://a.test/letter", via=web).revisits == 1
    port, env = free_port(), os.environ | {"HARVESTER_PYWB": str(readers.PYWB), "TMPDIR": str(tmp_path)}
    with started("replay", "--port", port, "--workspace", crawl.folder, env=env) as process:
        assert process.stdout.readline().strip().endswith("/http://a.test/letter")
        base = f"http://127.0.0.1:{port}/archive/2020id_"
        assert get(f"{base}/http://a.test/letter") == get(f"{base}/http://c.test/") == (200, LETTER)
        assert get(f"{base}/http://c.test/", {"X-Forwarded-For": "192.0.2.1"})[0] == 403
        assert get(f"{base}/http://c.test/", {"Host": f"rebound.test:{port}"})[0] == 421
        child = subprocess.check_output(["ps", "-ww", "-o", "args=", "--ppid", str(process.pid)], text=True)
        of_pywb = f"http://127.0.0.1:{child.split()[-1]}/archive/2020id_"
        assert get(f"{of_pywb}/http://c.test/", {"X-Pywb-Acl-User": "guessed"})[0] == 404
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: get(of_pywb)[0] is None, 10)


def test_a_pywb_that_cannot_start_is_named_with_its_last_words(tmp_path):
    (tmp_path / "wayback").write_text("#!/bin/sh\necho Traceback; echo no module named gevent >&2; exit 1\n")
    (tmp_path / "wayback").chmod(0o755)
    with pytest.raises(HarvesterError, match=r"pywb did not start: no module named gevent$"):
        pywb.running(tmp_path, tmp_path, {}, free_port()).__enter__()


def test_a_pywb_of_another_version_is_refused(tmp_path):
    program = "import pywb.apps.cli; pywb.__version__ = '2.11.0'; pywb.apps.cli.wayback()"
    (tmp_path / "wayback").write_text(f'#!/bin/sh\nexec {readers.PYWB}/python -c "{program}" "$@"\n')
    (tmp_path / "wayback").chmod(0o755)
    with pytest.raises(HarvesterError, match=r"needs pywb 2\.10\.0, and this is 2\.11\.0$"):
        pywb.running(tmp_path, tmp_path, {}, free_port()).__enter__()


def test_a_pywb_that_has_ended_is_started_again(archive):
    reader = led_in(archive, archive.reader)
    ended = archive.console.site.replays._own.pywb._process
    ended.kill()
    ended.wait()
    assert reader.get("/archive/2020id_/http://a.test/letter").text == LETTER
    assert "Search" in reader.get("/archive/").text


def test_the_command_shows_a_rejected_seed_only_to_check_its_job(place, serve):
    place.apply('name = "news"\nseeds = ["http://c.test/"]\nactive = false\n', serve(site_in("2020")))
    place.run("news")
    place.cli("qa", "reject", 1, "http://c.test/")
    for more, status in (((), 404), (("--check",), 200)):
        with readers.pywb("--workspace", place.workspace.folder, "--job", 1, *more) as url:
            assert get(url.replace("/http://c", "id_/http://c"))[0] == status


@pytest.mark.parametrize(
    ("arguments", "said"),
    [("--check", "give --job"), ("--address 127.0.0.2", "needs --sign-in"), ("--sign-in --job 1", "whole archive")],
)
def test_options_that_do_not_go_together_are_refused(arguments, said):
    done = command("replay", *arguments.split())
    assert done.returncode == 2
    assert said in done.stderr

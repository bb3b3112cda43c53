import gzip
import hashlib
import re
import threading
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from harvester.errors import InputError
from tests.support.web import Reply, links, prose, redirect

BASIC = "Basic YW5uOnMzY3JldA=="
ANN = {"host": "a.test", "user": "ann", "password": "s3cret"}


def assert_nowhere(folder, *secrets):
    for path in (path for path in folder.rglob("*") if path.is_file()):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert not [secret for secret in secrets if secret.encode() in data], path


def basic(hit):
    if hit.headers.get("authorization") != BASIC:
        return Reply(status=401, headers={"WWW-Authenticate": 'Negotiate, Basic realm="Staff, only"'})
    return (
        links("/1", "http://b.a.test/", "http://a.test:81/", "/away")
        if hit.path != "/away"
        else redirect("http://c.test/")
    )


def test_basic_goes_to_its_own_host_alone_and_is_recorded_nowhere(crawl, serve):
    web = serve(basic)
    crawl("http://a.test/", via=web, settings={"logins": [ANN | {"realm": "Staff, only"}]})
    assert {hit.host for hit in web.hits if "authorization" in hit.headers} == {"a.test"}
    assert web.pages.count("http://a.test/1") == 1
    assert crawl.capture("/1").status == 200
    assert crawl.capture("b.a.test/").status == 401
    assert_nowhere(crawl.folder, "s3cret", BASIC[6:])


@pytest.mark.parametrize("change", [{"realm": "Other"}, {"host": "https://a.test"}])
def test_a_login_is_not_sent_to_another_realm_or_without_tls(crawl, serve, change):
    web = serve(basic)
    crawl("http://a.test/", via=web, settings={"logins": [ANN | change]})
    assert not any("authorization" in hit.headers for hit in web.hits)


def test_a_wrong_password_is_tried_only_a_few_times(crawl, serve, caplog):
    web = serve(basic)
    crawl(*(f"http://a.test/{n}" for n in range(8)), via=web, settings={"logins": [ANN | {"password": "wrong"}]})
    assert sum("authorization" in hit.headers for hit in web.hits) == 3
    assert "login-failed" in crawl.logged("/7")[-1]
    assert caplog.text.count("was refused") == 1


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
def test_digest_with_a_password_from_the_environment_and_a_nonce_that_goes_stale(crawl, serve, monkeypatch, algorithm):
    def digest(*parts):
        return hashlib.new(algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()

    def site(hit):
        nonce, given = (
            "late" if hit.path == "/2" else "early",
            dict(re.findall(r'(\w+)="?([^",]*)', hit.headers.get("authorization", ""))),
        )
        counters = (given.get("nc", ""), given.get("cnonce", ""), "auth")
        if given.get("response") == digest(digest("ann", "R", "s3cret"), nonce, *counters, digest("GET", hit.path)):
            return links("/1?a=b", "/2")
        challenge = f'Basic realm="R", Digest realm="R", nonce="{nonce}", qop="auth-int, auth", algorithm={algorithm}'
        return Reply(status=401, headers={"WWW-Authenticate": challenge})

    monkeypatch.setenv("HARVESTER_LOGIN_A", "s3cret")
    crawl("http://a.test/", via=serve(site), settings={"logins": [ANN | {"password": "${HARVESTER_LOGIN_A}"}]})
    assert [record.status for record in crawl.captures] == [200] * 3
    assert_nowhere(crawl.folder, "s3cret", "cnonce")


@pytest.mark.parametrize(
    ("password", "message"), [("${HARVESTER_LOGIN_X}", "is not set"), ("${HOME}", "only variables")]
)
def test_a_variable_that_cannot_be_used_stops_the_command(crawl, password, message):
    with pytest.raises(InputError, match=message):
        crawl("http://a.test/", settings={"logins": [ANN | {"password": password}]})
    assert not crawl.folder.exists()


def members(hit):
    if hit.path == "/login":
        return '<form action="/in"><input type=hidden name=token value=t0k><input type=PASSWORD name=pw></form>'
    if hit.path.startswith("/in"):
        form = parse_qs(hit.body.decode() if hit.body else hit.path.partition("?")[2])
        return redirect("/welcome") if form.get("pw") == ["s3cret &"] else Reply(status=403)
    if hit.path == "/welcome":
        return Reply(headers={"Set-Cookie": "session=c00kie"})
    return links("/1", "/logout", "http://b.test/") if "c00kie" in hit.headers.get("cookie", "") else Reply(status=403)


@pytest.mark.parametrize(
    "form", [{"url": "http://a.test/in"}, {"url": "http://a.test/in", "method": "get"}, {"page": "http://a.test/login"}]
)
def test_a_form_is_sent_once_and_its_session_is_recorded_nowhere(crawl, serve, form):
    web = serve(members)
    crawl("http://a.test/", via=web, settings={"logins": [{"host": "a.test", "fields": {"pw": "s3cret &"}, **form}]})
    [sent] = [hit for hit in web.hits if hit.path.startswith("/in")]
    assert (b"token=t0k" in (sent.body or b"")) == ("page" in form)
    assert crawl.captured == ["http://a.test/", "http://a.test/1"]
    assert crawl.capture("/1").status == 200
    assert "would-log-out" in crawl.logged("/logout")[-1]
    assert_nowhere(crawl.folder, "s3cret", "c00kie")


def test_a_login_page_cannot_send_the_password_to_another_server(crawl, serve):
    web = serve({"/login": '<form action="http://evil.test/"><input type=password name=pw></form>'})
    login = {"host": "a.test", "page": "http://a.test/login", "fields": {"pw": "s3cret"}}
    crawl("http://a.test/", via=web, settings={"logins": [login]})
    assert [hit.url for hit in web.hits if hit.body] == ["http://a.test/login"]


def test_a_cookies_file_is_obeyed_line_by_line(crawl, serve, tmp_path):
    lines = [
        "#HttpOnly_.a.test\tTRUE\t/\tFALSE\t0\twide\tc00kie",
        "a.test\tFALSE\t/\tFALSE\t9999999999\town\t2",
        "a.test\tFALSE\t/\tTRUE\t0\tsecure\t3",
        "a.test\tFALSE\t/\tFALSE\t1\texpired\t4",
    ]
    (tmp_path / "cookies.txt").write_text("\r\n".join(lines))
    web, seeds = serve({}), ("http://a.test/", "http://www.a.test/", "http://b.test/")
    crawl(*seeds, via=web, settings={"http.cookies_file": str(tmp_path / "cookies.txt")})
    sent = {hit.host: set(re.findall(r"(\w+)=", hit.headers.get("cookie", ""))) for hit in web.hits}
    assert sent == {"a.test": {"wide", "own"}, "www.a.test": {"wide"}, "b.test": set()}
    assert_nowhere(crawl.folder, "c00kie")
    (tmp_path / "cookies.txt").write_text("# comment\nsession=c00kie")
    with pytest.raises(InputError, match="line 2: a cookie is") as raised:
        crawl(*seeds, settings={"http.cookies_file": str(tmp_path / "cookies.txt")})
    assert "c00kie" not in str(raised.value)


def test_a_login_for_port_443_is_sent_over_tls_alone(crawl, serve, tls_for, trusted):
    web = serve(basic, tunnel_tls=tls_for("a.test"))
    crawl("https://a.test/", "http://a.test/plain", via=web, settings={"logins": [ANN | {"host": "a.test:443"}]})
    assert {hit.url.partition(":")[0] for hit in web.hits if "authorization" in hit.headers} == {"https"}


FORM = {"host": "a.test", "url": "http://a.test/in", "fields": {"pw": "s3cret"}}


@pytest.mark.parametrize(
    ("status", "place", "is_sent"), [(307, "/next", True), (302, "/next", False), (308, "http://b.test/next", False)]
)
def test_a_form_follows_a_redirect_that_asks_for_it_on_its_own_server(crawl, serve, status, place, is_sent):
    web = serve({"/in": Reply(status=status, headers={"Location": place})})
    crawl("http://a.test/", via=web, settings={"logins": [FORM]})
    assert [bool(hit.body) for hit in web.hits if hit.path == "/next"] == [is_sent]


def test_a_form_that_never_answers_is_given_up(crawl, serve, caplog):
    web = serve(lambda hit: b"" if hit.path == "/in" else "page")
    crawl(*(f"http://a.test/{n}" for n in range(8)), via=web, settings={"logins": [FORM]})
    assert len(crawl.captured) == 8
    assert "login-failed" in crawl.logged("/7")[-1]
    assert web.paths.count("/in") <= 6
    assert caplog.text.count("the login for a.test failed") == 1


def test_a_form_behind_digest_is_signed_as_a_post(crawl, serve):
    def md5(text):
        return hashlib.md5(text.encode()).hexdigest()

    def form(hit):
        if md5(f"{md5('ann:R:s3cret')}:n:{md5('POST:/in')}") in hit.headers.get("authorization", ""):
            return "welcome"
        return Reply(status=401, headers={"WWW-Authenticate": 'Digest realm="R", nonce="n"'})

    crawl("http://a.test/", via=serve({"/in": form, "/": "page"}), settings={"logins": [FORM, ANN]})
    assert "login-failed" not in crawl.logged("a.test/")[-1]


class Club:
    """Its sessions last for so many pages, and /staff is closed to members too."""

    def __init__(self, refusal, lasts):
        self.refusal, self.lasts, self.left = refusal, lasts, {}

    def __call__(self, hit):
        if hit.path == "/in":
            self.left[name := f"session=s{len(self.left)}"] = self.lasts
            return Reply(headers={"Set-Cookie": name})
        if hit.path == "/robots.txt":
            return None
        if hit.path.startswith("/staff") or self.left.get(name := hit.headers.get("cookie"), 0) <= 0:
            return self.refusal
        self.left[name] -= 1
        return prose(hit.url)


@pytest.mark.parametrize("refusal", [Reply(status=403), redirect("/in?next=1"), redirect("http://sso.test/Sign-In")])
@pytest.mark.parametrize("connections", [1, 3])
def test_a_session_that_expires_is_renewed_and_no_page_is_lost(crawl, serve, refusal, connections):
    web, pages = serve(Club(refusal, lasts=10)), [f"http://a.test/{n}" for n in range(35)]
    crawl(*pages, via=web, settings={"logins": [FORM], "politeness.connections_per_domain": connections})
    assert {record.url: record.status for record in crawl.captures} == dict.fromkeys(pages, 200)
    assert web.paths.count("/in") == 4


def test_a_request_that_outlasts_two_sessions_gets_a_third(crawl, serve):
    club, is_used_up = Club(Reply(status=403), lasts=2), threading.Event()

    def site(hit):
        if hit.path == "/slow":
            is_used_up.wait(60)
        reply = club(hit)
        if club.left.get("session=s1") == 0:
            is_used_up.set()
        return reply

    pages = [f"http://a.test/{name}" for name in ("slow", *range(4))]
    crawl(*pages, via=serve(site), settings={"logins": [FORM], "politeness.connections_per_domain": 2})
    assert {record.url: record.status for record in crawl.captures} == dict.fromkeys(pages, 200)
    assert len(club.left) == 3


def test_a_session_is_renewed_where_one_script_serves_the_form_and_the_pages(crawl, serve):
    club, form = Club(redirect("/w?title=Special:UserLogin&returnto=x"), lasts=3), "/w?title=Special:UserLogin&do=send"
    web = serve(lambda hit: club(SimpleNamespace(path="/in") if hit.path == form else hit))
    pages = [f"http://a.test/w?title={n}" for n in range(8)]
    crawl(*pages, via=web, settings={"logins": [FORM | {"url": f"http://a.test{form}"}]})
    assert {record.url: record.status for record in crawl.captures} == dict.fromkeys(pages, 200)


def test_pages_that_are_closed_to_members_do_not_each_cost_a_login(crawl, serve):
    web = serve(Club(Reply(status=403), lasts=99))
    crawl("http://a.test/", *(f"http://a.test/staff/{n}" for n in range(9)), via=web, settings={"logins": [FORM]})
    assert len(crawl.captured) == 10
    assert web.paths.count("/in") == 3

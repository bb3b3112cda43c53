import re
import time

import pytest

from harvester.accounts import users
from harvester.web import access
from harvester.web.app import ROUTERS
from tests.support.console import PASSWORD, ROLES
from tests.support.crawling import command

ROUTES = [(method, route.path) for router in ROUTERS for route in router.routes for method in route.methods]


def least_role(method, path):
    """The policy, stated apart from the routes."""
    path = path.removeprefix("/api")
    if path in ("/health", "/setup", "/sign-in"):
        return None
    if path.startswith(("/users", "/audit", "/webhooks")) or (path.startswith("/openings") and method != "GET"):
        return "admin"
    finding = ("/captures", "/search", "/cdx", "/records", "/replay")
    if path == "/" or path.startswith((*finding, "/me", "/tokens", "/account", "/sign-out")):
        return "reader"
    return "viewer" if path == "/scope-checks" or (method == "GET" and path != "/new") else "curator"


@pytest.mark.parametrize("role", [None, *ROLES])
def test_every_route_admits_exactly_the_roles_that_it_should(console, role):
    client = console.client(role)
    csrf = role and client.csrf
    assert len(ROUTES) > 100
    for method, path in sorted(ROUTES, key=lambda route: route[1] == "/sign-out"):
        answer = client.request(method, re.sub(r"{\w+}", "77", path), data={"csrf": csrf} if method != "GET" else None)
        needed, is_api = least_role(method, path), path.startswith("/api/")
        if needed and not role:
            assert answer.status_code == (401 if is_api else 303), (method, path)
            assert is_api or answer.headers["Location"].startswith("/sign-in")
        elif needed and ROLES.index(role) < ROLES.index(needed):
            assert answer.status_code == 403, (method, path)
        else:
            assert answer.status_code in (200, 303, 400, 404), (method, path, answer.text)
            assert not needed or path == "/sign-out" or "/sign-in" not in answer.headers.get("Location", "")
        if is_api and answer.status_code != 200:
            assert set(answer.json()["error"]) == {"code", "message"}


def test_a_form_needs_its_token_and_our_origin_and_the_api_takes_no_cookie(console):
    client = console.client("admin")
    own, another = client.csrf, console.client("viewer").csrf
    del client.headers["Authorization"]
    assert client.get("/api/me").status_code == 401
    for method, path in ROUTES:
        if method == "POST" and not path.startswith("/api/"):
            path = re.sub(r"{\w+}", "77", path)
            for foreign in ({"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
                assert client.post(path, data={"csrf": own}, headers=foreign).status_code == 403
            if least_role(method, path):
                assert client.post(path, data={"csrf": another}).status_code == 403


def test_the_link_makes_one_admin_who_can_sign_in_and_out(console):
    client, token = console.client(), users.invitation(console.database)
    form = {"name": "Keeper", "password": PASSWORD, "again": PASSWORD}
    assert client.post("/setup", data=form | {"token": "guessed"}).status_code == 400
    assert "10 to 200" in client.post("/setup", data={"token": token, "name": "a", "password": "x", "again": "x"}).text
    expired = users.new_token(console.database, None, "invitation", "", -1)[1]
    assert "That link has expired" in client.get(client.get(f"/setup?token={expired}").headers["Location"]).text
    assert client.get(f"/setup?token={token}").status_code == 200
    spare = users.invitation(console.database)
    cookie = client.post("/setup", data=form | {"token": token}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    for used in (token, spare):
        assert console.client().post("/setup", data=form | {"name": "other", "token": used}).status_code == 400
    assert users.invitation(console.database) is None
    late = console.client()
    assert "That link is spent" in late.get(late.get(f"/setup?token={token}").headers["Location"]).text

    stolen = console.client()
    stolen.cookies.update(client.cookies)
    client.submit("/sign-out")
    assert stolen.get("/users").status_code == 303
    for then, expected in (("/jobs?after=2", "/jobs?after=2"), ("//far.test", "/"), ("/\\far.test", "/")):
        assert client.post("/sign-in", data=form | {"then": then}).headers["Location"] == expected
    assert "became the first admin" in client.get("/audit").text
    stored = b"".join(path.read_bytes() for path in console.database.location.parent.glob("harvester.db*"))
    assert not any(secret.encode() in stored for secret in (PASSWORD, token, *client.cookies.values()))


def test_guessing_is_throttled_for_a_while(console, monkeypatch):
    users.add(console.database, "keeper", "admin", PASSWORD)

    def attempt(password):
        return console.client().post("/sign-in", data={"name": "keeper", "password": password}).status_code

    assert [attempt("wrong") for _ in range(5)] + [attempt(PASSWORD)] == [400] * 5 + [429]
    assert users.checked(console.database, "keeper", PASSWORD, "another address")
    later = time.time() + users.WINDOW + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert attempt(PASSWORD) == 303


def test_a_new_password_lifts_the_lockout_of_that_user_alone(console_on, database):
    for name in ("ann", "ann from fyn"):
        users.add(database, name, "viewer", PASSWORD)
        for _ in range(5):
            users.checked(database, name, "wrong", "127.0.0.1")
    assert users.locked_out(database) == {"ann", "ann from fyn"}
    admin = console_on(database).client("admin")
    assert admin.get("/users").text.count(">locked out<") == 2
    admin.ask("PATCH /users/ann", {"password": PASSWORD})
    assert users.locked_out(database) == {"ann from fyn"}
    assert users.checked(database, "ann", PASSWORD, "127.0.0.1")


def test_tokens_follow_their_user_and_can_be_revoked(console_on, database):
    console = console_on(database)
    admin, curator, other = console.client("admin"), console.client("curator"), console.client()
    made = curator.ask("POST /tokens", {"name": "script", "days": 1})
    other.headers["Authorization"] = f"Bearer {made['token']}"
    admin.ask("PATCH /users/curator", {"role": "viewer"})
    assert other.ask("GET /me")["role"] == "viewer"
    console.client("viewer").ask(f"DELETE /tokens/{made['id']}", status=404)
    admin.ask(f"DELETE /tokens/{made['id']}")
    other.ask("GET /me", status=401)
    admin.ask("PATCH /users/curator", {"active": False})
    curator.ask("GET /me", status=401)
    assert curator.get("/").status_code == 303
    assert "only admin" in admin.ask("PATCH /users/admin", {"role": "curator"}, status=400)
    assert [event["user"] for event in admin.all_of("/audit", limit=2)] == ["admin", "admin", "admin", "curator"]


def test_a_lost_password_is_replaced_from_the_command_line(console, crawl):
    client = console.client("admin")
    assert command("user", "set", "admin", "--password", "--workspace", crawl.folder, stdin=PASSWORD).returncode == 0
    assert client.get("/").status_code == 303
    assert client.post("/sign-in", data={"name": "admin", "password": PASSWORD}).status_code == 303


def test_a_request_past_the_limit_is_refused_whether_or_not_it_states_its_length(console, monkeypatch):
    monkeypatch.setattr(access, "MAX_UPLOAD", 1000)
    client = console.client("curator")
    assert "at most" in client.ask("POST /domains", "a.test\n" * 200, status=413)
    assert client.post("/api/domains", data=iter([b"a.test\n"] * 200)).status_code == 413
    assert client.submit("/domains", files={"file": b"a.test\n" * 200}).status_code == 413
    assert client.ask("POST /domains", "a.test\n" * 100)["added"] == 1

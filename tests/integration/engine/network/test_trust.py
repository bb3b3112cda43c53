"""No secret goes over TLS that failed its check, or in clear when its login says https://."""

import contextlib
import hashlib
import socket
import ssl
import struct

import pytest

from harvester.errors import InputError
from tests.integration.engine.network.test_logins import ANN, BASIC, assert_nowhere
from tests.support.web import Reply, links, redirect

SEED = "https://a.test/"
FORM = {"host": "a.test", "url": "https://a.test/in", "fields": {"pw": "s3cret"}}


def certified(authority, *names):
    """A server's context, and its certificate's fingerprint."""
    context, issued = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), authority.issue_cert(*names)
    issued.configure_cert(context)
    return context, hashlib.sha256(ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())).hexdigest()


def has_secret(hit):
    return any(secret in f"{hit.url} {hit.headers} {hit.body}" for secret in ("s3cret", BASIC))


def members(hit):
    if hit.path.startswith("/in"):
        return Reply(headers={"Set-Cookie": "session=s3cret; Domain=a.test"})
    if hit.path == "/private" and not has_secret(hit):
        return Reply(status=401, headers={"WWW-Authenticate": "Basic"})
    return links("/private", "/public")


def settings_for(kind, tmp_path, **more):
    (cookies := tmp_path / "cookies.txt").write_text("a.test\tFALSE\t/\tFALSE\t0\tsession\ts3cret\n")
    vouching = {"logins": [{"host": "a.test", **more}] if more else []}
    return {
        "basic": {"logins": [ANN | more]},
        "post": {"logins": [FORM | more]},
        "get": {"logins": [FORM | more | {"method": "get"}]},
        "file": vouching | {"http.cookies_file": str(cookies)},
        "header": vouching | {"http.headers.X-Key": "s3cret"},
    }[kind]


@pytest.mark.parametrize("kind", ["basic", "post", "get", "file", "header"])
def test_a_secret_goes_to_a_false_certificate_only_once_that_is_named(crawl, serve, authority, tmp_path, caplog, kind):
    context, fingerprint = certified(authority, "a.test")
    web = serve(members, tunnel_tls=context)
    wrong = {"certificate": "0" * 64} if kind in ("post", "file") else {}
    summary = crawl(SEED, via=web, settings=settings_for(kind, tmp_path, **wrong))
    assert not any(map(has_secret, web.hits))
    assert crawl.capture("/public").status == 200
    assert crawl.capture("/private").status == 401
    assert summary.missing == {"login-failed": 1 if kind == "basic" else 3}
    assert f"not-trusted:{fingerprint}" in crawl.logged("/private")[-1]
    assert caplog.text.count(f'certificate = "{fingerprint}"') == 1

    as_openssl_prints = "sha256 Fingerprint=" + bytes.fromhex(fingerprint).hex(":").upper()
    summary = crawl(SEED, via=web, settings=settings_for(kind, tmp_path, certificate=as_openssl_prints))
    assert summary.missing == {}
    assert crawl.logged("/private")[1] == "200"
    assert_nowhere(crawl.folder, "s3cret", BASIC[6:])


def test_a_certificate_must_be_a_fingerprint(crawl):
    with pytest.raises(InputError, match="SHA-256 fingerprint"):
        crawl(SEED, settings={"logins": [ANN | {"certificate": "server.pem"}]})


def test_one_login_cannot_name_the_certificate_for_anothers_password(crawl, serve, authority):
    context, fingerprint = certified(authority, "a.test")
    web = serve(members, tunnel_tls=context)
    crawl(SEED, via=web, settings={"logins": [ANN, {"host": "a.test", "certificate": fingerprint}]})
    assert web.hits
    assert not any(map(has_secret, web.hits))


class Swapped:
    """A server's TLS, which can be changed between connections."""

    def __init__(self, context):
        self.context = context

    def wrap_socket(self, connection, server_side):
        return self.context.wrap_socket(connection, server_side=server_side)


@pytest.mark.parametrize("is_named", [False, True])
def test_each_new_connection_is_judged_by_its_own_certificate(crawl, serve, authority, trusted, is_named):
    context, fingerprint = certified(authority, "other.test" if is_named else "a.test")
    server, impostor = Swapped(context), certified(authority, "impostor.test")[0]

    def site(hit):
        if hit.path == "/":
            server.context = impostor
            return links("/1", "/2", headers={"Connection": "close"})
        return Reply(status=500) if hit.path == "/2" else members(hit)

    web = serve(site, tls=server)
    home = f"https://a.test:{web.port}"
    login = FORM | {"host": home, "url": f"{home}/in", "certificate": [fingerprint] if is_named else []}
    crawl(f"{home}/", settings={"logins": [login]}, lookup=lambda host: ["127.0.0.1"])
    swap = next(hit for hit in web.hits if hit.path == "/")
    later = [hit for hit in web.hits if hit.connection > swap.connection]
    assert has_secret(swap)
    assert any(hit.is_probe for hit in later)
    assert not any(map(has_secret, later))


def test_a_session_stays_off_plain_http_and_off_a_false_subdomain(crawl, serve, tls_for, trusted):
    def site(hit):
        if hit.url == SEED:
            return links("http://a.test/page", "http://a.test/moved", "https://old.a.test/", "/private")
        return redirect("https://a.test/public") if hit.path == "/moved" else members(hit)

    web = serve(site, tunnel_tls=tls_for("a.test"))
    crawl(SEED, via=web, settings={"logins": [FORM, {"host": "a.test", "certificate": "0" * 64}]})
    assert {hit.url.rpartition("/")[0] for hit in web.hits if has_secret(hit)} == {"https://a.test"}
    assert "login-failed,not-trusted:no-tls" in crawl.logged("/page")[-1]
    assert "login-failed" in crawl.logged("old.a.test/")[-1]
    assert "login-failed" not in crawl.logged("/moved")[-1] + crawl.logged("https://a.test/private")[-1]


def test_a_host_written_with_http_gets_the_session_of_a_form_under_tls(crawl, serve, tls_for, trusted):
    web = serve(members, tunnel_tls=tls_for("a.test"))
    assert crawl("http://a.test/", via=web, settings={"logins": [FORM | {"host": "http://a.test"}]}).missing == {}


@pytest.mark.parametrize(
    "login", [FORM | {"method": "get"}, FORM | {"host": "https://a.test", "url": "http://a.test/in"}]
)
def test_a_form_is_not_led_into_the_clear(crawl, serve, tls_for, trusted, caplog, login):
    web = serve(
        lambda hit: redirect(f"http://a.test/next{hit.path[3:]}") if hit.path.startswith("/in") else "page",
        tunnel_tls=tls_for("a.test"),
    )
    assert crawl(SEED, via=web, settings={"logins": [login]}).missing == {"login-failed": 1}
    assert not any(has_secret(hit) for hit in web.hits if hit.url.startswith("http:"))
    assert "has no TLS" in caplog.text


def test_a_false_server_gets_back_its_own_cookies(crawl, serve, tls_for):
    def gate(hit):
        is_let_in = hit.headers.get("cookie") == "seen=1" or hit.path == "/robots.txt"
        return links("/inner") if is_let_in else redirect(hit.path, **{"Set-Cookie": "seen=1"})

    summary = crawl(SEED, via=serve(gate, tunnel_tls=tls_for("a.test")), settings={"logins": [ANN]})
    assert crawl.captured == [SEED, f"{SEED}inner"]
    assert summary.missing == {}


class Resetting(Swapped):
    """Resets the connections whose first message `dislikes` holds for."""

    def __init__(self, context, dislikes):
        self.context, self.dislikes = context, dislikes

    def wrap_socket(self, connection, server_side):
        if self.dislikes(connection.recv(4096, socket.MSG_PEEK)):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with contextlib.closing(connection):
                raise ConnectionResetError
        return super().wrap_socket(connection, server_side)


def test_a_server_that_resets_the_strict_handshake_is_archived_without_secrets(crawl, serve, tls_for, trusted):
    # Of the two handshakes, only the strict one names a protocol.
    web = serve(members, tls=Resetting(tls_for("127.0.0.1"), lambda hello: b"http/1.1" in hello))
    crawl(f"{web.url}/", settings={"http.headers.X-Key": "s3cret"})
    assert "weak-tls:handshake-reset" in crawl.logged("/public")[-1]
    assert not any(map(has_secret, web.hits))


def test_a_single_reset_costs_no_login(crawl, serve, tls_for, trusted):
    resets = iter([True])
    web = serve(members, tls=Resetting(tls_for("127.0.0.1"), lambda hello: next(resets, False)))
    assert crawl(f"{web.url}/", settings={"http.headers.X-Key": "s3cret"}).missing == {}
    assert "weak-tls" not in "".join(crawl.report("crawl.log"))

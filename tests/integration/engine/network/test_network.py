"""Real sockets: TLS, proxies, names, the guard, and servers that misbehave."""

import base64
import contextlib
import gzip
import itertools
import socket
import subprocess
import sys
import threading
import time

import pytest

from tests.support.servers.ports import free_port
from tests.support.web import Reply, in_turn, links, redirect, tree

CHUNKED = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n<a href="\r\n5\r\n/in">\r\n0\r\nX-Sum: 1\r\n\r\n'
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


def assert_fastwarc_accepts(files):
    for path in files:
        check = [sys.executable, "-c", "from fastwarc.cli import main; main()", "check", "-p", "-q", path]
        assert subprocess.run(check, capture_output=True).returncode == 0


@pytest.mark.parametrize("compress", [True, False])
def test_fastwarc_accepts_https_chunked_compressed_and_revisited_responses(crawl, serve, tls_for, trusted, compress):
    zipped = Reply(gzip.compress(b'<a href="/chunked"></a>'), headers={"Content-Encoding": "gzip"})
    web = serve({"/": zipped, "/chunked": CHUNKED, "/in": Reply(bytes(3_000_000))}, tls=tls_for("a.test"))
    for _ in range(2):
        home = f"https://a.test:{web.port}/"
        summary = crawl(home, settings={"warc.compress": compress}, lookup=lambda host: ["127.0.0.1"])
        assert summary.captured == 3
        assert_fastwarc_accepts(summary.files)
    assert next(record.block for record in crawl.captures if record.url.endswith("chunked")) == CHUNKED
    assert "certificate" not in "".join(crawl.report("crawl.log"))


@pytest.mark.parametrize("fault", ["unknown authority", "wrong name"])
def test_a_bad_certificate_is_archived_and_noted(crawl, serve, tls_for, request, fault):
    if fault == "wrong name":
        request.getfixturevalue("trusted")
    web = serve({"/": links("/a"), "/a": ""}, tls=tls_for("other.test" if fault == "wrong name" else "127.0.0.1"))
    assert crawl(web.url).captured == 2
    assert "bad-certificate" in crawl.logged("/a")[11]
    assert any(b"bad-certificate" in record.block for record in crawl.records if record.type == "metadata")


def test_one_connection_serves_a_whole_site(crawl, serve):
    web = serve(tree(20))
    crawl(f"{web.url}/0")
    assert {hit.connection for hit in web.hits} == {1}


def test_a_proxys_login_is_sent_to_it_and_written_nowhere(crawl, serve, tls_for):
    login = base64.b64encode(b"ann:s3cr@t")
    web = serve(
        {"http://a.test/": links("https://a.test/s")}, tunnel_tls=tls_for("a.test"), login=f"Basic {login.decode()}"
    )
    crawl(
        "http://a.test/", settings={"http.proxy": f"http://ann:s3cr%40t@127.0.0.1:{web.port}", "warc.compress": False}
    )
    assert crawl.captured == ["http://a.test/", "https://a.test/s"]
    assert "proxy-authorization" not in web.hits[-1].headers
    everything = b"".join(path.read_bytes() for path in crawl.folder.rglob("*") if path.is_file())
    assert b"s3cr" not in everything
    assert login not in everything


@pytest.mark.parametrize("fault", ["wants a user name", "cannot connect to the proxy"])
def test_a_broken_proxy_pauses_the_job_and_costs_no_url(crawl, serve, fault):
    port = serve({}, login="Basic x").port if "user" in fault else free_port()
    summary = crawl("http://a.test/", settings={"http.proxy": f"127.0.0.1:{port}"})
    assert fault in summary.reason
    assert summary.finished is False
    assert summary.pending == 1
    assert summary.failed == 0


def test_a_name_is_looked_up_once_and_the_answer_archived(crawl, serve):
    web, asked = serve(tree(9)), []
    crawl(f"http://a.test:{web.port}/0", lookup=lambda host: asked.append(host) or ["127.0.0.1"])
    [record] = [record for record in crawl.records if record.url == "dns:a.test"]
    assert asked == ["a.test"]
    assert record.block.splitlines()[1].split()[2:] == [b"IN", b"A", b"127.0.0.1"]
    assert crawl.logged("dns:a.test")[1] == "1"
    assert crawl.capture("/0").fields["WARC-IP-Address"] == "127.0.0.1"


def test_seeds_that_cannot_be_reached_say_why(crawl):
    closed = f"http://127.0.0.1:{free_port()}/"
    summary = crawl("http://nowhere.test/", closed)
    assert summary.failed_seeds == {
        "http://nowhere.test/": "the name was not found: name or service not known",
        closed: "cannot connect: connection refused",
    }
    assert summary.finished is True
    assert summary.files == []
    assert crawl.logged("nowhere.test/")[1] == "-6"


@pytest.mark.parametrize("allowed", [False, True])
def test_no_link_redirect_or_name_leads_to_a_private_address(crawl, serve, allowed):
    inner = serve({}, address="127.0.0.2")
    spellings = ("127.0.0.2", "2130706434", "[::ffff:127.0.0.2]", "inner.test")
    front = "".join(f'<img src="http://{host}:{inner.port}/{n}">' for n, host in enumerate(spellings))
    web = serve(
        {"/": f'{front}<img src="/r">', "/r": redirect(f"{inner.url}/4"), "/robots.txt": redirect(f"{inner.url}/5")}
    )
    crawl(web.url, lookup=lambda host: ["127.0.0.2"], networks=["127.0.0.0/8"] * allowed)
    if allowed:
        assert set(inner.paths) >= {"/0", "/1", "/3", "/4", "/5"}
    else:
        assert not inner.hits
        assert crawl.logged("/3")[1::10] == ["-5002", "private-address:127.0.0.2"]


def test_a_seeds_name_cannot_be_turned_on_another_private_address(crawl, serve):
    web, answers = serve({"/": links("/a", wait=0.3)}), in_turn(["127.0.0.1"], ["127.0.0.2"])
    crawl(f"http://a.test:{web.port}/", lookup=answers, settings={"http.dns_max_age": 0.25})
    assert "/a" not in web.paths
    assert "private-address" in "".join(crawl.report("crawl.log"))


def test_trusting_a_proxy_opens_its_address_to_no_page(crawl, serve):
    web = serve({"/": '<img src="http://127.0.0.1/a"><img src="http://localhost/b"><img src="http://x.localhost./c">'})
    crawl("http://a.test/", via=web)
    assert web.pages == ["http://a.test/"]


def dripping(first, drop):
    yield first
    while True:
        time.sleep(0.02)
        yield drop


def silent():
    time.sleep(3)
    yield b""


@pytest.mark.parametrize(
    ("answer", "status", "truncated"),
    [
        (lambda: dripping(HEAD + b"\r\n", b"x"), "200", "time"),
        (lambda: dripping(b"HTTP/1.1 200 OK\r\nX: ", b"x"), "200", "time"),
        (lambda: itertools.chain([HEAD + b"\r\n"], itertools.repeat(bytes(50_000))), "200", "length"),
        (lambda: itertools.chain([HEAD], itertools.repeat(b"X-More: yes\r\n" * 999)), "-3", None),
        (lambda: itertools.repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 99), "-3", None),
        (lambda: HEAD + b"Content-Length: 999999999999\r\n\r\nshort", "200", "disconnect"),
        (lambda: HEAD + b"Content-Length: 2\r\n\r\nmuch longer", "200", None),
        (lambda: HEAD + b"Transfer-Encoding: chunked\r\n\r\nnot chunks\r\n", "200", "unspecified"),
        (lambda: HEAD + b"Bad Name\x00\xff\r\n: \r\nETag: \x00\r\nContent-Length: -1\r\n\r\nbody", "200", None),
        (lambda: b"no HTTP at all", "200", None),
        (lambda: b"", "-3", None),
        (silent, "-4", None),
    ],
)
def test_a_bad_server_costs_one_url_at_most(crawl, serve, answer, status, truncated):
    web = serve({"/": links("/bad", "/after"), "/bad": lambda hit: answer(), "/after": "fine"})
    summary = crawl(web.url, settings={"http.timeout": 0.5, "http.max_stream_size": "1MB", "http.retry_waits": [0]})
    assert crawl.capture("/after").block.endswith(b"fine")
    assert crawl.logged("/bad")[1] == status
    if status == "200":
        assert crawl.capture("/bad").fields.get("WARC-Truncated") == truncated
    assert summary.bytes < 1_200_000


def test_only_the_final_attempt_is_recorded(crawl, serve):
    cut = HEAD + b"Content-Length: 99\r\n\r\nshort"
    web = serve({"/": links("/a", "/b"), "/a": in_turn(b"", b"", cut, "whole"), "/b": Reply(status=500)})
    crawl(web.url)
    assert crawl.capture("/a").block.endswith(b"whole")
    assert web.paths.count("/b") == 3
    assert crawl.capture("/b").status == 500


def test_a_kept_connection_that_the_server_dropped_costs_no_try(crawl, serve):
    web = serve(lambda hit: links("/a").wire())
    assert crawl(web.url, settings={"http.retry_waits": []}).captured == 2


def test_an_interim_response_is_left_out(crawl, serve):
    final = Reply("page").wire()
    web = serve({"/": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + final})
    crawl(web.url)
    assert crawl.capture("/").block == final


def test_the_second_address_is_tried_when_the_first_is_down(crawl, serve):
    web = serve({"/": ""}, address="127.0.0.3")
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", web.port))
        crawl(f"http://a.test:{web.port}/", lookup=lambda host: ["127.0.0.2", "127.0.0.3"])
    assert crawl.capture("/").fields["WARC-IP-Address"] == "127.0.0.3"


def test_a_dead_server_of_embeds_is_given_up_and_stalls_nothing(crawl, serve):
    front = "".join(f'<img src="http://dead.test/{number}">' for number in range(50))
    web = serve(lambda hit: None if hit.path == "/robots.txt" else front if hit.host == "a.test" else b"")
    summary = crawl("http://a.test/", via=web, settings={"limits.stall": 0.5, "politeness.delay": 0.1})
    assert summary.finished is True
    assert summary.failed == 50
    assert len(web.pages) < 15


def test_a_tls_handshake_that_drips_is_cut_off(crawl):
    def drip(listener):
        with contextlib.suppress(OSError), listener.accept()[0] as connection:
            for piece in dripping(b"\x16\x03\x03\x40\x00", b"x"):
                connection.sendall(piece)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        seed = f"https://127.0.0.1:{listener.getsockname()[1]}/"
        summary = crawl(seed, settings={"http.timeout": 0.5, "http.retry_waits": []})
    assert summary.failed_seeds == {seed: "the TLS handshake failed: timed out"}


def test_a_sites_own_407_costs_only_that_url(crawl, serve):
    summary = crawl("http://a.test/", via=serve({"/": links("/x", "/b"), "/x": Reply(status=407), "/b": ""}))
    assert summary.finished is True
    assert summary.captured == 2
    assert summary.failed == 1


def test_an_endless_response_stops_soon_after_a_quota_in_bytes(crawl, serve):
    web = serve({"/": lambda hit: itertools.chain([HEAD + b"\r\n"], itertools.repeat(bytes(50_000)))})
    assert 11_000_000 <= crawl(web.url, settings={"quota.domain.bytes": "1MB"}).bytes < 11_200_000


def test_a_cookie_with_a_bad_date_spoils_no_other(crawl, serve, recwarn):
    cookies = b"Set-Cookie: a=1; Expires=Wed, 01 Jxx 2030 00:00:00 GMT\r\nSet-Cookie: b=2\r\n"
    crawl((web := serve({"/": HEAD + cookies + b'\r\n<a href="/a"></a>'})).url)
    assert "b=2" in web.hits[-1].headers["cookie"]
    assert not [warning for warning in recwarn if "cookiejar" in str(warning.message)]

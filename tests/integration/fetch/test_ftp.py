"""Crawls of a real FTP server."""

import itertools
import time
from pathlib import Path

import pytest

from harvester.errors import InputError
from tests.support.archive import sha1
from tests.support.servers.ftp import Tunnels, sending
from tests.support.web import links

PASSWORD = "s3cret-blåbær"
NAMES = {
    "a b.txt": "a%20b.txt",
    " lead  and trail ": "%20lead%20%20and%20trail%20",
    "100%25.txt": "100%2525.txt",
    "no#1?.txt": "no%231%3F.txt",
    "a;type=i": "a%3Btype=i",
    "c:back\\slash": "c:back%5Cslash",
    "blå.txt": "bl%C3%A5.txt",
    "-l": "-l",
}
THREE = {"a": b"1", "b": b"2", "c": b"3"}


def files_of(crawl):
    return {record.url.split("/", 3)[3]: record.block for record in crawl.captures if not record.url.endswith("/")}


def all_that_is_kept(crawl):
    plain = [path.read_bytes() for path in crawl.folder.rglob("*") if path.is_file()]
    return b"".join([*plain, *(record.block for record in crawl.records)])


@pytest.mark.parametrize("lacks", [(), ("MLSD", "MLST", "PASV"), ("MLSD", "MLST", "LIST", "SIZE", "MDTM", "OPTS")])
def test_a_tree_is_archived_byte_for_byte_whatever_its_names_and_the_servers_commands(crawl, serve_ftp, lacks):
    inside = {name: b"\r\n\n\0\xff" + href.encode() for name, href in NAMES.items()}
    inside |= {"empty": b"", "old/http": b"HTTP/1.1 404 No\r\n\r\n" * 30_000}
    ftp = serve_ftp({f"pub/{name}": data for name, data in inside.items()} | {"outside": b""}, lacks=lacks)
    (ftp.root / "pub/bare").mkdir()
    assert crawl(f"{ftp.url}/pub").missing == {}
    assert files_of(crawl) == {f"pub/{NAMES.get(name, name)}": data for name, data in inside.items()}
    assert {record.type for record in crawl.captures} == {"resource"}
    assert [crawl.logged(ending)[1] for ending in ("/pub", "/pub/", "/bare/", "/a%20b.txt")] == ["301", *["200"] * 3]
    assert ftp.sent("USER") == ["anonymous"]


def test_a_file_is_a_resource_with_a_type_and_the_conversation_is_its_metadata(crawl, serve_ftp):
    crawl(url := f"{serve_ftp({'a b.pdf': b'%PDF'}).url}/a%20b.pdf")
    file, metadata = (record for record in crawl.records if record.url == url)
    fields = [file.fields[name] for name in ("WARC-Type", "WARC-IP-Address", "Content-Type", "WARC-Payload-Digest")]
    assert fields == ["resource", "127.0.0.1", "application/pdf", sha1(b"%PDF")]
    assert b"ftpControl: > RETR /a b.pdf\r\n" in metadata.block


def test_a_page_leads_to_ftp_within_the_scope_and_robots_txt_holds(crawl, serve, serve_ftp):
    page = links("../more.txt", "gone.txt").body.encode()
    files = {"robots.txt": b"User-agent: *\nDisallow: /no", "no": b"", "doc/a.html": page, "more.txt": b"more"}
    ftp = serve_ftp(files | {"shut": b""}, answers={"RETR /shut": "550 Failed to open file."})
    near, far = f"ftp://ftp.a.test:{ftp.port}", f"ftp://b.test:{ftp.port}"
    web = serve({"/": links(f"{near}/doc/a.html", f"{near}/no", f"{near}/shut", f"{far}/more.txt")})
    seed = f"http://a.test:{web.url.rpartition(':')[2]}/"
    summary = crawl(seed, lookup=lambda host: ["127.0.0.1"])
    assert crawl.captured == [f"{near}/doc/a.html", f"{near}/more.txt", seed]
    assert [crawl.logged(ending)[1] for ending in ("/no", "/gone.txt", "/shut")] == ["-9998", "404", "403"]
    assert summary.missing == {"robots.txt": 1, "blocked-by-site": 1}


def test_what_a_folder_lists_and_the_server_refuses_is_missing(crawl, serve_ftp):
    answers = dict.fromkeys(("SIZE /a", "RETR /a", "CWD /shut"), "550 Failed.")
    assert crawl(serve_ftp({**THREE, "shut/d": b""}, answers=answers).url).missing == {"blocked-by-site": 2}
    assert [crawl.logged(ending)[1] for ending in ("/a", "/shut/", "/robots.txt")] == ["403", "403", "404"]


def test_a_link_cannot_lead_to_a_private_server_and_a_server_cannot_name_another_address(crawl, serve_ftp):
    private = serve_ftp(THREE, host="127.0.0.2")
    ftp = serve_ftp({"a.html": f'<img src="{private.url}/a">'.encode()}, masquerade_address="127.0.0.2")
    crawl(f"{ftp.url}/a.html")
    assert crawl.captured == [f"{ftp.url}/a.html"]
    assert b"(127,0,0,2," in all_that_is_kept(crawl)
    assert crawl.logged("/a")[1] == "-5002"
    assert not private.lines


def test_a_url_never_becomes_a_command_or_leaves_its_folder(crawl, serve_ftp):
    odd = ["a%0D%0ADELE%20a", "a%0ADELE%20a/", "a%0DDELE%20a", "a%00", "..%2Fsecret"]
    ftp = serve_ftp({"pub/a.html": links(*odd).body.encode(), "secret": b""})
    crawl(f"{ftp.url}/pub/a.html", f"{ftp.url}/%0D%0ADELE%20b")
    assert {crawl.logged(f"/{ending}")[1] for ending in (*odd, "%0D%0ADELE%20b")} == {"-7"}
    assert not [line for line in ftp.lines if "DELE" in line or "secret" in line]


def test_a_login_goes_to_its_server_alone_and_into_no_record(crawl, serve_ftp):
    ftp = serve_ftp({"robots.txt": b"User-agent: *\nDisallow: /b", **THREE}, users={"ann": PASSWORD})
    ftp.answers["PASS"] = lambda session: session.push(f"230-You said {PASSWORD}\r\n")
    other = serve_ftp({"d": b"4"})
    logins = [{"host": host, "user": "ann", "password": PASSWORD} for host in (ftp.url, f"127.0.0.1:{other.port}")]
    crawl(f"{ftp.url}/", other.url.replace("//", "//bo:in-the-url@"), settings={"logins": logins})
    assert files_of(crawl) == {"a": b"1", "c": b"3", "d": b"4"}
    assert (ftp.sent("USER"), other.sent("USER"), other.sent("PASS")) == (["ann"], ["anonymous"], ["harvester@"])
    assert b"s3cret" not in all_that_is_kept(crawl)
    assert b"in-the-url" not in all_that_is_kept(crawl)


def test_a_wrong_password_is_sent_three_times_and_counted_as_missing(crawl, serve_ftp):
    ftp = serve_ftp(THREE, answers={"USER ann": "331 Go on", f"PASS {PASSWORD}": f"530 Not {PASSWORD}"})
    logins = [{"host": ftp.url, "user": "ann", "password": PASSWORD}]
    summary = crawl(*(f"{ftp.url}/{name}" for name in THREE), settings={"logins": logins})
    assert ftp.sent("PASS").count(PASSWORD) == 3
    assert summary.missing == {"login-failed": 3}
    assert b"s3cret" not in all_that_is_kept(crawl)


def test_a_proxy_carries_both_connections(crawl, serve_ftp):
    ftp = serve_ftp({"a": b"1"})
    with Tunnels() as proxy:
        crawl(f"ftp://a.test:{ftp.port}/", via=proxy)
    assert files_of(crawl) == {"a": b"1"}
    assert len(proxy.asked) == 1 + len(ftp.sent("PASV"))
    assert {authority.partition(":")[0] for authority in proxy.asked} == {"a.test"}


def test_a_proxy_that_opens_no_tunnel_is_not_bypassed(crawl, serve, serve_ftp):
    ftp = serve_ftp(THREE)
    assert crawl(f"{ftp.url}/", via=serve({})).missing == {"failed": 1}
    assert "the proxy opened no tunnel (status 502)" in "".join(crawl.report("crawl.log")).replace("_", " ")
    assert not ftp.lines


def resolving_links(session):
    real = Path(session.fs.ftp2fs(session.fs.cwd)).resolve()
    session.respond(f'257 "{session.fs.fs2ftp(str(real))}"')
    return True


@pytest.mark.parametrize("options", [{}, {"lacks": ("MLSD", "MLST"), "answers": {"PWD": resolving_links}}])
def test_symbolic_links_are_followed_until_they_loop(crawl, serve_ftp, options):
    loops = {"a/self": Path(), "a/up": Path(".."), "a/to-b": Path("../b"), "b/to-a": Path("../a")}
    crawl(serve_ftp({"a/1": b"1", "b/2": b"2", "b/latest": Path("2"), **loops}, **options).url)
    assert sorted(files_of(crawl)) == ["a/1", "a/to-b/2", "a/to-b/latest", "b/2", "b/latest", "b/to-a/1"]


@pytest.mark.parametrize(
    "answers",
    [{"LIST": sending(b"A.;1  1/3  5-MAR-1993 18:09\r\n")}, {"LIST -a": sending(b"")}, {"LIST -a": "450 No -a here"}],
)
def test_a_listing_that_is_of_no_use_gives_way_to_a_plainer_one(crawl, serve_ftp, answers):
    crawl(serve_ftp(THREE, lacks=["MLSD"], answers=answers).url)
    assert files_of(crawl) == THREE


def test_a_server_that_answers_without_content_is_no_stall(crawl, serve_ftp):
    ftp = serve_ftp({}, answers={"SIZE": lambda session: time.sleep(0.15)})
    crawl(*(f"{ftp.url}/{number}" for number in range(16)), settings={"limits.stall": 1})
    assert [crawl.logged(f"/{number}")[1] for number in range(16)] == 16 * ["404"]


@pytest.mark.parametrize(
    ("lacks", "data", "reply", "is_whole"),
    [
        ((), b"12", "226 Done", False),
        (["SIZE"], b"12", "426 Aborted", False),
        (["SIZE"], b"12", None, False),
        ((), b"1234", None, True),
        ((), b"123456", "226 Done", True),
    ],
)
def test_a_cut_transfer_is_tried_again_and_marked(crawl, serve_ftp, lacks, data, reply, is_whole):
    ftp = serve_ftp({"a": b"1234"}, lacks=lacks, answers={"RETR /a": sending(data, reply)})
    assert crawl(f"{ftp.url}/a").missing == ({} if is_whole else {"truncated": 1})
    assert crawl.capture("/a").block == data
    assert ("WARC-Truncated" not in crawl.capture("/a").fields) == is_whole == (ftp.sent("RETR").count("/a") == 1)


@pytest.mark.parametrize(
    "answers", [{"USER": "421 Busy"}, {"PASS": "530 Too many users"}, {"RETR /b": "451 Oh"}, {"SIZE /b": "421 Idle"}]
)
def test_a_passing_refusal_is_tried_again(crawl, serve_ftp, clock, answers):
    [(line, reply)] = answers.items()
    ftp = serve_ftp(THREE)
    ftp.answers[line] = lambda session: ftp.answers.pop(line) and not session.respond(reply)
    assert crawl(ftp.url, settings={"politeness.max_retry_after": 0.05}).missing == {}
    assert (files_of(crawl), ftp.answers) == (THREE, {})


@pytest.mark.parametrize(
    ("answer", "status"),
    [(lambda session: True, "-4"), ("HTTP/1.1 400 What", "-3"), ("213-" + "on\r\n" * 100_000, "-3")],
    ids=["silence", "nonsense", "no end"],
)
def test_a_broken_server_fails_one_url_and_holds_up_no_other(crawl, serve_ftp, answer, status):
    ftp = serve_ftp(THREE, answers={"SIZE /a": answer})
    crawl(ftp.url, settings={"http.timeout": 1, "http.retry_waits": []})
    assert (crawl.logged("/a")[1], sorted(files_of(crawl))) == (status, ["b", "c"])


def test_other_fetches_go_on_while_a_server_thinks(crawl, serve, serve_ftp):
    def once_the_page_has_led_on(session):
        deadline = time.monotonic() + 10
        while "/next" not in web.paths and time.monotonic() < deadline:
            time.sleep(0.01)
        seen.append("/next" in web.paths)

    def page(hit):
        while not ftp.lines:
            time.sleep(0.01)
        return links("/next")

    seen, web = [], serve({"/": page})
    ftp = serve_ftp({}, host="127.0.0.2", answers={"USER": once_the_page_has_led_on})
    crawl(ftp.url, web.url)
    assert seen == [True]


def test_the_delay_the_quota_and_the_size_limit_hold(crawl, serve_ftp):
    ftp = serve_ftp({"a": bytes(500_000), "b": b"2", "c": b"3", "d": b"4"}, lacks=["MLSD"])
    settings = {"politeness.delay": 0.2, "http.max_size": 1000, "quota.domain.objects": 3}
    assert crawl(ftp.url, settings=settings).missing == {"truncated": 1, "quota": 2}
    assert crawl.capture("/a").fields["WARC-Truncated"] == "length"
    assert len(crawl.capture("/a").block) <= 2000
    began = [at for at, line in zip(ftp.times, ftp.lines, strict=True) if line.startswith(("RETR", "LIST"))]
    assert min(later - earlier for earlier, later in itertools.pairwise(began)) >= 0.2


def test_many_like_files_and_folders_are_neither_a_trap_nor_an_outage(crawl, serve_ftp):
    files = {f"data/{year}/{day}.txt": b"no data" for year in range(1900, 2000) for day in range(4)}
    ftp = serve_ftp(files)
    assert crawl(ftp.url).missing == {}
    assert sorted(files_of(crawl)) == sorted(files)
    assert len(ftp.sent("RETR")) == len(files) + 1


@pytest.mark.parametrize("is_conditional", [False, True])
def test_a_second_crawl_stores_only_what_has_changed(crawl, serve_ftp, is_conditional):
    ftp = serve_ftp({"same.html": links("/hidden").body.encode(), "changed": b"1", "hidden": b"2"})
    seeds = [f"{ftp.url}/same.html", f"{ftp.url}/changed"]
    crawl(*seeds)
    (ftp.root / "changed").write_bytes(b"11")
    crawl(*seeds, settings={"dedup.conditional": is_conditional})
    kinds = {record.url.rpartition("/")[2]: record.type for record in crawl.captures}
    assert kinds == {"same.html": "revisit", "hidden": "revisit", "changed": "resource"}
    assert ftp.sent("RETR").count("/same.html") == (1 if is_conditional else 2)


def test_a_login_has_only_a_user_and_a_password(crawl):
    with pytest.raises(InputError, match="only a user and a password"):
        crawl("ftp://a.test/", settings={"logins": [{"host": "ftp://a.test", "page": "http://a.test/in"}]})


def test_a_page_is_never_the_revisit_of_a_file_from_ftp(crawl, serve, serve_ftp):
    ftp, web = serve_ftp({"a": b"one", "b": b"two"}), serve({"/a": "one", "/b": "two"})
    crawl(f"{ftp.url}/a", f"{web.url}/b")
    crawl(f"{web.url}/a", f"{ftp.url}/b", settings={"dedup.match": "digest"})
    assert (crawl.capture(f"{web.url}/a").type, crawl.capture(f"{ftp.url}/b").type) == ("response", "revisit")

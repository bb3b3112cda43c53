"""What each of HarvestMan's options does to a crawl."""

import time

import pytest

from harvester.errors import InputError
from harvester.template import load
from harvester.template.formats import Reader
from tests.support.crawling import OWN, command, crawl_arguments
from tests.support.web import Reply, links, redirect, tree

HOME = "http://www.a.test"
GIF = Reply(b"GIF89a", kind="image/gif")


@pytest.fixture
def run(crawl, serve, saved):
    """The URLs that are fetched beside the seed, those on its host as paths."""

    def crawl_with(options, site, url=f"{HOME}/a/", **more):
        crawl.web = web = serve(site)
        crawl(via=web, template=saved(f"project.url {url}\n" + options.replace("; ", "\n")), **more)
        return [page.removeprefix(HOME) for page in web.pages[1:]]

    return crawl_with


LEVELS = {
    f"{HOME}/a/": links("/a/b/in", "/up", "http://shop.a.test/", "http://b.test/out"),
    "/up": links("/up2", "http://c.test/"),
    "/out": links("/far"),
}


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ("", ""),
        ("download.fetchlevel 1", "/up /up2 http://shop.a.test/"),
        ("download.fetchlevel 1; control.subdomain 1", "/up /up2"),
        ("control.fetchlevel 2", "/up /up2 http://shop.a.test/ http://b.test/out http://c.test/"),
        ("download.fetchlevel 3", "http://b.test/out"),
        ("download.fetchlevel 3; control.subdomain 1", "http://shop.a.test/ http://b.test/out"),
        ("download.fetchlevel 4", "/up /up2 http://shop.a.test/ http://b.test/out http://c.test/ http://b.test/far"),
        ("control.extserverlinks 1", "/up /up2 http://shop.a.test/ http://b.test/out http://c.test/"),
        ("control.extserverlinks 1; control.extpagelinks 0", "http://b.test/out"),
        ("control.extserverlinks 1; download.fetchlevel 0", ""),
        (
            "download.fetchlevel 4; control.maxextservers 1",
            "/up /up2 http://shop.a.test/ http://b.test/out http://b.test/far",
        ),
        ("download.fetchlevel 4; control.maxextdirs 1", "/up /up2"),
        ("download.fetchlevel 2; control.serverfilter -b.test", "/up /up2 http://shop.a.test/ http://c.test/"),
        ("download.fetchlevel 2; control.serverfiler +b.*", "/up /up2 http://shop.a.test/ http://b.test/out"),
    ],
)
def test_fetch_levels_and_external_servers(run, options, wanted):
    assert set(run(options, LEVELS)) == {"/a/b/in", *wanted.split()}


PAGE = """<img src="http://b.test/pixel"><link rel=stylesheet href="http://b.test/style"><img src="own.png">
<script src="s.js"></script><applet code="Clock" codebase="classes/"></applet><a href="p?x=1"></a>
<a href="r.PDF"></a><a href="ads/x"></a><a href="1/2/deep"></a><a href="private/x"></a>"""
USUAL = {
    *("http://b.test/pixel", "http://b.test/style", "/a/own.png", "/a/s.js", "/a/classes/Clock.class", "/a/r.PDF"),
    "/a/1/2/deep",
}


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ("", ""),
        ("download.images 0", "http://b.test/pixel /a/own.png"),
        ("download.linkedimages 0", "http://b.test/pixel"),
        ("download.linkedstylesheets 0", "http://b.test/style"),
        ("download.javascript 0", "/a/s.js"),
        ("download.javaapplet 0", "/a/classes/Clock.class"),
        ("control.skipqueryforms 0", "/a/p?x=1"),
        ("control.junkfilter 0", "/a/ads/x"),
        ("control.robots 0", "/a/private/x"),
        ("control.depth 1", "/a/1/2/deep"),
        ("control.depth 2", ""),
        ("control.urlfilter -*.pdf-/1/*/deep", "/a/r.PDF /a/1/2/deep"),
        ("control.urlfilter -/a/+.pdf+.js+b.test+class+deep", "/a/own.png"),
        ("network.urlserver 1; network.urlhost localhost; network.urlport 3081; control.datacache 0", ""),
    ],
)
def test_switches_and_filters(run, options, difference):
    site = {"/a/": PAGE, "/robots.txt": Reply("User-agent: HarvestMan\nDisallow: /a/private", kind="text/plain")}
    assert set(run(options, site)) ^ USUAL == set(difference.split())


def test_the_junk_list_can_be_replaced(run, saved):
    settings = {"scope.junk_file": str(saved("# mine\n.*/mine\n", "junk.txt"))}
    assert run("", {"/a/": links("ads/x", "mine")}, settings=settings) == ["/a/ads/x"]


def test_external_depth_counts_from_the_servers_root(run):
    site = {"/a/": links("http://b.test/1/2/x", "http://b.test/1/2/3/x")}
    assert run("download.fetchlevel 2; control.extdepth 2", site) == ["http://b.test/1/2/x"]


def test_a_url_without_a_scheme_is_http_and_redirects_are_followed(run):
    assert run("", {"/a/": links("r"), "/a/r": redirect("/elsewhere")}, "www.a.test/a/") == ["/a/r", "/elsewhere"]


def test_url_priorities_order_the_fetches(run):
    site = {"/a/": links("1.pdf", "2.html", "3.png", "4.txt")}
    options = "control.urlpriority png+5,pdf-3,txt+1; control.requests 1"
    assert run(options, site) == ["/a/3.png", "/a/4.txt", "/a/2.html", "/a/1.pdf"]


def test_server_priorities_order_the_fetches(run):
    site = {"/a/": links(*(f"http://{host}.test/{n}" for host in "bcd" for n in range(3)))}
    options = (
        "download.fetchlevel 2; control.serverpriority d.test+4,b.test-2; control.connections 1; control.requests 1"
    )
    assert "".join(url[7] for url in run(options, site)) == "dddcccbbb"


@pytest.mark.parametrize(("options", "most"), [("", 5), ("control.connections 2", 2), ("control.requests 3", 3)])
def test_connection_limits(run, crawl, options, most):
    run(options, lambda hit: links(*map(str, range(12)), wait=0.3))
    assert crawl.web.most_at_once() == most


def test_the_file_limit_and_the_time_limit_end_the_job(run, crawl):
    assert len(run("control.maxfiles 4", tree(100), f"{HOME}/0")) == 3
    run("control.timelimit 1", tree(10**6, wait=0.1), f"{HOME}/0")
    assert crawl.summary.reason == "time-limit"


def test_the_stall_timeout_stops_the_job(run, crawl):
    run("control.projtimeout 1", lambda hit: time.sleep(30))
    assert crawl.summary.reason.startswith("stalled")


@pytest.mark.parametrize(("options", "sent"), [("", ["k=1", "k=1"]), ("download.cookies 0", [None, None])])
def test_cookies_are_kept_for_the_next_run(run, crawl, options, sent):
    run(options, {"/a/": links("1", headers={"Set-Cookie": "k=1"})})
    within = crawl.web.hits[-1].headers.get("cookie")
    run(options, {})
    run(options, {})
    assert [within, crawl.web.hits[-1].headers.get("cookie")] == sent


@pytest.mark.parametrize(("options", "asked"), [("", '"1"'), ("control.pagecache 0", None)])
def test_the_page_cache_asks_conditionally_and_deleted_files_come_back(run, crawl, options, asked):
    site = {
        "/a/": lambda hit: (
            Reply(status=304) if "if-none-match" in hit.headers else Reply("kept", headers={"ETag": '"1"'})
        )
    }
    run(f"control.datacache 1; {options}", site)
    (page := crawl.summary.mirror / "www.a.test/a/index.html").unlink()
    run(f"control.datacache 1; {options}", site)
    assert crawl.web.hits[-1].headers.get("if-none-match") == asked
    assert page.read_text() == "kept"


@pytest.mark.parametrize(("options", "wanted"), [("", ["/a/x"]), ("control.tidyhtml 0", [])])
def test_tidy_parsing_mends_a_broken_page(run, options, wanted):
    assert run(options, {"/a/": '<title>no end<a href="x">x</a>'}) == wanted


@pytest.mark.parametrize(
    ("options", "files"),
    [
        ("", {"index.html", "pic.php"}),
        ("download.html 0", {"pic.php"}),
        ("download.rename 1", {"index.html", "pic.php.gif"}),
    ],
)
def test_files_go_under_basedir_and_name(run, tmp_path, options, files):
    site = {"/a/": '<img src="pic.php">', "/a/pic.php": Reply(b"GIF89a", kind="application/octet-stream")}
    run(f"project.basedir {tmp_path}/new sites; project.name tut; {options}", site)
    assert {path.name for path in (tmp_path / "new sites/tut/www.a.test/a").iterdir()} == files


@pytest.mark.parametrize("check", [0, 1])
def test_checkfiles_notices_a_disk_that_returns_other_bytes(run, monkeypatch, check):
    import hashlib

    monkeypatch.setattr(
        "harvester.postcrawl.export.mirror.folder.hashlib.file_digest", lambda *_: hashlib.sha256(b"other")
    )
    try:
        outcome = run(f"download.checkfiles {check}", {"/a/": "text"})
    except Exception as error:
        outcome = str(error)
    assert ("does not match its checksum" in outcome) == bool(check)


@pytest.mark.parametrize(
    ("level", "starts", "urls"), [(0, False, False), (1, True, False), (2, True, True), (5, True, True)]
)
def test_verbosity(serve, saved, tmp_path, level, starts, urls):
    config = saved(f"project.url {HOME}/\nproject.verbosity {level}")
    done = command(*crawl_arguments(tmp_path / "out", serve({"/": "x"}), "--template", config))
    assert ("Starting" in done.stderr) == starts
    assert (f"200 {HOME}/" in done.stderr) == urls
    assert done.returncode == 0


def obfuscated(text):
    stored = [ord(text[0]) ^ ord(text[1])]
    for letter in text[1:]:
        stored.append(ord(letter) ^ stored[-1])
    return bytes(stored).hex()


@pytest.mark.parametrize("spell", [obfuscated, str])
def test_the_proxy_is_used_with_its_login(crawl, serve, saved, spell):
    web = serve({"/": "x"}, login="Basic YW5uOnBAc3M=")
    values = {"server": spell("127.0.0.1"), "port": web.port, "user": spell("ann"), "passwd": spell("p@ss")}
    config = f"project.url {HOME}/\n" + "".join(f"network.proxy{name} {value}\n" for name, value in values.items())
    assert crawl(template=saved(config), settings={"http.proxy": OWN}).captured == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("network.proxyserver 0101", "cannot be unobfuscated"),
        ("download.fetchlevel 7", "from 0 to 4"),
        ("control.depth deep", "must be a number"),
        ("control.robots perhaps", "true or false"),
        ("control.urlpriority png+9", "from -5 to"),
        ("project.name ../../etc", "one folder"),
    ],
)
def test_a_bad_value_gets_its_line(saved, line, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        load.load(saved(f";; a comment\nproject.url a.test\n{line}\n"))


def test_omitted_keys_take_the_manuals_defaults(saved):
    template = load.load(saved("project.url a.test\ncontrol.maxfiles   # none given"))
    assert template.limits.objects == 3000
    assert template.scope.max_folder_depth == 10
    assert template.limits.stall == 300


def test_both_syntaxes_mean_the_same_and_the_url_server_is_noted(saved):
    text = "project.url a.test\nnetwork.urlserver 1\ncontrol.fetchlevel 2\ndownload.cache 0\ncontrol.urlfilter -.pdf"
    xml = """<HarvestMan><config><projects><project><url>a.test</url></project><project ignore="1"><url>b.test</url>
        </project></projects><urlserver status="1"/><fetchlevel value="2"/><cache status="0"/>
        <urlfilter>-.pdf</urlfilter></config></HarvestMan>"""
    from_text, from_xml = Reader().named(saved(text)), Reader().named(saved(xml))
    assert from_text.template == from_xml.template
    assert "replaced by the shared frontier" in str(from_text.findings)


def test_the_mark_that_ends_a_generated_file_is_no_option(saved):
    read = Reader().named(saved("project.url http://a.test/\n\n// 201854862"))
    assert [finding.setting for finding in read.findings] == ["project.url"]

import gzip
import hashlib
import json
import re
import time
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from harvester import urls
from harvester.postcrawl.export.mirror import paths
from harvester.postcrawl.export.mirror.links import Rewriter
from tests.support.crawling import command, crawl_arguments
from tests.support.web import Reply, links, redirect

MIRROR = {"mirror.enabled": True}
SITE = {
    "/": """<base href="/d/"><link rel=stylesheet href="/style" integrity="sha256-x"><a href='/old#top'>old</a>
        <a href="q.php?a=1&amp;b=%2F">q</a><img srcset="/i 1x, /i/2 2x"><a href="http://elsewhere.test/">out</a>""",
    "/style": Reply(gzip.compress(b"a{b:url(i/2)}"), kind="text/css", headers={"Content-Encoding": "gzip"}),
    "/old": redirect("/Bl%C3%A5 side"),
    "/Bl%C3%A5%20side": Reply('<a href="/">hjem på</a>'.encode("latin-1"), kind="text/html; charset=iso-8859-1"),
    "/d/q.php?a=1&b=%2F": "query",
    "/i": Reply(b"one", kind="image/png"),
    "/i/2": b"HTTP/1.1 200 OK\r\nContent-Type: image/png\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ntwo\r\n0\r\n\r\n",
}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_link_works_offline_and_every_file_has_its_checksum(crawl, serve):
    root = crawl("http://a.test/", via=serve(SITE), settings=MIRROR).mirror
    files, reached, to_read = contents(root), set(), [root / "index.html"]
    while to_read:
        page = to_read.pop()
        for link in re.findall(r'(?:href="|url\("|srcset="|x, )([^"# ]+)', page.read_text()):
            if not link.startswith("http") and (target := (page.parent / unquote(link)).resolve()) not in reached:
                reached.add(target)
                to_read.append(target)
    assert {str(path.relative_to(root)) for path in reached} == files.keys() - {"index.html", "SHA256SUMS"}
    assert files["a.test/i~2"] == b"one"
    assert files["a.test/i/2"] == b"two"
    assert files["a.test/Blå side.html"].decode() == '\ufeff<a href="index.html">hjem på</a>'
    assert re.search(rb'html#top".*href="http://elsewhere.test/"', files["a.test/index.html"], re.DOTALL)
    assert b"integrity" not in files["a.test/index.html"]
    listed = dict(line.split("  ")[::-1] for line in files["SHA256SUMS"].decode().splitlines())
    assert listed == {name: hashlib.sha256(files[name]).hexdigest() for name in files if "/" in name}


def test_the_routes_of_a_page_share_its_file(crawl, serve):
    files = contents(crawl("http://a.test/#/about", via=serve({"/": "app"}), settings=MIRROR).mirror)
    assert files.keys() == {"index.html", "SHA256SUMS", "a.test/index.html"}
    assert b'href="a.test/index.html#/about"' in files["index.html"]


def test_the_export_rebuilds_it_from_revisits_and_after_pruning_without_the_network(serve, tmp_path):
    web, workspace = serve(SITE), tmp_path / "w"
    for _ in range(2):
        assert command(*crawl_arguments(workspace, web, "http://a.test/", "--mirror")).returncode == 0
    web.close()
    assert command("db", "prune", "--older-than", 0, "--workspace", workspace).returncode == 0
    done = command("export", "mirror", "--workspace", workspace, "--to", tmp_path / "again", "--json")
    assert json.loads(done.stdout)["job"] == 2
    assert json.loads(done.stdout)["files"] == 6
    assert contents(tmp_path / "again") == contents(workspace / "mirror")


def test_no_url_and_no_symbolic_link_leads_out_of_the_folder(crawl, serve, tmp_path):
    hostile = [
        "/..%2F..%2F..%2Fout",
        "/%2e%2e%5cout",
        "/a%00b",
        "/x?../../../../out",
        "/" + "n" * 3000,
        "/link/out",
        "/CON",
    ]
    (tmp_path / "outside").mkdir()
    (tmp_path / "m/a.test").mkdir(parents=True)
    (tmp_path / "m/a.test/link").symlink_to(tmp_path / "outside")
    settings = MIRROR | {"mirror.basedir": str(tmp_path / "m")}
    crawl("http://a.test/", via=serve(lambda hit: links(*hostile)), settings=settings)
    assert {path.name for path in tmp_path.iterdir()} == {"outside", "m", "workspace"}
    assert not list((tmp_path / "outside").iterdir())
    assert len(contents(tmp_path / "m/a.test")) == len(hostile)


def test_a_damaged_record_is_left_out_and_named(crawl, serve, tmp_path):
    [warc] = crawl("http://a.test/", via=serve(SITE), settings={"warc.compress": False}).files
    warc.write_bytes(warc.read_bytes().replace(b"\r\n\r\nquery", b"\r\n\r\nquerz"))
    done = command("export", "mirror", "--workspace", crawl.folder)
    assert "does not match its digest" in done.stderr
    assert "5 files of job 1, 1 left out" in done.stdout


@given(
    st.lists(st.lists(st.sampled_from([*"/aA.?~2 ", "%2F", "%2e", "%00", "%5C", "index.html", "é" * 90]), max_size=8))
)
def test_paths_are_safe_and_distinct(targets):
    hrefs = {urls.resolve("http://index.html/" + "".join(target)) for target in targets}
    found = paths.made_distinct((paths.wanted(urls.split(href), ".html") for href in hrefs), ["index.html"])
    names = ["/".join(parts).lower() for parts in found]
    assert len(set(names)) == len(hrefs)
    assert not [name for name in names for other in names if other.startswith(name + "/")]
    for parts in found:
        assert parts[0] != "index.html"
        assert all(0 < len(part.encode()) < 200 and not re.search(r"^\.|[/\\\0]", part) for part in parts)


def test_only_links_are_rewritten():
    page = b"""<!-- <a href=a> --><script>"<a href=a>"</script><p title="a" style='b:url(a)'>href=a</p>
        <META http-equiv=Refresh content="1; URL=a"><a href="mailto:a"><a href="#a"><a HREF=a?b&copy=1><a href"""
    rewritten = Rewriter("http://a.test/", "utf-8", lambda href: href.replace("http://a.test/", "local/")).page(page)
    expected = page.replace(b"'b:url(a)'", b'"b:url(&quot;local/a&quot;)"').replace(b"URL=a", b"URL=local/a")
    assert rewritten == expected.replace(b"=a?b&copy=1", b'="local/a?b&amp;copy=1"')


def test_a_page_loses_its_security_policy_and_keeps_data_that_is_no_link():
    policy = b"""<meta http-equiv="Content-Security-Policy" content="default-src https://a.test">"""
    page = Rewriter("http://a.test/", "utf-8", lambda _: "here").page(policy + b"<p data=a><object data=a>")
    assert page == b'<meta><p data=a><object data="here">'


def test_a_tag_with_very_many_attributes_is_rewritten_in_linear_time():
    page, began = b"<meta " + b"content=abcdefghij " * 60_000 + b">", time.process_time()
    assert Rewriter("http://a.test/", "utf-8", str).page(page) == page
    assert time.process_time() - began < 5

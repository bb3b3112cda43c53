import re

from warcio.archiveiterator import ArchiveIterator

from tests.support.archive import assert_each_once, sha1
from tests.support.web import Reply, links, redirect, tree, tree_urls


def test_a_fetch_gives_a_response_a_request_and_metadata(crawl, serve):
    front = links("/a")
    web = serve({"/": front})
    [path] = crawl(web.url, settings={"warc.operator": "Bibliothèque", "warc.prefix": "news"}).files
    assert re.fullmatch(r"news-\d{17}-1-00001\.warc\.gz", path.name)
    assert "operator: Bibliothèque\r\n".encode() in crawl.records[0].block
    response, request, metadata = (record for record in crawl.records if record.url == f"{web.url}/")
    assert response.block == front.wire()
    assert response.fields["WARC-Payload-Digest"] == sha1(front.body.encode())
    assert request.block.startswith(b"GET / HTTP/1.1\r\nHost: 127.0.0.1:")
    assert f"outlink: {web.url}/a L a/@href\r\n".encode() in metadata.block
    assert {record.fields["WARC-Concurrent-To"] for record in (request, metadata)} == {
        response.fields["WARC-Record-ID"]
    }
    with path.open("rb") as file:
        assert sum(1 for _ in ArchiveIterator(file, check_digests="raise")) == len(crawl.records)


def test_files_roll_over_between_fetches(crawl, serve):
    summary = crawl("http://a.test/0", via=serve(tree(30)), settings={"warc.max_size": "8kB"})
    assert len(summary.files) > 3
    assert all(8000 <= path.stat().st_size < 10_000 for path in summary.files[:-1])
    assert_each_once(crawl.records, tree_urls(["a.test"], 30))


def test_a_small_site_gives_one_file_even_with_retries_and_idle_workers(crawl, serve):
    web = serve({"/": '<img src="http://b.test/a"><a href="/broken"></a>', "/broken": Reply(status=500)})
    assert len(crawl("http://a.test/", via=web, settings={"http.retry_waits": [0.7]}, workers=2).files) == 1


def test_the_log_has_twelve_columns_whatever_a_server_sends(crawl, serve):
    odd = Reply("12345", kind="te xt/pl\x1bain\tx; a=b")
    crawl(
        "http://a.test/",
        via=serve({"/": links("/a b\n c", "/no"), "/a%20b%20c": odd, "/robots.txt": "User-agent: *\nDisallow: /no"}),
    )
    assert {len(line.split()) for line in crawl.report("crawl.log")} == {12}
    assert all(line.isprintable() for line in crawl.report("crawl.log"))
    logged, status, size, _, hops, via, _, _, fetched, digest, seed, notes = crawl.logged("%20c")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z \d{17}\+\d+", f"{logged} {fetched}")
    assert status == "200"
    assert size == "5"
    assert hops == "L"
    assert via == "http://a.test/"
    assert seed == "http://a.test/"
    assert digest == sha1(b"12345")
    assert notes == f"content-size:{len(odd.wire())}"


def test_the_reports_count_what_was_captured(crawl, serve):
    site = {"http://a.test/": redirect("/home"), "/home": "<img src=/i>", "/i": Reply("i", kind="image/png")}
    crawl("http://a.test/", "http://b.test/", via=serve(site))
    assert crawl.report("seeds-report.txt")[1:] == [
        "302 CRAWLED http://a.test/ http://a.test/home -",
        "404 CRAWLED http://b.test/ - the server answered with status 404",
    ]
    assert crawl.report("responsecode-report.txt")[1:] == ["3 404", "2 200", "1 302"]
    assert [line.split()[::2] for line in crawl.report("mimetype-report.txt")[1:]] == [
        ["5", "text/html"],
        ["1", "image/png"],
    ]
    assert [line.split()[:3:2] for line in crawl.report("hosts-report.txt")[1:]] == [["4", "a.test"], ["2", "b.test"]]
    assert {"URLs captured: 4", "status: finished: completed"} <= set(crawl.report("crawl-report.txt"))

import pytest

from tests.support.web import Reply, links

HOME = "http://a.test/"


def kinds(crawl):
    """Of the last job's captures, by path."""
    names = {path.name for path in crawl.summary.files}
    return {record.url.split("/", 3)[3]: record.type for record in crawl.captures if record.file in names}


def test_a_second_run_stores_only_what_changed_and_still_follows_links(crawl, serve):
    web = serve(site := {"/": links("/same", "/changed", "/gone"), "/same": "same", "/changed": "old"})
    first = crawl(HOME, via=web)
    site["/changed"] = "new"
    assert crawl(HOME, via=web).revisits == 2
    assert kinds(crawl) == {"": "revisit", "same": "revisit", "changed": "response", "gone": "response"}
    assert f'duplicate:"{first.files[0].name},' in crawl.logged("/same")[11]
    # The third run must refer to the first, since a revisit holds no payload.
    assert crawl(HOME, via=web).revisits == 3
    assert f'duplicate:"{first.files[0].name},' in crawl.logged("/same")[11]


@pytest.mark.parametrize(
    ("settings", "revisited"),
    [
        ({}, {"a.png", "a.txt"}),
        ({"dedup.match": "off"}, set()),
        ({"dedup.equivalent_urls": True}, {"a.png", "a.txt", "a.png?v=2"}),
        ({"dedup.match": "digest"}, {"a.png", "a.txt", "a.png?v=2", "b.png"}),
        ({"dedup.skip_types": "text/.*"}, {"a.png"}),
        ({"dedup.only_types": "text/.*"}, {"a.txt"}),
    ],
)
def test_what_counts_as_a_duplicate(crawl, serve, settings, revisited):
    web = serve(lambda hit: Reply("image", kind="image/png") if "png" in hit.path else Reply("text", kind="text/plain"))
    crawl(f"{HOME}a.png", f"{HOME}a.txt", via=web)
    crawl(*(HOME + path for path in ("a.png", "a.txt", "a.png?v=2", "b.png")), via=web, settings=settings)
    assert {path for path, kind in kinds(crawl).items() if kind == "revisit"} == revisited


def test_a_truncated_or_differently_framed_capture_is_no_original(crawl, serve):
    site = {
        "/cut": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nbody",
        "/chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n",
    }
    crawl(f"{HOME}cut", f"{HOME}chunked", via=(web := serve(site)))
    site.update({"/cut": "body", "/chunked": "body"})
    assert crawl(f"{HOME}cut", f"{HOME}chunked", via=web).revisits == 0


def conditional_site(hit):
    if hit.headers.get("if-none-match") == '"v1"':
        return b"HTTP/1.1 304 Not Modified\r\n\r\n"
    return links("/a", headers={"ETag": '"v1"'}) if hit.path != "/robots.txt" else None


def test_a_page_that_is_not_modified_is_a_revisit_whose_links_are_still_followed(crawl, serve):
    web = serve(conditional_site)
    for _ in range(2):
        crawl(HOME, via=web, settings={"dedup.conditional": True})
    assert kinds(crawl) == {"": "revisit", "a": "revisit"}
    assert {record.fields["WARC-Profile"].rpartition("/")[2] for record in crawl.captures[2:]} == {
        "server-not-modified"
    }


def test_a_page_is_fetched_in_full_if_its_earlier_copy_has_been_moved_away(crawl, serve, monkeypatch):
    web = serve(conditional_site)
    crawl(HOME, via=web).files[0].unlink()
    monkeypatch.setattr(crawl, "audit", lambda: None)
    assert crawl(HOME, via=web, settings={"dedup.conditional": True}).captured == 2
    assert crawl.logged("/a")[1] == "200"
